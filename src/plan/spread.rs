//! Finds the large tensors that come from broadcasts alone, such as the differences of all pairs of points.
//!
//! One that would be stored whole is computed anew by each of its readers instead, so a reduction over a broadcast, and
//! its derivative, take no more memory than their operands. One that stays inside a group is better computed once.

use super::nests::as_nest;
use crate::forms::plan::{Action, Block, Shapes};
use crate::forms::structured::{Kind, Op, Region};
use crate::ir::Value;
use rustc_hash::{FxHashMap, FxHashSet};

/// The arithmetic for an element that costs less than a trip through the memory that holds so many bytes.
const BUDGETS: [(i64, usize); 2] = [(16 << 20, 100), (256 << 10, 8)];

#[derive(Default)]
pub struct Spread(FxHashMap<Value, Recipe>);

struct Recipe {
    /// With that of its parts.
    arithmetic: usize,
    /// The tensors of its own size that it reads.
    parts: Vec<Value>,
    is_worthwhile: bool,
}

impl Spread {
    pub fn new(body: &Region, shapes: &Shapes) -> Spread {
        let mut spread = Spread::default();
        spread.region(body, shapes);
        spread
    }

    /// Whether any of them might be worth computing anew.
    pub fn has_candidates(&self) -> bool {
        self.0.values().any(|recipe| recipe.is_worthwhile)
    }

    fn region(&mut self, region: &Region, shapes: &Shapes) {
        for inst in &region.insts {
            inst.regions.iter().for_each(|inner| self.region(inner, shapes));
            let is_wide_map = matches!(&inst.op, Op::Generic(map) if map.rank > 1 && matches!(map.kind, Kind::Map(_)));
            let Some(nest) = is_wide_map.then(|| as_nest(inst, shapes)).flatten() else { continue };
            let (dependence, all_axes) = (nest.dependence(), nest.all_axes());
            let whole = nest.reads().into_iter().filter(|(load, ..)| dependence[load.index()] == all_axes);
            let parts: Vec<_> = whole.map(|(_, tensor, _)| tensor).collect();
            let add = |sum: usize, part: &Value| Some(sum.saturating_add(self.0.get(part)?.arithmetic));
            let Some(arithmetic) = parts.iter().try_fold(nest.arithmetic(), add) else { continue };
            let bytes = nest.known_count(0).map_or(i64::MAX, |count| count.saturating_mul(nest.dtype().size() as i64));
            let is_worthwhile =
                arithmetic > 0 && BUDGETS.iter().any(|&(least, budget)| bytes >= least && arithmetic <= budget);
            self.0.insert(nest.target(), Recipe { arithmetic, parts, is_worthwhile });
        }
    }

    /// Those that a planned block stores for a reduction to read, and all that they are made of.
    pub fn stored(&self, block: &Block) -> FxHashSet<Value> {
        let (mut stored, mut reduced) = (Vec::new(), FxHashSet::default());
        block.walk(&mut |step| {
            if let Action::Stages { stages, .. } = &step.action {
                stored.extend(step.results.iter().filter(|each| self.0.get(each).is_some_and(|it| it.is_worthwhile)));
                if stages.iter().any(|stage| matches!(stage.kind, Kind::Reduce(..))) {
                    reduced.extend(step.uses.iter().copied());
                }
            }
        });
        stored.retain(|tensor| reduced.contains(tensor));
        let mut found = FxHashSet::default();
        while let Some(tensor) = stored.pop() {
            if found.insert(tensor) {
                stored.extend(&self.0[&tensor].parts);
            }
        }
        found
    }
}
