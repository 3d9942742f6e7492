//! `sin` and `cos`. An angle is split into quarter turns and a rest within about `pi / 4` of 0.

use super::coefficients::{COS, HALF_PI, INVERSE_TURN, SIN};
use super::float::power_of_two;
use super::num::Num;
use super::{Arithmetic, Machine};
use crate::ir::DType;
use std::f64::consts::FRAC_2_PI;

/// Up to here, three parts of `pi / 2` leave even the smallest rest with all its bits right.
const LARGE_ANGLE: [f64; 2] = [power_of_two(17), power_of_two(40)];

/// How many limbs of `1 / (2 pi)` a large angle is multiplied by: for its own bits, for those that may cancel, and for
/// those of the rest.
const LIMBS: usize = 6;

/// The 64 bits of [`INVERSE_TURN`] from each byte on.
static WINDOWS: [u64; 8 * (INVERSE_TURN.len() - 1)] = {
    let mut windows = [0; _];
    let mut byte = 0;
    while byte < windows.len() {
        let pair = ((INVERSE_TURN[byte / 8] as u128) << 64) | INVERSE_TURN[byte / 8 + 1] as u128;
        windows[byte] = (pair >> (64 - 8 * (byte % 8))) as u64;
        byte += 1;
    }
    windows
};

pub(super) fn sin<M: Machine>(x: Num<M>) -> Num<M> {
    shifted_sin(x.abs(), 0).times_sign_of(x)
}

pub(super) fn cos<M: Machine>(x: Num<M>) -> Num<M> {
    shifted_sin(x.abs(), 1)
}

/// `sin(quarters * pi / 2 + rest + low)`. Only the last two bits of `quarters` count, and `low` is a rounding error.
pub(super) fn sin_of_parts<'a, A: Arithmetic>(quarters: Num<'a, A>, rest: Num<'a, A>, low: Num<'a, A>) -> Num<'a, A> {
    let z = rest * rest;
    let sin = rest + (rest * z).fma(z.polynomial(z.choose(SIN)), low);
    let unsigned = (quarters & 1).eq(0).select(sin, z.polynomial(z.choose(COS)));
    unsigned.times_sign_of((quarters << z.choose([30, 62])).float())
}

/// `sin(angle + shift * pi / 2)`, for an angle that is not negative.
fn shifted_sin<M: Machine>(angle: Num<M>, shift: i64) -> Num<M> {
    let half_pi = angle.choose(HALF_PI);
    let (n, quarters) = angle.nearest_multiple(FRAC_2_PI, shift);
    let (second, second_low) = n.exact_product(n.like(-half_pi[1]));
    let (rest, error) = n.fma(-half_pi[0], angle).exact_sum(second);
    let usual = sin_of_parts(quarters, rest, error + n.fma(-half_pi[2], second_low));
    angle.gt(angle.choose(LARGE_ANGLE)).rarely(usual, angle, |angle| {
        // Other elements may come along, and must stay inside the table.
        let (quarters, rest, low) = split_large(angle.greater(angle.choose(LARGE_ANGLE)));
        angle.eq(f64::INFINITY).select(f64::NAN, sin_of_parts(quarters + shift, rest, low))
    })
}

/// The reduction of Payne and Hanek: the fraction of a turn in fixed point, from only those bits of `1 / (2 pi)` that
/// matter at the angle's exponent.
fn split_large<M: Machine>(angle: Num<M>) -> (Num<M>, Num<M>, Num<M>) {
    let width = angle.choose([32, 64]);
    // Two products of limbs and a carry fit in an integer.
    let limb_bits = width / 2 - 2;
    let mask = (1 << limb_bits) - 1;
    let digits = (angle.bits() & angle.fraction_mask()) | (1 << angle.fraction_bits());
    let exponent = angle.bits().shr_logical(angle.fraction_bits()) - (angle.exponent_bias() + angle.fraction_bits());
    let window: [_; LIMBS] = std::array::from_fn(|limb| {
        let first_bit = exponent + (width + limb as i64 * limb_bits);
        (first_bit.shr_logical(3).lookup(&WINDOWS) << (first_bit & 7)).shr_logical(width - limb_bits)
    });

    let (upper, lower) = (digits.shr_logical(limb_bits), digits & mask);
    let (mut turn, mut carry) = (window, digits.like(0));
    for limb in (0..LIMBS).rev() {
        let column = lower * window[limb] + carry;
        turn[limb] = column & mask;
        carry = column.shr_logical(limb_bits) + upper * window[limb];
    }

    let quarter_bits = limb_bits - 2;
    let quarters = (turn[0] + (1 << (quarter_bits - 1))).shr_logical(quarter_bits);
    turn[0] = turn[0] - (quarters << quarter_bits);
    let in_quarters = |limb: usize| {
        turn[limb].convert(DType::I32).convert(angle.dtype()) * power_of_two(-quarter_bits - limb as i64 * limb_bits)
    };
    let (high, low) = (1..LIMBS).fold((in_quarters(0), angle.like(0.0)), |(high, low), limb| {
        let (sum, error) = high.exact_sum(in_quarters(limb));
        (sum, low + error)
    });

    let half_pi = angle.choose(HALF_PI);
    let (product, error) = high.exact_product(angle.like(half_pi[0]));
    let (rest, low) = product.exact_sum(high.fma(half_pi[1], low.fma(half_pi[0], error)));
    (quarters, rest, low)
}
