//! What derivatives cost. Their values are tested end to end.

use crate::ir::{Function, IRModule, Inst, Op, Scalar};
use crate::passes::testing::{compile, count, count_ops, int, outcome};

/// The gradient for `w` of a body that has a matrix `w`, a long `xs` and a run-time number of `steps`.
fn gradient(helpers: &str, body: &str) -> IRModule {
    compile(&format!(
        "type Row = Tensor<f64, [8]>; type Matrix = Tensor<f64, [8, 8]>; type Rows = Tensor<f64, [1000, 8]>;
        {helpers}
        fn loss(w: Matrix, xs: Rows, steps: i64) -> f64 {{ {body} }}
        pub fn f(w: Matrix, xs: Rows, steps: i64) -> (Matrix, Rows) {{ grad(loss, wrt=[0, 1])(w, xs, steps) }}"
    ))
}

/// How many floats one run of each `concat` adds to its tape, in ascending order. A tape itself counts as 0.
fn pushed(module: &IRModule) -> Vec<i64> {
    let mut sizes = Vec::new();
    for function in &module.functions {
        function.body.walk(&mut |inst| {
            if matches!(inst.op, Op::Concat { .. }) && function.ty(inst.results[0]).dtype.is_float() {
                sizes.push(inst.args[1..].iter().filter_map(|&part| function.ty(part).element_count()).sum());
            }
        });
    }
    sizes.sort();
    sizes
}

/// Whether a loop, or a function that one calls, makes a new tensor of the size of `xs`.
fn steps_over_all_rows(module: &IRModule) -> bool {
    fn makes_rows(module: &IRModule, function: &Function, inst: &Inst, in_loop: bool) -> bool {
        if let Op::Call { callee } = inst.op {
            let callee = module.function(callee);
            return callee.body.insts.iter().any(|inst| makes_rows(module, callee, inst, in_loop));
        }
        let is_rows = inst.results.iter().any(|&result| function.ty(result).element_count() == Some(8000));
        let mut inner = inst.regions.iter().flat_map(|region| &region.insts);
        (in_loop && is_rows && (inst.op.is_elementwise() || matches!(inst.op, Op::Broadcast { .. })))
            || inner.any(|nested| makes_rows(module, function, nested, in_loop || inst.op != Op::If))
    }
    module.entries().any(|(_, entry, _)| entry.body.insts.iter().any(|inst| makes_rows(module, entry, inst, false)))
}

#[test]
fn a_loop_tapes_only_what_changes() {
    let body = "let mut h = xs[0]; for t in 0..steps { h = tanh(dot(exp(w).T, h) + xs[t] * xs[t]); } sum(h)";
    let module = gradient("", body);
    assert_eq!(pushed(&module), [8, 8]);
    assert!(!steps_over_all_rows(&module));
}

#[test]
fn a_linear_loop_needs_no_tape() {
    let module = gradient("", "let mut h = w[0]; for t in 0..steps { h = 0.5 * h + xs[t]; } sum(h)");
    assert_eq!(pushed(&module), [0; 0]);
}

#[test]
fn calls_in_a_loop_add_in_place_and_tape_no_weights() {
    let helpers =
        "fn cell(w: Matrix, xs: Rows, t: i64, h: Row) -> Row { tanh(dot(w, h) + reshape(xs, [-1])[t:t + 8]) }";
    let module = gradient(helpers, "let mut h = xs[0]; for t in 0..steps { h = cell(w, xs, t, h); } sum(h)");
    assert_eq!(pushed(&module), [8, 8]);
    assert!(!steps_over_all_rows(&module));
}

#[test]
fn indexed_assignment_tapes_parts() {
    let body = "let mut ys = xs;
        for t in 1..steps { if ys[t, 0] > 0.0 { for k in 0..2 { ys[t] = ys[t - 1] * ys[k] * w[k]; } } }
        sum(ys)";
    let module = gradient("", body);
    assert!(pushed(&module).iter().all(|&size| size <= 8), "{module}");
    assert!(!steps_over_all_rows(&module));
}

#[test]
fn the_second_derivative_of_indexed_assignment_is_in_place_too() {
    let helpers = "fn scan(xs: Rows) -> f64 { let mut ys = xs; for t in 1..1000 { ys[t] *= sin(ys[t - 1]); } sum(ys) }";
    assert!(!steps_over_all_rows(&gradient(helpers, "sum(grad(scan)(xs))")));
}

#[test]
fn a_rare_branch_does_not_tape_its_operands_in_every_step() {
    let body = "let mut ys = xs; let mut s = 0.0;
        for t in 0..steps { ys[t] = w[0] * ys[t]; if t == 500 { s = sum(sin(ys)); } }
        s";
    assert_eq!(pushed(&gradient("", body)), [0, 8]);
}

#[test]
fn a_recursion_keeps_no_weights_in_its_frames() {
    let helpers = "fn deep(w: Matrix, h: Row, left: i64) -> Row { if left == 0 { h } else { deep(w, tanh(dot(w, h)), left - 1) } }";
    let sizes = pushed(&gradient(helpers, "sum(deep(w, xs[0], steps))"));
    assert!(!sizes.is_empty() && sizes.iter().all(|&size| size <= 16), "{sizes:?}");
}

#[test]
fn gradients_of_one_loss_share_a_pass_and_skip_the_data() {
    let module = compile(
        "pub fn f(x: Tensor<f32, [5, 2, 3]>, a: Tensor<f32, [3, 4]>, b: Tensor<f32, [4, 6]>) -> (Tensor, Tensor) {
            let loss = sum(exp(relu(x @ a) @ b));
            (backward(loss, a), backward(loss, b))
        }",
    );
    assert_eq!(count_ops(&module, "matmul"), 5);
    assert_eq!(count(&module, |inst| matches!(inst.op.name(), "add" | "mul" | "mul_absorb" | "sum" | "broadcast")), 0);
}

fn tree_of_calls(levels: usize) -> String {
    let link = |level: usize| format!("fn g{}(x: f64) -> f64 {{ g{level}(g{level}(x)) }}\n", level + 1);
    let chain: String = (0..levels).map(link).collect();
    format!("fn g0(x: f64) -> f64 {{ abs(x) }}\n{chain}pub fn f(x: f64) -> f64 {{ grad(g{levels})(x) }}")
}

fn size(source: &str) -> usize {
    let mut size = 0;
    for function in &compile(source).functions {
        function.body.walk(&mut |inst| size += 1 + inst.args.len());
    }
    size
}

#[test]
fn code_grows_in_step_with_nested_loops_and_calls() {
    let loops = |depth: usize| {
        let (open, close) = ("for i in 0..n { ".repeat(depth), "} ".repeat(depth));
        format!("pub fn f(x: f64, n: i64) -> f64 {{ grad(|y| {{ {open} y = sin(y) * x {close}; y }})(x) }}")
    };
    assert!(size(&loops(24)) < 3 * size(&loops(12)) && size(&loops(12)) < 10_000);
    assert_eq!(outcome(&compile(&loops(12)), &[Scalar::from(0.5).into(), int(1)]), "0.4387912809451864");
    assert_eq!(outcome(&compile(&tree_of_calls(14)), &[Scalar::from(-2.0).into()]), "-1.0");
    assert!(size(&tree_of_calls(26)) < 3 * size(&tree_of_calls(13)) && size(&tree_of_calls(13)) < 10_000);
}

#[test]
fn a_part_of_a_view_is_added_in_place() {
    for part in
        ["xs.T[1, t]", "xs.T.T[t, 1]", "xs[1:][t, 1]", "broadcast(xs, [2, 1000, 8])[1][t, 0]", "sum(xs.T[:, [t]])"]
    {
        let module = gradient("", &format!("let mut s = 0.0; for t in 0..steps {{ s += sin({part}); }} s"));
        assert!(!steps_over_all_rows(&module), "{part}");
    }
}

#[test]
fn the_second_derivative_of_appending_appends() {
    let helpers = "fn grow(xs: Rows, steps: i64) -> f64 {
        let mut ys: Tensor<f64, [?]> = xs[0];
        for t in 0..steps { ys = concat([ys, sin(xs[t]), [ys[t] * xs[t, 0]]]); }
        sum(ys * ys)
    }";
    let module = gradient(helpers, "sum(grad(grow)(xs, steps))");
    // Zeros of a dynamic length are made for the new row, and never to be updated in a step.
    for function in &module.functions {
        function.body.walk(&mut |inst| {
            for body in inst.regions.iter().filter(|_| inst.op == Op::For) {
                let made = body
                    .insts
                    .iter()
                    .filter(|inst| inst.op.dynamic_extent_count() > 0 && inst.op.name() == "broadcast");
                let made: Vec<_> = made.map(|inst| inst.results[0]).collect();
                let updates = |inst: &Inst| matches!(inst.op, Op::UpdateSlice { .. }) && made.contains(&inst.args[0]);
                assert!(!body.insts.iter().any(updates), "{module}");
            }
        });
    }
}

#[test]
fn a_reach_costs_nothing_where_no_slope_can_be_infinite() {
    let body = "let mut h = xs[0:8]; let mut s = 0.0;
        for t in 0..steps { h = relu(h @ w + xs[0:8]); s += sum(exp(h)); }
        s";
    let module = gradient("", body);
    assert_eq!([count_ops(&module, "where"), count_ops(&module, "or"), count_ops(&module, "and")], [1, 0, 0]);
}
