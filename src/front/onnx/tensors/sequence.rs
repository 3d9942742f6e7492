//! Sequences of tensors. Most have a fixed length, and are gone once the model is translated.

use super::emitter::Emitter;
use super::value::{Val, int};
use crate::front::onnx::element::{Element, F32, I64};
use crate::front::onnx::errors::{Result, invalid, require, unsupported};
use crate::ir::{Op, PartialShape, Reduction, Size, partial};
use std::rc::Rc;

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "each lies in an `Rc` of its own")]
pub enum Sequence {
    /// The element type counts only while it is empty.
    Listed(Element, Vec<Val>),
    Packed(Packed),
    /// In the body of a loop: which of the loop's values it is, and what this turn has appended.
    Growing(usize, Vec<Val>),
}

/// Any number of tensors of one rank.
#[derive(Clone)]
pub struct Packed {
    /// All their elements, one tensor after another.
    pub elements: Val,
    /// A row for each tensor.
    pub shapes: Val,
    /// The extents that are known to be the same in all of them.
    pub extents: PartialShape,
}

impl Emitter {
    /// As the value of a name. Only the operators that ask for a sequence are given one.
    pub fn sequence(&self, sequence: Sequence) -> Val {
        Val { sequence: Some(Rc::new(sequence)), ..self.number(0.0, F32) }
    }
}

impl Sequence {
    pub fn listed(&self) -> Result<Vec<Val>> {
        match self {
            Sequence::Listed(_, items) => Ok(items.clone()),
            Sequence::Packed(_) | Sequence::Growing(..) => {
                Err(unsupported("this use of a sequence whose length is not fixed"))
            }
        }
    }

    pub fn packed(&self) -> Result<Packed> {
        match self {
            Sequence::Listed(_, items) => Packed::of(items),
            Sequence::Packed(packed) => Ok(packed.clone()),
            Sequence::Growing(..) => Err(unsupported("reading a sequence in the loop that carries it")),
        }
    }
}

impl Packed {
    pub fn of(items: &[Val]) -> Result<Packed> {
        let one = |x: &Val| Packed::of_rows(&x.unsqueeze(&[0])?);
        Packed::joined(&items.iter().map(one).collect::<Result<Vec<_>>>()?)
    }

    pub fn of_rows(rows: &Val) -> Result<Packed> {
        let (count, shape) = rows.shape.split_at(1);
        let shapes = rows.emitter.sizes(shape).repeat(vec![0], count)?;
        Ok(Packed { elements: rows.flatten()?, shapes, extents: partial(shape) })
    }

    pub fn joined(parts: &[Packed]) -> Result<Packed> {
        let first = parts.first().ok_or_else(|| invalid("the sequence is empty"))?;
        if parts.iter().any(|part| part.extents.len() != first.extents.len()) {
            return Err(unsupported("this use of a sequence whose tensors differ in rank"));
        }
        let common = |axis: usize| {
            first.extents[axis].clone().filter(|_| parts.iter().all(|part| part.extents[axis] == first.extents[axis]))
        };
        let all = |pick: fn(&Packed) -> Val| first.elements.emitter.concat(&Vec::from_iter(parts.iter().map(pick)), 0);
        let extents = (0..first.extents.len()).map(common).collect();
        Ok(Packed { elements: all(|part| part.elements.clone())?, shapes: all(|part| part.shapes.clone())?, extents })
    }

    pub fn length(&self) -> &Size {
        &self.shapes.shape[0]
    }

    pub fn at(&self, position: &Val) -> Result<Val> {
        let position = position.reshape(&[])?.wrapped(self.length())?;
        let is_inside = position.from(0)?.and(position.below(self.length())?)?;
        position.emitter.check(&is_inside, "the position lies outside the sequence")?;
        let (position, mut shape) = (position.natural()?, Vec::new());
        for (axis, extent) in self.extents.iter().enumerate() {
            let own = || self.shapes.at(0, &position)?.at(0, &int(axis as i64))?.natural();
            shape.push(extent.clone().map_or_else(own, Ok)?);
        }
        let count = Size::product(&shape);
        let start = if self.extents.contains(&None) {
            let ends = self.shapes.reduce(Reduction::Prod, &[1], false)?.apply(
                Op::CumSum { axis: 0, reverse: false },
                &[],
                &[],
            )?;
            ends.at(0, &position)?.size()?.minus(&count)
        } else {
            position.times(&count)
        };
        self.elements.part(0, &start, &count)?.reshape(&shape)
    }

    /// Along an axis that they have, or a new one. Only on their first axis may they differ.
    pub fn concat(&self, axis: i64, is_new: bool) -> Result<Val> {
        let axis = Val::axis_among(axis, self.extents.len() + usize::from(is_new))?;
        let column = |axis: usize| self.shapes.at(1, &int(axis as i64));
        let common = |axis: usize| {
            let greatest = column(axis)?.reduce(Reduction::Max, &[0], false)?;
            let message = "the tensors of a sequence differ in an extent other than their first";
            greatest.emitter.check(&column(axis)?.equals(&greatest)?, message)?;
            greatest.cast(I64)?.natural()
        };
        let extent = |axis: usize| self.extents[axis].clone().map_or_else(|| common(axis), Ok);
        if axis == 0 && !is_new && self.extents[0].is_none() {
            let rest = (1..self.extents.len()).map(extent).collect::<Result<Vec<_>>>()?;
            return self.elements.reshape(&[vec![column(0)?.sum(&[0], false)?.natural()?], rest].concat());
        }
        require(self.length() != &Size::ZERO, "the sequence is empty")?;
        let shape = (0..self.extents.len()).map(extent).collect::<Result<Vec<_>>>()?;
        let stacked = self.elements.reshape(&[vec![self.length().clone()], shape].concat())?.move_axis(0, axis)?;
        if is_new { Ok(stacked) } else { stacked.merge(axis..axis + 2) }
    }
}
