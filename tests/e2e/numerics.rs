//! What programs compute, and that every back end computes the same.

mod generated;
mod generator;

use crate::support::{BACKENDS, Folder, MINDC, run};
use std::str::FromStr;

fn setting<T: FromStr>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} cannot be `{text}`")))
}

/// The `mindc` of this build, or another one with every back end, such as a release build for a long run.
fn compiler() -> String {
    setting("MIND_TEST_COMPILER").unwrap_or(MINDC.into())
}

fn has_llvm() -> bool {
    BACKENDS.contains(&"llvm") || compiler() != MINDC
}

/// Checks the errors of the `f32` functions on every `stride`th float, and gives the table of them.
fn errors_of_f32(backend: &str, stride: u32) -> String {
    let folder = Folder::with_program(include_str!("numerics/errors_of_f32.mind"));
    let args = ["run", "case.mind", "--backend", backend, "--input", &format!("stride={stride}")];
    let table = run(&mut folder.command(compiler(), &args)).succeeds();
    assert_eq!(table.lines().count(), 9, "{table}");
    for (name, error) in table.lines().map(|line| line.split_once(' ').unwrap()) {
        let allowed = if name.starts_with("gelu") { 1e-8..2.5e-7 } else { 0.5..2.0 };
        assert!(allowed.contains(&error.parse::<f64>().unwrap()), "{table}");
    }
    table
}

#[test]
fn f32_functions_are_accurate_and_alike_at_every_exponent() {
    let tables: Vec<_> = BACKENDS.iter().map(|backend| errors_of_f32(backend, 400_009)).collect();
    assert!(tables.iter().all(|table| *table == tables[0]), "{tables:#?}");
}

#[test]
#[ignore = "takes minutes"]
fn f32_functions_are_accurate_on_every_float() {
    print!("{}", errors_of_f32(if has_llvm() { "llvm" } else { "native" }, 1));
}

fn on_interpreter(source: &str, inputs: &[&str]) -> crate::support::Finished {
    let inputs = inputs.iter().flat_map(|input| ["--input", input]);
    let args: Vec<_> = ["run", "case.mind", "--backend=interp"].into_iter().chain(inputs).collect();
    Folder::with_program(source).mindc(&args)
}

#[test]
fn the_interpreter_names_the_line_and_both_shapes() {
    let source = "fn main(x: Tensor<f32, [n]>, k: i64) -> Tensor {\n    print(k);\n    x[0:k] + x\n}\n";
    let finished = on_interpreter(source, &["x=[1, 2, 3]", "k=2"]);
    finished.fails_with(&["error[E6001]", "case.mind:3:", "x[0:k] + x", "2xf32", "3"]);
    assert_eq!(finished.stdout(), "2\n");
    on_interpreter(source, &["x=[1, 2, 3]", "k=4"]).fails_with(&["error[E6001]", "case.mind:3:"]);
}

#[test]
fn the_interpreter_recurses_up_to_the_limit_and_no_further() {
    let source =
        "fn down(n: i64) -> i64 { if n == 1 { 1 } else { down(n - 1) + 1 } }\nfn main(n: i64) -> i64 { down(n) }";
    assert_eq!(on_interpreter(source, &["n=100000"]).succeeds(), "100000\n");
    on_interpreter(source, &["n=100001"]).fails_with(&["error[E6004]", "case.mind:1:"]);
}

#[test]
fn the_interpreter_refuses_an_impossible_allocation() {
    let source = "fn main(n: i64) -> Tensor { ones([n, n]) }";
    for n in ["n=1000000000", "n=9000000000"] {
        on_interpreter(source, &[n]).fails_with(&["error[E6004]", "case.mind:1:"]);
    }
}

#[test]
fn the_root_of_a_negative_number_is_the_canonical_nan() {
    let source = "pub fn f(n: i64) -> Tensor { sqrt(randn([n, 24], n)) }";
    Folder::with_program(source).same_everywhere(&["case.mind", "--entry=f"], &["--input=n=5"]);
}
