//! The steps that compute tensors: each finds its buffers, and then launches its kernel.

use super::Emitter;
use super::buffers::can_overwrite;
use crate::cpu::launch::allocate;
use crate::cpu::nests::launch_stages;
use crate::cpu::nests::row::Row;
use crate::cpu::product::{launch_product, stores_once};
use crate::cpu::runtime::Service;
use crate::forms::lir::{Address, Builder, Expr, Operand, Ty};
use crate::forms::plan::{Destination, Nest, Product, Step};
use crate::forms::structured::Kind;
use crate::ir::Value;

impl Emitter<'_> {
    pub(super) fn window(&mut self, b: &mut Builder, nest: &Nest) {
        let (load, source, _) = nest.reads()[0];
        let data = Row::new(&self.scope, nest, &vec![0.into(); nest.rank], None, 1).address(b, load).origin;
        let owner = self.take(b, source);
        self.bind(nest.target(), owner, data);
    }

    pub(super) fn stages(&mut self, b: &mut Builder, stages: &[Nest], shared_axes: usize, step: &Step) {
        let results = &step.results;
        if let [nest @ Nest { rank: 0, kind: Kind::Map(_), .. }] = stages {
            let value = Row::prepared(b, &self.scope, nest, &[], None, 1).value(b, 0.into(), None);
            self.scope.values.insert(results[0], value);
            return;
        }
        let compute = |emitter: &mut Self, b: &mut Builder| {
            if let Some(tensor) = step.overwrites {
                emitter.allocate_over(b, stages[stages.len() - 1].target(), tensor, Operand::Const(true.into(), 1));
            }
            emitter.compute(b, results, |emitter, b| {
                launch_stages(b, &emitter.scope, emitter.context, stages, shared_axes)
            });
        };
        // State that stays where it is does not leave the program, so its NaNs may stay as they are.
        match stages {
            [nest] if let Some(param) = nest.only_cleans_nans().filter(|source| self.inputs.contains(source)) => {
                self.keep_if_lent(b, [param, nest.target()], compute)
            }
            _ => compute(self, b),
        }
    }

    pub(super) fn product(&mut self, b: &mut Builder, product: &Product, step: &Step) {
        let result = step.results[0];
        if let Some(addend) = step.overwrites {
            let is_safe = stores_once(b, &self.scope, product);
            self.allocate_over(b, result, addend, is_safe);
        }
        self.compute(b, &[result], |emitter, b| {
            emitter.scope.values.insert(product.nest.target(), emitter.scope.get(result));
            launch_product(b, &emitter.scope, emitter.context, product, emitter.kept_panels.get(&result).copied());
        });
    }

    /// Runs `launch` with a place in memory for each result, a scalar too.
    fn compute(&mut self, b: &mut Builder, results: &[Value], launch: impl FnOnce(&mut Self, &mut Builder)) {
        let shapes = self.scope.shapes;
        for &result in results {
            if !shapes.is_tensor(result) {
                self.scope.values.insert(result, b.value(Ty::I64, Expr::Stack(8)));
            } else if !self.owners.contains_key(&result) {
                self.allocate(b, result);
            }
        }
        launch(self, b);
        for &result in results.iter().filter(|&&result| !shapes.is_tensor(result)) {
            let value = b.load(Ty::scalar(shapes.dtype(result)), Address::new(self.scope.get(result), 0));
            self.scope.values.insert(result, value);
        }
    }

    pub(super) fn update(&mut self, b: &mut Builder, nest: &Nest, destination: Destination, result: Value) {
        match destination {
            Destination::Fresh => self.allocate(b, result),
            Destination::Existing => self.make_unique(b, nest, result),
            Destination::Grown(source) => return self.grow(b, nest, source, result),
        }
        self.store_into(b, nest, self.scope.get(result));
    }

    fn store_into(&mut self, b: &mut Builder, nest: &Nest, data: Operand) {
        let old = self.scope.values.insert(nest.target(), data);
        launch_stages(b, &self.scope, self.context, std::slice::from_ref(nest), nest.rank);
        self.scope.values.extend(old.map(|old| (nest.target(), old)));
    }

    /// Gives `result` the elements of the nest's target, in a buffer that nothing else refers to.
    fn make_unique(&mut self, b: &mut Builder, nest: &Nest, result: Value) {
        let (target, unit, context) = (nest.target(), self.scope.unit, self.context);
        let (old_owner, old_data) = (self.take(b, target), self.scope.get(target));
        self.alone.insert(result);
        if self.alone.contains(&target) {
            return self.bind(result, old_owner, old_data);
        }
        let (owner, data) = (b.copy(old_owner), b.copy(old_data));
        let is_alone = can_overwrite(b, owner.into(), data.into(), None);
        b.if_else(
            is_alone,
            |_| {},
            |b| {
                let bytes = self.scope.bytes(b, target, 0);
                let block = allocate(b, unit, context, bytes);
                unit.call(b, Service::Copy, &[block, data.into(), bytes]);
                self.release(b, owner.into());
                b.set(owner, block);
                b.set(data, block);
            },
        );
        self.bind(result, owner.into(), data.into());
    }

    /// Lets `result` take over the buffer of `source`, its first rows, if there is room behind them.
    fn grow(&mut self, b: &mut Builder, nest: &Nest, source: Value, result: Value) {
        let (old_owner, old_data) = (self.take(b, source), self.scope.get(source));
        let (owner, data, bytes) = (b.copy(old_owner), b.copy(old_data), self.scope.bytes(b, result, 0));
        let rows = self.scope.shapes.extents(source).iter().zip(self.scope.shapes.extents(result)).skip(1);
        let fits = rows.fold(can_overwrite(b, old_owner, old_data, Some(bytes)), |fits, (&old, &new)| {
            let is_equal = b.eq(self.scope.get(old), self.scope.get(new));
            b.and(fits, is_equal)
        });
        b.if_else(
            fits,
            |_| {},
            |b| {
                // Spare room makes appending in a loop take amortised constant time.
                let spare = if self.repeats { b.div(bytes, 2) } else { 0.into() };
                let capacity = b.add(bytes, spare);
                let block = allocate(b, self.scope.unit, self.context, capacity);
                self.store_into(b, nest, block);
                self.release(b, old_owner);
                b.set(owner, block);
                b.set(data, block);
            },
        );
        self.bind(result, owner.into(), data.into());
    }
}
