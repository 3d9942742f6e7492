//! MIND's functions as values of Mim.

use super::root::Root;
use super::signature::{MAX_GROUPS, components};
use crate::diagnostics::Code;
use crate::front::mim::extract::{CALLBACK, Role, called_back, is_memory, leaves};
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::plugins::Plugins;
use crate::ir::generic::Callback;
use crate::ir::{FuncId, IRModule};

impl Root<'_> {
    /// A function of type `ty` that takes all its groups, and hands the explicit ones to MIND's function.
    /// If `ty` is polymorphic, then each type that it is used at gets a call of its own.
    pub fn calling_back(&mut self, function: usize, ty: Def, mut groups: Vec<Def>) -> Built {
        let Some([domain, _]) = self.world.as_pi(ty) else { return self.call_back(function, groups, ty) };
        if groups.len() == MAX_GROUPS || self.world.is_recursive(ty) {
            return Err(self.world.error(Code::LIMIT, "a function of MIND cannot take arguments without end"));
        }
        let (lambda, yes) = (self.world.open_lambda("mind", domain), self.world.boolean(true)?);
        let var = self.world.variable(lambda)?;
        let codomain = self.world.operand_for(ty, 1, var)?;
        self.world.declare_lambda(lambda, self.world.is_implicit(ty), codomain)?;
        let body = if let Some((arity, _)) = self.world.as_returning(ty) {
            let [argument, own_return] = self.world.split_return(var, arity)?;
            let result = self.world.operands(self.world.ty(own_return))[0];
            let result = self.call_around_memory(function, groups, argument, result)?;
            self.world.apply(own_return, result)?
        } else if codomain == World::BOTTOM {
            let message = format!("a function of MIND returns, so it cannot be a `{}`", self.world.show(ty));
            return Err(self.world.error(Code::TYPE_MISMATCH, message));
        } else {
            groups.extend((!self.world.is_implicit(ty)).then_some(var));
            self.calling_back(function, codomain, groups)?
        };
        self.world.define_lambda(lambda, yes, body)
    }

    /// MIND's function cannot touch Mim's memory, so a state that it should take and give back goes past it.
    fn call_around_memory(&mut self, function: usize, groups: Vec<Def>, argument: Def, result: Def) -> Built {
        let parts = |world: &World, ty| components(world, ty).unwrap_or_else(|| vec![ty]);
        let count = parts(self.world, self.world.ty(argument)).len() as u64;
        let (states, given): (Vec<_>, Vec<_>) = self
            .world
            .projections(argument, count)?
            .into_iter()
            .partition(|&part| is_memory(self.world, self.world.ty(part)));
        let &[state] = &states[..] else { return self.call_back(function, [groups, vec![argument]].concat(), result) };
        let mut wanted = parts(self.world, result);
        let place = wanted.iter().position(|&ty| ty == self.world.ty(state));
        if let Some(place) = place {
            wanted.remove(place);
        }
        let (count, given) = (wanted.len() as u64, self.world.tuple(given)?);
        let found =
            self.world.sigma(wanted).and_then(|ty| self.call_back(function, [groups, vec![given]].concat(), ty))?;
        let mut found = self.world.projections(found, count)?;
        if let Some(place) = place {
            found.insert(place, state);
        }
        self.world.tuple(found)
    }

    fn call_back(&mut self, function: usize, groups: Vec<Def>, result: Def) -> Built {
        self.group_counts.insert(function, groups.len());
        let (axiom, argument) = (self.axiom(function)?, self.world.tuple(groups)?);
        self.world.apply_all(axiom, &[self.world.ty(argument), result, argument])
    }

    /// Its type is `[A: *] [B: *] A → B`.
    fn axiom(&mut self, function: usize) -> Built {
        let name = format!("{CALLBACK}.{function}");
        if let Some(&axiom) = self.world.annexes.get(&name) {
            return Ok(axiom);
        }
        let [from, to] =
            ["A", "B"].map(|name| self.world.open_unwritten(Kind::Pi { is_implicit: false }, name, World::STAR));
        let ty = self.world.pi(false, self.world.var(from), self.world.var(to))?;
        let ty = self.world.close(to, ty).and_then(|ty| self.world.close(from, ty))?;
        self.world.axioms.push(Plugins::default().axiom(CALLBACK, &name, function, 3));
        let axiom = self.world.intern(Kind::Axiom(self.world.axioms.len() as u32 - 1), ty, Vec::new())?;
        self.world.annexes.insert(name, axiom);
        Ok(axiom)
    }

    /// What the stubs of an extracted module stand for.
    pub fn callbacks(&mut self, module: &IRModule) -> Built<Vec<Callback>> {
        let stubs = module.functions.iter().zip(0..).filter_map(|(stub, id)| Some((FuncId(id), called_back(stub)?)));
        stubs.map(|(stub, (callee, constants))| self.callback(stub, callee, constants)).collect()
    }

    fn callback(&mut self, stub: FuncId, callee: Def, constants: Vec<Option<i64>>) -> Built<Callback> {
        let (axiom, types) = self.world.head(callee);
        let function = self.world.axiom_of(axiom).expect("a stub is for an axiom").sub;
        self.blamed = Some(function);
        for &ty in &types {
            if leaves(self.world, ty)?.iter().any(|leaf| leaf.role == Role::Heap) {
                return Err(self.world.error(Code::UNSUPPORTED, "a function of MIND cannot be given Mim's memory"));
            }
        }
        let domains = match self.group_counts[&function] {
            1 => vec![types[0]],
            _ => components(self.world, types[0]).unwrap_or_default(),
        };
        let groups = domains.into_iter().map(|domain| self.layout(domain)).collect::<Built<_>>()?;
        Ok(Callback { stub, function, groups, constants, result: self.layout(types[1])? })
    }
}
