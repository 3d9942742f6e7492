//! Settles the element types, and gathers what the entries reach into a module.

use super::body::{Body, Draft};
use super::lowerer::Lowerer;
use super::tidy;
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{FuncId, Function, IRModule, Op, Signature, Type};
use crate::passes::remove_dead_code;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

impl<'a> Lowerer<'a> {
    /// `None` after errors, of which it may find more.
    pub fn finish(&mut self, entries: &[FuncId]) -> Option<IRModule> {
        let drafts = std::mem::take(&mut self.drafts).into_iter().map(|draft| match draft? {
            Draft::Lowered { name, mut body, signature } => {
                let notes = (std::mem::take(&mut body.guards), std::mem::take(&mut body.watches));
                Some((notes, self.settle(name, *body, signature)))
            }
            Draft::Imported(function) => Some((Default::default(), function)),
        });
        let mut functions: Vec<_> = drafts.collect();
        if !self.diagnostics.is_empty() {
            return None;
        }
        let mut module = IRModule::default();
        let mut reached: IndexSet<_> = entries.iter().copied().collect();
        let (mut uses, mut guards, mut watches) = (FxHashMap::default(), Vec::new(), FxHashMap::default());
        while let Some(&id) = reached.get_index(module.functions.len()) {
            let ((own_guards, own_watches), mut function) =
                functions[id.index()].take().expect("what an entry reaches has been lowered");
            function.body.walk_mut(&mut |inst| {
                if let Op::Call { callee } = &mut inst.op {
                    *callee = FuncId(reached.insert_full(*callee).0 as u32);
                }
            });
            function.name = unique_name(function.name, &mut uses);
            guards.push(own_guards);
            watches.insert(function.name.clone(), own_watches);
            module.add(function);
        }
        remove_dead_code(&mut module, guards);
        for function in &mut module.functions {
            tidy::drop_unused_watches(function, &watches[&function.name]);
            tidy::flatten_short_circuits(&mut function.body, &function.types);
        }
        Some(module)
    }

    fn settle(&mut self, name: String, body: Body<'a>, mut signature: Option<Signature>) -> Function {
        let types: Vec<_> =
            body.types.into_iter().map(|(dtype, shape)| Type::new(self.dtypes.resolve(dtype), shape)).collect();
        let mut region = body.innermost.region;
        region.walk_mut(&mut |inst| match &mut inst.op {
            Op::Cast { dtype } | Op::Rand { dtype, .. } | Op::Randn { dtype, .. } => {
                *dtype = types[inst.results[0].index()].dtype
            }
            Op::Const { value } => {
                let dtype = types[inst.results[0].index()].dtype;
                match body.literals[&inst.results[0]].tensor(dtype) {
                    Some(tensor) => *value = tensor,
                    None => {
                        let message = format!("this literal is out of range for `{dtype}`");
                        self.report(Diagnostic::error(Code::INVALID_NUMBER, inst.span, message));
                    }
                }
            }
            _ => {}
        });
        if let Some(Signature { params, results, .. }) = &mut signature {
            let values = region.params.iter().chain(&region.results);
            params
                .iter_mut()
                .chain(results)
                .zip(values)
                .for_each(|(port, value)| port.dtype = types[value.index()].dtype);
        }
        let result_types = region.results.iter().map(|value| types[value.index()].clone()).collect();
        Function { name, body: region, result_types, types, signature }
    }
}

/// `f`, and then `f.1`, `f.2` and so on.
fn unique_name(name: String, uses: &mut FxHashMap<String, usize>) -> String {
    let mut unique = name.clone();
    while uses.contains_key(&unique) {
        let count = uses.entry(name.clone()).or_default();
        *count += 1;
        unique = format!("{name}.{count}");
    }
    uses.insert(unique.clone(), 0);
    unique
}
