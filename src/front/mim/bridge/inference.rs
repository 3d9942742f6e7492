//! Implicit arguments, from MIND's values.

use super::root::Root;
use super::signature::{MAX_GROUPS, components, sides};
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::extract::is_memory;
use crate::front::mim::graph::{Built, Def, Kind, Matcher, Rewriter, World};
use crate::ir::generic::{Argument, ArgumentKind, Layout};
use crate::ir::{DType, Size};

/// The first match counts, so what leaves no choice comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    Certain,
    /// The length of an array, which is left open unless a shape or a rank fixes it.
    Length,
    Literal,
    /// Any integer may be an `Idx n`, so it tells little of `n`.
    Index,
}

struct Equations {
    var: Def,
    /// A pattern, and what it must equal.
    pairs: Vec<(Weight, Def, Def)>,
    /// MIND's functions whose results would tell more, with the types that they are passed as.
    unasked: Vec<(usize, Def)>,
}

pub enum Inferred {
    Argument(Def),
    /// As in [`crate::ir::generic::Outcome::Asks`].
    Asks(usize, Vec<Layout>),
}

/// The types of the explicit groups that a function takes, and of its result.
pub fn flattened(world: &World, mut ty: Def) -> (Vec<Def>, Def) {
    let mut domains = Vec::new();
    for _ in 0..MAX_GROUPS {
        let Some([domain, codomain]) = sides(world, ty) else { break };
        domains.extend((!world.is_implicit(ty)).then_some(domain));
        let is_last = world.as_fun(ty).is_some();
        ty = codomain;
        if is_last {
            break;
        }
    }
    (domains, ty)
}

impl Root<'_> {
    /// The argument for the implicit function type `pi`.
    pub fn infer(&mut self, pi: Def, arguments: &[Argument]) -> Built<Inferred> {
        let Some(var) = self.world.binder(pi).map(|binder| binder.var) else {
            return self.undetermined(pi);
        };
        let mut equations = Equations { var, pairs: Vec::new(), unasked: Vec::new() };
        for (pattern, argument) in flattened(self.world, pi).0.into_iter().zip(arguments) {
            self.equate(pattern, argument, &mut equations)?;
        }
        self.blamed = None;
        equations.pairs.sort_by_key(|(weight, ..)| *weight);
        let mut matcher = Matcher::new(var);
        equations.pairs.iter().try_for_each(|&(_, pattern, actual)| matcher.unify(self.world, pattern, actual))?;
        let guess = matcher.guess(self.world)?;
        if !self.world.has_free(guess, |&free| free == var) {
            return Ok(Inferred::Argument(guess));
        }
        for (function, ty) in equations.unasked {
            let mut known = Rewriter::replacing(var, guess);
            let domains = flattened(self.world, ty).0.into_iter();
            let layouts =
                domains.map(|domain| known.rewrite(self.world, domain).and_then(|domain| self.layout(domain)));
            if let Ok(layouts) = layouts.collect() {
                return Ok(Inferred::Asks(function, layouts));
            }
        }
        self.undetermined(pi)
    }

    fn undetermined(&self, pi: Def) -> Built<Inferred> {
        if self.world.operands(pi)[0] == World::UNIT_TYPE {
            return Ok(Inferred::Argument(World::UNIT));
        }
        let names = self.world.binder(pi).map(|binder| binder.label.parameters.clone()).unwrap_or_default();
        let names = names.parts.unwrap_or_default().into_iter().map(|part| part.name).chain([names.name]).flatten();
        let names = Vec::from_iter(names).join(", ");
        let message =
            format!("the arguments do not tell the implicit `{{{}}}`", if names.is_empty() { "_" } else { &names });
        Err(self.world.error(Code::CANNOT_INFER, message).note("an argument may have the wrong type or rank"))
    }

    fn equate(&mut self, pattern: Def, argument: &Argument, into: &mut Equations) -> Built<()> {
        self.world.burn_fuel()?;
        if !self.world.has_free(pattern, |&free| free == into.var) {
            return Ok(());
        }
        self.blamed = Some(argument.id);
        let actual = match (&argument.kind, self.world.kind(pattern)) {
            (ArgumentKind::Tensor { dtypes, shape, .. }, _) => return self.equate_tensor(pattern, dtypes, shape, into),
            (ArgumentKind::Function(Some(result)), Kind::Pi { .. }) => {
                return self.equate(flattened(self.world, pattern).1, result, into);
            }
            (ArgumentKind::Function(None), Kind::Pi { .. }) => {
                into.unasked.push((argument.id, pattern));
                return Ok(());
            }
            (_, Kind::Pi { .. }) => return Err(self.not_a_function(pattern)),
            (ArgumentKind::Group(items), Kind::Sigma) => {
                let mut parts = components(self.world, pattern).unwrap_or_default();
                parts.retain(|&part| !is_memory(self.world, part));
                return parts.into_iter().zip(items).try_for_each(|(part, item)| self.equate(part, item, into));
            }
            (ArgumentKind::Group(items), Kind::Array) if self.world.binder(pattern).is_some() => {
                let types = items.iter().map(|item| self.own_type(item)).collect::<Built<_>>()?;
                self.world.sigma(types)?
            }
            (ArgumentKind::Group(items), Kind::Array) => {
                let (extent, element) = (self.world.operands(pattern)[0], self.world.operands(pattern)[1]);
                into.pairs.push((Weight::Certain, extent, self.world.nat(items.len() as u64)?));
                return items.iter().try_for_each(|item| self.equate(element, item, into));
            }
            _ => self.own_type(argument)?,
        };
        into.pairs.push((Weight::Certain, pattern, actual));
        Ok(())
    }

    fn equate_tensor(&mut self, pattern: Def, dtypes: &[DType], shape: &[Size], into: &mut Equations) -> Built<()> {
        if let (Some([extent, element]), Some((count, row))) =
            (self.world.pair(pattern, Kind::Array), shape.split_first())
        {
            if self.world.literal_value(extent).is_none() {
                // A short array of known length would be a tuple, unlike a long one. A shape must be just that.
                into.pairs.push(match element {
                    World::NAT => (Weight::Certain, extent, self.natural(count)?),
                    _ => (Weight::Length, extent, self.opaque(count)?),
                });
            }
            return if element == World::NAT { Ok(()) } else { self.equate_tensor(element, dtypes, row, into) };
        }
        let weight = match self.world.idx_size(pattern) {
            Some(_) => Weight::Index,
            None if dtypes.len() > 1 => Weight::Literal,
            None => Weight::Certain,
        };
        let Some(tensor) = self.world.as_call_of(pattern, "%tensor.Tensor") else {
            into.pairs.push((weight, pattern, self.tensor_type(dtypes[0], shape)?));
            return Ok(());
        };
        // The type of a scalar does not show that it is a tensor too.
        let [rank, extents] = [self.world.nat(shape.len() as u64)?, self.naturals(shape)?];
        into.pairs
            .extend([(Weight::Certain, tensor.arguments[0], rank), (Weight::Certain, tensor.arguments[1], extents)]);
        into.pairs.push((weight, tensor.last(), self.element_type(dtypes[0])?));
        Ok(())
    }

    pub fn not_a_function(&self, ty: Def) -> Diagnostic {
        self.world.error(Code::TYPE_MISMATCH, format!("expected a function, as a `{}`", self.world.show(ty)))
    }
}
