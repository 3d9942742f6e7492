//! Keeps an operation on memory from running twice. That would give the same result, but would keep an old state of
//! memory alive, which the next store then has to copy.

use super::Body;
use super::flow::{Exit, Flow, RETURN};
use super::layout::{self, Role};
use crate::front::mim::graph::{Built, Def, Kind};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

/// How many blocks past a branch are searched for what both of its sides need.
const LOOK_AHEAD: usize = 4;

impl Body<'_, '_> {
    pub(super) fn holds_memory(&mut self, def: Def) -> bool {
        let world = self.world_mut();
        layout::leaves(world, world.ty(def)).is_ok_and(|leaves| leaves.iter().any(|leaf| leaf.role == Role::Heap))
    }

    fn is_effect(&mut self, def: Def) -> bool {
        self.world().kind(def) == Kind::App && self.holds_memory(def)
    }

    /// The effects that have run already and that a function uses. It takes their results as parameters.
    pub(super) fn captured_effects(&mut self, lambda: Def) -> Vec<Def> {
        self.outer_effects(lambda, |this, effect| this.values.contains_key(&effect))
    }

    /// Where there is one memory, an allocation must have run before a closure uses it, or each call would make its own.
    pub(super) fn run_captured_allocations(&mut self, lambda: Def) -> Built<()> {
        let is_allocation = |this: &Self, effect: Def| {
            let name = this.world().axiom_of(this.world().head(effect).0).map_or("", |axiom| &axiom.name);
            this.values.contains_key(&effect)
                || matches!(name, "%mem.alloc" | "%mem.malloc" | "%mem.slot" | "%mem.mslot")
        };
        self.outer_effects(lambda, is_allocation).into_iter().try_for_each(|effect| self.value(effect).map(|_| ()))
    }

    /// The last effects of a kind that a lambda uses, and that depend only on what it captures.
    fn outer_effects(&mut self, lambda: Def, is_wanted: impl Fn(&Self, Def) -> bool) -> Vec<Def> {
        let (mut found, mut seen, mut stack) = (Vec::new(), FxHashSet::default(), vec![lambda]);
        let captures = self.world().free_variables(lambda);
        while let Some(def) = stack.pop().filter(|_| self.world().has_heap) {
            let world = self.world();
            if !seen.insert(def) || world.kind(def) == Kind::Var || !world.has_free(def, |var| captures.contains(var)) {
                continue;
            }
            if !world.has_free(def, |var| !captures.contains(var)) && is_wanted(self, def) && self.is_effect(def) {
                found.push(def);
            } else {
                stack.extend(self.world().operands(def));
            }
        }
        found
    }

    /// Runs the effects that every arm of a branch needs.
    pub(super) fn run_common_effects(&mut self, flow: &Flow, exit: &Exit) -> Built<()> {
        if !self.world().has_heap {
            return Ok(());
        }
        for effect in self.needed(flow, exit, LOOK_AHEAD).into_iter().rev() {
            if !self.world().has_free(effect, |var| !self.values.contains_key(var)) {
                self.value(effect)?;
            }
        }
        Ok(())
    }

    /// Whether finding a branch's index does more to memory than read it.
    pub(super) fn test_changes_memory(&mut self, flow: &Flow, exit: &Exit) -> bool {
        let (&Exit::Switch(index, _), true) = (exit, self.world().has_heap) else { return false };
        self.needed(flow, &Exit::Jump(RETURN, index), 0).into_iter().any(|effect| {
            self.world().as_call(effect).is_none_or(|call| !matches!(&*call.axiom.tag, "%mem.load" | "%core.div"))
        })
    }

    fn needed(&mut self, flow: &Flow, exit: &Exit, depth: usize) -> IndexSet<Def> {
        let (def, mut later) = match exit {
            &Exit::Jump(target, argument) => {
                // The variable of a block that has been entered before has the values of that time.
                let is_new = |block: &&super::flow::Block| !self.is_entered(block.lambda);
                let next = flow.blocks.get(target).filter(|_| depth > 0).filter(is_new);
                (argument, next.map(|block| self.needed(flow, &block.exit, depth - 1)).unwrap_or_default())
            }
            Exit::Call { argument, .. } => (*argument, IndexSet::new()),
            Exit::Switch(index, arms) => {
                let depth = if arms.len() > 4 { depth.min(1) } else { depth };
                let sets: Vec<_> = arms.iter().map(|arm| self.needed(flow, arm, depth)).collect();
                (*index, sets.into_iter().reduce(|a, b| &a & &b).unwrap_or_default())
            }
        };
        let (mut stack, mut seen) = (vec![def], FxHashSet::default());
        while let Some(def) = stack.pop() {
            let world = self.world();
            if !seen.insert(def) || self.values.contains_key(&def) || world.binder(def).is_some() {
                continue;
            }
            match (world.kind(def), world.operands(def)) {
                (Kind::Var, _) => {}
                // Only the element that is picked is computed.
                (Kind::Extract, &[tuple, index]) if world.kind(tuple) == Kind::Tuple => stack.push(index),
                (_, operands) => stack.extend(operands),
            }
            if self.is_effect(def) {
                later.insert(def);
            }
        }
        later
    }

    fn is_entered(&self, lambda: Def) -> bool {
        self.values.contains_key(&self.world().var(lambda))
    }
}
