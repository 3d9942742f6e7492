//! The calls into the LLVM back end. `no_llvm.rs` stands in for this folder in a build without it.

mod compiler;
mod input;
mod opt;
mod stages;
#[cfg(test)]
mod tests;

use super::emit::Job;
use super::output::Output;
use super::stages::Watch;
use super::target::HOST;
use super::{Emit, Listener, Machine, Result, Session};
use crate::back::llvm::{self, codegen::Binary};
use crate::diagnostics::{Diagnostic, FileId, Sources};
use crate::ir::IRModule;
use compiler::{Compiler, Packaging};

pub use compiler::Loaded;
pub use input::read_mlir;
pub use opt::OPT_HELP;

pub fn emit(session: &mut Session, job: Job) -> Result<Output> {
    let Job { module, kind, path, emission, names, draft } = job;
    // MLIR's tools open the files that its locations name.
    let is_for_tools = emission.locations && matches!(kind, Emit::Mlir | Emit::Linalg);
    let sources = if is_for_tools { &session.sources } else { &session.sources_to_ship() };
    let mut machine = llvm::Machine::new(&emission.machine.target, emission.machine.cpu.as_deref())?;
    if emission.machine.cpu.is_none() && !kind.is_text() {
        machine.versions = machine.versions.plain.for_every_processor();
    }
    with_compiler(session.listener, sources, module, &machine, |compiler| {
        let text = |text| Output::text(path, text);
        let binary = match kind {
            Emit::Mlir => return compiler.dialect(emission.locations).map(text),
            Emit::Linalg => return compiler.linalg(emission.locations).map(text),
            Emit::Llvm => return compiler.llvm_ir(names).map(text),
            Emit::Asm => return compiler.assembly(names).map(text),
            Emit::Obj => Binary::Object,
            Emit::Static => Binary::Static,
            Emit::Shared => Binary::Shared,
            Emit::Exe => Binary::Executable,
            _ => unreachable!("{kind:?} needs no back end"),
        };
        let draft = draft.expect("a binary has evidence");
        let file = compiler.binary(binary, Some(Packaging { evidence: draft.pieces(), names }))?;
        let section = file.evidence.clone().ok_or_else(|| Diagnostic::plain("the linker has dropped the evidence"))?;
        Ok(Output::streamed(path, move |out| draft.seal(&|out| file.write(out), section.clone(), out)))
    })
}

pub fn load(session: &mut Session, module: &IRModule, machine: &Machine) -> Result<Loaded> {
    let host = llvm::Machine::new(HOST, machine.cpu.as_deref())?;
    with_compiler(session.listener, &session.sources, module, &host, |compiler| compiler.load())
}

pub fn opt(sources: &Sources, file: FileId, passes: &[String]) -> Result<(String, Vec<Diagnostic>)> {
    Ok(opt::opt(sources, file, passes))
}

fn with_compiler<T>(
    listener: &mut dyn Listener,
    sources: &Sources,
    module: &IRModule,
    machine: &llvm::Machine,
    work: impl FnOnce(&Compiler) -> std::result::Result<T, Diagnostic>,
) -> Result<T> {
    Ok(Watch::with(listener, |watch| work(&Compiler { module, sources, machine, watch }))?)
}
