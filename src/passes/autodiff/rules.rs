//! The rules of the ops that are not elementwise and have no regions.

use super::elementwise::{self, only, times};
use super::emit::Emitter;
use crate::ir::{Binary, Compare, DType, Inst, Op, Reduction, Region, Type, Unary, Value};

/// What `dy`, the cotangent of the result, contributes to one operand.
pub fn cotangent(e: &Emitter, inst: &Inst, operand: usize, dy: Value) -> Value {
    let (args, x, y) = (&inst.args, inst.args[0], inst.results[0]);
    match &inst.op {
        op if op.is_elementwise() => elementwise::cotangent(e, inst, operand, dy),
        Op::Watch | Op::CheckShape { .. } => dy,
        &Op::Softmax { axis } => times(e, e.sub(dy, total(e, times(e, dy, y), y, axis)), y),
        &Op::LogSoftmax { axis } => e.sub(dy, times(e, total(e, dy, y, axis), e.unary(Unary::Exp, y))),
        Op::Reduce { kind, axes, keepdims } => {
            let squeezed = |value| if *keepdims { e.op(Op::Squeeze { axes: axes.clone() }, &[value]) } else { value };
            reduction(e, *kind, axes, x, || squeezed(y), squeezed(dy))
        }
        Op::Matmul => matmul(e, [x, args[1]], operand, dy),
        Op::Dot => dot(e, [x, args[1]], operand, dy),
        Op::Transpose { permutation } => {
            let mut inverse = e.axes(x);
            inverse.sort_by_key(|&axis| permutation[axis]);
            e.op(Op::Transpose { permutation: inverse }, &[dy])
        }
        Op::Reshape { .. } => e.reshape_like(dy, x),
        Op::Broadcast { axes, .. } => e.reduce(Reduction::Sum, dy, axes),
        Op::Squeeze { axes } => e.op(Op::Unsqueeze { axes: axes.clone() }, &[dy]),
        Op::Unsqueeze { axes } => e.op(Op::Squeeze { axes: axes.clone() }, &[dy]),
        Op::UpdateSlice { .. } if operand == 0 => {
            e.op(inst.op.clone(), &[&[dy, e.zeros_like(args[1])], &args[2..]].concat())
        }
        Op::UpdateSlice { axes } => {
            let slice = |sizes| Op::Slice { axes: axes.clone(), sizes };
            e.sized_like(slice, &[&[dy], &args[2..]].concat(), args[1], axes)
        }
        Op::ScatterAdd { .. } | Op::AddAlongAxis { .. } if operand == 0 => dy,
        &Op::ScatterAdd { axis } => e.op(Op::Gather { axis }, &[dy, args[1]]),
        &Op::AddAlongAxis { axis } => e.op(Op::TakeAlongAxis { axis }, &[dy, args[1]]),
        _ => windowed(e, inst, operand, dy),
    }
}

/// Adds `dy` onto the part of `sum` that `inst` read, in time that does not depend on the rest. No sum means zeros.
pub fn add_part(e: &Emitter, inst: &Inst, sum: Option<Value>, dy: Value) -> Value {
    let (whole, rest) = (sum.unwrap_or_else(|| e.zeros_like(inst.args[0])), &inst.args[1..]);
    match &inst.op {
        &Op::Gather { axis } => e.op(Op::ScatterAdd { axis }, &[whole, rest[0], dy]),
        &Op::TakeAlongAxis { axis } => e.op(Op::AddAlongAxis { axis }, &[whole, rest[0], dy]),
        Op::Slice { axes, .. } => {
            let part = sum.map_or(dy, |sum| e.add(e.op(inst.op.clone(), &[&[sum], rest].concat()), dy));
            e.op(Op::UpdateSlice { axes: axes.clone() }, &[&[whole, part], &rest[..2 * axes.len()]].concat())
        }
        _ => unreachable!("it reads a part"),
    }
}

/// The cotangents of the parts of a `concat`, from the last. They are cut from the end of `dy`, so that the length of a
/// tape is not needed on another tape.
pub fn split(e: &Emitter, parts: &[Value], axis: usize, dy: Value, mut take: impl FnMut(Value, &dyn Fn() -> Value)) {
    let mut end = e.extent(dy, axis);
    for (position, &part) in parts.iter().enumerate().rev() {
        let is_rest = position == 0 && e.ty(part).shape[axis].is_none();
        let size = if is_rest { end } else { e.extent(part, axis) };
        let start = if position == 0 { e.int(0) } else { e.sub(end, size) };
        take(part, &|| e.window(dy, axis, start, size));
        end = start;
    }
}

/// The sum of `x` along an axis, repeated along that axis of `like`.
fn total(e: &Emitter, x: Value, like: Value, axis: usize) -> Value {
    e.broadcast_like(e.reduce(Reduction::Sum, x, &[axis]), like, &[axis])
}

fn reduction(e: &Emitter, kind: Reduction, axes: &[usize], x: Value, y: impl Fn() -> Value, dy: Value) -> Value {
    let spread = |value| e.broadcast_like(value, x, axes);
    match kind {
        Reduction::Sum => spread(dy),
        Reduction::Mean => {
            let count = e.product(&e.extents(x, axes.iter().copied()));
            spread(e.binary(Binary::Div, dy, e.cast(count, e.dtype(x))))
        }
        Reduction::Max | Reduction::Min => {
            let wins = e.compare(Compare::Eq, x, spread(y()));
            let winners = e.reduce(Reduction::Sum, e.cast(wins, e.dtype(x)), axes);
            only(e, wins, spread(e.binary(Binary::Div, dy, winners)))
        }
        Reduction::Prod => {
            let Some((&axis, others)) = axes.split_last() else { return dy };
            let dy = match others {
                [] => dy,
                _ => reduction(e, kind, others, e.reduce(kind, x, &[axis]), y, dy),
            };
            times(e, e.broadcast_like(dy, x, &[axis]), product_of_others(e, x, axis))
        }
    }
}

/// For each element, the product of the others along `axis`: those before it times those after it, each from a scan
/// that doubles its reach. Nothing is divided, so derivatives of every order are right with zeros.
fn product_of_others(e: &Emitter, x: Value, axis: usize) -> Value {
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

fn dot(e: &Emitter, [a, b]: [Value; 2], operand: usize, dy: Value) -> Value {
    match (e.rank(a), e.rank(b), operand) {
        (1, 1, _) => times(e, dy, [b, a][operand]),
        (2, 1, 0) => times(e, e.broadcast_like(dy, a, &[1]), e.broadcast_like(b, a, &[0])),
        (2, 1, _) => e.op(Op::Dot, &[dy, a]),
        (1, 2, 0) => e.op(Op::Dot, &[b, dy]),
        (1, 2, _) => times(e, e.broadcast_like(dy, b, &[0]), e.broadcast_like(a, b, &[1])),
        _ => matmul(e, [a, b], operand, dy),
    }
}

/// Convolutions, pools and their gradients, whose rules need only each other.
fn windowed(e: &Emitter, inst: &Inst, operand: usize, dy: Value) -> Value {
    let (like, other) = (inst.args[operand], || inst.args[1 - operand]);
    match (&inst.op, operand) {
        (&Op::Conv2d { strides, padding }, 0) => {
            e.sized_like(|sizes| Op::Conv2dGradInput { strides, padding, sizes }, &[dy, other()], like, &[1, 2])
        }
        (&Op::Conv2d { strides, padding }, _) => {
            e.sized_like(|sizes| Op::Conv2dGradFilter { strides, padding, sizes }, &[other(), dy], like, &[0, 1])
        }
        (&Op::Conv2dGradInput { strides, padding, .. }, 0) => e.op(Op::Conv2d { strides, padding }, &[dy, other()]),
        (&Op::Conv2dGradInput { strides, padding, .. }, _) => {
            e.sized_like(|sizes| Op::Conv2dGradFilter { strides, padding, sizes }, &[dy, other()], like, &[0, 1])
        }
        (&Op::Conv2dGradFilter { strides, padding, .. }, 0) => {
            e.sized_like(|sizes| Op::Conv2dGradInput { strides, padding, sizes }, &[other(), dy], like, &[1, 2])
        }
        (&Op::Conv2dGradFilter { strides, padding, .. }, _) => e.op(Op::Conv2d { strides, padding }, &[other(), dy]),
        (&Op::MaxPool { pool } | &Op::MaxPoolPick { pool }, _) => e.op(Op::MaxPoolGrad { pool }, &[inst.args[0], dy]),
        (&Op::MaxPoolGrad { pool }, _) => e.op(Op::MaxPoolPick { pool }, &[inst.args[0], dy]),
        (&Op::AvgPool { pool }, _) => e.sized_like(|sizes| Op::AvgPoolGrad { pool, sizes }, &[dy], like, &[1, 2]),
        (&Op::AvgPoolGrad { pool, .. }, _) => e.op(Op::AvgPool { pool }, &[dy]),
        (op, _) => unreachable!("no float of {} varies with an operand", op.name()),
    }
}
