//! Products whose two operands both run along the result's last axis, as in a depthwise convolution. A lane takes one byte.

use super::finish::Sums;
use super::{Bytes, SUM_BYTES};
use crate::cpu::dots::{self, ByteRange};
use crate::cpu::launch::{Launch, SHORT_TASK_CYCLES, share};
use crate::cpu::nests::loops::{self, blocks};
use crate::cpu::product::layout::Factor;
use crate::cpu::unit::offset;
use crate::cpu::vectors::load_part;
use crate::forms::lir::{Builder, Operand, Ty};
use crate::ir::{DType, Scalar};
use crate::numerics::Prim;

const BLOCK_COLUMNS: i64 = 128;
const BLOCK_ROWS: i64 = SUM_BYTES / 4 / BLOCK_COLUMNS;
/// So few terms of a `B` that all rows share are loaded once for a block.
const MAX_KEPT_TERMS: i64 = 25;

pub fn axis(bytes: &Bytes) -> Option<usize> {
    let layout = &bytes.layout;
    let is_dense = |axis: usize| [&layout.a, &layout.b].iter().all(|factor| factor.strides[axis].as_int() == Some(1));
    bytes.product.nest.vector_axis().filter(|&axis| layout.column_axis.is_none() && is_dense(axis))
}

pub fn launch(b: &mut Builder, context: Operand, bytes: &Bytes, axis: usize) {
    let (product, scope) = (bytes.product, bytes.layout.scope);
    let (terms, factors) = (scope.product(b, &product.nest.extents), product.nest.byte_factors());
    let launch = Launch {
        name: "lanewise_bytes",
        values: product.values(),
        extras: Vec::new(),
        cycles: b.div(terms, bytes.layout.tile.lanes() / 2),
        task_cycles: SHORT_TASK_CYCLES.into(),
        scratch: SUM_BYTES.into(),
    };
    launch.run(b, scope, context, |b, scope, task| {
        let bytes = &Bytes::new(b, scope, product, factors.expect("it is a product of bytes"));
        let (layout, outer) = (&bytes.layout, loops::loops(b, scope, &product.nest, 0..axis));
        let (total, width) = (loops::count(b, &outer), scope.get(product.nest.extents[axis]));
        let own = share(b, total, 1, task.index, task.count);
        let down = [&layout.a, &layout.b].map(|of| outer.last().map_or(0.into(), |inner| of.strides[inner.axis]));
        loops::runs(b, &outer, own, &layout.origin(), |b, positions, first, length| {
            let starts = [&layout.a, &layout.b].map(|factor| factor.at(b, positions));
            blocks(b, 0.into()..length, BLOCK_ROWS.into(), |b, rows| {
                let (height, top) = (b.sub(rows.end, rows.start), b.add(first, rows.start));
                let tops = [0, 1].map(|side| offset(b, starts[side], rows.start, down[side]));
                blocks(b, 0.into()..width, BLOCK_COLUMNS.into(), |b, columns| {
                    let corner = offset(b, task.scratch, columns.start, -4);
                    loops::vectors(b, columns.clone(), layout.tile.ty.lanes, |b, column, count| {
                        let strip = Strip { bytes, tops: tops.map(|top| b.add(top, column)), down, count };
                        let sums = offset(b, corner, column, 4);
                        strip.emit(b, height, sums);
                    });
                    let (rows, stride) = (top..b.add(top, height), (4 * BLOCK_COLUMNS).into());
                    Sums { address: task.scratch, stride, rows, columns }.finish(b, bytes, Some(axis));
                });
            });
        });
    });
}

/// One vector of columns in some rows.
struct Strip<'a> {
    bytes: &'a Bytes<'a>,
    /// For `A` and `B`: the address of the first row's first term, and the bytes from one row to the next.
    tops: [Operand; 2],
    down: [Operand; 2],
    count: Option<Operand>,
}

impl Strip<'_> {
    fn emit(&self, b: &mut Builder, height: Operand, sums: Operand) {
        let layout = &self.bytes.layout;
        let keep = |term: i64| {
            let mut positions = layout.origin();
            loops::unflatten(b, &layout.depth, term.into(), &mut positions);
            (self.load(b, &layout.b, self.tops[1], &positions), positions)
        };
        let few = layout.k.as_int().filter(|&terms| terms <= MAX_KEPT_TERMS && self.down[1].as_int() == Some(0));
        let kept = few.map(|terms| Vec::from_iter((0..terms).map(keep)));
        b.for_range(0, height, 1, |b, row| {
            let [of_a, of_b] = [0, 1].map(|side| offset(b, self.tops[side], row, self.down[side]));
            let sum = b.copy(Operand::Const(Scalar::from(0i32), layout.tile.ty.lanes));
            let add = |b: &mut Builder, y: Operand, positions: &[Operand]| {
                let x = self.load(b, &layout.a, of_a, positions);
                let next = self.multiply_add(b, x, y, sum.into());
                b.set(sum, next);
            };
            match &kept {
                Some(kept) => kept.iter().for_each(|(y, positions)| add(b, *y, positions)),
                None => loops::walk(b, &layout.depth, 0.into()..layout.k, &layout.origin(), |b, positions, _| {
                    let y = self.load(b, &layout.b, of_b, positions);
                    add(b, y, positions);
                }),
            }
            let skipped = b.mul(row, 4 * BLOCK_COLUMNS);
            let place = b.address(sums, skipped, 1);
            b.store(place, sum);
        });
    }

    fn load(&self, b: &mut Builder, factor: &Factor, row: Operand, positions: &[Operand]) -> Operand {
        let (dtype, distance) = (factor.nest.body.dtype(factor.nest.roots()[0]), factor.moved(b, 0.into(), positions));
        let address = b.address(row, distance, 1);
        let bytes = load_part(b, Ty { dtype, ..self.bytes.layout.tile.ty }, address, self.count);
        b.prim(Prim::Convert(DType::I32), &[bytes])
    }

    /// Where the upper bytes of one factor are zeros, a product of bytes or of halves is quicker than one of words.
    fn multiply_add(&self, b: &mut Builder, x: Operand, y: Operand, sum: Operand) -> Operand {
        let (target, ranges) = (&self.bytes.layout.scope.unit.target, self.bytes.ranges);
        if !target.mixed_signs {
            offset(b, sum, x, y)
        } else if target.dot_products && ranges == [ByteRange::UNSIGNED, ByteRange::SIGNED] {
            dots::add_products(b, target, sum, &[[x, y]], ranges)
        } else {
            let mask = dots::word_like(b, y, 0xFFFF);
            let half = b.and(y, mask);
            dots::add_half_products(b, sum, x, half)
        }
    }
}
