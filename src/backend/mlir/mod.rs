//! The LLVM back end: the mind dialect, linalg, the llvm dialect, LLVM IR and machine code. See `docs/mlir.md`.

mod codegen;
mod constants;
mod dialect;
mod ffi;
mod functions;
mod linalg;
mod llvm;
mod machine;
mod ops;
mod opt;
mod scalar;
mod session;
#[cfg(test)]
mod tests;
mod types;

pub use machine::Machine;
pub use opt::{OPT_HELP, opt};

use crate::backend::RunError;
use crate::diagnostics::{Code, Diagnostic, Sources};
use crate::ir::{IRModule, Signature, Tensor};
use crate::runtime::{Form, hosted};
use bytes::Bytes;
use codegen::{Generator, Jit};
use inkwell::targets::FileType;
use llvm::Data;
use melior::ir::Module;
use melior::ir::operation::OperationPrintingFlags;
use session::{Generated, Goal, Session};
use std::io::Write;
use std::time::Duration;

/// One compilation of a verified module.
pub struct Compiler<'a> {
    pub module: &'a IRModule,
    pub sources: &'a Sources,
    pub machine: &'a Machine,
    /// Is told how long each step took.
    pub timer: &'a dyn Fn(&str, Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Executable,
    Object,
    Static,
    Shared,
}

impl Compiler<'_> {
    /// The text of the mind dialect.
    pub fn dialect(&self, locations: bool) -> Result<String, Diagnostic> {
        self.session(Goal::LIBRARY_TEXT, |session| Ok(print(&self.to_dialect(session)?, locations)))
    }

    /// The text in upstream dialects, on tensors.
    pub fn linalg(&self, locations: bool) -> Result<String, Diagnostic> {
        self.session(Goal::LIBRARY_TEXT, |session| Ok(print(&self.to_linalg(session)?, locations)))
    }

    /// Optimised LLVM IR.
    pub fn llvm_ir(&self, form: Form) -> Result<String, Diagnostic> {
        let goal = Goal { form, ..Goal::LIBRARY_TEXT };
        self.generate(goal, |generator, _| Ok(generator.module.print_to_string().to_string()))
    }

    pub fn assembly(&self, form: Form) -> Result<String, Diagnostic> {
        let goal = Goal { form, ..Goal::LIBRARY_TEXT };
        let text = self.generate(goal, |generator, _| self.emit(generator, FileType::Assembly))?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// The pieces of a file, to be written end to end. Big constants among them are shared with the module.
    pub fn binary(&self, kind: Binary, evidence: Option<Vec<Bytes>>) -> Result<Vec<Bytes>, Diagnostic> {
        let form = if kind == Binary::Executable { Form::Executable } else { Form::Library };
        self.generate(Goal { form, data: Data::Detached, evidence }, |generator, generated| {
            generator.module.set_inline_assembly(&codegen::reserve_sections(&generated.constants));
            let object = codegen::fill_sections(self.emit(generator, FileType::Object)?, &generated.constants);
            session::timed(self.timer, "link", || match kind {
                Binary::Object => Ok(object),
                Binary::Static => codegen::archive(object, &generated.exports),
                Binary::Executable => Ok(vec![codegen::executable(&object)?]),
                Binary::Shared => Ok(vec![codegen::shared_library(&object, self.machine.target.arch)?]),
            })
        })
    }

    /// Compiles the entries into this process.
    pub fn load(&self) -> Result<Loaded, Diagnostic> {
        if !self.machine.is_host_architecture() {
            return Err(machine::unavailable(format!("this machine cannot run code for `{}`", self.machine.triple)));
        }
        self.generate(Goal { form: Form::Hosted, data: Data::Detached, evidence: None }, |generator, generated| {
            let object = self.emit(generator, FileType::Object)?;
            session::timed(self.timer, "load", || {
                let jit = Jit::load(&object, &generated.constants)?;
                let entries = self.module.entries().map(|(_, function, signature)| {
                    Ok((function.name.clone(), signature.clone(), jit.address(&hosted::symbol(&function.name))?))
                });
                let entries = entries.collect::<Result<_, Diagnostic>>()?;
                let finalizer = generated.finalizer.map(|name| jit.address(&name)).transpose()?;
                Ok(Loaded { entries, finalizer, _code: jit })
            })
        })
    }

    fn session<T>(&self, goal: Goal, work: impl FnOnce(&Session) -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        Session::open(self.sources, self.machine, goal, self.timer, work)
    }

    fn to_dialect<'c>(&self, session: &'c Session) -> Result<Module<'c>, Diagnostic> {
        let module = session.timed("write mind dialect", || dialect::write(session, self.module));
        session.verify(&module)?;
        Ok(module)
    }

    fn to_linalg<'c>(&self, session: &'c Session) -> Result<Module<'c>, Diagnostic> {
        let mut module = self.to_dialect(session)?;
        session.run(&mut module, "convert-mind-to-linalg")?;
        session.verify(&module)?;
        session.timed("cse, symbol-dce", || session.run(&mut module, "func.func(cse),symbol-dce"))?;
        Ok(module)
    }

    /// Hands the optimised LLVM IR to `finish`, once MLIR's memory is free again.
    fn generate<T>(
        &self,
        goal: Goal,
        finish: impl FnOnce(&Generator, Generated) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        let context = inkwell::context::Context::create();
        let (module, generated) = self.session(goal, |session| {
            let mut module = self.to_linalg(session)?;
            session.run(&mut module, "mind-generate-kernels")?;
            if cfg!(debug_assertions) {
                session.verify(&module)?;
            }
            let translated = session.timed("translate to LLVM IR", || ffi::translate(&module, &context));
            Ok((translated.ok_or_else(|| session.first_error())?, session.generated.take()))
        })?;
        let generator = Generator::new(module, self.machine);
        session::timed(self.timer, "optimize LLVM IR", || generator.optimize())?;
        finish(&generator, generated)
    }

    fn emit(&self, generator: &Generator, kind: FileType) -> Result<Vec<u8>, Diagnostic> {
        session::timed(self.timer, "generate machine code", || generator.emit(kind))
    }
}

fn print(module: &Module, locations: bool) -> String {
    ffi::print(module, &OperationPrintingFlags::new().enable_debug_info(locations, false))
}

/// Entries that have been compiled into this process.
pub struct Loaded {
    entries: Vec<(String, Signature, usize)>,
    finalizer: Option<usize>,
    _code: Jit,
}

impl Loaded {
    pub fn run(
        &self,
        entry: &str,
        inputs: &[Tensor],
        stdout: &mut (dyn Write + Send),
    ) -> Result<Vec<Tensor>, RunError> {
        let Some((_, signature, address)) = self.entries.iter().find(|(name, ..)| name == entry) else {
            return Err(RunError { code: Code::UNDEFINED_NAME, message: format!("there is no entry `{entry}`") });
        };
        // SAFETY: this is the entry's code, which stays loaded, and its signature.
        unsafe { hosted::call(*address as *const u8, signature, inputs, stdout) }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Some(address) = self.finalizer {
            // SAFETY: the finalizer takes nothing, and no call is in progress. It ends the threads that run this code.
            unsafe { std::mem::transmute::<usize, extern "C" fn()>(address)() }
        }
    }
}
