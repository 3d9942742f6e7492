//! Errors as one types.

use super::client::{Client, MAIN};
use crate::support::repository;
use serde_json::json;

const NONE: [&str; 0] = [];

#[test]
fn they_come_unasked_and_go_again() {
    let mut client = Client::with("fn main() { /* é😀 */ let größe = 1; print(\"😀\", grösse) }");
    let [error] = &client.next_diagnostics(MAIN)[..] else { panic!("there is one error") };
    assert_eq!((&error["severity"], &error["range"]["start"]), (&json!(1), &json!({"line": 0, "character": 49})));
    assert_eq!(client.errors(), ["E2002 grösse"]);

    let change = json!({"range": error["range"], "text": "größe\r\n ^ 2"});
    let document = json!({"uri": client.uri(MAIN), "version": 70});
    client.notify("textDocument/didChange", json!({"textDocument": document, "contentChanges": [change]}));
    let [warning] = &client.next_diagnostics(MAIN)[..] else { panic!("there is one warning") };
    assert_eq!((&warning["severity"], &warning["range"]["start"]), (&json!(2), &json!({"line": 1, "character": 1})));
    assert_eq!(client.published[0]["version"], 70);
    client.close(MAIN);
    assert!(client.next_diagnostics(MAIN).is_empty());
}

#[test]
fn a_syntax_error_hides_no_other_and_causes_none() {
    let sound = "\nfn wrong() { zeros([2]) + zeros([3]) }\nfn user(x: f32) -> f32 { let y = x * x; broken(y) + 1.0 }\n";
    for broken in [
        "fn broken(x: f32) { let a = x +; a * 2.0 }",
        "fn broken(x: f32) { x * }",
        "fn broken(x: f32) -> f32 {\n    if x > 0.0 {\n    x\n}",
        "fn broken(x: f32) -> f32 {\n    sqrt(x\n}",
        "fn broken(x: f32 -> f32 { x }",
        "const broken = ",
        "let s = \"open\nfn broken(x: f32) { x }",
    ] {
        let mut client = Client::with(&format!("{broken}{sound}"));
        let (syntax, others): (Vec<_>, Vec<_>) = client.errors().into_iter().partition(|error| error.starts_with("E1"));
        assert!(others == ["E3001 zeros([2]) + zeros([3])"], "{broken}: {others:?}");
        assert!(!syntax.is_empty(), "{broken}");
        assert_eq!(client.hover("broken(§y)"), "y: f32", "{broken}");
    }
}

#[test]
fn imports_are_read_from_the_editor_before_the_disk() {
    let mut client = Client::new();
    client.folder.write("my lib é.mind", "pub fn old() {}");
    client.write(MAIN, "import \"my lib é.mind\";\nfn main() { new() }");
    assert_eq!(client.errors(), ["E2002 new"]);
    client.write("my lib é.mind", "import \"unsaved.mind\";\npub fn new() { deep() }");
    assert_eq!(client.errors(), ["- \"my lib é.mind\""]);
    client.write("unsaved.mind", "import \"main.mind\";\npub fn deep() {}");
    assert_eq!(client.errors(), NONE);

    client.write("unsaved.mind", "\npub fn deep() { 1 + }");
    let [error] = &client.next_diagnostics(MAIN)[..] else { panic!("there is one error") };
    assert!(error["message"].as_str().unwrap().starts_with("unsaved.mind:2: expected"), "{error}");
    assert_eq!(error["relatedInformation"][0]["location"]["uri"], client.uri("unsaved.mind"));
    client.close("my lib é.mind");
    assert_eq!(client.errors(), ["E2002 new"]);
    client.folder.write("my lib é.mind", "pub fn new() {}");
    client.notify("workspace/didChangeWatchedFiles", json!({"changes": []}));
    assert_eq!(client.errors(), NONE);
}

#[test]
fn a_model_is_read_again_once_it_changes() {
    let mut client = Client::new();
    client.folder.write("net.onnx", std::fs::read(repository("examples/onnx/digits.onnx")).unwrap());
    for _ in 0..2 {
        client.write(MAIN, "import \"net.onnx\";\nlet weights = net.weights();");
        assert_eq!((client.errors(), client.hints()), (vec![], vec!["weights: Weights".into()]));
    }
    client.folder.write("net.onnx", "no model");
    client.write(MAIN, "import \"net.onnx\";");
    assert_eq!(client.errors().len(), 1);
}

#[test]
fn those_of_derivatives_are_found_too() {
    let mut client = Client::with("pub fn f(x: f64, k: i64) -> f64 { if k == 0 { x * x } else { grad(f)(x, k - 1) } }");
    assert!(client.errors()[0].starts_with("E5001"));
}

#[test]
fn mim_is_checked_and_no_library_beside_it_is_loaded() {
    let mut client = Client::new();
    client.write("a.mim", "let a = 1;\nlet b = missing;");
    let [error] = &client.next_diagnostics("a.mim")[..] else { panic!("there is one error") };
    assert_eq!(error["range"], json!({"start": {"line": 1, "character": 8}, "end": {"line": 1, "character": 15}}));

    // Loading this would fail, with another message.
    client.folder.write("libmim_own.so", "");
    client.folder.write("own.mim", "");
    client.write("a.mim", "plugin own;");
    let errors = client.next_diagnostics("a.mim");
    assert!(errors[0]["message"].as_str().unwrap().starts_with("there is no `own.mim`"), "{errors:?}");
}
