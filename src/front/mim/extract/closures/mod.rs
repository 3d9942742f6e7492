//! Functions as values at run time, for an entry whose functions cannot all be specialised away.
//!
//! Each continuation is then a state of a machine: an IR function from a vector of words, which has its captures and
//! its argument, to the number of the next state and its vector. A closure is a position in an arena, where the number
//! of its state and its captures lie. A function in direct style is a state that stops the machine with its result.
//! The arena and the one memory are [globals](globals).

mod globals;
mod words;

pub use globals::thread_globals;

use super::layout::{self, Role, is_static};
use super::{Body, Extractor};
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::plugins::C_FUNCTION;
use crate::ir::{self, Compare, DType, FuncId, Op, Region, Type, Value};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

/// The state that stops the machine.
const STOP: i64 = 0;

/// A type, and the tensors of a value of it.
type Typed = (Def, Vec<Value>);

#[derive(Default)]
pub struct Machine {
    /// The loop, from a state and its vector to the last vector.
    run: Option<FuncId>,
    /// From state 1 on: the lambda, and the effects whose results it captures.
    states: IndexSet<(Def, Vec<Def>)>,
    compiled: Vec<FuncId>,
    /// Lambdas that stand for axioms.
    wrappers: FxHashMap<Def, Def>,
    plain: FxHashMap<Def, bool>,
    /// The functions that see the globals.
    pub functions: Vec<FuncId>,
}

fn vector() -> Type {
    Type::new(DType::I64, [None])
}

fn state_types() -> Vec<Type> {
    vec![Type::scalar(DType::I64), vector()]
}

impl Extractor<'_> {
    /// Compiles a state that has no code yet, and says whether there was one.
    pub(super) fn next_state(&mut self) -> Built<bool> {
        let Some((lambda, effects)) = self.machine.states.get_index(self.machine.compiled.len()).cloned() else {
            return Ok(false);
        };
        let label = self.world.label(lambda);
        (self.world.span, self.world.has_closures) = (label.span, true);
        let given = [self.captures(lambda), effects, vec![self.world.var(lambda)]].concat();
        let id = self.module.add(ir::Function::default());
        let mut body = Body::new(self, format!("{}.{}", label.name, id.0));
        let words = body.builder.param(vector());
        let types: Vec<_> = given.iter().map(|&def| body.world().ty(def)).collect();
        for (def, values) in given.into_iter().zip(body.unpack(words, &types)?) {
            body.remember(def, values);
        }
        let (result, inside) = (body.world().operands(body.world().ty(lambda))[1], body.world().operands(lambda)[1]);
        let results = if result == World::BOTTOM {
            body.leave(inside)?
        } else {
            let values = body.value_as(inside, result)?;
            vec![body.builder.scalar(STOP), body.pack_words(&[(result, values)])?]
        };
        self.module.functions[id.index()] =
            ir::Function { result_types: state_types(), ..body.builder.finish(results) };
        self.machine.compiled.push(id);
        self.machine.functions.push(id);
        Ok(true)
    }

    /// Writes the loop, once all the states are known.
    pub(super) fn finish_machine(&mut self) -> Built<()> {
        let Some(id) = self.machine.run else { return Ok(()) };
        let states = self.machine.compiled.clone();
        let mut body = Body::new(self, format!("machine.{}", id.0));
        let parameters = |body: &mut Body| Vec::from_iter(state_types().into_iter().map(|ty| body.builder.param(ty)));
        let initial = parameters(&mut body);
        let (test, goes_on) = body.region(|body| {
            let state = parameters(body)[0];
            body.with_constant(Op::Compare(Compare::Ne), state, STOP)
        })?;
        let (step, results) = body.region(|body| {
            let carried = parameters(body);
            body.dispatch(&states, 1, &carried)
        })?;
        let regions = vec![Region { results: vec![goes_on], ..test }, Region { results, ..step }];
        let last = body.builder.push(Op::While, initial, regions, state_types())[1];
        self.module.functions[id.index()] = body.builder.finish(vec![last]);
        self.machine.functions.push(id);
        Ok(())
    }

    /// Whether a function needs no closures, and so can be compiled and called as ever.
    fn is_plain(&mut self, function: Def) -> bool {
        let world = &mut *self.world;
        *self.machine.plain.entry(function).or_insert_with(|| {
            world.has_closures = false;
            let is_first_order = |def: Def| match (world.kind(def), world.as_returning(world.ty(def))) {
                (Kind::Lambda, Some((arity, result))) => {
                    let domain = world.operands(world.ty(def))[0];
                    let given =
                        &world.operands(domain)[..if arity == 1 { 0 } else { world.operands(domain).len() - 1 }];
                    (arity == 1 || world.kind(domain) == Kind::Sigma)
                        && !given.iter().chain([&result]).any(|&ty| is_static(world, ty))
                }
                (Kind::Lambda, None) => !world.operands(world.ty(def)).iter().any(|&ty| is_static(world, ty)),
                _ => world.as_call(def).is_none_or(|call| {
                    call.axiom.plugin() != "mem"
                        || ![call.ty, world.ty(call.last())].iter().any(|&ty| needs_arena(world, ty))
                }),
            };
            let is_plain =
                world.is_closed(function) && world.reachable([function], false).into_iter().all(is_first_order);
            world.has_closures = true;
            is_plain
        })
    }
}

fn needs_arena(world: &World, ty: Def) -> bool {
    let parts = if world.kind(ty) == Kind::Sigma { world.operands(ty) } else { &[] };
    is_static(world, ty) || parts.iter().any(|&part| world.is_boxed(part))
}

impl Body<'_, '_> {
    /// Searches the states, which start at number `first`, by halves.
    fn dispatch(&mut self, states: &[FuncId], first: usize, carried: &[Value]) -> Built<Vec<Value>> {
        let (low, high) = match states {
            [] => return Ok(vec![self.builder.scalar(STOP), carried[1]]),
            &[only] => return Ok(self.builder.call(only, vec![carried[1]], state_types())),
            _ => states.split_at(states.len() / 2),
        };
        let is_low = self.with_constant(Op::Compare(Compare::Lt), carried[0], (first + low.len()) as i64)?;
        let branches = [
            self.region(|body| body.dispatch(low, first, carried))?,
            self.region(|body| body.dispatch(high, first + low.len(), carried))?,
        ];
        let regions = branches.into_iter().map(|(region, results)| Region { results, ..region }).collect();
        Ok(self.builder.push(Op::If, vec![is_low], regions, state_types()))
    }

    /// Runs the machine from a state, until it stops with a `result`.
    fn run_machine(&mut self, start: Vec<Value>, result: Def) -> Built<Vec<Value>> {
        let Extractor { module, machine, .. } = &mut *self.extractor;
        let run = *machine.run.get_or_insert_with(|| module.add(ir::Function::default()));
        let words = self.builder.call(run, start, vec![vector()])[0];
        Ok(self.unpack(words, &[result])?.remove(0))
    }

    /// Gives a `fun` a `return` that stops the machine.
    pub(super) fn bind_return(&mut self, lambda: Def) -> Built<()> {
        if self.world().has_closures && self.world().as_fun(self.world().ty(lambda)).is_some() {
            let (var, nothing) = (self.world().var(lambda), self.pack_words(&[])?);
            let (own_return, stop) = (self.world_mut().project(var, 2, 1)?, self.keep_in_arena(STOP, nothing)?);
            self.remember(own_return, vec![stop]);
        }
        Ok(())
    }

    /// The results of a `fun` whose variable has its values.
    pub(super) fn run_with_closures(&mut self, lambda: Def) -> Built<Vec<Value>> {
        let (start, result) = (self.leave(self.world().operands(lambda)[1])?, self.extractor.result_type(lambda)?);
        self.run_machine(start, result)
    }

    /// The number of a lambda's state, and its captures.
    fn state_of(&mut self, lambda: Def) -> Built<(i64, Vec<Typed>)> {
        self.run_captured_allocations(lambda)?;
        let effects = self.captured_effects(lambda);
        let captures = [self.extractor.captures(lambda), effects.clone()].concat().into_iter();
        let captures = captures.map(|def| Ok((self.world().ty(def), self.value(def)?))).collect::<Built<_>>()?;
        Ok((self.extractor.machine.states.insert_full((lambda, effects)).0 as i64 + 1, captures))
    }

    /// A lambda, an axiom, or an axiom that waits for more arguments, as a value.
    pub(super) fn closure(&mut self, mut function: Def) -> Built<Vec<Value>> {
        if self.world().kind(function) != Kind::Lambda {
            let Extractor { world, machine, .. } = &mut *self.extractor;
            if let Entry::Vacant(wrapper) = machine.wrappers.entry(function) {
                let (lambda, no) =
                    (world.open_lambda("closure", world.operands(world.ty(function))[0]), world.boolean(false)?);
                let body = world.variable(lambda).and_then(|var| world.apply(function, var))?;
                world.declare_lambda(lambda, false, world.ty(body))?;
                wrapper.insert(world.define_lambda(lambda, no, body)?);
            }
            function = machine.wrappers[&function];
        }
        let (state, captures) = self.state_of(function)?;
        self.pack_words(&captures).and_then(|words| self.keep_in_arena(state, words)).map(|closure| vec![closure])
    }

    /// Memory comes first, so that the closures beside it capture what its operations gave.
    fn argument_for(&mut self, callee: Def, argument: Def) -> Built<(Def, Vec<Value>)> {
        let world = self.world();
        let parts = if world.kind(argument) == Kind::Tuple { world.operands(argument).to_vec() } else { Vec::new() };
        for part in parts {
            if !is_static(self.world(), self.world().ty(part)) && self.holds_memory(part) {
                self.value(part)?;
            }
        }
        let domain = self.world().operands(self.world().ty(callee))[0];
        Ok((domain, self.value_as(argument, domain)?))
    }

    /// The state and the vector that enter a closure.
    fn entering(&mut self, callee: Def, argument: Def) -> Built<Vec<Value>> {
        if is_static(self.world(), self.world().ty(callee)) {
            let message = format!(
                "a `{}` is polymorphic, so it must be known at compile time",
                self.world().show(self.world().ty(callee))
            );
            return Err(self.world().error(Code::UNSUPPORTED, message));
        }
        let (argument, closure) = (self.argument_for(callee, argument)?, self.scalar(callee)?);
        let ([state, captures], argument) = (self.read_arena(closure)?, self.pack_words(&[argument])?);
        Ok(vec![state, self.builder.op(Op::Concat { axis: 0 }, &[captures, argument])?])
    }

    pub(super) fn call_closure(&mut self, callee: Def, argument: Def, result: Def) -> Built<Vec<Value>> {
        self.entering(callee, argument).and_then(|start| self.run_machine(start, result))
    }

    /// The next state and its vector, from the body of a continuation.
    fn leave(&mut self, body: Def) -> Built<Vec<Value>> {
        let body = if self.world().kind(body) == Kind::Match { self.world_mut().as_choice(body)? } else { body };
        if let Some([callee, argument]) = self.world().pair(body, Kind::App) {
            return self.go_to(callee, argument);
        }
        if self.world().kind(body) == Kind::Bottom {
            return self.stop();
        }
        let Some((bodies, index)) = self.extractor.choice(body)? else { return Err(self.extractor.no_target(body)) };
        self.switch(index, bodies.len(), &state_types(), &mut |this, position| this.leave(bodies[position]))
    }

    /// For where a program cannot go on.
    fn stop(&mut self) -> Built<Vec<Value>> {
        self.unreachable();
        Ok(vec![self.builder.scalar(STOP), self.pack_words(&[])?])
    }

    fn go_to(&mut self, callee: Def, argument: Def) -> Built<Vec<Value>> {
        let callee = self.extractor.resolve(callee)?;
        if let Some([tuple, _]) = self.world().pair(callee, Kind::Extract)
            && self.world().kind(tuple) == Kind::Tuple
            && let Some((callees, index)) = self.extractor.choice(callee)?
        {
            return self.switch(index, callees.len(), &state_types(), &mut |this, position| {
                this.go_to(callees[position], argument)
            });
        }
        let (is_lambda, ty) = (self.world().kind(callee) == Kind::Lambda, self.world().ty(callee));
        let is_c = self.world().axiom_of(callee).is_some_and(|axiom| axiom.tag == C_FUNCTION);
        if let Some((arity, result)) =
            self.world().as_returning(ty).filter(|_| is_c || (is_lambda && self.extractor.is_plain(callee)))
        {
            let [value, continuation] = self.world_mut().split_return(argument, arity)?;
            let results =
                if is_c { self.call_c(callee, value, result)? } else { self.call_plain(callee, value, result)? };
            let binder = self.world_mut().open_lambda("result", result);
            self.remember(self.world().var(binder), results);
            return self.go_to(continuation, self.world().var(binder));
        }
        if is_c {
            self.unknown_c(&self.world().show(callee), World::UNIT_TYPE)?;
            return self.stop();
        }
        if self.world().axiom_of(self.world().head(callee).0).is_some() && self.world().as_call(callee).is_none() {
            return Err(self.opaque(callee));
        }
        if !is_lambda {
            return self.entering(callee, argument);
        }
        let (lambda, argument) = self.extractor.specialize(callee, argument, false)?;
        let (argument, (state, captures)) = (self.argument_for(lambda, argument)?, self.state_of(lambda)?);
        Ok(vec![self.builder.scalar(state), self.pack_words(&[captures, vec![argument]].concat())?])
    }

    /// A plain function takes memory and gives it back as a value.
    fn call_plain(&mut self, callee: Def, argument: Def, result: Def) -> Built<Vec<Value>> {
        let function = self.world_mut().as_fun_lambda(callee)?;
        let wanted = self.world().as_fun(self.world().ty(function)).map_or(result, |[wanted, _]| wanted);
        let (mut values, heap) = (self.value_as(argument, wanted)?, self.global_heap());
        let in_heap = |world: &mut World, ty| -> Built<Vec<usize>> {
            let leaves = layout::leaves(world, ty)?.into_iter().enumerate();
            Ok(leaves.filter(|(_, leaf)| leaf.role == Role::Heap).map(|(position, _)| position).collect())
        };
        let given = in_heap(self.world_mut(), wanted)?;
        given.iter().zip(heap.into_iter().cycle()).for_each(|(&position, value)| values[position] = value);
        self.world_mut().has_closures = false;
        let results = self.call(function, values);
        self.world_mut().has_closures = true;
        let results = results?;
        if let ([words, blocks, ..], false) = (&in_heap(self.world_mut(), result)?[..], given.is_empty()) {
            self.set_global_heap([results[*words], results[*blocks]]);
        }
        Ok(results)
    }
}
