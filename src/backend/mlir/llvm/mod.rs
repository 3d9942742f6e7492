//! Writes the low-level IR as the llvm dialect.

mod assembly;
mod expressions;
mod function;
mod globals;
mod variables;

pub use globals::Detached;

use super::ffi;
use super::machine::Machine;
use super::ops::{Cursor, List, NewOp, Symbol, ToAttribute, Value};
use super::types::Style;
use crate::diagnostics::Diagnostic;
use crate::ir::DType;
use crate::lir::{self, Linkage};
use melior::dialect::llvm::r#type as llvm_type;
use melior::ir::{Attribute, Region, Type};
use mlir_sys::{
    MlirLLVMLinkage_MlirLLVMLinkageExternal as EXTERNAL, MlirLLVMLinkage_MlirLLVMLinkageInternal as INTERNAL,
};

/// The most statements of a function that may be inlined. LLVM would inline any that is called once, and
/// so make one huge function of an entry and its kernels.
const MAX_INLINED: usize = 30;

/// The most statements of a function that is optimised. LLVM's time grows faster than a function does.
const MAX_OPTIMIZED: usize = 10_000;

/// Where constants of more than a few bytes go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Data {
    /// Into the module, which is then complete.
    Inline,
    /// The module only declares them, so that neither MLIR nor LLVM copies them.
    Detached,
}

/// Gives the constants that the module only declares.
pub fn write(at: Cursor, module: &lir::Module, machine: &Machine, data: Data) -> Result<Vec<Detached>, Diagnostic> {
    let writer = Writer { at, module, machine, data };
    let detached = writer.globals()?;
    module.functions.iter().for_each(|function| writer.function(function));
    writer.helpers();
    Ok(detached)
}

struct Writer<'c, 'm> {
    at: Cursor<'c>,
    module: &'m lir::Module,
    machine: &'m Machine,
    data: Data,
}

impl<'c> Writer<'c, '_> {
    fn pointer_type(&self) -> Type<'c> {
        llvm_type::pointer(self.at.context, 0)
    }

    fn address_of(&self, at: Cursor<'c>, symbol: &str) -> Value<'c> {
        at.op("llvm.mlir.addressof", &[]).attr("global_name", Symbol(symbol)).value(self.pointer_type())
    }

    fn scalar_type(&self, dtype: DType) -> Type<'c> {
        Style::Upstream.element(self.at.context, dtype)
    }

    fn function(&self, function: &lir::Function) {
        let params = Vec::from_iter(function.vars[..function.param_count].iter().map(|ty| self.scalar_type(ty.dtype)));
        let result = function.result.map(|dtype| self.scalar_type(dtype));
        let op = self.declare(&function.name, function.linkage, &params, result);
        if function.linkage == Linkage::Imported {
            return op.regions([Region::new()]).append();
        }
        // `cold` tells the code generator to spend little time on it.
        let mut size = 0;
        lir::walk(&function.body, &mut |_| size += 1);
        let is_cold = function.cold || size > MAX_OPTIMIZED;
        let flags: &[&str] = if is_cold { &["cold"] } else { &[] };
        op.attr("passthrough", self.attributes(flags, function.baseline))
            .flag("no_inline", is_cold || size > MAX_INLINED)
            .regions([function::body(self, function, &params)])
            .append();
    }

    fn declare(&self, name: &str, linkage: Linkage, params: &[Type<'c>], result: Option<Type<'c>>) -> NewOp<'c> {
        let ty = llvm_type::function(result.unwrap_or(llvm_type::void(self.at.context)), params, false);
        let visible = if linkage == Linkage::Internal { INTERNAL } else { EXTERNAL };
        (self.at.op("llvm.func", &[]).attr("sym_name", name).attr("function_type", ty))
            .attr("linkage", ffi::linkage_attribute(self.at.context, visible))
            .flag("dso_local", linkage != Linkage::Imported)
            .flag("no_unwind", true)
    }

    /// LLVM's attributes for a function. `no-builtins` keeps it from inventing calls of the C library.
    fn attributes(&self, flags: &[&str], baseline: bool) -> Attribute<'c> {
        let context = self.at.context;
        let flags = flags.iter().chain(&["no-builtins"]).map(|flag| flag.to_attribute(context));
        let pairs = self.machine.function_attributes(baseline).into_iter().chain([("probe-stack", "inline-asm")]);
        List(flags.chain(pairs.map(|(key, value)| List([key, value]).to_attribute(context)))).to_attribute(context)
    }
}
