//! A C function of thousands of parameters takes those on the stack as one block, and reads each where it lies. LLVM
//! would load them all at once. Both architectures give each scalar beyond the registers a word, in order.

use super::writer::Writer;
use crate::forms::lir::{Function, Linkage, Var};
use crate::mlir::ops::{List, ToAttribute};
use crate::target::Arch;
use melior::dialect::llvm::r#type as llvm_type;
use melior::ir::attribute::DictionaryAttribute;
use melior::ir::{Attribute, Identifier, Type};

const MAX_SEPARATE: usize = 64;
const FLOAT_REGISTERS: usize = 8;

pub struct Parameters {
    pub separate: Vec<Var>,
    pub in_block: Vec<Var>,
}

impl Parameters {
    /// Only the outside calls an exported function.
    pub fn of(function: &Function, arch: Arch) -> Parameters {
        let has_block = function.linkage == Linkage::Exported && function.param_count > MAX_SEPARATE;
        let mut registers = [if arch == Arch::X86_64 { 6 } else { 8 }, FLOAT_REGISTERS];
        let (separate, in_block) = (0..function.param_count as u32).map(Var).partition(|param| {
            let left = &mut registers[usize::from(function.vars[param.index()].dtype.is_float())];
            std::mem::replace(left, left.saturating_sub(1)) > 0 || !has_block
        });
        Parameters { separate, in_block }
    }
}

impl<'c> Writer<'c, '_> {
    /// With the block's address last, if there is one.
    pub(super) fn parameter_types(&self, function: &Function, params: &Parameters) -> Vec<Type<'c>> {
        let separate = params.separate.iter().map(|param| self.scalar_type(function.vars[param.index()].dtype));
        separate.chain(params.in_block.first().map(|_| self.pointer_type())).collect()
    }

    pub(super) fn parameter_attributes(&self, params: &Parameters) -> Option<Attribute<'c>> {
        params.in_block.first()?;
        let context = self.at.context;
        let words = llvm_type::array(self.at.integer_type(64), params.in_block.len() as u32);
        let block = [(Identifier::new(context, "llvm.byval"), words.to_attribute(context))];
        let each = params.separate.iter().map(|_| &[][..]).chain([&block[..]]);
        Some(List(each.map(|named| Attribute::from(DictionaryAttribute::new(context, named)))).to_attribute(context))
    }
}
