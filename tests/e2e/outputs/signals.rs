//! mindc, ended from outside while it writes.

use super::{listing, shell};
use crate::support::{Folder, MINDC};
use rustix::process::{Pid, Signal, kill_process};
use std::fs::File;
use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitStatus;

/// Saves twenty results. The first goes to a pipe, so mindc waits there with all the others written.
/// Gives how it ended, and what was in the folder when the signal was sent.
fn interrupt(folder: &Folder, setup: &str, signal: Signal) -> (ExitStatus, String) {
    folder.write("case.mind", format!("(zeros([1000000]){})", ", 1".repeat(19)));
    shell(folder, "rm -rf r; mkdir r; mkfifo r/out0.npy; echo old > r/out1.npy").succeeds();
    let script = format!("{setup}; exec \"$0\" run case.mind --backend=interp --output r");
    let mut command = folder.command("sh", &["-c", &script, MINDC]);
    // SAFETY: `signal` may be called between `fork` and `exec`. Tests that run in the background inherit "ignore".
    unsafe {
        command.pre_exec(move || {
            libc::signal(signal.as_raw(), libc::SIG_DFL);
            Ok(())
        })
    };
    let mut child = command.spawn().unwrap();
    let mut pipe = File::open(folder.path("r/out0.npy")).unwrap();
    let meanwhile = listing(folder, "r");
    kill_process(Pid::from_child(&child), signal).unwrap();
    if setup.contains("trap") {
        pipe.read_to_end(&mut Vec::new()).unwrap();
    }
    (child.wait().unwrap(), meanwhile)
}

#[test]
fn a_signal_leaves_the_old_files_and_no_others() {
    let folder = Folder::new();
    // With few descriptors the files need names, as they do on some file systems.
    let named = [Signal::INT, Signal::TERM, Signal::HUP].map(|signal| ("ulimit -n 24", signal));
    let can_be_unnamed =
        rustix::fs::open(folder.path(""), rustix::fs::OFlags::TMPFILE | rustix::fs::OFlags::WRONLY, 0o600.into());
    for (setup, signal) in named.into_iter().chain(can_be_unnamed.map(|_| (":", Signal::KILL))) {
        let (status, meanwhile) = interrupt(&folder, setup, signal);
        assert_eq!((status.signal(), meanwhile.contains(".mindc-")), (Some(signal.as_raw()), signal != Signal::KILL));
        assert_eq!((listing(&folder, "r"), folder.read("r/out1.npy")), ("out0.npy out1.npy".into(), b"old\n".into()));
    }
}

#[test]
fn a_signal_that_is_ignored_stays_ignored() {
    let folder = Folder::new();
    assert!(interrupt(&folder, "ulimit -n 24; trap '' HUP", Signal::HUP).0.success());
    assert_eq!(listing(&folder, "r").split(' ').count(), 20);
}

#[test]
#[cfg(feature = "llvm")]
fn being_killed_while_linking_leaves_no_scratch_files() {
    let folder = Folder::with_program("1");
    folder.write("linker", "#!/bin/sh\nkill -KILL $PPID\n");
    let finished = shell(&folder, "cp linker ld; chmod +x ld; MIND_LINKER=./ld TMPDIR=. exec \"$0\" case.mind");
    assert_eq!(
        (finished.0.status.signal(), listing(&folder, ".")),
        (Some(libc::SIGKILL), "case.mind ld linker".into())
    );
}
