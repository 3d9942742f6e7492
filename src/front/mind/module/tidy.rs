//! The choices that wait until dead code is gone, so that it has no say in them.

use crate::ir::{Binary, DType, Function, Inst, Op, Region, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// Takes out the `watch`es of the variables that no `backward` is left to name. `variables` has each one's name.
pub fn drop_unused_watches(function: &mut Function, variables: &FxHashMap<Value, &str>) {
    let mut targets: FxHashSet<&str> = FxHashSet::default();
    function.body.walk(&mut |inst| {
        if let Op::Backward { outputs } = inst.op {
            targets.extend(inst.args[2 * outputs..].iter().filter_map(|target| variables.get(target)));
        }
    });
    let mut originals = FxHashMap::default();
    function.body.walk(&mut |inst| {
        if let (Op::Watch, &[x], &[watched]) = (&inst.op, &inst.args[..], &inst.results[..])
            && variables.get(&watched).is_some_and(|name| !targets.contains(name))
            && function.ty(x) == function.ty(watched)
        {
            originals.insert(watched, originals.get(&x).copied().unwrap_or(x));
        }
    });
    function.body.rename_uses(&originals);
}

/// Evaluates the right side of `&&` and `||` without a branch, where that costs nothing and cannot fail.
pub fn flatten_short_circuits(region: &mut Region, types: &[Type]) {
    for mut inst in std::mem::take(&mut region.insts) {
        inst.regions.iter_mut().for_each(|inner| flatten_short_circuits(inner, types));
        if let Some(evaluated) = harmless_side(&inst, types) {
            let right = std::mem::take(&mut inst.regions).swap_remove(evaluated);
            inst.op = Op::Binary([Binary::And, Binary::Or][evaluated]);
            inst.args.push(right.results[0]);
            region.insts.extend(right.insts);
        }
        region.insts.push(inst);
    }
}

/// The arm of a branch that does a little arithmetic, when the other gives only the condition.
fn harmless_side(inst: &Inst, types: &[Type]) -> Option<usize> {
    let is_harmless = |inst: &Inst| {
        (inst.op.is_elementwise() || matches!(inst.op, Op::Const { .. })) && types[inst.results[0].index()].rank() == 0
    };
    let is_test = inst.op == Op::If && matches!(inst.results[..], [only] if types[only.index()].dtype == DType::Bool);
    (0..2).filter(|_| is_test).find(|&side| {
        let skipped = &inst.regions[1 - side];
        skipped.insts.is_empty() && skipped.results == inst.args && inst.regions[side].insts.iter().all(is_harmless)
    })
}
