//! `==` and `!=` on enums, and on strings that are chosen at run time.

use super::lowerer::Lowerer;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Binary, Compare, Symbolic, Unary};
use crate::syntax::ast::BinaryOp;

impl<'a> Lowerer<'a> {
    pub fn compare_values(&mut self, op: BinaryOp, left: &Val<'a>, right: &Val<'a>) -> Lowered<'a> {
        // `x == None` also asks whether an argument of any type was left out.
        let is_left_out = |a: &Val<'a>, b: &Val<'a>| {
            matches!(a, Val::None) && b.as_enum().is_none_or(|other| other.ty.none().is_none())
        };
        if !(left.is_tagged() || right.is_tagged()) || is_left_out(left, right) || is_left_out(right, left) {
            return self.operate(op, left, right);
        }
        self.zip(left, right, false)?;
        let equal = self.equal(left, right)?;
        if op == BinaryOp::Eq { Ok(equal.into()) } else { self.unary(Unary::Not, "!", &equal).map(Val::Tensor) }
    }

    /// Whether two values of one type are equal throughout.
    fn equal(&mut self, a: &Val<'a>, b: &Val<'a>) -> Lowered<'a, Tensor> {
        self.spend(1);
        let mut conditions = Vec::new();
        if let Some(ty) = a.as_enum().or(b.as_enum()).map(|own| own.ty) {
            let (x, y) = self.as_variant_of(a, &ty).zip(self.as_variant_of(b, &ty)).ok_or(Stop::Failed)?;
            conditions.push(self.equal_tags(&x.tag, &y.tag)?);
            for (&variant, payload) in x.payloads.iter().filter(|(variant, _)| !y.fields(**variant).is_empty()) {
                let is_it = self.is_variant(&x, variant)?;
                let either = [self.unary(Unary::Not, "!", &is_it)?, self.equal(payload, &y.payloads[&variant])?];
                conditions.push(self.logic(Binary::Or, &either)?);
            }
        } else if let Some((x, y)) = self.tag_of_text(a).zip(self.tag_of_text(b)) {
            conditions.push(self.equal_tags(&x, &y)?);
        } else if let Some((x, y)) = a.as_data().zip(b.as_data()) {
            for (a, b) in x.items.iter().zip(&y.items) {
                conditions.push(self.equal(a, b)?);
            }
        } else if !matches!(a, Val::None) {
            let (x, y) = (self.as_tensor(a)?, self.as_tensor(b)?);
            conditions.push(self.equal_tensors(&x, &y)?);
        }
        self.logic(Binary::And, &conditions)
    }

    fn equal_tags(&mut self, a: &Tensor, b: &Tensor) -> Lowered<'a, Tensor> {
        self.single_tag(a)?;
        self.single_tag(b)?;
        self.comparison(Compare::Eq, "==", a, b)
    }

    /// Tensors of different shapes are unequal.
    fn equal_tensors(&mut self, x: &Tensor, y: &Tensor) -> Lowered<'a, Tensor> {
        if x.rank() == 0 {
            return self.comparison(Compare::Eq, "==", x, y);
        }
        let mut extents = Vec::new();
        for (a, b) in x.shape.iter().zip(&y.shape) {
            let (a, b) = (self.size_value(a), self.size_value(b));
            extents.push(self.comparison(Compare::Eq, "==", &a, &b)?);
        }
        let same_shape = self.logic(Binary::And, &extents)?;
        self.short_circuit(&same_shape, true, |this| {
            let Some(y) = this.with_shape(y, &x.shape) else { return Ok(this.known_flag(false)) };
            let each = Arg::positional(this.comparison(Compare::Eq, "==", x, &y)?.into(), this.span);
            let all = this.builtin("all").and_then(|all| this.call(&all, vec![each]))?;
            this.as_tensor(&all)
        })
    }
}
