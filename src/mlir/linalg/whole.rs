//! The ops that have kernels of their own, as calls of functions that are only declared.

use super::attributes::{FORMAT, WHOLE_OP};
use crate::ir::{self, Attr};
use crate::mlir::ops::{self, Cursor, Op};
use crate::mlir::{ffi, functions};
use melior::ir::{Region, Type};

/// Its parameters are the result's extents, and then the op's operands.
#[derive(PartialEq, Eq, Hash)]
pub struct Whole<'c> {
    pub op: ir::Op,
    pub params: Vec<Type<'c>>,
    pub results: Vec<Type<'c>>,
}

impl<'c> Whole<'c> {
    pub fn declare(&self, at: Cursor<'c>, name: &str) {
        let mut op = functions::declare(at, name, (&self.params, &self.results), None).attr(WHOLE_OP, self.op.name());
        if let [(_, Attr::Int(format))] = self.op.attrs()[..] {
            op = op.attr(FORMAT, format);
        }
        op.regions([Region::new()]).append();
    }
}

/// What a function with [`WHOLE_OP`] stands for, and the rank of its result, if its attributes and types fit each other.
pub fn read_whole(function: Op, params: &[ir::Type], results: &[ir::Type]) -> Option<(ir::Op, usize)> {
    let name = ffi::text(ops::attribute(function, WHOLE_OP)?)?;
    let format = ops::attribute(function, FORMAT).and_then(ops::integer);
    let op = ir::Op::from_parts(name, &mut |_, _| format.map(Attr::Int).ok_or_else(String::new)).ok()?;
    let [result] = results else { return None };
    let fits = crate::forms::structured::verify::fits_whole(&op, params, result);
    (ops::body(function, 0).is_none() && fits).then_some((op, result.rank()))
}
