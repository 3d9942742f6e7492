//! Reductions, and the functions that work along an axis.

use super::Arguments;
use crate::diagnostics::Code;
use crate::frontend::dtypes::TypeVar;
use crate::frontend::lowerer::{Lowered, Lowerer};
use crate::frontend::sizes::Size;
use crate::frontend::value::{Tensor, Val};
use crate::ir::{Binary, DType, Op, Reduction};

impl<'a> Lowerer<'a> {
    fn keepdims(&mut self, args: &Arguments<'a>) -> Lowered<'a, bool> {
        Ok(self.optional(args, 2, |this, value| this.as_flag(value, "`keepdims`"))? == Some(true))
    }

    pub(super) fn reduce(&mut self, kind: Reduction, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let [x] = self.tensors(args)?;
        if let Some(extreme) = self.extreme_of_two(kind, &x, args) {
            return extreme;
        }
        self.allow(x.dtype, args.name, |dtype| kind.accepts(dtype))?;
        let (mut axes, keepdims) = (self.axes(args, 1, |_| x.rank())?, self.keepdims(args)?);
        if x.rank() == 0 {
            return Ok(x);
        }
        if axes.is_empty() {
            axes.extend(0..x.rank());
        }
        let kept =
            |axis| if axes.contains(&axis) { keepdims.then_some(Size::ONE) } else { Some(x.shape[axis].clone()) };
        let shape: Vec<_> = (0..x.rank()).filter_map(kept).collect();
        Ok(self.emit(Op::Reduce { kind, axes, keepdims }, &[x.value], x.dtype, &shape))
    }

    /// `max(a, b)` as in Rust, where `b` cannot be meant as axes.
    fn extreme_of_two(&mut self, kind: Reduction, a: &Tensor, args: &Arguments<'a>) -> Option<Lowered<'a, Tensor>> {
        let kind = match kind {
            Reduction::Max => Binary::Maximum,
            Reduction::Min => Binary::Minimum,
            _ => return None,
        };
        let Val::Tensor(b) = &args.given(1).filter(|arg| arg.name.is_none() && args.given(2).is_none())?.value else {
            return None;
        };
        let not_axes = (a.rank() == 0 && b.rank() == 0) || !self.dtypes.may_be(b.dtype, DType::is_integer);
        not_axes.then(|| self.binary(kind, args.name, a, b))
    }

    /// With no axis, the position counts through all the elements.
    pub(super) fn arg_extreme(&mut self, greatest: bool, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let [whole] = self.tensors(args)?;
        let flat = args.given(1).is_none();
        let x = if flat && whole.rank() != 1 {
            self.reshaped(&whole, &[Size::product(&whole.shape)])
        } else {
            whole.clone()
        };
        let (axis, keepdims) = (self.one_axis(args, 1, 0, x.rank())?, self.keepdims(args)?);
        let mut shape = x.shape.clone();
        if shape.remove(axis) == Size::ZERO {
            return self.fail_shapes(Code::DIMENSION_BELOW_ONE, format!("`{}` of an empty axis", args.name), &[&x]);
        }
        let positions = self.emit(
            if greatest { Op::ArgMax { axis } } else { Op::ArgMin { axis } },
            &[x.value],
            TypeVar::I64,
            &shape,
        );
        let reduced = if flat { (0..whole.rank()).collect() } else { vec![axis] };
        Ok(if keepdims { self.unsqueeze(&positions, reduced) } else { positions })
    }

    pub(super) fn softmax(&mut self, logarithmic: bool, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let [x] = self.tensors(args)?;
        self.allow(x.dtype, args.name, DType::is_float)?;
        let axis = self.one_axis(args, 1, -1, x.rank())?;
        let op = if logarithmic { Op::LogSoftmax { axis } } else { Op::Softmax { axis } };
        Ok(Tensor { origin: x.origin, ..self.emit(op, &[x.value], x.dtype, &x.shape) })
    }
}
