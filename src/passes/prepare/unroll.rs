//! Writes out the steps of a short loop with a constant count, so that they fold and fuse like any other code.

use crate::ir::{Builder, Flow, Function, Inst, Op, Region, Trait, Value};
use rustc_hash::FxHashMap;

const MAX_STEPS: i64 = 16;
/// The instructions that one loop may become.
const MAX_UNROLLED: usize = 320;
/// A function may grow by as many instructions as it has, and this many more.
const SPARE: usize = 2000;

/// Tells whether there was such a loop.
pub fn unroll_short_loops(function: &mut Function) -> bool {
    let mut size = 0;
    function.body.walk(&mut |_| size += 1);
    let builder = Builder::extend(Function { types: std::mem::take(&mut function.types), ..Function::default() });
    let (integers, names) = Default::default();
    let mut unroller = Unroller { builder, budget: size + SPARE, integers, names, has_unrolled: false };
    function.body = unroller.region(std::mem::take(&mut function.body));
    function.types = unroller.builder.finish(Vec::new()).types;
    unroller.has_unrolled
}

struct Unroller {
    builder: Builder,
    budget: usize,
    integers: FxHashMap<Value, i64>,
    /// What stands for the results of the loops that are gone.
    names: FxHashMap<Value, Value>,
    has_unrolled: bool,
}

impl Unroller {
    fn renamed(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|value| *self.names.get(value).unwrap_or(value)).collect()
    }

    fn region(&mut self, region: Region) -> Region {
        self.builder.reopen_region(Region { params: region.params, ..Region::default() });
        for inst in region.insts {
            let regions = inst.regions.into_iter().map(|inner| self.region(inner)).collect();
            let inst = Inst { args: self.renamed(&inst.args), regions, ..inst };
            if let Op::Const { value } = &inst.op {
                self.integers.extend(value.as_scalar().map(|scalar| (inst.results[0], scalar.as_i64())));
            }
            match self.steps(&inst) {
                Some(steps) => self.unroll(&inst, steps),
                None => self.builder.region().insts.push(inst),
            }
        }
        self.builder.close_region(self.renamed(&region.results))
    }

    /// The indices of a loop that is to be unrolled. One on scalars has nothing to fuse. Products, calls and inner loops
    /// outweigh what would be gained, and a loop packs the operand of a product only once.
    fn steps(&mut self, inst: &Inst) -> Option<std::ops::Range<i64>> {
        let [start, end] = [0, 1].map(|nth| self.integers.get(inst.args.get(nth)?).copied());
        let (start, end) = start.zip(end).filter(|_| inst.op == Op::For)?;
        let count = end.checked_sub(start).filter(|count| (1..=MAX_STEPS).contains(count))?;
        let (mut size, mut is_light, mut has_tensors) = (0, true, false);
        inst.regions[0].walk(&mut |inner| {
            size += count as usize;
            is_light &= matches!(inner.op.flow(), Flow::Straight | Flow::If) && !inner.op.is(Trait::Contracts);
            has_tensors |= inner.results.iter().any(|&result| self.builder.ty(result).rank() > 0);
        });
        self.budget = self.budget.checked_sub(size).filter(|_| is_light && has_tensors && size <= MAX_UNROLLED)?;
        Some(start..end)
    }

    fn unroll(&mut self, inst: &Inst, steps: std::ops::Range<i64>) {
        let (body, mut carried) = (&inst.regions[0], inst.args[2..].to_vec());
        for index in steps {
            self.builder.span = inst.span;
            let args = [vec![self.builder.scalar(index)], self.conformed(&carried, &body.params[1..])].concat();
            let mut names: FxHashMap<_, _> = body.params.iter().copied().zip(args).collect();
            let mut step = body.clone();
            step.walk_mut(&mut |inner| {
                let params = inner.regions.iter_mut().flat_map(|region| &mut region.params);
                for value in inner.results.iter_mut().chain(params) {
                    let copy = self.builder.fresh(self.builder.ty(*value).clone());
                    names.insert(std::mem::replace(value, copy), copy);
                }
            });
            step.rename_uses(&names);
            self.builder.region().insts.extend(step.insts);
            carried = step.results;
        }
        let results = self.conformed(&carried, &inst.results);
        self.names.extend(inst.results.iter().copied().zip(results));
        self.has_unrolled = true;
    }

    fn conformed(&mut self, values: &[Value], like: &[Value]) -> Vec<Value> {
        let conform = |(&value, &like)| self.builder.conform(value, &self.builder.ty(like).clone());
        values.iter().zip(like).map(conform).collect()
    }
}
