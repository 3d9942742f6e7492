//! Exact sums of products of bytes, four to each lane of a vector of `i32`, by whatever the target has for them.

use crate::forms::lir::{Builder, Expr, Operand, Packed, Signs};
use crate::ir::{DType, Scalar};
use crate::numerics::Prim;
use crate::target::Capabilities;

/// Flipping these bits adds 128 to each signed byte, and takes it from each unsigned one.
pub const SIGN_BITS: u32 = 0x8080_8080;

/// The values that an operand's bytes may have. They are in two's complement if some are negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteRange {
    pub least: i32,
    pub most: i32,
}

impl ByteRange {
    pub const SIGNED: ByteRange = ByteRange { least: -128, most: 127 };
    pub const UNSIGNED: ByteRange = ByteRange { least: 0, most: 255 };

    fn fits_signed(self) -> bool {
        self.most <= 127
    }

    fn fits_unsigned(self) -> bool {
        self.least >= 0
    }

    /// What it is once its [`SIGN_BITS`] are flipped.
    pub fn flipped(self) -> ByteRange {
        if self.fits_unsigned() { ByteRange::SIGNED } else { ByteRange::UNSIGNED }
    }

    fn magnitude(self) -> i32 {
        self.most.max(-self.least).max(1)
    }
}

/// How the target multiplies such bytes as they are, and which operand comes first.
fn signs(target: &Capabilities, [x, y]: [ByteRange; 2]) -> Option<(Signs, usize)> {
    let ways = if target.mixed_signs {
        [
            (x.fits_unsigned() && y.fits_signed(), Signs::Mixed, 0),
            (y.fits_unsigned() && x.fits_signed(), Signs::Mixed, 1),
        ]
    } else {
        [
            (x.fits_signed() && y.fits_signed(), Signs::Signed, 0),
            (x.fits_unsigned() && y.fits_unsigned(), Signs::Unsigned, 0),
        ]
    };
    ways.into_iter().find(|way| way.0).map(|(_, signs, first)| (signs, first))
}

/// Whether products go through sums of 16 bits, or else through [`widened`] bytes.
pub fn works_in_halves(target: &Capabilities) -> bool {
    target.mixed_signs && !target.dot_products
}

/// How many sums of two products fit 16 bits together.
fn pairs_in_a_half([x, y]: [ByteRange; 2]) -> usize {
    (i32::from(i16::MAX) / (2 * x.magnitude() * y.magnitude())) as usize
}

/// Whether [`add_products`] takes such bytes as they are, which is its quickest way.
pub fn is_direct(target: &Capabilities, ranges: [ByteRange; 2]) -> bool {
    signs(target, ranges).is_some() && (!works_in_halves(target) || pairs_in_a_half(ranges) > 0)
}

/// `sum` plus the four products in each lane of each pair. Narrow bytes are quicker in several pairs at once.
pub fn add_products(
    b: &mut Builder,
    target: &Capabilities,
    sum: Operand,
    pairs: &[[Operand; 2]],
    ranges: [ByteRange; 2],
) -> Operand {
    match signs(target, ranges).filter(|_| is_direct(target, ranges)) {
        Some((_, first)) if works_in_halves(target) => pairs.chunks(pairs_in_a_half(ranges)).fold(sum, |sum, pairs| {
            let halves = pairs.iter().fold(None, |earlier, pair| {
                let own = packed(b, Packed::DotPairs, &[pair[first], pair[1 - first]]);
                Some(earlier.map_or(own, |earlier| packed(b, Packed::AddHalves, &[earlier, own])))
            });
            let ones = word_like(b, sum, 0x0001_0001);
            add_half_products(b, sum, halves.expect("no chunk is empty"), ones)
        }),
        Some((signs, first)) => {
            pairs.iter().fold(sum, |sum, pair| packed(b, Packed::DotBytes(signs), &[sum, pair[first], pair[1 - first]]))
        }
        None if works_in_halves(target) => pairs.iter().fold(sum, |sum, pair| {
            [false, true].into_iter().fold(sum, |sum, upper| {
                let [x, y] = [0, 1].map(|side| widened(b, pair[side], ranges[side], upper));
                add_half_products(b, sum, x, y)
            })
        }),
        None => {
            let (bits, ranges) = (word_like(b, sum, SIGN_BITS), [ranges[0].flipped(), ranges[1]]);
            let flipped = Vec::from_iter(pairs.iter().map(|&[x, y]| [b.prim(Prim::Xor, &[x, bits]), y]));
            let (zeros, zero) = (Vec::from_iter(pairs.iter().map(|&[_, y]| [bits, y])), word_like(b, sum, 0));
            let excess = add_products(b, target, zero, &zeros, ranges);
            let total = add_products(b, target, sum, &flipped, ranges);
            b.sub(total, excess)
        }
    }
}

/// The lower or upper byte of each half, as the whole half. Only for a target that [`works_in_halves`].
pub fn widened(b: &mut Builder, bytes: Operand, range: ByteRange, upper: bool) -> Operand {
    if !range.fits_unsigned() {
        return packed(b, Packed::SignedBytes { upper }, &[bytes]);
    }
    let (count, mask) = (word_like(b, bytes, if upper { 8 } else { 0 }), word_like(b, bytes, 0x00FF_00FF));
    let lowered = b.prim(Prim::ShrLogical, &[bytes, count]);
    b.and(lowered, mask)
}

/// `sum` plus the two products of signed halves in each lane. Only for a target with `mixed_signs`.
pub fn add_half_products(b: &mut Builder, sum: Operand, x: Operand, y: Operand) -> Operand {
    let products = packed(b, Packed::DotHalves, &[x, y]);
    b.add(sum, products)
}

/// These bits in as many lanes as `vector` has.
pub fn word_like(b: &Builder, vector: Operand, bits: u32) -> Operand {
    Operand::Const(Scalar::from_bits(DType::I32, bits.into()), b.ty(vector).lanes)
}

fn packed(b: &mut Builder, op: Packed, args: &[Operand]) -> Operand {
    b.value(b.ty(args[0]), Expr::Packed(op, args.to_vec()))
}
