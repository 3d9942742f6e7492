//! Reading and replacing the parts of tensors and arrays.

use super::lowerer::{Lowered, Lowerer, counted};
use super::sizes::{Size, show_shape};
use super::types::length_of;
use super::value::{Kind, Tensor, Val};
use crate::diagnostics::{Code, Span};
use crate::ir::{Compare, Op, Value};
use crate::syntax::ast::{Expr, ExprKind, Index};
use std::rc::Rc;

pub enum Subscript {
    At(Size, Span),
    Range {
        start: Option<Size>,
        end: Option<Size>,
        step: Option<Size>,
    },
    /// A tensor of positions.
    Gather(Tensor),
}

impl Subscript {
    pub const ALL: Subscript = Subscript::Range { start: None, end: None, step: None };

    pub fn is_position(&self) -> bool {
        matches!(self, Subscript::At(..))
    }
}

/// A part of a tensor, as `slice` and `update_slice` take it.
#[derive(Default)]
struct Window {
    axes: Vec<usize>,
    /// A start and a step for each of `axes`.
    bounds: Vec<Value>,
    /// With 1 on the `dropped` axes.
    shape: Vec<Size>,
    dropped: Vec<usize>,
}

/// Gives the new value of a part from its old one.
type Rewrite<'r, 'a> = &'r mut dyn FnMut(&mut Lowerer<'a>, &Val<'a>) -> Lowered<'a>;

impl<'a> Lowerer<'a> {
    pub fn index_expr(&mut self, base: &'a Expr, indices: &'a [Index]) -> Lowered<'a> {
        let value = self.expr(base)?;
        let subscripts = self.subscripts(indices)?;
        if let (ExprKind::Field(_, field), Val::Tensor(list), [Subscript::At(Size::Const(axis), _)]) =
            (&base.kind, &value, &subscripts[..])
            && let Some(shape) = list.known.as_ref().filter(|_| field.name == "shape")
        {
            let axis = self.axis(*axis, shape.len())?;
            self.touch(list);
            return Ok(self.size_value(&shape[axis]).into());
        }
        self.select(&value, &subscripts)
    }

    pub fn subscripts(&mut self, indices: &'a [Index]) -> Lowered<'a, Vec<Subscript>> {
        indices.iter().map(|index| self.subscript(index)).collect()
    }

    fn subscript(&mut self, index: &'a Index) -> Lowered<'a, Subscript> {
        match index {
            Index::At(expr) => match self.expr(expr)? {
                Val::Tensor(positions) if positions.rank() > 0 => Ok(Subscript::Gather(positions)),
                value => Ok(Subscript::At(self.at(expr.span, |this| this.as_size(&value))?, expr.span)),
            },
            Index::Slice { start, end, step } => {
                let mut bound =
                    |expr: &'a Option<Box<Expr>>| expr.as_deref().map(|expr| self.size_expr(expr)).transpose();
                Ok(Subscript::Range { start: bound(start)?, end: bound(end)?, step: bound(step)? })
            }
        }
    }

    fn size_expr(&mut self, expr: &'a Expr) -> Lowered<'a, Size> {
        let value = self.expr(expr)?;
        self.at(expr.span, |this| this.as_size(&value))
    }

    pub fn select(&mut self, value: &Val<'a>, subscripts: &[Subscript]) -> Lowered<'a> {
        match (value, subscripts) {
            (_, []) => Ok(value.clone()),
            (Val::Tensor(x), _) => self.slice(x, subscripts).map(Val::Tensor),
            (Val::Group(array), [Subscript::At(position, span), rest @ ..]) if array.kind == Kind::Array => {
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

    /// `value` with a part replaced. Without `reads`, `rewrite` does not look at the old part.
    pub fn update(
        &mut self,
        value: &Val<'a>,
        subscripts: &[Subscript],
        reads: bool,
        rewrite: Rewrite<'_, 'a>,
    ) -> Lowered<'a> {
        match (value, subscripts) {
            (_, []) => rewrite(self, value),
            (Val::Tensor(x), _) => self.update_slice(x, subscripts, reads, rewrite).map(Val::Tensor),
            (Val::Group(array), [at @ Subscript::At(position, span), rest @ ..]) if array.kind == Kind::Array => {
                let old = self.select(value, std::slice::from_ref(at))?;
                let new = self.update(&old, rest, reads, rewrite)?;
                let new = self.match_exactly(&new, &old)?;
                let mut items = array.items.clone();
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

    /// `x[position]`.
    pub fn row(&mut self, x: &Tensor, position: &Size) -> Lowered<'a, Tensor> {
        self.slice(x, &[Subscript::At(position.clone(), self.span)])
    }

    pub fn slice(&mut self, x: &Tensor, subscripts: &[Subscript]) -> Lowered<'a, Tensor> {
        let window = self.window(x, subscripts)?;
        let part = Tensor { known: known_part(x, subscripts), ..self.read_window(x, &window) };
        let mut gathers = subscripts.iter().enumerate().filter_map(|(axis, subscript)| match subscript {
            Subscript::Gather(positions) => Some((axis, positions)),
            _ => None,
        });
        match (gathers.next(), gathers.next()) {
            (None, _) => Ok(part),
            (Some((axis, positions)), None) => {
                self.gather(&part, positions, axis - window.dropped.iter().filter(|&&dropped| dropped < axis).count())
            }
            _ => self.fail_with_hint(
                Code::UNSUPPORTED,
                "several tensors as indices are not supported",
                "use `take_along_axis`",
            ),
        }
    }

    fn read_window(&mut self, x: &Tensor, window: &Window) -> Tensor {
        if window.axes.is_empty() {
            return x.clone();
        }
        let sizes: Vec<_> = window.axes.iter().map(|&axis| window.shape[axis].clone()).collect();
        let (sizes, args) = self.extents(&sizes, &[&[x.value], &window.bounds[..]].concat());
        let part = self.emit(Op::Slice { axes: window.axes.clone(), sizes }, &args, x.dtype, &window.shape);
        self.squeeze(&part, window.dropped.clone())
    }

    fn update_slice(
        &mut self,
        x: &Tensor,
        subscripts: &[Subscript],
        reads: bool,
        rewrite: Rewrite<'_, 'a>,
    ) -> Lowered<'a, Tensor> {
        if subscripts.iter().any(|subscript| matches!(subscript, Subscript::Gather(_))) {
            return self.fail(Code::UNSUPPORTED, "assignment through a tensor of indices is not supported");
        }
        let window = self.window(x, subscripts)?;
        let old = if reads { self.read_window(x, &window).into() } else { Val::Unknown };
        let new = rewrite(self, &old).and_then(|new| self.as_tensor(&new))?;
        self.same_dtype(x, &new, "=")?;
        let kept = (0..x.rank()).filter(|axis| !window.dropped.contains(axis));
        let new = self.broadcast_to(&new, &kept.map(|axis| window.shape[axis].clone()).collect::<Vec<_>>())?;
        if window.axes.is_empty() {
            return Ok(new);
        }
        let new = self.unsqueeze(&new, window.dropped);
        let args = [&[x.value, new.value], &window.bounds[..]].concat();
        Ok(Tensor { origin: x.origin, ..self.emit(Op::UpdateSlice { axes: window.axes }, &args, x.dtype, &x.shape) })
    }

    fn window(&mut self, x: &Tensor, subscripts: &[Subscript]) -> Lowered<'a, Window> {
        if subscripts.len() > x.rank() {
            let message =
                format!("{} given for the shape {}", counted(subscripts.len(), "subscript"), show_shape(&x.shape));
            return self.fail_shapes(Code::RANK_MISMATCH, message, &[x]);
        }
        let mut window = Window { shape: x.shape.clone(), ..Window::default() };
        for (axis, (subscript, extent)) in subscripts.iter().zip(&x.shape).enumerate() {
            let (start, step, size) = match subscript {
                Subscript::Gather(_) | Subscript::Range { start: None, end: None, step: None } => continue,
                Subscript::At(position, span) => {
                    self.check_position(position, extent, *span)?;
                    window.dropped.push(axis);
                    (position, &Size::ONE, Size::ONE)
                }
                Subscript::Range { start, end, step } => {
                    let (start, step) = (start.as_ref().unwrap_or(&Size::ZERO), step.as_ref().unwrap_or(&Size::ONE));
                    (start, step, self.range_length(start, end.as_ref().unwrap_or(extent), step, extent)?)
                }
            };
            window.axes.push(axis);
            window.bounds.extend([start, step].map(|bound| self.materialize(bound)));
            window.shape[axis] = size;
        }
        Ok(window)
    }

    fn check_position(&mut self, position: &Size, extent: &Size, span: Span) -> Lowered<'a, ()> {
        let outside = Size::ZERO.exceeds(position) || position.minus(extent).is_nonnegative();
        self.at(span, |this| {
            this.refuse_if(outside, || format!("index {position} is out of bounds for an extent of {extent}"))
        })
    }

    /// A condition may guard against the very error, so code under one is left to the check at run time.
    fn refuse_if(&mut self, wrong: bool, message: impl FnOnce() -> String) -> Lowered<'a, ()> {
        if wrong && !self.body.is_conditional() { self.fail(Code::OUT_OF_BOUNDS, message()) } else { Ok(()) }
    }

    /// Also checks the bounds that `slice` cannot, because it is given only a start and a length.
    fn range_length(&mut self, start: &Size, end: &Size, step: &Size, extent: &Size) -> Lowered<'a, Size> {
        self.refuse_if(Size::ONE.exceeds(step), || format!("the step of a slice must be positive, but it is {step}"))?;
        for bound in [start, end] {
            let outside = Size::ZERO.exceeds(bound) || bound.exceeds(extent);
            self.refuse_if(outside, || format!("the bound {bound} is out of bounds for an extent of {extent}"))?;
        }
        let span = end.minus(start);
        let never_backwards =
            span.is_nonnegative() || (span.constant().is_none() && (*start == Size::ZERO || end == extent));
        if !never_backwards || *step != Size::ONE {
            let text = ["the bound ", " is out of bounds for an extent of ", ""];
            self.assert_ordered(&Size::ZERO, end, &text, &[end, extent]);
            self.assert_ordered(end, extent, &text, &[end, extent]);
        }
        Ok(if never_backwards { span } else { span.at_least_zero() }.ceil_div(step).clamp_constant())
    }
}

/// The known elements of a part of a list, such as `x.shape[1:]`.
fn known_part(x: &Tensor, subscripts: &[Subscript]) -> Option<Rc<[Size]>> {
    let known = x.known.as_ref().filter(|_| x.rank() == 1)?;
    let position = |size: &Size| usize::try_from(size.constant()?).ok();
    let range = match subscripts {
        [Subscript::At(at, _)] => position(at)?..position(at)?.checked_add(1)?,
        [Subscript::Range { start, end, step: None }] => {
            start.as_ref().map_or(Some(0), position)?..end.as_ref().map_or(Some(known.len()), position)?
        }
        _ => return None,
    };
    known.get(range).map(Into::into)
}
