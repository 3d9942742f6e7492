//! `match`, as a chain of branches, and `let` with `else`.

use crate::diagnostics::{Code, Diagnostic, FileId};
use crate::front::mind::expressions::lowerer::Lowerer;
use crate::front::mind::expressions::patterns::binding::show_missing;
use crate::front::mind::expressions::patterns::case::Case;
use crate::front::mind::expressions::patterns::resolve::Resolving;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::outcome::{Lowered, Stop, recover};
use crate::front::mind::values::value::Val;
use crate::syntax::ast::{Block, Expr, Match, Pattern};

struct Choice<'a> {
    case: Case<'a>,
    guard: Option<&'a Expr>,
    body: &'a Block,
    is_reached: bool,
}

impl<'a> Lowerer<'a> {
    pub fn match_expr(&mut self, test: &'a Match, used: bool) -> Lowered<'a> {
        let used = used && !test.is_statement;
        let (value, choices) = self.choices(test, used)?;
        let (mut live, mut dead) = (Vec::new(), Vec::new());
        let mut is_open = !matches!(value, Val::Unknown);
        for choice in &choices {
            let decided = choice.case.decided(&value);
            if is_open && choice.is_reached && decided != Some(false) { &mut live } else { &mut dead }.push(choice);
            is_open &= decided != Some(true) || choice.guard.is_some();
        }
        // The arms without guards take every value, so the last of them needs no test.
        while let Some(guarded) = live.pop_if(|choice| choice.guard.is_some()) {
            dead.push(guarded);
        }
        let mut unused = Vec::new();
        for choice in dead {
            let checked = self.check_only(|this| {
                let (_, bindings) = this.attempt(&choice.case, choice.guard, &value)?;
                this.with_bindings(&bindings, |this| this.block(choice.body, used))
            });
            unused.push((checked?, choice.body.span));
        }
        let result = self.choose(&live, &value, used)?;
        for (other, span) in unused.iter().filter(|(other, _)| !other.has_unknown()) {
            self.at(*span, |this| this.zip(&result, other, false))?;
        }
        Ok(result)
    }

    /// Only the arm that is taken is lowered, so the others need not fit the types at hand.
    pub fn const_match(&mut self, test: &'a Match, used: bool) -> Lowered<'a> {
        let (value, choices) = self.choices(test, used)?;
        for choice in choices.iter().filter(|choice| choice.case.decided(&value) != Some(false)) {
            let (taken, bindings) = self.attempt(&choice.case, choice.guard, &value)?;
            let taken = if matches!(value, Val::Unknown) { Val::Unknown } else { taken.into() };
            if self.at(test.value.span, |this| this.as_flag(&taken, "the arm that a `const match` takes"))? {
                return self.with_bindings(&bindings, |this| this.block(choice.body, used && !test.is_statement));
            }
        }
        Err(Stop::Failed)
    }

    /// The value and the arms, which are checked for what they leave out.
    fn choices(&mut self, test: &'a Match, used: bool) -> Lowered<'a, (Val<'a>, Vec<Choice<'a>>)> {
        let value = self.expr(&test.value)?;
        let (mut choices, mut has_guessed) = (Vec::new(), false);
        for arm in &test.arms {
            let mut state = Resolving { may_fail: true, ..Resolving::default() };
            match self.resolve_pattern(&arm.pattern, &value, &mut state) {
                Ok(case) => choices.push(Choice { case, guard: arm.guard.as_ref(), body: &arm.body, is_reached: true }),
                Err(Stop::Failed) => drop(self.check_only(|this| {
                    this.declare_unknown(&arm.pattern);
                    this.block(&arm.body, used)
                })?),
                Err(stop) => return Err(stop),
            }
            has_guessed |= state.has_guessed && matches!(arm.pattern, Pattern::Name(_) | Pattern::Alternatives(..));
        }
        if choices.len() < test.arms.len() {
            return Err(Stop::Failed);
        }
        choices.extend(test.otherwise.iter().map(|body| Choice {
            case: Case::Any,
            guard: None,
            body,
            is_reached: true,
        }));
        let cases = Vec::from_iter(choices.iter().map(|choice| (&choice.case, choice.guard.is_some())));
        let coverage = self.coverage(&cases)?;
        if !coverage.missing.is_empty() {
            let message = format!("this `match` does not cover {}", show_missing(&coverage.missing));
            let mut error = Diagnostic { span: test.value.span, ..self.error(Code::NOT_COVERED, message) };
            if test.arms.iter().any(|arm| arm.guard.is_some()) {
                error = error.note("an arm with a guard does not count");
            }
            self.report(error.help("add an arm, or `_ => ...` for all the rest"));
        }
        choices.iter_mut().zip(&coverage.reached).for_each(|(choice, reached)| choice.is_reached = *reached);
        for (arm, _) in test.arms.iter().zip(&coverage.reached).filter(|(_, reached)| !**reached && !has_guessed) {
            self.warn_unreachable(&arm.pattern, test, &choices);
        }
        Ok((value, choices))
    }

    fn warn_unreachable(&mut self, pattern: &Pattern, test: &Match, choices: &[Choice<'a>]) {
        let mut warning =
            Diagnostic::warning(pattern.span(), "no value reaches this arm: the arms above take them all");
        let takes_all = |choice: &Choice| {
            choice.guard.is_none() && matches!(&choice.case, Case::Named(_, inner) if matches!(**inner, Case::Any))
        };
        if let Some(name) = choices.iter().position(takes_all).map(|position| test.arms[position].pattern.span())
            && name.start < warning.span.start
        {
            warning = warning.label(name, "this is a new name, not a constant or a variant, so it takes every value");
        }
        self.warnings.extend(Some(warning).filter(|warning| warning.span.file != FileId::LIBRARY));
    }

    /// Checks code that cannot run. Its value is good only for its type.
    fn check_only(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<'a>) -> Lowered<'a> {
        match self.aside(lower) {
            Err(Stop::Aborted) => Err(Stop::Aborted),
            checked => Ok(checked.unwrap_or(Val::Unknown)),
        }
    }

    fn choose(&mut self, choices: &[&Choice<'a>], value: &Val<'a>, used: bool) -> Lowered<'a> {
        let (first, rest) = choices.split_first().ok_or(Stop::Failed)?;
        let (taken, bindings) = self.attempt(&first.case, first.guard, value)?;
        let body = |this: &mut Self| this.with_bindings(&bindings, |this| this.block(first.body, used));
        match rest.first() {
            Some(next) => {
                self.at(next.body.span, |this| this.branch(&taken, body, |this| this.choose(rest, value, used)))
            }
            None => body(self),
        }
    }

    pub fn let_else(&mut self, pattern: &'a Pattern, value: &'a Expr, otherwise: &'a Block) -> Lowered<'a, ()> {
        let value = self.expr(value)?;
        let leave = |this: &mut Self| {
            recover(this.block(otherwise, false))?;
            let message = "the `else` of a `let` must leave, by `return`, `break`, `continue` or `panic`";
            this.at(otherwise.span, |this| this.fail(Code::TYPE_MISMATCH, message))
        };
        let mut state = Resolving { may_fail: true, ..Resolving::default() };
        let case = self.resolve_pattern(pattern, &value, &mut state).inspect_err(|_| self.declare_unknown(pattern))?;
        if case.decided(&value) == Some(false) {
            return leave(self).map(drop).inspect_err(|_| self.declare_unknown(pattern));
        }
        let (taken, bindings) = self.attempt(&case, None, &value).inspect_err(|_| self.declare_unknown(pattern))?;
        self.branch(&taken, |_| Ok(Val::unit()), leave)?;
        self.declare_all(&bindings);
        Ok(())
    }
}
