//! Elementwise nests. One that reads a tensor across its rows first turns a patch of it in registers.

use super::row::{self, Row};
use super::{Sweep, loops, origin};
use crate::cpu::unit::{LINE, Scope, aligned_stack, offset};
use crate::cpu::vectors::{load_part, transposed};
use crate::forms::lir::{Address, Builder, Operand, Stmt, Ty};
use crate::forms::plan::Nest;
use crate::forms::structured::{Node, NodeId, ScalarOp};
use crate::numerics::Prim;
use std::ops::Range;

/// The columns of a patch: few enough that the lines it reads half of are still cached for the next one.
const PATCH_COLUMNS: i64 = 64;
/// A long chain of dependent operations leaves the processor idle, so a body of this much arithmetic is evaluated for a
/// bundle of vectors side by side. A longer one has enough to do as it is, and would only grow.
const BUNDLED_ARITHMETIC: Range<usize> = 12..100;
const BUNDLE: i64 = 4;

pub fn emit(b: &mut Builder, scope: &Scope, nest: &Nest, sweep: Sweep) {
    let lanes = row::lanes(scope, nest, sweep.axis);
    let turned = turned_loads(b, scope, nest, &sweep, lanes);
    let Some(down) = sweep.outer.last().filter(|_| !turned.is_empty()).map(|last| last.axis) else {
        return loops::walk(b, &sweep.outer, sweep.rows, &sweep.origin, |b, positions, _| {
            columns(b, nest, Row::new(scope, nest, positions, sweep.axis, lanes), sweep.columns, &sweep.prefetches);
        });
    };
    let row_bytes = |load: NodeId| PATCH_COLUMNS * nest.body.dtype(load).size() as i64;
    let patches: Vec<_> = turned.iter().map(|&load| aligned_stack(b, i64::from(lanes) * row_bytes(load))).collect();
    loops::runs(b, &sweep.outer, sweep.rows, &sweep.origin, |b, positions, _, length| {
        let row_at = |b: &mut Builder, step: Operand| {
            let mut positions = positions.to_vec();
            positions[down] = b.add(positions[down], step);
            Row::new(scope, nest, &positions, sweep.axis, lanes)
        };
        loops::blocks(b, sweep.columns, PATCH_COLUMNS.into(), |b, chunk| {
            loops::blocks(b, 0.into()..length, i64::from(lanes).into(), |b, steps| {
                let height = b.sub(steps.end, steps.start);
                let mut origins = Vec::new();
                for (&load, &patch) in turned.iter().zip(&patches) {
                    let (source, ty) =
                        (row_at(b, steps.start).address(b, load), Ty { dtype: nest.body.dtype(load), lanes });
                    let origin = offset(b, patch, chunk.start, -(ty.dtype.size() as i64));
                    turn(b, ty, source, height, chunk.clone(), origin);
                    origins.push(origin);
                }
                b.for_range(0, height, 1, |b, nth| {
                    let step = b.add(steps.start, nth);
                    let mut row = row_at(b, step);
                    for (&load, &origin) in turned.iter().zip(&origins) {
                        row.redirect(load, offset(b, origin, nth, row_bytes(load)));
                    }
                    columns(b, nest, row, chunk.clone(), &[]);
                });
            });
        });
    });
}

/// Computes and stores some columns of one row.
pub fn columns(b: &mut Builder, nest: &Nest, row: Row, range: Range<Operand>, prefetches: &[Operand]) {
    let mut row = row.ready(b);
    let places = Vec::from_iter(nest.places().into_iter().map(|place| row.address(b, place)));
    let (place, lanes, size) = (places[0], i64::from(row.lanes), nest.dtype().size());
    let upcoming: Vec<_> = prefetches.iter().map(|&distance| b.add(place.origin, distance)).collect();
    // Only a bundle prefetches, so a light body that has to is bundled too.
    let least = if prefetches.is_empty() { BUNDLED_ARITHMETIC.start } else { 0 };
    let is_one_chain = (least..BUNDLED_ARITHMETIC.end).contains(&nest.arithmetic()) && nest.more.is_empty();
    let bundle = if is_one_chain && lanes > 1 { BUNDLE } else { 1 };
    let length = b.sub(range.end, range.start);
    let bundles = if bundle > 1 { b.div(length, bundle * lanes) } else { 0.into() };
    let bundled_end = offset(b, range.start, bundles, bundle * lanes);
    b.for_range(range.start, bundled_end, bundle * lanes, |b, first| {
        for line in (0..bundle * lanes * size as i64).step_by(LINE as usize) {
            for &upcoming in &upcoming {
                let address = b.address(upcoming, first, size);
                b.emit(Stmt::Prefetch(Address { offset: address.offset + line as i32, ..address }));
            }
        }
        let positions: Vec<_> = (0..bundle).map(|nth| b.add(first, nth * lanes)).collect();
        let values = row.values(b, &positions);
        positions.into_iter().zip(values).for_each(|(position, value)| row.store(b, place, position, None, value));
    });
    let keeps_some_lanes = lanes > 1 && nest.dtype().is_float() && selects_a_load(nest);
    loops::vectors(b, bundled_end..range.end, row.lanes, |b, position, count| {
        let values = row.all_values(b, position, count);
        // LLVM would store only the lanes that change, under a mask, which is very slow where masks are not quick.
        if keeps_some_lanes && count.is_none() {
            let whole = values.iter().copied().filter(|&value| b.ty(value).dtype.size() >= 4).collect();
            b.emit(Stmt::Barrier(whole));
        }
        places.iter().zip(values).for_each(|(&place, value)| row.store(b, place, position, count, value));
    });
}

/// Whether each element is chosen between two, of which one may be what is in its place already.
fn selects_a_load(nest: &Nest) -> bool {
    let root = nest.body.node(nest.roots()[0]);
    matches!(root, Node::Apply(ScalarOp::Prim(Prim::Select), args) if args[1..].iter().any(|&arg| nest.load(arg).is_some()))
}

/// The loads that jump from column to column, but whose elements are adjacent from row to row.
fn turned_loads(b: &mut Builder, scope: &Scope, nest: &Nest, sweep: &Sweep, lanes: u8) -> Vec<NodeId> {
    let (Some(across), Some(down)) = (sweep.axis, sweep.outer.last()) else { return Vec::new() };
    let dependence = nest.dependence();
    let mut is_dense_along = |load: NodeId, axis: usize| {
        let mut row = Row::new(scope, nest, &origin(nest), Some(axis), lanes);
        let address = row.address(b, load);
        row.is_dense(load, address)
    };
    let is_turned = |&load: &NodeId| {
        dependence[load.index()] & 1 << across != 0
            && load != nest.place
            && nest.is_affine_load(load)
            && !is_dense_along(load, across)
            && is_dense_along(load, down.axis)
    };
    nest.reached(&nest.roots(), false).into_iter().filter(is_turned).collect()
}

/// Copies `height` rows of some columns into a patch, whose column 0 would be at `origin`.
fn turn(b: &mut Builder, ty: Ty, source: row::Line, height: Operand, chunk: Range<Operand>, origin: Operand) {
    let (last, is_full, size) = (b.sub(chunk.end, 1), b.eq(height, i64::from(ty.lanes)), ty.dtype.size() as i64);
    let copy = |b: &mut Builder, count: Option<Operand>| {
        b.for_range(chunk.start, chunk.end, i64::from(ty.lanes), |b, first| {
            let load = |lane: u8| {
                let column = b.add(first, i64::from(lane));
                let column = b.min(column, last);
                let address = offset(b, source.origin, column, source.slope);
                load_part(b, ty, Address::new(address, 0), count)
            };
            let (square, to) = ((0..ty.lanes).map(load).collect(), offset(b, origin, first, size));
            for (nth, vector) in transposed(b, square).into_iter().enumerate() {
                b.store(Address::new(to, nth as i32 * (PATCH_COLUMNS * size) as i32), vector);
            }
        });
    };
    b.if_else(is_full, |b| copy(b, None), |b| copy(b, Some(height)));
}
