//! Tuples, arrays and their types, in normal form.

use super::{Built, Def, Kind, World};
use crate::diagnostics::Code;

/// An indexed array or pack up to this extent is written out, so that it equals its spelling as a tuple.
pub const MAX_EXPANDED: u64 = 64;

impl World {
    pub fn sigma(&mut self, components: Vec<Def>) -> Built {
        let sort = self.sort(&components)?;
        match components[..] {
            [] => Ok(World::UNIT_TYPE),
            [first, ..] if self.are_all_alike(&components) => {
                let extent = self.nat(components.len() as u64)?;
                self.array(extent, first)
            }
            _ => self.intern(Kind::Sigma, sort, components),
        }
    }

    pub fn tuple(&mut self, elements: Vec<Def>) -> Built {
        let Some(&first) = elements.first() else { return Ok(World::UNIT) };
        if self.are_all_alike(&elements) {
            let extent = self.nat(elements.len() as u64)?;
            return self.pack(extent, first);
        }
        if let Some([whole, _]) = self.pair(first, Kind::Extract) {
            let is_projection = |(position, &element): (usize, &Def)| {
                self.pair(element, Kind::Extract)
                    .is_some_and(|[from, index]| from == whole && self.literal_value(index) == Some(position as u64))
            };
            if self.literal_arity(self.ty(whole)) == Some(elements.len() as u64)
                && elements.iter().enumerate().all(is_projection)
            {
                return Ok(whole);
            }
        }
        let ty = self.sigma(elements.iter().map(|&element| self.ty(element)).collect())?;
        self.intern(Kind::Tuple, ty, elements)
    }

    pub fn array(&mut self, extent: Def, body: Def) -> Built {
        if let Some(extents) = self.extents_of(extent)? {
            return extents.into_iter().rev().try_fold(body, |body, extent| self.array(extent, body));
        }
        let sort = self.sort(&[body])?;
        match self.literal_value(extent) {
            Some(0) => Ok(World::UNIT_TYPE),
            Some(1) => Ok(body),
            _ => self.intern(Kind::Array, sort, vec![extent, body]),
        }
    }

    pub fn pack(&mut self, extent: Def, body: Def) -> Built {
        if let Some(extents) = self.extents_of(extent)? {
            return extents.into_iter().rev().try_fold(body, |body, extent| self.pack(extent, body));
        }
        let ty = self.array(extent, self.ty(body))?;
        match self.literal_value(extent) {
            Some(0) => Ok(World::UNIT),
            Some(1) => Ok(body),
            _ => self.intern(Kind::Pack, ty, vec![extent, body]),
        }
    }

    /// An extent may be a shape. `None` for a `Nat`, and for a shape whose rank is not known.
    pub fn extents_of(&mut self, shape: Def) -> Built<Option<Vec<Def>>> {
        let ty = self.ty(shape);
        if ty != World::UNIT_TYPE && self.pair(ty, Kind::Array).is_none_or(|[_, element]| element != World::NAT) {
            return self.check(shape, World::NAT).map(|()| None);
        }
        self.literal_arity(ty).map(|rank| self.projections(shape, rank)).transpose()
    }

    /// The pack of what `element` gives for each index.
    pub fn generate(&mut self, extent: Def, element: impl FnOnce(&mut World, Def) -> Built) -> Built {
        if self.literal_value(extent) == Some(0) {
            return Ok(World::UNIT);
        }
        let domain = self.idx(extent)?;
        let binder = self.open_unwritten(Kind::Pack, "", domain);
        let body = self.variable(binder).and_then(|index| element(self, index))?;
        self.close(binder, body)
    }

    /// The type of a tuple with an index for each axis of a shape whose rank is not known.
    fn index_type(&mut self, shape: Def) -> Built {
        let axis = self.idx(self.operands(self.ty(shape))[0])?;
        let binder = self.open_unwritten(Kind::Array, "", axis);
        let index = self.extract(shape, self.var(binder)).and_then(|extent| self.idx(extent))?;
        self.close(binder, index)
    }

    /// The indices, if `index` is a tuple of them.
    fn indices(&mut self, index: Def) -> Built<Option<Vec<Def>>> {
        let count = self.literal_arity(self.ty(index)).filter(|&count| count != 1);
        count.map(|count| self.projections(index, count)).transpose()
    }

    /// Finishes a `Sigma`. One that does not use its variable is replaced by the immutable form.
    pub fn close_sigma(&mut self, binder: Def) -> Built {
        let (components, var) = (self.operands(binder).to_vec(), self.var(binder));
        if !components.iter().any(|&component| self.has_free(component, |&free| free == var)) {
            return self.sigma(components);
        }
        let sort = self.sort(&components)?;
        self.set_type(binder, sort);
        Ok(self.fill(binder, components))
    }

    /// Finishes a `Pi`, an `Array` or a `Pack` likewise.
    pub fn close(&mut self, binder: Def, body: Def) -> Built {
        let (kind, var) = (self.kind(binder), self.var(binder));
        let (domain, is_dependent) = (self.ty(var), self.has_free(body, |&free| free == var));
        let first = if let Kind::Pi { .. } = kind { domain } else { self.operands(domain)[0] };
        let ty = match (kind, self.literal_value(first)) {
            (Kind::Pi { is_implicit }, _) if !is_dependent => return self.pi(is_implicit, domain, body),
            (Kind::Array, _) if !is_dependent => return self.array(first, body),
            (Kind::Pack, _) if !is_dependent => return self.pack(first, body),
            (Kind::Pi { .. }, _) => self.sort(&[domain, body])?,
            (_, Some(extent @ ..=MAX_EXPANDED)) => {
                let element =
                    |position| self.literal(domain, position).and_then(|index| self.substitute(body, binder, index));
                let elements = (0..extent).map(element).collect::<Built<_>>()?;
                return if kind == Kind::Array { self.sigma(elements) } else { self.tuple(elements) };
            }
            (Kind::Array, _) => self.sort(&[body])?,
            _ => self.abstract_over(binder, Kind::Array, self.ty(body))?,
        };
        self.set_type(binder, ty);
        Ok(self.fill(binder, vec![first, body]))
    }

    /// The number of components of a type, if that is known. What is no tuple has one: itself.
    pub fn literal_arity(&self, ty: Def) -> Option<u64> {
        match self.kind(ty) {
            Kind::Sigma => Some(self.binder(ty).map_or(self.operands(ty).len(), |binder| binder.arity) as u64),
            Kind::Array => self.literal_value(self.operands(ty)[0]),
            _ => Some(1),
        }
    }

    /// Element `position` of a tuple of `arity` elements.
    pub fn project(&mut self, tuple: Def, arity: u64, position: u64) -> Built {
        if arity == 1 {
            return Ok(tuple);
        }
        let index = self.index(arity, position)?;
        self.extract(tuple, index)
    }

    pub fn projections(&mut self, tuple: Def, arity: u64) -> Built<Vec<Def>> {
        (0..arity).map(|position| self.burn_fuel().and_then(|()| self.project(tuple, arity, position))).collect()
    }

    pub fn both(&mut self, pair: Def) -> Built<[Def; 2]> {
        Ok([self.project(pair, 2, 0)?, self.project(pair, 2, 1)?])
    }

    /// The type that element `index` of `tuple` has, when `tuple` is seen as a `ty`. `None` if it is no tuple to that index.
    pub fn element_type(&mut self, ty: Def, tuple: Def, index: Def) -> Built<Option<Def>> {
        let size = self.idx_size(self.ty(index));
        if size.and_then(|size| self.literal_value(size)) == Some(1) {
            return Ok(None);
        }
        let arity = match self.literal_arity(ty) {
            Some(arity) => self.nat(arity)?,
            None => self.operands(ty)[0],
        };
        if self.ty(arity) != World::NAT {
            let wanted = self.index_type(arity)?;
            return self.check(index, wanted).map(|()| Some(self.operands(ty)[1]));
        }
        let is_array = self.kind(ty) == Kind::Array;
        let fits = |size| if is_array { self.are_compatible(size, arity) } else { self.are_equal(size, arity) };
        if ty == World::UNIT_TYPE || !size.is_some_and(fits) {
            let (ty, arity, found) = (self.show(ty), self.show(arity), self.show(self.ty(index)));
            return Err(self.error(
                Code::TYPE_MISMATCH,
                format!("a `{ty}` has {arity} elements, so a `{found}` is no index into it"),
            ));
        }
        Ok(Some(match (self.kind(ty), self.literal_value(index)) {
            (Kind::Array, _) => self.operand_for(ty, 1, index)?,
            (_, Some(position)) if position < self.operands(ty).len() as u64 => {
                self.operand_for(ty, position as usize, tuple)?
            }
            _ if self.binder(ty).is_some() => {
                return Err(self.error(Code::TYPE_MISMATCH, "a dependent tuple needs a constant index"));
            }
            _ => {
                let types = self.tuple(self.operands(ty).to_vec())?;
                self.extract(types, index)?
            }
        }))
    }

    /// An index that fits an array only through `⊤` becomes one of the array's own.
    fn own_index(&mut self, tuple: Def, index: Def) -> Built {
        match self.pair(self.ty(tuple), Kind::Array).zip(self.idx_size(self.ty(index))) {
            Some(([extent, _], size))
                if size != extent && self.are_compatible(size, extent) && self.literal_value(size) != Some(1) =>
            {
                self.idx(extent).and_then(|ty| self.convert(index, ty))
            }
            _ => Ok(index),
        }
    }

    pub fn extract(&mut self, tuple: Def, index: Def) -> Built {
        if let Some(indices) = self.indices(index)? {
            return indices.into_iter().try_fold(tuple, |tuple, index| self.extract(tuple, index));
        }
        let index = self.own_index(tuple, index)?;
        let Some(ty) = self.element_type(self.ty(tuple), tuple, index)? else { return Ok(tuple) };
        match (self.kind(tuple), self.operands(tuple), self.literal_value(index)) {
            (Kind::Tuple, elements, Some(position)) => Ok(elements[position as usize]),
            (Kind::Pack, ..) => self.operand_for(tuple, 1, index),
            (Kind::Insert, &[_, at, value], _) if at == index => Ok(value),
            (Kind::Insert, &[before, at, _], Some(_)) if self.literal_value(at).is_some() => {
                self.extract(before, index)
            }
            _ => self.only_value(ty).map_or_else(|| self.intern(Kind::Extract, ty, vec![tuple, index]), Ok),
        }
    }

    pub fn insert(&mut self, tuple: Def, index: Def, value: Def) -> Built {
        let ty = self.ty(tuple);
        if let Some(indices) = self.indices(index)? {
            let [first, ref rest @ ..] = indices[..] else { return self.coerce(value, ty) };
            let (inner, rest) = (self.extract(tuple, first)?, self.tuple(rest.to_vec())?);
            return self.insert(inner, rest, value).and_then(|inner| self.insert(tuple, first, inner));
        }
        let index = self.own_index(tuple, index)?;
        let Some(element) = self.element_type(ty, tuple, index)? else { return self.coerce(value, ty) };
        let value = self.coerce(value, element)?;
        match (self.literal_arity(ty), self.literal_value(index)) {
            (Some(arity), Some(position)) if arity <= MAX_EXPANDED || self.kind(ty) == Kind::Sigma => {
                let mut elements = self.projections(tuple, arity)?;
                elements[position as usize] = value;
                self.tuple(elements)
            }
            _ => self.intern(Kind::Insert, ty, vec![tuple, index, value]),
        }
    }

    /// A literal of an `Idx` type must be below its size.
    pub fn check_literal(&self, kind: Kind, ty: Def) -> Built<()> {
        match (kind, self.idx_size(ty).and_then(|size| self.literal_value(size))) {
            (Kind::Literal(value), Some(size @ 1..)) if value >= size => {
                Err(self.error(Code::TYPE_MISMATCH, format!("{value} does not fit `{}`", self.show(ty))))
            }
            _ => Ok(()),
        }
    }
}
