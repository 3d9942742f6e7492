//! MLIR's types and constants, as far as the IR can hold them.

use super::field::{Emitter, Field, Raised, storage};
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{DType, Extent, Number, Op, Scalar, Size, Symbolic, Tensor, Type};
use crate::mlir::ops::{self, Value};
use crate::mlir::types::{Style, split_tensor};
use crate::mlir::{Session, constants};
use melior::ir::r#type::IntegerType;
use melior::ir::{self as mlir, Attribute, AttributeLike, TypeLike, ValueLike};

/// An error about the op in hand.
pub fn refuse<T>(message: impl Into<String>) -> Raised<T> {
    Err(Diagnostic::error(Code::UNSUPPORTED, Span::NONE, message))
}

/// The type of a scalar or of a tensor.
#[derive(Clone, PartialEq)]
pub struct Declared {
    /// What the elements are kept in.
    pub dtype: DType,
    pub bits: u32,
    /// Only the callers of an entry can tell.
    pub is_unsigned: bool,
    pub shape: Vec<Extent>,
}

impl Declared {
    pub fn read(ty: mlir::Type) -> Raised<Declared> {
        let read = || {
            let (element, shape) = if ty.is_ranked_tensor() { split_tensor(ty)? } else { (ty, Vec::new()) };
            let Ok(integer) = IntegerType::try_from(element) else {
                let dtype = Style::Upstream.read_element(element)?;
                return Some(Declared { dtype, bits: 8 * dtype.size() as u32, is_unsigned: false, shape });
            };
            let bits = Some(integer.width()).filter(|bits| (1..=64).contains(bits))?;
            Some(Declared { dtype: storage(bits), bits, is_unsigned: integer.is_unsigned(), shape })
        };
        read().map_or_else(|| refuse(format!("the type `{ty}` is not supported")), Ok)
    }

    pub fn of(value: Value) -> Raised<Declared> {
        Declared::read(value.r#type())
    }

    pub fn ty(&self) -> Type {
        Type::new(self.dtype, &*self.shape)
    }

    /// As a parameter or a result: in the narrowest type that has all of its numbers.
    pub fn port(&self) -> Type {
        let number = if self.is_unsigned { Number::Unsigned } else { Number::Signed };
        let integer = DType::integer(number, self.bits.div_ceil(8).next_power_of_two() as usize);
        Type::new(integer.filter(|_| self.dtype.is_integer()).unwrap_or(self.dtype), &*self.shape)
    }

    pub fn widened<'e>(&self, x: Field<'e>) -> Field<'e> {
        let dtype = self.port().dtype;
        let lacks_sign = dtype.is_integer() && !self.is_unsigned && self.bits < 8 * dtype.size() as u32;
        if lacks_sign { x.signed(self.bits) } else { x }.cast(dtype)
    }

    pub fn narrowed<'e>(&self, x: Field<'e>) -> Field<'e> {
        if self.dtype.is_integer() { x.wrapped(self.bits) } else { x }
    }

    /// A constant of this type. One with equal elements is stored once.
    pub fn constant<'e>(&self, session: &Session, out: &'e Emitter, attribute: Attribute) -> Raised<Field<'e>> {
        let own_bits = |bits: u64| Scalar::from_bits(self.dtype, bits & (u64::MAX >> (64 - self.bits)));
        if !attribute.r#type().is_ranked_tensor() {
            let value = ops::integer(attribute).map(|value| own_bits(value as u64));
            let value = value.or_else(|| constants::read_scalar(attribute));
            return value.map_or_else(|| refuse("this constant is not supported"), |value| Ok(out.constant(value)));
        }
        let shape = Vec::from_iter(self.shape.iter().flatten().copied());
        let (sizes, size) = (Vec::from_iter(shape.iter().copied().map(Size::Const)), self.bits.div_ceil(8) as usize);
        let element = |bytes: &[u8]| own_bits(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        let stored =
            || constants::stored_bytes(attribute).map_or_else(|| refuse("only dense constants are supported"), Ok);
        if constants::is_splat(attribute) {
            return Ok(out.constant(element(&stored()?)).filling(&sizes));
        }
        let is_native = size == self.dtype.size() && Style::Upstream.read(attribute.r#type()).is_ok();
        let value = if is_native {
            session.constants.read(Style::Upstream, attribute).or_else(refuse)?
        } else {
            let (stored, count) = (stored()?, self.ty().element_count());
            if count.and_then(|count| (count as usize).checked_mul(size)) != Some(stored.len()) {
                return refuse("the resource does not hold this constant");
            }
            Tensor::from_elements(self.dtype, shape, stored.chunks(size).map(element))
        };
        Ok(out.tensor(out.with(|b| b.emit(Op::Const { value }, &[], self.dtype, &sizes))))
    }
}
