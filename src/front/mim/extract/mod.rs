//! From first-order externs to functions of the IR.
//!
//! Whatever takes types or functions is specialised in the graph (`specialize`). A lambda that is left becomes a
//! function, with its free variables as further parameters. The continuations of a `fun` become branches and loops
//! (`flow`, `structure`). Values are numbered as they are reached, whatever order the graph was built in.
//! An entry for which that fails is compiled with `closures`.

mod aggregates;
mod annexes;
mod c;
mod callback;
mod casts;
mod closures;
mod dominators;
mod effects;
mod entry;
mod flow;
mod integers;
mod layout;
mod memory;
mod process;
mod specialize;
mod structural;
mod structure;
mod support;
mod values;

pub use callback::{CALLBACK, called_back};
pub use entry::{has_only_extents_implicit, is_first_order};
pub use layout::{Aggregate, Role, aggregate, is_memory, is_static, leaves};
pub use support::Support;

use super::graph::{Built, Def, Kind, World};
use crate::diagnostics::Code;
use crate::ir::{self, Builder, FuncId, IRModule, Region, Type, Value};
use closures::Machine;
use flow::Flow;
use rustc_hash::FxHashMap;
use std::rc::Rc;

pub fn extract(world: &mut World, roots: &[Def]) -> Built<IRModule> {
    let (fuel, mut with_closures, mut first_error) = (world.fuel, Vec::new(), None);
    loop {
        world.fuel = fuel;
        let mut extractor = Extractor::new(world);
        let built = roots.iter().try_for_each(|&root| {
            extractor.add_entry(root, with_closures.contains(&root)).map_err(|error| (root, error))
        });
        let finished = built.map(|()| extractor.finish());
        world.has_closures = false;
        match finished {
            Ok(module) => return module,
            Err((root, error))
                if !with_closures.contains(&root) && matches!(error.code, Some(Code::UNSUPPORTED | Code::LIMIT)) =>
            {
                with_closures.push(root);
                first_error = Some(error);
            }
            Err((_, error)) => return Err(first_error.filter(|_| world.fuel == 0).unwrap_or(error)),
        }
    }
}

/// A lambda as a function of the IR.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Instance {
    lambda: Def,
    /// The effects whose results it is given.
    effects: Vec<Def>,
    has_closures: bool,
}

struct Extractor<'w> {
    world: &'w mut World,
    module: IRModule,
    functions: FxHashMap<Instance, FuncId>,
    /// Those that are called and have no body yet.
    waiting: Vec<(Instance, FuncId)>,
    /// By lambda and the parts of its argument that are known: the lambda that takes the rest.
    special: FxHashMap<(Def, Vec<Option<Def>>), Def>,
    /// `None` for a `fun` that jumps out to another's continuation, and so cannot be called.
    flows: FxHashMap<Def, Option<Rc<Flow>>>,
    /// For a `con` that returns: whether it becomes a function.
    called: FxHashMap<Def, bool>,
    /// The functions of `support`, by name.
    linked: FxHashMap<String, FuncId>,
    /// In the order that they were made.
    copies: Vec<specialize::Specialized>,
    machine: Machine,
}

impl<'w> Extractor<'w> {
    fn new(world: &'w mut World) -> Extractor<'w> {
        let (module, functions, waiting, special, flows, called, linked, copies, machine) = Default::default();
        Extractor { world, module, functions, waiting, special, flows, called, linked, copies, machine }
    }

    /// With all that it calls.
    fn add_entry(&mut self, root: Def, has_closures: bool) -> Built<()> {
        let entry = self.entry(root, has_closures)?;
        let id = self.module.add(entry);
        self.machine.functions.extend(has_closures.then_some(id));
        while !self.waiting.is_empty() || self.next_state()? {
            if let Some((instance, id)) = self.waiting.pop() {
                self.machine.functions.extend(instance.has_closures.then_some(id));
                self.module.functions[id.index()] = self.function(instance, id)?;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Built<IRModule> {
        self.finish_machine()?;
        closures::thread_globals(&mut self.module, &self.machine.functions);
        ir::verify(&self.module)?;
        Ok(self.module)
    }

    /// The free variables of a lambda, in an order that its structure decides.
    fn captures(&self, lambda: Def) -> Vec<Def> {
        let mut captures = self.world.free_variables(lambda).to_vec();
        captures.sort_by_key(|&var| (self.world.label(self.world.operands(var)[0]).level, var));
        captures
    }

    fn result_type(&mut self, lambda: Def) -> Built {
        let ty = self.world.ty(lambda);
        Ok(self.world.as_fun(ty).map_or(self.world.operands(ty)[1], |[_, result]| result))
    }

    fn function(&mut self, Instance { lambda, effects, has_closures }: Instance, id: FuncId) -> Built<ir::Function> {
        self.world.has_closures = has_closures;
        let (label, result) = (self.world.label(lambda), self.result_type(lambda)?);
        self.world.span = label.span;
        let (variables, result_types) = (
            [self.captures(lambda), effects, vec![self.world.var(lambda)]].concat(),
            layout::types(self.world, result)?,
        );
        let mut body = Body::new(self, format!("{}.{}", label.name, id.0));
        for var in variables {
            let params = body.types(body.world().ty(var))?.into_iter().map(|ty| body.builder.param(ty)).collect();
            body.remember(var, params);
        }
        let results = body.with_frame(lambda)?;
        Ok(ir::Function { result_types, ..body.builder.finish(results) })
    }
}

/// A function of the IR under construction.
struct Body<'x, 'w> {
    extractor: &'x mut Extractor<'w>,
    builder: Builder,
    /// The tensors of each node that the region in hand can see, and the order that they came in.
    values: FxHashMap<Def, Vec<Value>>,
    remembered: Vec<(Def, Option<Vec<Value>>)>,
    /// The lambdas without parameters whose bodies are being emitted in place.
    inlining: Vec<Def>,
    nesting: usize,
}

impl<'x, 'w> Body<'x, 'w> {
    fn new(extractor: &'x mut Extractor<'w>, name: String) -> Body<'x, 'w> {
        let mut builder = Builder::new(name);
        builder.span = extractor.world.span;
        Body {
            extractor,
            builder,
            values: FxHashMap::default(),
            remembered: Vec::new(),
            inlining: Vec::new(),
            nesting: 0,
        }
    }

    fn world(&self) -> &World {
        self.extractor.world
    }

    fn world_mut(&mut self) -> &mut World {
        self.extractor.world
    }

    fn types(&mut self, ty: Def) -> Built<Vec<Type>> {
        layout::types(self.extractor.world, ty)
    }

    fn remember(&mut self, def: Def, values: Vec<Value>) {
        self.remembered.push((def, self.values.insert(def, values)));
    }

    /// Runs `build`, and then forgets what it remembered.
    fn forgetting<T>(&mut self, build: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        let mark = self.remembered.len();
        let built = build(self);
        for (def, earlier) in self.remembered.drain(mark..).rev() {
            match earlier {
                Some(values) => self.values.insert(def, values),
                None => self.values.remove(&def),
            };
        }
        built
    }

    /// A region with no results yet, and what `build` gave.
    fn region<T>(&mut self, build: impl FnOnce(&mut Self) -> Built<T>) -> Built<(Region, T)> {
        if self.nesting + 1 >= ir::MAX_NESTING {
            return Err(self
                .world()
                .error(Code::LIMIT, format!("branches and loops are nested more than {} deep", ir::MAX_NESTING)));
        }
        self.builder.open_region();
        self.nesting += 1;
        let built = self.forgetting(build)?;
        self.nesting -= 1;
        Ok((self.builder.close_region(Vec::new()), built))
    }

    /// The results of a lambda whose variable has its values.
    fn run(&mut self, lambda: Def) -> Built<Vec<Value>> {
        let (ty, body) = (self.world().ty(lambda), self.world().operands(lambda)[1]);
        if self.world().as_fun(ty).is_none() {
            let result = self.extractor.result_type(lambda)?;
            return self.value_as(body, result);
        }
        if self.world().has_closures {
            return self.run_with_closures(lambda);
        }
        let flow = self.extractor.flow(lambda)?;
        self.structure(
            &*flow.ok_or_else(|| {
                self.world().error(Code::UNSUPPORTED, "this `fun` jumps to a continuation of another")
            })?,
        )
    }

    /// Calls a first-order lambda with the tensors of its argument.
    fn call(&mut self, lambda: Def, argument: Vec<Value>) -> Built<Vec<Value>> {
        debug_assert_eq!(self.world().kind(lambda), Kind::Lambda);
        let has_closures = self.world().has_closures;
        if has_closures {
            self.run_captured_allocations(lambda)?;
        }
        let (mut arguments, effects) = (Vec::new(), self.captured_effects(lambda));
        for var in [self.extractor.captures(lambda), effects.clone()].concat() {
            arguments.extend(self.value(var)?);
        }
        let Extractor { module, functions, waiting, .. } = &mut *self.extractor;
        let id = *functions.entry(Instance { lambda, effects, has_closures }).or_insert_with_key(|key| {
            let id = module.add(ir::Function::default());
            waiting.push((key.clone(), id));
            id
        });
        let result = self.extractor.result_type(lambda)?;
        let types = self.types(result)?;
        Ok(self.builder.call(id, [arguments, argument].concat(), types))
    }
}
