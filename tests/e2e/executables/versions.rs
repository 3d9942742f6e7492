//! One binary carries kernels for each kind of processor, and picks among them.

use crate::support::{BACKENDS, Folder, run};
use object::{Object, ObjectSymbol};

const FLOATS: &str = "
fn main(w: Tensor<f32, [512, 512]>, n: i64) -> f32 { sum(tanh(randn([n, 512], 1) @ w)) }";
const BYTES: &str = "
fn main(n: i64) -> i32 {
    let x = reshape(arange(n * 64) * 37, [n, 64]);
    max((x as u8) @ (x.T as i8))
}";

fn has_version(folder: &Folder, suffix: &str) -> bool {
    let file = folder.read("case");
    object::File::parse(&*file).unwrap().symbols().any(|symbol| symbol.name().unwrap().ends_with(suffix))
}

fn generators() -> impl Iterator<Item = &'static str> {
    BACKENDS.iter().copied().filter(|backend| *backend != "interp")
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_default_build_has_both_versions_and_one_copy_of_its_weights() {
    let folder = Folder::with_program(FLOATS);
    folder.write("weights.mind", "fn main() -> Tensor<f32, [512, 512]> { randn([512, 512], 2) }");
    folder.mindc(&["run", "weights.mind", "--backend=native", "-o", "w.npy"]).succeeds();
    let wanted = folder.mindc(&["run", "case.mind", "--backend=interp", "--input=w=w.npy", "--input=n=9"]).succeeds();
    for backend in generators() {
        let build = |flags: &[&str]| {
            folder
                .mindc(&[&["case.mind", "--bind=w=w.npy", "--backend", backend, "-o", "case"], flags].concat())
                .succeeds();
            (has_version(&folder, ".avx512"), folder.read("case").len())
        };
        let ((single, one_size), (both, size)) = (build(&["--cpu=x86-64-v3"]), build(&[]));
        assert!(!single && both && size < one_size + (100 << 10), "{backend}: {one_size} and {size} bytes");
        let emulated: &[&str] = if cfg!(feature = "llvm") { &["qemu-x86_64", "-cpu", "Haswell"] } else { &[] };
        for launcher in [&[], emulated] {
            assert_eq!(
                run(&mut folder.command("env", &[launcher, &["./case", "--input=9"]].concat())).succeeds(),
                wanted
            );
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn scalar_code_has_one_version() {
    let folder = Folder::with_program("fn main(n: i64) -> i64 { n * n }");
    folder.mindc(&["case.mind", "--backend=native", "-o", "case"]).succeeds();
    assert!(!has_version(&folder, ".avx512"));
}

#[test]
#[cfg_attr(not(feature = "llvm"), ignore = "only LLVM compiles for AArch64")]
fn dot_products_are_used_where_the_processor_has_them() {
    let folder = Folder::with_program(BYTES);
    let wanted = folder.mindc(&["run", "case.mind", "--backend=interp", "--input=40"]).succeeds();
    folder.mindc(&["case.mind", "--target=aarch64", "-o", "case"]).succeeds();
    for (processor, has_them) in [("cortex-a53", false), ("neoverse-n1", true)] {
        let args = ["-cpu", processor, "-d", "in_asm", "-D", "trace", "./case", "--input=40"];
        assert_eq!(run(&mut folder.command("qemu-aarch64", &args)).succeeds(), wanted);
        assert_eq!(String::from_utf8_lossy(&folder.read("trace")).contains(".dotprod"), has_them, "{processor}");
    }
}

#[test]
fn the_native_back_end_builds_and_rebuilds_for_one_level() {
    let folder = Folder::with_program(BYTES);
    for cpu in ["--cpu=x86-64-v3", "--cpu=x86-64-v4", "--cpu=native"] {
        folder.mindc(&["case.mind", "--target=x86_64", "--backend=native", cpu, "-o", "case"]).succeeds();
        folder.mindc(&["verify", "--rebuild", "case"]).succeeds();
    }
    folder.mindc(&["case.mind", "--target=x86_64", "--backend=native", "--cpu=znver4"]).fails_with(&["`x86-64-v4`"]);
}
