//! `if`, and how `break`, `continue` and `return` become structured control flow.
//!
//! When only some paths leave, a region is opened for the paths that go on, and stays open ([`Pending`]) until the
//! branch, loop body or function around it ends. So code that is being lowered has never left.

use super::body::PartialShape;
use super::dtypes::TypeVar;
use super::integers::truth;
use super::lowerer::{Lowered, Lowerer, Stop, recover};
use super::operators::flag;
use super::sizes::show_shape;
use super::value::{Tensor, Val};
use super::variables::Changes;
use crate::diagnostics::{Code, Span};
use crate::ir::{Compare, Op, Region, Value};
use crate::syntax::ast::{Block, Expr};
use std::collections::BTreeSet;

/// How deep regions may nest. Each early exit adds a level for the rest of its block.
const MAX_REGION_DEPTH: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    Normal,
    Continue,
    Break,
    Return,
}

/// How a piece of code may end. By default it never does.
#[derive(Clone, Default)]
pub struct Ending<'a> {
    pub ways: BTreeSet<Way>,
    /// The way taken, as an `i64`, when there are several.
    pub status: Option<Value>,
    pub value: Option<Val<'a>>,
    pub returned: Option<Val<'a>>,
}

impl<'a> Ending<'a> {
    fn normal(value: Val<'a>) -> Ending<'a> {
        Ending { ways: [Way::Normal].into(), status: None, value: Some(value), returned: None }
    }

    pub fn exit(way: Way, returned: Option<Val<'a>>) -> Ending<'a> {
        Ending { ways: [way].into(), status: None, value: None, returned }
    }

    fn goes_on(&self) -> bool {
        self.ways.contains(&Way::Normal)
    }
}

/// A region that has been lowered, with the assignments in it taken back.
pub struct Arm<'a> {
    pub region: Region,
    pub changes: Changes<'a>,
    pub ending: Ending<'a>,
}

#[derive(Clone, Copy)]
struct Fork {
    condition: Value,
    /// Values from this one on are inside the arms.
    first_inner: Value,
    extents_may_differ: bool,
    span: Span,
}

/// An `if` of which one arm leaves, and the other is still open.
pub struct Pending<'a> {
    fork: Fork,
    leaving: Arm<'a>,
    leaves_if: bool,
    trail: usize,
}

/// The results of an `if`, as they are collected.
struct Join {
    fork: Fork,
    regions: [Region; 2],
    results: Vec<(Value, PartialShape)>,
}

/// A value after an `if`: its tensors, of which those with a position are results.
struct Joined<'a> {
    like: Val<'a>,
    positions: Vec<Option<usize>>,
    from_one_arm: bool,
}

impl<'a> Lowerer<'a> {
    pub fn if_expr(
        &mut self,
        condition: &'a Expr,
        then: &'a Block,
        otherwise: Option<&'a Block>,
        used: bool,
    ) -> Lowered<'a> {
        let condition = self.condition(condition)?;
        let used = used && otherwise.is_some();
        self.branch(
            &condition,
            |this| this.block(then, used),
            |this| otherwise.map_or(Ok(Val::unit()), |block| this.block(block, used)),
        )
    }

    /// `left && right` or `left || right`.
    pub fn short_circuit(
        &mut self,
        left: &Tensor,
        and: bool,
        right: impl FnOnce(&mut Self) -> Lowered<'a, Tensor>,
    ) -> Lowered<'a, Tensor> {
        let fork = self.fork(left.value);
        let evaluated = self.arm(|this| right(this).map(Val::Tensor))?;
        let right = evaluated.ending.value.as_ref().and_then(|right| match right {
            Val::Tensor(right) => truth(right),
            _ => None,
        });
        let known = truth(left).and_then(|left| if left == and { right } else { Some(left) });
        let skipped = self.arm(|_| Ok(left.clone().into()))?;
        let value = self.decide(fork, if and { [evaluated, skipped] } else { [skipped, evaluated] })?;
        Ok(self.as_tensor(&value)?.knowing(known.map(flag)))
    }

    pub fn branch(
        &mut self,
        condition: &Tensor,
        then: impl FnOnce(&mut Self) -> Lowered<'a>,
        otherwise: impl FnOnce(&mut Self) -> Lowered<'a>,
    ) -> Lowered<'a> {
        let (fork, known) = (self.fork(condition.value), truth(condition));
        let arms = [self.arm(then)?, self.arm(otherwise)?];
        let picks_function = arms.iter().any(|arm| {
            let mut values = arm.changes.values().chain(&arm.ending.value).chain(&arm.ending.returned);
            values.any(|value| value.has_function() || matches!(value, Val::Text(_) | Val::Type(_)))
        });
        match (known, arms) {
            (Some(true), [taken, _]) | (Some(false), [_, taken]) if picks_function => {
                self.body.innermost.region.insts.extend(taken.region.insts);
                taken.changes.into_iter().for_each(|(slot, value)| self.frame.put(slot, value));
                self.resume(taken.ending)
            }
            (_, arms) => self.decide(fork, arms),
        }
    }

    fn fork(&self, condition: Value) -> Fork {
        let extents_may_differ = self.frame.extents_may_differ;
        Fork { condition, first_inner: self.body.next_value(), extents_may_differ, span: self.span }
    }

    fn decide(&mut self, fork: Fork, [then, otherwise]: [Arm<'a>; 2]) -> Lowered<'a> {
        let leaves_if = !then.ending.goes_on();
        if leaves_if != otherwise.ending.goes_on() {
            let ending = self.merge(fork, [then, otherwise])?;
            return self.resume(ending);
        }
        let (leaving, staying) = if leaves_if { (then, otherwise) } else { (otherwise, then) };
        self.postpone(Pending { fork, leaving, leaves_if, trail: self.frame.trail.len() }, staying.region)?;
        staying.changes.into_iter().for_each(|(slot, value)| self.frame.put(slot, value));
        self.resume(staying.ending)
    }

    fn postpone(&mut self, pending: Pending<'a>, staying: Region) -> Lowered<'a, ()> {
        self.open_region(staying)?;
        self.frame.pending.push(pending);
        Ok(())
    }

    fn open_region(&mut self, region: Region) -> Lowered<'a, ()> {
        if self.body.enclosing.len() >= MAX_REGION_DEPTH {
            return Err(
                self.exceed(format!("branches, loops and early exits are nested more than {MAX_REGION_DEPTH} deep"))
            );
        }
        self.body.open(region);
        Ok(())
    }

    /// Goes on after code that ended like this, on the paths that did not leave.
    pub fn resume(&mut self, mut ending: Ending<'a>) -> Lowered<'a> {
        if !ending.ways.remove(&Way::Normal) {
            return Err(Stop::Exit(Box::new(ending)));
        }
        let value = ending.value.take().unwrap_or_else(Val::unit);
        if !ending.ways.is_empty() {
            let running = self.has_status(ending.status.expect("there are several ways"), Way::Normal);
            let leaving = Arm { region: Region::default(), changes: Changes::new(), ending };
            let pending =
                Pending { fork: self.fork(running), leaving, leaves_if: false, trail: self.frame.trail.len() };
            self.postpone(pending, Region::default())?;
        }
        Ok(value)
    }

    pub fn has_status(&mut self, status: Value, way: Way) -> Value {
        let code = self.index(way as i64);
        self.compare(Compare::Eq, status, code)
    }

    pub fn status(&mut self, ending: &Ending<'a>) -> Value {
        match ending.status.filter(|_| ending.ways.len() > 1) {
            Some(status) => status,
            None => self.index(ending.ways.first().map_or(0, |&way| way as i64)),
        }
    }

    /// The ending once `way` has reached what it leaves.
    pub fn absorb(&mut self, mut ending: Ending<'a>, way: Way) -> Ending<'a> {
        if ending.ways.remove(&way) {
            ending.ways.insert(Way::Normal);
            ending.status = ending.status.filter(|_| ending.ways.len() > 1).map(|status| {
                let args = [self.has_status(status, way), self.index(Way::Normal as i64), status];
                self.scalar_op(Op::Where, &args, TypeVar::I64)
            });
        }
        ending
    }

    /// Lowers code with a scope of its own, and closes the regions that it leaves open.
    pub fn enclosed(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<'a>) -> Lowered<'a, Ending<'a>> {
        let (outer_pending, outer_variables) = (self.frame.pending.len(), self.frame.variables.len());
        let mut ending = match recover(lower(self)) {
            Ok(value) => Ending::normal(value),
            Err(Stop::Exit(ending)) => *ending,
            Err(stop) => return Err(stop),
        };
        self.frame.truncate(outer_variables);
        for Pending { fork, mut leaving, leaves_if, trail } in
            self.frame.pending.split_off(outer_pending).into_iter().rev()
        {
            let staying = Arm { region: self.body.close(), changes: self.frame.undo(trail), ending };
            leaving.changes.split_off(&outer_variables);
            ending = self.merge(fork, if leaves_if { [leaving, staying] } else { [staying, leaving] })?;
        }
        Ok(ending)
    }

    pub fn arm(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<'a>) -> Lowered<'a, Arm<'a>> {
        let trail = self.frame.trail.len();
        self.open_region(Region::default())?;
        let ending = self.enclosed(lower)?;
        Ok(Arm { region: self.body.close(), changes: self.frame.undo(trail), ending })
    }

    /// Adds to the end of a region that has been closed.
    pub fn within<T>(&mut self, region: &mut Region, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.body.open(std::mem::take(region));
        let lowered = lower(self);
        *region = self.body.close();
        lowered
    }

    /// Adds the `if`, with a result for all that differs between its arms.
    fn merge(&mut self, fork: Fork, [a, b]: [Arm<'a>; 2]) -> Lowered<'a, Ending<'a>> {
        self.at(fork.span, |this| {
            let mut join = Join { fork, regions: [a.region, b.region], results: Vec::new() };
            let mut variables = Vec::new();
            for &slot in a.changes.keys().chain(b.changes.keys()).collect::<BTreeSet<_>>() {
                let [x, y] = [&a.changes, &b.changes]
                    .map(|changes| changes.get(&slot).unwrap_or(&this.frame.variables[slot].value).clone());
                variables.push((slot, this.join(&mut join, [Some(x), Some(y)], true)?));
            }
            let (a, b) = (a.ending, b.ending);
            let ways = &a.ways | &b.ways;
            let status = (ways.len() > 1).then(|| {
                let [x, y] = &mut join.regions;
                let yields = [this.within(x, |this| this.status(&a)), this.within(y, |this| this.status(&b))];
                let position = this.add_result(&mut join, yields, TypeVar::I64, Vec::new());
                join.results[position].0
            });
            let value = this.join(&mut join, [a.value, b.value], fork.extents_may_differ)?;
            let returned = this.join(&mut join, [a.returned, b.returned], fork.extents_may_differ)?;

            this.push(
                Op::If,
                vec![fork.condition],
                join.regions.into(),
                join.results.iter().map(|(value, _)| *value).collect(),
            );
            let results: Vec<_> = join.results.into_iter().map(|(value, shape)| this.adopt(value, shape)).collect();
            let finish = |joined: Option<Joined<'a>>| joined.map(|joined| joined.finish(&results));
            for (slot, joined) in variables {
                this.assign(slot, finish(joined).unwrap_or(Val::Unknown));
            }
            Ok(Ending { ways, status, value: finish(value), returned: finish(returned) })
        })
    }

    fn add_result(&mut self, join: &mut Join, yields: [Value; 2], dtype: TypeVar, shape: PartialShape) -> usize {
        join.regions.iter_mut().zip(yields).for_each(|(region, value)| region.results.push(value));
        join.results.push((self.fresh_value(dtype, &shape), shape));
        join.results.len() - 1
    }

    /// What can be said of a tensor's shape outside the regions whose values start at `first_inner`.
    pub fn outer_shape(&self, x: &Tensor, first_inner: Value) -> PartialShape {
        x.shape.iter().map(|size| self.predates(size, first_inner).then(|| size.clone())).collect()
    }

    fn join(
        &mut self,
        join: &mut Join,
        values: [Option<Val<'a>>; 2],
        extents_may_differ: bool,
    ) -> Lowered<'a, Option<Joined<'a>>> {
        let (like, side) = match values {
            [None, None] => return Ok(None),
            [Some(only), None] => (only, 0),
            [None, Some(only)] => (only, 1),
            [Some(a), Some(b)] => {
                let (like, positions) = match self.join_both(join, &a, &b, extents_may_differ) {
                    Err(Stop::Failed) => (Val::Unknown, Vec::new()),
                    positions => (a, positions?),
                };
                return Ok(Some(Joined { like, positions, from_one_arm: false }));
            }
        };
        let first_inner = join.fork.first_inner;
        let positions = self.bounded(like.clone())?.all_tensors().into_iter().map(|x| {
            (x.value >= first_inner).then(|| {
                let mut yields = [x.value; 2];
                yields[1 - side] = self.within(&mut join.regions[1 - side], |this| this.stand_in(&x));
                self.add_result(join, yields, x.dtype, self.outer_shape(&x, first_inner))
            })
        });
        Ok(Some(Joined { positions: positions.collect(), like, from_one_arm: true }))
    }

    fn join_both(
        &mut self,
        join: &mut Join,
        a: &Val<'a>,
        b: &Val<'a>,
        extents_may_differ: bool,
    ) -> Lowered<'a, Vec<Option<usize>>> {
        let mut positions = Vec::new();
        for (x, y) in self.zip(a, b, true)? {
            let sizes = || x.shape.iter().zip(&y.shape);
            if !extents_may_differ && sizes().any(|(a, b)| a.contradicts(b)) {
                let message = format!(
                    "the branches give different shapes: {} and {}",
                    show_shape(&x.shape),
                    show_shape(&y.shape)
                );
                let error = self.shape_error(Code::DIMENSION_MISMATCH, message, &[&x, &y]);
                return Err(self.report(error.help("to let an extent vary, declare it as `?`")));
            }
            let shape = sizes().map(|(a, b)| (a == b).then(|| a.clone())).collect();
            positions.push((x.value != y.value).then(|| self.add_result(join, [x.value, y.value], x.dtype, shape)));
        }
        Ok(positions)
    }
}

impl<'a> Joined<'a> {
    fn finish(self, results: &[Tensor]) -> Val<'a> {
        let mut positions = self.positions.iter();
        let mut replace =
            |x: &Tensor| positions.next().copied().flatten().map_or(x, |position| &results[position]).clone();
        if self.from_one_arm { self.like.relocate(&mut replace) } else { self.like.map(&mut replace) }
    }
}
