//! What `--output` replaces, keeps, removes and refuses.

use super::{for_each_architecture, for_each_executable, npy, one_to_six, shell};
use crate::support::Folder;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;

const DOUBLE: &str = "fn main(x: Tensor<f32, [n, 3]>) -> Tensor<f32, [n, 3]> { print(7); x + x }";
const PAIR: &str = "fn main(n: i64) -> (i64, Tensor<f32, [?]>) { (n, ones([n])) }";

fn doubled() -> Vec<u8> {
    npy("<f4", "False", "(2, 3)", &super::bytes([2., 4., 6., 8., 10., 12.], f32::to_le_bytes))
}

/// Every path below `name`, hidden ones too.
fn listing(folder: &Folder, name: &str) -> String {
    shell(folder, &format!("cd {name} && find . -mindepth 1 -printf '%P\\n' | LC_ALL=C sort | xargs")).succeeds()
}

/// The refusal comes before the run, which would print.
#[track_caller]
fn is_refused(folder: &Folder, line: &str, message: &str) {
    let finished = shell(folder, line);
    finished.fails_with(&[message]);
    assert_eq!(finished.stdout(), "", "{line}");
}

#[test]
fn an_input_is_never_overwritten() {
    for_each_architecture(DOUBLE, |folder, case| {
        shell(folder, "mkdir r hard soft").succeeds();
        folder.write("r/out0.npy", one_to_six());
        shell(folder, "ln r/out0.npy hard/out0.npy; ln -s ../r/out0.npy soft/out0.npy; ln -s r alias").succeeds();
        for arguments in [
            "--input r/out0.npy --output r",
            "--input r/out0.npy --output r/out0.npy",
            "--input r/out0.npy --output alias/",
            "--input r/out0.npy --output hard",
            "--input r/out0.npy --output soft",
            "--input soft/out0.npy --output r",
            "--input - --output r < r/out0.npy",
            "--input /dev/stdin --output r < r/out0.npy",
        ] {
            is_refused(folder, &format!("{case} {arguments}"), "out0.npy is an input, and would be overwritten");
        }
        assert_eq!(folder.read("r/out0.npy"), one_to_six());
        shell(folder, "ln -s case self.npy").succeeds();
        is_refused(folder, &format!("{case} --input r/out0.npy --output self.npy"), "self.npy is this program");
    });
}

#[test]
fn a_path_through_a_folder_that_is_not_there_yet_overwrites_no_input() {
    for_each_executable(DOUBLE, |folder| {
        folder.write("out0.npy", one_to_six());
        shell(folder, "./case --input out0.npy --output new/..").fails_with(&["is an input"]);
        assert!(folder.read("out0.npy") == one_to_six() && !folder.path("new").exists());
    });
}

#[test]
fn a_replaced_file_keeps_its_mode_its_owner_and_its_links() {
    for_each_architecture(DOUBLE, |folder, case| {
        folder.write("x.npy", one_to_six());
        let access = |name| {
            let metadata = folder.path(name).metadata().unwrap();
            (metadata.mode() & 0o777, metadata.uid(), metadata.gid())
        };
        shell(folder, &format!("umask 027; {case} --input x.npy --output r; ln -s r/out0.npy link.npy")).succeeds();
        assert_eq!(access("r/out0.npy").0, 0o640);
        // Only root may.
        _ = std::os::unix::fs::chown(folder.path("r/out0.npy"), Some(1234), Some(5678));
        for (mode, output) in [(0o600, "r"), (0o666, "r/out0.npy"), (0o640, "link.npy")] {
            folder.write("r/out0.npy", "old");
            std::fs::set_permissions(folder.path("r/out0.npy"), PermissionsExt::from_mode(mode)).unwrap();
            let before = access("r/out0.npy");
            shell(folder, &format!("umask 022; {case} --input x.npy --output {output}")).succeeds();
            assert_eq!((access("r/out0.npy"), folder.read("r/out0.npy")), (before, doubled()));
        }
        assert!(folder.path("link.npy").is_symlink());
    });
}

#[test]
fn a_file_name_gives_that_file_or_a_refusal_and_never_a_folder() {
    for_each_executable(DOUBLE, |folder| {
        folder.write("x.npy", one_to_six());
        shell(folder, "./case --input x.npy --output r.npy").succeeds();
        assert_eq!(folder.read("r.npy"), doubled());
        shell(folder, "mkdir folder.npy; ./case --input x.npy --output folder.npy").succeeds();
        assert_eq!(folder.read("folder.npy/out0.npy"), doubled());
        let piped = "mkfifo pipe.npy; cat pipe.npy > piped & ./case --input x.npy --output pipe.npy; wait";
        shell(folder, &format!("{piped}; test -p pipe.npy")).succeeds();
        assert_eq!(folder.read("piped"), doubled());
        let printed = shell(folder, "./case --input x.npy --output -").succeeds();
        assert_eq!(printed, "7\n[[2.0, 4.0, 6.0], [8.0, 10.0, 12.0]]\n");

        let before = listing(folder, ".");
        for name in ["r.csv", "r.npz"] {
            let finished = shell(folder, &format!("./case --input x.npy --output {name}"));
            assert_eq!(finished.0.status.code(), Some(2), "{name}");
        }
        is_refused(folder, "./case --input x.npy --output missing/r.npy", "No such file or directory");
        is_refused(folder, "./case --input x.npy --output piped/r", "Not a directory");
        is_refused(folder, &format!("./case --input x.npy --output {}", "x".repeat(70_000)), "cannot write xxx");
        assert_eq!(listing(folder, "."), before);
    });
    for_each_executable(PAIR, |folder| {
        is_refused(folder, "./case --input 1 --output r.npy", "r.npy can hold one tensor, and the entry has 2 results");
        shell(folder, "mkdir r; echo old > r/out0.npy; ln -s out0.npy r/out1.npy").succeeds();
        is_refused(folder, "./case --input 1 --output r", "two outputs would be written to r/out0.npy");
        assert_eq!((listing(folder, "r"), folder.read("r/out0.npy")), ("out0.npy out1.npy\n".into(), b"old\n".into()));
    });
}

#[test]
fn the_results_of_an_earlier_run_do_not_stay() {
    for_each_architecture(DOUBLE, |folder, case| {
        let others = "out.npy out01.npy out1.npy.bak out2.txt";
        shell(folder, &format!("mkdir -p r/out3.npy; cd r; touch $(seq -f out%g.npy 5 600) {others}")).succeeds();
        folder.write("r/out1.npy", one_to_six());
        folder.write("x.npy", one_to_six());
        let before = listing(folder, "r");
        is_refused(folder, &format!("{case} --input r/out1.npy --output r"), "r/out1.npy is an input");
        shell(folder, &format!("{case} --input x.npy --output r > /dev/full")).fails_with(&["E6101"]);
        assert_eq!(listing(folder, "r"), before);
        shell(folder, &format!("{case} --input x.npy --output r")).succeeds();
        assert_eq!(listing(folder, "r"), "out.npy out0.npy out01.npy out1.npy.bak out2.txt out3.npy\n");

        shell(folder, &format!("ln -sf out1.npy r/out0.npy; {case} --input x.npy --output r")).succeeds();
        assert_eq!(folder.read("r/out0.npy"), doubled());
    });
}

#[test]
fn a_failed_write_leaves_no_file_and_no_folder() {
    for_each_executable(PAIR, |folder| {
        let before = listing(folder, ".");
        shell(folder, "ulimit -f 4; ./case --input 9000 --output a/b").fails_with(&["E6101", "File too large"]);
        assert_eq!(listing(folder, "."), before);
    });
}

/// Runs `./case` under the shell's `setup`, and signals it while it has a hidden file in `r`. It gives `None` if the
/// program was done before it could be stopped.
fn signal_while_writing(folder: &Folder, setup: &str, signal: i32) -> Option<std::process::ExitStatus> {
    shell(folder, "rm -rf r; mkdir r; echo old > r/out1.npy; chmod 600 r/out1.npy").succeeds();
    let line = format!("{setup} MIND_NUM_THREADS=3 exec env --default-signal=INT ./case --input 20000000 --output r");
    let mut child = folder.command("sh", &["-c", &line]).spawn().unwrap();
    let send = |id: u32, signal| {
        // SAFETY: the process is this test's own child, which has not been waited for.
        assert_eq!(unsafe { libc::kill(id as i32, signal) }, 0);
    };
    let partial = || {
        let entries = folder.path("r").read_dir().unwrap().flatten();
        let hidden = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"."));
        hidden.filter_map(|entry| entry.metadata().ok()).find(|file| (1000..40_000_000).contains(&file.len()))
    };
    while partial().is_none() {
        if child.try_wait().unwrap().is_some() {
            return None;
        }
    }
    send(child.id(), libc::SIGSTOP);
    let caught = partial().inspect(|file| assert_eq!(file.mode() & 0o777, 0o600)).is_some();
    send(child.id(), signal);
    send(child.id(), libc::SIGCONT);
    Some(child.wait().unwrap()).filter(|_| caught)
}

#[test]
fn a_signal_leaves_the_old_files_and_nothing_else() {
    for_each_executable(PAIR, |folder| {
        let signalled = |setup, signal| (0..50).find_map(|_| signal_while_writing(folder, setup, signal)).unwrap();
        for signal in [libc::SIGINT, libc::SIGTERM] {
            assert_eq!(signalled("", signal).signal(), Some(signal));
            assert_eq!((listing(folder, "r"), folder.read("r/out1.npy")), ("out1.npy\n".into(), b"old\n".into()));
        }
        assert!(signalled("trap '' HUP;", libc::SIGHUP).success());
        assert_eq!(listing(folder, "r"), "out0.npy out1.npy\n");
    });
}

#[test]
fn a_closed_standard_output_is_an_error() {
    for_each_executable(DOUBLE, |folder| {
        folder.write("x.npy", one_to_six());
        for line in ["./case --input x.npy >&-", "./case --input x.npy --output r.npy <&- >&-", "./case --help >&-"] {
            shell(folder, line).fails_with(&["E6101", "cannot write to standard output"]);
        }
        assert!(!folder.path("r.npy").exists());
    });
}
