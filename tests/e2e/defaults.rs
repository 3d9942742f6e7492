//! What the language does when nothing is asked of it: checks, draws, the width of sums, and slips that it catches.

use crate::support::{BACKENDS, Folder};

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// Each is right for `y` of three elements and `k = 1`, and wrong for `y` of two and `k = 9`.
const UNREAD: &[&str] = &[
    "sum(grad(|x| mean(x - y))(x))",
    "sum(grad(|x| dot(x, y) * 0.0 + sum(x + y))(x))",
    "sum(x) + mean(y + x)",
    "sum(x) + x[k]",
    "sum(x) / (len(x[0:k]) as f32)",
    "sum(x) * (len(x + y) as f32)",
    "sum(x) + sum(zeros(gather(x, [k]).shape))",
    "let unused = x[k]; sum(x)",
    "let unused = x[0:k:2]; sum(x)",
    "let three: Tensor<f32, [3]> = y; sum(x)",
    "first(x, y)",
    "let unused = at(x, k); sum(x)",
    "let mut z = x; for i in 0..2 { z = z + y }; sum(x)",
    "if k > 0 { x[k] = 1.0 }; 2.0",
    "let unused = one_hot(k, 2); sum(x)",
    "sum(x) + ((x as i64)[k] * 0) as f32",
];

#[test]
fn a_program_that_fails_as_written_fails_under_every_transform() {
    let helpers = "fn at(x: Tensor<f32, [n]>, i: i64) -> f32 { x[i] }
                   fn first(a: Tensor<f32, [n]>, b: Tensor<f32, [n]>) -> f32 { sum(a) }";
    for body in UNREAD {
        let entry = format!("pub fn f(x: Tensor<f32, [a]>, y: Tensor<f32, [b]>, k: i64) -> f32 {{ {body} }}");
        let folder = Folder::with_program(&format!("{helpers}\n{entry}"));
        folder.mindc(&words("case.mind --emit=mic3 -o case.mic3")).succeeds();
        let run = |way: &str, y: &str, k: &str| {
            let (given, length) = (if way.contains("BIND") { "--bind" } else { "--input" }, y.split(',').count());
            let way = way.replace("BIND", "").replace("PIN", &format!("--dim=a=3 --dim=b={length}"));
            folder.mindc(&words(&format!("run {way} {given} x=[1,2,3] {given} y={y} {given} k={k}")))
        };
        let mut ways = Vec::from_iter(BACKENDS.iter().map(|backend| format!("case.mind --backend={backend}")));
        for flags in ["--grad=x", "PIN", "BIND --opt-ir", "--grad PIN --opt-ir"] {
            ways.push(format!("case.mind --backend=interp {flags}"));
        }
        ways.extend(["case.mic3 --backend=native --grad=x PIN", "case.mic3 --backend=interp"].map(String::from));
        for way in ways {
            run(&way, "[4,5,6]", "1").succeeds();
            let wrong = run(&way, "[4,5]", "9");
            assert!(wrong.stderr().contains("E6001"), "{body}\n{way}\n{}{}", wrong.stdout(), wrong.stderr());
        }
    }
}

#[test]
fn an_unread_check_runs_between_the_effects_around_it() {
    let source = "fn main(x: Tensor<f32, [n]>, k: i64) { print(1); assert k > 0; print(len(x[0:k])) }";
    for backend in BACKENDS {
        let run = |k| {
            Folder::with_program(source)
                .mindc(&words(&format!("run case.mind --backend={backend} --input x=[1] --input k={k}")))
        };
        assert_eq!(run(1).succeeds(), "1\n1\n");
        run(-1).fails_with(&["E6100"]);
        let beyond = run(9);
        beyond.fails_with(&["E6001"]);
        assert_eq!(beyond.stdout(), "1\n");
    }
}

#[test]
fn kept_checks_have_one_spelling() {
    let saved = |body: &str| {
        let folder =
            Folder::with_program(&format!("pub fn f(x: Tensor<f32, [n]>, y: Tensor<f32, [m]>, k: i64) {{ {body} }}"));
        folder.mindc(&words("case.mind --emit=mic3 -o once.mic3")).succeeds();
        folder.mindc(&words("once.mic3 --emit=mic3 -o twice.mic3")).succeeds();
        assert_eq!(folder.read("once.mic3"), folder.read("twice.mic3"), "{body}");
        folder.read("once.mic3")
    };
    assert_eq!(saved("let a = x[k]; let b = exp(x + y); k"), saved("let c = y + x; let d = x[k] * 2.0; k"));
    assert_eq!(saved("let a = x * x + 1.0; let b = concat([a, y])[:n]; k"), saved("k"));
    saved("let mut z = x; for i in 0..k { z = z * z + y[i] }; sum(grad(|v| sum(v * z - y))(x))");
}

#[test]
fn draws_are_the_same_in_every_run_and_on_every_back_end() {
    let folder = Folder::with_program("for i in 0..2 { print(sum(randn([100000])), rand([1])) }; print(rand([2], 7))");
    let printed = folder.mindc(&words("run case.mind --backend=interp")).succeeds();
    assert!(printed.ends_with("[0.9545971, 0.40696037]\n"), "{printed}");
    for (backend, threads) in BACKENDS.iter().zip(["1", "2", "3"]) {
        let mut command =
            folder.command(crate::support::MINDC, &["run", "case.mind", "--opt-ir", "--backend", backend]);
        assert_eq!(crate::support::run(command.env("MIND_NUM_THREADS", threads)).succeeds(), printed);
    }
}

#[test]
fn a_library_asks_for_a_seed() {
    let folder = Folder::with_program(
        "fn noise() -> Tensor<f32, [2]> {\nrand([2])\n}
         pub fn noisy(x: Tensor<f32, [2]>) { x + noise() }
         pub fn seeded(seed: i64) { let unused = noise(); rand([2], seed) }",
    );
    folder.mindc(&words("case.mind --emit=header")).fails_with(&["E2008", "`noisy`", "case.mind:2:", "seed: i64"]);
    folder.mindc(&words("case.mind --emit=header --entry=seeded")).succeeds();
    folder.mindc(&words("case.mind --emit=mic3 -o saved.mic3")).succeeds();
    folder.mindc(&words("saved.mic3 --emit=shared")).fails_with(&["E2008"]);
    folder.write("user.mind", "import \"saved.mic3\";\nseeded(1);\nnoisy([1.0, 2.0])");
    folder.mindc(&words("check user.mind")).fails_with(&["E2008", "user.mind:3:"]);
}

#[test]
fn a_rust_caller_is_asked_for_a_seed_too() {
    let source = "pub fn noisy(x: f32) -> f32 { x + rand([1])[0] } fn main() -> bool { noisy(0.0) != noisy(0.0) }";
    let program = mindc::Compiler::new().backend(mindc::Backend::Interp).compile(source).unwrap();
    assert_eq!(program.run("noisy", &[mindc::Tensor::scalar(1f32)]).unwrap_err().code(), Some(2008));
    assert_eq!(program.run("main", &[]).unwrap(), [mindc::Tensor::scalar(true)]);
}

#[test]
fn sums_and_products_of_bytes_do_not_wrap() {
    let folder = Folder::with_program(
        "let x = full([28, 28], 200u8);
         let (wide, long): (Tensor<i32, [28, 28]>, i64) = (x @ x, sum(x));
         print(long, sum(x, axes=0)[0], prod(x[0, :3]), max(x) + 100, wide[0, 0], dot(x[0], x[1]), dot(x, x[0])[0]);
         print(sum(conv2d(reshape(x, [1, 28, 28, 1]), reshape(x, [28, 28, 1, 1]))))",
    );
    for backend in BACKENDS {
        let printed = folder.mindc(&["run", "case.mind", "--backend", backend]).succeeds();
        assert_eq!(printed, "156800 5600 8000000 44 1120000 1120000 1120000\n31360000\n");
    }
    let late = "fn show(x: Tensor<u8, [2]>) { print(x) }\nlet x = [200, 100];\nprint(sum(x));\nshow(x)";
    Folder::with_program(late).mindc(&words("check case.mind")).fails_with(&["E2003", "case.mind:3:", "wrap"]);
}

#[test]
fn mim_sums_bytes_in_the_same_types() {
    let folder = Folder::new();
    folder.write(
        "bytes.mim",
        "plugin tensor;
         fun extern f(x: %tensor.Tensor (2, 2) I8): [I64, %tensor.Tensor (2, 2) I32] =
             return (%tensor.sum (0, 1) x, %tensor.matmul (x, x));",
    );
    let printed = folder.mindc(&words("run bytes.mim --backend=interp --input x=[[200,200],[200,0]]")).succeeds();
    assert_eq!(printed, "600\n[[80000, 40000], [40000, 40000]]\n");
}

#[test]
fn a_label_beyond_the_classes_is_an_error() {
    let folder = Folder::with_program("fn main(y: Tensor<i32, [n]>) { one_hot(y, 3) }");
    for backend in BACKENDS {
        let run = |labels| folder.mindc(&["run", "case.mind", "--backend", backend, "--input", labels]);
        assert_eq!(run("y=[2, -1]").succeeds(), "[[0.0, 0.0, 1.0], [0.0, 0.0, 0.0]]\n");
        run("y=[1, 3]").fails_with(&["E6001", "the label 3 is out of bounds for 3 classes"]);
    }
}

#[test]
fn slips_are_caught() {
    let check = |source: &str| Folder::with_program(source).mindc(&words("check case.mind"));
    let with_numbers = |body| check(&format!("fn f(a: i64, x: f32) {{ {body} }}"));
    for mixed in ["a | a << 3", "a & a | a", "a >> 1 & 1", "a ^ a * 2 & a"] {
        with_numbers(mixed).fails_with(&["E1100", "parentheses"]);
    }
    assert_eq!(with_numbers("(a | a | 1, a | (a << 3), a & 1 == a >> 1, a ^ 1, a ^ 0x2)").stderr(), "");
    with_numbers("x^2").fails_with(&["E2005", "pow(x, y)"]);
    with_numbers("a ^ 0.5").fails_with(&["E2005", "pow(x, y)"]);
    with_numbers("x**2").fails_with(&["E1100", "pow(x, y)"]);
    assert!(with_numbers("a^2").stderr().contains("pow(x, y)"));

    check("#[tests]\nfn t() {}").fails_with(&["E2002", "`tests`", "did you mean `test`"]);
    check("#[test(should_fail)]\nfn t() {}").fails_with(&["no arguments"]);
    for misplaced in ["fn f() { #[test] fn t() {} }", "#[test] struct S { x: f32 }", "#[test] assert false"] {
        check(misplaced).fails_with(&["top level"]);
    }
    Folder::with_program("fn t() { assert false }").mindc(&words("test case.mind")).fails_with(&["no test"]);
}
