//! Compiled programs in small stacks, in containers and on older processors.
#![cfg(all(feature = "llvm", target_arch = "x86_64"))]

use crate::support::{Finished, Folder, MINDC, run};

const LIBRARY: &str = "
pub fn layer(a: Tensor<f32, [n, n]>, b: Tensor<f32, [n, n]>) -> Tensor<f32, [n, n]> { softmax(a @ b) * n as f32 + a @ b }
pub fn depth(n: i64) -> i64 { if n == 0 { 0 } else { depth(n - 1) + 1 } }
pub fn pick(x: Tensor<f32, [n]>, index: i64) -> f32 { print(x[index]); x[index] }";

const CALLS: &str = "
enum { N = 300 };
static float a[N * N], b[N * N], c[N * N], picked;
for (int i = 0; i < N * N; i++) a[i] = 1, b[i] = 2;
results[0] = mind_layer(N, a, b, c);
results[1] = mind_depth(90000, &results[5]);
results[2] = mind_pick(N, a, N, &picked);
results[3] = mind_pick(N, a, 0, &picked);
results[4] = c[N * N - 1] + 0.5f;";

/// For 200, it is large enough for threads and prints `8000000.0`.
const PRODUCT: &str =
    "fn main(n: i64) -> f32 { let a: Tensor<f32, [?, ?]> = ones([n, n]) * (n / n) as f32; sum(a @ a) }";

fn shell(folder: &Folder, line: &str) -> Finished {
    run(&mut folder.command("sh", &["-c", line]))
}

/// A folder with the C program `host`. It runs `calls`, which are statements, and prints six `results`.
fn with_host(source: &str, calls: &str, flags: &[&str]) -> Folder {
    let folder = Folder::with_program(source);
    folder.write("host.c", include_str!("hosts/small_stacks.c"));
    folder.write("calls.inc", calls);
    folder.mindc(&[&["case.mind", "--emit=static", "-o", "libcase.a"], flags].concat()).succeeds();
    shell(&folder, "cc -O1 host.c libcase.a -o host").succeeds();
    folder
}

#[test]
fn a_call_runs_on_the_smallest_threads_and_fibers() {
    let folder = with_host(LIBRARY, CALLS, &[]);
    for stack in ["thread 49152", "thread 0", "fiber 49152", "fiber 2048"] {
        for threads in [1, 3] {
            let printed = shell(&folder, &format!("MIND_NUM_THREADS={threads} ./host {stack}")).succeeds();
            assert_eq!(printed, "1.0\n0 0 6001 0 601 90000\n", "{stack}");
        }
    }
}

#[test]
fn a_call_takes_no_more_stack_for_its_arguments_than_c_does() {
    const COUNT: usize = 1500;
    let params: Vec<String> =
        (0..COUNT).map(|index| format!("a{index}: {}", ["i64", "f32", "u8"][index % 3])).collect();
    let sum = format!("a0 + a1 as i64 + a{} as i64 + a{} as i64", COUNT - 2, COUNT - 1);
    let args: String = (0..COUNT).map(|index| format!("{}, ", index % 200 + 1)).collect();
    let source = format!("pub fn many({}) -> i64 {{ {sum} }}", params.join(", "));
    let folder = with_host(&source, &format!("results[0] = mind_many({args}&results[1]);"), &[]);
    assert_eq!(shell(&folder, &format!("./host fiber {}", 8 * COUNT + 6000)).succeeds(), "0 202 0 0 0 0\n");
}

#[test]
fn an_executable_runs_or_gives_e6004_in_any_address_space_and_stack() {
    let folder = Folder::with_program(PRODUCT);
    for backend in ["native", "llvm"] {
        folder.mindc(&["case.mind", "--backend", backend, "-o", "case"]).succeeds();
        let limited = |limit: String| shell(&folder, &format!("MIND_NUM_THREADS=4 prlimit {limit} ./case --input 200"));
        let mut refusals = 0;
        for kibibytes in (400..6000).step_by(56) {
            let finished = limited(format!("--as={}", kibibytes << 10));
            if finished.0.status.success() {
                assert_eq!(finished.stdout(), "8000000.0\n");
            } else {
                finished.fails_with(&["E6004"]);
                refusals += 1;
            }
        }
        assert!((1..100).contains(&refusals), "{refusals}");
        let small_stack = "env -i prlimit --stack=32768 ./case --input";
        assert_eq!(shell(&folder, &format!("{small_stack} 200")).succeeds(), "8000000.0\n");
        shell(&folder, &format!("{small_stack} x")).fails_with(&["neither a number"]);
    }
}

/// qemu's `-L` makes a program see the files under a folder in place of the machine's own.
#[test]
fn a_containers_limits_hold() {
    let folder = Folder::with_program(PRODUCT);
    std::fs::create_dir_all(folder.path("root/proc/self")).unwrap();
    std::fs::create_dir_all(folder.path("root/groups/pod/task")).unwrap();
    folder.write("root/proc/self/cgroup", "0::/pod/task\n");
    folder.write("root/proc/self/mountinfo", "30 20 0:26 / /groups rw shared:4 - cgroup2 cgroup2 rw\n");
    folder.write("root/groups/pod/cpu.max", "50000 100000\n");
    folder.write("root/groups/pod/memory.max", "8000000\n");
    folder.write("root/groups/pod/memory.swap.max", "0\n");
    let builds = [
        (&["--backend=native"][..], "x86_64"),
        (&["--backend=llvm", "--target=x86_64"], "x86_64"),
        (&["--target=aarch64"], "aarch64"),
    ];
    for (flags, arch) in builds {
        folder.mindc(&[&["case.mind", "-o", "case"], flags].concat()).succeeds();
        let contained = |setting: &str, n| {
            shell(&folder, &format!("env {setting} qemu-{arch} -strace -L \"$PWD/root\" ./case --input {n}"))
        };
        for (setting, starts_threads) in [("-u MIND_NUM_THREADS", false), ("MIND_NUM_THREADS=2", true)] {
            let finished = contained(setting, 200);
            assert_eq!(finished.succeeds(), "8000000.0\n");
            assert_eq!(finished.stderr().contains(" clone("), starts_threads, "{flags:?} {setting}");
        }
        contained("", 2000).fails_with(&["E6004", "out of memory"]);
    }
}

#[test]
fn an_executable_runs_on_its_processor_and_refuses_older_ones() {
    let folder = Folder::with_program(PRODUCT);
    // The architecture, `--cpu`, what qemu runs it on, what qemu cannot, and a part of the refusal.
    let cases = [
        ("x86_64", "alderlake", &[][..], &["Haswell", "Skylake-Client", "EPYC", "Nehalem"][..], "gfni"),
        ("x86_64", "znver4", &[], &["Haswell", "EPYC-Milan"], "AVX-512"),
        ("x86_64", "znver2", &["EPYC-Rome"], &["Skylake-Client"], "sse4a"),
        ("x86_64", "bdver4", &[], &["EPYC"], "fma4"),
        ("x86_64", "skylake", &["Skylake-Client"], &["IvyBridge"], "AVX2"),
        ("aarch64", "neoverse-n1", &["neoverse-n1", "max"], &["cortex-a53", "cortex-a72"], "lse"),
        ("aarch64", "neoverse-v2", &["max"], &["neoverse-n1"], "rcpc-immo"),
        ("aarch64", "a64fx", &["a64fx"], &["cortex-a57"], "without --cpu"),
    ];
    for (arch, cpu, able, unable, refusal) in cases {
        folder.mindc(&["case.mind", "--target", arch, "--cpu", cpu, "-o", "case"]).succeeds();
        let on =
            |model: &&str| shell(&folder, &format!("MIND_NUM_THREADS=2 qemu-{arch} -cpu {model} ./case --input 200"));
        able.iter().for_each(|model| assert_eq!(on(model).succeeds(), "8000000.0\n", "{cpu} on {model}"));
        unable.iter().for_each(|model| on(model).fails_with(&["error[E6002]", refusal]));
    }
}

#[test]
fn a_library_and_a_run_refuse_an_older_processor() {
    let folder = with_host(LIBRARY, CALLS, &["--cpu=alderlake"]);
    assert_eq!(shell(&folder, "qemu-x86_64 -cpu Haswell ./host thread 0").succeeds(), "6002 6002 6002 6002 0 0\n");
    folder.write("one.mind", "print(1)");
    let arguments = ["-cpu", "Haswell", MINDC, "run", "one.mind", "--cpu=alderlake"];
    run(&mut folder.command("qemu-x86_64", &arguments)).fails_with(&["E6002"]);
}
