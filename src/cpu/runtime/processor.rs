//! What the runtime's check of the processor looks for beyond the target's level, and what it says when it fails.

use crate::target::extensions::Report;
use crate::target::{Level, Target};

/// The bits that each word must have, by their names in `runtime/platform`.
pub fn required_bits(target: &Target) -> [(&'static str, i64); 5] {
    let words = [
        ("EXTENSIONS_IN_LEAF_7_EBX", Report::Leaf7Ebx),
        ("EXTENSIONS_IN_LEAF_7_ECX", Report::Leaf7Ecx),
        ("EXTENSIONS_IN_LEAF_7_EDX", Report::Leaf7Edx),
        ("EXTENSIONS_IN_EXTENDED_LEAF", Report::ExtendedLeaf1Ecx),
        ("EXTENSIONS_IN_HWCAP", Report::Hwcap),
    ];
    words.map(|(name, report)| {
        let reported = target.used_extensions().filter(|extension| extension.report == report);
        (name, reported.map(|extension| 1 << extension.bit).sum())
    })
}

pub fn refusal(target: &Target) -> String {
    let level = match target.level {
        Level::Avx512 => "AVX-512 (x86-64-v4)",
        Level::Avx2 => "AVX2 and FMA (x86-64-v3)",
        Level::Neon => "NEON",
        Level::Simd128 => "SIMD",
    };
    let extensions: Vec<&str> = target.used_extensions().map(|extension| extension.name).collect();
    let mut text = format!("this program needs a processor with {level}");
    if !extensions.is_empty() {
        text += &format!(", and with {}", extensions.join(", "));
    }
    if !extensions.is_empty() || target.level == Level::Avx512 {
        text += "; compile it without --cpu for older ones";
    }
    text
}
