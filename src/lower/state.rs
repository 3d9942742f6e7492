//! Finds the results that are a parameter with some of its elements replaced, as a cache is.
//!
//! A last pass over such a result, for its NaNs, would cost more than the updates. So all that goes into it is cleaned
//! instead. That includes the parameter, whose pass is the copy that an update needs anyway unless it is in place.

use crate::ir::{Flow, FuncId, IRModule, Inst, Op, Trait, Value};
use rustc_hash::{FxHashMap, FxHashSet};

type Place = (FuncId, Value);

#[derive(Default)]
pub struct State {
    /// The results that need no last pass.
    pub results: FxHashSet<Place>,
    /// What is cleaned where it is defined.
    pub sources: FxHashSet<Place>,
    /// The results of the updates that clean what they store.
    pub updates: FxHashSet<Place>,
}

/// Which tensors hold the elements of which others, through calls, branches and loops.
#[derive(Default)]
struct Origins {
    earlier: FxHashMap<Place, Vec<Place>>,
    updates: FxHashSet<Place>,
}

impl State {
    pub fn new(module: &IRModule) -> State {
        let (mut origins, mut state) = (Origins::default(), State::default());
        for id in module.ids() {
            module.function(id).body.walk(&mut |inst| origins.note(module, id, inst));
        }
        for (id, entry, _) in module.entries() {
            let params = FxHashSet::from_iter(entry.body.params.iter().map(|&param| (id, param)));
            for &result in entry.body.results.iter().filter(|&&result| entry.ty(result).dtype.is_float()) {
                let chain = origins.chain((id, result));
                let is_updated = !chain.is_disjoint(&origins.updates);
                if is_updated && !chain.is_disjoint(&params) && entry.ty(result).rank() > 0 {
                    state.results.insert((id, result));
                    state.sources.extend(chain.iter().filter(|place| !origins.earlier.contains_key(place)));
                    state.updates.extend(chain.intersection(&origins.updates));
                }
            }
        }
        state
    }
}

impl Origins {
    fn note(&mut self, module: &IRModule, id: FuncId, inst: &Inst) {
        let mut link = |(to, later): (FuncId, &[Value]), (from, earlier): (FuncId, &[Value])| {
            for (&later, &earlier) in later.iter().zip(earlier) {
                self.earlier.entry((to, later)).or_default().push((from, earlier));
            }
        };
        let results = (id, &inst.results[..]);
        match inst.op.flow() {
            Flow::Call(callee) => {
                let body = &module.function(callee).body;
                link((callee, &body.params), (id, &inst.args));
                link(results, (callee, &body.results));
            }
            Flow::If => inst.regions.iter().for_each(|branch| link(results, (id, &branch.results))),
            Flow::For | Flow::While => {
                let (body, count) = (&inst.regions[inst.regions.len() - 1], inst.results.len());
                link((id, &body.params[body.params.len() - count..]), results);
                link(results, (id, &inst.args[inst.args.len() - count..]));
                link(results, (id, &body.results));
            }
            Flow::Straight => {
                let is_update =
                    matches!(inst.op, Op::UpdateSlice { .. } | Op::ScatterAdd { .. } | Op::AddAlongAxis { .. });
                if is_update || inst.op.is(Trait::KeepsOrder) {
                    link(results, (id, &inst.args));
                }
                if is_update {
                    self.updates.insert((id, inst.results[0]));
                }
            }
        }
    }

    /// A tensor, and all whose elements it may have kept.
    fn chain(&self, last: Place) -> FxHashSet<Place> {
        let (mut chain, mut pending) = (FxHashSet::default(), vec![last]);
        while let Some(place) = pending.pop() {
            if chain.insert(place) {
                pending.extend(self.earlier.get(&place).into_iter().flatten());
            }
        }
        chain
    }
}
