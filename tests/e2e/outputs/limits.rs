//! mindc under `ulimit`, and with no standard output.

use super::{listing, shell};
use crate::support::{BACKENDS, Finished, Folder};

/// `ulimit`'s flags for the address space and for the data in it.
const MEMORY_LIMITS: [&str; 2] = ["-v", "-d"];

fn limited(folder: &Folder, limit: &str, mebibytes: usize, line: &str) -> Finished {
    shell(folder, &format!("ulimit {limit} {}; exec \"$0\" {line}", mebibytes << 10))
}

/// The least limit in MiB under which mindc starts at all.
fn least(folder: &Folder, limit: &str) -> usize {
    Vec::from_iter(0..1024).partition_point(|&size| !limited(folder, limit, size, "--version").0.status.success())
}

#[test]
fn under_any_limit_on_memory_a_program_runs_or_gives_e6004() {
    let folder = Folder::with_program("print(1)");
    for limit in MEMORY_LIMITS {
        let least = least(&folder, limit);
        for backend in BACKENDS {
            let run = |size| limited(&folder, limit, size, &format!("run case.mind --backend={backend}"));
            for finished in [0, 1, 2, 4, 6, 9, 14, 30].map(|more| run(least + more)) {
                if finished.0.status.success() {
                    assert_eq!(finished.stdout(), "1\n");
                } else {
                    finished.fails_with(&["error[E6004]"]);
                }
            }
            // Some leave no heap beside a stack of 128 MiB or of 1 GiB.
            for size in [least + 130, least + 1026, 1230] {
                assert_eq!(run(size).succeeds(), "1\n", "{limit} {size} {backend}");
            }
        }
    }
}

#[test]
fn a_compiler_without_memory_or_stack_gives_e6004() {
    let folder = Folder::with_program(&format!("fn main(x: f32) -> f32 {{ [{}][0] }}", "x, ".repeat(1 << 20)));
    let size = least(&folder, "-v") + 16;
    let finished = limited(&folder, "-v", size, "case.mind --emit=mic3 --diagnostic-format=json");
    finished.fails_with(&[]);
    let report: serde_json::Value = serde_json::from_str(&finished.stderr()).unwrap();
    assert_eq!([&report["code"], &report["rendered"]], ["E6004", "error[E6004]: out of memory"]);

    let calls = (0..900).map(|depth| format!("fn f{depth}(x: Tensor) -> Tensor {{ -(-(-(-f{}(x)))) }}\n", depth + 1));
    folder.write("deep.mind", String::from_iter(calls) + "fn f900(x: Tensor) -> Tensor { x }\nf0([1.0])");
    folder.mindc(&["check", "deep.mind"]).succeeds();
    limited(&folder, "-v", size, "check deep.mind").fails_with(&["error[E6004]: out of stack"]);
    assert_eq!(listing(&folder, "."), "case.mind deep.mind");
}

#[test]
fn a_tensor_that_does_not_fit_fails_only_its_own_test() {
    let folder = Folder::with_program(
        "#[test] fn large() { print(randn([1000, 1000, 1000], 1)) }\n#[test] fn small() { assert 1 < 2 }",
    );
    let finished = limited(&folder, "-v", 1000, "test case.mind --backend=interp");
    finished.fails_with(&["E6004", "case.mind:1:"]);
    assert!(finished.stdout().contains("1 passed; 1 failed"));
}

#[test]
fn a_limit_on_file_sizes_gives_a_message_and_leaves_nothing() {
    let folder = Folder::with_program("fn main() -> Tensor { zeros([10000]) }");
    folder.write("out", "kept");
    let lines = ["run case.mind --output new/folder", "case.mind --target=x86_64 -o out", "case.mind -o out"];
    for line in lines {
        shell(&folder, &format!("ulimit -f 1; TMPDIR=. exec \"$0\" {line}")).fails_with(&["E6101", "File too large"]);
        assert_eq!((listing(&folder, "."), folder.read("out")), ("case.mind out".into(), b"kept".into()));
    }
}

#[test]
fn a_closed_standard_output_is_e6101() {
    let folder = Folder::with_program("fn main() { print(1) }\npub fn quiet() -> i64 { 3 }");
    let mut lines = ["run case.mind --entry=quiet", "case.mind --emit=ir", "case.mind --emit=ir -o /dev/stdout"]
        .map(String::from)
        .to_vec();
    lines.extend(BACKENDS.iter().map(|backend| format!("run case.mind --backend={backend}")));
    for line in lines {
        for redirection in [">&-", "<&- >&-"] {
            shell(&folder, &format!("exec \"$0\" {line} {redirection}")).fails_with(&["E6101"]);
        }
    }
    shell(&folder, "exec \"$0\" run case.mind 1< case.mind").fails_with(&["E6101"]);
    shell(&folder, "exec \"$0\" run case.mind --entry=quiet --output out.npy >&-").succeeds();
}
