//! The IR's elementwise ops in terms of machine operations.

use super::Arithmetic;
use crate::ir::{DType, Op, Reduction, Scalar};

/// One element of an elementwise op's result.
pub fn elementwise<A: Arithmetic>(_: &mut A, _op: &Op, _args: &[A::Value]) -> A::Value {
    todo!()
}

/// `x`, with any NaN made the positive quiet NaN with no payload.
pub fn canonical_nan<A: Arithmetic>(_: &mut A, _x: A::Value) -> A::Value {
    todo!()
}

/// What the accumulators of a reduction start from.
pub fn identity(_kind: Reduction, _dtype: DType) -> Scalar {
    todo!()
}

/// One step of a reduction. A mean adds.
pub fn combine<A: Arithmetic>(_: &mut A, _kind: Reduction, _a: A::Value, _b: A::Value) -> A::Value {
    todo!()
}
