//! Finding the variants of enums, and making values of them.

use super::lowerer::Lowerer;
use super::types::Names;
use crate::diagnostics::{Code, Span};
use crate::front::mind::source::def::Def;
use crate::front::mind::source::library;
use crate::front::mind::source::program::Definition;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::conform::Mode;
use crate::front::mind::values::enum_type::EnumType;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::ty::{Form, Ty};
use crate::front::mind::values::value::{Callee, Val};
use crate::ir::DType;
use crate::syntax::ast::{self, ItemKind, Style, TypeKind};
use std::rc::Rc;

/// A variant, with the type that it was reached through.
pub struct Found<'a> {
    pub ty: Rc<EnumType<'a>>,
    pub variant: usize,
    /// For each variant, if an alias gives the type arguments.
    pub payloads: Vec<Ty<'a>>,
}

impl<'a> Lowerer<'a> {
    /// The item that the first part of `Name::Variant` stands for, if it may be an enum.
    pub fn enum_item(&self, name: &str) -> Option<Definition<'a>> {
        let in_library = || library::prelude(name, false).map(|(item, file)| Definition::Item(item, file));
        self.definition(self.frame.file, name).or_else(in_library).filter(|definition| match definition {
            Definition::Item(ast::Item { kind: ItemKind::Alias(alias), .. }, _) => match &alias.ty.kind {
                TypeKind::Named(name) | TypeKind::Applied(name, _) => DType::from_name(name).is_none(),
                _ => false,
            },
            Definition::Item(item, _) => matches!(item.kind, ItemKind::Enum(_)),
            _ => false,
        })
    }

    /// `item` comes from [`Lowerer::enum_item`].
    pub fn find_variant(&mut self, item: Definition<'a>, name: &str) -> Lowered<'a, Found<'a>> {
        let form = match item {
            Definition::Item(ast::Item { kind: ItemKind::Enum(ast), .. }, file) => {
                Form::Enum(self.enum_type(Def { ast, file })?, Vec::new())
            }
            Definition::Item(ast::Item { kind: ItemKind::Alias(alias), .. }, file) => {
                self.resolve(&alias.ty, &mut Names { file, ..Names::default() })?.erased().form
            }
            _ => Form::Any,
        };
        let Form::Enum(ty, payloads) = form else {
            return self.fail(Code::TYPE_MISMATCH, format!("only an enum has variants, such as `{name}`"));
        };
        let Some(variant) = ty.find(name) else {
            let known = ty.def.ast.variants.iter().map(|variant| &*variant.name.name);
            return self.fail_unknown(format!("`{}` has no variant `{name}`", ty.name()), name, known);
        };
        Ok(Found { ty, variant, payloads })
    }

    /// The variant of a path such as `Shape.Circle`, or of `Some`, `None`, `Ok` or `Err`.
    pub fn variant_at(&mut self, path: &str) -> Lowered<'a, Option<Found<'a>>> {
        let (owner, name) = match path.rsplit_once('.') {
            Some(steps) => steps,
            None if path == "Some" || path == "None" => ("Option", path),
            None if path == "Ok" || path == "Err" => ("Result", path),
            None => return Ok(None),
        };
        self.enum_item(owner).map(|item| self.find_variant(item, name)).transpose()
    }

    /// A unit variant is a value, and a tuple variant a function.
    pub fn variant_value(&mut self, found: Found<'a>) -> Lowered<'a> {
        match found.ty.variant(found.variant).style {
            Style::Unit => self.make_variant(found, &[]),
            Style::Tuple => {
                let ty = Ty { form: Form::Enum(found.ty, found.payloads), span: Span::NONE };
                Ok(Val::function(Callee::Variant(found.variant), vec![Val::Type(Rc::new(ty))]))
            }
            Style::Struct => {
                let path = found.ty.path(found.variant);
                let hint = format!("write `{path} {{ field: value }}`, in parentheses if it is part of a condition");
                self.fail_with_hint(Code::TYPE_MISMATCH, format!("`{path}` has named fields"), hint)
            }
        }
    }

    pub fn call_variant(&mut self, variant: usize, ty: &Val<'a>, args: &[Arg<'a>]) -> Lowered<'a> {
        let Val::Type(ty) = ty else { unreachable!("a variant holds its type") };
        let Form::Enum(ty, payloads) = ty.form.clone() else { unreachable!("it is an enum") };
        let path = format!("`{}`", ty.path(variant));
        self.check_count(&path, ty.variant(variant).fields.len(), args.len())?;
        if args.iter().any(|arg| arg.name.is_some()) {
            return self.fail(Code::ARGUMENT_COUNT, format!("{path} takes no named arguments"));
        }
        let fields = Vec::from_iter(args.iter().map(|arg| (arg.value.clone(), arg.span)));
        self.make_variant(Found { ty, variant, payloads }, &fields)
    }

    pub fn make_variant(&mut self, found: Found<'a>, fields: &[(Val<'a>, Span)]) -> Lowered<'a> {
        let Found { ty, variant, payloads } = found;
        let Form::Tuple(types) = self.payload_type(&ty, variant, &[], "")?.form else { unreachable!("it is a tuple") };
        let pairs: Vec<_> = fields.iter().zip(&types).map(|((value, span), ty)| (value, ty, *span)).collect();
        let (fields, _) = self.conform(&pairs, Mode::Annotation)?;
        let value = self.variant(&ty, variant, fields).into();
        let value =
            self.conform_one(&value, &Ty { form: Form::Enum(ty, payloads), span: Span::NONE }, Mode::Annotation)?;
        self.bounded(value)
    }

    /// The path of a variant with this name, in an enum that the file sees.
    pub fn qualified_variant(&self, name: &str) -> Option<String> {
        self.defined_names(self.frame.file).into_iter().find_map(|owner| match self.enum_item(owner)? {
            Definition::Item(ast::Item { kind: ItemKind::Enum(own), .. }, _) => {
                own.variants.iter().any(|variant| variant.name.name == name).then(|| format!("{owner}::{name}"))
            }
            _ => None,
        })
    }
}
