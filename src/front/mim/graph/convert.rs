//! The type check. A value that fits a type without having it, as through `⊤`, is converted, so types stay exact.

use super::{Built, Def, Kind, World};
use crate::diagnostics::Code;

impl World {
    pub fn check(&mut self, value: Def, ty: Def) -> Built<()> {
        self.coerce(value, ty).map(|_| ())
    }

    /// `value` as a `ty`.
    pub fn coerce(&mut self, value: Def, ty: Def) -> Built {
        self.fit(value, ty)?.ok_or_else(|| self.mismatch(ty, self.ty(value)))
    }

    pub(super) fn fit(&mut self, value: Def, ty: Def) -> Built<Option<Def>> {
        let own = self.ty(value);
        // A large type may stand for a `*`, so that polymorphic code works on types too. Fuel ends what that lets loop.
        let is_sort = |ty| matches!(ty, World::UNIVERSE | World::STAR);
        if self.are_equal(own, ty) || (is_sort(own) && is_sort(ty)) {
            return Ok(Some(value));
        }
        match (self.literal_arity(ty), self.kind(ty)) {
            (Some(arity @ 2..), _) if self.literal_arity(own) == Some(arity) => self.fit_elements(value, ty, arity),
            (_, Kind::Singleton) => Ok(self.are_equal(value, self.operands(ty)[0]).then_some(value)),
            _ if self.is_implicit(own) && !self.is_implicit(ty) => {
                self.instantiate(value, ty)?.map_or(Ok(None), |instance| self.fit(instance, ty))
            }
            (_, Kind::Union) => self.fit_union(value, ty),
            (_, Kind::Pi { .. }) if self.are_compatible(own, ty) => self.fit_function(value, ty).map(Some),
            // The order of a union's members and of a sum's terms depends on the variables in them, so two dependent
            // function types may differ until both are given the same argument.
            (_, kind @ Kind::Pi { .. })
                if self.kind(own) == kind
                    && [own, ty].iter().all(|&pi| self.binder(pi).is_some() && !self.is_recursive(pi)) =>
            {
                match self.fit_function(value, ty) {
                    Err(error) if error.code == Some(Code::TYPE_MISMATCH) => Ok(None),
                    fitted => fitted.map(Some),
                }
            }
            _ => self.are_compatible(own, ty).then(|| self.convert(value, ty)).transpose(),
        }
    }

    /// The lambda of type `ty` that calls `function`.
    fn fit_function(&mut self, function: Def, ty: Def) -> Built {
        self.deeper(|world| {
            let (lambda, yes) = (world.open_lambda("converted", world.operands(ty)[0]), world.boolean(true)?);
            let var = world.variable(lambda)?;
            let codomain = world.operand_for(ty, 1, var)?;
            world.declare_lambda(lambda, world.is_implicit(ty), codomain)?;
            world.apply(function, var).and_then(|body| world.define_lambda(lambda, yes, body))
        })
    }

    /// A tuple fits a dependent type if each element fits what the earlier ones make of it.
    fn fit_elements(&mut self, value: Def, ty: Def, arity: u64) -> Built<Option<Def>> {
        let is_uniform =
            [ty, self.ty(value)].iter().all(|&ty| self.kind(ty) == Kind::Array && self.binder(ty).is_none())
                && self.kind(value) != Kind::Tuple;
        let (mut elements, mut is_changed) = (Vec::new(), false);
        for position in 0..if is_uniform { 1 } else { arity } {
            self.burn_fuel()?;
            let index = self.index(arity, position)?;
            let (element, wanted) = (self.extract(value, index)?, self.element_type(ty, value, index)?);
            let Some(fitted) = self.fit(element, wanted.unwrap_or(ty))? else { return Ok(None) };
            is_changed |= fitted != element;
            elements.push(fitted);
        }
        Ok(Some(match (is_changed, is_uniform) {
            (false, _) => value,
            (true, false) => self.tuple(elements)?,
            (true, true) => self.generate(self.operands(ty)[0], |world, index| {
                world.extract(value, index).and_then(|element| world.coerce(element, world.operands(ty)[1]))
            })?,
        }))
    }

    /// A smaller union fits, and so does an element that is picked at run time from a tuple of its members.
    fn fit_union(&mut self, value: Def, union: Def) -> Built<Option<Def>> {
        let own = self.ty(value);
        if self.kind(own) == Kind::Union && self.covers(union, own) {
            return self.convert(value, union).map(Some);
        }
        let Some([tuple, index]) = self.pair(value, Kind::Extract).filter(|_| self.kind(own) == Kind::Extract) else {
            return Ok(None);
        };
        let (types, mut injected) = (self.ty(tuple), Vec::new());
        if self.kind(types) != Kind::Sigma || !self.operands(types).iter().all(|&ty| self.covers(union, ty)) {
            return Ok(None);
        }
        for element in self.projections(tuple, self.operands(types).len() as u64)? {
            injected.push(self.convert(element, union)?);
        }
        self.tuple(injected).and_then(|injected| self.extract(injected, index)).map(Some)
    }

    /// The same value under another type, unchecked: into or out of a union, or across a `⊤`.
    pub fn convert(&mut self, value: Def, ty: Def) -> Built {
        let own = self.ty(value);
        // A conversion to a bounded index checks it, and one out of a union picks a member.
        let only_relabels = |inner: Def| {
            self.idx_size(own).is_none_or(|size| self.kind(size) == Kind::Top)
                && (self.kind(self.ty(inner)) != Kind::Union || self.kind(own) == Kind::Union)
        };
        let is_index = self.idx_size(own).and(self.idx_size(ty)).is_some();
        match (self.kind(value), self.operands(value)) {
            _ if self.are_equal(own, ty) => Ok(value),
            (Kind::Cast, &[inner]) if only_relabels(inner) && self.kind(ty) == self.kind(own) => {
                self.convert(inner, ty)
            }
            (Kind::Literal(number), _) if is_index && self.modulus(ty).is_some_and(|size| size > number.into()) => {
                self.literal(ty, number)
            }
            _ => self.intern(Kind::Cast, ty, vec![value]),
        }
    }

    /// The number of values of a `Nat` or an `Idx` type, if that is known. `Idx ⊤` has as many as `I64`.
    pub fn modulus(&self, ty: Def) -> Option<u128> {
        match self.idx_size(ty).map(|size| self.kind(size)) {
            Some(Kind::Top | Kind::Literal(0)) => Some(1 << 64),
            Some(Kind::Literal(size)) => Some(size.into()),
            _ => (ty == World::NAT).then_some(1 << 64),
        }
    }
}
