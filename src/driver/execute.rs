//! Runs entries in this process.

use super::target::{HOST, unavailable};
use super::{Backend, Machine, Result, Session, llvm};
use crate::backend::{RunError, interp, native};
use crate::diagnostics::Sources;
use crate::ir::{IRModule, Tensor};
use crate::runtime::{Form, hosted};
use std::io::Write;

/// A module together with the code that was made from it.
pub struct Loaded {
    module: IRModule,
    code: Code,
}

enum Code {
    Interp(Sources),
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
                Backend::Interp => Code::Interp(session.sources.clone()),
                Backend::Native => {
                    Code::Native(native::load(&native::compile(&module, &session.sources, Form::Hosted, None)?)?)
                }
                Backend::Llvm => Code::Llvm(llvm::load(session, &module, machine)?),
            })
        })?;
        Ok(Loaded { module, code })
    }
}

impl Loaded {
    pub fn is_interpreted(&self) -> bool {
        matches!(self.code, Code::Interp(_))
    }

    /// The module has an entry of this name. The interpreter needs [a large stack](super::with_large_stack).
    pub fn call(
        &self,
        entry: &str,
        inputs: &[Tensor],
        stdout: &mut (dyn Write + Send),
    ) -> std::result::Result<Vec<Tensor>, RunError> {
        let found = self.module.entries().find(|(_, function, _)| function.name == entry);
        let (id, _, signature) = found.expect("callers name an entry");
        match &self.code {
            Code::Interp(sources) => interp::run(&self.module, id, inputs, sources, stdout),
            Code::Llvm(code) => code.run(entry, inputs, stdout),
            Code::Native(code) => {
                let address = code.address(&hosted::symbol(entry)).expect("hosted code exports every entry");
                // SAFETY: `code` is the hosted form of `module`, whose entry this signature describes.
                unsafe { hosted::call(address, signature, inputs, stdout) }
            }
        }
    }
}
