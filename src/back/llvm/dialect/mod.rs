//! Writes the low-level IR as the llvm dialect.

mod assembly;
mod expressions;
mod function;
mod globals;
mod packed;
mod parameters;
mod values;
mod variables;
mod wasm;
mod writer;

pub use globals::Detached;
pub use wasm::FUSED_FUNCTIONS;
pub use writer::Data;

use super::machine::Machine;
use crate::diagnostics::Diagnostic;
use crate::forms::lir::{self, Linkage};
use crate::mlir::ops::Cursor;
use melior::ir::{Attribute, Region};
use writer::Writer;

/// The most statements of a function that may be inlined. LLVM would inline any that is called once, and
/// so make one huge function of an entry and its kernels.
const MAX_INLINED: usize = 30;

/// Where functions are cut. A hot loop loses a few percent at each cut, so it may be longer than other code.
pub const LIMITS: lir::Limits = lir::Limits { once: 2500, repeated: 10_000, piece: 1200 };

/// Gives the constants that the module only declares.
pub fn write(at: Cursor, module: &lir::Module, machine: &Machine, data: Data) -> Result<Vec<Detached>, Diagnostic> {
    let no_unrolling = Attribute::parse(at.context, "#llvm.loop_annotation<unroll = <disable = true>>");
    let (no_unrolling, addresses) = (no_unrolling.expect("it is well formed"), <_>::default());
    let mut writer = Writer { at, module, machine, data, addresses, no_unrolling };
    if writer.is_wasm() {
        writer.addresses = writer.fixed_addresses();
    }
    let detached = writer.globals()?;
    module.functions.iter().for_each(|function| writer.function(function));
    if writer.is_wasm() {
        writer.wasm_helpers()
    } else {
        writer.helpers()
    }
    Ok(detached)
}

impl Writer<'_, '_> {
    fn function(&self, function: &lir::Function) {
        let params = parameters::Parameters::of(function, self.machine.arch());
        let result = function.result.map(|dtype| self.scalar_type(dtype));
        let op = self.declare(&function.name, function.linkage, &self.parameter_types(function, &params), result);
        if function.linkage == Linkage::Imported {
            let origin = self.is_wasm().then(|| self.import_attributes(&function.name)).flatten();
            return op.optional("passthrough", origin).regions([Region::new()]).append();
        }
        // `cold` tells the code generator to spend little time on it.
        let flags: &[&str] = if function.cold { &["cold"] } else { &[] };
        op.attr("passthrough", self.attributes(flags, Some(function).filter(|function| !function.baseline)))
            .flag("no_inline", function.cold || function.size() > MAX_INLINED)
            .optional("arg_attrs", self.parameter_attributes(&params))
            .regions([function::body(self, function, &params)])
            .append();
    }
}
