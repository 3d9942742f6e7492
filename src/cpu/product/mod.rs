//! Matrix products and convolutions.
//!
//! `B` is packed into panels that stay in the second-level cache. `A` is read where it lies, through a table of row
//! addresses and, if its rows have gaps, one of offsets along `K`. So a convolution reads its windows straight from
//! the image.

mod balance;
mod blocked;
mod blocking;
mod bytes;
mod chains;
mod epilogue;
mod lanewise;
mod layout;
mod lookahead;
mod micro;
mod pack;
mod prepack;
mod skinny;
mod streamed;
mod strips;
mod turned;

pub use prepack::Kept;

use super::launch::{Launch, share};
use super::nests::{Sweep, loops};
use super::unit::{Scope, clamp, divide_up, offset};
use crate::forms::lir::{Builder, Operand};
use crate::forms::plan::Product;
use crate::numerics::order;
use balance::Stint;
use blocked::Blocked;
use blocking::Blocking;
use epilogue::Epilogue;
use layout::{Layout, Matrices};
use prepack::Prepacked;
use std::ops::Range;
use turned::Side;

const CHAIN: i64 = order::CHAIN as i64;
/// Each further task packs or reads an operand again, and takes its rows from another core's cache.
const TASK_CYCLES: i64 = 16_000_000;

/// A product is `kept` if the loops around it leave its `B` alone.
pub fn launch_product(b: &mut Builder, scope: &Scope, context: Operand, product: &Product, kept: Option<Kept>) {
    let elements = scope.product(b, &product.nest.extents[..product.nest.rank]);
    let has_elements = b.lt(0, elements);
    b.if_then(has_elements, |b| {
        if let Some(factors) = product.nest.byte_factors() {
            return bytes::launch(b, scope, context, product, factors);
        }
        let layout = Layout::new(b, scope, &product.nest);
        if let Some(axis) = lanewise::axis(product, &layout) {
            return lanewise::launch(b, context, product, &layout, axis);
        }
        let is_b_packed_once = (product.is_b_constant || kept.is_some()) && !layout.b.is_computed;
        let (is_unpacked, kernel) = unpacked(b, &layout, is_b_packed_once);
        b.if_else(
            is_unpacked,
            |b| launch_unpacked(b, context, product, &layout, kernel),
            |b| launch_blocked(b, context, product, &layout, kept),
        );
    });
}

/// The kernels that read both operands where they lie.
#[derive(Clone, Copy)]
enum Unpacked {
    Skinny,
    Streamed,
    Turned(Side),
}

/// Whether one operand is so small that packing would not pay, and the kernel for that.
fn unpacked(b: &mut Builder, layout: &Layout, is_b_packed_once: bool) -> (Operand, Unpacked) {
    let (kernel, most_rows) = match turned::side(layout, is_b_packed_once) {
        Some((Side::A, _)) => return (Operand::Const(true.into(), 1), Unpacked::Turned(Side::A)),
        Some((Side::B, most_rows)) => (Unpacked::Turned(Side::B), most_rows),
        None if layout.reads_panels => (Unpacked::Streamed, streamed::most_rows(layout)),
        None => (Unpacked::Skinny, skinny::most_rows(layout, is_b_packed_once)),
    };
    (if most_rows == 0 { Operand::Const(false.into(), 1) } else { b.le(layout.m, most_rows) }, kernel)
}

fn launch_unpacked(b: &mut Builder, context: Operand, product: &Product, layout: &Layout, kernel: Unpacked) {
    let (name, scratch, granule) = match kernel {
        Unpacked::Skinny => ("skinny", skinny::SCRATCH_BYTES, layout.tile.columns()),
        Unpacked::Streamed => ("streamed", 0, streamed::COLUMNS),
        Unpacked::Turned(side) => ("turned", turned::scratch_bytes(layout, side), layout.tile.columns()),
    };
    // Memory sets its pace, at a vector in two cycles or so.
    let products = layout.vector_products(b);
    let launch = Launch {
        name,
        values: product.values(),
        extras: Vec::new(),
        cycles: b.mul(products, 2),
        task_cycles: TASK_CYCLES.into(),
        scratch: scratch.into(),
    };
    launch.run(b, layout.scope, context, |b, scope, task| {
        let layout = Layout::new(b, scope, &product.nest);
        each_part(b, product, &layout, granule, task.count, &Stint::whole(&task), |b, part| match kernel {
            Unpacked::Skinny => skinny::emit(b, &layout, part, task.scratch),
            Unpacked::Streamed => streamed::emit(b, &layout, part),
            Unpacked::Turned(side) => turned::emit(b, &layout, part, side, task.scratch),
        });
    });
}

/// Whether only the epilogue ever stores to the result, so that it may lie over a tensor that the epilogue reads.
pub fn stores_once(b: &mut Builder, scope: &Scope, product: &Product) -> Operand {
    if product.nest.byte_factors().is_some() {
        return Operand::Const(true.into(), 1);
    }
    if Epilogue::new(scope, product).is_none() {
        return Operand::Const(false.into(), 1);
    }
    let layout = Layout::new(b, scope, &product.nest);
    let ((is_unpacked, _), is_one_chain) = (unpacked(b, &layout, false), b.le(layout.k, CHAIN));
    b.select(is_unpacked, Operand::Const(false.into(), 1), is_one_chain)
}

fn launch_blocked(b: &mut Builder, context: Operand, product: &Product, layout: &Layout, kept: Option<Kept>) {
    let Prepacked { exists, address } = prepack::panels(b, context, product, layout, kept);
    let scratch = Blocking::new(b, layout).scratch_bytes(b, layout, exists.as_int() != Some(1));
    let is_balanced = balance::is_worthwhile(b, layout);
    let launch = Launch {
        name: "product",
        values: product.values(),
        extras: vec![exists, address],
        cycles: layout.cycles(b),
        task_cycles: b.select(is_balanced, i64::MAX, TASK_CYCLES),
        scratch,
    };
    launch.run(b, layout.scope, context, |b, scope, task| {
        let layout = Layout::new(b, scope, &product.nest);
        let blocking = Blocking::new(b, &layout);
        let prepacked = Prepacked { exists: task.extras[0], address: task.extras[1] };
        let scratch = &blocking.scratch(b, &layout, task.scratch);
        balance::each_stint(b, &layout, &task, |b, stint| {
            each_part(b, product, &layout, layout.tile.columns(), task.count, stint, |b, part| {
                Blocked { layout: &layout, blocking: &blocking, part, scratch, prepacked }.emit(b)
            });
        });
    });
}

/// A task's share of one matrix product of the batch.
pub struct Part<'a> {
    product: &'a Product,
    in_registers: Option<Epilogue<'a>>,
    stint: &'a Stint,
    batch: Operand,
    /// How many products of the batch the task has after this one.
    later: Operand,
    matrices: Matrices,
    rows: Range<Operand>,
    columns: Range<Operand>,
}

impl Part<'_> {
    /// Runs the epilogue over a tile that has all of its sum.
    fn finish(&self, b: &mut Builder, layout: &Layout, rows: Range<Operand>, columns: Range<Operand>) {
        if let Some(epilogue) = &self.product.epilogue {
            let rows = offset(b, rows.start, self.batch, layout.m)..offset(b, rows.end, self.batch, layout.m);
            Sweep::tile(b, layout.scope, epilogue, layout.column_axis, rows, columns).emit(b, layout.scope, epilogue);
        }
    }
}

/// Tasks divide the columns, at multiples of `granule`, where there are enough of them, since then no two pack the same panel. Else they divide
/// the rows of the whole batch.
fn each_part(
    b: &mut Builder,
    product: &Product,
    layout: &Layout,
    granule: i64,
    tasks: Operand,
    stint: &Stint,
    body: impl FnOnce(&mut Builder, &Part),
) {
    let batches = loops::count(b, &layout.batch);
    let rows = b.mul(batches, layout.m);
    let (column_tasks, row_tasks) =
        if tasks.as_int() == Some(1) { (tasks, tasks) } else { grid(b, layout, batches, tasks) };
    let (column_task, row_task) = (b.rem(stint.task, column_tasks), b.div(stint.task, column_tasks));
    let columns = share(b, layout.n, granule, column_task, column_tasks);
    let rows = share(b, rows, 1, row_task, row_tasks);
    let (first, end) = if layout.batch.is_empty() {
        (0.into(), 1.into())
    } else {
        (b.div(rows.start, layout.m), divide_up(b, rows.end, layout.m))
    };
    let last = b.sub(end, 1);
    loops::walk(b, &layout.batch, first..end, &layout.origin(), |b, positions, batch| {
        let skipped = b.mul(batch, layout.m);
        let [start, end] = [rows.start, rows.end].map(|row| {
            let row = b.sub(row, skipped);
            clamp(b, row, 0, layout.m)
        });
        let rows = stint.own_rows(b, if row_tasks.as_int() == Some(1) { 0.into()..layout.m } else { start..end });
        let (has_rows, has_columns) = (b.lt(rows.start, rows.end), b.lt(columns.start, columns.end));
        let has_work = b.and(has_rows, has_columns);
        b.if_then(has_work, |b| {
            let (matrices, later) = (layout.matrices(b, positions, batch), b.sub(last, batch));
            let in_registers = Epilogue::new(layout.scope, product);
            body(b, &Part { product, in_registers, stint, batch, later, matrices, rows, columns });
        });
    });
}

/// How many of `tasks` go across the columns and how many down the rows, for shares that are about square.
fn grid(b: &mut Builder, layout: &Layout, batches: Operand, tasks: Operand) -> (Operand, Operand) {
    let (across, panels) = (b.copy(1), divide_up(b, layout.n, layout.tile.columns()));
    let rows = b.mul(batches, layout.m);
    let end = b.add(tasks, 1);
    // The greatest divisor of `tasks` that leaves each share at least half as wide as it is tall.
    b.for_range(2, end, 1, |b, candidate| {
        let (down, rest) = (b.div(tasks, candidate), b.rem(tasks, candidate));
        let (width, height) = (b.mul(layout.n, down), b.mul(rows, candidate));
        let width = b.mul(width, 2);
        let conditions = [b.eq(rest, 0), b.le(height, width), b.le(candidate, panels), b.lt(batches, tasks)];
        let is_better = b.all(conditions);
        b.if_then(is_better, |b| b.set(across, candidate));
    });
    (across.into(), b.div(tasks, across))
}
