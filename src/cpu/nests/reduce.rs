//! Reductions, in the two orders of [`crate::numerics::order`].

use super::loops;
use super::row::{self, Row};
use crate::cpu::launch::{Launch, SHORT_TASK_CYCLES, share};
use crate::cpu::maths::Maths;
use crate::cpu::unit::{Scope, Unit, aligned_stack, divide_up, offset};
use crate::cpu::vectors::{extract, lane_numbers, splat};
use crate::forms::lir::{Address, Builder, Expr, Operand, Ty, Var};
use crate::forms::plan::Nest;
use crate::ir::{Reduction, Scalar};
use crate::numerics::order::{self, DEPTH};
use crate::numerics::{self, Prim};
use std::ops::Range;

/// A body with more arithmetic than this hides the latency of its accumulator, and is not worth unrolling.
const MAX_UNROLLED_ARITHMETIC: usize = 8;
/// So few rows are combined in straight-line code: a pool's window, say.
const MAX_UNROLLED_ROWS: i64 = 9;
/// The vectors that go down the rows side by side.
const STRIP: i64 = 4;
/// The bytes of each row that one block of rows covers before the next block starts, so that memory is read in runs.
const CHUNK_BYTES: i64 = 1024;
/// The most pieces that threads share a single long row in.
const MAX_SUBTREES: i64 = 64;

#[derive(Clone, Copy)]
struct Reducer<'a> {
    unit: &'a Unit,
    reduction: Reduction,
    ty: Ty,
    /// Whether a maximum or minimum may lose NaNs and the sign of zero.
    is_quick: bool,
}

impl Reducer<'_> {
    fn new(unit: &Unit, reduction: Reduction, ty: Ty) -> Reducer<'_> {
        Reducer { unit, reduction, ty, is_quick: false }
    }

    fn identity(self) -> Operand {
        Operand::Const(numerics::identity(self.reduction, self.ty.dtype), self.ty.lanes)
    }

    fn combine(self, b: &mut Builder, x: impl Into<Operand>, y: impl Into<Operand>) -> Operand {
        match self.reduction {
            Reduction::Max if self.is_quick => b.max(x, y),
            Reduction::Min if self.is_quick => b.min(x, y),
            _ => numerics::combine(
                &mut Maths { b, unit: self.unit, lanes: self.ty.lanes },
                self.reduction,
                x.into(),
                y.into(),
            ),
        }
    }

    fn accumulate(self, b: &mut Builder, sum: Var, term: Operand) {
        let next = self.combine(b, sum, term);
        b.set(sum, next);
    }

    /// `term`, with the identity beyond the first `count` lanes.
    fn masked(self, b: &mut Builder, term: Operand, count: Operand) -> Operand {
        let dtype = self.ty.dtype.compute().integer();
        let count = b.prim(Prim::Convert(dtype), &[count]);
        let (numbers, count) = (lane_numbers(b, dtype, self.ty.lanes), splat(b, count, self.ty.lanes));
        let exists = b.lt(numbers, count);
        b.select(exists, term, self.identity())
    }

    /// Folds the upper half of the lanes onto the lower until one is left.
    fn fold(self, b: &mut Builder, sums: &[Var]) -> Operand {
        let mut sums: Vec<Operand> = sums.iter().map(|&sum| sum.into()).collect();
        while sums.len() > 1 {
            let upper = sums.split_off(sums.len() / 2);
            sums = sums.into_iter().zip(upper).map(|(low, high)| self.combine(b, low, high)).collect();
        }
        let lanes = self.ty.lanes;
        let halves = (0..lanes.ilog2()).rev().map(|level| 1 << level);
        let folded = halves.fold(sums[0], |sum, half| {
            let swapped = b.value(self.ty, Expr::Shuffle(sum, sum, (0..lanes).map(|lane| lane ^ half).collect()));
            self.combine(b, sum, swapped)
        });
        extract(b, folded, 0)
    }
}

/// The pairwise tree over blocks, kept as a stack of finished subtrees: one for each set bit of the count so far.
struct Tree {
    blocks: Operand,
    stack: Operand,
    /// Bytes from one entry to the next.
    stride: i64,
}

/// What happens to the sums of one block.
#[derive(Clone, Copy)]
struct Merge {
    /// They take in the entries from `top` down to `bottom`, and then go to `bottom`.
    top: Operand,
    bottom: Operand,
    stride: i64,
}

impl Tree {
    fn new(b: &mut Builder, count: Operand, block: i64, stride: i64) -> Tree {
        let blocks = divide_up(b, count, block);
        let blocks = b.max(blocks, 1);
        let levels = blocks.as_int().map_or(48, |blocks| i64::from(blocks.ilog2()) + 1);
        let stack = if blocks.as_int() == Some(1) { 0.into() } else { aligned_stack(b, levels * stride) };
        Tree { blocks, stack, stride }
    }

    /// `body` gets a block's number, whether it is the last, and its merge unless it is the only one.
    fn each_block(&self, b: &mut Builder, body: impl FnOnce(&mut Builder, Operand, Operand, Option<Merge>)) {
        if self.blocks.as_int() == Some(1) {
            return body(b, 0.into(), Operand::Const(true.into(), 1), None);
        }
        let (top, last) = (b.copy(self.stack), b.sub(self.blocks, 1));
        b.for_range(0, self.blocks, 1, |b, block| {
            let (bottom, bits, is_last) = (b.copy(top), b.copy(block), b.eq(block, last));
            b.repeat(|b| {
                let bit = b.and(bits, 1);
                let has_sibling = b.ne(bit, 0);
                b.break_unless(has_sibling);
                b.advance(bottom, -self.stride);
                let higher = b.prim(Prim::Shr, &[bits.into(), 1.into()]);
                b.set(bits, higher);
            });
            let bottom = b.select(is_last, self.stack, bottom);
            body(b, block, is_last, Some(Merge { top: top.into(), bottom, stride: self.stride }));
            let next = b.add(bottom, self.stride);
            b.set(top, next);
        });
    }
}

impl Merge {
    /// `sums` lie side by side, from `column` bytes into each entry.
    fn apply(self, b: &mut Builder, reducer: Reducer, sums: &[Var], column: Operand) {
        let (entry, bottom) = (b.add(self.top, column), b.add(self.bottom, column));
        let entry = b.copy(entry);
        let address = |base: Operand, nth: usize| Address::new(base, (nth * reducer.ty.size()) as i32);
        b.repeat(|b| {
            let is_left = b.lt(bottom, entry);
            b.break_unless(is_left);
            b.advance(entry, -self.stride);
            for (nth, &sum) in sums.iter().enumerate() {
                let earlier = b.load(reducer.ty, address(entry.into(), nth));
                reducer.accumulate(b, sum, earlier);
            }
        });
        sums.iter().enumerate().for_each(|(nth, &sum)| b.store(address(bottom, nth), sum));
    }
}

/// A reduction of everything to one element. Threads each take whole subtrees, whose sums then meet as blocks do.
pub fn launch_total(
    b: &mut Builder,
    scope: &Scope,
    context: Operand,
    nest: &Nest,
    reduction: Reduction,
    cycles: Operand,
) {
    let (dtype, length) = (nest.dtype(), scope.product(b, &nest.extents));
    let subtree = b.copy((order::lanes(dtype) * DEPTH) as i64);
    b.repeat(|b| {
        let covered = b.mul(subtree, MAX_SUBTREES);
        let is_too_small = b.lt(covered, length);
        b.break_unless(is_too_small);
        b.advance(subtree, subtree);
    });
    let (count, sums) = (divide_up(b, length, subtree), aligned_stack(b, 8 * MAX_SUBTREES));
    let (count, values) = (b.max(count, 1), nest.values().collect());
    let launch = Launch {
        name: "total",
        values,
        extras: vec![subtree.into(), count, sums],
        cycles,
        task_cycles: SHORT_TASK_CYCLES.into(),
        scratch: 0.into(),
    };
    launch.run(b, scope, context, |b, scope, task| {
        let [subtree, count, sums] = [0, 1, 2].map(|nth| task.extras[nth]);
        let own = share(b, count, 1, task.index, task.count);
        b.for_range(own.start, own.end, 1, |b, nth| {
            let (start, length) = (b.mul(nth, subtree), scope.product(b, &nest.extents));
            let (end, place) = (b.add(start, subtree), offset(b, sums, nth, 8));
            let end = b.min(end, length);
            along_row(b, scope, nest, reduction, &super::origin(nest), start..end, place);
        });
    });
    let reducer = Reducer::new(scope.unit, reduction, Ty::scalar(dtype));
    Tree::new(b, count, 1, 8).each_block(b, |b, nth, is_last, merge| {
        let address = b.address(sums, nth, 8);
        let sum = b.load(reducer.ty, address);
        let sum = b.copy(sum);
        merge.into_iter().for_each(|merge| merge.apply(b, reducer, &[sum], 0.into()));
        b.if_then(is_last, |b| b.store(Address::new(scope.get(nest.target()), 0), sum));
    });
}

/// Reduces a range of a row, with vectors along it, and stores the result at `place`.
pub fn along_row(
    b: &mut Builder,
    scope: &Scope,
    nest: &Nest,
    reduction: Reduction,
    positions: &[Operand],
    range: Range<Operand>,
    place: Operand,
) {
    let (axis, dtype, length) = (nest.vector_axis(), nest.dtype(), b.sub(range.end, range.start));
    let row = Row::prepared(b, scope, nest, positions, axis, row::lanes(scope, nest, axis));
    let reducer = Reducer::new(scope.unit, reduction, Ty { dtype, lanes: row.lanes });
    let width = if axis.is_some() { order::lanes(dtype) as i64 } else { 1 };
    let block_length = width * DEPTH as i64;
    Tree::new(b, length, block_length, 8).each_block(b, |b, block, is_last, merge| {
        let start = offset(b, range.start, block, block_length);
        let left = b.sub(range.end, start);
        let count = b.min(left, block_length);
        let block = RowBlock {
            row: &row,
            reducer,
            start,
            count,
            width,
            is_light: nest.arithmetic() <= MAX_UNROLLED_ARITHMETIC,
        };
        let is_extreme = matches!(reduction, Reduction::Max | Reduction::Min) && dtype.is_float();
        let is_long = length.as_int().is_none_or(|length| length >= 2 * width);
        let sum = if is_extreme && is_long && block.is_light { block.extreme(b) } else { block.exact(b) };
        if let Some(merge) = merge {
            merge.apply(b, Reducer { ty: Ty::scalar(dtype), ..reducer }, &[sum], 0.into());
        }
        b.if_then(is_last, |b| b.store(Address::new(place, 0), sum));
    });
}

/// One block of a row, over `width` interleaved accumulators.
struct RowBlock<'a> {
    row: &'a Row<'a>,
    reducer: Reducer<'a>,
    start: Operand,
    count: Operand,
    width: i64,
    is_light: bool,
}

impl RowBlock<'_> {
    fn exact(&self, b: &mut Builder) -> Var {
        let [sum] = self.reduce(b, [self.reducer]);
        sum
    }

    /// A maximum or minimum from the processor's one instruction for it, which is right but for NaNs and the sign of
    /// zero. A sum beside it finds the NaNs, and a block with either is done again.
    fn extreme(&self, b: &mut Builder) -> Var {
        let quick = Reducer { is_quick: true, ..self.reducer };
        let [extreme, sum] = self.reduce(b, [quick, Reducer { reduction: Reduction::Sum, ..self.reducer }]);
        let (has_nan, is_zero) = (b.ne(sum, sum), b.eq(extreme, Scalar::int(quick.ty.dtype, 0)));
        let is_doubtful = b.or(has_nan, is_zero);
        b.if_then(is_doubtful, |b| {
            let exact = RowBlock { is_light: false, ..*self }.exact(b);
            b.set(extreme, exact);
        });
        extreme
    }

    fn reduce<const N: usize>(&self, b: &mut Builder, reducers: [Reducer; N]) -> [Var; N] {
        let (row, lanes) = (self.row, i64::from(self.row.lanes));
        let sums = reducers
            .map(|reducer| (reducer, (0..self.width / lanes).map(|_| b.copy(reducer.identity())).collect::<Vec<_>>()));
        let unrolled = if self.is_light { b.and(self.count, -self.width) } else { 0.into() };
        let (unrolled_end, end) = (b.add(self.start, unrolled), b.add(self.start, self.count));
        b.for_range(self.start, unrolled_end, self.width, |b, position| {
            for nth in 0..self.width / lanes {
                let position = b.add(position, nth * lanes);
                let term = row.value(b, position, None);
                sums.iter().for_each(|(reducer, sums)| reducer.accumulate(b, sums[nth as usize], term));
            }
        });
        // The accumulators take turns by rotating. The fold pairs the same ones however far they have turned.
        loops::vectors(b, unrolled_end..end, row.lanes, |b, position, count| {
            let term = row.value(b, position, count);
            for (reducer, sums) in &sums {
                let term = count.map_or(term, |count| reducer.masked(b, term, count));
                let next = reducer.combine(b, sums[0], term);
                let next = b.copy(next);
                sums.windows(2).for_each(|pair| b.set(pair[0], pair[1]));
                b.set(sums[sums.len() - 1], next);
            }
        });
        sums.map(|(reducer, sums)| {
            let sum = reducer.fold(b, &sums);
            b.copy(sum)
        })
    }
}

/// Some columns of the result, with vectors along them.
pub fn across_rows(
    b: &mut Builder,
    scope: &Scope,
    nest: &Nest,
    reduction: Reduction,
    positions: &[Operand],
    axis: Option<usize>,
    columns: Range<Operand>,
) {
    let lanes = row::lanes(scope, nest, axis);
    let reducer = Reducer::new(scope.unit, reduction, Ty { dtype: nest.dtype(), lanes });
    let reduced = loops::loops(b, scope, nest, nest.rank..nest.extents.len());
    let rows = loops::count(b, &reduced);
    let mut output = Row::new(scope, nest, positions, axis, lanes);
    let place = output.address(b, nest.place);
    let is_light = nest.arithmetic() <= MAX_UNROLLED_ARITHMETIC;

    if let Some(rows) = rows.as_int().filter(|&rows| rows <= 1 || (is_light && rows <= MAX_UNROLLED_ROWS)) {
        let prepare = |nth: i64| {
            let mut positions = positions.to_vec();
            loops::unflatten(b, &reduced, nth.into(), &mut positions);
            Row::prepared(b, scope, nest, &positions, axis, lanes)
        };
        let rows: Vec<_> = (0..rows).map(prepare).collect();
        return loops::vectors(b, columns, lanes, |b, position, count| {
            let sum = rows.iter().fold(reducer.identity(), |sum, row| {
                let term = row.value(b, position, count);
                reducer.combine(b, sum, term)
            });
            output.store(b, place, position, count, sum);
        });
    }

    let size = nest.dtype().size() as i64;
    let tree = Tree::new(b, rows, DEPTH as i64, CHUNK_BYTES);
    loops::blocks(b, columns, (CHUNK_BYTES / size).into(), |b, Range { start: chunk, end: chunk_end }| {
        tree.each_block(b, |b, block, is_last, merge| {
            let (first, end) = (b.mul(block, DEPTH as i64), offset(b, DEPTH as i64, block, DEPTH as i64));
            let end = b.min(end, rows);
            let strip = |b: &mut Builder, position: Operand, vectors: i64, count: Option<Operand>| {
                let sums: Vec<_> = (0..vectors).map(|_| b.copy(reducer.identity())).collect();
                let starts: Vec<_> = (0..vectors).map(|nth| b.add(position, nth * i64::from(lanes))).collect();
                loops::walk(b, &reduced, first..end, positions, |b, positions, _| {
                    let row = Row::prepared(b, scope, nest, positions, axis, lanes);
                    // A strip goes down the rows, which the processor's own prefetcher does not follow.
                    if merge.is_some() && count.is_none() {
                        let below = loops::ahead(b, positions, &reduced, DEPTH as i64);
                        let streams = Row::new(scope, nest, &below, axis, lanes).streams(b);
                        streams.prefetch(b, position, vectors * i64::from(lanes));
                    }
                    for (&sum, &start) in sums.iter().zip(&starts) {
                        let term = row.value(b, start, count);
                        reducer.accumulate(b, sum, term);
                    }
                });
                if let Some(merge) = merge {
                    let column = b.sub(position, chunk);
                    let column = b.mul(column, size);
                    merge.apply(b, reducer, &sums, column);
                }
                b.if_then(is_last, |b| {
                    sums.iter().zip(&starts).for_each(|(&sum, &start)| output.store(b, place, start, count, sum.into()))
                });
            };
            let (length, width) = (b.sub(chunk_end, chunk), STRIP * i64::from(lanes));
            let wide = if is_light { b.and(length, -width) } else { 0.into() };
            let wide_end = b.add(chunk, wide);
            b.for_range(chunk, wide_end, width, |b, position| strip(b, position, STRIP, None));
            loops::vectors(b, wide_end..chunk_end, lanes, |b, position, count| strip(b, position, 1, count));
        });
    });
}
