//! What a name stands for: a variable, an item or a built-in.

use super::lowerer::Lowerer;
use super::types::Names;
use crate::diagnostics::Code;
use crate::front::mind::builtins;
use crate::front::mind::source::def::{Def, FileIndex};
use crate::front::mind::source::library;
use crate::front::mind::source::program::{Definition, Import};
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::ty::Ty;
use crate::front::mind::values::value::{Callee, Val};
use crate::ir::DType;
use crate::syntax::BUILT_IN_MODULES;
use crate::syntax::ast::{self, Expr, ExprKind, Ident, ItemKind};
use std::rc::Rc;

impl<'a> Lowerer<'a> {
    pub fn name(&mut self, name: &'a str) -> Lowered<'a> {
        match self.frame.slot(name) {
            Some(slot) => Ok(self.variable(slot)),
            None => self.global(name),
        }
    }

    /// An item or a built-in.
    pub fn global(&mut self, name: &'a str) -> Lowered<'a> {
        match self.definition(self.frame.file, name) {
            Some(definition) => self.defined(definition),
            None => self.builtin(name),
        }
    }

    /// An import's name alone stands for its `main`.
    pub fn defined(&mut self, definition: Definition<'a>) -> Lowered<'a> {
        match definition {
            Definition::Foreign(module, id) => Ok(Val::function(Callee::Foreign(module, id), Vec::new())),
            Definition::Generic(module, position) => Ok(Val::function(Callee::Generic(module, position), Vec::new())),
            Definition::Item(item, file) => self.item(item, file),
            Definition::Import(import) => self.imported(import, "main"),
        }
    }

    fn imported(&mut self, import: Import, name: &'a str) -> Lowered<'a> {
        let program = self.program;
        if let Some(definition) = program.export(import, name) {
            return self.defined(definition);
        }
        if let Import::Module(module) = import
            && let Some(refusal) = program.models.get(&module).and_then(|model| model.refusal.clone())
        {
            let error = refusal.at(self.span).note("the model needs to know one of its weights at compile time");
            return Err(self.report(error));
        }
        let known = Vec::from_iter(program.exports(import).into_iter().map(|(name, _)| name));
        self.fail_unknown(format!("the import has no public `{name}`"), name, known)
    }

    fn import_named(&self, expr: &Expr) -> Option<Import> {
        let ExprKind::Name(name) = &expr.kind else { return None };
        match self.definition(self.frame.file, name) {
            Some(Definition::Import(import)) if self.frame.slot(name).is_none() => Some(import),
            _ => None,
        }
    }

    fn enum_named(&self, expr: &Expr) -> Option<Definition<'a>> {
        match &expr.kind {
            ExprKind::Name(name) if self.frame.slot(name).is_none() => self.enum_item(name),
            ExprKind::Field(base, field) => match &base.kind {
                ExprKind::Name(import) if self.import_named(base).is_some() => {
                    self.enum_item(&format!("{import}.{}", field.name))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn item(&mut self, item: &'a ast::Item, file: FileIndex) -> Lowered<'a> {
        match &item.kind {
            ItemKind::Function(ast) => Ok(Val::top_level(Def { ast, file })),
            ItemKind::Const(ast) => self.constant(Def { ast, file }),
            ItemKind::Alias(alias) => {
                let mut names = Names { file, ..Default::default() };
                Ok(Val::Type(Rc::new(self.resolve(&alias.ty, &mut names)?.erased())))
            }
            ItemKind::Struct(ast::Struct { name: Ident { name, .. }, .. }) => self.fail_with_hint(
                Code::TYPE_MISMATCH,
                format!("`{name}` is a struct, not a value"),
                format!("write `{name} {{ field: value }}`, in parentheses if it is part of a condition"),
            ),
            ItemKind::Enum(ast::Enum { name: Ident { name, .. }, .. }) => self.fail_with_hint(
                Code::TYPE_MISMATCH,
                format!("`{name}` is an enum, not a value"),
                format!("write `{name}::Variant`, in parentheses if it is part of a subscript"),
            ),
            ItemKind::Import { .. } | ItemKind::LibraryImport(_) => unreachable!("an import has no name"),
        }
    }

    /// `module.name`, for which [`Lowerer::is_module`] holds.
    pub fn member(&mut self, module: &Expr, name: &'a str) -> Lowered<'a> {
        if let Some(item) = self.enum_named(module) {
            return self.find_variant(item, name).and_then(|found| self.variant_value(found));
        }
        if let Some(import) = self.import_named(module) {
            return self.imported(import, name);
        }
        let file = match &module.kind {
            ExprKind::Name(module) | ExprKind::Field(_, Ident { name: module, .. }) => library::module(module),
            _ => None,
        };
        match file.and_then(|file| library::own_item(file, name)).filter(|(item, _)| item.public) {
            Some((item, file)) => self.item(item, file),
            None => self.builtin(name),
        }
    }

    /// What is in scope in every file.
    pub fn builtin(&mut self, name: &'a str) -> Lowered<'a> {
        let in_library = self.frame.file.is_library();
        if let Some(builtin) = builtins::find(name, in_library) {
            return Ok(Val::function(Callee::Builtin(builtin.name), Vec::new()));
        }
        if let Some(dtype) = DType::from_name(name) {
            return Ok(Val::Type(Rc::new(Ty::scalar(dtype.into()))));
        }
        if let Some((item, file)) = library::prelude(name, in_library) {
            return self.item(item, file);
        }
        if let Some(module) = library::module_with(name) {
            let (message, hint) = (format!("`{name}` is not defined"), format!("write `import std.{module};`"));
            return self.fail_with_hint(Code::UNDEFINED_NAME, message, hint);
        }
        if let Some(span) = self.program.private_import(self.frame.file, name) {
            let error = self.error(Code::UNDEFINED_NAME, format!("`{name}` is private"));
            return Err(self.report(error.label(span, "it is defined here without `pub`")));
        }
        match name {
            "None" => Ok(Val::None),
            _ if let Some(found) = self.variant_at(name)? => self.variant_value(found),
            "Valid" => Ok(Val::Text("valid")),
            "Same" => Ok(Val::Text("same")),
            "random" => self.fail_with_hint(
                Code::UNSUPPORTED,
                "nondeterministic `random` is not supported",
                "every program is reproducible: use `rand(shape, seed)` or `randn(shape, seed)`",
            ),
            _ if let Some(path) = self.qualified_variant(name) => {
                self.fail_with_hint(Code::UNDEFINED_NAME, format!("`{name}` is not defined"), format!("write `{path}`"))
            }
            _ => {
                let variables = self.frame.variables.iter().rev().map(|variable| variable.name);
                let known: Vec<_> = variables
                    .chain(self.defined_names(self.frame.file))
                    .chain(builtins::names())
                    .chain(library::prelude_names())
                    .collect();
                self.fail_unknown(format!("`{name}` is not defined"), name, known)
            }
        }
    }

    /// Whether this is the `tensor` of `tensor.sum`, the `Shape` of `Shape::Point`, or the like.
    pub fn is_module(&self, expr: &Expr) -> bool {
        match &expr.kind {
            _ if self.import_named(expr).is_some() || self.enum_named(expr).is_some() => true,
            ExprKind::Name(name) => {
                let shadowed = self.frame.slot(name).is_some() || self.definition(self.frame.file, name).is_some();
                let is_built_in = BUILT_IN_MODULES.contains(&&**name) || name == "Tensor" || name == "Padding";
                !shadowed && (is_built_in || self.program.imports_module(self.frame.file, name))
            }
            ExprKind::Field(base, field) => {
                (BUILT_IN_MODULES.contains(&&*field.name) || library::module(&field.name).is_some())
                    && self.is_module(base)
                    && self.import_named(base).is_none()
            }
            _ => false,
        }
    }

    /// A tensor named `mean` does not hide the function.
    pub fn function_named(&mut self, name: &'a str) -> Lowered<'a> {
        let is_global = |this: &Self| {
            let (file, in_library) = (this.frame.file, this.frame.file.is_library());
            this.definition(file, name).is_some()
                || builtins::find(name, in_library).is_some()
                || library::prelude(name, in_library).is_some()
        };
        match self.frame.slot(name).map(|slot| self.variable(slot)) {
            Some(value) if !(matches!(value, Val::Tensor(_)) && is_global(self)) => Ok(value),
            _ => self.global(name),
        }
    }
}
