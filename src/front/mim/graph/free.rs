//! Free variables, found when they are asked for and remembered until a binder that they depend on changes.

use super::{Def, World};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// Sorted, and shared with an operand's wherever it is equal to that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Set(Option<Rc<[Def]>>);

impl Set {
    pub fn of(def: Def) -> Set {
        Set(Some(Rc::new([def])))
    }

    pub fn union<'a>(sets: impl Iterator<Item = &'a Set>) -> Set {
        let sets: Vec<_> = sets.filter(|set| !set.is_empty()).collect();
        let Some(&largest) = sets.iter().max_by_key(|set| set.len()) else { return Set::default() };
        let mut all: Vec<_> =
            sets.iter().filter(|set| set.as_ptr() != largest.as_ptr()).flat_map(|set| set.iter().copied()).collect();
        all.retain(|def| largest.binary_search(def).is_err());
        if all.is_empty() {
            return largest.clone();
        }
        all.extend_from_slice(largest);
        all.sort();
        all.dedup();
        Set(Some(all.into()))
    }

    fn without(self, def: Def) -> Set {
        if self.binary_search(&def).is_err() {
            self
        } else {
            Set(Some(self.iter().copied().filter(|&other| other != def).collect()))
        }
    }
}

impl std::ops::Deref for Set {
    type Target = [Def];

    fn deref(&self) -> &[Def] {
        self.0.as_deref().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Cache {
    known: FxHashMap<Def, Set>,
    /// For each binder, those whose known variables were found through it.
    users: FxHashMap<Def, Vec<Def>>,
}

impl Cache {
    pub fn forget(&mut self, binder: Def) {
        let mut stale = vec![binder];
        while let Some(binder) = stale.pop() {
            self.known.remove(&binder);
            stale.extend(self.users.remove(&binder).unwrap_or_default());
        }
    }
}

impl World {
    pub fn free_variables(&self, def: Def) -> Set {
        let [variables, binders] = &self.node(def).locals;
        let through_binders: Vec<_> = binders.iter().map(|&binder| self.free_in_binder(binder)).collect();
        Set::union(through_binders.iter().chain([variables]))
    }

    /// Whether `is_wanted` holds for a free variable of `def`.
    pub fn has_free(&self, def: Def, is_wanted: impl Fn(&Def) -> bool) -> bool {
        let [variables, binders] = &self.node(def).locals;
        variables.iter().any(&is_wanted)
            || binders.iter().any(|&binder| self.free_in_binder(binder).iter().any(&is_wanted))
    }

    /// Whether no substitution can change it, now or when the binders in it are finished.
    pub fn is_closed(&self, def: Def) -> bool {
        let is_finished = |&binder: &Def| self.binder(binder).is_some_and(|binder| binder.is_finished);
        !self.has_free(def, |_| true) && self.node(def).locals[1].iter().all(is_finished)
    }

    #[cfg(test)]
    pub fn knows_free_variables(&self, binder: Def) -> bool {
        self.free.borrow().known.contains_key(&binder)
    }

    /// What a binder's type and operands reach directly: variables on side 0, and binders on side 1.
    fn inside(&self, binder: Def, side: usize) -> Set {
        Set::union(self.operands(binder).iter().chain([&self.ty(binder)]).map(|&part| &self.node(part).locals[side]))
    }

    /// A fixed point over all the binders that it reaches and that are not known yet.
    fn free_in_binder(&self, root: Def) -> Set {
        let cache = &mut *self.free.borrow_mut();
        if let Some(known) = cache.known.get(&root) {
            return known.clone();
        }
        let (mut order, mut seen, mut stack) = (Vec::new(), FxHashSet::default(), vec![(root, None)]);
        while let Some((binder, reached)) = stack.pop() {
            if let Some(reached) = reached {
                order.push((binder, self.inside(binder, 0), reached));
            } else if !cache.known.contains_key(&binder) && seen.insert(binder) {
                let reached = self.inside(binder, 1);
                reached.iter().for_each(|&used| cache.users.entry(used).or_default().push(binder));
                stack.push((binder, Some(reached.clone())));
                stack.extend(reached.iter().map(|&used| (used, None)));
            }
        }
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (binder, variables, reached) in &order {
                let sets = reached.iter().filter_map(|used| cache.known.get(used));
                let free = Set::union(sets.chain([variables])).without(self.var(*binder));
                let count = free.len();
                has_changed |= cache.known.insert(*binder, free).is_none_or(|old| old.len() != count);
            }
        }
        cache.known[&root].clone()
    }
}
