//! Takes a module through the mind dialect, linalg, the llvm dialect and LLVM IR to machine code.

use super::stages::{Generated, Goal, Stages};
use crate::back::llvm::codegen::{self, Binary, Generator, Jit};
use crate::back::llvm::dialect::Data;
use crate::back::llvm::{Machine, Pieces, exports};
use crate::cpu::runtime::{Form, hosted, javascript};
use crate::diagnostics::{Code, Diagnostic, RunError, Sources};
use crate::driver::stages::Watch;
use crate::driver::target::unavailable;
use crate::forms::structured::Places;
use crate::forms::symbols::Names;
use crate::ir::{IRModule, Signature, Tensor};
use crate::mlir::{self, Session, dialect, ffi, linalg, session};
use crate::target::Arch;
use bytes::Bytes;
use inkwell::targets::FileType;
use melior::ir::Module;
use melior::ir::operation::OperationPrintingFlags;
use std::io::Write;

/// One compilation of a verified module.
pub struct Compiler<'a> {
    pub module: &'a IRModule,
    pub sources: &'a Sources,
    pub machine: &'a Machine,
    pub watch: Watch<'a>,
}

/// What a binary holds besides its code.
pub struct Packaging<'a> {
    pub evidence: Vec<Bytes>,
    pub names: Names<'a>,
}

impl Compiler<'_> {
    /// The text of the mind dialect.
    pub fn dialect(&self, locations: bool) -> Result<String, Diagnostic> {
        self.session(&Stages::new(self.machine, Goal::LIBRARY_TEXT, self.watch), |session| {
            Ok(print(&self.to_dialect(session)?, locations))
        })
    }

    /// The text in upstream dialects, on tensors.
    pub fn linalg(&self, locations: bool) -> Result<String, Diagnostic> {
        self.session(&Stages::new(self.machine, Goal::LIBRARY_TEXT, self.watch), |session| {
            Ok(print(&self.to_linalg(session)?, locations))
        })
    }

    /// Optimised LLVM IR.
    pub fn llvm_ir(&self, names: Names) -> Result<String, Diagnostic> {
        self.text(names, |generator| Ok(generator.module.print_to_string().to_string()))
    }

    pub fn assembly(&self, names: Names) -> Result<String, Diagnostic> {
        let text = self.text(names, |generator| self.emit(generator, FileType::Assembly))?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    fn text<T>(&self, names: Names, finish: impl FnOnce(&Generator) -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        self.generate(Goal::LIBRARY_TEXT, |generator, mut generated| {
            exports::rename(&generator.module, &mut generated.exports, names)?;
            finish(generator)
        })
    }

    /// Big constants among the pieces are shared with the module.
    pub fn binary(&self, kind: Binary, packaging: Option<Packaging>) -> Result<Pieces, Diagnostic> {
        let form = if kind == Binary::Executable { Form::Executable } else { Form::Library };
        let (evidence, names) = packaging.map(|packaging| (packaging.evidence, packaging.names)).unzip();
        let (arch, names) = (self.machine.arch(), names.unwrap_or_default());
        self.generate(Goal { form, data: Data::Detached, places: Places::Spelled, evidence }, |generator, generated| {
            if arch == Arch::Wasm32 {
                let (object, entries) = (self.emit(generator, FileType::Object)?, javascript::entries(self.module));
                return session::timed(self.watch.timer, "link", || {
                    codegen::wasm_module(object, &generated.constants, &entries)
                });
            }
            let mut exports = generated.exports;
            exports::rename(&generator.module, &mut exports, names)?;
            let entries = self.module.entries().map(|(_, function, _)| function.name.as_str());
            let markers = exports::Markers::new(entries, names);
            let sections = codegen::reserve_sections(&generated.constants, arch, kind);
            generator.module.set_inline_assembly(&(sections + &markers.assembly()));
            let object =
                codegen::fill_sections(self.emit(generator, FileType::Object)?, &generated.constants, arch, kind);
            session::timed(self.watch.timer, "link", || match kind {
                Binary::Object => Ok(object),
                Binary::Static => codegen::archive(object, &[exports, markers.defined].concat()),
                Binary::Executable => codegen::executable(&object),
                Binary::Shared => codegen::shared_library(&object, arch),
            })
        })
    }

    /// Compiles the entries into this process.
    pub fn load(&self) -> Result<Loaded, Diagnostic> {
        if !self.machine.is_host_architecture() {
            return Err(unavailable(format!("this machine cannot run code for `{}`", self.machine.triple)));
        }
        let goal = Goal { form: Form::Hosted, data: Data::Detached, places: Places::Reported, evidence: None };
        self.generate(goal, |generator, generated| {
            let object = self.emit(generator, FileType::Object)?;
            session::timed(self.watch.timer, "load", || {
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

    fn session<T>(
        &self,
        stages: &Stages,
        work: impl FnOnce(&Session) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        mlir::open(self.sources, Some(stages), self.watch.timer, work)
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
        session.timed("cse, symbol-dce", || linalg::clean_up(session, &mut module))?;
        Ok(module)
    }

    /// Hands the optimised LLVM IR to `finish`, once MLIR's memory is free again.
    fn generate<T>(
        &self,
        goal: Goal,
        finish: impl FnOnce(&Generator, Generated) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        let context = inkwell::context::Context::create();
        let stages = Stages::new(self.machine, goal, self.watch);
        let module = self.session(&stages, |session| {
            let mut module = self.to_linalg(session)?;
            session.run(&mut module, "mind-generate-kernels")?;
            if cfg!(debug_assertions) {
                session.verify(&module)?;
            }
            let translated = session.timed("translate to LLVM IR", || ffi::translate(&module, &context));
            translated.ok_or_else(|| session.first_error())
        })?;
        let generator = Generator::new(module, self.machine);
        session::timed(self.watch.timer, "optimize LLVM IR", || generator.optimize())?;
        finish(&generator, stages.generated.take())
    }

    fn emit(&self, generator: &Generator, kind: FileType) -> Result<Vec<u8>, Diagnostic> {
        session::timed(self.watch.timer, "generate machine code", || generator.emit(kind))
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
        inputs: Vec<Tensor>,
        stdout: &mut (dyn Write + Send),
    ) -> Result<Vec<Tensor>, RunError> {
        let Some((_, signature, address)) = self.entries.iter().find(|(name, ..)| name == entry) else {
            return Err(RunError::new(Code::UNDEFINED_NAME, format!("there is no entry `{entry}`")));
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
