//! What a sort compares in place of its elements: numbers that one instruction puts in order.

use crate::forms::lir::{Builder, Operand, Ty};
use crate::forms::structured::Along;
use crate::ir::{DType, Reduction, Scalar};
use crate::numerics::{self, Prim};

#[derive(Clone, Copy)]
pub struct Keys {
    pub along: Along,
    /// Of the elements.
    pub ty: Ty,
}

impl Keys {
    /// Whether each key has its position beside it, which breaks ties.
    pub fn has_positions(self) -> bool {
        self.along != Along::Sort
    }

    pub fn integers(self) -> Ty {
        Ty { dtype: self.ty.dtype.compute().integer(), ..self.ty }
    }

    /// Few processors have a minimum of 64-bit integers, but all have one of floats.
    pub fn key(self) -> Ty {
        if self.ty.dtype == DType::F64 && !self.has_positions() { self.ty } else { self.integers() }
    }

    /// No key or position is greater.
    pub fn greatest(self) -> Operand {
        Operand::Const(numerics::identity(Reduction::Min, self.key().dtype), self.ty.lanes)
    }

    fn integer(self, value: i64) -> Operand {
        Operand::Const(Scalar::int(self.integers().dtype, value), self.ty.lanes)
    }

    fn float(self, value: f64) -> Operand {
        Operand::Const(Scalar::float(self.ty.dtype, value), self.ty.lanes)
    }

    /// Turns a float's bits into an integer of the same order, and back.
    fn mirrored(self, b: &mut Builder, bits: Operand) -> Operand {
        let sign = b.prim(Prim::Shr, &[bits, self.integer(8 * self.ty.dtype.size() as i64 - 1)]);
        let magnitude = b.prim(Prim::ShrLogical, &[sign, self.integer(1)]);
        b.prim(Prim::Xor, &[bits, magnitude])
    }

    /// Turns the bits of a `u32` or a `u64` into a signed integer of the same order, and back.
    fn centred(self, b: &mut Builder, bits: Operand) -> Operand {
        let sign = i64::from(self.ty.dtype.is_wide_unsigned()) << (8 * self.ty.dtype.size() - 1);
        b.prim(Prim::Xor, &[bits, self.integer(sign)])
    }

    /// Also gives integers that are not 0 where [`Keys::element`] will not bring the element back: a sort of values
    /// takes -0 for 0, and NaN for infinity.
    pub fn of(self, b: &mut Builder, x: Operand) -> (Operand, Operand) {
        let (integer, mut lost) = (self.integers().dtype, self.integer(0));
        let key = if !self.ty.dtype.is_float() {
            let bits = b.prim(Prim::Convert(integer), &[x]);
            self.centred(b, bits)
        } else if self.has_positions() {
            let (plain, is_nan) = (b.add(x, self.float(0.0)), b.ne(x, x));
            let bits = b.prim(Prim::Bitcast(integer), &[plain]);
            let key = self.mirrored(b, bits);
            b.select(is_nan, self.greatest(), key)
        } else {
            let plain = b.add(x, self.float(0.0));
            let plain = b.min(plain, self.float(f64::INFINITY));
            let bits = [plain, x].map(|float| b.prim(Prim::Bitcast(integer), &[float]));
            lost = b.prim(Prim::Xor, &bits);
            if self.key().dtype.is_float() { plain } else { self.mirrored(b, bits[0]) }
        };
        (if self.along == Along::OrderDescending { b.prim(Prim::Xor, &[key, self.integer(-1)]) } else { key }, lost)
    }

    pub fn element(self, b: &mut Builder, key: Operand) -> Operand {
        match self.ty.dtype {
            dtype if dtype == self.key().dtype => key,
            DType::Bool => b.ne(key, self.integer(0)),
            dtype if dtype.is_float() => {
                let bits = self.mirrored(b, key);
                b.prim(Prim::Bitcast(dtype), &[bits])
            }
            dtype => {
                let bits = self.centred(b, key);
                b.prim(Prim::Convert(dtype), &[bits])
            }
        }
    }
}
