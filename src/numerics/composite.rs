//! The ops that are defined by simpler ops on whole tensors.

use crate::ir::{
    Binary, Compare, DType, Extent, Op, Reduction, Scalar, Type, Unary, control_ops, simple_ops, statement_ops,
    transform_ops,
};

/// Whatever computes ops, or writes them down.
pub trait TensorOps {
    type Value: Clone;
    type Error;

    fn ty(&self, value: &Self::Value) -> Type;
    fn op(&mut self, op: Op, args: &[Self::Value]) -> Result<Self::Value, Self::Error>;
    /// [`super::decay`] of each element.
    fn decay(&mut self, x: &Self::Value) -> Result<Self::Value, Self::Error>;
}

/// The result of `op` by way of simpler ops, none of which is composite, or `None` if `op` is not.
///
/// The caller checks that the axis of an `argmax` or `argmin` is not empty.
pub fn decompose<T: TensorOps>(ops: &mut T, op: &Op, args: &[T::Value]) -> Option<Result<T::Value, T::Error>> {
    let x = args.first()?;
    let mut steps = Steps { ops, x };
    if combines_elements(op) && steps.ops.ty(x).dtype.is_half() {
        return Some(steps.in_single_precision(op, args));
    }
    Some(match *op {
        Op::Softmax { axis } => steps.softmax(axis),
        Op::LogSoftmax { axis } => steps.log_softmax(axis),
        Op::Reduce { kind: Reduction::Mean, ref axes, keepdims } => steps.mean(axes, keepdims),
        Op::ArgMax { axis } => steps.position_of(Reduction::Max, axis),
        Op::ArgMin { axis } => steps.position_of(Reduction::Min, axis),
        Op::Dot if args.iter().all(|arg| steps.ops.ty(arg).rank() == 1) => steps.inner_product(&args[1]),
        Op::NextSeed => steps.scalar(1i64.into()).and_then(|one| steps.binary(Binary::Add, x.clone(), one)),
        simple_ops!() | transform_ops!() | statement_ops!() | control_ops!() => return None,
    })
}

/// Whether the op adds, multiplies or compares elements at different positions.
fn combines_elements(op: &Op) -> bool {
    use Op::*;
    matches!(op, Reduce { .. } | Matmul | Dot | ScatterAdd { .. } | AddAlongAxis { .. })
        || matches!(op, Softmax { .. } | LogSoftmax { .. } | ArgMax { .. } | ArgMin { .. })
        || matches!(op, CumSum { .. } | CumProd { .. } | Recurrence { .. } | Sort { .. } | ArgSort { .. } | TopK { .. })
        || matches!(op, Conv { .. } | ConvTranspose { .. } | ConvGradFilter { .. })
        || matches!(op, Conv2d { .. } | Conv2dGradInput { .. } | Conv2dGradFilter { .. })
        || matches!(op, MaxPool { .. } | MaxPoolGrad { .. } | MaxPoolPick { .. } | AvgPool { .. } | AvgPoolGrad { .. })
}

type Outcome<T> = Result<<T as TensorOps>::Value, <T as TensorOps>::Error>;

struct Steps<'a, T: TensorOps> {
    ops: &'a mut T,
    /// The first operand of the composite op.
    x: &'a T::Value,
}

impl<T: TensorOps> Steps<'_, T> {
    /// On 16-bit floats an op is that on `f32`, whose result is rounded once.
    fn in_single_precision(&mut self, op: &Op, args: &[T::Value]) -> Outcome<T> {
        let (dtype, mut wide) = (self.ops.ty(self.x).dtype, args.to_vec());
        for arg in &mut wide {
            if self.ops.ty(arg).dtype == dtype {
                *arg = self.ops.op(Op::Cast { dtype: DType::F32 }, std::slice::from_ref(arg))?;
            }
        }
        let result = self.ops.op(op.clone(), &wide)?;
        if self.ops.ty(&result).dtype.is_float() { self.ops.op(Op::Cast { dtype }, &[result]) } else { Ok(result) }
    }

    fn softmax(&mut self, axis: usize) -> Outcome<T> {
        let shifted = self.below_maximum(axis)?;
        let powers = self.ops.decay(&shifted)?;
        let sum = self.reduce(Reduction::Sum, powers.clone(), axis)?;
        let one = self.scalar(Scalar::int(self.ops.ty(self.x).dtype, 1))?;
        let reciprocal = self.binary(Binary::Div, one, sum)?;
        let reciprocal = self.spread(reciprocal, vec![axis])?;
        self.binary(Binary::Mul, powers, reciprocal)
    }

    /// The 1 that the maximum adds to the sum is kept out of it, so that a near-certain class does not round to 0.
    fn log_softmax(&mut self, axis: usize) -> Outcome<T> {
        let dtype = self.ops.ty(self.x).dtype;
        let (zero, one) = (self.scalar(Scalar::int(dtype, 0))?, self.scalar(Scalar::int(dtype, 1))?);
        let shifted = self.below_maximum(axis)?;
        let is_maximum = self.ops.op(Op::Compare(Compare::Eq), &[shifted.clone(), zero.clone()])?;
        let powers = self.ops.decay(&shifted)?;
        let smaller = self.ops.op(Op::Where, &[is_maximum.clone(), zero.clone(), powers])?;
        let smaller = self.reduce(Reduction::Sum, smaller, axis)?;
        let maxima = self.ops.op(Op::Where, &[is_maximum, one.clone(), zero])?;
        let maxima = self.reduce(Reduction::Sum, maxima, axis)?;
        let ties = self.binary(Binary::Sub, maxima, one.clone())?;
        let rest = self.binary(Binary::Add, smaller, ties)?;
        let logarithm = self.log_of_sum(one, rest)?;
        let logarithm = self.spread(logarithm, vec![axis])?;
        self.binary(Binary::Sub, shifted, logarithm)
    }

    /// `log(one + rest)`, corrected for what the addition rounds away.
    fn log_of_sum(&mut self, one: T::Value, rest: T::Value) -> Outcome<T> {
        let sum = self.binary(Binary::Add, one.clone(), rest.clone())?;
        let kept = self.binary(Binary::Sub, sum.clone(), one)?;
        let lost = self.binary(Binary::Sub, rest, kept)?;
        let correction = self.binary(Binary::Div, lost, sum.clone())?;
        let logarithm = self.ops.op(Op::Unary(Unary::Log), &[sum])?;
        self.binary(Binary::Add, logarithm, correction)
    }

    fn below_maximum(&mut self, axis: usize) -> Outcome<T> {
        let maximum = self.reduce(Reduction::Max, self.x.clone(), axis)?;
        let maximum = self.spread(maximum, vec![axis])?;
        self.binary(Binary::Sub, self.x.clone(), maximum)
    }

    fn mean(&mut self, axes: &[usize], keepdims: bool) -> Outcome<T> {
        let Type { dtype, shape } = self.ops.ty(self.x);
        let sum = Op::Reduce { kind: Reduction::Sum, axes: axes.to_vec(), keepdims };
        let sum = self.ops.op(sum, std::slice::from_ref(self.x))?;
        let fixed = axes.iter().filter_map(|&axis| shape[axis]).fold(1, i64::wrapping_mul);
        let dynamic = self.dynamic_extents(axes)?;
        let count = if dynamic.is_empty() {
            self.scalar(Scalar::int(dtype, fixed))?
        } else {
            let fixed = self.scalar(fixed.into())?;
            let count = dynamic.into_iter().try_fold(fixed, |count, extent| self.binary(Binary::Mul, count, extent))?;
            self.ops.op(Op::Cast { dtype }, &[count])?
        };
        self.binary(Binary::Div, sum, count)
    }

    fn inner_product(&mut self, other: &T::Value) -> Outcome<T> {
        let products = self.binary(Binary::Mul, self.x.clone(), other.clone())?;
        self.reduce(Reduction::Sum, products, 0)
    }

    /// The first position that holds the extreme, or a NaN.
    fn position_of(&mut self, extreme: Reduction, axis: usize) -> Outcome<T> {
        let (x, ty) = (self.x.clone(), self.ops.ty(self.x));
        let best = self.reduce(extreme, x.clone(), axis)?;
        let best = self.spread(best, vec![axis])?;
        let mut hit = self.ops.op(Op::Compare(Compare::Eq), &[x.clone(), best])?;
        if ty.dtype.is_float() {
            let nan = self.ops.op(Op::Compare(Compare::Ne), &[x.clone(), x])?;
            hit = self.binary(Binary::Or, hit, nan)?;
        }
        let extent = self.dynamic_extents(&[axis])?;
        let positions = self.ops.op(Op::Arange { shape: self.extents(&[axis]) }, &extent)?;
        let positions = self.spread(positions, (0..ty.rank()).filter(|&other| other != axis).collect())?;
        let never = self.scalar(super::identity(Reduction::Min, DType::I64))?;
        let candidates = self.ops.op(Op::Where, &[hit, positions, never])?;
        self.reduce(Reduction::Min, candidates, axis)
    }

    /// Gives `value` the shape of `x` by repeating it along `axes`.
    fn spread(&mut self, value: T::Value, axes: Vec<usize>) -> Outcome<T> {
        if axes.is_empty() {
            return Ok(value);
        }
        let args = [vec![value], self.dynamic_extents(&axes)?].concat();
        self.ops.op(Op::Broadcast { sizes: self.extents(&axes), axes }, &args)
    }

    fn extents(&self, axes: &[usize]) -> Vec<Extent> {
        let shape = self.ops.ty(self.x).shape;
        axes.iter().map(|&axis| shape[axis]).collect()
    }

    fn dynamic_extents(&mut self, axes: &[usize]) -> Result<Vec<T::Value>, T::Error> {
        let shape = self.ops.ty(self.x).shape;
        let dynamic = axes.iter().filter(|&&axis| shape[axis].is_none());
        dynamic.map(|&axis| self.ops.op(Op::Dim { axis }, std::slice::from_ref(self.x))).collect()
    }

    fn reduce(&mut self, kind: Reduction, value: T::Value, axis: usize) -> Outcome<T> {
        self.ops.op(Op::Reduce { kind, axes: vec![axis], keepdims: false }, &[value])
    }

    fn binary(&mut self, kind: Binary, a: T::Value, b: T::Value) -> Outcome<T> {
        self.ops.op(Op::Binary(kind), &[a, b])
    }

    fn scalar(&mut self, value: Scalar) -> Outcome<T> {
        self.ops.op(Op::Const { value: value.into() }, &[])
    }
}
