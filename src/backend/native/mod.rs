//! x86-64 machine code and ELF files, with no other tool. See `docs/native.md`.

use crate::backend::Target;
use crate::diagnostics::Diagnostic;
use crate::lir;
use std::io::{self, Write};

/// What kernels for this back end are tuned for.
pub const TARGET: Target = Target::AVX2;

pub struct Loaded;

impl Loaded {
    pub fn address(&self, _name: &str) -> Option<*const u8> {
        todo!()
    }
}

pub fn executable(_module: &lir::Module, _out: &mut dyn Write) -> io::Result<()> {
    todo!()
}

pub fn assembly(_module: &lir::Module) -> String {
    todo!()
}

pub fn load(_module: &lir::Module) -> Result<Loaded, Diagnostic> {
    todo!()
}
