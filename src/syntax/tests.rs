use super::ast::{Expr, ExprKind, File, Statement};
use super::{MAX_NESTING, parse};
use crate::diagnostics::{Diagnostic, Sources};
use proptest::prelude::*;

fn parsed(text: &str) -> (File, Vec<Diagnostic>) {
    let mut sources = Sources::default();
    let file = sources.add("case.mind", text);
    parse(&sources, file)
}

fn codes(text: &str) -> Vec<u16> {
    parsed(text).1.iter().filter_map(|error| Some(error.code?.0)).collect()
}

fn show(expr: &Expr) -> String {
    match &expr.kind {
        ExprKind::Int(value) => value.to_string(),
        ExprKind::Float(text) | ExprKind::Name(text) | ExprKind::Text(text) => text.clone(),
        ExprKind::Unary(op, operand) => format!("({op:?} {})", show(operand)),
        ExprKind::Cast(operand, _) => format!("(as {})", show(operand)),
        ExprKind::Field(base, field) => format!("(. {} {})", show(base), field.name),
        ExprKind::Call(callee, args) => format!("(call {} {})", show(callee), args.len()),
        ExprKind::Index(base, indices) => format!("(index {} {})", show(base), indices.len()),
        ExprKind::Binary(first, rest) => {
            rest.iter().fold(show(first), |left, (op, right)| format!("({op:?} {left} {})", show(right)))
        }
        _ => "_".to_owned(),
    }
}

/// The expression statements of a file.
#[track_caller]
fn shown(text: &str) -> String {
    let (file, errors) = parsed(text);
    assert!(errors.iter().all(|error| error.code.is_none()), "{errors:?}");
    let statements = file.main.statements.iter().filter_map(|statement| match statement {
        Statement::Expr(expr) => Some(expr),
        _ => None,
    });
    statements.chain(file.main.tail.as_deref()).map(show).collect::<Vec<_>>().join("; ")
}

#[test]
fn precedence() {
    assert_eq!(shown("1 + a << 2"), "(Add 1 (Shl a 2))");
    assert_eq!(shown("a * b @ c + d"), "(Add (Matmul (Mul a b) c) d)");
    assert_eq!(shown("-a.b as f32 * 2"), "(Mul (as (Neg (. a b))) 2)");
    assert_eq!(shown("a || b && c < d .+ e"), "(Or a (And b (Lt c (Add d e))))");
    assert_eq!(parsed("a + b & c").1.len(), 1);
    assert!(parsed("a + (b & c)").1.is_empty());
}

#[test]
fn line_ends() {
    assert_eq!(shown("a\n+ b\n.c"), "(Add a (. b c))");
    assert_eq!(shown("a\n(b)\n-c"), "a; b; (Neg c)");
    assert_eq!(shown("(a\n- b)"), "(Sub a b)");
    assert_eq!(codes("let y = a\n- b\ny"), [1100]);
    assert_eq!(codes("a b"), [1100]);
}

#[test]
fn literals() {
    assert_eq!(shown("0xffff_ffff_ffff_ffff; 0b101; 0o17; 0x1e-1"), "18446744073709551615; 5; 15; (Sub 30 1)");
    assert_eq!(shown("1_0.5e-3; 2.; 1f32; t.0.1; 2.max()"), "10.5e-3; 2.; (as 1); (. (. t 0) 1); (call (. 2 max) 0)");
    assert_eq!(shown(r#""a\"\u{e9}\x41\\""#), "a\"éA\\");
    assert_eq!(shown("x[a::b, ::2]; tensor::sum(x, axes: 1)"), "(index x 2); (call (. tensor sum) 2)");
}

#[test]
fn lexical_errors() {
    assert_eq!(
        codes("a $$ b\n\"c\n\"\\q\"\n0x\n1e\n18446744073709551616\n/* /* */"),
        [1002, 1003, 1004, 1005, 1005, 1005, 1006]
    );
}

#[test]
fn recovers_at_the_next_statement() {
    let (file, errors) = parsed("fn f( { 1 }\nfn g() { let = 1; h(2 3)\n let y = ; y }\ntrait E { }\nfn k() {}");
    assert_eq!(errors.iter().map(|error| error.code.unwrap().0).collect::<Vec<_>>(), [1100, 1100, 1100, 1100, 1102]);
    assert_eq!(file.items.iter().map(|item| &*item.name().unwrap().name).collect::<Vec<_>>(), ["g", "k"]);
}

#[test]
fn depth_is_limited_and_length_is_not() {
    let check = || {
        for open in ["(", "[", "{", "-", "|| ", "if a { 1 } else ", "fn f() {", "let x: (", "f("] {
            assert_eq!(
                codes(&open.repeat(10 * MAX_NESTING)).last(),
                Some(if open == "let x: (" { &1100 } else { &1101 })
            );
        }
        assert_eq!(codes(&format!("a{}", ".b".repeat(10 * MAX_NESTING))), [1101]);
        assert_eq!(codes(&format!("a{}", " + a.b".repeat(20_000))), [0u16; 0]);
    };
    std::thread::Builder::new().stack_size(256 << 20).spawn(check).unwrap().join().unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_parses(text in r#"(fn |let |if |else |tensor<|[-a1x?.,:;=|"\\é(){}\[\]<>#\n ]){0,60}"#) {
        for error in parsed(&text).1 {
            prop_assert!(text.get(error.span.start as usize..error.span.end as usize).is_some());
        }
    }
}
