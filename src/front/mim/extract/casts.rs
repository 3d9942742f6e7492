//! A value under another type: across a `⊤`, into and out of a union, or bit for bit.

use super::Body;
use super::layout::{self, Aggregate, Leaf, aggregate};
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind};
use crate::ir::{Compare, DType, Op, Symbolic, Value};

impl Body<'_, '_> {
    pub(super) fn converted(&mut self, value: Def, ty: Def) -> Built<Vec<Value>> {
        let (world, own) = (self.world(), self.world().ty(value));
        if world.kind(own) == Kind::Union || world.kind(ty) == Kind::Union {
            return self.between_unions(value, ty);
        }
        if let Some(size) = world.idx_size(ty) {
            let position = self.position(value)?;
            if self.world().modulus(ty) != Some(1 << 64) {
                let size = self.scalar(size)?;
                let [wide, limit] = [position, size].map(|number| self.cast(number, DType::U64));
                let fits = self.builder.op(Op::Compare(Compare::Lt), &[wide?, limit?])?;
                self.builder.assert_in_bounds(fits, &["the index ", " is not below ", ""], &[position, size]);
            }
            let dtype = self.types(ty)?[0].dtype;
            return Ok(vec![self.cast(position, dtype)?]);
        }
        match [own, ty].map(|ty| aggregate(world, ty)) {
            [Some(Aggregate::Flat(_)), Some(Aggregate::Stacked(..))] => self.assemble(value, ty),
            [Some(Aggregate::Stacked(..)), Some(Aggregate::Flat(elements))] => {
                let (leaves, count) = (self.value(value)?, self.world_mut().nat(elements.len() as u64)?);
                let mut rows = Vec::new();
                leaves.iter().try_for_each(|&leaf| self.check_extent(leaf, 0, count))?;
                for (position, element) in elements.into_iter().enumerate() {
                    let position = self.builder.scalar(position as i64);
                    rows.extend(self.row(&leaves, position).and_then(|row| self.reshaped(own, &row, element, false))?);
                }
                Ok(rows)
            }
            _ => self.value(value).and_then(|values| self.reshaped(own, &values, ty, false)),
        }
    }

    pub(super) fn bitcast(&mut self, value: Def, ty: Def) -> Built<Vec<Value>> {
        self.value(value).and_then(|values| self.reshaped(self.world().ty(value), &values, ty, true))
    }

    /// The tensors of an `own` as those of a `ty`, one by one.
    fn reshaped(&mut self, own: Def, values: &[Value], ty: Def, keeps_bits: bool) -> Built<Vec<Value>> {
        let leaves = layout::leaves(self.world_mut(), ty)?;
        let fits = |(&value, leaf): (&Value, &Leaf)| {
            let (from, to) = (self.builder.ty(value), leaf.dtype);
            let is_open = leaf.shape.iter().any(|&extent| self.world().kind(extent) == Kind::Top);
            (from.rank() == leaf.shape.len() || (keeps_bits && !is_open))
                && (!(from.dtype.is_float() || to.is_float())
                    || from.dtype.size() == self.width(leaf)
                    || self.is_short(own, to))
        };
        if leaves.len() != values.len() || !values.iter().zip(&leaves).all(fits) {
            let message = format!("a `{}` cannot be compiled as a `{}`", self.world().show(own), self.world().show(ty));
            return Err(self.world().error(Code::UNSUPPORTED, message));
        }
        let convert = |(&value, leaf): (&Value, &Leaf)| {
            let bits = self.builder.ty(value).dtype != leaf.dtype || self.world().idx_size(leaf.element).is_some();
            let value = if bits { self.bits_of(value).and_then(|bits| self.with_bits(bits, leaf))? } else { value };
            if self.builder.ty(value).rank() != leaf.shape.len() {
                let (shape, dynamic) = self.extents(&leaf.shape)?;
                return self.builder.op(Op::Reshape { shape }, &[vec![value], dynamic].concat());
            }
            leaf.shape.iter().enumerate().try_for_each(|(axis, &extent)| self.check_extent(value, axis, extent))?;
            let ty = leaf.ty(self.world());
            Ok(self.builder.conform(value, &ty))
        };
        values.iter().zip(&leaves).map(convert).collect()
    }

    /// An `I16` is an `i64` at run time.
    fn is_short(&self, own: Def, to: DType) -> bool {
        to.is_half() && self.world().modulus(own) == Some(1 << 16)
    }

    fn width(&self, leaf: &Leaf) -> usize {
        if self.world().modulus(leaf.element) == Some(1 << 16) { 2 } else { leaf.dtype.size() }
    }

    /// As `i64`s, with zeros above them.
    pub(super) fn bits_of(&mut self, value: Value) -> Built<Value> {
        let dtype = self.builder.ty(value).dtype;
        if !dtype.is_float() {
            return self.widen(value, false, None);
        }
        let bits = self.builder.op(Op::Bitcast { dtype: integer_like(dtype) }, &[value])?;
        let bits = if dtype.is_half() { self.cast(bits, DType::U16)? } else { bits };
        self.widen(bits, false, None)
    }

    /// The same, for memory or a closure. No derivative follows a float there.
    pub(super) fn stored_bits(&mut self, value: Value) -> Built<Value> {
        if self.world().is_differentiated && self.builder.ty(value).dtype.is_float() {
            let message = "no derivative follows a float into memory, or into a function that is picked at run time";
            return Err(self.world().error(Code::NO_DERIVATIVE, message));
        }
        self.bits_of(value)
    }

    /// The inverse. An `Idx` takes them modulo its size.
    pub(super) fn with_bits(&mut self, bits: Value, leaf: &Leaf) -> Built<Value> {
        if !leaf.dtype.is_float() {
            return self.narrow(bits, leaf.element);
        }
        let bits = self.cast(bits, integer_like(leaf.dtype))?;
        self.builder.op(Op::Bitcast { dtype: leaf.dtype }, &[bits])
    }

    /// A union is the position of its member, and then the tensors of every member. The others' are zeros.
    fn between_unions(&mut self, value: Def, ty: Def) -> Built<Vec<Value>> {
        let own = self.world().ty(value);
        let [from, to] = [own, ty].map(|ty| self.world().members(ty));
        let mut values = self.value(value)?.into_iter();
        let tag = if from.len() > 1 { values.next() } else { None };
        let (mut parts, mut new_tag) = (vec![None; to.len()], self.builder.scalar(0i64));
        for (position, &member) in from.iter().enumerate() {
            let held: Vec<_> = values.by_ref().take(self.types(member)?.len()).collect();
            let Some(place) = to.iter().position(|&other| self.world().are_equal(other, member)) else { continue };
            parts[place] = Some(held);
            let number = self.builder.scalar(place as i64);
            let is_held =
                tag.map(|tag| self.with_constant(Op::Compare(Compare::Eq), tag, position as i64)).transpose()?;
            new_tag = is_held.map_or(Ok(number), |is_held| self.builder.op(Op::Where, &[is_held, number, new_tag]))?;
        }
        let mut all = Vec::from_iter((to.len() > 1).then_some(new_tag));
        for (part, member) in parts.into_iter().zip(to) {
            match part {
                Some(held) => all.extend(held),
                None => self
                    .types(member)?
                    .into_iter()
                    .try_for_each(|ty| self.placeholder(ty).map(|zeros| all.push(zeros)))?,
            }
        }
        Ok(all)
    }
}

fn integer_like(float: DType) -> DType {
    match float.size() {
        2 => DType::I16,
        4 => DType::I32,
        _ => DType::I64,
    }
}
