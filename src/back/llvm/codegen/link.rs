//! Runs `ld.lld`. No C compiler and no C library is needed, for any target.
//!
//! Its files have no names, so that nothing is left of them however this process ends.

use super::archive::MAGIC;
use crate::artifact::elf::SECTION;
use crate::back::llvm::Pieces;
use crate::back::llvm::machine::unavailable;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::target::Arch;
use bytes::Bytes;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};
use rustix::io::{FdFlags, fcntl_setfd};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::process::{Child, Command, Stdio};

/// What the loader, the C++ library and LLVM say when memory runs out.
const MEMORY_COMPLAINTS: [&str; 4] = ["failed to map segment", "bad_alloc", "out of memory", "allocate memory"];

const ELF: &[&str] = &["-flavor", "gnu", "-z", "noexecstack"];

pub fn executable(object: &Pieces) -> Result<Pieces, Diagnostic> {
    link(ELF, &["-static", "-z", "separate-code"], &[&Scratch::with(object)?])?.into_pieces()
}

pub fn shared_library(object: &Pieces, arch: Arch) -> Result<Pieces, Diagnostic> {
    // An empty library stands in for the target's C library: only its name is recorded.
    let emulation = if arch == Arch::X86_64 { "elf_x86_64" } else { "aarch64linux" };
    let libc = link(ELF, &["-shared", "-m", emulation, "--soname=libc.so.6"], &[&Scratch::with(&Pieces::of(MAGIC))?])?;
    link(ELF, &["-shared", "-z", "now", "--hash-style=gnu"], &[&Scratch::with(object)?, &libc])?.into_pieces()
}

/// Its own data starts at `base`, and its stack follows.
pub(super) fn wasm(object: &Pieces, base: u64) -> Result<Bytes, Diagnostic> {
    let args = ["--no-entry", "--export-dynamic", "--no-stack-first", "--strip-all", &format!("--global-base={base}")];
    link(&["-flavor", "wasm"], &args, &[&Scratch::with(object)?])?.into_bytes()
}

struct Scratch(File);

impl Scratch {
    fn new() -> Result<Scratch, Diagnostic> {
        tempfile::tempfile().map(Scratch).map_err(scratch_failure)
    }

    fn with(contents: &Pieces) -> Result<Scratch, Diagnostic> {
        let scratch = Scratch::new()?;
        let mut file = BufWriter::new(&scratch.0);
        contents.write(&mut file).and_then(|()| file.flush()).map_err(scratch_failure)?;
        drop(file);
        Ok(scratch)
    }

    /// Its path in a process that starts from now on.
    fn pass_on(&self) -> io::Result<String> {
        fcntl_setfd(&self.0, FdFlags::empty())?;
        Ok(format!("/proc/self/fd/{}", self.0.as_raw_fd()))
    }

    fn into_bytes(self) -> Result<Bytes, Diagnostic> {
        // Linux keeps what is written from unmapped pages in scattered ones, and weights there are read at half the speed.
        // SAFETY: the file has no name, and the linker has ended.
        Ok(Bytes::from_owner(unsafe { memmap2::MmapOptions::new().populate().map(&self.0) }.map_err(scratch_failure)?))
    }

    fn into_pieces(self) -> Result<Pieces, Diagnostic> {
        let bytes = self.into_bytes()?;
        let elf = ElfFile64::<LittleEndian>::parse(&bytes[..]);
        let elf = elf.map_err(|error| Diagnostic::plain(format!("the linker wrote no ELF file: {error}")))?;
        let mut pieces = Pieces::of(bytes.clone());
        let section = elf.section_by_name(SECTION).and_then(|section| section.file_range());
        pieces.evidence = section.map(|(start, size)| start as usize..(start + size) as usize);
        Ok(pieces)
    }
}

fn link(flavor: &[&str], args: &[&str], inputs: &[&Scratch]) -> Result<Scratch, Diagnostic> {
    let (mut output, messages, linkers) = (Scratch::new()?, Scratch::new()?, linkers());
    for linker in &linkers {
        let cannot_run = |error| failure(format!("cannot run `{}`", linker.display()), error);
        let mut child = match start(linker, &[flavor, args].concat(), inputs, &messages) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            started => started.map_err(cannot_run)?,
        };
        // The output passes through this process, which can say what keeps it from being written.
        let copied = io::copy(&mut child.stdout.take().expect("it is piped"), &mut output.0);
        let status = child.wait().map_err(cannot_run)?;
        copied.map_err(scratch_failure)?;
        if status.success() {
            return Ok(output);
        }
        let messages = String::from_utf8_lossy(&messages.into_bytes()?).into_owned();
        if MEMORY_COMPLAINTS.iter().any(|complaint| messages.contains(complaint)) {
            return Err(cannot_run(io::ErrorKind::OutOfMemory.into()));
        }
        return Err(Diagnostic::plain(format!("`{}` failed ({status})", linker.display())).note(messages.trim_end()));
    }
    Err(unavailable(format!("the linker `{}` was not found", linkers[0].display()))
        .note("install the package `lld-22`, or name an `ld.lld` in MIND_LINKER")
        .note("`mindc run`, `--emit=static` and `--target=x86_64` need no linker"))
}

fn start(linker: &OsStr, args: &[&str], inputs: &[&Scratch], messages: &Scratch) -> io::Result<Child> {
    let paths = inputs.iter().map(|input| input.pass_on()).collect::<io::Result<Vec<_>>>()?;
    let mut command = Command::new(linker);
    // One object gives threads nothing to share, and under a limit they may fail to start.
    command.args(args).args(["--threads=1", "-o", "-"]).args(paths);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(messages.0.try_clone()?).spawn()
}

fn linkers() -> Vec<OsString> {
    match std::env::var_os("MIND_LINKER").filter(|linker| !linker.is_empty()) {
        Some(linker) => vec![linker],
        None if cfg!(feature = "linker") => vec!["/proc/self/exe".into()],
        None => ["ld.lld-22", concat!(env!("MIND_LLVM_PREFIX"), "/bin/ld.lld"), "ld.lld"].map(Into::into).into(),
    }
}

fn scratch_failure(error: io::Error) -> Diagnostic {
    failure(format!("cannot use the temporary folder {}", std::env::temp_dir().display()), error)
}

fn failure(what: String, error: io::Error) -> Diagnostic {
    let code = if error.kind() == io::ErrorKind::OutOfMemory { Code::OUT_OF_MEMORY } else { Code::INPUT_OUTPUT };
    Diagnostic::error(code, Span::NONE, format!("{what}: {error}"))
}
