//! Values as vectors of words, and the arena that keeps those.

use super::globals::Global;
use super::{Body, Role, layout, vector};
use crate::front::mim::graph::{Built, Def};
use crate::ir::{Binary, Compare, DType, Op, Symbolic, Tensor, Value};

impl Body<'_, '_> {
    /// The tensors of values of these types, each after its dynamic extents. Memory is left out.
    pub(in super::super) fn pack_words(&mut self, values: &[(Def, Vec<Value>)]) -> Built<Value> {
        let mut parts = vec![self.builder.constant(Tensor::from_elements(DType::I64, vec![0], []))];
        for (ty, values) in values {
            let leaves = layout::leaves(self.world_mut(), *ty)?;
            for (leaf, &value) in leaves.iter().zip(values).filter(|(leaf, _)| leaf.role != Role::Heap) {
                let (shape, mut count) = (leaf.ty(self.world()).shape, self.builder.scalar(1i64));
                for (axis, known) in shape.iter().enumerate() {
                    let extent = self.builder.dim(value, axis);
                    count = self.binary(Binary::Mul, count, extent)?;
                    if known.is_none() {
                        parts.push(self.builder.op(Op::Unsqueeze { axes: vec![0] }, &[extent])?);
                    }
                }
                let bits = self.stored_bits(value)?;
                parts.push(match shape.len() {
                    0 => self.builder.op(Op::Unsqueeze { axes: vec![0] }, &[bits])?,
                    _ => self.builder.op(Op::Reshape { shape: vec![None] }, &[bits, count])?,
                });
            }
        }
        let words = self.builder.op(Op::Concat { axis: 0 }, &parts)?;
        Ok(self.builder.conform(words, &vector()))
    }

    pub(in super::super) fn unpack(&mut self, words: Value, types: &[Def]) -> Built<Vec<Vec<Value>>> {
        let (mut position, mut all) = (self.builder.scalar(0i64), Vec::new());
        for &ty in types {
            let mut values = Vec::new();
            for leaf in layout::leaves(self.world_mut(), ty)? {
                let shape = leaf.ty(self.world()).shape;
                if leaf.role == Role::Heap {
                    values.push(self.pack_words(&[])?);
                    continue;
                }
                let (mut extents, mut count) = (Vec::new(), self.builder.scalar(1i64));
                for known in shape.iter() {
                    let extent = match *known {
                        Some(known) => self.builder.scalar(known),
                        None => self.next_word(words, &mut position)?,
                    };
                    extents.extend(known.is_none().then_some(extent));
                    count = self.binary(Binary::Mul, count, extent)?;
                }
                let bits = if shape.is_empty() {
                    self.next_word(words, &mut position)?
                } else {
                    let flat = self.words_at(words, position, count)?;
                    position = self.binary(Binary::Add, position, count)?;
                    self.builder.op(Op::Reshape { shape: shape.to_vec() }, &[vec![flat], extents].concat())?
                };
                values.push(if leaf.dtype.is_float() {
                    self.with_bits(bits, &leaf)?
                } else {
                    self.cast(bits, leaf.dtype)?
                });
            }
            all.push(values);
        }
        Ok(all)
    }

    fn next_word(&mut self, words: Value, position: &mut Value) -> Built<Value> {
        let word = self.row(&[words], *position)?[0];
        *position = self.with_constant(Op::Binary(Binary::Add), *position, 1)?;
        Ok(word)
    }

    fn words_at(&mut self, words: Value, start: Value, count: Value) -> Built<Value> {
        let step = self.builder.scalar(1i64);
        self.builder.op(Op::Slice { axes: vec![0], sizes: vec![None] }, &[words, start, step, count])
    }

    /// Appends a tag, a count and that many words. Their position is the result, so it is never 0.
    pub(in super::super) fn keep_in_arena(&mut self, tag: i64, words: Value) -> Built<Value> {
        let (arena, tag, count) = (self.global(Global::Arena), self.builder.scalar(tag), self.builder.dim(words, 0));
        let (header, end) = (self.stack(&[vec![tag], vec![count]])?[0], self.builder.dim(arena, 0));
        let grown = self.builder.op(Op::Concat { axis: 0 }, &[arena, header, words])?;
        self.set_global(Global::Arena, grown);
        self.with_constant(Op::Binary(Binary::Add), end, 2)
    }

    /// The tag and the words.
    pub(in super::super) fn read_arena(&mut self, position: Value) -> Built<[Value; 2]> {
        let (arena, is_set) = (self.global(Global::Arena), self.with_constant(Op::Compare(Compare::Ge), position, 2)?);
        self.builder.assert_in_bounds(
            is_set,
            &["this is read from memory in which nothing of its type was stored"],
            &[],
        );
        let mut header = self.with_constant(Op::Binary(Binary::Sub), position, 2)?;
        let (tag, count) = (self.next_word(arena, &mut header)?, self.next_word(arena, &mut header)?);
        Ok([tag, self.words_at(arena, position, count)?])
    }
}
