//! Which back end serves a request.

use crate::back::native;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::target::{Target, Versions};

pub const HOST: &str = "host";
const X86_64: &str = "x86_64";

/// What runs a program. All give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Backend {
    /// MLIR and LLVM: the fastest code
    Llvm,
    /// mindc's own x86-64 code generator: the quickest to compile
    Native,
    /// The reference interpreter
    Interp,
}

/// What code is made for, and by what.
#[derive(Clone, Debug, clap::Args)]
pub struct Machine {
    /// `host`, `x86_64`, `aarch64`, `wasm32` or an LLVM triple
    #[arg(long, default_value = HOST)]
    pub target: String,
    /// The processor to generate code for, by its LLVM name (`znver4`, `neoverse-n1`), or `native`. Without it, a
    /// binary has versions for all of its architecture
    #[arg(long)]
    pub cpu: Option<String>,
    /// Overrides the back end that the target implies
    #[arg(long)]
    pub backend: Option<Backend>,
}

impl Default for Machine {
    fn default() -> Machine {
        Machine { target: HOST.into(), cpu: None, backend: None }
    }
}

impl Machine {
    pub fn is_wasm(&self) -> bool {
        self.target == crate::target::Arch::WASM_NAME
    }

    /// What evidence names as the target. Every way of asking for a native image gives the same bytes.
    pub fn substrate(&self) -> &str {
        match self.backend {
            Some(Backend::Native) => X86_64,
            _ if self.target == HOST => "cpu",
            _ => &self.target,
        }
    }

    /// What runs code in this process. Unless told otherwise, the interpreter steps in where nothing else can.
    pub(super) fn runner(&self) -> Result<Backend, Diagnostic> {
        let only_interp = !cfg!(feature = "llvm") && !native::runs_here();
        if only_interp && self.backend.is_none() { Ok(Backend::Interp) } else { self.backend(true) }
    }

    /// `runs` is for an executable or a run, which the native back end makes when the target is `x86_64`.
    pub(super) fn backend(&self, runs: bool) -> Result<Backend, Diagnostic> {
        let x86_64 = self.target == X86_64 || self.target == HOST && cfg!(target_arch = "x86_64");
        let native_is_default = !cfg!(feature = "llvm") || runs && self.target == X86_64 && self.cpu.is_none();
        match self.backend {
            Some(Backend::Native) if !x86_64 => Err(unavailable("the native back end generates only x86-64 code")),
            Some(backend) => Ok(backend),
            None if native_is_default && x86_64 => Ok(Backend::Native),
            None => Ok(Backend::Llvm),
        }
    }

    /// What the native back end generates code for: the processor of `--cpu`, or else `usual`.
    pub(super) fn native_versions(&self, usual: impl Into<Versions>) -> Result<Versions, Diagnostic> {
        Ok(match self.cpu.as_deref() {
            None => usual.into(),
            Some("native") => native::host().into(),
            Some("x86-64-v3") => Target::AVX2.into(),
            Some("x86-64-v4") => Target::AVX512.into(),
            Some(other) => {
                return Err(unavailable(format!("the native back end does not know the processor `{other}`"))
                    .note("its `--cpu` is `x86-64-v3`, `x86-64-v4` or `native`"));
            }
        })
    }
}

pub(super) fn unavailable(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::BACKEND_UNAVAILABLE, Span::NONE, message)
}
