//! The calls into the LLVM back end. `no_llvm.rs` stands in for this file in a build without it.

use super::emit::assembly_form;
use super::output::Output;
use super::{Emission, Emit, Machine, Result, Session};
use crate::artifact;
use crate::backend::mlir::{self, Binary, Compiler};
use crate::diagnostics::{Diagnostic, FileId, Sources};
use crate::ir::IRModule;
use std::cell::RefCell;
use std::path::Path;

pub use mlir::{Loaded, OPT_HELP};

pub fn emit(session: &mut Session, module: &IRModule, kind: Emit, path: &Path, emission: &Emission) -> Result<Output> {
    with_compiler(session, module, emission.machine, |compiler| {
        let text = |text| Output::text(path, text);
        let binary = match kind {
            Emit::Mlir => return compiler.dialect(emission.locations).map(text),
            Emit::Linalg => return compiler.linalg(emission.locations).map(text),
            Emit::Llvm => return compiler.llvm_ir(assembly_form(module)).map(text),
            Emit::Asm => return compiler.assembly(assembly_form(module)).map(text),
            Emit::Obj => Binary::Object,
            Emit::Static => Binary::Static,
            Emit::Shared => Binary::Shared,
            Emit::Exe => Binary::Executable,
            _ => unreachable!("{kind:?} needs no back end"),
        };
        Ok(Output::new(path, compiler.binary(binary, Some(artifact::evidence(module, emission.attestation)))?))
    })
}

pub fn load(session: &mut Session, module: &IRModule, machine: &Machine) -> Result<Loaded> {
    let host = Machine { cpu: machine.cpu.clone(), ..Machine::default() };
    with_compiler(session, module, &host, |compiler| compiler.load())
}

pub fn opt(sources: &Sources, file: FileId, passes: &[String]) -> Result<(String, Vec<Diagnostic>)> {
    Ok(mlir::opt(sources, file, passes))
}

fn with_compiler<T>(
    session: &mut Session,
    module: &IRModule,
    machine: &Machine,
    work: impl FnOnce(&Compiler) -> std::result::Result<T, Diagnostic>,
) -> Result<T> {
    let machine = mlir::Machine::new(&machine.target, machine.cpu.as_deref())?;
    let listener = RefCell::new(&mut *session.listener);
    let timer = |pass: &str, elapsed| listener.borrow_mut().step(pass, elapsed);
    Ok(work(&Compiler { module, sources: &session.sources, machine: &machine, timer: &timer })?)
}
