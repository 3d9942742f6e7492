//! From the compiled module to what `--emit` asks for.

use super::output::{self, Output};
use super::target::unavailable;
use super::{Backend, Compiled, Machine, Result, Session, llvm};
use crate::artifact::{self, Attestation};
use crate::backend::native;
use crate::diagnostics::Sources;
use crate::ir::IRModule;
use crate::runtime::{self, Form};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Emit {
    /// A static executable
    Exe,
    /// A shared C library, with its header beside it
    Shared,
    /// A static C library, with its header beside it
    Static,
    /// An object file
    Obj,
    /// The C header alone
    Header,
    /// The canonical IR as readable text
    Ir,
    /// The IR as mic@1 text
    #[value(alias = "mic")]
    Mic1,
    /// The IR as mic@3 bytes
    Mic3,
    /// mic@3 with the evidence epilogue
    Evidence,
    /// MLIR in the `mind` dialect
    Mlir,
    /// MLIR in upstream dialects, on tensors
    Linalg,
    /// LLVM IR
    Llvm,
    /// Assembly
    Asm,
    /// A .mim file's graph after normalization, as Mim
    Mim,
    /// A Mim graph or an IR module, for Graphviz
    Dot,
}

impl Emit {
    pub fn is_text(self) -> bool {
        self.affixes().is_none()
    }

    /// Standard output for text, else a name like the input's in the current folder.
    pub fn default_path(self, input: &Path) -> PathBuf {
        let Some((prefix, suffix)) = self.affixes() else { return "-".into() };
        let stem = input.file_stem().filter(|stem| *stem != "-").unwrap_or("out".as_ref());
        std::ffi::OsString::from_iter([prefix.as_ref(), stem, suffix.as_ref()]).into()
    }

    fn affixes(self) -> Option<(&'static str, &'static str)> {
        match self {
            Emit::Exe => Some(("", "")),
            Emit::Shared => Some(("lib", ".so")),
            Emit::Static => Some(("lib", ".a")),
            Emit::Obj => Some(("", ".o")),
            Emit::Mic3 => Some(("", ".mic3")),
            Emit::Evidence => Some(("", ".evidence.mic3")),
            _ => None,
        }
    }
}

/// How code is generated, beyond the module itself.
pub struct Emission<'a> {
    pub machine: &'a Machine,
    pub attestation: &'a Attestation,
    /// `-g`.
    pub locations: bool,
}

impl Session<'_> {
    /// The files for one kind of output, not yet written.
    pub fn emit(&mut self, compiled: &Compiled, kind: Emit, path: &Path, emission: &Emission) -> Result<Vec<Output>> {
        let module = &compiled.module;
        let canonical = compiled.canonical.as_ref().unwrap_or(module);
        let main = self.stage("emit", |session| match kind {
            Emit::Ir => Ok(Output::text(path, canonical.to_string())),
            Emit::Dot => Ok(Output::text(path, artifact::dot(canonical))),
            Emit::Mic1 => Ok(Output::text(path, artifact::mic1(module))),
            Emit::Mic3 => Ok(Output::new(path, artifact::mic3(module))),
            Emit::Evidence => Ok(Output::new(path, artifact::evidence(module, emission.attestation))),
            Emit::Header => Ok(Output::text(path, runtime::header(module))),
            Emit::Mim => Err(unavailable("`--emit=mim` takes a .mim file").into()),
            _ if emission.machine.backend(kind == Emit::Exe)? == Backend::Native => {
                session.emit_native(module, kind, path, emission)
            }
            _ => llvm::emit(session, module, kind, path, emission),
        })?;
        let has_header = matches!(kind, Emit::Shared | Emit::Static) && !output::is_stream(path);
        let header = has_header.then(|| Output::text(header_path(path), runtime::header(module)));
        Ok(header.into_iter().chain([main.executable(matches!(kind, Emit::Exe | Emit::Shared))]).collect())
    }

    fn emit_native(&mut self, module: &IRModule, kind: Emit, path: &Path, emission: &Emission) -> Result<Output> {
        // Without locations the image depends on the IR alone, not on file names or comments.
        let none = Sources::default();
        let sources = if emission.locations { &self.sources } else { &none };
        match kind {
            Emit::Exe => {
                let evidence = artifact::evidence(module, emission.attestation);
                let code = native::compile(module, sources, Form::Executable, Some(evidence))?;
                Ok(Output::streamed(path, move |out| native::executable(&code, out)))
            }
            Emit::Asm => Ok(Output::text(
                path,
                native::assembly(&native::compile(module, sources, assembly_form(module), None)?),
            )),
            _ if cfg!(feature = "llvm") => {
                Err(unavailable("the native back end makes only executables and assembly").into())
            }
            _ => llvm::emit(self, module, kind, path, emission),
        }
    }
}

/// Listings show a library's code, unless C could not call its one entry.
pub(super) fn assembly_form(module: &IRModule) -> Form {
    let results = || module.entries().flat_map(|(_, _, signature)| &signature.results);
    let depends_on_data = results().any(|port| port.shape.contains(&crate::ir::Dim::Unknown));
    if depends_on_data { Form::Hosted } else { Form::Library }
}

/// `libnet.h` for `libnet.a`, `libnet.so` and `libnet.so.1.2`.
fn header_path(library: &Path) -> PathBuf {
    let name = library.file_name().and_then(|name| name.to_str());
    match name.and_then(|name| name.split_once(".so.")) {
        Some((stem, _)) => library.with_file_name(format!("{stem}.h")),
        None => library.with_extension("h"),
    }
}
