//! Nests whose rows have at most 16 elements. Their vectors go across the rows, of which a patch is first turned.

use super::loops::{self, Loop};
use super::row::{self, Line, Row};
use super::{Sweep, origin};
use crate::cpu::maths::Maths;
use crate::cpu::unit::{LINE, Scope, aligned_stack, offset};
use crate::cpu::vectors::{load_part, store_part, transposed};
use crate::forms::lir::{Address, Builder, Operand, Stmt, Ty};
use crate::forms::plan::Nest;
use crate::forms::structured::{Kind, NodeId, Order};
use crate::ir::Reduction;
use crate::numerics;
use std::ops::{Range, RangeInclusive};

/// Up to here each element of a row has an accumulator to itself, whatever its type.
const LENGTHS: RangeInclusive<i64> = 2..=16;
const PATCH_ROWS: i64 = 64;
/// Rows are read in bursts, with arithmetic between, so memory is asked for those so far ahead, if they lie close.
const FETCHED_ROWS: i64 = 4 * PATCH_ROWS;
const MAX_FETCHED_STRIDE: i64 = 2 * LINE;
/// Each has a patch on the stack.
const MAX_TURNED_LOADS: usize = 4;

pub struct Short<'a> {
    scope: &'a Scope<'a>,
    nest: &'a Nest,
    /// The short axis and its extent.
    across: usize,
    length: i64,
    down: usize,
    lanes: u8,
    turned: Vec<NodeId>,
}

/// Element `j` of each of some rows lies in its line `j`.
#[derive(Clone, Copy)]
struct Patch {
    address: Operand,
    ty: Ty,
}

impl Patch {
    fn line_bytes(self) -> i64 {
        PATCH_ROWS * self.ty.dtype.size() as i64
    }

    fn at(self, b: &mut Builder, line: i64, row: Operand) -> Address {
        let address = b.address(self.address, row, self.ty.dtype.size());
        Address { offset: address.offset + (line * self.line_bytes()) as i32, ..address }
    }
}

impl<'a> Short<'a> {
    /// If this is the quicker way through the sweep.
    pub fn new(b: &mut Builder, scope: &'a Scope<'a>, nest: &'a Nest, sweep: &Sweep) -> Option<Short<'a>> {
        let &Loop { axis: down, extent: rows } = sweep.outer.last()?;
        let length = match nest.kind {
            Kind::Reduce(_, Order::AlongRow, _) => nest.known_count(nest.rank)?,
            Kind::Map(_) if nest.more.is_empty() && sweep.columns.start.as_int() == Some(0) => {
                sweep.columns.end.as_int()?
            }
            _ => return None,
        };
        let (across, lanes) = (nest.vector_axis()?, row::lanes(scope, nest, Some(down)));
        if !LENGTHS.contains(&length) || rows.as_int().is_some_and(|rows| rows < 2 * i64::from(lanes)) {
            return None;
        }
        let mut is_dense_along = |load: NodeId, axis: usize| {
            let mut row = Row::new(scope, nest, &origin(nest), Some(axis), lanes);
            let address = row.address(b, load);
            row.is_dense(load, address)
        };
        let (dependence, mut turned) = (nest.dependence(), Vec::new());
        for (load, ..) in nest.reads().into_iter().filter(|(load, ..)| dependence[load.index()] & 1 << down != 0) {
            (nest.is_affine_load(load) && load != nest.place).then_some(())?;
            if !is_dense_along(load, down) {
                is_dense_along(load, across).then(|| turned.push(load))?;
            }
        }
        let short = Short { scope, nest, across, length, down, lanes, turned };
        let is_storable = nest.reduces_along_rows() || is_dense_along(nest.place, across);
        (is_storable && short.turned.len() <= MAX_TURNED_LOADS && short.is_quicker()).then_some(short)
    }

    /// By a rough count of instructions for a vector of rows.
    fn is_quicker(&self) -> bool {
        let (nest, lanes) = (self.nest, i64::from(self.lanes));
        let own_lanes = row::lanes(self.scope, nest, Some(self.across));
        let (body, levels) = ((nest.arithmetic() + nest.reads().len()) as i64 + 1, i64::from(own_lanes.ilog2()));
        let vectors = |lanes: u8| (self.length as u64).div_ceil(lanes.into()) as i64;
        let (fold, turns) = match nest.kind {
            Kind::Reduce(Reduction::Max | Reduction::Min, ..) => (8 * levels + 12, self.turned.len()),
            Kind::Reduce(..) => (3 * levels + 8, self.turned.len()),
            _ => (4, self.turned.len() + 1),
        };
        let turn = vectors(self.lanes) * lanes * 2 + self.length * (i64::from(self.lanes.ilog2()) + 1);
        self.length * (body + 1) + turns as i64 * turn < lanes * (vectors(own_lanes) * body + fold)
    }

    fn row(&self, positions: &[Operand], along: usize) -> Row<'a> {
        Row::new(self.scope, self.nest, positions, Some(along), self.lanes)
    }

    pub fn emit(&self, b: &mut Builder, sweep: Sweep) {
        let mut patch = |node: NodeId| {
            let ty = Ty { dtype: self.nest.body.dtype(node), lanes: self.lanes };
            Patch { address: aligned_stack(b, self.length * PATCH_ROWS * ty.dtype.size() as i64), ty }
        };
        let (patches, root): (Vec<_>, _) =
            (self.turned.iter().map(|&load| patch(load)).collect(), self.nest.roots()[0]);
        let ready = self.turned.iter().position(|&load| load == root).map(|nth| patches[nth]);
        let values = ready.unwrap_or_else(|| patch(root));
        loops::runs(b, &sweep.outer, sweep.rows, &sweep.origin, |b, positions, _, count| {
            let end = b.add(positions[self.down], count);
            loops::blocks(b, positions[self.down]..end, PATCH_ROWS.into(), |b, rows| {
                // From here on, a patch is addressed by the rows' own numbers.
                let moved = |b: &mut Builder, patch: Patch| Patch {
                    address: offset(b, patch.address, rows.start, -(patch.ty.dtype.size() as i64)),
                    ..patch
                };
                let (patches, values): (Vec<_>, _) =
                    (patches.iter().map(|&it| moved(b, it)).collect(), moved(b, values));
                for (&load, &patch) in self.turned.iter().zip(&patches) {
                    let source = self.row(positions, self.down).address(b, load);
                    self.turn_in(b, source, patch, rows.clone());
                }
                if ready.is_none() {
                    self.evaluate(b, positions, &patches, values, rows.clone());
                }
                match self.nest.kind {
                    Kind::Reduce(reduction, ..) => self.reduce(b, positions, reduction, values, rows),
                    _ => self.turn_out(b, positions, values, rows),
                }
            });
        });
    }

    /// The columns of each square, with their number unless they fill a vector.
    fn squares(&self) -> impl Iterator<Item = (Range<i64>, Option<Operand>)> {
        let lanes = i64::from(self.lanes);
        (0..self.length).step_by(lanes as usize).map(move |first| {
            let width = (self.length - first).min(lanes);
            (first..first + width, (width < lanes).then_some(width.into()))
        })
    }

    /// Where the rows of a vector start. Those beyond the `count` repeat the last.
    fn starts(&self, b: &mut Builder, line: Line, first: Operand, count: Option<Operand>) -> Vec<Address> {
        let (top, last) = (offset(b, line.origin, first, line.slope), count.map(|count| b.sub(count, 1)));
        let start = |lane: i64| {
            let lane = last.map_or(lane.into(), |last| b.min(last, lane));
            let distance = b.mul(lane, line.slope);
            b.address(top, distance, 1)
        };
        (0..self.lanes.into()).map(start).collect()
    }

    fn turn_in(&self, b: &mut Builder, source: Line, patch: Patch, rows: Range<Operand>) {
        loops::vectors(b, rows, self.lanes, |b, first, count| {
            let starts = self.starts(b, source, first, count);
            if let Some(stride @ 1..=MAX_FETCHED_STRIDE) = source.slope.as_int().filter(|_| count.is_none()) {
                for line in (0..stride * i64::from(self.lanes)).step_by(LINE as usize) {
                    let offset = starts[0].offset + (FETCHED_ROWS * stride + line) as i32;
                    b.emit(Stmt::Prefetch(Address { offset, ..starts[0] }));
                }
            }
            for (columns, width) in self.squares() {
                let square = starts.iter().map(|&row| load_part(b, patch.ty, column(row, patch, columns.start), width));
                let square = square.collect();
                for (line, vector) in columns.zip(transposed(b, square)) {
                    let address = patch.at(b, line, first);
                    b.store(address, vector);
                }
            }
        });
    }

    fn evaluate(&self, b: &mut Builder, positions: &[Operand], patches: &[Patch], values: Patch, rows: Range<Operand>) {
        b.for_range(0, self.length, 1, |b, line| {
            let mut positions = positions.to_vec();
            positions[self.across] = line;
            let mut row = self.row(&positions, self.down);
            for (&load, patch) in self.turned.iter().zip(patches) {
                row.redirect(load, offset(b, patch.address, line, patch.line_bytes()));
            }
            let (row, to) = (row.ready(b), offset(b, values.address, line, values.line_bytes()));
            loops::vectors(b, rows, self.lanes, |b, first, count| {
                let (value, address) = (row.value(b, first, count), b.address(to, first, values.ty.dtype.size()));
                b.store(address, value);
            });
        });
    }

    fn lines(&self, b: &mut Builder, values: Patch, lines: Range<i64>, first: Operand) -> Vec<Operand> {
        let load = |line| {
            let address = values.at(b, line, first);
            b.load(values.ty, address)
        };
        lines.map(load).collect()
    }

    /// The fold of [`numerics::order::along_row`]. Of all its identities only one can show, in the sign of a zero.
    fn reduce(
        &self,
        b: &mut Builder,
        positions: &[Operand],
        reduction: Reduction,
        values: Patch,
        rows: Range<Operand>,
    ) {
        let mut output = self.row(positions, self.down);
        let (place, identity) = (output.address(b, self.nest.place), numerics::identity(reduction, values.ty.dtype));
        loops::vectors(b, rows, self.lanes, |b, first, count| {
            let mut terms = self.lines(b, values, 0..self.length, first);
            let maths = &mut Maths { b, unit: self.scope.unit, lanes: self.lanes };
            while terms.len() > 1 {
                for (nth, upper) in terms.split_off(terms.len().next_power_of_two() / 2).into_iter().enumerate() {
                    terms[nth] = numerics::combine(maths, reduction, terms[nth], upper);
                }
            }
            if reduction == Reduction::Sum {
                terms[0] = numerics::combine(maths, reduction, terms[0], Operand::Const(identity, self.lanes));
            }
            output.store(b, place, first, count, terms[0]);
        });
    }

    fn turn_out(&self, b: &mut Builder, positions: &[Operand], values: Patch, rows: Range<Operand>) {
        let place = self.row(positions, self.down).address(b, self.nest.place);
        loops::vectors(b, rows, self.lanes, |b, first, count| {
            let starts = self.starts(b, place, first, count);
            for (columns, width) in self.squares() {
                let mut square = self.lines(b, values, columns.clone(), first);
                square.resize(self.lanes.into(), square[0]);
                // Backwards, so that the last row overwrites what repeats it.
                for (&row, vector) in starts.iter().zip(transposed(b, square)).rev() {
                    store_part(b, column(row, values, columns.start), vector, width);
                }
            }
        });
    }
}

fn column(row: Address, patch: Patch, nth: i64) -> Address {
    Address { offset: row.offset.wrapping_add(nth as i32 * patch.ty.dtype.size() as i32), ..row }
}
