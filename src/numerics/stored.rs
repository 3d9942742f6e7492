//! A parameter's value in the form that its file has, which may be smaller than that of its type.

use super::blocks::{Decoded, Layout};
use crate::ir::{BlockFormat, DType, Tensor};
use bytes::Bytes;

#[derive(Clone)]
pub enum Stored {
    /// 16-bit floats may stand for `f32`.
    Plain(Tensor),
    Blocks(Blocks),
}

/// `f32` weights as GGUF's blocks. Each row is whole blocks.
#[derive(Clone)]
pub struct Blocks {
    pub format: BlockFormat,
    pub shape: Vec<i64>,
    pub bytes: Bytes,
}

impl Blocks {
    /// Each block, with its units turned.
    pub fn each<'a>(&'a self, layout: &'a Layout) -> impl Iterator<Item = Vec<u8>> {
        self.bytes.chunks_exact(self.format.bytes()).map(|block| layout.turned(block))
    }

    pub fn widened(&self) -> Tensor {
        let layout = Layout::of(self.format);
        let mut data = Vec::with_capacity(self.bytes.len() / self.format.bytes() * self.format.length() * 4);
        let add = |group: Decoded| group.weights().for_each(|weight| data.extend_from_slice(&weight.to_le_bytes()));
        self.each(&layout).flat_map(|block| layout.decode(block)).for_each(add);
        Tensor::from_bytes(DType::F32, self.shape.clone(), data.into()).expect("the blocks fill the shape")
    }
}

impl From<Tensor> for Stored {
    fn from(tensor: Tensor) -> Stored {
        Stored::Plain(tensor)
    }
}

impl Stored {
    pub fn shape(&self) -> &[i64] {
        match self {
            Stored::Plain(tensor) => tensor.shape(),
            Stored::Blocks(blocks) => &blocks.shape,
        }
    }

    pub fn dtype(&self) -> DType {
        if let Stored::Plain(tensor) = self { tensor.dtype() } else { DType::F32 }
    }

    /// Whether it has this type, or is a smaller form of such a tensor.
    pub fn stands_for(&self, dtype: DType) -> bool {
        self.dtype() == dtype || self.dtype().computed_in() == dtype
    }

    /// As a tensor of a type that it [stands for](Stored::stands_for).
    pub fn expanded_to(self, dtype: DType) -> Tensor {
        match self {
            Stored::Plain(tensor) if tensor.dtype() == dtype => tensor,
            Stored::Plain(tensor) => tensor.widened(),
            Stored::Blocks(blocks) => blocks.widened(),
        }
    }
}
