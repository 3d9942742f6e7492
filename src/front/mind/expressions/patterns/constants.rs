//! The patterns that compare: literals, ranges and constants.

use super::case::{Case, Domain, Interval, Operand, Whole};
use crate::diagnostics::Code;
use crate::front::mind::expressions::frame::{Binding, CAPTURED, CONSTANT};
use crate::front::mind::expressions::lowerer::Lowerer;
use crate::front::mind::source::def::Def;
use crate::front::mind::source::program::Definition;
use crate::front::mind::values::enums::text_tag;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::DType;
use crate::syntax::ast::{self, BinaryOp, ItemKind};
use std::ops::RangeInclusive;

fn all_of(dtype: DType) -> RangeInclusive<i128> {
    let bits = 8 * dtype.size() as u32;
    if dtype.is_unsigned() { 0..=(1 << bits) - 1 } else { -(1 << (bits - 1))..=(1 << (bits - 1)) - 1 }
}

impl<'a> Lowerer<'a> {
    /// A closure does not tell the constants that it has captured from variables, so there the capital letter does.
    pub fn is_constant(&self, path: &str) -> bool {
        match self.frame.slot(path).map(|slot| &self.frame.variables[slot].binding) {
            Some(&Binding::Fixed(what)) => {
                what == CONSTANT || (what == CAPTURED && path.starts_with(char::is_uppercase))
            }
            Some(_) => false,
            None => self.constant_item(path).is_some(),
        }
    }

    fn constant_item(&self, path: &str) -> Option<Def<'a, ast::Const>> {
        match self.definition(self.frame.file, path)? {
            Definition::Item(ast::Item { kind: ItemKind::Const(ast), .. }, file) => Some(Def { ast, file }),
            _ => None,
        }
    }

    pub fn operand(&mut self, operand: Operand<'a>) -> Lowered<'a> {
        match operand {
            Operand::Expr(expr) => self.expr(expr),
            Operand::Constant(path) => match self.constant_item(path).filter(|_| self.frame.slot(path).is_none()) {
                Some(def) => self.constant(def),
                None => self.name(path),
            },
        }
    }

    /// The case that takes what compares like this with each operand.
    pub fn comparing(&mut self, tests: Vec<(BinaryOp, Operand<'a>)>, value: &Val<'a>) -> Lowered<'a, Case<'a>> {
        let mut bounds = Vec::new();
        for &(op, operand) in &tests {
            let bound = self.operand(operand)?;
            if !matches!(value, Val::Unknown) {
                self.zip(value, &bound, false)?;
            }
            match (&bound, bound.as_enum()) {
                (Val::Text(text), _) if op == BinaryOp::Eq => {
                    let tag = text_tag(text).into();
                    return Ok(Case::Value(tests, Some(Interval { taken: tag..=tag, among: Domain::Texts })));
                }
                (_, Some(own)) if op == BinaryOp::Eq => {
                    return Ok(match own.known_variant().filter(|&variant| own.fields(variant).is_empty()) {
                        Some(variant) => Case::Parts(Whole::Variant(own.ty, variant), Vec::new()),
                        None => Case::Value(tests, None),
                    });
                }
                (Val::Tensor(x), _) if x.rank() == 0 => bounds.push((op, x.clone())),
                _ => return self.expected("a number, a `bool`, a string or a variant", &bound),
            }
        }
        Ok(Case::Value(tests, self.interval(&bounds, matches!(value, Val::Unknown))?))
    }

    /// `None` for floats, and for bounds that are known only at run time.
    fn interval(&mut self, bounds: &[(BinaryOp, Tensor)], is_untyped: bool) -> Lowered<'a, Option<Interval>> {
        let variable = bounds.first().ok_or(Stop::Failed)?.1.dtype;
        let dtype = self.dtypes.resolve(variable);
        if dtype.is_float() {
            return Ok(None);
        }
        self.dtypes.restrict(variable, |dtype| !dtype.is_float());
        let all = if dtype == DType::Bool { 0..=1 } else { all_of(dtype) };
        let (mut first, mut last) = (*all.start(), *all.end());
        for (op, x) in bounds {
            let bound = match (self.body.literals.get(&x.value), x.known_scalar().and_then(|size| size.constant())) {
                (Some(literal), _) => match literal.elements[0].scalar(dtype).map(|scalar| scalar.as_i64()) {
                    Some(bits) if dtype == DType::U64 => i128::from(bits as u64),
                    Some(bound) => bound.into(),
                    None => {
                        return self.fail(Code::INVALID_NUMBER, format!("this literal is out of range for `{dtype}`"));
                    }
                },
                (None, Some(bound)) if all.contains(&bound.into()) => bound.into(),
                _ => return Ok(None),
            };
            match op {
                BinaryOp::Ge => first = bound,
                BinaryOp::Le => last = bound,
                BinaryOp::Lt => last = bound - 1,
                _ => (first, last) = (bound, bound),
            }
        }
        if first > last {
            return self.fail(Code::TYPE_MISMATCH, "this range is empty");
        }
        let among = match dtype {
            DType::Bool => Domain::Truths,
            _ if is_untyped => Domain::Unknown,
            _ => Domain::Integers(all),
        };
        Ok(Some(Interval { taken: first..=last, among }))
    }
}
