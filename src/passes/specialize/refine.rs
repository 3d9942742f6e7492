//! Shape refinement: makes types as static as what is known allows, with a copy of a function for each kind of call.
//!
//! An op that turns out to be certain to fail keeps its old operand types, so it still fails when it runs, if it does.

use super::facts::{Fact, Facts};
use crate::ir::{Builder, CallGraph, DType, Flow, FuncId, Function, IRModule, Inst, Op, Region, Type, Value};
use crate::passes::names::Names;
use rustc_hash::{FxHashMap, FxHashSet};

/// How many copies of one function may take constant arguments into account, and how many the shapes.
const MAX_COPIES: [usize; 2] = [16, 64];
/// The same for a function that can reach itself, where each copy tends to ask for another.
const MAX_RECURSIVE_COPIES: [usize; 2] = [0, 4];

/// Refines entries, which nothing calls, for parameters of the given types. No function moves or goes.
/// With `prunes`, an `if` on a constant is replaced by its branch, `stop_gradient` by its operand, and a
/// parameter that is known by its value.
pub fn refine(module: &mut IRModule, entries: Vec<(FuncId, Vec<Type>)>, prunes: bool) {
    let (graph, names) = (CallGraph::new(module), Names::new(module));
    let gains = module.functions.iter().map(gains_from_constants).collect();
    let copies = vec![Vec::new(); module.functions.len()];
    let mut refiner = Refiner { module, graph, names, gains, copies, versions: FxHashMap::default(), prunes };
    for (entry, types) in entries {
        let (function, _) = refiner.function(entry, &Vec::from_iter(types.iter().map(Fact::of_type)));
        refiner.module.functions[entry.index()] = function;
    }
    refiner.pass_names_on();
}

/// Whether constant arguments could make a shape static, in the function or through its results.
fn gains_from_constants(function: &Function) -> bool {
    let mut gains = function.result_types.iter().any(|ty| ty.dtype == DType::I64 || ty.shape.contains(&None));
    function.body.walk(&mut |inst| gains |= inst.op.dynamic_extent_count() > 0);
    gains
}

#[derive(Clone)]
pub struct Version {
    id: FuncId,
    pub results: Vec<Fact>,
}

pub struct Refiner<'m> {
    module: &'m mut IRModule,
    graph: CallGraph,
    names: Names,
    /// By original function, as is the next.
    gains: Vec<bool>,
    copies: Vec<Vec<FuncId>>,
    versions: FxHashMap<(FuncId, Vec<Fact>), Version>,
    pub prunes: bool,
}

impl Refiner<'_> {
    /// The copy of `callee` for these arguments. Asking again gives the same one.
    pub fn version(&mut self, callee: FuncId, args: Vec<Fact>) -> Version {
        let request = (callee, args);
        if let Some(version) = self.versions.get(&request) {
            return version.clone();
        }
        let general = (callee, self.generalise(callee, &request.1));
        let version = self.versions.get(&general).cloned().unwrap_or_else(|| self.copy(general, &request));
        self.versions.insert(request, version.clone());
        version
    }

    fn generalise(&self, callee: FuncId, args: &[Fact]) -> Vec<Fact> {
        let limits = if self.graph.is_recursive(callee) { MAX_RECURSIVE_COPIES } else { MAX_COPIES };
        match self.copies[callee.index()].len() {
            count if count < limits[0] && self.gains[callee.index()] => args.to_vec(),
            count if count < limits[1] => args.iter().map(|arg| Fact::of_type(&arg.ty)).collect(),
            _ => self.module.function(callee).param_types().iter().map(Fact::of_type).collect(),
        }
    }

    fn copy(&mut self, key: (FuncId, Vec<Fact>), request: &(FuncId, Vec<Fact>)) -> Version {
        let original = self.module.function(key.0);
        let name = self.names.fresh(&original.name);
        // A call that leads back here gets the declared results.
        let results = original.result_types.iter().map(Fact::of_type).collect();
        let mut version = Version { id: self.module.add(Function::default()), results };
        self.copies[key.0.index()].push(version.id);
        self.versions.extend([(key.clone(), version.clone()), (request.clone(), version.clone())]);
        let (function, results) = self.function(key.0, &key.1);
        self.module.functions[version.id.index()] = Function { name, ..function };
        if !self.graph.is_recursive(key.0) {
            version.results = results;
            self.versions.insert(key, version.clone());
        }
        version
    }

    fn function(&mut self, id: FuncId, params: &[Fact]) -> (Function, Vec<Fact>) {
        let original = self.module.function(id).clone();
        let facts = Facts::new(self, &original, params);
        let types = (0..original.types.len() as u32).map(|value| facts.of(Value(value)).ty).collect();
        let (name, signature, prunes) = (original.name.clone(), original.signature.clone(), self.prunes);
        let mut rewriter = Rewriter {
            refiner: self,
            original: &original,
            facts: &facts,
            builder: Builder::extend(Function { name, types, signature, ..Function::default() }),
            aliases: FxHashMap::default(),
            measured: FxHashMap::default(),
        };
        rewriter.builder.region().params = original.body.params.clone();
        let known = original.body.params.iter().filter_map(|&param| Some((param, facts.of(param).constant()?)));
        for (param, constant) in known.filter(|_| prunes) {
            rewriter.aliases.insert(param, rewriter.builder.scalar(constant));
        }
        let results = rewriter.contents(&original.body);
        (rewriter.builder.finish(results), facts.of_all(&original.body.results))
    }

    /// Messages name functions, so a copy takes the name of an original that is no longer reached.
    fn pass_names_on(self) {
        let mut pending: Vec<_> = self.module.entries().map(|(id, ..)| id).collect();
        let mut reached = FxHashSet::default();
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                pending.extend(self.module.function(id).callees());
            }
        }
        for (original, copies) in self.module.ids().zip(&self.copies).filter(|(id, _)| !reached.contains(id)) {
            if let Some(copy) = copies.iter().find(|copy| reached.contains(copy))
                && let Ok([a, b]) = self.module.functions.get_disjoint_mut([original.index(), copy.index()])
            {
                std::mem::swap(&mut a.name, &mut b.name);
            }
        }
    }
}

struct Rewriter<'a, 'm> {
    refiner: &'a mut Refiner<'m>,
    original: &'a Function,
    facts: &'a Facts<'a>,
    builder: Builder,
    aliases: FxHashMap<Value, Value>,
    /// For a result of `dim`: its operand and axis.
    measured: FxHashMap<Value, (Value, usize)>,
}

impl Rewriter<'_, '_> {
    fn resolve(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|value| *self.aliases.get(value).unwrap_or(value)).collect()
    }

    /// Writes the instructions of a region, and gives its results.
    fn contents(&mut self, region: &Region) -> Vec<Value> {
        region.insts.iter().for_each(|inst| self.inst(inst));
        self.resolve(&region.results)
    }

    fn region(&mut self, region: &Region) -> Region {
        self.builder.open_region();
        let results = self.contents(region);
        Region { params: region.params.clone(), ..self.builder.close_region(results) }
    }

    fn inst(&mut self, inst: &Inst) {
        self.builder.span = inst.span;
        let (op, args) = match inst.op.flow() {
            Flow::If if let Some(branch) = self.facts.taken_branch(inst) => {
                let results = self.contents(branch);
                return self.aliases.extend(inst.results.iter().copied().zip(results));
            }
            Flow::If | Flow::For | Flow::While => (inst.op.clone(), self.resolve(&inst.args)),
            Flow::Call(callee) => {
                let callee = self.refiner.version(callee, self.facts.of_all(&inst.args)).id;
                (Op::Call { callee }, self.resolve(&inst.args))
            }
            Flow::Straight => self.op(inst),
        };
        if let Op::Dim { axis } = op {
            self.measured.insert(inst.results[0], (args[0], axis));
        }
        let is_identity = (matches!(op, Op::CheckShape { .. } | Op::Reshape { .. }) && self.keeps_shape(&op, &args))
            || (op == Op::StopGradient && self.refiner.prunes);
        if is_identity {
            self.aliases.insert(inst.results[0], args[0]);
            return;
        }
        let regions = inst.regions.iter().map(|region| self.region(region)).collect();
        self.builder.region().insts.push(Inst { op, args, results: inst.results.clone(), regions, span: inst.span });
    }

    fn op(&mut self, inst: &Inst) -> (Op, Vec<Value>) {
        let Some((op, args, _)) = self.facts.refine_op(inst) else {
            let operands = inst.args.iter().zip(self.resolve(&inst.args));
            let hidden = operands.map(|(&old, new)| self.builder.conform(new, self.original.ty(old)));
            return (inst.op.clone(), hidden.collect());
        };
        // Arithmetic is left to the folder, which knows when to skip.
        let is_read = matches!(op, Op::Dim { .. })
            || (matches!(op, Op::Reshape { .. }) && self.facts.of(args[0]).ty.static_shape().is_some());
        match inst.results.first().filter(|_| is_read).and_then(|&result| self.facts.of(result).constant()) {
            Some(constant) => (Op::Const { value: constant.into() }, Vec::new()),
            None => (op, self.resolve(&args)),
        }
    }

    /// Whether the op asks for the very shape that its operand has.
    fn keeps_shape(&self, op: &Op, args: &[Value]) -> bool {
        let shape = &self.builder.ty(args[0]).shape;
        let dynamic = (0..shape.len()).filter(|&axis| shape[axis].is_none());
        op.extents() == shape && dynamic.zip(&args[1..]).all(|(axis, n)| self.measured.get(n) == Some(&(args[0], axis)))
    }
}
