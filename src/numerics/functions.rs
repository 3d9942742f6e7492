//! The functions that take more than one machine operation.

use super::{Machine, MathFn};

pub fn expand<M: Machine>(_: &mut M, _function: MathFn, _args: &[M::Value]) -> M::Value {
    todo!()
}
