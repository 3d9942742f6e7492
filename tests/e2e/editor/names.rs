//! Definitions and completions.

use super::client::{Client, MAIN};

const PROGRAM: &str = r#"
import "lib.mind";
import "lib.mind" as lib;
import "gcd.mim";
import std.optim;
const K = 2;
struct Net { w: Tensor<f32, [d, K]> }
enum Step { Stay, Move { by: f32 } }
fn scale(x: Tensor<f32, [n]>, factor: f32 = 1.0) -> Tensor<f32, [n]> {
    let x = x * factor;
    const if false { let unchecked = n; print(unchecked); }
    { let x = 1; }
    x + inner();
    fn inner() -> f32 { 1.0 }
    x
}
fn length(step: Step) -> f32 {
    match step { Step::Stay => 0.0, Step::Move { by } => by }
}
fn main() {
    let net = Net { w: zeros([3, K]) };
    let shared = net.w[0].scale(factor=2.0);
    print(shared(shared), lib.shared(1.0), optim.sgd(net), silu(1.0), Step::Stay, gcd(4, 6));
}
"#;

#[test]
fn definitions() {
    let mut client = Client::new();
    client.folder.write("lib.mind", "// é\r\npub fn shared(x: _) { x }");
    client.folder.write("gcd.mim", "// gcd\nplugin core;\nlam extern gcd (a b: I64): I64 = a;");
    client.write(MAIN, PROGRAM);
    for (around, wanted) in [
        ("= §x * factor", "main.mind: fn scale(§x: Tensor"),
        ("§x + inner", "main.mind: let §x = x * factor;"),
        ("+ §inner", "main.mind: fn §inner"),
        ("print(§unchecked", "main.mind: const if false { let §unchecked"),
        ("unchecked = §n", "main.mind: fn scale(x: Tensor<f32, [§n]>, f"),
        ("[d, §K]", "main.mind: const §K"),
        ("= §Net {", "main.mind: struct §Net"),
        ("{ §w: zeros", "main.mind: struct Net { §w"),
        ("net.§w[0]", "main.mind: struct Net { §w"),
        (".§scale(", "main.mind: fn §scale"),
        ("(§factor=", "main.mind: fn scale(x: Tensor<f32, [n]>, §factor"),
        ("{ §Step::Stay =>", "main.mind: enum §Step"),
        ("Step::§Move { by }", "main.mind: enum Step { Stay, §Move"),
        ("Step::§Stay, gcd", "main.mind: enum Step { §Stay"),
        ("=> §by", "main.mind: match step { Step::Stay => 0.0, Step::Move { §by"),
        ("(§shared(", "lib.mind: pub fn §shared"),
        ("shared(§shared)", "main.mind: let §shared"),
        ("lib.§shared", "lib.mind: pub fn §shared"),
        ("§lib.shared", "lib.mind: §// é"),
        ("\"l§ib.mind\";", "lib.mind: §// é"),
        ("§gcd(4", "gcd.mim: lam extern §gcd"),
        ("std.§optim", "optim.mind: §//! Optimizers"),
        ("optim.§sgd", "optim.mind: pub fn §sgd("),
        ("§silu", "activations.mind: pub fn §silu("),
    ] {
        let found = client.definition(around);
        assert!(found.starts_with(wanted), "{around}: {found}");
    }
    assert_eq!(client.definition("§zeros"), "");
}

#[test]
fn completions() {
    let mut client = Client::new();
    client.folder.write("lib.mind", "pub fn shown() {} fn private() {}");
    let head = "import \"lib.mind\" as lib;\nimport std.optim;\nstruct Net { w: Tensor<f32, [d]>, bias: f32 }\n\
        enum Step { Stay, Move(f32) }\nfn other(elsewhere: f32) {}\n\
        fn f(net: Net, nets: [Net; 2], step: Step) {\n    let early = 1;\n    { let inner = 2; }\n    ";
    for (line, first, also, never) in [
        (
            "§",
            &["early", "step"][..],
            &["other", "Net", "relu", "softplus", "sgd", "let"][..],
            &["late", "inner", "elsewhere"][..],
        ),
        ("print(1 + ea§", &["early"], &["lib"], &["late", "private"]),
        ("let a = net.§", &["w", "bias"], &["other"], &["early", "let"]),
        ("if sum(nets[0].b§", &["w", "bias"], &[], &["early"]),
        ("net.w.§;", &["shape", "T"], &["sum", "softplus"], &["bias", "early"]),
        ("lib.§", &["shown"], &[], &["private", "sum"]),
        ("optim.§", &["Sgd", "sgd"], &[], &["like", "sum"]),
        ("let s = Step::§", &["Stay", "Move"], &[], &["sum"]),
        ("match step {\nStep::§\n}", &["Stay", "Move"], &[], &["sum"]),
        ("Net { § }", &["w", "bias"], &[], &["sum"]),
        ("let a: § = 1;", &[], &["Net", "f32", "Tensor"], &["sum", "early"]),
        ("sum(net.w, §)", &["early"], &["keepdims="], &[]),
        ("// ea§", &[], &[], &["early"]),
        ("print(\"ea§\")", &[], &[], &["early"]),
        ("1.§", &[], &[], &["sum"]),
    ] {
        let found = client.completions(&format!("{head}{line}\n    let late = 3;\n}}\n"));
        let has = |name: &&str| found.iter().any(|own| own == name);
        assert!(found[..first.len().min(found.len())] == *first, "{line}: {found:?}");
        assert!(also.iter().all(has) && !never.iter().any(has), "{line}: {found:?}");
    }
    let modules = client.completions("import std.§");
    assert_eq!(["optim", "support", "sum"].map(|name| modules.contains(&name.into())), [true, false, false]);
    assert!(client.completions("§").contains(&"fn".into()));
}
