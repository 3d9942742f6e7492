//! The inner loops of a turned product: strips of an operand's lines, square by square.

use super::CHAIN;
use super::chains::zeros;
use super::layout::Layout;
use super::micro::multiply_add;
use crate::cpu::nests::loops::{self, blocks};
use crate::cpu::unit::{LINE, offset};
use crate::cpu::vectors::{load_part, load_transposed_half, transposed_half};
use crate::forms::lir::{Address, Builder, Expr, Operand, Stmt, Var};
use std::ops::Range;

/// The vectors that go along `K` side by side, since each waits for its own FMAs.
pub const STRIP: i64 = 2;
/// For an element of the other operand, and for the turning.
const SPARE_REGISTERS: i64 = 2;
const PAGE: i64 = 4096;
/// A larger operand comes from main memory, which is quicker with one stream in each page than with two.
const MAX_BYTES_FOR_PAIRS: i64 = 16 << 20;
/// The processor's own prefetcher does not follow lines that are so short.
const MAX_FETCHED_LINE: i64 = 1024;
/// In a narrower vector, no shuffle costs more than a load.
const MIN_BYTES_TO_HALVE: usize = 32;

pub struct Turn<'a> {
    pub layout: &'a Layout<'a>,
    /// The address of the turned operand's line 0, and the bytes from one line to the next.
    pub first: Operand,
    pub across: Operand,
    /// The addresses of the other operand's lines, and the bytes from one of their elements to the next.
    pub few: Vec<Operand>,
    pub along_few: Operand,
}

/// So many vectors of lines from `first` on, or only `width` lines.
#[derive(Clone, Copy)]
pub struct Strip {
    pub first: Operand,
    pub vectors: i64,
    pub width: Option<Operand>,
}

/// The sums over one chain for a vector of lines. The chain lies so many terms beyond that of the first stream.
struct Stream {
    vector: i64,
    skipped: i64,
    sums: Vec<Var>,
}

impl Turn<'_> {
    pub fn each_strip(&self, b: &mut Builder, lines: Range<Operand>, mut body: impl FnMut(&mut Builder, Strip)) {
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
    pub fn sum(&self, b: &mut Builder, strip: Strip, store: impl Fn(&mut Builder, i64, usize, Operand, Operand)) {
        let (layout, tile) = (self.layout, self.layout.tile);
        let last = b.sub(strip.width.unwrap_or(tile.lanes().into()), 1);
        let address = |lane: i64| {
            let lane = b.min(last, lane);
            let line = b.add(strip.first, lane);
            offset(b, self.first, line, self.across)
        };
        let lines: Vec<_> = (0..tile.lanes()).map(address).collect();
        let chains = |b: &mut Builder, terms: Range<Operand>, streams: &[(i64, i64)]| {
            let stream = |&(vector, skipped): &(i64, i64)| Stream {
                vector,
                skipped,
                sums: self.few.iter().map(|_| b.copy(zeros(layout))).collect(),
            };
            let streams: Vec<_> = streams.iter().map(stream).collect();
            loops::vectors(b, terms.clone(), tile.ty.lanes, |b, k, count| {
                self.fetch_next_strip(b, strip, lines[0], k);
                self.add_squares(b, &lines, &streams, k, count);
            });
            for Stream { vector, skipped, sums } in &streams {
                let start = b.add(terms.start, *skipped);
                sums.iter().enumerate().for_each(|(nth, &sum)| store(b, *vector, nth, sum.into(), start));
            }
        };
        // Two chains of a lone vector go side by side instead.
        let paired_end = if strip.vectors == 1 { self.paired_terms(b) } else { 0.into() };
        b.for_range(0, paired_end, 2 * CHAIN, |b, start| {
            let end = b.add(start, CHAIN);
            chains(b, start..end, &[(0, 0), (0, CHAIN)]);
        });
        // There is always a chain, if only an empty one.
        let (end, streams) = (b.max(layout.k, 1), Vec::from_iter((0..strip.vectors).map(|vector| (vector, 0))));
        blocks(b, paired_end..end, CHAIN.into(), |b, chain| {
            let end = b.min(chain.end, layout.k);
            chains(b, chain.start..end, &streams);
        });
    }

    /// The terms that a lone vector takes two chains at a time.
    fn paired_terms(&self, b: &mut Builder) -> Operand {
        if self.few.len() > 1 {
            return 0.into();
        }
        let lines = b.max(self.layout.m, self.layout.n);
        let (bytes, whole) = (b.mul(lines, self.across), b.and(self.layout.k, -2 * CHAIN));
        let is_cached = b.le(bytes, MAX_BYTES_FOR_PAIRS);
        b.select(is_cached, whole, 0)
    }

    /// Asks for as many bytes of the next strip as a step takes of this one, if they all lie in one short run.
    fn fetch_next_strip(&self, b: &mut Builder, strip: Strip, first: Operand, k: Operand) {
        let (tile, lines) = (self.layout.tile, strip.vectors * self.layout.tile.lanes());
        let line_bytes = self.layout.k.as_int().map(|k| k.saturating_mul(tile.size()));
        let is_short = |&bytes: &i64| bytes < MAX_FETCHED_LINE && self.across.as_int() == Some(bytes);
        if let Some(bytes) = line_bytes.filter(is_short).filter(|_| strip.width.is_none()) {
            let next = offset(b, first, k, lines * tile.size());
            for distance in (0..lines * tile.ty.size() as i64).step_by(LINE as usize) {
                b.emit(Stmt::Prefetch(Address::new(next, (lines * bytes + distance) as i32)));
            }
        }
    }

    /// Takes each square in halves, so that there are registers enough for the FMAs of two streams to alternate.
    fn add_squares(&self, b: &mut Builder, lines: &[Operand], streams: &[Stream], k: Operand, count: Option<Operand>) {
        let (tile, steps) = (self.layout.tile, self.layout.tile.lanes() / 2);
        let along = b.mul(k, tile.size());
        let all_sums: Vec<Operand> = streams.iter().flat_map(|stream| &stream.sums).map(|&sum| sum.into()).collect();
        let free = self.layout.scope.unit.target.vector_registers as i64 - all_sums.len() as i64 - SPARE_REGISTERS;
        for half in 0..2 {
            for group in streams.chunks((free / steps).max(1) as usize) {
                let turn = |stream: &Stream| {
                    let distance = offset(b, along, stream.vector * tile.lanes(), self.across);
                    let address = |&line: &Operand| {
                        let address = b.address(line, distance, 1);
                        Address {
                            offset: address.offset.wrapping_add((stream.skipped * tile.size()) as i32),
                            ..address
                        }
                    };
                    let rows: Vec<_> = lines.iter().map(address).collect();
                    if count.is_none() && tile.ty.size() >= MIN_BYTES_TO_HALVE {
                        return load_transposed_half(b, tile.ty, &rows, half);
                    }
                    let square: Vec<_> = rows.into_iter().map(|row| load_part(b, tile.ty, row, count)).collect();
                    transposed_half(b, &square, half)
                };
                let turned: Vec<_> = group.iter().map(turn).collect();
                for nth in 0..steps {
                    let step = i64::from(half) * steps + nth;
                    let exists = b.lt(step, count.unwrap_or(tile.lanes().into()));
                    let vectors = turned.iter().map(|vectors| vectors[nth as usize]).zip(group);
                    b.if_then(exists, |b| self.add_step(b, k, step, vectors));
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
        turned: impl Iterator<Item = (Operand, &'s Stream)> + Clone,
    ) {
        for (nth, &line) in self.few.iter().enumerate() {
            let (square, mut known) = (offset(b, line, k, self.along_few), None);
            for (vector, Stream { skipped, sums, .. }) in turned.clone() {
                let load = || {
                    let element = offset(b, square, step + skipped, self.along_few);
                    (*skipped, b.value(self.layout.tile.ty, Expr::LoadSplat(Address::new(element, 0))))
                };
                let (at, element) = known.filter(|(at, _)| at == skipped).unwrap_or_else(load);
                known = Some((at, element));
                let next = multiply_add(b, element, vector, sums[nth].into());
                b.set(sums[nth], next);
            }
        }
    }
}
