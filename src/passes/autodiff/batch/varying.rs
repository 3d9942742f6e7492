//! Which values differ from one element of a batch to the next.

use crate::ir::{Flow, FuncId, Inst, Op, Region, Value};
use crate::passes::autodiff::derivatives::Derivatives;
use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct Varying(FxHashSet<Value>);

impl Varying {
    /// From the parameters of a region that vary.
    pub fn within(derivatives: &mut Derivatives, region: &Region, params: &[bool]) -> Varying {
        let mut varying = Varying::default();
        varying.mark(&region.params, params);
        varying.region(derivatives, region);
        varying
    }

    pub fn has(&self, value: Value) -> bool {
        self.0.contains(&value)
    }

    pub fn of(&self, values: &[Value]) -> Vec<bool> {
        values.iter().map(|&value| self.has(value)).collect()
    }

    pub fn is_read_by(&self, inst: &Inst) -> bool {
        let mut found = false;
        inst.visit_uses(&mut |value| found |= self.has(value));
        found
    }

    /// Whether the elements may each take a path of their own through it.
    pub fn diverges(&self, derivatives: &Derivatives, inst: &Inst) -> bool {
        match inst.op.flow() {
            Flow::Straight => false,
            Flow::Call(callee) => derivatives.groups.contains_key(&callee),
            Flow::If => self.has(inst.args[0]),
            Flow::For => self.has(inst.args[0]) || self.has(inst.args[1]),
            Flow::While => self.has(inst.regions[0].results[0]),
        }
    }

    /// Pairs the lists from their ends, since the index of a loop comes first. Tells whether anything is new.
    fn mark(&mut self, values: &[Value], flags: &[bool]) -> bool {
        let before = self.0.len();
        self.0.extend(values.iter().rev().zip(flags.iter().rev()).filter_map(|(&value, &flag)| flag.then_some(value)));
        self.0.len() > before
    }

    fn region(&mut self, derivatives: &mut Derivatives, region: &Region) -> Vec<bool> {
        for inst in &region.insts {
            if !self.is_read_by(inst) {
                continue;
            }
            let all = vec![true; inst.results.len()];
            let results = match inst.op.flow() {
                _ if self.diverges(derivatives, inst) => all.clone(),
                Flow::Straight if matches!(inst.op, Op::Dim { .. }) => Vec::new(),
                Flow::Straight => all.clone(),
                Flow::Call(callee) => of_results(derivatives, callee, self.of(&inst.args)),
                Flow::If => {
                    let [first, second] = [0, 1].map(|branch| self.region(derivatives, &inst.regions[branch]));
                    first.iter().zip(second).map(|(&a, b)| a || b).collect()
                }
                Flow::For | Flow::While => self.settle(derivatives, inst),
            };
            self.mark(&inst.results, if self.diverges(derivatives, inst) { &all } else { &results });
        }
        self.of(&region.results)
    }

    fn settle(&mut self, derivatives: &mut Derivatives, inst: &Inst) -> Vec<bool> {
        let carried = |values: &[Value]| values[values.len() - inst.results.len()..].to_vec();
        let mut next = self.of(&carried(&inst.args));
        for round in 0.. {
            let is_new = inst.regions.iter().filter(|region| self.mark(&region.params, &next)).count() > 0;
            if round > 0 && !is_new {
                break;
            }
            inst.regions.iter().for_each(|region| next = self.region(derivatives, region));
        }
        self.of(&carried(&inst.regions[0].params))
    }
}

/// Which results of a function that cannot reach itself vary, if these parameters do.
fn of_results(derivatives: &mut Derivatives, callee: FuncId, params: Vec<bool>) -> Vec<bool> {
    let key = (callee, params);
    if let Some(results) = derivatives.varying_results.get(&key) {
        return results.clone();
    }
    let body = derivatives.module.function(callee).body.clone();
    let results = Varying::within(derivatives, &body, &key.1).of(&body.results);
    derivatives.varying_results.insert(key, results.clone());
    results
}
