//! The micro-kernel: one chain of FMAs for each element of a row of register tiles.

use super::layout::Tile;
use crate::ir::{DType, Scalar};
use crate::kernels::unit::{LINE, Unit, offset};
use crate::kernels::vectors::{load_part, store_part};
use crate::lir::{Address, Builder, Expr, FuncRef, Operand, Stmt, Ty, Var};
use crate::numerics::Prim;

/// Steps along `K` in one turn of the loop.
const UNROLL: i64 = 4;
/// The elements that a packed sliver of `A` has for each step along `K`.
pub const SLIVER_WIDTH: i64 = 8;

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
    /// Bytes from one row of `B` to the next.
    pub b_stride: i64,
    /// Whether only some lanes of each row's last vector exist in `C`.
    pub is_ragged: bool,
}

#[derive(Clone, Copy)]
pub struct Arguments {
    /// The table of rows, or the sliver.
    pub a: Operand,
    /// Where the chain starts: an offset in dense rows, or an address in the table of offsets.
    pub start: Operand,
    pub depth: Operand,
    pub b: Operand,
    pub c: Operand,
    pub panels: Operand,
    pub panel_stride: Operand,
    /// Bytes from one row of `C` to the next.
    pub c_stride: Operand,
    /// How many of the tile's rows exist. The others repeat the last, and store the same bits to the same place.
    pub height: Operand,
    /// Not 0 if `C` holds the sum of earlier chains.
    pub adds: Operand,
    pub last_lanes: Operand,
}

impl Arguments {
    pub fn list(self) -> Vec<Operand> {
        let Arguments { a, start, depth, b, c, panels, panel_stride, c_stride, height, adds, last_lanes } = self;
        vec![a, start, depth, b, c, panels, panel_stride, c_stride, height, adds, last_lanes]
    }
}

/// `sum + a * b`, with one rounding for floats.
pub fn multiply_add(b: &mut Builder, x: Operand, y: Operand, sum: Operand) -> Operand {
    if b.ty(sum).dtype.is_float() { b.prim(Prim::Fma, &[x, y, sum]) } else { offset(b, sum, x, y) }
}

impl Micro {
    pub fn function(self, unit: &Unit) -> FuncRef {
        let name = format!("tile_{}x{}_{}", self.tile.rows, self.tile.columns(), self.tile.ty.dtype);
        let mut builder = Builder::new(name, &[DType::I64; 11], None);
        let [a, start, depth, b, c, panels, panel_stride, c_stride, height, adds, last_lanes] =
            std::array::from_fn(|nth| builder.param(nth).into());
        self.emit(
            &mut builder,
            Arguments { a, start, depth, b, c, panels, panel_stride, c_stride, height, adds, last_lanes },
        );
        builder.emit(Stmt::Return(None));
        unit.share(builder.finish())
    }

    fn emit(self, b: &mut Builder, args: Arguments) {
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
            let panel = offset(b, args.b, panel, args.panel_stride);
            self.chain(b, &args, &a_rows, panel, &sums);
            self.store(b, &args, c, &c_rows, &sums);
        });
    }

    fn chain(self, b: &mut Builder, args: &Arguments, a_rows: &[Operand], panel: Operand, sums: &[Vec<Var>]) {
        let (ty, size) = (self.tile.ty, self.tile.size());
        let (first, step) = match self.rows {
            Rows::Dense => (0.into(), size),
            Rows::Gapped => (args.start, 8),
            Rows::Packed => (args.a, SLIVER_WIDTH * size),
        };
        let (cursor, panel) = (b.copy(first), b.copy(panel));
        let unrolled = b.and(args.depth, -UNROLL);
        for (steps, count) in [(UNROLL, unrolled), (1, args.depth)] {
            let end = offset(b, first, count, step);
            b.repeat(|b| {
                let is_left = b.ne(cursor, end);
                b.break_unless(is_left);
                for ahead in 0..steps {
                    let (along, ahead_in_b) = ((ahead * step) as i32, ahead * self.b_stride);
                    let columns: Vec<_> = (0..self.tile.vectors)
                        .map(|nth| b.load(ty, Address::new(panel, (ahead_in_b + nth * ty.size() as i64) as i32)))
                        .collect();
                    let gap = (self.rows == Rows::Gapped).then(|| b.load(Ty::I64, Address::new(cursor, along)));
                    for (row, sums) in sums.iter().enumerate() {
                        let address = match gap {
                            Some(gap) => b.address(a_rows[row], gap, 1),
                            None if self.rows == Rows::Dense => {
                                Address { base: a_rows[row], index: Some((cursor, 1)), offset: along }
                            }
                            None => Address::new(cursor, along + row as i32 * size as i32),
                        };
                        let element = b.value(ty, Expr::LoadSplat(address));
                        for (&sum, &column) in sums.iter().zip(&columns) {
                            let next = multiply_add(b, element, column, sum.into());
                            b.set(sum, next);
                        }
                    }
                }
                b.advance(cursor, steps * step);
                b.advance(panel, steps * self.b_stride);
            });
        }
    }

    /// Every load comes before any store, since a repeated row must not be added to itself.
    fn store(self, b: &mut Builder, args: &Arguments, c: Operand, c_rows: &[Operand], sums: &[Vec<Var>]) {
        let ty = self.tile.ty;
        let mut places = Vec::new();
        for (&row, sums) in c_rows.iter().zip(sums) {
            let row = b.add(c, row);
            let count = |nth: usize| (self.is_ragged && nth + 1 == sums.len()).then_some(args.last_lanes);
            places.extend(
                sums.iter()
                    .enumerate()
                    .map(|(nth, &sum)| (sum, Address::new(row, (nth * ty.size()) as i32), count(nth))),
            );
        }
        let adds = b.ne(args.adds, 0);
        b.if_then(adds, |b| {
            for &(sum, address, count) in &places {
                let earlier = load_part(b, ty, address, count);
                b.advance(sum, earlier);
            }
        });
        places.into_iter().for_each(|(sum, address, count)| store_part(b, address, sum.into(), count));
    }
}
