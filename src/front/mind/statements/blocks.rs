//! Blocks, `let` and `if`.

use crate::diagnostics::{Code, Span};
use crate::front::mind::expressions::frame::{Binding, CONSTANT};
use crate::front::mind::expressions::lowerer::Lowerer;
use crate::front::mind::source::def::Def;
use crate::front::mind::source::library;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::outcome::{Lowered, recover};
use crate::front::mind::values::value::Val;
use crate::syntax::ast::{self, Block, Expr, ExprKind, ItemKind, Pattern, Statement};
use std::rc::Rc;

impl<'a> Lowerer<'a> {
    pub fn evaluate_scope(&mut self, statements: &'a [Statement], tail: Option<&'a Expr>, used: bool) -> Lowered<'a> {
        let outer = self.frame.variables.len();
        let value = self.statements(statements).and_then(|()| match tail {
            Some(tail) if used => self.expr(tail),
            Some(tail) => self.effect(tail),
            None => Ok(Val::unit()),
        });
        self.frame.truncate(outer);
        value
    }

    fn statements(&mut self, statements: &'a [Statement]) -> Lowered<'a, ()> {
        let file = self.frame.file;
        let mut next_function = self.frame.variables.len();
        let functions = || statements.iter().filter_map(nested_function);
        recover(self.check_distinct(functions().map(|function| &function.name)).map(|()| Val::Unknown))?;
        for ast in functions() {
            self.frame.add(&ast.name.name, Val::Unknown, Binding::Upcoming(Def { ast, file }));
        }
        for statement in statements {
            if nested_function(statement).is_some() {
                self.frame.variables[next_function].value = self.variable(next_function);
                self.frame.variables[next_function].binding = Binding::Fixed("a function");
                next_function += 1;
            } else {
                recover(self.statement(statement).map(|()| Val::Unknown))?;
            }
        }
        Ok(())
    }

    fn statement(&mut self, statement: &'a Statement) -> Lowered<'a, ()> {
        match statement {
            Statement::Let { pattern, ty, value } => match (self.annotated(ty.as_ref(), value)?, pattern) {
                ((value, Some(ty)), Pattern::Name(ident)) => {
                    self.observe(ident.span, &value);
                    self.declare(&ident.name, value, Some(Rc::new(ty)));
                    Ok(())
                }
                ((value, _), _) => self.bind(pattern, value),
            },
            Statement::Assign { target, op, value } => {
                let new = self.expr(value)?;
                self.at(target.span.to(value.span), |this| this.assign_to(target, *op, new))
            }
            Statement::LetElse { pattern, value, otherwise } => self.let_else(pattern, value, otherwise),
            Statement::Expr(expr) => self.effect(expr).map(drop),
            Statement::Item(item) => {
                let span = match &item.kind {
                    ItemKind::Const(ast::Const { name, ty, value }) => {
                        let (value, _) = self.annotated(ty.as_ref(), value)?;
                        self.frame.add(&name.name, value, Binding::Fixed(CONSTANT));
                        return Ok(());
                    }
                    ItemKind::Import { span, .. } => *span,
                    ItemKind::LibraryImport(names) => {
                        match names.iter().find(|name| library::module(&name.name).is_some()) {
                            Some(module) => module.span,
                            None => return Ok(()),
                        }
                    }
                    _ => item.name().map_or(Span::NONE, |name| name.span),
                };
                self.at(span, |this| {
                    this.fail(Code::UNSUPPORTED, "types and imports inside a function are not supported")
                })
            }
        }
    }

    /// Evaluates an expression whose value is dropped.
    fn effect(&mut self, expr: &'a Expr) -> Lowered<'a> {
        recover(self.at(expr.span, |this| match &expr.kind {
            ExprKind::If(condition, then, otherwise) => this.if_expr(condition, then, otherwise.as_ref(), false),
            ExprKind::Const(control) if !matches!(control.kind, ExprKind::For(..)) => this.const_if(control, false),
            ExprKind::Match(test) => this.match_expr(test, false),
            ExprKind::Block(block) => this.block(block, false),
            _ => this.expr(expr),
        }))?;
        Ok(Val::unit())
    }

    /// Only the arm that is taken is lowered, so the other need not fit the types at hand.
    pub fn const_if(&mut self, control: &'a Expr, used: bool) -> Lowered<'a> {
        let (condition, then, otherwise) = match &control.kind {
            ExprKind::If(condition, then, otherwise) => (condition, then, otherwise),
            ExprKind::Match(test) => return self.const_match(test, used),
            _ => return self.expr(control),
        };
        let outer = std::mem::replace(&mut self.frame.in_const_condition, true);
        let value = self.expr(condition);
        self.frame.in_const_condition = outer;
        let holds = self.at(condition.span, |this| this.as_flag(&value?, "the condition of a `const if`"))?;
        match if holds { Some(then) } else { otherwise.as_ref() } {
            Some(block) => self.block(block, used && otherwise.is_some()),
            None => Ok(Val::unit()),
        }
    }

    pub fn if_expr(
        &mut self,
        condition: &'a Expr,
        then: &'a Block,
        otherwise: Option<&'a Block>,
        used: bool,
    ) -> Lowered<'a> {
        let condition = self.condition(condition)?;
        let used = used && otherwise.is_some();
        self.branch(
            &condition,
            |this| this.block(then, used),
            |this| otherwise.map_or(Ok(Val::unit()), |block| this.block(block, used)),
        )
    }
}

fn nested_function(statement: &Statement) -> Option<&ast::Function> {
    let Statement::Item(item) = statement else { return None };
    if let ItemKind::Function(function) = &item.kind { Some(function) } else { None }
}
