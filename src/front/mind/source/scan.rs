//! What must be known of a piece of source before it is lowered.

use crate::syntax::ast::{
    Block, Expr, ExprKind, Function, Item, ItemKind, Iterable, Pattern, Statement, Type, TypeKind,
};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

pub enum Node<'a> {
    Expr(&'a Expr),
    /// The left side of an assignment.
    Target(&'a Expr),
    TypeName(&'a str),
    /// A name in a pattern that can fail, where it may be a constant.
    PatternName(&'a str),
}

/// Visits every node inside the piece that it is given, in the order of the source.
pub struct Walker<F>(pub F);

impl<'a, F: FnMut(Node<'a>)> Walker<F> {
    pub fn item(&mut self, item: &'a Item) {
        match &item.kind {
            ItemKind::Function(function) => self.function(function),
            ItemKind::Const(constant) => {
                self.types(&constant.ty);
                self.expr(&constant.value);
            }
            _ => {}
        }
    }

    fn function(&mut self, function: &'a Function) {
        self.types(function.params.iter().flat_map(|param| &param.ty).chain(&function.result));
        self.block(&function.body);
    }

    pub fn block(&mut self, block: &'a Block) {
        for statement in &block.statements {
            match statement {
                Statement::Let { ty, value, .. } => {
                    self.types(ty);
                    self.expr(value);
                }
                Statement::LetElse { pattern, value, otherwise } => {
                    self.expr(value);
                    self.pattern(pattern);
                    self.block(otherwise);
                }
                Statement::Assign { target, value, .. } => {
                    self.0(Node::Target(target));
                    self.exprs([target, value]);
                }
                Statement::Expr(expr) => self.expr(expr),
                Statement::Item(item) => self.item(item),
            }
        }
        self.exprs(block.tail.as_deref());
    }

    fn pattern(&mut self, pattern: &'a Pattern) {
        match pattern {
            Pattern::Name(name) => self.0(Node::PatternName(&name.name)),
            Pattern::Range { start, end, .. } => self.exprs([start, end].into_iter().filter_map(Option::as_deref)),
            _ => pattern.parts().into_iter().for_each(|part| self.pattern(part)),
        }
    }

    fn types(&mut self, types: impl IntoIterator<Item = &'a Type>) {
        types.into_iter().for_each(|ty| self.ty(ty));
    }

    fn ty(&mut self, ty: &'a Type) {
        match &ty.kind {
            TypeKind::Named(name) => self.0(Node::TypeName(name)),
            TypeKind::Tensor { dtype, dims } => {
                self.0(Node::TypeName(&dtype.name));
                self.exprs(dims);
            }
            TypeKind::Applied(_, parts) | TypeKind::Tuple(parts) => self.types(parts),
            TypeKind::Array(element, length) => {
                self.ty(element);
                self.expr(length);
            }
            TypeKind::Pointer(target) => self.ty(target),
            TypeKind::Function(params, result) => self.types(params.iter().chain([&**result])),
        }
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    pub fn expr(&mut self, expr: &'a Expr) {
        use ExprKind::*;
        self.0(Node::Expr(expr));
        match &expr.kind {
            Int(_) | Float(_) | Bool(_) | Text(_) | Name(_) | AnyExtent | Extern | Break | Continue => {}
            Tuple(parts) | List(parts) => self.exprs(parts),
            Repeat(element, count) => self.exprs([&**element, count]),
            Struct { fields, base, .. } => self.exprs(fields.iter().map(|(_, value)| value).chain(base.as_deref())),
            Unary(_, operand) | Const(operand) | Field(operand, _) | Assert(operand, _) => self.expr(operand),
            Binary(first, rest) => self.exprs([&**first].into_iter().chain(rest.iter().map(|(_, operand)| operand))),
            Cast(operand, ty) => {
                self.expr(operand);
                self.ty(ty);
            }
            Index(base, indices) => {
                self.exprs([&**base].into_iter().chain(indices.iter().flat_map(|index| index.parts())))
            }
            Call(callee, args) => self.exprs([&**callee].into_iter().chain(args.iter().map(|arg| &arg.value))),
            Closure(function) => self.function(function),
            Block(block) => self.block(block),
            If(condition, then, otherwise) => {
                self.expr(condition);
                [then].into_iter().chain(otherwise).for_each(|block| self.block(block));
            }
            Match(test) => {
                self.expr(&test.value);
                for arm in &test.arms {
                    self.pattern(&arm.pattern);
                    self.exprs(&arm.guard);
                    self.block(&arm.body);
                }
                test.otherwise.iter().for_each(|block| self.block(block));
            }
            While(condition, body) => {
                self.expr(condition);
                self.block(body);
            }
            For(_, iterable, body) => {
                match &**iterable {
                    Iterable::Range(start, end) | Iterable::Reversed(start, end) => self.exprs([start, end]),
                    Iterable::Elements(elements) => self.expr(elements),
                }
                self.block(body);
            }
            Return(value) => self.exprs(value.as_deref()),
        }
    }
}

/// Adds the variables that `x`, `x.field`, `x[i]` or a tuple of those is a part of.
fn add_roots<'a>(place: &'a Expr, names: &mut impl Extend<&'a str>) {
    match &place.kind {
        ExprKind::Name(name) => names.extend([&**name]),
        ExprKind::Field(base, _) | ExprKind::Index(base, _) => add_roots(base, names),
        ExprKind::Tuple(parts) => parts.iter().for_each(|part| add_roots(part, names)),
        _ => {}
    }
}

/// The last name in a callee, be it `f`, `tensor.f` or `x.f`.
fn callee_name(callee: &Expr) -> Option<&str> {
    match &callee.kind {
        ExprKind::Name(name) => Some(name),
        ExprKind::Field(_, field) => Some(&field.name),
        _ => None,
    }
}

#[derive(Default)]
pub struct Summary<'a> {
    /// Every name that the function uses, whether or not it binds it itself.
    pub mentioned: IndexSet<&'a str>,
    /// The variables that `backward` takes gradients for.
    pub targets: FxHashSet<&'a str>,
}

pub fn summarize(function: &Function) -> Summary<'_> {
    let mut summary = Summary::default();
    Walker(|node| match node {
        Node::TypeName(name) | Node::PatternName(name) => summary.mentioned.extend([name]),
        Node::Expr(Expr { kind: ExprKind::Name(name), .. }) => summary.mentioned.extend([&**name]),
        Node::Expr(Expr { kind: ExprKind::Call(callee, args), .. }) => {
            summary.mentioned.extend(callee_name(callee));
            if callee_name(callee) == Some("backward") {
                let candidates = args.iter().filter(|arg| arg.name.is_some()).chain(args.last());
                candidates.for_each(|arg| add_roots(&arg.value, &mut summary.targets));
            }
        }
        _ => {}
    })
    .function(function);
    summary
}

/// The names that a block assigns to, with repeats.
pub fn assigned_names(block: &Block) -> Vec<&str> {
    let mut names = Vec::new();
    Walker(|node| {
        if let Node::Target(target) = node {
            add_roots(target, &mut names);
        }
    })
    .block(block);
    names
}
