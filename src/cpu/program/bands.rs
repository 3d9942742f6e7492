//! Runs a block for each band of its result. Where there are bands enough, each thread takes its own.

use super::{Emitter, control};
use crate::cpu::capture::Capture;
use crate::cpu::launch::{Launch, is_worth_threads, share};
use crate::cpu::nests::loops::{self, Loop};
use crate::cpu::runtime::Service;
use crate::cpu::unit::{divide_up, offset};
use crate::forms::lir::{Address, Builder, Expr, Operand, Stmt, Ty};
use crate::forms::plan::{Action, Block, Step};
use crate::forms::structured;
use crate::ir::DType;

/// Fewer rows would wait for the `B` of their products.
const MIN_ROWS: i64 = 48;
/// Each task packs the `B` of its first band again.
const TASK_CYCLES: i64 = 4_000_000;
/// Single rows are dealt out in whole tiles.
const GRANULE: i64 = 6;

/// What one position on the last banded axis takes.
struct Slice {
    /// Of its largest tensor, and of its result.
    most_bytes: Operand,
    result_bytes: Operand,
    /// Of its first product.
    rows: Operand,
    cycles: Operand,
}

impl Emitter<'_> {
    pub(super) fn bands(&mut self, b: &mut Builder, extents: &[structured::Operand], step: &Step) {
        self.allocate(b, step.results[0]);
        let (slice, unit) = (self.slice(b, &step.blocks[0]), self.scope.unit);
        let (&last, leading) = extents.split_last().expect("some axis is banded");
        let (length, lines) = (self.scope.get(last), self.scope.product(b, leading));
        let cycles = [length, lines].into_iter().fold(slice.cycles, |cycles, factor| b.mul(cycles, factor));
        let (threads, is_large) = (b.copy(1), is_worth_threads(b, unit, cycles));
        b.if_then(is_large, |b| {
            let available = unit.call(b, Service::Threads, &[self.context]);
            b.set(threads, available);
        });
        let parts = self.parts(b, &slice, [length, lines, threads.into()]);
        let total = b.mul(lines, parts);
        // With too few bands, the threads share each kernel instead.
        let is_enough = b.le(threads, total);
        let launch = Launch {
            name: "bands",
            values: [&step.uses[..], &step.results].concat(),
            extras: vec![self.context, total, parts, slice.result_bytes],
            cycles: b.select(is_enough, cycles, 0),
            task_cycles: TASK_CYCLES.into(),
            scratch: 0.into(),
        };
        let granule = if slice.rows.as_int() == Some(1) { GRANULE } else { 1 };
        launch.run(b, &self.scope, self.context, |b, scope, task| {
            let own = share(b, task.extras[1], 1, task.index, task.count);
            let mut capture = Capture::new(Builder::new("band", &[DType::I64; 4], Some(DType::I64)));
            let scope = capture.scope(b, scope, step.uses.iter().chain(&step.results).copied());
            let sizes = [2, 3].map(|nth| capture.take(b, task.extras[nth]));
            let (environment, mut inner) = (capture.environment(b), capture.inner);
            Emitter::new(scope, self.name, inner.param(1).into()).each_band(&mut inner, extents, step, sizes, granule);
            inner.emit(Stmt::Return(Some(0.into())));
            let function = b.value(Ty::I64, Expr::FunctionAddress(unit.share(inner.finish())));
            unit.call(b, Service::RunTask, &[task.extras[0], task.pool, function, environment, own.start, own.end]);
        });
        let status = unit.call(b, Service::TaskStatus, &[self.context]);
        control::return_on_failure(b, status);
    }

    fn slice(&mut self, b: &mut Builder, body: &Block) -> Slice {
        let count = body.params[body.params.len() - 1];
        self.scope.values.insert(count, 1.into());
        let scope = &self.scope;
        let (mut most_bytes, mut result_bytes, mut rows, mut terms) = (1.into(), 0.into(), None, 0.into());
        for step in &body.steps {
            result_bytes = scope.bytes(b, step.results[0], 0);
            most_bytes = b.max(most_bytes, result_bytes);
            if let Action::Product(product) = &step.action {
                let own = scope.product(b, &product.nest.extents);
                terms = b.add(terms, own);
                rows.get_or_insert_with(|| scope.product(b, &product.nest.extents[product.nest.roles().rows]));
            }
        }
        let (rows, cycles) =
            (b.max(rows.unwrap_or(1.into()), 1), b.div(terms, scope.unit.target.vector_bytes as i64 / 4));
        self.scope.values.remove(&count);
        Slice { most_bytes, result_bytes, rows, cycles }
    }

    /// How many bands the last axis is cut into.
    fn parts(&self, b: &mut Builder, slice: &Slice, [length, lines, threads]: [Operand; 3]) -> Operand {
        let cached = b.div(self.scope.unit.target.l2_bytes as i64 / 4, slice.most_bytes);
        let least = divide_up(b, MIN_ROWS, slice.rows);
        let height = b.max(cached, least);
        let parts = divide_up(b, length, height);
        let rounds = divide_up(b, parts, threads);
        let (even, conditions) = (b.mul(rounds, threads), [b.lt(lines, threads), b.le(threads, parts)]);
        let is_uneven = b.all(conditions);
        b.select(is_uneven, even, parts)
    }

    /// The body of a function `(environment, context, first, end)`, whose bands count through all lines.
    fn each_band(
        &mut self,
        b: &mut Builder,
        extents: &[structured::Operand],
        step: &Step,
        [parts, slice_bytes]: [Operand; 2],
        granule: i64,
    ) {
        let (body, last) = (&step.blocks[0], extents.len() - 1);
        let (length, result) = (self.scope.get(extents[last]), self.scope.get(step.results[0]));
        let axis =
            |axis: usize| Loop { axis, extent: if axis == last { parts } else { self.scope.get(extents[axis]) } };
        let (axes, origin) = (Vec::from_iter((0..=last).map(axis)), vec![0.into(); extents.len()]);
        // The band's result is computed straight into its place, as an entry's is into its caller's memory.
        let offer = b.value(Ty::I64, Expr::Stack(16));
        b.store(Address::new(offer, 0), Operand::from(i64::MAX));
        self.offers.extend(body.results[0].as_value().map(|band| (band, Address::new(offer, 0))));
        let bands = b.param(2).into()..b.param(3).into();
        loops::runs(b, &axes, bands, &origin, |b, positions, index, count| {
            self.define(&body.params[..last], positions.iter().copied());
            let (kept, end) = (self.keep_panels(b, step), b.add(positions[last], count));
            b.for_range(positions[last], end, 1, |b, part| {
                let (rows, line) = (share(b, length, granule, part, parts), b.div(index, parts));
                let (height, skipped) = (b.sub(rows.end, rows.start), offset(b, rows.start, line, length));
                let place = offset(b, result, skipped, slice_bytes);
                b.store(Address::new(offer, 8), place);
                self.define(&body.params[last..], [rows.start, height]);
                self.block(b, body);
            });
            kept.into_iter().for_each(|kept| self.release(b, kept.panels.into()));
        });
    }
}
