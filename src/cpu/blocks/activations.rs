//! Quantises the rows of activations, as [`crate::numerics::blocks::quantize`] does.
//!
//! Each span becomes a record: its codes, its scale, and a word for each of the weights' groups in it. That word is what
//! the weights' zero adds to the group's integer sum, or else the float that their minimum is multiplied by.
//! The rows of a tile take turns with their records, and each row behind the last whole tile has its own side by side.

use super::{Call, across, at, floats, lanes_of, to_floats};
use crate::cpu::dots::word_like;
use crate::cpu::launch::{allocate, share};
use crate::cpu::unit::offset;
use crate::cpu::vectors::extract;
use crate::forms::lir::{Builder, Operand, Ty};
use crate::ir::DType;
use crate::numerics::Prim;
use crate::numerics::blocks::{Layout, MOST, SPAN};

/// Where a record has its scale.
pub const SCALE: usize = SPAN;
/// Where it has the word of its first group.
pub const TOTALS: usize = SCALE + 4;

pub fn record_bytes(layout: &Layout) -> usize {
    TOTALS + 4 * SPAN / layout.group_length()
}

/// Gives a block of memory with the records, which the caller releases.
pub fn quantize(b: &mut Builder, call: &Call, layout: &Layout, tile_rows: i64) -> Operand {
    let [rows, depth] = [0, 1].map(|axis| call.extent(call.tensor(0), axis));
    let (cycles, record, lanes) = (b.mul(rows, depth), record_bytes(layout) as i64, lanes_of(call.scope.unit));
    let spans = b.div(cycles, SPAN as i64);
    let bytes = b.mul(spans, record);
    let records = allocate(b, call.scope.unit, call.context, bytes);
    call.run(
        b,
        ("quantize", cycles, 0.into()),
        [call.arg(0), records, rows, depth],
        |b, task, [x, records, rows, depth]| {
            let (part, rest) = (share(b, rows, tile_rows, task.index, task.count), b.rem(rows, tile_rows));
            let (tiled, spans, source_bytes) = (b.sub(rows, rest), b.div(depth, SPAN as i64), b.mul(depth, 4));
            let row_bytes = b.mul(spans, record);
            b.for_range(part.start, part.end, 1, |b, row| {
                let (is_tiled, inside) = (b.lt(row, tiled), b.rem(row, tile_rows));
                let (inside, step) = (b.select(is_tiled, inside, 0), b.select(is_tiled, tile_rows * record, record));
                let first = b.sub(row, inside);
                let (tile, source) = (offset(b, records, first, row_bytes), offset(b, x, row, source_bytes));
                let own = offset(b, tile, inside, record);
                b.for_range(0, spans, 1, |b, nth| {
                    let places = [offset(b, source, nth, 4 * SPAN as i64), offset(b, own, nth, step)];
                    span(b, layout, lanes, places);
                });
            });
        },
    );
    records
}

fn span(b: &mut Builder, layout: &Layout, lanes: u8, [source, record]: [Operand; 2]) {
    let starts = (0..SPAN).step_by(lanes.into());
    let values =
        Vec::from_iter(starts.clone().map(|start| b.load(Ty { dtype: DType::F32, lanes }, at(source, 4 * start))));
    let magnitudes = Vec::from_iter(values.iter().map(|&value| {
        let magnitude = b.prim(Prim::Abs, &[value]);
        b.prim(Prim::Bitcast(DType::I32), &[magnitude])
    }));
    let most = across(b, Prim::Greater, &magnitudes);
    let most = b.prim(Prim::Bitcast(DType::F32), &[most]);
    let scale = b.div(most, floats(MOST as f32, lanes));
    let (is_large, is_finite) = (b.le(floats(f32::MIN_POSITIVE, lanes), scale), b.le(scale, floats(f32::MAX, lanes)));
    let (is_normal, reciprocal) = (b.and(is_large, is_finite), b.div(floats(1.0, lanes), scale));
    let codes = Vec::from_iter(values.iter().zip(starts).map(|(&value, start)| {
        let scaled = b.mul(value, reciprocal);
        let rounded = b.prim(Prim::Round, &[scaled]);
        let rounded = b.select(is_normal, rounded, floats(0.0, lanes));
        let codes = b.prim(Prim::Convert(DType::I32), &[rounded]);
        let bytes = b.prim(Prim::Convert(DType::U8), &[codes]);
        b.store(at(record, start), bytes);
        codes
    }));
    let scale = extract(b, scale, 0);
    b.store(at(record, SCALE), scale);
    for (nth, group) in codes.chunks(layout.group_length() / usize::from(lanes)).enumerate() {
        let total = across(b, Prim::Add, group);
        let total = extract(b, total, 0);
        let word = if layout.has_minima() {
            let total = to_floats(b, total);
            b.mul(total, scale)
        } else {
            b.mul(total, word_like(b, total, -layout.zero as u32))
        };
        b.store(at(record, TOTALS + 4 * nth), word);
    }
}
