//! Batcher's bitonic network over slots of vectors, which sorts each lane by itself with no branch on the data.
//!
//! Every comparison leaves the greater key in the later slot. So slots beyond the last can all be one that holds the
//! greatest key, and their number need not be a power of two. A pass takes several stages at once in registers, and a
//! block is finished before the next is begun, so most passes stay in the first-level cache.

use crate::cpu::unit::{Unit, offset};
use crate::forms::lir::{Address, Builder, Expr, FuncRef, Operand, Ty};
use crate::ir::DType;
use crate::numerics::Prim;

/// A vector of keys, and one of positions if there are any.
pub type Slot = Vec<Operand>;

#[derive(Clone, Copy)]
pub struct Network<'a> {
    pub unit: &'a Unit,
    pub ty: Ty,
    /// The vectors of a slot.
    pub parts: usize,
}

pub fn power_of_two(b: &mut Builder, exponent: impl Into<Operand>) -> Operand {
    b.prim(Prim::Shl, &[1.into(), exponent.into()])
}

impl Network<'_> {
    pub fn slot_bytes(self) -> i64 {
        (self.parts * self.ty.size()) as i64
    }

    /// The most stages in a pass, whose slots take half of the registers.
    fn stages(self) -> i64 {
        (self.unit.target.vector_registers / 2 / self.parts).ilog2().min(3).into()
    }

    /// The number of slots must be a multiple of this.
    pub fn granule(self) -> i64 {
        1 << self.stages()
    }

    /// So many slots fill at most half of the first-level cache.
    fn chunk(self) -> i64 {
        1 << (self.unit.target.l1_bytes as i64 / 2 / self.slot_bytes()).ilog2()
    }

    pub fn load(self, b: &mut Builder, address: Operand) -> Slot {
        (0..self.parts).map(|part| b.load(self.ty, Address::new(address, (part * self.ty.size()) as i32))).collect()
    }

    pub fn store(self, b: &mut Builder, address: Operand, slot: &[Operand]) {
        (0..)
            .zip(slot)
            .for_each(|(part, &vector)| b.store(Address::new(address, part * self.ty.size() as i32), vector));
    }

    /// The lesser and the greater of each lane.
    fn ordered(self, b: &mut Builder, x: &[Operand], y: &[Operand]) -> [Slot; 2] {
        if self.parts == 1 && self.ty.dtype != DType::I64 {
            return [vec![b.min(x[0], y[0])], vec![b.max(x[0], y[0])]];
        }
        let mut swaps = b.lt(y[0], x[0]);
        if self.parts == 2 {
            let (is_tied, is_earlier) = (b.eq(x[0], y[0]), b.lt(y[1], x[1]));
            let wins_tie = b.and(is_tied, is_earlier);
            swaps = b.or(swaps, wins_tie);
        }
        [(y, x), (x, y)].map(|(new, old)| new.iter().zip(old).map(|(&new, &old)| b.select(swaps, new, old)).collect())
    }

    /// The last `stages` stages of a merge of each `1 << stages` slots. One that `flips` begins with two sorted halves.
    fn merge_in_registers(self, b: &mut Builder, slots: &mut [Slot], stages: i64, flips: bool) {
        for stage in (0..stages).rev() {
            let distance = 1 << stage;
            for low in (0..slots.len()).filter(|low| low & distance == 0) {
                let high = low ^ if flips && stage + 1 == stages { 2 * distance - 1 } else { distance };
                [slots[low], slots[high]] = self.ordered(b, &slots[low], &slots[high]);
            }
        }
    }

    fn function(self, name: &str, params: usize, body: impl FnOnce(&mut Builder, Vec<Operand>)) -> FuncRef {
        let mut b = Builder::new(name, &vec![DType::I64; params], None);
        let params = (0..params).map(|nth| b.param(nth).into()).collect();
        body(&mut b, params);
        self.unit.share(b.finish())
    }

    /// `(start, end, stride)`, in bytes: the first stages of the merge of each block, whose slots meet so far apart.
    fn pass(self, stages: i64, flips: bool) -> FuncRef {
        self.function("sort_pass", 3, |b, params| {
            let (start, end, stride, count) = (params[0], params[1], params[2], 1 << stages);
            let (block_bytes, bytes, last) =
                (b.mul(stride, count), b.sub(end, start), b.sub(stride, self.slot_bytes()));
            let distances: Vec<_> = (0..count / 2).map(|nth| b.mul(stride, nth)).collect();
            let half = b.mul(stride, count / 2);
            let block = |b: &mut Builder, block: Operand, is_cut: bool| {
                let left = b.sub(end, block);
                let reach = if is_cut { b.min(stride, left) } else { stride };
                b.for_range(0, reach, self.slot_bytes(), |b, along| {
                    let (upper_along, middle) = (if flips { b.sub(last, along) } else { along }, b.add(block, half));
                    let mut addresses = Vec::new();
                    for first in [b.add(block, along), b.add(middle, upper_along)] {
                        for &distance in &distances {
                            let address = b.add(first, distance);
                            addresses.push(if is_cut { b.min(address, end) } else { address });
                        }
                    }
                    let mut slots: Vec<_> = addresses.iter().map(|&address| self.load(b, address)).collect();
                    self.merge_in_registers(b, &mut slots, stages, flips);
                    addresses.into_iter().zip(slots).for_each(|(address, slot)| self.store(b, address, &slot));
                });
            };
            let within = b.sub(block_bytes, 1);
            let rest = b.and(bytes, within);
            let (whole_end, is_cut) = (b.sub(end, rest), b.ne(rest, 0));
            b.for_range(start, whole_end, block_bytes, |b, start| block(b, start, false));
            b.if_then(is_cut, |b| block(b, whole_end, true));
        })
    }

    /// `(slots, first, end, level, flips)`: merges each block of `1 << level` slots in a range of them.
    fn merge(self) -> FuncRef {
        self.function("sort_merge", 5, |b, params| {
            let [slots, first, end, level, flips] = [0, 1, 2, 3, 4].map(|nth| params[nth]);
            b.for_range(first, end, self.chunk(), |b, chunk| {
                let (left, flips) = (b.copy(level), b.copy(flips));
                b.repeat(|b| {
                    let (is_left, size, others) = (b.lt(0, left), power_of_two(b, left), b.sub(left, 1));
                    b.break_unless(is_left);
                    let (more, span) = (b.rem(others, self.stages()), b.max(size, self.chunk()));
                    let (below, within, stop) = (b.sub(others, more), b.sub(span, 1), b.add(chunk, span));
                    let (skipped, stop, stride) = (b.and(chunk, within), b.min(stop, end), power_of_two(b, below));
                    let [start, stop] = [chunk, stop].map(|slot| offset(b, slots, slot, self.slot_bytes()));
                    let (args, is_due) = ([start, stop, b.mul(stride, self.slot_bytes())], b.eq(skipped, 0));
                    let variant = offset(b, flips, more, 2);
                    b.if_then(is_due, |b| {
                        for known in 0..2 * self.stages() {
                            let is_this = b.eq(variant, known);
                            b.if_then(is_this, |b| _ = b.call(self.pass(known / 2 + 1, known % 2 == 1), &args, None));
                        }
                    });
                    b.set(left, below);
                    b.set(flips, 0);
                });
            });
        })
    }

    /// Sorts each lane of `count` slots, behind which lies one with the greatest key.
    pub fn sort(self, b: &mut Builder, slots: Operand, count: Operand) {
        let function = self.function("sort_lanes", 2, |b, params| {
            let (slots, count) = (params[0], params[1]);
            b.for_range(0, count, self.chunk(), |b, chunk| {
                let end = b.add(chunk, self.chunk());
                let end = b.min(end, count);
                b.for_range(chunk, end, self.granule(), |b, first| self.sort_granule(b, slots, first));
                let level = b.copy(self.stages() + 1);
                b.repeat(|b| {
                    let size = power_of_two(b, level);
                    let (half, within, is_last) = (b.div(size, 2), b.sub(size, 1), b.eq(end, count));
                    let (ragged, skipped, is_needed) = (b.and(end, within), b.and(chunk, within), b.lt(half, count));
                    let (is_whole, first) = (b.eq(ragged, 0), b.sub(chunk, skipped));
                    let is_ready = b.or(is_whole, is_last);
                    let goes_on = b.and(is_needed, is_ready);
                    b.break_unless(goes_on);
                    let middle = b.add(first, half);
                    let has_halves = b.lt(middle, end);
                    b.if_then(has_halves, |b| {
                        _ = b.call(self.merge(), &[slots, first, end, level.into(), 1.into()], None)
                    });
                    b.advance(level, 1);
                });
            });
        });
        b.call(function, &[slots, count], None);
    }

    fn sort_granule(self, b: &mut Builder, slots: Operand, first: Operand) {
        let first = offset(b, slots, first, self.slot_bytes());
        let addresses: Vec<_> = (0..self.granule()).map(|nth| b.add(first, nth * self.slot_bytes())).collect();
        let mut slots: Vec<_> = addresses.iter().map(|&address| self.load(b, address)).collect();
        (1..=self.stages()).for_each(|stages| self.merge_in_registers(b, &mut slots, stages, true));
        addresses.into_iter().zip(slots).for_each(|(address, slot)| self.store(b, address, &slot));
    }

    fn shuffled(self, b: &mut Builder, x: &[Operand], y: &[Operand], pick: impl Fn(u8) -> u8) -> Slot {
        let picks: Vec<_> = (0..self.ty.lanes).map(pick).collect();
        x.iter().zip(y).map(|(&x, &y)| b.value(self.ty, Expr::Shuffle(x, y, picks.clone()))).collect()
    }

    /// Merges the sorted lanes of `1 << level` slots into one sequence, which runs through one lane after another.
    pub fn merge_lanes(self, b: &mut Builder, slots: Operand, level: Operand) {
        let (count, lanes) = (power_of_two(b, level), self.ty.lanes);
        let (pairs, end) = (b.div(count, 2), offset(b, slots, count, self.slot_bytes()));
        let last = b.sub(end, self.slot_bytes());
        let upper_from_second = |bit: u8| move |lane: u8| if lane & bit == 0 { lane } else { lanes + lane };
        for width in (0..lanes.ilog2()).map(|level| 1u8 << level) {
            b.for_range(0, pairs, 1, |b, nth| {
                let addresses = [offset(b, slots, nth, self.slot_bytes()), offset(b, last, nth, -self.slot_bytes())];
                let [x, y] = addresses.map(|address| self.load(b, address));
                let mirror = |lane: u8| lane ^ (2 * width - 1);
                let y = self.shuffled(b, &y, &y, mirror);
                let [low, high] = self.ordered(b, &x, &y);
                let x = self.shuffled(b, &low, &high, upper_from_second(width));
                let y = self.shuffled(b, &high, &low, |lane| upper_from_second(width)(mirror(lane)));
                for (address, mut slot) in addresses.into_iter().zip([x, y]) {
                    for distance in (0..width.ilog2()).rev().map(|level| 1u8 << level) {
                        let other = self.shuffled(b, &slot, &slot, |lane| lane ^ distance);
                        let [low, high] = self.ordered(b, &slot, &other);
                        slot = self.shuffled(b, &low, &high, upper_from_second(distance));
                    }
                    self.store(b, address, &slot);
                }
            });
            b.call(self.merge(), &[slots, 0.into(), count, level, 0.into()], None);
        }
    }
}
