//! What all parts of a module are written with.

use crate::back::llvm::machine::Machine;
use crate::forms::lir::{self, Linkage};
use crate::ir::DType;
use crate::mlir::ffi;
use crate::mlir::ops::{Cursor, List, NewOp, Symbol, ToAttribute, Value};
use crate::mlir::scalar::{Level, ScalarWriter};
use crate::target::Arch;
use melior::dialect::llvm::r#type as llvm_type;
use melior::ir::{Attribute, Type};
pub use mlir_sys::{
    MlirLLVMLinkage_MlirLLVMLinkageExternal as EXTERNAL, MlirLLVMLinkage_MlirLLVMLinkageInternal as INTERNAL,
};
use rustc_hash::FxHashMap;

/// Where constants of more than a few bytes go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Data {
    /// Into the module, which is then complete.
    Inline,
    /// The module only declares them, so that neither MLIR nor LLVM copies them.
    Detached,
}

pub struct Writer<'c, 'm> {
    pub at: Cursor<'c>,
    pub module: &'m lir::Module,
    pub machine: &'m Machine,
    pub data: Data,
    /// In WebAssembly, where each detached constant lies.
    pub addresses: FxHashMap<lir::GlobalRef, u64>,
    pub no_unrolling: Attribute<'c>,
}

impl<'c> Writer<'c, '_> {
    pub fn is_wasm(&self) -> bool {
        self.machine.arch() == Arch::Wasm32
    }

    pub fn pointer_type(&self) -> Type<'c> {
        llvm_type::pointer(self.at.context, 0)
    }

    pub fn address_of(&self, at: Cursor<'c>, symbol: &str) -> Value<'c> {
        at.op("llvm.mlir.addressof", &[]).attr("global_name", Symbol(symbol)).value(self.pointer_type())
    }

    pub fn scalar_type(&self, dtype: DType) -> Type<'c> {
        ScalarWriter { at: self.at, level: Level::Llvm, lanes: 1 }.ty(dtype)
    }

    pub fn declare(&self, name: &str, linkage: Linkage, params: &[Type<'c>], result: Option<Type<'c>>) -> NewOp<'c> {
        let ty = llvm_type::function(result.unwrap_or(llvm_type::void(self.at.context)), params, false);
        let visible = if linkage == Linkage::Internal { INTERNAL } else { EXTERNAL };
        (self.at.op("llvm.func", &[]).attr("sym_name", name).attr("function_type", ty))
            .attr("linkage", ffi::linkage_attribute(self.at.context, visible))
            .flag("dso_local", linkage != Linkage::Imported)
            .flag("no_unwind", true)
    }

    /// LLVM's attributes for a function. `no-builtins` keeps it from inventing calls of the C library.
    /// Without a `function`, they allow only the instructions of the architecture's first version.
    pub fn attributes(&self, flags: &[&str], function: Option<&lir::Function>) -> Attribute<'c> {
        let context = self.at.context;
        let flags = flags.iter().chain(&["no-builtins"]).map(|flag| flag.to_attribute(context));
        let own = self.machine.function_attributes(function);
        let pairs = own.iter().map(|(key, value)| (*key, &**value));
        List(flags.chain(pairs.map(|(key, value)| List([key, value]).to_attribute(context)))).to_attribute(context)
    }
}
