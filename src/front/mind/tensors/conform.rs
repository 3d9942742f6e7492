//! Matches values against types: infers the names of dimensions, and checks the rest now or at run time.

use super::emitter::{Emitter, Located};
use super::errors::counted;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::ty::{Form, Ty};
use crate::front::mind::values::value::{Callee, Kind, Tensor, Val, describe_kind, length_of};
use crate::ir::{DType, Size, Symbol, Symbolic};
use rustc_hash::FxHashMap;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Argument,
    /// A literal may fill a tensor.
    Annotation,
    /// The shapes have been checked by the caller.
    Trusted,
}

/// The sizes of placeholders, by symbol.
pub type Solution = FxHashMap<usize, Size>;

/// A size with placeholders, and what it must equal.
pub type Equation = (Size, Size);

impl<'a> Emitter<'a> {
    pub fn conform_one(&mut self, value: &Val<'a>, ty: &Ty<'a>, mode: Mode) -> Lowered<'a> {
        Ok(self.conform(&[(value, ty, self.span)], mode)?.0.remove(0))
    }

    /// The types share their placeholders.
    pub fn conform(
        &mut self,
        pairs: &[(&Val<'a>, &Ty<'a>, Span)],
        mode: Mode,
    ) -> Lowered<'a, (Vec<Val<'a>>, Solution)> {
        let mut equations = Vec::new();
        for &(value, ty, span) in pairs {
            self.at(span, |this| this.match_form(value, ty, mode, &mut equations))?;
        }
        let solution = self.solve(&equations, mode);
        let coerced =
            pairs.iter().map(|&(value, ty, span)| self.at(span, |this| this.coerce(value, ty, &solution, mode)));
        Ok((coerced.collect::<Result<_, _>>()?, solution))
    }

    /// Checks all but the extents, for which it adds equations.
    fn match_form(
        &mut self,
        value: &Val<'a>,
        ty: &Ty<'a>,
        mode: Mode,
        equations: &mut Vec<Equation>,
    ) -> Lowered<'a, ()> {
        self.spend(1);
        let group = value.as_group().map(|group| (&group.kind, &group.items[..]));
        match (&ty.form, value, group) {
            (Form::Any, ..) | (_, Val::Unknown, _) | (Form::AnyTensor, Val::Tensor(_), _) => Ok(()),
            (Form::Function(..), _, Some((Kind::Function(_), _))) => Ok(()),
            (Form::Struct(def), _, Some((Kind::Struct(own), _))) if def == own => Ok(()),
            (Form::Applied(def, fields), _, Some((Kind::Struct(own), items))) if def == own => {
                items.iter().zip(fields).try_for_each(|(item, field)| self.match_form(item, field, mode, equations))
            }
            (Form::Pointer(target), _, Some((Kind::Pointer(own), _))) if self.is_same_target(target, own) => Ok(()),
            (Form::Text, ..) if value.as_texts().is_some() => Ok(()),
            (Form::Enum(ty, _), Val::None, _) if ty.none().is_some() => Ok(()),
            (Form::Enum(ty, payloads), _, Some((Kind::Enum(own), items))) if *ty == own.ty => {
                let held = own.held.iter().zip(&items[1..]);
                let mut typed = held.filter_map(|(&variant, item)| Some((item, payloads.get(variant)?)));
                typed.try_for_each(|(item, payload)| self.match_form(item, payload, mode, equations))
            }
            (Form::Tuple(parts), _, Some((Kind::Tuple, items))) if parts.len() == items.len() => {
                items.iter().zip(parts).try_for_each(|(item, part)| self.match_form(item, part, mode, equations))
            }
            (Form::Array(element, length), _, Some((Kind::Array, items))) => {
                equations.extend(length.clone().map(|length| (length, length_of(items))));
                items.iter().try_for_each(|item| self.match_form(item, element, mode, equations))
            }
            (Form::Tensor(dtype, shape), Val::Tensor(x), _)
                if self.dtypes.unify(*dtype, x.dtype) || self.narrows(x, *dtype, mode) =>
            {
                if x.rank() != shape.len() && !fills(x, mode) {
                    return Err(self.mismatch(shape_code(x, mode, Code::RANK_MISMATCH), value, ty));
                }
                equations
                    .extend(shape.iter().zip(&x.shape).filter_map(|(size, own)| Some((size.clone()?, own.clone()))));
                Ok(())
            }
            _ => Err(self.mismatch(Code::TYPE_MISMATCH, value, ty)),
        }
    }

    fn is_same_target(&mut self, a: &Ty<'a>, b: &Ty<'a>) -> bool {
        match (&a.form, &b.form) {
            (Form::Tensor(a, _), Form::Tensor(b, _)) => self.dtypes.unify(*a, *b),
            (Form::Pointer(a), Form::Pointer(b)) => self.is_same_target(a, b),
            (a, b) => a == b,
        }
    }

    /// Whether an annotation makes `i32`s of the positions that `argmax` or `argmin` has found.
    fn narrows(&mut self, x: &Tensor, dtype: TypeVar, mode: Mode) -> bool {
        mode == Mode::Annotation
            && self.body.positions.contains(&x.value)
            && self.dtypes.settled(dtype) == Some(DType::I32)
    }

    fn mismatch(&mut self, code: Code, value: &Val<'a>, ty: &Ty<'a>) -> Stop<'a> {
        let message = format!("expected {}, found {}", self.describe_type(ty), self.describe(value));
        let error = match value {
            Val::Tensor(x) if code != Code::TYPE_MISMATCH => self.shape_error(code, message, &[x]),
            _ => self.error(code, message),
        };
        self.report(expected_here(error, ty.span))
    }

    fn describe_type(&mut self, ty: &Ty<'a>) -> String {
        let shown = |size: &Option<Size>| size.as_ref().map_or("?".to_owned(), Size::to_string);
        match &ty.form {
            Form::Any | Form::AnyTensor => "a tensor".to_owned(),
            Form::Tensor(dtype, shape) => self.describe_tensor(*dtype, &shape.iter().map(shown).collect::<Vec<_>>()),
            Form::Tuple(parts) => describe_kind(&Kind::Tuple, parts.len()),
            Form::Struct(def) | Form::Applied(def, _) => describe_kind(&Kind::Struct(*def), 0),
            Form::Enum(ty, _) => format!("`{}`", ty.name()),
            Form::Text => "a string".to_owned(),
            Form::Pointer(target) => format!("a pointer to {}", self.describe_type(target)),
            Form::Array(element, length) => format!("an array of {} of {}", shown(length), self.describe_type(element)),
            Form::Function(params, _) => format!("a function of {}", counted(params.len(), "argument")),
        }
    }

    /// Solves for names that stand alone, constants first, and then for one name at a time in the other equations.
    pub fn solve(&mut self, equations: &[Equation], mode: Mode) -> Solution {
        let mut solution = Solution::default();
        let mut open: Vec<_> = equations.iter().collect();
        open.sort_by_key(|(pattern, own)| (pattern.as_symbol().is_none(), own.constant().is_none()));
        loop {
            let before = solution.len();
            self.spend(open.len());
            open.retain(|(pattern, own)| {
                let pattern = self.partly_solved(pattern, &solution);
                let mut unknowns = pattern.symbols();
                unknowns.retain(|symbol| self.body.builder.facts.is_placeholder(symbol));
                let [unknown] = unknowns[..] else { return !unknowns.is_empty() };
                let Some(size) = pattern.solve(unknown, own) else { return true };
                let size = size.clamp_constant();
                if mode != Mode::Trusted && pattern.as_symbol().is_none() {
                    let text = format!(" is too short for the dimension `{pattern}`");
                    self.assert_ordered(&Size::ZERO, &size, &["an extent of ", &text], &[own]);
                }
                solution.insert(unknown.id, size);
                false
            });
            if open.is_empty() || solution.len() == before || self.fuel == 0 {
                return solution;
            }
        }
    }

    fn partly_solved(&self, size: &Size, solution: &Solution) -> Size {
        let replace =
            |symbol: &Symbol| Some(solution.get(&symbol.id).cloned().unwrap_or_else(|| symbol.clone().into()));
        size.substitute(replace).expect("every symbol has a replacement")
    }

    /// `None` when a placeholder is left.
    pub fn solved(&self, size: &Size, solution: &Solution) -> Option<Size> {
        Some(self.partly_solved(size, solution))
            .filter(|size| !size.symbols().iter().any(|symbol| self.body.builder.facts.is_placeholder(symbol)))
    }

    pub fn cannot_infer<T>(&mut self, size: &Size, declared: Span) -> Lowered<'a, T> {
        let error = self.error(Code::CANNOT_INFER, format!("cannot infer the dimension `{size}`"));
        Err(self.report(expected_here(error, declared).note("each name must be the only new one in some extent")))
    }

    fn coerce(&mut self, value: &Val<'a>, ty: &Ty<'a>, solution: &Solution, mode: Mode) -> Lowered<'a> {
        match (&ty.form, value) {
            (Form::Tensor(dtype, pattern), Val::Tensor(x)) if mode != Mode::Trusted => {
                let (x, mut shape) = (&self.cast(x, *dtype), Vec::new());
                for (axis, size) in pattern.iter().enumerate() {
                    let solved = size.as_ref().map_or(x.shape.get(axis).cloned(), |size| self.solved(size, solution));
                    let Some(solved) = solved else {
                        let open = size.clone().unwrap_or_else(|| self.placeholder("?"));
                        return self.cannot_infer(&open, ty.span);
                    };
                    shape.push(solved);
                }
                if x.rank() != shape.len() {
                    return Ok(Tensor { origin: ty.span, ..self.fill(x, &shape) }.into());
                }
                if let Some(checked) = self.with_shape(x, &shape) {
                    let origin = if mode == Mode::Annotation && x.literal { ty.span } else { checked.origin };
                    return Ok(Tensor { origin, literal: checked.literal && x.rank() == 0, ..checked }.into());
                }
                let solved = Ty { form: Form::Tensor(*dtype, shape.into_iter().map(Some).collect()), span: ty.span };
                Err(self.mismatch(shape_code(x, mode, Code::DIMENSION_MISMATCH), value, &solved))
            }
            (Form::Tuple(parts) | Form::Applied(_, parts), Val::Group(group)) => {
                let items = group.items.iter().zip(parts).map(|(item, part)| self.coerce(item, part, solution, mode));
                Ok(Val::group(group.kind.clone(), items.collect::<Result<_, _>>()?))
            }
            (Form::Enum(ty, payloads), _) if let Some(mut own) = self.as_variant_of(value, ty) => {
                for (&variant, payload) in own.payloads.iter_mut().filter(|_| !payloads.is_empty()) {
                    *payload = self.coerce(payload, &payloads[variant], solution, mode)?;
                }
                let says_more = |payload: &Ty<'a>| !payload.contains(&|form| *form == Form::Any);
                if !payloads.is_empty() && (own.declared.is_empty() || payloads.iter().all(says_more)) {
                    own.declared = payloads.iter().map(Ty::erased).collect();
                }
                Ok(own.into())
            }
            (Form::Array(element, length), Val::Group(group)) => {
                if length.as_ref().is_some_and(|length| self.solved(length, solution) != Some(length_of(&group.items)))
                {
                    return Err(self.mismatch(Code::DIMENSION_MISMATCH, value, ty));
                }
                let items = group.items.iter().map(|item| self.coerce(item, element, solution, mode));
                Ok(Val::group(Kind::Array, items.collect::<Result<_, _>>()?))
            }
            (Form::Function(..), Val::Group(group)) => {
                // One type is enough. More would pile up in a recursion, which could then never end.
                let function = if group.kind == Kind::Function(Callee::Typed) { &group.items[0] } else { value };
                Ok(Val::function(Callee::Typed, vec![function.clone(), Val::Type(Rc::new(ty.erased()))]))
            }
            _ => Ok(value.clone()),
        }
    }

    /// Whether a type has a `?`, or a name that only a value will fix.
    pub fn leaves_extents_open(&self, ty: &Ty<'a>) -> bool {
        let open = |size: &Option<_>| size.as_ref().is_none_or(|size| self.solved(size, &Default::default()).is_none());
        ty.contains(&|form| matches!(form, Form::Tensor(_, shape) if shape.iter().any(open)))
    }
}

fn fills(x: &Tensor, mode: Mode) -> bool {
    mode == Mode::Annotation && x.literal && x.rank() == 0
}

fn shape_code(x: &Tensor, mode: Mode, otherwise: Code) -> Code {
    if mode == Mode::Annotation && x.literal { Code::LITERAL_SHAPE } else { otherwise }
}

fn expected_here(error: Diagnostic, declared: Span) -> Diagnostic {
    if [Span::NONE, error.span].contains(&declared) { error } else { error.label(declared, "expected because of this") }
}
