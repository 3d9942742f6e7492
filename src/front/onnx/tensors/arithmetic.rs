//! Elementwise arithmetic, reductions and products.

use super::value::Val;
use crate::front::onnx::element::{BOOL, I64};
use crate::front::onnx::errors::Result;
use crate::ir::{Binary, Compare, Op, Reduction, Scalar, Size, Unary};

/// A tensor, or a number that takes the type of the tensor that it meets.
pub trait Operand {
    fn beside(self, other: &Val) -> Result<Val>;
}

impl Operand for Val {
    fn beside(self, _: &Val) -> Result<Val> {
        Ok(self)
    }
}

impl Operand for &Val {
    fn beside(self, _: &Val) -> Result<Val> {
        Ok(self.clone())
    }
}

impl Operand for f64 {
    fn beside(self, other: &Val) -> Result<Val> {
        Ok(other.like(self))
    }
}

impl Operand for i64 {
    fn beside(self, other: &Val) -> Result<Val> {
        Ok(other.emitter.constant(Scalar::int(other.dtype(), self).into(), other.element))
    }
}

impl Operand for &Size {
    fn beside(self, other: &Val) -> Result<Val> {
        other.emitter.size(self).widened(other.dtype())
    }
}

macro_rules! methods {
    (unary: $($unary:ident $a:ident),*; binary: $($binary:ident $b:ident),*; compare: $($compare:ident $c:ident),*) => {
        impl Val {
            $(pub fn $unary(&self) -> Result<Val> {
                self.unary(Unary::$a)
            })*
            $(pub fn $binary(&self, other: impl Operand) -> Result<Val> {
                self.binary(Binary::$b, other)
            })*
            $(pub fn $compare(&self, other: impl Operand) -> Result<Val> {
                self.emitter.elementwise(Op::Compare(Compare::$c), &[self, &other.beside(self)?], BOOL)
            })*
        }
    };
}

methods! {
    unary: negated Neg, inverted Not, abs Abs, sqrt Sqrt, exp Exp, log Log, sin Sin, cos Cos, tanh Tanh,
        sigmoid Sigmoid, floor Floor, ceil Ceil, round Round;
    binary: plus Add, minus Sub, times Mul, over Div, remainder Rem, pow Pow, at_least Maximum, at_most Minimum,
        and And, or Or;
    compare: equals Eq, differs Ne, below Lt, up_to Le, above Gt, from Ge
}

impl Val {
    pub fn unary(&self, kind: Unary) -> Result<Val> {
        self.emitter.elementwise(Op::Unary(kind), &[self], self.element)
    }

    pub fn binary(&self, kind: Binary, other: impl Operand) -> Result<Val> {
        self.emitter.elementwise(Op::Binary(kind), &[self, &other.beside(self)?], self.element)
    }

    /// Itself where the condition holds, and `other` elsewhere.
    pub fn only_if(&self, condition: &Val, other: impl Operand) -> Result<Val> {
        self.emitter.elementwise(Op::Where, &[condition, self, &other.beside(self)?], self.element)
    }

    /// `other` where the condition holds, and itself elsewhere.
    pub fn unless(&self, condition: &Val, other: impl Operand) -> Result<Val> {
        self.emitter.elementwise(Op::Where, &[condition, &other.beside(self)?, self], self.element)
    }

    pub fn squared(&self) -> Result<Val> {
        self.times(self)
    }

    pub fn reciprocal(&self) -> Result<Val> {
        self.like(1.0).over(self)
    }

    pub fn scaled(&self, factor: f64) -> Result<Val> {
        if factor == 1.0 { Ok(self.clone()) } else { self.times(factor) }
    }

    pub fn plus_any(&self, addend: Option<Val>) -> Result<Val> {
        addend.map_or_else(|| Ok(self.clone()), |addend| self.plus(addend))
    }

    /// The remainder with the sign of the divisor.
    pub fn modulo(&self, divisor: impl Operand) -> Result<Val> {
        let divisor = divisor.beside(self)?;
        let rest = self.remainder(&divisor)?;
        let is_across = rest.below(0)?.and(divisor.above(0)?)?.or(rest.above(0)?.and(divisor.below(0)?)?)?;
        rest.unless(&is_across, rest.plus(divisor)?)
    }

    /// `axes` ascend.
    pub fn reduce(&self, kind: Reduction, axes: &[usize], keep: bool) -> Result<Val> {
        if axes.is_empty() {
            return Ok(self.clone());
        }
        let (base, order) = self.layout();
        let mut stored = Vec::from_iter(axes.iter().map(|&axis| order[axis]));
        stored.sort_unstable();
        let left = order.iter().filter(|axis| keep || !stored.contains(axis));
        let dropped_before = |axis: usize| stored.iter().filter(|&&gone| !keep && gone < axis).count();
        let order = Vec::from_iter(left.map(|&axis| axis - dropped_before(axis)));
        base.apply(Op::Reduce { kind, axes: stored, keepdims: keep }, &[], &[])?.permute(&order)
    }

    pub fn sum(&self, axes: &[usize], keep: bool) -> Result<Val> {
        self.reduce(Reduction::Sum, axes, keep)
    }

    /// It keeps the axes.
    pub fn mean(&self, axes: &[usize]) -> Result<Val> {
        self.reduce(Reduction::Mean, axes, true)
    }

    /// An op that gives positions.
    pub fn positions(&self, op: Op, extents: &[Size]) -> Result<Val> {
        self.emitter.apply(op, &[self], extents, I64)
    }

    /// As NumPy's `matmul`.
    pub fn matmul(&self, other: &Val) -> Result<Val> {
        if self.rank() == 1 {
            let product = self.unsqueeze(&[0])?.matmul(other)?;
            return product.squeeze(&[product.rank() - other.rank().min(2)]);
        }
        if other.rank() == 1 {
            let product = self.matmul(&other.unsqueeze(&[1])?)?;
            return product.squeeze(&[product.rank() - 1]);
        }
        if self.rank().min(other.rank()) <= 2 {
            return self.apply(Op::Matmul, &[other], &[]);
        }
        let [a, b] = [self, other].map(|x| x.shape.split_at(x.rank() - 2));
        let batch = self.emitter.joint_shape(a.0, b.0)?;
        self.expand(&[&batch, a.1].concat())?.apply(Op::Matmul, &[&other.expand(&[&batch, b.1].concat())?], &[])
    }
}
