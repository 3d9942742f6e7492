//! The tangents of the ops that have no regions.
//!
//! An elementwise op has a diagonal Jacobian, so its reverse rule serves. A linear op is its own rule.

use crate::ir::{Binary, Compare, Inst, Op, Reduction, Unary, Value, control_ops, statement_ops};
use crate::passes::autodiff::cotangent::Cotangent as Tangent;
use crate::passes::autodiff::elementwise;
use crate::passes::autodiff::emit::Emitter;
use crate::passes::autodiff::lines;
use crate::passes::autodiff::rules::{all_rows, product_of_others};

pub fn total(e: &Emitter, terms: impl IntoIterator<Item = Option<Tangent>>) -> Option<Tangent> {
    terms.into_iter().flatten().reduce(|sum, term| sum.plus(e, term))
}

/// The tangent of the result, from those of the operands, of which at least one is not zero. Where the op is
/// elementwise, a scalar may stand for a tangent whose elements are all the same.
pub fn tangent(e: &Emitter, inst: &Inst, given: &[Option<Tangent>]) -> Option<Tangent> {
    let (args, x, y) = (&inst.args, inst.args[0], inst.results[0]);
    let with = |operand: usize, new: Value| {
        let mut args = args.clone();
        args[operand] = new;
        e.op(inst.op.clone(), &args)
    };
    let dense = |value| Tangent::everywhere(e, value);
    let each =
        |term: &dyn Fn(usize, Tangent) -> Tangent| total(e, (0..).zip(given).map(|(at, dx)| Some(term(at, (*dx)?))));
    Some(match &inst.op {
        &Op::Unary(kind) => elementwise::unary(e, kind, x, y, given[0]?),
        &Op::Binary(kind) => each(&|operand, dx| elementwise::binary(e, kind, [x, args[1]], y, operand, dx))?,
        Op::Fma => each(&|operand, dx| if operand == 2 { dx } else { dx.times(e, args[1 - operand]) })?,
        Op::Where => each(&|operand, dx| elementwise::chosen(e, x, operand, dx))?,
        Op::Cast { .. } => given[0]?.with(with(0, given[0]?.value)),
        Op::Watch | Op::Perturb => given[0]?,
        Op::Checkpoint { .. } => given[0]?.with(with(0, given[0]?.value)),
        Op::Transpose { .. }
        | Op::Reshape { .. }
        | Op::Squeeze { .. }
        | Op::Unsqueeze { .. }
        | Op::Broadcast { .. }
        | Op::CheckShape { .. }
        | Op::Slice { .. }
        | Op::Gather { .. }
        | Op::TakeAlongAxis { .. } => given[0]?.moved(e, |dx| with(0, dx)),
        // These work in place, which a reach that starts anew in each step of a loop would not.
        Op::Concat { .. } | Op::UpdateSlice { .. } | Op::ScatterAdd { .. } | Op::AddAlongAxis { .. } => {
            let zeros = |arg| if e.dtype(arg).is_float() { e.zeros_like(arg) } else { arg };
            let operands = args.iter().zip(given).map(|(&arg, dx)| dx.map_or_else(|| zeros(arg), |dx| dx.value));
            dense(e.op(inst.op.clone(), &Vec::from_iter(operands)))
        }
        Op::Matmul
        | Op::Dot
        | Op::Conv { .. }
        | Op::ConvTranspose { .. }
        | Op::ConvGradFilter { .. }
        | Op::Conv2d { .. }
        | Op::Conv2dGradInput { .. }
        | Op::Conv2dGradFilter { .. } => each(&|operand, dx| dense(with(operand, dx.value)))?,
        &Op::BlockMatmul { format } => {
            let weights = e.op(Op::Transpose { permutation: vec![1, 0] }, &[all_rows(e, format, args[1], y)]);
            dense(e.op(Op::Matmul, &[given[0]?.value, weights]))
        }
        &Op::CumSum { axis, reverse } => lines::cumsum(e, axis, !reverse, given[0]?),
        &Op::CumProd { axis } => lines::cumprod_tangent(e, [x, y], axis, given[0]?),
        &Op::Recurrence { axis, reverse } => {
            each(&|operand, dx| lines::recurrence_tangent(e, [x, y], (axis, reverse), operand, dx))?
        }
        &Op::Sort { axis } => {
            let positions = e.op(Op::ArgSort { axis }, &[x]);
            given[0]?.moved(e, |dx| e.op(Op::TakeAlongAxis { axis }, &[dx, positions]))
        }
        Op::AvgPool { .. } | Op::AvgPoolGrad { .. } => dense(with(0, given[0]?.value)),
        &Op::MaxPool { pool } => dense(e.op(Op::MaxPoolPick { pool }, &[x, given[0]?.value])),
        Op::MaxPoolGrad { .. } | Op::MaxPoolPick { .. } => dense(with(1, given[1]?.value)),
        Op::Reduce { kind, axes, keepdims } => {
            let kept = |value| if *keepdims { e.op(Op::Unsqueeze { axes: axes.clone() }, &[value]) } else { value };
            let squeezed = || if *keepdims { e.op(Op::Squeeze { axes: axes.clone() }, &[y]) } else { y };
            reduction(e, *kind, axes, x, squeezed, given[0]?).moved(e, kept)
        }
        &Op::Softmax { axis } => centred(e, given[0]?, y, axis).times(e, y),
        &Op::LogSoftmax { axis } => centred(e, given[0]?, e.unary(Unary::Exp, y), axis),
        Op::Compare(_)
        | Op::Bitcast { .. }
        | Op::Const { .. }
        | Op::Arange { .. }
        | Op::Dim { .. }
        | Op::Rand { .. }
        | Op::Randn { .. }
        | Op::StopGradient
        | Op::ArgMax { .. }
        | Op::ArgMin { .. }
        | Op::ArgSort { .. }
        | Op::TopK { .. }
        | Op::BlockPanels { .. }
        | Op::BlockRows { .. }
        | Op::NextSeed
        | statement_ops!() => return None,
        Op::Backward { .. } | Op::Tangents { .. } | Op::Collect | Op::PagedAttention | control_ops!() => {
            unreachable!("`{}` does not get here", inst.op.name())
        }
    })
}

/// `dx` less its mean along an axis, with these weights.
fn centred(e: &Emitter, dx: Tangent, weights: Value, axis: usize) -> Tangent {
    let mean = dx.times(e, weights).summed(e, &[axis]).moved(e, |mean| e.broadcast_like(mean, weights, &[axis]));
    mean.with(e.sub(dx.value, mean.value))
}

fn reduction(e: &Emitter, kind: Reduction, axes: &[usize], x: Value, y: impl Fn() -> Value, dx: Tangent) -> Tangent {
    let counter = e.dtype(x).computed_in();
    let shared = |dx: Tangent, count| {
        dx.precisely(e, |dx| {
            let sum = dx.summed(e, axes);
            sum.with(e.binary(Binary::Div, sum.value, count))
        })
    };
    match kind {
        Reduction::Sum => dx.summed(e, axes),
        Reduction::Mean => shared(dx, e.cast(e.product(&e.extents(x, axes.iter().copied())), counter)),
        Reduction::Max | Reduction::Min => {
            let wins = e.compare(Compare::Eq, x, e.broadcast_like(y(), x, axes));
            shared(dx.only(e, wins), e.reduce(Reduction::Sum, e.cast(wins, counter), axes))
        }
        Reduction::Prod => {
            let step = |(x, dx): (Value, Tangent), &axis: &usize| {
                (e.reduce(kind, x, &[axis]), dx.times(e, product_of_others(e, x, axis)).summed(e, &[axis]))
            };
            axes.iter().rev().fold((x, dx), step).1
        }
    }
}
