//! From the compiled module to what `--emit` asks for.

use super::output::{self, Access, Output};
use super::target::unavailable;
use super::{Backend, Compiled, Machine, Result, Session, llvm, native_code};
use crate::artifact::{self, Attestation, Draft, FileKind};
use crate::back::native;
use crate::cpu::runtime::Form;
use crate::cpu::runtime::{header, javascript};
use crate::diagnostics::{Diagnostic, Sources};
use crate::forms::lir::Linkage;
use crate::forms::structured::Places;
use crate::forms::symbols::Names;
use crate::ir::IRModule;
use crate::target::Target;
use rustc_hash::FxHashMap;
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

    /// Whether C code calls what it gives.
    pub fn is_library(self) -> bool {
        matches!(self, Emit::Shared | Emit::Static | Emit::Obj | Emit::Header)
    }

    /// What is written with a library: its header, or its loader and that one's types.
    pub fn files_beside(self, library: &Path, machine: &Machine) -> Vec<PathBuf> {
        match self {
            _ if output::is_stream(library) => Vec::new(),
            Emit::Shared if machine.is_wasm() => ["mjs", "d.mts"].map(|suffix| library.with_extension(suffix)).into(),
            Emit::Shared | Emit::Static => vec![header_path(library)],
            _ => Vec::new(),
        }
    }

    fn file_kind(self) -> Option<FileKind> {
        match self {
            Emit::Exe => Some(FileKind::Executable),
            Emit::Shared => Some(FileKind::Shared),
            Emit::Static => Some(FileKind::Static),
            Emit::Obj => Some(FileKind::Object),
            _ => None,
        }
    }

    /// Standard output for text, else a name like the input's in the current folder.
    pub fn default_path(self, input: &Path, machine: &Machine) -> PathBuf {
        let Some(affixes) = self.affixes() else { return "-".into() };
        let (prefix, suffix) = if machine.is_wasm() && self.file_kind().is_some() { ("", ".wasm") } else { affixes };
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
    /// What a library's symbols start with.
    pub prefix: &'a str,
}

/// One output that a back end is to make.
pub struct Job<'a> {
    pub module: &'a IRModule,
    pub kind: Emit,
    pub path: &'a Path,
    pub emission: &'a Emission<'a>,
    pub names: Names<'a>,
    /// The evidence of a binary.
    pub draft: Option<Draft>,
}

impl Session<'_> {
    /// The files for one kind of output, not yet written.
    pub fn emit(&mut self, compiled: &Compiled, kind: Emit, path: &Path, emission: &Emission) -> Result<Vec<Output>> {
        let module = &compiled.module;
        let canonical = compiled.canonical.as_ref().unwrap_or(module);
        if emission.machine.is_wasm() && matches!(kind, Emit::Static | Emit::Obj | Emit::Header) {
            return Err(unavailable("WebAssembly has no C interface")
                .help("use `--emit=shared`, which JavaScript calls")
                .into());
        }
        self.stage("emit", |session| {
            let draft = kind.file_kind().map(|kind| Draft::new(module, emission.attestation, kind));
            let copied = draft.as_ref().filter(|_| matches!(kind, Emit::Static | Emit::Obj));
            let names = Names { prefix: emission.prefix, identity: copied.map(|draft| draft.trace_hash().0) };
            let job = Job { module, kind, path, emission, names, draft };
            let main = match kind {
                Emit::Ir => Output::text(path, canonical.to_string()),
                Emit::Dot => Output::text(path, artifact::dot(canonical)),
                Emit::Mic1 => Output::text(path, artifact::mic1(module)),
                Emit::Mic3 => Output::new(path, artifact::mic3(module)),
                Emit::Evidence => Output::new(path, artifact::evidence(module, emission.attestation)),
                Emit::Header => Output::text(path, header::text(module, names)),
                Emit::Mim => return Err(unavailable("`--emit=mim` takes a .mim file").into()),
                _ if emission.machine.backend(kind == Emit::Exe)? == Backend::Native => session.emit_native(job)?,
                _ => llvm::emit(session, job)?,
            };
            let beside = match &kind.files_beside(path, emission.machine)[..] {
                [header] => vec![Output::text(header, header::text(module, names))],
                [loader, types] => {
                    vec![Output::text(loader, javascript::loader(path)), Output::text(types, javascript::types(module))]
                }
                _ => Vec::new(),
            };
            let access = match kind {
                _ if emission.machine.is_wasm() => Access::Data,
                Emit::Exe => Access::Program,
                Emit::Shared => Access::Library,
                _ => Access::Data,
            };
            Ok(beside.into_iter().chain([main.with_access(access)]).collect())
        })
    }

    fn emit_native(&mut self, job: Job) -> Result<Output> {
        // Without locations the image depends on the IR alone, not on file names or comments.
        let sources = if job.emission.locations { self.sources_to_ship() } else { Sources::default() };
        match job.kind {
            Emit::Exe => {
                let draft = job.draft.expect("a binary has evidence");
                let code = native_code(
                    self.listener,
                    job.module,
                    (&sources, Places::Spelled),
                    (Form::Executable, &job.emission.machine.native_versions(Target::AVX2.for_every_processor())?),
                    Some(draft.pieces()),
                )?;
                Ok(Output::streamed(job.path, move |out| {
                    let executable = native::Executable::new(&code);
                    let section = executable.section(artifact::elf::SECTION).expect("the evidence is in it");
                    draft.seal(&|out| executable.write(out), section, out)
                }))
            }
            Emit::Asm => {
                let goal = (Form::Library, &job.emission.machine.native_versions(Target::AVX2)?);
                let mut code = native_code(self.listener, job.module, (&sources, Places::Spelled), goal, None)?;
                for function in code.functions.iter_mut().filter(|function| function.linkage == Linkage::Exported) {
                    function.name = job.names.rename(&function.name);
                }
                Ok(Output::text(job.path, native::assembly(&code)))
            }
            _ if cfg!(feature = "llvm") => {
                Err(unavailable("the native back end makes only executables and assembly").into())
            }
            _ => llvm::emit(self, job),
        }
    }

    /// The sources under names that say nothing of where the program was built: from its folder, or else with no folder.
    pub(super) fn sources_to_ship(&self) -> Sources {
        let program = self.inputs.first().and_then(|program| program.parent()).unwrap_or(Path::new(""));
        let mut counts = FxHashMap::default();
        self.sources.renamed(|name| {
            let path = Path::new(name);
            let relative = |folder| path.strip_prefix(folder).ok().filter(|path| path.is_relative());
            let short = relative(program).or_else(|| relative(program.strip_prefix(".").ok()?));
            let short = short.unwrap_or_else(|| path.file_name().map_or(path, Path::new)).display().to_string();
            // MLIR's locations know a file by its name alone.
            match *counts.entry(short.clone()).and_modify(|count| *count += 1).or_insert(1) {
                1 => short,
                count => format!("{short} ({count})"),
            }
        })
    }
}

/// The user names only the library, and may know nothing of the header that comes with it.
pub fn check_header(path: &Path) -> std::result::Result<(), Diagnostic> {
    let is_ours = |old: String| old.is_empty() || header::is_unedited(&old) || javascript::is_unedited(&old);
    if !path.is_file() || std::fs::read(path).is_ok_and(|old| is_ours(String::from_utf8_lossy(&old).into())) {
        return Ok(());
    }
    let what = if path.extension().is_some_and(|suffix| suffix == "h") { "header" } else { "JavaScript" };
    Err(Diagnostic::plain(format!("the library's {what} would overwrite {}", path.display()))
        .note("mindc did not write that file, or it has been edited since")
        .help("choose another name for the library, or move that file away"))
}

/// `libnet.h` for `libnet.a`, `libnet.so` and `libnet.so.1.2`.
fn header_path(library: &Path) -> PathBuf {
    let name = library.file_name().and_then(|name| name.to_str());
    match name.and_then(|name| name.split_once(".so.")) {
        Some((stem, _)) => library.with_file_name(format!("{stem}.h")),
        None => library.with_extension("h"),
    }
}
