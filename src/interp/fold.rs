//! Constant folding, exact or not at all. The interpreter computes the values, so they have the run-time bytes.

use super::evaluate;
use crate::ir::{Attr, Binary, Checks, DType, Op, Scalar, Tensor, Trait, Type};

/// The most elements that the operands of a folded op have together. Weights stay as they are.
const MAX_OPERAND_ELEMENTS: i64 = 1024;

/// The most elements in a result that is larger than its operands. Broadcasts stay as they are.
const MAX_GROWN_ELEMENTS: i64 = 64;

/// The result, which is declared as a `ty`, if it is worth having as a constant.
pub fn fold(op: &Op, operands: &[Tensor], ty: &Type) -> Option<Tensor> {
    // The panels take the place of the weights, however large those are.
    if let Op::BlockPanels { .. } = op {
        return evaluate(op, operands).ok();
    }
    if op.is(Trait::NeverFolded) || !is_cheap(op, operands, &ty.static_shape()?) {
        return None;
    }
    evaluate(op, operands).ok().filter(|result| is_exact(op, operands, result))
}

fn is_cheap(op: &Op, operands: &[Tensor], result_shape: &[i64]) -> bool {
    // An empty tensor can still have huge extents to loop over.
    let volume = |shape: &[i64]| shape.iter().fold(1i64, |volume, &extent| volume.saturating_mul(extent.max(1)));
    let read = operands.iter().fold(0i64, |sum, operand| sum.saturating_add(volume(operand.shape())));
    let huge_window = |(name, attr): &(&str, Attr)| matches!(attr, Attr::Ints(window) if *name == "window" && volume(window) > MAX_GROWN_ELEMENTS);
    read <= MAX_OPERAND_ELEMENTS
        && volume(result_shape) <= read.max(MAX_GROWN_ELEMENTS)
        && !op.attrs().iter().any(huge_window)
}

fn is_exact(op: &Op, operands: &[Tensor], result: &Tensor) -> bool {
    if result.dtype().is_float() {
        return result.elements().all(|element| element.as_f64().is_finite());
    }
    let width = 8 * result.dtype().size() as i32;
    if result.dtype() == DType::Bool {
        true
    } else if let Op::Cast { .. } = op {
        result.elements().zip(operands[0].elements()).all(|(to, from)| {
            // 2^63 saturates to a number that rounds back to it.
            let saturated = from.dtype.is_float() && from.as_f64() == -(i64::MIN as f64);
            to.as_f64() == from.as_f64().trunc() && !saturated
        })
    } else if let Op::Binary(kind @ (Binary::Shl | Binary::Shr)) = op {
        let is_inside = operands[1].elements().all(|count| (0..width.into()).contains(&count.as_i64()));
        is_inside && (*kind == Binary::Shr || shifts_back(operands, result))
    } else if op.is(Trait::Wraps) {
        // Wrapping moves a result by a multiple of 2^width, which the same op on reals does not hide.
        let reals = operands.iter().enumerate().map(|(position, operand)| {
            if position == 1 && op.checks() == Checks::Positions { operand.clone() } else { as_reals(operand) }
        });
        let is_near = |(real, int): (Scalar, Scalar)| (real.as_f64() - int.as_f64()).abs() < 2f64.powi(width - 1);
        evaluate(op, &reals.collect::<Vec<_>>()).is_ok_and(|reals| reals.elements().zip(result.elements()).all(is_near))
    } else {
        true
    }
}

/// Whether a shift to the left has lost no bit.
fn shifts_back(operands: &[Tensor], result: &Tensor) -> bool {
    let back = evaluate(&Op::Binary(Binary::Shr), &[result.clone(), operands[1].clone()]);
    let original = |position| operands[0].as_scalar().unwrap_or_else(|| operands[0].get(position));
    back.is_ok_and(|back| back.elements().enumerate().all(|(position, element)| element == original(position)))
}

fn as_reals(integers: &Tensor) -> Tensor {
    Tensor::from_elements(DType::F64, integers.shape().to_vec(), integers.elements().map(|int| int.as_f64().into()))
}
