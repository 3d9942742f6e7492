//! From first-order externs to functions of the IR.
//!
//! Whatever takes types or functions is specialised in the graph (`specialize`). A lambda that is left becomes a
//! function, with its free variables as further parameters. The continuations of a `fun` become branches and loops
//! (`flow`, `structure`). Values are numbered as they are reached, whatever order the graph was built in.

mod aggregates;
mod annexes;
mod c;
mod casts;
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

pub use entry::is_first_order;
pub use support::Support;

use super::graph::{Built, Def, Kind, World};
use crate::diagnostics::Code;
use crate::ir::{self, Builder, FuncId, IRModule, Region, Type, Value};
use flow::Flow;
use rustc_hash::FxHashMap;
use std::rc::Rc;

pub fn extract(world: &mut World, roots: &[Def]) -> Built<IRModule> {
    let mut extractor = Extractor {
        world,
        module: IRModule::default(),
        functions: FxHashMap::default(),
        waiting: Vec::new(),
        special: FxHashMap::default(),
        flows: FxHashMap::default(),
        called: FxHashMap::default(),
        linked: FxHashMap::default(),
    };
    for &root in roots {
        let entry = extractor.entry(root)?;
        extractor.module.add(entry);
        while let Some(((lambda, effects), id)) = extractor.waiting.pop() {
            extractor.module.functions[id.index()] = extractor.function(lambda, effects, id)?;
        }
    }
    ir::verify(&extractor.module)?;
    Ok(extractor.module)
}

struct Extractor<'w> {
    world: &'w mut World,
    module: IRModule,
    /// By lambda and the effects whose results it is given.
    functions: FxHashMap<(Def, Vec<Def>), FuncId>,
    /// Those that are called and have no body yet.
    waiting: Vec<((Def, Vec<Def>), FuncId)>,
    /// By lambda and the parts of its argument that are known: the lambda that takes the rest.
    special: FxHashMap<(Def, Vec<Option<Def>>), Def>,
    /// `None` for a `fun` that jumps out to another's continuation, and so cannot be called.
    flows: FxHashMap<Def, Option<Rc<Flow>>>,
    /// For a `con` that returns: whether it becomes a function.
    called: FxHashMap<Def, bool>,
    /// The functions of `support`, by name.
    linked: FxHashMap<String, FuncId>,
}

impl<'w> Extractor<'w> {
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

    fn function(&mut self, lambda: Def, effects: Vec<Def>, id: FuncId) -> Built<ir::Function> {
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
        let (mut arguments, effects) = (Vec::new(), self.captured_effects(lambda));
        for var in [self.extractor.captures(lambda), effects.clone()].concat() {
            arguments.extend(self.value(var)?);
        }
        let Extractor { module, functions, waiting, .. } = &mut *self.extractor;
        let id = *functions.entry((lambda, effects)).or_insert_with_key(|key| {
            let id = module.add(ir::Function::default());
            waiting.push((key.clone(), id));
            id
        });
        let result = self.extractor.result_type(lambda)?;
        let types = self.types(result)?;
        Ok(self.builder.call(id, [arguments, argument].concat(), types))
    }
}
