//! Checks what kernels take for granted, beyond what holds for loop nests:
//!
//! - Each tensor is given up exactly once, by the block that owns it, and is not used afterwards.
//! - A step writes over a tensor only if that dies there, and is read only where it is written.
//! - Each nest is of the kind that its step can run, and the stages of a group read each other only within a block.

use super::{Action, Block, Destination, Module, Nest, Plan, Step};
use crate::forms::structured::verify::{Checked, Interface, State, Values, require, same};
use crate::forms::structured::{Kind, NodeId, Op};
use crate::ir::Value;
use rustc_hash::FxHashSet;

pub fn verify(module: &Module) -> Checked {
    let interface = |plan: &Plan| {
        Ok([Values::new(&plan.shapes.types, &[]).declared(&plan.body.params)?, plan.result_types.clone()])
    };
    let callees = module.functions.iter().map(interface).collect::<Checked<Vec<_>>>()?;
    module.functions.iter().try_for_each(|plan| {
        let mut verifier = Verifier { plan, values: Values::new(&plan.shapes.types, &callees) };
        verifier.function().map_err(|fault| format!("in `{}`: {fault}", plan.name))
    })
}

struct Verifier<'a> {
    plan: &'a Plan,
    values: Values<'a>,
}

impl Verifier<'_> {
    fn function(&mut self) -> Checked {
        let plan = self.plan;
        self.values.define(&plan.passed.iter().map(|&(_, value)| value).collect::<Vec<_>>())?;
        let [_, results] = self.block(&plan.body, &plan.body.params)?;
        let offers: FxHashSet<_> = plan.offered.values().filter(|&&nth| nth < results.len()).collect();
        require(offers.len() == plan.offered.len(), "tensors do not each have a result's memory of their own")?;
        require(offers.is_empty() || plan.signature.is_some(), "only an entry is offered memory")?;
        same(&results, &plan.result_types)
    }

    /// With the scalars that name their dynamic extents.
    fn define(&mut self, values: &[Value]) -> Checked {
        self.values.define(values)?;
        let extents = values.iter().flat_map(|&value| self.plan.shapes.extents(value));
        extents.filter_map(|extent| extent.as_value()).for_each(|each| self.values.states[each.index()] = State::Live);
        Ok(())
    }

    fn block(&mut self, block: &Block, owned: &[Value]) -> Checked<Interface> {
        let shapes = &self.plan.shapes;
        let tensors = |values: &[Value]| Vec::from_iter(values.iter().copied().filter(|&each| shapes.is_tensor(each)));
        self.define(&block.params)?;
        let mut held: FxHashSet<_> = tensors(owned).into_iter().collect();
        self.release(&mut held, &block.unread)?;
        for step in &block.steps {
            let checked = self.step(step).and_then(|()| {
                held.extend(tensors(&step.results));
                self.release(&mut held, &[&step.dying[..], &step.unread].concat())
            });
            let name = || step.results.first().map_or("a step".into(), |result| format!("the step of %{}", result.0));
            checked.map_err(|fault| format!("{}: {fault}", name()))?;
        }
        let interface = [self.values.declared(&block.params)?, self.values.types(&block.results)?];
        self.release(&mut held, &block.dying)?;
        self.values.forget(block.params.iter().chain(block.steps.iter().flat_map(|step| &step.results)));
        held.iter().min().map_or(Ok(interface), |kept| Err(format!("%{} is never given up", kept.0)))
    }

    fn release(&mut self, held: &mut FxHashSet<Value>, tensors: &[Value]) -> Checked {
        if let Some(stray) = tensors.iter().find(|tensor| !held.remove(tensor)) {
            return Err(format!("%{} is given up by a block that does not hold it", stray.0));
        }
        self.values.forget(tensors);
        Ok(())
    }

    fn step(&mut self, step: &Step) -> Checked {
        let mut blocks = Vec::new();
        self.values.types(&step.dying.iter().map(|&tensor| tensor.into()).collect::<Vec<_>>())?;
        for (nth, block) in step.blocks.iter().enumerate() {
            blocks.push(self.block(block, step.action.owned_by(nth, &block.params, &step.dying))?);
            step.dying.iter().for_each(|tensor| self.values.states[tensor.index()] = State::Live);
        }
        match &step.action {
            Action::Plain(Op::Generic(_) | Op::Extract(..) | Op::Slice { .. } | Op::Insert { .. }) => {
                return Err("an op on elements has not become a nest".into());
            }
            // Extents outlive their tensors.
            Action::Plain(Op::Dim(..)) => {}
            Action::Plain(op) => self.values.op(op, &step.results, &blocks)?,
            Action::Bands(extents) => {
                let ([[params, band]], [whole]) = (&blocks[..], &self.values.declared(&step.results)?[..]) else {
                    return Err("bands have one block and one result".into());
                };
                same(params, &self.values.types(&[&extents[..], &[1.into()]].concat())?)?;
                let is_part = matches!(&band[..], [it] if (it.dtype, it.rank()) == (whole.dtype, whole.rank()));
                require(is_part, "a band is no part of the result")?;
            }
            action => {
                self.nests(step)?;
                self.kinds(action, &step.results)?;
            }
        }
        step.overwrites.map_or(Ok(()), |old| self.overwrite(step, old))?;
        self.define(&step.results)
    }

    /// A nest's target is there only for the nests of its step.
    fn nests(&mut self, step: &Step) -> Checked {
        let mut own = Vec::new();
        for nest in step.action.nests() {
            let is_placed = |place: &NodeId| place.index() < nest.body.nodes.len() && nest.load(*place).is_some();
            require(nest.places().iter().all(is_placed), "a nest has no place to store to")?;
            let is_fresh = matches!(step.action, Action::Update(_, Destination::Fresh));
            require(nest.more.is_empty() || is_fresh, "only the update of a new tensor stores to several places")?;
            if !matches!(step.action, Action::Update(_, Destination::Existing)) {
                self.values.declared(&[nest.target()])?;
                own.push((
                    nest.target(),
                    std::mem::replace(&mut self.values.states[nest.target().index()], State::Live),
                ));
            }
            let dtype = self.values.nest(&nest.extents, nest.rank, &nest.body, nest.kind)?;
            require(dtype == nest.dtype(), "a nest stores elements of another type")?;
            let reads_itself =
                nest.reads().iter().any(|&(load, tensor, _)| tensor == nest.target() && load != nest.place);
            require(!reads_itself, "a nest reads its target elsewhere than it stores")?;
        }
        own.into_iter().for_each(|(target, state)| self.values.states[target.index()] = state);
        Ok(())
    }

    fn kinds(&self, action: &Action, results: &[Value]) -> Checked {
        let (shapes, nests) = (&self.plan.shapes, action.nests());
        let last = nests.last().ok_or("it has no nest")?;
        let is_map = |nest: &Nest| matches!(nest.kind, Kind::Map(_));
        let is_product = |nest: &Nest| matches!(nest.kind, Kind::Contract(..));
        if let Action::Update(..) = action {
            return require(is_map(last) && results.len() == 1, "an update is one map with one result");
        }
        let are_targets = results.iter().all(|&result| nests.iter().any(|nest| nest.target() == result));
        require(are_targets && results.contains(&last.target()), "its results are not those of its nests")?;
        match action {
            Action::Window(nest) => require(nest.is_view(), "a window computes"),
            Action::Stages { stages, shared_axes } => {
                require(!stages.iter().any(is_product), "a product is a stage")?;
                let follows = |reader: &Nest, stage: &Nest| {
                    reader.reads_only_at(stage.target(), shapes.extents(stage.target()), *shared_axes)
                };
                let stay_in_block = stages.iter().all(|reader| stages.iter().all(|stage| follows(reader, stage)));
                require(stay_in_block, "a stage reads another beyond its block")
            }
            Action::Product(product) => {
                let sum = product.nest.target();
                let is_in_place = |nest: &Nest| {
                    is_map(nest)
                        && (nest.dtype() == product.nest.dtype() || product.nest.byte_factors().is_some())
                        && nest.reads_only_at(sum, shapes.extents(sum), product.nest.rank)
                };
                require(is_product(&product.nest), "a product is no contraction")?;
                require(product.epilogue.iter().all(is_in_place), "an epilogue cannot run in place")
            }
            Action::Plain(_) | Action::Update(..) | Action::Bands(_) => Ok(()),
        }
    }

    fn overwrite(&self, step: &Step, old: Value) -> Checked {
        require(step.dying.contains(&old), "it writes over a tensor that lives on")?;
        let (shapes, nests) = (&self.plan.shapes, step.action.nests());
        let fits = |map: &&Nest| {
            matches!(map.kind, Kind::Map(_))
                && (shapes.dtype(old), shapes.extents(old).len()) == (map.dtype(), map.rank)
                && map.reads_only_at(old, shapes.extents(old), map.rank)
        };
        require(nests.last().is_some_and(fits), "it writes over elements that it has yet to read")
    }
}
