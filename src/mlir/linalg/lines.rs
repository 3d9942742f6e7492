//! Scans and sorts, as calls of functions that are only declared.

use super::attributes::{ALONG, AXIS};
use crate::forms::structured::Along;
use crate::ir;
use crate::mlir::ops::{self, Cursor, Op};
use crate::mlir::{ffi, functions, signs};
use melior::ir::{Region, Type};

#[derive(PartialEq, Eq, Hash)]
pub struct Lines<'c> {
    pub along: Along,
    pub axis: usize,
    pub params: Vec<Type<'c>>,
    pub results: Vec<Type<'c>>,
    /// Of both.
    pub dtypes: Vec<ir::DType>,
}

impl<'c> Lines<'c> {
    pub fn declare(&self, at: Cursor<'c>, name: &str) {
        let op = functions::declare(at, name, (&self.params, &self.results), None);
        let op = op.optional(signs::DTYPES, signs::listed(&self.dtypes));
        op.attr(ALONG, self.along.name()).attr(AXIS, self.axis as i64).regions([Region::new()]).append();
    }
}

/// What a function with [`ALONG`] stands for, if its attributes and types fit each other.
pub fn read_lines(function: Op, params: &[ir::Type], results: &[ir::Type]) -> Option<(Along, usize)> {
    let along = Along::from_name(ffi::text(ops::attribute(function, ALONG)?)?)?;
    let axis = usize::try_from(ops::integer(ops::attribute(function, AXIS)?)?).ok()?;
    (ops::body(function, 0).is_none() && along.fits(axis, params, results)).then_some((along, axis))
}
