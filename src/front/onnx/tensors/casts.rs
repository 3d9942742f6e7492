//! Conversions. A narrow type is computed in its carrier, and brought back into its own range after each node.

use super::value::{Form, Val};
use crate::front::onnx::element::{Element, F32, Format, Specials, power_of_two};
use crate::front::onnx::errors::Result;
use crate::ir::{Binary, DType, Op};

impl Val {
    /// In a type of the IR.
    pub fn widened(&self, dtype: DType) -> Result<Val> {
        let stored = self.stored_dtype();
        if self.dtype() == dtype || self.is_constant() && stored.is_half() && [stored, DType::F32].contains(&dtype) {
            return Ok(self.relabelled(Element::Native(dtype), false));
        }
        self.emitter.elementwise(Op::Cast { dtype }, &[self], Element::Native(dtype))
    }

    /// In its carrier, so that nothing is rounded or wrapped until it is cast back.
    pub fn wide(&self) -> Val {
        self.relabelled(Element::Native(self.dtype()), false)
    }

    /// The carrier is the same, unless it is a constant of 16-bit floats.
    fn relabelled(&self, element: Element, is_loose: bool) -> Val {
        let form = match &self.form {
            Form::Permuted(base, order) => Form::Permuted(base.relabelled(element, is_loose).into(), order.clone()),
            form @ (Form::Constant(_) | Form::Sizes(_) | Form::Computed(_)) => form.clone(),
        };
        Val { element, is_loose, form, ..self.clone() }
    }

    pub fn cast(&self, to: Element) -> Result<Val> {
        self.converted(to, false)
    }

    /// With `saturate`, what is too large for a float of 8 bits becomes its greatest number.
    pub fn converted(&self, to: Element, saturate: bool) -> Result<Val> {
        if self.element == to && !self.is_loose {
            return Ok(self.clone());
        }
        let carried = match to {
            Element::Native(dtype) => self.widened(dtype)?,
            Element::Float(_) if to.stored().is_half() => self.widened(to.stored())?.widened(DType::F32)?,
            Element::Float(format) => {
                let exact = self.widened(if self.dtype() == DType::F32 { DType::F32 } else { DType::F64 })?;
                exact.rounded(format, saturate && format.bits() == 8)?.cast(F32)?
            }
            Element::Integer { bits, signed } => {
                let mut x = self.widened(to.carrier())?;
                // ONNX leaves a float outside the range undefined, and its reference gives 0 for these types.
                if self.dtype().is_float() {
                    x = x.only_if(&self.from(to.range()[0])?.and(self.up_to(to.range()[1])?)?, 0)?;
                }
                let unused = i64::from(8 * x.dtype().size() as u32 - bits);
                if signed { x.binary(Binary::Shl, unused)?.binary(Binary::Shr, unused)? } else { x.and(to.range()[1])? }
            }
        };
        Ok(carried.relabelled(to, false))
    }

    /// With only values that its element type has.
    pub fn settled(&self) -> Result<Val> {
        self.cast(self.element)
    }

    pub fn bitcast(&self, dtype: DType) -> Result<Val> {
        self.emitter.elementwise(Op::Bitcast { dtype }, &[self], Element::Native(dtype))
    }

    fn frozen(&self) -> Result<Val> {
        let (base, order) = self.layout();
        if self.is_constant() { Ok(self.clone()) } else { base.apply(Op::StopGradient, &[], &[])?.permute(&order) }
    }

    /// To the nearest multiple of the format's spacing there, and to the even one in a tie.
    fn rounded(&self, format: Format, saturate: bool) -> Result<Val> {
        let (integer, exponent_mask) =
            if self.dtype() == DType::F32 { (DType::I32, 0xff << 23) } else { (DType::I64, 0x7ff << 52) };
        let (x, greatest) = (self.frozen()?, format.greatest());
        let binade = x.bitcast(integer)?.and(exponent_mask)?.bitcast(self.dtype())?;
        let binade = binade.at_least(power_of_two(format.least_exponent()))?.at_most(power_of_two(127))?;
        let spacing = binade.times(power_of_two(-(format.fraction_bits as i32)))?;
        let mut y = x.over(&spacing)?.round()?.times(spacing)?;
        y = if saturate {
            y.at_least(-greatest)?.at_most(greatest)?
        } else {
            let beyond = if format.specials == Specials::Ieee { f64::INFINITY } else { f64::NAN };
            y.unless(&y.abs()?.above(greatest)?, y.times(beyond)?)?
        };
        if format.specials == Specials::NegativeZero {
            y = y.unless(&y.equals(0)?, 0)?;
        }
        if self.is_constant() {
            return Ok(y);
        }
        // Zero, through which the derivative passes as it does through any conversion.
        let finite = self.only_if(&x.abs()?.below(f64::INFINITY)?, 0)?;
        y.minus(finite.frozen()?.minus(finite)?)
    }
}
