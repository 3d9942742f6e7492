//! What a back end implements to get all of the scalar maths.

use super::Prim;
use crate::ir::{DType, Scalar, named_enum};

named_enum!(
    /// The operations that MLIR's `math` and `arith` dialects have a name for. They stay whole in linalg.
    MathFn {
        Exp = "exp", Log = "log", Sin = "sin", Cos = "cos", Erf = "erf", Tanh = "tanh",
        /// Floats or integers.
        Pow = "pow",
        /// The exact remainder of floats, with the sign of the dividend.
        Rem = "rem",
        /// Floats: passes a NaN on, and -0 is below +0.
        Maximum = "maximum",
        Minimum = "minimum",
    }
);

/// Straight-line arithmetic on values that stand for one element, or for a vector of them.
pub trait Arithmetic {
    type Value: Copy;

    fn dtype(&self, value: Self::Value) -> DType;
    fn constant(&mut self, value: Scalar) -> Self::Value;
    fn prim(&mut self, prim: Prim, args: &[Self::Value]) -> Self::Value;
    /// A [`Machine`] answers with [`super::expand`].
    fn function(&mut self, function: MathFn, args: &[Self::Value]) -> Self::Value;
}

/// What it takes, beyond arithmetic, to compute each [`MathFn`].
pub trait Machine: Arithmetic + Sized {
    /// `slow(..)` where `condition` holds, else `usual`. `slow` may run for other elements too, or not at all.
    fn rarely(
        &mut self,
        condition: Self::Value,
        usual: Self::Value,
        slow: impl FnOnce(&mut Self) -> Self::Value,
    ) -> Self::Value;

    /// Replaces each element's `state` with `step` of it for as long as `go_on` holds for that element.
    fn iterate<const N: usize>(
        &mut self,
        state: [Self::Value; N],
        go_on: impl Fn(&mut Self, [Self::Value; N]) -> Self::Value,
        step: impl Fn(&mut Self, [Self::Value; N]) -> [Self::Value; N],
    ) -> [Self::Value; N];

    /// `table[index]` as the low bits of a `dtype`. The integer `index` must be in range for every element.
    fn lookup(&mut self, dtype: DType, table: &'static [u64], index: Self::Value) -> Self::Value;
}
