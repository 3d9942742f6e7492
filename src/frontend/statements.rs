//! Blocks, `let` and assignment.

use super::conform::Mode;
use super::indexing::Subscript;
use super::lowerer::{Lowered, Lowerer, Stop, recover};
use super::types::{Form, Ty};
use super::value::{Def, Kind, Val};
use super::variables::{Binding, Slot};
use crate::diagnostics::{Code, Span};
use crate::syntax::ast::{self, BinaryOp, Block, Expr, ExprKind, Ident, ItemKind, Pattern, Statement};
use std::rc::Rc;

/// One step from a variable to the part of it that is assigned to.
enum Step<'a> {
    Field(&'a Ident),
    Index(Vec<Subscript>),
}

impl<'a> Lowerer<'a> {
    /// Without `used`, the value is `unit`, and the branches of an `if` at the end need not agree.
    pub fn block(&mut self, block: &'a Block, used: bool) -> Lowered<'a> {
        self.scope(&block.statements, block.tail.as_deref(), used)
    }

    pub fn scope(&mut self, statements: &'a [Statement], tail: Option<&'a Expr>, used: bool) -> Lowered<'a> {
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
                    self.declare(&ident.name, value, Some(Rc::new(ty)));
                    Ok(())
                }
                ((value, _), _) => self.bind(pattern, value),
            },
            Statement::Assign { target, op, value } => {
                let new = self.expr(value)?;
                self.at(target.span.to(value.span), |this| this.assign_to(target, *op, new))
            }
            Statement::Expr(expr) => self.effect(expr).map(drop),
            Statement::Item(item) => {
                let span = match &item.kind {
                    ItemKind::Const(ast::Const { name, ty, value }) => {
                        let (value, _) = self.annotated(ty.as_ref(), value)?;
                        self.frame.add(&name.name, value, Binding::Fixed("a constant"));
                        return Ok(());
                    }
                    ItemKind::Import { span, .. } => *span,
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
            ExprKind::Block(block) => this.block(block, false),
            _ => this.expr(expr),
        }))?;
        Ok(Val::unit())
    }

    /// The value of a `let` or a `const`, and its type. New names in the annotation become dimensions.
    pub fn annotated(&mut self, ty: Option<&'a ast::Type>, expr: &'a Expr) -> Lowered<'a, (Val<'a>, Option<Ty<'a>>)> {
        let Some(annotation) = ty else { return Ok((self.expr(expr)?, None)) };
        let mut names = self.body_names();
        let ty = match self.resolve(annotation, &mut names) {
            Err(Stop::Failed) => return self.expr(expr).map(|_| (Val::Unknown, None)),
            ty => ty?,
        };
        let outer = self.frame.extents_may_differ;
        self.frame.extents_may_differ |= self.leaves_extents_open(&ty);
        let value = self.expr(expr);
        self.frame.extents_may_differ = outer;
        let value = value?;
        let conformed = self.guarded(|this| {
            let (mut values, solution) = this.conform(&[(&value, &ty, expr.span)], Mode::Annotation)?;
            this.solve_names(&mut names, &solution);
            this.declare_dims(&names, values[0].has_unknown().then_some(&Val::Unknown));
            Ok(values.remove(0))
        });
        match conformed {
            Err(Stop::Failed) => Ok((Val::Unknown, None)),
            conformed => Ok((conformed?, Some(self.resolve(annotation, &mut names)?))),
        }
    }

    /// Whether a type has a `?`, or a name that only a value will fix.
    pub fn leaves_extents_open(&self, ty: &Ty<'a>) -> bool {
        let open = |size: &Option<_>| size.as_ref().is_none_or(|size| self.solved(size, &Default::default()).is_none());
        ty.contains(&|form| matches!(form, Form::Tensor(_, shape) if shape.iter().any(open)))
    }

    fn assign_to(&mut self, target: &'a Expr, op: Option<BinaryOp>, new: Val<'a>) -> Lowered<'a, ()> {
        match (&target.kind, new.as_data()) {
            (ExprKind::Name(name), _) if name == "_" => return Ok(()),
            (ExprKind::Tuple(targets), Some(group))
                if group.kind == Kind::Tuple && group.items.len() == targets.len() =>
            {
                return targets
                    .iter()
                    .zip(&group.items)
                    .try_for_each(|(target, item)| self.assign_to(target, op, item.clone()));
            }
            (ExprKind::Tuple(targets), _) => return self.expected(&format!("a tuple of {}", targets.len()), &new),
            _ => {}
        }
        let mut steps = Vec::new();
        let slot = self.place(target, &mut steps)?;
        let old = self.frame.variables[slot].value.clone();
        let value = self.guarded(|this| {
            let value = this.store(&old, &steps, op, &new)?;
            match this.frame.variables[slot].binding.clone() {
                Binding::Local(Some(ty)) => this.conform_one(&value, &ty, Mode::Annotation),
                _ if steps.is_empty() => this.check_reassignment(&old, &value).map(|()| value),
                _ => Ok(value),
            }
        })?;
        self.assign(slot, value);
        Ok(())
    }

    /// A variable without an annotation keeps its structure and element types.
    fn check_reassignment(&mut self, old: &Val<'a>, new: &Val<'a>) -> Lowered<'a, ()> {
        match (old, new) {
            (Val::Tensor(x), Val::Tensor(y)) if self.dtypes.unify(x.dtype, y.dtype) => Ok(()),
            _ => self.zip(old, new, false).map(drop),
        }
    }

    fn place(&mut self, target: &'a Expr, steps: &mut Vec<Step<'a>>) -> Lowered<'a, Slot> {
        self.at(target.span, |this| match &target.kind {
            ExprKind::Name(name) => this.assignable(name),
            ExprKind::Field(base, field) => this.place(base, steps).inspect(|_| steps.push(Step::Field(field))),
            ExprKind::Index(base, indices) => {
                let slot = this.place(base, steps)?;
                let subscripts = this.subscripts(indices)?;
                match steps.last_mut() {
                    // `x[i][j] = v` changes one element, as `x[i, j] = v` does.
                    Some(Step::Index(before)) if before.iter().all(Subscript::is_position) => before.extend(subscripts),
                    _ => steps.push(Step::Index(subscripts)),
                }
                Ok(slot)
            }
            _ => this.fail(Code::SYNTAX, "only a variable, or a field or element of one, can be assigned to"),
        })
    }

    /// `old`, with the part at the end of `steps` replaced by `new` or combined with it.
    fn store(&mut self, old: &Val<'a>, steps: &[Step<'a>], op: Option<BinaryOp>, new: &Val<'a>) -> Lowered<'a> {
        match steps {
            [] => op.map_or(Ok(new.clone()), |op| self.operate(op, old, new)),
            [Step::Field(field), rest @ ..] => {
                let position = self.field_position(old, field)?;
                let group = old.as_group().expect("it has a field");
                let mut items = group.items.clone();
                items[position] = self.store(&items[position], rest, op, new)?;
                match group.kind {
                    Kind::Struct(def) => {
                        self.make_struct(def, &Vec::from_iter(items.into_iter().map(|item| (item, self.span))))
                    }
                    _ => {
                        self.check_reassignment(&group.items[position], &items[position])?;
                        self.bounded(Val::group(group.kind.clone(), items))
                    }
                }
            }
            [Step::Index(subscripts), rest @ ..] => {
                let reads = op.is_some() || !rest.is_empty();
                self.update(old, subscripts, reads, &mut |this, part| this.store(part, rest, op, new))
            }
        }
    }
}

fn nested_function(statement: &Statement) -> Option<&ast::Function> {
    let Statement::Item(item) = statement else { return None };
    if let ItemKind::Function(function) = &item.kind { Some(function) } else { None }
}
