//! Matches values against types: infers the names of dimensions, and checks the rest now or at run time.

use super::lowerer::{Lowered, Lowerer, Stop, counted, describe_kind};
use super::sizes::{Size, Symbol, show_shape};
use super::types::{Form, Ty, length_of};
use super::value::{Callee, Kind, Tensor, Val};
use crate::diagnostics::{Code, Diagnostic, Span};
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

impl<'a> Lowerer<'a> {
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
            (Form::Tuple(parts), _, Some((Kind::Tuple, items))) if parts.len() == items.len() => {
                items.iter().zip(parts).try_for_each(|(item, part)| self.match_form(item, part, mode, equations))
            }
            (Form::Array(element, length), _, Some((Kind::Array, items))) => {
                equations.extend(length.clone().map(|length| (length, length_of(items))));
                items.iter().try_for_each(|item| self.match_form(item, element, mode, equations))
            }
            (Form::Tensor(dtype, shape), Val::Tensor(x), _) if self.dtypes.unify(*dtype, x.dtype) => {
                if mode != Mode::Trusted
                    && shape.iter().flatten().any(|size| self.solved(size, &Solution::default()).is_none())
                {
                    self.touch(x);
                }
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
            Form::Struct(def) => describe_kind(&Kind::Struct(*def), 0),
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
                unknowns.retain(|symbol| self.is_placeholder(symbol));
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

    pub fn is_placeholder(&self, symbol: &Symbol) -> bool {
        self.symbols[symbol.id].is_none()
    }

    fn partly_solved(&self, size: &Size, solution: &Solution) -> Size {
        let replace =
            |symbol: &Symbol| Some(solution.get(&symbol.id).cloned().unwrap_or_else(|| symbol.clone().into()));
        size.substitute(replace).expect("every symbol has a replacement")
    }

    /// `None` when a placeholder is left.
    pub fn solved(&self, size: &Size, solution: &Solution) -> Option<Size> {
        Some(self.partly_solved(size, solution))
            .filter(|size| !size.symbols().iter().any(|symbol| self.is_placeholder(symbol)))
    }

    pub fn cannot_infer<T>(&mut self, size: &Size, declared: Span) -> Lowered<'a, T> {
        let error = self.error(Code::CANNOT_INFER, format!("cannot infer the dimension `{size}`"));
        Err(self.report(expected_here(error, declared).note("each name must be the only new one in some extent")))
    }

    fn coerce(&mut self, value: &Val<'a>, ty: &Ty<'a>, solution: &Solution, mode: Mode) -> Lowered<'a> {
        match (&ty.form, value) {
            (Form::Tensor(dtype, pattern), Val::Tensor(x)) if mode != Mode::Trusted => {
                let mut shape = Vec::new();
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
            (Form::Tuple(parts), Val::Group(group)) => {
                let items = group.items.iter().zip(parts).map(|(item, part)| self.coerce(item, part, solution, mode));
                items.collect::<Result<_, _>>().map(Val::tuple)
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

    /// `x`, checked at run time where need be. `None` when it cannot have that shape.
    pub fn with_shape(&mut self, x: &Tensor, shape: &[Size]) -> Option<Tensor> {
        if x.shape == shape {
            return Some(x.clone());
        }
        let best = common_shape(shape, &x.shape)?;
        let checked = self.check_shape(x, shape);
        Some(self.sharpen(Tensor { shape: best, ..checked }))
    }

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

/// What is best known of two shapes that must be equal. `None` when they cannot be.
pub fn common_shape(a: &[Size], b: &[Size]) -> Option<Vec<Size>> {
    a.iter().zip(b).map(|(a, b)| common_size(a, b)).collect::<Option<_>>().filter(|_| a.len() == b.len())
}

pub fn common_size(a: &Size, b: &Size) -> Option<Size> {
    (!a.contradicts(b)).then(|| if b.constant().is_some() { b.clone() } else { a.clone() })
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
