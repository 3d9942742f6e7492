//! Finds the value of a variable that makes a pattern equal to a node. The first match counts, and the caller checks it.

use super::{Built, Def, Kind, Rewriter, World};
use indexmap::IndexMap;
use rustc_hash::FxHashSet;

/// Tuple types longer than this are not taken apart in search of a solution.
const MAX_MATCHED: u64 = 1024;

pub struct Matcher {
    var: Def,
    /// For the variable and its projections.
    solved: IndexMap<Def, Def>,
    seen: FxHashSet<(Def, Def)>,
    /// The indices of the arrays whose elements are being matched.
    indices: Vec<Def>,
    /// Function types that a polymorphic function stands for. Its result is known only once its domain is.
    waiting: Vec<(Def, Def)>,
}

impl Matcher {
    pub fn new(var: Def) -> Matcher {
        Matcher { var, solved: IndexMap::new(), seen: FxHashSet::default(), indices: Vec::new(), waiting: Vec::new() }
    }

    pub fn has_met_unknown(&self) -> bool {
        !self.seen.is_empty()
    }

    fn is_unknown(&self, world: &World, def: Def) -> bool {
        def == self.var
            || world.pair(def, Kind::Extract).is_some_and(|[whole, index]| {
                (world.literal_value(index).is_some() || self.indices.contains(&index)) && self.is_unknown(world, whole)
            })
    }

    fn is_open(&self, world: &World, def: Def) -> bool {
        world.has_free(def, |&free| free == self.var)
    }

    /// An array of one element is that element, even if that is an array too.
    fn is_one(&self, world: &World, extent: Def) -> bool {
        self.solved.get(&extent).and_then(|&extent| world.literal_value(extent)) == Some(1)
    }

    pub fn unify(&mut self, world: &mut World, pattern: Def, actual: Def) -> Built<()> {
        if !self.is_open(world, pattern) || !self.seen.insert((pattern, actual)) {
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
            (Kind::Array | Kind::Pack, _) if world.binder(pattern).is_some() => {
                return self.family(world, pattern, actual);
            }
            (Kind::Array | Kind::Pack, _) if self.is_one(world, parts[0]) => vec![(parts[1], actual)],
            (Kind::Pi { is_implicit: false }, Kind::Pi { is_implicit: true }) => {
                self.waiting.push((pattern, actual));
                Vec::new()
            }
            (Kind::Union, _) => {
                let (open, known): (Vec<_>, Vec<_>) = parts.into_iter().partition(|&part| self.is_open(world, part));
                let mut rest = world.members(actual);
                rest.retain(|&member| !known.iter().any(|&known| world.are_equal(known, member)));
                match open[..] {
                    [only] => vec![(only, if rest.is_empty() { actual } else { world.union(rest)? })],
                    _ => open.into_iter().zip(rest).collect(),
                }
            }
            (Kind::App, Kind::Axiom(_)) if world.is_first_space(actual, pattern) => vec![(parts[1], world.nat(0)?)],
            (_, other) if other == kind && parts.len() == others.len() => parts.into_iter().zip(others).collect(),
            (Kind::Sigma, Kind::Array) | (Kind::Tuple, Kind::Pack) => {
                parts.into_iter().map(|part| (part, others[1])).collect()
            }
            (Kind::Array, Kind::Sigma) | (Kind::Pack, Kind::Tuple) if others.len() as u64 <= MAX_MATCHED => {
                let extent = (parts[0], world.nat(others.len() as u64)?);
                [extent].into_iter().chain(others.into_iter().map(|other| (parts[1], other))).collect()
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

    /// A pattern such as `«i: n; Ts#i»`. Each element tells one element of `Ts`.
    fn family(&mut self, world: &mut World, pattern: Def, actual: Def) -> Built<()> {
        let (kind, index, others) = (world.kind(pattern), world.var(pattern), world.operands(actual).to_vec());
        let written_out = if kind == Kind::Array { Kind::Sigma } else { Kind::Tuple };
        let is_single = self.is_one(world, world.operands(pattern)[0]);
        let is_repeated = world.kind(actual) == kind && !is_single;
        let (extent, elements) = match world.kind(actual) {
            _ if is_repeated => (others[0], vec![others[1]]),
            own if own == written_out && !is_single => (world.nat(others.len() as u64)?, others),
            _ => (world.nat(1)?, vec![actual]),
        };
        self.unify(world, world.operands(pattern)[0], extent)?;
        let mut columns = IndexMap::<Def, Vec<Def>>::new();
        let seen = std::mem::take(&mut self.seen);
        self.indices.push(index);
        for &element in &elements {
            world.burn_fuel()?;
            self.seen.clear();
            self.unify(world, world.operands(pattern)[1], element)?;
            self.solved.retain(|&unknown, &mut value| {
                let whole = world.pair(unknown, Kind::Extract).filter(|&[_, at]| at == index);
                whole.map(|[whole, _]| columns.entry(whole).or_default().push(value)).is_none()
            });
        }
        self.indices.pop();
        self.seen = seen;
        for (whole, column) in columns.into_iter().filter(|(_, column)| column.len() == elements.len()) {
            let own_index = world.binder(actual).filter(|_| is_repeated).map(|binder| binder.var);
            let value = match (own_index, world.pair(column[0], Kind::Extract)) {
                (Some(own), Some([all, at])) if at == own => all,
                (Some(_), _) => world.abstract_over(actual, Kind::Pack, column[0])?,
                _ if is_repeated => world.pack(extent, column[0])?,
                _ => world.tuple(column)?,
            };
            self.unify(world, whole, value)?;
        }
        Ok(())
    }

    pub fn solve(mut self, world: &mut World) -> Built<Option<Def>> {
        loop {
            let guess = self.guess(world)?;
            if !self.is_open(world, guess) {
                return Ok(Some(guess));
            }
            let Some((pattern, polymorphic)) = self.waiting.pop() else { return Ok(None) };
            let domain = Rewriter::replacing(self.var, guess).rewrite(world, world.operands(pattern)[0])?;
            if !self.is_open(world, domain)
                && let Some(actual) = world.type_at(polymorphic, domain)?
            {
                self.unify(world, pattern, actual)?;
            }
        }
    }

    pub fn guess(&self, world: &mut World) -> Built {
        self.solution(world, self.var)
    }

    /// What is not solved stands for itself.
    fn solution(&self, world: &mut World, unknown: Def) -> Built {
        if let Some(&solution) = self.solved.get(&unknown) {
            return Ok(solution);
        }
        let ty = world.ty(unknown);
        let extent = world.pair(ty, Kind::Array).and_then(|[extent, _]| self.solved.get(&extent));
        match extent.and_then(|&extent| world.literal_value(extent)).filter(|&n| n == 0).or(world.literal_arity(ty)) {
            Some(0) => Ok(World::UNIT),
            Some(arity @ 2..=MAX_MATCHED) if !world.is_recursive(ty) => {
                let parts = world.projections(unknown, arity)?;
                let parts = parts.into_iter().map(|part| self.solution(world, part)).collect::<Built<_>>()?;
                world.tuple(parts)
            }
            _ => Ok(unknown),
        }
    }
}
