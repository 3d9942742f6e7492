//! Passes a function's variables to another through a block of words, which is the other's first parameter.

use super::unit::Scope;
use crate::forms::lir::{Address, Builder, Expr, Operand, Ty};
use crate::ir::Value;
use indexmap::IndexSet;

pub struct Capture {
    pub inner: Builder,
    words: IndexSet<Operand>,
}

impl Capture {
    pub fn new(inner: Builder) -> Capture {
        Capture { inner, words: IndexSet::new() }
    }

    /// What an operand of `outer` is in the inner function. A constant stays one.
    pub fn take(&mut self, outer: &Builder, operand: Operand) -> Operand {
        if let Operand::Const(..) = operand {
            return operand;
        }
        let (nth, _) = self.words.insert_full(operand);
        self.inner.load(outer.ty(operand), Address::new(self.inner.param(0), 8 * nth as i32))
    }

    /// The inner function's view of those of `values` that exist, and of their extents.
    pub fn scope<'a>(
        &mut self,
        outer: &Builder,
        scope: &Scope<'a>,
        values: impl IntoIterator<Item = Value>,
    ) -> Scope<'a> {
        let mut inner = Scope { values: Default::default(), ..*scope };
        for value in values {
            for value in scope.shapes.extents(value).iter().filter_map(|extent| extent.as_value()).chain([value]) {
                if let Some(&operand) = scope.values.get(&value) {
                    inner.values.entry(value).or_insert_with(|| self.take(outer, operand));
                }
            }
        }
        inner
    }

    /// Fills the block in `outer`, and gives its address.
    pub fn environment(&self, outer: &mut Builder) -> Operand {
        if self.words.is_empty() {
            return 0.into();
        }
        let environment = outer.value(Ty::I64, Expr::Stack(8 * self.words.len() as u32));
        self.words
            .iter()
            .enumerate()
            .for_each(|(nth, &word)| outer.store(Address::new(environment, 8 * nth as i32), word));
        environment
    }
}
