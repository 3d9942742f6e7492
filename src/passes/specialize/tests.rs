use super::*;
use crate::ir::{Inst, Tensor};
use crate::passes::testing::{after, compile, count_ops, int, outcome, ramp};

fn sizes(sizes: &[(&str, i64)]) -> Vec<(String, i64)> {
    sizes.iter().map(|&(name, size)| (name.to_owned(), size)).collect()
}

fn pinned(module: &IRModule, dims: &[(&str, i64)]) -> IRModule {
    after(module, |module| pin_dims(module, &sizes(dims)).unwrap())
}

fn try_bind(module: &mut IRModule, values: &[(&str, Tensor)]) -> Result<(), Diagnostic> {
    let values: Vec<_> = values.iter().map(|(path, tensor)| (path.to_string(), tensor.clone().into())).collect();
    bind(module, module.entry("f").unwrap(), &values)
}

fn header(module: &IRModule) -> String {
    module.header(module.function(module.entry("f").unwrap())).to_string()
}

#[test]
fn shapes_become_static_through_calls_branches_loops_and_tapes() {
    let module = compile(
        "fn half(k: i64) -> i64 { k / 2 }
        fn step(h: Tensor<f64, [b, d]>, w: Tensor<f64, [d, d]>) -> Tensor<f64, [b, d]> { tanh(h @ w) - mean(h @ w) }
        pub fn f(x: Tensor<f64, [n, d]>, w: Tensor<f64, [d, d]>, steps: i64) -> Tensor {
            let mut h = x[:half(n)] + ones([half(n), d], dtype=f64);
            for t in 0..steps { h = step(h, w); }
            backward(sum(if steps > 1 { h * h } else { h }), w)
        }",
    );
    let fixed = pinned(&module, &[("n", 6), ("d", 2)]);
    for function in &fixed.functions {
        let is_static_or_tape = |ty: &Type| ty.rank() == 1 || ty.static_shape().is_some();
        function
            .body
            .walk(&mut |inst| assert!(inst.results.iter().all(|&y| is_static_or_tape(function.ty(y))), "{fixed}"));
    }
    let args = [ramp(&[6, 2]), ramp(&[2, 2]), int(3)];
    assert_eq!(outcome(&fixed, &args), outcome(&module, &args));
}

#[test]
fn a_shape_that_a_loop_or_a_recursion_changes_stays_dynamic() {
    let module = compile(
        "fn grow(x: Tensor<f64, [k]>, left: i64) -> f64 { if left == 0 { sum(x) } else { grow(concat([x, x]), left - 1) } }
        pub fn f(x: Tensor<f64, [n]>) -> (f64, f64) {
            let mut y: Tensor<f64, [?]> = x;
            for i in 0..3 { y = concat([y, x]); }
            (sum(y), grow(x, 7))
        }",
    );
    assert_eq!(outcome(&pinned(&module, &[("n", 3)]), &[ramp(&[3])]), "6.0 192.0");
}

#[test]
fn a_certain_mismatch_still_fails_only_when_it_runs() {
    let module = compile(
        "pub fn f(x: Tensor<f64, [n]>, k: i64) -> f64 {
            print(k);
            if k == 1 { sum(x + [1.0, 2.0]) } else if k == 2 { sum(zeros([n - 5], dtype=f64)) } else { x[0] }
        }",
    );
    let fixed = pinned(&module, &[("n", 3)]);
    assert_eq!([0, 1, 2].map(|k| outcome(&fixed, &[ramp(&[3]), int(k)])), ["0\n0.25", "1\nE6001", "2\nE6001"]);
}

#[test]
fn a_pinned_entry_may_call_itself_with_other_shapes() {
    let module = compile("pub fn f(x: Tensor<f64, [n]>) -> f64 { if n == 1 { x[0] } else { x[0] + f(x[1:]) } }");
    assert_eq!(outcome(&pinned(&module, &[("n", 3)]), &[ramp(&[3])]), "1.5");
}

#[test]
fn bad_sizes_are_refused() {
    let module = compile("pub fn f(x: Tensor<f64, [n]>, y: Tensor<f64, [n - 2]>, z: Tensor<f64, [?]>) -> f64 { 1.0 }");
    let code = |dims: &[_]| pin_dims(&mut module.clone(), &sizes(dims)).unwrap_err().code.unwrap().0;
    assert_eq!([code(&[("m", 1)]), code(&[("?", 1)])], [2002; 2]);
    assert_eq!([code(&[("n", -1)]), code(&[("n", 3), ("n", 4)]), code(&[("n", 1)])], [3006, 3003, 6001]);
}

#[test]
fn binding_solves_dimensions_and_shares_the_bytes() {
    let module = compile(
        "pub fn f(x: Tensor<f64, [b, n]>, w: Tensor<f64, [2 * n + 1]>, k: i64) -> Tensor { (x * sum(w))[:, :k] }",
    );
    let weights = ramp(&[2001]);
    let bound = after(&module, |module| try_bind(module, &[("w", weights.clone()), ("k", int(2))]).unwrap());
    let expected = "mind.entry @f<b>(%0: tensor<?x1000xf64> as x[b, 1000]) -> (tensor<?x2xf64> as out0[b, 2])";
    assert_eq!(header(&bound), expected);
    let is_shared =
        |inst: &Inst| matches!(&inst.op, Op::Const { value } if value.bytes().as_ptr() == weights.bytes().as_ptr());
    assert_eq!(crate::passes::testing::count(&bound, is_shared), 1);
    assert_eq!(outcome(&bound, &[ramp(&[2, 1000])]), outcome(&module, &[ramp(&[2, 1000]), weights, int(2)]));
}

#[test]
fn bad_bindings_are_refused() {
    let module = compile("pub fn f(a: Tensor<f64, [n, n]>, b: Tensor<f64, [2 * n]>) -> f64 { sum(a) + sum(b) }");
    let code = |values: &[_]| try_bind(&mut module.clone(), values).unwrap_err().code.unwrap().0;
    assert_eq!([code(&[("c", int(1))]), code(&[("a", int(1))])], [2002, 2001]);
    for values in [&[("a", ramp(&[2, 3]))][..], &[("a", ramp(&[2]))], &[("b", ramp(&[3]))]] {
        assert_eq!(code(values), 6001);
    }
    assert_eq!(code(&[("b", ramp(&[6])), ("a", ramp(&[2, 2]))]), 6001);
}

#[test]
fn copies_of_a_function_are_limited() {
    let calls: Vec<_> = (1..200).map(|size| format!("total(x[:n - {size}])")).collect();
    let module = compile(&format!(
        "fn total(x: Tensor<f64, [k]>) -> f64 {{ sum(exp(x)) }}
        pub fn f(x: Tensor<f64, [n]>) -> f64 {{ sum([{}]) }}",
        calls.join(", ")
    ));
    let fixed = pinned(&module, &[("n", 200)]);
    assert!(count_ops(&fixed, "exp") <= count_ops(&module, "exp").max(65));
    assert_eq!(outcome(&fixed, &[ramp(&[200])]), outcome(&module, &[ramp(&[200])]));
}
