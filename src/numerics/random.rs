//! Counter-based random numbers: functions of an `i64` seed and an `i64` row-major position.

use super::Arithmetic;
use crate::ir::DType;

pub fn uniform<A: Arithmetic>(_: &mut A, _dtype: DType, _seed: A::Value, _position: A::Value) -> A::Value {
    todo!()
}

pub fn normal<A: Arithmetic>(_: &mut A, _dtype: DType, _seed: A::Value, _position: A::Value) -> A::Value {
    todo!()
}
