//! Runs `ld.lld`. No C compiler and no C library is needed, for any target.

use super::archive::MAGIC;
use crate::backend::Arch;
use crate::backend::mlir::machine::unavailable;
use crate::diagnostics::Diagnostic;
use bytes::Bytes;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::process::Command;
use tempfile::TempDir;

const OBJECT: &str = "mind.o";
const OUTPUT: &str = "linked";

pub fn executable(object: &[Bytes]) -> Result<Bytes, Diagnostic> {
    let scratch = Scratch::with_object(object)?;
    scratch.link(&["-static", "-z", "separate-code", OBJECT, "-o", OUTPUT])?;
    scratch.output()
}

pub fn shared_library(object: &[Bytes], arch: Arch) -> Result<Bytes, Diagnostic> {
    let scratch = Scratch::with_object(object)?;
    // An empty library stands in for the target's C library: only its name is recorded.
    scratch.write("empty.a", &[Bytes::from_static(MAGIC.as_bytes())])?;
    let emulation = if arch == Arch::X86_64 { "elf_x86_64" } else { "aarch64linux" };
    scratch.link(&["-shared", "-m", emulation, "--soname=libc.so.6", "empty.a", "-o", "libc.so"])?;
    scratch.link(&["-shared", "-z", "now", "--hash-style=gnu", OBJECT, "libc.so", "-o", OUTPUT])?;
    scratch.output()
}

struct Scratch(TempDir);

impl Scratch {
    fn with_object(object: &[Bytes]) -> Result<Scratch, Diagnostic> {
        let scratch = Scratch(tempfile::tempdir().map_err(scratch_failure)?);
        scratch.write(OBJECT, object)?;
        Ok(scratch)
    }

    fn write(&self, name: &str, pieces: &[Bytes]) -> Result<(), Diagnostic> {
        let mut file = BufWriter::new(File::create(self.0.path().join(name)).map_err(scratch_failure)?);
        pieces.iter().try_for_each(|piece| file.write_all(piece)).and_then(|()| file.flush()).map_err(scratch_failure)
    }

    fn link(&self, args: &[&str]) -> Result<(), Diagnostic> {
        let linkers = linkers();
        for linker in &linkers {
            let mut command = Command::new(linker);
            let output = match command.args(["-z", "noexecstack"]).args(args).current_dir(self.0.path()).output() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(error) => return Err(Diagnostic::plain(format!("cannot run `{}`: {error}", linker.display()))),
                Ok(output) => output,
            };
            if output.status.success() {
                return Ok(());
            }
            let error = Diagnostic::plain(format!("`{}` failed ({})", linker.display(), output.status));
            return Err(error.note(String::from_utf8_lossy(&output.stderr).trim_end()));
        }
        Err(unavailable(format!("the linker `{}` was not found", linkers[0].display()))
            .note("install the package `lld-22`, or name an `ld.lld` in MIND_LINKER")
            .note("`mindc run`, `--emit=static` and `--target=x86_64` need no linker"))
    }

    /// The mapping outlives the file's name.
    fn output(self) -> Result<Bytes, Diagnostic> {
        let file = File::open(self.0.path().join(OUTPUT)).map_err(scratch_failure)?;
        // SAFETY: the file is in a private folder, which is about to be removed.
        Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&file) }.map_err(scratch_failure)?))
    }
}

fn linkers() -> Vec<OsString> {
    match std::env::var_os("MIND_LINKER").filter(|linker| !linker.is_empty()) {
        // The linker runs in another folder, so a relative path is resolved here.
        Some(linker) if linker.as_encoded_bytes().contains(&b'/') => {
            vec![std::path::absolute(&linker).map_or(linker, Into::into)]
        }
        Some(linker) => vec![linker],
        None => ["ld.lld-22", concat!(env!("MIND_LLVM_PREFIX"), "/bin/ld.lld"), "ld.lld"].map(Into::into).into(),
    }
}

fn scratch_failure(error: io::Error) -> Diagnostic {
    Diagnostic::plain(format!("cannot use the temporary folder {}: {error}", std::env::temp_dir().display()))
}
