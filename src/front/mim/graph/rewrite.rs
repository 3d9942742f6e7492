//! Substitution. It rebuilds through the normalizing constructors, and shares whatever does not depend on the variable.

use super::aggregates::MAX_EXPANDED;
use super::{Built, Def, Kind, World};
use crate::diagnostics::Code;
use rustc_hash::FxHashMap;

/// How many nodes may be under construction at once. Unrolling a recursion takes several for each step.
const MAX_DEPTH: usize = 100_000;

/// Gets the type, the callee and the argument of an application, and may give something to stand in for it.
pub type Phase<'a> = &'a dyn Fn(&mut World, Def, Def, Def) -> Built<Option<Def>>;

#[derive(Default)]
pub struct Rewriter<'a> {
    new: FxHashMap<Def, Def>,
    /// With one, everything is rebuilt.
    phase: Option<Phase<'a>>,
}

impl World {
    /// `def` with `value` for a binder's variable.
    pub fn substitute(&mut self, def: Def, binder: Def, value: Def) -> Built {
        let var = self.var(binder);
        if var == value { Ok(def) } else { Rewriter::replacing(var, value).rewrite(self, def) }
    }

    /// An operand of `def`, with `value` for its variable if it is a binder.
    pub fn operand_for(&mut self, def: Def, position: usize, value: Def) -> Built {
        let operand = self.operands(def)[position];
        if self.binder(def).is_some() { self.substitute(operand, def, value) } else { Ok(operand) }
    }

    /// Runs a step of evaluation that may start others.
    pub fn deeper<T>(&mut self, step: impl FnOnce(&mut World) -> Built<T>) -> Built<T> {
        self.burn_fuel()?;
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    pub fn burn_fuel(&mut self) -> Built<()> {
        self.fuel = self.fuel.saturating_sub(1);
        if self.fuel == 0 || self.depth >= MAX_DEPTH {
            let error = self.error(Code::LIMIT, "evaluating this runs out of fuel");
            return Err(error.note("a filter may keep a recursion unrolling for ever"));
        }
        Ok(())
    }
}

impl<'a> Rewriter<'a> {
    pub fn replacing(var: Def, value: Def) -> Rewriter<'a> {
        Rewriter { new: FxHashMap::from_iter([(var, value)]), phase: None }
    }

    pub fn running(phase: Phase<'a>) -> Rewriter<'a> {
        Rewriter { new: FxHashMap::default(), phase: Some(phase) }
    }

    pub fn rewrite(&mut self, world: &mut World, def: Def) -> Built {
        if let Some(&new) = self.new.get(&def) {
            return Ok(new);
        }
        let is_affected = match world.kind(def) {
            Kind::Var | Kind::Axiom(_) | Kind::Universe | Kind::Star | Kind::Nat => false,
            _ => self.phase.is_some() || world.has_free(def, |var| self.new.contains_key(var)),
        };
        if !is_affected {
            return Ok(def);
        }
        let new = world.deeper(|world| {
            if world.binder(def).is_some() { self.copy_binder(world, def) } else { self.rebuild(world, def) }
        });
        let new = new?;
        if let Some(&origin) = world.origins.get(&def) {
            world.origins.insert(new, origin);
        }
        self.new.insert(def, new);
        Ok(new)
    }

    fn operand(&mut self, world: &mut World, def: Def, position: usize) -> Built {
        self.rewrite(world, world.operands(def)[position])
    }

    fn rebuild(&mut self, world: &mut World, def: Def) -> Built {
        // Visiting only the element that is picked is what ends a recursion at its base case.
        if let Some([tuple, index]) =
            world.pair(def, Kind::Extract).filter(|&[tuple, _]| world.kind(tuple) == Kind::Tuple)
        {
            let index = self.rewrite(world, index)?;
            if let Some(position) = world.literal_value(index) {
                return self.operand(world, tuple, position as usize);
            }
        }
        let mut operands = Vec::new();
        for position in 0..world.operands(def).len() {
            operands.push(self.operand(world, def, position)?);
        }
        self.construct(world, def, operands)
    }

    /// A node like the immutable `def`, with other operands.
    pub fn construct(&mut self, world: &mut World, def: Def, operands: Vec<Def>) -> Built {
        match (world.kind(def), &operands[..]) {
            (Kind::Idx, &[size]) => world.idx(size),
            (Kind::Pi { is_implicit }, &[domain, codomain]) => world.pi(is_implicit, domain, codomain),
            (Kind::App, &[callee, argument]) => self.apply(world, callee, argument),
            (Kind::Sigma, _) => world.sigma(operands),
            (Kind::Tuple, _) => world.tuple(operands),
            (Kind::Array, &[extent, body]) => world.array(extent, body),
            (Kind::Pack, &[extent, body]) => world.pack(extent, body),
            (Kind::Extract, &[tuple, index]) => world.extract(tuple, index),
            (Kind::Insert, &[tuple, index, value]) => world.insert(tuple, index, value),
            (Kind::Union, _) => world.union(operands),
            (Kind::Match, [value, arms @ ..]) => world.match_on(*value, arms.to_vec()),
            (Kind::Cast, &[value]) => self.rewrite(world, world.ty(def)).and_then(|ty| world.convert(value, ty)),
            (kind, _) => {
                let ty = self.rewrite(world, world.ty(def))?;
                if let Kind::Literal(bits) = kind
                    && world.is_open_float(world.ty(def))
                {
                    return world.float(ty, f64::from_bits(bits));
                }
                world.check_literal(kind, ty)?;
                world.intern(kind, ty, operands)
            }
        }
    }

    fn apply(&mut self, world: &mut World, callee: Def, argument: Def) -> Built {
        let app = world.apply(callee, argument)?;
        let (Some(phase), Some([callee, argument])) = (self.phase, world.pair(app, Kind::App)) else { return Ok(app) };
        Ok(phase(world, world.ty(app), callee, argument)?.unwrap_or(app))
    }

    fn copy_binder(&mut self, world: &mut World, old: Def) -> Built {
        let (kind, old_var, arity) = (world.kind(old), world.var(old), world.operands(old).len());
        if !world.binder(old).is_some_and(|binder| binder.is_finished) {
            return Ok(old);
        }
        if world.is_recursive(old) {
            let new = world.open(kind, None, arity, world.label(old));
            self.new.extend([(old, new), (old_var, world.var(new))]);
            for position in 0..arity {
                let operand = self.operand(world, old, position)?;
                world.add_operand(new, operand);
                if kind != Kind::Sigma && position == 0 {
                    world.set_domain(new, operand);
                }
            }
            return world.close_recursive(new, world.operands(new).to_vec());
        }
        let domain = if kind == Kind::Sigma { None } else { Some(self.rewrite(world, world.ty(old_var))?) };
        if matches!(kind, Kind::Array | Kind::Pack)
            && self.operand(world, old, 0).map(|extent| world.literal_value(extent))? == Some(0)
        {
            return Ok(if kind == Kind::Array { World::UNIT_TYPE } else { World::UNIT });
        }
        let new = world.open(kind, domain, arity, world.label(old));
        let var = world.variable(new)?;
        self.new.insert(old_var, var);
        match kind {
            Kind::Lambda => {
                let ty = self.rewrite(world, world.ty(old))?;
                world.set_type(new, ty);
                self.new.insert(old, new);
                let operands = vec![self.operand(world, old, 0)?, self.operand(world, old, 1)?];
                Ok(world.fill(new, operands))
            }
            Kind::Sigma => {
                for position in 0..arity {
                    let component = self.operand(world, old, position)?;
                    world.add_operand(new, component);
                }
                world.close_sigma(new)
            }
            _ => {
                let closed = self.operand(world, old, 1).and_then(|body| world.close(new, body));
                match domain.and_then(|domain| world.literal_value(world.idx_size(domain)?)) {
                    Some(extent @ ..=MAX_EXPANDED)
                        if closed.is_err() && world.fuel > 0 && !matches!(kind, Kind::Pi { .. }) =>
                    {
                        self.write_out(world, old, extent)
                    }
                    _ => closed,
                }
            }
        }
    }

    /// An array or a pack element by element. Where their types differ, each may be well typed though the rule for them
    /// all is not seen to be.
    fn write_out(&mut self, world: &mut World, old: Def, extent: u64) -> Built {
        let var = world.var(old);
        let is_kept = |key: Def| key == var || !world.has_free(key, |&free| free == var);
        let outer: FxHashMap<_, _> =
            self.new.iter().filter(|&(&key, _)| is_kept(key)).map(|(&key, &new)| (key, new)).collect();
        let element = |position| {
            let mut rewriter = Rewriter { new: outer.clone(), phase: self.phase };
            world.fuel = world.fuel.saturating_sub(outer.len() as u64);
            rewriter.new.insert(var, world.index(extent, position)?);
            rewriter.operand(world, old, 1)
        };
        let elements = (0..extent).map(element).collect::<Built<_>>()?;
        if world.kind(old) == Kind::Array { world.sigma(elements) } else { world.tuple(elements) }
    }
}
