//! A cotangent, with the places that the output depends on at all. A tangent is the same thing, seen from the input.
//!
//! Where a selection has left an element out, its cotangent is zero whatever the slopes before it are. Any other zero
//! may be a rounded or a limiting one, and times an infinity it is NaN. Most of this bookkeeping is never read, and goes
//! as dead code.

use super::emit::Emitter;
use crate::ir::{Binary, DType, Op, Reduction, Scalar, Type, Value};

#[derive(Clone, Copy)]
pub struct Cotangent {
    pub value: Value,
    /// `bool`s in the shape of `value`, or one for all of it. Where it is false, `value` is zero.
    pub reach: Value,
}

impl Cotangent {
    pub fn everywhere(e: &Emitter, value: Value) -> Cotangent {
        Cotangent { value, reach: e.flag(true) }
    }

    /// That of a value that nothing has read.
    pub fn nowhere(e: &Emitter, like: Value) -> Cotangent {
        Cotangent { value: e.zeros_like(like), reach: e.flag(false) }
    }

    /// Values that nothing defines yet, for [`Cotangent::parts`].
    pub fn fresh(e: &Emitter, ty: &Type, is_partial: bool) -> Cotangent {
        let value = e.fresh(ty.clone());
        Cotangent { value, reach: if is_partial { e.fresh(reach_type(ty)) } else { e.flag(true) } }
    }

    /// What a region or a function hands over for it. Unless `is_partial`, it counts as reaching everywhere.
    pub fn parts(self, e: &Emitter, is_partial: bool) -> Vec<Value> {
        let reach = is_partial.then(|| e.conform(self.full_reach(e), &reach_type(&e.ty(self.value))));
        [self.value].into_iter().chain(reach).collect()
    }

    /// The types of its [`Cotangent::parts`].
    pub fn types(ty: &Type, is_partial: bool) -> Vec<Type> {
        [ty.clone()].into_iter().chain(is_partial.then(|| reach_type(ty))).collect()
    }

    /// The inverse of [`Cotangent::parts`].
    pub fn from_parts(e: &Emitter, parts: &mut impl Iterator<Item = Value>, is_partial: bool) -> Cotangent {
        let mut next = || parts.next().expect("all parts were handed over");
        Cotangent { value: next(), reach: if is_partial { next() } else { e.flag(true) } }
    }

    pub fn is_partial(self, e: &Emitter) -> bool {
        e.as_int(self.reach) != Some(1)
    }

    /// The reach in the shape of the value.
    pub fn full_reach(self, e: &Emitter) -> Value {
        if e.rank(self.reach) > 0 { self.reach } else { e.broadcast_like(self.reach, self.value, &e.axes(self.value)) }
    }

    /// After an op that only moves or repeats elements.
    pub fn moved(self, e: &Emitter, op: impl Fn(Value) -> Value) -> Cotangent {
        Cotangent { value: op(self.value), reach: if e.rank(self.reach) > 0 { op(self.reach) } else { self.reach } }
    }

    /// Applies a rule in `f32` if it is of 16-bit floats, so that it is rounded only once.
    pub fn precisely(self, e: &Emitter, rule: impl FnOnce(Cotangent) -> Cotangent) -> Cotangent {
        let result = rule(self.with(e.widened(self.value)));
        result.with(e.cast(result.value, e.dtype(self.value)))
    }

    pub fn after(self, e: &Emitter, op: &Op) -> Cotangent {
        self.moved(e, |x| e.op(op.clone(), &[x]))
    }

    pub fn conform(self, e: &Emitter, ty: &Type) -> Cotangent {
        self.moved(e, |x| e.conform(x, &Type::new(e.dtype(x), &*ty.shape)))
    }

    pub fn summed(self, e: &Emitter, axes: &[usize]) -> Cotangent {
        let reach = if e.rank(self.reach) > 0 { e.reduce(Reduction::Max, self.reach, axes) } else { self.reach };
        Cotangent { value: e.reduce(Reduction::Sum, self.value, axes), reach }
    }

    pub fn plus(self, e: &Emitter, other: Cotangent) -> Cotangent {
        Cotangent { value: e.add(self.value, other.value), reach: either(e, self.reach, other.reach) }
    }

    /// What a selection lets through.
    pub fn only(self, e: &Emitter, condition: Value) -> Cotangent {
        Cotangent { value: zero_unless(e, condition, self.value), reach: self.reach_within(e, condition) }
    }

    pub fn reach_within(self, e: &Emitter, condition: Value) -> Value {
        if self.is_partial(e) { e.binary(Binary::And, self.reach, condition) } else { condition }
    }

    /// With a value that is zero wherever the old one is.
    pub fn with(self, value: Value) -> Cotangent {
        Cotangent { value, ..self }
    }

    /// With a value that may have met an infinity or a NaN outside the reach.
    pub fn masking(self, e: &Emitter, value: Value) -> Cotangent {
        self.with(if self.is_partial(e) { zero_unless(e, self.reach, value) } else { value })
    }

    pub fn times(self, e: &Emitter, factor: Value) -> Cotangent {
        let (dy, constant) = (self.value, |value| e.splat(value).map(Scalar::as_f64));
        match [dy, factor].map(constant) {
            [_, Some(1.0)] if e.rank(dy) >= e.rank(factor) => self,
            [Some(1.0), _] if e.rank(factor) >= e.rank(dy) => self.with(factor),
            [_, Some(constant)] if constant.is_finite() => self.with(e.mul(dy, factor)),
            _ => self.masking(e, e.mul(dy, factor)),
        }
    }

    pub fn over(self, e: &Emitter, divisor: Value) -> Cotangent {
        let quotient = e.binary(Binary::Div, self.value, divisor);
        let is_plain = e.splat(divisor).is_some_and(|constant| constant.as_f64().abs() > 0.0);
        if is_plain { self.with(quotient) } else { self.masking(e, quotient) }
    }
}

pub fn zero_unless(e: &Emitter, condition: Value, x: Value) -> Value {
    e.select(condition, x, e.float(x, 0.0))
}

pub fn either(e: &Emitter, a: Value, b: Value) -> Value {
    match [a, b].map(|reach| e.as_int(reach)) {
        [Some(1), _] | [_, Some(1)] => e.flag(true),
        [Some(_), _] => b,
        [_, Some(_)] => a,
        _ if a == b => a,
        _ => e.binary(Binary::Or, a, b),
    }
}

fn reach_type(ty: &Type) -> Type {
    Type::new(DType::Bool, &*ty.shape)
}
