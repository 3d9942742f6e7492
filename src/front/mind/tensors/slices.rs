//! Reading and replacing the parts of tensors.

use super::emitter::{Emitter, Located};
use crate::diagnostics::{Code, Span};
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Op, Size, Symbolic, Value};
use std::rc::Rc;

pub enum Subscript {
    At(Size, Span),
    Range { start: Option<Size>, end: Option<Size>, step: Option<Size> },
}

impl Subscript {
    pub const ALL: Subscript = Subscript::Range { start: None, end: None, step: None };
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
    may_lie_outside: bool,
}

impl<'a> Emitter<'a> {
    /// `x[position]`.
    pub fn row(&mut self, x: &Tensor, position: &Size) -> Lowered<'a, Tensor> {
        self.slice(x, &[Subscript::At(position.clone(), self.span)])
    }

    pub fn slice(&mut self, x: &Tensor, subscripts: &[Subscript]) -> Lowered<'a, Tensor> {
        let window = self.window(x, subscripts)?;
        Ok(Tensor { known: known_part(x, subscripts), ..self.read_window(x, &window) })
    }

    fn read_window(&mut self, x: &Tensor, window: &Window) -> Tensor {
        if window.axes.is_empty() {
            return x.clone();
        }
        let sizes: Vec<_> = window.axes.iter().map(|&axis| window.shape[axis].clone()).collect();
        let (sizes, args) = self.extents(&sizes, &[&[x.value], &window.bounds[..]].concat());
        let part = self.emit(Op::Slice { axes: window.axes.clone(), sizes }, &args, x.dtype, &window.shape);
        self.body.builder.facts.proven.extend((!window.may_lie_outside).then_some(part.value));
        self.squeeze(&part, window.dropped.clone())
    }

    fn window(&mut self, x: &Tensor, subscripts: &[Subscript]) -> Lowered<'a, Window> {
        let mut window = Window { shape: x.shape.clone(), ..Window::default() };
        for (axis, (subscript, extent)) in subscripts.iter().zip(&x.shape).enumerate() {
            let (start, step, size) = match subscript {
                Subscript::Range { start: None, end: None, step: None } => continue,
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
            let reach = start.plus(&size.minus(&Size::ONE).times(step)).plus(&Size::ONE);
            let margins = [start, &step.minus(&Size::ONE), &size, &extent.minus(start), &extent.minus(&reach)];
            window.may_lie_outside |= !margins.into_iter().all(Size::is_nonnegative);
            window.axes.push(axis);
            window.bounds.extend([start, step].map(|bound| self.materialize(bound)));
            window.shape[axis] = size;
        }
        Ok(window)
    }

    pub fn check_position(&mut self, position: &Size, extent: &Size, span: Span) -> Lowered<'a, ()> {
        let outside = Size::ZERO.exceeds(position) || position.minus(extent).is_nonnegative();
        self.at(span, |this| {
            this.refuse_if(outside, || format!("index {position} is out of bounds for an extent of {extent}"))
        })
    }

    /// A condition may guard against the very error, so code under one is left to the check at run time.
    pub fn refuse_if(&mut self, wrong: bool, message: impl FnOnce() -> String) -> Lowered<'a, ()> {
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

/// `x` with a part replaced. Without `reads`, `rewrite` does not look at the old part.
pub fn update_slice<'a, L: Located<'a>>(
    this: &mut L,
    x: &Tensor,
    subscripts: &[Subscript],
    reads: bool,
    rewrite: impl FnOnce(&mut L, &Val<'a>) -> Lowered<'a>,
) -> Lowered<'a, Tensor> {
    let e = this.emitter();
    let window = e.window(x, subscripts)?;
    let old = if reads { e.read_window(x, &window).into() } else { Val::Unknown };
    let new = rewrite(this, &old)?;
    let e = this.emitter();
    let new = e.as_tensor(&new)?;
    e.same_dtype(x, &new, "=")?;
    let kept = (0..x.rank()).filter(|axis| !window.dropped.contains(axis));
    let new = e.built(|e| e.broadcast_to(&new, &kept.map(|axis| window.shape[axis].clone()).collect::<Vec<_>>()))?;
    if window.axes.is_empty() {
        return Ok(new);
    }
    let new = e.unsqueeze(&new, window.dropped);
    let args = [&[x.value, new.value], &window.bounds[..]].concat();
    let updated = e.emit(Op::UpdateSlice { axes: window.axes }, &args, x.dtype, &x.shape);
    e.body.builder.facts.proven.extend((!window.may_lie_outside).then_some(updated.value));
    Ok(Tensor { origin: x.origin, ..updated })
}
