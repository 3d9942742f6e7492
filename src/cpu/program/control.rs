//! Calls, branches and loops.

use super::{Emitter, slots};
use crate::cpu::maths::{MAX_INLINE_LENGTH, scalar_length};
use crate::cpu::product::Kept;
use crate::forms::lir::{Builder, Expr, FuncRef, Operand, Stmt, Ty, Var};
use crate::forms::plan::{Action, Block, Step};
use crate::forms::structured;
use crate::ir::{DType, Value};

pub fn return_on_failure(b: &mut Builder, status: Operand) {
    let failed = b.ne(status, 0);
    b.if_then(failed, |b| b.emit(Stmt::Return(Some(status))));
}

impl Emitter<'_> {
    pub(super) fn call(&mut self, b: &mut Builder, callee: FuncRef, args: &[structured::Operand], results: &[Value]) {
        let words = self.hand_over(b, args, &[]);
        let counts = [words.len(), self.word_types(results).len()];
        let [params, result_slots] = counts.map(|count| b.value(Ty::I64, Expr::Stack(8 * count.max(1) as u32)));
        slots::write(b, params, &words);
        let status = b.call(callee, &[self.context, params, result_slots], Some(DType::I64));
        return_on_failure(b, status.expect("a function has a status"));
        self.read_slots(b, result_slots, results);
    }

    pub(super) fn branch(&mut self, b: &mut Builder, condition: structured::Operand, step: &Step) {
        let results: Vec<_> = self.word_types(&step.results).into_iter().map(|ty| b.var(ty)).collect();
        // Each side gives these up itself.
        self.dying.clear();
        let [then, otherwise] = [0, 1].map(|side| {
            b.block(|b| {
                let words = self.block(b, &step.blocks[side]);
                results.iter().zip(words).for_each(|(&result, word)| b.set(result, word));
            })
        });
        b.emit(Stmt::If(self.scope.get(condition), then, otherwise));
        self.define(&step.results, results.into_iter().map(Operand::Var));
    }

    /// A `for` over `range`, or else a `while`.
    pub(super) fn repeat(
        &mut self,
        b: &mut Builder,
        range: Option<[structured::Operand; 2]>,
        initial: &[structured::Operand],
        step: &Step,
    ) {
        let mut read_inside: Vec<_> = step.blocks.iter().flat_map(Block::free_values).collect();
        read_inside.sort_unstable();
        let carried: Vec<Var> = self.hand_over(b, initial, &read_inside).into_iter().map(|word| b.copy(word)).collect();
        let state = || carried.iter().map(|&var| Operand::Var(var));
        let counter = range.map(|[start, end]| (b.copy(self.scope.get(start)), self.scope.get(end)));
        let kept = self.keep_panels(b, step);
        let repeated_before = std::mem::replace(&mut self.repeats, true);
        let maths: usize = step.blocks.iter().map(scalar_length).sum();
        let called_before = std::mem::replace(&mut self.calls_maths, maths > MAX_INLINE_LENGTH);
        b.repeat(|b| {
            let goes_on = match counter {
                Some((index, end)) => b.lt(index, end),
                None => {
                    self.define(&step.blocks[0].params, state());
                    self.block(b, &step.blocks[0])[0]
                }
            };
            b.break_unless(goes_on);
            let body = &step.blocks[step.blocks.len() - 1];
            self.define(&body.params, counter.map(|(index, _)| index.into()).into_iter().chain(state()));
            // A carried value may move to another's place, so all are read before any is written.
            let next: Vec<_> = self.block(b, body).into_iter().map(|word| b.copy(word)).collect();
            carried.iter().zip(next).for_each(|(&var, word)| b.set(var, word));
            if let Some((index, _)) = counter {
                b.advance(index, 1);
            }
        });
        (self.repeats, self.calls_maths) = (repeated_before, called_before);
        kept.into_iter().for_each(|kept| self.release(b, kept.panels.into()));
        self.define(&step.results, state());
    }

    /// Makes variables for each product in a loop whose `B` exists before it, unless an outer loop has.
    pub(super) fn keep_panels(&mut self, b: &mut Builder, step: &Step) -> Vec<Kept> {
        let mut kept = Vec::new();
        for block in &step.blocks {
            block.walk(&mut |inner| {
                if let Action::Product(product) = &inner.action
                    && product.nest.b_values().iter().all(|value| self.scope.values.contains_key(value))
                {
                    self.kept_panels.entry(inner.results[0]).or_insert_with(|| *kept.push_mut(Kept::new(b)));
                }
            });
        }
        kept
    }
}
