//! A scratch folder to run `mindc` in.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub const MINDC: &str = env!("CARGO_BIN_EXE_mindc");

/// The back ends of this build, for `--backend`.
pub const BACKENDS: &[&str] =
    if cfg!(feature = "llvm") { &["interp", "native", "llvm"] } else { &["interp", "native"] };

/// A path inside the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The command that runs a WASI executable.
pub const WASI: &[&str] = &["node", "--no-warnings", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/wasm/wasi.mjs")];

/// Each is the flags of a build, and the command that runs it.
fn machines() -> Vec<[&'static [&'static str]; 2]> {
    let mut machines: Vec<[&[&str]; 2]> = vec![[&["--backend=native"], &[]]];
    if cfg!(feature = "llvm") {
        machines.extend::<[[&[&str]; 2]; 4]>([
            [&[], &[]],
            [&["--target=aarch64"], &["qemu-aarch64"]],
            [&["--target=aarch64", "--cpu=neoverse-n1"], &["qemu-aarch64"]],
            [&["--target=wasm32"], WASI],
        ]);
    }
    #[cfg(target_arch = "x86_64")]
    if cfg!(feature = "llvm") && std::is_x86_feature_detected!("avx512vl") {
        machines.extend::<[[&[&str]; 2]; 2]>([[&["--cpu=x86-64-v3"], &[]], [&["--cpu=x86-64-v4"], &[]]]);
    }
    machines
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    /// A folder with this program as `case.mind`.
    pub fn with_program(source: &str) -> Folder {
        let folder = Folder::new();
        folder.write("case.mind", source);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.0.path()).env("NO_COLOR", "1");
        command
    }

    pub fn mindc(&self, args: &[&str]) -> Finished {
        run(&mut self.command(MINDC, args))
    }

    /// Asserts that executables for each kind of processor give the interpreter's first result, on 1 and 3 threads.
    #[track_caller]
    pub fn same_everywhere(&self, program: &[&str], inputs: &[&str]) {
        self.mindc(&[&["run"], program, inputs, &["--backend=interp", "--output=wanted"]].concat()).succeeds();
        for [flags, emulator] in machines() {
            self.mindc(&[program, flags, &["-o", "case"]].concat()).succeeds();
            let words = [emulator, &["./case"], inputs, &["--output", "got"]].concat();
            for threads in ["1", "3"] {
                run(self.command("env", &words).env("MIND_NUM_THREADS", threads)).succeeds();
                assert!(self.read("got/out0.npy") == self.read("wanted/out0.npy"), "{flags:?}, {threads} threads");
            }
        }
    }
}

pub fn run(command: &mut Command) -> Finished {
    Finished(command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")))
}

pub struct Finished(pub Output);

impl Finished {
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.0.stdout).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.0.stderr).into_owned()
    }

    /// Asserts exit status 0, and gives standard output.
    #[track_caller]
    pub fn succeeds(&self) -> String {
        assert!(self.0.status.success(), "{}\n{}", self.0.status, self.stderr());
        self.stdout()
    }

    /// Asserts exit status 1, with each of `parts` on standard error.
    #[track_caller]
    pub fn fails_with(&self, parts: &[&str]) {
        let stderr = self.stderr();
        assert_eq!(self.0.status.code(), Some(1), "{stderr}");
        for part in parts {
            assert!(stderr.contains(part), "no `{part}` in:\n{stderr}");
        }
    }
}
