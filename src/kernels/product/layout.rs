//! Sees a contraction as a batch of matrix products, and picks its register tile.

use crate::backend::Target;
use crate::kernels::nest::Nest;
use crate::kernels::nests::loops::{self, Loop};
use crate::kernels::nests::row::Row;
use crate::kernels::unit::{Scope, Unit, offset};
use crate::lir::{Builder, Operand, Ty};
use crate::structured::{Node, NodeId};

/// An operand's addresses, which are affine in the nest's axes.
pub struct Strided {
    origin: Operand,
    /// In bytes, by axis.
    pub strides: Vec<Operand>,
}

impl Strided {
    fn new(b: &mut Builder, scope: &Scope, nest: &Nest, load: NodeId) -> Strided {
        let zeros = vec![0.into(); nest.extents.len()];
        let mut address = |axis| Row::new(scope, nest, &zeros, axis, 1).address(b, load);
        Strided {
            origin: address(None).origin,
            strides: (0..zeros.len()).map(|axis| address(Some(axis)).slope).collect(),
        }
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

impl Tile {
    /// Three quarters of the registers hold sums. A narrow `C` gets more rows, to keep enough FMAs in flight.
    fn new(target: &Target, ty: Ty, columns: Option<i64>) -> Tile {
        let widest = target.vector_registers as i64 / 8;
        let vectors =
            columns.map_or(widest, |columns| (columns as u64).div_ceil(ty.lanes.into()).clamp(1, widest as u64) as i64);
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
    pub unit: &'a Unit,
    nest: &'a Nest,
    /// Which of the contraction's operands is `B`.
    pub b_side: usize,
    pub a: Strided,
    pub b: Strided,
    c: Operand,
    pub batch: Vec<Loop>,
    pub rows: Vec<Loop>,
    pub column_axis: Option<usize>,
    pub depth: Vec<Loop>,
    pub m: Operand,
    pub n: Operand,
    pub k: Operand,
    pub tile: Tile,
}

/// The addresses of one product of the batch.
pub struct Matrices {
    pub a: Operand,
    pub b: Operand,
    pub c: Operand,
}

impl<'a> Layout<'a> {
    pub fn new(b: &mut Builder, scope: &Scope<'a>, nest: &'a Nest) -> Layout<'a> {
        let (roots, dependence) = (nest.roots(), nest.dependence());
        let depends = |side: usize, axis: usize| dependence[roots[side].index()] & 1 << axis != 0;
        let column_axis = nest.vector_axis().filter(|&axis| !depends(0, axis) || !depends(1, axis));
        let b_side = usize::from(!column_axis.is_some_and(|axis| depends(0, axis)));
        let rows_end = column_axis.unwrap_or(nest.rank);
        let rows_start = (0..rows_end).rfind(|&axis| depends(b_side, axis)).map_or(0, |axis| axis + 1);
        let (rows, depth) = (
            loops::loops(b, scope, nest, rows_start..rows_end),
            loops::loops(b, scope, nest, nest.rank..nest.extents.len()),
        );
        let n = column_axis.map_or(1.into(), |axis| scope.get(nest.extents[axis]));
        let (target, dtype) = (&scope.unit.target, nest.dtype());
        let ty = Ty { dtype, lanes: (target.vector_bytes / dtype.size().max(4)) as u8 };
        Layout {
            unit: scope.unit,
            nest,
            b_side,
            a: Strided::new(b, scope, nest, roots[1 - b_side]),
            b: Strided::new(b, scope, nest, roots[b_side]),
            c: scope.get(nest.target()),
            batch: loops::loops(b, scope, nest, 0..rows_start),
            m: loops::count(b, &rows),
            k: loops::count(b, &depth),
            rows,
            column_axis,
            depth,
            n,
            tile: Tile::new(target, ty, n.as_int()),
        }
    }

    /// Position 0 on every axis.
    pub fn origin(&self) -> Vec<Operand> {
        vec![0.into(); self.nest.extents.len()]
    }

    pub fn matrices(&self, b: &mut Builder, positions: &[Operand], batch: Operand) -> Matrices {
        let first_row = b.mul(batch, self.m);
        Matrices {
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
        let (batches, vectors) =
            (loops::count(b, &self.batch), crate::kernels::unit::divide_up(b, self.n, self.tile.lanes()));
        [self.m, self.k, vectors].into_iter().fold(batches, |product, factor| b.mul(product, factor))
    }

    /// Whether packing `B` would gain nothing: its rows are whole vectors, and it is tiny or hardly wider than a panel.
    pub fn is_b_usable_in_place(&self) -> bool {
        let (Some(n), Some(stride)) = (self.n.as_int(), self.b.only_stride(&self.depth).and_then(Operand::as_int))
        else {
            return false;
        };
        let is_tiny = self.k.as_int().is_some_and(|k| k.saturating_mul(stride) <= self.unit.target.l1_bytes as i64 / 2);
        self.is_dense(self.column_stride())
            && n % self.tile.lanes() == 0
            && (0..1 << 20).contains(&stride)
            && (is_tiny || stride <= 2 * self.tile.row_bytes())
    }

    /// Whether every run reads the same elements of `B`.
    pub fn is_b_fixed(&self) -> bool {
        let reached = self.nest.reached(&[self.nest.roots()[self.b_side]], true);
        let has_variable = reached
            .iter()
            .any(|&id| matches!(self.nest.body.node(id), Node::Outer(operand) if operand.as_value().is_some()));
        !has_variable
            && self.batch.iter().map(|each| each.extent).chain([self.n, self.k]).all(|extent| extent.as_int().is_some())
    }
}
