//! Contractions whose two operands both run along the result's last axis, as in a depthwise convolution. Each lane has a
//! sum of its own, and nothing is packed.

use super::chains::{each_chain, zeros};
use super::layout::{Factor, Layout};
use super::micro::multiply_add;
use super::{CHAIN, TASK_CYCLES};
use crate::cpu::launch::{Launch, share};
use crate::cpu::nests::Sweep;
use crate::cpu::nests::loops::{self, Loop};
use crate::cpu::unit::{divide_up, offset};
use crate::cpu::vectors::{load_part, store_part};
use crate::forms::lir::{Address, Builder, Operand, Stmt, Var};
use crate::forms::plan::Product;
use crate::ir::Scalar;

/// The rows of a tile, which share their loads of an operand that is the same for all of them.
const ROWS: i64 = 4;
/// So few terms are taken in straight-line code.
const MAX_UNROLLED: i64 = 25;

/// The axis that both operands are dense along, if it is the last.
pub fn axis(product: &Product, layout: &Layout) -> Option<usize> {
    let is_dense = |axis: usize| [&layout.a, &layout.b].iter().all(|factor| layout.is_dense(factor.strides[axis]));
    product.nest.vector_axis().filter(|&axis| layout.column_axis.is_none() && is_dense(axis))
}

pub fn launch(b: &mut Builder, context: Operand, product: &Product, layout: &Layout, axis: usize) {
    let terms = layout.scope.product(b, &product.nest.extents);
    let (values, cycles) = (product.values(), b.div(terms, layout.tile.lanes()));
    let task_cycles = (TASK_CYCLES / 16).into();
    let launch = Launch { name: "lanewise", values, extras: Vec::new(), cycles, task_cycles, scratch: 0.into() };
    launch.run(b, layout.scope, context, |b, scope, task| {
        let (layout, mut outer) =
            (&Layout::new(b, scope, &product.nest), loops::loops(b, scope, &product.nest, 0..axis));
        // With no other axis there is one row, whose position is 0.
        let down = outer.pop().unwrap_or(Loop { axis, extent: 1.into() });
        let height = down.extent.as_int().map_or(ROWS, |extent| extent.clamp(1, ROWS));
        let (tiles, width) = (divide_up(b, down.extent, height), scope.get(product.nest.extents[axis]));
        outer.push(Loop { extent: tiles, ..down });
        let total = loops::count(b, &outer);
        let own = share(b, total, 1, task.index, task.count);
        loops::walk(b, &outer, own, &layout.origin(), |b, positions, index| {
            let (top, slab) = (b.mul(positions[down.axis], height), b.div(index, tiles));
            let (first, left) = (offset(b, top, slab, down.extent), b.sub(down.extent, top));
            let is_even = down.extent.as_int().is_some_and(|extent| extent % height == 0);
            let count = if is_even { height.into() } else { b.min(left, height) };
            let last = b.sub(count, 1);
            // Rows beyond the last repeat it.
            let rows: Vec<_> = (0..height).map(|row| if row == 0 { 0.into() } else { b.min(last, row) }).collect();
            let mut positions = positions.to_vec();
            positions[down.axis] = top;
            let mut starts = |factor: &Factor| {
                let first = factor.at(b, &positions);
                rows.iter().map(|&row| offset(b, first, row, factor.strides[down.axis])).collect()
            };
            let factors = [starts(&layout.a), starts(&layout.b)];
            let row_bytes = b.mul(width, layout.tile.size());
            let result = offset(b, scope.get(product.nest.target()), first, row_bytes);
            let results = rows.iter().map(|&row| offset(b, result, row, row_bytes)).collect();
            Rows { layout, factors, results }.emit(b, width);
            if let Some(epilogue) = &product.epilogue {
                let rows = first..b.add(first, count);
                Sweep::tile(b, scope, epilogue, Some(axis), rows, 0.into()..width).emit(b, scope, epilogue);
            }
        });
    });
}

/// Where each row of a tile starts.
struct Rows<'a> {
    layout: &'a Layout<'a>,
    factors: [Vec<Operand>; 2],
    results: Vec<Operand>,
}

impl Rows<'_> {
    fn emit(&self, b: &mut Builder, width: Operand) {
        let tile = self.layout.tile;
        // In straight-line code neighbouring rows share their loads, which then need the registers.
        let is_unrolled = self.layout.k.as_int().is_some_and(|terms| terms <= MAX_UNROLLED);
        let vectors = if is_unrolled { 1 } else { self.layout.scope.unit.target.vector_registers as i64 / 2 / ROWS };
        let rest = b.rem(width, vectors * tile.lanes());
        let wide = b.sub(width, rest);
        b.for_range(0, wide, vectors * tile.lanes(), |b, column| self.tile(b, column, vectors, None));
        loops::blocks(b, wide..width, tile.lanes().into(), |b, columns| {
            let count = b.sub(columns.end, columns.start);
            self.tile(b, columns.start, 1, Some(count));
        });
    }

    /// A tile reads its rows side by side, which the processor's own prefetcher does not follow. What is new to the
    /// next one lies mostly under its last term.
    fn fetch_next_tile(&self, b: &mut Builder, last_term: &[Operand], along: Operand) {
        let distances = [&self.layout.a, &self.layout.b].map(|factor| factor.moved(b, along, last_term));
        for (rows, distance) in self.factors.iter().zip(distances).chain([(&self.results, along)]) {
            let (&[first, second, ..], count) = (&rows[..], rows.len() as i64) else { return };
            if first != second {
                let step = b.sub(second, first);
                let ahead = offset(b, distance, step, count);
                for &row in rows {
                    let address = b.address(row, ahead, 1);
                    b.emit(Stmt::Prefetch(address));
                }
            }
        }
    }

    fn tile(&self, b: &mut Builder, column: Operand, vectors: i64, count: Option<Operand>) {
        let (layout, ty, along) = (self.layout, self.layout.tile.ty, b.mul(column, self.layout.tile.size()));
        let variables = |b: &mut Builder, value: Operand| -> Vec<Var> {
            (0..self.results.len() * vectors as usize).map(|_| b.copy(value)).collect()
        };
        let address = |b: &mut Builder, row: Operand, distance: Operand, vector: i64| {
            let first = b.add(row, along);
            let address = b.address(first, distance, 1);
            Address { offset: address.offset.wrapping_add(vector as i32 * ty.size() as i32), ..address }
        };
        let add_term = |b: &mut Builder, sums: &[Var], positions: &[Operand]| {
            let distances = [&layout.a, &layout.b].map(|factor| factor.moved(b, 0.into(), positions));
            for vector in 0..vectors {
                let mut loaded = [None; 2];
                for row in 0..self.results.len() {
                    let [x, y] = [0, 1].map(|side| {
                        let start = self.factors[side][row];
                        let known = loaded[side].filter(|&(from, _)| from == start);
                        let load = || {
                            let address = address(b, start, distances[side], vector);
                            (start, load_part(b, ty, address, count))
                        };
                        loaded[side].insert(known.unwrap_or_else(load)).1
                    });
                    let sum = sums[row * vectors as usize + vector as usize];
                    let next = multiply_add(b, x, y, sum.into());
                    b.set(sum, next);
                }
            }
        };
        let sums = variables(b, zeros(layout));
        match layout.k.as_int() {
            Some(terms @ ..=MAX_UNROLLED) if count.is_none() => (0..terms).for_each(|term| {
                let mut positions = layout.origin();
                loops::unflatten(b, &layout.depth, term.into(), &mut positions);
                add_term(b, &sums, &positions);
                if term + 1 == terms {
                    self.fetch_next_tile(b, &positions, along);
                }
            }),
            Some(terms @ ..=CHAIN) => {
                loops::walk(b, &layout.depth, 0.into()..terms.into(), &layout.origin(), |b, at, _| {
                    add_term(b, &sums, at)
                });
            }
            _ => {
                // Adding to -0 changes no float.
                let nothing =
                    if ty.dtype.is_float() { Scalar::float(ty.dtype, -0.0) } else { Scalar::int(ty.dtype, 0) };
                sums.iter().for_each(|&sum| b.set(sum, Operand::Const(nothing, ty.lanes)));
                each_chain(b, layout, |b, chain| {
                    let own = variables(b, zeros(layout));
                    loops::walk(b, &layout.depth, chain, &layout.origin(), |b, at, _| add_term(b, &own, at));
                    sums.iter().zip(own).for_each(|(&sum, own)| b.advance(sum, own));
                });
            }
        }
        for (&row, sums) in self.results.iter().zip(sums.chunks(vectors as usize)) {
            for (vector, &sum) in (0..).zip(sums) {
                let address = address(b, row, 0.into(), vector);
                store_part(b, address, sum.into(), count);
            }
        }
    }
}
