//! Tapes: flat tensors that grow at the end. They are made of ordinary ops, so they can be differentiated again.

use super::emit::Emitter;
use super::residuals::Residuals;
use crate::ir::{DType, FuncId, Inst, Op, Region, Type, Value};

pub fn tape_type(dtype: DType) -> Type {
    Type::new(dtype, [None])
}

/// The elements of `value` in a row, and their number.
pub fn flatten(e: &Emitter, value: Value) -> (Value, Value) {
    let size = e.product(&e.extents(value, e.axes(value)));
    let is_flat = e.rank(value) == 1;
    (if is_flat { value } else { e.sized_by(|shape| Op::Reshape { shape }, &[value], &[size]) }, size)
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
    STACKS.iter().position(|&stack| stack == dtype).unwrap_or(STACKS.len() - 1)
}

/// What the forward calls hand on to each other: the stacks, then their lengths.
pub fn state_types() -> Vec<Type> {
    [STACKS.map(tape_type), STACKS.map(|_| Type::scalar(DType::I64))].concat()
}

pub fn fresh_state(e: &Emitter) -> Vec<Value> {
    state_types().into_iter().map(|ty| e.fresh(ty)).collect()
}

pub fn initial_state(e: &Emitter) -> Vec<Value> {
    [STACKS.map(|dtype| e.empty(dtype, vec![0])), STACKS.map(|_| e.int(0))].concat()
}

/// Adds a frame with these values, and gives its handle.
pub fn push_frame(e: &Emitter, state: &mut [Value], values: &[Value]) -> Value {
    let (stacks, lengths) = state.split_at_mut(STACKS.len());
    let starts = lengths.to_vec();
    let (&handle, starts) = starts.split_last().expect("there are stacks");
    let mut parts: Vec<_> = stacks.iter().map(|&stack| vec![stack]).collect();
    for &value in starts.iter().chain(values) {
        let stack = stack_for(e.dtype(value));
        let (elements, size) = flatten(e, value);
        parts[stack].push(e.cast(elements, STACKS[stack]));
        lengths[stack] = e.add(lengths[stack], size);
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

/// Hands `state` through every call of a function that `takes_state`, and gives what it has become by the end.
pub fn thread(
    e: &Emitter,
    region: &mut Region,
    mut state: Vec<Value>,
    takes_state: &dyn Fn(FuncId) -> bool,
) -> Vec<Value> {
    let needs_state = |inst: &Inst| {
        let mut found = false;
        inst.walk(&mut |inst| found |= matches!(inst.op, Op::Call { callee } if takes_state(callee)));
        found
    };
    for inst in region.insts.iter_mut().filter(|inst| needs_state(inst)) {
        for (position, inner) in inst.regions.iter_mut().enumerate() {
            let entering = if inst.op == Op::If { state.clone() } else { fresh_state(e) };
            if inst.op != Op::If {
                inner.params.extend(&entering);
            }
            // No derivative goes through the condition of a loop.
            if (&inst.op, position) != (&Op::While, 0) {
                let leaving = thread(e, inner, entering, takes_state);
                inner.results.extend(leaving);
            }
        }
        if inst.op != Op::If {
            inst.args.extend(&state);
        }
        state = fresh_state(e);
        inst.results.extend(&state);
    }
    state
}
