//! Operators and casts.

use super::lowerer::Lowerer;
use crate::diagnostics::Code;
use crate::front::mind::tensors::conform::Mode;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::numbers::Literal;
use crate::front::mind::values::outcome::{Lowered, recover};
use crate::front::mind::values::ty::Form;
use crate::front::mind::values::value::{Val, truth};
use crate::ir::DType;
use crate::syntax::ast::{self, BinaryOp, Expr, ExprKind};

impl<'a> Lowerer<'a> {
    pub fn chain(&mut self, first: &'a Expr, rest: &'a [(BinaryOp, Expr)]) -> Lowered<'a> {
        let mut left = self.expr(first)?;
        let mut left_span = first.span;
        for (op, operand) in rest {
            let span = first.span.to(operand.span);
            left = recover(self.at(span, |this| match op {
                BinaryOp::And | BinaryOp::Or => {
                    let left = this.condition_from(&left, left_span)?;
                    if this.frame.in_const_condition && truth(&left) == Some(*op == BinaryOp::Or) {
                        return Ok(left.into());
                    }
                    this.short_circuit(&left, *op == BinaryOp::And, |this| this.condition(operand)).map(Val::Tensor)
                }
                _ => this.expr(operand).and_then(|right| match op {
                    BinaryOp::Eq | BinaryOp::Ne => this.compare_values(*op, &left, &right),
                    _ => this.operate(*op, &left, &right),
                }),
            }))?;
            left_span = span;
        }
        Ok(left)
    }

    /// `operand as ty`. As in Rust, a literal takes the type directly when it is of the same kind.
    pub fn cast_expr(&mut self, operand: &'a Expr, ty: &'a ast::Type) -> Lowered<'a> {
        let (value, ty) = (self.expr(operand)?, self.resolve(ty, &mut self.body_names())?);
        let value = match value.as_enum() {
            Some(own) if own.ty.is_plain => own.tag.into(),
            Some(own) => {
                let message = format!("`{}` has payloads, so `as` cannot make a number of it", own.ty.name());
                return self.fail_with_hint(Code::TYPE_MISMATCH, message, "use `match`");
            }
            None => value,
        };
        let (x, Form::Tensor(dtype, shape)) = (self.as_tensor(&value)?, &ty.form) else {
            return self.fail(Code::TYPE_MISMATCH, "`as` converts to an element type, such as `f32`");
        };
        let plain = x.literal && !matches!(operand.kind, ExprKind::Name(_) | ExprKind::Binary(..));

        let float = self.dtypes.resolve(x.dtype).is_float();
        let settled = self.dtypes.settled(*dtype);
        let is_u64 = |literal: &Literal| settled == Some(DType::U64) && literal.tensor(DType::U64).is_some();
        let fits = x.fits_integer(settled) || self.body.literals.get(&x.value).is_some_and(is_u64);
        if plain && (float || fits || settled == Some(DType::I64)) {
            self.dtypes.unify(x.dtype, *dtype);
        }
        let cast = self.cast(&x, *dtype).into();
        if shape.is_empty() { Ok(cast) } else { self.conform_one(&cast, &ty, Mode::Annotation) }
    }
}
