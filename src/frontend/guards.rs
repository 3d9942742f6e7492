//! The run-time checks that the front end adds to an expression, which are dead code if the expression is.

use super::lowerer::{Lowered, Lowerer};
use super::sizes::Size;
use super::value::Tensor;
use crate::diagnostics::Code;
use crate::ir::{Compare, DType, Op, Value};
use std::mem::{replace, take};

impl<'a> Lowerer<'a> {
    /// Fails at run time with E6001 unless `low <= high`. The message shows `shown` between the pieces of `text`.
    pub fn assert_ordered(&mut self, low: &Size, high: &Size, text: &[&str], shown: &[&Size]) {
        if high.minus(low).is_nonnegative() {
            return;
        }
        let (low, high) = (self.materialize(low), self.materialize(high));
        let mut args = vec![self.compare(Compare::Le, low, high)];
        self.body.innermost.guards.push(args[0]);
        self.has_guards = true;
        args.extend(shown.iter().map(|size| self.materialize(size)));
        let text = text.iter().map(|&piece| piece.to_owned()).collect();
        self.push(Op::Assert { code: Code::OUT_OF_BOUNDS, text }, args, Vec::new(), Vec::new());
    }

    /// Notes that the expression in hand goes by the shape or the known elements of `x`, and so relies on its checks.
    pub fn touch(&mut self, x: &Tensor) {
        if self.has_guards && !x.literal {
            let copy = self.copy(x.value);
            self.body.innermost.touches.push(copy);
        }
    }

    /// The checks that `lower` adds guard the rest of what it adds, and the value that it gives.
    pub fn guarded(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<'a>) -> Lowered<'a> {
        let outer_guards = take(&mut self.body.innermost.guards);
        let outer_touches = take(&mut self.body.innermost.touches);
        let value = lower(self);
        let conditions = replace(&mut self.body.innermost.guards, outer_guards);
        let touches = replace(&mut self.body.innermost.touches, outer_touches);
        let value = match conditions.last() {
            Some(&newest) => value?.map(&mut |x| if x.value < newest { self.alias(x) } else { x.clone() }),
            None if touches.is_empty() => return value,
            None => value?,
        };
        let end = self.index(0);
        self.body.guards.ends.extend(conditions.into_iter().chain(touches).map(|start| (start, end)));
        Ok(value)
    }

    fn copy(&mut self, original: Value) -> Value {
        let copy = self.body.next_value();
        self.body.types.push(self.body.types[original.index()].clone());
        self.push(Op::StopGradient, vec![original], Vec::new(), vec![copy]);
        copy
    }

    /// A tensor that is older than a check must still pass through it.
    fn alias(&mut self, x: &Tensor) -> Tensor {
        let value = self.copy(x.value);
        self.body.guards.aliases.insert(value);
        if x.rank() == 0 && self.dtypes.may_be(x.dtype, |dtype| dtype == DType::I64) {
            let size = self.scalar_size(x);
            self.body.integers.insert(value, size);
        }
        Tensor { value, ..x.clone() }
    }
}
