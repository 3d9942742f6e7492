//! The tuned kernels give the interpreter's bits at every thread count, on sizes that cross each of their blocks.

mod bytes;
mod lines;
mod short;
mod weights;
mod windows;

use crate::support::{BACKENDS, Folder, MINDC, run};
use std::path::Path;

const THREADS: [&str; 4] = ["1", "2", "3", "7"];

/// Runs `f(n, one)` of `source` everywhere, with `n` dynamic and with it pinned. `one` is 1, which nothing can fold.
#[track_caller]
fn assert_same_bits(source: &str, n: i64) {
    let pinned = format!("{source}\npub fn pinned(one: i64) -> Tensor {{ f({n}, one) }}");
    let folder = Folder::with_program(&pinned);
    let n = format!("n={n}");
    let result = |program: &Path, args: &[&str], threads: &str| {
        let args = [args, &["--input", "one=1", "--output", "out"]].concat();
        run(folder.command(program, &args).env("MIND_NUM_THREADS", threads)).succeeds();
        let result = folder.read("out/out0.npy");
        std::fs::remove_dir_all(folder.path("out")).unwrap();
        result
    };
    let expected = result(MINDC.as_ref(), &["run", "case.mind", "--backend=interp", "--entry=f", "--input", &n], "1");
    for &backend in BACKENDS.iter().filter(|&&backend| backend != "interp") {
        let cpu: &[&str] = if backend == "llvm" { &["--cpu=native"] } else { &[] };
        for (entry, inputs) in [("f", &["--input", &n][..]), ("pinned", &[])] {
            // Compiling takes far longer than running, so one executable serves every thread count.
            folder
                .mindc(&[&["case.mind", "-o", "case", "--backend", backend, "--entry", entry], cpu].concat())
                .succeeds();
            for threads in THREADS {
                let same = result(&folder.path("case"), inputs, threads) == expected;
                assert!(same, "`{entry}` on {backend} with {threads} threads differs from the interpreter:\n{source}");
            }
        }
    }
}

/// Joins `results`, which may use `r(shape)` for a random tensor of `dtype`, into one comparison.
#[track_caller]
fn check(dtype: &str, n: i64, setup: &str, results: &[&str]) {
    let mut seed = 0;
    let mut randomise = |text: &str| {
        let mut pieces = text.split("r([");
        let first = pieces.next().unwrap().to_owned();
        pieces.fold(first, |text, piece| {
            seed += 1;
            let (shape, rest) = piece.split_once("])").unwrap();
            format!("{text}randn([{shape}], one + {seed}, dtype={dtype}){rest}")
        })
    };
    let flat: Vec<_> = results.iter().map(|result| format!("reshape({}, [-1])", randomise(result))).collect();
    let setup = randomise(setup);
    assert_same_bits(
        &format!("pub fn f(n: i64, one: i64) -> Tensor {{\n{setup}\nconcat([{}])\n}}", flat.join(",\n")),
        n,
    );
}

#[test]
fn products_cross_tiles_panels_and_chains() {
    for dtype in ["f32", "f64"] {
        check(
            dtype,
            103,
            "",
            &["r([n, 530]) @ r([530, 291])", "r([14, n * 21]) @ r([n * 21, 40])", "r([9, 33]) @ r([33, n * 11])"],
        );
    }
}

#[test]
fn rows_that_lie_whole_pages_apart() {
    check("f32", 103, "", &["r([n, 1024])[:, 3:530] @ r([527, 70])", "dot(r([n, 1024]), r([1024]))"]);
}

#[test]
fn products_of_transposed_operands() {
    for dtype in ["f32", "f64"] {
        let results = ["r([270, n]).T @ r([270, 99])", "r([n, 270]) @ r([85, 270]).T", "r([261, n]).T @ r([7, 261]).T"];
        check(dtype, 101, "", &results);
    }
}

#[test]
fn skinny_and_tiny_products() {
    for n in [1, 3, 5, 7] {
        let results = [
            "r([n, 531]) @ r([531, 1100])",
            "r([n, 32]) @ r([32, 32])",
            "r([n, 300]) @ r([300, 10])",
            "dot(r([77, 301 * n]), r([301 * n]))",
        ];
        check("f32", n, "", &results);
    }
}

#[test]
fn few_rows_meet_a_matrix_that_is_not_packed() {
    for (dtype, n) in [("f32", 8), ("f32", 32), ("f32", 33), ("f64", 15)] {
        let results = [
            "relu(r([n, 531]) @ r([531, 301]) + r([301]))",
            "r([2, n, 70]) @ r([2, 70, 1203])[:, :, 2:]",
            "r([300, 14]).T @ r([300, n * 9 + 1])",
            "r([8, 700]) @ r([700, 601])",
        ];
        check(dtype, n, "", &results);
    }
}

#[test]
fn a_lone_vector_of_rows_takes_two_chains_at_once() {
    for dtype in ["f32", "f64"] {
        check(
            dtype,
            37,
            "",
            &["dot(r([n, 1303]), r([1303]))", "dot(r([n * 3, 100]), r([100]))", "r([1, 700]) @ r([n, 700]).T"],
        );
    }
}

#[test]
fn narrow_products_turn_their_large_operand() {
    for dtype in ["f32", "f64"] {
        let results = [
            "relu(r([n * 7, 531]) @ r([531, 2]) + r([2]))",
            "r([3, n, 300]) @ r([3, 4, 300]).transpose([0, 2, 1])",
            "r([n, 1024])[:, 5:] @ r([1019, 3])",
            "tanh(r([3, 531]) @ r([n * 3, 531]).T)",
            "r([2, 2, 1024]) @ r([n, 1024]).T",
        ];
        check(dtype, 101, "", &results);
    }
}

#[test]
fn tiles_of_three_vectors() {
    check("f32", 103, "", &["relu(r([n, 300]) @ r([300, 24]) + 1.0)", "r([300, n]).T @ r([300, 67])"]);
}

#[test]
fn batched_products() {
    let results = [
        "r([n, 50, 70]) @ r([n, 70, 90])",
        "r([40, 70]) @ r([n, 70, 33])",
        "r([n, 2, 13, 70]) @ r([70, 64])",
        "r([n, 1, 40]) @ r([n, 40, 1])",
    ];
    check("f32", 5, "", &results);
}

#[test]
fn epilogues_see_each_finished_tile() {
    let setup = "let (x, w, bias) = (r([n, 300]), r([300, 280]), r([280]));";
    check(
        "f32",
        50,
        setup,
        &["relu(x @ w + bias)", "w - 0.1 * (x.T @ r([n, 280]))", "tanh(x[0:2, :] @ w) * r([2, 1])"],
    );
}

#[test]
fn light_producers_are_computed_while_packing() {
    for dtype in ["f32", "f64"] {
        let results = [
            "(r([n, 530]) * r([530]) - 0.5) @ r([530, 21])",
            "r([13, n]) @ (relu(r([n, 531])) * r([n, 1]))",
            "r([one, 300]) @ (r([300, n * 3]) / 3.0)",
            "r([3, 300]) @ (r([300, n * 3]) + 1.0)",
            "relu(r([one, n * 400])) @ r([n * 400, 40])",
            "abs(r([3, n, 270])) @ (r([3, 270, 50]) * 2.0)",
        ];
        check(dtype, 101, "", &results);
    }
    check("f32", 2, "let bytes = (abs(r([600, 333])) * 50.0) as u8;", &["r([n, 600]) @ (bytes as f32 * r([333]))"]);
}

#[test]
fn loops_pack_what_they_leave_alone_once() {
    let setup = "let (mut x, mut w, v) = (r([n, 290]), r([290, 290]) * 0.1, r([2, 290, 290]) * 0.1);
        for i in 0..2 * one {
            for j in 0..3 * one {
                x = tanh(x @ w) @ v[i].T + x @ v[j % 2];
                if j == 1 { x = sum(x @ v, axes=[0]); }
            }
            w[0] = x[0];
        }";
    check("f32", 9, setup, &["x"]);
}

#[test]
fn integer_products_wrap() {
    let source = "pub fn f(n: i64, one: i64) -> Tensor {
        let wide = reshape(arange(n * 300) * 2654435761 * one, [n, 300]);
        let (a, bytes) = (wide as i32, wide as u8);
        concat([(a @ a.T) as i64, (bytes @ bytes.T) as i64, wide @ wide.T])
    }";
    assert_same_bits(source, 21);
}

#[test]
fn products_over_nothing_are_zero() {
    let source = "pub fn f(n: i64, one: i64) -> Tensor {
        let x: Tensor<f32, [?, ?]> = randn([n, one - 1], 1);
        x @ randn([one - 1, 70], 2) + 1.0
    }";
    assert_same_bits(source, 2);
    assert_same_bits(source, 9);
}

#[test]
fn convolutions_and_their_gradients() {
    for options in ["padding=\"same\"", "strides=[2, 3], padding=\"same\"", "strides=[2, 1], padding=[[3, 0], [1, 4]]"]
    {
        let setup = format!(
            "let (x, w) = (r([2, n, 14, 35]), r([3, 3, 35, 37]));
             let y = conv2d(x, w, {options});
             let loss = sum(y * y);"
        );
        check("f32", 13, &setup, &["relu(y)", "backward(loss, x)", "backward(loss, w)"]);
    }
}

#[test]
fn pools_and_their_gradients() {
    for pool in [
        "maxpool2d(x, [2, 2])",
        "maxpool2d(x, [4, 3], strides=[2, 1], padding=\"same\")",
        "avgpool2d(x, [7, 6], strides=[3, 2], padding=\"same\")",
    ] {
        let setup = format!("let x = relu(r([3, n, 30, 43])); let y = {pool}; let loss = sum(y * y);");
        check("f32", 31, &setup, &["y", "backward(loss, x)"]);
    }
}

#[test]
fn reductions_cross_blocks_and_tree_levels() {
    for dtype in ["f32", "f64"] {
        let setup = "let x = r([n, 7 * 1024 + 45]); let y = r([n * 23, 3, 301]);";
        let results = [
            "sum(x)",
            "sum(x, axes=[1])",
            "sum(exp(x), axes=[1])",
            "sum(y, axes=[0])",
            "max(y, axes=[0, 2])",
            "sum(y * r([301]))",
            "mean(tanh(y), axes=[0, 1])",
        ];
        check(dtype, 11, setup, &results);
    }
}

#[test]
fn a_kernel_with_a_large_frame_keeps_its_arguments() {
    let source = "pub fn f(n: i64, one: i64) -> Tensor {
        let x: Tensor<i32, [2, 37, ?, 3]> = (randn([2, 37, n, 3], one) * 100.0) as i32;
        let mut y = x;
        for i in 0..one { y += 1; }
        sum(y, axes=[1, 2])
    }";
    assert_same_bits(source, 2);
}

#[test]
fn a_recomputed_broadcast_meets_a_tensor_cut_to_one_line() {
    let source = "pub fn f(n: i64, one: i64) -> Tensor {
        let d = (arange(n) as f64)[:, None] - arange(n + 1) as f64;
        let rows = sum(reshape(arange(3 * n) as f64, [3, n]) * 2.0, axes=1);
        [sum(d * d, axes=0)[1] + sum(d * sum(d), axes=1)[1] + rows[2 * one]]
    }";
    assert_same_bits(source, 5);
}

#[test]
fn row_wise_stages_share_blocks() {
    let setup = "let x = r([3, n, 211]);
        let centred = x - mean(x, axes=[2], keepdims=true);
        let normal = centred / sqrt(mean(centred * centred, axes=[2], keepdims=true) + 0.001);";
    check(
        "f32",
        201,
        setup,
        &[
            "gelu(normal * r([211]))",
            "softmax(x)",
            "log_softmax(r([n * 20, 10]))",
            "softmax(x, axis=1)",
            "argmax(x, 2) as f32",
        ],
    );
}

#[test]
fn stages_share_blocks_that_cut_their_rows() {
    let setup = "let (x, g, scale) = (r([n, 5, 77]), r([n, 5, 77]), r([77]));
        let (first, second) = (exp(x * scale), tanh(g * g - x));
        let centred = x - mean(x, axes=[0, 1]);
        let short = sum(x, axes=[1]);";
    let results = [
        "first / (second + first) * second",
        "centred / sqrt(mean(centred * centred, axes=[0, 1]))",
        "exp(short) * short",
        "softmax(x, axis=0)",
    ];
    check("f32", 67, setup, &results);
}

#[test]
fn updates_in_place_leave_earlier_views_alone() {
    let setup = "let mut x = r([n, 40]);
        let first = x[0];
        let before = x;
        for i in 0..n / 2 {
            let row = x[i];
            x[i] = x[n - 1 - i] * 2.0;
            x[n - 1 - i] = row;
        }
        x[1:n] = x[0:n - 1];
        x[:, 0:40:3] += 1.0;
        let mut grown = x[0:1];
        for i in 0..n {
            let old = grown;
            grown = concat([grown, x[i:i + 1] + sum(old)]);
        }";
    check("f32", 9, setup, &["first", "before", "x", "grown"]);
}

#[test]
fn results_overwrite_only_what_nothing_else_reads() {
    let setup = "let (mut w, mut x) = (r([n, 70]), r([n, n]));
        let (first, mut kept) = (w, x[0]);
        for i in 0..3 * one {
            w -= 0.1 * (r([9, n]).T @ r([9, 70]));
            w += r([n, 300]) @ r([300, 70]);
            w = w + w @ r([70, 70]) * 0.1;
            x = x + x.T;
            kept = x[1];
            x = softmax(x * 2.0);
            x = x - x[0];
            x = x / sum(abs(x) + 1.0, axes=[0]);
        }";
    check("f32", 41, setup, &["first", "kept", "w", "x"]);
    check("f32", 2, "let mut w = r([n, 700]); for i in 0..2 * one { w += r([n, 9]) @ r([9, 700]); }", &["w"]);
}

#[test]
fn updates_of_views_start_from_the_view() {
    let setup = "let mut tail = r([n, 6])[one:n];
        tail[1] += r([6]);
        let mut repeated = broadcast(r([6]), [n, 6]);
        repeated[0, :] += r([6]);
        let (whole, real) = ([one, n], [one as f32, 0.5]);";
    check("f32", 4, setup, &["tail", "repeated", "whole as f32 * real"]);
}

#[test]
fn transposes_cross_their_squares() {
    for dtype in ["f32", "f64"] {
        check(
            dtype,
            203,
            "",
            &["r([n, 315]).T", "r([n, 77]).T * r([77, n])", "transpose(r([5, n, 3, 19]), [0, 3, 2, 1])"],
        );
    }
}

#[test]
fn constant_weights_are_packed_once_and_reused() {
    let folder = Folder::with_program(
        "pub fn weights() -> Tensor<f32, [300, 70]> { randn([300, 70], 1) }
         pub fn f(w: Tensor<f32, [300, 70]>, n: i64) -> Tensor {
             let mut x: Tensor<f32, [?, 300]> = randn([n, 300], 2);
             for i in 0..3 { x = tanh(x @ w) @ w.T; }
             x
         }",
    );
    folder.mindc(&["run", "case.mind", "--entry=weights", "--output", "."]).succeeds();
    for n in ["n=1", "n=50"] {
        let printed = |backend: &&str| {
            folder
                .mindc(&["run", "case.mind", "--entry=f", "--backend", backend, "--bind", "w=out0.npy", "--input", n])
                .succeeds()
        };
        let printed: Vec<_> = BACKENDS.iter().map(printed).collect();
        assert!(printed.iter().all(|text| *text == printed[0]), "the back ends differ for {n}");
    }
}

#[test]
fn attention_runs_in_bands() {
    let setup = "let (q, k, v) = (r([2, 3, n, 16]), r([2, 3, n * 11, 16]), r([2, 3, n * 11, 20]));";
    let results = [
        "softmax(q * 0.25 @ transpose(k, [0, 1, 3, 2]) + r([2, 1, 1, n * 11])) @ v",
        "softmax(r([n * 2, 8]) @ r([8, 1500])) @ r([1500, 9])",
    ];
    check("f32", 53, setup, &results);
}

#[test]
fn only_the_line_that_is_read_is_computed() {
    let setup = "let layer = |x| softmax(reshape(tanh(x @ r([40, 60])), [3, n, 2, 30]));";
    let results =
        ["layer(r([3, n, 40]))[:, 0]", "layer(r([3, n, 40]))[:, n - 1]", "exp(r([4, n, 9]) @ r([4, 9, 70]))[one]"];
    check("f32", 17, setup, &results);
}

#[test]
fn a_line_that_is_missing_is_not_computed() {
    let folder =
        Folder::with_program("pub fn f(n: i64, at: i64) -> Tensor { exp(randn([n, 9], 1) @ randn([9, 70], 2))[at] }");
    for backend in BACKENDS {
        for inputs in [["--input=n=0", "--input=at=0"], ["--input=n=2", "--input=at=99999999999"]] {
            folder.mindc(&[&["run", "case.mind", "--backend", backend], &inputs[..]].concat()).fails_with(&["E6001"]);
        }
    }
}
