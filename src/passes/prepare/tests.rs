use super::*;
use crate::ir::Tensor;
use crate::passes::testing::{assert_verifies, compile, count, count_ops, int, outcome, ramp};

/// The prepared module, which must behave as the original does, and as expected, on each list of arguments.
#[track_caller]
fn prepared(source: &str, runs: &[(&[Tensor], &str)]) -> IRModule {
    let original = compile(source);
    let mut module = original.clone();
    prepare(&mut module);
    assert_verifies(&module);
    for (args, expected) in runs {
        assert_eq!([&original, &module].map(|module| outcome(module, args)), [*expected; 2]);
    }
    module
}

#[test]
fn calls_are_inlined_and_shapes_refined() {
    let module = prepared(
        "fn twice(x: Tensor<f64, [n]>) -> Tensor<f64, [n]> { print(n); x + x }
        pub fn f(x: Tensor<f64, [2]>) -> Tensor { twice(twice(x)) }",
        &[(&[ramp(&[2])], "2\n2\n[1.0, 2.0]")],
    );
    assert_eq!(module.functions.len(), 1);
    assert!(!module.to_string().contains('?'), "{module}");
}

#[test]
fn recursion_keeps_its_calls_but_not_of_the_entry() {
    let module = prepared("pub fn f(k: i64) -> i64 { if k == 0 { 1 } else { k * f(k - 1) } }", &[(&[int(5)], "120")]);
    let callees: Vec<_> = module.functions.iter().flat_map(|function| function.callees()).collect();
    assert!(!callees.is_empty() && !callees.contains(&module.entry("f").unwrap()));
}

#[test]
fn a_tree_of_calls_does_not_explode() {
    let link = |level: usize| format!("fn g{}(x: f64) -> f64 {{ g{level}(g{level}(x) + 1.0) }}\n", level + 1);
    let chain: String = (0..40).map(link).collect();
    let module =
        prepared(&format!("fn g0(x: f64) -> f64 {{ sin(x) }}\n{chain}pub fn f(x: f64) -> f64 {{ g40(x) }}"), &[]);
    assert!(count(&module, |_| true) < 5000);
}

#[test]
fn a_check_outlives_its_last_reader() {
    prepared(
        "fn both(x: Tensor<f64, [n]>, i: i64) -> (f64, f64) { (x[0], x[i]) }
        pub fn f(x: Tensor<f64, [2]>, i: i64) -> f64 { print(i); both(x, i).0 + both(x, 1).1 }",
        &[(&[ramp(&[2]), int(1)], "1\n0.75"), (&[ramp(&[2]), int(2)], "2\nE6001")],
    );
    prepared(
        "fn choose(first: bool, a: f64, b: f64) -> f64 { if first { a } else { b } }
        pub fn f(x: Tensor<f64, [2]>, i: i64) -> f64 { choose(true, x[0], x[i]) }",
        &[(&[ramp(&[2]), int(1)], "0.25"), (&[ramp(&[2]), int(2)], "E6001")],
    );
}

#[test]
fn only_invariants_that_cannot_fail_leave_a_loop() {
    let module = prepared(
        "pub fn f(x: Tensor<f64, [2, 2]>, i: i64, steps: i64) -> f64 {
            let mut s = 0.0;
            for t in 0..steps { s = s * x[i, 0] + sum(x.T @ x); }
            s
        }",
        &[(&[ramp(&[2, 2]), int(9), int(0)], "0.0"), (&[ramp(&[2, 2]), int(9), int(1)], "E6001")],
    );
    let outside: Vec<_> = module.functions[0].body.insts.iter().map(|inst| inst.op.name()).collect();
    assert!(outside.contains(&"matmul") && outside.contains(&"sum") && count_ops(&module, "matmul") == 1, "{module}");
}

#[test]
fn a_short_loop_is_unrolled_with_its_prints_and_checks() {
    let source = |end: i64| {
        format!(
            "pub fn f(x: Tensor<f64, [3]>) -> Tensor {{
                let mut y = x;
                for i in 1..{end} {{ print(i); if x[i] > 0.6 {{ y = y * x[i]; }} y += x; }}
                y
            }}"
        )
    };
    let short = prepared(&source(3), &[(&[ramp(&[3])], "1\n2\n[0.625, 1.25, 1.875]")]);
    let failing = prepared(&source(5), &[(&[ramp(&[3])], "1\n2\n3\nE6001")]);
    let long = prepared(&source(100), &[(&[ramp(&[3])], "1\n2\n3\nE6001")]);
    assert_eq!([short, failing, long].map(|module| count_ops(&module, "for")), [0, 0, 1]);
}
