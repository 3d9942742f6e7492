//! Copies bytes into the order that the micro-kernels read them in.
//!
//! Zeros fill the last quad of each column of `B`, so that of a row of `A` may hold anything.

use super::{PANEL_COLUMNS, PANEL_ROW};
use crate::cpu::dots::{self, ByteRange, SIGN_BITS, word_like};
use crate::cpu::nests::loops::{self, Loop};
use crate::cpu::product::layout::{Factor, Layout, Matrices};
use crate::cpu::unit::{divide_up, offset, round_up};
use crate::cpu::vectors::{gather, load_part, splat, transposed};
use crate::forms::lir::{Address, Builder, Operand, Ty};
use crate::ir::{DType, Scalar};
use crate::numerics::Prim;
use std::ops::Range;

/// The bytes of the narrowest vector.
const MIN_PIECE: i64 = 16;

/// An operand's terms, as runs of evenly spaced ones.
pub struct Runs {
    pub outer: Vec<Loop>,
    pub length: Operand,
    step: Operand,
}

impl Runs {
    pub fn new(b: &mut Builder, factor: &Factor, depth: &[Loop]) -> Runs {
        let even = (0..=depth.len()).find_map(|first| Some((first, factor.even_stride(&depth[first..])?)));
        let (first, step) = even.expect("one loop is even");
        Runs { outer: depth[..first].to_vec(), length: loops::count(b, &depth[first..]), step }
    }

    pub fn has_whole_quads(&self) -> bool {
        self.step.as_int() == Some(1) && self.length.as_int().is_some_and(|length| length % 4 == 0)
    }

    /// Copies a row of `A`, and may write a vector of bytes beyond its end.
    pub fn copy(&self, b: &mut Builder, layout: &Layout, from: Operand, to: Operand, flips: bool) {
        let (count, lanes) = (loops::count(b, &self.outer), layout.tile.ty.lanes);
        let put = |b: &mut Builder, to: Operand, along: Operand, vector: Operand| {
            let (ty, place) = (b.ty(vector), b.address(to, along, 1));
            let bits = Scalar::from_bits(ty.dtype, if flips { SIGN_BITS.into() } else { 0 });
            let flipped = b.prim(Prim::Xor, &[vector, Operand::Const(bits, ty.lanes)]);
            b.store(place, flipped);
        };
        let fitting = self.length.as_int().map_or(MIN_PIECE, |length| 1 << length.max(MIN_PIECE).ilog2());
        let (piece, is_dense) = (fitting.min(4 * i64::from(lanes)), self.step.as_int() == Some(1));
        let has_pieces = [Operand::Const(is_dense.into(), 1), b.le(piece, self.length)];
        let has_pieces = b.all(has_pieces);
        loops::walk(b, &self.outer, 0.into()..count, &layout.origin(), |b, positions, run| {
            let (from, to) = (layout.a.moved(b, from, positions), offset(b, to, run, self.length));
            let in_pieces = |b: &mut Builder| {
                // The last piece overlaps the one before.
                let last = b.sub(self.length, piece);
                b.for_range(0, self.length, piece, |b, along| {
                    let along = b.min(along, last);
                    let address = b.address(from, along, 1);
                    let words = b.load(Ty { dtype: DType::I32, lanes: (piece / 4) as u8 }, address);
                    put(b, to, along, words);
                });
            };
            b.if_else(has_pieces, in_pieces, |b| {
                loops::vectors(b, 0.into()..self.length, lanes, |b, along, count| {
                    let first = offset(b, from, along, self.step);
                    let bytes = load_bytes(b, lanes, first, self.step, count);
                    put(b, to, along, bytes);
                });
            });
        });
    }
}

/// Bytes that lie `step` apart. Lanes beyond the count hold anything.
fn load_bytes(b: &mut Builder, lanes: u8, first: Operand, step: Operand, count: Option<Operand>) -> Operand {
    let ty = Ty { dtype: DType::U8, lanes };
    if step.as_int() == Some(1) {
        return load_part(b, ty, Address::new(first, 0), count);
    }
    let last = b.sub(count.unwrap_or(i64::from(lanes).into()), 1);
    gather(b, ty, |b, lane| {
        let existing = b.min(last, i64::from(lane));
        Address::new(offset(b, first, existing, step), 0)
    })
}

/// Leaves the lower bytes of a row's halves in its place, and puts the upper ones `distance` further on.
pub fn widen(b: &mut Builder, ty: Ty, range: ByteRange, row: Operand, length: Operand, distance: Operand) {
    let second = b.add(row, distance);
    b.for_range(0, length, ty.size() as i64, |b, along| {
        let places = [row, second].map(|row| b.address(row, along, 1));
        let quads = b.load(ty, places[0]);
        for (place, upper) in places.into_iter().zip([false, true]) {
            let halves = dots::widened(b, quads, range, upper);
            b.store(place, halves);
        }
    });
}

/// Packs some columns of the `B` of one product.
pub fn panels(
    b: &mut Builder,
    layout: &Layout,
    matrices: &Matrices,
    columns: Range<Operand>,
    to: Operand,
    stride: Operand,
) {
    let across = layout.column_axis.map_or(0.into(), |axis| layout.b.strides[axis]);
    let (first, width) = (offset(b, matrices.b, columns.start, across), b.sub(columns.end, columns.start));
    let (block, runs) = (Block { layout, first, width, across, to, stride }, Runs::new(b, &layout.b, &layout.depth));
    if runs.outer.is_empty() && runs.has_whole_quads() { block.transpose(b) } else { block.interleave(b, &runs) }
}

struct Block<'a> {
    layout: &'a Layout<'a>,
    /// The address of its first column, the number of columns, and the bytes from one to the next.
    first: Operand,
    width: Operand,
    across: Operand,
    to: Operand,
    stride: Operand,
}

impl Block<'_> {
    fn place(&self, b: &mut Builder, quad: Operand, column: Operand) -> Operand {
        let (panel, inside) = (b.div(column, PANEL_COLUMNS), b.and(column, PANEL_COLUMNS - 1));
        let (row, start) = (offset(b, self.to, quad, PANEL_ROW), b.mul(inside, 4));
        let place = b.add(row, start);
        offset(b, place, panel, self.stride)
    }

    fn interleave(&self, b: &mut Builder, runs: &Runs) {
        let (layout, lanes) = (self.layout, self.layout.tile.ty.lanes);
        let (end, last) = (round_up(b, layout.k, 4), b.sub(layout.k, 1));
        let is_whole = layout.k.as_int().is_some_and(|k| k % 4 == 0);
        b.for_range(0, end, 4, |b, first| {
            let rows = [0, 1, 2, 3].map(|nth| {
                let own = b.add(first, nth);
                let k = if is_whole { own } else { b.min(own, last) };
                let (exists, mut positions) = (b.eq(k, own), layout.origin());
                let address = if runs.outer.is_empty() {
                    offset(b, self.first, k, runs.step)
                } else {
                    loops::unflatten(b, &layout.depth, k, &mut positions);
                    layout.b.moved(b, self.first, &positions)
                };
                let mask = b.select(exists, Scalar::from(-1i32), Scalar::from(0i32));
                (address, (!is_whole).then(|| splat(b, mask, lanes)))
            });
            let quad = b.div(first, 4);
            loops::vectors(b, 0.into()..self.width, lanes, |b, column, count| {
                let mut quads = Operand::Const(Scalar::from(0i32), lanes);
                for (nth, (row, mask)) in (0..).zip(rows) {
                    let address = offset(b, row, column, self.across);
                    let bytes = load_bytes(b, lanes, address, self.across, count);
                    let words = b.prim(Prim::Convert(DType::I32), &[bytes]);
                    let (words, shift) = (mask.map_or(words, |mask| b.and(words, mask)), word_like(b, quads, 8 * nth));
                    let moved = b.prim(Prim::Shl, &[words, shift]);
                    quads = if nth == 0 { moved } else { b.or(quads, moved) };
                }
                let place = self.place(b, quad, column);
                b.store(Address::new(place, 0), quads);
            });
        });
    }

    /// For columns that are dense: turns squares of their quads in registers.
    fn transpose(&self, b: &mut Builder) {
        let (ty, quads, last) = (self.layout.tile.ty, divide_up(b, self.layout.k, 4), b.sub(self.width, 1));
        b.for_range(0, self.width, i64::from(ty.lanes), |b, first| {
            let column = |lane: u8| {
                let column = b.add(first, i64::from(lane));
                let existing = b.min(column, last);
                offset(b, self.first, existing, self.across)
            };
            let columns = Vec::from_iter((0..ty.lanes).map(column));
            loops::vectors(b, 0.into()..quads, ty.lanes, |b, quad, count| {
                let load = |&column: &Operand| {
                    let address = b.address(column, quad, 4);
                    load_part(b, ty, address, count)
                };
                let (square, to) = (columns.iter().map(load).collect(), self.place(b, quad, first));
                for (nth, vector) in (0..).zip(transposed(b, square)) {
                    b.store(Address::new(to, nth * PANEL_ROW as i32), vector);
                }
            });
        });
    }
}
