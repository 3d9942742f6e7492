//! What each name stands for.

use super::checked::Analysis;
use super::mentions::{Local, Mention, Mentions, Origin, Use};
use super::shapes::{Field, Shape};
use crate::front::mind::builtins;
use crate::front::mind::source::def::FileIndex;
use crate::front::mind::source::library;
use crate::front::mind::source::program::{Definition, FileScope, Import};
use crate::ir::DType;
use crate::syntax::ast::{self, Expr, ExprKind, Item, ItemKind, Pattern, TypeKind};
use crate::syntax::{BUILT_IN_MODULES, Kind};
use std::ops::Range;
use std::rc::Rc;

pub type Named<'a> = Vec<(&'a str, Meaning<'a>)>;

/// What a name stands for, before it is put into words.
#[derive(Clone, Copy)]
pub enum Meaning<'a> {
    Local(&'a Local<'a>),
    Defined(&'a str, Definition<'a>),
    Variant(&'a ast::Enum, &'a ast::Variant, FileIndex),
    DeclaredField(&'a (ast::Ident, ast::Type), FileIndex),
    Field(&'a Field),
    Parameter(&'a ast::Param, FileIndex),
    BuiltIn(&'static builtins::builtin::Builtin),
    /// The `tensor` of `tensor.sum`.
    BuiltInModule(&'a str),
    ElementType(DType),
}

pub struct Resolver<'a> {
    pub analysis: &'a Analysis,
    pub mentions: &'a Mentions<'a>,
    pub scope: FileScope<'a>,
}

impl Analysis {
    pub(super) fn resolving<T>(&self, query: impl FnOnce(&Resolver) -> T) -> T {
        let mentions = Mentions::of(&self.program.files[0].items);
        query(&Resolver { analysis: self, mentions: &mentions, scope: self.program.scope(0, &mut Vec::new()) })
    }
}

impl<'a> Resolver<'a> {
    /// The innermost one around a token. A keyword, a comment or a separator is in none.
    pub fn mention_at(&self, kind: Kind, token: &Range<usize>) -> Option<Mention<'a>> {
        let text = self.analysis.text_of(FileIndex::ROOT);
        let word = &text.text[token.clone()];
        let is_name = kind == Kind::Ident && !["as", "true", "false"].contains(&word);
        let fits = |mention: &&Mention| match mention.what {
            Use::Expression => {
                use Kind::*;
                let is_bracket = matches!(kind, OpenParen | CloseParen | OpenBracket | CloseBracket);
                !is_name && (is_bracket || matches!(kind, Ident | Number | Text | Operator(_) | Bang))
            }
            // The statements outside any function are a `main` whose name is not written.
            Use::Item(item) => item.name().is_some_and(|name| name.name == word),
            Use::Import(_) => true,
            Use::Member(..) => is_name || kind == Kind::Number,
            _ => is_name,
        };
        let around = self
            .mentions
            .all
            .iter()
            .filter(|own| own.span.start as usize <= token.start && token.end <= own.span.end as usize);
        around.filter(fits).min_by_key(|mention| mention.span.end - mention.span.start).copied()
    }

    /// Of a path, only the steps up to byte `end` count.
    pub fn meaning(&self, mention: &Mention<'a>, end: usize) -> Option<Meaning<'a>> {
        match mention.what {
            Use::Value(name) => self.value(name, mention),
            Use::Callee(name) => self.function(name, mention),
            Use::Dimension(name) => {
                let dimension =
                    self.mentions.visible(name, mention).find(|own| matches!(own.origin, Origin::Dimension));
                dimension.map(|local| self.local(local)).or_else(|| self.value(name, mention))
            }
            Use::Path(path) => {
                let steps = self.steps_up_to(mention, end);
                self.path(&path[..path.match_indices('.').nth(steps).map_or(path.len(), |(at, _)| at)], mention)
            }
            Use::Member(base, name) => self.member(base, name, mention),
            Use::Label(path, name) => self.part(self.path(path, mention)?, name),
            Use::Argument(callee, name) => self
                .parameters(self.callee(callee, mention)?)
                .into_iter()
                .find(|(own, _)| *own == name)
                .map(|own| own.1),
            Use::Binding(name) => {
                let is_fixed = |own: &Meaning| matches!(own, Meaning::Variant(..)) || is_constant(own);
                let local = self.mentions.visible(name, mention).find(|local| local.span == mention.span);
                let fixed =
                    self.global(name).filter(is_fixed).filter(|_| self.analysis.shapes_at(mention.span).is_empty());
                fixed.or(local.map(Meaning::Local))
            }
            Use::Item(item) => Some(Meaning::Defined("", Definition::Item(item, FileIndex::ROOT))),
            Use::Part(item, name) => self.part(Meaning::Defined("", Definition::Item(item, FileIndex::ROOT)), name),
            Use::Module(name) => module(name),
            Use::Import(_) | Use::Expression => None,
        }
    }

    /// How many steps of a path come before the one that ends at byte `end`.
    pub fn steps_up_to(&self, mention: &Mention, end: usize) -> usize {
        let written = self.analysis.text().get(mention.span.start as usize..end).unwrap_or_default();
        written.matches('.').count() + written.matches("::").count()
    }

    /// What looks like a new dimension is a constant, if there is one of its name.
    pub fn local(&self, local: &'a Local<'a>) -> Meaning<'a> {
        let constant = matches!(local.origin, Origin::Dimension).then(|| self.global(local.name)).flatten();
        constant.filter(is_constant).unwrap_or(Meaning::Local(local))
    }

    pub fn value(&self, name: &'a str, from: &Mention) -> Option<Meaning<'a>> {
        self.mentions.visible(name, from).next().map(|local| self.local(local)).or_else(|| self.global(name))
    }

    /// A tensor named `mean` does not hide the function.
    fn function(&self, name: &'a str, from: &Mention) -> Option<Meaning<'a>> {
        let value = self.value(name, from)?;
        let is_tensor = self.shapes_of(value).iter().any(|shape| shape.tensor.is_some());
        self.global(name).filter(|_| is_tensor).or(Some(value))
    }

    pub fn global(&self, name: &'a str) -> Option<Meaning<'a>> {
        let prelude = || library::prelude(name, false).map(|(item, file)| Definition::Item(item, file));
        (self.scope.get(name).map(|&definition| Meaning::Defined(name, definition)))
            .or_else(|| builtins::find(name, false).map(Meaning::BuiltIn))
            .or_else(|| DType::from_name(name).map(Meaning::ElementType))
            .or_else(|| prelude().map(|definition| Meaning::Defined(name, definition)))
            .or_else(|| self.bare_variants().into_iter().find(|(own, _)| *own == name).map(|(_, variant)| variant))
            .or_else(|| module(name))
    }

    /// Those of the library's enums go without a path.
    pub fn bare_variants(&self) -> Named<'a> {
        let types = library::prelude_names().filter(|name| name.starts_with(char::is_uppercase));
        let enums = types.filter_map(|name| library::prelude(name, false));
        let enums = enums.filter(|(item, _)| matches!(item.kind, ItemKind::Enum(_)));
        enums.flat_map(|(item, file)| self.parts(Meaning::Defined("", Definition::Item(item, file)))).collect()
    }

    pub fn path(&self, path: &'a str, from: &Mention) -> Option<Meaning<'a>> {
        let mut steps = path.split('.');
        let name = steps.next()?;
        let generic = self.mentions.visible(name, from).find(|local| matches!(local.origin, Origin::Generic));
        let first = generic.map(Meaning::Local).or_else(|| self.global(name)).or_else(|| self.value(name, from))?;
        steps.try_fold(first, |owner, step| self.part(owner, step))
    }

    pub fn expression(&self, expr: &'a Expr, from: &Mention) -> Option<Meaning<'a>> {
        match &expr.kind {
            ExprKind::Name(name) => self.value(name, from),
            ExprKind::Field(base, member) => self.member(base, &member.name, from),
            _ => None,
        }
    }

    pub fn callee(&self, callee: &'a Expr, from: &Mention) -> Option<Meaning<'a>> {
        if let ExprKind::Name(name) = &callee.kind { self.function(name, from) } else { self.expression(callee, from) }
    }

    fn member(&self, base: &'a Expr, name: &'a str, from: &Mention) -> Option<Meaning<'a>> {
        let (members, _) = self.members(base, from);
        members.into_iter().find(|(own, _)| *own == name).map(|own| own.1).or_else(|| self.function(name, from))
    }

    /// What may follow `base.`, and the shapes of `base` if it is a value.
    pub fn members(&self, base: &'a Expr, from: &Mention) -> (Named<'a>, Option<&'a [Rc<Shape>]>) {
        let meaning = self.expression(base, from);
        if let Some(owner) = meaning.filter(is_namespace) {
            return (self.parts(owner), None);
        }
        let mut shapes = self.analysis.shapes_at(base.span);
        if shapes.is_empty() {
            shapes = meaning.map_or(&[], |meaning| self.shapes_of(meaning));
        }
        if let Some(declared) = meaning.filter(|_| shapes.is_empty()).and_then(|own| self.declared_struct(own, from)) {
            return (self.parts(declared), Some(shapes));
        }
        let fields = shapes.iter().flat_map(|shape| &shape.fields);
        (fields.map(|field| (&*field.name, Meaning::Field(field))).collect(), Some(shapes))
    }

    /// By the annotation of a variable or a field, for where an error has left no shapes.
    fn declared_struct(&self, meaning: Meaning<'a>, from: &Mention) -> Option<Meaning<'a>> {
        let (Meaning::Local(&Local { origin: Origin::Variable(Some(ty)), .. })
        | Meaning::DeclaredField((_, ty), FileIndex::ROOT)) = meaning
        else {
            return None;
        };
        let (TypeKind::Named(name) | TypeKind::Applied(name, _)) = &ty.kind else { return None };
        self.path(name, from).filter(|own| !is_namespace(own))
    }

    fn part(&self, owner: Meaning<'a>, name: &str) -> Option<Meaning<'a>> {
        self.parts(owner).into_iter().find(|(own, _)| *own == name).map(|(_, part)| part)
    }

    /// The items of a module, the variants of an enum, or the fields of a struct or a variant.
    pub fn parts(&self, owner: Meaning<'a>) -> Named<'a> {
        let fields = |fields: &'a [(ast::Ident, ast::Type)], file| {
            fields.iter().map(|field| (&*field.0.name, Meaning::DeclaredField(field, file))).collect()
        };
        match owner {
            Meaning::Defined(_, Definition::Import(import)) => {
                let exports = self.analysis.program.exports(import).into_iter();
                exports.map(|(name, definition)| (name, Meaning::Defined(name, definition))).collect()
            }
            Meaning::Defined(_, Definition::Item(Item { kind: ItemKind::Enum(own), .. }, file)) => {
                own.variants.iter().map(|variant| (&*variant.name.name, Meaning::Variant(own, variant, file))).collect()
            }
            Meaning::Defined(_, Definition::Item(Item { kind: ItemKind::Struct(own), .. }, file)) => {
                fields(&own.fields, file)
            }
            Meaning::Variant(_, variant, file) => fields(&variant.fields, file),
            Meaning::BuiltInModule(name) => {
                let modules = library_modules().filter(|_| name == "std").filter_map(|own| Some((own, module(own)?)));
                always_in_scope().chain(modules).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn parameters(&self, function: Meaning<'a>) -> Named<'a> {
        let (item, file) = match function {
            Meaning::Defined(_, Definition::Item(item, file)) => (item, file),
            Meaning::Local(&Local { origin: Origin::Item(item), .. }) => (item, FileIndex::ROOT),
            Meaning::BuiltIn(builtin) => {
                let names = builtin.optional.iter().filter_map(|names| names.split('|').next());
                return names.filter(|name| *name != "...").map(|name| (name, function)).collect();
            }
            _ => return Vec::new(),
        };
        let ItemKind::Function(function) = &item.kind else { return Vec::new() };
        let named = |param: &'a ast::Param| match &param.pattern {
            Pattern::Name(name) => Some((&*name.name, Meaning::Parameter(param, file))),
            _ => None,
        };
        function.params.iter().filter_map(named).collect()
    }

    pub fn shapes_of(&self, meaning: Meaning<'a>) -> &'a [Rc<Shape>] {
        match meaning {
            Meaning::Local(&Local { origin: Origin::Item(item), .. })
            | Meaning::Defined(_, Definition::Item(item, _)) => {
                if let ItemKind::Const(own) = &item.kind {
                    self.analysis.shapes_at(own.value.span)
                } else {
                    &[]
                }
            }
            Meaning::Local(local) => self.analysis.shapes_at(local.span),
            Meaning::Field(field) => std::slice::from_ref(&field.shape),
            _ => &[],
        }
    }
}

pub fn library_modules<'n>() -> impl Iterator<Item = &'n str> {
    library::SOURCES.iter().map(|(name, _)| *name).filter(|name| !name.contains('/') && library::module(name).is_some())
}

pub fn always_in_scope<'a>() -> impl Iterator<Item = (&'a str, Meaning<'a>)> {
    let built_in = builtins::names().filter_map(|name| Some((name, Meaning::BuiltIn(builtins::find(name, false)?))));
    built_in.chain(library::prelude_names().filter_map(|name| {
        let (item, file) = library::prelude(name, false)?;
        Some((name, Meaning::Defined(name, Definition::Item(item, file))))
    }))
}

pub fn module(name: &str) -> Option<Meaning<'_>> {
    let own = library::module(name).map(|file| Meaning::Defined(name, Definition::Import(Import::Library(file))));
    own.or((BUILT_IN_MODULES.contains(&name)).then_some(Meaning::BuiltInModule(name)))
}

fn is_constant(meaning: &Meaning) -> bool {
    matches!(meaning, Meaning::Defined(_, Definition::Item(Item { kind: ItemKind::Const(_), .. }, _)))
}

fn is_namespace(meaning: &Meaning) -> bool {
    matches!(
        meaning,
        Meaning::BuiltInModule(_)
            | Meaning::Defined(_, Definition::Import(_) | Definition::Item(Item { kind: ItemKind::Enum(_), .. }, _))
    )
}
