//! How wide the lanes of a nest's vectors are, which decides how many of them fit a register.

use super::changes::Change;
use super::nest::Nest;
use crate::forms::structured::{Node, ScalarOp};
use crate::ir::{DType, Scalar};
use crate::numerics::{self, Arithmetic, Machine, MathFn, Prim};

impl Nest {
    /// The bytes of the widest lane among the vectors along `axis`.
    pub fn widest_lane(&self, axis: usize) -> usize {
        self.widest_lane_under(&self.changes(1 << axis))
    }

    /// Whether a factor of a product can be computed along `axis`, in the vectors that hold its sums.
    pub fn fits_sums_along(&self, axis: usize) -> bool {
        self.widest_lane_under(&self.changes_in_panel(axis)) == self.dtype().compute().size()
    }

    fn widest_lane_under(&self, changes: &[Change]) -> usize {
        let mut is_vector = vec![false; changes.len()];
        let values = if self.more.is_empty() { vec![self.roots()[0]] } else { self.roots() };
        values.iter().for_each(|value| is_vector[value.index()] = true);
        let mut widest = 0;
        for id in self.ids().rev() {
            if !is_vector[id.index()] {
                continue;
            }
            let (node, dtype) = &self.body.nodes[id.index()];
            widest = widest.max(dtype.compute().size());
            if changes[id.index()] != Change::Arbitrary {
                continue;
            }
            if let Node::Apply(ScalarOp::Math(function), args) = node {
                widest = widest.max(widest_lane_of(*function, &vec![*dtype; args.len()]));
            }
            for input in node.inputs() {
                is_vector[input.index()] |= self.load(id).is_none() || changes[input.index()] == Change::Arbitrary;
            }
        }
        widest
    }
}

/// The bytes of the widest lane that computing `function` goes through.
fn widest_lane_of(function: MathFn, args: &[DType]) -> usize {
    let mut probe = Probe(0);
    numerics::expand(&mut probe, function, args);
    probe.0
}

struct Probe(usize);

impl Probe {
    fn note(&mut self, dtype: DType) -> DType {
        self.0 = self.0.max(dtype.compute().size());
        dtype
    }
}

impl Arithmetic for Probe {
    type Value = DType;

    fn dtype(&self, value: DType) -> DType {
        value
    }

    fn constant(&mut self, value: Scalar) -> DType {
        self.note(value.dtype)
    }

    fn prim(&mut self, prim: Prim, args: &[DType]) -> DType {
        self.note(prim.result_dtype(args[args.len() - 1]))
    }

    fn function(&mut self, function: MathFn, args: &[DType]) -> DType {
        numerics::expand(self, function, args)
    }
}

impl Machine for Probe {
    fn rarely(&mut self, _: DType, _: DType, slow: impl FnOnce(&mut Self) -> DType) -> DType {
        slow(self)
    }

    fn iterate<const N: usize>(
        &mut self,
        state: [DType; N],
        go_on: impl Fn(&mut Self, [DType; N]) -> DType,
        step: impl Fn(&mut Self, [DType; N]) -> [DType; N],
    ) -> [DType; N] {
        go_on(self, state);
        step(self, state)
    }

    fn lookup(&mut self, dtype: DType, _: &'static [u64], _: DType) -> DType {
        self.note(dtype)
    }
}
