//! Lets a task that is done take rows from a slower one, as `runtime/balance.mind` arranges it.
//!
//! A step is one block of `B` of one product of the batch.

use super::layout::Layout;
use crate::cpu::launch::Task;
use crate::cpu::nests::loops::blocks;
use crate::cpu::runtime::Service;
use crate::cpu::runtime::abi::{MAX_BALANCED_ROWS, MAX_CLAIMED_ROWS};
use crate::cpu::unit::Unit;
use crate::forms::lir::{Address, Builder, Expr, Operand, Ty};
use std::ops::Range;

/// With less, packing `B` again costs a helper about as much as it saves.
const MIN_ROWS: i64 = 48;
const MIN_CYCLES: i64 = 200_000;

/// The part of a task's share that is in hand.
#[derive(Clone)]
pub struct Stint {
    pub task: Operand,
    /// The earlier steps are left out, and so are the other rows of each product.
    first_step: Operand,
    rows: Option<Range<Operand>>,
    /// 0 unless others may take rows from it.
    pool: Operand,
}

pub fn is_worthwhile(b: &mut Builder, layout: &Layout) -> Operand {
    let cycles = layout.cycles(b);
    let conditions = [b.le(MIN_ROWS, layout.m), b.lt(layout.m, MAX_BALANCED_ROWS), b.le(MIN_CYCLES, cycles)];
    b.all(conditions)
}

/// Runs `body` for the task's own share, and then for whatever it can take.
pub fn each_stint(b: &mut Builder, layout: &Layout, task: &Task, body: impl FnOnce(&mut Builder, &Stint)) {
    let is_balanced = is_worthwhile(b, layout);
    if task.count.as_int() == Some(1) || is_balanced.as_int() == Some(0) {
        return body(b, &Stint::whole(task));
    }
    let pool = b.select(is_balanced, task.pool, 0);
    let words = [task.index, i64::MAX.into(), 0.into(), layout.m].map(|word| b.copy(word));
    let (own_pool, taken) = (b.copy(pool), b.value(Ty::I64, Expr::Stack(8 * words.len() as u32)));
    b.repeat(|b| {
        let [index, first_step, start, end] = words.map(Operand::from);
        body(b, &Stint { task: index, first_step, rows: Some(start..end), pool: own_pool.into() });
        let is_in_pool = b.ne(pool, 0);
        b.break_unless(is_in_pool);
        let found = layout.scope.unit.call(b, Service::TakeRows, &[pool, task.index, taken]);
        let found = b.ne(found, 0);
        b.break_unless(found);
        for (nth, word) in (0..).zip(words) {
            let value = b.load(Ty::I64, Address::new(taken, 8 * nth));
            b.set(word, value);
        }
        b.set(own_pool, 0);
    });
}

impl Stint {
    pub fn whole(task: &Task) -> Stint {
        Stint { task: task.index, first_step: i64::MAX.into(), rows: None, pool: 0.into() }
    }

    pub fn own_rows(&self, b: &mut Builder, rows: Range<Operand>) -> Range<Operand> {
        self.rows.as_ref().map_or(rows.clone(), |own| b.max(rows.start, own.start)..b.min(rows.end, own.end))
    }

    pub fn includes(&self, b: &mut Builder, step: Operand) -> Operand {
        if self.rows.is_some() { b.le(step, self.first_step) } else { Operand::Const(true.into(), 1) }
    }

    /// Covers those of `rows` that nobody takes, at most [`MAX_CLAIMED_ROWS`] at a time.
    pub fn claim(
        &self,
        b: &mut Builder,
        unit: &Unit,
        step: Operand,
        rows: Range<Operand>,
        body: impl FnOnce(&mut Builder, Range<Operand>),
    ) {
        if self.rows.is_none() {
            return blocks(b, rows, MAX_CLAIMED_ROWS.into(), body);
        }
        let next = b.copy(rows.start);
        b.repeat(|b| {
            let (most, is_in_pool) = (b.add(next, MAX_CLAIMED_ROWS), b.ne(self.pool, 0));
            let end = b.min(most, rows.end);
            let end = b.copy(end);
            b.if_then(is_in_pool, |b| {
                let args = [self.pool, self.task, step, rows.start, next.into(), rows.end];
                let claimed = unit.call(b, Service::ClaimRows, &args);
                b.set(end, claimed);
            });
            let has_rows = b.lt(next, end);
            b.break_unless(has_rows);
            body(b, next.into()..end.into());
            b.set(next, end);
        });
    }
}
