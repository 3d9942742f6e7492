//! How the reverse of a region gets the values of the region itself: which are saved, and which computed again.

use super::emit::Emitter;
use super::origins::Origin;
use super::sweep::Sweep;
use super::tape;
use crate::ir::{Inst, Op, Region, Trait, Value};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

/// How many inherited values of changing size a loop may tape one by one. Each needs a second tape for its size, so their
/// number would double with each level of loops. It is also the limit for any region above calls that have had to pack.
const MAX_INNER_TAPES: usize = 8;

/// How many inherited values a region may save one by one, in a function of this [size](super::derivatives::Derivatives::size).
/// More are packed into a frame, or their number could double with each level of calls. That costs a copy, which a
/// stack of layers is spared, since it has a few parameters for every value that it saves.
pub fn max_inherited(size: usize) -> usize {
    32 + 4 * size
}

/// Whether its result is stable when its operands are.
pub fn keeps_stable(e: &Emitter, inst: &Inst) -> bool {
    let is_index = || inst.op.is(Trait::Cheap) && e.rank(inst.results[0]) == 0 && !e.dtype(inst.results[0]).is_float();
    inst.op.is_view() || matches!(inst.op, Op::Const { .. } | Op::Slice { .. } | Op::Dim { .. }) || is_index()
}

/// What the reverse of a region needs from it.
pub struct Residuals {
    /// In the order of their definitions.
    pub saved: IndexSet<Value>,
    /// When the stacks of a frame are saved in their stead: those, and the values on them.
    frame: Option<(Vec<Value>, Vec<Value>)>,
    recomputed: Vec<Inst>,
    /// What the region defines, but for the stable parameters.
    locals: FxHashSet<Value>,
    /// Extents that the region has been made to measure.
    measured: FxHashMap<Origin, Value>,
    /// From values of the region to their copies in its reverse.
    pub restored: FxHashMap<Value, Value>,
}

impl Residuals {
    pub fn plan(sweep: &Sweep, forward: &mut Region, reverse: &mut Region, is_loop: bool) -> Residuals {
        let mut residuals = Residuals {
            saved: IndexSet::new(),
            frame: None,
            recomputed: Vec::new(),
            locals: forward.definitions().collect(),
            measured: FxHashMap::default(),
            restored: FxHashMap::default(),
        };
        for param in forward.params.iter().filter(|param| !sweep.unstable.contains(param)) {
            residuals.locals.remove(param);
        }
        let mut moved = FxHashMap::default();
        residuals.move_measurements(sweep.e, forward, reverse, &mut moved);
        reverse.rename_uses(&moved);
        let mut needed = FxHashSet::default();
        reverse.visit_uses(&mut |value| needed.extend([value]));
        residuals.choose_saved(sweep, forward, needed.clone(), is_loop);
        for inst in forward.insts.iter().rev() {
            if inst.results.iter().any(|result| needed.contains(result) && !residuals.saved.contains(result)) {
                needed.extend(&inst.args);
                residuals.recomputed.push(inst.clone());
            }
        }
        residuals.recomputed.reverse();
        residuals.pack_inherited(sweep, forward, is_loop);
        residuals
    }

    pub fn is_packed(&self) -> bool {
        self.frame.is_some()
    }

    fn pack_inherited(&mut self, sweep: &Sweep, forward: &mut Region, is_loop: bool) {
        let e = sweep.e;
        let mut inherited: IndexSet<_> =
            self.saved.iter().copied().filter(|value| sweep.inherited.contains(value)).collect();
        if inherited.len() <= if sweep.inherits_frames { MAX_INNER_TAPES } else { sweep.max_inherited } {
            inherited
                .retain(|&value| is_loop && !e.axes(value).into_iter().all(|axis| self.knows_extent(e, value, axis)));
            if inherited.len() <= MAX_INNER_TAPES {
                return;
            }
        }
        self.saved.retain(|value| !inherited.contains(value));
        let rest = std::mem::replace(&mut self.saved, inherited);
        self.save_extents(e, forward);
        let (packed, mut grown) = (Vec::from_iter(std::mem::replace(&mut self.saved, rest)), tape::empty_stacks(e));
        let stacks: Vec<_> = e.append(&mut forward.insts, || {
            tape::push_frame(e, &mut grown, &packed);
            grown.iter().zip(tape::STACKS).map(|(&stack, dtype)| e.conform(stack, &tape::tape_type(dtype))).collect()
        });
        self.saved.extend(&stacks);
        self.locals.extend(&stacks);
        self.frame = Some((stacks, packed));
    }

    /// Moves each `dim` of a local value to the forward region, so that a number is saved and not a tensor.
    fn move_measurements(
        &mut self,
        e: &Emitter,
        forward: &mut Region,
        reverse: &mut Region,
        moved: &mut FxHashMap<Value, Value>,
    ) {
        reverse.insts.retain_mut(|inst| {
            if let Op::Dim { axis } = inst.op
                && self.locals.contains(&inst.args[0])
            {
                moved.insert(inst.results[0], self.measure(e, forward, Origin::Axis(inst.args[0], axis)));
                return false;
            }
            inst.regions.iter_mut().for_each(|region| self.move_measurements(e, forward, region, moved));
            true
        });
    }

    fn measure(&mut self, e: &Emitter, forward: &mut Region, origin: Origin) -> Value {
        let extent = *self.measured.entry(origin).or_insert_with(|| e.append(&mut forward.insts, || e.measure(origin)));
        self.locals.insert(extent);
        extent
    }

    fn choose_saved(&mut self, sweep: &Sweep, forward: &Region, mut needed: FxHashSet<Value>, is_loop: bool) {
        let is_stable = |value: &Value| !sweep.unstable.contains(value);
        // Saving the operands of these is never worse. A part of an unstable tensor is not among them: it would put
        // the whole tensor on a tape at each step.
        let is_free = |inst: &Inst| match inst.op.reads_part() || matches!(inst.op, Op::Dim { .. }) {
            true => is_stable(&inst.args[0]),
            false => inst.op.is_view() && (sweep.e.rank(inst.results[0]) > 0 || is_stable(&inst.args[0])),
        };
        for inst in forward.insts.iter().rev() {
            if is_free(inst) && needed.contains(&inst.results[0]) {
                needed.extend(&inst.args);
            }
        }
        self.saved.extend(forward.params.iter().filter(|param| needed.contains(param) && !is_stable(param)));
        let mut at_hand: FxHashSet<_> = self.saved.iter().copied().collect();
        let mut varying: FxHashSet<_> = forward.params.iter().copied().collect();
        for inst in &forward.insts {
            let is_at_hand = |arg: &Value| match self.locals.contains(arg) {
                true => at_hand.contains(arg),
                false => is_loop || is_stable(arg) || sweep.e.rank(*arg) == 0,
            };
            let is_whole = inst.regions.is_empty() && !matches!(inst.op, Op::Call { .. } | Op::Dim { .. });
            let is_plain = is_free(inst) || (is_whole && !inst.op.reads_part());
            let is_invariant = is_loop && is_plain && !inst.args.iter().any(|arg| varying.contains(arg));
            if !is_invariant {
                varying.extend(&inst.results);
            }
            if is_invariant || ((is_free(inst) || inst.op.is(Trait::Cheap)) && inst.args.iter().all(is_at_hand)) {
                at_hand.extend(&inst.results);
            } else if !is_free(inst) {
                for &result in inst.results.iter().filter(|result| needed.contains(result)) {
                    self.saved.insert(result);
                    at_hand.insert(result);
                }
            }
        }
    }

    /// For values that lose their shapes when they are saved: also saves, ahead of each, its extents that vary.
    pub fn save_extents(&mut self, e: &Emitter, forward: &mut Region) {
        for value in std::mem::take(&mut self.saved) {
            for axis in e.axes(value) {
                if !self.knows_extent(e, value, axis) {
                    let extent = self.measure(e, forward, e.origin(value, axis));
                    self.saved.insert(extent);
                }
            }
            self.saved.insert(value);
        }
    }

    /// Whether the extent comes from outside the region.
    pub fn knows_extent(&self, e: &Emitter, value: Value, axis: usize) -> bool {
        e.origin(value, axis).value().is_none_or(|origin| !self.locals.contains(&origin))
    }

    /// The extents of a saved value, for the reverse region. Those that were saved must have been restored.
    pub fn extents(&self, e: &Emitter, value: Value) -> Vec<Value> {
        let extent = |axis| match self.knows_extent(e, value, axis) {
            true => e.extent(value, axis),
            false => self.restored[&self.measured[&e.origin(value, axis)]],
        };
        e.axes(value).into_iter().map(extent).collect()
    }

    /// Starts the reverse region with `prologue`, which has restored the saved values, and with the recomputed ones.
    pub fn finish(mut self, e: &Emitter, mut prologue: Vec<Inst>, reverse: &mut Region) {
        if let Some((stacks, packed)) = self.frame.take() {
            e.append(&mut prologue, || tape::read_frame(e, &stacks, e.int(0), &packed, &mut self));
        }
        for mut inst in self.recomputed {
            for result in &mut inst.results {
                let copy = e.fresh(e.ty(*result));
                self.restored.entry(*result).or_insert(copy);
                *result = copy;
            }
            prologue.push(inst);
        }
        reverse.insts.splice(0..0, prologue);
        reverse.rename_uses(&self.restored);
    }
}
