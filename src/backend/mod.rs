//! What runs a module or turns it into machine code. No back end imports a front end.

pub mod interp;
#[cfg(feature = "llvm")]
pub mod mlir;
pub mod native;

use crate::diagnostics::Code;

/// How many calls of functions that can reach themselves may be in progress. One more is E6004 on every back end.
pub const MAX_CALL_DEPTH: i64 = 100_000;

/// Why a running program stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("error[{code}]: {message}")]
pub struct RunError {
    pub code: Code,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    #[cfg_attr(not(feature = "llvm"), allow(dead_code, reason = "only LLVM compiles for it"))]
    AArch64,
}

/// What kernels are tuned for. It never changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub arch: Arch,
    pub vector_bytes: usize,
    pub vector_registers: usize,
    pub l1_bytes: usize,
    pub l2_bytes: usize,
    /// Whether kernels are split among threads.
    pub threads: bool,
}

impl Target {
    pub const AVX2: Target = Target {
        arch: Arch::X86_64,
        vector_bytes: 32,
        vector_registers: 16,
        l1_bytes: 32 << 10,
        l2_bytes: 512 << 10,
        threads: true,
    };
    #[cfg(any(feature = "llvm", test))]
    pub const AVX512: Target = Target { vector_bytes: 64, vector_registers: 32, l2_bytes: 1 << 20, ..Target::AVX2 };
    #[cfg(any(feature = "llvm", test))]
    pub const NEON: Target = Target { arch: Arch::AArch64, vector_bytes: 16, vector_registers: 32, ..Target::AVX2 };
}
