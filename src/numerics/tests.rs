use super::num::compute;
use super::*;
use crate::ir::{Binary, Compare, DType, Op, Reduction, Scalar, Unary};
use sha2::{Digest, Sha256};

const FLOATS: [DType; 2] = [DType::F32, DType::F64];

fn unary(kind: Unary, x: impl Into<Scalar>) -> Scalar {
    apply(Op::Unary(kind), &[x.into()])
}

fn binary<T: Into<Scalar>>(kind: Binary, a: T, b: T) -> Scalar {
    apply(Op::Binary(kind), &[a.into(), b.into()])
}

fn apply(op: Op, args: &[Scalar]) -> Scalar {
    let result = elementwise(&mut Evaluator, &op, args);
    canonical_nan(&mut Evaluator, result)
}

fn rounded(dtype: DType, value: f64) -> Scalar {
    canonical_nan(&mut Evaluator, Scalar::float(dtype, value))
}

fn special_values(dtype: DType) -> Vec<Scalar> {
    let (tiny, huge) = if dtype == DType::F32 { (1e-45, f32::MAX.into()) } else { (5e-324, f64::MAX) };
    let sizes = [0.0, tiny, 0.5, 1.0, 2.0, 2.5, 3.0, 4.0, 5.0, 8388609.0, 1e30, huge, f64::INFINITY, f64::NAN];
    sizes.into_iter().flat_map(|size| [size, -size]).map(|value| Scalar::float(dtype, value)).collect()
}

/// The special values, then numbers of every exponent, numbers of everyday size, and angles near an axis.
fn samples(dtype: DType, count: u64) -> Vec<Scalar> {
    let spread = (1..=count).flat_map(|n| {
        let bits = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let unit = bits as i64 as f64 / 2f64.powi(63);
        let everyday = [2.0 * unit, 20.0 * unit, 760.0 * unit, (bits >> 45) as f64 * std::f64::consts::FRAC_PI_2];
        let any = Scalar::from_bits(dtype, bits >> (64 - 8 * dtype.size()));
        everyday.map(|value| Scalar::float(dtype, value)).into_iter().chain([any])
    });
    special_values(dtype).into_iter().chain(spread).collect()
}

fn pairs(dtype: DType, count: u64) -> Vec<(Scalar, Scalar)> {
    let (specials, samples) = (special_values(dtype), samples(dtype, count));
    let grid = specials.iter().flat_map(|&a| specials.iter().map(move |&b| (a, b)));
    grid.chain((5..10).flat_map(|lag| samples.iter().copied().zip(samples[lag..].iter().copied()))).collect()
}

/// How many floats apart two results are. A NaN, an infinity or a sign that differs is far from anything.
fn distance(a: Scalar, b: Scalar) -> u64 {
    if a == b || (a.as_f64().is_finite() && b.as_f64().is_finite()) { a.bits.abs_diff(b.bits) } else { u64::MAX }
}

#[test]
fn functions_are_within_two_places_of_the_c_library() {
    let references = [
        (Unary::Exp, libm::exp as fn(f64) -> f64),
        (Unary::Log, libm::log),
        (Unary::Sin, libm::sin),
        (Unary::Cos, libm::cos),
        (Unary::Erf, libm::erf),
        (Unary::Tanh, libm::tanh),
        (Unary::Sigmoid, |x| libm::exp(x.min(0.0)) / (1.0 + libm::exp(-x.abs()))),
    ];
    for dtype in FLOATS {
        // These two are the floats that lie nearest to a multiple of pi / 2.
        let hardest = [16367173.0 * 2f64.powi(72), 6381956970095103.0 * 2f64.powi(797)].map(|x| rounded(dtype, x));
        for x in samples(dtype, 1500).into_iter().chain(hardest) {
            for (kind, reference) in references {
                let (got, want) = (unary(kind, x), rounded(dtype, reference(x.as_f64())));
                // In `f64`, these two references are themselves more than one place off.
                let slack = u64::from(dtype == DType::F64 && matches!(kind, Unary::Tanh | Unary::Sigmoid));
                assert!(distance(got, want) <= 2 + slack, "{kind:?}({x}) is {got}, not {want}");
            }
        }
    }
}

#[test]
fn functions_reach_their_limits_exactly() {
    let ends = [
        (Unary::Exp, 0.0, f64::INFINITY),
        (Unary::Tanh, -1.0, 1.0),
        (Unary::Erf, -1.0, 1.0),
        (Unary::Sigmoid, 0.0, 1.0),
    ];
    for (dtype, far) in FLOATS.into_iter().flat_map(|dtype| [750.0, 1e30, f64::INFINITY].map(|far| (dtype, far))) {
        for (kind, low, high) in ends {
            assert_eq!([-far, far].map(|x| unary(kind, rounded(dtype, x))), [low, high].map(|y| rounded(dtype, y)));
        }
        for kind in [Unary::Gelu, Unary::GeluTanh] {
            assert_eq!(unary(kind, rounded(dtype, -far)).as_f64(), 0.0);
            assert_eq!(unary(kind, rounded(dtype, far)), rounded(dtype, far));
        }
    }
    for dtype in FLOATS {
        let exact =
            [(Unary::Exp, 0.0, 1.0), (Unary::Log, 1.0, 0.0), (Unary::Cos, 0.0, 1.0), (Unary::Sigmoid, 0.0, 0.5)];
        for (kind, x, y) in exact {
            assert_eq!(unary(kind, rounded(dtype, x)), rounded(dtype, y));
        }
    }
}

#[test]
fn the_exponential_of_softmax_is_close_beside_its_largest_term() {
    for (dtype, epsilon) in [(DType::F32, f32::EPSILON.into()), (DType::F64, f64::EPSILON)] {
        let decay = |x: f64| decay(&mut Evaluator, rounded(dtype, x)).as_f64();
        for x in (0..20_000).map(|n| rounded(dtype, -f64::from(n * n) / 4.7e6).as_f64()) {
            let want = libm::exp(x);
            assert!((decay(x) - want).abs() <= epsilon * want * (2.0 - x / 4.0), "{x} gives {}, not {want}", decay(x));
        }
        assert_eq!([0.0, -0.0, -1e4, f64::NEG_INFINITY].map(decay), [1.0, 1.0, 0.0, 0.0]);
        assert!(decay(f64::NAN).is_nan());
    }
}

#[test]
fn gelu_has_a_small_absolute_error() {
    let exact = |x: f64| 0.5 * x * libm::erfc(-x / 2f64.sqrt());
    let approximate = |x: f64| 0.5 * x * (1.0 + libm::tanh(0.7978845608028654 * (x + 0.044715 * x.powi(3))));
    for (dtype, bound) in [(DType::F32, 2.5e-7), (DType::F64, 6e-16)] {
        for x in (-4000..4000).map(|n| rounded(dtype, f64::from(n) / 499.0)) {
            for (kind, want) in [(Unary::Gelu, exact(x.as_f64())), (Unary::GeluTanh, approximate(x.as_f64()))] {
                let error = (unary(kind, x).as_f64() - want).abs();
                assert!(error <= bound * x.as_f64().abs().max(1.0), "{kind:?}({x}) is off by {error}");
            }
        }
        assert!(unary(Unary::Gelu, rounded(dtype, f64::NAN)).as_f64().is_nan());
    }
}

#[test]
fn pow_and_remainder_follow_the_c_library() {
    for (x, y) in FLOATS.into_iter().flat_map(|dtype| pairs(dtype, 300)) {
        let (got, want) = (binary(Binary::Pow, x, y), rounded(x.dtype, libm::pow(x.as_f64(), y.as_f64())));
        assert!(distance(got, want) <= 1, "pow({x}, {y}) is {got}, not {want}");
        assert_eq!(binary(Binary::Rem, x, y), rounded(x.dtype, libm::fmod(x.as_f64(), y.as_f64())), "{x} % {y}");
    }
}

#[test]
fn a_power_that_is_a_float_is_exact() {
    for (dtype, limit) in [(DType::F32, 1i64 << 24), (DType::F64, 1 << 53)] {
        for (base, exponent) in (2..50i64).flat_map(|base| (0..53).map(move |exponent| (base, exponent))) {
            if let Some(power) = base.checked_pow(exponent).filter(|&power| power <= limit) {
                let [base, exponent, power] = [base, exponent.into(), power].map(|n| Scalar::int(dtype, n));
                assert_eq!(binary(Binary::Pow, base, exponent), power);
            }
        }
    }
}

#[test]
fn maximum_and_minimum_pass_nan_on_and_order_the_zeros() {
    for (a, b) in FLOATS.into_iter().flat_map(|dtype| pairs(dtype, 10)) {
        let mut sorted = [a.as_f64(), b.as_f64()];
        sorted.sort_by(f64::total_cmp);
        if sorted.iter().any(|x| x.is_nan()) {
            sorted = [f64::NAN; 2];
        }
        let got = [Binary::Minimum, Binary::Maximum].map(|kind| binary(kind, a, b));
        assert_eq!(got, sorted.map(|x| rounded(a.dtype, x)), "{a}, {b}");
    }
    assert_eq!(unary(Unary::Relu, -0f32), 0f32.into());
    assert!(unary(Unary::Relu, f32::NAN).as_f64().is_nan());
}

#[test]
fn integer_arithmetic_is_total() {
    macro_rules! check {
        ($($int:ty),*) => {$(
            let values = [0, 1, 2, 3, 9, 65, 100, <$int>::MAX, <$int>::MIN, !0, !1, !6];
            for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
                let (quotient, rest) = if b == 0 { (0, 0) } else { (a.wrapping_div(b), a.wrapping_rem(b)) };
                let kinds = [Binary::Div, Binary::Rem, Binary::Shl, Binary::Shr, Binary::Maximum];
                let want = [quotient, rest, a.wrapping_shl(b as u32), a.wrapping_shr(b as u32), a.max(b)];
                assert_eq!(kinds.map(|kind| binary(kind, a, b)), want.map(Scalar::from), "{a}, {b}");
                if let Ok(exponent) = u32::try_from(i64::from(b)) {
                    assert_eq!(binary(Binary::Pow, a, b), a.wrapping_pow(exponent).into(), "pow({a}, {b})");
                }
            }
        )*};
    }
    check!(i32, i64, u8);
    let powers = [(2, -1), (0, -1), (1, -5), (-1, -5), (-1, i32::MIN)].map(|(a, b)| binary(Binary::Pow, a, b));
    assert_eq!(powers, [0, 0, 1, -1, 1].map(Scalar::from));
    assert_eq!([unary(Unary::Abs, i32::MIN), unary(Unary::Neg, 1u8)], [i32::MIN.into(), 255u8.into()]);
}

#[test]
fn casts_from_floats_saturate() {
    let edges = [255.9, 256.0, -0.9, 2147483647.5, 2147483648.0, -2147483649.0, 9223372036854775808.0];
    for x in
        FLOATS.into_iter().flat_map(|dtype| [special_values(dtype), edges.map(|x| rounded(dtype, x)).into()].concat())
    {
        let value = x.as_f64();
        let want: [Scalar; 4] =
            [(value as i32).into(), (value as i64).into(), (value as u8).into(), (value != 0.0).into()];
        assert_eq!(want.map(|want| apply(Op::Cast { dtype: want.dtype }, &[x])), want, "{x}");
    }
}

#[test]
fn bools_compare_and_reduce_as_zero_and_one() {
    for (a, b) in [(false, false), (false, true), (true, false), (true, true)] {
        for &relation in Compare::ALL {
            let as_numbers = apply(Op::Compare(relation), &[u8::from(a).into(), u8::from(b).into()]);
            assert_eq!(apply(Op::Compare(relation), &[a.into(), b.into()]), as_numbers);
        }
        let reduce =
            |kind| [a, b].iter().fold(identity(kind, DType::Bool), |x, &y| combine(&mut Evaluator, kind, x, y.into()));
        assert_eq!([Reduction::Max, Reduction::Min].map(reduce), [a | b, a & b].map(Scalar::from));
    }
}

#[test]
fn blocks_meet_in_a_pairwise_tree() {
    let joined = std::cell::RefCell::new(Vec::new());
    let join = |a: (usize, usize), b: (usize, usize)| {
        if b.1 > b.0 {
            joined.borrow_mut().push([a.0, b.0, b.1 + 1].map(|at| at / order::DEPTH));
        }
        (a.0.min(b.0), b.1)
    };
    order::across_rows(7 * order::DEPTH, (usize::MAX, 0), |at| (at, at), join);
    assert_eq!(joined.into_inner(), [[0, 1, 2], [2, 3, 4], [0, 2, 4], [4, 5, 6], [4, 6, 7], [0, 4, 7]]);
}

#[test]
fn philox_gives_the_published_words_for_a_zero_key_and_counter() {
    let word = |index: usize| {
        compute(&mut Evaluator, [0i64.into(); 2], |[seed, position]| random::philox(seed, position)[index]).bits as u32
    };
    assert_eq!([0, 1, 2, 3].map(word), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
}

#[test]
fn random_numbers_have_their_distributions() {
    const COUNT: i64 = 4000;
    let gaussian = |x: f64| 0.5 * libm::erfc(-x / 2f64.sqrt());
    for (dtype, is_normal) in FLOATS.into_iter().flat_map(|dtype| [(dtype, false), (dtype, true)]) {
        let draw = if is_normal { normal } else { uniform };
        let values = (0..COUNT).map(|at| draw(&mut Evaluator, dtype, (-3i64).into(), at.into()).as_f64());
        let mut ranks: Vec<_> = values.map(|x| if is_normal { gaussian(x) } else { x }).collect();
        ranks.sort_by(f64::total_cmp);
        let gap = ranks.iter().enumerate().map(|(at, x)| (x - at as f64 / COUNT as f64).abs()).fold(0.0, f64::max);
        // The Kolmogorov-Smirnov bound at one in a thousand.
        assert!(gap < 1.95 / (COUNT as f64).sqrt(), "{dtype}, {is_normal}: {gap}");
    }
}

#[test]
fn sech_squared_is_accurate_into_the_tails() {
    for (dtype, end) in [(DType::F32, 43.0), (DType::F64, 350.0)] {
        for step in -500..=500 {
            let x = rounded(dtype, f64::from(step) / 500.0 * end);
            let (found, right) = (unary(Unary::SechSquared, x).as_f64(), libm::cosh(x.as_f64()).powi(-2));
            let epsilon = if dtype == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
            assert!((found / right - 1.0).abs() < 6.0 * epsilon, "{found} at {x}, not {right}");
        }
    }
}

#[test]
fn rounding_is_exact() {
    let corners = [0.0, 0.3, 0.5, 0.7, 1.5, 2.5, 8388607.5, 4503599627370495.5, 1e300, f64::INFINITY];
    let kinds = [Unary::Floor, Unary::Ceil, Unary::Trunc, Unary::Round];
    for dtype in FLOATS {
        let corners = corners.iter().flat_map(|&x| [x, -x]).map(|x| Scalar::float(dtype, x));
        for x in corners.chain(samples(dtype, 200)).filter(|x| !x.as_f64().is_nan()) {
            let exact = [f64::floor, f64::ceil, f64::trunc, f64::round_ties_even].map(|round| round(x.as_f64()));
            assert_eq!(kinds.map(|kind| unary(kind, x)), exact.map(|y| Scalar::float(dtype, y)), "{x}");
        }
    }
}

/// Programs count on these bits. If this fails, a change has altered them.
#[test]
fn the_released_bits_stay_as_they_are() {
    let mut digest = Sha256::new();
    for dtype in FLOATS {
        let samples = samples(dtype, 200);
        for (at, pair) in (0i64..).zip(samples.windows(2)) {
            let kinds = Unary::ALL.iter().filter(|&&kind| kind.accepts(dtype) && kind < Unary::SechSquared);
            let (seed, position) = (Scalar::from(pair[0].bits as i64), Scalar::from(at << 25));
            let random = [uniform, normal].map(|draw| draw(&mut Evaluator, dtype, seed, position));
            let results = kinds.map(|&kind| unary(kind, pair[0])).chain([binary(Binary::Pow, pair[0], pair[1])]);
            let softmax = rounded(dtype, decay(&mut Evaluator, rounded(dtype, at as f64 / -11.0)).as_f64());
            results.chain(random).chain([softmax]).for_each(|result| digest.update(result.bits.to_le_bytes()));
        }
    }
    assert_eq!(hex::encode(&digest.finalize()[..16]), "8e7afb0b192bb795c2a02f03199678f5");
}
