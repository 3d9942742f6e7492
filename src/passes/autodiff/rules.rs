//! The reverse rules of the ops that have no regions.

use super::cotangent::Cotangent;
use super::elementwise;
use super::emit::Emitter;
use super::lines;
use super::parts::inverse;
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{
    Binary, BlockFormat, Compare, DType, Inst, Op, Reduction, Region, Type, Unary, Value, control_ops, statement_ops,
};

/// What `dy`, the cotangent of the result, contributes to one operand.
pub fn cotangent(e: &Emitter, inst: &Inst, operand: usize, dy: Cotangent) -> Cotangent {
    let (args, x, y) = (&inst.args, inst.args[0], inst.results[0]);
    // The sum of a cotangent along an axis, repeated along it.
    let total = |dy: Cotangent, axis| dy.summed(e, &[axis]).moved(e, |sum| e.broadcast_like(sum, y, &[axis]));
    // A scalar has gone with every element.
    let gathered = |dx: Cotangent| if e.rank(args[operand]) == 0 { dx.summed(e, &e.axes(dx.value)) } else { dx };
    let (like, other) = (args[operand], || args[1 - operand]);
    let conv_input = |strides, padding, args: [Value; 2]| {
        e.sized_like(|sizes| Op::Conv2dGradInput { strides, padding, sizes }, &args, like, &[1, 2])
    };
    let conv_filter = |strides, padding, args: [Value; 2]| {
        e.sized_like(|sizes| Op::Conv2dGradFilter { strides, padding, sizes }, &args, like, &[0, 1])
    };
    let dense = |dx| Cotangent::everywhere(e, dx);
    // A pool's rule has no negative weights, so it sends something wherever the reach goes.
    let pooled = |rule: &dyn Fn(Value) -> Value| {
        let sent = rule(e.cast(dy.full_reach(e), e.dtype(x)));
        Cotangent { value: rule(dy.value), reach: e.cast(sent, DType::Bool) }
    };
    match &inst.op {
        &Op::Unary(kind) => gathered(elementwise::unary(e, kind, x, y, dy)),
        &Op::Binary(kind) => gathered(elementwise::binary(e, kind, [x, args[1]], y, operand, dy)),
        Op::Where => gathered(elementwise::chosen(e, x, operand, dy)),
        Op::Fma => gathered(if operand == 2 { dy } else { dy.times(e, other()) }),
        Op::Cast { .. } => gathered(dy.with(e.cast(dy.value, e.dtype(x)))),
        Op::Perturb if operand == 1 => Cotangent::nowhere(e, like),
        Op::Watch | Op::Perturb | Op::Checkpoint { .. } | Op::CheckShape { .. } => dy,
        &Op::Softmax { axis } => {
            let mean = total(dy.with(Cotangent::everywhere(e, dy.value).times(e, y).value), axis);
            mean.masking(e, e.mul(e.sub(dy.value, mean.value), y))
        }
        &Op::LogSoftmax { axis } => {
            let share = total(dy, axis).times(e, e.unary(Unary::Exp, y));
            share.with(e.sub(dy.value, share.value))
        }
        Op::Reduce { kind, axes, keepdims } => {
            let squeezed = |value| if *keepdims { e.op(Op::Squeeze { axes: axes.clone() }, &[value]) } else { value };
            reduction(e, *kind, axes, x, || squeezed(y), dy.moved(e, squeezed))
        }
        &Op::CumSum { axis, reverse } => lines::cumsum(e, axis, reverse, dy),
        &Op::CumProd { axis } => lines::cumprod(e, [x, y], axis, dy),
        &Op::Recurrence { axis, reverse } => lines::recurrence(e, [x, y], (axis, reverse), operand, dy),
        &Op::Sort { axis } => lines::sort(e, x, axis, dy),
        Op::Matmul => dense(matmul(e, [x, args[1]], operand, dy.value)),
        &Op::BlockMatmul { format } => dense(e.op(Op::Matmul, &[dy.value, all_rows(e, format, args[1], dy.value)])),
        Op::PagedAttention => unreachable!("`check_has_derivative` refuses it"),
        Op::Dot => dot(e, [x, args[1]], operand, dy),
        Op::Transpose { permutation } => dy.after(e, &inverse(permutation)),
        Op::Reshape { .. } => dy.moved(e, |dy| e.reshape_like(dy, x)),
        Op::Broadcast { axes, .. } => dy.summed(e, axes),
        Op::Squeeze { axes } => dy.after(e, &Op::Unsqueeze { axes: axes.clone() }),
        Op::Unsqueeze { axes } => dy.after(e, &Op::Squeeze { axes: axes.clone() }),
        Op::UpdateSlice { .. } if operand == 0 => {
            let cleared = |x, zeros| e.op(inst.op.clone(), &[&[x, zeros], &args[2..]].concat());
            let zeros = Cotangent::nowhere(e, args[1]);
            let reach = cleared(dy.full_reach(e), zeros.full_reach(e));
            Cotangent { value: cleared(dy.value, zeros.value), reach }
        }
        Op::UpdateSlice { axes } => {
            let slice = |sizes| Op::Slice { axes: axes.clone(), sizes };
            dy.moved(e, |dy| e.sized_like(slice, &[&[dy], &args[2..]].concat(), args[1], axes))
        }
        Op::ScatterAdd { .. } | Op::AddAlongAxis { .. } if operand == 0 => dy,
        &Op::ScatterAdd { axis } => dy.moved(e, |dy| e.op(Op::Gather { axis }, &[dy, args[1]])),
        &Op::AddAlongAxis { axis } => dy.moved(e, |dy| e.op(Op::TakeAlongAxis { axis }, &[dy, args[1]])),
        &Op::Conv2d { strides, padding } if operand == 0 => dense(conv_input(strides, padding, [dy.value, other()])),
        &Op::Conv2d { strides, padding } => dense(conv_filter(strides, padding, [other(), dy.value])),
        &Op::Conv2dGradInput { strides, padding, .. } => dense(match operand {
            0 => e.op(Op::Conv2d { strides, padding }, &[dy.value, other()]),
            _ => conv_filter(strides, padding, [dy.value, other()]),
        }),
        &Op::Conv2dGradFilter { strides, padding, .. } => dense(match operand {
            0 => conv_input(strides, padding, [other(), dy.value]),
            _ => e.op(Op::Conv2d { strides, padding }, &[other(), dy.value]),
        }),
        Op::Conv { window } | Op::ConvTranspose { window, .. } | Op::ConvGradFilter { window, .. } => {
            // The three are the derivatives of one trilinear form, of an image, a filter and a result.
            let is_transposed = matches!(inst.op, Op::ConvTranspose { .. });
            let roles =
                [if is_transposed { 2 } else { 0 }, if matches!(inst.op, Op::ConvGradFilter { .. }) { 2 } else { 1 }];
            let (mut parts, window) = ([dy.value; 3], window.clone());
            parts[roles[1 - operand]] = other();
            let ([image, filter, result], axes) = (parts, window.image_axes());
            dense(match roles[operand] {
                0 => e.sized_like(|sizes| Op::ConvTranspose { window, sizes }, &[result, filter], like, &axes),
                1 => {
                    let axes = Vec::from_iter(0..window.rank());
                    e.sized_like(|sizes| Op::ConvGradFilter { window, sizes }, &[image, result], like, &axes)
                }
                _ => e.op(Op::Conv { window }, &[image, filter]),
            })
        }
        &Op::MaxPool { pool } | &Op::MaxPoolPick { pool } => pooled(&|dy| e.op(Op::MaxPoolGrad { pool }, &[x, dy])),
        &Op::MaxPoolGrad { pool } => pooled(&|dy| e.op(Op::MaxPoolPick { pool }, &[x, dy])),
        &Op::AvgPool { pool } => pooled(&|dy| e.sized_like(|sizes| Op::AvgPoolGrad { pool, sizes }, &[dy], x, &[1, 2])),
        &Op::AvgPoolGrad { pool, .. } => pooled(&|dy| e.op(Op::AvgPool { pool }, &[dy])),
        Op::Slice { .. } | Op::Gather { .. } | Op::TakeAlongAxis { .. } | Op::Concat { .. } | control_ops!() => {
            unreachable!("the sweep reverses `{}` itself", inst.op.name())
        }
        Op::Backward { .. } | Op::Tangents { .. } | Op::Collect => {
            unreachable!("`{}` has been expanded", inst.op.name())
        }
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
        | statement_ops!() => {
            unreachable!("no float of `{}` varies with an operand", inst.op.name())
        }
    }
}

pub fn check_has_derivative(inst: &Inst) -> Result<(), Diagnostic> {
    let error = || {
        Diagnostic::error(
            Code::NOT_DIFFERENTIABLE,
            inst.span,
            "attention over a language model's cache has no derivative",
        )
    };
    if inst.op == Op::PagedAttention { Err(error()) } else { Ok(()) }
}

/// The weights that gave `product`, as floats. Its derivatives are those of a product that rounds nothing.
pub fn all_rows(e: &Emitter, format: BlockFormat, panels: Value, product: Value) -> Value {
    e.op(Op::BlockRows { format }, &[panels, e.sized_like(|shape| Op::Arange { shape }, &[], product, &[1])])
}

/// The cotangents of the parts of a `concat`, from the last. They are cut from the end of `dy`, so that the length of a
/// tape is not needed on another tape.
pub fn split(
    e: &Emitter,
    parts: &[Value],
    axis: usize,
    dy: Cotangent,
    mut take: impl FnMut(Value, &dyn Fn() -> Cotangent),
) {
    let mut end = e.extent(dy.value, axis);
    for (position, &part) in parts.iter().enumerate().rev() {
        let is_rest = position == 0 && e.ty(part).shape[axis].is_none();
        let size = if is_rest { end } else { e.extent(part, axis) };
        let start = if position == 0 { e.int(0) } else { e.sub(end, size) };
        take(part, &|| dy.moved(e, |dy| e.window(dy, axis, start, size)));
        end = start;
    }
}

fn reduction(
    e: &Emitter,
    kind: Reduction,
    axes: &[usize],
    x: Value,
    y: impl Fn() -> Value,
    dy: Cotangent,
) -> Cotangent {
    let spread = |value| e.broadcast_like(value, x, axes);
    // A 16-bit float cannot count far.
    let counter = e.dtype(x).computed_in();
    let shared = |count| dy.precisely(e, |dy| dy.with(e.binary(Binary::Div, dy.value, count))).moved(e, spread);
    match kind {
        Reduction::Sum => dy.moved(e, spread),
        Reduction::Mean => shared(e.cast(e.product(&e.extents(x, axes.iter().copied())), counter)),
        Reduction::Max | Reduction::Min => {
            let wins = e.compare(Compare::Eq, x, spread(y()));
            shared(e.reduce(Reduction::Sum, e.cast(wins, counter), axes)).only(e, wins)
        }
        Reduction::Prod => {
            let Some((&axis, others)) = axes.split_last() else { return dy };
            let dy = match others {
                [] => dy,
                _ => reduction(e, kind, others, e.reduce(kind, x, &[axis]), y, dy),
            };
            dy.moved(e, |dy| e.broadcast_like(dy, x, &[axis])).times(e, product_of_others(e, x, axis))
        }
    }
}

/// For each element, the product of the others along `axis`: those before it times those after it, each from a scan
/// that doubles its reach. Nothing is divided, so derivatives of every order are right with zeros.
pub fn product_of_others(e: &Emitter, x: Value, axis: usize) -> Value {
    let (ty, length) = (e.ty(x), e.extent(x, axis));
    let shifted = |values: Value, by: Value, forwards: bool| {
        let mut extents = e.extents(x, e.axes(x));
        extents[axis] = by;
        let ones = e.sized_by(|sizes| Op::Broadcast { axes: e.axes(x), sizes }, &[e.float(x, 1.0)], &extents);
        let kept = e.window(values, axis, if forwards { e.int(0) } else { by }, e.sub(length, by));
        let joined = e.op(Op::Concat { axis }, &if forwards { [ones, kept] } else { [kept, ones] });
        e.sized_like(|shape| Op::CheckShape { shape }, &[joined], x, &e.axes(x))
    };
    let types = vec![Type::scalar(DType::I64), ty.clone(), ty];
    let region = |step: &dyn Fn(&[Value]) -> Vec<Value>| {
        let mut region = Region { params: types.iter().map(|ty| e.fresh(ty.clone())).collect(), ..Region::default() };
        region.results = e.append(&mut region.insts, || step(&region.params));
        region
    };
    let condition = region(&|carried| vec![e.compare(Compare::Lt, carried[0], length)]);
    let body = region(&|carried| {
        let extend = |products, forwards| e.mul(products, shifted(products, carried[0], forwards));
        vec![e.add(carried[0], carried[0]), extend(carried[1], true), extend(carried[2], false)]
    });
    let first = e.binary(Binary::Minimum, e.int(1), length);
    let initial = vec![e.int(1), shifted(x, first, true), shifted(x, first, false)];
    let scans = e.push(Op::While, initial, vec![condition, body], types.clone());
    e.mul(scans[1], scans[2])
}

/// `x` with its last two axes swapped.
fn flipped(e: &Emitter, x: Value) -> Value {
    let mut permutation = e.axes(x);
    permutation.swap(e.rank(x) - 2, e.rank(x) - 1);
    e.op(Op::Transpose { permutation }, &[x])
}

fn matmul(e: &Emitter, [a, b]: [Value; 2], operand: usize, dy: Value) -> Value {
    let product = |a, b| e.op(Op::Matmul, &[a, b]);
    // A matrix that served a whole batch gets one long product, over the batch and the contracted axis together.
    let rows = |x: Value| {
        let (ty, last) = (e.ty(x), e.rank(x) - 1);
        let shape = [Type::new(ty.dtype, &ty.shape[..last]).element_count(), ty.shape[last]];
        let extent = |axis| if axis == 0 { e.product(&e.extents(x, 0..last)) } else { e.extent(x, last) };
        e.sized(|shape| Op::Reshape { shape }, &[x], &shape, extent)
    };
    let is_shared = e.rank([a, b][operand]) < e.rank(dy);
    match (operand, is_shared) {
        (0, false) => product(dy, flipped(e, b)),
        (_, false) => product(flipped(e, a), dy),
        (0, true) => product(flipped(e, rows(flipped(e, dy))), rows(flipped(e, b))),
        (_, true) => product(flipped(e, rows(a)), rows(dy)),
    }
}

fn dot(e: &Emitter, [a, b]: [Value; 2], operand: usize, dy: Cotangent) -> Cotangent {
    let outer = |matrix, axis: usize, vector| {
        dy.moved(e, |dy| e.broadcast_like(dy, matrix, &[axis])).times(e, e.broadcast_like(vector, matrix, &[1 - axis]))
    };
    let product = match (e.rank(a), e.rank(b), operand) {
        (1, 1, _) => return dy.times(e, [b, a][operand]),
        (2, 1, 0) => return outer(a, 1, b),
        (1, 2, 1) => return outer(b, 0, a),
        (2, 1, _) => e.op(Op::Dot, &[dy.value, a]),
        (1, 2, _) => e.op(Op::Dot, &[b, dy.value]),
        _ => matmul(e, [a, b], operand, dy.value),
    };
    Cotangent::everywhere(e, product)
}
