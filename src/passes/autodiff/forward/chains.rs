//! Elementwise ops that all go back to one tangent multiply their slopes first, and that tangent last.
//!
//! The slopes are the same for every direction, so a Jacobian pays one product a direction, however long the chain.

use super::rules;
use crate::ir::{Inst, Op, Value};
use crate::passes::autodiff::cotangent::Cotangent as Tangent;
use crate::passes::autodiff::emit::Emitter;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
struct Link {
    /// The value that the chain starts from, and its tangent.
    source: Value,
    moved: Tangent,
    /// The tangent that a value would have if that one were 1.
    slope: Tangent,
}

#[derive(Default)]
pub struct Chains(FxHashMap<Value, Link>);

impl Chains {
    /// The tangent of the result, if the instruction starts a chain or goes on with one.
    pub fn extend(&mut self, e: &Emitter, inst: &Inst, given: &[Option<Tangent>]) -> Option<Tangent> {
        // A `watch` is only another name.
        if !(inst.op.is_elementwise() || inst.op == Op::Watch) || matches!(inst.op, Op::Cast { .. }) {
            return None;
        }
        let link = |(&source, &moved): (&Value, &Option<Tangent>)| {
            let first = Link { source, moved: moved?, slope: Tangent::everywhere(e, e.float(source, 1.0)) };
            Some(self.0.get(&source).copied().unwrap_or(first))
        };
        let links = Vec::from_iter(inst.args.iter().zip(given).map(link));
        let Link { source, moved, .. } = *links.iter().flatten().next()?;
        if links.iter().flatten().any(|link| link.source != source) {
            return None;
        }
        let slope = rules::tangent(e, inst, &Vec::from_iter(links.iter().map(|link| link.map(|link| link.slope))))?;
        self.0.insert(inst.results[0], Link { source, moved, slope });
        let product = moved.times(e, slope.value);
        Some(if slope.is_partial(e) { product.only(e, slope.reach) } else { product })
    }
}
