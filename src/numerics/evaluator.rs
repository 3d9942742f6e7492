//! The machine that computes on the spot, one element at a time.

use super::{Arithmetic, Machine, MathFn, Prim, expand};
use crate::ir::{DType, Scalar};

pub struct Evaluator;

impl Arithmetic for Evaluator {
    type Value = Scalar;

    #[inline(always)]
    fn dtype(&self, value: Scalar) -> DType {
        value.dtype
    }

    #[inline(always)]
    fn constant(&mut self, value: Scalar) -> Scalar {
        value
    }

    #[inline]
    fn prim(&mut self, prim: Prim, args: &[Scalar]) -> Scalar {
        prim.evaluate(args)
    }

    fn function(&mut self, function: MathFn, args: &[Scalar]) -> Scalar {
        expand(self, function, args)
    }
}

impl Machine for Evaluator {
    fn rarely(&mut self, condition: Scalar, usual: Scalar, slow: impl FnOnce(&mut Self) -> Scalar) -> Scalar {
        if condition.bits != 0 { slow(self) } else { usual }
    }

    fn iterate<const N: usize>(
        &mut self,
        mut state: [Scalar; N],
        go_on: impl Fn(&mut Self, [Scalar; N]) -> Scalar,
        step: impl Fn(&mut Self, [Scalar; N]) -> [Scalar; N],
    ) -> [Scalar; N] {
        while go_on(self, state).bits != 0 {
            state = step(self, state);
        }
        state
    }

    fn lookup(&mut self, dtype: DType, table: &'static [u64], index: Scalar) -> Scalar {
        Scalar::from_bits(dtype, table[index.as_i64() as usize])
    }
}
