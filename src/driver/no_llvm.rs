//! Stands in for `llvm.rs` in a build without the feature `llvm`: every request is E6002.

use super::emit::Job;
use super::output::Output;
use super::target::unavailable;
use super::{Machine, Result, Session};
use crate::diagnostics::{Diagnostic, FileId, RunError, Sources};
use crate::ir::{IRModule, Tensor};
use std::io::Write;

pub const OPT_HELP: &str = "This mindc was built without LLVM, which `mindc opt` needs.";

pub enum Loaded {}

impl Loaded {
    pub fn run(&self, _: &str, _: Vec<Tensor>, _: &mut dyn Write) -> std::result::Result<Vec<Tensor>, RunError> {
        match *self {}
    }
}

pub fn emit(_: &mut Session, _: Job) -> Result<Output> {
    refuse()
}

pub fn load(_: &mut Session, _: &IRModule, _: &Machine) -> Result<Loaded> {
    refuse()
}

pub fn opt(_: &Sources, _: FileId, _: &[String]) -> Result<(String, Vec<Diagnostic>)> {
    refuse()
}

pub fn read_mlir(_: &Sources, _: &str, _: &[u8]) -> std::result::Result<(IRModule, Vec<Diagnostic>), Diagnostic> {
    Err(missing("reading MLIR"))
}

fn refuse<T>() -> Result<T> {
    Err(missing("this").into())
}

fn missing(what: &str) -> Diagnostic {
    unavailable(format!("{what} needs the LLVM back end, and this mindc was built without it"))
        .note("without it, mindc runs programs, and makes x86-64 executables, assembly and the IR's formats")
        .help("install LLVM and MLIR 22 (Debian: llvm-22-dev and libmlir-22-dev), and build with the default features")
}
