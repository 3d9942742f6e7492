//! Finds the IR's larger ops in their parts.
//!
//! mindc's own expansions become the ops that they were, which keeps their bits and gives them their derivatives back.
//! Other compilers' `softmax` and `gelu` become the IR's, which are faster and differ in the last bits.

use super::field::Field;
use super::pattern::Pattern;
use crate::ir::{Binary, Compare, DType, Op, Reduction, Symbolic, Unary};
use crate::numerics::{self, Arithmetic, composite};

pub struct Idioms {
    own: Vec<(Unary, Pattern)>,
    xla_gelu: Pattern,
}

impl Default for Idioms {
    fn default() -> Idioms {
        let expansion =
            |kind, dtype| Pattern::new(dtype, 0, |out, x| _ = numerics::elementwise(out, &Op::Unary(kind), &[x]));
        let kinds = [Unary::Sigmoid, Unary::SechSquared, Unary::Gelu, Unary::GeluTanh];
        let own =
            kinds.into_iter().flat_map(|kind| [DType::F32, DType::F64].map(|dtype| (kind, expansion(kind, dtype))));
        Idioms { own: own.collect(), xla_gelu: Pattern::new(DType::F32, 0, xla_gelu) }
    }
}

impl Idioms {
    /// `y` itself, or the op that it is the last step of.
    pub fn recognise<'e>(&self, y: Field<'e>, is_exact: bool) -> Field<'e> {
        if !y.dtype().is_float() {
            return y;
        }
        let replace = |op: Op, pattern: &Pattern| {
            let x = y.out.shaped(pattern.input_of(y.out, y.value())?);
            let result = (x.rank() == y.rank()).then(|| y.out.with(|b| b.emit(op, &[x.value], x.dtype, &x.shape)))?;
            y.out.tensor(result).with_shape(&y.shape()).ok().map(|result| result.along(y.axes()))
        };
        let foreign = (!is_exact).then_some((Unary::Gelu, &self.xla_gelu));
        let mut functions = self.own.iter().map(|(kind, pattern)| (*kind, pattern)).chain(foreign);
        let found = functions.find_map(|(kind, pattern)| replace(Op::Unary(kind), pattern));
        found.or_else(|| normalization(y, is_exact).and_then(|(op, pattern)| replace(op, &pattern))).unwrap_or(y)
    }
}

/// The `softmax` or `log_softmax` that `y` may be, going by its last step.
fn normalization(y: Field, is_exact: bool) -> Option<(Op, Pattern)> {
    let (Op::Binary(kind), args) = &*y.out.definition(y.value())? else { return None };
    let mut spread = y.out.definition(args[1])?;
    while let (Op::CheckShape { .. }, args) = &*spread {
        spread = y.out.definition(args[0])?;
    }
    let (Op::Broadcast { axes, .. }, _) = &*spread else { return None };
    let &[axis] = &axes[..] else { return None };
    let op = match kind {
        Binary::Mul => Op::Softmax { axis },
        Binary::Sub => Op::LogSoftmax { axis },
        Binary::Div if !is_exact => {
            return Some((
                Op::Softmax { axis },
                Pattern::new(y.dtype(), y.rank(), |out, x| plain_softmax(out, x, axis)),
            ));
        }
        _ => return None,
    };
    Some((op.clone(), Pattern::new(y.dtype(), y.rank(), |out, x| _ = composite::decompose(out, &op, &[x]))))
}

/// `e / sum(e)`, where `e = exp(x - max(x))`.
fn plain_softmax(out: &mut Pattern, x: usize, axis: usize) {
    let with_reduced = |out: &mut Pattern, op, kind, x| {
        let reduced = out.apply(Op::Reduce { kind, axes: vec![axis], keepdims: false }, &[x]);
        let spread = out.apply(Op::Broadcast { axes: vec![axis], sizes: Vec::new() }, &[reduced]);
        out.apply(Op::Binary(op), &[x, spread])
    };
    let shifted = with_reduced(out, Binary::Sub, Reduction::Max, x);
    let powers = out.apply(Op::Unary(Unary::Exp), &[shifted]);
    with_reduced(out, Binary::Div, Reduction::Sum, powers);
}

/// The polynomials that StableHLO expands `erfc` into for `f32`, with the leading coefficient first: `erf(z) / z` in
/// `z^2` below 1, and `erfc(z) z exp(z^2)` in `1 / z^2` below 2 and beyond.
#[expect(clippy::approx_constant, reason = "the last one is a fitted coefficient, one place below that constant")]
const ERF_NEAR: &[f32] =
    &[7.853_861_5e-5, -8.010_193_7e-4, 0.005_188_327_7, -0.026_853_813, 0.112_835_854, -0.376_126_26, 1.128_379_1];
const ERFC_MIDDLE: &[f32] = &[
    0.023_268_2,
    -0.138_703_94,
    0.368_742_47,
    -0.582_473_3,
    0.621_000_47,
    -0.494_451_52,
    0.340_488,
    -0.274_112_7,
    0.563_825_96,
];
const ERFC_FAR: &[f32] =
    &[-10.477_664, 12.9772, -7.495_518_7, 2.921_019, -1.015_265_2, 0.421_846_33, -0.282_076_75, 0.564_189_5];
const EXP_UNDERFLOW: f32 = -88.722_84;

/// `x / 2 * erfc(-x / sqrt(2))`, as JAX has it.
fn xla_gelu(out: &mut Pattern, x: usize) {
    use Binary::{Add, Div, Mul, Sub};
    let [zero, half, one, two, scale, underflow] =
        [0.0, 0.5, 1.0, 2.0, std::f32::consts::FRAC_1_SQRT_2, EXP_UNDERFLOW].map(|value| out.constant(value.into()));
    let unary = |out: &mut Pattern, kind, x| out.apply(Op::Unary(kind), &[x]);
    let binary = |out: &mut Pattern, kind, a, b| out.apply(Op::Binary(kind), &[a, b]);
    let if_below = |out: &mut Pattern, [x, bound]: [usize; 2], below, otherwise| {
        let holds = out.apply(Op::Compare(Compare::Lt), &[x, bound]);
        out.apply(Op::Where, &[holds, below, otherwise])
    };
    let polynomial = |out: &mut Pattern, coefficients: &[f32], x| {
        let coefficients = Vec::from_iter(coefficients.iter().map(|&value| out.constant(value.into())));
        coefficients[1..].iter().fold(coefficients[0], |sum, &next| {
            let product = binary(out, Mul, sum, x);
            binary(out, Add, product, next)
        })
    };
    let negated = unary(out, Unary::Neg, x);
    let z = binary(out, Mul, negated, scale);
    let (square, size) = (binary(out, Mul, z, z), unary(out, Unary::Abs, z));
    let (exponent, inverse) = (unary(out, Unary::Neg, square), binary(out, Div, one, square));
    let (power, reciprocal) = (unary(out, Unary::Exp, exponent), binary(out, Div, one, size));
    let (middle, far) = (polynomial(out, ERFC_MIDDLE, inverse), polynomial(out, ERFC_FAR, inverse));
    let (envelope, correction) = (binary(out, Mul, power, reciprocal), if_below(out, [size, two], middle, far));
    let tail = binary(out, Mul, envelope, correction);
    let tail = if_below(out, [exponent, underflow], zero, tail);
    let mirrored = binary(out, Sub, two, tail);
    let (outer, slope) = (if_below(out, [z, zero], mirrored, tail), polynomial(out, ERF_NEAR, square));
    let erf = binary(out, Mul, z, slope);
    let inner = binary(out, Sub, one, erf);
    let (halved, erfc) = (binary(out, Mul, x, half), if_below(out, [size, one], inner, outer));
    binary(out, Mul, halved, erfc);
}
