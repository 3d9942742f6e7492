//! Scans and sorts, along rows, columns and single lines.

use super::check;
use crate::support::{BACKENDS, Folder};

#[test]
fn scans_cross_squares_blocks_and_chunks() {
    for dtype in ["f32", "f64"] {
        let results = [
            "cumsum(r([n, 203]), 1)",
            "cumsum(r([n * 2, 1031]), 0)",
            "cumprod(r([2, n, 3]) * 0.1 + 1.0, 1)",
            "grad(|x| sum(cumsum(x, 1) * x))(r([n, 77]))",
            "grad(|x| sum(grad(|x| sum(cumprod(x, 1)))(x) * x))(r([n, 21]))",
        ];
        check(dtype, 34, "", &results);
    }
}

#[test]
fn sorts_keep_ties_zeros_and_nans_in_order() {
    for dtype in ["f32", "f64"] {
        let setup = "let x = round(r([n, 1203]) * 2.0); let x = where(x > 3.0, x * 0.0 / 0.0, x / (x + 4.0)); let y = r([n * 1900]);";
        let positions = format!("(concat([reshape(argsort(x) * 9 + argsort(x, 0), [-1]), top_k(y, n).1]) as {dtype})");
        check(dtype, 10, setup, &["sort(x)", "sort(x, 0)", "sort(y)", "top_k(x, 3).0", &positions]);
    }
}

#[test]
fn integers_and_truths_sort() {
    let sorted = ["i64", "u8", "bool"].map(|dtype| format!("(sort((r([n, 45]) * 99.0) as i32 as {dtype}) as f32)"));
    check("f32", 9, "", &sorted.each_ref().map(String::as_str));
}

#[test]
fn scans_and_sorts_are_numpys() {
    let folder = Folder::with_program(
        "fn main(zero: f32) {
            let x = [2.0, -zero, zero / zero, zero, -1.0, 2.0];
            print(sort(x), argsort(x));
            let (values, positions) = top_k(x, 4);
            print(values, positions);
            print(cumsum([[1, 2], [3, 4]]), cumsum([[1, 2], [3, 4]], 0), cumprod([1.0, 2.0, zero, 4.0], 0));
            print(grad(|x| sum(cumprod(x, 0)))([2.0, zero, 3.0]), grad(|x| sort(x)[0])([1.0, zero, 3.0]));
            print(grad(|x| cumprod(x, 0)[1])([2.0, 3.0, 1.0 / zero]));
        }",
    );
    let expected = "[-1.0, -0.0, 0.0, 2.0, 2.0, nan] [4, 1, 3, 0, 5, 2]\n[nan, 2.0, 2.0, -0.0] [2, 0, 5, 1]\n\
        [1, 3, 6, 10] [[1, 2], [4, 6]] [1.0, 2.0, 0.0, 0.0]\n[1.0, 8.0, 0.0] [0.0, 1.0, 0.0]\n[3.0, 2.0, 0.0]\n";
    for backend in BACKENDS {
        let finished = folder.mindc(&["run", "case.mind", "--input", "zero=0", "--backend", backend]);
        assert_eq!(String::from_utf8_lossy(&finished.0.stdout), expected, "{backend}: {}", finished.stderr());
    }
}

#[test]
fn the_modes_agree_on_scans_sorts_and_convolutions() {
    let folder = Folder::with_program(
        "#[test]
        fn second_derivatives() {
            let (x, w) = (randn([2, 5], 1, f64), randn([2, 1, 5], 2, f64));
            let f = |x| sum(sin(cumprod(x, 1) + cumsum(sort(x), 0))) + sum(top_k(x * x, 2).0)
                + sum(exp(conv(unsqueeze(x, 0), w, groups=5)));
            let (v, g) = (cos(x), grad(f));
            let along = |x| sum(g(x) * v);
            let differences = (g(x + 1e-6 * v) - g(x - 1e-6 * v)) / 2e-6;
            assert abs(jvp(f)(x, v).1 - along(x)) < 1e-10;
            assert max(abs(grad(along)(x) - differences)) < 1e-6;
            assert max(abs(jvp(g)(x, v).1 - differences)) < 1e-6;
            assert max(abs(grad(|x| jvp(f)(x, v).1)(x) - differences)) < 1e-6;
            assert max(abs(sum(hessian(f)(x) * v, axes=[2, 3]) - differences)) < 1e-6;
        }",
    );
    folder.mindc(&["test", "case.mind", "--backend=interp"]).succeeds();
}
