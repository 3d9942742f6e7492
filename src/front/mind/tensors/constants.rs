//! Literals and symbols as tensors.

use super::emitter::Emitter;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::numbers::{Literal, Number};
use crate::front::mind::values::value::Tensor;
use crate::ir::{DType, Op, Scalar, Size, Symbolic, Value};

/// The elements of a larger tensor are not tracked.
pub const MAX_KNOWN_ELEMENTS: usize = 64;

impl<'a> Emitter<'a> {
    pub fn literal(&mut self, elements: Vec<Number<'a>>, shape: &[i64], dtype: TypeVar) -> Tensor {
        self.spend(elements.len() / 8);
        let sizes: Vec<_> = shape.iter().copied().map(Size::Const).collect();
        let tensor = self.emit(Op::Const { value: Scalar::from(false).into() }, &[], dtype, &sizes);
        let integers = elements.iter().map(|number| Some(Size::Const(number.scalar(DType::I64)?.as_i64())));
        let known = (elements.len() <= MAX_KNOWN_ELEMENTS).then(|| integers.collect()).flatten();
        self.body.literals.insert(tensor.value, Literal { elements, shape: shape.to_vec() });
        Tensor { known, literal: true, ..tensor }
    }

    /// A symbol with no value yet.
    pub fn placeholder(&mut self, name: &str) -> Size {
        self.symbol(name, true, None)
    }

    /// The value of a scalar as a size, should it be an `i64`.
    pub fn scalar_size(&mut self, scalar: &Tensor) -> Size {
        scalar.known_scalar().cloned().unwrap_or_else(|| self.integer_size(scalar.value))
    }

    /// 0, 1, 2 and so on.
    pub fn positions(&mut self, count: &Size) -> Tensor {
        let count = std::slice::from_ref(count);
        let (shape, args) = self.extents(count, &[]);
        self.emit(Op::Arange { shape }, &args, TypeVar::I64, count)
    }

    pub fn known_flag(&mut self, value: bool) -> Tensor {
        self.number(value.into(), TypeVar::BOOL)
    }

    /// A small number of any element type.
    pub fn number(&mut self, value: i64, dtype: TypeVar) -> Tensor {
        self.literal(vec![Number::from(value)], &[], dtype)
    }

    /// A value of the same IR type as `like`, for a path on which nothing reads it.
    pub fn stand_in(&mut self, like: &Tensor) -> Value {
        let zero = self.number(0, like.dtype);
        let shape: Vec<_> = like.shape.iter().map(|size| Size::Const(size.constant().unwrap_or(0))).collect();
        self.fill(&zero, &shape).value
    }
}
