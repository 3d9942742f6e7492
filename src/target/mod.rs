//! What a processor can do.

mod capabilities;
pub mod extensions;
mod versions;

pub use capabilities::Capabilities;
pub use versions::Versions;

use extensions::Extensions;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    X86_64,
    #[cfg_attr(not(feature = "llvm"), allow(dead_code, reason = "only LLVM compiles for it"))]
    AArch64,
    #[cfg_attr(not(feature = "llvm"), allow(dead_code, reason = "only LLVM compiles for it"))]
    Wasm32,
}

impl Arch {
    /// As `--target` takes it.
    pub const WASM_NAME: &str = "wasm32";
}

/// The instructions that every processor of a kind has. Only the code generators and the runtime's check ask for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(not(feature = "llvm"), allow(dead_code, reason = "only LLVM compiles for the others"))]
pub enum Level {
    /// `x86-64-v3`.
    Avx2,
    /// `x86-64-v4`.
    Avx512,
    Neon,
    /// WebAssembly's vectors of 128 bits.
    Simd128,
}

/// A processor. It never changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub arch: Arch,
    pub level: Level,
    pub extensions: Extensions,
    pub capabilities: Capabilities,
}

impl Target {
    pub const AVX2: Target = Target {
        arch: Arch::X86_64,
        level: Level::Avx2,
        extensions: Extensions::NONE,
        capabilities: Capabilities {
            vector_bytes: 32,
            vector_registers: 16,
            l1_bytes: 32 << 10,
            l2_bytes: 512 << 10,
            threads: true,
            fused_multiply_add: true,
            masks: false,
            dot_products: false,
            mixed_signs: true,
        },
    };

    pub const AVX512: Target = Target {
        level: Level::Avx512,
        capabilities: Capabilities {
            vector_bytes: 64,
            vector_registers: 32,
            l2_bytes: 1 << 20,
            masks: true,
            ..Target::AVX2.capabilities
        },
        ..Target::AVX2
    };

    #[cfg(any(feature = "llvm", test))]
    pub const NEON: Target = Target {
        arch: Arch::AArch64,
        level: Level::Neon,
        extensions: Extensions::NONE,
        capabilities: Capabilities {
            vector_bytes: 16,
            vector_registers: 32,
            mixed_signs: false,
            ..Target::AVX2.capabilities
        },
    };

    /// Engines map its vectors onto the host's registers. Its fused multiply-add is a call, which the loader may replace.
    #[cfg(feature = "llvm")]
    pub const WASM: Target = Target {
        arch: Arch::Wasm32,
        level: Level::Simd128,
        extensions: Extensions::NONE,
        capabilities: Capabilities { vector_registers: 16, threads: false, ..Target::NEON.capabilities },
    };
}
