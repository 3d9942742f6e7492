//! Weights on their way into panels, and out of them as floats.

use super::weights::Block;
use super::{Call, at, shifted, to_floats};
use crate::cpu::dots::{SIGN_BITS, word_like};
use crate::cpu::launch::share;
use crate::cpu::unit::offset;
use crate::cpu::vectors::{lane_numbers, splat};
use crate::forms::lir::{Builder, Operand, Ty};
use crate::ir::{DType, PANEL, Scalar};
use crate::numerics::Prim;
use crate::numerics::blocks::{EXCHANGES, Layout, Turn};

fn turned(b: &mut Builder, word: Operand, turn: Turn) -> Operand {
    match turn {
        Turn::Keep => word,
        Turn::Signs => b.prim(Prim::Xor, &[word, word_like(b, word, SIGN_BITS)]),
        Turn::Bits => [EXCHANGES; 2].into_iter().flatten().fold(word, |word, (mask, distance)| {
            let upper = shifted(b, word, -(distance as i32));
            let differences = b.prim(Prim::Xor, &[word, upper]);
            let lower = b.and(differences, word_like(b, word, mask));
            let upper = shifted(b, lower, distance as i32);
            let both = b.or(lower, upper);
            b.prim(Prim::Xor, &[word, both])
        }),
    }
}

pub fn panels(b: &mut Builder, call: &Call, layout: &Layout) {
    let [rows, bytes] = [0, 1].map(|axis| call.extent(call.tensor(0), axis));
    let (cycles, all) = (b.mul(rows, bytes), b.mul(call.extent(call.result, 0), PANEL as i64));
    let scalars = [call.arg(0), call.scope.get(call.result), rows, all, bytes];
    call.run(b, ("block_panels", cycles, 0.into()), scalars, |b, task, [source, target, rows, all, bytes]| {
        let (part, last) = (share(b, all, PANEL as i64, task.index, task.count), b.sub(rows, 1));
        b.for_range(part.start, part.end, 1, |b, row| {
            let (exists, nearest, lane) = (b.lt(row, rows), b.min(row, last), b.and(row, PANEL as i64 - 1));
            let first = b.sub(row, lane);
            let (source, panel) = (offset(b, source, nearest, bytes), offset(b, target, first, bytes));
            b.for_range(0, bytes, layout.format.bytes() as i64, |b, start| {
                let (source, target) = (b.add(source, start), offset(b, panel, start, PANEL as i64));
                let targets = [2, 4].map(|size| offset(b, target, lane, size));
                for unit in &layout.units {
                    let dtype = if unit.size == 2 { DType::U16 } else { DType::I32 };
                    let word = b.load(Ty::scalar(dtype), at(source, unit.start));
                    let word = turned(b, word, unit.turn);
                    let word = b.select(exists, word, Scalar::int(dtype, 0));
                    b.store(at(targets[unit.size / 4], unit.place(0)), word);
                }
            });
        });
    });
}

pub fn rows(b: &mut Builder, call: &Call, layout: &Layout) {
    let [count, length] = [0, 1].map(|axis| call.extent(call.result, axis));
    let (cycles, bytes) = (b.mul(count, length), call.extent(call.tensor(0), 1));
    let scalars = [call.arg(0), call.arg(1), call.scope.get(call.result), count, length, bytes];
    call.run(b, ("block_rows", cycles, 0.into()), scalars, |b, task, [panels, rows, result, count, length, bytes]| {
        let (part, row_bytes) = (share(b, count, 1, task.index, task.count), b.mul(length, 4));
        b.for_range(part.start, part.end, 1, |b, nth| {
            let place = b.address(rows, nth, 8);
            let row = b.load(Ty::I64, place);
            let (panel, lane) = (b.div(row, PANEL as i64), b.and(row, PANEL as i64 - 1));
            let (panel, target) = (offset(b, panels, panel, bytes), offset(b, result, nth, row_bytes));
            let target = b.copy(target);
            b.for_range(0, bytes, (PANEL * layout.format.bytes()) as i64, |b, start| {
                let start = b.add(panel, start);
                let block = Block::new(b, layout, start, lane, 1);
                widen(b, layout, &block, target.into());
                b.advance(target, 4 * layout.format.length() as i64);
            });
        });
    });
}

/// Stores the weights of one row's block, four at a time.
fn widen(b: &mut Builder, layout: &Layout, block: &Block, target: Operand) {
    let bytes = lane_numbers(b, DType::I32, 4);
    let shifts = shifted(b, bytes, 3);
    for (number, group) in layout.groups.iter().enumerate() {
        let mut factor = |factor| {
            let factor = block.factor(b, factor);
            splat(b, factor, 4)
        };
        let (scale, minimum) = (factor(&group.scale), group.minimum.as_ref().map(factor));
        for nth in 0..layout.group_length() / 4 {
            let word = block.codes(b, group, nth);
            let words = splat(b, word, 4);
            let lowered = b.prim(Prim::ShrLogical, &[words, shifts]);
            let codes = b.and(lowered, word_like(b, words, 0xFF));
            let centred = b.sub(codes, word_like(b, words, layout.zero as u32));
            let centred = to_floats(b, centred);
            let scaled = b.mul(scale, centred);
            let weights = minimum.map_or(scaled, |minimum| b.add(scaled, minimum));
            b.store(at(target, 4 * (number * layout.group_length() + 4 * nth)), weights);
        }
    }
}
