//! From integers and their scales to real numbers, and back.

use crate::front::onnx::element::{Element, F32, I32, U8};
use crate::front::onnx::errors::Result;
use crate::front::onnx::node::Node;
use crate::front::onnx::tensors::{Known, Linear, Scaled, Val};
use crate::ir::{Binary, DType, Op, Size, Tensor};

pub const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

pub fn is_byte(element: Element) -> bool {
    element.bits() == 8 && element.carrier().is_integer()
}

pub fn is_signed(element: Element) -> bool {
    element.range()[0] < 0
}

/// Whether it is a constant that holds only zeros.
pub fn is_zero(x: &Val) -> bool {
    x.tensor().is_some_and(|tensor| tensor.elements().all(|element| element.as_f64() == 0.0))
}

/// A scalar, if there is one element.
pub fn simplest(x: Val) -> Result<Val> {
    if x.count() == Size::ONE { x.reshape(&[]) } else { Ok(x) }
}

/// Bytes of the other sign: signed ones become 128 greater, and unsigned ones 128 less.
pub fn flipped(x: &Val) -> Result<Val> {
    let dtype = if is_signed(x.element) { DType::U8 } else { DType::I8 };
    match x.tensor() {
        Some(tensor) => {
            let bytes = tensor.bytes().iter().map(|byte| byte ^ 0x80).collect();
            let tensor = Tensor::from_bytes(dtype, tensor.shape().to_vec(), bytes).expect("each is one byte");
            Ok(x.emitter.constant(tensor, Element::Native(dtype)))
        }
        None => x.binary(Binary::Xor, 0x80)?.widened(dtype),
    }
}

impl Scaled {
    /// Where the model has made signed bytes itself, the unsigned ones stand in: products take those more quickly.
    pub fn new(n: &Node, integers: Val, scale: Option<Val>, zero: Option<Val>) -> Result<Scaled> {
        let scale = simplest(scale.map_or(Ok(n.emitter.number(1.0, F32)), |scale| scale.cast(F32))?)?;
        let zero = simplest(zero.map_or(Ok(n.emitter.number(0.0, I32)), |zero| zero.cast(I32))?)?;
        Ok(match n.surroundings.known().get(&integers)? {
            Some(Known::Raised(integers)) => Scaled { integers, scale, zero: zero.plus(128)? },
            _ => Scaled { integers, scale, zero },
        })
    }

    pub fn is_uniform(&self) -> bool {
        self.scale.rank() == 0 && self.zero.rank() == 0
    }

    /// Whether the scale and the zero point are the same all along an axis.
    pub fn is_uniform_along(&self, axis: usize) -> bool {
        let own = |x: &Val| (axis + x.rank()).checked_sub(self.integers.rank());
        [&self.scale, &self.zero].iter().all(|x| own(x).is_none_or(|axis| x.shape[axis] == Size::ONE))
    }

    /// The scale and the zero point, if they are numbers that keep the integers in order and apart.
    pub fn numbers(&self) -> Option<[f64; 2]> {
        let scale = self.scale.as_number().filter(|scale| (1e-30..1e30).contains(scale));
        Some([scale?, self.zero.as_number()?])
    }

    pub fn value(&self) -> Result<Val> {
        let is_weight = self.integers.rank() > 1 && self.integers.element.bits() <= 16;
        let real = if is_weight { self.integers.unfolded()? } else { self.integers.clone() }.cast(F32)?;
        if is_zero(&self.zero) { real } else { real.minus(self.zero.cast(F32)?)? }.times(&self.scale)
    }

    pub fn linear(&self) -> Result<Linear> {
        let offset = self.zero.cast(F32)?.times(&self.scale)?.negated()?;
        Ok(Linear { terms: vec![[self.integers.clone(), self.scale.clone()]], offset, bounds: UNBOUNDED })
    }
}

impl Linear {
    pub fn new(integers: Val, scale: Val, offset: Option<Val>) -> Linear {
        let offset = offset.unwrap_or_else(|| scale.like(0.0));
        Linear { terms: vec![[integers, scale]], offset, bounds: UNBOUNDED }
    }

    /// Neither has bounds.
    pub fn plus(self, other: Linear) -> Result<Linear> {
        Ok(Linear { terms: [self.terms, other.terms].concat(), offset: self.offset.plus(other.offset)?, ..self })
    }

    /// It has no bounds.
    pub fn value(&self) -> Result<Val> {
        self.terms.iter().try_fold(self.offset.clone(), |sum, [integers, scale]| {
            sum.emitter.elementwise(Op::Fma, &[&integers.cast(F32)?, scale, &sum], F32)
        })
    }

    /// The division by `scale` goes into the factors. With bounds it is a positive number.
    pub fn quantized(&self, n: &Node, scale: &Val, zero: Option<Val>, to: Element) -> Result<Val> {
        let term = |[integers, own]: &[Val; 2]| Ok([integers.clone(), own.over(scale)?]);
        let terms = self.terms.iter().map(term).collect::<Result<_>>()?;
        let mut ratio = Linear { terms, offset: self.offset.over(scale)?, bounds: UNBOUNDED }.value()?;
        if let Some(step) = scale.as_number() {
            // The conversion to bytes clamps too.
            let centre = zero.as_ref().map_or(Some(0.0), Val::as_number);
            let [least, most] = self.bounds.map(|bound| bound / step);
            let [floor, ceiling] = centre.map_or(UNBOUNDED, |centre| to.range().map(|end| end as f64 - centre));
            if least > floor {
                ratio = ratio.only_if(&ratio.above(least)?, least)?;
            }
            if most < ceiling {
                ratio = ratio.only_if(&ratio.below(most)?, most)?;
            }
        }
        to_bytes(n, &ratio, zero, to)
    }
}

/// Rounds what has been divided by its scale.
pub fn to_bytes(n: &Node, ratio: &Val, zero: Option<Val>, to: Element) -> Result<Val> {
    let zero = zero.map_or(Ok(ratio.like(0.0)), |zero| simplest(zero)?.widened(ratio.dtype()))?;
    let (zero, rounded) = (if is_signed(to) { zero.plus(128)? } else { zero }, ratio.round()?);
    let unsigned = if zero.as_number() == Some(0.0) { rounded } else { rounded.plus(zero)? }.cast(U8)?;
    if is_signed(to) { n.surroundings.known().add(flipped(&unsigned)?, &Known::Raised(unsigned)) } else { Ok(unsigned) }
}
