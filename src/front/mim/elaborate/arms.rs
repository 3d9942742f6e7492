//! `match`, and rewrite rules. Both are made of lambdas.

use super::{Elaborator, names};
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::{Built, Def, Kind};
use crate::front::mim::syntax::ast::{Expr, Pattern, Rule};

impl Elaborator<'_> {
    /// A lambda that is always reduced.
    fn lambda_of(
        &mut self,
        name: &str,
        pattern: &Pattern,
        domain: Def,
        body: impl FnOnce(&mut Self) -> Built,
    ) -> Built {
        self.scoped(|this| {
            let lambda = this.open(Kind::Lambda, Some(domain), 2, name, pattern.span, names(pattern));
            this.world.variable(lambda).and_then(|var| this.destructure(pattern, var, false))?;
            let (body, yes) = (body(this)?, this.world.boolean(true)?);
            this.world.declare_lambda(lambda, false, this.world.ty(body))?;
            this.world.define_lambda(lambda, yes, body)
        })
    }

    pub(super) fn match_on(&mut self, value: &Expr, arms: &[(Pattern, Expr)]) -> Built {
        let (span, value, mut lambdas) = (self.world.span, self.expr(value)?, Vec::new());
        let union = self.world.ty(value);
        let mut left = self.world.members(union);
        for (pattern, body) in arms {
            let domain = self.arm_type(pattern, &left)?;
            if !self.world.covers(union, domain) {
                let message = format!("`{}` is no member of `{}`", self.world.show(domain), self.world.show(union));
                return Err(Diagnostic::error(Code::TYPE_MISMATCH, pattern.span, message));
            }
            left.retain(|&member| !self.world.covers(domain, member));
            lambdas.push(self.lambda_of("arm", pattern, domain, |this| this.expr(body))?);
        }
        self.world.span = span;
        self.world.match_on(value, lambdas)
    }

    /// Without types, a name takes all the members that are left, and a tuple of names the one with as many elements.
    fn arm_type(&mut self, pattern: &Pattern, left: &[Def]) -> Built {
        fn is_typed(pattern: &Pattern) -> bool {
            pattern.ty.is_some() || pattern.parts.as_ref().is_some_and(|parts| parts.iter().all(is_typed))
        }
        if is_typed(pattern) {
            return self.scoped(|this| this.pattern_type(pattern));
        }
        let count = pattern.parts.as_ref().map(|parts| parts.len() as u64).filter(|&count| count != 1);
        let fits = |member: &Def| count.is_none() || self.world.literal_arity(*member) == count;
        match left.iter().copied().filter(fits).collect::<Vec<_>>() {
            members if members.len() == 1 || (count.is_none() && !members.is_empty()) => self.world.union(members),
            _ => Err(Diagnostic::error(Code::CANNOT_INFER, pattern.span, "this arm needs a type")),
        }
    }

    pub(super) fn rule(&mut self, rule: &Rule) -> Built<()> {
        let domain = self.scoped(|this| this.pattern_type(&rule.variables))?;
        let lambda = self.lambda_of(&rule.name.text, &rule.variables, domain, |this| {
            let (from, yes) = (this.expr(&rule.from)?, this.world.boolean(true)?);
            if rule.normalizes && this.world.kind(from) != Kind::App {
                let message = format!("`norm` rewrites applications, and this comes to `{}`", this.world.show(from));
                return Err(this.world.error(Code::UNSUPPORTED, message));
            }
            let guard = rule.guard.as_ref().map_or(Ok(yes), |guard| this.expr(guard))?;
            this.world.check(guard, this.world.ty(yes))?;
            let to = this.expr(&rule.to).and_then(|to| this.world.coerce(to, this.world.ty(from)))?;
            this.world.tuple(vec![from, guard, to])
        })?;
        if rule.normalizes {
            self.world.norms.push(lambda);
        }
        self.world.rule(lambda).and_then(|def| self.define(&rule.name, def, None))
    }
}
