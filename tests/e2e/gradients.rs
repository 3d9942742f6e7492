//! Derivatives of the first three orders against finite differences, forward mode and `vmap`; the corner rules, and `--grad`.

use crate::support::{BACKENDS, Folder};

/// `f` is the function under test. The result holds, for each order, a directional derivative and its estimate.
const HARNESS: &str = "
fn weigh(y: Tensor) -> f64 { let flat = reshape(y, [-1]); sum(sin(flat + arange(flat.shape[0]) as f64)) }
fn along(g: Tensor<f64, [n]>, seed: i64) -> f64 { dot(g, randn([n], seed, dtype=f64)) }
fn first(x: Tensor<f64, [n]>) -> f64 { along(grad(f)(x), 1) }
fn second(x: Tensor<f64, [n]>) -> f64 { along(grad(first)(x), 2) }
fn third(x: Tensor<f64, [n]>) -> f64 { along(grad(second)(x), 3) }
fn estimate(g: fn(Tensor<f64, [n]>) -> f64, x: Tensor<f64, [n]>, seed: i64) -> f64 {
    let step = 1e-6 * randn([n], seed, dtype=f64);
    (g(x + step) - g(x - step)) / 2e-6
}
pub fn order1(x: Tensor<f64, [n]>) -> (f64, f64) { (first(x), estimate(f, x, 1)) }
pub fn order3(x: Tensor<f64, [n]>) -> (f64, f64, f64, f64, f64, f64) {
    (first(x), estimate(f, x, 1), second(x), estimate(first, x, 2), third(x), estimate(second, x, 3))
}
fn forward(g: fn(Tensor<f64, [n]>) -> f64, x: Tensor<f64, [n]>, seed: i64) -> f64 {
    jvp(g)(x, randn([n], seed, dtype=f64)).1
}
fn batched(g: fn(Tensor<f64, [n]>) -> f64, x: Tensor<f64, [n]>) -> f64 { vmap(g)([0.9 * x, x])[1] }
pub fn other_ways(x: Tensor<f64, [n]>) -> (f64, f64, f64) { (forward(f, x, 1), forward(first, x, 2), batched(first, x)) }";

const INPUT: &str = "x=[0.31, -0.72, 1.13, 0.54, -1.35, 0.96, 0.17, -0.48, 0.79, 1.41, -0.22, 0.63, \
                     -0.94, 0.25, 1.06, -0.57, 0.88, -1.19, 0.42, 0.71, -0.13, 1.24, -0.85, 0.36]";

/// Checks `fn f(x: Tensor<f64, [n]>) -> f64 { BODY }` with dynamic and with pinned shapes, and compiled.
#[track_caller]
fn check_with(helpers: &str, body: &str) {
    let folder = Folder::with_program(&format!("{helpers}\nfn f(x: Tensor<f64, [n]>) -> f64 {{ {body} }}{HARNESS}"));
    let run = |entry: &str, flags: &[&str]| {
        let finished = folder.mindc(&[&["run", "case.mind", "--entry", entry, "--input", INPUT], flags].concat());
        assert!(finished.0.status.success(), "{body}\n{flags:?}\n{}", finished.stderr());
        finished.stdout()
    };
    let printed = run("order3", &["--backend=interp"]);
    let numbers: Vec<f64> = printed.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(numbers.len(), 6);
    for (order, &[exact, estimate]) in (1..).zip(numbers.as_chunks().0) {
        let is_close = (exact - estimate).abs() <= 1e-5 * exact.abs().max(1.0);
        assert!(is_close && exact != 0.0, "{body}\nderivative {order} is {exact}, but differences give {estimate}");
    }
    let other_ways = Vec::from_iter(run("other_ways", &["--backend=interp"]).lines().map(|line| line.parse().unwrap()));
    let is_close = |tangent: f64, exact: f64| (tangent - exact).abs() <= 1e-10 * exact.abs().max(1.0);
    let agree = is_close(other_ways[0], numbers[0]) && is_close(other_ways[1], numbers[2]);
    assert!(agree && is_close(other_ways[2], numbers[0]), "{body}\n{other_ways:?} against {numbers:?}");
    for flags in [["--backend=interp", "--dim=n=24"], ["--backend=native", "--opt-ir"]] {
        assert!(printed.starts_with(&run("order1", &flags)), "{body}\nother bits with {flags:?}");
    }
}

/// Each expression may use `x`, its halves `a` and `b`, the positive `p`, and `x` as a matrix, a cube and an image.
#[track_caller]
fn check_ops(expressions: &[&str]) {
    const NAMES: &str = "let a = x[:n / 2]; let b = x[n / 2:2 * (n / 2)]; let p = a * a + 0.5;
        let m = reshape(x, [n / 6, 6]); let cube = reshape(x, [2, n / 8, 4]); let image = reshape(x, [1, n / 6, 3, 2]);";
    for expression in expressions {
        check_with("", &format!("{NAMES} weigh({expression})"));
    }
}

#[test]
fn unary_ops() {
    check_ops(&["-x + abs(x) * relu(x)", "sqrt(p) + log(p)", "exp(x) + cos(x) + erf(x)", "tanh(x) + sigmoid(x)"]);
    check_ops(&["gelu(x)", "gelu(x, approximate=true)"]);
}

#[test]
fn binary_ops() {
    check_ops(&["a * b - b / p", "pow(p, b)", "pow(x, 2.0) + pow(x, 3.0) + pow(x, 4.0) + pow(x, 1.0)", "3.0 * b % p"]);
    check_ops(&["maximum(a, b) * minimum(a, 0.3)", "where(a > b, a * b, x[0])", "x[1] / p + m[0, 1] * b"]);
}

#[test]
fn reductions() {
    check_ops(&["sum(cube, axes=[0, 2], keepdims=true) * mean(cube, axes=[0])", "max(m, 1) * min(x)"]);
    check_ops(&["prod(m, 1)", "prod(cube, axes=[0, 2], keepdims=true)", "softmax(cube, axis=1)", "log_softmax(m)"]);
}

#[test]
fn products() {
    check_ops(&["m @ m.T", "cube @ m", "m.T @ transpose(cube, [0, 2, 1])", "cube @ transpose(cube, [0, 2, 1])"]);
    check_ops(&["dot(a, b)", "dot(m, x[:6])", "dot(x[:4], m)", "dot(m.T, m)"]);
}

#[test]
fn shapes_and_indices() {
    check_ops(&["transpose(cube, [1, 2, 0])", "broadcast(unsqueeze(a, 1), [2, 12, 3])", "squeeze(image, 0)"]);
    check_ops(&["concat([m, m[:, 1:5:2], m], axis=1)", "gather(m, [[1, 1], [5, 0]], axis=1)"]);
    check_ops(&["take_along_axis(m, [[0, 0], [3, 1], [5, 2], [4, 4]], axis=1)"]);
    check_with("", "let mut y = x; y[2:8:2] = x[:3] * x[5]; y[4] *= y[2]; weigh(y)");
}

#[test]
fn windows() {
    check_ops(&[
        "conv2d(image, reshape(x, [2, n / 12, 2, 3]))",
        r#"conv2d(image, reshape(x, [3, 2, 2, 2]), strides=[2, 1], padding="same")"#,
        r#"maxpool2d(image, [2, 2], strides=[1, 2], padding="same")"#,
        r#"avgpool2d(image, [3, 2], strides=[2, 1], padding="same")"#,
    ]);
}

#[test]
fn branches() {
    check_with("", "let y = if x[0] > 0.0 { exp(x) * x } else { x }; weigh(if x[1] > 0.0 { tanh(y) * y } else { y })");
    check_with("", "let k = x[2] as i64; weigh(if x[0] > 0.0 { sin(x[k:]) * x[0] } else { x[3:] })");
    check_with("", "if x[1] > 0.0 { return 1.0; } if x[2] > 0.0 { return weigh(x * x); } x[3]");
}

#[test]
fn loops() {
    check_with("", "let mut y = x; for i in 2..6 { y = tanh(y * x[i]) + y * (i as f64) * 0.1; } weigh(y)");
    check_with("", "let mut y = x; for i in 5..2 { y = y * x; } weigh(y)");
    check_with("", "let mut s = 1.0; let mut i = 0; while s < 9.0 { s += exp(x[i]) * sqrt(s); i += 1; } s");
    check_with("", "let mut a = x[0]; let mut b = 1.0; for i in 0..4 { let t = a; a = b; b = sin(t * x[i]); } a * b");
    check_with("", "let mut y = x; for i in 1..n { y[i] = sin(y[i - 1]) * y[i] + x[0]; } weigh(y)");
}

#[test]
fn nested_loops_with_changing_shapes() {
    check_with(
        "",
        "let mut s = 0.0;
        for i in 1..5 {
            for j in 0..n {
                if j > i { break; }
                if x[j] < 0.0 { continue; }
                s = sin(s) + sum(tanh(x[j:j + i] * s + x[:i]));
            }
        }
        s",
    );
    check_with("", "let mut y: Tensor<f64, [?]> = x[:2]; for i in 0..3 { y = concat([sin(y), y * x[i]]); } weigh(y)");
}

#[test]
fn calls_and_structs() {
    check_with(
        "struct Cell { w: Tensor<f64, [d, d]>, gain: f64, steps: i64 }
        fn step(c: Cell, h: Tensor<f64, [d]>) -> Tensor<f64, [d]> { tanh(dot(c.w, h)) * c.gain }
        fn both(a: Tensor<f64, [d]>, b: Tensor<f64, [d]>, i: i64) -> (f64, f64) { (a[i] * b[i + 1], 2.0) }",
        "let c = Cell { w: reshape(x[:16], [4, 4]), gain: x[9], steps: 3 };
        let mut h = x[20:24];
        for i in 0..c.steps { let (u, v) = both(x, x, i); h = step(c, h) + u * v; }
        weigh(step(c, h))",
    );
}

#[test]
fn recursion() {
    check_with(
        "fn tree(x: Tensor<f64, [k]>) -> f64 { if k == 1 { x[0] } else { sin(tree(x[:k / 2])) + tree(x[k / 2:]) * x[0] } }",
        "tree(x)",
    );
    check_with(
        "fn even(h: Tensor<f64, [k]>, w: Tensor<f64, [k]>, depth: i64) -> Tensor<f64, [k]> {
            let mut y = h;
            for i in 0..depth { y = odd(tanh(y * w), w, depth - 1); }
            y
        }
        fn odd(h: Tensor<f64, [k]>, w: Tensor<f64, [k]>, depth: i64) -> Tensor<f64, [k]> { even(h + w, w, depth) * h }",
        "weigh(even(x, cos(x), 2))",
    );
}

#[test]
fn derivatives_inside_loops_inside_derivatives() {
    check_with("", "let mut w = x; for step in 0..3 { w = w - 0.1 * grad(|v| weigh(v * x))(w); } weigh(w)");
    check_with(
        "",
        "let (y, pullback) = vjp(|v| tanh(v * x))(x);
        let mut s = 0.0;
        for i in 0..3 { s += weigh(pullback(y * x[i])); }
        s",
    );
}

/// What `main` prints, which must be the same on every back end.
#[track_caller]
fn output(source: &str) -> String {
    let folder = Folder::with_program(source);
    let printed = BACKENDS.iter().map(|backend| folder.mindc(&["run", "case.mind", "--backend", backend]).succeeds());
    printed.reduce(|first, other| if first == other { first } else { panic!("{first}\nis not\n{other}") }).unwrap()
}

#[test]
fn corners() {
    let cases = [
        ("sum(relu(v) + abs(v))", "[0.0, 2.0, -2.0]", "[0.0, 2.0, -1.0]"),
        ("max(v) + sum(minimum(v, 1.0))", "[3.0, 1.0, 3.0]", "[0.5, 0.5, 0.5]"),
        ("sum(maxpool2d(reshape(v, [1, 1, 3, 1]), [1, 3]))", "[1.0, 3.0, 3.0]", "[0.0, 1.0, 0.0]"),
        ("prod(v)", "[2.0, 0.0, 3.0]", "[0.0, 6.0, 0.0]"),
        ("grad(|u| prod(u))(v)[0]", "[0.0, 0.0, 3.0]", "[0.0, 3.0, 0.0]"),
        ("grad(|w| grad(|u| prod(u))(w)[0])(v)[1]", "[0.0, 0.0, 0.0]", "[0.0, 0.0, 1.0]"),
        ("sum(pow(v, [0.0, 1.0, 2.0]) + pow(0.0, v))", "[0.0, 0.0, 0.0]", "[0.0, 1.0, 0.0]"),
        ("sum(where(v > 0.0, v * log(v), 0.0))", "[0.0, 1.0, -1.0]", "[0.0, 1.0, 0.0]"),
        ("sum(grad(|u| sum(where(u > 0.0, u * log(u), 0.0)))(v))", "[0.0, 2.0, -1.0]", "[0.0, 0.5, 0.0]"),
        ("sum(grad(|u| sum(sin(u) * sin(u)))(v))", "[0.0, 0.0, 0.0]", "[2.0, 2.0, 2.0]"),
        ("sum(grad(|u| sum(u * u * stop_gradient(u)))(v))", "[1.0, 2.0, 3.0]", "[2.0, 4.0, 6.0]"),
        ("v[0] * grad(|y| v[0] + y)(v[0])", "[5.0, 0.0, 0.0]", "[1.0, 0.0, 0.0]"),
        ("sum(v as f64 * 3.0) as f32 + (v[0] as i64) as f32", "[1.5, 2.0, 3.0]", "[3.0, 3.0, 3.0]"),
    ];
    let line = |(body, at, _): &(_, _, _)| format!("print(grad(|v: Tensor<f32, [3]>| {body})({at}) + 0.0);\n");
    let printed = output(&cases.iter().map(line).collect::<String>());
    assert_eq!(printed.lines().count(), cases.len());
    for ((body, _, expected), found) in cases.iter().zip(printed.lines()) {
        assert_eq!(found, *expected, "{body}");
    }
}

#[test]
fn effects_happen_once() {
    let source = "fn noisy(x: f64) -> f64 { let mut y = x; for i in 0..2 { print(i); y = y * x; } y }
        print(grad(grad(noisy))(2.0));";
    assert_eq!(output(source), "0\n1\n12.0\n");
}

#[test]
fn a_dependence_that_cannot_be_followed_is_an_error() {
    let running = "pub fn f(w: f64) {\nlet mut h = 1.0;\nfor i in 0..3 { h = h * w; print(backward(h, w)); }\n}";
    Folder::with_program(running).mindc(&["case.mind", "--emit=ir"]).fails_with(&["E5001", "case.mind:3:", "running"]);
    let endless = "pub fn f(x: f64, k: i64) -> f64 {\nif k == 0 { x * x } else { grad(f)(x, k - 1) }\n}";
    Folder::with_program(endless).mindc(&["case.mind", "--emit=ir"]).fails_with(&["E5001", "case.mind:2:"]);
}

#[test]
fn a_running_loop_that_does_not_carry_the_variable_is_fine() {
    let source = "fn f(w: f64) { let mut h = 1.0; for i in 0..2 { h = h + 1.0; print(backward(h * w, w)); } } f(5.0);";
    assert_eq!(output(source), "2.0\n3.0\n");
}

#[test]
fn spelling_does_not_change_a_gradient() {
    let saved = |sum: &str| {
        let folder = Folder::with_program(&format!("pub fn f(x: f32) -> f32 {{ backward({sum}, x) }}"));
        folder.mindc(&["case.mind", "--emit=mic1"]).succeeds()
    };
    assert_eq!(saved("sin(x) + exp(x) * tanh(x)"), saved("tanh(x) * exp(x) + sin(x)"));
}

#[test]
fn a_saved_module_keeps_its_stopped_gradients() {
    let folder = Folder::with_program("pub fn f(x: f32) -> f32 { x * stop_gradient(x) }");
    folder.mindc(&["case.mind", "--emit=mic3", "-o", "f.mic3"]).succeeds();
    assert_eq!(folder.mindc(&["run", "f.mic3", "--entry=f", "--grad", "--input", "x=3"]).succeeds(), "9.0\n3.0\n");
}

#[test]
fn the_grad_flag_returns_gradients() {
    let folder = Folder::with_program(
        "struct Line { slope: Tensor<f64, [n]>, offset: f64 }
        pub fn power(x: f64, k: i64, y: f64) -> f64 { if k == 0 { y } else { x * power(x, k - 1, y) } }
        pub fn line(l: Line, x: f64) -> f64 { sum(l.slope) * x + l.offset }
        pub fn pair(x: f64) -> (f64, f64) { (x, x) }",
    );
    let power = |flag: &str| {
        let inputs = ["--input", "x=2", "--input", "k=3", "--input", "y=5"];
        folder.mindc(&[&["run", "case.mind", "--entry=power", flag], &inputs[..]].concat())
    };
    assert_eq!(power("--grad").succeeds(), "40.0\n60.0\n8.0\n");
    assert_eq!(power("--grad=y,x").succeeds(), "40.0\n8.0\n60.0\n");
    power("--grad=k").fails_with(&["E5005", "`k`"]);
    power("--grad=z").fails_with(&["`z`", "`x`, `k`, `y`"]);
    let bound = ["--bind", "l.slope=[1, 2]", "--bind", "l.offset=1", "--input", "x=3"];
    let line = folder.mindc(&[&["run", "case.mind", "--entry=line", "--grad=l"], &bound[..]].concat());
    assert_eq!(line.succeeds(), "10.0\n[3.0, 3.0]\n1.0\n");
    folder.mindc(&["case.mind", "--entry=pair", "--grad", "--emit=ir"]).fails_with(&["E5005", "one float scalar"]);
}
