//! C libraries, called from C.
#![cfg(feature = "llvm")]

use crate::support::{Folder, repository, run};

fn cc(folder: &Folder, args: &[&str]) {
    run(&mut folder.command("cc", args)).succeeds();
}

#[test]
fn the_example_builds_with_plain_cc() {
    let folder = Folder::new();
    for name in ["net.mind", "prog.c"] {
        folder.write(name, std::fs::read(repository("examples/c").join(name)).unwrap());
    }
    folder.mindc(&["net.mind", "--emit=static", "-o", "libnet.a"]).succeeds();
    cc(&folder, &["prog.c", "libnet.a"]);
    assert_eq!(run(&mut folder.command(folder.path("a.out"), &[])).succeeds(), "5.5 0.5\n3.5 0\nrow 5 gives 6001\n");
}

#[test]
fn a_library_serves_a_demanding_host() {
    let folder = Folder::new();
    folder.write("net.mind", include_str!("libraries/net.mind"));
    folder.write("scenarios.c", include_str!("libraries/scenarios.c"));
    let other = "pub fn other_product(a: Tensor<f32, [n, n]>, b: Tensor<f32, [n, n]>) -> Tensor<f32, [n, n]> { a @ b }";
    folder.write("other.mind", other);
    folder.mindc(&["net.mind", "--emit=static", "-o", "libnet.a"]).succeeds();
    folder.mindc(&["other.mind", "--emit=static", "-o", "libother.a"]).succeeds();
    folder.mindc(&["other.mind", "--emit=shared", "-o", "libshared.so"]).succeeds();
    cc(&folder, &["-O1", "-Wall", "-Wextra", "-Werror", "scenarios.c", "libnet.a", "libother.a"]);
    let scenarios = include_str!("libraries/scenarios.c").lines();
    let scenarios: Vec<&str> =
        scenarios.filter_map(|line| line.strip_prefix("    SCENARIO(")?.strip_suffix(");")).collect();
    assert_eq!(scenarios.len(), 12);
    for scenario in scenarios {
        let finished = run(folder.command(folder.path("a.out"), &[scenario]).env("MIND_NUM_THREADS", "3"));
        assert!(finished.0.status.success(), "{scenario}: {}\n{}", finished.0.status, finished.stderr());
    }
}

#[test]
fn any_names_give_a_header_for_c_and_cpp() {
    let folder = Folder::with_program(
        "struct P { x: f32, größe: Tensor<f32, [int, ?, ?]> }
         pub fn größe(class: P, class_x: f32, NULL: i32, errno: i64, 重み: f32, 偏り: f32, extents: u8) -> P { class }
         pub fn half(new: Tensor<f32, [h, w]>) -> Tensor<f32, [h * w / 2]> { reshape(new, [h * w])[0:h * w / 2] }
         pub fn nothing() {}",
    );
    folder.mindc(&["case.mind", "--emit=static", "-o", "libcase.a"]).succeeds();
    let program = "#include <errno.h>\n#include \"libcase.h\"\n#include \"libcase.h\"\n\
                   int main(void) { return mind_nothing() + *mind_größe_last_error(); }\n";
    folder.write("use.c", program);
    for language in [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]] {
        cc(
            &folder,
            &[&language[..], &["-Wall", "-Wextra", "-pedantic", "-Werror", "use.c", "-xnone", "libcase.a"]].concat(),
        );
        run(&mut folder.command(folder.path("a.out"), &[])).succeeds();
    }
}

#[test]
fn a_result_whose_shape_depends_on_data_is_refused() {
    let folder = Folder::with_program("pub fn first(x: Tensor<f32, [n]>, k: i64) -> Tensor { x[0:k] }");
    folder.mindc(&["case.mind", "--emit=shared", "-o", "libcase.so"]).fails_with(&["`first`", "depends on the data"]);
    assert!(!folder.path("libcase.so").exists() && !folder.path("libcase.h").exists());
}
