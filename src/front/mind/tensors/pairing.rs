//! Matches the parts of two values that must be alike.

use super::emitter::Emitter;
use crate::diagnostics::Code;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Symbolic, show_shape};
use std::rc::Rc;

impl<'a> Emitter<'a> {
    /// Requires what [`Emitter::match_exactly`] does, and the same variants too, as a tangent must have.
    pub fn match_tangent(&mut self, value: &Val<'a>, like: &Val<'a>) -> Lowered<'a> {
        let value = self.with_variants_of(value, like)?;
        if !like.contains(&Val::is_tagged) {
            return self.match_exactly(&value, like);
        }
        self.zip(like, &value, false)?;
        let numbers = self.match_exactly(&value.without_tags(), &like.without_tags())?;
        Ok(value.with_numbers(numbers.leaves()))
    }

    /// Requires a value to have the type of another in every detail, as the elements of an array must.
    /// The payloads of enums may differ in their extents.
    pub fn match_exactly(&mut self, value: &Val<'a>, like: &Val<'a>) -> Lowered<'a> {
        if value.has_unknown() || like.has_unknown() {
            return Err(Stop::Failed);
        }
        if like.contains(&Val::is_tagged) || value.contains(&Val::is_tagged) {
            self.zip(like, value, false)?;
            let Some((own, model)) = value.as_data().zip(like.as_data()).filter(|(own, _)| !own.kind.has_tag()) else {
                return Ok(value.clone());
            };
            let items = own.items.iter().zip(&model.items).map(|(item, like)| self.match_exactly(item, like));
            return Ok(Val::group(own.kind.clone(), items.collect::<Result<_, _>>()?));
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
    /// `at_run_time` says that a condition picks between the two. Of enums, only what both hold is paired.
    pub fn zip(&mut self, a: &Val<'a>, b: &Val<'a>, at_run_time: bool) -> Lowered<'a, Vec<(Tensor, Tensor)>> {
        self.spend(1);
        if let Some(pairs) = self.zip_tagged(a, b, at_run_time) {
            return pairs;
        }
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

    fn zip_tagged(
        &mut self,
        a: &Val<'a>,
        b: &Val<'a>,
        at_run_time: bool,
    ) -> Option<Lowered<'a, Vec<(Tensor, Tensor)>>> {
        let parts: Vec<(Val<'a>, Val<'a>)> = match (a.as_enum(), b.as_enum()) {
            (Some(x), Some(y)) if x.ty == y.ty => {
                let both = |(variant, own)| Some((own, y.payloads.get(&variant)?.clone()));
                let payloads = x.payloads.into_iter().filter_map(both);
                [(x.tag.into(), y.tag.clone().into())].into_iter().chain(payloads).collect()
            }
            (Some(x), None) | (None, Some(x)) if matches!(a, Val::None) || matches!(b, Val::None) => {
                x.ty.none().map(|_| Vec::new())?
            }
            _ => {
                let ((_, x), (_, y)) = a.as_texts().zip(b.as_texts())?;
                x.zip(y).map(|(x, y)| (x.clone().into(), y.clone().into())).into_iter().collect()
            }
        };
        let pairs = parts.iter().map(|(a, b)| self.zip(a, b, at_run_time));
        Some(pairs.collect::<Result<Vec<_>, _>>().map(|pairs| pairs.concat()))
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
