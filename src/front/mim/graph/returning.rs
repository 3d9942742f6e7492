//! A `con` whose last parameter is its `return`, as the `fun` that it is.

use super::{Built, Def, Kind, Label, Names, World};
use std::rc::Rc;

impl World {
    /// The number of parameters and the result, if `ty` is `Cn [A, ..., Cn R]`.
    pub fn as_returning(&self, ty: Def) -> Option<(u64, Def)> {
        let [domain, World::BOTTOM] = self.as_pi(ty)? else { return None };
        let arity = self.literal_arity(domain)?;
        let last = if arity == 1 { domain } else { *self.operands(domain).last()? };
        let [result, World::BOTTOM] = self.as_pi(last)? else { return None };
        Some((arity, result))
    }

    /// The argument of such a function without its continuation, and that.
    pub fn split_return(&mut self, argument: Def, arity: u64) -> Built<[Def; 2]> {
        let mut parts = self.projections(argument, arity)?;
        let continuation = parts.remove(parts.len() - 1);
        Ok([self.tuple(parts)?, continuation])
    }

    /// The `fun` that does what a lambda of such a type does. Any other lambda stays as it is.
    pub fn as_fun_lambda(&mut self, lambda: Def) -> Built {
        let Some((arity @ (1 | 3..), _)) = self.as_returning(self.ty(lambda)) else { return Ok(lambda) };
        if let Some(&known) = self.funs.get(&lambda) {
            return Ok(known);
        }
        let (label, domain) = (self.label(lambda), self.ty(self.var(lambda)));
        let mut parts = label.parameters.parts.clone().filter(|parts| parts.len() as u64 == arity);
        let own_return = parts.as_mut().and_then(Vec::pop).unwrap_or_default();
        let named = |parameters| Rc::new(Label { parameters, ..Label::clone(&label) });
        let given = Names { name: None, parts };

        // A component's type sees only those before it, so anything can stand for the rest.
        let component = |world: &mut World, position: u64, before: Def| {
            let mut earlier =
                (0..position).map(|at| world.project(before, arity - 1, at)).collect::<Built<Vec<_>>>()?;
            earlier.resize(arity as usize, World::UNIT);
            match world.kind(domain) {
                _ if arity == 1 => Ok(domain),
                Kind::Array => Ok(world.operands(domain)[1]),
                _ => world.tuple(earlier).and_then(|earlier| world.operand_for(domain, position as usize, earlier)),
            }
        };
        let argument = self.open(Kind::Sigma, None, arity as usize - 1, named(given.clone()));
        for position in 0..arity - 1 {
            component(self, position, self.var(argument)).map(|ty| self.add_operand(argument, ty))?;
        }
        let (argument, pair) = (self.close_sigma(argument)?, self.open(Kind::Sigma, None, 2, named(Names::default())));
        self.add_operand(pair, argument);
        let first = self.project(self.var(pair), 2, 0)?;
        component(self, arity - 1, first).map(|ty| self.add_operand(pair, ty))?;
        let pair = self.close_sigma(pair)?;

        let fun =
            self.open(Kind::Lambda, Some(pair), 2, named(Names { name: None, parts: Some(vec![given, own_return]) }));
        self.declare_lambda(fun, false, World::BOTTOM)?;
        let ([first, continuation], no) = (self.both(self.var(fun))?, self.boolean(false)?);
        let all =
            self.projections(first, arity - 1).and_then(|parts| self.tuple([parts, vec![continuation]].concat()))?;
        self.operand_for(lambda, 1, all).and_then(|body| self.define_lambda(fun, no, body))?;
        self.funs.insert(lambda, fun);
        Ok(fun)
    }
}
