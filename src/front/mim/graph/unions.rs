//! Unions, whose members are told apart by their types.

use super::{Built, Def, Kind, World};
use crate::diagnostics::Code;

impl World {
    /// Neither order nor repetition counts, and a union of one type is that type.
    pub fn union(&mut self, types: Vec<Def>) -> Built {
        let (sort, mut members) = (self.sort(&types)?, Vec::new());
        for member in types.into_iter().flat_map(|ty| self.members(ty)).collect::<Vec<_>>() {
            self.fuel = self.fuel.saturating_sub(members.len() as u64);
            self.burn_fuel()?;
            if !members.iter().any(|&earlier| self.are_equal(earlier, member)) {
                members.push(member);
            }
        }
        members.sort_by_key(|&member| self.order(member));
        if let [only] = members[..] { Ok(only) } else { self.intern(Kind::Union, sort, members) }
    }

    pub fn members(&self, ty: Def) -> Vec<Def> {
        if self.kind(ty) == Kind::Union { self.operands(ty).to_vec() } else { vec![ty] }
    }

    /// Whether each member of `part` is one of `union`.
    pub fn covers(&self, union: Def, part: Def) -> bool {
        let members = self.members(union);
        self.members(part).into_iter().all(|own| members.iter().any(|&member| self.are_equal(member, own)))
    }

    pub fn inject(&mut self, value: Def, union: Def) -> Built {
        if !self.covers(union, self.ty(value)) {
            let (own, union) = (self.show(self.ty(value)), self.show(union));
            return Err(self.error(Code::TYPE_MISMATCH, format!("`{own}` is no member of `{union}`")));
        }
        self.convert(value, union)
    }

    fn arm_for(&self, member: Def, arms: &[Def]) -> Option<Def> {
        arms.iter().copied().find(|&arm| self.covers(self.operands(self.ty(arm))[0], member))
    }

    /// Each arm is a lambda. The first that takes the value's member gets it.
    pub fn match_on(&mut self, value: Def, arms: Vec<Def>) -> Built {
        let own = self.ty(value);
        if let Some(missing) = self.members(own).into_iter().find(|&member| self.arm_for(member, &arms).is_none()) {
            return Err(
                self.error(Code::TYPE_MISMATCH, format!("this `match` has no arm for `{}`", self.show(missing)))
            );
        }
        if arms.iter().any(|&arm| self.binder(self.ty(arm)).is_some() && !self.is_recursive(self.ty(arm))) {
            return Err(self.error(Code::TYPE_MISMATCH, "the type of an arm must not depend on what it binds"));
        }
        let ty = self.union(arms.iter().map(|&arm| self.operands(self.ty(arm))[1]).collect())?;
        let is_injected = self.kind(value) == Kind::Cast && self.kind(own) == Kind::Union;
        let held = if is_injected { self.operands(value)[0] } else { value };
        if self.kind(self.ty(held)) == Kind::Union {
            return self.intern(Kind::Match, ty, [vec![value], arms].concat());
        }
        self.take_arm(held, &arms, ty)
    }

    fn take_arm(&mut self, held: Def, arms: &[Def], ty: Def) -> Built {
        let arm = self.arm_for(self.ty(held), arms).expect("every member has an arm");
        let argument = self.convert(held, self.operands(self.ty(arm))[0])?;
        self.apply(arm, argument).and_then(|result| self.convert(result, ty))
    }

    /// A `Match` as the choice among its arms' results that compiled code makes.
    pub fn as_choice(&mut self, def: Def) -> Built {
        let (value, arms, mut results) = (self.operands(def)[0], self.operands(def)[1..].to_vec(), Vec::new());
        for member in self.members(self.ty(value)) {
            let held = self.intern(Kind::Cast, member, vec![value])?;
            results.push(self.take_arm(held, &arms, self.ty(def))?);
        }
        let first = self.index(results.len() as u64, 0)?;
        let (tag, results) = (self.intern(Kind::Tag, self.ty(first), vec![value])?, self.tuple(results)?);
        self.extract(results, tag)
    }
}
