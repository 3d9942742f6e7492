//! The functions that make tensors.

use super::Arguments;
use crate::frontend::dtypes::{TypeVar, is_number};
use crate::frontend::lowerer::{Lowered, Lowerer};
use crate::frontend::sizes::Size;
use crate::frontend::types::Form;
use crate::frontend::value::{Tensor, Val};
use crate::ir::{Compare, DType, Op};

impl<'a> Lowerer<'a> {
    fn given_dtype(&mut self, args: &Arguments<'a>, position: usize) -> Lowered<'a, Option<TypeVar>> {
        self.optional(args, position, |this, value| {
            let dtype = match value {
                Val::Type(ty) => {
                    if let Form::Tensor(dtype, _) = ty.form {
                        Some(dtype)
                    } else {
                        None
                    }
                }
                Val::Text(name) => DType::from_name(name).map(TypeVar::from),
                _ => None,
            };
            dtype.map_or_else(|| this.expected("an element type, such as `f32`", value), Ok)
        })
    }

    /// The dtype that is given, or else the one that the use asks for, or else `f32`.
    fn dtype(&mut self, args: &Arguments<'a>, position: usize) -> Lowered<'a, TypeVar> {
        let dtype = self.given_dtype(args, position)?.unwrap_or_else(|| self.dtypes.fresh_leaning_float());
        self.dtypes.note_use_in_tensor(dtype);
        Ok(dtype)
    }

    pub(super) fn filled(&mut self, value: i64, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let (shape, dtype) = (self.shape(args, 0, false)?, self.dtype(args, 1)?);
        let element = self.number(value, dtype);
        Ok(self.fill(&element, &shape).knowing(None))
    }

    pub(super) fn full(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let (shape, value, dtype) =
            (self.shape(args, 0, false)?, self.read(args, 1, Self::as_tensor)?, self.dtype(args, 2)?);
        let element = if self.dtypes.unify(value.dtype, dtype) { value } else { self.cast(&value, dtype) };
        self.broadcast_to(&element, &shape)
    }

    fn positions(&mut self, count: &Size) -> Tensor {
        let count = std::slice::from_ref(count);
        let (shape, args) = self.extents(count, &[]);
        self.emit(Op::Arange { shape }, &args, TypeVar::I64, count)
    }

    pub(super) fn arange(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let (count, dtype) = (self.read(args, 0, Self::as_extent)?, self.given_dtype(args, 1)?.unwrap_or(TypeVar::I64));
        self.allow(dtype, args.name, is_number)?;
        let positions = self.positions(&count);
        Ok(self.cast(&positions, dtype))
    }

    pub(super) fn eye(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let (count, dtype) = (self.read(args, 0, Self::as_extent)?, self.dtype(args, 1)?);
        let rows = self.positions(&count);
        self.mark(&rows, &count, dtype)
    }

    pub(super) fn one_hot(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let ([indices], count, dtype) =
            (self.tensors(args)?, self.read(args, 1, Self::as_extent)?, self.dtype(args, 2)?);
        self.allow(indices.dtype, args.name, DType::is_integer)?;
        let indices = self.cast(&indices, TypeVar::I64);
        self.mark(&indices, &count, dtype)
    }

    /// For each index, a row of `count` elements with a one at that position.
    fn mark(&mut self, indices: &Tensor, count: &Size, dtype: TypeVar) -> Lowered<'a, Tensor> {
        self.check_rank(indices.rank() + 1)?;
        let shape = [&indices.shape[..], std::slice::from_ref(count)].concat();
        let (rows, columns) = (self.repeat_along(indices, vec![indices.rank()], &shape), self.positions(count));
        let marks = self.comparison(Compare::Eq, "==", &rows, &columns)?;
        Ok(Tensor { origin: self.span, ..self.cast(&marks, dtype) })
    }

    pub(super) fn random(&mut self, normal: bool, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let (sizes, element) = (self.shape(args, 0, false)?, self.dtype(args, 2)?);
        self.allow(element, args.name, DType::is_float)?;
        let seed = self.optional(args, 1, Self::as_size)?;
        let seed = seed.unwrap_or_else(|| Size::Const(self.unseeded_calls.insert_full(self.span).0 as i64));
        let seed = self.materialize(&seed);
        let ((shape, operands), dtype) = (self.extents(&sizes, &[seed]), DType::F32);
        Ok(self.emit(
            if normal { Op::Randn { dtype, shape } } else { Op::Rand { dtype, shape } },
            &operands,
            element,
            &sizes,
        ))
    }
}
