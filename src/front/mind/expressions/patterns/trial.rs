//! Tries a value against a case. Every payload that a value holds is there to be read, so no test needs a branch.

use super::case::{Case, Whole};
use crate::front::mind::expressions::lowerer::Lowerer;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::Binary;
use crate::syntax::ast::{BinaryOp, Expr};
use std::collections::BTreeMap;

pub type Bindings<'a> = BTreeMap<&'a str, Val<'a>>;

/// One way in which a value may fit a case.
#[derive(Clone, Default)]
struct Fit<'a> {
    conditions: Vec<Tensor>,
    bindings: Bindings<'a>,
}

impl<'a> Lowerer<'a> {
    /// Whether the value fits and passes the guard, and what the names then stand for.
    /// As in Rust, the guard is tried with each alternative that fits.
    pub fn attempt(
        &mut self,
        case: &Case<'a>,
        guard: Option<&'a Expr>,
        value: &Val<'a>,
    ) -> Lowered<'a, (Tensor, Bindings<'a>)> {
        let mut fits = self.fits(case, value)?.into_iter();
        let first = fits.next().ok_or(Stop::Failed)?;
        let (mut taken, mut bindings) = (self.passes(&first, guard)?, first.bindings);
        for fit in fits {
            let [earlier, later] = [&bindings, &fit.bindings].map(|own| Val::tuple(own.values().cloned().collect()));
            let chosen = self.branch(&taken, |_| Ok(earlier), |_| Ok(later))?;
            for (position, value) in bindings.values_mut().enumerate() {
                *value = self.part(&chosen, position)?;
            }
            taken = self.short_circuit(&taken, false, |this| this.passes(&fit, guard))?;
        }
        Ok((taken, bindings))
    }

    fn passes(&mut self, fit: &Fit<'a>, guard: Option<&'a Expr>) -> Lowered<'a, Tensor> {
        let fits = self.logic(Binary::And, &fit.conditions)?;
        let Some(guard) = guard else { return Ok(fits) };
        self.short_circuit(&fits, true, |this| this.with_bindings(&fit.bindings, |this| this.condition(guard)))
    }

    pub fn with_bindings<T>(&mut self, bindings: &Bindings<'a>, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.frame.variables.len();
        self.declare_all(bindings);
        let lowered = lower(self);
        self.frame.truncate(outer);
        lowered
    }

    pub fn declare_all(&mut self, bindings: &Bindings<'a>) {
        bindings.iter().for_each(|(name, value)| self.declare(name, value.clone(), None));
    }

    fn fits(&mut self, case: &Case<'a>, value: &Val<'a>) -> Lowered<'a, Vec<Fit<'a>>> {
        self.check_limits()?;
        let only_if = |conditions| vec![Fit { conditions, bindings: Bindings::new() }];
        Ok(match case {
            Case::Any => only_if(Vec::new()),
            Case::Value(..) if matches!(value, Val::Unknown) => only_if(Vec::new()),
            Case::Named(name, inner) => {
                let mut fits = self.fits(inner, value)?;
                fits.iter_mut().for_each(|fit| _ = fit.bindings.insert(name, value.clone()));
                fits
            }
            Case::Value(tests, _) => {
                let test = |&(op, operand)| {
                    let operand = self.operand(operand)?;
                    let holds = match op {
                        BinaryOp::Eq => self.compare_values(op, value, &operand)?,
                        _ => self.operate(op, value, &operand)?,
                    };
                    self.as_condition(&holds)
                };
                only_if(tests.iter().map(test).collect::<Result<_, _>>()?)
            }
            Case::Either(cases) => {
                let possible = Vec::from_iter(cases.iter().filter(|case| case.decided(value) != Some(false)));
                let mut fits = Vec::new();
                for case in if possible.is_empty() { vec![&cases[0]] } else { possible } {
                    fits.extend(self.fits(case, value)?);
                }
                if case.binds() {
                    return Ok(fits);
                }
                let each = fits.iter().map(|fit| self.logic(Binary::And, &fit.conditions));
                let each: Vec<_> = each.collect::<Result<_, _>>()?;
                only_if(vec![self.logic(Binary::Or, &each)?])
            }
            Case::Parts(whole, parts) => {
                let mut fits = only_if(Vec::new());
                if let Whole::Variant(ty, variant) = whole
                    && let Some(own) = self.as_variant_of(value, ty)
                {
                    fits[0].conditions.push(self.is_variant(&own, *variant)?);
                }
                let holder = if parts.is_empty() { Val::Unknown } else { self.payload(value, whole)? };
                for (position, part) in parts {
                    let inner = self.part(&holder, *position).and_then(|item| self.fits(part, &item))?;
                    fits = self.each_with_each(fits, &inner)?;
                }
                fits
            }
        })
    }

    fn each_with_each(&mut self, outer: Vec<Fit<'a>>, inner: &[Fit<'a>]) -> Lowered<'a, Vec<Fit<'a>>> {
        let mut fits = Vec::new();
        for fit in outer {
            self.spend((inner.len() - 1) * (1 + fit.conditions.len() + fit.bindings.len()));
            self.check_limits()?;
            for (mut fit, more) in std::iter::repeat_n(fit, inner.len()).zip(inner) {
                fit.conditions.extend(more.conditions.iter().cloned());
                fit.bindings.extend(more.bindings.clone());
                fits.push(fit);
            }
        }
        Ok(fits)
    }
}
