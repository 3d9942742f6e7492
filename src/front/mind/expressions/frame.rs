//! The variables of the function call being lowered.

use crate::diagnostics::Span;
use crate::front::mind::source::def::{Def, FileIndex};
use crate::front::mind::source::scan::Summary;
use crate::front::mind::values::outcome::Ending;
use crate::front::mind::values::ty::Ty;
use crate::front::mind::values::value::Val;
use crate::ir::{Region, Value};
use crate::syntax::ast;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::rc::Rc;

/// A position in [`Frame::variables`].
pub type Slot = usize;

/// The new values of the variables that some code has assigned to.
pub type Changes<'a> = BTreeMap<Slot, Val<'a>>;

pub const CONSTANT: &str = "a constant";
pub const CAPTURED: &str = "a copy that this function has captured";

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
    /// There, `&&` and `||` do not look at a right side that cannot matter.
    pub in_const_condition: bool,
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

/// A region that has been lowered, with the assignments in it taken back.
pub struct Arm<'a> {
    pub region: Region,
    pub changes: Changes<'a>,
    pub ending: Ending<'a>,
}

#[derive(Clone, Copy)]
pub struct Fork {
    pub condition: Value,
    /// Values from this one on are inside the arms.
    pub first_inner: Value,
    pub extents_may_differ: bool,
    pub span: Span,
}

/// An `if` of which one arm leaves, and the other is still open.
pub struct Pending<'a> {
    pub fork: Fork,
    pub leaving: Arm<'a>,
    pub leaves_if: bool,
    pub trail: usize,
}
