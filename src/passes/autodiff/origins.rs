//! Where dynamic extents come from. An extent that comes from outside a loop needs no tape.

use super::emit::Emitter;
use crate::ir::{Flow, Inst, Op, Trait, Value};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    Static(i64),
    /// The value of an `i64`.
    Scalar(Value),
    Axis(Value, usize),
}

impl Origin {
    pub fn value(self) -> Option<Value> {
        match self {
            Origin::Static(_) => None,
            Origin::Scalar(value) | Origin::Axis(value, _) => Some(value),
        }
    }
}

/// Links from an extent to an equal one that is defined earlier.
#[derive(Default)]
pub struct Origins(FxHashMap<Origin, Origin>);

impl Origins {
    pub fn new(insts: &[Inst], e: &Emitter) -> Origins {
        let mut origins = Origins::default();
        insts.iter().for_each(|inst| origins.record(inst, e));
        origins
    }

    pub fn of(&self, x: Value, axis: usize, e: &Emitter) -> Origin {
        e.ty(x).shape[axis].map_or_else(|| self.follow(Origin::Axis(x, axis)), Origin::Static)
    }

    fn follow(&self, mut origin: Origin) -> Origin {
        while let Some(&earlier) = self.0.get(&origin) {
            origin = earlier;
        }
        origin
    }

    fn record(&mut self, inst: &Inst, e: &Emitter) {
        inst.regions.iter().flat_map(|region| &region.insts).for_each(|inst| self.record(inst, e));
        if let Op::Dim { axis } = inst.op {
            self.0.insert(Origin::Scalar(inst.results[0]), self.of(inst.args[0], axis, e));
        }
        for (position, &result) in inst.results.iter().enumerate() {
            for (axis, _) in e.ty(result).shape.iter().enumerate().filter(|(_, extent)| extent.is_none()) {
                let origin = match inst.op.flow() {
                    Flow::If => self.of_branches(inst, position, axis, e),
                    Flow::For | Flow::While => self.of_loop(inst, position, axis, e),
                    Flow::Call(_) => None,
                    Flow::Straight => self.of_op(inst, axis, e),
                };
                self.0.extend(origin.map(|origin| (Origin::Axis(result, axis), origin)));
            }
        }
    }

    fn of_branches(&self, inst: &Inst, position: usize, axis: usize, e: &Emitter) -> Option<Origin> {
        let [a, b] = [0, 1].map(|branch| self.of(inst.regions[branch].results[position], axis, e));
        (a == b).then_some(a)
    }

    fn of_loop(&mut self, inst: &Inst, position: usize, axis: usize, e: &Emitter) -> Option<Origin> {
        let body = inst.regions.last()?;
        let from_end = inst.results.len() - position;
        let param = body.params[body.params.len() - from_end];
        let initial = self.of(inst.args[inst.args.len() - from_end], axis, e);
        let next = self.of(body.results[position], axis, e);
        (next == initial || next == Origin::Axis(param, axis)).then(|| {
            self.0.insert(Origin::Axis(param, axis), initial);
            initial
        })
    }

    #[expect(clippy::wildcard_enum_match_arm, reason = "an extent with no origin is measured, which is always right")]
    fn of_op(&self, inst: &Inst, axis: usize, e: &Emitter) -> Option<Origin> {
        let args = &inst.args;
        let operand = |position: usize, axis: usize| Some(self.of(args[position], axis, e));
        let kept = |dropped: &[usize]| (0..).filter(|axis| !dropped.contains(axis)).nth(axis);
        let before = |added: &[usize]| axis - added.iter().filter(|&&other| other < axis).count();
        let rank = e.rank(inst.results[0]);
        match &inst.op {
            _ if inst.op.is_elementwise() => operand(args.iter().position(|&arg| e.rank(arg) > 0)?, axis),
            Op::Reshape { .. } | Op::CheckShape { .. } | Op::Arange { .. } | Op::Rand { .. } | Op::Randn { .. } => {
                Some(self.given(inst, axis, e))
            }
            Op::Broadcast { axes, .. } | Op::Slice { axes, .. } if axes.contains(&axis) => {
                Some(self.given(inst, axes.binary_search(&axis).ok()?, e))
            }
            Op::Unsqueeze { axes } | Op::Reduce { axes, keepdims: true, .. } if axes.contains(&axis) => {
                Some(Origin::Static(1))
            }
            Op::Broadcast { axes, .. } | Op::Unsqueeze { axes } => operand(0, before(axes)),
            Op::Squeeze { axes } | Op::Reduce { axes, keepdims: false, .. } => operand(0, kept(axes)?),
            Op::Transpose { permutation } => operand(0, permutation[axis]),
            Op::Concat { axis: joined } if *joined == axis => None,
            Op::Matmul if axis + 1 == rank => operand(1, e.rank(args[1]) - 1),
            Op::Matmul if axis + 2 == rank => operand(0, e.rank(args[0]) - 2),
            Op::Matmul => operand(usize::from(e.rank(args[0]) == 2), axis),
            Op::Dot if axis == 0 && e.rank(args[0]) == 2 => operand(0, 0),
            Op::Dot => operand(1, 1),
            Op::TakeAlongAxis { .. } => operand(1, axis),
            Op::Conv2d { .. }
            | Op::Conv { .. }
            | Op::ConvTranspose { .. }
            | Op::MaxPool { .. }
            | Op::AvgPool { .. }
                if axis == 0 =>
            {
                operand(0, 0)
            }
            Op::Reduce { .. } | Op::Concat { .. } | Op::Slice { .. } => operand(0, axis),
            _ if inst.op.is(Trait::KeepsShape) => operand(0, axis),
            _ => None,
        }
    }

    /// One of the extents that an op is given.
    fn given(&self, inst: &Inst, position: usize, e: &Emitter) -> Origin {
        let extents = inst.op.extents();
        if let Some(extent) = extents[position] {
            return Origin::Static(extent);
        }
        let operand = inst.args[inst.args.len() - extents[position..].iter().filter(|n| n.is_none()).count()];
        e.as_int(operand).map_or_else(|| self.follow(Origin::Scalar(operand)), Origin::Static)
    }
}
