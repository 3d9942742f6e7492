//! The life of a connection, formatting, and input that an editor should not send.

use super::client::{Client, MAIN, bytes_of};
use crate::support::{Folder, repository};
use serde_json::{Value, json};
use std::io::Write;

#[test]
fn from_initialize_to_exit() {
    let mut client = Client::uninitialized();
    let code = |answer: Result<Value, lsp_server::ResponseError>| answer.unwrap_err().code;
    assert_eq!(code(client.request("textDocument/hover", json!({}))), -32002);
    let started = client.request("initialize", json!({"capabilities": {}})).unwrap();
    assert_eq!(started["capabilities"]["inlayHintProvider"], true);

    client.input.write_all(b"Content-Length: 5\r\n\r\n{oops").unwrap();
    client.notify("textDocument/didOpen", json!({"textDocument": 3}));
    assert_eq!(code(client.request("textDocument/hover", json!({}))), -32602);
    assert_eq!(code(client.request("textDocument/unheardOf", json!({}))), -32601);
    let far = json!({"textDocument": {"uri": client.uri(MAIN)}, "position": {"line": 9, "character": 99}});
    assert_eq!(client.request("textDocument/hover", far).unwrap(), Value::Null);

    let untitled = json!({"uri": "untitled:Untitled-1", "languageId": "mind", "version": 1, "text": "missing"});
    client.notify("textDocument/didOpen", json!({"textDocument": untitled}));
    assert_eq!(client.request("shutdown", Value::Null).unwrap(), Value::Null);
    assert_eq!(client.published[0]["diagnostics"][0]["code"], "E2002");
    assert_eq!(code(client.request("shutdown", Value::Null)), -32600);
    assert_eq!(client.exit_status(), Some(0));

    assert_eq!(Client::new().exit_status(), Some(1));
    Folder::new().mindc(&["lsp", "--stdio"]).fails_with(&["without a `shutdown`"]);
}

#[test]
fn formatting_touches_only_the_lines_that_change() {
    let mut client = Client::new();
    let mut formatted = |text: &str| {
        client.write(MAIN, text);
        let params =
            json!({"textDocument": {"uri": client.uri(MAIN)}, "options": {"tabSize": 2, "insertSpaces": false}});
        let edits = client.request("textDocument/formatting", params).unwrap();
        let (edits, mut changed) = (edits.as_array()?, text.to_owned());
        for edit in edits.iter().rev() {
            changed.replace_range(bytes_of(text, &edit["range"]), edit["newText"].as_str().unwrap());
        }
        Some((edits.len(), changed))
    };
    assert_eq!(
        formatted("let a=1\r\n// é\r\nprint( \"😀\" )"),
        Some((2, "let a = 1;\r\n// é\r\nprint(\"😀\")\r\n".into()))
    );
    assert_eq!(formatted("let a = 1;\n"), Some((0, "let a = 1;\n".into())));
    assert_eq!(formatted("let a=;"), None);
}

/// Checking it to its limit takes millions of steps.
const ENDLESS: &str = "fn main() { let mut x = 1; const for i in 0..1000 { const for j in 0..100000 { x = x + j; } } }";

#[test]
fn only_the_last_of_many_edits_counts() {
    let mut client = Client::new();
    (0..5).for_each(|_| client.write(MAIN, ENDLESS));
    client.write(MAIN, "missing");
    assert_eq!(client.errors(), ["E2002 missing"]);
}

#[test]
fn a_program_past_the_limits_is_an_error_like_any_other() {
    let mut client = Client::new();
    for text in ["(".repeat(5000), "fn f(x: _) { f((x,)) }\nf(1)".into(), "struct A { a: A }\nfn f(a: A) {}".into()] {
        client.write(MAIN, &text);
        assert!(client.errors()[0].starts_with("E1101"), "{text:.50}");
    }
}

#[test]
fn every_request_is_answered_while_a_program_is_typed() {
    let program = std::fs::read_to_string(repository("examples/mim/train.mind")).unwrap()
        + "enum É { A(f32), B { x: f32 } }\nfn f(é: É) { match é { É::A(x) | É::B { x } if x > 0 => x, _ => \"😀\" } }";
    let (program, mut client) = (&program[program.find("\nfn ").unwrap()..], Client::new());
    for (end, _) in program.char_indices().step_by(7) {
        client.write(MAIN, &program[..end]);
        for method in ["hover", "definition", "completion"] {
            client.ask(method, &format!("{}§", &program[..end]));
        }
        assert!(!client.errors().iter().any(|error| error.starts_with('-')), "{}", &program[..end]);
    }
}
