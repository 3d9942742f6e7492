//! Causal attention over a cache. A page has its keys transposed, so lanes go across positions for the scores, and
//! along a head for the values: no sum crosses lanes. The queries that share a head of the cache read it together.

use super::{Call, across, at, floats, lanes_of, load_floats, load_splat, splat_count};
use crate::cpu::maths::Maths;
use crate::cpu::unit::{LINE, Unit, divide_up, offset};
use crate::cpu::vectors::{extract, lane_numbers};
use crate::forms::lir::{Address, Builder, Operand, Stmt, Ty, Var};
use crate::ir::{DType, PAGE};
use crate::numerics::{Prim, decay};
use std::ops::Range;

/// The queries of a tile.
const ROWS: usize = 6;
/// One query's scores for a page.
const SCORE_BYTES: usize = 4 * PAGE;
/// How many bytes ahead the values are asked for.
const LOOKAHEAD: usize = 2048;

/// Some queries, and the head of the cache that they share.
struct Tile<'a> {
    unit: &'a Unit,
    stored: DType,
    size: usize,
    keys: Operand,
    values: Operand,
    /// How many positions each query sees, in ascending order.
    limits: Vec<Operand>,
    /// Holds a line for each query's limit and then its reciprocal, the queries, and their scores page by page.
    scratch: Operand,
}

pub fn launch(b: &mut Builder, call: &Call) {
    let (unit, cache) = (call.scope.unit, call.tensor(1));
    let fixed = |tensor, axis| call.extent(tensor, axis).as_int().expect("the op's rule has it static");
    let (heads, size, shared) = (fixed(call.result, 1), fixed(call.result, 2), fixed(cache, 1));
    let (group, stored, tokens) = (heads / shared, call.scope.shapes.dtype(cache), call.extent(call.result, 0));
    let (side_bytes, layer_bytes) = (call.scope.bytes(b, cache, 3), call.scope.bytes(b, cache, 1));
    let (layer, end) = (offset(b, call.arg(1), call.arg(2), layer_bytes), b.add(call.arg(3), tokens));
    let pages = divide_up(b, end, PAGE as i64);
    let scratch = offset(b, ROWS as i64 * (LINE + 4 * size), pages, (ROWS * SCORE_BYTES) as i64);
    // Reading the cache from memory takes as long as some tokens do.
    let passes = b.add(tokens, 3);
    let scores = b.mul(passes, end);
    let cycles = b.mul(scores, heads * size / 8);
    let scalars = [call.arg(0), layer, call.scope.get(call.result), tokens, call.arg(3), side_bytes];
    call.run(b, ("paged_attention", cycles, scratch), scalars, |b, task, scalars| {
        let [queries, layer, result, tokens, position, side_bytes] = scalars;
        let rows = b.mul(tokens, group);
        let (tiles, last) = (divide_up(b, rows, ROWS as i64), b.sub(rows, 1));
        let count = b.mul(tiles, shared);
        // Later tiles see more, so they are dealt out in turn.
        b.for_range(task.index, count, task.count, |b, nth| {
            let (head, tile) = (b.div(nth, tiles), b.rem(nth, tiles));
            let (first, side) = (b.mul(tile, ROWS as i64), b.mul(head, 2));
            let keys = offset(b, layer, side, side_bytes);
            let values = b.add(keys, side_bytes);
            let attend = |b: &mut Builder, height: i64| {
                // Rows beyond the last repeat it.
                let place = |row: i64| {
                    let row = b.add(first, row);
                    let row = b.min(row, last);
                    let (token, member) = (b.div(row, group), b.rem(row, group));
                    let (own_head, own_position) = (offset(b, member, head, group), b.add(position, token));
                    let index = offset(b, own_head, token, heads);
                    (b.mul(index, 4 * size), b.add(own_position, 1))
                };
                let (places, limits): (Vec<_>, _) = (0..height).map(place).unzip();
                let tile = Tile { unit, stored, size: size as usize, keys, values, limits, scratch: task.scratch };
                tile.emit(b, [queries, result], &places);
            };
            // The short tile is what is left of one token's queries.
            let (short, left) = (group % ROWS as i64, b.sub(rows, first));
            let is_short = if short == 0 { Operand::Const(false.into(), 1) } else { b.le(left, short) };
            b.if_else(is_short, |b| attend(b, short), |b| attend(b, ROWS as i64));
        });
    });
}

impl Tile<'_> {
    fn lanes(&self) -> u8 {
        lanes_of(self.unit)
    }

    /// The sums of each query that are in registers at a time.
    fn vectors(&self) -> usize {
        self.unit.target.vector_registers / 8
    }

    fn query_place(&self, row: usize) -> usize {
        ROWS * LINE as usize + 4 * self.size * row
    }

    /// The first query's scores for a page.
    fn scores_of(&self, b: &mut Builder, page: Operand) -> Operand {
        let scores = b.add(self.scratch, self.query_place(ROWS) as i64);
        offset(b, scores, page, (self.limits.len() * SCORE_BYTES) as i64)
    }

    /// `places` has the distance of each query from the first of all, which is that of its result too.
    fn emit(&self, b: &mut Builder, [queries, result]: [Operand; 2], places: &[Operand]) {
        let (lanes, height) = (self.lanes(), places.len());
        for (row, (&place, &limit)) in places.iter().zip(&self.limits).enumerate() {
            b.store(at(self.scratch, row * LINE as usize), limit);
            let source = b.add(queries, place);
            b.for_range(0, 4 * self.size as i64, 4 * i64::from(lanes), |b, start| {
                let (source, target) = (b.add(source, start), b.add(self.scratch, start));
                let part = load_floats(b, DType::F32, lanes, at(source, 0));
                b.store(at(target, self.query_place(row)), part);
            });
        }
        let (pages, width) = (divide_up(b, self.limits[height - 1], PAGE as i64), self.vectors() * usize::from(lanes));
        let together = (width / PAGE).max(1);
        let grouped = b.and(pages, -(together as i64));
        b.for_range(0, grouped, together as i64, |b, page| self.score(b, page, together));
        if together > 1 {
            b.for_range(grouped, pages, 1, |b, page| self.score(b, page, 1));
        }
        b.for_range(0, height as i64, 1, |b, row| self.softmax(b, row));
        let (whole, results) =
            (self.size / width * width, Vec::from_iter(places.iter().map(|&place| b.add(result, place))));
        b.for_range(0, whole as i64, width as i64, |b, first| self.mix(b, &results, first, self.vectors()));
        if whole < self.size {
            self.mix(b, &results, (whole as i64).into(), (self.size - whole) / usize::from(lanes));
        }
    }

    fn zeros(&self, b: &mut Builder, vectors: usize) -> Vec<Vec<Var>> {
        self.limits.iter().map(|_| (0..vectors).map(|_| b.copy(floats(0.0, self.lanes()))).collect()).collect()
    }

    /// Adds the float at `factor` times each vector to its sum.
    fn add_multiples(&self, b: &mut Builder, sums: &[Var], factor: Address, vectors: &[Operand]) {
        let factor = load_splat(b, DType::F32, self.lanes(), factor);
        for (&sum, &vector) in sums.iter().zip(vectors) {
            let next = b.prim(Prim::Fma, &[factor, vector, sum.into()]);
            b.set(sum, next);
        }
    }

    fn score(&self, b: &mut Builder, page: Operand, pages: usize) {
        let (element, starts) = (self.stored.size(), (0..pages * PAGE).step_by(self.lanes().into()));
        let (line_bytes, page_bytes) = (PAGE * element, self.size * PAGE * element);
        let (sums, keys) = (self.zeros(b, starts.len()), offset(b, self.keys, page, page_bytes as i64));
        b.for_range(0, self.size as i64, 1, |b, index| {
            // The processor does not foresee pages that are read side by side.
            let next = offset(b, keys, index, (pages * line_bytes) as i64);
            for start in (0..pages * line_bytes).step_by(LINE as usize) {
                b.emit(Stmt::PrefetchFar(at(next, pages * page_bytes + start)));
            }
            let (keys, queries) = (offset(b, keys, index, line_bytes as i64), offset(b, self.scratch, index, 4));
            let place = |start: usize| at(keys, start / PAGE * page_bytes + start % PAGE * element);
            let vectors =
                Vec::from_iter(starts.clone().map(|start| load_floats(b, self.stored, self.lanes(), place(start))));
            for (row, sums) in sums.iter().enumerate() {
                self.add_multiples(b, sums, at(queries, self.query_place(row)), &vectors);
            }
        });
        let scores = self.scores_of(b, page);
        for (row, own) in sums.iter().enumerate() {
            for (&sum, start) in own.iter().zip(starts.clone()) {
                b.store(at(scores, (start / PAGE * sums.len() + row) * SCORE_BYTES + start % PAGE * 4), sum);
            }
        }
    }

    /// Turns a query's scores into powers, and its limit into the reciprocal of their sum.
    fn softmax(&self, b: &mut Builder, row: Operand) {
        let (lanes, note) = (self.lanes(), offset(b, self.scratch, row, LINE));
        let (ty, starts) = (Ty { dtype: DType::F32, lanes }, (0..PAGE).step_by(lanes.into()));
        let limit = b.load(Ty::I64, at(note, 0));
        let last = b.sub(limit, 1);
        let (last_page, last_lane) = (b.div(last, PAGE as i64), b.and(last, PAGE as i64 - 1));
        let [first, last] = [0.into(), last_page].map(|page| {
            let scores = self.scores_of(b, page);
            offset(b, scores, row, SCORE_BYTES as i64)
        });
        let (numbers, never) = (lane_numbers(b, DType::I32, lanes), floats(f32::NEG_INFINITY, lanes));
        for start in starts.clone() {
            let (own_last, scores) = (b.sub(last_lane, start as i64), b.load(ty, at(last, 4 * start)));
            let own_last = splat_count(b, own_last, lanes);
            let is_seen = b.le(numbers, own_last);
            let seen = b.select(is_seen, scores, never);
            b.store(at(last, 4 * start), seen);
        }
        let end = b.add(last, 1);
        let pass = |b: &mut Builder, prim, initial, term: &dyn Fn(&mut Builder, Address) -> Operand| {
            let totals = Vec::from_iter(starts.clone().map(|_| b.copy(initial)));
            b.for_range(first, end, (self.limits.len() * SCORE_BYTES) as i64, |b, page| {
                for (&total, start) in totals.iter().zip(starts.clone()) {
                    let term = term(b, at(page, 4 * start));
                    let next = b.prim(prim, &[term, total.into()]);
                    b.set(total, next);
                }
            });
            across(b, prim, &Vec::from_iter(totals.into_iter().map(Operand::from)))
        };
        let most = pass(b, Prim::Greater, never, &|b, place| b.load(ty, place));
        let total = pass(b, Prim::Add, floats(0.0, lanes), &|b, place| {
            let scores = b.load(ty, place);
            let lowered = b.sub(scores, most);
            let powers = decay(&mut Maths { b, unit: self.unit, lanes }, lowered);
            b.store(place, powers);
            powers
        });
        let total = extract(b, total, 0);
        let reciprocal = b.div(floats(1.0, 1), total);
        b.store(at(note, 0), reciprocal);
    }

    /// The results' elements from `first` on. No query touches a value that it does not see, which may be a NaN.
    fn mix(&self, b: &mut Builder, results: &[Operand], first: Operand, vectors: usize) {
        let (lanes, element, sums) = (usize::from(self.lanes()), self.stored.size(), self.zeros(b, vectors));
        let values = offset(b, self.values, first, element as i64);
        let add = |b: &mut Builder, rows: Range<usize>, start: Operand| {
            b.for_range(start, self.limits[rows.start], 1, |b, position| {
                let values = offset(b, values, position, (self.size * element) as i64);
                for start in (0..vectors * lanes * element).step_by(LINE as usize).filter(|_| rows.start == 0) {
                    b.emit(Stmt::PrefetchFar(at(values, LOOKAHEAD + start)));
                }
                let load = |nth| load_floats(b, self.stored, self.lanes(), at(values, nth * lanes * element));
                let loaded = Vec::from_iter((0..vectors).map(load));
                let (page, lane) =
                    (b.prim(Prim::Shr, &[position, i64::from(PAGE.ilog2()).into()]), b.and(position, PAGE as i64 - 1));
                let scores = self.scores_of(b, page);
                let powers = offset(b, scores, lane, 4);
                rows.for_each(|row| self.add_multiples(b, &sums[row], at(powers, row * SCORE_BYTES), &loaded));
            });
        };
        add(b, 0..sums.len(), 0.into());
        for (row, (own, &result)) in sums.iter().zip(results).enumerate() {
            if row > 0 && sums.len() == ROWS {
                add(b, row..row + 1, self.limits[0]);
            }
            let reciprocal = load_splat(b, DType::F32, self.lanes(), at(self.scratch, row * LINE as usize));
            let target = offset(b, result, first, 4);
            for (nth, &sum) in own.iter().enumerate() {
                let mean = b.mul(sum, reciprocal);
                b.store(at(target, 4 * lanes * nth), mean);
            }
        }
    }
}
