//! The loops around the micro-kernels. A block of columns has all of `B`'s rows, and meets a few rows of `A` at a time.

use super::finish::Sums;
use super::pack::{self, Runs};
use super::tiles::{Arguments, Quads, Tiles};
use super::{Bytes, PANEL_COLUMNS, PANEL_ROW, SUM_BYTES};
use crate::cpu::dots::{self, SIGN_BITS};
use crate::cpu::nests::loops::{self, blocks};
use crate::cpu::product::Part;
use crate::cpu::unit::{LINE, clamp, divide_up, offset, round_up};
use crate::forms::lir::{Address, Builder, Operand};
use crate::ir::Scalar;
use std::ops::Range;

const MAX_COLUMNS: i64 = 512;
/// So few rows cost little to read again, so their blocks are small and each is fetched while the one before is used.
const FEW_ROWS: i64 = 256;

pub struct Blocks<'a> {
    bytes: &'a Bytes<'a>,
    pub tiles: Tiles,
    runs: Runs,
    quads: Operand,
    /// The most of each at a time.
    rows: Operand,
    columns: Operand,
    panel_stride: Operand,
    /// The bytes of a row of `A` that has been copied, unless rows are read where they lie.
    copy_bytes: Option<Operand>,
    scratch: Scratch,
    pub scratch_end: Operand,
}

struct Scratch {
    sums: Operand,
    /// What flipping `A`'s signs adds to each row of sums: the product of a row of zeros, which is copied first.
    excess: Operand,
    table: Operand,
    gaps: Operand,
    copies: Operand,
    panels: Operand,
}

impl<'a> Blocks<'a> {
    pub fn new(b: &mut Builder, bytes: &'a Bytes<'a>, start: Operand) -> Blocks<'a> {
        let (layout, target, [of_a, of_b]) = (&bytes.layout, &bytes.layout.scope.unit.target, bytes.ranges);
        let (runs, widens) = (Runs::new(b, &layout.a, &layout.depth), dots::works_in_halves(target));
        let flips = !widens && !dots::is_direct(target, bytes.ranges);
        let is_in_place = !widens && !flips && runs.has_whole_quads();
        let order = match (widens, is_in_place && !runs.outer.is_empty()) {
            (true, _) => Quads::Widened,
            (_, true) => Quads::Gapped,
            _ => Quads::Adjacent,
        };
        let ranges = [if flips { of_a.flipped() } else { of_a }, of_b];
        let mut tiles = Tiles::new(target, layout.n.as_int(), order, ranges);
        tiles.has_excess = flips;

        let (quads, is_stored) = (divide_up(b, layout.k, 4), layout.b.is_computed);
        // Packing may write a few rows too many, and copying a few bytes.
        let panel_rows = if is_stored { quads } else { b.add(quads, PANEL_COLUMNS) };
        let panel_stride = b.mul(panel_rows, PANEL_ROW);
        let reach = b.add(layout.k, PANEL_COLUMNS);
        let copy_bytes = (!is_in_place).then(|| round_up(b, reach, LINE));
        let row_bytes = b.mul(copy_bytes.unwrap_or(0.into()), 1 + i64::from(widens));

        let (cache, has_few_rows) = (target.l2_bytes as i64, b.le(layout.m, FEW_ROWS));
        let room =
            if is_stored && is_in_place { b.select(has_few_rows, cache / 16, cache / 2) } else { (cache / 2).into() };
        let (tile_bytes, all) =
            (b.mul(panel_stride, tiles.columns() / PANEL_COLUMNS), divide_up(b, layout.n, tiles.columns()));
        let fitting = b.div(room, tile_bytes);
        let widest = clamp(b, fitting, 1, MAX_COLUMNS / tiles.columns());
        let count = divide_up(b, all, widest);
        let each = divide_up(b, all, count);
        let columns = b.mul(each, tiles.columns());
        let sum_stride = b.mul(columns, 4);
        let footprint = b.add(sum_stride, row_bytes);
        let slivers = b.div(SUM_BYTES / tiles.height, footprint);
        let slivers = b.max(slivers, 1);
        let rows = b.mul(slivers, tiles.height);

        let (mut end, with_zeros, panels) = (start, b.add(rows, 1), b.div(columns, PANEL_COLUMNS));
        let mut take = |count: Operand, each: Operand| {
            let (own, bytes) = (end, b.mul(count, each));
            let bytes = round_up(b, bytes, LINE);
            end = b.add(own, bytes);
            own
        };
        let scratch = Scratch {
            sums: take(rows, sum_stride),
            excess: take(i64::from(flips).into(), sum_stride),
            table: take(rows, 8.into()),
            gaps: take(if order == Quads::Gapped { quads } else { 0.into() }, 8.into()),
            copies: take(with_zeros, row_bytes),
            panels: take(if is_stored { 0.into() } else { panels }, panel_stride),
        };
        Blocks { bytes, tiles, runs, quads, rows, columns, panel_stride, copy_bytes, scratch, scratch_end: end }
    }

    /// Fills in what is the same for all of a task.
    pub fn prepare(&self, b: &mut Builder) {
        let (layout, scratch) = (&self.bytes.layout, &self.scratch);
        if self.tiles.quads == Quads::Gapped {
            let (runs, each) = (loops::count(b, &self.runs.outer), b.div(self.runs.length, 4));
            loops::walk(b, &self.runs.outer, 0.into()..runs, &layout.origin(), |b, positions, run| {
                let (start, first) = (layout.a.moved(b, 0.into(), positions), b.mul(run, each));
                b.for_range(0, each, 1, |b, quad| {
                    let (entry, gap) = (b.add(first, quad), offset(b, start, quad, 4));
                    let entry = b.address(scratch.gaps, entry, 8);
                    b.store(entry, gap);
                });
            });
        }
        if self.tiles.has_excess {
            let zeros = Operand::Const(Scalar::from_bits(self.tiles.ty.dtype, SIGN_BITS.into()), self.tiles.ty.lanes);
            b.for_range(0, layout.k, self.tiles.ty.size() as i64, |b, along| {
                let place = b.address(scratch.copies, along, 1);
                b.store(place, zeros);
            });
        }
    }

    pub fn emit(&self, b: &mut Builder, part: &Part) {
        let (Blocks { bytes, tiles, scratch, .. }, layout) = (self, &self.bytes.layout);
        blocks(b, part.columns.clone(), self.columns, |b, columns| {
            let block = self.block(b, part, columns.clone());
            if tiles.has_excess {
                let mut plain = *tiles;
                plain.has_excess = false;
                b.store(Address::new(scratch.table, 0), scratch.copies);
                plain.call(b, layout.scope.unit, Arguments { sums: scratch.excess, ..block });
            }
            blocks(b, part.rows.clone(), self.rows, |b, rows| {
                self.list_rows(b, part, rows.clone());
                let (count, earlier_rows) = (b.sub(rows.end, rows.start), b.sub(rows.start, part.rows.start));
                tiles.call(b, layout.scope.unit, Arguments { rows: count, earlier_rows, ..block });
                let rows = offset(b, rows.start, part.batch, layout.m)..offset(b, rows.end, part.batch, layout.m);
                let sums = Sums { address: scratch.sums, stride: block.sum_stride, rows, columns };
                sums.finish(b, bytes, layout.column_axis);
            });
        });
    }

    /// The arguments for one row against these columns, which are packed here unless they lie in panels.
    fn block(&self, b: &mut Builder, part: &Part, columns: Range<Operand>) -> Arguments {
        let (&Blocks { panel_stride, quads, ref scratch, .. }, layout) = (self, &self.bytes.layout);
        let width = b.sub(columns.end, columns.start);
        let panels = divide_up(b, width, PANEL_COLUMNS);
        let (first_panel, ahead) = if layout.b.is_computed {
            let (stored, skipped) = (layout.scope.get(layout.b.nest.reads()[0].1), b.div(columns.start, PANEL_COLUMNS));
            let (has_next, bytes) = (b.lt(columns.end, part.columns.end), b.mul(panels, panel_stride));
            (offset(b, stored, skipped, panel_stride), b.select(has_next, bytes, 0))
        } else {
            pack::panels(b, layout, &part.matrices, columns, scratch.panels, panel_stride);
            (scratch.panels, 0.into())
        };
        Arguments {
            table: scratch.table,
            rows: 1.into(),
            gaps: self.copy_bytes.unwrap_or(scratch.gaps),
            quads,
            first_panel,
            panels,
            panel_stride,
            sums: scratch.sums,
            sum_stride: b.mul(self.columns, 4),
            excess: scratch.excess,
            ahead,
            earlier_rows: 0.into(),
        }
    }

    /// Fills the table with the addresses of these rows, or of copies of them.
    fn list_rows(&self, b: &mut Builder, part: &Part, rows: Range<Operand>) {
        let (layout, scratch, first) = (&self.bytes.layout, &self.scratch, rows.start);
        let widens = self.tiles.quads == Quads::Widened;
        loops::walk(b, &layout.rows, rows, &layout.origin(), |b, positions, row| {
            let (mut address, nth) = (layout.a.moved(b, part.matrices.a, positions), b.sub(row, first));
            if let Some(bytes) = self.copy_bytes {
                let (slot, stride) = (b.add(nth, 1), b.mul(bytes, 1 + i64::from(widens)));
                let copy = offset(b, scratch.copies, slot, stride);
                self.runs.copy(b, layout, address, copy, self.tiles.has_excess);
                if widens {
                    pack::widen(b, self.tiles.ty, self.tiles.ranges[0], copy, layout.k, bytes);
                }
                address = copy;
            }
            let entry = b.address(scratch.table, nth, 8);
            b.store(entry, address);
        });
    }
}
