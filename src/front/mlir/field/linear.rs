//! Integers that are linear in the positions of loops. They are what makes a load a slice or a window.

use crate::ir::{Binary, DType, MAX_SIZE_WEIGHT, Size};
use std::collections::BTreeMap;

/// `offset + factor * axis + ...`, with no factor of zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Linear {
    pub factors: BTreeMap<usize, i64>,
    pub offset: Size,
    /// Otherwise it has been through 32 bits, and holds only if nothing overflowed there.
    pub is_exact: bool,
}

impl Linear {
    pub fn size(offset: Size) -> Linear {
        Linear { factors: BTreeMap::new(), offset, is_exact: true }
    }

    pub fn axis(axis: usize) -> Linear {
        Linear { factors: [(axis, 1)].into(), ..Linear::size(Size::ZERO) }
    }

    pub fn as_axis(&self) -> Option<usize> {
        self.factors.keys().next().copied().filter(|&axis| *self == Linear::axis(axis))
    }

    pub fn as_size(&self) -> Option<&Size> {
        self.factors.is_empty().then_some(&self.offset)
    }

    pub fn apply(&self, op: Binary, other: &Linear) -> Option<Linear> {
        let (scales, offset) = match op {
            Binary::Add => ([1, 1], self.offset.plus(&other.offset)),
            Binary::Sub => ([1, -1], self.offset.minus(&other.offset)),
            Binary::Mul => {
                let scale =
                    |a: &Linear, b: &Linear| if a.factors.is_empty() { Some(0) } else { b.as_size()?.constant() };
                ([scale(self, other)?, scale(other, self)?], self.offset.times(&other.offset))
            }
            _ => return None,
        };
        let mut factors = BTreeMap::new();
        for (form, scale) in [self, other].into_iter().zip(scales) {
            for (&axis, factor) in &form.factors {
                let sum: &mut i64 = factors.entry(axis).or_default();
                *sum = sum.checked_add(factor.checked_mul(scale)?)?;
            }
        }
        factors.retain(|_, factor| *factor != 0);
        let is_exact = self.is_exact && other.is_exact;
        (offset.weight() <= MAX_SIZE_WEIGHT).then_some(Linear { factors, offset, is_exact })
    }

    /// As an integer of this type holds it.
    pub fn stored_as(self, dtype: DType) -> Option<Linear> {
        match dtype {
            DType::I64 => Some(self),
            DType::I32 => {
                let fits = self.as_size().and_then(Size::constant).is_some_and(|value| i32::try_from(value).is_ok());
                Some(Linear { is_exact: self.is_exact && fits, ..self })
            }
            _ => None,
        }
    }
}
