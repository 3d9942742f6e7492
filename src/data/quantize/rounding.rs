//! Rounds weights to fewer bits. Each function also tells the values that its result stands for.

use half::{bf16, f16};

/// The weights of a block share a scale.
pub const BLOCK: usize = 32;
/// The codes that a block's extreme weight is tried at, from the end of the range on.
const TRIED_CODES: [f32; 5] = [8.0, 7.5, 7.0, 8.5, 9.0];

/// How far rounded weights are from the given ones.
#[derive(Clone, Copy, Default)]
pub struct Error {
    squares: f64,
    weight_squares: f64,
    pub greatest: f64,
}

impl Error {
    pub fn note(&mut self, given: f32, rounded: f32) {
        let (given, distance) = (f64::from(given), (f64::from(rounded) - f64::from(given)).abs());
        (self.squares, self.weight_squares) = (self.squares + distance * distance, self.weight_squares + given * given);
        self.greatest = self.greatest.max(distance);
    }

    /// The norm of the errors over that of the weights.
    pub fn relative(self) -> f64 {
        if self.squares == 0.0 { 0.0 } else { (self.squares / self.weight_squares).sqrt() }
    }
}

pub fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect()
}

/// Whether all are numbers that `f16` can hold, as every scale of theirs then is.
pub fn fit_halves(weights: &[f32]) -> bool {
    weights.iter().all(|weight| weight.abs() <= f16::MAX.to_f32())
}

pub fn halves(weights: &[f32], is_brain: bool, error: &mut Error) -> Vec<u8> {
    let round = |&weight: &f32| {
        let (half, brain) = (f16::from_f32(weight), bf16::from_f32(weight));
        error.note(weight, if is_brain { brain.to_f32() } else { half.to_f32() });
        if is_brain { brain.to_le_bytes() } else { half.to_le_bytes() }
    };
    weights.iter().flat_map(round).collect()
}

fn code(weight: f32, scale: f32, least: f32, most: f32) -> f32 {
    if scale == 0.0 { 0.0 } else { (weight / scale).round_ties_even().clamp(least, most) }
}

/// The weight that is furthest from 0.
fn extreme(weights: &[f32]) -> f32 {
    weights.iter().fold(0.0, |extreme, &weight| if weight.abs() > extreme.abs() { weight } else { extreme })
}

/// A code from -127 to 127.
pub fn byte(weight: f32, scale: f32, error: &mut Error) -> u8 {
    let code = code(weight, scale, -127.0, 127.0);
    error.note(weight, code * scale);
    code as i8 as u8
}

/// A block's scale, and its codes from -127 to 127.
pub fn byte_block(weights: &[f32; BLOCK], error: &mut Error) -> (f16, [u8; BLOCK]) {
    let scale = f16::from_f32(extreme(weights).abs() / 127.0);
    (scale, weights.map(|weight| byte(weight, scale.to_f32(), error)))
}

/// A block's scale, and its codes from 0 to 15, in which 8 stands for 0. The scale is the best of a few least-squares fits.
pub fn nibble_block(weights: &[f32; BLOCK], error: &mut Error) -> (f16, [u8; BLOCK]) {
    let (codes, extreme) = (|scale: f32| weights.map(|weight| code(weight, scale, -8.0, 7.0)), extreme(weights));
    let sum = |a: &[f32; BLOCK], b: &[f32; BLOCK]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let fit = |tried: f32| {
        let codes = codes(extreme / -tried);
        let (along, length) = (sum(&codes, weights), sum(&codes, &codes).max(1.0));
        (along * along / length, along / length)
    };
    let (_, best) = TRIED_CODES.map(fit).into_iter().reduce(|a, b| if b.0 > a.0 { b } else { a }).unwrap_or_default();
    let scale = f16::from_f32(best);
    let codes = codes(scale.to_f32());
    weights.iter().zip(codes).for_each(|(&weight, code)| error.note(weight, code * scale.to_f32()));
    (scale, codes.map(|code| (code + 8.0) as u8))
}
