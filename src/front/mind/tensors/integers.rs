//! Values read as extents, positions, axes and flags.

use super::emitter::Emitter;
use crate::diagnostics::Code;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Kind, Tensor, Val, truth};
use crate::ir::{DType, MAX_RANK, Size, Symbolic};

impl<'a> Emitter<'a> {
    /// A scalar of any integer type. A literal becomes an `i64`.
    pub fn as_size(&mut self, value: &Val<'a>) -> Lowered<'a, Size> {
        let x = match value {
            Val::Tensor(x) if x.rank() == 0 && self.dtypes.restrict(x.dtype, DType::is_integer) => x,
            _ => return self.expected("an integer", value),
        };
        if self.dtypes.unify(x.dtype, TypeVar::I64) {
            return Ok(self.scalar_size(x));
        }
        let is_i32 = self.dtypes.settled(x.dtype) == Some(DType::I32);
        match x.known_scalar() {
            Some(&Size::Const(known)) if is_i32 && i32::try_from(known).is_ok() => Ok(Size::Const(known)),
            _ => {
                let widened = self.cast(x, TypeVar::I64);
                Ok(self.scalar_size(&widened))
            }
        }
    }

    pub fn as_extent(&mut self, value: &Val<'a>) -> Lowered<'a, Size> {
        let size = self.as_size(value)?;
        self.extent(size, matches!(value, Val::Tensor(x) if x.literal))
    }

    /// Only a computed extent may be 0. Under a condition, a negative one fails when it is reached.
    pub fn extent(&mut self, size: Size, literal: bool) -> Lowered<'a, Size> {
        if literal || !self.body.is_conditional() || size.constant().is_none() {
            return self.check_extent(&size, literal.into()).map(|()| size);
        }
        self.assert_ordered(&Size::ZERO, &size, &["the extent ", " is negative"], &[&size]);
        Ok(size.clamp_constant())
    }

    /// A list, a tuple, a matrix in row-major order, or one integer.
    pub fn as_sizes(&mut self, value: &Val<'a>) -> Lowered<'a, Vec<Size>> {
        let x = match value {
            Val::Group(group) if group.kind == Kind::Tuple => {
                return Ok(group.items.iter().map(|item| self.as_sizes(item)).collect::<Result<Vec<_>, _>>()?.concat());
            }
            Val::Tensor(x) if x.rank() == 0 => return Ok(vec![self.as_size(value)?]),
            Val::Tensor(x) if self.dtypes.restrict(x.dtype, DType::is_integer) => x,
            _ => return self.expected("a list of integers", value),
        };
        let wide = self.dtypes.unify(x.dtype, TypeVar::I64);
        if let Some(known) = x.known.as_ref().filter(|_| wide || x.fits_integer(self.dtypes.settled(x.dtype))) {
            return Ok(known.to_vec());
        }
        let count = Size::product(&x.shape);
        let count = self.constant_size(&count, "the length of this list")?;
        self.check_rank((count as usize).min(MAX_RANK + 1))?;
        let flat = self.reshaped(x, &[Size::Const(count)]);
        (0..count)
            .map(|at| self.row(&flat, &Size::Const(at)).and_then(|element| self.as_size(&element.into())))
            .collect()
    }

    pub fn constant_size(&mut self, size: &Size, what: &str) -> Lowered<'a, i64> {
        size.constant().ok_or_else(|| self.needs_constant(what))
    }

    fn needs_constant(&self, what: &str) -> Stop<'a> {
        Stop::NeedsConstant(Box::new(self.error(Code::CANNOT_INFER, format!("{what} must be known at compile time"))))
    }

    pub fn as_constant(&mut self, value: &Val<'a>, what: &str) -> Lowered<'a, i64> {
        let size = self.as_size(value)?;
        self.constant_size(&size, what)
    }

    pub fn as_constants(&mut self, value: &Val<'a>, what: &str) -> Lowered<'a, Vec<i64>> {
        self.as_sizes(value)?.iter().map(|size| self.constant_size(size, what)).collect()
    }

    pub fn as_condition(&mut self, value: &Val<'a>) -> Lowered<'a, Tensor> {
        match value {
            Val::Tensor(x) if x.rank() == 0 && self.dtypes.unify(x.dtype, TypeVar::BOOL) => Ok(x.clone()),
            _ => self.expected("`bool`", value),
        }
    }

    pub fn as_flag(&mut self, value: &Val<'a>, what: &str) -> Lowered<'a, bool> {
        truth(&self.as_condition(value)?).ok_or_else(|| self.needs_constant(what))
    }

    /// A negative axis counts from the end.
    pub fn axis(&mut self, axis: i64, rank: usize) -> Lowered<'a, usize> {
        match usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }) {
            Ok(position) if position < rank => Ok(position),
            _ => self.fail(Code::INVALID_AXIS, format!("a tensor of rank {rank} has no axis {axis}")),
        }
    }
}
