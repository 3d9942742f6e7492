//! Extents and other integers as polynomials in a normal form, so that `h * w` equals `w * h`.

use crate::ir::{Dim, DimOp};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

/// A product with more terms than this is not multiplied out.
const MAX_TERMS: usize = 64;
/// A size with more factors than this is tracked as a symbol of its own.
pub const MAX_SIZE_WEIGHT: usize = 48;

/// An integer that is known only at run time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol {
    /// Terms are ordered by when their values were defined. When one was first used would depend on dead code.
    pub age: u32,
    pub id: usize,
    pub name: Rc<str>,
    /// Extents are never negative.
    pub is_extent: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Factor {
    Symbol(Symbol),
    /// What no polynomial expresses, or only one that is too large.
    Opaque(DimOp, Size, Size),
}

/// Sorted factors, and a coefficient that is not 0.
pub(super) type Term = (Vec<Factor>, i64);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Size {
    Const(i64),
    /// Sorted terms, of which at least one has factors.
    Sum(Rc<[Term]>),
}

impl From<Factor> for Size {
    fn from(factor: Factor) -> Size {
        Size::Sum(Rc::new([(vec![factor], 1)]))
    }
}

impl Size {
    pub const ZERO: Size = Size::Const(0);
    pub const ONE: Size = Size::Const(1);

    pub fn constant(&self) -> Option<i64> {
        if let Size::Const(value) = self { Some(*value) } else { None }
    }

    pub fn as_symbol(&self) -> Option<&Symbol> {
        match self.as_factor()? {
            Factor::Symbol(symbol) => Some(symbol),
            Factor::Opaque(..) => None,
        }
    }

    fn as_factor(&self) -> Option<&Factor> {
        let Size::Sum(terms) = self else { return None };
        let [(factors, 1)] = &terms[..] else { return None };
        if let [factor] = &factors[..] { Some(factor) } else { None }
    }

    pub(super) fn terms(&self) -> Vec<Term> {
        match self {
            Size::Const(0) => Vec::new(),
            Size::Const(value) => vec![(Vec::new(), *value)],
            Size::Sum(terms) => terms.to_vec(),
        }
    }

    /// `None` on overflow.
    fn from_terms(terms: impl IntoIterator<Item = Term>) -> Option<Size> {
        let mut sums = BTreeMap::new();
        for (factors, coefficient) in terms {
            let sum: &mut i64 = sums.entry(factors).or_default();
            *sum = sum.checked_add(coefficient)?;
        }
        let terms: Vec<Term> = sums.into_iter().filter(|(_, coefficient)| *coefficient != 0).collect();
        Some(match &terms[..] {
            [] => Size::ZERO,
            [(factors, value)] if factors.is_empty() => Size::Const(*value),
            _ => Size::Sum(terms.into()),
        })
    }

    pub fn apply(&self, op: DimOp, other: &Size) -> Size {
        let simplified = match (self, other, op) {
            (Size::Const(a), Size::Const(b), _) => op.apply(*a, *b).map(Size::Const),
            (_, _, DimOp::Add) => Size::from_terms([self.terms(), other.terms()].concat()),
            (_, _, DimOp::Sub) => other.expand(&Size::Const(-1)).map(|negated| self.plus(&negated)),
            (_, _, DimOp::Mul) => self.expand(other),
            (_, &Size::Const(divisor @ 1..), DimOp::Div) => self.divide_by(divisor),
            (_, _, DimOp::Max) if self.minus(other).is_nonnegative() => Some(self.clone()),
            (_, _, DimOp::Max) if other.minus(self).is_nonnegative() => Some(other.clone()),
            _ => None,
        };
        simplified.unwrap_or_else(|| Factor::Opaque(op, self.clone(), other.clone()).into())
    }

    pub fn plus(&self, other: &Size) -> Size {
        self.apply(DimOp::Add, other)
    }

    pub fn minus(&self, other: &Size) -> Size {
        self.apply(DimOp::Sub, other)
    }

    pub fn times(&self, other: &Size) -> Size {
        self.apply(DimOp::Mul, other)
    }

    pub fn at_least_zero(&self) -> Size {
        self.apply(DimOp::Max, &Size::ZERO)
    }

    /// A negative constant becomes 0, so that it can be an extent on the way to its error.
    pub fn clamp_constant(self) -> Size {
        self.constant().map_or(self, |value| Size::Const(value.max(0)))
    }

    /// Rounds up. The divisor is positive.
    pub fn ceil_div(&self, divisor: &Size) -> Size {
        self.plus(&divisor.minus(&Size::ONE)).apply(DimOp::Div, divisor)
    }

    pub fn product<'s>(sizes: impl IntoIterator<Item = &'s Size>) -> Size {
        sizes.into_iter().fold(Size::ONE, |product, size| product.times(size))
    }

    fn expand(&self, other: &Size) -> Option<Size> {
        let (left, right) = (self.terms(), other.terms());
        if left.len() * right.len() > MAX_TERMS {
            return None;
        }
        let multiply = |a: &Term, b: &Term| {
            let mut factors = [&a.0[..], &b.0].concat();
            factors.sort();
            Some((factors, a.1.checked_mul(b.1)?))
        };
        let products = left.iter().flat_map(|a| right.iter().map(move |b| multiply(a, b)));
        Size::from_terms(products.collect::<Option<Vec<_>>>()?)
    }

    /// Takes whole multiples of the divisor out of the division, so that `(h - 2) / 2 + 1` is `h / 2`.
    fn divide_by(&self, divisor: i64) -> Option<Size> {
        let part = |of: fn(i64, i64) -> i64| {
            Size::from_terms(self.terms().into_iter().map(|(factors, value)| (factors, of(value, divisor))))
        };
        let (whole, rest) = (part(i64::div_euclid)?, part(i64::rem_euclid)?);
        Some(match (&rest, rest.as_factor()) {
            (Size::Const(_), _) => whole,
            (_, Some(Factor::Opaque(DimOp::Div, inner, Size::Const(first @ 1..)))) => {
                whole.plus(&inner.divide_by(first.checked_mul(divisor)?)?)
            }
            _ => whole.plus(&Factor::Opaque(DimOp::Div, rest.clone(), Size::Const(divisor)).into()),
        })
    }

    /// The quotient, where the divisor is meant to divide evenly: common factors cancel.
    pub fn exact_div(&self, divisor: &Size) -> Size {
        let [(common, coefficient)] = &divisor.terms()[..] else { return self.apply(DimOp::Div, divisor) };
        let cancel = |(mut factors, value): Term| {
            for factor in common {
                factors.remove(factors.iter().position(|own| own == factor)?);
            }
            Some((factors, value))
        };
        match self.terms().into_iter().map(cancel).collect::<Option<Vec<_>>>().and_then(Size::from_terms) {
            Some(cancelled) => cancelled.apply(DimOp::Div, &Size::Const(*coefficient)),
            None => self.apply(DimOp::Div, divisor),
        }
    }

    /// The value of `unknown` that makes this equal to `target`, if this is linear in it.
    pub fn solve(&self, unknown: &Symbol, target: &Size) -> Option<Size> {
        let (mut slope, mut offset) = (Vec::new(), Vec::new());
        for (mut factors, value) in self.terms() {
            match factors.iter().position(|factor| matches!(factor, Factor::Symbol(symbol) if symbol == unknown)) {
                Some(at) => {
                    factors.remove(at);
                    slope.push((factors, value));
                }
                None => offset.push((factors, value)),
            }
        }
        let (slope, offset) = (Size::from_terms(slope)?, Size::from_terms(offset)?);
        let linear = ![&slope, &offset].iter().any(|part| part.symbols().contains(&unknown));
        linear.then(|| target.minus(&offset).exact_div(&slope))
    }

    /// Whether it provably is.
    pub fn is_nonnegative(&self) -> bool {
        let factor = |factor: &Factor| match factor {
            Factor::Symbol(symbol) => symbol.is_extent,
            Factor::Opaque(DimOp::Sub, ..) => false,
            Factor::Opaque(DimOp::Max, a, b) => a.is_nonnegative() || b.is_nonnegative(),
            Factor::Opaque(_, a, b) => a.is_nonnegative() && b.is_nonnegative(),
        };
        match self {
            Size::Const(value) => *value >= 0,
            Size::Sum(terms) => terms.iter().all(|(factors, value)| *value >= 0 && factors.iter().all(factor)),
        }
    }

    /// Whether it provably is.
    pub fn exceeds(&self, other: &Size) -> bool {
        self.minus(other).minus(&Size::ONE).is_nonnegative()
    }

    /// Whether the two are unequal whatever their symbols are.
    pub fn contradicts(&self, other: &Size) -> bool {
        self != other && (self.exceeds(other) || other.exceeds(self))
    }

    /// With repeats, so the count also measures how large the expression is.
    pub fn symbols(&self) -> Vec<&Symbol> {
        let mut symbols = Vec::new();
        self.visit(&mut |factor| {
            if let Factor::Symbol(symbol) = factor {
                symbols.push(symbol);
            }
        });
        symbols
    }

    /// How many factors it has, at any depth.
    pub fn weight(&self) -> usize {
        let mut weight = 0;
        self.visit(&mut |_| weight += 1);
        weight
    }

    fn visit<'s>(&'s self, visit: &mut impl FnMut(&'s Factor)) {
        let Size::Sum(terms) = self else { return };
        for factor in terms.iter().flat_map(|(factors, _)| factors) {
            visit(factor);
            if let Factor::Opaque(_, a, b) = factor {
                a.visit(visit);
                b.visit(visit);
            }
        }
    }

    /// As an expression, with the number that `index` gives each symbol.
    pub fn to_dim(&self, index: &mut impl FnMut(&Symbol) -> Option<usize>) -> Option<Dim> {
        let mut terms = self.terms();
        terms.sort_by_key(|(factors, value)| (*value < 0, factors.is_empty()));
        let mut sum = None;
        for (factors, value) in terms {
            let (op, value) = match value.checked_neg() {
                Some(negated @ 1..) if sum.is_some() => (DimOp::Sub, negated),
                _ => (DimOp::Add, value),
            };
            let mut product = (value != 1 || factors.is_empty()).then_some(Dim::Const(value));
            for factor in factors {
                let factor = match factor {
                    Factor::Symbol(symbol) => Dim::Name(index(&symbol)?),
                    Factor::Opaque(op, a, b) => Dim::binary(op, a.to_dim(index)?, b.to_dim(index)?),
                };
                product = Some(extend(product, DimOp::Mul, factor));
            }
            sum = Some(extend(sum, op, product?));
        }
        Some(sum.unwrap_or(Dim::Const(0)))
    }

    pub fn from_dim(dim: &Dim, names: &[Size]) -> Option<Size> {
        match dim {
            Dim::Const(value) => Some(Size::Const(*value)),
            Dim::Name(index) => names.get(*index).cloned(),
            Dim::Binary(op, a, b) => Some(Size::from_dim(a, names)?.apply(*op, &Size::from_dim(b, names)?)),
            Dim::Unknown => None,
        }
    }

    /// As an expression over a list that has what `look_up` gives for each use of a symbol.
    pub fn to_dim_over<T>(&self, mut look_up: impl FnMut(&Symbol) -> Option<T>) -> Option<(Dim, Vec<T>)> {
        let mut uses = Vec::new();
        let dim = self.to_dim(&mut |symbol| {
            uses.push(look_up(symbol)?);
            Some(uses.len() - 1)
        })?;
        Some((dim, uses))
    }

    /// `None` when `replace` has nothing for one of its symbols.
    pub fn substitute(&self, replace: impl FnMut(&Symbol) -> Option<Size>) -> Option<Size> {
        let (dim, replacements) = self.to_dim_over(replace)?;
        Size::from_dim(&dim, &replacements)
    }
}

fn extend(left: Option<Dim>, op: DimOp, right: Dim) -> Dim {
    match left {
        Some(left) => Dim::binary(op, left, right),
        None => right,
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (dim, names) = self.to_dim_over(|symbol| Some(symbol.name.to_string())).ok_or(fmt::Error)?;
        dim.display(&names).fmt(f)
    }
}

impl From<Symbol> for Size {
    fn from(symbol: Symbol) -> Size {
        Factor::Symbol(symbol).into()
    }
}
