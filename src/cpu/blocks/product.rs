//! Activations times weights in panels. Each lane has a row of the weights, so no sum crosses lanes.
//!
//! A lone row of activations is bound by memory: it reads the panels once, in order, and unpacks them in registers.
//! Many rows are bound by arithmetic: a strip of the weights is unpacked once, and tiles of rows go over it.

use super::activations::{self, SCALE, TOTALS};
use super::weights::Block;
use super::{Call, at, floats, lanes_of, load_splat, to_floats};
use crate::cpu::dots::{ByteRange, SIGN_BITS, add_products, is_direct, word_like, works_in_halves};
use crate::cpu::launch::share;
use crate::cpu::runtime::Service;
use crate::cpu::unit::{LINE, offset};
use crate::forms::lir::{Address, Builder, Operand, Stmt, Ty, Var};
use crate::ir::{DType, PANEL};
use crate::numerics::Prim;
use crate::numerics::blocks::{Group, Layout, MOST, SPAN};
use crate::target::Capabilities;

/// How many bytes ahead a lone row asks for the weights.
const LOOKAHEAD: usize = 2048;
const ACTIVATIONS: ByteRange = ByteRange { least: -MOST, most: MOST };

/// How the target goes about it.
struct Method<'a> {
    layout: &'a Layout,
    target: Capabilities,
    lanes: u8,
    /// Whether codes of eight bits are multiplied as the signed bytes that they stand for.
    is_signed: bool,
    /// Of a tile.
    rows: usize,
    vectors: usize,
}

/// What is read of a group of weights, in this order.
#[derive(Clone, Copy)]
enum Part {
    Codes(usize),
    Scale,
    Minimum,
}

/// The operands, inside a task.
struct Kernel<'a> {
    method: &'a Method<'a>,
    records: Operand,
    panels: Operand,
    result: Operand,
    columns: Operand,
    panel_bytes: Operand,
    /// The bytes of one row's records.
    row_bytes: Operand,
    scratch: Operand,
}

pub fn launch(b: &mut Builder, call: &Call, layout: &Layout) {
    let unit = call.scope.unit;
    let method = &Method::new(layout, unit.target, lanes_of(unit));
    let [rows, columns] = [0, 1].map(|axis| call.extent(call.result, axis));
    let (depth, panel_bytes) = (call.extent(call.tensor(0), 1), call.extent(call.tensor(1), 1));
    let records = activations::quantize(b, call, layout, method.rows as i64);
    let (groups, has_tiles) = (b.div(depth, layout.group_length() as i64), b.le(method.rows as i64, rows));
    let strip_bytes = b.mul(groups, method.group_bytes() as i64);
    let scratch = b.select(has_tiles, strip_bytes, 0);
    // Reading the weights from memory takes as long as some rows do.
    let (weights, passes) = (b.mul(depth, columns), b.add(rows, 12));
    let steps = b.div(weights, 3 * i64::from(method.lanes));
    let cycles = b.mul(steps, passes);
    let scalars = [records, call.arg(1), call.scope.get(call.result), rows, columns, depth, panel_bytes];
    call.run(b, ("block_matmul", cycles, scratch), scalars, |b, task, scalars| {
        let [records, panels, result, rows, columns, depth, panel_bytes] = scalars;
        let spans = b.div(depth, SPAN as i64);
        let row_bytes = b.mul(spans, activations::record_bytes(layout) as i64);
        let kernel = Kernel { method, records, panels, result, columns, panel_bytes, row_bytes, scratch: task.scratch };
        let strip = method.vectors as i64 * i64::from(method.lanes);
        let (step, rest) = (strip.max(PANEL as i64), b.rem(rows, method.rows as i64));
        let (part, tiled) = (share(b, columns, step, task.index, task.count), b.sub(rows, rest));
        let has_tiles = b.lt(0, tiled);
        b.for_range(part.start, part.end, step, |b, start| {
            let end = b.add(start, step);
            let end = b.min(end, part.end);
            b.if_then(has_tiles, |b| b.for_range(start, end, strip, |b, column| kernel.strip(b, column, tiled)));
            b.for_range(start, end, PANEL as i64, |b, column| {
                b.for_range(tiled, rows, 1, |b, row| kernel.lone_row(b, row, column));
            });
        });
    });
    unit.call(b, Service::Release, &[call.context, records]);
}

impl<'a> Method<'a> {
    fn new(layout: &'a Layout, target: Capabilities, lanes: u8) -> Method<'a> {
        let is_signed = layout.bits() == 8 && is_direct(&target, [ByteRange::SIGNED, ACTIVATIONS]);
        // Each element of a tile has an integer sum and a float one.
        let (rows, vectors) = if works_in_halves(&target) { (4, 1) } else { (target.vector_registers * 3 / 16, 2) };
        Method { layout, target, lanes, is_signed, rows, vectors }
    }

    fn words(&self) -> usize {
        self.layout.group_length() / 4
    }

    /// The bytes of a strip's group, once it is unpacked.
    fn group_bytes(&self) -> usize {
        self.place(Part::Scale, self.vectors * (1 + usize::from(self.layout.has_minima())))
    }

    fn place(&self, part: Part, vector: usize) -> usize {
        let nth = match part {
            Part::Codes(nth) => nth,
            Part::Scale => self.words(),
            Part::Minimum => self.words() + 1,
        };
        (nth * self.vectors + vector) * 4 * usize::from(self.lanes)
    }

    fn read(&self, b: &mut Builder, block: &Block, group: &Group, part: Part) -> Operand {
        match part {
            Part::Codes(nth) => {
                let codes = block.codes(b, group, nth);
                b.prim(Prim::Xor, &[codes, word_like(b, codes, if self.is_signed { SIGN_BITS } else { 0 })])
            }
            Part::Scale => block.factor(b, &group.scale),
            Part::Minimum => block.factor(b, group.minimum.as_ref().expect("the format has minima")),
        }
    }

    fn zeros(&self, b: &mut Builder, count: usize) -> Vec<Var> {
        (0..count).map(|_| b.copy(floats(0.0, self.lanes))).collect()
    }

    /// `sum` plus the products of the pairs of codes and activations.
    fn add_exactly(&self, b: &mut Builder, sum: Operand, pairs: &[[Operand; 2]]) -> Operand {
        let range = if self.is_signed {
            ByteRange::SIGNED
        } else {
            ByteRange { least: 0, most: (1 << self.layout.bits()) - 1 }
        };
        add_products(b, &self.target, sum, pairs, [range, ACTIVATIONS])
    }

    /// Adds group `nth` of each row's record to `sums`, which go by row and then by vector.
    fn add_group(
        &self,
        b: &mut Builder,
        sums: &[Var],
        records: &[Address],
        nth: usize,
        mut read: impl FnMut(&mut Builder, Part, usize) -> Operand,
    ) {
        let (vectors, words) = (sums.len() / records.len(), self.words());
        let mut read_all = |b: &mut Builder, part| Vec::from_iter((0..vectors).map(|vector| read(b, part, vector)));
        let field = |b: &mut Builder, dtype, record: &Address, place: usize| {
            load_splat(b, dtype, self.lanes, Address { offset: record.offset + place as i32, ..*record })
        };
        let mut exact = Vec::new();
        for record in records {
            let has_zero = self.layout.zero != 0 && !self.is_signed;
            let start = if has_zero {
                field(b, DType::I32, record, TOTALS + 4 * nth)
            } else {
                Operand::Const(0i32.into(), self.lanes)
            };
            exact.extend(vec![start; vectors]);
        }
        // Narrow codes meet in 16 bits first, if they are given together.
        let together = if works_in_halves(&self.target) && self.layout.bits() < 8 && vectors == 1 { words } else { 1 };
        for first in (0..words).step_by(together) {
            let codes = Vec::from_iter((first..first + together).map(|word| read_all(b, Part::Codes(word))));
            for (record, exact) in records.iter().zip(exact.chunks_mut(vectors)) {
                let own = (first..first + together).map(|word| field(b, DType::I32, record, 4 * (nth * words + word)));
                let own = Vec::from_iter(own);
                for (vector, sum) in exact.iter_mut().enumerate() {
                    let pairs = Vec::from_iter(codes.iter().zip(&own).map(|(codes, &own)| [codes[vector], own]));
                    *sum = self.add_exactly(b, *sum, &pairs);
                }
            }
        }
        let scales = read_all(b, Part::Scale);
        for ((record, exact), sums) in records.iter().zip(exact.chunks(vectors)).zip(sums.chunks(vectors)) {
            let own = field(b, DType::F32, record, SCALE);
            for ((&exact, &scale), &sum) in exact.iter().zip(&scales).zip(sums) {
                let (exact, scale) = (to_floats(b, exact), b.mul(scale, own));
                let next = b.prim(Prim::Fma, &[exact, scale, sum.into()]);
                b.set(sum, next);
            }
        }
        if self.layout.has_minima() {
            let minima = read_all(b, Part::Minimum);
            for (record, sums) in records.iter().zip(sums.chunks(vectors)) {
                let total = field(b, DType::F32, record, TOTALS + 4 * nth);
                for (&minimum, &sum) in minima.iter().zip(sums) {
                    let next = b.prim(Prim::Fma, &[minimum, total, sum.into()]);
                    b.set(sum, next);
                }
            }
        }
    }
}

impl Kernel<'_> {
    fn panel_of(&self, b: &mut Builder, column: Operand) -> Operand {
        let panel = b.div(column, PANEL as i64);
        offset(b, self.panels, panel, self.panel_bytes)
    }

    fn result_at(&self, b: &mut Builder, row: Operand, column: Operand) -> Operand {
        let position = offset(b, column, row, self.columns);
        offset(b, self.result, position, 4)
    }

    /// One row times the panel that starts at `column`.
    fn lone_row(&self, b: &mut Builder, row: Operand, column: Operand) {
        let (method, layout, lanes) = (self.method, self.method.layout, usize::from(self.method.lanes));
        let (record_bytes, block_bytes) = (activations::record_bytes(layout), PANEL * layout.format.bytes());
        let (panel, records) = (self.panel_of(b, column), offset(b, self.records, row, self.row_bytes));
        let (end, records, sums) = (b.add(panel, self.panel_bytes), b.copy(records), method.zeros(b, PANEL / lanes));
        let (lines, each_span) = (block_bytes.div_ceil(LINE as usize), SPAN / layout.group_length());
        b.for_range(panel, end, block_bytes as i64, |b, start| {
            let blocks =
                (0..PANEL).step_by(lanes).map(|row| Block::new(b, layout, start, (row as i64).into(), method.lanes));
            let blocks = Vec::from_iter(blocks);
            for (nth, group) in layout.groups.iter().enumerate() {
                for line in nth * lines / layout.groups.len()..(nth + 1) * lines / layout.groups.len() {
                    b.emit(Stmt::PrefetchFar(at(start, LOOKAHEAD + line * LINE as usize)));
                }
                let record = [at(records, nth / each_span * record_bytes)];
                for (block, &sum) in blocks.iter().zip(&sums) {
                    method.add_group(b, &[sum], &record, nth % each_span, |b, part, _| {
                        method.read(b, block, group, part)
                    });
                }
            }
            b.advance(records, (layout.format.length() / SPAN * record_bytes) as i64);
        });
        let target = self.result_at(b, row, column);
        sums.iter().enumerate().for_each(|(nth, &sum)| b.store(at(target, 4 * lanes * nth), sum));
    }

    /// The first `rows` rows times the strip that starts at `column`. A vector beyond the last column repeats the last.
    fn strip(&self, b: &mut Builder, column: Operand, rows: Operand) {
        let (method, lanes) = (self.method, i64::from(self.method.lanes));
        let last = b.sub(self.columns, lanes);
        let column_of = |b: &mut Builder, vector: Operand| {
            let own = offset(b, column, vector, lanes);
            b.min(own, last)
        };
        b.for_range(0, method.vectors as i64, 1, |b, vector| {
            let (column, target) = (column_of(b, vector), offset(b, self.scratch, vector, 4 * lanes));
            self.unpack(b, column, target);
        });
        let columns = Vec::from_iter((0..method.vectors as i64).map(|vector| column_of(b, vector.into())));
        let final_panel = self.panel_of(b, columns[columns.len() - 1]);
        let next = b.add(final_panel, self.panel_bytes);
        let (limit, next) =
            (offset(b, next, self.panel_bytes, (method.vectors * lanes as usize).div_ceil(PANEL) as i64), b.copy(next));
        b.for_range(0, rows, method.rows as i64, |b, row| self.tile(b, row, &columns, (next, limit)));
    }

    fn unpack(&self, b: &mut Builder, column: Operand, target: Operand) {
        let (method, layout) = (self.method, self.method.layout);
        let (panel, row) = (self.panel_of(b, column), b.and(column, PANEL as i64 - i64::from(method.lanes)));
        let (end, target) = (b.add(panel, self.panel_bytes), b.copy(target));
        b.for_range(panel, end, (PANEL * layout.format.bytes()) as i64, |b, start| {
            let block = Block::new(b, layout, start, row, method.lanes);
            for (nth, group) in layout.groups.iter().enumerate() {
                let factors = [Part::Scale].into_iter().chain(layout.has_minima().then_some(Part::Minimum));
                for part in (0..method.words()).map(Part::Codes).chain(factors) {
                    let vector = method.read(b, &block, group, part);
                    b.store(at(target, nth * method.group_bytes() + method.place(part, 0)), vector);
                }
            }
            b.advance(target, (layout.groups.len() * method.group_bytes()) as i64);
        });
    }

    /// On its way it asks for some of the next strip's weights, from `next` on and up to `limit`.
    fn tile(&self, b: &mut Builder, row: Operand, columns: &[Operand], (next, limit): (Var, Operand)) {
        let (method, record_bytes) = (self.method, activations::record_bytes(self.method.layout));
        let (first, each_span) = (offset(b, self.records, row, self.row_bytes), SPAN / method.layout.group_length());
        let (end, weights) = (offset(b, first, self.row_bytes, method.rows as i64), b.copy(self.scratch));
        let sums = method.zeros(b, method.rows * method.vectors);
        b.for_range(first, end, (method.rows * record_bytes) as i64, |b, start| {
            let wanted = b.min(next, limit);
            b.emit(Stmt::PrefetchFar(at(wanted, 0)));
            b.advance(next, LINE);
            let records = Vec::from_iter((0..method.rows).map(|row| at(start, row * record_bytes)));
            for nth in 0..each_span {
                method.add_group(b, &sums, &records, nth, |b, part, vector| {
                    let dtype = if let Part::Codes(_) = part { DType::I32 } else { DType::F32 };
                    let place = nth * method.group_bytes() + method.place(part, vector);
                    b.load(Ty { dtype, lanes: method.lanes }, at(weights, place))
                });
            }
            b.advance(weights, (each_span * method.group_bytes()) as i64);
        });
        for (nth, &sum) in sums.iter().enumerate() {
            let row = b.add(row, (nth / method.vectors) as i64);
            let target = self.result_at(b, row, columns[nth % method.vectors]);
            b.store(at(target, 0), sum);
        }
    }
}
