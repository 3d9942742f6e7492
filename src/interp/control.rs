//! Calls, branches, loops and effects. The stack is on the heap, so no program overflows the real one.

use super::liveness::{self, Plan, Step, Upkeep};
use super::{Fault, Outcome, ops};
use crate::diagnostics::Code;
use crate::ir::{
    CallGraph, FuncId, IRModule, Inst, MAX_CALL_DEPTH, Op, Region, Scalar, Tensor, Value, composite_ops, simple_ops,
    transform_ops,
};
use rustc_hash::FxHashMap;
use std::fmt;
use std::io::{BufWriter, Write};

pub(super) fn call(
    module: &IRModule,
    function: FuncId,
    args: Vec<Tensor>,
    stdout: &mut dyn Write,
) -> Outcome<Vec<Tensor>> {
    let plans: Vec<_> = module.functions.iter().map(liveness::plan).collect();
    let mut machine = Machine {
        module,
        plans: &plans,
        graph: CallGraph::new(module),
        stdout: BufWriter::new(stdout),
        stack: Vec::new(),
        values: Values::default(),
        depth: 0,
    };
    machine.call(function, args)?;
    machine.run()
}

/// The live values of one call.
#[derive(Default)]
struct Values {
    tensors: FxHashMap<Value, Tensor>,
    /// These outlive their tensors.
    shapes: FxHashMap<Value, Vec<i64>>,
}

impl Values {
    fn define(&mut self, names: &[Value], tensors: impl IntoIterator<Item = Tensor>, upkeep: &Upkeep) {
        self.tensors.extend(names.iter().copied().zip(tensors));
        self.shapes.extend(upkeep.measured.iter().map(|name| (*name, self.tensors[name].shape().to_vec())));
        for name in &upkeep.dead {
            self.tensors.remove(name);
        }
    }

    fn read(&mut self, names: &[Value], last_uses: &[bool]) -> Vec<Tensor> {
        let mut read = |name, last| if last { self.tensors.remove(name) } else { self.tensors.get(name).cloned() };
        names.iter().zip(last_uses).map(|(name, &last)| read(name, last).expect("the value is live")).collect()
    }
}

struct Machine<'a> {
    module: &'a IRModule,
    plans: &'a [Plan],
    graph: CallGraph,
    stdout: BufWriter<&'a mut dyn Write>,
    /// The regions that are running, innermost last.
    stack: Vec<Cursor<'a>>,
    values: Values,
    /// How many calls of recursive functions are in progress.
    depth: i64,
}

struct Cursor<'a> {
    region: &'a Region,
    plan: &'a Plan,
    /// The instruction that is running.
    position: usize,
    role: Role,
}

/// Why a region runs, with what it takes to go on after it.
enum Role {
    Function { caller: Values, caller_depth: i64 },
    Branch,
    ForBody { index: i64, end: i64 },
    WhileCondition { carried: Vec<Tensor> },
    WhileBody,
}

impl<'a> Machine<'a> {
    fn run(&mut self) -> Outcome<Vec<Tensor>> {
        loop {
            let &Cursor { region, plan, position, .. } = self.stack.last().expect("a region is running");
            if let Some(inst) = region.insts.get(position) {
                let args = self.values.read(&inst.args, &plan.steps[position].last_uses);
                self.start(inst, args).map_err(|fault| Fault { span: inst.span, ..fault })?;
                continue;
            }
            let results = self.values.read(&region.results, &plan.last_uses);
            match self.stack.pop() {
                Some(finished) if !self.stack.is_empty() => self.resume(finished.role, results),
                _ => return Ok(results),
            }
        }
    }

    /// Runs the current instruction, or enters its first region.
    fn start(&mut self, inst: &Inst, mut args: Vec<Tensor>) -> Outcome<()> {
        match &inst.op {
            Op::Call { callee } => self.call(*callee, args)?,
            Op::If => self.enter_own(if holds(&args[0]) { 0 } else { 1 }, Role::Branch, Vec::new()),
            Op::For => {
                let carried = args.split_off(2);
                self.count(args[0].get(0).as_i64(), args[1].get(0).as_i64(), carried);
            }
            Op::While => self.test(args),
            Op::Print { text } => self.print(|out| writeln!(out, "{}", interleave(text, &args)))?,
            Op::Write { text } => self.print(|out| write!(out, "{}", interleave(text, &args)))?,
            Op::WriteError { text } => {
                _ = std::io::stderr().write_all(interleave(text, &args).to_string().as_bytes());
                self.finish([]);
            }
            Op::WriteBytes => self.print(|out| out.write_all(args[0].bytes()))?,
            Op::CustomVjp { outputs, .. } => self.finish(args.into_iter().take(*outputs)),
            Op::Keep => self.finish([]),
            Op::Assert { .. } if holds(&args[0]) => self.finish([]),
            Op::Assert { code, text } => return Err(Fault::new(*code, interleave(text, &args[1..]).to_string())),
            _ if let Op::Dim { axis } = inst.op => {
                self.finish([Scalar::from(self.values.shapes[&inst.args[0]][axis]).into()])
            }
            simple_ops!() | composite_ops!() | transform_ops!() => self.finish([ops::apply(&inst.op, args)?]),
        }
        Ok(())
    }

    /// Goes on with the current instruction, now that one of its regions has ended.
    fn resume(&mut self, role: Role, results: Vec<Tensor>) {
        match role {
            Role::Function { caller, caller_depth } => {
                (self.values, self.depth) = (caller, caller_depth);
                self.finish(results);
            }
            Role::Branch => self.finish(results),
            Role::ForBody { index, end } => self.count(index + 1, end, results),
            Role::WhileCondition { carried } if holds(&results[0]) => self.enter_own(1, Role::WhileBody, carried),
            Role::WhileCondition { carried } => self.finish(carried),
            Role::WhileBody => self.test(results),
        }
    }

    fn call(&mut self, callee: FuncId, args: Vec<Tensor>) -> Outcome<()> {
        let role = Role::Function { caller: std::mem::take(&mut self.values), caller_depth: self.depth };
        self.depth += i64::from(self.graph.is_recursive(callee));
        if self.depth > MAX_CALL_DEPTH {
            let message = format!("out of stack: the recursion is more than {MAX_CALL_DEPTH} calls deep");
            return Err(Fault::new(Code::OUT_OF_MEMORY, message));
        }
        self.enter(&self.module.function(callee).body, &self.plans[callee.index()], role, args);
        Ok(())
    }

    fn count(&mut self, index: i64, end: i64, mut carried: Vec<Tensor>) {
        if index >= end {
            return self.finish(carried);
        }
        carried.insert(0, Scalar::from(index).into());
        self.enter_own(0, Role::ForBody { index, end }, carried);
    }

    fn test(&mut self, carried: Vec<Tensor>) {
        self.enter_own(0, Role::WhileCondition { carried: carried.clone() }, carried);
    }

    fn current(&self) -> (&'a Inst, &'a Step) {
        let cursor = &self.stack[self.stack.len() - 1];
        (&cursor.region.insts[cursor.position], &cursor.plan.steps[cursor.position])
    }

    /// Enters a region of the current instruction.
    fn enter_own(&mut self, region: usize, role: Role, args: Vec<Tensor>) {
        let (inst, step) = self.current();
        self.enter(&inst.regions[region], &step.regions[region], role, args);
    }

    fn enter(&mut self, region: &'a Region, plan: &'a Plan, role: Role, args: Vec<Tensor>) {
        self.values.define(&region.params, args, &plan.on_entry);
        self.stack.push(Cursor { region, plan, position: 0, role });
    }

    fn print(&mut self, write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<(), Fault> {
        let written = write(&mut self.stdout).and_then(|()| self.stdout.flush());
        written.map_err(|error| Fault::new(Code::INPUT_OUTPUT, format!("cannot print: {error}")))?;
        self.finish([]);
        Ok(())
    }

    /// Gives the current instruction its results, and moves on.
    fn finish(&mut self, results: impl IntoIterator<Item = Tensor>) {
        let (inst, step) = self.current();
        self.values.define(&inst.results, results, &step.afterwards);
        let top = self.stack.len() - 1;
        self.stack[top].position += 1;
    }
}

fn holds(condition: &Tensor) -> bool {
    condition.get(0).bits != 0
}

fn interleave<'a>(text: &'a [String], values: &'a [Tensor]) -> impl fmt::Display + 'a {
    fmt::from_fn(move |f| {
        f.write_str(&text[0])?;
        values.iter().zip(&text[1..]).try_for_each(|(value, after)| write!(f, "{value}{after}"))
    })
}
