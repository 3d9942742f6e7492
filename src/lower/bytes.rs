//! Lets a product in `i32` read the bytes that its operands were widened from.

use super::Lowering;
use crate::forms::structured::{Kind, Nest, NodeId, Operand};
use crate::ir::{DType, Scalar, Tensor};
use crate::numerics::{Arithmetic, Prim};

/// Only the casts of so few constants are folded.
const MAX_FOLDED_ELEMENTS: usize = 1024;

/// What a tensor of `i32` has the values of.
#[derive(Clone)]
pub enum Narrow {
    Bytes(Operand),
    Constant(Tensor),
}

impl Lowering<'_> {
    /// Notes that `wide` is a cast of `x`.
    pub(super) fn note_cast(&mut self, wide: Operand, x: Operand) {
        let (from, to) = (self.out.ty(x), self.out.ty(wide));
        if from.dtype.is_byte() && to.dtype == DType::I32 && to.rank() > 0 {
            self.narrow.insert(wide, Narrow::Bytes(x));
        }
    }

    pub(super) fn note_constant(&mut self, wide: Operand, value: &Tensor) {
        if value.dtype() == DType::I32 && value.element_count() <= MAX_FOLDED_ELEMENTS {
            self.narrow.insert(wide, Narrow::Constant(value.clone()));
        }
    }

    /// Both operands as bytes, if they both can be and one was. Otherwise they stay as they are.
    pub(super) fn narrowed(&mut self, operands: [Operand; 2]) -> [Operand; 2] {
        let bytes = |operand: &Operand| match self.narrow.get(operand)? {
            Narrow::Constant(value) => as_bytes(value).map(Narrow::Constant),
            bytes @ Narrow::Bytes(_) => Some(bytes.clone()),
        };
        match operands.each_ref().map(bytes) {
            [None, _] | [_, None] | [Some(Narrow::Constant(_)), Some(Narrow::Constant(_))] => operands,
            [Some(a), Some(b)] => [a, b].map(|narrow| match narrow {
                Narrow::Bytes(bytes) => bytes,
                Narrow::Constant(value) => self.out.constant_tensor(value),
            }),
        }
    }
}

/// The sum of products in `dtype`, of loads that may have been [narrowed](Lowering::narrowed).
pub fn contraction(nest: &mut Nest, dtype: DType, loads: [NodeId; 2]) -> Kind {
    let [a, b] = loads.map(|load| nest.body.prim(Prim::Convert(dtype), &[load]));
    Kind::Contract(a, b)
}

fn as_bytes(value: &Tensor) -> Option<Tensor> {
    let narrow = |dtype: DType| value.elements().map(move |element| Scalar::int(dtype, element.as_i64()));
    let fits = |&dtype: &DType| narrow(dtype).map(Scalar::as_i64).eq(value.elements().map(Scalar::as_i64));
    let dtype = [DType::I8, DType::U8].into_iter().find(fits)?;
    Some(Tensor::from_elements(dtype, value.shape().to_vec(), narrow(dtype)))
}
