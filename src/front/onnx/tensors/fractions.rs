//! Shape arithmetic that goes through floats, as `floor(height * 0.5)` does. It is followed as exact fractions.

use super::emitter::Emitter;
use super::value::{Form, Val, int, volume};
use crate::front::onnx::element::{Element, F32, F64, I32, I64};
use crate::ir::{Binary, DimOp, MAX_SIZE_WEIGHT, Op, Size, Trait, Unary};

const MAX_FOLLOWED: i64 = 8;
/// A constant is followed if it is a small multiple of the reciprocal of this. Floats then compute exactly too.
const FINEST: i64 = 256;
const GREATEST: i64 = 1 << 24;

/// The denominator is positive.
#[derive(Clone)]
pub struct Fraction(Size, i64);

impl Fraction {
    fn of(number: f64) -> Option<Fraction> {
        let parts = number * FINEST as f64;
        (parts.fract() == 0.0 && number.abs() < GREATEST as f64).then_some(())?;
        let twos = (parts as i64 | FINEST).trailing_zeros();
        Some(Fraction(int(parts as i64 >> twos), FINEST >> twos))
    }

    fn floor(&self) -> Size {
        self.0.apply(DimOp::Div, &int(self.1))
    }

    /// A float holds any other rounded, which is good enough only to find the integer next to it.
    fn is_exact(&self) -> bool {
        self.1.count_ones() == 1
    }
}

impl Emitter {
    /// The elements of an op's result, if it computes on extents.
    pub(super) fn fractions(&self, op: &Op, operands: &[&Val]) -> Option<Vec<Fraction>> {
        let args = operands.iter().map(|x| x.fractions()).collect::<Option<Vec<_>>>()?;
        let each = |position: usize| {
            let own = Vec::from_iter(args.iter().map(|all| &all[position % all.len()]));
            self.fraction(op, &own).filter(|result| result.1 < GREATEST && result.0.weight() <= MAX_SIZE_WEIGHT)
        };
        (0..args.iter().map(Vec::len).max()?).map(each).collect()
    }

    fn fraction(&self, op: &Op, args: &[&Fraction]) -> Option<Fraction> {
        Some(match (op, args) {
            (Op::Cast { dtype }, [x]) if dtype.is_float() => (*x).clone(),
            (Op::Cast { .. }, [x]) if x.1 == 1 || self.is_natural(&x.0) => Fraction(x.floor(), 1),
            (op, [x]) if op.is(Trait::KeepsOrder) => (*x).clone(),
            (Op::Unary(Unary::Floor), [x]) => Fraction(x.floor(), 1),
            (Op::Unary(Unary::Ceil), [x]) => Fraction(x.0.ceil_div(&int(x.1)), 1),
            (Op::Binary(kind), [a, b]) if a.is_exact() && b.is_exact() => {
                let (left, right) = (a.0.times(&int(b.1)), b.0.times(&int(a.1)));
                match (kind, right.constant()) {
                    (Binary::Add, _) => Fraction(left.plus(&right), a.1 * b.1),
                    (Binary::Sub, _) => Fraction(left.minus(&right), a.1 * b.1),
                    (Binary::Mul, _) => Fraction(a.0.times(&b.0), a.1 * b.1),
                    (Binary::Div, Some(divisor @ 1..)) => Fraction(left, divisor),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    /// The result of a conversion of such floats to integers.
    pub(super) fn whole(&self, fractions: &[Fraction], shape: &[Size], to: Element) -> Val {
        self.followed(fractions.iter().map(Fraction::floor).collect(), shape.to_vec(), to)
    }
}

impl Val {
    fn fractions(&self) -> Option<Vec<Fraction>> {
        (volume(&self.shape)? <= MAX_FOLLOWED && self.count() != Size::ZERO).then_some(())?;
        let is_of_extents = |size: &Size| size.symbols().iter().all(|symbol| symbol.is_extent);
        match (&self.form, self.element) {
            (Form::Sizes(sizes), I64 | I32) => {
                sizes.iter().map(|size| is_of_extents(size).then(|| Fraction(size.clone(), 1))).collect()
            }
            (Form::Constant(tensor), F32 | F64) => tensor.elements().map(|it| Fraction::of(it.as_f64())).collect(),
            (Form::Computed(value), F32 | F64) => self.emitter.fractions_of(*value),
            _ => None,
        }
    }
}
