//! Matches the parts of two values that must be alike.

use super::emitter::Emitter;
use crate::diagnostics::Code;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Symbolic, show_shape};
use std::rc::Rc;

impl<'a> Emitter<'a> {
    /// Requires a value to have the type of another in every detail, as the elements of an array must.
    pub fn match_exactly(&mut self, value: &Val<'a>, like: &Val<'a>) -> Lowered<'a> {
        if value.has_unknown() || like.has_unknown() {
            return Err(Stop::Failed);
        }
        let mut leaves = Vec::new();
        for (model, x) in self.zip(like, value, false)? {
            let Some(checked) = self.with_shape(&x, &model.shape) else {
                let (expected, found) = (show_shape(&model.shape), show_shape(&x.shape));
                let message = format!("expected the shape {expected}, found {found}");
                return self.fail_shapes(Code::DIMENSION_MISMATCH, message, &[&model, &x]);
            };
            leaves.push(checked);
        }
        Ok(value.with_leaves(&mut leaves.into_iter()))
    }

    /// Pairs the leaves of two values of the same structure, element types and ranks.
    /// `at_run_time` says that a condition picks between the two.
    pub fn zip(&mut self, a: &Val<'a>, b: &Val<'a>, at_run_time: bool) -> Lowered<'a, Vec<(Tensor, Tensor)>> {
        self.spend(1);
        match (a, b, a.as_data().zip(b.as_data())) {
            (Val::Unknown, ..) | (_, Val::Unknown, _) => Err(Stop::Failed),
            (Val::Tensor(x), Val::Tensor(y), _) if self.dtypes.unify(x.dtype, y.dtype) => {
                if x.rank() == y.rank() {
                    return Ok(vec![(x.clone(), y.clone())]);
                }
                let message = format!("expected {}, found {}", self.describe(a), self.describe(b));
                self.fail_shapes(Code::RANK_MISMATCH, message, &[x, y])
            }
            (.., Some((x, y))) if x.kind == y.kind && x.items.len() == y.items.len() => {
                let pairs = x.items.iter().zip(&y.items).map(|(a, b)| self.zip(a, b, at_run_time));
                Ok(pairs.collect::<Result<Vec<_>, _>>()?.concat())
            }
            _ if same_constant(a, b) == Some(true) || (same_constant(a, b).is_some() && !at_run_time) => Ok(Vec::new()),
            _ if same_constant(a, b).is_some() => {
                let message = format!("{} cannot be picked at run time", self.describe(a));
                self.fail_with_hint(
                    Code::UNSUPPORTED,
                    message,
                    "it is resolved at compile time: use it inside each branch",
                )
            }
            _ => {
                let expected = self.describe(a);
                self.expected(&expected, b)
            }
        }
    }
}

/// For two functions, strings or types: whether they are the same one.
fn same_constant<'a>(a: &Val<'a>, b: &Val<'a>) -> Option<bool> {
    match (a, b) {
        (Val::None, Val::None) => Some(true),
        (Val::Text(a), Val::Text(b)) => Some(a == b),
        (Val::Type(a), Val::Type(b)) => Some(a.form == b.form),
        (Val::Group(x), Val::Group(y)) => {
            let ((f, f_items), (g, g_items)) = a.as_function().zip(b.as_function())?;
            let same_items = || f_items.iter().zip(g_items).all(|(a, b)| same_constant(a, b) == Some(true));
            Some(Rc::ptr_eq(x, y) || (f == g && same_items()))
        }
        _ => None,
    }
}
