//! `%matrix.map_reduce`: a product, a reduction or a map of whole tensors where it has that form, and else loops.

use super::unknown;
use crate::diagnostics::Code;
use crate::front::mim::extract::Body;
use crate::front::mim::graph::{Built, Def, Kind};
use crate::front::mim::plugins::matrix::{Input, Space};
use crate::ir::{Binary, Builder, DType, Inst, Op, Reduction, Region, Type, Value};
use rustc_hash::FxHashMap;

/// How many jumps are followed in search of what a function returns.
const MAX_JUMPS: usize = 64;

/// What is done for each point of the space.
struct Step {
    /// It stands for the memory, the state and the inputs' elements.
    var: Def,
    /// The next memory and state.
    next: Def,
}

impl Body<'_, '_> {
    pub(super) fn map_reduce(&mut self, space: &Space, [memory, initial, function]: [Def; 3]) -> Built<Vec<Value>> {
        let (memory, step) = (self.value(memory)?, self.step(function)?);
        let (initial, mut matrices) = (self.number_or_tensor(initial, 0)?, Vec::new());
        for input in &space.inputs {
            matrices.push(self.number_or_tensor(input.matrix, input.axes.len())?);
        }
        match self.as_whole(space, &step, &memory, initial, &matrices)? {
            Some(result) => Ok([memory, vec![result]].concat()),
            None => self.for_each_result(&Loops { space, step: &step, initial, matrices: &matrices }, &[], memory),
        }
    }

    fn number_or_tensor(&mut self, def: Def, rank: usize) -> Built<Value> {
        match self.value(def)?[..] {
            [value] if self.builder.ty(value).rank() == rank => Ok(value),
            _ => Err(self.world().error(Code::UNSUPPORTED, "map_reduce: the elements must be numbers")),
        }
    }

    fn step(&mut self, function: Def) -> Built<Step> {
        let world = self.world_mut();
        let ty = world.ty(function);
        let [argument, result] = world.as_fun(ty).expect("the axiom's type says so");
        let (var, exit) = (unknown(world, argument), world.continuation_type(result).map(|ty| unknown(world, ty))?);
        let mut jump = [function, world.tuple(vec![var, exit])?];
        for _ in 0..MAX_JUMPS {
            let callee = self.extractor.resolve(jump[0])?;
            if callee == exit {
                return Ok(Step { var, next: jump[1] });
            }
            let body = self.world_mut().reduce(callee, jump[1], true)?;
            let Some(next) = body.and_then(|body| self.world().pair(body, Kind::App)) else { break };
            jump = next;
        }
        let types = self.world_mut().tuple(vec![argument, result])?;
        Ok(Step { var, next: self.world_mut().apply_annex("%direct.cps2ds", &[types, function, var])? })
    }

    fn take_step(&mut self, step: &Step, values: Vec<Value>) -> Built<Vec<Value>> {
        self.remember(step.var, values);
        self.value(step.next)
    }

    /// `None` unless a step is plain arithmetic, which folds by a sum, a product, a maximum or a minimum if at all.
    fn as_whole(
        &mut self,
        space: &Space,
        step: &Step,
        memory: &[Value],
        initial: Value,
        matrices: &[Value],
    ) -> Built<Option<Value>> {
        let (region, results) = self.region(|this| {
            let mut scalar = |&like: &Value| this.builder.param(Type::scalar(this.builder.ty(like).dtype));
            let params: Vec<_> = [initial].iter().chain(matrices).map(&mut scalar).collect();
            this.take_step(step, [memory, &params].concat())
        })?;
        let is_diagonal = |input: &Input| (1..input.axes.len()).any(|nth| input.axes[..nth].contains(&input.axes[nth]));
        let next = results[memory.len()];
        if results[..memory.len()] != *memory
            || !is_arithmetic(&self.builder, &region)
            || space.inputs.iter().any(is_diagonal)
        {
            return Ok(None);
        }
        if space.extents.len() == space.rank {
            return self.everywhere(space, &region, next, initial, matrices).map(Some);
        }
        let Some((op, kind, term)) = as_reduction(&region, next) else { return Ok(None) };
        let factors = as_product(space, &region, term).filter(|_| self.builder.ty(term).dtype != DType::U8);
        let total = match factors.filter(|_| kind == Reduction::Sum) {
            Some(factors) => self.contract(space, factors)?,
            None => {
                let terms = self.everywhere(space, &region, term, initial, matrices)?;
                let axes = (space.rank..space.extents.len()).collect();
                self.builder.op(Op::Reduce { kind, axes, keepdims: false }, &[terms])?
            }
        };
        self.builder.op(Op::Binary(op), &[initial, total]).map(Some)
    }

    /// A value of a step, for all the points of the space.
    fn everywhere(
        &mut self,
        space: &Space,
        step: &Region,
        wanted: Value,
        state: Value,
        matrices: &[Value],
    ) -> Built<Value> {
        let mut whole = FxHashMap::from_iter([(step.params[0], state)]);
        for ((&param, &matrix), input) in step.params[1..].iter().zip(matrices).zip(&space.inputs) {
            whole.insert(param, self.spread(matrix, &input.axes, &space.extents)?);
        }
        replay(&mut self.builder, step, &mut whole)?;
        let value = *whole.get(&wanted).unwrap_or(&wanted);
        if self.builder.ty(value).rank() == 0 { self.spread(value, &[], &space.extents) } else { Ok(value) }
    }

    fn contract(&mut self, space: &Space, [a, b]: [&Input; 2]) -> Built<Value> {
        let is_shared = |axis: &usize| a.axes.contains(axis) && b.axes.contains(axis);
        let (batch, folded): (Vec<_>, Vec<_>) =
            (0..space.extents.len()).filter(is_shared).partition(|&axis| axis < space.rank);
        let (world, mut arguments) = (self.world_mut(), Vec::new());
        for axes in [&folded, &batch] {
            arguments.push(world.nat(axes.len() as u64)?);
            for input in [a, b] {
                let own = axes.iter().filter_map(|axis| input.axes.iter().position(|own| own == axis));
                let list = own.map(|own| world.nat(own as u64)).collect::<Built<_>>()?;
                arguments.push(world.tuple(list)?);
            }
        }
        arguments.push(world.tuple(vec![world.ty(a.matrix), world.ty(b.matrix)])?);
        arguments.push(world.tuple(vec![a.matrix, b.matrix])?);
        let product = world.apply_annex("%tensor.dot_general", &arguments).and_then(|product| self.scalar(product))?;
        let free = a.axes.iter().chain(&b.axes).copied().filter(|axis| !is_shared(axis));
        self.spread(product, &Vec::from_iter(batch.iter().copied().chain(free)), &space.extents[..space.rank])
    }

    /// A loop along the next axis of the space, whose body gets all the positions so far.
    fn along(
        &mut self,
        space: &Space,
        positions: &[Value],
        carried: Vec<Value>,
        body: impl FnOnce(&mut Self, &[Value], Vec<Value>) -> Built<Vec<Value>>,
    ) -> Built<Vec<Value>> {
        let types: Vec<_> = carried.iter().map(|&value| self.builder.ty(value).clone()).collect();
        let bounds = vec![self.builder.scalar(0i64), self.scalar(space.extents[positions.len()])?];
        let (region, results) = self.region(|this| {
            let positions = [positions, &[this.builder.param(Type::scalar(DType::I64))]].concat();
            let carried = types.iter().map(|ty| this.builder.param(ty.clone())).collect();
            body(this, &positions, carried)
        })?;
        Ok(self.builder.push(Op::For, [bounds, carried].concat(), vec![Region { results, ..region }], types))
    }

    /// The memory, and the part of the result at these positions. Its rows run as one batch where they can.
    fn for_each_result(&mut self, loops: &Loops, positions: &[Value], memory: Vec<Value>) -> Built<Vec<Value>> {
        let (space, count) = (loops.space, memory.len());
        let rows = self.spread(loops.initial, &[], &space.extents[positions.len()..space.rank])?;
        if positions.len() == space.rank {
            return self.fold(loops, positions, [memory, vec![rows]].concat());
        }
        self.along(space, positions, [memory, vec![rows]].concat(), |this, positions, carried| {
            let mut next = this.for_each_result(loops, positions, carried[..count].to_vec())?;
            next[count] =
                this.builder.op(Op::Collect, &[carried[count], next[count], positions[positions.len() - 1]])?;
            Ok(next)
        })
    }

    fn fold(&mut self, loops: &Loops, positions: &[Value], mut carried: Vec<Value>) -> Built<Vec<Value>> {
        if positions.len() < loops.space.extents.len() {
            return self.along(loops.space, positions, carried, |this, positions, carried| {
                this.fold(loops, positions, carried)
            });
        }
        for (input, &matrix) in loops.space.inputs.iter().zip(loops.matrices) {
            carried.push(self.element(matrix, &Vec::from_iter(input.axes.iter().map(|&axis| positions[axis])))?);
        }
        self.forgetting(|this| this.take_step(loops.step, carried))
    }
}

struct Loops<'a> {
    space: &'a Space,
    step: &'a Step,
    initial: Value,
    matrices: &'a [Value],
}

/// Whether it only computes numbers from numbers. None of that can fail, so both sides of a branch may run.
fn is_arithmetic(builder: &Builder, region: &Region) -> bool {
    let mut is_arithmetic = true;
    region.walk(&mut |inst| {
        is_arithmetic &= inst.op.is_elementwise() || matches!(inst.op, Op::Const { .. } | Op::If);
        is_arithmetic &= inst.results.iter().all(|&result| builder.ty(result).rank() == 0);
    });
    is_arithmetic
}

/// Emits such a region again, with other operands.
fn replay(builder: &mut Builder, region: &Region, new: &mut FxHashMap<Value, Value>) -> Built<()> {
    for inst in &region.insts {
        inst.regions.iter().try_for_each(|branch| replay(builder, branch, new))?;
        for (nth, &result) in inst.results.iter().enumerate() {
            let sides = inst.regions.iter().map(|branch| &branch.results[nth]);
            let args: Vec<_> = inst.args.iter().chain(sides).map(|arg| *new.get(arg).unwrap_or(arg)).collect();
            new.insert(result, builder.op(if inst.op == Op::If { Op::Where } else { inst.op.clone() }, &args)?);
        }
    }
    Ok(())
}

fn definition(step: &Region, value: Value) -> Option<&Inst> {
    step.insts.iter().find(|inst| inst.results.contains(&value))
}

/// If the next state joins the state with a term that does not read it: how, and that term.
fn as_reduction(step: &Region, next: Value) -> Option<(Binary, Reduction, Value)> {
    let (&Inst { op: Op::Binary(op), ref args, .. }, state, mut reads) = (definition(step, next)?, step.params[0], 0)
    else {
        return None;
    };
    step.visit_uses(&mut |value| reads += usize::from(value == state));
    let kind = match op {
        Binary::Add => Reduction::Sum,
        Binary::Mul => Reduction::Prod,
        Binary::Maximum => Reduction::Max,
        Binary::Minimum => Reduction::Min,
        _ => return None,
    };
    args.iter().position(|&arg| arg == state).filter(|_| reads == 1).map(|side| (op, kind, args[1 - side]))
}

/// The inputs whose elements a term multiplies, if both run along every folded axis.
fn as_product<'s>(space: &'s Space, step: &Region, term: Value) -> Option<[&'s Input; 2]> {
    let product = definition(step, term).filter(|inst| inst.op == Op::Binary(Binary::Mul))?;
    let position = |side: usize| step.params[1..].iter().position(|&param| param == product.args[side]);
    let (a, b) = (position(0)?, position(1)?);
    let inputs = [a.min(b), a.max(b)].map(|position| &space.inputs[position]);
    inputs
        .iter()
        .all(|input| (space.rank..space.extents.len()).all(|axis| input.axes.contains(&axis)))
        .then_some(inputs)
}
