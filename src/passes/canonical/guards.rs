//! Drops the `assert`s that check only dead code. The IR cannot tell them from the user's, so a front end names them.

use super::dead_code;
use crate::ir::{DType, Function, IRModule, Op, Region, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The guards of one function.
#[derive(Default)]
pub struct Guards {
    /// By a guard's condition: a later value of its region. The guard stays if anything between the two does. So do the
    /// guards that any other value in here needs, though that value itself may go.
    pub ends: FxHashMap<Value, Value>,
    /// The results of instructions that only carry their operand into such a stretch. They are taken out.
    pub aliases: FxHashSet<Value>,
}

/// Removes dead code, its guards included. There is an element of `guards` for each function, whose names differ.
pub fn remove_dead_code(module: &mut IRModule, guards: Vec<Guards>) {
    if guards.iter().any(|guards| !guards.ends.is_empty()) {
        remove_guards(module, guards);
    }
    dead_code::remove(module);
}

fn remove_guards(module: &mut IRModule, guards: Vec<Guards>) {
    let (mut stretches, mut hidden) = (Vec::new(), FxHashMap::default());
    for (function, Guards { ends, aliases }) in module.functions.iter_mut().zip(guards) {
        let mut asserts = FxHashMap::default();
        stretches.push(hide(function, ends, &mut asserts));
        hidden.insert(function.name.clone(), (asserts, aliases));
    }
    dead_code::remove_with(module, &stretches);
    for function in &mut module.functions {
        let (mut asserts, aliases) = hidden.remove(&function.name).expect("no function is new");
        let mut originals = FxHashMap::default();
        restore(&mut function.body, &mut asserts, &aliases, &mut originals);
        function.body.rename_uses(&originals);
    }
}

/// Makes each guard an instruction with a result and no effect. Gives the end for each such result.
fn hide(
    function: &mut Function,
    mut stretches: dead_code::Stretches,
    asserts: &mut FxHashMap<Value, Op>,
) -> dead_code::Stretches {
    let Function { body, types, .. } = function;
    body.walk_mut(&mut |inst| {
        if let Op::Assert { .. } = inst.op
            && let Some(end) = stretches.remove(&inst.args[0])
        {
            let token = Value(types.len() as u32);
            types.push(Type::scalar(DType::Bool));
            inst.results.push(token);
            asserts.insert(token, std::mem::replace(&mut inst.op, Op::StopGradient));
            stretches.insert(token, end);
        }
    });
    stretches
}

fn restore(
    region: &mut Region,
    asserts: &mut FxHashMap<Value, Op>,
    aliases: &FxHashSet<Value>,
    originals: &mut FxHashMap<Value, Value>,
) {
    region.insts.retain_mut(|inst| {
        inst.regions.iter_mut().for_each(|inner| restore(inner, asserts, aliases, originals));
        let [result] = inst.results[..] else { return true };
        if let Some(assert) = asserts.remove(&result) {
            inst.op = assert;
            inst.results.clear();
        } else if aliases.contains(&result) {
            originals.insert(result, originals.get(&inst.args[0]).copied().unwrap_or(inst.args[0]));
            return false;
        }
        true
    });
}
