//! The micro-kernels. They know no shape and no epilogue, so all products of bytes share them.

use super::{PANEL_COLUMNS, PANEL_ROW};
use crate::cpu::dots::{self, ByteRange};
use crate::cpu::product::micro::arguments;
use crate::cpu::unit::{Unit, offset};
use crate::forms::lir::{Address, Builder, Expr, Operand, Stmt, Ty, Var};
use crate::ir::{DType, Scalar};
use crate::target::Capabilities;

/// The heights of the tiles that take the rows which full ones leave.
const LOW_TILES: [i64; 3] = [4, 2, 1];

/// How a row of `A` lies behind its address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quads {
    Adjacent,
    /// At the offsets in a table.
    Gapped,
    /// As two rows of [`dots::widened`] halves.
    Widened,
}

arguments! {
    /// The table with the address of each row, and their number.
    table,
    rows,
    /// The table of offsets, or the distance between the two widened rows.
    gaps,
    quads,
    /// The first panel of `B`, the number of them, and the bytes from one to the next.
    first_panel,
    panels,
    panel_stride,
    sums,
    sum_stride,
    /// A row that is taken from each row of sums, if there is one.
    excess,
    /// Bytes from `B` to the panels that will be needed next, and how many rows have met `B` already.
    ahead,
    earlier_rows,
}

#[derive(Clone, Copy)]
pub struct Tiles {
    pub height: i64,
    /// Side by side in a full tile.
    panels: i64,
    /// Those of the last tile in a row, if that is known.
    last_panels: Option<i64>,
    /// Whether there may be any full one.
    is_wide: bool,
    pub ty: Ty,
    pub quads: Quads,
    pub ranges: [ByteRange; 2],
    pub has_excess: bool,
}

impl Tiles {
    /// Three quarters of the registers hold sums.
    pub fn new(target: &Capabilities, columns: Option<i64>, quads: Quads, ranges: [ByteRange; 2]) -> Tiles {
        let ty = Ty { dtype: DType::I32, lanes: (target.vector_bytes / 4) as u8 };
        let fitting = (target.vector_registers * target.vector_bytes / 8) as i64 / PANEL_ROW;
        let panels = fitting.max(1);
        let all = columns.map(|columns| (columns as u64).div_ceil(PANEL_COLUMNS as u64) as i64);
        let height = match fitting {
            0 => 2,
            _ if all.is_some_and(|all| 2 * all <= panels) => 8,
            _ => 6,
        };
        let last_panels = if panels == 1 { Some(0) } else { all.map(|all| all % panels) };
        let is_wide = all.is_none_or(|all| all >= panels);
        Tiles { height, panels, last_panels, is_wide, ty, quads, ranges, has_excess: false }
    }

    pub fn columns(self) -> i64 {
        self.panels * PANEL_COLUMNS
    }

    /// Multiplies some rows by some panels.
    pub fn call(self, b: &mut Builder, unit: &Unit, arguments: Arguments) {
        call(b, unit, "byte_tiles".into(), arguments, |b, args| {
            let row = b.copy(0);
            for height in [self.height].into_iter().chain(LOW_TILES.into_iter().filter(|&low| low < self.height)) {
                b.repeat(|b| {
                    let end = b.add(row, height);
                    let fits = b.le(end, args.rows);
                    b.break_unless(fits);
                    self.sliver(b, unit, height, row.into(), args);
                    b.set(row, end);
                });
            }
        });
    }

    fn sliver(self, b: &mut Builder, unit: &Unit, height: i64, row: Operand, args: Arguments) {
        // Each of the first slivers fetches one panel for each tile of the next block.
        let earlier = b.add(args.earlier_rows, row);
        let nth = b.div(earlier, self.height);
        let fetches = [b.lt(nth, self.panels), b.ne(args.ahead, 0)];
        let (fetches, ahead) = (b.all(fetches), offset(b, args.ahead, nth, args.panel_stride));
        let args = Arguments {
            table: offset(b, args.table, row, 8),
            sums: offset(b, args.sums, row, args.sum_stride),
            ahead: b.select(fetches, ahead, 0),
            ..args
        };
        let tiles = |b: &mut Builder, panels: i64, args: Arguments| {
            let name = format!("byte_tile_{height}x{}", panels * PANEL_COLUMNS);
            call(b, unit, name, args, |b, args| self.row_of_tiles(b, &unit.target, [height, panels], args));
        };
        let whole = b.and(args.panels, -self.panels);
        if self.is_wide {
            tiles(b, self.panels, Arguments { panels: whole, ..args });
        }
        if self.last_panels != Some(0) {
            let rest = Arguments {
                first_panel: offset(b, args.first_panel, whole, args.panel_stride),
                panels: b.sub(args.panels, whole),
                sums: offset(b, args.sums, whole, PANEL_ROW),
                excess: offset(b, args.excess, whole, PANEL_ROW),
                ..args
            };
            tiles(b, self.last_panels.unwrap_or(1), rest);
        }
    }

    fn row_of_tiles(self, b: &mut Builder, target: &Capabilities, [height, panels]: [i64; 2], args: Arguments) {
        let rows = Vec::from_iter((0..height).map(|row| b.load(Ty::I64, Address::new(args.table, 8 * row as i32))));
        let places = Vec::from_iter((0..panels * PANEL_ROW).step_by(self.ty.size()));
        b.for_range(0, args.panels, panels, |b, panel| {
            let zero = Operand::Const(Scalar::int(DType::I32, 0), self.ty.lanes);
            let sums = Vec::from_iter((0..rows.len() * places.len()).map(|_| b.copy(zero)));
            let first = offset(b, args.first_panel, panel, args.panel_stride);
            let (start, step) = if self.quads == Quads::Gapped { (args.gaps, 8) } else { (0.into(), 4) };
            let (cursor, end, quads_of_b) = (b.copy(start), offset(b, start, args.quads, step), b.copy(first));
            let starts = Vec::from_iter((0..panels).map(|nth| b.mul(args.panel_stride, nth)));
            b.repeat(|b| {
                let is_left = b.ne(cursor, end);
                b.break_unless(is_left);
                let upcoming = b.address(quads_of_b.into(), args.ahead, 1);
                b.emit(Stmt::Prefetch(upcoming));
                let column = |&place: &i64| {
                    let panel = b.address(quads_of_b.into(), starts[(place / PANEL_ROW) as usize], 1);
                    Address { offset: (place % PANEL_ROW) as i32, ..panel }
                };
                let step_of = Step { tiles: self, target, rows: &rows, columns: places.iter().map(column).collect() };
                step_of.emit(b, cursor, args.gaps, &sums);
                b.advance(cursor, step);
                b.advance(quads_of_b, PANEL_ROW);
            });
            let [top, excess] = [args.sums, args.excess].map(|row| offset(b, row, panel, PANEL_ROW));
            for (row, sums) in (0..).zip(sums.chunks(places.len())) {
                let row = offset(b, top, args.sum_stride, row);
                for (&sum, &place) in sums.iter().zip(&places) {
                    let excess =
                        if self.has_excess { b.load(self.ty, Address::new(excess, place as i32)) } else { zero };
                    let exact = b.sub(sum, excess);
                    b.store(Address::new(row, place as i32), exact);
                }
            }
        });
    }
}

/// One quad of each row, against one of each column.
struct Step<'a> {
    tiles: Tiles,
    target: &'a Capabilities,
    rows: &'a [Operand],
    columns: Vec<Address>,
}

impl Step<'_> {
    fn emit(&self, b: &mut Builder, cursor: Var, gaps: Operand, sums: &[Var]) {
        match self.tiles.quads {
            Quads::Adjacent => self.add(b, cursor.into(), None, sums),
            Quads::Gapped => {
                let gap = b.load(Ty::I64, Address::new(cursor, 0));
                self.add(b, gap, None, sums);
            }
            Quads::Widened => {
                for (upper, distance) in [(false, cursor.into()), (true, b.add(cursor, gaps))] {
                    self.add(b, distance, Some(upper), sums);
                }
            }
        }
    }

    fn add(&self, b: &mut Builder, distance: Operand, half: Option<bool>, sums: &[Var]) {
        let Tiles { ty, ranges, .. } = self.tiles;
        let load = |&address: &Address| {
            let quads = b.load(ty, address);
            half.map_or(quads, |upper| dots::widened(b, quads, ranges[1], upper))
        };
        let columns = Vec::from_iter(self.columns.iter().map(load));
        for (&row, own) in self.rows.iter().zip(sums.chunks(columns.len())) {
            let address = b.address(row, distance, 1);
            let quad = b.value(ty, Expr::LoadSplat(address));
            for (&sum, &column) in own.iter().zip(&columns) {
                let next = match half {
                    Some(_) => dots::add_half_products(b, sum.into(), quad, column),
                    None => dots::add_products(b, self.target, sum.into(), &[[quad, column]], ranges),
                };
                b.set(sum, next);
            }
            // Without it LLVM would take all the products before any sum, and spill them.
            if !self.target.dot_products {
                b.emit(Stmt::Barrier(own.iter().map(|&sum| sum.into()).collect()));
            }
        }
    }
}

fn call(b: &mut Builder, unit: &Unit, name: String, arguments: Arguments, body: impl FnOnce(&mut Builder, Arguments)) {
    let mut inner = Builder::new(name, &vec![DType::I64; arguments.list().len()], None);
    let mut numbers = 0..;
    let parameters = Arguments::from_fn(|| inner.param(numbers.next().unwrap_or_default()).into());
    body(&mut inner, parameters);
    inner.emit(Stmt::Return(None));
    b.call(unit.share(inner.finish()), &arguments.list(), None);
}
