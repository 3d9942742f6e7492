//! The nesting tree, which stands in for dominance: a binder's parent is the deepest one whose variable is free in it.

use super::{Def, World};
use rustc_hash::FxHashMap;

/// Binders are named by their positions in the list that it was made from.
pub struct NestTree {
    pub parents: Vec<Option<usize>>,
}

impl NestTree {
    /// Variables of binders outside the list are not counted.
    pub fn new(world: &World, binders: &[Def]) -> NestTree {
        let by_variable: FxHashMap<_, _> =
            binders.iter().enumerate().map(|(position, &binder)| (world.var(binder), position)).collect();
        let (mut parents, mut depths) = (vec![None; binders.len()], vec![None; binders.len()]);
        let mut waiting: Vec<_> = (0..binders.len()).rev().collect();
        while let Some(&position) = waiting.last() {
            let above: Vec<usize> = world
                .free_variables(binders[position])
                .iter()
                .filter_map(|var| by_variable.get(var).copied())
                .collect();
            let count = waiting.len();
            waiting.extend(above.iter().filter(|&&other| depths[other].is_none()));
            if waiting.len() == count {
                parents[position] = above.into_iter().max_by_key(|&other| depths[other]);
                depths[position] =
                    Some(parents[position].and_then(|parent| depths[parent]).map_or(0, |depth: usize| depth + 1));
                waiting.pop();
            }
        }
        NestTree { parents }
    }
}
