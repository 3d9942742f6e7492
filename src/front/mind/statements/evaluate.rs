//! Sends each kind of expression to the file that knows it, which closes the recursion.

use crate::diagnostics::{Code, Sources};
use crate::front::mind::expressions::lowerer::{Lowerer, Recursion};
use crate::front::mind::source::def::Def;
use crate::front::mind::source::program::Program;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::outcome::{Lowered, Way};
use crate::front::mind::values::value::Val;
use crate::ir::{Op, Symbolic, Unary};
use crate::syntax::ast::{Expr, ExprKind, UnaryOp};

impl<'a> Lowerer<'a> {
    pub fn for_program(sources: &'a Sources, program: &'a Program) -> Lowerer<'a> {
        let recursion =
            Recursion { expr: Self::evaluate, scope: Self::evaluate_scope, constant: Self::evaluate_constant };
        Lowerer::new(sources, program, recursion)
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
                self.at(field.span, |this| this.member(base, &field.name))
            }
            ExprKind::Field(base, field) => self.expr(base).and_then(|base| self.field(&base, field)),
            ExprKind::Index(base, indices) => self.index_expr(base, indices),
            ExprKind::Call(callee, args) => self.call_expr(callee, args),
            ExprKind::Closure(ast) => Ok(self.closure(Def { ast, file: self.frame.file }, false)),
            ExprKind::Block(block) => self.block(block, true),
            ExprKind::If(condition, then, otherwise) => self.if_expr(condition, then, otherwise.as_ref(), true),
            ExprKind::Match(test) => self.match_expr(test, true),
            ExprKind::While(condition, body) => self.while_loop(condition, body),
            ExprKind::For(pattern, iterable, body) => self.for_loop(pattern, iterable, body),
            ExprKind::Const(control) => match &control.kind {
                ExprKind::For(pattern, iterable, body) => self.const_for(pattern, iterable, body),
                _ => self.const_if(control, true),
            },
            ExprKind::Extern => self.extern_result(),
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
                self.append(Op::Assert { code: Code::ASSERTION, text: vec![text] }, args, Vec::new(), Vec::new());
                Ok(Val::unit())
            }
        }
    }
}
