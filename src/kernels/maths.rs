//! The scalar maths of `numerics`, as low-level code on scalars or vectors.

use super::unit::Unit;
use super::vectors::{extract, gather};
use crate::ir::{DType, Scalar};
use crate::lir::{Builder, Expr, Operand, Ty};
use crate::numerics::{self, Arithmetic, Machine, MathFn, Prim};
use crate::structured::ScalarOp;

pub struct Maths<'a> {
    pub b: &'a mut Builder,
    pub unit: &'a Unit,
    pub lanes: u8,
}

impl Maths<'_> {
    pub fn apply(&mut self, op: ScalarOp, args: &[Operand]) -> Operand {
        match op {
            ScalarOp::Prim(prim) => self.prim(prim, args),
            ScalarOp::Math(function) => self.function(function, args),
        }
    }

    fn any(&mut self, condition: Operand) -> Operand {
        if self.lanes == 1 { condition } else { self.b.value(Ty::BOOL, Expr::Any(condition)) }
    }
}

impl Arithmetic for Maths<'_> {
    type Value = Operand;

    fn dtype(&self, value: Operand) -> DType {
        self.b.ty(value).dtype
    }

    fn constant(&mut self, value: Scalar) -> Operand {
        Operand::Const(value, self.lanes)
    }

    fn prim(&mut self, prim: Prim, args: &[Operand]) -> Operand {
        self.b.prim(prim, args)
    }

    fn function(&mut self, function: MathFn, args: &[Operand]) -> Operand {
        numerics::expand(self, function, args)
    }
}

impl Machine for Maths<'_> {
    fn rarely(&mut self, condition: Operand, usual: Operand, slow: impl FnOnce(&mut Self) -> Operand) -> Operand {
        let (result, is_needed) = (self.b.copy(usual), self.any(condition));
        let outer = std::mem::take(&mut self.b.function.body);
        let slow = slow(self);
        let chosen = self.b.select(condition, slow, usual);
        self.b.set(result, chosen);
        let inner = std::mem::replace(&mut self.b.function.body, outer);
        self.b.if_then(is_needed, |b| b.function.body.extend(inner));
        result.into()
    }

    fn iterate<const N: usize>(
        &mut self,
        state: [Operand; N],
        go_on: impl Fn(&mut Self, [Operand; N]) -> Operand,
        step: impl Fn(&mut Self, [Operand; N]) -> [Operand; N],
    ) -> [Operand; N] {
        let vars = state.map(|value| self.b.copy(value));
        let state = vars.map(Operand::from);
        let outer = std::mem::take(&mut self.b.function.body);
        let active = go_on(self, state);
        let is_any_active = self.any(active);
        self.b.break_unless(is_any_active);
        let next = step(self, state);
        let next: [_; N] = std::array::from_fn(|index| {
            let chosen = self.b.select(active, next[index], state[index]);
            self.b.copy(chosen)
        });
        vars.into_iter().zip(next).for_each(|(var, value)| self.b.set(var, value));
        let inner = std::mem::replace(&mut self.b.function.body, outer);
        self.b.repeat(|b| b.function.body.extend(inner));
        state
    }

    fn lookup(&mut self, dtype: DType, table: &'static [u64], index: Operand) -> Operand {
        let base = self.unit.constant(self.b, table.iter().flat_map(|word| word.to_le_bytes()).collect());
        gather(self.b, Ty { dtype, lanes: self.lanes }, |b, lane| {
            let index = extract(b, index, lane);
            let index = b.prim(Prim::Convert(DType::I64), &[index]);
            b.address(base, index, 8)
        })
    }
}

/// The bytes of the widest type that computing `function` goes through.
pub fn widest_type(function: MathFn, args: &[DType]) -> usize {
    let mut probe = Probe(0);
    numerics::expand(&mut probe, function, args);
    probe.0
}

struct Probe(usize);

impl Probe {
    fn note(&mut self, dtype: DType) -> DType {
        self.0 = self.0.max(dtype.size());
        dtype
    }
}

impl Arithmetic for Probe {
    type Value = DType;

    fn dtype(&self, value: DType) -> DType {
        value
    }

    fn constant(&mut self, value: Scalar) -> DType {
        self.note(value.dtype)
    }

    fn prim(&mut self, prim: Prim, args: &[DType]) -> DType {
        self.note(prim.result_dtype(args[args.len() - 1]))
    }

    fn function(&mut self, function: MathFn, args: &[DType]) -> DType {
        numerics::expand(self, function, args)
    }
}

impl Machine for Probe {
    fn rarely(&mut self, _: DType, _: DType, slow: impl FnOnce(&mut Self) -> DType) -> DType {
        slow(self)
    }

    fn iterate<const N: usize>(
        &mut self,
        state: [DType; N],
        go_on: impl Fn(&mut Self, [DType; N]) -> DType,
        step: impl Fn(&mut Self, [DType; N]) -> [DType; N],
    ) -> [DType; N] {
        go_on(self, state);
        step(self, state)
    }

    fn lookup(&mut self, dtype: DType, _: &'static [u64], _: DType) -> DType {
        self.note(dtype)
    }
}
