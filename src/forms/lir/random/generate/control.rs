//! Random statements: calls, branches and loops.

use super::Generator;
use crate::forms::lir::{FuncRef, Function, Operand, Stmt, Ty, Var};
use crate::ir::Compare;
use crate::numerics::Prim;

impl Generator<'_> {
    fn call(&mut self) -> Operand {
        let callee = FuncRef(self.random.below(self.module.functions.len()) as u32);
        let Function { vars, param_count, result, .. } = self.module.function(callee);
        let mut args = vec![self.builder.param(0).into()];
        args.extend(vars[1..*param_count].iter().map(|ty| self.operand(*ty)));
        self.builder.call(callee, &args, *result).unwrap()
    }

    fn block(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        let outer = std::mem::take(&mut self.builder.function.body);
        let (visible, counts) = (self.visible.len(), self.counts.len());
        build(self);
        self.visible.truncate(visible);
        self.counts.truncate(counts);
        std::mem::replace(&mut self.builder.function.body, outer)
    }

    fn statements(&mut self, depth: usize) {
        (0..self.random.below(24 >> depth)).for_each(|_| self.statement(depth + 1));
    }

    fn branch(&mut self, depth: usize) {
        let (lanes, ending) = (self.random.pick(&self.lanes), self.random.below(12));
        let ty = self.ty(lanes);
        let is_short = self.random.one_in(3);
        let old = self.visible.iter().copied().rfind(|var| is_short && self.builder.ty(*var) == ty);
        let merged = old.unwrap_or_else(|| self.builder.var(ty));
        let condition = self.condition();
        // A return is seldom taken, or little else would run.
        let condition = if ending == 0 { (0..3).fold(condition, |all, _| self.both(all)) } else { condition };
        let [then, otherwise] = [ending, usize::MAX].map(|ending| {
            self.block(|this| {
                if is_short {
                    let value = this.arithmetic(ty);
                    this.visible.extend(value.as_var());
                } else {
                    this.statements(depth);
                }
                let value = this.operand(ty);
                this.builder.set(merged, value);
                match ending {
                    0 => this.give_back(),
                    1 | 2 if this.loops > 0 => {
                        this.builder.emit(if ending == 1 { Stmt::Break } else { Stmt::Continue })
                    }
                    _ => {}
                }
            })
        });
        self.builder.emit(Stmt::If(condition, then, otherwise));
        self.visible.extend(old.is_none().then_some(merged));
    }

    /// Often the same comparison again, or one that branches make, as they do for `&&`.
    fn condition(&mut self) -> Operand {
        let words: Vec<Var> = self.visible.iter().copied().filter(|var| self.builder.ty(*var) == Ty::I64).collect();
        let (relation, operands) = match self.random.below(6) {
            0 | 1 => return self.short_circuit(),
            2 if let Some(again) = self.compared.filter(|(_, vars)| vars.iter().all(|var| words.contains(var))) => {
                again
            }
            2 | 3 if !words.is_empty() => (self.relation(), [self.random.pick(&words), self.random.pick(&words)]),
            _ => return self.operand(Ty::BOOL),
        };
        self.compared = Some((relation, operands));
        self.prim(relation, &operands.map(Operand::Var))
    }

    fn short_circuit(&mut self) -> Operand {
        let first = self.condition();
        let result = self.builder.copy(Operand::Const(self.random.one_in(2).into(), 1));
        let [then, otherwise] = [(); 2].map(|_| {
            self.block(|this| {
                let value = match this.random.below(6) {
                    0 => return,
                    1 | 3 => first,
                    2 => this.operand(Ty::BOOL),
                    _ => {
                        this.statement(3);
                        this.condition()
                    }
                };
                this.builder.set(result, value);
            })
        });
        self.builder.emit(Stmt::If(first, then, otherwise));
        result.into()
    }

    /// A loop as short as those that are written out.
    fn count_up(&mut self) {
        let (start, end, step) = (self.random.below(3) as i64, self.random.below(8) as i64, self.random.pick(&[1, 2]));
        let index = self.builder.copy(start);
        let body = self.block(|this| {
            let more = this.builder.lt(index, end);
            this.builder.break_unless(more);
            this.visible.push(this.builder.copy(index));
            if this.random.one_in(3) {
                this.check();
            }
            (0..this.random.below(4)).for_each(|_| this.statement(3));
            this.builder.advance(index, step);
        });
        self.builder.emit(Stmt::Loop(body));
        self.visible.push(index);
    }

    /// A return that is seldom taken.
    fn check(&mut self) {
        let (a, b) = (self.small(20), self.operand(Ty::I64));
        let fails = self.prim(Prim::Compare(Compare::Eq), &[a, b]);
        let failure = self.block(Self::give_back);
        self.builder.emit(Stmt::If(fails, failure, Vec::new()));
    }

    fn both(&mut self, condition: Operand) -> Operand {
        let other = self.operand(Ty::BOOL);
        self.builder.and(condition, other)
    }

    fn repeat(&mut self, depth: usize) {
        let (trips, count, tests_first) = (self.small(3), self.builder.copy(0), self.random.one_in(2));
        let trips = self.builder.copy(trips);
        let mut early = None;
        self.loops += 1;
        let body = self.block(|this| {
            if !tests_first {
                early = this.value().as_var();
            }
            let more = this.builder.lt(count, trips);
            this.builder.break_unless(more);
            this.visible.push(this.builder.copy(count));
            this.builder.advance(count, 1);
            if this.random.one_in(4) {
                let goes_on = this.condition();
                this.builder.break_unless(goes_on);
            }
            this.statements(depth);
        });
        self.loops -= 1;
        self.builder.emit(Stmt::Loop(body));
        self.visible.extend(early);
    }

    pub(super) fn statement(&mut self, depth: usize) {
        let choice = self.random.below(32);
        let value = match choice {
            0 | 1 if depth < 3 => return self.branch(depth),
            2 | 3 if depth < 3 => return self.repeat(depth),
            4 | 8 if !self.module.functions.is_empty() => self.call(),
            7 if depth < 3 => return self.count_up(),
            5 | 6 if !self.visible.is_empty() => self.random.pick(&self.visible).into(),
            _ => self.value(),
        };
        let ty = self.builder.ty(value);
        let fitting: Vec<Var> = self.visible.iter().copied().filter(|var| self.builder.ty(*var) == ty).collect();
        match (self.random.below(4), value) {
            (0 | 1, _) if !fitting.is_empty() => self.builder.set(self.random.pick(&fitting), value),
            (2, _) => self.output(value),
            (_, Operand::Var(var)) if !self.visible.contains(&var) => self.visible.push(var),
            _ => self.visible.push(self.builder.copy(value)),
        }
    }
}
