//! Runs entries in this process.

use super::target::{HOST, unavailable};
use super::{Backend, Machine, Result, Session, llvm, memory, native_code};
use crate::back::native;
use crate::cpu::runtime::{Form, hosted};
use crate::diagnostics::{Diagnostic, RunError, Sources, Span};
use crate::forms::structured::Places;
use crate::interp;
use crate::ir::{IRModule, Tensor};
use std::io::Write;

/// A module together with the code that was made from it.
pub struct Loaded {
    module: IRModule,
    sources: Sources,
    code: Code,
}

enum Code {
    Interp,
    Native(native::Loaded),
    Llvm(llvm::Loaded),
}

impl Session<'_> {
    pub fn load_code(&mut self, module: IRModule, machine: &Machine) -> Result<Loaded> {
        if machine.target != HOST && !machine.target.starts_with(std::env::consts::ARCH) {
            let error = unavailable(format!("code for `{}` cannot run on this machine", machine.target));
            return Err(error.help("build an executable, without `run`").into());
        }
        let code = self.stage("generate code", |session| -> Result<Code> {
            Ok(match machine.runner()? {
                Backend::Interp => Code::Interp,
                Backend::Native => {
                    let places = (&session.sources, Places::Reported);
                    let goal = (Form::Hosted, &machine.native_versions(native::host())?);
                    Code::Native(native::load(&native_code(session.listener, &module, places, goal, None)?)?)
                }
                Backend::Llvm => Code::Llvm(llvm::load(session, &module, machine)?),
            })
        })?;
        Ok(Loaded { module, sources: self.sources.clone(), code })
    }
}

impl Loaded {
    pub fn is_interpreted(&self) -> bool {
        matches!(self.code, Code::Interp)
    }

    /// The module has an entry of this name. The interpreter needs [a large stack](super::with_large_stack).
    pub fn call(&self, entry: &str, inputs: &[Tensor], stdout: &mut (dyn Write + Send)) -> Result<Vec<Tensor>> {
        self.call_in_place(entry, inputs.to_vec(), stdout)
    }

    /// Machine code may write its results over the inputs whose elements nothing else shares.
    pub fn call_in_place(
        &self,
        entry: &str,
        inputs: Vec<Tensor>,
        stdout: &mut (dyn Write + Send),
    ) -> Result<Vec<Tensor>> {
        let found = self.module.entries().find(|(_, function, _)| function.name == entry);
        let (id, _, signature) = found.expect("callers name an entry");
        let outcome = memory::running_program(|| match &self.code {
            Code::Interp => interp::run(&self.module, id, &inputs, stdout),
            Code::Llvm(code) => code.run(entry, inputs, stdout),
            Code::Native(code) => {
                let address = code.address(&hosted::symbol(entry)).expect("hosted code exports every entry");
                // SAFETY: `code` is the hosted form of `module`, whose entry this signature describes.
                unsafe { hosted::call(address, signature, inputs, stdout) }
            }
        });
        outcome.map_err(|error| self.diagnose(error).into())
    }

    /// Only the start of the span counts, since MLIR's locations keep no more of it.
    fn diagnose(&self, error: RunError) -> Diagnostic {
        let RunError { code, message, span, function } = error;
        let unlocated = Diagnostic::error(code, Span::NONE, message.trim_end());
        match function {
            _ if self.sources.locate(span).is_some() => unlocated.at(Span { end: span.start, ..span }),
            Some(function) => unlocated.note(format!("in function `{function}`")),
            None => unlocated,
        }
    }
}
