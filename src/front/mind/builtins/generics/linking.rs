//! Adds an instance's functions to the program, with MIND's own in the place of its stubs.

use super::exchange::settle;
use crate::front::mind::builtins::builtin::Host;
use crate::front::mind::tensors::body::Draft;
use crate::front::mind::values::outcome::Lowered;
use crate::ir::{FuncId, Function, IRModule, Symbolic, Type, Value};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

/// By stub: the function that takes its place, and the values that it has captured.
pub type Replacements = FxHashMap<FuncId, (FuncId, Vec<Value>)>;

/// Gives what the entry has become, and the values that it takes behind its own parameters.
/// Every function on the way to a stub hands those on, so derivatives reach them as they reach any argument.
pub fn link<'a>(
    host: &mut dyn Host<'a>,
    mut module: IRModule,
    entry: FuncId,
    replacements: &Replacements,
) -> Lowered<'a, (FuncId, Vec<Value>)> {
    let ids = Vec::from_iter((0..module.functions.len() as u32).map(FuncId));
    let captured =
        IndexSet::<Value>::from_iter(ids.iter().filter_map(|id| replacements.get(id)).flat_map(|(_, own)| own.clone()));
    let mut types = Vec::new();
    for &value in &captured {
        let dtype = host.element_of(value);
        types.push(Type::new(settle(host, dtype), host.body.builder.ty(value).shape.clone()));
    }
    let carriers = callers(&mut module.functions, replacements.keys().copied().collect());
    let first = host.next_function().0;
    for (mut function, id) in module.functions.into_iter().zip(ids) {
        let extra = if carriers.contains(&id) { &types[..] } else { &[] };
        let params = Vec::from_iter((function.types.len()..).take(extra.len()).map(|index| Value(index as u32)));
        function.types.extend_from_slice(extra);
        function.body.params.extend(&params);
        function.body.walk_mut(&mut |inst| {
            let Some(callee) = inst.op.function_mut() else { return };
            if let Some((own, values)) = replacements.get(callee) {
                *callee = *own;
                inst.args.extend(values.iter().filter_map(|value| Some(params[captured.get_index_of(value)?])));
            } else {
                inst.args.extend(params.iter().filter(|_| carriers.contains(callee)));
                callee.0 += first;
            }
        });
        host.add_function(Draft::Imported(Function { signature: None, ..function }))?;
    }
    Ok((FuncId(first + entry.0), captured.into_iter().filter(|_| carriers.contains(&entry)).collect()))
}

/// The functions from which calls lead to one of these.
fn callers(functions: &mut [Function], mut open: Vec<FuncId>) -> FxHashSet<FuncId> {
    let mut direct = vec![Vec::new(); functions.len()];
    for (function, id) in functions.iter_mut().zip(0..) {
        function.body.walk_mut(&mut |inst| {
            inst.op.function_mut().into_iter().for_each(|callee| direct[callee.index()].push(FuncId(id)))
        });
    }
    let mut found = FxHashSet::default();
    while let Some(callee) = open.pop() {
        open.extend(direct[callee.index()].iter().filter(|&&caller| found.insert(caller)));
    }
    found
}
