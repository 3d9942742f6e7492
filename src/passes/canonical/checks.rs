//! Run-time checks outlive the values that they check, by way of `keep`.
//!
//! Before a transform, every op that can fail gets one. Afterwards only those stay that hold on to something.

use super::dead_code;
use crate::ir::{Checks, Flow, Function, IRModule, Inst, Op, Region, Type, Value, transform_ops};
use rustc_hash::{FxHashMap, FxHashSet};

/// Removes dead code, and gives a `keep` to each op that is left and can fail.
pub fn keep_checks(module: &mut IRModule) {
    dead_code::remove(module);
    drop_keeps(module);
    module.functions.iter_mut().for_each(|function| keep_checks_where(function, |_| true));
}

/// Gives a `keep` to each op that can fail as far as the IR shows, and that `is_wanted`.
pub fn keep_checks_where(function: &mut Function, is_wanted: impl Fn(&Inst) -> bool) {
    let kept = fallible_values(function, is_wanted);
    add_keeps(&mut function.body, &kept);
}

pub fn drop_keeps(module: &mut IRModule) {
    module.functions.iter_mut().for_each(|function| take_keeps(&mut function.body, &mut FxHashSet::default()));
}

/// Lets go of the ops that can no longer fail, and puts each other `keep` behind its op.
pub fn drop_harmless_keeps(function: &mut Function) {
    let mut kept = FxHashSet::default();
    take_keeps(&mut function.body, &mut kept);
    keep_checks_where(function, |inst| kept.contains(&inst.results[0]));
}

/// Leaves a `keep` only on the last fallible op of each chain that would be dead without it. The module has no dead code.
/// Which `keep`s it had does not matter, so a saved module comes back as it was.
pub fn settle_keeps(module: &mut IRModule) {
    drop_keeps(module);
    for (live, function) in dead_code::live_values(module).iter().zip(&mut module.functions) {
        let mut kept = fallible_values(function, |inst| !live[inst.results[0].index()]);
        if !kept.is_empty() {
            let mut covered = FxHashSet::default();
            cover(&function.body, &kept, &mut covered);
            kept.retain(|value| !covered.contains(value));
            add_keeps(&mut function.body, &kept);
        }
    }
}

/// Finds what `kept` values need directly, which is not around a loop or through a call.
fn cover(region: &Region, kept: &FxHashSet<Value>, covered: &mut FxHashSet<Value>) {
    for inst in region.insts.iter().rev() {
        inst.regions.iter().for_each(|inner| cover(inner, kept, covered));
        if is_simple(inst) && (kept.contains(&inst.results[0]) || covered.contains(&inst.results[0])) {
            covered.extend(&inst.args);
        }
    }
}

fn add_keeps(region: &mut Region, kept: &FxHashSet<Value>) {
    for mut inst in std::mem::take(&mut region.insts) {
        inst.regions.iter_mut().for_each(|inner| add_keeps(inner, kept));
        let keep = inst.results.first().filter(|result| kept.contains(result)).map(|&result| Inst {
            op: Op::Keep,
            args: vec![result],
            results: Vec::new(),
            regions: Vec::new(),
            span: inst.span,
        });
        region.insts.extend([inst].into_iter().chain(keep));
    }
}

fn take_keeps(region: &mut Region, kept: &mut FxHashSet<Value>) {
    kept.extend(region.insts.extract_if(.., |inst| inst.op == Op::Keep).map(|keep| keep.args[0]));
    region.insts.iter_mut().flat_map(|inst| &mut inst.regions).for_each(|inner| take_keeps(inner, kept));
}

/// Whether it computes one value from all of its operands.
fn is_simple(inst: &Inst) -> bool {
    inst.results.len() == 1 && inst.op.flow() == Flow::Straight && !matches!(inst.op, transform_ops!())
}

fn fallible_values(function: &Function, is_wanted: impl Fn(&Inst) -> bool) -> FxHashSet<Value> {
    let mut known = Known { types: &function.types, ranges: FxHashMap::default() };
    let mut fallible = FxHashSet::default();
    function.body.walk(&mut |inst| {
        if is_simple(inst) && is_wanted(inst) && known.can_fail(inst) {
            fallible.insert(inst.results[0]);
        }
        known.note(inst);
    });
    fallible
}

struct Known<'a> {
    types: &'a [Type],
    /// The least and the greatest value of some `i64` scalars.
    ranges: FxHashMap<Value, [i64; 2]>,
}

impl Known<'_> {
    fn note(&mut self, inst: &Inst) {
        let range = |position: usize| self.ranges.get(&inst.args[position]).copied();
        let noted = if let Op::Const { value } = &inst.op {
            value.as_scalar().map(|scalar| (inst.results[0], [scalar.as_i64(); 2]))
        } else if inst.op == Op::For {
            let indices = range(0).zip(range(1)).map(|(start, end)| [start[0], end[1].saturating_sub(1)]);
            indices.map(|indices| (inst.regions[0].params[0], indices))
        } else {
            matches!(inst.op, Op::Dim { .. }).then(|| (inst.results[0], [0, i64::MAX]))
        };
        self.ranges.extend(noted);
    }

    /// Running out of memory or of time is no check, and does not count.
    fn can_fail(&self, inst: &Inst) -> bool {
        let shape = |value: Value| &self.types[value.index()].shape;
        match inst.op.checks() {
            Checks::Nothing | Checks::Harmless => false,
            Checks::Extents => {
                let extents = &inst.args[inst.args.len() - inst.op.dynamic_extent_count()..];
                !extents.iter().all(|extent| self.ranges.get(extent).is_some_and(|range| range[0] >= 0))
            }
            Checks::Positions if let Op::Slice { axes, .. } = &inst.op => {
                !self.lies_inside(inst.args[0], axes, &inst.args[1..], shape(inst.results[0]))
            }
            Checks::Positions if let Op::UpdateSlice { axes } = &inst.op => {
                let is_static = inst.args[..2].iter().all(|&arg| !shape(arg).contains(&None));
                !(is_static && self.lies_inside(inst.args[0], axes, &inst.args[2..], shape(inst.args[1])))
            }
            Checks::Positions | Checks::Shapes | Checks::Anything => inst.may_fail(self.types),
        }
    }

    fn lies_inside(&self, x: Value, axes: &[usize], bounds: &[Value], sizes: &[Option<i64>]) -> bool {
        let fits = |(&axis, [start, step]): (&usize, &[Value; 2])| {
            let (start, step) = (self.ranges.get(start)?, self.ranges.get(step)?);
            let (size, extent) = (sizes[axis].filter(|&size| size > 0)?, self.types[x.index()].shape[axis]?);
            Some(start[0] >= 0 && step[0] > 0 && start[1].checked_add((size - 1).checked_mul(step[1])?)? < extent)
        };
        axes.iter().zip(bounds.as_chunks().0).all(|pair| fits(pair) == Some(true))
    }
}
