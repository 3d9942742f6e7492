//! Packs all of a `B` that many products will share: a constant for good, and a loop's invariant until the loop ends.

use super::layout::Layout;
use super::pack;
use crate::cpu::launch::{Launch, allocate, fail_if_null};
use crate::cpu::nests::loops;
use crate::cpu::runtime::Service;
use crate::cpu::unit::offset;
use crate::forms::lir::{Atomic, Builder, Expr, Operand, Ty, Var};
use crate::forms::plan::Product;

/// With more rows, packing in each step of a loop takes too little of the time to be worth a second copy of `B`.
const MAX_ROWS_IN_LOOPS: i64 = 256;

/// What a loop keeps for one of its products.
#[derive(Clone, Copy)]
pub struct Kept {
    /// The block of the panels, or 0.
    pub panels: Var,
    has_run: Var,
}

impl Kept {
    pub fn new(b: &mut Builder) -> Kept {
        Kept { panels: b.copy(0), has_run: b.copy(Operand::Const(false.into(), 1)) }
    }
}

#[derive(Clone, Copy)]
pub struct Prepacked {
    pub exists: Operand,
    pub address: Operand,
}

impl Prepacked {
    /// Where row `k` of the panel that starts at `column` is.
    pub fn at(self, b: &mut Builder, layout: &Layout, batch: Operand, column: Operand, k: Operand) -> Operand {
        let (each, stride) = (pack::whole_bytes(b, layout), pack::panel_stride(b, layout, layout.k));
        let (whole, panel) = (offset(b, self.address, batch, each), b.div(column, layout.tile.columns()));
        let panel = offset(b, whole, panel, stride);
        offset(b, panel, k, layout.tile.row_bytes())
    }
}

/// The first product to get here packs a constant. A loop's `B` is packed by the second, since there may be no other.
pub fn panels(b: &mut Builder, context: Operand, product: &Product, layout: &Layout, kept: Option<Kept>) -> Prepacked {
    let none = Prepacked { exists: Operand::Const(false.into(), 1), address: 0.into() };
    // A copy of a computed `B` would be larger than what it is made of.
    if layout.is_b_usable_in_place() || layout.b.is_computed {
        return none;
    }
    let unit = layout.scope.unit;
    if product.is_b_constant {
        let cell = unit.cell(b);
        let panels = b.value(Ty::I64, Expr::Atomic(Atomic::Load, cell));
        let panels = b.copy(panels);
        if_missing(b, panels, layout, |b, bytes| {
            let memory = unit.call(b, Service::Persist, &[context, cell, bytes]);
            fail_if_null(b, memory);
            fill(b, context, product, layout, memory);
            // Callers that race each pack a copy, and all copies are the same.
            b.value(Ty::I64, Expr::Atomic(Atomic::Swap(memory), cell));
            memory
        });
        return Prepacked { exists: Operand::Const(true.into(), 1), address: panels.into() };
    }
    let Some(Kept { panels, has_run }) = kept.filter(|_| layout.m.as_int().is_none_or(|m| m <= MAX_ROWS_IN_LOOPS))
    else {
        return none;
    };
    let exists = b.copy(has_run).into();
    b.if_then(exists, |b| {
        if_missing(b, panels, layout, |b, bytes| {
            let memory = allocate(b, unit, context, bytes);
            fill(b, context, product, layout, memory);
            memory
        });
    });
    b.set(has_run, Operand::Const(true.into(), 1));
    Prepacked { exists, address: panels.into() }
}

fn if_missing(b: &mut Builder, panels: Var, layout: &Layout, make: impl FnOnce(&mut Builder, Operand) -> Operand) {
    let is_missing = b.eq(panels, 0);
    b.if_then(is_missing, |b| {
        let (batches, each) = (loops::count(b, &layout.batch), pack::whole_bytes(b, layout));
        let bytes = b.mul(batches, each);
        let memory = make(b, bytes);
        b.set(panels, memory);
    });
}

fn fill(b: &mut Builder, context: Operand, product: &Product, layout: &Layout, memory: Operand) {
    let (values, extras) = (product.values(), vec![memory]);
    let launch = Launch {
        name: "pack",
        values,
        extras,
        cycles: 0.into(),
        task_cycles: super::TASK_CYCLES.into(),
        scratch: 0.into(),
    };
    launch.run(b, layout.scope, context, |b, scope, task| {
        let layout = Layout::new(b, scope, &product.nest);
        let (batches, each) = (loops::count(b, &layout.batch), pack::whole_bytes(b, &layout));
        loops::walk(b, &layout.batch, 0.into()..batches, &layout.origin(), |b, positions, batch| {
            let (matrices, panels) = (layout.matrices(b, positions, batch), offset(b, task.extras[0], batch, each));
            let stride = pack::panel_stride(b, &layout, layout.k);
            pack::panels(b, &layout, &matrices, 0.into()..layout.k, 0.into()..layout.n, panels, stride);
        });
    });
}
