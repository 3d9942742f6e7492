//! Implicit arguments, which are found by matching the later parameters' types against the arguments' types.

use super::matcher::Matcher;
use super::{Built, Def, Kind, World};
use crate::diagnostics::Code;

impl World {
    /// Applies `function` to the first of `arguments`, each of which says whether `@` makes it explicit, after the
    /// implicit ones in front of it. If none of them can tell an implicit one, the result stays polymorphic in that.
    /// Also gives how many it has taken.
    pub fn apply_next(&mut self, mut function: Def, arguments: &[(Def, bool)]) -> Built<(Def, usize)> {
        let (value, is_explicit) = arguments[0];
        while !is_explicit && self.is_implicit(self.ty(function)) {
            let mut is_left_open = false;
            let solution = self.implicit(self.ty(function), |matcher, world, mut ty| {
                let mut rest = arguments;
                while let (Some([domain, codomain]), Some(&(argument, is_explicit))) = (world.as_pi(ty), rest.first()) {
                    if is_explicit || !world.is_implicit(ty) {
                        matcher.unify(world, domain, world.ty(argument))?;
                        rest = &rest[1..];
                    }
                    ty = codomain;
                }
                is_left_open = !matcher.has_met_unknown() && world.as_pi(ty).is_some();
                Ok(())
            })?;
            if solution.is_none() && is_left_open {
                let (pi, yes) = (self.ty(function), self.boolean(true)?);
                let lambda = self.open_lambda("partial", self.operands(pi)[0]);
                let body = self.variable(lambda).and_then(|var| self.apply(function, var))?;
                let body = self.apply_inferring(body, arguments)?;
                self.declare_lambda(lambda, true, self.ty(body))?;
                return Ok((self.define_lambda(lambda, yes, body)?, arguments.len()));
            }
            function = self.apply_implicit(function, solution)?;
        }
        Ok((self.apply(function, value)?, 1))
    }

    pub fn apply_inferring(&mut self, mut function: Def, mut arguments: &[(Def, bool)]) -> Built {
        while !arguments.is_empty() {
            let (applied, count) = self.apply_next(function, arguments)?;
            (function, arguments) = (applied, &arguments[count..]);
        }
        Ok(function)
    }

    /// For a `fun` whose continuation does not exist yet.
    pub fn with_implicits_of_fun(&mut self, mut function: Def, argument: Def) -> Built {
        while self.is_implicit(self.ty(function)) {
            let solution = self.implicit(self.ty(function), |matcher, world, rest| {
                let fun = world.as_fun(world.past_implicits(rest));
                fun.map_or(Ok(()), |[wanted, _]| matcher.unify(world, wanted, world.ty(argument)))
            })?;
            function = self.apply_implicit(function, solution)?;
        }
        Ok(function)
    }

    /// A polymorphic value with the implicit arguments that would make it a `wanted`, if those can be told.
    pub(super) fn instantiate(&mut self, mut value: Def, wanted: Def) -> Built<Option<Def>> {
        while self.is_implicit(self.ty(value)) {
            let search = |matcher: &mut Matcher, world: &mut World, rest| {
                matcher.unify(world, world.past_implicits(rest), wanted)
            };
            let Some(solution) = self.implicit(self.ty(value), search)? else { return Ok(None) };
            value = self.deeper(|world| world.apply(value, solution))?;
        }
        Ok(Some(value))
    }

    /// The type that a polymorphic function of type `ty` has when it is given a `domain`.
    pub(super) fn type_at(&mut self, mut ty: Def, domain: Def) -> Built<Option<Def>> {
        while self.is_implicit(ty) {
            let search = |matcher: &mut Matcher, world: &mut World, rest| {
                let pi = world.as_pi(world.past_implicits(rest));
                pi.map_or(Ok(()), |[own, _]| matcher.unify(world, own, domain))
            };
            let Some(solution) = self.implicit(ty, search)? else { return Ok(None) };
            ty = self.deeper(|world| world.operand_for(ty, 1, solution))?;
        }
        Ok(Some(ty))
    }

    fn past_implicits(&self, mut ty: Def) -> Def {
        while self.kind(ty) == (Kind::Pi { is_implicit: true }) && !self.is_recursive(ty) {
            ty = self.operands(ty)[1];
        }
        ty
    }

    /// The argument for an implicit function type. `search` gets the type that is left after it.
    fn implicit(
        &mut self,
        pi: Def,
        search: impl FnOnce(&mut Matcher, &mut World, Def) -> Built<()>,
    ) -> Built<Option<Def>> {
        self.burn_fuel()?;
        let Some(var) = self.binder(pi).map(|binder| binder.var) else {
            return Ok((self.operands(pi)[0] == World::UNIT_TYPE).then_some(World::UNIT));
        };
        let mut matcher = Matcher::new(var);
        search(&mut matcher, self, self.operands(pi)[1])?;
        matcher.solve(self)
    }

    fn apply_implicit(&mut self, function: Def, solution: Option<Def>) -> Built {
        let Some(solution) = solution else {
            let message = format!("the arguments do not tell the implicit one of a `{}`", self.show(self.ty(function)));
            let error = self.error(Code::CANNOT_INFER, message);
            return Err(error.note("an argument may have the wrong type; `@` gives an implicit argument explicitly"));
        };
        self.apply(function, solution)
    }
}
