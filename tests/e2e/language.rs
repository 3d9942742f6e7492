//! The language, through programs that assert their own results, and the examples.

mod variants;

use crate::support::{BACKENDS, Folder, repository};

fn path(relative: &str) -> String {
    repository(relative).to_str().unwrap().to_owned()
}

fn passes(name: &str) {
    passes_its_tests(&format!("tests/e2e/language/{name}.mind"));
}

/// Runs the `#[test]` functions of a file on every back end.
pub fn passes_its_tests(file: &str) {
    let file = path(file);
    let count = std::fs::read_to_string(&file).unwrap().matches("#[test]").count();
    for backend in BACKENDS {
        let report = Folder::new().mindc(&["test", &file, "--backend", backend]).succeeds();
        assert!(report.contains(&format!("{count} passed; 0 failed")), "{backend}: {report}");
    }
}

/// Checks a copy of a file in `folder`. Each line with a `//~` must get that error, and no other line may get one.
pub fn fails_as_marked(folder: &Folder, file: &str) {
    let source = std::fs::read_to_string(repository(file)).unwrap();
    let marks = source.lines().zip(1..).filter_map(|(line, number)| Some((number, line.split_once(" //~ ")?.1)));
    // The marks are removed, because messages quote the source.
    let bare: Vec<_> = source.lines().map(|line| line.split(" //~ ").next().unwrap()).collect();
    folder.write("case.mind", bare.join("\n"));
    let stderr = folder.mindc(&["check", "case.mind"]).stderr();
    let mut errors = stderr.split("error[").skip(1);
    for (line, mark) in marks {
        let error = errors.next().unwrap_or_else(|| panic!("{file}:{line} has no error"));
        let (code, text) = mark.split_at(5);
        let fits =
            error.starts_with(code) && error.contains(&format!("case.mind:{line}:")) && error.contains(text.trim());
        assert!(fits, "{file}:{line} should get {mark}, but the next error is {error}");
    }
    assert_eq!(errors.next(), None);
}

#[test]
fn control_flow() {
    passes("control_flow");
}

#[test]
fn enums() {
    passes("enums");
}

#[test]
fn enum_derivatives() {
    passes("enum_derivatives");
}

#[test]
fn spellings() {
    passes("spellings");
    let shown = Folder::with_program("debug([[1.5]]); debug(Some(1))").mindc(&["run", "case.mind", "--backend=interp"]);
    assert_eq!(shown.succeeds(), "f32 [1, 1] [[1.5]]\nSome(1)\n");
}

#[test]
fn raw_memory_is_checked_but_not_compiled() {
    let declared = "#[extern(\"C\")]\nfn root(x: f64) -> f64;\nfn first(p: *f32) { from_ptr(p, [1]) }\n";
    for (item, expected) in [
        ("fn main() { root(2.0) }", ["E1102", "case.mind:4:", "a call of an `extern` function"]),
        ("fn main() { first([1.0].as_ptr()) }", ["E1102", "case.mind:4:", "`as_ptr` can be checked"]),
        ("fn main(p: *f32) {}", ["E1102", "case.mind:4:", "takes a pointer"]),
        ("fn unused(p: *dyn Shape) {}", ["E1102", "case.mind:4:", "traits"]),
        ("fn unused() { root(true) }", ["E2001", "case.mind:4:", "expected `f64`"]),
        ("fn unused(p: *i32) { first(p) }", ["E2001", "case.mind:4:", "a pointer to `f32`"]),
    ] {
        Folder::with_program(&format!("{declared}{item}")).mindc(&["check", "case.mind"]).fails_with(&expected);
    }
}

#[test]
fn functions() {
    passes("functions");
}

#[test]
fn tensors() {
    passes("tensors");
}

#[test]
fn derivatives() {
    passes("derivatives");
}

#[test]
fn transforms() {
    passes("transforms");
}

#[test]
fn linear_algebra() {
    passes("linear_algebra");
}

#[test]
fn fourier() {
    passes("fourier");
}

#[test]
fn attention() {
    passes("attention");
}

#[test]
fn batches() {
    passes("batches");
}

#[test]
fn small_types() {
    passes("small_types");
}

#[test]
fn draws() {
    passes("draws");
}

#[test]
fn selections() {
    passes("selections");
}

#[test]
fn compile_time() {
    passes("compile_time");
}

#[test]
fn elementary() {
    passes("elementary");
}

#[test]
fn subscripts() {
    passes("subscripts");
}

#[test]
fn arranging() {
    passes("arranging");
}

#[test]
fn learning() {
    passes("learning");
}

#[test]
fn a_failure_at_run_time_inside_the_library_points_at_the_call() {
    for (statement, text) in [
        ("pad(x, n - 3)", "`pad`: a width is negative: [-1, -1]"),
        ("x[[0], [n]]", "index 2 is out of bounds for an extent of 2"),
        ("x[[n]] = 0.0", "out of bounds"),
        ("x[n - 3]", "out of bounds"),
        ("arange(0, 4, n - 2)", "the step of `arange` is 0"),
    ] {
        let folder = Folder::with_program(&format!("fn main(n: i64) {{\nlet x = eye(2);\n{statement};\n}}"));
        folder.mindc(&["run", "case.mind", "--input", "n=2"]).fails_with(&["E6001", "case.mind:3:", text]);
    }
}

#[test]
fn errors_are_reported_on_their_lines() {
    for name in ["errors", "shape_errors", "transform_errors", "library_errors", "enum_errors"] {
        fails_as_marked(&Folder::new(), &format!("tests/e2e/language/{name}.mind"));
    }
}

#[test]
fn a_shape_error_shows_where_both_shapes_come_from() {
    let source = "fn project(x: Tensor, w: Tensor) -> Tensor { x @ w }\n\
                  pub fn f(\n  x: Tensor<f32, [n, 3]>,\n  w: Tensor<f32, [4, 5]>,\n) { project(relu(x), w) }";
    Folder::with_program(source).mindc(&["check", "case.mind"]).fails_with(&[
        "error[E3003]: cannot multiply [n, 3] by [4, 5]",
        "the shape [n, 3] comes from here",
        "the shape [4, 5] comes from here",
        "in this call of `project`",
    ]);
}

#[test]
fn what_cannot_be_decided_is_checked_at_run_time() {
    let prelude = "struct S { v: f32 } fn pair(a: Tensor<f32, [n]>, b: Tensor<f32, [n]>) { b }\n\
                   fn halve(a: Tensor<f32, [2 * n]>) { a }";
    for (body, good, bad) in [
        ("x[:k:2]", "3", "4"),
        ("x[1:k]", "0", "-1"),
        ("x[k:]", "3", "4"),
        ("x[::k]", "1", "0"),
        ("zeros([k])", "0", "-1"),
        ("pair(x, ones([k]))", "3", "1"),
        ("halve(x[:k])", "2", "3"),
        ("[S { v: 1.0 }; 2][k].v", "1", "2"),
        ("if k > 0 { [1.0][1] } else { 0.0 }", "0", "1"),
    ] {
        let folder = Folder::with_program(&format!("{prelude}\nfn main(x: Tensor<f32, [n]>, k: i64) {{ {body} }}"));
        for backend in BACKENDS {
            let run = |k| {
                folder.mindc(&[
                    "run",
                    "case.mind",
                    "--backend",
                    backend,
                    "--input=x=[1, 2, 3]",
                    &format!("--input=k={k}"),
                ])
            };
            run(good).succeeds();
            run(bad).fails_with(&["E6001"]);
        }
    }
}

#[test]
fn files_import_each_others_public_items() {
    let folder = Folder::with_program(
        "import \"other.mind\";\npub const K = 2;\nprint(scaled(Pair { a: 1, b: 2.5 }), (1, true))",
    );
    let other = "import \"case.mind\";\npub struct Pair { a: i64, b: f32 }\nfn hidden() { K }\n\
                 pub fn scaled(p: Pair) -> Pair { Pair { a: p.a * hidden(), ..p } }";
    folder.write("other.mind", other);
    assert_eq!(folder.mindc(&["run", "case.mind", "--backend=interp"]).succeeds(), "Pair { a: 2, b: 2.5 } (1, true)\n");
    folder.write("private.mind", "import \"other.mind\";\nhidden()");
    folder.mindc(&["check", "private.mind"]).fails_with(&["E2002", "`hidden` is private"]);
}

#[test]
fn a_file_hides_the_names_of_a_library_module() {
    let folder =
        Folder::with_program("import std.vec;\nimport \"mine.mind\";\nprint(vec_new(), vec_len(vec.vec_new()))");
    folder.write("mine.mind", "pub fn vec_new() { 7 }");
    assert_eq!(folder.mindc(&["run", "case.mind", "--backend=interp"]).succeeds(), "7 0\n");
}

#[test]
fn layout_local_names_and_dead_code_leave_the_artifact_alone() {
    let artifact = |source: &str| {
        let folder = Folder::with_program(source);
        folder.mindc(&["case.mind", "--emit=mic3", "-o", "out.mic3"]).succeeds();
        folder.read("out.mic3")
    };
    let plain = "const C: f32 = 2.0; fn g(a: Tensor) { a * C }\n\
                 pub fn f(x: Tensor<f32, [n]>, k: i64) { let h = |v| g(v) + x; assert k > 0; h(x)[:k] }";
    let noisy = "const TWO: f32 = 2.0;\nfn unused() { 1 }\nfn helper(b: Tensor) { b * TWO } // doubles\n\
                 pub fn f(x: Tensor<f32, [n]>, k: i64) {\n let dead = exp(x) * TWO;\n\
                 let add = |w| { let also = dead + 1.0; helper(w) + x };\n assert k > 0;\n add(x)[:k]\n}";
    assert_eq!(artifact(plain), artifact(noisy));
    assert_ne!(artifact(plain), artifact(&plain.replace("2.0", "3.0")));
}

/// Each example asserts its own result too.
fn last_line_of_example(name: &str, reads_digits: bool) -> String {
    let (program, data) =
        (path(&format!("examples/{name}.mind")), format!("--input=data={}", path("examples/data/digits.csv")));
    let args = ["run", &program, &data];
    Folder::new().mindc(&args[..2 + usize::from(reads_digits)]).succeeds().lines().last().unwrap().to_owned()
}

#[test]
fn example_digits() {
    assert!(last_line_of_example("digits", true).starts_with("test accuracy 0.97"));
}

#[test]
fn example_cnn() {
    assert!(last_line_of_example("cnn", true).starts_with("test accuracy 0.9"));
}

#[test]
fn example_linear_regression() {
    assert!(last_line_of_example("linear_regression", false).starts_with("bias 1.249"));
}

#[test]
fn example_rnn() {
    assert!(last_line_of_example("rnn", false).starts_with("error after training 0.001"));
}

#[test]
fn example_ode_fit() {
    assert_eq!(last_line_of_example("ode_fit", false), "after Newton's method [4.0, 0.2999999999999999]");
}
