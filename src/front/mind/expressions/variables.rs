//! Declaring, reading, changing and capturing variables.

use super::frame::{Binding, Slot, Variable};
use super::lowerer::Lowerer;
use crate::front::mind::source::def::Def;
use crate::front::mind::values::ty::Ty;
use crate::front::mind::values::value::{Callee, Closure, Tensor, Val};
use crate::syntax::ast;
use indexmap::{IndexMap, IndexSet};
use std::rc::Rc;

impl<'a> Lowerer<'a> {
    fn watch_variable(&mut self, name: &'a str, x: &Tensor) -> Tensor {
        let watched = self.watch(x);
        if watched.value != x.value {
            self.body.watches.insert(watched.value, name);
        }
        watched
    }

    pub fn declare(&mut self, name: &'a str, mut value: Val<'a>, ty: Option<Rc<Ty<'a>>>) {
        if self.frame.summary.targets.contains(name) {
            value = value.map(&mut |leaf| self.watch_variable(name, leaf));
        }
        self.frame.add(name, value, Binding::Local(ty));
    }

    /// The parts of a target of `backward` that stay as they were keep their `watch`.
    pub fn assign(&mut self, slot: Slot, mut value: Val<'a>) {
        let variable = &self.frame.variables[slot];
        let name = variable.name;
        if self.frame.summary.targets.contains(name) {
            let mut old = variable.value.leaves().into_iter().map(|leaf| leaf.value);
            value = value.map(&mut |leaf| {
                if old.next() == Some(leaf.value) { leaf.clone() } else { self.watch_variable(name, leaf) }
            });
        }
        self.frame.put(slot, value);
    }

    pub fn variable(&mut self, slot: Slot) -> Val<'a> {
        match self.frame.variables[slot].binding {
            Binding::Upcoming(def) => self.closure(def, true),
            _ => self.frame.variables[slot].value.clone(),
        }
    }

    /// A closure or a nested function, with copies of the variables that it may use.
    pub fn closure(&mut self, def: Def<'a, ast::Function>, named: bool) -> Val<'a> {
        let mut functions = IndexSet::from([def]);
        let mut captures = IndexMap::new();
        let mut done = 0;
        while let Some(&function) = functions.get_index(done) {
            let summary = self.summary(function);
            self.spend(summary.mentioned.len() / 8);
            for &name in &summary.mentioned {
                match self.frame.slot(name).map(|slot| &self.frame.variables[slot]) {
                    Some(&Variable { binding: Binding::Upcoming(sibling), .. }) => functions.extend([sibling]),
                    Some(variable) => captures.extend([(name, variable.value.clone())]),
                    None => {}
                }
            }
            done += 1;
        }
        // The order of mention would let dead code change the parameters of a recursive function.
        captures.sort_by_key(|name, _| self.frame.slot(name));
        let siblings: Rc<[_]> = functions.into_iter().skip(usize::from(!named)).collect();
        let closure =
            Rc::new(Closure { def, captures: captures.keys().copied().collect(), siblings, top_level: false });
        self.functions.entry(def).or_insert_with(|| {
            (Val::function(Callee::Source(closure.clone()), vec![Val::Unknown; captures.len()]), def.file.is_library())
        });
        Val::function(Callee::Source(closure), captures.into_values().collect())
    }
}
