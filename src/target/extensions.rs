//! The instructions beyond a target's level that `--cpu` can add.
//!
//! LLVM is given these and no others, and the runtime checks for each, so code never holds an instruction that was not
//! checked for. They are those that a compiler picks unasked. What firmware and hypervisors often switch off (TSX,
//! cryptography, SVE) is left out, lest a program refuse the very processor that it names.

use super::{Arch, Target};

/// The word in which a processor or the kernel reports an extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    Leaf7Ebx,
    Leaf7Ecx,
    Leaf7Edx,
    ExtendedLeaf1Ecx,
    /// `AT_HWCAP` on AArch64.
    Hwcap,
}

pub struct Extension {
    /// LLVM's name.
    pub name: &'static str,
    pub report: Report,
    pub bit: u32,
}

impl Extension {
    fn gives_dot_products(&self) -> bool {
        matches!(self.name, "avx512vnni" | "dotprod")
    }
}

const fn extension(name: &'static str, report: Report, bit: u32) -> Extension {
    Extension { name, report, bit }
}

const X86_64: &[Extension] = &[
    extension("sse4a", Report::ExtendedLeaf1Ecx, 6),
    extension("xop", Report::ExtendedLeaf1Ecx, 11),
    extension("fma4", Report::ExtendedLeaf1Ecx, 16),
    extension("tbm", Report::ExtendedLeaf1Ecx, 21),
    extension("gfni", Report::Leaf7Ecx, 8),
    extension("avx512ifma", Report::Leaf7Ebx, 21),
    extension("avx512vbmi", Report::Leaf7Ecx, 1),
    extension("avx512vbmi2", Report::Leaf7Ecx, 6),
    extension("avx512vnni", Report::Leaf7Ecx, 11),
    extension("avx512bitalg", Report::Leaf7Ecx, 12),
    extension("avx512vpopcntdq", Report::Leaf7Ecx, 14),
    extension("avx512fp16", Report::Leaf7Edx, 23),
];

const AARCH64: &[Extension] = &[
    extension("lse", Report::Hwcap, 8),
    extension("fullfp16", Report::Hwcap, 10),
    extension("rcpc", Report::Hwcap, 15),
    extension("dotprod", Report::Hwcap, 20),
    extension("rcpc-immo", Report::Hwcap, 26),
];

/// A bit for each of an architecture's extensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extensions(u32);

impl Extensions {
    pub const NONE: Extensions = Extensions(0);
}

impl Target {
    /// Adds each extension for whose name `has` holds. Those of AVX-512 would bring all of it in, so they need its level.
    #[cfg(feature = "llvm")]
    pub fn extended(self, has: impl Fn(&str) -> bool) -> Target {
        let fits = |name: &str| self.level == super::Level::Avx512 || !name.starts_with("avx512");
        let chosen = self.known_extensions().filter(|(_, extension)| fits(extension.name) && has(extension.name));
        let mut target = Target { extensions: Extensions(chosen.map(|(flag, _)| flag).sum()), ..self };
        target.capabilities.dot_products = target.used_extensions().any(Extension::gives_dot_products);
        target
    }

    /// What some code needs. Dot products may be a capability that only the code which uses them asks for.
    pub fn for_code(self, has_dot_products: bool) -> Target {
        let is_needed = has_dot_products && self.capabilities.dot_products;
        let needed = self.known_extensions().filter(|(_, extension)| is_needed && extension.gives_dot_products());
        Target { extensions: Extensions(needed.fold(self.extensions.0, |all, (flag, _)| all | flag)), ..self }
    }

    pub fn used_extensions(self) -> impl Iterator<Item = &'static Extension> {
        self.known_extensions().filter(move |(flag, _)| self.extensions.0 & flag != 0).map(|(_, extension)| extension)
    }

    fn known_extensions(self) -> impl Iterator<Item = (u32, &'static Extension)> {
        let known = match self.arch {
            Arch::X86_64 => X86_64,
            Arch::AArch64 => AARCH64,
            Arch::Wasm32 => &[],
        };
        known.iter().enumerate().map(|(index, extension)| (1 << index, extension))
    }
}
