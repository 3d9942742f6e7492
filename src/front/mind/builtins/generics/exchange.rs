//! Values on their way to the other language, and back.

use crate::diagnostics::{Code, Span};
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::conform::Mode;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::tensors::tags::Filling;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::ty::{Form, Ty};
use crate::front::mind::values::value::{Callee, Kind, Val};
use crate::ir::generic::{Argument, ArgumentKind, Layout};
use crate::ir::{DType, Size, Symbolic, Type, Value};
use crate::syntax::ast::{Ident, TypeKind};
use rustc_hash::FxHashMap;

/// The arguments of a call and all their parts, by number.
#[derive(Default)]
pub struct Exchange<'a> {
    pub values: Vec<(Val<'a>, Span)>,
    /// What a literal becomes if its parameter takes any type: the first of these that is of its kind.
    preferred: Vec<DType>,
    /// Of the functions that have been asked.
    pub results: FxHashMap<usize, Argument>,
}

impl<'a> Exchange<'a> {
    /// The other language needs types now, so literals take theirs from the rest of the call, not from later uses.
    pub fn for_call(e: &mut Emitter<'a>, args: &[Arg<'a>]) -> Exchange<'a> {
        let tensors = Vec::from_iter(args.iter().flat_map(|arg| arg.value.all_tensors()));
        let mut floats = Vec::from_iter(tensors.iter().map(|x| (e.dtypes.settled(x.dtype), e.dtypes.resolve(x.dtype))));
        floats.retain(|(_, dtype)| dtype.is_float());
        floats.sort_by_key(|&(settled, dtype)| settled.is_none().then_some(dtype != DType::F32));
        let declared = args.iter().flat_map(|arg| declared_dtypes(&arg.value));
        Exchange { preferred: declared.chain(floats.first().map(|(_, dtype)| *dtype)).collect(), ..Exchange::default() }
    }

    pub fn describe(&mut self, e: &mut Emitter<'a>, value: &Val<'a>, span: Span) -> Lowered<'a, Argument> {
        e.spend(1);
        let id = self.values.len();
        self.values.push((value.clone(), span));
        let kind = match (value, value.as_data()) {
            (Val::Tensor(x), _) => {
                let is_index = x.rank() == 0 && e.dtypes.settled(x.dtype) == Some(DType::I64);
                let is_exact = |known: &&[Size]| {
                    e.dtypes.settled(x.dtype) == Some(DType::I64) || known.iter().all(|size| size.constant().is_some())
                };
                let known = x.known.as_deref().filter(|_| x.rank() <= 1).filter(is_exact).map(<[Size]>::to_vec);
                let integers = if is_index { Some(vec![e.scalar_size(x)]) } else { known };
                ArgumentKind::Tensor { dtypes: self.dtypes(e, x.dtype), shape: x.shape.clone(), integers }
            }
            (_, Some(group)) => ArgumentKind::Group(
                group.items.iter().map(|item| self.describe(e, item, span)).collect::<Result<_, _>>()?,
            ),
            (Val::Group(_), _) => ArgumentKind::Function(None),
            (Val::Type(ty), _)
                if let Form::Tensor(dtype, shape) = &ty.form
                    && shape.iter().all(Option::is_some) =>
            {
                ArgumentKind::Type(settle(e, *dtype), shape.iter().flatten().cloned().collect())
            }
            (Val::None, _) => {
                let help = "give it one first, as in `let start: Option<f32> = None`";
                return e.fail_with_hint(Code::CANNOT_INFER, "this `None` has no type that Mim could use", help);
            }
            _ => return e.expected("a tensor, a group of them, a function or a type", value),
        };
        Ok(Argument { id, kind })
    }

    fn dtypes(&self, e: &mut Emitter<'a>, variable: TypeVar) -> Vec<DType> {
        let likely = e.dtypes.resolve(variable);
        let mut dtypes =
            Vec::from_iter(DType::ALL.into_iter().filter(|&dtype| e.dtypes.may_be(variable, |own| own == dtype)));
        let preferred = self.preferred.iter().find(|own| dtypes.contains(own) && own.is_float() == likely.is_float());
        dtypes.sort_by_key(|dtype| (Some(dtype) != preferred, *dtype != likely));
        dtypes
    }

    /// The argument with the results that its functions have given.
    pub fn answered(&self, Argument { id, kind }: &Argument) -> Argument {
        let kind = match kind {
            ArgumentKind::Group(items) => ArgumentKind::Group(items.iter().map(|item| self.answered(item)).collect()),
            ArgumentKind::Function(_) => ArgumentKind::Function(self.results.get(id).cloned().map(Box::new)),
            other => other.clone(),
        };
        Argument { id: *id, kind }
    }

    /// Adds the tensors of a value, which is checked to have the layout.
    pub fn lay_out(
        &self,
        e: &mut Emitter<'a>,
        value: &Val<'a>,
        layout: &Layout,
        into: &mut Vec<Value>,
    ) -> Lowered<'a, ()> {
        let (items, parts) = match (layout, value) {
            // In Mim an array of one element is that element.
            (_, Val::Tensor(x)) if x.rank() > depth(layout) && x.shape[0] == Size::Const(1) => {
                let only = e.row(x, &Size::ZERO)?;
                return self.lay_out(e, &only.into(), layout, into);
            }
            (Layout::Tensor(dtype, shape), _) => {
                let ty = Ty { form: Form::Tensor((*dtype).into(), shape.clone()), span: Span::NONE };
                let checked = e.conform_one(value, &ty, Mode::Argument)?;
                into.push(e.as_tensor(&checked)?.value);
                return Ok(());
            }
            (Layout::Like(id, parts), _) => {
                let (like, filling) = (&self.values[*id].0, Filling::Zeros(e.body.builder.next_value()));
                if like.lacks(value) {
                    let message = "this may be a variant or a string that the value which fixed its type cannot be";
                    return e.fail(Code::TYPE_MISMATCH, message);
                }
                let value = e.widen(value, like, filling);
                if !is_built_alike(&value, like) {
                    let expected = e.describe(like);
                    let inside = if expected == e.describe(&value) { " with other parts" } else { "" };
                    return e.expected(&(expected + inside), &value);
                }
                (value.leaves().into_iter().map(Val::Tensor).collect(), parts)
            }
            (Layout::Tuple(parts), Val::Tensor(x)) if x.rank() > 0 => {
                let shape = [&[Size::Const(parts.len() as i64)], &x.shape[1..]].concat();
                let Some(x) = e.with_shape(x, &shape) else {
                    return e.expected(&format!("{} rows", parts.len()), value);
                };
                let rows = (0..parts.len()).map(|position| e.row(&x, &Size::Const(position as i64)).map(Val::Tensor));
                (rows.collect::<Result<Vec<_>, _>>()?, parts)
            }
            (Layout::Tuple(parts), _) => match value.as_data().filter(|group| group.items.len() == parts.len()) {
                Some(group) if !group.kind.has_tag() => (group.items.clone(), parts),
                _ => return e.expected(&format!("a tuple of {}", parts.len()), value),
            },
        };
        items.iter().zip(parts).try_for_each(|(item, part)| self.lay_out(e, item, part, into))
    }

    /// The value that has a layout, from the next of `tensors`.
    pub fn assemble(
        &self,
        e: &mut Emitter<'a>,
        layout: &Layout,
        tensors: &mut dyn Iterator<Item = Value>,
    ) -> Lowered<'a> {
        let mut all = |e: &mut Emitter<'a>, parts: &[Layout]| -> Lowered<'a, Vec<_>> {
            parts.iter().map(|part| self.assemble(e, part, tensors)).collect()
        };
        match layout {
            Layout::Tuple(parts) => all(e, parts).map(Val::tuple),
            Layout::Like(id, parts) => {
                Ok(self.values[*id].0.with_leaves(&mut Val::tuple(all(e, parts)?).leaves().into_iter()))
            }
            Layout::Tensor(_, shape) => {
                let x = e.adopt(tensors.next().ok_or(Stop::Failed)?, shape.clone());
                Ok(e.sharpen(x).into())
            }
        }
    }
}

fn is_built_alike<'a>(a: &Val<'a>, b: &Val<'a>) -> bool {
    let (Some(a), Some(b)) = (a.as_data(), b.as_data()) else {
        return matches!((a, b), (Val::Tensor(_), Val::Tensor(_)));
    };
    let is_same_kind = match (&a.kind, &b.kind) {
        (Kind::Enum(a), Kind::Enum(b)) => a.ty == b.ty && a.held == b.held,
        (a, b) => a == b,
    };
    is_same_kind && a.items.len() == b.items.len() && a.items.iter().zip(&b.items).all(|(a, b)| is_built_alike(a, b))
}

/// The element types that a function's parameters spell out.
fn declared_dtypes(function: &Val) -> Vec<DType> {
    let Some((Callee::Source(closure), _)) = function.as_function() else { return Vec::new() };
    let spelled = closure.def.params.iter().filter_map(|param| match &param.ty.as_ref()?.kind {
        TypeKind::Named(name) | TypeKind::Tensor { dtype: Ident { name, .. }, .. } => DType::from_name(name),
        _ => None,
    });
    spelled.collect()
}

/// The rank of a tensor that has the layout.
fn depth(layout: &Layout) -> usize {
    match layout {
        Layout::Tensor(_, shape) => shape.len(),
        Layout::Tuple(parts) => 1 + parts.first().map_or(0, depth),
        Layout::Like(..) => usize::MAX,
    }
}

/// Fixes an element type, since the other language's code is finished now.
pub fn settle(e: &mut Emitter, variable: TypeVar) -> DType {
    let dtype = e.dtypes.resolve(variable);
    e.dtypes.unify(variable, dtype.into());
    dtype
}

/// A new value of a type of the IR.
pub fn declare(e: &mut Emitter, ty: &Type) -> Value {
    e.declare_value(ty.dtype.into(), ty.shape.clone())
}

/// The types of its tensors, as static as they can be.
pub fn types(layout: &Layout) -> Vec<Type> {
    match layout {
        Layout::Tensor(dtype, shape) => {
            vec![Type::new(*dtype, Vec::from_iter(shape.iter().map(|size| size.as_ref().and_then(Size::constant))))]
        }
        Layout::Tuple(parts) | Layout::Like(_, parts) => parts.iter().flat_map(types).collect(),
    }
}
