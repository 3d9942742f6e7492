//! Optimises LLVM IR, and turns it into machine code.

use crate::back::llvm::machine::Machine;
use crate::diagnostics::Diagnostic;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{FileType, TargetMachine};

/// Turns variables into values, which also pays in functions that get nothing else.
const CLEAN_UP: &str = "globaldce,function(mem2reg,simplifycfg,early-cse)";

/// The code arrives tiled and vectorised. No pass here reorders or contracts arithmetic, or makes a call of a loop.
const OPTIMIZE: &str = "cgscc(inline),globaldce,function(\
    instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),loop(loop-unroll-full),\
    early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,adce)";

pub struct Generator<'l> {
    pub module: Module<'l>,
    machine: TargetMachine,
}

impl<'l> Generator<'l> {
    pub fn new(module: Module<'l>, machine: &Machine) -> Generator<'l> {
        let machine = machine.code_generator();
        module.set_name("mind");
        module.set_source_file_name("mind");
        module.set_triple(&machine.get_triple());
        module.set_data_layout(&machine.get_target_data().get_data_layout());
        Generator { module, machine }
    }

    pub fn optimize(&self) -> Result<(), Diagnostic> {
        self.run(CLEAN_UP)?;
        // `optnone` skips the passes and selects instructions the quick way. Calls of a `cold` function would
        // make the loops around them seem cold too.
        let [cold, optnone] = ["cold", "optnone"].map(Attribute::get_named_enum_kind_id);
        for function in self.module.get_functions() {
            if function.get_enum_attribute(AttributeLoc::Function, cold).is_some() {
                function.remove_enum_attribute(AttributeLoc::Function, cold);
                let optnone = self.module.get_context().create_enum_attribute(optnone, 0);
                function.add_attribute(AttributeLoc::Function, optnone);
            }
        }
        self.run(OPTIMIZE)
    }

    pub fn emit(&self, kind: FileType) -> Result<Vec<u8>, Diagnostic> {
        let buffer = self.machine.write_to_memory_buffer(&self.module, kind).map_err(failure)?;
        Ok(buffer.as_slice().to_vec())
    }

    fn run(&self, passes: &str) -> Result<(), Diagnostic> {
        self.module.run_passes(passes, &self.machine, PassBuilderOptions::create()).map_err(failure)
    }
}

pub(super) fn failure(message: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::plain(format!("LLVM failed: {message}"))
}
