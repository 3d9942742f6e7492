//! Settles the element types, and gathers what the entries reach into a module.

use super::tidy;
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mind::expressions::lowerer::Lowerer;
use crate::front::mind::tensors::body::{Body, Draft};
use crate::front::mind::tensors::draws::FIRST_SEED;
use crate::ir::{DType, FuncId, Function, IRModule, Op, Signature, Value};
use crate::passes::{keep_checks_where, refuse_draws_in_rules, remove_dead_code, thread_seeds};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

impl<'a> Lowerer<'a> {
    /// `None` after errors, of which it may find more.
    pub fn finish(&mut self, entries: &[FuncId]) -> Option<IRModule> {
        let drafts = std::mem::take(&mut self.drafts).into_iter().map(|draft| match draft? {
            Draft::Lowered { mut body, results, signature } => {
                let notes =
                    (std::mem::take(&mut body.seed_uses), std::mem::take(&mut body.watches), body.refusal.take());
                Some((notes, self.settle(*body, results, signature)))
            }
            Draft::Imported(mut function) => {
                keep_checks_where(&mut function, |_| true);
                Some((Default::default(), function))
            }
        });
        let mut functions: Vec<_> = drafts.collect();
        if !self.diagnostics.is_empty() {
            return None;
        }
        let mut module = IRModule::default();
        let mut reached: IndexSet<_> = entries.iter().copied().collect();
        let (mut uses, mut seed_uses, mut watches) = (FxHashMap::default(), Vec::new(), FxHashMap::default());
        while let Some(&id) = reached.get_index(module.functions.len()) {
            let ((own_seed_uses, own_watches, refusal), mut function) =
                functions[id.index()].take().expect("what an entry reaches has been lowered");
            if let Some(refusal) = refusal {
                self.diagnostics.push(refusal);
                return None;
            }
            function.body.walk_mut(&mut |inst| {
                if let Some(callee) = inst.op.function_mut() {
                    *callee = FuncId(reached.insert_full(*callee).0 as u32);
                }
            });
            function.name = unique_name(function.name, &mut uses);
            seed_uses.push(own_seed_uses);
            watches.insert(function.name.clone(), own_watches);
            module.add(function);
        }
        if let Err(error) = refuse_draws_in_rules(&module) {
            self.report(error);
            return None;
        }
        thread_seeds(&mut module, &seed_uses, FIRST_SEED);
        remove_dead_code(&mut module);
        for function in &mut module.functions {
            tidy::drop_unused_watches(function, &watches[&function.name]);
            tidy::flatten_short_circuits(&mut function.body, &function.types);
        }
        Some(module)
    }

    fn settle(&mut self, mut body: Body<'a>, results: Vec<Value>, mut signature: Option<Signature>) -> Function {
        let facts = std::mem::take(&mut body.builder.facts);
        let Function { name, body: mut region, mut types, .. } = body.builder.finish(results);
        types.iter_mut().zip(&body.dtypes).for_each(|(ty, &dtype)| ty.dtype = self.dtypes.resolve(dtype));
        let mut chosen = FxHashMap::default();
        for (value, choices) in body.precision_choices {
            let choice = choices[usize::from(types[value.index()].dtype == DType::F64)];
            chosen.insert(value, chosen.get(&choice).copied().unwrap_or(choice));
        }
        if !chosen.is_empty() {
            region.rename_uses(&chosen);
        }
        region.walk_mut(&mut |inst| match &mut inst.op {
            Op::Cast { dtype } | Op::Rand { dtype, .. } | Op::Randn { dtype, .. } => {
                *dtype = types[inst.results[0].index()].dtype
            }
            Op::Const { value } if let Some(literal) = body.literals.get(&inst.results[0]) => {
                let dtype = types[inst.results[0].index()].dtype;
                match literal.tensor(dtype) {
                    Some(tensor) => *value = tensor,
                    None => {
                        let message = format!("this literal is out of range for `{dtype}`");
                        self.report(Diagnostic::error(Code::INVALID_NUMBER, inst.span, message));
                    }
                }
            }
            op if op.room_for_bytes().is_some() && types[inst.results[0].index()].dtype.is_narrow_integer() => {
                let dtype = types[inst.results[0].index()].dtype;
                let message =
                    format!("only a later use makes these numbers `{dtype}`, so the result would wrap around");
                let error = Diagnostic::error(Code::CANNOT_INFER, inst.span, message);
                self.report(
                    error.help(format!("give them their type where they are made, as in `zeros([2], dtype={dtype})`")),
                );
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
        let mut function = Function { name, body: region, result_types, types: types.clone(), signature };
        keep_checks_where(&mut function, |inst| !facts.is_proven(inst, &types));
        function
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
