//! The interpreter: the reference for what every op computes.

use super::RunError;
use crate::diagnostics::Sources;
use crate::ir::{FuncId, IRModule, Op, Tensor};
use std::io::Write;

pub fn run(
    _: &IRModule,
    _: FuncId,
    _: &[Tensor],
    _: &Sources,
    _: &mut (dyn Write + Send),
) -> Result<Vec<Tensor>, RunError> {
    todo!()
}

pub fn evaluate(_: &Op, _: &[Tensor]) -> Result<Tensor, RunError> {
    todo!()
}
