//! Every name in a file, with the variables that it can see. It needs no types, so it works in code that is never run.

use crate::diagnostics::Span;
use crate::syntax::ast::{
    Block, Expr, ExprKind, Fields, Function, Ident, Item, ItemKind, Iterable, Pattern, Statement, Type, TypeKind,
};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

#[derive(Clone, Copy)]
pub enum Use<'a> {
    Value(&'a str),
    Callee(&'a str),
    Dimension(&'a str),
    /// The name of a type, or the path of a struct or a variant, with its steps joined by `.`.
    Path(&'a str),
    Member(&'a Expr, &'a str),
    /// A field in a literal or a pattern, after the path of that.
    Label(&'a str, &'a str),
    /// The name of an argument, after its callee.
    Argument(&'a Expr, &'a str),
    /// The name of a variable, in its pattern.
    Binding(&'a str),
    Item(&'a Item),
    /// A field or a variant, where an item declares it.
    Part(&'a Item, &'a str),
    Import(&'a str),
    Module(&'a str),
    /// Any other expression.
    Expression,
}

#[derive(Clone, Copy)]
pub struct Mention<'a> {
    pub span: Span,
    pub what: Use<'a>,
    /// The expression whose value it gives: a callee has its call.
    pub value: Span,
    /// The position of the top-level item that it stands in.
    pub owner: usize,
}

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// With the type that is written for it.
    Variable(Option<&'a Type>),
    Dimension,
    Generic,
    Item(&'a Item),
}

pub struct Local<'a> {
    pub name: &'a str,
    pub span: Span,
    pub origin: Origin<'a>,
    visible: RangeInclusive<u32>,
}

#[derive(Default)]
pub struct Mentions<'a> {
    pub all: Vec<Mention<'a>>,
    /// The variables whose types neither an annotation nor their values spell out.
    pub unannotated: Vec<Span>,
    /// Each argument that has no name, with its callee.
    pub calls: Vec<(Span, &'a Expr)>,
    /// By owner and name, in the order of their declarations.
    locals: FxHashMap<(usize, &'a str), Vec<Local<'a>>>,
    owner: usize,
    /// Where the scope ends that new names go into.
    scope_end: u32,
}

impl<'a> Mentions<'a> {
    pub fn of(items: &'a [Item]) -> Mentions<'a> {
        let mut mentions = Mentions::default();
        for (owner, item) in items.iter().enumerate() {
            (mentions.owner, mentions.scope_end) = (owner, u32::MAX);
            mentions.item(item);
        }
        mentions
    }

    /// The locals of one name that a mention can see, innermost first.
    pub fn visible<'s>(&'s self, name: &'a str, from: &Mention) -> impl Iterator<Item = &'s Local<'a>> + use<'s, 'a> {
        let at = from.span.start;
        let locals = self.locals.get(&(from.owner, name)).into_iter().flatten().rev();
        locals.filter(move |local| local.visible.contains(&at) || local.span.start == at)
    }

    pub fn local_names(&self, owner: usize) -> impl Iterator<Item = &'a str> {
        self.locals.keys().filter(move |(own, _)| *own == owner).map(|(_, name)| *name)
    }

    fn note(&mut self, span: Span, what: Use<'a>, value: Span) {
        self.all.push(Mention { span, what, value, owner: self.owner });
    }

    fn declare(&mut self, name: &'a str, span: Span, origin: Origin<'a>, from: u32) {
        let local = Local { name, span, origin, visible: from..=self.scope_end };
        self.locals.entry((self.owner, name)).or_default().push(local);
    }

    fn scope(&mut self, end: u32, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.scope_end, end);
        walk(self);
        self.scope_end = outer;
    }

    fn item(&mut self, item: &'a Item) {
        item.name().into_iter().for_each(|name| self.note(name.span, Use::Item(item), Span::NONE));
        match &item.kind {
            ItemKind::Function(function) => self.function(function),
            ItemKind::Struct(structure) => {
                self.generics(&structure.generics);
                self.fields(item, &structure.fields);
            }
            ItemKind::Enum(enumeration) => {
                self.generics(&enumeration.generics);
                for variant in &enumeration.variants {
                    self.note(variant.name.span, Use::Part(item, &variant.name.name), Span::NONE);
                    variant.fields.iter().for_each(|(_, ty)| self.ty(ty));
                    self.exprs(&variant.discriminant);
                }
            }
            ItemKind::Alias(alias) => self.ty(&alias.ty),
            ItemKind::Const(constant) => {
                constant.ty.iter().for_each(|ty| self.ty(ty));
                self.expr(&constant.value);
            }
            ItemKind::Import { path, span, name } => {
                let spans = [*span].into_iter().chain(name.iter().map(|name| name.span));
                spans.for_each(|span| self.note(span, Use::Import(path), Span::NONE));
            }
            ItemKind::LibraryImport(names) => {
                names.iter().for_each(|name| self.note(name.span, Use::Module(&name.name), Span::NONE));
            }
        }
    }

    fn generics(&mut self, names: &'a [Ident]) {
        for name in names {
            self.declare(&name.name, name.span, Origin::Generic, name.span.start);
            self.note(name.span, Use::Path(&name.name), Span::NONE);
        }
    }

    fn fields(&mut self, item: &'a Item, fields: &'a [(Ident, Type)]) {
        for (name, ty) in fields {
            self.note(name.span, Use::Part(item, &name.name), Span::NONE);
            self.ty(ty);
        }
    }

    fn function(&mut self, function: &'a Function) {
        self.scope(function.body.span.end, |this| {
            this.generics(&function.generics);
            function.params.iter().flat_map(|param| &param.ty).for_each(|ty| this.ty(ty));
            for param in &function.params {
                this.exprs(&param.default);
                this.pattern(&param.pattern, param.ty.as_ref(), param.pattern.span().end, param.ty.is_none());
            }
            function.result.iter().for_each(|ty| this.ty(ty));
            this.block(&function.body);
        });
    }

    fn block(&mut self, block: &'a Block) {
        self.scope(block.span.end, |this| {
            for statement in &block.statements {
                if let Statement::Item(item) = statement
                    && let ItemKind::Function(Function { name, .. }) = &item.kind
                {
                    this.declare(&name.name, name.span, Origin::Item(item), block.span.start);
                }
            }
            block.statements.iter().for_each(|statement| this.statement(statement));
            this.exprs(block.tail.as_deref());
        });
    }

    fn statement(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Let { pattern, ty, value } => {
                ty.iter().for_each(|ty| self.ty(ty));
                self.expr(value);
                let is_spelt_out = ty.is_some() || matches!(value.kind, ExprKind::Struct { .. });
                self.pattern(pattern, ty.as_ref(), value.span.end, !is_spelt_out);
            }
            Statement::LetElse { pattern, value, otherwise } => {
                self.expr(value);
                self.block(otherwise);
                self.pattern(pattern, None, otherwise.span.end, true);
            }
            Statement::Assign { target, value, .. } => self.exprs([target, value]),
            Statement::Expr(expr) => self.expr(expr),
            Statement::Item(item) => {
                self.item(item);
                if let ItemKind::Const(constant) = &item.kind {
                    self.declare(&constant.name.name, constant.name.span, Origin::Item(item), constant.value.span.end);
                }
            }
        }
    }

    /// Its names can be seen from byte `from` on.
    fn pattern(&mut self, pattern: &'a Pattern, ty: Option<&'a Type>, from: u32, wants_hint: bool) {
        match pattern {
            Pattern::Name(name) | Pattern::Named(name, _) if name.name != "_" => {
                self.declare(&name.name, name.span, Origin::Variable(ty), from);
                self.note(name.span, Use::Binding(&name.name), name.span);
                self.unannotated.extend(wants_hint.then_some(name.span));
            }
            Pattern::Range { start, end, .. } => self.exprs([start, end].into_iter().filter_map(Option::as_deref)),
            Pattern::Constructor { path, fields, .. } => {
                self.note(path.span, Use::Path(&path.name), Span::NONE);
                if let Fields::Struct(fields, _) = fields {
                    fields
                        .iter()
                        .for_each(|(name, _)| self.note(name.span, Use::Label(&path.name, &name.name), name.span));
                }
            }
            _ => {}
        }
        pattern.parts().into_iter().for_each(|part| self.pattern(part, None, from, wants_hint));
    }

    fn ty(&mut self, ty: &'a Type) {
        let named = |name: &str| Span { end: ty.span.end.min(ty.span.start + name.len() as u32), ..ty.span };
        match &ty.kind {
            TypeKind::Named(name) => self.note(ty.span, Use::Path(name), Span::NONE),
            TypeKind::Applied(name, arguments) => {
                self.note(named(name), Use::Path(name), Span::NONE);
                arguments.iter().for_each(|ty| self.ty(ty));
            }
            TypeKind::Tensor { dtype, dims } => {
                self.note(dtype.span, Use::Path(&dtype.name), Span::NONE);
                dims.iter().for_each(|dim| self.dimension(dim));
            }
            TypeKind::Pointer(target) => self.ty(target),
            TypeKind::Tuple(parts) => parts.iter().for_each(|ty| self.ty(ty)),
            TypeKind::Array(element, length) => {
                self.ty(element);
                self.dimension(length);
            }
            TypeKind::Function(params, result) => params.iter().chain([&**result]).for_each(|ty| self.ty(ty)),
        }
    }

    /// The first mention of a name declares it, unless it turns out to be a constant.
    fn dimension(&mut self, dim: &'a Expr) {
        match &dim.kind {
            ExprKind::Name(name) => {
                self.note(dim.span, Use::Dimension(name), Span::NONE);
                if self.visible(name, &self.all[self.all.len() - 1]).next().is_none() {
                    self.declare(name, dim.span, Origin::Dimension, dim.span.start);
                }
            }
            ExprKind::Binary(first, rest) => {
                [&**first].into_iter().chain(rest.iter().map(|(_, term)| term)).for_each(|term| self.dimension(term));
            }
            _ => self.expr(dim),
        }
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &'a Expr) {
        use ExprKind::*;
        match &expr.kind {
            Name(name) => return self.note(expr.span, Use::Value(name), expr.span),
            Field(base, member) => return self.member(base, member, expr.span),
            Int(_) | Float(_) | Bool(_) | Text(_) | AnyExtent | Break | Continue | Extern => {}
            Tuple(parts) | List(parts) => self.exprs(parts),
            Repeat(element, count) => self.exprs([&**element, count]),
            Struct { name, fields, base } => {
                self.note(name.span, Use::Path(&name.name), Span::NONE);
                for (field, value) in fields {
                    self.expr(value);
                    self.note(field.span, Use::Label(&name.name, &field.name), value.span);
                }
                self.exprs(base.as_deref());
            }
            Unary(_, operand) | Const(operand) | Assert(operand, _) => self.expr(operand),
            Binary(first, rest) => self.exprs([&**first].into_iter().chain(rest.iter().map(|(_, operand)| operand))),
            Cast(operand, ty) => {
                self.expr(operand);
                self.ty(ty);
            }
            Index(base, indices) => {
                self.exprs([&**base].into_iter().chain(indices.iter().flat_map(|index| index.parts())))
            }
            Call(callee, arguments) => {
                match &callee.kind {
                    Name(name) => self.note(callee.span, Use::Callee(name), expr.span),
                    Field(base, member) => self.member(base, member, expr.span),
                    _ => self.expr(callee),
                }
                for argument in arguments {
                    let value = argument.value.span;
                    argument
                        .name
                        .iter()
                        .for_each(|name| self.note(name.span, Use::Argument(callee, &name.name), value));
                    self.calls.extend(argument.name.is_none().then_some((value, &**callee)));
                    self.expr(&argument.value);
                }
            }
            Closure(function) => self.function(function),
            Block(block) => self.block(block),
            If(condition, then, otherwise) => {
                self.expr(condition);
                [then].into_iter().chain(otherwise).for_each(|block| self.block(block));
            }
            Match(test) => {
                self.expr(&test.value);
                for arm in &test.arms {
                    self.scope(arm.body.span.end, |this| {
                        // In an `if let`, the value stands after the pattern.
                        this.pattern(&arm.pattern, None, arm.pattern.span().end.max(test.value.span.end), true);
                        this.exprs(&arm.guard);
                        this.block(&arm.body);
                    });
                }
                test.otherwise.iter().for_each(|block| self.block(block));
            }
            While(condition, body) => {
                self.expr(condition);
                self.block(body);
            }
            For(pattern, iterable, body) => {
                match &**iterable {
                    Iterable::Range(start, end) | Iterable::Reversed(start, end) => self.exprs([start, end]),
                    Iterable::Elements(elements) => self.expr(elements),
                }
                self.scope(body.span.end, |this| {
                    this.pattern(pattern, None, body.span.start, matches!(**iterable, Iterable::Elements(_)));
                    this.block(body);
                });
            }
            Return(value) => self.exprs(value.as_deref()),
        }
        self.note(expr.span, Use::Expression, expr.span);
    }

    fn member(&mut self, base: &'a Expr, member: &'a Ident, value: Span) {
        self.expr(base);
        self.note(member.span, Use::Member(base, &member.name), value);
    }
}
