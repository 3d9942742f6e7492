//! Runs a kernel as a function of its own: on this thread, or as tasks on the pool when it is worth waking.

use super::capture::Capture;
use super::unit::{LINE, Scope, Unit, aligned_stack, clamp, divide_up, offset, round_up};
use crate::cpu::runtime::Service;
use crate::diagnostics::Code;
use crate::forms::lir::{Builder, Expr, Operand, Stmt, Ty};
use crate::ir::{DType, Value};
use std::ops::Range;

/// A task is worth handing over from this many cycles on.
const MIN_TASK_CYCLES: i64 = 20_000;
/// Long work is cut into several tasks a thread, so that a slow thread does less.
const MAX_TASKS_PER_THREAD: i64 = 4;
/// For kernels that lose nothing by being cut finer.
pub const SHORT_TASK_CYCLES: i64 = 400_000;
const MAX_STACK_SCRATCH: i64 = 16 << 10;

pub struct Launch {
    pub name: &'static str,
    /// The scalars and tensors that the kernel names. Their extents come along.
    pub values: Vec<Value>,
    /// Further scalars.
    pub extras: Vec<Operand>,
    /// An estimate for one thread.
    pub cycles: Operand,
    /// No task is cut shorter than this, but to give each thread one.
    pub task_cycles: Operand,
    /// Bytes that each running task has to itself.
    pub scratch: Operand,
}

pub struct Task {
    pub index: Operand,
    pub count: Operand,
    pub scratch: Operand,
    /// 0 if all tasks run on one thread.
    pub pool: Operand,
    pub extras: Vec<Operand>,
}

/// Part `index` of `count` nearly equal parts of `0..total`, cut at multiples of `granule`.
pub fn share(b: &mut Builder, total: Operand, granule: i64, index: Operand, count: Operand) -> Range<Operand> {
    if count.as_int() == Some(1) {
        return 0.into()..total;
    }
    let (granules, next) = (divide_up(b, total, granule), b.add(index, 1));
    let [start, end] = [index, next].map(|index| {
        let scaled = b.mul(granules, index);
        let cut = b.div(scaled, count);
        let cut = b.mul(cut, granule);
        b.min(cut, total)
    });
    start..end
}

pub fn is_worth_threads(b: &mut Builder, unit: &Unit, cycles: Operand) -> Operand {
    if unit.target.threads { b.le(2 * MIN_TASK_CYCLES, cycles) } else { Operand::Const(false.into(), 1) }
}

/// A block with one reference. If there is no memory, the function in hand returns the error.
pub fn allocate(b: &mut Builder, unit: &Unit, context: Operand, bytes: Operand) -> Operand {
    let block = unit.call(b, Service::Allocate, &[context, bytes]);
    fail_if_null(b, block);
    block
}

pub fn fail_if_null(b: &mut Builder, address: Operand) {
    let failed = b.eq(address, 0);
    b.if_then(failed, |b| b.emit(Stmt::Return(Some(i64::from(Code::OUT_OF_MEMORY.0).into()))));
}

impl Launch {
    pub fn run(
        self,
        b: &mut Builder,
        scope: &Scope,
        context: Operand,
        kernel: impl FnOnce(&mut Builder, &mut Scope, Task),
    ) {
        let unit = scope.unit;
        let (threads, tasks) = self.divide(b, unit, context);
        let stride = round_up(b, self.scratch, LINE);
        let on_stack = stride.as_int().filter(|&bytes| bytes <= MAX_STACK_SCRATCH);
        let heap = if on_stack.is_some() {
            0.into()
        } else {
            let bytes = b.mul(stride, threads);
            allocate(b, unit, context, bytes)
        };

        let mut capture = Capture::new(Builder::new(self.name, &[DType::I64; 4], Some(DType::I64)));
        let mut inner_scope = capture.scope(b, scope, self.values);
        let extras = self.extras.iter().map(|&extra| capture.take(b, extra)).collect();
        let [count, stride, inner_heap] = [tasks, stride, heap].map(|operand| capture.take(b, operand));
        let (environment, mut inner) = (capture.environment(b), capture.inner);
        let (index, worker) = (inner.param(1).into(), inner.param(2));
        let scratch = match on_stack {
            Some(0) => 0.into(),
            Some(bytes) => aligned_stack(&mut inner, bytes),
            None => offset(&mut inner, inner_heap, worker, stride),
        };
        let pool = inner.param(3).into();
        kernel(&mut inner, &mut inner_scope, Task { index, count, scratch, pool, extras });
        inner.emit(Stmt::Return(Some(0.into())));
        let function = unit.share(inner.finish());

        let is_alone = b.eq(tasks, 1);
        b.if_else(
            is_alone,
            |b| _ = b.call(function, &[environment, 0.into(), 0.into(), 0.into()], Some(DType::I64)),
            |b| {
                let address = b.value(Ty::I64, Expr::FunctionAddress(function));
                unit.call(b, Service::Parallel, &[context, address, environment, tasks]);
            },
        );
        if on_stack.is_none() {
            unit.call(b, Service::Release, &[context, heap]);
        }
    }

    /// The most workers that may take part, and the number of tasks.
    fn divide(&self, b: &mut Builder, unit: &Unit, context: Operand) -> (Operand, Operand) {
        let is_large = is_worth_threads(b, unit, self.cycles);
        if is_large.as_int() == Some(0) {
            return (1.into(), 1.into());
        }
        let (threads, tasks) = (b.copy(1), b.copy(1));
        b.if_then(is_large, |b| {
            let available = unit.call(b, Service::Threads, &[context]);
            let worthwhile = b.div(self.cycles, MIN_TASK_CYCLES);
            let (used, are_others) = (b.min(available, worthwhile), b.lt(1, available));
            let long_tasks = b.div(self.cycles, self.task_cycles);
            let rounds = b.div(long_tasks, used);
            let most_rounds = b.select(are_others, MAX_TASKS_PER_THREAD, 1);
            let rounds = clamp(b, rounds, 1, most_rounds);
            let count = b.mul(used, rounds);
            b.set(threads, available);
            b.set(tasks, count);
        });
        (threads.into(), tasks.into())
    }
}
