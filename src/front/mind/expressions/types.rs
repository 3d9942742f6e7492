//! Resolves the types that the source writes.

use super::lowerer::Lowerer;
use crate::diagnostics::Code;
use crate::front::mind::source::def::{Def, FileIndex};
use crate::front::mind::source::library;
use crate::front::mind::source::program::Definition;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::tensors::errors::counted;
use crate::front::mind::values::enum_type::EnumType;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::ty::{Form, Ty};
use crate::front::mind::values::value::Val;
use crate::ir::{DType, DimOp, MAX_SIZE_WEIGHT, Size};
use crate::syntax::ast::{self, BinaryOp, Expr, ExprKind, Ident, ItemKind, TypeKind, UnaryOp};
use indexmap::IndexMap;
use std::rc::Rc;

/// How many variables of one name are looked through for a dimension.
const MAX_SHADOWED: usize = 64;
/// Scalar types of other languages, and of the reference compiler.
const UNSUPPORTED_TYPES: &[&str] = &["i128", "u128", "char"];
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

impl<'a> Names<'a> {
    fn of_item(file: FileIndex, generics: &'a [Ident], arguments: &[Ty<'a>], prefix: String) -> Names<'a> {
        let arguments = arguments.iter().cloned().chain(std::iter::repeat_with(Ty::any)).map(Rc::new);
        let generics = generics.iter().map(|generic| &*generic.name).zip(arguments).collect();
        Names { file, prefix, generics, ..Names::default() }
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

impl<'a> Lowerer<'a> {
    /// For a type written inside a function.
    pub fn body_names(&self) -> Names<'a> {
        Names { file: self.frame.file, in_body: true, ..Names::default() }
    }

    pub fn resolve(&mut self, ty: &'a ast::Type, names: &mut Names<'a>) -> Lowered<'a, Ty<'a>> {
        let form = self.at(ty.span, |this| match &ty.kind {
            TypeKind::Named(name) => this.named_type(name, names),
            TypeKind::Applied(name, arguments) => this.applied_type(name, arguments, names),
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
            TypeKind::Pointer(target) => Ok(Form::Pointer(Rc::new(this.resolve(target, names)?))),
            TypeKind::Function(params, result) => {
                Ok(Form::Function(this.resolve_all(params, names)?, Box::new(this.resolve(result, names)?)))
            }
        })?;
        Ok(Ty { form, span: ty.span })
    }

    fn applied_type(
        &mut self,
        name: &'a str,
        arguments: &'a [ast::Type],
        names: &mut Names<'a>,
    ) -> Lowered<'a, Form<'a>> {
        let form = self.named_type(name, names)?;
        let count = match &form {
            Form::Struct(def) => def.generics.len(),
            Form::Enum(ty, given) if given.is_empty() => ty.def.generics.len(),
            _ => return self.fail(Code::TYPE_MISMATCH, format!("`{name}` takes no type arguments")),
        };
        if count != arguments.len() {
            let message =
                format!("`{name}` takes {}, but is given {}", counted(count, "type argument"), arguments.len());
            return self.fail(Code::ARGUMENT_COUNT, message);
        }
        let arguments = self.resolve_all(arguments, names)?;
        Ok(match form {
            Form::Struct(def) => Form::Applied(def, self.field_types(def, &arguments, names.prefix.clone())?),
            Form::Enum(ty, _) => {
                let payload = |variant| self.payload_type(&ty, variant, &arguments, &names.prefix);
                Form::Enum(ty.clone(), (0..ty.tags.len()).map(payload).collect::<Result<_, _>>()?)
            }
            other => other,
        })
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
            (Some(Definition::Item(ast::Item { kind: ItemKind::Enum(ast), .. }, file)), _) => {
                Ok(Form::Enum(self.enum_type(Def { ast, file })?, Vec::new()))
            }
            (Some(Definition::Item(ast::Item { kind: ItemKind::Alias(alias), .. }, file)), _) => {
                let outer = std::mem::replace(&mut names.file, file);
                let aliased = self.resolve(&alias.ty, names);
                names.file = outer;
                aliased.map(|ty| ty.form)
            }
            (_, Some(dtype)) => Ok(Form::Tensor(dtype.into(), Vec::new())),
            _ if name == "usize" || name == "isize" => Ok(Ty::scalar(DType::I64.into()).form),
            _ if name == "unit" => Ok(Form::Tuple(Vec::new())),
            _ if name == "_" => Ok(Form::Any),
            _ if name == "Tensor" || name == "tensor" => Ok(Form::AnyTensor),
            _ if ["string", "str", "String"].contains(&name) => Ok(Form::Text),
            _ if let Some((ast::Item { kind: ItemKind::Enum(ast), .. }, file)) = library::prelude(name, false) => {
                Ok(Form::Enum(self.enum_type(Def { ast, file })?, Vec::new()))
            }
            _ if UNSUPPORTED_TYPES.contains(&name) => self.fail_with_hint(
                Code::UNSUPPORTED,
                format!("the type `{name}` is not supported"),
                "the element types are f16, bf16, f32, f64, i8 to i64, u8 to u64, and bool",
            ),
            _ => {
                let known = self.defined_names(names.file);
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

    /// The types of a struct's fields, with a copy of its names. A type parameter with no argument takes any value.
    pub fn field_types(
        &mut self,
        def: Def<'a, ast::Struct>,
        arguments: &[Ty<'a>],
        prefix: String,
    ) -> Lowered<'a, Vec<Ty<'a>>> {
        self.resolve_fields(&def.ast.fields, Names::of_item(def.file, &def.ast.generics, arguments, prefix))
    }

    /// The fields of a variant as a tuple. Each variant has names of its own.
    pub fn payload_type(
        &mut self,
        ty: &EnumType<'a>,
        variant: usize,
        arguments: &[Ty<'a>],
        prefix: &str,
    ) -> Lowered<'a, Ty<'a>> {
        let ast::Variant { name, fields, .. } = ty.variant(variant);
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}{}.", name.name) };
        let names = Names::of_item(ty.def.file, &ty.def.ast.generics, arguments, prefix);
        Ok(Ty { form: Form::Tuple(self.resolve_fields(fields, names)?), span: name.span })
    }

    fn resolve_fields(&mut self, fields: &'a [(Ident, ast::Type)], mut names: Names<'a>) -> Lowered<'a, Vec<Ty<'a>>> {
        self.check_distinct(fields.iter().map(|(name, _)| name))?;
        self.resolve_all(fields.iter().map(|(_, ty)| ty), &mut names)
    }
}
