//! The signs that upstream's integers lack. Where [`Style::Upstream`] would read one of an op's results as another type,
//! an attribute lists the element types of all. On a function it lists the parameters and then the results.

use super::ffi;
use super::ops::{self, List, Op, ToAttribute, Value};
use super::types::Style;
use crate::ir::{DType, Type};
use melior::ir::block::BlockArgument;
use melior::ir::operation::{OperationLike, OperationMutLike, OperationRefMut, OperationResult};
use melior::ir::{BlockLike, ValueLike};

pub const DTYPES: &str = "mind.dtypes";

/// The attribute's value, if it is needed.
pub fn listed(dtypes: &[DType]) -> Option<List<Vec<&'static str>>> {
    let is_needed = dtypes.iter().any(|dtype| matches!(dtype, DType::I8 | DType::U16 | DType::U32 | DType::U64));
    is_needed.then(|| List(dtypes.iter().map(|dtype| dtype.name()).collect()))
}

/// Notes the types of all the results of an op. A value that was written earlier stays as it is.
pub fn note(results: &[Value], dtypes: &[DType]) {
    let Some((names, first)) =
        listed(dtypes).and_then(|names| Some((names, OperationResult::try_from(results[0]).ok()?)))
    else {
        return;
    };
    let owner = first.owner();
    if ops::attribute(owner, DTYPES).is_none() {
        let handle = owner.context();
        // SAFETY: whoever writes a module holds it exclusively. The reference points into `handle`, which outlives it.
        let (mut op, context) = unsafe { (OperationRefMut::from_raw(owner.to_raw()), handle.to_ref()) };
        op.set_attribute(DTYPES, names.to_attribute(context));
    }
}

/// One result of [`note`].
pub fn noted(value: Value, dtype: DType) -> Value {
    note(&[value], &[dtype]);
    value
}

/// The entry at this position of an op's attribute.
pub fn entry(op: Op, position: usize) -> Option<DType> {
    DType::from_name(ffi::text(*ops::items(ops::attribute(op, DTYPES)?)?.get(position)?)?)
}

/// The type of a value in a module that has just been written.
pub fn type_of(value: Value) -> Result<Type, String> {
    let ty = Style::Upstream.read(value.r#type())?;
    Ok(Type { dtype: ty.dtype.is_integer().then(|| dtype_of(value)).flatten().unwrap_or(ty.dtype), ..ty })
}

fn dtype_of(value: Value) -> Option<DType> {
    if let Ok(result) = OperationResult::try_from(value) {
        return entry(result.owner(), result.result_number());
    }
    let argument = BlockArgument::try_from(value).ok()?;
    let (block, position) = (argument.owner(), argument.argument_number());
    let owner = block.parent_operation()?;
    match ffi::op_name(owner) {
        "func.func" | "scf.while" => entry(owner, position),
        "scf.for" => entry(owner, position.checked_sub(1)?),
        _ => dtype_of(owner.operand(position).ok()?),
    }
}
