//! Where each value is used for the last time. An op that gets the only reference to a tensor may write into it.
//!
//! `dim` is no use in this sense: the shapes that it asks for are kept aside.

use crate::ir::{Flow, Function, Inst, Op, Region, Value};
use rustc_hash::FxHashSet;

/// Runs parallel to a [`Region`].
pub(super) struct Plan {
    pub on_entry: Upkeep,
    pub steps: Vec<Step>,
    /// For each result, whether this is its last use.
    pub last_uses: Vec<bool>,
}

/// Runs parallel to an [`Inst`].
pub(super) struct Step {
    /// For each operand, whether this is its last use.
    pub last_uses: Vec<bool>,
    pub regions: Vec<Plan>,
    pub afterwards: Upkeep,
}

/// What to do once the parameters of a region or the results of an instruction have their values.
pub(super) struct Upkeep {
    /// Those whose shapes are asked for.
    pub measured: Vec<Value>,
    /// Any values that are dead now.
    pub dead: Vec<Value>,
}

pub(super) fn plan(function: &Function) -> Plan {
    let count = function.types.len();
    let mut walk = Walk {
        live: vec![false; count],
        measured: vec![false; count],
        depth: vec![0; count],
        revived: Vec::new(),
        loops: Vec::new(),
    };
    walk.region(&function.body)
}

/// Goes through a function backwards.
struct Walk {
    live: Vec<bool>,
    measured: Vec<bool>,
    /// How many loops lie around each value's definition.
    depth: Vec<usize>,
    /// The values in the order in which they became live, so that a branch can be undone.
    revived: Vec<Value>,
    /// For each loop around here, the values from just outside that nothing needs after it.
    loops: Vec<Vec<Value>>,
}

impl Walk {
    fn region(&mut self, region: &Region) -> Plan {
        for value in region.params.iter().chain(region.insts.iter().flat_map(|inst| &inst.results)) {
            self.depth[value.index()] = self.loops.len();
        }
        let last_uses = self.uses(&region.results);
        let mut steps: Vec<_> = region.insts.iter().rev().map(|inst| self.inst(inst)).collect();
        steps.reverse();
        Plan { on_entry: self.definitions(&region.params), steps, last_uses }
    }

    fn inst(&mut self, inst: &Inst) -> Step {
        let mut afterwards = self.definitions(&inst.results);
        if let Op::Dim { .. } = inst.op {
            self.measured[inst.args[0].index()] = true;
            return Step { last_uses: Vec::new(), regions: Vec::new(), afterwards };
        }
        let regions = match inst.op.flow() {
            Flow::If => self.branches(&inst.regions[0], &inst.regions[1]),
            Flow::For | Flow::While => {
                self.loops.push(Vec::new());
                let regions = inst.regions.iter().map(|region| self.region(region)).collect();
                let outside = self.loops.pop().unwrap_or_default();
                self.revived.extend(&outside);
                afterwards.dead.extend(outside);
                regions
            }
            Flow::Straight | Flow::Call(_) => Vec::new(),
        };
        Step { last_uses: self.uses(&inst.args), regions, afterwards }
    }

    /// Each branch drops what only the other one needs.
    fn branches(&mut self, first: &Region, second: &Region) -> Vec<Plan> {
        let (mut first, first_needs) = self.branch(first);
        let (mut second, second_needs) = self.branch(second);
        first.on_entry.dead.extend(second_needs.difference(&first_needs));
        second.on_entry.dead.extend(first_needs.difference(&second_needs));
        for &value in first_needs.union(&second_needs) {
            self.live[value.index()] = true;
            self.revived.push(value);
        }
        vec![first, second]
    }

    /// Its plan, and the values from outside that die in it. They are left dead.
    fn branch(&mut self, region: &Region) -> (Plan, FxHashSet<Value>) {
        let start = self.revived.len();
        let plan = self.region(region);
        (plan, self.revived.drain(start..).filter(|value| std::mem::take(&mut self.live[value.index()])).collect())
    }

    fn definitions(&mut self, values: &[Value]) -> Upkeep {
        Upkeep {
            measured: values.iter().copied().filter(|value| self.measured[value.index()]).collect(),
            dead: values.iter().copied().filter(|value| !std::mem::take(&mut self.live[value.index()])).collect(),
        }
    }

    fn uses(&mut self, values: &[Value]) -> Vec<bool> {
        let mut last_uses: Vec<_> = values.iter().rev().map(|&value| self.is_last_use(value)).collect();
        last_uses.reverse();
        last_uses
    }

    fn is_last_use(&mut self, value: Value) -> bool {
        if std::mem::replace(&mut self.live[value.index()], true) {
            return false;
        }
        let outermost_loop = self.loops.get_mut(self.depth[value.index()]);
        let is_last = outermost_loop.is_none();
        outermost_loop.unwrap_or(&mut self.revived).push(value);
        is_last
    }
}
