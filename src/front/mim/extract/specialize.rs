//! Removes types and functions from calls, by copying the callee for each one that it is given.

use super::Extractor;
use super::layout::is_static;
use crate::diagnostics::{Code, Span};
use crate::front::mim::graph::{Built, Def, Kind, World};

/// A recursion that passes ever new functions on would be copied for ever.
const MAX_COPIES: usize = 100_000;
/// So is one that is given, this many times over, a function that its own copy has made.
const MAX_GENERATIONS: usize = 10;
const MAX_COMPONENTS: u64 = 4096;

/// A lambda that has been specialised.
pub struct Specialized {
    /// The nodes that were made for it.
    nodes: std::ops::Range<Def>,
    span: Span,
    /// The copy that made the newest function that it is given.
    parent: Option<usize>,
}

impl Extractor<'_> {
    /// What a callee comes to once every filter is overruled: a lambda, a choice among callees, or something opaque.
    pub(super) fn resolve(&mut self, mut callee: Def) -> Built {
        loop {
            self.world.burn_fuel()?;
            if let Some(marked) = self.world.as_call(callee).filter(|call| call.axiom.tag == "%core.pe") {
                callee = marked.last();
                continue;
            }
            let next = match (self.world.pair(callee, Kind::App), self.world.pair(callee, Kind::Extract)) {
                // It is called, and gives a closure.
                (Some([inner, _]), _) if !is_static(self.world, self.world.ty(inner)) && !self.is_marked(callee) => {
                    None
                }
                (Some([inner, argument]), _)
                    if !matches!(self.world.kind(self.world.head(callee).0), Kind::Axiom(_))
                        || self.is_marked(callee) =>
                {
                    let inner = self.resolve(inner)?;
                    self.world.reduce(inner, argument, true)?
                }
                (_, Some([tuple, index])) if self.world.kind(tuple) == Kind::App => {
                    let resolved = self.resolve(tuple)?;
                    (resolved != tuple).then(|| self.world.extract(resolved, index)).transpose()?
                }
                _ => None,
            };
            let Some(next) = next else { return Ok(callee) };
            callee = next;
        }
    }

    fn is_marked(&self, callee: Def) -> bool {
        matches!(self.world.kind(self.world.head(callee).0), Kind::Axiom(position) if self.world.axioms[position as usize].tag == "%core.pe")
    }

    /// A first-order lambda and its argument, which together do what the two given do.
    /// With `keeps_return`, `lambda` is a `fun`, and so is the new one; the arguments are then without the continuation.
    pub(super) fn specialize(&mut self, lambda: Def, argument: Def, keeps_return: bool) -> Built<(Def, Def)> {
        let ty = self.world.ty(lambda);
        let domain = if keeps_return {
            self.world.as_fun(ty).map_or(ty, |[argument, _]| argument)
        } else {
            self.world.operands(ty)[0]
        };
        let is_dependent = [ty, domain, self.world.operands(ty)[0]].iter().any(|&ty| self.world.binder(ty).is_some());
        let (mut known, mut rest) = (Vec::new(), Vec::new());
        self.split(argument, is_static(self.world, domain), is_dependent, &mut known, &mut rest)?;
        if known.iter().all(Option::is_none) {
            return Ok((lambda, argument));
        }
        let rest = self.world.tuple(rest)?;
        let key = (lambda, known);
        if let Some(&special) = self.special.get(&key).filter(|&&special| self.takes(special, rest, keeps_return)) {
            return Ok((special, rest));
        }
        let newest = key.1.iter().flatten().filter(|&&part| self.world.as_pi(self.world.ty(part)).is_some()).max();
        let parent = newest.and_then(|newest| {
            let position = self.copies.partition_point(|copy| copy.nodes.end <= *newest);
            self.copies.get(position).is_some_and(|copy| copy.nodes.contains(newest)).then_some(position)
        });
        let (span, first) = (self.world.label(lambda).span, self.world.next_def());
        let ancestors = std::iter::successors(parent, |&copy| self.copies[copy].parent).take(100 * MAX_GENERATIONS);
        if ancestors.filter(|&copy| self.copies[copy].span == span).count() >= MAX_GENERATIONS {
            return Err(self.world.error(Code::LIMIT, "this recursion passes ever new polymorphic functions on"));
        }
        if self.special.len() >= MAX_COPIES {
            return Err(self
                .world
                .error(Code::LIMIT, format!("specialising this takes more than {MAX_COPIES} copies of functions")));
        }
        let special = self.copy(lambda, argument, &key.1, rest, keeps_return)?;
        self.copies.push(Specialized { nodes: first..self.world.next_def(), span, parent });
        self.special.insert(key, special);
        Ok((special, rest))
    }

    fn takes(&self, lambda: Def, argument: Def, is_fun: bool) -> bool {
        let ty = self.world.ty(lambda);
        let domain =
            if is_fun { self.world.as_fun(ty).map(|[argument, _]| argument) } else { Some(self.world.operands(ty)[0]) };
        domain.is_some_and(|domain| self.world.are_equal(domain, self.world.ty(argument)))
    }

    /// Lists the components of an argument. Types and functions are known, and so are literals that types depend on.
    fn split(
        &mut self,
        argument: Def,
        has_static: bool,
        is_dependent: bool,
        known: &mut Vec<Option<Def>>,
        rest: &mut Vec<Def>,
    ) -> Built<()> {
        let ty = self.world.ty(argument);
        match self.world.literal_arity(ty) {
            Some(arity @ 2..=MAX_COMPONENTS) if has_static || is_dependent => {
                for component in self.world.projections(argument, arity)? {
                    self.split(component, has_static, is_dependent, known, rest)?;
                }
            }
            _ if is_static(self.world, ty) || (is_dependent && ty == World::NAT && self.world.is_closed(argument)) => {
                known.push(Some(argument))
            }
            _ => {
                known.push(None);
                rest.push(argument);
            }
        }
        Ok(())
    }

    /// The inverse of `split`, with the next of `parts` for each component of `like`.
    fn join(&mut self, like: Def, parts: &mut impl Iterator<Item = Def>) -> Built {
        match self.world.literal_arity(self.world.ty(like)) {
            Some(arity @ 2..=MAX_COMPONENTS) => {
                let components = self
                    .world
                    .projections(like, arity)?
                    .into_iter()
                    .map(|component| self.join(component, parts))
                    .collect::<Built<_>>()?;
                self.world.tuple(components)
            }
            _ => Ok(parts.next().unwrap_or(like)),
        }
    }

    fn copy(&mut self, lambda: Def, argument: Def, known: &[Option<Def>], rest: Def, keeps_return: bool) -> Built {
        let (ty, mut domain) = (self.world.ty(lambda), self.world.ty(rest));
        if let Some(result) = keeps_return.then(|| self.world.fun_result(ty, argument)).transpose()?.flatten() {
            let continuation = self.world.continuation_type(result)?;
            domain = self.world.sigma(vec![domain, continuation])?;
        }
        let special = self.world.open(Kind::Lambda, Some(domain), 2, self.world.label(lambda));
        let var = self.world.variable(special)?;
        let own = if keeps_return { self.world.project(var, 2, 0)? } else { var };
        let mut unknown =
            self.world.projections(own, known.iter().filter(|part| part.is_none()).count() as u64)?.into_iter();
        let mut whole = self.join(argument, &mut known.iter().filter_map(|part| part.or_else(|| unknown.next())))?;
        if keeps_return {
            let continuation = self.world.project(var, 2, 1)?;
            whole = self.world.tuple(vec![whole, continuation])?;
        }
        let (codomain, filter) = (self.world.operand_for(ty, 1, whole)?, self.world.boolean(false)?);
        self.world.declare_lambda(special, false, codomain)?;
        let body = self.world.operand_for(lambda, 1, whole)?;
        self.world.define_lambda(special, filter, body)
    }
}
