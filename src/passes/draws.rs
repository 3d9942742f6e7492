//! Draws without a seed. Each takes the seed after that of the last one, which is handed on like any other value.
//!
//! So back ends, threads and derivatives need to know nothing about them.

use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::CallGraph;
use crate::ir::{Builder, DType, FuncId, Function, IRModule, Inst, Op, Region, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// What a front end means by a value.
#[derive(Clone, Copy, PartialEq)]
pub enum SeedUse {
    /// It stands in for the last seed.
    Read,
    /// It is the last seed from here on.
    Write,
}

/// Hands the last seed through the calls, branches and loops that draw. An entry, which nothing calls, starts at `first`.
/// `uses` goes by function.
pub fn thread_seeds(module: &mut IRModule, uses: &[FxHashMap<Value, SeedUse>], first: i64) {
    let mut draws = vec![false; module.functions.len()];
    for group in CallGraph::new(module).groups() {
        let mut found = false;
        for id in group {
            module.function(*id).body.walk(&mut |inst| found |= is_draw(inst, &uses[id.index()], &draws));
        }
        group.iter().for_each(|id| draws[id.index()] = found);
    }
    for (id, uses) in module.ids().zip(uses).filter(|(id, _)| draws[id.index()]) {
        let function = &mut module.functions[id.index()];
        let body = std::mem::take(&mut function.body);
        let builder = Builder::extend(Function { types: std::mem::take(&mut function.types), ..Function::default() });
        let mut threader = Threader { builder, uses, draws: &draws, reads: FxHashMap::default() };
        function.body = if function.signature.is_some() {
            threader.builder.open_region();
            let first = threader.builder.scalar(first);
            threader.insts(body.insts, first);
            Region { params: body.params, ..threader.builder.close_region(body.results) }
        } else {
            function.result_types.push(seed_type());
            threader.carrying(body)
        };
        function.body.rename_uses(&threader.reads);
        function.types = threader.builder.finish(Vec::new()).types;
    }
}

/// Where the first draw without a seed is, among all that these functions reach.
fn unseeded_draw(module: &IRModule, mut pending: Vec<FuncId>) -> Option<Span> {
    let (mut seen, mut draw) = (FxHashSet::default(), None);
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            module.function(id).body.walk(&mut |inst| draw = draw.or((inst.op == Op::NextSeed).then_some(inst.span)));
            pending.extend(module.function(id).callees());
        }
    }
    draw
}

/// The count of draws does not go through a reverse pass.
pub fn refuse_draws_in_rules(module: &IRModule) -> Result<(), Diagnostic> {
    let mut rules = Vec::new();
    let mut note = |inst: &Inst| rules.extend(inst.op.function().filter(|_| matches!(inst.op, Op::CustomVjp { .. })));
    module.functions.iter().for_each(|function| function.body.walk(&mut note));
    let Some(span) = unseeded_draw(module, rules) else { return Ok(()) };
    Err(Diagnostic::error(Code::NEEDS_SEED, span, "the rule of a `custom_vjp` draws without a seed")
        .help("give the draw a seed, which the rule may capture"))
}

/// An entry that is called again and again would start each call with the same seed.
pub fn refuse_unseeded_draws(module: &IRModule, entry: FuncId) -> Result<(), Diagnostic> {
    let Some(span) = unseeded_draw(module, vec![entry]) else { return Ok(()) };
    let name = &module.function(entry).name;
    Err(Diagnostic::error(Code::NEEDS_SEED, span, format!("`{name}` is a library's entry, and draws without a seed"))
        .note("nothing carries over from one call to the next, so each would get the same numbers")
        .help("take a parameter `seed: i64` and pass it on, as in `randn([n], seed)`"))
}

fn seed_type() -> Type {
    Type::scalar(DType::I64)
}

fn is_draw(inst: &Inst, uses: &FxHashMap<Value, SeedUse>, draws: &[bool]) -> bool {
    matches!(inst.op, Op::Call { callee } if draws[callee.index()])
        || (inst.op == Op::NextSeed && uses.contains_key(&inst.results[0]))
}

struct Threader<'a> {
    builder: Builder,
    uses: &'a FxHashMap<Value, SeedUse>,
    /// By function.
    draws: &'a [bool],
    /// What each stand-in stands for.
    reads: FxHashMap<Value, Value>,
}

impl Threader<'_> {
    fn has_draws(&self, region: &Region) -> bool {
        let has = |inst: &Inst| is_draw(inst, self.uses, self.draws) || inst.regions.iter().any(|r| self.has_draws(r));
        region.insts.iter().any(has)
    }

    /// Writes the instructions, and gives the last seed after them.
    fn insts(&mut self, insts: Vec<Inst>, mut seed: Value) -> Value {
        for mut inst in insts {
            self.builder.span = inst.span;
            let is_call = matches!(inst.op, Op::Call { callee } if self.draws[callee.index()]);
            if is_call || inst.regions.iter().any(|region| self.has_draws(region)) {
                seed = self.hand_through(&mut inst, seed);
            } else if let Some(result) = inst.results.first() {
                match self.uses.get(result) {
                    Some(SeedUse::Read) => self.reads.extend([(*result, seed)]),
                    Some(SeedUse::Write) => seed = *result,
                    None => {}
                }
            }
            self.builder.region().insts.push(inst);
        }
        seed
    }

    fn hand_through(&mut self, inst: &mut Inst, seed: Value) -> Value {
        if inst.op == Op::While && self.has_draws(&inst.regions[0]) {
            self.move_test_into_body(inst);
        }
        let regions = std::mem::take(&mut inst.regions).into_iter();
        if inst.op == Op::If {
            inst.regions = regions.map(|branch| self.yielding(branch, seed)).collect();
        } else {
            inst.regions = regions.map(|region| self.carrying(region)).collect();
            inst.args.push(seed);
        }
        if inst.op == Op::While {
            inst.regions[0].results.pop();
        }
        inst.results.push(self.builder.fresh(seed_type()));
        inst.results[inst.results.len() - 1]
    }

    fn yielding(&mut self, Region { params, insts, mut results }: Region, seed: Value) -> Region {
        self.builder.open_region();
        results.push(self.insts(insts, seed));
        Region { params, ..self.builder.close_region(results) }
    }

    fn carrying(&mut self, mut region: Region) -> Region {
        let seed = self.builder.fresh(seed_type());
        region.params.push(seed);
        self.yielding(region, seed)
    }

    /// A loop's test gives nothing but its verdict. So `while test { body }` becomes
    /// `while going { going = test; if going { body } }`.
    fn move_test_into_body(&mut self, inst: &mut Inst) {
        let builder = &mut self.builder;
        let [mut test, mut body] = [0, 1].map(|region| std::mem::take(&mut inst.regions[region]));
        body.rename_uses(&body.params.iter().copied().zip(test.params.iter().copied()).collect());
        let mut types: Vec<_> = inst.results.iter().map(|&result| builder.ty(result).clone()).collect();
        let branches = [(body.insts, body.results), (Vec::new(), test.params.clone())];
        let branches = branches.map(|(insts, results)| Region { params: Vec::new(), insts, results });
        builder.open_region();
        builder.region().insts = test.insts;
        let next = builder.push(Op::If, test.results.clone(), branches.into(), types.clone());
        let step = builder.close_region([next, test.results].concat());

        types.push(Type::scalar(DType::Bool));
        let params: Vec<_> = types.into_iter().map(|ty| builder.fresh(ty)).collect();
        let going = Region { results: params[params.len() - 1..].to_vec(), params, insts: Vec::new() };
        test.params.push(builder.fresh(Type::scalar(DType::Bool)));
        inst.regions = vec![going, Region { params: test.params, ..step }];
        inst.args.push(builder.scalar(true));
        inst.results.push(builder.fresh(Type::scalar(DType::Bool)));
    }
}
