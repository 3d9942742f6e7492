//! Products of bytes, exact in `i32`.
//!
//! Four adjacent terms of a sum share a lane, and are called a quad. Integers may be added in any order, so a tile takes
//! its whole sum at once. It goes to scratch memory, from which the epilogue makes results of any type.

mod blocks;
mod finish;
mod lanewise;
mod pack;
mod tiles;

use super::balance::Stint;
use super::layout::Layout;
use super::{TASK_CYCLES, each_part};
use crate::cpu::dots::ByteRange;
use crate::cpu::launch::Launch;
use crate::cpu::unit::Scope;
use crate::forms::lir::{Builder, Operand};
use crate::forms::plan::{Nest, Product};
use crate::forms::structured::{Kind, NodeId};
use crate::ir::{Number, Panels};
use blocks::Blocks;

/// The columns of a panel of `B`, and the bytes of one row of its quads.
const PANEL_COLUMNS: i64 = Panels::WIDTH as i64;
const PANEL_ROW: i64 = 4 * PANEL_COLUMNS;
/// So many bytes of sums stay in the first-level cache until the epilogue reads them.
const SUM_BYTES: i64 = 12 << 10;

/// A product whose layout has the strides of the bytes themselves. A `B` that lies in panels counts as computed.
pub struct Bytes<'a> {
    product: &'a Product,
    layout: Layout<'a>,
    /// Of `A` and of `B`.
    ranges: [ByteRange; 2],
}

impl<'a> Bytes<'a> {
    fn new(b: &mut Builder, scope: &'a Scope<'a>, product: &'a Product, [x, y]: [NodeId; 2]) -> Bytes<'a> {
        let layout = Layout::new(b, scope, &Nest { kind: Kind::Contract(x, y), ..product.nest.clone() });
        let ranges = [&layout.a.nest, &layout.b.nest].map(|nest| {
            let is_signed = nest.body.dtype(nest.roots()[0]).number() == Number::Signed;
            if is_signed { ByteRange::SIGNED } else { ByteRange::UNSIGNED }
        });
        Bytes { product, layout, ranges }
    }
}

/// `factors` are the product's loads of bytes. It has elements.
pub fn launch(b: &mut Builder, scope: &Scope, context: Operand, product: &Product, factors: [NodeId; 2]) {
    let bytes = Bytes::new(b, scope, product, factors);
    if let Some(axis) = lanewise::axis(&bytes) {
        return lanewise::launch(b, context, &bytes, axis);
    }
    let (blocks, products) = (Blocks::new(b, &bytes, 0.into()), bytes.layout.vector_products(b));
    let launch = Launch {
        name: "bytes",
        values: product.values(),
        extras: Vec::new(),
        cycles: b.div(products, if scope.unit.target.dot_products { 3 } else { 2 }),
        task_cycles: TASK_CYCLES.into(),
        scratch: blocks.scratch_end,
    };
    launch.run(b, scope, context, |b, scope, task| {
        let bytes = Bytes::new(b, scope, product, factors);
        let blocks = Blocks::new(b, &bytes, task.scratch);
        let (granule, stint) = (blocks.tiles.columns(), Stint::whole(&task));
        blocks.prepare(b);
        each_part(b, product, &bytes.layout, granule, task.count, &stint, |b, part| blocks.emit(b, part));
    });
}
