//! The derivatives of scans and sorts. Nothing is divided, so those of every order are right with zeros.

use super::cotangent::Cotangent;
use super::emit::Emitter;
use crate::ir::{Binary, Compare, DType, Op, Value};

/// `x` moved on by one along `axis`, with the scalar `first` in front.
fn delayed(e: &Emitter, x: Value, axis: usize, first: Value) -> Value {
    shifted(e, x, axis, first, false)
}

fn shifted(e: &Emitter, x: Value, axis: usize, filler: Value, backwards: bool) -> Value {
    let (length, mut extents) = (e.extent(x, axis), e.extents(x, e.axes(x)));
    let known = e.as_int(length).map(|length| [length.min(1), (length - 1).max(0)].map(|size| e.int(size)));
    let [one, rest] = known.unwrap_or_else(|| {
        let one = e.binary(Binary::Minimum, e.int(1), length);
        [one, e.sub(length, one)]
    });
    extents[axis] = one;
    let gap = e.sized_by(|sizes| Op::Broadcast { axes: e.axes(x), sizes }, &[filler], &extents);
    let kept = e.window(x, axis, if backwards { one } else { e.int(0) }, rest);
    let joined = e.op(Op::Concat { axis }, &if backwards { [kept, gap] } else { [gap, kept] });
    e.sized_like(|shape| Op::CheckShape { shape }, &[joined], x, &e.axes(x))
}

/// Whether each position is any but the first along `axis`.
fn has_predecessor(e: &Emitter, x: Value, axis: usize) -> Value {
    let others: Vec<_> = e.axes(x).into_iter().filter(|&other| other != axis).collect();
    let positions = e.sized_like(|shape| Op::Arange { shape }, &[], x, &[axis]);
    e.broadcast_like(e.compare(Compare::Gt, positions, e.int(0)), x, &others)
}

/// The cotangent that a scan with this value gathers: it reaches wherever one before it in the scan does.
fn scanned(
    e: &Emitter,
    dy: Cotangent,
    axis: usize,
    reverse: bool,
    value: impl FnOnce(Cotangent) -> Value,
) -> Cotangent {
    if e.rank(dy.reach) == 0 {
        return dy.with(value(dy));
    }
    let counts = e.op(Op::CumSum { axis, reverse }, &[e.cast(dy.reach, DType::I64)]);
    let reached = Cotangent { reach: e.cast(counts, DType::Bool), ..dy };
    reached.with(value(reached))
}

pub fn cumsum(e: &Emitter, axis: usize, reverse: bool, dy: Cotangent) -> Cotangent {
    scanned(e, dy, axis, !reverse, |dy| e.op(Op::CumSum { axis, reverse: !reverse }, &[dy.value]))
}

/// What `dy` gives the `x` of a recurrence. A factor counts only if the cotangent reaches the end that it comes from.
fn recurred(e: &Emitter, factors: Value, axis: usize, reverse: bool, dy: Cotangent) -> Cotangent {
    scanned(e, dy, axis, !reverse, |dy| {
        let source = if reverse { dy.moved(e, |part| delayed(e, part, axis, e.zero(e.dtype(part)))) } else { dy };
        e.op(Op::Recurrence { axis, reverse: !reverse }, &[source.masking(e, factors).value, dy.value])
    })
}

pub fn cumprod(e: &Emitter, [x, y]: [Value; 2], axis: usize, dy: Cotangent) -> Cotangent {
    recurred(e, x, axis, false, dy).times(e, delayed(e, y, axis, e.float(y, 1.0)))
}

pub fn recurrence(
    e: &Emitter,
    [factors, y]: [Value; 2],
    (axis, reverse): (usize, bool),
    operand: usize,
    dy: Cotangent,
) -> Cotangent {
    let (dx, delay) = (recurred(e, factors, axis, reverse, dy), |part| delayed(e, part, axis, e.zero(e.dtype(part))));
    match (operand, reverse) {
        (0, false) => dx.times(e, delay(y)).only(e, has_predecessor(e, y, axis)),
        (0, true) => dx.moved(e, delay).times(e, y).only(e, has_predecessor(e, y, axis)),
        _ => dx,
    }
}

pub fn sort(e: &Emitter, x: Value, axis: usize, dy: Cotangent) -> Cotangent {
    let positions = e.op(Op::ArgSort { axis }, &[x]);
    dy.moved(e, |dy| e.op(Op::AddAlongAxis { axis }, &[e.zeros_like(dy), positions, dy]))
}

pub fn cumprod_tangent(e: &Emitter, [x, y]: [Value; 2], axis: usize, dx: Cotangent) -> Cotangent {
    recurred(e, x, axis, true, dx.times(e, delayed(e, y, axis, e.float(y, 1.0))))
}

/// What the tangent of one operand adds to that of a recurrence.
pub fn recurrence_tangent(
    e: &Emitter,
    [factors, y]: [Value; 2],
    (axis, reverse): (usize, bool),
    operand: usize,
    dx: Cotangent,
) -> Cotangent {
    let shift = |part| shifted(e, part, axis, e.zero(e.dtype(part)), reverse);
    let source = match (operand, reverse) {
        (0, false) => dx.times(e, shift(y)).only(e, has_predecessor(e, y, axis)),
        (0, true) => dx.times(e, y).moved(e, shift),
        _ => dx,
    };
    recurred(e, factors, axis, !reverse, source)
}
