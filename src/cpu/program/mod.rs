//! Emits each function of the program: its control flow, its buffers and the launches of its kernels.
//!
//! Every function has the convention of an entry (see [`crate::cpu::runtime::abi`]).

mod bands;
mod buffers;
mod compute;
mod control;
mod messages;
mod slots;

use super::blocks::launch_whole;
use super::lines::{Lines, launch_lines};
use super::maths::{MAX_INLINE_LENGTH, Maths, scalar_length};
use super::product::Kept;
use super::unit::{Scope, Unit};
use crate::cpu::runtime::stack::frame_bytes;
use crate::cpu::runtime::{Entry, Program, Service};
use crate::forms::lir::{self, Builder, Limits, Operand, Stmt};
use crate::forms::plan::{Action, Block, Plan, Step};
use crate::forms::structured::Op;
use crate::ir::{DType, FuncId, MAX_CALL_DEPTH, Value, recursive_functions};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

pub fn emit(plans: &[Plan], unit: Unit, limits: Option<Limits>) -> Program {
    // A call names its callee by position, so the program's functions come first.
    unit.module.borrow_mut().functions.resize_with(plans.len(), lir::Function::default);
    let is_recursive = recursive_functions(&plans.iter().map(callees).collect::<Vec<_>>());
    for (index, plan) in plans.iter().enumerate() {
        let function = function(plan, index, is_recursive[index], &unit);
        unit.module.borrow_mut().functions[index] = function;
    }
    let mut module = unit.module.into_inner();
    let mut pieces = vec![0..0; module.functions.len()];
    if let Some(limits) = limits {
        for (index, pieces) in pieces.iter_mut().enumerate() {
            lir::simplify(&mut module.functions[index]);
            *pieces = lir::split(&mut module, index, limits);
        }
    }
    let with_pieces = |index: usize| {
        pieces[index].clone().chain([index]).map(|index| frame_bytes(&module.functions[index])).sum::<u64>()
    };
    let recursive_frames = (0..plans.len()).filter(|&index| is_recursive[index]).map(with_pieces);
    let recursion_stack = recursive_frames.map(|bytes| bytes * MAX_CALL_DEPTH as u64).max();
    let entry = |(index, plan): (usize, &Plan)| {
        let signature = plan.signature.clone()?;
        Some(Entry { name: plan.name.clone(), function: lir::FuncRef(index as u32), signature, recursion_stack })
    };
    Program { module, entries: plans.iter().enumerate().filter_map(entry).collect(), target: unit.target, rich: None }
}

fn callees(plan: &Plan) -> Vec<FuncId> {
    let mut callees = Vec::new();
    plan.body.walk(&mut |step| {
        if let Action::Plain(Op::Call(callee, _)) = step.action {
            callees.push(callee);
        }
    });
    callees
}

struct Emitter<'a> {
    scope: Scope<'a>,
    name: &'a str,
    context: Operand,
    /// The parameters, if it is an entry.
    inputs: FxHashSet<Value>,
    /// Of each tensor.
    owners: FxHashMap<Value, Operand>,
    /// The tensors whose references the step in hand must pass on or drop.
    dying: IndexSet<Value, FxBuildHasher>,
    /// The tensors whose buffers nothing else can refer to.
    alone: FxHashSet<Value>,
    /// For tensors that are returned: the slot with the buffer that the caller offers.
    offers: FxHashMap<Value, lir::Address>,
    /// Whether the code in hand may run many times in one call of an entry.
    repeats: bool,
    /// Whether the function or the loop in hand has too much maths for it to be inline.
    calls_maths: bool,
    /// For products whose `B` the loops around them leave alone, by their results.
    kept_panels: FxHashMap<Value, Kept>,
}

fn function(plan: &Plan, index: usize, is_recursive: bool, unit: &Unit) -> lir::Function {
    let mut builder = Builder::new(format!("{}.{index}", plan.name), &[DType::I64; 3], Some(DType::I64));
    let b = &mut builder;
    let (context, params, results) = (b.param(0).into(), b.param(1).into(), b.param(2).into());
    let values = plan.passed.iter().map(|&(constant, value)| (value, b.copy(constant).into())).collect();
    let scope = Scope { unit, shapes: &plan.shapes, values };
    let mut emitter = Emitter {
        inputs: plan.signature.iter().flat_map(|_| plan.body.params.iter().copied()).collect(),
        offers: slots::offers(plan, results),
        repeats: plan.signature.is_none(),
        calls_maths: scalar_length(&plan.body) > MAX_INLINE_LENGTH,
        ..Emitter::new(scope, &plan.name, context)
    };
    if is_recursive {
        let status = unit.call(b, Service::Descend, &[context]);
        control::return_on_failure(b, status);
    }
    emitter.read_slots(b, params, &plan.body.params);
    let words = emitter.block(b, &plan.body);
    slots::write(b, results, &words);
    if is_recursive {
        unit.call(b, Service::Ascend, &[context]);
    }
    b.emit(Stmt::Return(Some(0.into())));
    builder.finish()
}

impl<'a> Emitter<'a> {
    fn new(scope: Scope<'a>, name: &'a str, context: Operand) -> Emitter<'a> {
        let (inputs, owners, dying, alone, offers, repeats, calls_maths, kept_panels) = Default::default();
        Emitter { scope, name, context, inputs, owners, dying, alone, offers, repeats, calls_maths, kept_panels }
    }

    /// Gives the words of the block's results, with a reference for each tensor among them.
    fn block(&mut self, b: &mut Builder, block: &Block) -> Vec<Operand> {
        let outer = std::mem::take(&mut self.dying);
        self.release_all(b, &block.unread);
        for step in &block.steps {
            self.dying = step.dying.iter().copied().collect();
            self.step(b, step);
            self.release_all(b, self.dying.iter().chain(&step.unread));
        }
        self.dying = block.dying.iter().copied().collect();
        let words = self.hand_over(b, &block.results, &[]);
        self.dying = outer;
        words
    }

    fn step(&mut self, b: &mut Builder, step: &Step) {
        match &step.action {
            Action::Plain(op) => self.plain(b, op, step),
            Action::Window(nest) => self.window(b, nest),
            Action::Stages { stages, shared_axes } => self.stages(b, stages, *shared_axes, step),
            Action::Product(product) => self.product(b, product, step),
            Action::Bands(extents) => self.bands(b, extents, step),
            Action::Update(nest, destination) => self.update(b, nest, *destination, step.results[0]),
        }
    }

    fn plain(&mut self, b: &mut Builder, op: &Op, step: &Step) {
        let unit = self.scope.unit;
        match op {
            Op::Scalar(op, args) => {
                let args: Vec<_> = args.iter().map(|&arg| self.scope.get(arg)).collect();
                let mut maths = Maths { b, unit, lanes: 1 };
                let value = if self.calls_maths { maths.call(*op, &args) } else { maths.apply(*op, &args) };
                self.scope.values.insert(step.results[0], value);
            }
            Op::Dim(tensor, axis) => {
                self.scope.values.insert(step.results[0], self.scope.get(self.scope.shapes.extents(*tensor)[*axis]));
            }
            Op::Const(value) => self.bind(step.results[0], 0.into(), unit.constant(b, value.bytes().clone())),
            Op::Empty(_) => self.allocate(b, step.results[0]),
            Op::Lines(along, axis, operands) => {
                self.allocate(b, step.results[0]);
                launch_lines(
                    b,
                    &self.scope,
                    self.context,
                    *along,
                    Lines { axis: *axis, operands, result: step.results[0] },
                );
            }
            Op::Whole { op, args, .. } => {
                self.allocate(b, step.results[0]);
                launch_whole(b, &self.scope, self.context, op, args, step.results[0]);
            }
            Op::Reshape(source, _) | Op::Cast(source) => {
                let owner = self.take(b, *source);
                self.bind(step.results[0], owner, self.scope.get(*source));
            }
            Op::Check { holds, code, text, values } => self.check(b, *holds, (*code, step.span), text, values),
            Op::Print { form, text, values } => self.print(b, *form, text, values),
            Op::Call(callee, args) => self.call(b, lir::FuncRef(callee.0), args, &step.results),
            Op::If(condition) => self.branch(b, *condition, step),
            Op::For { start, end, initial } => self.repeat(b, Some([*start, *end]), initial, step),
            Op::While(initial) => self.repeat(b, None, initial, step),
            Op::Generic(_) | Op::Extract(..) | Op::Slice { .. } | Op::Insert { .. } => {
                unreachable!("it has become a nest")
            }
        }
    }
}
