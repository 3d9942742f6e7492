//! The last step before hashing and the back ends: it takes out what is left of how a program was spelled.

use super::{fingerprint, order_operands, schedule::schedule, select_results};
use crate::ir::{CallGraph, FuncId, Function, IRModule, LargeConstants, Op, Region, Tensor, Type, Value};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

/// Orders instructions, carried values and functions from the dataflow, numbers values in the order of the text, and
/// names helpers by position. It expects a canonical module, keeps it canonical, and is idempotent.
pub fn normalize(module: &mut IRModule) {
    share_constants(module);
    order_instructions(module);
    order_functions(module);
    rename_helpers(module);
}

/// The part of [`normalize`] that stays inside functions.
pub(in crate::passes) fn order_instructions(module: &mut IRModule) {
    let graph = CallGraph::new(module);
    for (keys, function) in fingerprint::keys(module).iter().zip(&mut module.functions) {
        function.body.walk_mut(&mut |inst| {
            order_operands(inst, keys);
            if !inst.regions.is_empty() {
                let mut slots: Vec<_> = (0..inst.results.len()).collect();
                slots.sort_by_key(|&slot| keys.of(inst.results[slot]));
                select_results(inst, &slots);
            }
        });
        schedule(function, keys, &graph);
        renumber(function);
    }
}

/// Makes equal large constants the same memory, as they are after a trip through mic@3.
fn share_constants(module: &mut IRModule) {
    let constants = LargeConstants::new(module);
    for function in &mut module.functions {
        function.body.walk_mut(&mut |inst| {
            if let Op::Const { value } = &mut inst.op
                && let Some(rank) = constants.rank(value)
            {
                let shared = constants.contents()[rank].clone();
                *value = Tensor::from_bytes(value.dtype(), value.shape().to_vec(), shared).expect("the same length");
            }
        });
    }
}

fn renumber(function: &mut Function) {
    let old_types = std::mem::take(&mut function.types);
    let mut numbering = Numbering { new_ids: vec![Value(0); old_types.len()], old_types, types: Vec::new() };
    numbering.region(&mut function.body);
    function.types = numbering.types;
}

struct Numbering {
    old_types: Vec<Type>,
    new_ids: Vec<Value>,
    types: Vec<Type>,
}

impl Numbering {
    fn region(&mut self, region: &mut Region) {
        self.define(&mut region.params);
        for inst in &mut region.insts {
            self.replace(&mut inst.args);
            self.define(&mut inst.results);
            inst.regions.iter_mut().for_each(|inner| self.region(inner));
        }
        self.replace(&mut region.results);
    }

    fn define(&mut self, values: &mut [Value]) {
        for value in values.iter() {
            self.new_ids[value.index()] = Value(self.types.len() as u32);
            self.types.push(self.old_types[value.index()].clone());
        }
        self.replace(values);
    }

    fn replace(&self, values: &mut [Value]) {
        values.iter_mut().for_each(|value| *value = self.new_ids[value.index()]);
    }
}

/// Entries by name, and then helpers in the order of their first calls.
fn order_functions(module: &mut IRModule) {
    let mut order: IndexSet<_> = module.entries().map(|(id, ..)| id).collect();
    order.sort_by_key(|&id| &module.function(id).name);
    let mut old: Vec<_> = module.functions.drain(..).map(Some).collect();
    while let Some(id) = order.get_index(module.functions.len()) {
        let mut function = old[id.index()].take().expect("each function is listed once");
        function.body.walk_mut(&mut |inst| {
            if let Some(callee) = inst.op.function_mut() {
                *callee = FuncId(order.insert_full(*callee).0 as u32);
            }
        });
        module.add(function);
    }
}

fn rename_helpers(module: &mut IRModule) {
    let taken: FxHashSet<_> = module.entries().map(|(_, entry, _)| entry.name.clone()).collect();
    let names = (0u32..).map(|number| format!("fn{number}")).filter(|name| !taken.contains(name));
    for (helper, name) in module.functions.iter_mut().filter(|function| function.signature.is_none()).zip(names) {
        helper.name = name;
    }
}
