//! Subscripts, and the elements of arrays.

use super::lowerer::Lowerer;
use crate::diagnostics::{Code, Span};
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::tensors::subscripts::{Change, Place, Written, write_part};
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Callee, Kind, Val, length_of};
use crate::ir::{Compare, Size, Symbolic};
use crate::syntax::ast::{Expr, ExprKind, Index, UnaryOp};

/// Gives the new value of a part from its old one.
type Rewrite<'r, 'a> = &'r mut dyn FnMut(&mut Lowerer<'a>, &Val<'a>) -> Lowered<'a>;

impl<'a> Lowerer<'a> {
    pub fn index_expr(&mut self, base: &'a Expr, indices: &'a [Index]) -> Lowered<'a> {
        let value = self.expr(base)?;
        if value.as_function().is_some() {
            return self.with_dtype(value, indices);
        }
        let subscripts = self.subscripts(indices)?;
        if let (ExprKind::Field(_, field), Val::Tensor(list), [Written::At(place, _)]) =
            (&base.kind, &value, &subscripts[..])
            && let Some(shape) = list.known.as_ref().filter(|_| field.name == "shape")
            && let Some(axis) = match place {
                Place::FromStart(axis) => axis.constant(),
                Place::FromEnd(back) => Some(-back),
            }
        {
            let axis = self.axis(axis, shape.len())?;
            return Ok(self.size_value(&shape[axis]).into());
        }
        self.select(&value, &subscripts)
    }

    /// The reference compiler's `f[f32]`, and its `f[f32, shape]` for `f[f32](shape)`.
    fn with_dtype(&mut self, function: Val<'a>, indices: &'a [Index]) -> Lowered<'a> {
        let mut args = Vec::new();
        for index in indices {
            let Index::At(expr) = index else {
                return self.expected("a tensor, or an array with one index", &function);
            };
            args.push(Arg::positional(self.expr(expr)?, expr.span));
        }
        if !matches!(args.first(), Some(Arg { value: Val::Type(_), .. })) {
            return self.expected("a tensor, or an array with one index", &function);
        }
        let typed = Val::function(Callee::WithDtype, vec![function, args.remove(0).value]);
        if args.is_empty() { Ok(typed) } else { self.call(&typed, args) }
    }

    pub fn subscripts(&mut self, indices: &'a [Index]) -> Lowered<'a, Vec<Written>> {
        indices.iter().map(|index| self.subscript(index)).collect()
    }

    fn subscript(&mut self, index: &'a Index) -> Lowered<'a, Written> {
        Ok(match index {
            Index::Rest => Written::Rest,
            Index::At(expr) => match self.expr(expr)? {
                Val::None => Written::NewAxis,
                Val::Tensor(indices) if indices.rank() > 0 => {
                    let from_end = indices.literal && has_negative_literal(expr);
                    Written::Picks(indices, from_end)
                }
                value => Written::At(self.place_of(expr, &value)?, expr.span),
            },
            Index::Slice { start, end, step } => {
                let mut bound = |expr: &'a Option<Box<Expr>>| {
                    expr.as_deref()
                        .map(|expr| self.expr(expr).and_then(|value| self.place_of(expr, &value)))
                        .transpose()
                };
                let (start, end) = (bound(start)?, bound(end)?);
                let step = bound(step)?.map(|step| match step {
                    Place::FromStart(step) => step,
                    Place::FromEnd(back) => Size::Const(-back),
                });
                Written::Range { start, end, step }
            }
        })
    }

    fn place_of(&mut self, expr: &'a Expr, value: &Val<'a>) -> Lowered<'a, Place> {
        let size = self.at(expr.span, |this| this.as_size(value))?;
        Ok(match size.constant().and_then(i64::checked_neg) {
            Some(back @ 1..) if has_negative_literal(expr) => Place::FromEnd(back),
            _ => Place::FromStart(size),
        })
    }

    pub fn select(&mut self, value: &Val<'a>, subscripts: &[Written]) -> Lowered<'a> {
        match (value, subscripts) {
            (_, []) => Ok(value.clone()),
            (Val::Tensor(x), _) => self.read_part(x, subscripts).map(Val::Tensor),
            (Val::Group(tuple), [Written::At(place, _), rest @ ..]) if tuple.kind == Kind::Tuple => {
                let position = self.position(place, &length_of(&tuple.items))?;
                let position = self.constant_size(&position, "an index into a tuple")?;
                match usize::try_from(position).ok().and_then(|position| tuple.items.get(position)) {
                    Some(item) => self.select(item, rest),
                    None => {
                        let message = format!("index {position} is out of bounds for a tuple of {}", tuple.items.len());
                        self.fail(Code::OUT_OF_BOUNDS, message)
                    }
                }
            }
            (Val::Group(array), [Written::At(place, span), rest @ ..]) if array.kind == Kind::Array => {
                let position = &self.position(place, &length_of(&array.items))?;
                let element = match self.array_position(&array.items, position, *span)? {
                    Some(position) => array.items[position].clone(),
                    None => (1..array.items.len()).try_fold(array.items[0].clone(), |other, candidate| {
                        self.pick_if_at(position, candidate, &array.items[candidate], &other)
                    })?,
                };
                self.select(&element, rest)
            }
            _ => self.expected("a tensor, or an array with one index", value),
        }
    }

    /// `value` with a part replaced by what `rewrite` makes of it.
    pub fn update(
        &mut self,
        value: &Val<'a>,
        subscripts: &[Written],
        change: Change,
        rewrite: Rewrite<'_, 'a>,
    ) -> Lowered<'a> {
        match (value, subscripts) {
            (_, []) => rewrite(self, value),
            (Val::Tensor(x), _) => write_part(self, x, subscripts, change, rewrite).map(Val::Tensor),
            (Val::Group(array), [at @ Written::At(place, span), rest @ ..]) if array.kind == Kind::Array => {
                let old = self.select(value, std::slice::from_ref(at))?;
                let new = self.update(&old, rest, change, rewrite)?;
                let new = self.match_exactly(&new, &old)?;
                let mut items = array.items.clone();
                let position = &self.position(place, &length_of(&items))?;
                match self.array_position(&items, position, *span)? {
                    Some(position) => items[position] = new,
                    None => {
                        for (candidate, item) in items.iter_mut().enumerate() {
                            *item = self.pick_if_at(position, candidate, &new, item)?;
                        }
                    }
                }
                self.bounded(Val::group(Kind::Array, items))
            }
            _ => self.expected("a tensor, or an array with one index", value),
        }
    }

    /// `None` when it is known only at run time.
    fn array_position(&mut self, items: &[Val<'a>], position: &Size, span: Span) -> Lowered<'a, Option<usize>> {
        let length = length_of(items);
        self.check_position(position, &length, span)?;
        let text = ["index ", " is out of bounds for an array of ", ""];
        self.assert_ordered(&Size::ZERO, position, &text, &[position, &length]);
        self.assert_ordered(position, &length.minus(&Size::ONE), &text, &[position, &length]);
        Ok(position
            .constant()
            .and_then(|position| usize::try_from(position).ok())
            .filter(|&position| position < items.len()))
    }

    fn pick_if_at(&mut self, position: &Size, candidate: usize, chosen: &Val<'a>, other: &Val<'a>) -> Lowered<'a> {
        let (position, candidate) = (self.size_value(position), self.size_value(&Size::Const(candidate as i64)));
        let there = self.comparison(Compare::Eq, "==", &position, &candidate)?;
        self.branch(&there, |_| Ok(chosen.clone()), |_| Ok(other.clone()))
    }
}

/// Whether it is `-1` or the like, or a list with one.
fn has_negative_literal(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Unary(UnaryOp::Neg, operand) => matches!(operand.kind, ExprKind::Int(_)),
        ExprKind::List(parts) => parts.iter().any(has_negative_literal),
        _ => false,
    }
}
