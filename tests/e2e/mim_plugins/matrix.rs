use super::{assert_prints, assert_refused, folder};

const A: &str = "a=[[1, 2, 3], [4, 5, 6]]";
const B: &str = "b=[[1, 0], [2, 1], [-1, 3]]";

/// An entry over `a` and `b`, of a dynamic shape. `inputs` has the labels, the shape and the name of each.
fn fold(element: &str, shape: &[&str], inputs: &[(&str, &str, &str)], step: &str) -> String {
    let list = |part: &dyn Fn(&(&str, &str, &str)) -> String| inputs.iter().map(part).collect::<Vec<_>>().join(", ");
    let (rank, shape, count) = (shape.len(), shape.join(", "), inputs.len());
    let (ranks, shapes) =
        (list(&|input| input.0.split(',').count().to_string()), list(&|input| format!("({})", input.1)));
    format!(
        "let T = {element};
        lam extern f {{m k l: Nat}} (mem: M, a: %matrix.Mat (2, (m, k), T), b: %matrix.Mat (2, (k, l), T), zero: T) =
            fun step (mem: M, s: T, x: «{count}; T»): [M, T] = {step};
            %matrix.map_reduce ({rank}, ({shape}), T, {count}, ({ranks}), ‹{count}; T›, ({shapes})) (mem, zero, step, ({}));",
        list(&|input| format!("(({}), {})", input.0, input.2))
    )
}

#[track_caller]
fn assert_folds(source: &str, ops: &[&str], expected: &str) {
    assert_prints(source, &[A, B, "zero=1"], expected);
    let ir = folder(source).mindc(&["case.mim", "--emit=ir"]).succeeds();
    let found = ["matmul", "sum", "max", "for"].into_iter().filter(|op| ir.contains(&format!("mind.{op}(")));
    assert_eq!(Vec::from_iter(found), ops, "{ir}");
}

#[test]
fn a_sum_of_products_is_a_matmul() {
    let inputs = [("0, 2", "m, k", "a"), ("2, 1", "k, l", "b")];
    let step = "return (mem, %core.wrap.add 0 (s, %core.wrap.mul 0 x))";
    assert_folds(&fold("I32", &["m", "l"], &inputs, step), &["matmul"], "[[3, 12], [9, 24]]");
    let step = "return (mem, %math.arith.add 0 (%math.arith.mul 0 x, s))";
    let turned = [("1, 7", "m, k", "a"), ("7, 0", "k, l", "b")];
    assert_folds(&fold("F32", &["l", "m"], &turned, step), &["matmul"], "[[3.0, 9.0], [12.0, 24.0]]");
    let rows = [("1, 2", "m, k", "a"), ("1, 2", "m, k", "a")];
    assert_folds(&fold("F64", &["1", "m"], &rows, step), &["matmul"], "[[15.0, 78.0]]");
}

#[test]
fn arithmetic_runs_on_whole_tensors() {
    let both = [("0, 2", "m, k", "a"), ("2, 1", "k, l", "b")];
    let step = "return (mem, %math.extrema.maximum 0 (s, %math.arith.add 0 x))";
    assert_folds(&fold("F32", &["m", "l"], &both, step), &["max"], "[[4.0, 6.0], [7.0, 9.0]]");
    let step = "return (mem, %core.wrap.add 0 (s, %core.select (%core.icmp.sg (x, 2I32), x, 0I32)))";
    assert_folds(&fold("I32", &[], &[("0, 1", "m, k", "a")], step), &["sum"], "19");
    let step = "return (mem, %core.wrap.sub 0 (x, s))";
    assert_folds(&fold("I64", &["k", "m"], &[("1, 0", "m, k", "a")], step), &[], "[[0, 3], [1, 4], [2, 5]]");
}

#[test]
fn any_other_fold_goes_in_the_order_of_its_labels() {
    let digits = "return (mem, %core.wrap.add 0 (%core.wrap.mul 0 (s, 10I64), x))";
    assert_folds(&fold("I64", &["m"], &[("0, 1", "m, k", "a")], digits), &["for"], "[1123, 1456]");
    assert_folds(&fold("I64", &[], &[("5, 3", "m, k", "a")], digits), &["for"], "1142536");
    let branches = "(cn () = return (mem, s), cn () = return (mem, x))#(%core.icmp.sl (x, 3I32)) ()";
    assert_folds(&fold("I32", &["l"], &[("1, 0", "k, l", "b")], branches), &["for"], "[-1, 1]");
}

#[test]
fn a_label_twice_is_a_diagonal() {
    let source = "lam extern trace {n: Nat} (mem: M, a: %matrix.Mat (2, (n, n), I32)) =
        %matrix.map_reduce (0, (), I32, 1, 2, I32, (n, n))
            (mem, 0I32, fn (mem: M, s x: I32): [M, I32] = return (mem, %core.wrap.add 0 (s, x)), ((0, 0), a));";
    assert_prints(source, &["a=[[1, 2], [3, 40]]"], "41");
}

#[test]
fn a_fold_may_use_the_memory() {
    let source = "lam extern f (mem: M, a: %matrix.Mat (2, (2, 3), I32)) =
        let (mem, total) = %mem.alloc (I32, 0) mem;
        fun step (mem: M, _ x: I32): [M, I32] =
            let (mem, before) = %mem.load (mem, total);
            return (%mem.store (mem, total, %core.wrap.add 0 (before, x)), before);
        let mem = %mem.store (mem, total, 0I32);
        let (mem, sums) = %matrix.map_reduce (2, (2, 3), I32, 1, 2, I32, (2, 3)) (mem, 0I32, step, ((0, 1), a));
        (sums, %mem.load (mem, total));";
    assert_prints(source, &[A], "[[0, 1, 3], [6, 10, 15]]\n21");
}

#[test]
fn matrices_are_values() {
    let source = "lam extern f {m k: Nat} (mem: M, a: %matrix.Mat (2, (m, k), F64), row: Idx m, column: Idx k) =
        let (mem, twos) = %matrix.constMat (2, (m, k), F64) (mem, 2.0);
        let (mem, changed) = %matrix.insert (2, (m, k), F64) (mem, twos, (row, column), 7.0);
        let (mem, turned) = %matrix.transpose ((m, k), F64) (mem, changed);
        let (mem, product) = %matrix.prod (m, k, m, %math.f64) (mem, a, turned);
        let (mem, total) = %matrix.sum (2, (m, k), %math.f64) (mem, twos);
        let (mem, element) = %matrix.read (2, (m, k), F64) (mem, a, (row, column));
        let (mem, zeros) = %matrix.init (1, k, I32, mem);
        (product, total, element, zeros, %matrix.shape (2, (k, m), F64) (turned, 0₂));";
    assert_prints(source, &[A, "row=1", "column=2"], "[[12.0, 27.0], [30.0, 60.0]]\n12.0\n6.0\n[0, 0, 0]\n3");
    assert!(folder(source).mindc(&["case.mim", "--emit=ir"]).succeeds().contains("mind.matmul"));
}

#[test]
fn a_fold_has_a_derivative() {
    let source = "let V = %matrix.Mat (1, 3, F64);
        lam extern f (mem: M, a: V) =
            fun horner (mem: M, s x: F64): [M, F64] = return (mem, %math.arith.add 0 (%math.arith.mul 0 (s, 2.0), x));
            (%autodiff.ad (λ (a: V) = (%matrix.map_reduce (0, (), F64, 1, 1, F64, 3) (mem, 0.0, horner, (0, a)))#1₂) a)#1₂ 1.0;";
    assert_prints(source, &["a=[5, 6, 7]"], "[4.0, 2.0, 1.0]");
}

#[test]
fn labels_are_checked() {
    assert_refused(
        &fold("I32", &["m"], &[("1, 0", "m, k", "a")], "return (mem, x)"),
        "label 0 has the extents `m` and `k`",
    );
    assert_refused(&fold("I32", &["m"], &[("0, l", "m, k", "a")], "return (mem, x)"), "labels must be known");
}
