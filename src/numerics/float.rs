//! What the functions need to know of a float's format, and tricks with its bits and its rounding errors.

use super::Arithmetic;
use super::num::Num;
use crate::ir::DType;

/// `2^exponent`, for a normal `f64`.
pub(super) const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl<A: Arithmetic> Num<'_, A> {
    /// The first of a pair for `f32`, and the second for `f64`.
    #[inline(always)]
    pub fn choose<T: Copy>(self, pair: [T; 2]) -> T {
        pair[usize::from(self.dtype() == DType::F64)]
    }

    /// How many bits lie below the exponent.
    #[inline(always)]
    pub fn fraction_bits(self) -> i64 {
        self.choose([23, 52])
    }

    #[inline(always)]
    pub fn fraction_mask(self) -> i64 {
        (1 << self.fraction_bits()) - 1
    }

    #[inline(always)]
    pub fn exponent_bias(self) -> i64 {
        self.choose([127, 1023])
    }

    /// Whether `self` is below the normal floats, and `self` times `2^fraction_bits` if it is.
    #[inline(always)]
    pub fn normalized(self) -> (Self, Self) {
        let is_small = self.lt(power_of_two(1 - self.exponent_bias()));
        (is_small, is_small.select(self * power_of_two(self.fraction_bits()), self))
    }

    /// `n`, the integer nearest to `self * factor`, as a float; and an integer whose low bits are `n + offset`.
    #[inline(always)]
    pub fn nearest_multiple(self, factor: f64, offset: i64) -> (Self, Self) {
        // At this size, floats are one apart.
        let magic = 1.5 * power_of_two(self.fraction_bits()) + offset as f64;
        let sum = self.fma(factor, magic);
        (sum - magic, sum.bits())
    }

    /// `n` as in [`Num::nearest_multiple`], and `2^(n + shift)`, which is 0 just below the normal floats.
    #[inline(always)]
    pub fn nearest_exponent(self, factor: f64, shift: i64) -> (Self, Self) {
        let (n, biased) = self.nearest_multiple(factor, self.exponent_bias() + shift);
        (n, (biased << self.fraction_bits()).float())
    }

    /// The sum and its rounding error. `self` must be 0, the larger one, or a multiple of the last place of `other`.
    #[inline(always)]
    pub fn exact_sum(self, other: Self) -> (Self, Self) {
        let sum = self + other;
        (sum, (self - sum) + other)
    }

    /// The product and its rounding error.
    #[inline(always)]
    pub fn exact_product(self, other: Self) -> (Self, Self) {
        let product = self * other;
        (product, self.fma(other, -product))
    }
}
