//! Moves work that is the same in every step out of its loop.

use crate::ir::{Function, Inst, Op, Region, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// A larger result stays inside, because the loop may never run, and so never need the memory.
const MAX_ELEMENTS: i64 = 1 << 24;

pub fn hoist_invariants(function: &mut Function) {
    hoist_within(&mut function.body, &mut function.types);
}

fn hoist_within(region: &mut Region, types: &mut Vec<Type>) {
    for mut inst in std::mem::take(&mut region.insts) {
        for inner in &mut inst.regions {
            hoist_within(inner, types);
            if inst.op != Op::If {
                region.insts.extend(take_invariants(inner, types));
            }
        }
        region.insts.push(inst);
    }
}

/// Views cost nothing and fuse with their readers, so they stay. What is hoisted gets copies of them.
fn take_invariants(body: &mut Region, types: &mut Vec<Type>) -> Vec<Inst> {
    let mut varying: FxHashSet<_> = body.params.iter().copied().collect();
    let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
    let mut hoisted = Region::default();
    for inst in std::mem::take(&mut body.insts) {
        if !can_move(&inst, types) || inst.args.iter().any(|arg| varying.contains(arg)) {
            varying.extend(&inst.results);
            body.insts.push(inst);
        } else if inst.op.is_view() && types[inst.results[0].index()].rank() > 0 {
            let copy = Value(types.len() as u32);
            types.push(types[inst.results[0].index()].clone());
            copies.insert(inst.results[0], copy);
            hoisted.insts.push(Inst { results: vec![copy], ..inst.clone() });
            body.insts.push(inst);
        } else {
            hoisted.insts.push(inst);
        }
    }
    hoisted.rename_uses(&copies);
    hoisted.insts
}

fn can_move(inst: &Inst, types: &[Type]) -> bool {
    let is_modest = |result: &Value| {
        let known = types[result.index()].shape.iter().flatten();
        known.fold(1, |count: i64, &extent| count.saturating_mul(extent)) <= MAX_ELEMENTS
    };
    inst.regions.is_empty() && !inst.op.has_effect() && !inst.may_fail(types) && inst.results.iter().all(is_modest)
}
