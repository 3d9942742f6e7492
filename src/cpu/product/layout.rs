//! Sees a contraction as a batch of matrix products, and picks its register tile.

use crate::cpu::nests::loops::{self, Loop};
use crate::cpu::nests::origin;
use crate::cpu::nests::row::Row;
use crate::cpu::unit::{LINE, Scope, divide_up, offset};
use crate::forms::lir::{Address, Builder, Expr, Operand, Ty};
use crate::forms::plan::{Nest, Roles};
use crate::forms::structured::Index;
use crate::ir::Panels;
use crate::target::Capabilities;
use std::ops::Range;

/// Beside more vectors in a row of `C`, a narrow rest is of no account.
const MAX_ODD_VECTORS: i64 = 15;
/// And beside more rows, a low one is.
const MAX_ODD_ROWS: i64 = 40;
/// Roughly what it takes to round a product and a sum once, with no instruction for it.
const EMULATED_FMA_CYCLES: i64 = 8;
/// A few times such a stride fits the displacement of an address.
pub const SHORT_STRIDES: Range<i64> = 0..1 << 20;

/// `A` or `B`. Its addresses are affine in the nest's axes, unless it is computed: then it has none, and counts as dense
/// along the axis that it is computed along.
pub struct Factor {
    pub nest: Nest,
    pub is_computed: bool,
    origin: Operand,
    /// In bytes, by axis.
    pub strides: Vec<Operand>,
}

impl Factor {
    fn new(b: &mut Builder, scope: &Scope, nest: Nest, along: Option<usize>) -> Factor {
        let (zeros, root) = (origin(&nest), nest.roots()[0]);
        if !nest.is_affine_load(root) {
            let stride = |axis| (if Some(axis) == along { nest.dtype().size() as i64 } else { 0 }).into();
            return Factor {
                strides: (0..zeros.len()).map(stride).collect(),
                nest,
                is_computed: true,
                origin: 0.into(),
            };
        }
        let mut address = |axis| Row::new(scope, &nest, &zeros, axis, 1).address(b, root);
        let (origin, strides) =
            (address(None).origin, (0..zeros.len()).map(|axis| address(Some(axis)).slope).collect());
        Factor { nest, is_computed: false, origin, strides }
    }

    pub fn at(&self, b: &mut Builder, positions: &[Operand]) -> Operand {
        self.moved(b, self.origin, positions)
    }

    pub fn moved(&self, b: &mut Builder, from: Operand, positions: &[Operand]) -> Operand {
        positions
            .iter()
            .zip(&self.strides)
            .fold(from, |address, (&position, &stride)| offset(b, address, position, stride))
    }

    /// The stride along `loops`, if they are known to step through it as one.
    pub fn even_stride(&self, loops: &[Loop]) -> Option<Operand> {
        let continues = |pair: &[Loop]| {
            let span = pair[1].extent.as_int().zip(self.strides[pair[1].axis].as_int());
            span.is_some_and(|(extent, stride)| {
                Some(extent.wrapping_mul(stride)) == self.strides[pair[0].axis].as_int()
            })
        };
        self.only_stride(&loops[loops.len().saturating_sub(1)..]).filter(|_| loops.windows(2).all(continues))
    }

    /// The stride along `loops`, if they are at most one.
    pub fn only_stride(&self, loops: &[Loop]) -> Option<Operand> {
        match loops {
            [] => Some(0.into()),
            [only] => Some(self.strides[only.axis]),
            _ => None,
        }
    }
}

/// The block of `C` that stays in registers along a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    pub rows: i64,
    pub vectors: i64,
    pub ty: Ty,
}

fn widest_vectors(target: &Capabilities) -> i64 {
    target.vector_registers as i64 / 8
}

impl Tile {
    /// Three quarters of the registers hold sums. A narrow `C` gets more rows, to keep enough FMAs in flight.
    fn new(target: &Capabilities, ty: Ty, rows: Option<i64>, columns: Option<i64>) -> Tile {
        let widest = widest_vectors(target);
        let count = columns.map(|columns| (columns as u64).div_ceil(ty.lanes.into()) as i64);
        // A wider and lower tile is as quick, and may leave no narrow rest.
        if count.is_some_and(|count| count % widest == 1 && count % (widest + 1) == 0 && count <= MAX_ODD_VECTORS) {
            return Tile { rows: 4, vectors: widest + 1, ty };
        }
        // So is a taller and narrower one, if there are the registers for it, and it may leave no low rest.
        let fills_tall_tiles = |rows: u64| rows.next_multiple_of(8) < rows.next_multiple_of(6);
        if widest == 4
            && rows.is_some_and(|rows| (0..=MAX_ODD_ROWS).contains(&rows) && fills_tall_tiles(rows as u64))
            && count.is_none_or(|count| count >= 2 * widest)
        {
            return Tile { rows: 8, vectors: 3, ty };
        }
        let vectors = count.map_or(widest, |count| count.clamp(1, widest));
        Tile { rows: if 2 * vectors <= widest { 8 } else { 6 }, vectors, ty }
    }

    pub fn lanes(self) -> i64 {
        self.ty.lanes.into()
    }

    pub fn columns(self) -> i64 {
        self.vectors * self.lanes()
    }

    /// The bytes of an element.
    pub fn size(self) -> i64 {
        self.ty.dtype.size() as i64
    }

    /// The bytes of one row of a panel.
    pub fn row_bytes(self) -> i64 {
        self.columns() * self.size()
    }
}

pub struct Layout<'a> {
    pub scope: &'a Scope<'a>,
    pub a: Factor,
    pub b: Factor,
    c: Operand,
    pub batch: Vec<Loop>,
    pub rows: Vec<Loop>,
    pub column_axis: Option<usize>,
    pub depth: Vec<Loop>,
    pub m: Operand,
    pub n: Operand,
    pub k: Operand,
    pub tile: Tile,
    /// Whether `B`, which then counts as computed, comes from [`Panels`].
    pub reads_panels: bool,
    /// The bytes from one of them to the next, if the micro-kernel can read them where they lie.
    pub stored: Option<i64>,
}

/// The bytes of each panel, if a `B` is nothing but panels that have all its rows.
fn stored_panel_bytes(scope: &Scope, b: &Nest, columns: usize) -> Option<i64> {
    let root = b.roots()[0];
    let (tensor, indices) = b.load(root).filter(|_| b.is_panel_load(root, columns, scope.shapes))?;
    let (extents, depth) = (&scope.shapes.extents(tensor)[1..], b.long_axes(b.rank..b.extents.len()));
    let long = indices[1..indices.len() - 1].iter().zip(extents).filter(|(_, extent)| extent.as_int() != Some(1));
    let rows = Vec::from_iter(long.map(|(&index, _)| index));
    let bytes =
        extents.iter().try_fold(b.dtype().size() as i64, |bytes, extent| bytes.checked_mul(extent.as_int()?))?;
    (rows.ends_with(&Vec::from_iter(depth.into_iter().map(Index::Whole))) && bytes <= i64::from(i32::MAX) / 8)
        .then_some(bytes)
}

/// One product of the batch.
pub struct Matrices {
    /// Its positions on the batch axes, and 0 on the others.
    pub positions: Vec<Operand>,
    pub a: Operand,
    pub b: Operand,
    pub c: Operand,
}

impl<'a> Layout<'a> {
    pub fn new(b: &mut Builder, scope: &'a Scope<'a>, nest: &Nest) -> Layout<'a> {
        let Roles { b_side, rows: row_axes, column_axis } = nest.roles();
        let (rows, depth) = (
            loops::loops(b, scope, nest, row_axes.clone()),
            loops::loops(b, scope, nest, nest.rank..nest.extents.len()),
        );
        let (m, n) = (loops::count(b, &rows), column_axis.map_or(1.into(), |axis| scope.get(nest.extents[axis])));
        let (target, dtype) = (&scope.unit.target, nest.dtype());
        let ty = Ty { dtype, lanes: (target.vector_bytes / dtype.compute().size()) as u8 };
        let b_nest = nest.factor(b_side);
        let is_panel_load = |load| column_axis.is_some_and(|axis| b_nest.is_panel_load(load, axis, scope.shapes));
        let reads_panels = b_nest.reads().into_iter().any(|(load, ..)| is_panel_load(load));
        let stored = column_axis.and_then(|columns| stored_panel_bytes(scope, &b_nest, columns));
        let (best, usual) = (Tile::new(target, ty, m.as_int(), n.as_int()), Tile::new(target, ty, None, None));
        let fits_panels = |tile: Tile| tile.columns() % Panels::WIDTH as i64 == 0;
        let tile = if stored.is_some() && !fits_panels(best) { usual } else { best };
        Layout {
            scope,
            a: Factor::new(b, scope, nest.factor(1 - b_side), depth.last().map(|inner| inner.axis)),
            b: Factor::new(b, scope, b_nest, nest.b_axis(scope.shapes)),
            // A product that is only being planned has no result yet.
            c: scope.values.get(&nest.target()).copied().unwrap_or(0.into()),
            batch: loops::loops(b, scope, nest, 0..row_axes.start),
            m,
            k: loops::count(b, &depth),
            rows,
            column_axis,
            depth,
            n,
            tile,
            reads_panels,
            stored: stored.filter(|_| fits_panels(tile)),
        }
    }

    /// Position 0 on every axis.
    pub fn origin(&self) -> Vec<Operand> {
        origin(&self.b.nest)
    }

    /// A row of `B`, at these positions on the other axes.
    pub fn b_row(&self, positions: &[Operand]) -> Row<'_> {
        Row::aligned(self.scope, &self.b.nest, positions, self.column_axis, self.tile.ty.lanes)
    }

    /// The bytes of one row of a stored panel.
    pub fn stored_row_bytes(&self) -> i64 {
        Panels::WIDTH as i64 * self.tile.size()
    }

    /// Where row `k` of the stored panel that starts at `column` is.
    pub fn stored_at(&self, b: &mut Builder, matrices: &Matrices, column: Operand, k: Operand) -> Operand {
        let mut positions = matrices.positions.clone();
        self.column_axis.into_iter().for_each(|axis| positions[axis] = column);
        let top = Row::new(self.scope, &self.b.nest, &positions, None, 1).address(b, self.b.nest.roots()[0]).origin;
        offset(b, top, k, self.stored_row_bytes())
    }

    /// An element of `A`, in every lane.
    pub fn a_element(&self, b: &mut Builder, positions: &[Operand]) -> Operand {
        if self.a.is_computed {
            return Row::prepared(b, self.scope, &self.a.nest, positions, None, self.tile.ty.lanes).value(
                b,
                0.into(),
                None,
            );
        }
        let address = self.a.at(b, positions);
        b.value(self.tile.ty, Expr::LoadSplat(Address::new(address, 0)))
    }

    pub fn matrices(&self, b: &mut Builder, positions: &[Operand], batch: Operand) -> Matrices {
        let first_row = b.mul(batch, self.m);
        Matrices {
            positions: positions.to_vec(),
            a: self.a.at(b, positions),
            b: self.b.at(b, positions),
            c: self.c_at(b, self.c, first_row, 0.into()),
        }
    }

    pub fn c_at(&self, b: &mut Builder, c: Operand, row: Operand, column: Operand) -> Operand {
        let element = offset(b, column, row, self.n);
        offset(b, c, element, self.tile.size())
    }

    /// The stride of `B` from one column to the next.
    pub fn column_stride(&self) -> Operand {
        self.column_axis.map_or(self.tile.size().into(), |axis| self.b.strides[axis])
    }

    pub fn is_dense(&self, stride: Operand) -> bool {
        stride.as_int() == Some(self.tile.size())
    }

    /// The vector FMAs of the whole batch.
    pub fn vector_products(&self, b: &mut Builder) -> Operand {
        let (batches, vectors) = (loops::count(b, &self.batch), divide_up(b, self.n, self.tile.lanes()));
        [self.m, self.k, vectors].into_iter().fold(batches, |product, factor| b.mul(product, factor))
    }

    /// The time that the micro-kernel takes over all of them.
    pub fn cycles(&self, b: &mut Builder) -> Operand {
        let products = self.vector_products(b);
        if self.scope.unit.target.fused_multiply_add {
            b.div(products, 2)
        } else {
            b.mul(products, EMULATED_FMA_CYCLES)
        }
    }

    /// The stride of `B` from one row to the next, if it has one and the rows are dense.
    pub fn stride_of_dense_b(&self) -> Option<Operand> {
        self.b.only_stride(&self.depth).filter(|_| self.is_dense(self.column_stride()))
    }

    /// Whether a tile that reads `B` in place uses most of each line that it touches.
    pub fn has_line_wide_vectors(&self) -> bool {
        self.scope.unit.target.vector_bytes as i64 >= LINE
    }

    /// The most of a `B` that stays in the second-level cache while it is in use.
    pub fn cached_bytes(&self) -> i64 {
        self.scope.unit.target.l2_bytes as i64 / 4 * 3
    }

    /// Rows of `B` that are no further apart than two wide panels are as quick to read as a panel's own.
    pub fn near_stride(&self) -> i64 {
        2 * self.tile.vectors.max(widest_vectors(&self.scope.unit.target)) * self.tile.ty.size() as i64
    }

    /// Whether packing `B` would gain nothing: its rows are whole vectors, and it is tiny or hardly wider than a panel.
    pub fn is_b_usable_in_place(&self) -> bool {
        let (Some(n), Some(stride)) = (self.n.as_int(), self.stride_of_dense_b().and_then(Operand::as_int)) else {
            return false;
        };
        let is_tiny =
            self.k.as_int().is_some_and(|k| k.saturating_mul(stride) <= self.scope.unit.target.l1_bytes as i64 / 2);
        !self.b.is_computed
            && n % self.tile.lanes() == 0
            && SHORT_STRIDES.contains(&stride)
            && (is_tiny || stride <= self.near_stride())
    }
}
