//! MLIR's integers, which have any width and no sign, in the IR's types.
//!
//! An integer lies in the narrowest type that holds it. Any bits above its own are 0.

use super::value::Field;
use crate::ir::Compare::{Lt, Ne};
use crate::ir::DType;

pub fn storage(bits: u32) -> DType {
    match bits {
        1 => DType::Bool,
        2..=8 => DType::U8,
        9..=32 => DType::I32,
        _ => DType::I64,
    }
}

fn width(dtype: DType) -> u32 {
    if dtype == DType::Bool { 1 } else { 8 * dtype.size() as u32 }
}

/// How an op reads its operands. The IR's op of the same name is right for operands that have entered its domain.
#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    /// Floats, and bits on which the op acts one by one.
    Plain,
    /// Only the low bits of the result matter.
    Wrapping,
    Signed,
    /// Only the unsigned order matters.
    Ordered,
}

impl Domain {
    pub fn enter(self, x: Field, bits: u32) -> Field {
        match self {
            Domain::Wrapping if bits == 1 => x.cast(DType::I32),
            Domain::Signed => x.signed(bits),
            Domain::Ordered if matches!(bits, 32 | 64) => x ^ (-1i64 << (bits - 1)),
            Domain::Plain | Domain::Wrapping | Domain::Ordered => x,
        }
    }

    pub fn leave(self, x: Field, bits: u32) -> Field {
        match self {
            Domain::Wrapping | Domain::Signed => x.wrapped(bits),
            Domain::Plain | Domain::Ordered => self.enter(x, bits),
        }
    }
}

impl<'e> Field<'e> {
    /// The number that its bits are with a sign, as an `i32` or an `i64`.
    pub fn signed(self, bits: u32) -> Field<'e> {
        let wide = self.cast(storage(bits.max(32)));
        let spare = i64::from(width(wide.dtype()) - bits);
        if spare == 0 { wide } else { (wide << spare) >> spare }
    }

    /// The number that its bits are without a sign. With 64 of them, it may not fit.
    pub fn unsigned(self, bits: u32) -> Field<'e> {
        if bits == 32 { self.cast(DType::I64) & i64::from(u32::MAX) } else { self }
    }

    /// The low bits of any integer.
    pub fn wrapped(self, bits: u32) -> Field<'e> {
        let dtype = storage(bits);
        match dtype {
            DType::Bool if self.dtype() != dtype => (self & 1).is(Ne, 0),
            _ if width(dtype) == bits => self.cast(dtype),
            _ => self.cast(dtype) & ((1u64 << bits) - 1) as i64,
        }
    }

    pub fn shifted_right_logically(self, count: Field<'e>, bits: u32) -> Field<'e> {
        match bits {
            1 => self,
            32 | 64 => (self >> count) & !((self.like(-1i64 << (bits - 1)) >> count) << 1),
            _ => self >> count,
        }
    }

    pub fn unsigned_quotient(self, divisor: Field<'e>, bits: u32) -> Field<'e> {
        if bits < 64 {
            let [a, b] = [self, divisor].map(|x| Domain::Wrapping.enter(x, bits).unsigned(bits));
            return (a / b).wrapped(bits);
        }
        (self.cast(DType::U64) / divisor.cast(DType::U64)).wrapped(bits)
    }

    /// Rounds down. Both have their signs.
    pub fn floor_quotient(self, divisor: Field<'e>) -> Field<'e> {
        let rest = self % divisor;
        self / divisor - (rest.is(Ne, 0) & (rest ^ divisor).is(Lt, 0)).cast(self.dtype())
    }

    /// Rounds up.
    pub fn ceil_quotient(self, divisor: Field<'e>) -> Field<'e> {
        self.floor_quotient(divisor) + (self % divisor).is(Ne, 0).cast(self.dtype())
    }

    pub fn unsigned_to_float(self, bits: u32, to: DType) -> Field<'e> {
        if bits < 64 { self.unsigned(bits) } else { self.cast(DType::U64) }.cast(to)
    }

    pub fn float_to_unsigned(self, bits: u32) -> Field<'e> {
        self.cast(if bits < 64 { DType::I64 } else { DType::U64 }).wrapped(bits)
    }

    pub fn count_ones(self, bits: u32) -> Field<'e> {
        let mut sums = self.unsigned(bits).cast(DType::I64);
        for shift in [1i64, 2, 4, 8, 16, 32].into_iter().filter(|&shift| shift < i64::from(bits)) {
            let low_halves = (u64::MAX / ((1 << shift) + 1)) as i64;
            sums = (sums & low_halves) + ((sums >> shift) & low_halves);
        }
        sums.wrapped(bits)
    }

    pub fn leading_zeros(self, bits: u32) -> Field<'e> {
        let shifts = [1i64, 2, 4, 8, 16, 32].into_iter().filter(|&shift| shift < i64::from(bits));
        (!shifts.fold(self, |smeared, shift| smeared | (smeared >> shift))).wrapped(bits).count_ones(bits)
    }

    pub fn trailing_zeros(self, bits: u32) -> Field<'e> {
        let x = Domain::Wrapping.enter(self, bits);
        (!x & (x - 1)).wrapped(bits).count_ones(bits)
    }
}
