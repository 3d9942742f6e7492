//! Tapes: flat tensors that grow at the end. They are made of ordinary ops, so they can be differentiated again.

use super::emit::Emitter;
use super::residuals::Residuals;
use crate::ir::{DType, FuncId, Inst, Op, Region, Type, Value};

pub fn tape_type(dtype: DType) -> Type {
    Type::new(dtype, [None])
}

/// The elements of `value` in a row.
pub fn flatten(e: &Emitter, value: Value) -> Value {
    if e.rank(value) == 1 {
        return value;
    }
    e.sized_by(|shape| Op::Reshape { shape }, &[value], &[e.product(&e.extents(value, e.axes(value)))])
}

/// The value of type `ty`, with these extents and `size` elements, that lies on `tape` from `start`.
pub fn read(e: &Emitter, tape: Value, [start, size]: [Value; 2], ty: &Type, extents: &[Value]) -> Value {
    let elements = e.cast(e.window(tape, 0, start, size), ty.dtype);
    if e.ty(elements) == *ty {
        return elements;
    }
    e.sized(|shape| Op::Reshape { shape }, &[elements], &ty.shape, |axis| extents[axis])
}

/// The calls of a recursive function share one tape of each of these types. Each call adds a frame, which the reverse
/// pass finds by a handle: its position on the last tape, where it starts with its positions on the others.
pub const STACKS: [DType; 3] = [DType::F32, DType::F64, DType::I64];

fn stack_for(dtype: DType) -> usize {
    STACKS.iter().position(|&stack| stack == dtype.computed_in()).unwrap_or(STACKS.len() - 1)
}

pub fn fresh_stacks(e: &Emitter) -> Vec<Value> {
    STACKS.map(|dtype| e.fresh(tape_type(dtype))).to_vec()
}

pub fn empty_stacks(e: &Emitter) -> Vec<Value> {
    STACKS.map(|dtype| e.empty(dtype, vec![0])).to_vec()
}

/// Adds a frame with these values, and gives its handle.
pub fn push_frame(e: &Emitter, stacks: &mut [Value], values: &[Value]) -> Value {
    let lengths: Vec<_> = stacks.iter().map(|&stack| e.extent(stack, 0)).collect();
    let (&handle, starts) = lengths.split_last().expect("there are stacks");
    let mut parts: Vec<_> = stacks.iter().map(|&stack| vec![stack]).collect();
    for &value in starts.iter().chain(values) {
        let stack = stack_for(e.dtype(value));
        parts[stack].push(e.cast(flatten(e, value), STACKS[stack]));
    }
    for (stack, parts) in stacks.iter_mut().zip(parts).filter(|(_, parts)| parts.len() > 1) {
        *stack = e.op(Op::Concat { axis: 0 }, &parts);
    }
    handle
}

/// Restores the values of the frame with this handle.
pub fn read_frame(e: &Emitter, stacks: &[Value], handle: Value, values: &[Value], residuals: &mut Residuals) {
    let next = |cursor: &mut Value, ty: &Type, extents: &[Value]| {
        let (start, size) = (*cursor, e.product(extents));
        *cursor = e.add(start, size);
        read(e, stacks[stack_for(ty.dtype)], [start, size], ty, extents)
    };
    let mut cursor = handle;
    let mut cursors: Vec<_> = (1..STACKS.len()).map(|_| next(&mut cursor, &Type::scalar(DType::I64), &[])).collect();
    cursors.push(cursor);
    for &value in values {
        let copy = next(&mut cursors[stack_for(e.dtype(value))], &e.ty(value), &residuals.extents(e, value));
        residuals.restored.insert(value, copy);
    }
}

/// Hands the stacks through every call of a function that `takes_stacks`, and gives what they have become by the end.
pub fn thread(
    e: &Emitter,
    region: &mut Region,
    mut stacks: Vec<Value>,
    takes_stacks: &dyn Fn(FuncId) -> bool,
) -> Vec<Value> {
    let needs_stacks = |inst: &Inst| {
        let mut found = false;
        inst.walk(&mut |inst| found |= matches!(inst.op, Op::Call { callee } if takes_stacks(callee)));
        found
    };
    for inst in region.insts.iter_mut().filter(|inst| needs_stacks(inst)) {
        for (position, inner) in inst.regions.iter_mut().enumerate() {
            let entering = if inst.op == Op::If { stacks.clone() } else { fresh_stacks(e) };
            if inst.op != Op::If {
                inner.params.extend(&entering);
            }
            // No derivative goes through the condition of a loop.
            if (&inst.op, position) != (&Op::While, 0) {
                let leaving = thread(e, inner, entering, takes_stacks);
                inner.results.extend(leaving);
            }
        }
        if inst.op != Op::If {
            inst.args.extend(&stacks);
        }
        stacks = fresh_stacks(e);
        inst.results.extend(&stacks);
    }
    stacks
}
