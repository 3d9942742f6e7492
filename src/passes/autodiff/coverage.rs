//! Finds the variables of a loop whose cotangents reach everywhere in every step, so that no reach need be carried.
//!
//! A wrong claim would cost a NaN where a zero was possible, and a missed one only time.

use crate::ir::{Flow, FuncId, IRModule, Inst, Region, Trait, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// How often the guess for one loop is narrowed before it is given up.
const MAX_ROUNDS: usize = 4;

#[derive(Default)]
pub struct Coverage {
    /// For a function and which of its results are covered: the same for its parameters.
    calls: FxHashMap<(FuncId, Vec<bool>), Vec<bool>>,
}

impl Coverage {
    /// For each variable of a loop, given whether its last value is covered: whether all its values are.
    pub fn of_loop(&mut self, module: &IRModule, body: &Region, last: Vec<bool>) -> Vec<bool> {
        self.narrow(module, body, last, MAX_ROUNDS)
    }

    fn narrow(&mut self, module: &IRModule, body: &Region, mut guess: Vec<bool>, rounds: usize) -> Vec<bool> {
        for _ in 0..rounds {
            let covered = self.region(module, body, &guess);
            let params = &body.params[body.params.len() - guess.len()..];
            let next: Vec<_> = guess.iter().zip(params).map(|(&held, param)| held && covered.contains(param)).collect();
            if next == guess {
                return guess;
            }
            guess = next;
        }
        vec![false; guess.len()]
    }

    /// The values of which every element has a part in those results that are covered.
    fn region(&mut self, module: &IRModule, region: &Region, results: &[bool]) -> FxHashSet<Value> {
        let mut covered: FxHashSet<_> = chosen(&region.results, results).collect();
        for inst in region.insts.iter().rev() {
            let results: Vec<_> = inst.results.iter().map(|result| covered.contains(result)).collect();
            if results.contains(&true) {
                covered.extend(self.inst(module, inst, results));
            }
        }
        covered
    }

    fn inst(&mut self, module: &IRModule, inst: &Inst, results: Vec<bool>) -> Vec<Value> {
        match inst.op.flow() {
            Flow::If => {
                let [first, second] = [0, 1].map(|branch| self.region(module, &inst.regions[branch], &results));
                first.intersection(&second).copied().collect()
            }
            Flow::For | Flow::While => {
                // One round, or the time would double with each level of loops.
                let held = self.narrow(module, &inst.regions[inst.regions.len() - 1], results, 1);
                chosen(&inst.args[inst.args.len() - held.len()..], &held).collect()
            }
            Flow::Call(callee) => chosen(&inst.args, &self.call(module, callee, results)).collect(),
            Flow::Straight if inst.op.is(Trait::Selects) => Vec::new(),
            Flow::Straight => inst.args.clone(),
        }
    }

    fn call(&mut self, module: &IRModule, callee: FuncId, results: Vec<bool>) -> Vec<bool> {
        let key = (callee, results);
        if let Some(params) = self.calls.get(&key) {
            return params.clone();
        }
        self.calls.insert(key.clone(), Vec::new());
        let body = &module.function(callee).body;
        let covered = self.region(module, body, &key.1);
        let params: Vec<_> = body.params.iter().map(|param| covered.contains(param)).collect();
        self.calls.insert(key, params.clone());
        params
    }
}

fn chosen<'a>(values: &'a [Value], flags: &'a [bool]) -> impl Iterator<Item = Value> + 'a {
    values.iter().zip(flags).filter_map(|(&value, &flag)| flag.then_some(value))
}
