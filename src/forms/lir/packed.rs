//! Operations on the four bytes, or the two halves, of each lane in vectors of `i32`.

/// A target has `DotBytes`, or all the others, or both: see `cpu/dots.rs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packed {
    /// `(sum, a, b)`: adds four products of bytes to the sum, which wraps.
    DotBytes(Signs),
    /// `(unsigned, signed)`: each half gets the sum of its two products of bytes, saturated.
    DotPairs,
    /// The sum of the two products of signed halves.
    DotHalves,
    /// Half by half, wrapping.
    AddHalves,
    /// Each half gets its lower or upper byte, with the sign extended.
    SignedBytes { upper: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signs {
    Signed,
    Unsigned,
    /// The first is unsigned, and the second signed.
    Mixed,
}

impl Packed {
    pub fn arity(self) -> usize {
        match self {
            Packed::DotBytes(_) => 3,
            Packed::DotPairs | Packed::DotHalves | Packed::AddHalves => 2,
            Packed::SignedBytes { .. } => 1,
        }
    }

    /// Its definition, on one lane.
    #[cfg(test)]
    pub fn evaluate(self, args: &[i32]) -> i32 {
        let byte = |arg: usize, nth: usize, is_signed: bool| {
            let byte = args[arg].to_le_bytes()[nth];
            if is_signed { i32::from(byte as i8) } else { i32::from(byte) }
        };
        let half = |arg: usize, nth: usize| i32::from((args[arg] >> (16 * nth)) as i16);
        let halves = |half: &dyn Fn(usize) -> i32| half(0) & 0xFFFF | half(1) << 16;
        match self {
            Packed::DotBytes(signs) => (0..4).fold(args[0], |sum, nth| {
                sum.wrapping_add(byte(1, nth, signs == Signs::Signed) * byte(2, nth, signs != Signs::Unsigned))
            }),
            Packed::DotPairs => halves(&|half| {
                let sum: i32 = (2 * half..2 * half + 2).map(|nth| byte(0, nth, false) * byte(1, nth, true)).sum();
                sum.clamp(i16::MIN.into(), i16::MAX.into())
            }),
            Packed::DotHalves => (half(0, 0) * half(1, 0)).wrapping_add(half(0, 1) * half(1, 1)),
            Packed::AddHalves => halves(&|nth| half(0, nth) + half(1, nth)),
            Packed::SignedBytes { upper } => halves(&|half| byte(0, 2 * half + usize::from(upper), true)),
        }
    }
}
