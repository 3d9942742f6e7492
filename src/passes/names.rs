//! The names of functions and of what entries take.

use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{FuncId, Function, IRModule};
use rustc_hash::FxHashMap;

/// The names in use, each with the last number that was tried after it.
pub struct Names(FxHashMap<String, usize>);

impl Names {
    pub fn new(module: &IRModule) -> Names {
        Names(module.functions.iter().map(|function| (function.name.clone(), 0)).collect())
    }

    /// `stem`, or `stem` with a number if that is taken.
    pub fn fresh(&mut self, stem: &str) -> String {
        let mut name = stem.to_owned();
        while self.0.contains_key(&name) {
            let number = self.0.entry(stem.to_owned()).or_default();
            *number += 1;
            name = format!("{stem}.{number}");
        }
        self.0.insert(name.clone(), 0);
        name
    }
}

/// Sends every call of an entry to a copy of it, so that the entry can change its interface.
pub fn detach_entries(module: &mut IRModule) {
    let mut names = Names::new(module);
    let mut copies: FxHashMap<FuncId, FuncId> = FxHashMap::default();
    for callee in module.functions.iter().flat_map(Function::callees).collect::<Vec<_>>() {
        let function = module.function(callee);
        if function.signature.is_some() && !copies.contains_key(&callee) {
            let copy = Function { name: names.fresh(&function.name), signature: None, ..function.clone() };
            copies.insert(callee, module.add(copy));
        }
    }
    for function in &mut module.functions {
        function.body.walk_mut(&mut |inst| {
            if let Some(callee) = inst.op.function_mut() {
                *callee = *copies.get(callee).unwrap_or(callee);
            }
        });
    }
}

/// The error for a name on the command line that is none of `known`.
pub fn unknown_name<'a>(message: String, known: impl IntoIterator<Item = &'a String>) -> Diagnostic {
    const MAX_LISTED: usize = 20;
    let mut listed: Vec<_> = known.into_iter().take(MAX_LISTED + 1).map(|name| format!("`{name}`")).collect();
    listed.iter_mut().skip(MAX_LISTED).for_each(|name| *name = "...".to_owned());
    let note = if listed.is_empty() { "there are none".to_owned() } else { format!("there are {}", listed.join(", ")) };
    Diagnostic::error(Code::UNDEFINED_NAME, Span::NONE, message).note(note)
}
