//! Equality up to the names of bound variables.

use super::{Def, Kind, World};
use rustc_hash::FxHashSet;

/// The nodes that are compared to find out whether a tuple is a pack. Without a bound, each branch of a long function
/// would compare the rest of the function with itself.
const ALIKE_STEPS: usize = 200;

struct Comparison<'a> {
    world: &'a World,
    /// Pairs that are equal, or are taken to be while their insides are compared. Bound variables are among them.
    equal: FxHashSet<(Def, Def)>,
    steps: usize,
    /// Whether `⊤` is equal to everything.
    is_loose: bool,
}

impl Comparison<'_> {
    fn equal(&mut self, a: Def, b: Def) -> bool {
        let world = self.world;
        let is_unknown = |def| self.is_loose && world.kind(def) == Kind::Top;
        if a == b || self.equal.contains(&(a, b)) || is_unknown(a) || is_unknown(b) {
            return true;
        }
        let (kind, [left, right]) = (world.kind(a), [a, b].map(|def| world.operands(def)));
        self.steps = self.steps.saturating_sub(1);
        // A tuple type is an array only if its components are found equal as it is built.
        for (sigma, array) in [(a, b), (b, a)] {
            if let (Kind::Sigma, Some([extent, element])) = (world.kind(sigma), world.pair(array, Kind::Array))
                && (self.is_loose || world.is_recursive(sigma))
                && world.literal_value(extent) == Some(world.operands(sigma).len() as u64)
            {
                self.equal.insert((a, b));
                return world.operands(sigma).iter().all(|&component| self.equal(component, element));
            }
        }
        if self.steps == 0 || kind != world.kind(b) || kind == Kind::Var || left.len() != right.len() {
            return false;
        }
        match (world.binder(a), world.binder(b)) {
            (None, None) => {}
            (Some(x), Some(y)) if x.is_finished && y.is_finished => _ = self.equal.insert((x.var, y.var)),
            _ if world.is_recursive(a) || world.is_recursive(b) => {}
            _ => return false,
        }
        self.equal.insert((a, b));
        self.equal(world.ty(a), world.ty(b)) && left.iter().zip(right).all(|(&a, &b)| self.equal(a, b))
    }
}

impl World {
    /// Two free variables are equal only if they are the same one.
    pub fn are_equal(&self, a: Def, b: Def) -> bool {
        Comparison { world: self, equal: FxHashSet::default(), steps: usize::MAX, is_loose: false }.equal(a, b)
    }

    /// Whether they are equal but for where one has `⊤`.
    pub fn are_compatible(&self, a: Def, b: Def) -> bool {
        Comparison { world: self, equal: FxHashSet::default(), steps: usize::MAX, is_loose: true }.equal(a, b)
    }

    pub(super) fn are_all_alike(&self, defs: &[Def]) -> bool {
        defs.iter().all(|&def| {
            Comparison { world: self, equal: FxHashSet::default(), steps: ALIKE_STEPS, is_loose: false }
                .equal(defs[0], def)
        })
    }
}
