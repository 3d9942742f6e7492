//! The `if` that joins two arms, with a result for all that differs between them.

use super::frame::{Arm, Fork};
use super::lowerer::Lowerer;
use crate::diagnostics::Code;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::tensors::tags::Filling;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::{Ending, Lowered, Stop, Way};
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Compare, Op, PartialShape, Region, Symbolic, Value, show_shape};
use std::collections::BTreeSet;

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

    /// Adds to the end of a region that has been closed.
    pub fn within<T>(&mut self, region: &mut Region, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.body.open(std::mem::take(region));
        let lowered = lower(self);
        *region = self.body.close();
        lowered
    }

    /// Adds the `if`, with a result for all that differs between its arms.
    pub fn merge(&mut self, fork: Fork, [a, b]: [Arm<'a>; 2]) -> Lowered<'a, Ending<'a>> {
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

            this.append(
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
        x.shape.iter().map(|size| self.body.builder.facts.predates(size, first_inner).then(|| size.clone())).collect()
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
                let (a, b) = (self.widen_arm(join, 0, &a, &b), self.widen_arm(join, 1, &b, &a));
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

    fn widen_arm(&mut self, join: &mut Join, side: usize, value: &Val<'a>, other: &Val<'a>) -> Val<'a> {
        if !value.lacks(other) {
            return value.clone();
        }
        let filling = Filling::Zeros(join.fork.first_inner);
        self.within(&mut join.regions[side], |this| this.widen(value, other, filling))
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
