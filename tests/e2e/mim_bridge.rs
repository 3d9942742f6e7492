//! Calls from MIND into polymorphic and higher-order Mim.

use crate::language::{fails_as_marked, passes_its_tests};
use crate::support::{BACKENDS, Folder, repository};

/// A folder with the functions of `generic.mim`, and a program that imports them in its first line.
fn importing(program: &str) -> Folder {
    let folder = Folder::with_program(&format!("import \"generic.mim\";\n{program}"));
    folder.write("generic.mim", include_str!("mim_bridge/generic.mim"));
    folder
}

#[test]
fn calls() {
    passes_its_tests("tests/e2e/mim_bridge/calls.mind");
}

#[test]
fn errors_are_reported_on_their_lines() {
    fails_as_marked(&importing(""), "tests/e2e/mim_bridge/errors.mind");
}

#[test]
fn an_error_inside_mim_shows_both_places_and_the_type() {
    importing("total(2, [1.0])").mindc(&["check", "case.mind"]).fails_with(&[
        "no axis 2",
        "case.mind:2:",
        "generic.mim:",
        "in Mim, `total` has the type",
    ]);
}

#[test]
fn what_cannot_be_decided_is_checked_at_run_time() {
    for (body, good, bad) in [
        ("pick(true, x, ones([k], f64))", "3", "2"),
        ("twice(|v| v[:k], x)", "3", "2"),
        ("iterate(relu, k, x)", "0", "-1"),
        ("filled([2, k], 1.0)", "1", "-1"),
        ("nth(x, k)", "2", "3"),
        ("nth(x, k)", "0", "-1"),
        ("nth((1, 2, 3), k)", "2", "3"),
    ] {
        let folder = importing(&format!("fn main(x: Tensor<f64, [n]>, k: i64) {{ {body} }}"));
        for backend in BACKENDS {
            let run = |k: &str| {
                folder.mindc(&["run", "case.mind", "--backend", backend, "--input=x=[1, 2, 3]", "--input", k])
            };
            run(&format!("k={good}")).succeeds();
            run(&format!("k={bad}")).fails_with(&["E6001"]);
        }
    }
}

#[test]
fn a_closure_prints_and_fails_in_its_own_place() {
    let folder = importing("iterate(|k| { print(k);\nassert k < 2; k + 1 }, 5, 0)");
    for backend in BACKENDS {
        let finished = folder.mindc(&["run", "case.mind", "--backend", backend]);
        assert_eq!(finished.stdout(), "0\n1\n2\n");
        finished.fails_with(&["E6100", "case.mind:3:"]);
    }
}

#[test]
fn a_derivative_through_memory_is_an_error_and_not_zero() {
    for call in ["grad(kept)(1.0)", "jvp(|x| stored(sin, x))(1.0, 1.0)", "grad(|k| stored(|x| x * k, 1.0))(2.0)"] {
        let failed = importing(call).mindc(&["run", "case.mind", "--backend=interp"]);
        failed.fails_with(&["E6100", "no derivative follows a float", "case.mind:2:"]);
    }
}

#[test]
fn an_artifact_needs_neither_source() {
    let folder = importing("fn main(x: Tensor<f64, [n]>, k: f64) -> f64 { sum(iterate(|v| v * k, 2, x)) }");
    folder.mindc(&["case.mind", "--emit=mic3", "-o", "case.mic3"]).succeeds();
    folder.write("generic.mim", "");
    let inputs = ["--input=x=[1, 2]", "--input=k=3"];
    let found = folder.mindc(&[&["run", "case.mic3", "--backend=interp", "--grad=k"][..], &inputs].concat());
    assert_eq!(found.succeeds(), "27.0\n18.0\n");
}

#[test]
fn example_heat() {
    let found = Folder::new().mindc(&["run", repository("examples/mim/heat.mind").to_str().unwrap()]).succeeds();
    assert_eq!(found, "the conductivity is 0.3 in one, two and three dimensions\n");
}
