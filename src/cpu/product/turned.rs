//! Products of one operand whose lines run along `K` and one with very few lines: a matrix times a vector, say.
//!
//! A chain takes its terms in order, so vectors cannot lie along `K`. Squares of the large operand are turned in
//! registers instead, and each lane sums for one of its lines.

use super::Part;
use super::chains::add_chain;
use super::layout::{Factor, Layout};
use super::strips::{STRIP, Strip, Turn};
use crate::cpu::nests::loops;
use crate::cpu::unit::offset;
use crate::forms::lir::{Address, Builder, Operand, Ty};

/// With a shorter `K`, putting the sums of turned rows in their places takes as long as making them.
const MIN_DEPTH_TO_TURN_A: i64 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    A,
    B,
}

/// Which operand could be turned, and the most lines that the other may have for that to pay.
pub fn side(layout: &Layout, is_b_packed_once: bool) -> Option<(Side, i64)> {
    let most = layout.scope.unit.target.vector_registers as i64 / 2 / STRIP;
    let (a_stride, b_stride) = layout.a.only_stride(&layout.depth).zip(layout.b.only_stride(&layout.depth))?;
    if layout.a.is_computed || layout.b.is_computed {
        return None;
    }
    let is_narrow = layout.n.as_int().is_some_and(|n| n <= most.min(layout.tile.lanes() / 2))
        && layout.m.as_int().is_none_or(|m| m >= layout.tile.lanes())
        && layout.k.as_int().is_none_or(|k| k >= MIN_DEPTH_TO_TURN_A);
    if is_narrow && layout.is_dense(a_stride) && layout.a.even_stride(&layout.rows).is_some() {
        return Some((Side::A, most));
    }
    let most = if is_b_packed_once || layout.m.as_int().is_none() { 1 } else { most };
    (layout.is_dense(b_stride) && !layout.is_dense(layout.column_stride())).then_some((Side::B, most))
}

pub fn scratch_bytes(layout: &Layout, side: Side) -> i64 {
    match side {
        Side::A => layout.n.as_int().expect("there are few columns") * STRIP * layout.tile.ty.size() as i64,
        Side::B => 0,
    }
}

pub fn emit(b: &mut Builder, layout: &Layout, part: &Part, side: Side, scratch: Operand) {
    let stride = |of: &Factor| of.only_stride(&layout.depth).expect("there is one loop");
    match side {
        Side::A => {
            let count = layout.n.as_int().expect("there are few columns");
            let few = (0..count).map(|column| offset(b, part.matrices.b, column, layout.column_stride())).collect();
            let across = layout.a.even_stride(&layout.rows).expect("the rows are evenly spaced");
            let turn = Turn { layout, first: part.matrices.a, across, few, along_few: stride(&layout.b) };
            turn.each_strip(b, part.rows.clone(), |b, strip| turn_rows(b, &turn, part, strip, scratch));
        }
        Side::B => {
            let last = b.sub(part.rows.end, 1);
            // Rows beyond the last repeat it, into sums that are not stored.
            let rows: Vec<_> = (0..layout.m.as_int().unwrap_or(1)).map(|nth| b.add(part.rows.start, nth)).collect();
            let address = |&row: &Operand| {
                let (row, mut positions) = (b.min(row, last), layout.origin());
                loops::unflatten(b, &layout.rows, row, &mut positions);
                layout.a.moved(b, part.matrices.a, &positions)
            };
            let (few, across) = (rows.iter().map(address).collect(), layout.column_stride());
            let turn = Turn { layout, first: part.matrices.b, across, few, along_few: stride(&layout.a) };
            turn.each_strip(b, part.columns.clone(), |b, strip| turn_columns(b, &turn, part, strip, &rows));
        }
    }
    part.finish(b, layout, part.rows.clone(), part.columns.clone());
}

fn turn_columns(b: &mut Builder, turn: &Turn, part: &Part, strip: Strip, rows: &[Operand]) {
    let layout = turn.layout;
    turn.sum(b, strip, |b, vector, nth, sum, chain| {
        let exists = if nth == 0 { Operand::Const(true.into(), 1) } else { b.lt(rows[nth], part.rows.end) };
        b.if_then(exists, |b| {
            let column = b.add(strip.first, vector * layout.tile.lanes());
            let place = layout.c_at(b, part.matrices.c, rows[nth], column);
            add_chain(b, place, sum, strip.width, chain);
        });
    });
}

/// The sums of each column gather in `scratch`, and then go to their rows.
fn turn_rows(b: &mut Builder, turn: &Turn, part: &Part, strip: Strip, scratch: Operand) {
    let (layout, tile) = (turn.layout, turn.layout.tile);
    let column_bytes = STRIP * tile.ty.size() as i64;
    turn.sum(b, strip, |b, vector, column, sum, chain| {
        let place = b.add(scratch, column as i64 * column_bytes + vector * tile.ty.size() as i64);
        add_chain(b, place, sum, None, chain);
    });
    b.for_range(0, strip.width.unwrap_or((strip.vectors * tile.lanes()).into()), 1, |b, lane| {
        let (row, sums) = (b.add(strip.first, lane), offset(b, scratch, lane, tile.size()));
        let place = layout.c_at(b, part.matrices.c, row, 0.into());
        for column in 0..turn.few.len() as i64 {
            let sum = b.load(Ty::scalar(tile.ty.dtype), Address::new(sums, (column * column_bytes) as i32));
            b.store(Address::new(place, (column * tile.size()) as i32), sum);
        }
    });
}
