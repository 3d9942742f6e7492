//! Equality up to the names of bound variables, and the type check that rests on it.

use super::{Built, Def, Kind, World};
use crate::diagnostics::Code;
use rustc_hash::FxHashSet;

/// The nodes that are compared to find out whether a tuple is a pack. Without a bound, each branch of a long function
/// would compare the rest of the function with itself.
const ALIKE_STEPS: usize = 200;

struct Comparison<'a> {
    world: &'a World,
    /// Pairs that are equal, or are taken to be while their insides are compared. Bound variables are among them.
    equal: FxHashSet<(Def, Def)>,
    steps: usize,
}

impl Comparison<'_> {
    fn equal(&mut self, a: Def, b: Def) -> bool {
        let world = self.world;
        if a == b || self.equal.contains(&(a, b)) {
            return true;
        }
        let (kind, [left, right]) = (world.kind(a), [a, b].map(|def| world.operands(def)));
        self.steps = self.steps.saturating_sub(1);
        if self.steps == 0 || kind != world.kind(b) || kind == Kind::Var || left.len() != right.len() {
            return false;
        }
        match (world.binder(a), world.binder(b)) {
            (None, None) => {}
            (Some(x), Some(y)) if x.is_finished && y.is_finished => _ = self.equal.insert((x.var, y.var)),
            _ => return false,
        }
        self.equal.insert((a, b));
        self.equal(world.ty(a), world.ty(b)) && left.iter().zip(right).all(|(&a, &b)| self.equal(a, b))
    }
}

impl World {
    /// Two free variables are equal only if they are the same one.
    pub fn are_equal(&self, a: Def, b: Def) -> bool {
        Comparison { world: self, equal: FxHashSet::default(), steps: usize::MAX }.equal(a, b)
    }

    pub(super) fn are_all_alike(&self, defs: &[Def]) -> bool {
        defs.iter()
            .all(|&def| Comparison { world: self, equal: FxHashSet::default(), steps: ALIKE_STEPS }.equal(defs[0], def))
    }

    pub fn check(&mut self, value: Def, ty: Def) -> Built<()> {
        if self.fits(value, ty)? {
            return Ok(());
        }
        let (wanted, found) = (self.show(ty), self.show(self.ty(value)));
        Err(self.error(Code::TYPE_MISMATCH, format!("expected a `{wanted}`, found a `{found}`")))
    }

    /// A tuple fits a dependent type if each element fits what the earlier ones make of it.
    fn fits(&mut self, value: Def, ty: Def) -> Built<bool> {
        let own = self.ty(value);
        // A large type may stand for a `*`, so that polymorphic code works on types too. Fuel ends what that lets loop.
        if self.are_equal(own, ty) || (own, ty) == (World::UNIVERSE, World::STAR) {
            return Ok(true);
        }
        let Some(arity @ 2..) = self.literal_arity(ty).filter(|&arity| self.literal_arity(own) == Some(arity)) else {
            return Ok(false);
        };
        let is_uniform = [ty, own].iter().all(|&ty| self.kind(ty) == Kind::Array && self.binder(ty).is_none());
        for position in 0..if is_uniform && self.kind(value) != Kind::Tuple { 1 } else { arity } {
            self.burn_fuel()?;
            let index = self.index(arity, position)?;
            let (element, wanted) = (self.extract(value, index)?, self.element_type(ty, value, index)?);
            if !self.fits(element, wanted.unwrap_or(ty))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
