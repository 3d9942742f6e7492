//! Proves inequalities between sizes, from those that are known to hold.

use super::size::{Factor, Size, Term};
use crate::ir::DimOp;
use std::cell::Cell;

/// More facts than this are forgotten, and a proof of more steps is given up, so that a question stays quick.
const MAX_FACTS: usize = 256;
const MAX_STEPS: usize = 24;

#[derive(Default)]
pub struct Bounds {
    facts: Vec<Fact>,
    steps_left: Cell<usize>,
}

enum Fact {
    AtLeast(Factor, i64),
    Natural(Size),
}

impl Bounds {
    /// How much is known, for [`Bounds::forget_since`].
    pub fn mark(&self) -> usize {
        self.facts.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        self.facts.truncate(mark);
    }

    /// From now on, `size` is not negative.
    pub fn assume(&mut self, size: &Size) {
        if size.constant().is_some() || self.facts.len() >= MAX_FACTS || self.least(size) >= Some(0) {
            return;
        }
        let (mut terms, mut least) = (size.terms(), 0);
        if terms[0].0.is_empty() {
            least = terms.remove(0).1.saturating_neg();
        }
        let [(factors, slope @ 1..)] = &terms[..] else { return self.assume_sum(size) };
        let [factor] = &factors[..] else { return self.assume_sum(size) };
        let least = least.saturating_add(slope - 1).div_euclid(*slope);
        self.facts.push(Fact::AtLeast(factor.clone(), least));
        match factor {
            Factor::Opaque(DimOp::Div, a, divisor @ Size::Const(1..)) => {
                self.assume(&a.minus(&divisor.times(&Size::Const(least))))
            }
            Factor::Opaque(DimOp::Max, a, Size::Const(floor)) if least > *floor => {
                self.assume(&a.minus(&Size::Const(least)))
            }
            Factor::Opaque(..) | Factor::Symbol(_) => {}
        }
    }

    fn assume_sum(&mut self, size: &Size) {
        if !self.is_natural(size) {
            self.facts.push(Fact::Natural(size.clone()));
        }
    }

    /// Whether it provably is not negative.
    pub fn is_natural(&self, size: &Size) -> bool {
        self.steps_left.set(MAX_STEPS);
        size.is_nonnegative() || (size.constant().is_none() && self.prove(size))
    }

    /// With each maximum that is decided replaced by its winner.
    pub fn simplified(&self, size: &Size) -> Size {
        let factor = |factor: Factor| match factor {
            Factor::Symbol(_) => factor.into(),
            Factor::Opaque(op, a, b) => match (op, self.simplified(&a), self.simplified(&b)) {
                (DimOp::Max, a, b) if self.is_natural(&a.minus(&b)) => a,
                (DimOp::Max, a, b) if self.is_natural(&b.minus(&a)) => b,
                (op, a, b) => a.apply(op, &b),
            },
        };
        rebuilt(size, |own| Some(factor(own))).expect("each factor has a size")
    }

    fn prove(&self, size: &Size) -> bool {
        let Some(steps_left) = self.steps_left.get().checked_sub(1) else { return false };
        self.steps_left.set(steps_left);
        let follows = |fact: &Fact| match fact {
            Fact::Natural(known) => size.minus(known).is_nonnegative(),
            Fact::AtLeast(..) => false,
        };
        if self.least(size) >= Some(0) || self.facts.iter().any(follows) {
            return true;
        }
        let mut terms = size.terms();
        terms.sort_by_key(|&(_, slope)| slope > 0);
        terms.into_iter().find_map(|term| self.prove_without(size, term)).unwrap_or(false)
    }

    /// Takes a maximum case by case, and a quotient as a fraction. `None` for any other term.
    fn prove_without(&self, size: &Size, (factors, slope): Term) -> Option<bool> {
        let [factor @ Factor::Opaque(op, a, b)] = &factors[..] else { return None };
        let times_slope = |part: &Size| part.times(&Size::Const(slope));
        let rest = size.minus(&times_slope(&factor.clone().into()));
        let holds_for = |part: &Size| self.prove(&rest.plus(&times_slope(part)));
        match (op, b) {
            (DimOp::Max, _) if slope < 0 => Some(holds_for(a) && holds_for(b)),
            (DimOp::Max, _) => Some(holds_for(a) || holds_for(b)),
            (DimOp::Div, Size::Const(1..)) => {
                let greatest_remainder = b.minus(&Size::ONE);
                let multiple = if slope < 0 { a.clone() } else { a.minus(&greatest_remainder) };
                Some(self.prove(&rest.times(b).plus(&times_slope(&multiple)).plus(&greatest_remainder)))
            }
            _ => None,
        }
    }

    /// Counts each factor from its own least value. If the size then grows with all of them, it is least where they are.
    fn least(&self, size: &Size) -> Option<i64> {
        let shifted = rebuilt(size, |factor| Some(Size::Const(self.least_of(&factor)?).plus(&factor.into())))?;
        let is_product = |factor: &Factor| matches!(factor, Factor::Opaque(DimOp::Add | DimOp::Sub | DimOp::Mul, ..));
        shifted.terms().into_iter().try_fold(0, |least, (factors, slope)| match factors[..] {
            [] => Some(slope),
            _ => (slope > 0 && !factors.iter().any(is_product)).then_some(least),
        })
    }

    fn least_of(&self, factor: &Factor) -> Option<i64> {
        let known = self.facts.iter().filter_map(|fact| match fact {
            Fact::AtLeast(own, least) if own == factor => Some(*least),
            Fact::AtLeast(..) | Fact::Natural(_) => None,
        });
        known.max().max(match factor {
            Factor::Symbol(symbol) => symbol.is_extent.then_some(0),
            Factor::Opaque(DimOp::Max, a, b) => self.least(a).max(self.least(b)),
            Factor::Opaque(DimOp::Div, a, Size::Const(divisor @ 1..)) => {
                self.least(a).map(|least| least.div_euclid(*divisor))
            }
            Factor::Opaque(DimOp::Div, a, b) => (self.least(a).min(self.least(b)) >= Some(0)).then_some(0),
            Factor::Opaque(DimOp::Add | DimOp::Sub | DimOp::Mul, ..) => None,
        })
    }
}

fn rebuilt(size: &Size, replace: impl Fn(Factor) -> Option<Size>) -> Option<Size> {
    size.terms().into_iter().try_fold(Size::ZERO, |sum, (factors, slope)| {
        let product = factors.into_iter().try_fold(Size::Const(slope), |all, own| Some(all.times(&replace(own)?)))?;
        Some(sum.plus(&product))
    })
}

impl Size {
    /// The polynomial that gives this one when it is multiplied by `divisor`.
    pub fn quotient(&self, divisor: &Size) -> Option<Size> {
        let leading =
            |size: &Size| size.terms().into_iter().max_by_key(|(factors, _)| (factors.len(), factors.clone()));
        let (common, coefficient) = leading(divisor)?;
        let (mut rest, mut quotient) = (self.clone(), Size::ZERO);
        for _ in 0..MAX_STEPS {
            let Some((mut factors, value)) = leading(&rest) else { return Some(quotient) };
            for factor in &common {
                factors.remove(factors.iter().position(|own| own == factor)?);
            }
            (value.checked_rem(coefficient)? == 0).then_some(())?;
            let term = factors.into_iter().fold(Size::Const(value / coefficient), |all, own| all.times(&own.into()));
            (rest, quotient) = (rest.minus(&term.times(divisor)), quotient.plus(&term));
        }
        None
    }
}
