//! The IR's types as MLIR's, and back.

use super::ops::DYNAMIC;
use crate::ir::{DType, Extent, MAX_RANK, Number, Type};
use melior::Context;
use melior::ir::r#type::{DimSize, IntegerType, RankedTensorType};
use melior::ir::{self as mlir, ShapedTypeLike, TypeLike};

/// How a stage spells types.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Style {
    /// `u8` is `ui8`, and a scalar is a tensor of rank 0.
    Mind,
    /// Integers have no sign, and a scalar is no tensor. Unless [`super::signs`] says otherwise, an `i8` is read as a
    /// `u8`, and any other integer as signed. An `index` is read as an `i64`.
    Upstream,
}

impl Style {
    pub fn element(self, context: &Context, dtype: DType) -> mlir::Type<'_> {
        match dtype {
            DType::F32 => mlir::Type::float32(context),
            DType::F64 => mlir::Type::float64(context),
            DType::F16 => mlir::Type::float16(context),
            DType::BF16 => mlir::Type::bfloat16(context),
            _ if dtype.is_unsigned() && self == Style::Mind => {
                IntegerType::unsigned(context, 8 * dtype.size() as u32).into()
            }
            DType::Bool => IntegerType::new(context, 1).into(),
            _ => IntegerType::new(context, 8 * dtype.size() as u32).into(),
        }
    }

    pub fn tensor<'c>(self, context: &'c Context, ty: &Type) -> mlir::Type<'c> {
        tensor_of(self.element(context, ty.dtype), &ty.shape)
    }

    pub fn write<'c>(self, context: &'c Context, ty: &Type) -> mlir::Type<'c> {
        match (self, ty.rank()) {
            (Style::Upstream, 0) => self.element(context, ty.dtype),
            _ => self.tensor(context, ty),
        }
    }

    pub fn read_element(self, ty: mlir::Type) -> Option<DType> {
        let Ok(integer) = IntegerType::try_from(ty) else {
            let index = ty.is_index() && self == Style::Upstream;
            let mut floats = DType::ALL.into_iter().filter(|dtype| dtype.is_float());
            let handle = ty.context();
            // SAFETY: the reference points into `handle`, which outlives it.
            let context = unsafe { handle.to_ref() };
            return index.then_some(DType::I64).or_else(|| floats.find(|&dtype| self.element(context, dtype) == ty));
        };
        match (integer.width(), integer.is_signless()) {
            (1, true) => Some(DType::Bool),
            (8, true) if self == Style::Upstream => Some(DType::U8),
            (bits @ (8 | 16 | 32 | 64), true) => DType::integer(Number::Signed, bits as usize / 8),
            (bits @ (8 | 16 | 32 | 64), false) if self == Style::Mind && integer.is_unsigned() => {
                DType::integer(Number::Unsigned, bits as usize / 8)
            }
            _ => None,
        }
    }

    pub fn read(self, ty: mlir::Type) -> Result<Type, String> {
        let read = if ty.is_ranked_tensor() {
            self.read_tensor(ty)
        } else {
            self.read_element(ty).filter(|_| self == Style::Upstream).map(Type::scalar)
        };
        read.ok_or_else(|| format!("the type `{ty}` is not supported"))
    }

    fn read_tensor(self, ty: mlir::Type) -> Option<Type> {
        let (element, shape) = split_tensor(ty)?;
        Some(Type::new(self.read_element(element)?, shape))
    }
}

/// The element type and the shape of a plain ranked tensor.
pub fn split_tensor(ty: mlir::Type) -> Option<(mlir::Type, Vec<Extent>)> {
    let tensor = RankedTensorType::try_from(ty).ok()?;
    let extent = |axis| match tensor.dim_size(axis).ok()? {
        DimSize::Dynamic => Some(None),
        DimSize::Static(extent) => Some(Some(extent as i64)),
    };
    let shape: Vec<_> = (0..tensor.rank()).map(extent).collect::<Option<_>>()?;
    (shape.len() <= MAX_RANK && tensor.encoding().is_none()).then(|| (tensor.element(), shape))
}

pub fn tensor_of<'c>(element: mlir::Type<'c>, shape: &[Extent]) -> mlir::Type<'c> {
    let extents = Vec::from_iter(shape.iter().map(|extent| extent.unwrap_or(DYNAMIC) as u64));
    RankedTensorType::new(&extents, element, None).into()
}
