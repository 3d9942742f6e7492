//! Turns a module of the reference compiler into ours, where its types can be recovered.
//!
//! The file stores no type of a parameter. So the entries are the top level and the functions without parameters, and
//! any other function is imported once for each list of argument types that it is called with.

use super::check::short_name;
use super::fail;
use super::module::{Id, Inst, Item, Module};
use super::ops::{self, Range};
use crate::artifact::lenient::{Attrs, into_entry};
use crate::artifact::text::Literal;
use crate::artifact::wire::Parsed;
use crate::ir::{Builder, DType, FuncId, Function, IRModule, Op, Region, Scalar, Signature, Tensor, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// How deep calls, branches and loops may nest together.
const MAX_DEPTH: usize = 1024;

/// How many times the module's size the imported code may be.
const MAX_GROWTH: usize = 64;

impl Module {
    /// The module has yet to be verified.
    pub fn import(&self) -> Parsed<IRModule> {
        // A function that cannot be imported need not keep `main` from running.
        self.import_entries(|_| true).or_else(|error| self.import_entries(|name| name == "main").map_err(|_| error))
    }

    fn import_entries(&self, wanted: fn(&str) -> bool) -> Parsed<IRModule> {
        let functions: Vec<_> = self.0.children().filter(|inst| inst.name == "fn").collect();
        let insts = self.0.descendants();
        let mut importer = Importer {
            definitions: functions.iter().map(|&function| (function["name"].name(), function)).collect(),
            instances: FxHashMap::default(),
            module: IRModule::default(),
            fuel: MAX_GROWTH * insts.iter().map(|inst| cost(inst)).sum::<usize>(),
            depth: 0,
        };
        let outputs = outputs(self.0["body"].block());
        if !outputs.is_empty() && !importer.definitions.contains_key("main") {
            let mut scope = Scope::new(&mut importer, "main");
            scope.straight(self.0["body"].block())?;
            let results = scope.values(outputs)?;
            let main = into_entry(scope.builder.finish(results), Signature::default());
            importer.module.add(main);
        }
        for function in
            functions.iter().filter(|function| function["params"].items().is_empty() && wanted(function["name"].name()))
        {
            let id = importer.instance(function, Vec::new())?;
            let entry = &mut importer.module.functions[id.index()];
            *entry =
                into_entry(Function { name: function["name"].name().into(), ..entry.clone() }, Signature::default());
        }
        match functions.first() {
            _ if importer.module.entries().next().is_some() => Ok(importer.module),
            Some(function) => fail(format!(
                "the reference's mic@3 does not store the types of the parameters of `{}`, and no call shows them",
                function["name"]
            )),
            None => fail("it has neither a function nor an output"),
        }
    }
}

fn cost(inst: &Inst) -> usize {
    1 + inst.fields.iter().map(|(_, item)| item.items().len()).sum::<usize>()
}

/// What the top level outputs. Beside functions, a constant is only the trace of a declaration.
fn outputs(body: &[Inst]) -> Vec<&Item> {
    let has_functions = body.iter().any(|inst| inst.name == "fn");
    let declared = body.iter().filter(|inst| has_functions && inst.name.starts_with("const."));
    let declared: FxHashSet<_> = declared.map(|inst| inst["dst"].id()).collect();
    let outputs = body.iter().filter(|inst| inst.name == "output").map(|inst| &inst["x"]);
    outputs.filter(|output| !declared.contains(&output.id())).collect()
}

struct Importer<'a> {
    definitions: FxHashMap<&'a str, &'a Inst>,
    instances: FxHashMap<(&'a str, Vec<Type>), FuncId>,
    module: IRModule,
    fuel: usize,
    depth: usize,
}

impl<'a> Importer<'a> {
    fn instance(&mut self, definition: &'a Inst, params: Vec<Type>) -> Parsed<FuncId> {
        let key = (definition["name"].name(), params);
        if let Some(&id) = self.instances.get(&key) {
            return Ok(id);
        }
        if key.1.len() != definition["params"].items().len() {
            return fail(format!("`{}` is called with the wrong number of arguments", definition["name"]));
        }
        // A recursive call has to guess the result's type. The verifier refuses a wrong guess.
        let guess = key.1.first().cloned().unwrap_or(Type::scalar(DType::I64));
        let id = self.module.add(Function { result_types: vec![guess], ..Function::default() });
        self.instances.insert(key.clone(), id);
        let mut scope = Scope::new(self, &format!("instance.{}", id.0));
        for (param, ty) in definition["params"].items().iter().zip(key.1) {
            let value = scope.builder.param(ty);
            scope.bind(param.at(1), value);
        }
        let results = scope.until_exit(definition["body"].block(), &Next::Return(&definition["result"]))?;
        self.module.functions[id.index()] = scope.builder.finish(results);
        Ok(id)
    }
}

/// What happens when a block has run to its end.
enum Next<'a, 'n> {
    /// The function returns this.
    Return(&'a Item),
    /// This loop goes round.
    Repeat(&'a Inst),
    /// A branch of this `if` ends, and the code after it runs.
    Resume { branching: &'a Inst, branch: usize, rest: &'a [Inst], next: &'n Next<'a, 'n> },
}

impl<'a> Next<'a, '_> {
    fn enclosing_loop(&self) -> Option<&'a Inst> {
        match *self {
            Next::Return(_) => None,
            Next::Repeat(repeated) => Some(repeated),
            Next::Resume { next, .. } => next.enclosing_loop(),
        }
    }
}

const BRANCHES: [(&str, &str); 2] = [("then", "then_result"), ("else", "else_result")];

/// Whether control can leave the block around the instruction from inside it.
fn exits(inst: &Inst) -> bool {
    matches!(inst.name, "return" | "break" | "continue") || (inst.name == "if" && inst.children().any(exits))
}

/// The values that an `if` defines, each with what it is after the given branch.
fn merges(branching: &Inst, branch: usize) -> impl Iterator<Item = (&Item, &Item)> {
    let merges = branching["merges"].items().iter().map(move |merge| (merge.at(0), merge.at(1 + branch)));
    merges.chain([(&branching["dst"], &branching[BRANCHES[branch].1])])
}

/// One function being imported.
struct Scope<'a, 'i> {
    importer: &'i mut Importer<'a>,
    builder: Builder,
    values: FxHashMap<Id, Value>,
}

impl<'a, 'i> Scope<'a, 'i> {
    fn new(importer: &'i mut Importer<'a>, name: &str) -> Scope<'a, 'i> {
        Scope { importer, builder: Builder::new(name), values: FxHashMap::default() }
    }

    fn value(&self, item: &Item) -> Parsed<Value> {
        let value = item.id().and_then(|id| self.values.get(&id));
        value.map_or_else(|| fail(format!("the type of {item} cannot be recovered")), |&value| Ok(value))
    }

    fn values<'v>(&self, items: impl IntoIterator<Item = &'v Item>) -> Parsed<Vec<Value>> {
        items.into_iter().map(|item| self.value(item)).collect()
    }

    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.builder.ty(value).clone()).collect()
    }

    fn bind(&mut self, item: &Item, value: Value) {
        self.values.extend(item.id().map(|id| (id, value)));
    }

    fn spend(&mut self, inst: &Inst) -> Parsed<()> {
        let Some(left) = self.importer.fuel.checked_sub(cost(inst)) else {
            return fail("its early exits and untyped calls would multiply its size too often");
        };
        self.importer.fuel = left;
        Ok(())
    }

    fn nested<T>(&mut self, import: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.importer.depth == MAX_DEPTH {
            return fail(format!("its calls and branches nest deeper than {MAX_DEPTH} levels"));
        }
        self.importer.depth += 1;
        let imported = import(self);
        self.importer.depth -= 1;
        imported
    }

    fn region(&mut self, import: impl FnOnce(&mut Self) -> Parsed<Vec<Value>>) -> Parsed<Region> {
        self.builder.open_region();
        let results = self.nested(import)?;
        Ok(self.builder.close_region(results))
    }

    fn condition(&mut self, inst: &'a Inst) -> Parsed<Value> {
        self.straight(inst["test"].block())?;
        self.builder.op(Op::Cast { dtype: DType::Bool }, &[self.value(&inst["condition"])?])
    }

    /// Imports code up to where it leaves its function or its loop's body, and gives what that yields.
    /// The code after an `if` that may leave early moves into its branches.
    fn until_exit(&mut self, block: &'a [Inst], next: &Next<'a, '_>) -> Parsed<Vec<Value>> {
        let (before, after) = block.split_at(block.iter().position(exits).unwrap_or(block.len()));
        self.straight(before)?;
        let Some((inst, rest)) = after.split_first() else { return self.go_on(next) };
        self.spend(inst)?;
        match (inst.name, next.enclosing_loop()) {
            ("if", _) => {
                let condition = self.condition(inst)?;
                let mut branch = |branch: usize| {
                    let next = Next::Resume { branching: inst, branch, rest, next };
                    self.region(|scope| scope.until_exit(inst[BRANCHES[branch].0].block(), &next))
                };
                let regions = vec![branch(0)?, branch(1)?];
                let types = self.types(&regions[0].results);
                Ok(self.builder.push(Op::If, vec![condition], regions, types))
            }
            ("return", None) => self.go_on(&Next::Return(&inst["x"])),
            ("break" | "continue", Some(repeated)) => {
                let bindings = inst["bindings"].items().iter();
                let current: FxHashMap<_, _> = bindings.map(|binding| (binding.at(0).name(), binding.at(1))).collect();
                let variables = repeated["carried"].items().iter().zip(repeated["initial"].items());
                let state =
                    variables.map(|(variable, initial)| *current.get(variable.at(0).name()).unwrap_or(&initial));
                self.iteration(repeated, inst.name == "continue", state)
            }
            (name, _) => fail(format!("`{name}` is not supported in this place")),
        }
    }

    fn go_on(&mut self, next: &Next<'a, '_>) -> Parsed<Vec<Value>> {
        match *next {
            Next::Return(result) => self.values(result.id().map(|_| result)),
            Next::Repeat(repeated) => {
                self.iteration(repeated, true, repeated["carried"].items().iter().map(|variable| variable.at(1)))
            }
            Next::Resume { branching, branch, rest, next } => {
                self.spend(branching)?;
                for (merged, source) in merges(branching, branch) {
                    self.value(source).into_iter().for_each(|value| self.bind(merged, value));
                }
                self.nested(|scope| scope.until_exit(rest, next))
            }
        }
    }

    /// What a loop's body yields: its variables, and whether to go on.
    fn iteration(
        &mut self,
        repeated: &Inst,
        goes_on: bool,
        state: impl Iterator<Item = &'a Item>,
    ) -> Parsed<Vec<Value>> {
        self.spend(repeated)?;
        Ok([self.values(state)?, vec![self.builder.scalar(goes_on)]].concat())
    }

    /// Imports code that runs to its end.
    fn straight(&mut self, block: &'a [Inst]) -> Parsed<()> {
        for inst in block {
            self.spend(inst)?;
            match inst.name {
                "fn" | "extern" | "output" | "param" => {}
                "if" => self.branch(inst)?,
                "while" => self.repeat(inst)?,
                "region" => self.nested(|scope| scope.straight(inst["body"].block()))?,
                "call" => self.call(inst)?,
                _ => self.op(inst).map(|value| self.bind(&inst["dst"], value))?,
            }
        }
        Ok(())
    }

    fn branch(&mut self, inst: &'a Inst) -> Parsed<()> {
        let condition = self.nested(|scope| scope.condition(inst))?;
        let mut branch = |(name, _)| self.region(|scope| scope.straight(inst[name].block()).map(|()| Vec::new()));
        let mut regions = vec![branch(BRANCHES[0])?, branch(BRANCHES[1])?];
        let mut merged = Vec::new();
        // A statement's branches may end in values of different types, which nothing reads.
        for ((target, then), (_, otherwise)) in merges(inst, 0).zip(merges(inst, 1)) {
            if let (Ok(then), Ok(otherwise)) = (self.value(then), self.value(otherwise))
                && self.builder.ty(then) == self.builder.ty(otherwise)
            {
                regions[0].results.push(then);
                regions[1].results.push(otherwise);
                merged.push(target);
            }
        }
        let types = self.types(&regions[0].results);
        let results = self.builder.push(Op::If, vec![condition], regions, types);
        merged.into_iter().zip(results).for_each(|(target, value)| self.bind(target, value));
        Ok(())
    }

    /// Inside the loop, an initial id stands for its variable. One more carried value is cleared by `break`.
    fn repeat(&mut self, inst: &'a Inst) -> Parsed<()> {
        let variables = inst["initial"].items();
        let mut initial = self.values(variables)?;
        if FxHashSet::from_iter(variables.iter().map(Item::id)).len() < variables.len() {
            return fail("two variables of a loop start from one value, so the file cannot tell them apart");
        }
        initial.push(self.builder.scalar(true));
        let types = self.types(&initial);
        let enter = |scope: &mut Self| {
            let params: Vec<_> = types.iter().map(|ty| scope.builder.param(ty.clone())).collect();
            variables.iter().zip(&params).for_each(|(variable, &param)| scope.bind(variable, param));
            params[variables.len()]
        };
        let test = self.region(|scope| {
            let running = enter(scope);
            let regions =
                vec![scope.region(|scope| Ok(vec![scope.condition(inst)?]))?, scope.region(|_| Ok(vec![running]))?];
            Ok(scope.builder.push(Op::If, vec![running], regions, vec![Type::scalar(DType::Bool)]))
        })?;
        let body = self.region(|scope| {
            enter(scope);
            // The body may read what the test has computed.
            scope.straight(inst["test"].block())?;
            scope.until_exit(inst["body"].block(), &Next::Repeat(inst))
        })?;
        let results = self.builder.push(Op::While, initial.clone(), vec![test, body], types);
        let after = variables.iter().zip(initial).chain(inst["exits"].items().iter().zip(results));
        after.for_each(|(item, value)| self.bind(item, value));
        Ok(())
    }

    fn call(&mut self, inst: &'a Inst) -> Parsed<()> {
        let (name, args) = (inst["callee"].name(), self.values(inst["args"].items())?);
        let result = if let Some(&definition) = self.importer.definitions.get(name) {
            let params = self.types(&args);
            let callee = self.nested(|scope| scope.importer.instance(definition, params))?;
            self.builder.call(callee, args, self.importer.module.function(callee).result_types.clone()).pop()
        } else {
            let note = format!("it calls `{}`, which the file does not define", inst["callee"]);
            Some(ops::apply(&mut self.builder, short_name(name), Vec::new(), &args).map_err(|error| error.note(note))?)
        };
        result.into_iter().for_each(|value| self.bind(&inst["dst"], value));
        Ok(())
    }

    fn op(&mut self, inst: &Inst) -> Parsed<Value> {
        let args = self.values(&Vec::from_iter(inst.uses().map(Item::Use)))?;
        let builder = &mut self.builder;
        let int = |item: &Item, position| item.at(position).int().unwrap_or_default();
        match (inst.name, &args[..]) {
            (name, []) if name.starts_with("const.") => constant(builder, inst),
            ("sparse.attr", &[x]) => Ok(x),
            ("gather" | "array.load", &[x, indices]) => ops::gather(builder, x, indices, attrs(inst)),
            ("array.store", &[array, index, value]) => {
                let args = [array, builder.op(Op::Unsqueeze { axes: vec![0] }, &[value])?, index, builder.scalar(1i64)];
                builder.op(Op::UpdateSlice { axes: vec![0] }, &args)
            }
            ("index", &[x]) => {
                let positions = inst["positions"].items().iter().map(|pair| (int(pair, 0), int(pair, 1)));
                ops::index(builder, x, &positions.collect::<Vec<_>>())
            }
            ("slice", &[x]) => {
                let range =
                    |it: &Item| Range { axis: int(it, 0), start: int(it, 1), end: it.at(2).int(), step: int(it, 3) };
                ops::slice(builder, x, &Vec::from_iter(inst["ranges"].items().iter().map(range)))
            }
            (name, _) if name.starts_with("vec.") => fail(format!("`{name}` works on raw memory")),
            (name, _) if exits(inst) => fail(format!("`{name}` is not supported in this place")),
            _ => ops::apply(builder, inst.op(), attrs(inst), &args),
        }
    }
}

fn attrs(inst: &Inst) -> Attrs {
    let attr = |(name, item): &(&str, Item)| match item {
        Item::List(items) => Some((name.to_string(), Literal::Atoms(items.iter().map(Item::to_string).collect()))),
        Item::Int(_) | Item::Name(_) if *name != "op" => Some((name.to_string(), Literal::atom(item))),
        _ => None,
    };
    inst.fields.iter().filter_map(attr).collect()
}

fn constant(builder: &mut Builder, inst: &Inst) -> Parsed<Value> {
    let elements = |dtype, shape, words: Vec<i64>| {
        Tensor::from_elements(dtype, shape, words.into_iter().map(|word| Scalar::from_bits(dtype, word as u64)))
    };
    Ok(match (inst.name, &inst["value"]) {
        (_, &Item::Int(value)) => builder.scalar(value),
        (_, &Item::Float(value)) => builder.scalar(value),
        ("const.array", _) => {
            builder.constant(elements(DType::I64, vec![inst["values"].items().len() as i64], inst["values"].ints()))
        }
        ("const.dense", _) => {
            let (dtype, shape) = (ops::dtype(inst["dtype"].name())?, inst["shape"].ints());
            let data = elements(dtype, vec![inst["words"].items().len() as i64], inst["words"].ints()).into_bytes();
            let Some(tensor) = Tensor::from_bytes(dtype, shape, data) else { return fail("a constant is too large") };
            builder.op(Op::Const { value: tensor }, &[])?
        }
        _ => {
            let shape: Vec<_> = inst["shape"].items().iter().map(Item::int).collect();
            let fill = if let Item::Float(fill) = inst["fill"] { fill } else { 0.0 };
            ops::fill(builder, &Type::new(ops::dtype(inst["dtype"].name())?, shape), fill)?
        }
    })
}
