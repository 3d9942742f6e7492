//! Expressions, names, fields and constants.

use super::body::Shared;
use super::branches::{Ending, Way};
use super::builtins::Builtin;
use super::conform::Mode;
use super::dtypes::TypeVar;
use super::lowerer::{Lowered, Lowerer, Stop, recover};
use super::program::Definition;
use super::types::{Form, Names, Ty};
use super::value::{Callee, Def, Kind, Tensor, Val};
use super::variables::Frame;
use crate::diagnostics::{Code, Span};
use crate::ir::{DType, Op, Unary};
use crate::syntax::BUILT_IN_MODULES;
use crate::syntax::ast::{self, Expr, ExprKind, Ident, ItemKind, UnaryOp};
use rustc_hash::FxHashMap;
use std::rc::Rc;

impl<'a> Lowerer<'a> {
    /// After an error the value is unknown, so that the expressions around it are still checked.
    pub fn expr(&mut self, expr: &'a Expr) -> Lowered<'a> {
        recover(self.at(expr.span, |this| this.guarded(|this| this.evaluate(expr))))
    }

    pub fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Lowered<'a, Vec<Val<'a>>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn evaluate(&mut self, expr: &'a Expr) -> Lowered<'a> {
        if let Some(literal) = self.try_literal(expr)? {
            return Ok(literal.into());
        }
        match &expr.kind {
            ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Bool(_) => unreachable!("these are literals"),
            ExprKind::Text(text) => Ok(Val::Text(text)),
            ExprKind::Name(name) => self.name(name),
            ExprKind::AnyExtent => self.fail(Code::TYPE_MISMATCH, "`?` stands only in the shape of a type"),
            ExprKind::Tuple(parts) => self.exprs(parts).and_then(|items| self.bounded(Val::tuple(items))),
            ExprKind::List(parts) => self.list(parts),
            ExprKind::Repeat(element, count) => self.repeat(element, count),
            ExprKind::Struct { name, fields, base } => self.struct_literal(name, fields, base.as_deref()),
            ExprKind::Unary(op, operand) => {
                let x = self.expr(operand).and_then(|value| self.as_tensor(&value))?;
                let (kind, symbol) = if *op == UnaryOp::Neg { (Unary::Neg, "-") } else { (Unary::Not, "!") };
                self.unary(kind, symbol, &x).map(Val::Tensor)
            }
            ExprKind::Binary(first, rest) => self.chain(first, rest),
            ExprKind::Cast(operand, ty) => self.cast_expr(operand, ty),
            ExprKind::Field(base, field) if self.is_module(base) => {
                self.at(field.span, |this| this.builtin(&field.name))
            }
            ExprKind::Field(base, field) => self.expr(base).and_then(|base| self.field(&base, field)),
            ExprKind::Index(base, indices) => self.index_expr(base, indices),
            ExprKind::Call(callee, args) => self.call_expr(callee, args),
            ExprKind::Closure(ast) => Ok(self.closure(Def { ast, file: self.frame.file }, false)),
            ExprKind::Block(block) => self.block(block, true),
            ExprKind::If(condition, then, otherwise) => self.if_expr(condition, then, otherwise.as_ref(), true),
            ExprKind::While(condition, body) => self.while_loop(condition, body),
            ExprKind::For(pattern, iterable, body) => self.for_loop(pattern, iterable, body),
            ExprKind::Break => self.leave_loop(Way::Break, "break"),
            ExprKind::Continue => self.leave_loop(Way::Continue, "continue"),
            ExprKind::Return(None) => self.return_value(&Val::unit()),
            ExprKind::Return(Some(value)) => {
                self.expr(value).and_then(|own| self.at(value.span, |this| this.return_value(&own)))
            }
            ExprKind::Assert(condition, text) => {
                let args = vec![self.condition(condition)?.value];
                let text =
                    text.as_ref().map_or("assertion failed".to_owned(), |text| format!("assertion failed: {text}"));
                self.push(Op::Assert { code: Code::ASSERTION, text: vec![text] }, args, Vec::new(), Vec::new());
                Ok(Val::unit())
            }
        }
    }

    fn leave_loop(&mut self, way: Way, word: &str) -> Lowered<'a> {
        if !self.frame.in_loop {
            return self.fail(Code::SYNTAX, format!("`{word}` is not inside the body of a loop"));
        }
        Err(Stop::Exit(Box::new(Ending::exit(way, None))))
    }

    pub fn return_value(&mut self, value: &Val<'a>) -> Lowered<'a> {
        let Some(ty) = self.frame.result.clone() else {
            return self.fail(Code::SYNTAX, "`return` is not inside a function");
        };
        let returned = recover(self.conform_one(value, &ty, Mode::Annotation))?;
        Err(Stop::Exit(Box::new(Ending::exit(Way::Return, Some(returned)))))
    }

    pub fn condition(&mut self, expr: &'a Expr) -> Lowered<'a, Tensor> {
        let value = self.expr(expr)?;
        self.condition_from(&value, expr.span)
    }

    /// After an error it makes up a condition, so that the branches are still checked.
    pub fn condition_from(&mut self, value: &Val<'a>, span: Span) -> Lowered<'a, Tensor> {
        match self.at(span, |this| this.as_condition(value)) {
            Err(Stop::Failed) => Ok(self.number(0, TypeVar::BOOL).knowing(None)),
            other => other,
        }
    }

    pub fn name(&mut self, name: &'a str) -> Lowered<'a> {
        match self.frame.slot(name) {
            Some(slot) => Ok(self.variable(slot)),
            None => self.global(name),
        }
    }

    /// An item or a built-in.
    pub fn global(&mut self, name: &'a str) -> Lowered<'a> {
        match self.definition(self.frame.file, name) {
            Some(Definition::Foreign(module, id)) => Ok(Val::function(Callee::Foreign(module, id), Vec::new())),
            Some(Definition::Item(item, file)) => match &item.kind {
                ItemKind::Function(ast) => Ok(Val::top_level(Def { ast, file })),
                ItemKind::Const(ast) => self.constant(Def { ast, file }),
                ItemKind::Alias(alias) => {
                    let mut names = Names { file, ..Default::default() };
                    Ok(Val::Type(Rc::new(self.resolve(&alias.ty, &mut names)?.erased())))
                }
                _ => self.fail_with_hint(
                    Code::TYPE_MISMATCH,
                    format!("`{name}` is a struct, not a value"),
                    format!("write `{name} {{ field: value }}`, in parentheses if it is part of a condition"),
                ),
            },
            None => self.builtin(name),
        }
    }

    fn builtin(&mut self, name: &'a str) -> Lowered<'a> {
        if let Some(builtin) = Builtin::from_name(name) {
            return Ok(Val::function(Callee::Builtin(builtin), Vec::new()));
        }
        if let Some(dtype) = DType::from_name(name) {
            return Ok(Val::Type(Rc::new(Ty::scalar(dtype.into()))));
        }
        if let Some(span) = self.program.private_import(self.frame.file, name) {
            let error = self.error(Code::UNDEFINED_NAME, format!("`{name}` is private"));
            return Err(self.report(error.label(span, "it is defined here without `pub`")));
        }
        match name {
            "Valid" => Ok(Val::Text("valid")),
            "Same" => Ok(Val::Text("same")),
            "random" => self.fail_with_hint(
                Code::UNSUPPORTED,
                "nondeterministic `random` is not supported",
                "every program is reproducible: use `rand(shape, seed)` or `randn(shape, seed)`",
            ),
            _ => {
                let variables = self.frame.variables.iter().rev().map(|variable| variable.name);
                let known: Vec<_> =
                    variables.chain(self.scopes[self.frame.file].keys().copied()).chain(Builtin::names()).collect();
                self.fail_unknown(format!("`{name}` is not defined"), name, known)
            }
        }
    }

    /// Whether this is the `tensor` of `tensor.sum`, or the like.
    pub fn is_module(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Name(name) => {
                let shadowed = self.frame.slot(name).is_some() || self.definition(self.frame.file, name).is_some();
                !shadowed && (BUILT_IN_MODULES.contains(&&**name) || name == "Tensor" || name == "Padding")
            }
            ExprKind::Field(base, field) => BUILT_IN_MODULES.contains(&&*field.name) && self.is_module(base),
            _ => false,
        }
    }

    /// A constant is computed where it is used, so that one without a type may take a different one at each use.
    pub fn constant(&mut self, def: Def<'a, ast::Const>) -> Lowered<'a> {
        if let Some(value) = self.body.innermost.shared.get(&Shared::Constant(def)) {
            return Ok(value.clone());
        }
        if self.constants.contains(&def) {
            return self.fail(Code::CANNOT_INFER, format!("the constant `{}` depends on itself", def.name.name));
        }
        self.constants.push(def);
        let value = self.in_frame(Frame::new(def.file), |this| this.annotated(def.ast.ty.as_ref(), &def.ast.value));
        self.constants.pop();
        let (value, _) = value?;
        if value.leaves().iter().all(|leaf| self.dtypes.settled(leaf.dtype).is_some()) && !value.has_unknown() {
            self.body.innermost.shared.insert(Shared::Constant(def), value.clone());
        }
        Ok(value)
    }

    pub fn field(&mut self, base: &Val<'a>, field: &'a Ident) -> Lowered<'a> {
        match (base, &*field.name) {
            (Val::Tensor(x), "T") => Ok(self.permute(x, (0..x.rank()).rev().collect()).into()),
            (Val::Tensor(x), "shape") => {
                self.touch(x);
                self.size_list(&x.shape).map(Val::Tensor)
            }
            _ => {
                let position = self.field_position(base, field)?;
                Ok(base.as_group().expect("it has a field").items[position].clone())
            }
        }
    }

    pub fn field_position(&mut self, base: &Val<'a>, field: &'a Ident) -> Lowered<'a, usize> {
        let (position, known) = match (base, base.as_data().map(|group| (&group.kind, group.items.len()))) {
            (Val::Unknown, _) => return Err(Stop::Failed),
            (_, Some((Kind::Struct(def), _))) => (find_field(def.ast, &field.name), field_names(def.ast)),
            (_, Some((_, length))) => (field.name.parse().ok().filter(|&position| position < length), Vec::new()),
            _ => (None, vec!["shape"]),
        };
        position.map(Ok).unwrap_or_else(|| {
            let message = format!("{} has no field `{}`", self.describe(base), field.name);
            self.at(field.span, |this| this.fail_unknown(message, &field.name, known))
        })
    }

    fn struct_literal(&mut self, name: &'a Ident, fields: &'a [(Ident, Expr)], base: Option<&'a Expr>) -> Lowered<'a> {
        let values = self.exprs(fields.iter().map(|(_, value)| value))?;
        let form = self.at(name.span, |this| this.named_type(&name.name, &mut this.body_names()))?;
        let Form::Struct(def) = form else {
            return self.fail(Code::TYPE_MISMATCH, format!("`{}` is not a struct", name.name));
        };
        self.check_distinct(fields.iter().map(|(name, _)| name))?;
        let mut items = vec![None; def.fields.len()];
        if let Some(base) = base {
            let value = self.expr(base)?;
            let ty = Ty { form, span: name.span };
            let value = self.at(base.span, |this| this.conform_one(&value, &ty, Mode::Argument))?;
            items = value
                .as_group()
                .ok_or(Stop::Failed)?
                .items
                .iter()
                .map(|item| Some((item.clone(), base.span)))
                .collect();
        }
        let positions: FxHashMap<_, _> = field_names(def.ast).into_iter().zip(0..).collect();
        for ((field, expr), value) in fields.iter().zip(values) {
            let Some(&position) = positions.get(&*field.name) else {
                let message = format!("`{}` has no field `{}`", name.name, field.name);
                return self.at(field.span, |this| this.fail_unknown(message, &field.name, field_names(def.ast)));
            };
            items[position] = Some((value, expr.span));
        }
        if let Some(missing) = items.iter().position(Option::is_none) {
            let message = format!("the field `{}` of `{}` is missing", def.fields[missing].0.name, name.name);
            return self.fail(Code::TYPE_MISMATCH, message);
        }
        self.make_struct(def, &items.into_iter().flatten().collect::<Vec<_>>())
    }

    pub fn make_struct(&mut self, def: Def<'a, ast::Struct>, fields: &[(Val<'a>, Span)]) -> Lowered<'a> {
        let types = self.field_types(def, String::new())?;
        let pairs: Vec<_> = fields.iter().zip(&types).map(|((value, span), ty)| (value, ty, *span)).collect();
        let (items, _) = self.conform(&pairs, Mode::Annotation)?;
        self.bounded(Val::group(Kind::Struct(def), items))
    }
}

pub fn find_field(def: &ast::Struct, name: &str) -> Option<usize> {
    def.fields.iter().position(|(field, _)| field.name == name)
}

fn field_names(def: &ast::Struct) -> Vec<&str> {
    def.fields.iter().map(|(field, _)| &*field.name).collect()
}
