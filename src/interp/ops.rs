//! Checks and computes the ops that have one result and no effect.

use super::layout::{generate, reshape};
use super::movement::Picks;
use super::{Fault, Outcome, blocks, contract, lines, list, movement, pool, reduce};
use crate::diagnostics::Code;
use crate::ir::{
    Checks, DType, Op, Scalar, Tensor, Type, composite_ops, control_ops, elementwise_ops, infer, statement_ops,
    transform_ops,
};
use crate::numerics::composite::{TensorOps, decompose};
use crate::numerics::{Evaluator, decay, elementwise, normal, uniform};

pub(super) fn apply(op: &Op, mut args: Vec<Tensor>) -> Outcome<Tensor> {
    if let Op::Const { value } = op {
        return Ok(value.clone());
    }
    // Scalars have no shapes to check, and loops are full of them.
    if op.is_elementwise() && args.iter().all(|arg| arg.shape().is_empty()) {
        return Ok(element(op, &args, 0).into());
    }
    let extents = args.split_off(args.len() - op.dynamic_extent_count());
    let mut op = op.clone();
    for (extent, operand) in op.extents_mut().iter_mut().filter(|extent| extent.is_none()).zip(extents) {
        *extent = Some(operand.get(0).as_i64());
    }
    let (dtype, shape) = check(&op, &args)?;
    if shape.contains(&0) && op.checks() != Checks::Positions {
        return generate(dtype, &shape, |_| unreachable!("there are no elements"));
    }
    decompose(&mut Tensors, &op, &args).unwrap_or_else(|| compute(&op, args, dtype, &shape))
}

/// The type of the result, by the op's own shape rule.
fn check(op: &Op, args: &[Tensor]) -> Outcome<(DType, Vec<i64>)> {
    let types: Vec<_> = args.iter().map(Tensor::ty).collect();
    let results = infer(op, &types.iter().collect::<Vec<_>>()).map_err(|error| {
        let mut parts = [vec![error.message], error.notes].concat();
        if !op.extents().is_empty() {
            let wanted: Vec<_> = op.extents().iter().flatten().collect();
            parts.push(format!("the extents asked for are [{}]", list(&wanted)));
        }
        Fault::bounds(parts.join("; "))
    })?;
    match &results[..] {
        [ty] if !matches!(op, transform_ops!() | control_ops!()) => {
            let overflow = || Fault::new(Code::OUT_OF_MEMORY, format!("{}: an extent overflows", op.name()));
            Ok((ty.dtype, ty.static_shape().ok_or_else(overflow)?))
        }
        _ => Err(Fault::new(Code::UNSUPPORTED, format!("`{}` cannot be evaluated", op.name()))),
    }
}

fn compute(op: &Op, mut args: Vec<Tensor>, dtype: DType, shape: &[i64]) -> Outcome<Tensor> {
    let index = |position: usize| Scalar::from(position as i64);
    match *op {
        elementwise_ops!() => generate(dtype, shape, |position| element(op, &args, position)),
        Op::Arange { .. } => generate(dtype, shape, index),
        Op::Rand { .. } => generate(dtype, shape, |at| uniform(&mut Evaluator, dtype, args[0].get(0), index(at))),
        Op::Randn { .. } => generate(dtype, shape, |at| normal(&mut Evaluator, dtype, args[0].get(0), index(at))),
        Op::Dim { axis } => Ok(Scalar::from(args[0].shape()[axis]).into()),
        Op::Reshape { .. }
        | Op::Squeeze { .. }
        | Op::Unsqueeze { .. }
        | Op::CheckShape { .. }
        | Op::StopGradient
        | Op::Checkpoint { .. }
        | Op::Watch => reshape(args.remove(0), shape),
        Op::Transpose { ref permutation } => movement::transpose(&args[0], permutation),
        Op::Broadcast { ref axes, .. } => movement::broadcast(&args[0], axes, shape),
        Op::Concat { axis } => movement::concat(args, axis, shape),
        Op::Slice { ref axes, .. } => movement::slice(&args[0], axes, &args[1..], shape),
        Op::UpdateSlice { ref axes } => movement::update_slice(args.remove(0), &args[0], axes, &args[1..]),
        Op::Gather { axis } => movement::pick(Picks::Slices(axis), &args[0], &args[1], shape),
        Op::TakeAlongAxis { axis } => movement::pick(Picks::Elements(axis), &args[0], &args[1], shape),
        Op::ScatterAdd { axis } => movement::add_at(Picks::Slices(axis), args.remove(0), &args[0], &args[1]),
        Op::AddAlongAxis { axis } => movement::add_at(Picks::Elements(axis), args.remove(0), &args[0], &args[1]),
        Op::Reduce { kind, ref axes, .. } => reduce::reduce(kind, args.remove(0), axes, shape),
        Op::CumSum { axis, reverse } => lines::cumsum(&args[0], axis, reverse),
        Op::CumProd { axis } => lines::cumprod(&args[0], axis),
        Op::Recurrence { axis, reverse } => lines::recur(&args[0], &args[1], axis, reverse),
        Op::Sort { axis } => lines::sort(&args[0], axis),
        Op::ArgSort { axis } => lines::positions(&args[0], axis, false, shape),
        Op::TopK { .. } => lines::positions(&args[0], shape.len() - 1, true, shape),
        Op::Matmul | Op::Dot => contract::matmul(&args[0], &args[1], shape),
        Op::BlockPanels { format } => blocks::panels(&args[0], format, shape),
        Op::BlockRows { format } => blocks::rows(&args[0], &args[1], format, shape),
        Op::BlockMatmul { format } => blocks::matmul(&args[0], &args[1], format, shape),
        Op::PagedAttention => blocks::attention(&args[0], &args[1], args[2].get(0).as_i64(), args[3].get(0).as_i64()),
        Op::Conv { ref window } => contract::conv(&args[0], &args[1], window, shape),
        Op::ConvTranspose { ref window, .. } => contract::conv_transpose(&args[0], &args[1], window, shape),
        Op::ConvGradFilter { ref window, .. } => contract::conv_grad_filter(&args[0], &args[1], window, shape),
        Op::Conv2d { .. } | Op::Conv2dGradInput { .. } | Op::Conv2dGradFilter { .. } => {
            compute(&op.over_any_axes(), args, dtype, shape)
        }
        Op::MaxPool { pool } => pool::Windows::new(pool, args[0].shape()).maxima(&args[0]),
        Op::MaxPoolPick { pool } => pool::Windows::new(pool, args[0].shape()).at_maxima(&args[0], &args[1]),
        Op::MaxPoolGrad { pool } => pool::Windows::new(pool, shape).to_maxima(&args[0], &args[1]),
        Op::AvgPool { pool } => pool::Windows::new(pool, args[0].shape()).averages(&args[0]),
        Op::AvgPoolGrad { pool, .. } => pool::Windows::new(pool, shape).shared_out(&args[0]),
        composite_ops!() => unreachable!("`{}` is composite", op.name()),
        Op::Const { .. } | transform_ops!() | statement_ops!() | control_ops!() => {
            unreachable!("`{}` does not get past the check", op.name())
        }
    }
}

fn element(op: &Op, args: &[Tensor], position: usize) -> Scalar {
    let mut elements = [Scalar::from(false); 3];
    for (element, arg) in elements.iter_mut().zip(args) {
        *element = arg.get(if arg.shape().is_empty() { 0 } else { position });
    }
    elementwise(&mut Evaluator, op, &elements[..args.len()])
}

struct Tensors;

impl TensorOps for Tensors {
    type Value = Tensor;
    type Error = Fault;

    fn ty(&self, value: &Tensor) -> Type {
        value.ty()
    }

    fn op(&mut self, op: Op, args: &[Tensor]) -> Outcome<Tensor> {
        apply(&op, args.to_vec())
    }

    fn decay(&mut self, x: &Tensor) -> Outcome<Tensor> {
        generate(x.dtype(), x.shape(), |position| decay(&mut Evaluator, x.get(position)))
    }
}
