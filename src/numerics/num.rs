//! Values of an [`Arithmetic`] with Rust's operators, so that formulas read as formulas. Each operator is one [`Prim`].

use super::{Arithmetic, Machine, MathFn, Prim};
use crate::ir::{Compare, DType, Scalar};
use std::cell::RefCell;
use std::ops;

pub(super) struct Num<'a, A: Arithmetic> {
    machine: &'a RefCell<&'a mut A>,
    value: A::Value,
}

impl<A: Arithmetic> Clone for Num<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Arithmetic> Copy for Num<'_, A> {}

/// Applies a formula to values of `machine`.
#[inline(always)]
pub(super) fn compute<A: Arithmetic, const N: usize>(
    machine: &mut A,
    args: [A::Value; N],
    formula: impl for<'a> FnOnce([Num<'a, A>; N]) -> Num<'a, A>,
) -> A::Value {
    let machine = &RefCell::new(machine);
    formula(args.map(|value| Num { machine, value })).value
}

/// A [`Num`], or a literal that takes the type of the other operand.
pub(super) trait Operand<N>: Copy {
    fn beside(self, other: N) -> N;
}

impl<'a, A: Arithmetic> Operand<Num<'a, A>> for Num<'a, A> {
    #[inline(always)]
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a, A: Arithmetic> Operand<Num<'a, A>> for f64 {
    #[inline(always)]
    fn beside(self, other: Num<'a, A>) -> Num<'a, A> {
        other.constant(Scalar::float(other.dtype(), self))
    }
}

impl<'a, A: Arithmetic> Operand<Num<'a, A>> for i64 {
    #[inline(always)]
    fn beside(self, other: Num<'a, A>) -> Num<'a, A> {
        other.constant(Scalar::int(other.dtype(), self))
    }
}

macro_rules! binary_methods {
    ($($name:ident => $prim:expr,)*) => {$(
        #[inline(always)]
        pub fn $name(self, other: impl Operand<Self>) -> Self {
            self.binary($prim, other)
        }
    )*};
}

impl<A: Arithmetic> Num<'_, A> {
    #[inline(always)]
    pub fn dtype(self) -> DType {
        self.machine.borrow().dtype(self.value)
    }

    #[inline(always)]
    pub fn constant(self, value: Scalar) -> Self {
        Num { value: self.machine.borrow_mut().constant(value), ..self }
    }

    /// A literal of the same type.
    #[inline(always)]
    pub fn like(self, literal: impl Operand<Self>) -> Self {
        literal.beside(self)
    }

    #[inline(always)]
    fn prim(self, prim: Prim, args: &[A::Value]) -> Self {
        Num { value: self.machine.borrow_mut().prim(prim, args), ..self }
    }

    #[inline(always)]
    pub fn unary(self, prim: Prim) -> Self {
        self.prim(prim, &[self.value])
    }

    #[inline(always)]
    pub fn binary(self, prim: Prim, other: impl Operand<Self>) -> Self {
        self.prim(prim, &[self.value, other.beside(self).value])
    }

    pub fn apply(self, function: MathFn) -> Self {
        Num { value: self.machine.borrow_mut().function(function, &[self.value]), ..self }
    }

    pub fn apply_with(self, function: MathFn, other: Self) -> Self {
        Num { value: self.machine.borrow_mut().function(function, &[self.value, other.value]), ..self }
    }

    binary_methods! {
        eq => Prim::Compare(Compare::Eq),
        ne => Prim::Compare(Compare::Ne),
        lt => Prim::Compare(Compare::Lt),
        le => Prim::Compare(Compare::Le),
        gt => Prim::Compare(Compare::Gt),
        ge => Prim::Compare(Compare::Ge),
        greater => Prim::Greater,
        lesser => Prim::Lesser,
        shr_logical => Prim::ShrLogical,
    }

    /// `self * factor + addend`, rounded once.
    #[inline(always)]
    pub fn fma(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self {
        self.prim(Prim::Fma, &[self.value, factor.beside(self).value, addend.beside(self).value])
    }

    /// `a` where `self` holds, else `b`.
    #[inline(always)]
    pub fn select(self, a: impl Operand<Self>, b: Self) -> Self {
        self.prim(Prim::Select, &[self.value, a.beside(b).value, b.value])
    }

    /// It keeps a NaN, as does [`Num::at_most`].
    #[inline(always)]
    pub fn at_least(self, bound: f64) -> Self {
        self.like(bound).greater(self)
    }

    #[inline(always)]
    pub fn at_most(self, bound: f64) -> Self {
        self.like(bound).lesser(self)
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.unary(Prim::Abs)
    }

    #[inline(always)]
    pub fn nan(self) -> Self {
        self.ne(self)
    }

    #[inline(always)]
    pub fn convert(self, dtype: DType) -> Self {
        if self.dtype() == dtype { self } else { self.unary(Prim::Convert(dtype)) }
    }

    /// A float's bits, as an integer.
    #[inline(always)]
    pub fn bits(self) -> Self {
        self.unary(Prim::Bitcast(if self.dtype() == DType::F32 { DType::I32 } else { DType::I64 }))
    }

    /// The inverse of [`Num::bits`].
    #[inline(always)]
    pub fn float(self) -> Self {
        self.unary(Prim::Bitcast(if self.dtype() == DType::I32 { DType::F32 } else { DType::F64 }))
    }

    /// `self`, negated where the sign bit of `other` is set.
    #[inline(always)]
    pub fn times_sign_of(self, other: Self) -> Self {
        (self.bits() ^ (other.bits() & (-1 << (8 * self.dtype().size() - 1)))).float()
    }

    /// Horner's rule, with the constant term first in `coefficients`.
    #[inline(always)]
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        let last = coefficients.len() - 1;
        coefficients[..last].iter().rfold(self.like(coefficients[last]), |sum, &next| sum.fma(self, next))
    }
}

impl<M: Machine> Num<'_, M> {
    /// `slow(input)` where `self` holds, else `usual`.
    #[inline(always)]
    pub fn rarely(self, usual: Self, input: Self, slow: impl for<'b> FnOnce(Num<'b, M>) -> Num<'b, M>) -> Self {
        let slow = |machine: &mut M| compute(machine, [input.value], |[input]| slow(input));
        Num { value: self.machine.borrow_mut().rarely(self.value, usual.value, slow), ..self }
    }

    /// Applies `step` to `state` for as long as `go_on` holds.
    pub fn iterate<const N: usize>(
        state: [Self; N],
        go_on: impl for<'b> Fn([Num<'b, M>; N]) -> Num<'b, M>,
        step: impl for<'b> Fn([Num<'b, M>; N]) -> [Num<'b, M>; N],
    ) -> [Self; N] {
        let machine = state[0].machine;
        let last = machine.borrow_mut().iterate(
            state.map(|num| num.value),
            |machine, state| compute(machine, state, &go_on),
            |machine, state| {
                let machine = &RefCell::new(machine);
                step(state.map(|value| Num { machine, value })).map(|num| num.value)
            },
        );
        last.map(|value| Num { machine, value })
    }

    /// `table[self]`, in the type of `self`.
    pub fn lookup(self, table: &'static [u64]) -> Self {
        let dtype = self.dtype();
        Num { value: self.machine.borrow_mut().lookup(dtype, table, self.value), ..self }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $prim:ident,)*) => {$(
        impl<A: Arithmetic, R: Operand<Self>> ops::$trait<R> for Num<'_, A> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: R) -> Self {
                self.binary(Prim::$prim, other)
            }
        }
    )*};
}

operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr Shr,
}

impl<A: Arithmetic> ops::Neg for Num<'_, A> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        if self.dtype().is_float() { self.unary(Prim::Neg) } else { self.like(0) - self }
    }
}

impl<A: Arithmetic> ops::Not for Num<'_, A> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ -1
    }
}
