//! Expressions.

use super::{Elaborator, names};
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, Names, World};
use crate::front::mim::plugins::{float_literal, modulus};
use crate::front::mim::syntax::ast::{Expr, ExprKind, Group, Name, Number};

impl Elaborator<'_> {
    pub(super) fn ty(&mut self, expr: &Expr) -> Built {
        let ty = self.expr(expr)?;
        self.world.check_is_type(ty)
    }

    /// Afterwards the world's span is that of `expr`.
    pub(super) fn expr(&mut self, expr: &Expr) -> Built {
        let def = self.unspanned(expr)?;
        self.world.span = expr.span;
        Ok(def)
    }

    fn unspanned(&mut self, expr: &Expr) -> Built {
        self.world.span = expr.span;
        match &expr.kind {
            ExprKind::Name(name) => self.look_up(name, expr.span),
            ExprKind::Star => Ok(World::STAR),
            ExprKind::Nat => Ok(World::NAT),
            ExprKind::Bottom => Ok(World::BOTTOM),
            ExprKind::Idx(size) => self.expr(size).and_then(|size| self.world.idx(size)),
            ExprKind::Literal(number, ty) => {
                let ty = ty.as_ref().map(|ty| self.ty(ty)).transpose()?;
                self.world.span = expr.span;
                self.literal(number, ty)
            }
            ExprKind::Tuple(elements) => self.exprs(elements).and_then(|elements| self.world.tuple(elements)),
            ExprKind::Sigma(pattern) => self.pattern_type(pattern),
            ExprKind::Pi(groups, codomain) => self.scoped(|this| this.pi(groups, codomain)),
            ExprKind::Continuation(domain, result) => {
                let domain = match result {
                    Some(result) => self.returning_domain(domain, Some(result))?,
                    None => self.pattern_type(domain)?,
                };
                self.world.continuation_type(domain)
            }
            ExprKind::Repeat { is_pack, extents, body } => self.scoped(|this| this.repeat(*is_pack, extents, body)),
            ExprKind::Apply(callee, arguments) => self.application(callee, arguments),
            ExprKind::Extract(tuple, indices) => indices.iter().try_fold(self.expr(tuple)?, |tuple, index| {
                let index = self.expr(index)?;
                self.world.extract(tuple, index)
            }),
            ExprKind::Insert(operands) => {
                let operands = self.exprs(&operands[..])?;
                self.world.span = expr.span;
                self.world.insert(operands[0], operands[1], operands[2])
            }
            ExprKind::Lambda(function) => self.scoped(|this| Ok(this.functions(std::slice::from_ref(function))?[0])),
            ExprKind::Ret(pattern, operands) => self.ret(pattern, operands),
            ExprKind::Block(declarations, body) => self.scoped(|this| {
                declarations.iter().try_for_each(|declaration| this.declaration(declaration))?;
                this.expr(body)
            }),
        }
    }

    fn exprs(&mut self, exprs: &[Expr]) -> Built<Vec<Def>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn literal(&mut self, number: &Number, ty: Option<Def>) -> Built {
        let world = &mut *self.world;
        let size = ty.and_then(|ty| world.idx_size(ty));
        let (value, is_negative) = match *number {
            Number::Integer { value, is_negative } if size.is_some() || ty.is_none_or(|ty| ty == World::NAT) => {
                (value, is_negative && value > 0)
            }
            Number::Integer { value, is_negative } => {
                return float_literal(world, &format!("{}{value}", if is_negative { "-" } else { "" }), ty);
            }
            Number::Real(ref text) => return float_literal(world, text, ty),
        };
        let ty = ty.unwrap_or(World::NAT);
        let value = match size.and_then(|size| world.literal_value(size)).map(modulus) {
            _ if !is_negative => value,
            Some(size) if u128::from(value) <= size / 2 => (size - u128::from(value)) as u64,
            _ => return Err(world.error(Code::INVALID_NUMBER, format!("-{value} does not fit `{}`", world.show(ty)))),
        };
        world.check_literal(Kind::Literal(value), ty)?;
        world.literal(ty, value)
    }

    fn pi(&mut self, groups: &[Group], codomain: &Expr) -> Built {
        let mut binders = Vec::new();
        for Group { pattern, is_implicit, .. } in groups {
            let domain = self.pattern_type(pattern)?;
            let pi =
                self.open(Kind::Pi { is_implicit: *is_implicit }, Some(domain), 2, "", pattern.span, names(pattern));
            let var = self.world.variable(pi)?;
            self.destructure(pattern, var, false)?;
            binders.push(pi);
        }
        let codomain = self.ty(codomain)?;
        binders.into_iter().rev().try_fold(codomain, |codomain, pi| self.world.close(pi, codomain))
    }

    fn repeat(&mut self, is_pack: bool, extents: &[(Option<Name>, Expr)], body: &Expr) -> Built {
        let mut binders = Vec::new();
        for (index, extent) in extents {
            let size = self.expr(extent)?;
            let (domain, names) =
                (self.world.idx(size)?, Names { name: index.as_ref().map(|index| index.text.clone()), parts: None });
            let binder =
                self.open(if is_pack { Kind::Pack } else { Kind::Array }, Some(domain), 2, "", extent.span, names);
            let var = self.world.variable(binder)?;
            index.iter().try_for_each(|index| self.define(index, var))?;
            binders.push(binder);
        }
        let body = self.expr(body)?;
        binders.into_iter().rev().try_fold(body, |body, binder| self.world.close(binder, body))
    }
}
