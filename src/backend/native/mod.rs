//! x86-64 machine code and ELF files, with no other tool. See `docs/native.md`.
//!
//! Each function goes through `lir::simplify`, `select`, `allocate`, `frame` and `encode`. `image` joins the results,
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

use crate::backend::Target;
use crate::diagnostics::{Code, Diagnostic, Sources, Span};
use crate::ir::IRModule;
use crate::runtime::{self, Form};
use crate::{kernels, lir, lower};
use bytes::Bytes;
use image::Image;
use std::io::{self, Write};

/// What kernels for this back end are tuned for.
pub const TARGET: Target = Target::AVX2;

/// The module's kernels, joined with the runtime.
pub fn compile(
    module: &IRModule,
    sources: &Sources,
    form: Form,
    evidence: Option<Vec<Bytes>>,
) -> Result<lir::Module, Diagnostic> {
    runtime::link(kernels::generate(lower::lower(module, sources), &TARGET), form, &TARGET, evidence)
}

/// Writes a static executable. Constants go to `out` as they are, with no copy.
pub fn executable(module: &lir::Module, out: &mut dyn Write) -> io::Result<()> {
    elf::write(&Image::build(module), out)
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
    let unavailable = |message: String| Diagnostic::error(Code::BACKEND_UNAVAILABLE, Span::NONE, message);
    if !runs_here() {
        let error =
            unavailable("the native back end's code needs Linux on an x86-64 processor with AVX2 and FMA".into());
        return Err(error.note("`--backend=interp` runs anywhere"));
    }
    load::load(&Image::build(module)).map_err(|error| unavailable(format!("cannot load the compiled code: {error}")))
}
