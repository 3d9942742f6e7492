//! The micro-kernel: one chain of FMAs for each element of a row of register tiles.

use super::epilogue::Epilogue;
use super::layout::Tile;
use super::lookahead::Lookahead;
use crate::cpu::capture::Capture;
use crate::cpu::unit::{LINE, Scope, offset};
use crate::cpu::vectors::{load_part, store_part};
use crate::forms::lir::{Address, Builder, Expr, Operand, Stmt, Ty, Var};
use crate::ir::{DType, Panels, Scalar};
use crate::numerics::Prim;

/// The elements that a packed sliver of `A` has for each step along `K`.
pub const SLIVER_WIDTH: i64 = 8;
const UNROLLED_FMAS: i64 = 48;
const MIN_UNROLLED_DEPTH: i64 = 16;

/// How the kernel finds the elements of `A`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    /// A table has the address of each row, whose elements are adjacent.
    Dense,
    /// The same, and a second table has each element's offset in its row.
    Gapped,
    /// They are in a sliver, with the rows side by side.
    Packed,
}

#[derive(Clone, Copy)]
pub struct Micro {
    pub tile: Tile,
    pub rows: Rows,
    /// The argument of that name, if it is known.
    pub b_stride: Option<i64>,
    /// The bytes from one stored panel to the next, if a tile spans several such and not one packed panel.
    pub stored: Option<i64>,
    /// Whether only some lanes of each row's last vector exist in `C`.
    pub is_ragged: bool,
    /// Whether the other lanes may be missing from `B` too.
    pub is_b_ragged: bool,
    pub lookaheads: usize,
    /// The whole product's `K`, if it is known.
    pub k: Option<i64>,
}

macro_rules! arguments {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy)]
        pub struct Arguments {
            $($(#[$doc])* pub $name: Operand,)*
        }

        impl Arguments {
            fn list(self) -> Vec<Operand> {
                vec![$(self.$name),*]
            }

            fn from_fn(mut next: impl FnMut() -> Operand) -> Arguments {
                Arguments { $($name: next()),* }
            }
        }
    };
}
pub(super) use arguments;

arguments! {
    /// The table of rows, or the sliver.
    a,
    /// Where the chain starts: an offset in dense rows, or an address in the table of offsets.
    start,
    depth,
    b,
    /// Bytes from one row of `B` to the next.
    b_stride,
    c,
    panels,
    panel_stride,
    /// Bytes from one row of `C` to the next.
    c_stride,
    /// How many of the tile's rows exist. The others are stored to the place of the last, before it is.
    height,
    /// Not 0 if `C` holds the sum of earlier chains.
    adds,
    last_lanes,
    /// For an epilogue: the tile's row in the whole batch, or -1 before the last chain, and the first tile's column.
    row,
    column,
    /// The address of the first lookahead, and the steps along `K` from one burst to the next.
    lookaheads,
    pace,
}

/// A vector of sums, its address in `C`, and its number of lanes if it is ragged.
pub type Place = (Var, Address, Option<Operand>);

/// `sum + a * b`, with one rounding for floats.
pub fn multiply_add(b: &mut Builder, x: Operand, y: Operand, sum: Operand) -> Operand {
    if b.ty(sum).dtype.is_float() { b.prim(Prim::Fma, &[x, y, sum]) } else { offset(b, sum, x, y) }
}

impl Micro {
    pub fn call(self, b: &mut Builder, scope: &Scope, epilogue: Option<Epilogue>, arguments: Arguments) {
        let name = format!("tile_{}x{}_{}", self.tile.rows, self.tile.columns(), self.tile.ty.dtype);
        let mut capture = Capture::new(Builder::new(name, &vec![DType::I64; 1 + arguments.list().len()], None));
        let inner_scope = capture.scope(b, scope, epilogue.iter().flat_map(|epilogue| epilogue.nest.values()));
        let (environment, mut inner) = (capture.environment(b), capture.inner);
        let mut nth = 0;
        let parameters = Arguments::from_fn(|| {
            nth += 1;
            inner.param(nth).into()
        });
        self.emit(&mut inner, &inner_scope, epilogue, parameters);
        inner.emit(Stmt::Return(None));
        b.call(scope.unit.share(inner.finish()), &[&[environment], &arguments.list()[..]].concat(), None);
    }

    fn emit(self, b: &mut Builder, scope: &Scope, epilogue: Option<Epilogue>, args: Arguments) {
        let (tile, last_row) = (self.tile, b.sub(args.height, 1));
        let rows: Vec<_> = (0..tile.rows).map(|row| if row == 0 { 0.into() } else { b.min(last_row, row) }).collect();
        let c_rows: Vec<_> = rows.iter().map(|&row| b.mul(row, args.c_stride)).collect();
        let read_table = |&row: &Operand| {
            let entry = b.address(args.a, row, 8);
            let address = b.load(Ty::I64, entry);
            if self.rows == Rows::Dense { b.add(address, args.start) } else { address }
        };
        let a_rows: Vec<_> = if self.rows == Rows::Packed { Vec::new() } else { rows.iter().map(read_table).collect() };
        b.for_range(0, args.panels, 1, |b, panel| {
            let c = offset(b, args.c, panel, tile.row_bytes());
            for &row in &c_rows {
                let row = b.add(c, row);
                (0..tile.row_bytes()).step_by(LINE as usize).for_each(|line| {
                    b.emit(Stmt::Prefetch(Address::new(row, (line + LINE).min(tile.row_bytes()) as i32 - 1)))
                });
            }
            let zero = Operand::Const(Scalar::int(tile.ty.dtype, 0), tile.ty.lanes);
            let sums: Vec<Vec<Var>> =
                (0..tile.rows).map(|_| (0..tile.vectors).map(|_| b.copy(zero)).collect()).collect();
            let (column, panel) =
                (offset(b, args.column, panel, tile.columns()), offset(b, args.b, panel, args.panel_stride));
            self.chain(b, &args, &a_rows, panel, &sums);
            // Every load comes before any store, since rows beyond the height share a place.
            let places = self.places(b, &args, c, &c_rows, &sums);
            let adds = b.ne(args.adds, 0);
            b.if_then(adds, |b| {
                for &(sum, address, count) in &places {
                    let earlier = load_part(b, tile.ty, address, count);
                    b.advance(sum, earlier);
                }
            });
            let store = |b: &mut Builder| {
                places.iter().rev().for_each(|&(sum, address, count)| store_part(b, address, sum.into(), count))
            };
            let Some(epilogue) = epilogue else { return store(b) };
            let is_unfinished = b.lt(args.row, 0);
            b.if_else(is_unfinished, store, |b| {
                // An epilogue may read what it overwrites, so no row is finished twice.
                for (row, places) in (0..).zip(places.chunks(tile.vectors as usize)) {
                    let exists = if row == 0 { Operand::Const(true.into(), 1) } else { b.lt(row, args.height) };
                    b.if_then(exists, |b| {
                        let row = b.add(args.row, row);
                        epilogue.store(b, scope, row, column, places);
                    });
                }
            });
        });
    }

    fn chain(self, b: &mut Builder, args: &Arguments, a_rows: &[Operand], panel: Operand, sums: &[Vec<Var>]) {
        let size = self.tile.size();
        let (first, step) = match self.rows {
            Rows::Dense => (0.into(), size),
            Rows::Gapped => (args.start, 8),
            Rows::Packed => (args.a, SLIVER_WIDTH * size),
        };
        let (cursor, panel) = (b.copy(first), b.copy(panel));
        let end = offset(b, first, args.depth, step);
        let last_lanes = self.is_b_ragged.then_some(args.last_lanes);
        let steps_until = |b: &mut Builder, stop: Operand, count: i64| {
            b.repeat(|b| {
                let is_left = b.ne(cursor, stop);
                b.break_unless(is_left);
                for nth in 0..count {
                    let columns = self.row_of_b(b, panel, nth * self.b_stride.unwrap_or(0), last_lanes);
                    if self.b_stride.is_none() {
                        b.advance(panel, args.b_stride);
                    }
                    self.step(b, a_rows, (cursor, nth * step), &columns, sums);
                    // Without it LLVM would start the next step's loads early, and spill the sums.
                    if nth + 1 < count {
                        b.emit(Stmt::Barrier(sums.iter().flatten().map(|&sum| sum.into()).collect()));
                    }
                }
                b.advance(cursor, count * step);
                b.advance(panel, count * self.b_stride.unwrap_or(0));
            });
        };
        let unrolled = self.unrolled();
        let (whole, pace) = (b.and(args.depth, -unrolled), b.and(args.pace, -unrolled));
        let whole_end = offset(b, first, whole, step);
        if self.lookaheads == 0 {
            steps_until(b, whole_end, unrolled);
        } else {
            b.repeat(|b| {
                (0..self.lookaheads).for_each(|nth| Lookahead::nth(b, args.lookaheads, nth).burst(b));
                let stop = offset(b, cursor, pace, step);
                let stop = b.min(stop, whole_end);
                steps_until(b, stop, unrolled);
                let is_left = b.ne(cursor, whole_end);
                b.break_unless(is_left);
            });
        }
        if self.k.is_none_or(|k| k % unrolled != 0) {
            steps_until(b, end, 1);
        }
    }

    /// The steps in a turn of the loop. Its own instructions take slots from the FMAs when two threads share a core.
    fn unrolled(self) -> i64 {
        let most = UNROLLED_FMAS / (self.tile.rows * self.tile.vectors);
        if self.k.is_some_and(|k| k < MIN_UNROLLED_DEPTH) || !self.tile.ty.dtype.is_float() {
            1
        } else {
            1 << most.clamp(1, 8).ilog2()
        }
    }

    fn row_of_b(self, b: &mut Builder, panel: Var, distance: i64, last_lanes: Option<Operand>) -> Vec<Operand> {
        let Tile { ty, vectors, .. } = self.tile;
        let load = |nth| {
            let (column, width) = (nth * self.tile.lanes(), Panels::WIDTH as i64);
            let panel_bytes = self.stored.unwrap_or(width * self.tile.size());
            let along = column / width * panel_bytes + column % width * self.tile.size();
            let address = Address::new(panel, (distance + along) as i32);
            load_part(b, ty, address, last_lanes.filter(|_| nth + 1 == vectors))
        };
        (0..vectors).map(load).collect()
    }

    /// `cursor` comes with a distance in bytes.
    fn step(self, b: &mut Builder, a_rows: &[Operand], cursor: (Var, i64), columns: &[Operand], sums: &[Vec<Var>]) {
        let ty = self.tile.ty;
        let at = |(base, distance): (Var, i64), more: i64| Address::new(base, (distance + more) as i32);
        let gap = (self.rows == Rows::Gapped).then(|| b.load(Ty::I64, at(cursor, 0)));
        for (row, sums) in sums.iter().enumerate() {
            let address = match (self.rows, gap) {
                (Rows::Packed, _) => at(cursor, row as i64 * self.tile.size()),
                (_, Some(gap)) => b.address(a_rows[row], gap, 1),
                _ => Address { offset: cursor.1 as i32, ..b.address(a_rows[row], cursor.0.into(), 1) },
            };
            let element = b.value(ty, Expr::LoadSplat(address));
            for (&sum, &column) in sums.iter().zip(columns) {
                let next = multiply_add(b, element, column, sum.into());
                b.set(sum, next);
            }
        }
    }

    fn places(
        self,
        b: &mut Builder,
        args: &Arguments,
        c: Operand,
        c_rows: &[Operand],
        sums: &[Vec<Var>],
    ) -> Vec<Place> {
        let mut places = Vec::new();
        for (&row, sums) in c_rows.iter().zip(sums) {
            let row = b.add(c, row);
            let count = |nth: usize| (self.is_ragged && nth + 1 == sums.len()).then_some(args.last_lanes);
            let address = |nth: usize| Address::new(row, (nth * self.tile.ty.size()) as i32);
            places.extend(sums.iter().enumerate().map(|(nth, &sum)| (sum, address(nth), count(nth))));
        }
        places
    }
}
