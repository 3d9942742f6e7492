//! Products of one operand whose lines run along `K` and one with very few lines: a matrix times a vector, say.
//!
//! A chain takes its terms in order, so vectors cannot lie along `K`. Squares of the large operand are turned in
//! registers instead, and each lane sums for one of its lines.

use super::Part;
use super::chains::{add_chain, each_chain, zeros};
use super::layout::{Factor, Layout};
use super::micro::multiply_add;
use crate::kernels::nests::loops::{self, blocks};
use crate::kernels::unit::offset;
use crate::kernels::vectors::{load_part, transposed_half};
use crate::lir::{Address, Builder, Expr, Operand, Stmt, Ty, Var};
use std::ops::Range;

/// The vectors that go along `K` side by side, since each waits for its own FMAs.
const STRIP: i64 = 2;
/// For an element of the other operand, and for the turning.
const SPARE_REGISTERS: i64 = 2;
const PAGE: i64 = 4096;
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

struct Turn<'a> {
    layout: &'a Layout<'a>,
    /// The address of the turned operand's line 0, and the bytes from one line to the next.
    first: Operand,
    across: Operand,
    /// The addresses of the other operand's lines, and the bytes from one of their elements to the next.
    few: Vec<Operand>,
    along_few: Operand,
}

/// So many vectors of lines from `first` on, or only `width` lines.
#[derive(Clone, Copy)]
struct Strip {
    first: Operand,
    vectors: i64,
    width: Option<Operand>,
}

impl Turn<'_> {
    fn each_strip(&self, b: &mut Builder, lines: Range<Operand>, mut body: impl FnMut(&mut Builder, Strip)) {
        let (lanes, count) = (self.layout.tile.lanes(), b.sub(lines.end, lines.start));
        // Lines that lie whole pages apart meet in one set of the cache, which has room for one vector of them.
        let (wide, in_page) = (b.and(count, -STRIP * lanes), b.and(self.across, PAGE - 1));
        let collide = b.eq(in_page, 0);
        let wide = b.select(collide, 0, wide);
        let wide_end = b.add(lines.start, wide);
        b.for_range(lines.start, wide_end, STRIP * lanes, |b, first| {
            body(b, Strip { first, vectors: STRIP, width: None });
        });
        blocks(b, wide_end..lines.end, lanes.into(), |b, lines| {
            let width = b.sub(lines.end, lines.start);
            body(b, Strip { first: lines.start, vectors: 1, width: Some(width) });
        });
    }

    /// `store` gets a vector's number, that of one of the few lines, their sum over a chain, and where the chain starts.
    fn sum(&self, b: &mut Builder, strip: Strip, store: impl Fn(&mut Builder, i64, usize, Operand, Operand)) {
        let (layout, tile) = (self.layout, self.layout.tile);
        let last = b.sub(strip.width.unwrap_or(tile.lanes().into()), 1);
        let address = |lane: i64| {
            let lane = b.min(last, lane);
            let line = b.add(strip.first, lane);
            offset(b, self.first, line, self.across)
        };
        let lines: Vec<_> = (0..tile.lanes()).map(address).collect();
        each_chain(b, layout, |b, chain| {
            let sums: Vec<Vec<Var>> =
                (0..strip.vectors).map(|_| self.few.iter().map(|_| b.copy(zeros(layout))).collect()).collect();
            loops::vectors(b, chain.clone(), tile.ty.lanes, |b, k, count| self.add_squares(b, &lines, &sums, k, count));
            for (vector, own) in (0..).zip(&sums) {
                own.iter().enumerate().for_each(|(nth, &sum)| store(b, vector, nth, sum.into(), chain.start));
            }
        });
    }

    /// Takes each square in halves, so that there are registers enough for the FMAs of two vectors to alternate.
    fn add_squares(&self, b: &mut Builder, lines: &[Operand], sums: &[Vec<Var>], k: Operand, count: Option<Operand>) {
        let (tile, steps) = (self.layout.tile, self.layout.tile.lanes() / 2);
        let along = b.mul(k, tile.size());
        let all_sums: Vec<Operand> = sums.iter().flatten().map(|&sum| sum.into()).collect();
        let free = self.layout.scope.unit.target.vector_registers as i64 - all_sums.len() as i64 - SPARE_REGISTERS;
        let vectors: Vec<_> = (0..).zip(sums).collect();
        for half in 0..2 {
            for group in vectors.chunks((free / steps).max(1) as usize) {
                let turn = |&(vector, sums): &(i64, _)| {
                    let distance = offset(b, along, vector * tile.lanes(), self.across);
                    let load = |&line: &Operand| {
                        let address = b.address(line, distance, 1);
                        load_part(b, tile.ty, address, count)
                    };
                    let square: Vec<_> = lines.iter().map(load).collect();
                    (transposed_half(b, &square, half), sums)
                };
                let turned: Vec<_> = group.iter().map(turn).collect();
                for nth in 0..steps {
                    let step = i64::from(half) * steps + nth;
                    let exists = b.lt(step, count.unwrap_or(tile.lanes().into()));
                    b.if_then(exists, |b| {
                        self.add_step(b, k, step, turned.iter().map(|(vectors, sums)| (vectors[nth as usize], *sums)))
                    });
                }
                // Without it LLVM would keep loads for the next group, and spill them.
                if tile.ty.dtype.is_float() {
                    b.emit(Stmt::Barrier(all_sums.clone()));
                }
            }
        }
    }

    fn add_step<'s>(
        &self,
        b: &mut Builder,
        k: Operand,
        step: i64,
        turned: impl Iterator<Item = (Operand, &'s Vec<Var>)> + Clone,
    ) {
        for (nth, &line) in self.few.iter().enumerate() {
            let square = offset(b, line, k, self.along_few);
            let element = offset(b, square, step, self.along_few);
            let element = b.value(self.layout.tile.ty, Expr::LoadSplat(Address::new(element, 0)));
            for (vector, sums) in turned.clone() {
                let next = multiply_add(b, element, vector, sums[nth].into());
                b.set(sums[nth], next);
            }
        }
    }
}
