//! What the upstream dialects call each scalar operation. `llvm` and `arith` differ only in their names.

use super::constants::write_scalar;
use super::ops::{Cursor, Value};
use super::types::Style;
use crate::ir::{Compare, DType, Number, Scalar};
use crate::numerics::Prim;
use melior::ir::{Type, ValueLike};

/// The names of one op, on tensors and in the llvm dialect.
pub type Names = (&'static str, &'static str);

/// The op that is this operation on operands of this type, if one op is.
pub fn names(prim: Prim, dtype: DType) -> Option<Names> {
    let float = dtype.is_float();
    let signed = dtype.number() == Number::Signed;
    Some(match prim {
        Prim::Add if float => ("arith.addf", "llvm.fadd"),
        Prim::Sub if float => ("arith.subf", "llvm.fsub"),
        Prim::Mul if float => ("arith.mulf", "llvm.fmul"),
        Prim::Div if float => ("arith.divf", "llvm.fdiv"),
        Prim::Add => ("arith.addi", "llvm.add"),
        Prim::Sub => ("arith.subi", "llvm.sub"),
        Prim::Mul => ("arith.muli", "llvm.mul"),
        Prim::Div if signed => ("arith.divsi", "llvm.sdiv"),
        Prim::Div => ("arith.divui", "llvm.udiv"),
        Prim::Rem if signed => ("arith.remsi", "llvm.srem"),
        Prim::Rem => ("arith.remui", "llvm.urem"),
        Prim::Neg => ("arith.negf", "llvm.fneg"),
        Prim::Abs => ("math.absf", "llvm.intr.fabs"),
        Prim::Sqrt => ("math.sqrt", "llvm.intr.sqrt"),
        Prim::Round => ("math.roundeven", "llvm.intr.roundeven"),
        Prim::Fma => ("math.fma", "llvm.intr.fma"),
        Prim::Greater | Prim::Lesser if float => return None,
        Prim::Greater if signed => ("arith.maxsi", "llvm.intr.smax"),
        Prim::Greater => ("arith.maxui", "llvm.intr.umax"),
        Prim::Lesser if signed => ("arith.minsi", "llvm.intr.smin"),
        Prim::Lesser => ("arith.minui", "llvm.intr.umin"),
        Prim::And => ("arith.andi", "llvm.and"),
        Prim::Or => ("arith.ori", "llvm.or"),
        Prim::Xor => ("arith.xori", "llvm.xor"),
        Prim::Shl => ("arith.shli", "llvm.shl"),
        Prim::Shr if signed => ("arith.shrsi", "llvm.ashr"),
        Prim::Shr | Prim::ShrLogical => ("arith.shrui", "llvm.lshr"),
        Prim::Compare(_) if float => ("arith.cmpf", "llvm.fcmp"),
        Prim::Compare(_) => ("arith.cmpi", "llvm.icmp"),
        Prim::Select => ("arith.select", "llvm.select"),
        Prim::Bitcast(_) => ("arith.bitcast", "llvm.bitcast"),
        Prim::Convert(to) => return conversion(dtype, to),
    })
}

fn conversion(from: DType, to: DType) -> Option<Names> {
    let signed = from.number() == Number::Signed;
    Some(match (from.is_float(), to) {
        _ if from == to => return None,
        (_, DType::Bool) => return None,
        (true, _) if to.is_float() && to.size() > from.size() => ("arith.extf", "llvm.fpext"),
        (true, _) if to.is_float() => ("arith.truncf", "llvm.fptrunc"),
        (true, DType::I32 | DType::I64) => ("arith.fptosi", "llvm.fptosi"),
        (true, _) => return None,
        _ if to.is_float() && signed => ("arith.sitofp", "llvm.sitofp"),
        _ if to.is_float() => ("arith.uitofp", "llvm.uitofp"),
        _ if to.size() == from.size() && from != DType::Bool => ("arith.bitcast", "llvm.bitcast"),
        _ if to.size() < from.size() => ("arith.trunci", "llvm.trunc"),
        _ if signed => ("arith.extsi", "llvm.sext"),
        _ => ("arith.extui", "llvm.zext"),
    })
}

/// The number of a comparison's predicate, which is the same in both dialects.
pub fn predicate(relation: Compare, dtype: DType) -> i64 {
    let (float, signed, unsigned) = match relation {
        Compare::Eq => (1, 0, 0),
        Compare::Ne => (13, 1, 1),
        Compare::Lt => (4, 2, 6),
        Compare::Le => (5, 3, 7),
        Compare::Gt => (2, 4, 8),
        Compare::Ge => (3, 5, 9),
    };
    match dtype.number() {
        Number::Float => float,
        Number::Signed => signed,
        Number::Unsigned | Number::Truth => unsigned,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Tensors,
    Llvm,
}

/// Writes operations on scalars, or on vectors of so many lanes. It folds nothing.
#[derive(Clone, Copy)]
pub struct ScalarWriter<'c> {
    pub at: Cursor<'c>,
    pub level: Level,
    pub lanes: u8,
}

impl<'c> ScalarWriter<'c> {
    /// LLVM is given a 16-bit float as its bits, so that it has no say in how one is passed, computed with or rounded.
    fn held_as(self, dtype: DType) -> DType {
        if self.level == Level::Llvm && dtype.is_half() { DType::U16 } else { dtype }
    }

    pub fn ty(self, dtype: DType) -> Type<'c> {
        self.vector_of(self.held_as(dtype))
    }

    fn vector_of(self, dtype: DType) -> Type<'c> {
        let element = Style::Upstream.element(self.at.context, dtype);
        if self.lanes == 1 { element } else { Type::vector(&[self.lanes.into()], element) }
    }

    pub fn constant(self, value: Scalar) -> Value<'c> {
        let value = Scalar { dtype: self.held_as(value.dtype), ..value };
        let (ty, mut attribute) = (self.ty(value.dtype), write_scalar(self.at.context, value));
        if self.lanes > 1 {
            attribute = melior::ir::attribute::DenseElementsAttribute::splat(ty, attribute).into();
        }
        self.at.op(self.pick(("arith.constant", "llvm.mlir.constant")), &[]).attr("value", attribute).value(ty)
    }

    /// `dtype` is the type of the last operand.
    pub fn prim(self, prim: Prim, dtype: DType, args: &[Value<'c>]) -> Value<'c> {
        if let (Prim::Convert(to), Level::Llvm) = (prim, self.level)
            && to.is_half() != dtype.is_half()
        {
            return if to.is_half() { self.to_half(to, args[0]) } else { self.widened(dtype, args[0]) };
        }
        let Some(names) = names(prim, dtype) else { return self.compose(prim, dtype, args) };
        let predicate = if let Prim::Compare(relation) = prim { Some(predicate(relation, dtype)) } else { None };
        let ty = self.ty(prim.result_dtype(dtype));
        let result = self.at.op(self.pick(names), args).optional("predicate", predicate).value(ty);
        // Out of range the result is poison, which would spread through a mask that is meant to discard it.
        if self.pick(names) == "llvm.fptosi" {
            self.at.op("llvm.freeze", &[result]).value(result.r#type())
        } else {
            result
        }
    }

    fn with_word(self, prim: Prim, value: Value<'c>, constant: u32) -> Value<'c> {
        self.prim(prim, DType::U32, &[value, self.constant(constant.into())])
    }

    fn widened(self, from: DType, bits: Value<'c>) -> Value<'c> {
        if from == DType::F16 {
            let half = self.at.op("llvm.bitcast", &[bits]).value(self.vector_of(from));
            return self.at.op("llvm.fpext", &[half]).value(self.ty(DType::F32));
        }
        let word = self.prim(Prim::Convert(DType::U32), DType::U16, &[bits]);
        self.prim(Prim::Bitcast(DType::F32), DType::U32, &[self.with_word(Prim::Shl, word, 16)])
    }

    fn to_half(self, to: DType, single: Value<'c>) -> Value<'c> {
        if to == DType::F16 {
            let half = self.at.op("llvm.fptrunc", &[single]).value(self.vector_of(to));
            return self.at.op("llvm.bitcast", &[half]).value(self.ty(to));
        }
        let word = self.prim(Prim::Bitcast(DType::U32), DType::F32, &[single]);
        let is_odd = self.with_word(Prim::And, self.with_word(Prim::Shr, word, 16), 1);
        let sum = self.prim(Prim::Add, DType::U32, &[self.with_word(Prim::Add, word, 0x7fff), is_odd]);
        let is_nan = self.prim(Prim::Compare(Compare::Ne), DType::F32, &[single, single]);
        let kept = self.prim(Prim::Select, DType::U32, &[is_nan, self.constant(u32::MAX.into()), sum]);
        self.prim(Prim::Convert(DType::U16), DType::U32, &[self.with_word(Prim::Shr, kept, 16)])
    }

    fn compose(self, prim: Prim, dtype: DType, args: &[Value<'c>]) -> Value<'c> {
        match prim {
            Prim::Convert(to) if to == dtype => args[0],
            Prim::Convert(DType::Bool) => {
                self.prim(Prim::Compare(Compare::Ne), dtype, &[args[0], self.constant(Scalar::int(dtype, 0))])
            }
            Prim::Convert(_) => self.prim(prim, DType::I64, &[self.prim(Prim::Convert(DType::I64), dtype, args)]),
            _ => {
                let relation = if prim == Prim::Greater { Compare::Gt } else { Compare::Lt };
                self.prim(Prim::Select, dtype, &[self.prim(Prim::Compare(relation), dtype, args), args[0], args[1]])
            }
        }
    }

    fn pick(self, names: Names) -> &'static str {
        if self.level == Level::Tensors { names.0 } else { names.1 }
    }
}
