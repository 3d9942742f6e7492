//! A product with the identity matrix, which is how a Jacobian starts, in time linear in the other matrix.

use crate::ir::{Binary, Builder, Compare, DType, Function, Inst, Op, Reduction, Region, Scalar, Unary, Value};
use rustc_hash::FxHashMap;

/// Below this many rows, the product is the faster.
const MIN_ROWS: i64 = 32;

/// What a value is known to be. Its extents are one number, which is static or this value.
#[derive(Clone, Copy, PartialEq)]
enum Pattern {
    /// 0, 1, 2, ...
    Positions,
    /// A square of those, repeated along this axis.
    Repeated(usize),
    Identity,
}

type Side = Result<i64, Value>;

/// Tells whether it found any.
pub fn skip_identities(function: &mut Function) -> bool {
    let builder = Builder::extend(Function { types: std::mem::take(&mut function.types), ..Function::default() });
    let mut skipper = Skipper { builder, patterns: FxHashMap::default(), found: false };
    skipper.region(&mut function.body);
    function.types = skipper.builder.finish(Vec::new()).types;
    skipper.found
}

struct Skipper {
    builder: Builder,
    patterns: FxHashMap<Value, (Pattern, Side)>,
    found: bool,
}

impl Skipper {
    fn region(&mut self, region: &mut Region) {
        self.builder.open_region();
        for mut inst in std::mem::take(&mut region.insts) {
            inst.regions.iter_mut().for_each(|inner| self.region(inner));
            let pattern = self.pattern(&inst);
            self.patterns.extend(pattern.map(|pattern| (inst.results[0], pattern)));
            if let Some(side) = self.identity_side(&inst) {
                self.builder.span = inst.span;
                (inst.op, inst.args) = self.product(inst.args[side], inst.args[1 - side], side);
                self.found = true;
            }
            self.builder.region().insts.push(inst);
        }
        region.insts = self.builder.close_region(Vec::new()).insts;
    }

    fn pattern(&self, inst: &Inst) -> Option<(Pattern, Side)> {
        let of = |operand: usize| self.patterns.get(inst.args.get(operand)?).copied();
        let given = || inst.op.extents()[0].ok_or_else(|| inst.args[inst.args.len() - 1]);
        match (&inst.op, of(0), of(1)) {
            (Op::Arange { .. }, ..) => Some((Pattern::Positions, given())),
            // A short `arange` has been folded.
            (Op::Const { value }, ..) if value.dtype() == DType::I64 && value.shape().len() == 1 => {
                let counts_up = value.elements().zip(0i64..).all(|(element, position)| element.as_i64() == position);
                counts_up.then_some((Pattern::Positions, Ok(value.shape()[0])))
            }
            (Op::Broadcast { axes, .. }, Some((Pattern::Positions, side)), _) if axes.len() == 1 && given() == side => {
                Some((Pattern::Repeated(axes[0]), side))
            }
            (Op::Compare(Compare::Eq), Some((Pattern::Repeated(axis), side)), other) => {
                (other == Some((Pattern::Repeated(1 - axis), side))).then_some((Pattern::Identity, side))
            }
            (Op::Cast { .. } | Op::Transpose { .. }, identity @ Some((Pattern::Identity, _)), _) => identity,
            _ => None,
        }
    }

    /// The operand of a product of two float matrices that is a large identity.
    fn identity_side(&self, inst: &Inst) -> Option<usize> {
        let is_matrix = |&arg: &Value| self.builder.ty(arg).rank() == 2 && self.builder.ty(arg).dtype.is_float();
        if !matches!(inst.op, Op::Matmul | Op::Dot) || !inst.args.iter().all(is_matrix) {
            return None;
        }
        let is_large = |side: Side| side.map_or(true, |rows| rows >= MIN_ROWS);
        inst.args
            .iter()
            .position(|arg| matches!(self.patterns.get(arg), Some(&(Pattern::Identity, side)) if is_large(side)))
    }

    /// Writes all but the last op of the product, with its bits: -0 becomes +0, and an element that is not finite
    /// meets a zero in the sums of all others along `axis`.
    fn product(&mut self, identity: Value, x: Value, axis: usize) -> (Op, Vec<Value>) {
        let b = &mut self.builder;
        let (mut shape, dtype) = (b.ty(x).shape.clone(), b.ty(x).dtype);
        shape[axis] = b.ty(identity).shape[0];
        let extents = [0, 1].map(|own| b.dim(if own == axis { identity } else { x }, own));
        let dynamic =
            |axes: &[usize]| Vec::from_iter(axes.iter().filter(|&&own| shape[own].is_none()).map(|&own| extents[own]));
        let [zero, infinity, nan] = [0.0, f64::INFINITY, f64::NAN].map(|value| b.scalar(Scalar::float(dtype, value)));
        let mut op = |op, args: &[Value]| b.op(op, args).expect("the operands fit as the product's did");
        let x = op(Op::CheckShape { shape: shape.clone() }, &[vec![x], dynamic(&[0, 1])].concat());
        let magnitude = op(Op::Unary(Unary::Abs), &[x]);
        let is_finite = op(Op::Compare(Compare::Lt), &[magnitude, infinity]);
        let is_wild = op(Op::Unary(Unary::Not), &[is_finite]);
        let wild = op(Op::Cast { dtype }, &[is_wild]);
        let count = op(Op::Reduce { kind: Reduction::Sum, axes: vec![axis], keepdims: false }, &[wild]);
        let count =
            op(Op::Broadcast { axes: vec![axis], sizes: vec![shape[axis]] }, &[vec![count], dynamic(&[axis])].concat());
        let is_spoilt = op(Op::Compare(Compare::Gt), &[count, wild]);
        (Op::Where, vec![is_spoilt, nan, op(Op::Binary(Binary::Add), &[x, zero])])
    }
}
