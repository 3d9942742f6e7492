//! x86-64 machine code and ELF files, with no other tool. See `docs/native.md`.
//!
//! Each function goes through `lir::Optimizer`, `select`, `allocate`, `frame` and `encode`. `image` joins the results,
//! for `elf` to write, `load` to map or `listing` to show. Nothing depends on the host, so the same module always
//! gives the same bytes.

mod allocate;
mod elf;
mod encode;
mod forms;
mod frame;
mod image;
mod listing;
mod load;
mod machine;
mod select;
#[cfg(test)]
mod tests;

pub use load::Loaded;

use crate::diagnostics::{Code, Diagnostic, Span};
use crate::forms::lir;
use crate::target::{Target, Versions};
use image::Image;
use std::io::{self, Write};

/// Every set of versions that an executable may have, the usual one first.
pub fn possible_versions() -> [Versions; 4] {
    let with_dot_products = Target::AVX512.with_dot_products(true);
    [Target::AVX2.for_every_processor(), Target::AVX2.into(), Target::AVX512.into(), with_dot_products.into()]
}

/// The most that this machine can run of the back end's code.
pub fn host() -> Target {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
    {
        return Target::AVX512.with_dot_products(is_x86_feature_detected!("avx512vnni"));
    }
    Target::AVX2
}

pub fn executable(module: &lir::Module, out: &mut dyn Write) -> io::Result<()> {
    Executable::new(module).write(out)
}

/// A static executable that can be written more than once.
pub struct Executable<'a>(Image<'a>);

impl Executable<'_> {
    pub fn new(module: &lir::Module) -> Executable<'_> {
        Executable(Image::build(module))
    }

    /// Constants go to `out` as they are, with no copy.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        elf::write(&self.0, out)
    }

    /// Where a section starts in the file.
    pub fn section(&self, name: &str) -> Option<std::ops::Range<usize>> {
        elf::section(&self.0, name)
    }
}

pub fn assembly(module: &lir::Module) -> String {
    let mut text = String::new();
    listing::write(&Image::build(module), &mut text).expect("a string takes any text");
    text
}

/// Whether this machine can run the back end's code.
pub fn runs_here() -> bool {
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
    false
}

/// Maps the code into this process.
pub fn load(module: &lir::Module) -> Result<Loaded, Diagnostic> {
    if !runs_here() {
        let message = "the native back end's code needs Linux on an x86-64 processor with AVX2 and FMA";
        let error = Diagnostic::error(Code::BACKEND_UNAVAILABLE, Span::NONE, message);
        return Err(error.note("`--backend=interp` runs anywhere"));
    }
    load::load(&Image::build(module)).map_err(|error| {
        let code =
            if error.kind() == io::ErrorKind::OutOfMemory { Code::OUT_OF_MEMORY } else { Code::BACKEND_UNAVAILABLE };
        Diagnostic::error(code, Span::NONE, format!("cannot load the compiled code: {error}"))
    })
}
