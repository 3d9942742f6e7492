//! Assignment to variables and their parts.

use crate::diagnostics::Code;
use crate::front::mind::expressions::frame::{Binding, Slot};
use crate::front::mind::expressions::lowerer::Lowerer;
use crate::front::mind::tensors::conform::Mode;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::tensors::subscripts::{Change, Written};
use crate::front::mind::values::dtypes::is_number;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Kind, Val};
use crate::ir::Unary;
use crate::syntax::ast::{BinaryOp, Expr, ExprKind, Ident};

/// One step from a variable to the part of it that is assigned to.
enum Step<'a> {
    Field(&'a Ident),
    Index(Vec<Written>),
}

impl<'a> Lowerer<'a> {
    pub fn assign_to(&mut self, target: &'a Expr, op: Option<BinaryOp>, new: Val<'a>) -> Lowered<'a, ()> {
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
        let value = self.store(&old, &steps, op, &new)?;
        let value = match self.frame.variables[slot].binding.clone() {
            Binding::Local(Some(ty)) => self.conform_one(&value, &ty, Mode::Annotation)?,
            _ if steps.is_empty() => self.check_reassignment(&old, &value).map(|()| value)?,
            _ => value,
        };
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
                    Some(Step::Index(before)) if before.iter().all(Written::is_position) => before.extend(subscripts),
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
                let terms = match (op, rest) {
                    (Some(op @ (BinaryOp::Add | BinaryOp::Sub)), []) if subscripts.iter().any(Written::is_picks) => {
                        let terms = self.as_tensor(new)?;
                        self.allow(terms.dtype, "+=", is_number)?;
                        Some(if op == BinaryOp::Add { terms } else { self.unary(Unary::Neg, "-", &terms)? })
                    }
                    _ => None,
                };
                let otherwise = if op.is_some() || !rest.is_empty() { Change::Modify } else { Change::Replace };
                let change = terms.as_ref().map_or(otherwise, Change::Add);
                self.update(old, subscripts, change, &mut |this, part| this.store(part, rest, op, new))
            }
        }
    }

    /// The variable that an assignment to `name` changes.
    fn assignable(&mut self, name: &'a str) -> Lowered<'a, Slot> {
        let what = match self.frame.slot(name).map(|slot| (slot, &self.frame.variables[slot].binding)) {
            Some((slot, Binding::Local(_))) => return Ok(slot),
            Some((_, Binding::Fixed(what))) => what,
            _ => self.name(name).map(|_| "not a variable")?,
        };
        self.fail(Code::TYPE_MISMATCH, format!("cannot assign to `{name}`, which is {what}"))
    }
}
