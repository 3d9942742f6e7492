//! Sorts: lines become keys in scratch memory, go through the network, and come back as elements or positions.
//!
//! Many short lines have a lane each. A long or lonely one is dealt out among the lanes, which are merged at the end.

use super::bundle::{Bundle, Lines, Shape};
use super::keys::Keys;
use super::network::{Network, power_of_two};
use crate::cpu::launch::{Launch, share};
use crate::cpu::nests::loops::{blocks, vectors};
use crate::cpu::unit::{Scope, clamp, divide_up, offset, round_up};
use crate::cpu::vectors::{lane_numbers, load_part, splat, store_part, transposed};
use crate::forms::lir::{Address, Builder, Expr, Operand, Ty, Var};
use crate::forms::structured::Along;
use crate::ir::Scalar;
use crate::numerics::Prim;

/// Roughly, for an element and each vector of its slot.
const CYCLES: i64 = 8;
/// A shorter line gains nothing by being dealt out.
const MIN_DEALT: i64 = 32;

#[derive(Clone, Copy)]
struct Sorter<'a> {
    keys: Keys,
    network: Network<'a>,
    shape: Shape,
    source: Operand,
    result: Operand,
    slots: Operand,
}

pub fn launch(b: &mut Builder, scope: &Scope, context: Operand, along: Along, lines: Lines) {
    let keys = Keys { along, ty: lines.vector(scope) };
    let network = Network { unit: scope.unit, ty: keys.key(), parts: 1 + usize::from(keys.has_positions()) };
    let (shape, lanes) = (lines.shape(b, scope), i64::from(keys.ty.lanes));
    let (is_always_dealt, spread) = (is_always_dealt(b, network, shape), b.div(shape.length, lanes / 2));
    let slots = b.select(is_always_dealt, spread, shape.length);
    let slots = b.add(slots, 2 * lanes + network.granule());
    let scratch = b.mul(slots, network.slot_bytes());
    let launch = Launch { scratch, ..lines.launch(b, scope, "sort", CYCLES * network.parts as i64) };
    launch.run(b, scope, context, |b, scope, task| {
        let (source, result) = (scope.get(lines.operands[0]), scope.get(lines.result));
        let sorter = Sorter { keys, network, shape: lines.shape(b, scope), source, result, slots: task.scratch };
        if sorter.shape.has_dense_lines() {
            sorter.rows(b, task.index, task.count);
        } else {
            sorter.columns(b, task.index, task.count);
        }
    });
}

/// A lane for each line would outgrow the second-level cache, or there are too few to fill most of a vector.
fn is_always_dealt(b: &mut Builder, network: Network, shape: Shape) -> Operand {
    if !shape.has_dense_lines() {
        return Operand::Const(false.into(), 1);
    }
    let is_long = b.lt(network.unit.target.l2_bytes as i64 / network.slot_bytes(), shape.length);
    let are_few = are_dealt(b, network, shape, shape.outer);
    b.or(is_long, are_few)
}

fn are_dealt(b: &mut Builder, network: Network, shape: Shape, lines: Operand) -> Operand {
    let conditions = [b.le(MIN_DEALT, shape.length), b.le(lines, i64::from(network.ty.lanes) / 2)];
    b.all(conditions)
}

impl Sorter<'_> {
    fn lanes(self) -> i64 {
        self.keys.ty.lanes.into()
    }

    fn slot(self, b: &mut Builder, nth: Operand) -> Operand {
        offset(b, self.slots, nth, self.network.slot_bytes())
    }

    fn rows(self, b: &mut Builder, task: Operand, tasks: Operand) {
        let is_always_dealt = is_always_dealt(b, self.network, self.shape);
        let height = b.select(is_always_dealt, 1, self.lanes());
        let bundles = divide_up(b, self.shape.outer, height);
        let own = share(b, bundles, 1, task, tasks);
        let (start, end) = (b.mul(own.start, height), b.mul(own.end, height));
        let end = b.min(end, self.shape.outer);
        blocks(b, start..end, height, |b, rows| {
            let count = b.sub(rows.end, rows.start);
            let are_few = are_dealt(b, self.network, self.shape, count);
            let (are_dealt, first) = (b.or(is_always_dealt, are_few), b.mul(rows.start, self.shape.length));
            let lost = self.nothing_lost(b);
            b.if_else(
                are_dealt,
                |b| b.for_range(rows.start, rows.end, 1, |b, row| self.dealt(b, row, lost)),
                |b| {
                    let bundle = Bundle::rows(b, self.shape, rows.start, count, self.keys.ty.lanes);
                    self.bundled(b, &bundle, lost);
                },
            );
            self.restore(b, lost, first, self.shape.length, count);
        });
    }

    fn columns(self, b: &mut Builder, task: Operand, tasks: Operand) {
        let Shape { outer, length, inner } = self.shape;
        let across = divide_up(b, inner, self.lanes());
        let bundles = b.mul(outer, across);
        let own = share(b, bundles, 1, task, tasks);
        b.for_range(own.start, own.end, 1, |b, nth| {
            let (slab, vector) = (b.div(nth, across), b.rem(nth, across));
            let (column, row) = (b.mul(vector, self.lanes()), b.mul(slab, length));
            let (first, left) = (offset(b, column, row, inner), b.sub(inner, column));
            let (count, lost) = (b.min(left, self.lanes()), self.nothing_lost(b));
            let is_whole = inner.as_int().is_some_and(|inner| inner % self.lanes() == 0);
            self.bundled(b, &Bundle::Columns { first, stride: inner, count: (!is_whole).then_some(count) }, lost);
            self.restore(b, lost, first, 1.into(), count);
        });
    }

    fn nothing_lost(self, b: &mut Builder) -> Var {
        b.copy(self.integers_of(0))
    }

    fn integers_of(self, value: i64) -> Operand {
        Operand::Const(Scalar::int(self.keys.integers().dtype, value), self.keys.ty.lanes)
    }

    fn splat(self, b: &mut Builder, word: Operand) -> Operand {
        let integer = b.prim(Prim::Convert(self.keys.integers().dtype), &[word]);
        splat(b, integer, self.keys.ty.lanes)
    }

    fn slot_of(self, b: &mut Builder, elements: Operand, positions: Operand, lost: Var) -> Vec<Operand> {
        let (key, changed) = self.keys.of(b, elements);
        let all = b.or(lost, changed);
        b.set(lost, all);
        [key, positions][..self.network.parts].to_vec()
    }

    fn outcome(self, b: &mut Builder, nth: Operand) -> Operand {
        let address = self.slot(b, nth);
        let slot = self.network.load(b, address);
        if self.keys.has_positions() { slot[1] } else { self.keys.element(b, slot[0]) }
    }

    fn outcomes(self, b: &mut Builder, first: Operand, count: i64) -> Vec<Operand> {
        let outcome = |nth| {
            let nth = b.add(first, nth);
            self.outcome(b, nth)
        };
        (0..count).map(outcome).collect()
    }

    fn pad(self, b: &mut Builder, start: Operand, end: Operand) {
        b.for_range(start, end, 1, |b, nth| {
            let address = self.slot(b, nth);
            self.network.store(b, address, &vec![self.keys.greatest(); self.network.parts]);
        });
    }

    /// Sorts each lane of so many slots.
    fn sort(self, b: &mut Builder, filled: Operand) {
        let count = round_up(b, filled, self.network.granule());
        let end = b.add(count, 1);
        self.pad(b, filled, end);
        self.network.sort(b, self.slots, count);
    }

    fn bundled(self, b: &mut Builder, bundle: &Bundle, lost: Var) {
        bundle.each_run(b, 0.into(), self.shape.length, |b, at, count| {
            for (nth, elements) in (0..).zip(bundle.load_run(b, self.source, self.keys.ty, at, count)) {
                let position = b.add(at, nth);
                let (address, positions) = (self.slot(b, position), self.splat(b, position));
                let slot = self.slot_of(b, elements, positions, lost);
                self.network.store(b, address, &slot);
            }
        });
        self.sort(b, self.shape.length);
        bundle.each_run(b, 0.into(), self.shape.length, |b, at, count| {
            let vectors = self.outcomes(b, at, count);
            bundle.store_run(b, self.result, at, vectors);
        });
    }

    fn dealt(self, b: &mut Builder, row: Operand, lost: Var) {
        let (ty, length, first) = (self.keys.ty, self.shape.length, b.mul(row, self.shape.length));
        let line = offset(b, self.source, first, ty.dtype.size() as i64);
        let numbers = lane_numbers(b, self.keys.integers().dtype, ty.lanes);
        vectors(b, 0.into()..length, ty.lanes, |b, at, count| {
            let (address, start) = (b.address(line, at, ty.dtype.size()), self.splat(b, at));
            let (elements, positions) = (load_part(b, ty, address, count), b.add(start, numbers));
            let mut slot = self.slot_of(b, elements, positions, lost);
            if let Some(count) = count {
                let count = self.splat(b, count);
                let exists = b.lt(numbers, count);
                slot.iter_mut().for_each(|part| *part = b.select(exists, *part, self.keys.greatest()));
            }
            let address = offset(b, self.slots, at, self.network.slot_bytes() / self.lanes());
            self.network.store(b, address, &slot);
        });
        let filled = divide_up(b, length, self.lanes());
        self.sort(b, filled);
        let level = b.copy(i64::from(ty.lanes.ilog2()));
        b.repeat(|b| {
            let count = power_of_two(b, level);
            let is_too_few = b.lt(count, filled);
            b.break_unless(is_too_few);
            b.advance(level, 1);
        });
        let count = power_of_two(b, level);
        self.pad(b, filled, count);
        self.network.merge_lanes(b, self.slots, level.into());
        b.for_range(0, count, self.lanes(), |b, at| {
            let square = self.outcomes(b, at, self.lanes());
            for (lane, vector) in (0..).zip(transposed(b, square)) {
                let position = offset(b, at, count, lane);
                let (left, place) = (b.sub(length, position), b.add(first, position));
                let address = b.address(self.result, place, b.ty(vector).dtype.size());
                let (is_whole, is_any, part) =
                    (b.le(self.lanes(), left), b.lt(0, left), clamp(b, left, 0, self.lanes()));
                b.if_else(
                    is_whole,
                    |b| b.store(address, vector),
                    |b| b.if_then(is_any, |b| store_part(b, address, vector, Some(part))),
                );
            }
        });
    }

    /// If keys have `lost` anything, puts the zeros and the NaNs back into `count` lines, which start so far apart.
    fn restore(self, b: &mut Builder, lost: Var, first: Operand, apart: Operand, count: Operand) {
        let ty = Ty::scalar(self.keys.ty.dtype);
        if self.keys.has_positions() || !ty.dtype.is_float() {
            return;
        }
        let (Shape { length, inner, .. }, zero) = (self.shape, Scalar::int(ty.dtype, 0));
        let is_lost = b.ne(lost, self.integers_of(0));
        let is_any_lost = b.value(Ty::BOOL, Expr::Any(is_lost));
        b.if_then(is_any_lost, |b| {
            b.for_range(0, count, 1, |b, line| {
                let first = offset(b, first, line, apart);
                let address = |b: &mut Builder, base: Operand, at: Operand| -> Address {
                    let place = offset(b, first, at, inner);
                    b.address(base, place, ty.dtype.size())
                };
                let each_element = |b: &mut Builder, body: &dyn Fn(&mut Builder, Operand)| {
                    b.for_range(0, length, 1, |b, at| {
                        let address = address(b, self.source, at);
                        let element = b.load(ty, address);
                        body(b, element);
                    });
                };
                let last = b.sub(length, 1);
                let (next_zero, next_nan) = (b.copy(0), b.copy(last));
                each_element(b, &|b, element| {
                    let is_negative = b.lt(element, zero);
                    let one = b.select(is_negative, 1, 0);
                    b.advance(next_zero, one);
                });
                each_element(b, &|b, element| {
                    let (is_zero, is_nan) = (b.eq(element, zero), b.ne(element, element));
                    let nan = Scalar::nan(ty.dtype).into();
                    for (is_due, next, value, step) in [(is_zero, next_zero, element, 1), (is_nan, next_nan, nan, -1)] {
                        b.if_then(is_due, |b| {
                            let address = address(b, self.result, next.into());
                            b.store(address, value);
                            b.advance(next, step);
                        });
                    }
                });
            });
        });
    }
}
