//! Running sums and products, and recurrences, in the orders of [`crate::numerics::lines`].

use super::bundle::{Bundle, Lines, Shape};
use crate::cpu::launch::share;
use crate::cpu::maths::Maths;
use crate::cpu::nests::loops::{blocks, vectors};
use crate::cpu::unit::{Scope, aligned_stack, divide_up, offset};
use crate::forms::lir::{Address, Builder, Operand, Ty};
use crate::forms::structured::Along;
use crate::ir::Scalar;
use crate::numerics::order::DEPTH;
use crate::numerics::{self, Prim};
use std::ops::Range;

/// Lines that lie side by side advance together over so many bytes of each row, so that memory is read in runs.
const CHUNK_BYTES: i64 = 4096;
/// Fewer dense lines are quicker one by one than turned.
const MIN_TURNED_ROWS: i64 = 3;

/// What a line carries from one element to the next.
type State = [Operand; 2];

#[derive(Clone, Copy)]
struct Scan<'a> {
    scope: &'a Scope<'a>,
    along: Along,
    lines: Lines<'a>,
    shape: Shape,
    ty: Ty,
}

pub fn launch(b: &mut Builder, scope: &Scope, context: Operand, along: Along, lines: Lines) {
    lines.launch(b, scope, "scan", 1).run(b, scope, context, |b, scope, task| {
        let scan = Scan { scope, along, lines, shape: lines.shape(b, scope), ty: lines.vector(scope) };
        let (Shape { outer, inner, .. }, lanes) = (scan.shape, i64::from(scan.ty.lanes));
        if scan.shape.has_dense_lines() {
            let rows = share(b, outer, lanes, task.index, task.count);
            return blocks(b, rows, lanes.into(), |b, rows| scan.some_rows(b, rows));
        }
        let (width, states) = (CHUNK_BYTES / scan.ty.dtype.size() as i64, aligned_stack(b, 2 * CHUNK_BYTES));
        let chunks = divide_up(b, inner, width);
        let total = b.mul(outer, chunks);
        let own = share(b, total, 1, task.index, task.count);
        b.for_range(own.start, own.end, 1, |b, nth| {
            let (slab, chunk) = (b.div(nth, chunks), b.rem(nth, chunks));
            let (column, row) = (b.mul(chunk, width), b.mul(slab, scan.shape.length));
            let (first, left) = (offset(b, column, row, inner), b.sub(inner, column));
            let count = b.min(left, width);
            scan.columns(b, first, count, states);
        });
    });
}

impl Scan<'_> {
    fn constant(self, value: f64) -> Operand {
        let dtype = self.ty.dtype;
        let value = if dtype.is_float() { Scalar::float(dtype, value) } else { Scalar::int(dtype, value as i64) };
        Operand::Const(value, self.ty.lanes)
    }

    /// Adding -0 changes no float.
    fn start(self) -> State {
        let start = match self.along {
            Along::Product => [1.0, 1.0],
            Along::Recurrence => [-0.0, 1.0],
            Along::RecurrenceBackwards => [-0.0, 0.0],
            _ => [-0.0, -0.0],
        };
        start.map(|value| self.constant(value))
    }

    fn is_sum(self) -> bool {
        matches!(self.along, Along::Sum | Along::SumBackwards)
    }

    /// The state at the end of a block of a sum is all that came before, and nothing of its own.
    fn next_block(self, b: &mut Builder, [own, before]: State) -> State {
        [self.constant(-0.0), b.add(before, own)]
    }

    /// Gives the result and the next state. The second part of a recurrence's state is 1 at its start if it goes
    /// forwards, and else the next factor.
    fn step(self, b: &mut Builder, [last, other]: State, elements: &[Operand]) -> (Operand, State) {
        let zero = self.constant(0.0);
        let state = match self.along {
            Along::Product => [b.mul(last, elements[0]), other],
            Along::Recurrence => {
                let is_first = b.ne(other, zero);
                let factor = b.select(is_first, zero, elements[0]);
                [b.prim(Prim::Fma, &[factor, last, elements[1]]), zero]
            }
            Along::RecurrenceBackwards => [b.prim(Prim::Fma, &[other, last, elements[1]]), elements[0]],
            _ => [b.add(last, elements[0]), other],
        };
        let result = if self.is_sum() { b.add(other, state[0]) } else { state[0] };
        let maths = &mut Maths { b, unit: self.scope.unit, lanes: self.ty.lanes };
        (if self.ty.dtype.is_float() { numerics::canonical_nan(maths, result) } else { result }, state)
    }

    /// Takes `count` steps, from the one with this number on.
    fn advance(self, b: &mut Builder, bundle: &Bundle, mut state: State, step: Operand, count: i64) -> State {
        let goes_back = matches!(self.along, Along::SumBackwards | Along::RecurrenceBackwards);
        let last = b.sub(self.shape.length, count);
        let at = if goes_back { b.sub(last, step) } else { step };
        let load = |&operand| bundle.load_run(b, self.scope.get(operand), self.ty, at, count);
        let operands: Vec<_> = self.lines.operands.iter().map(load).collect();
        let mut results = operands[0].clone();
        for nth in (0..results.len()).map(|nth| if goes_back { count as usize - 1 - nth } else { nth }) {
            (results[nth], state) = self.step(b, state, &operands.iter().map(|run| run[nth]).collect::<Vec<_>>());
        }
        bundle.store_run(b, self.scope.get(self.lines.result), at, results);
        state
    }

    fn each_block(self, b: &mut Builder, body: impl FnOnce(&mut Builder, Range<Operand>)) {
        let all = 0.into()..self.shape.length;
        if self.is_sum() { blocks(b, all, (DEPTH as i64).into(), body) } else { body(b, all) }
    }

    fn some_rows(self, b: &mut Builder, rows: Range<Operand>) {
        let count = b.sub(rows.end, rows.start);
        let are_few = match self.shape.outer.as_int() {
            Some(all) if all < MIN_TURNED_ROWS => Operand::Const(true.into(), 1),
            _ => b.lt(count, MIN_TURNED_ROWS),
        };
        let alone = Scan { ty: Ty::scalar(self.ty.dtype), ..self };
        b.if_else(
            are_few,
            |b| b.for_range(rows.start, rows.end, 1, |b, row| alone.rows(b, row, 1.into())),
            |b| self.rows(b, rows.start, count),
        );
    }

    fn rows(self, b: &mut Builder, first: Operand, count: Operand) {
        let bundle = Bundle::rows(b, self.shape, first, count, self.ty.lanes);
        let vars = self.start().map(|start| b.copy(start));
        let update = |b: &mut Builder, change: &dyn Fn(&mut Builder, State) -> State| {
            let next = change(b, vars.map(Operand::from)).map(|next| b.copy(next));
            vars.into_iter().zip(next).for_each(|(var, next)| b.set(var, next));
        };
        self.each_block(b, |b, steps| {
            bundle.each_run(b, steps.start, steps.end, |b, step, count| {
                update(b, &|b, state| self.advance(b, &bundle, state, step, count));
            });
            if self.is_sum() {
                update(b, &|b, state| self.next_block(b, state));
            }
        });
    }

    /// `width` lines from the element `first` on. Their states are in memory.
    fn columns(self, b: &mut Builder, first: Operand, width: Operand, states: Operand) {
        type Change<'c> = &'c dyn Fn(&mut Builder, &Bundle, State) -> State;
        let update = |b: &mut Builder, change: Change| {
            vectors(b, 0.into()..width, self.ty.lanes, |b, column, count| {
                let place = offset(b, states, column, self.ty.dtype.size() as i64);
                let places = [0, CHUNK_BYTES as i32].map(|distance| Address::new(place, distance));
                let state = places.map(|place| b.load(self.ty, place));
                let bundle = Bundle::Columns { first: b.add(first, column), stride: self.shape.inner, count };
                for ((place, old), new) in places.into_iter().zip(state).zip(change(b, &bundle, state)) {
                    if new != old {
                        b.store(place, new);
                    }
                }
            });
        };
        update(b, &|_, _, _| self.start());
        self.each_block(b, |b, steps| {
            b.for_range(steps.start, steps.end, 1, |b, step| {
                update(b, &|b, bundle, state| self.advance(b, bundle, state, step, 1));
            });
            if self.is_sum() {
                update(b, &|b, _, state| self.next_block(b, state));
            }
        });
    }
}
