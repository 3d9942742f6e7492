//! Constant folding, exact or not at all. The interpreter computes the values, so they have the run-time bytes.

use crate::backend::interp::evaluate;
use crate::ir::{Attr, Binary, DType, Function, Inst, Op, Reduction, Scalar, Tensor, Type, Unary};

/// The most elements that the operands of a folded op have together. Weights stay as they are.
const MAX_OPERAND_ELEMENTS: i64 = 1024;

/// The most elements in a result that is larger than its operands. Broadcasts stay as they are.
const MAX_GROWN_ELEMENTS: i64 = 64;

pub fn fold_constants(function: &mut Function) {
    let Function { body, types, .. } = function;
    let mut constants = vec![None; types.len()];
    body.walk_mut(&mut |inst| fold_inst(inst, types, &mut constants));
}

/// Turns the instruction into a constant if it can, and notes its value in `constants` if it is one.
pub fn fold_inst(inst: &mut Inst, types: &[Type], constants: &mut [Option<Tensor>]) {
    let [result] = inst.results[..] else { return };
    let operands: Option<Vec<_>> = inst.args.iter().map(|arg| constants[arg.index()].clone()).collect();
    if let Some(value) = operands.and_then(|operands| fold(&inst.op, &operands, &types[result.index()])) {
        inst.op = Op::Const { value };
        inst.args.clear();
    }
    if let Op::Const { value } = &inst.op {
        constants[result.index()] = Some(value.clone());
    }
}

fn fold(op: &Op, operands: &[Tensor], ty: &Type) -> Option<Tensor> {
    let stays = matches!(
        op,
        Op::Const { .. } | Op::Call { .. } | Op::Watch | Op::Backward { .. } | Op::Rand { .. } | Op::Randn { .. }
    );
    if stays || op.region_count() > 0 || !is_cheap(op, operands, &ty.static_shape()?) {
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
    let with_indices = |op: &Op| matches!(op, Op::ScatterAdd { .. } | Op::AddAlongAxis { .. });
    match op {
        _ if result.dtype() == DType::Bool => true,
        Op::Cast { .. } => {
            result.elements().zip(operands[0].elements()).all(|(to, from)| {
                // 2^63 saturates to a number that rounds back to it.
                let saturated = from.dtype.is_float() && from.as_f64() == -(i64::MIN as f64);
                to.as_f64() == from.as_f64().trunc() && !saturated
            })
        }
        Op::Binary(Binary::Shl | Binary::Shr)
            if !operands[1].elements().all(|count| (0..width.into()).contains(&count.as_i64())) =>
        {
            false
        }
        Op::Binary(Binary::Shl) => {
            let back = evaluate(&Op::Binary(Binary::Shr), &[result.clone(), operands[1].clone()]);
            let original = |position| operands[0].as_scalar().unwrap_or_else(|| operands[0].get(position));
            back.is_ok_and(|back| back.elements().enumerate().all(|(position, element)| element == original(position)))
        }
        _ if may_wrap(op) => {
            // Wrapping moves a result by a multiple of 2^width, which the same op on reals does not hide.
            let reals = operands.iter().enumerate().map(|(position, operand)| {
                if position == 1 && with_indices(op) { operand.clone() } else { as_reals(operand) }
            });
            let is_near = |(real, int): (Scalar, Scalar)| (real.as_f64() - int.as_f64()).abs() < 2f64.powi(width - 1);
            evaluate(op, &reals.collect::<Vec<_>>())
                .is_ok_and(|reals| reals.elements().zip(result.elements()).all(is_near))
        }
        _ => true,
    }
}

/// Whether, on integers, it may overflow or divide by zero.
fn may_wrap(op: &Op) -> bool {
    matches!(
        op,
        Op::Unary(Unary::Neg | Unary::Abs)
            | Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::Rem | Binary::Pow)
            | Op::Reduce { kind: Reduction::Sum | Reduction::Prod, .. }
            | Op::Matmul
            | Op::Dot
            | Op::ScatterAdd { .. }
            | Op::AddAlongAxis { .. }
            | Op::Conv2d { .. }
            | Op::Conv2dGradInput { .. }
            | Op::Conv2dGradFilter { .. }
            | Op::MaxPoolGrad { .. }
    )
}

fn as_reals(integers: &Tensor) -> Tensor {
    Tensor::from_elements(DType::F64, integers.shape().to_vec(), integers.elements().map(|int| int.as_f64().into()))
}
