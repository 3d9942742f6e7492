//! Values that are only other names for earlier ones.

use super::derivatives::contains;
use crate::ir::{Builder, Function, IRModule, Op, Region, Type, Value};
use rustc_hash::FxHashMap;

/// Makes uses skip the branches and loops that hand a value on unchanged, which would otherwise end up on tapes.
pub fn bypass_unchanged(function: &mut Function) {
    let mut aliases = FxHashMap::default();
    find_unchanged(&function.body, &function.types, &mut aliases);
    let resolved = aliases.keys().map(|&alias| (alias, resolve(&aliases, alias))).collect();
    function.body.rename_uses(&resolved);
}

fn resolve(aliases: &FxHashMap<Value, Value>, mut value: Value) -> Value {
    while let Some(&earlier) = aliases.get(&value) {
        value = earlier;
    }
    value
}

fn find_unchanged(region: &Region, types: &[Type], aliases: &mut FxHashMap<Value, Value>) {
    for inst in &region.insts {
        inst.regions.iter().for_each(|inner| find_unchanged(inner, types, aliases));
        let Some(last) = inst.regions.last() else { continue };
        for (position, &result) in inst.results.iter().enumerate() {
            let from_end = |values: &[Value]| values[values.len() - (inst.results.len() - position)];
            let next = resolve(aliases, last.results[position]);
            let (source, mut names) = if inst.op == Op::If {
                (resolve(aliases, inst.regions[0].results[position]), Vec::new())
            } else {
                (resolve(aliases, from_end(&inst.args)), inst.regions.iter().map(|r| from_end(&r.params)).collect())
            };
            if next == source || names.last() == Some(&next) {
                names.push(result);
                names.retain(|name| types[name.index()] == types[source.index()]);
                aliases.extend(names.into_iter().map(|name| (name, source)));
            }
        }
    }
}

/// Removes `watch` and `perturb`, once no transform is left to name them.
pub fn remove_watches(function: &mut Function) {
    remove(function, &|op| matches!(op, Op::Watch | Op::Perturb));
}

/// Removes `custom_vjp`, once no derivative will be taken.
pub fn drop_rules(module: &mut IRModule) {
    let is_rule = |op: &Op| matches!(op, Op::CustomVjp { .. });
    for function in module.functions.iter_mut().filter(|function| contains(function, is_rule)) {
        remove(function, &is_rule);
    }
}

/// Removes ops whose results are their first operands.
fn remove(function: &mut Function, is_alias: &dyn Fn(&Op) -> bool) {
    let mut body = std::mem::take(&mut function.body);
    let mut builder = Builder::extend(Function { types: std::mem::take(&mut function.types), ..Function::default() });
    let mut aliases = FxHashMap::default();
    remove_from(&mut body, is_alias, &mut builder, &mut aliases);
    body.rename_uses(&aliases);
    (function.body, function.types) = (body, builder.finish(Vec::new()).types);
}

fn remove_from(
    region: &mut Region,
    is_alias: &dyn Fn(&Op) -> bool,
    builder: &mut Builder,
    aliases: &mut FxHashMap<Value, Value>,
) {
    builder.open_region();
    for mut inst in std::mem::take(&mut region.insts) {
        if is_alias(&inst.op) {
            for (&arg, &result) in inst.args.iter().zip(&inst.results) {
                // It may also hide extents, without which what follows would not verify.
                let (x, ty) = (resolve(aliases, arg), builder.ty(result).clone());
                aliases.insert(result, builder.conform(x, &ty));
            }
            continue;
        }
        inst.regions.iter_mut().for_each(|inner| remove_from(inner, is_alias, builder, aliases));
        builder.region().insts.push(inst);
    }
    region.insts = builder.close_region(Vec::new()).insts;
}
