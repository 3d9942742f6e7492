//! The LLVM back end's own business: targets, big constants, linking and `mindc opt`.
#![cfg(feature = "llvm")]

use crate::support::{Folder, MINDC, run};

/// Products, reductions and maths with ragged edges, large enough for threads, and a recursion on a stack of its own.
const MIXED: &str = "
fn depth(n: i64) -> i64 { if n == 0 { 0 } else { 1 + depth(n - 1) } }

fn main(n: i64) {
    let a = randn([n, 301], 1);
    let b = randn([301, 131], 2);
    let y = softmax(gelu(a @ b));
    let wide = y as f64;
    print(sum(log(y)), sum(sin(wide * 1000.0), axes=[0])[130], argmax(y, 1)[n - 1]);
    print(sum(where(y > 0.01, (y * 300.0) as u8, 1 as u8) as i32), depth(50000 + n));
    assert n < 100, \"too many rows\"
}";

#[test]
fn aarch64_prints_the_interpreters_bits_and_fails_alike() {
    let folder = Folder::with_program(MIXED);
    folder.mindc(&["case.mind", "--target=aarch64", "-o", "arm"]).succeeds();
    let expected = folder.mindc(&["run", "case.mind", "--backend=interp", "--input", "n=67"]).succeeds();
    let on_arm = |input, threads| {
        run(folder.command("qemu-aarch64", &["./arm", "--input", input]).env("MIND_NUM_THREADS", threads))
    };
    for threads in ["1", "3"] {
        assert_eq!(on_arm("n=67", threads).succeeds(), expected);
    }
    on_arm("n=100", "1").fails_with(&["E6100", "too many rows"]);
}

#[test]
fn running_needs_no_linker_and_building_names_its_package() {
    let folder = Folder::with_program("print(6 * 7)");
    let without_linker =
        |args: &[&str]| run(folder.command(MINDC, args).env("MIND_LINKER", "./absent").env("PATH", ""));
    assert_eq!(without_linker(&["run", "case.mind", "--backend=llvm"]).succeeds(), "42\n");
    without_linker(&["case.mind", "-o", "out"]).fails_with(&["E6002", "lld-22"]);
    assert!(!folder.path("out").exists());
}

#[test]
fn unknown_targets_and_processors_are_refused() {
    let folder = Folder::with_program("print(1)");
    let build = |flags: &[&str]| folder.mindc(&[&["case.mind", "--emit=obj", "-o", "out"], flags].concat());
    build(&["--target=wasm32-unknown-unknown"]).fails_with(&["E6002", "wasm32"]);
    build(&["--target=aarch64", "--cpu=pentium"]).fails_with(&["`pentium` is not a processor"]);
    build(&["--target=x86_64", "--cpu=x86-64-v2"]).fails_with(&["x86-64-v3"]);
}

#[test]
fn the_same_program_gives_the_same_file() {
    let folder = Folder::with_program("pub fn f(x: Tensor<f32, [n, 9]>) -> Tensor<f32, [n, 9]> { softmax(x) }");
    for kind in ["--emit=exe", "--emit=shared", "--emit=static"] {
        let build = || {
            folder.mindc(&["case.mind", "--entry=f", kind, "-o", "libf.out"]).succeeds();
            folder.read("libf.out")
        };
        assert!(build() == build(), "{kind}");
    }
}

const WEIGHT_COUNT: usize = 100_000;

const CALLER: &str = r#"
#include <stdint.h>
#include <stdio.h>
int32_t mind_pick(int64_t, int32_t *);
int main(void) { int32_t value; return mind_pick(99999, &value) || printf("%d\n", value) < 0; }
"#;

/// `pick(i)` reads weight `i`, which is `7 * i`.
fn with_weights() -> Folder {
    let folder = Folder::with_program("pub fn pick(w: Tensor<i32, [n]>, i: i64) -> i32 { w[i] }");
    folder.write("make.mind", format!("(arange({WEIGHT_COUNT}) * 7) as i32"));
    folder.mindc(&["run", "make.mind", "--backend=interp", "--output", "."]).succeeds();
    folder.write("caller.c", CALLER);
    folder
}

fn build_with_weights(folder: &Folder, flags: &[&str]) {
    folder.mindc(&[&["case.mind", "--entry=pick", "--bind", "w=out0.npy"], flags].concat()).succeeds();
}

#[test]
fn weights_are_stored_once_in_every_kind_of_file() {
    let folder = with_weights();
    let stored_once = |name| {
        let size = folder.read(name).len();
        assert!((4 * WEIGHT_COUNT..6 * WEIGHT_COUNT).contains(&size), "{name} has {size} bytes");
    };
    for (kind, name) in [("obj", "./pick.o"), ("static", "./libpick.a"), ("shared", "./libpick.so")] {
        build_with_weights(&folder, &["--emit", kind, "-o", name]);
        stored_once(name);
        run(&mut folder.command("cc", &["caller.c", name, "-Wl,--fatal-warnings", "-o", "caller"])).succeeds();
        assert_eq!(run(&mut folder.command("./caller", &[])).succeeds(), "699993\n", "{kind}");
    }
    for (target, launcher) in [("--target=host", "env"), ("--target=aarch64", "qemu-aarch64")] {
        build_with_weights(&folder, &[target, "-o", "pick"]);
        stored_once("pick");
        assert_eq!(run(&mut folder.command(launcher, &["./pick", "--input", "i=99999"])).succeeds(), "699993\n");
        folder.mindc(&["verify", "pick"]).succeeds();
    }
}

#[test]
fn text_holds_the_weights_in_full() {
    let folder = with_weights();
    build_with_weights(&folder, &["--emit=asm", "-o", "pick.s"]);
    run(&mut folder.command("cc", &["caller.c", "pick.s", "-o", "caller"])).succeeds();
    assert_eq!(run(&mut folder.command("./caller", &[])).succeeds(), "699993\n");

    build_with_weights(&folder, &["--emit=mlir", "-o", "pick.mlir"]);
    let lowered = folder.mindc(&["opt", "pick.mlir", "--convert-mind-to-linalg"]).succeeds();
    assert!(lowered.contains("dense_resource<") && lowered.contains(&hex::encode_upper(699_993i32.to_le_bytes())));
}

#[test]
fn opt_reports_where_the_text_is_wrong_and_writes_nothing() {
    let folder = Folder::new();
    folder.write("bad.mlir", "func.func @f() {\n  mind.frobnicate\n}\n");
    folder.mindc(&["opt", "bad.mlir", "-o", "out.mlir"]).fails_with(&["bad.mlir:2:3", "mind.frobnicate"]);
    assert!(!folder.path("out.mlir").exists());

    folder.write("mixed.mlir", "func.func @f() {\n  %0 = arith.constant 1 : i32\n  return\n}\n");
    folder.mindc(&["opt", "mixed.mlir"]).succeeds();
    folder.mindc(&["opt", "mixed.mlir", "--convert-mind-to-linalg"]).fails_with(&["mixed.mlir:2:8", "arith.constant"]);
}
