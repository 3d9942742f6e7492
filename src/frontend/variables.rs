//! The variables of the function call being lowered.

use super::branches::Pending;
use super::lowerer::{Lowered, Lowerer};
use super::program::{FileIndex, defined_twice};
use super::scan::Summary;
use super::types::Ty;
use super::value::{Callee, Closure, Def, Kind, Tensor, Val};
use crate::diagnostics::{Code, Span};
use crate::ir::{DType, Op};
use crate::syntax::ast::{self, Pattern};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::rc::Rc;

/// A position in [`Frame::variables`].
pub type Slot = usize;

/// The new values of the variables that some code has assigned to.
pub type Changes<'a> = BTreeMap<Slot, Val<'a>>;

#[derive(Clone)]
pub enum Binding<'a> {
    /// A `let` or a parameter, with the type that its annotation holds it to.
    Local(Option<Rc<Ty<'a>>>),
    /// What cannot be assigned to, in words.
    Fixed(&'static str),
    /// A nested function whose definition is further down.
    Upcoming(Def<'a, ast::Function>),
}

pub struct Variable<'a> {
    pub name: &'a str,
    pub value: Val<'a>,
    pub binding: Binding<'a>,
}

#[derive(Default)]
pub struct Frame<'a> {
    pub file: FileIndex,
    pub variables: Vec<Variable<'a>>,
    /// The variables of each name, innermost last.
    slots: FxHashMap<&'a str, Vec<Slot>>,
    /// Each assignment, with the value that it replaced.
    pub trail: Vec<(Slot, Val<'a>)>,
    pub pending: Vec<Pending<'a>>,
    pub summary: Rc<Summary<'a>>,
    /// `None` outside a function.
    pub result: Option<Rc<Ty<'a>>>,
    pub in_loop: bool,
    /// Whether an annotation lets branches give different extents.
    pub extents_may_differ: bool,
    /// The extents that loops have been seen to change: the loop, the carried tensor and the axis.
    pub varying: FxHashSet<(Span, usize, usize)>,
}

impl<'a> Frame<'a> {
    pub fn new(file: FileIndex) -> Frame<'a> {
        Frame { file, ..Frame::default() }
    }

    /// The variables of a name, innermost first.
    pub fn slots(&self, name: &str) -> impl Iterator<Item = Slot> {
        self.slots.get(name).into_iter().flatten().rev().copied()
    }

    pub fn slot(&self, name: &str) -> Option<Slot> {
        self.slots(name).next()
    }

    pub fn add(&mut self, name: &'a str, value: Val<'a>, binding: Binding<'a>) {
        self.slots.entry(name).or_default().push(self.variables.len());
        self.variables.push(Variable { name, value, binding });
    }

    /// Ends the scope of all but the first `count` variables.
    pub fn truncate(&mut self, count: usize) {
        for variable in self.variables.drain(count..) {
            self.slots.get_mut(variable.name).and_then(Vec::pop);
        }
    }

    pub fn put(&mut self, slot: Slot, value: Val<'a>) {
        self.trail.push((slot, std::mem::replace(&mut self.variables[slot].value, value)));
    }

    /// Takes back the assignments made since the trail had this length.
    pub fn undo(&mut self, length: usize) -> Changes<'a> {
        let mut changes = Changes::new();
        for (slot, old) in self.trail.drain(length..).rev() {
            if let Some(variable) = self.variables.get_mut(slot) {
                changes.entry(slot).or_insert(std::mem::replace(&mut variable.value, old));
            }
        }
        changes
    }
}

impl<'a> Lowerer<'a> {
    pub fn in_frame<T>(&mut self, frame: Frame<'a>, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.frame, frame);
        let lowered = lower(self);
        self.frame = outer;
        lowered
    }

    pub fn watch(&mut self, x: &Tensor) -> Tensor {
        if !self.dtypes.may_be(x.dtype, DType::is_float) {
            return x.clone();
        }
        Tensor { value: self.emit(Op::Watch, &[x.value], x.dtype, &x.shape).value, watched: true, ..x.clone() }
    }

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

    /// Declares the names of a pattern. After an error they are all there, but unknown.
    pub fn bind(&mut self, pattern: &'a Pattern, value: Val<'a>) -> Lowered<'a, ()> {
        let (parts, span) = match pattern {
            Pattern::Name(ident) if ident.name == "_" => return Ok(()),
            Pattern::Name(ident) => {
                self.declare(&ident.name, value, None);
                return Ok(());
            }
            Pattern::Tuple(parts, span) => (parts, *span),
        };
        match value.as_group() {
            Some(group) if group.kind == Kind::Tuple && group.items.len() == parts.len() => {
                parts.iter().zip(&group.items).try_for_each(|(part, item)| self.bind(part, item.clone()))
            }
            _ => {
                parts.iter().try_for_each(|part| self.bind(part, Val::Unknown))?;
                self.at(span, |this| this.expected(&format!("a tuple of {}", parts.len()), &value))
            }
        }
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
            (Val::function(Callee::Source(closure.clone()), vec![Val::Unknown; captures.len()]), false)
        });
        Val::function(Callee::Source(closure), captures.into_values().collect())
    }

    /// Refuses a list of parameters or fields that has a name twice.
    pub fn check_distinct(&mut self, names: impl IntoIterator<Item = &'a ast::Ident>) -> Lowered<'a, ()> {
        let mut seen = FxHashMap::default();
        for ident in names.into_iter().filter(|ident| ident.name != "_") {
            if let Some(first) = seen.insert(&ident.name, ident.span) {
                return Err(self.report(defined_twice(ident, first)));
            }
        }
        Ok(())
    }

    /// The variable that an assignment to `name` changes.
    pub fn assignable(&mut self, name: &'a str) -> Lowered<'a, Slot> {
        let what = match self.frame.slot(name).map(|slot| (slot, &self.frame.variables[slot].binding)) {
            Some((slot, Binding::Local(_))) => return Ok(slot),
            Some((_, Binding::Fixed(what))) => what,
            _ => self.name(name).map(|_| "not a variable")?,
        };
        self.fail(Code::TYPE_MISMATCH, format!("cannot assign to `{name}`, which is {what}"))
    }
}
