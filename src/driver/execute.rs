//! Runs entries in this process.

use super::target::{HOST, unavailable};
use super::{Backend, Machine, Result, Session, llvm};
use crate::backend::{RunError, interp, native};
use crate::diagnostics::{Diagnostic, Sources, Span};
use crate::ir::{IRModule, Tensor};
use crate::runtime::{Form, hosted};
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
                    Code::Native(native::load(&native::compile(&module, &session.sources, Form::Hosted, None)?)?)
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
        let found = self.module.entries().find(|(_, function, _)| function.name == entry);
        let (id, _, signature) = found.expect("callers name an entry");
        let outcome = match &self.code {
            Code::Interp => interp::run(&self.module, id, inputs, &self.sources, stdout),
            Code::Llvm(code) => code.run(entry, inputs, stdout),
            Code::Native(code) => {
                let address = code.address(&hosted::symbol(entry)).expect("hosted code exports every entry");
                // SAFETY: `code` is the hosted form of `module`, whose entry this signature describes.
                unsafe { hosted::call(address, signature, inputs, stdout) }
            }
        };
        outcome.map_err(|error| self.diagnose(&error).into())
    }

    /// Compiled code can only spell its place out, as a line `--> file:line:column`. Here that becomes a span again.
    fn diagnose(&self, error: &RunError) -> Diagnostic {
        let at = |span, message: &str| Diagnostic::error(error.code, span, message);
        let Some((message, place)) = error.message.split_once(" --> ").filter(|(message, _)| message.contains('\n'))
        else {
            return at(Span::NONE, &error.message);
        };
        let span = || {
            let (rest, column) = place.lines().next()?.rsplit_once(':')?;
            let (file, line) = rest.rsplit_once(':')?;
            self.sources.span_at(file, line.parse().ok()?, column.parse().ok()?)
        };
        span().map_or_else(|| at(Span::NONE, message.trim_end()).note(place), |span| at(span, message.trim_end()))
    }
}
