//! Scans and sorts. Each lane of a vector works through a line of its own.

mod bundle;
mod keys;
mod network;
mod scan;
mod sort;

pub use bundle::Lines;

use super::unit::Scope;
use crate::forms::lir::{Builder, Operand};
use crate::forms::structured::Along;

/// `scope` has the address of the result.
pub fn launch_lines(b: &mut Builder, scope: &Scope, context: Operand, along: Along, lines: Lines) {
    let elements = scope.product(b, scope.shapes.extents(lines.result));
    let has_elements = b.lt(0, elements);
    b.if_then(has_elements, |b| match along {
        Along::Sort | Along::Order | Along::OrderDescending => sort::launch(b, scope, context, along, lines),
        Along::Sum | Along::SumBackwards | Along::Product | Along::Recurrence | Along::RecurrenceBackwards => {
            scan::launch(b, scope, context, along, lines);
        }
    });
}
