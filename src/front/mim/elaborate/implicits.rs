//! Application. Implicit arguments are found by matching the later parameters' types against the arguments' types.

use super::Elaborator;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::syntax::ast::Expr;
use rustc_hash::{FxHashMap, FxHashSet};

/// Tuple types longer than this are not taken apart in search of a solution.
const MAX_MATCHED: u64 = 1024;

impl Elaborator<'_> {
    pub(super) fn application(&mut self, callee: &Expr, arguments: &[(Expr, bool)]) -> Built {
        let mut function = self.expr(callee)?;
        let values = arguments
            .iter()
            .map(|(argument, is_explicit)| Ok((self.expr(argument)?, *is_explicit)))
            .collect::<Built<Vec<_>>>()?;
        for (position, &(value, is_explicit)) in values.iter().enumerate() {
            self.world.span = callee.span.to(arguments[position].0.span);
            while !is_explicit && self.world.is_implicit(self.world.ty(function)) {
                function = self.apply_implicit(function, |matcher, world, rest| {
                    matcher.arguments(world, rest, &values[position..])
                })?;
            }
            function = self.world.apply(function, value)?;
        }
        Ok(function)
    }

    /// For a `fun` whose continuation does not exist yet.
    pub(super) fn with_implicits_of_fun(&mut self, mut function: Def, argument: Def) -> Built {
        while self.world.is_implicit(self.world.ty(function)) {
            function = self.apply_implicit(function, |matcher, world, mut rest| {
                while world.is_implicit(rest) {
                    rest = world.operands(rest)[1];
                }
                world.as_fun(rest).map_or(Ok(()), |[wanted, _]| matcher.unify(world, wanted, world.ty(argument)))
            })?;
        }
        Ok(function)
    }

    /// `search` gets the type that is left after the implicit parameter.
    fn apply_implicit(
        &mut self,
        function: Def,
        search: impl FnOnce(&mut Matcher, &mut World, Def) -> Built<()>,
    ) -> Built {
        let world = &mut *self.world;
        let pi = world.ty(function);
        let mut solution = None;
        if let Some(var) = world.binder(pi).map(|binder| binder.var) {
            let mut matcher = Matcher { var, solved: FxHashMap::default(), seen: FxHashSet::default() };
            search(&mut matcher, world, world.operands(pi)[1])?;
            solution = matcher.solution(world, var)?;
        }
        let Some(solution) = solution.or((world.operands(pi)[0] == World::UNIT_TYPE).then_some(World::UNIT)) else {
            let error = world.error(
                Code::CANNOT_INFER,
                format!("the arguments do not tell the implicit one of a `{}`", world.show(pi)),
            );
            return Err(error.note("an argument may have the wrong type; `@` gives an implicit argument explicitly"));
        };
        world.apply(function, solution)
    }
}

struct Matcher {
    var: Def,
    /// For the variable and its projections. The first match counts, and the application then checks the others.
    solved: FxHashMap<Def, Def>,
    seen: FxHashSet<(Def, Def)>,
}

impl Matcher {
    fn arguments(&mut self, world: &mut World, mut ty: Def, mut arguments: &[(Def, bool)]) -> Built<()> {
        while let (Some([domain, codomain]), Some(&(argument, is_explicit))) = (world.as_pi(ty), arguments.first()) {
            if is_explicit || !world.is_implicit(ty) {
                self.unify(world, domain, world.ty(argument))?;
                arguments = &arguments[1..];
            }
            ty = codomain;
        }
        Ok(())
    }

    fn is_unknown(&self, world: &World, def: Def) -> bool {
        def == self.var
            || world
                .pair(def, Kind::Extract)
                .is_some_and(|[whole, index]| world.literal_value(index).is_some() && self.is_unknown(world, whole))
    }

    fn unify(&mut self, world: &mut World, pattern: Def, actual: Def) -> Built<()> {
        if !world.has_free(pattern, |&free| free == self.var) || !self.seen.insert((pattern, actual)) {
            return Ok(());
        }
        if self.is_unknown(world, pattern) {
            self.solved.entry(pattern).or_insert(actual);
            return Ok(());
        }
        let (kind, parts, others) =
            (world.kind(pattern), world.operands(pattern).to_vec(), world.operands(actual).to_vec());
        let pairs: Vec<_> = match (kind, world.kind(actual)) {
            (Kind::Lambda | Kind::Var, _) => Vec::new(),
            (_, other) if other == kind && parts.len() == others.len() => parts.into_iter().zip(others).collect(),
            (Kind::Sigma, Kind::Array) | (Kind::Tuple, Kind::Pack) => {
                parts.into_iter().map(|part| (part, others[1])).collect()
            }
            (Kind::Array, Kind::Sigma) | (Kind::Pack, Kind::Tuple) if others.len() as u64 <= MAX_MATCHED => {
                let extent = world.nat(others.len() as u64)?;
                // `«i: n; Ts#i»` matches any tuple type.
                let elements = match world.pair(parts[1], Kind::Extract).filter(|_| world.binder(pattern).is_some()) {
                    Some([types, _]) => vec![(types, world.tuple(others)?)],
                    None => others.into_iter().map(|other| (parts[1], other)).collect(),
                };
                [vec![(parts[0], extent)], elements].concat()
            }
            (Kind::Array | Kind::Pack, _) => vec![(parts[0], world.nat(1)?), (parts[1], actual)],
            (Kind::Tuple, _) if world.literal_arity(world.ty(actual)) == Some(parts.len() as u64) => {
                let elements = world.projections(actual, parts.len() as u64)?;
                parts.into_iter().zip(elements).collect()
            }
            _ => Vec::new(),
        };
        pairs.into_iter().try_for_each(|(pattern, actual)| self.unify(world, pattern, actual))
    }

    fn solution(&self, world: &mut World, unknown: Def) -> Built<Option<Def>> {
        if let Some(&solution) = self.solved.get(&unknown) {
            return Ok(Some(solution));
        }
        let Some(arity @ 2..=MAX_MATCHED) = world.literal_arity(world.ty(unknown)) else { return Ok(None) };
        let parts = world
            .projections(unknown, arity)?
            .into_iter()
            .map(|part| self.solution(world, part))
            .collect::<Built<Option<Vec<_>>>>()?;
        parts.map(|parts| world.tuple(parts)).transpose()
    }
}
