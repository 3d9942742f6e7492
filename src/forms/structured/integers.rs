//! Arithmetic on positions and extents, in a function or in a nest's body.

use crate::ir::{Compare, Scalar};
use crate::numerics::{Arithmetic, Prim};

macro_rules! binary_prims {
    ($($name:ident => $prim:expr,)*) => {$(
        fn $name(&mut self, a: Self::Value, b: Self::Value) -> Self::Value {
            self.prim($prim, &[a, b])
        }
    )*};
}

pub trait Integers: Arithmetic {
    binary_prims! {
        plus => Prim::Add,
        minus => Prim::Sub,
        times => Prim::Mul,
        quotient => Prim::Div,
        remainder => Prim::Rem,
        least => Prim::Lesser,
        greatest => Prim::Greater,
        both => Prim::And,
        either => Prim::Or,
        equal => Prim::Compare(Compare::Eq),
        below => Prim::Compare(Compare::Lt),
        at_most => Prim::Compare(Compare::Le),
    }

    fn index(&mut self, value: i64) -> Self::Value {
        self.constant(value.into())
    }

    fn choose(&mut self, condition: Self::Value, a: Self::Value, b: Self::Value) -> Self::Value {
        self.prim(Prim::Select, &[condition, a, b])
    }

    /// `a * b + c`.
    fn times_plus(&mut self, a: Self::Value, b: Self::Value, c: Self::Value) -> Self::Value {
        let product = self.times(a, b);
        self.plus(product, c)
    }

    /// `a / b` rounded up, for `a > -b` and a positive `b`.
    fn quotient_up(&mut self, a: Self::Value, b: Self::Value) -> Self::Value {
        let one = self.index(1);
        let spare = self.minus(b, one);
        let padded = self.plus(a, spare);
        self.quotient(padded, b)
    }

    /// `0 <= position && position < extent`.
    fn within(&mut self, position: Self::Value, extent: Self::Value) -> Self::Value {
        let zero = self.index(0);
        let (started, unfinished) = (self.at_most(zero, position), self.below(position, extent));
        self.both(started, unfinished)
    }

    /// The nearest position that is within `extent`.
    fn clamped(&mut self, position: Self::Value, extent: Self::Value) -> Self::Value {
        let (zero, one) = (self.index(0), self.index(1));
        let (last, position) = (self.minus(extent, one), self.greatest(position, zero));
        self.least(position, last)
    }

    fn product(&mut self, factors: &[Self::Value]) -> Self::Value {
        let one = self.index(1);
        factors.iter().fold(one, |product, &factor| self.times(product, factor))
    }

    fn all(&mut self, conditions: &[Self::Value]) -> Self::Value {
        let yes = self.constant(true.into());
        conditions.iter().fold(yes, |all, &condition| self.both(all, condition))
    }
}

impl<A: Arithmetic> Integers for A {}

/// What an operation comes to without being carried out.
pub enum Folded {
    Operand(usize),
    Const(Scalar),
}

/// Folds constants and integer identities. `known` has each operand's value, if it is a constant.
pub fn fold(prim: Prim, known: &[Option<Scalar>]) -> Option<Folded> {
    if let Some(constants) = known.iter().copied().collect::<Option<Vec<_>>>() {
        return Some(Folded::Const(prim.evaluate(&constants)));
    }
    let integer = |index: usize| known.get(index).copied().flatten().filter(|value| !value.dtype.is_float());
    let is_true = |index: usize| integer(index) == Some(true.into());
    let operand = match (prim, integer(0).map(Scalar::as_i64), integer(1).map(Scalar::as_i64)) {
        (Prim::Select, Some(condition), _) => 1 + usize::from(condition == 0),
        (Prim::Add | Prim::Or, Some(0), _) | (Prim::Mul, Some(1), _) | (Prim::Mul | Prim::And, _, Some(0)) => 1,
        (Prim::Add | Prim::Sub | Prim::Or, _, Some(0)) | (Prim::Mul | Prim::Div, _, Some(1)) => 0,
        (Prim::Mul | Prim::And, Some(0), _) => 0,
        (Prim::And, ..) if is_true(0) || is_true(1) => usize::from(is_true(0)),
        (Prim::Or, ..) if is_true(0) || is_true(1) => usize::from(is_true(1)),
        (Prim::Rem, _, Some(1)) => return Some(Folded::Const(Scalar::int(integer(1)?.dtype, 0))),
        _ => return None,
    };
    Some(Folded::Operand(operand))
}
