//! Making, reading and changing tuples and arrays.

use super::Body;
use super::layout::{Aggregate, aggregate};
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind};
use crate::ir::{DType, Op, Scalar, Type, Value};

impl Body<'_, '_> {
    /// `def` as a `ty`, from its elements.
    pub(super) fn assemble(&mut self, def: Def, ty: Def) -> Built<Vec<Value>> {
        let (kind, arity) = (self.world().kind(def), self.world().literal_arity(self.world().ty(def)));
        match (aggregate(self.world(), ty), arity) {
            (Some(Aggregate::Flat(components)), _) => {
                let elements = self.world_mut().projections(def, components.len() as u64)?;
                Ok(elements
                    .into_iter()
                    .zip(components)
                    .map(|(element, ty)| self.value_as(element, ty))
                    .collect::<Built<Vec<_>>>()?
                    .concat())
            }
            // An array of one element is that element, and one of none is `()`.
            (Some(Aggregate::Stacked(_, element)), _) if self.world().are_equal(self.world().ty(def), element) => {
                self.value(def).and_then(|row| self.stack(&[row]))
            }
            (Some(Aggregate::Stacked(..)), Some(0)) => {
                self.types(ty)?.into_iter().map(|ty| self.placeholder(ty)).collect()
            }
            (Some(Aggregate::Stacked(_, element)), _) if kind == Kind::Pack => self.pack(def, element),
            (Some(Aggregate::Stacked(_, element)), Some(arity @ 1..)) => {
                let elements = self.world_mut().projections(def, arity)?;
                let rows = elements.into_iter().map(|each| self.value_as(each, element)).collect::<Built<Vec<_>>>()?;
                self.stack(&rows)
            }
            _ => Err(self.world().error(
                Code::UNSUPPORTED,
                format!(
                    "a `{}` cannot be compiled as a `{}`",
                    self.world().show(self.world().ty(def)),
                    self.world().show(ty)
                ),
            )),
        }
    }

    /// Zeros, with extent 0 wherever the type leaves it open.
    pub(super) fn placeholder(&mut self, ty: Type) -> Built<Value> {
        let (zero, sizes) =
            (self.builder.scalar(Scalar::int(ty.dtype, 0)), ty.shape.iter().map(|extent| extent.or(Some(0))).collect());
        if ty.rank() == 0 {
            Ok(zero)
        } else {
            self.builder.op(Op::Broadcast { axes: (0..ty.rank()).collect(), sizes }, &[zero])
        }
    }

    /// For each leaf, the rows' tensors along a new first axis.
    pub(super) fn stack(&mut self, rows: &[Vec<Value>]) -> Built<Vec<Value>> {
        let join = |leaf: usize| {
            let parts = rows
                .iter()
                .map(|row| self.builder.op(Op::Unsqueeze { axes: vec![0] }, &[row[leaf]]))
                .collect::<Built<Vec<_>>>()?;
            self.builder.op(Op::Concat { axis: 0 }, &parts)
        };
        (0..rows[0].len()).map(join).collect()
    }

    /// Row `position` of each leaf.
    pub(super) fn row(&mut self, leaves: &[Value], position: Value) -> Built<Vec<Value>> {
        let step = self.builder.scalar(1i64);
        let take = |&leaf: &Value| {
            let slice = self.builder.op(Op::Slice { axes: vec![0], sizes: vec![Some(1)] }, &[leaf, position, step])?;
            self.builder.op(Op::Squeeze { axes: vec![0] }, &[slice])
        };
        leaves.iter().map(take).collect()
    }

    pub(super) fn with_row(&mut self, leaves: &[Value], position: Value, row: Vec<Value>) -> Built<Vec<Value>> {
        let step = self.builder.scalar(1i64);
        let put = |(&leaf, new): (&Value, Value)| {
            let new = self.builder.op(Op::Unsqueeze { axes: vec![0] }, &[new])?;
            self.builder.op(Op::UpdateSlice { axes: vec![0] }, &[leaf, new, position, step])
        };
        leaves.iter().zip(row).map(put).collect()
    }

    fn pack(&mut self, pack: Def, element: Def) -> Built<Vec<Value>> {
        let (extent, body) = (self.world().operands(pack)[0], self.world().operands(pack)[1]);
        let Some(var) = self.world().binder(pack).map(|binder| binder.var) else {
            let (row, (sizes, dynamic)) = (self.value_as(body, element)?, self.extents(&[extent])?);
            let repeat = |leaf| {
                self.builder
                    .op(Op::Broadcast { axes: vec![0], sizes: sizes.clone() }, &[&[leaf], &dynamic[..]].concat())
            };
            return row.into_iter().map(repeat).collect();
        };
        // What does not depend on the index is computed once, before the loop.
        let mut parts = vec![body];
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(part) = parts.pop().filter(|_| seen.len() < 4096) {
            let world = self.world();
            if world.binder(part).is_some() || !seen.insert(part) {
                continue;
            }
            match world.pair(part, Kind::Extract) {
                Some([array, _]) if !world.has_free(array, |&free| free == var) => _ = self.value(array)?,
                _ if world.kind(part) != Kind::Var => parts.extend(world.operands(part)),
                _ => {}
            }
        }
        let (ty, index_type) = (self.world().ty(pack), self.types(self.world().ty(var))?.remove(0));
        let (initial, types) = (self.zeros(ty)?, self.types(ty)?);
        let bounds = vec![self.builder.scalar(0i64), self.scalar(extent)?];
        let (region, results) = self.region(|this| {
            let position = this.builder.param(Type::scalar(DType::I64));
            let carried: Vec<_> = types.iter().map(|ty| this.builder.param(ty.clone())).collect();
            let index = this.builder.op(Op::Cast { dtype: index_type.dtype }, &[position])?;
            this.remember(var, vec![index]);
            let row = this.value_as(body, element)?;
            this.with_row(&carried, position, row)
        })?;
        Ok(self.builder.push(Op::For, [bounds, initial].concat(), vec![crate::ir::Region { results, ..region }], types))
    }

    /// The tensors of each component of a flat aggregate.
    fn components(&mut self, tuple: Def, components: &[Def]) -> Built<Vec<Vec<Value>>> {
        let mut values = self.value(tuple)?.into_iter();
        components.iter().map(|&component| Ok(values.by_ref().take(self.types(component)?.len()).collect())).collect()
    }

    pub(super) fn extract(&mut self, tuple: Def, index: Def, types: &[Type]) -> Built<Vec<Value>> {
        let Some(Aggregate::Flat(components)) = aggregate(self.world(), self.world().ty(tuple)) else {
            let (leaves, position) = (self.value(tuple)?, self.position(index)?);
            return self.row(&leaves, position);
        };
        if self.world().kind(tuple) == Kind::Tuple {
            let elements = self.world().operands(tuple).to_vec();
            return self.switch(index, elements.len(), types, &mut |body, position| body.value(elements[position]));
        }
        // A pair of a value and a function, say, is taken apart in the graph.
        let resolved = if super::layout::is_static(self.world(), self.world().ty(tuple)) {
            self.extractor.resolve(tuple)?
        } else {
            tuple
        };
        if resolved != tuple {
            let element = self.world_mut().extract(resolved, index)?;
            return self.value(element);
        }
        let mut parts = self.components(tuple, &components)?;
        match self.world().literal_value(index) {
            Some(position) => Ok(parts.swap_remove(position as usize)),
            None => self.switch(index, parts.len(), types, &mut |_, position| Ok(parts[position].clone())),
        }
    }

    pub(super) fn insert(&mut self, tuple: Def, index: Def, value: Def) -> Built<Vec<Value>> {
        let new = self.value(value)?;
        let Some(Aggregate::Flat(components)) = aggregate(self.world(), self.world().ty(tuple)) else {
            let (leaves, position) = (self.value(tuple)?, self.position(index)?);
            return self.with_row(&leaves, position, new);
        };
        let mut result = Vec::new();
        for (position, old) in self.components(tuple, &components)?.into_iter().enumerate() {
            let is_replaced = self.is_position(index, position)?;
            for (&new, old) in new.iter().zip(old) {
                result.push(self.builder.op(Op::Where, &[is_replaced, new, old])?);
            }
        }
        Ok(result)
    }
}
