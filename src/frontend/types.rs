//! Types with their names resolved.

use super::body::{MAX_SIZE_WEIGHT, PartialShape, partial};
use super::dtypes::TypeVar;
use super::lowerer::{Lowered, Lowerer, MAX_WEIGHT, Stop};
use super::program::{Definition, FileIndex};
use super::sizes::Size;
use super::value::{Def, Kind, Tensor, Val};
use crate::diagnostics::{Code, Span};
use crate::ir::{DType, DimOp};
use crate::syntax::ast::{self, BinaryOp, Expr, ExprKind, ItemKind, TypeKind, UnaryOp};
use indexmap::IndexMap;
use std::rc::Rc;

/// How many variables of one name are looked through for a dimension.
const MAX_SHADOWED: usize = 64;

/// Scalar types of other languages, and of the reference compiler.
const UNSUPPORTED_TYPES: &[&str] =
    &["f16", "bf16", "i8", "i16", "u16", "u32", "u64", "usize", "isize", "char", "str", "string", "String"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Ty<'a> {
    pub form: Form<'a>,
    pub span: Span,
}

/// Sizes may hold placeholders, which matching a value against the type solves for. `None` matches any extent.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Form<'a> {
    Any,
    AnyTensor,
    Tensor(TypeVar, PartialShape),
    Tuple(Vec<Ty<'a>>),
    /// The fields of a struct are checked when it is made, so the name says it all.
    Struct(Def<'a, ast::Struct>),
    Array(Box<Ty<'a>>, Option<Size>),
    Function(Vec<Ty<'a>>, Box<Ty<'a>>),
}

/// What the names in the types of one signature, struct or annotation mean.
#[derive(Clone, Default)]
pub struct Names<'a> {
    pub file: FileIndex,
    /// A dimension name that means nothing else gets a placeholder here.
    pub dims: IndexMap<&'a str, Size>,
    pub generics: Vec<(&'a str, Rc<Ty<'a>>)>,
    /// Whether the variables of the current frame are in scope.
    pub in_body: bool,
    /// The path that the names of placeholders start with.
    pub prefix: String,
}

impl<'a> Ty<'a> {
    pub fn any() -> Ty<'a> {
        Ty { form: Form::Any, span: Span::NONE }
    }

    pub fn scalar(dtype: TypeVar) -> Ty<'a> {
        Ty { form: Form::Tensor(dtype, Vec::new()), span: Span::NONE }
    }

    pub fn of(value: &Val<'a>) -> Ty<'a> {
        let form = match (value, value.as_data()) {
            (Val::Tensor(x), _) => return Ty { form: Form::Tensor(x.dtype, partial(&x.shape)), span: x.origin },
            (_, Some(group)) => match (&group.kind, group.items.first()) {
                (Kind::Struct(def), _) => Form::Struct(*def),
                (Kind::Array, Some(first)) => Form::Array(Box::new(Ty::of(first)), Some(length_of(&group.items))),
                _ => Form::Tuple(group.items.iter().map(Ty::of).collect()),
            },
            _ => Form::Any,
        };
        Ty { form, span: Span::NONE }
    }

    /// Keeps only the constant extents, so that it means the same in any function.
    pub fn erased(&self) -> Ty<'a> {
        self.keeping(|size| size.constant().is_some())
    }

    pub fn with_any_extents(&self) -> Ty<'a> {
        self.keeping(|_| false)
    }

    fn keeping(&self, keep: fn(&Size) -> bool) -> Ty<'a> {
        let all = |types: &[Ty<'a>]| types.iter().map(|ty| ty.keeping(keep)).collect();
        let form = match &self.form {
            Form::Tensor(dtype, shape) => {
                Form::Tensor(*dtype, shape.iter().map(|size| size.clone().filter(keep)).collect())
            }
            Form::Tuple(parts) => Form::Tuple(all(parts)),
            Form::Array(element, length) => Form::Array(
                Box::new(element.keeping(keep)),
                length.clone().filter(|length| length.constant().is_some()),
            ),
            Form::Function(params, result) => Form::Function(all(params), Box::new(result.keeping(keep))),
            other => other.clone(),
        };
        Ty { form, span: self.span }
    }

    pub fn contains(&self, test: &impl Fn(&Form<'a>) -> bool) -> bool {
        test(&self.form)
            || match &self.form {
                Form::Tuple(parts) => parts.iter().any(|part| part.contains(test)),
                Form::Array(element, _) => element.contains(test),
                _ => false,
            }
    }

    pub fn is_unit(&self) -> bool {
        matches!(&self.form, Form::Tuple(parts) if parts.is_empty())
    }
}

pub fn length_of(items: &[Val]) -> Size {
    Size::Const(items.len() as i64)
}

impl<'a> Lowerer<'a> {
    /// For a type written inside a function.
    pub fn body_names(&self) -> Names<'a> {
        Names { file: self.frame.file, in_body: true, ..Names::default() }
    }

    pub fn resolve(&mut self, ty: &'a ast::Type, names: &mut Names<'a>) -> Lowered<'a, Ty<'a>> {
        let form = self.at(ty.span, |this| match &ty.kind {
            TypeKind::Named(name) => this.named_type(name, names),
            TypeKind::Tensor { dtype, dims } => {
                let dtype = match this.at(dtype.span, |this| this.named_type(&dtype.name, names))? {
                    Form::Tensor(dtype, _) => dtype,
                    Form::Any => this.dtypes.fresh_leaning_float(),
                    _ => return this.fail(Code::TYPE_MISMATCH, format!("`{}` is not an element type", dtype.name)),
                };
                this.check_rank(dims.len())?;
                Ok(Form::Tensor(dtype, dims.iter().map(|dim| this.dimension(dim, names)).collect::<Result<_, _>>()?))
            }
            TypeKind::Tuple(parts) => this.resolve_all(parts, names).map(Form::Tuple),
            TypeKind::Array(element, length) => {
                let (element, length) = (this.resolve(element, names)?, this.dimension(length, names)?);
                Ok(match element.form {
                    Form::Tensor(dtype, shape) => {
                        this.check_rank(shape.len() + 1)?;
                        Form::Tensor(dtype, [length].into_iter().chain(shape).collect())
                    }
                    Form::AnyTensor => Form::AnyTensor,
                    _ => Form::Array(Box::new(element), length),
                })
            }
            TypeKind::Function(params, result) => {
                Ok(Form::Function(this.resolve_all(params, names)?, Box::new(this.resolve(result, names)?)))
            }
        })?;
        Ok(Ty { form, span: ty.span })
    }

    pub fn resolve_all(
        &mut self,
        types: impl IntoIterator<Item = &'a ast::Type>,
        names: &mut Names<'a>,
    ) -> Lowered<'a, Vec<Ty<'a>>> {
        types.into_iter().map(|ty| self.resolve(ty, names)).collect()
    }

    pub fn named_type(&mut self, name: &'a str, names: &mut Names<'a>) -> Lowered<'a, Form<'a>> {
        if let Some((_, ty)) = names.generics.iter().rfind(|(generic, _)| *generic == name) {
            return Ok(ty.form.clone());
        }
        match self.frame.slot(name).filter(|_| names.in_body).map(|slot| &self.frame.variables[slot].value) {
            Some(Val::Type(ty)) => return Ok(ty.form.clone()),
            Some(Val::Unknown) => return Ok(Form::Any),
            _ => {}
        }
        match (self.definition(names.file, name), DType::from_name(name)) {
            (Some(Definition::Item(ast::Item { kind: ItemKind::Struct(ast), .. }, file)), _) => {
                Ok(Form::Struct(Def { ast, file }))
            }
            (Some(Definition::Item(ast::Item { kind: ItemKind::Alias(alias), .. }, file)), _) => {
                let outer = std::mem::replace(&mut names.file, file);
                let aliased = self.resolve(&alias.ty, names);
                names.file = outer;
                aliased.map(|ty| ty.form)
            }
            (_, Some(dtype)) => Ok(Form::Tensor(dtype.into(), Vec::new())),
            _ if name == "unit" => Ok(Form::Tuple(Vec::new())),
            _ if name == "_" => Ok(Form::Any),
            _ if name == "Tensor" || name == "tensor" => Ok(Form::AnyTensor),
            _ if UNSUPPORTED_TYPES.contains(&name) => self.fail_with_hint(
                Code::UNSUPPORTED,
                format!("the type `{name}` is not supported"),
                "the element types are f32, f64, i32, i64, u8 and bool",
            ),
            _ => {
                let known: Vec<_> = self.scopes[names.file].keys().copied().collect();
                let candidates = known.into_iter().chain(DType::ALL.map(DType::name)).chain(["Tensor"]);
                self.fail_unknown(format!("there is no type `{name}`"), name, candidates)
            }
        }
    }

    fn dimension(&mut self, dim: &'a Expr, names: &mut Names<'a>) -> Lowered<'a, Option<Size>> {
        let size = self.dimension_term(dim, names)?;
        let least = if names.in_body && !matches!(dim.kind, ExprKind::Int(_)) { 0 } else { 1 };
        self.at(dim.span, |this| size.iter().try_for_each(|size| this.check_extent(size, least)))?;
        Ok(size)
    }

    pub fn check_extent(&mut self, size: &Size, least: i64) -> Lowered<'a, ()> {
        match size.constant() {
            Some(extent) if extent < least => {
                self.fail(Code::DIMENSION_BELOW_ONE, format!("a dimension must be at least 1, but this is {extent}"))
            }
            _ => Ok(()),
        }
    }

    fn dimension_term(&mut self, dim: &'a Expr, names: &mut Names<'a>) -> Lowered<'a, Option<Size>> {
        self.at(dim.span, |this| match &dim.kind {
            ExprKind::AnyExtent => Ok(None),
            ExprKind::Name(name) if name == "_" => Ok(None),
            ExprKind::Name(name) => this.dimension_name(name, names).map(Some),
            &ExprKind::Int(value) if i64::try_from(value).is_ok() => Ok(Some(Size::Const(value as i64))),
            ExprKind::Unary(UnaryOp::Neg, operand) => {
                Ok(this.dimension_term(operand, names)?.map(|size| Size::ZERO.minus(&size)))
            }
            ExprKind::Binary(first, rest) if rest.iter().all(|(op, _)| dim_op(*op).is_some()) => {
                rest.iter().try_fold(this.dimension_term(first, names)?, |left, (op, right)| {
                    let operands = left.zip(this.dimension_term(right, names)?).zip(dim_op(*op));
                    match operands.map(|((left, right), op)| left.apply(op, &right)) {
                        Some(size) if size.weight() > MAX_SIZE_WEIGHT => {
                            this.fail(Code::LIMIT, "this dimension is too long")
                        }
                        size => Ok(size),
                    }
                })
            }
            _ if names.in_body => this.expr(dim).and_then(|value| this.as_size(&value)).map(Some),
            _ => this.fail(Code::TYPE_MISMATCH, "a dimension is an `i64`, a name, `?`, or `+ - * /` over them"),
        })
    }

    /// A tensor named like a dimension does not hide it, so that a bias `b` may stand beside a batch `b`.
    fn dimension_name(&mut self, name: &'a str, names: &mut Names<'a>) -> Lowered<'a, Size> {
        if let Some(size) = names.dims.get(name) {
            return Ok(size.clone());
        }
        for slot in self.frame.slots(name).filter(|_| names.in_body).take(MAX_SHADOWED).collect::<Vec<_>>() {
            match self.variable(slot) {
                Val::Tensor(x) if x.rank() == 0 && self.dtypes.may_be(x.dtype, DType::is_integer) => {
                    return self.as_size(&x.into());
                }
                Val::Unknown => return Err(Stop::Failed),
                _ => {}
            }
        }
        if let Some(Definition::Item(ast::Item { kind: ItemKind::Const(ast), .. }, file)) =
            self.definition(names.file, name)
        {
            let value = self.constant(Def { ast, file })?;
            return self.as_constant(&value, "a dimension").map(Size::Const);
        }
        let size = self.placeholder(&format!("{}{name}", names.prefix));
        names.dims.insert(name, size.clone());
        Ok(size)
    }

    /// The types of a struct's fields, with a copy of its names.
    pub fn field_types(&mut self, def: Def<'a, ast::Struct>, prefix: String) -> Lowered<'a, Vec<Ty<'a>>> {
        self.check_distinct(def.ast.fields.iter().map(|(name, _)| name))?;
        let mut names = Names { file: def.file, prefix, ..Names::default() };
        self.resolve_all(def.ast.fields.iter().map(|(_, ty)| ty), &mut names)
    }

    /// A value of a type, made of tensors that are not in the IR. What the type leaves open is unknown.
    pub fn template(&mut self, ty: &Ty<'a>, path: &str) -> Lowered<'a> {
        let made = self.at(ty.span, |this| match &ty.form {
            Form::Tensor(dtype, shape) => {
                let shape = shape.iter().map(|size| size.clone().unwrap_or_else(|| this.placeholder("?")));
                Ok(Tensor::described(*dtype, shape.collect(), ty.span).into())
            }
            Form::Tuple(parts) => {
                let parts =
                    parts.iter().enumerate().map(|(index, part)| this.template(part, &format!("{path}.{index}")));
                parts.collect::<Result<_, _>>().map(Val::tuple)
            }
            Form::Struct(def) => {
                if path.len() > 4096 {
                    return this
                        .fail(Code::LIMIT, format!("`{}` contains itself, or is nested too deep", def.name.name));
                }
                let fields = this.field_types(*def, format!("{path}."))?;
                let fields = def.ast.fields.iter().zip(&fields);
                let items = fields.map(|((name, _), ty)| this.template(ty, &format!("{path}.{}", name.name)));
                Ok(Val::group(Kind::Struct(*def), items.collect::<Result<_, Stop>>()?))
            }
            Form::Array(element, Some(Size::Const(length))) => {
                Ok(Val::group(Kind::Array, vec![this.template(element, path)?; MAX_WEIGHT.min(*length as usize)]))
            }
            _ => Ok(Val::Unknown),
        })?;
        self.bounded(made)
    }
}

pub fn dim_op(op: BinaryOp) -> Option<DimOp> {
    match op {
        BinaryOp::Add => Some(DimOp::Add),
        BinaryOp::Sub => Some(DimOp::Sub),
        BinaryOp::Mul => Some(DimOp::Mul),
        BinaryOp::Div => Some(DimOp::Div),
        _ => None,
    }
}
