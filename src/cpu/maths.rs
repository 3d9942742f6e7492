//! The scalar maths of `numerics`, as low-level code on scalars or vectors.

use super::unit::Unit;
use super::vectors::{extract, gather};
use crate::forms::lir::{Address, Builder, Expr, Operand, Stmt, Ty};
use crate::forms::plan::{Action, Block, Step};
use crate::forms::structured::{Op, ScalarOp};
use crate::ir::{DType, Scalar};
use crate::numerics::{self, Arithmetic, Machine, MathFn, Prim};

/// The greatest [`length`] of maths that is inline in the body of a function, a loop or a nest. More is called.
pub const MAX_INLINE_LENGTH: usize = 150;

/// How much code an operation is, if `exp` is 1.
pub fn length(op: ScalarOp) -> usize {
    match op {
        ScalarOp::Prim(_) | ScalarOp::Math(MathFn::Maximum | MathFn::Minimum) => 0,
        ScalarOp::Math(MathFn::Sin | MathFn::Cos | MathFn::Pow) => 5,
        ScalarOp::Math(_) => 1,
    }
}

/// The length of the maths that a block does on scalars, outside its loops.
pub fn scalar_length(block: &Block) -> usize {
    let count = |step: &Step| match step.action {
        Action::Plain(Op::Scalar(op, _)) => length(op),
        Action::Plain(Op::If(_)) => step.blocks.iter().map(scalar_length).sum(),
        _ => 0,
    };
    block.steps.iter().map(count).sum()
}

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

    /// As [`Maths::apply`] on scalars, but a long function is called. There is one copy of it for each type.
    pub fn call(&mut self, op: ScalarOp, args: &[Operand]) -> Operand {
        if length(op) == 0 {
            return self.apply(op, args);
        }
        let (unit, ty) = (self.unit, self.b.ty(args[0]));
        let function = unit.maths_function(op, ty, || {
            let mut b = Builder::new("maths", &vec![ty.dtype; args.len()], Some(ty.dtype));
            let params: Vec<_> = (0..args.len()).map(|nth| b.param(nth).into()).collect();
            let result = Maths { b: &mut b, unit, lanes: 1 }.apply(op, &params);
            b.emit(Stmt::Return(Some(result)));
            b.finish()
        });
        self.b.call(function, args, Some(ty.dtype)).expect("it has a result")
    }

    /// As [`Maths::call`] on vectors, which pass through `place`. It has room for two.
    pub fn call_through(&mut self, place: Operand, op: ScalarOp, args: &[Operand]) -> Operand {
        if length(op) == 0 || self.lanes == 1 {
            return self.call(op, args);
        }
        let (unit, ty) = (self.unit, self.b.ty(args[0]));
        let slot = |place: Operand, nth: usize| Address::new(place, (nth * ty.size()) as i32);
        let function = unit.maths_function(op, ty, || {
            let mut b = Builder::new("maths", &[DType::I64], None);
            let place = b.param(0).into();
            let params: Vec<_> = (0..args.len()).map(|nth| b.load(ty, slot(place, nth))).collect();
            let result = Maths { b: &mut b, unit, lanes: ty.lanes }.apply(op, &params);
            b.store(slot(place, 0), result);
            b.finish()
        });
        args.iter().enumerate().for_each(|(nth, &arg)| self.b.store(slot(place, nth), arg));
        self.b.call(function, &[place], None);
        self.b.load(ty, slot(place, 0))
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
