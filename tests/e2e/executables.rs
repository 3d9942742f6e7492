//! How a compiled executable treats its command line, its files and its failures.
#![cfg(target_arch = "x86_64")]

mod checkpoints;
mod commands;
mod headers;
mod outputs;
mod versions;

use crate::support::{BACKENDS, Finished, Folder, run};
use std::io::Read;
use std::process::Stdio;
use std::time::{Duration, UNIX_EPOCH};

const SCALE: &str = "fn main(x: Tensor<f32, [n, 3]>, k: f32) -> (Tensor<f32, [n, 3]>, i64) { (x * k, n) }";

/// Calls `check` with a folder that holds the executable `case`, from each back end that makes one.
fn for_each_executable(source: &str, check: impl Fn(&Folder)) {
    for backend in BACKENDS.iter().filter(|&&backend| backend != "interp") {
        let folder = Folder::with_program(source);
        folder.mindc(&["case.mind", "--backend", backend, "-o", "case"]).succeeds();
        check(&folder);
    }
}

/// The same for AArch64 too, whose system calls differ. `check` also gets the shell's words that run the executable.
fn for_each_architecture(source: &str, check: impl Fn(&Folder, &str)) {
    for_each_executable(source, |folder| check(folder, "./case"));
    if cfg!(feature = "llvm") {
        let folder = Folder::with_program(source);
        folder.mindc(&["case.mind", "--target=aarch64", "-o", "case"]).succeeds();
        check(&folder, "qemu-aarch64 ./case");
    }
}

/// Runs a line of the shell, in which the executable is `./case`.
fn shell(folder: &Folder, line: &str) -> Finished {
    run(&mut folder.command("sh", &["-c", line]))
}

fn npy_with_header(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

pub fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}");
    npy_with_header(&format!("{header:117}\n"), data)
}

pub fn bytes<T, const N: usize>(values: impl IntoIterator<Item = T>, encode: fn(T) -> [u8; N]) -> Vec<u8> {
    values.into_iter().flat_map(encode).collect()
}

fn one_to_six() -> Vec<u8> {
    npy("<f4", "False", "(2, 3)", &bytes([1., 2., 3., 4., 5., 6.], f32::to_le_bytes))
}

#[test]
fn every_form_of_npy_file_is_read() {
    let halves = [0x3c00, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600];
    let files = [
        one_to_six(),
        npy(">f8", "False", "(2, 3)", &bytes([1., 2., 3., 4., 5., 6.], f64::to_be_bytes)),
        npy("<f4", "True", "(2, 3)", &bytes([1., 4., 2., 5., 3., 6.], f32::to_le_bytes)),
        npy("<f2", "False", "(2L, 3L)", &bytes(halves, u16::to_le_bytes)),
        npy(">i2", "False", "(2,3,)", &bytes(1..=6, i16::to_be_bytes)),
        npy_with_header(r#"{"shape":(2,3),"descr":"|u1","fortran_order":False}"#, &[1, 2, 3, 4, 5, 6]),
        [b"\x93NUMPY\x02\0\x76\0\0\0", &one_to_six()[10..]].concat(),
    ];
    for_each_executable(SCALE, |folder| {
        folder.write("k.npy", npy("<i8", "False", "()", &(-2i64).to_le_bytes()));
        for file in &files {
            folder.write("x.npy", file);
            for line in ["./case --input x=x.npy --input=k=-2e0", "cat x.npy | ./case --input k=k.npy --input x=-"] {
                assert_eq!(shell(folder, line).succeeds(), "[[-2.0, -4.0, -6.0], [-8.0, -10.0, -12.0]]\n2\n");
            }
        }
        folder.write("x.npy", npy("<f4", "False", "(0, 3)", &[]));
        assert_eq!(shell(folder, "./case --input x=x.npy --input k=1").succeeds(), "[]\n0\n");
    });
}

#[test]
fn bad_data_is_refused() {
    let good = one_to_six();
    let too_large = bytes([1., 1e300, 3.], f64::to_le_bytes);
    let cases = [
        (b"1,2,3\n".to_vec(), "x.npy: it is not a .npy or .safetensors file"),
        (good[..40].to_vec(), "cut short in its header"),
        (good[..140].to_vec(), "cut short: shape [2, 3] needs 24 bytes, and it has 12"),
        ([&good[..], &[0]].concat(), "has bytes left over"),
        (npy("<f4", "False", "(1000000000000, 3)", &[]), "cut short"),
        (npy("<f4", "False", "(99999999999999999999999, 3)", &[]), "its shape is impossible"),
        (npy("<f4", "False", "(-2, 3)", &[]), "header is damaged"),
        (npy("<f4", "Maybe", "(0, 3)", &[]), "header is damaged"),
        (npy("<c8", "False", "(0, 3)", &[]), "its elements are not"),
        (npy("<f8", "False", "(1, 3)", &too_large), "element [0, 1] does not fit in f32"),
        (
            npy("<f4", "False", "(3, 2)", &[0; 24]),
            "error[E6001]: `x` has the shape [3, 2], but must be Tensor<f32, [n, 3]>",
        ),
        (npy("<f4", "False", "(6,)", &[0; 24]), "`x` has the shape [6]"),
    ];
    for_each_executable(SCALE, |folder| {
        for (file, message) in &cases {
            folder.write("x.npy", file);
            shell(folder, "./case --input x=x.npy --input k=1").fails_with(&[message]);
        }
        for length in 0..good.len() {
            folder.write("x.npy", &good[..length]);
            shell(folder, "cat x.npy | ./case --input x=/dev/stdin --input k=1").fails_with(&["error: /dev/stdin: "]);
        }
        folder.write("x.npy", &good);
        shell(folder, "./case --input x=no.npy --input k=1").fails_with(&["no.npy", "No such file"]);
        shell(folder, "./case --input x=. --input k=1").fails_with(&["Is a directory"]);
        shell(folder, "./case --input x=1 --input k=1").fails_with(&["`x` has the shape []"]);
        shell(folder, "./case --input x=x.npy --input k=1,5").fails_with(&["`1,5` is neither a number nor"]);
        shell(folder, "./case --input x=x.npy --input k=1e39").fails_with(&["`k`: 1e39 does not fit in f32"]);
    });
}

#[test]
fn an_input_that_shrinks_during_the_run_changes_nothing() {
    // The first line is longer than a pipe holds, so the run waits there until it is read.
    let source = "fn main(x: Tensor<u8, [n]>) -> i64 { print(arange(100000)); sum(x as i64) }";
    for_each_executable(source, |folder| {
        folder.write("x.npy", npy("|u1", "False", "(3000000,)", &vec![2; 3_000_000]));
        let mut command = folder.command(folder.path("case"), &["--input", "x.npy"]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        run(&mut folder.command("truncate", &["-s", "0", "x.npy"])).succeeds();
        let finished = Finished(child.wait_with_output().unwrap());
        assert!(finished.succeeds().ends_with("]\n6000000\n"));
    });
}

#[test]
fn an_input_that_changes_while_it_is_read_is_refused() {
    for_each_executable("fn main(x: Tensor<u8, [n]>) -> u8 { max(x) }", |folder| {
        folder.write("x.npy", npy("|u1", "False", "(30000000,)", &vec![2; 30_000_000]));
        let file = std::fs::File::open(folder.path("x.npy")).unwrap();
        let run_while_touching = |_| {
            let mut command = folder.command(folder.path("case"), &["--input", "x.npy"]);
            let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            for second in (1..).take_while(|_| child.try_wait().unwrap().is_none()) {
                file.set_modified(UNIX_EPOCH + Duration::from_secs(second)).unwrap();
            }
            Finished(child.wait_with_output().unwrap())
        };
        // On a busy machine, a read may fall between two touches.
        let refused = (0..100).map(run_while_touching).find(|finished| !finished.0.status.success());
        refused.unwrap().fails_with(&["x.npy: the file changed while it was being read"]);
    });
}

#[test]
fn dimensions_must_agree() {
    let source = "fn main(a: Tensor<u8, [n + 1]>, b: Tensor<u8, [n]>) -> i64 { sum(a[1:n + 1] + b) }";
    for_each_executable(source, |folder| {
        folder.write("2.npy", npy("|u1", "False", "(2,)", &[1, 2]));
        folder.write("3.npy", npy("|u1", "False", "(3,)", &[10, 20, 30]));
        assert_eq!(shell(folder, "./case --input a=3.npy --input b=2.npy").succeeds(), "53\n");
        shell(folder, "./case --input a=3.npy --input b=3.npy").fails_with(&["`a` has the shape [3]", "with n = 3"]);
    });
}

#[test]
fn wrong_usage_exits_with_2() {
    let cases = [
        ("--input k=1", "the input `x` is missing"),
        ("--input k=1 --input k=2", "the input `k` is given twice"),
        ("--input kk=1", "there is no input `kk`"),
        ("--input 1", "say which input `1` is for"),
        ("--input k=", "the input `k` needs a value"),
        ("--input", "`--input` needs a value"),
        ("--inputs k=1", "unexpected argument `--inputs`"),
        ("--output a --output=b", "`--output` is given twice"),
        ("--output a.npz", "a folder, .safetensors or .npy"),
    ];
    for_each_executable(SCALE, |folder| {
        for (arguments, message) in cases {
            let finished = shell(folder, &format!("./case {arguments}"));
            assert_eq!((finished.0.status.code(), finished.stdout()), (Some(2), String::new()));
            assert!(finished.stderr().contains(message), "{}", finished.stderr());
        }
        let help = shell(folder, "./case --help").succeeds();
        assert!(help.starts_with("Usage: ./case --input") && help.contains("  x: Tensor<f32, [n, 3]>\n"), "{help}");
    });
}

#[test]
fn results_are_saved_whole_or_not_at_all() {
    for_each_executable(SCALE, |folder| {
        folder.write("x.npy", one_to_six());
        assert_eq!(shell(folder, "./case --input x=x.npy --input k=1 --output new/folder/").succeeds(), "");
        assert_eq!(folder.read("new/folder/out1.npy"), npy("<i8", "False", "()", &2i64.to_le_bytes()));
        folder.write("big.npy", npy("<f4", "False", "(1000, 3)", &[0; 12_000]));
        let too_big = shell(folder, "ulimit -f 4; ./case --input x=big.npy --input k=1 --output new/folder");
        too_big.fails_with(&["E6101", "new/folder/out0.npy", "File too large"]);
        assert_eq!(folder.read("new/folder/out0.npy"), one_to_six());
        assert_eq!(std::fs::read_dir(folder.path("new/folder")).unwrap().count(), 2);
        shell(folder, "./case --input x=x.npy --input k=1 --output case").fails_with(&["Not a directory"]);
    });
}

#[test]
fn lost_output_is_an_error() {
    for_each_executable("fn main() { while true { print(arange(100000)); } }", |folder| {
        shell(folder, "./case > /dev/full").fails_with(&["error[E6101]", "No space left on device"]);
        let mut command = folder.command(folder.path("case"), &[]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        Finished(child.wait_with_output().unwrap()).fails_with(&["error[E6101]", "Broken pipe"]);
    });
}

#[test]
fn recursion_does_not_lean_on_the_callers_stack() {
    let source = "fn depth(n: i64) -> i64 { if n == 0 { 0 } else { depth(n - 1) + 1 } }
                  fn main(n: i64) -> i64 { depth(n) }";
    for_each_executable(source, |folder| {
        assert_eq!(shell(folder, "ulimit -s 256; ./case --input 99999").succeeds(), "99999\n");
        shell(folder, "./case --input 100000").fails_with(&["error[E6004]"]);
    });
}

#[test]
fn memory_is_reused_and_its_lack_is_an_error() {
    let source = "fn main(n: i64, rounds: i64) -> f32 {
                      let mut x: Tensor<f32, [?]> = ones([n]);
                      for i in 0..rounds { x = concat([x[0:1], x]); }
                      sum(x)
                  }";
    for_each_executable(source, |folder| {
        let limited =
            |n| shell(folder, &format!("ulimit -v 200000; MIND_NUM_THREADS=2 ./case --input n={n} --input rounds=500"));
        assert_eq!(limited(1_000_000).succeeds(), "1000500.0\n");
        for n in [100_000_000, 1 << 40, i64::MAX] {
            limited(n).fails_with(&["error[E6004]", "out of memory"]);
        }
    });
}

#[test]
#[cfg_attr(not(feature = "llvm"), ignore = "needs qemu, which is installed beside LLVM")]
fn an_old_processor_gets_a_message() {
    for_each_executable(SCALE, |folder| {
        for processor in ["qemu64", "Nehalem", "SandyBridge"] {
            shell(folder, &format!("qemu-x86_64 -cpu {processor} ./case")).fails_with(&["error[E6002]", "x86-64-v"]);
        }
    });
}
