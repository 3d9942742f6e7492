//! What each binary operator of the source does.

use super::emitter::Emitter;
use crate::diagnostics::Code;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::ty::Form;
use crate::front::mind::values::value::Val;
use crate::ir::{Binary, Compare};
use crate::syntax::POWER_HINT;
use crate::syntax::ast::BinaryOp;

impl<'a> Emitter<'a> {
    /// `Some` for what is compared at compile time: two strings, two element types, or anything and `None`.
    fn are_same(&mut self, a: &Val<'a>, b: &Val<'a>) -> Option<bool> {
        match (a, b) {
            (Val::Unknown, _) | (_, Val::Unknown) => None,
            (Val::None, other) | (other, Val::None) => Some(matches!(other, Val::None)),
            (Val::Text(a), Val::Text(b)) => Some(a == b),
            (Val::Type(a), Val::Type(b)) => match (&a.form, &b.form) {
                (&Form::Tensor(a, _), &Form::Tensor(b, _)) => Some(self.dtypes.settled(a)? == self.dtypes.settled(b)?),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn operate(&mut self, op: BinaryOp, left: &Val<'a>, right: &Val<'a>) -> Lowered<'a> {
        if let (BinaryOp::Eq | BinaryOp::Ne, Some(same)) = (op, self.are_same(left, right)) {
            return Ok(self.known_flag(same == (op == BinaryOp::Eq)).into());
        }
        let (a, b) = (&self.as_tensor(left)?, &self.as_tensor(right)?);
        match op {
            BinaryOp::Add => self.binary(Binary::Add, "+", a, b),
            BinaryOp::Sub => self.binary(Binary::Sub, "-", a, b),
            BinaryOp::Mul => self.binary(Binary::Mul, "*", a, b),
            BinaryOp::Div => self.binary(Binary::Div, "/", a, b),
            BinaryOp::Rem => self.binary(Binary::Rem, "%", a, b),
            BinaryOp::BitAnd | BinaryOp::And => self.binary(Binary::And, "&", a, b),
            BinaryOp::BitOr | BinaryOp::Or => self.binary(Binary::Or, "|", a, b),
            BinaryOp::BitXor if [a, b].iter().any(|x| !self.dtypes.may_be(x.dtype, |dtype| !dtype.is_float())) => {
                self.fail_with_hint(Code::DTYPE_NOT_ALLOWED, "`^` is the exclusive or, and takes no floats", POWER_HINT)
            }
            BinaryOp::BitXor => self.binary(Binary::Xor, "^", a, b),
            BinaryOp::Shl => self.binary(Binary::Shl, "<<", a, b),
            BinaryOp::Shr => self.binary(Binary::Shr, ">>", a, b),
            BinaryOp::Eq => self.comparison(Compare::Eq, "==", a, b),
            BinaryOp::Ne => self.comparison(Compare::Ne, "!=", a, b),
            BinaryOp::Lt => self.comparison(Compare::Lt, "<", a, b),
            BinaryOp::Le => self.comparison(Compare::Le, "<=", a, b),
            BinaryOp::Gt => self.comparison(Compare::Gt, ">", a, b),
            BinaryOp::Ge => self.comparison(Compare::Ge, ">=", a, b),
            BinaryOp::Matmul => self.matmul(a, b),
        }
        .map(Val::Tensor)
    }
}
