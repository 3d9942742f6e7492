//! Builds a low-level function, folding integer arithmetic on constants as it goes.

use super::{Address, Callee, Expr, FuncRef, Function, Operand, Stmt, Ty, Var};
use crate::forms::structured::{self, Folded};
use crate::ir::{Compare, DType};
use crate::numerics::Prim;

/// Folding may hand back an operand as it is (`x + 0` is `x`), so [`Builder::copy`] a variable whose present value
/// is needed after it is assigned again.
pub struct Builder {
    pub function: Function,
}

/// The result, if it is a constant or one of the operands. `last` is the type of the last operand.
pub(super) fn fold(prim: Prim, args: &[Operand], last: Ty) -> Option<Operand> {
    let constant = |arg: &Operand| if let Operand::Const(value, _) = arg { Some(*value) } else { None };
    match (prim, args.get(1).and_then(|arg| arg.as_int())) {
        (Prim::Xor | Prim::Shl | Prim::Shr | Prim::ShrLogical, Some(0)) => Some(args[0]),
        (Prim::Convert(dtype), _) if dtype == last.dtype => Some(args[0]),
        _ => structured::fold(prim, &args.iter().map(constant).collect::<Vec<_>>()).map(|folded| match folded {
            Folded::Operand(nth) => args[nth],
            Folded::Const(value) => Operand::Const(value, last.lanes),
        }),
    }
}

macro_rules! binary_prims {
    ($($name:ident => $prim:expr,)*) => {$(
        pub fn $name(&mut self, a: impl Into<Operand>, b: impl Into<Operand>) -> Operand {
            self.prim($prim, &[a.into(), b.into()])
        }
    )*};
}

impl Builder {
    pub fn new(name: impl Into<String>, params: &[DType], result: Option<DType>) -> Builder {
        let vars = params.iter().copied().map(Ty::scalar).collect();
        Builder {
            function: Function { name: name.into(), param_count: params.len(), result, vars, ..Function::default() },
        }
    }

    pub fn finish(self) -> Function {
        self.function
    }

    pub fn param(&self, index: usize) -> Var {
        assert!(index < self.function.param_count);
        Var(index as u32)
    }

    pub fn ty(&self, operand: impl Into<Operand>) -> Ty {
        self.function.ty(operand.into())
    }

    pub fn var(&mut self, ty: Ty) -> Var {
        self.function.vars.push(ty);
        Var(self.function.vars.len() as u32 - 1)
    }

    pub fn emit(&mut self, stmt: Stmt) {
        self.function.body.push(stmt);
    }

    /// Evaluates `expr` into a new variable.
    pub fn value(&mut self, ty: Ty, expr: Expr) -> Operand {
        let var = self.var(ty);
        self.emit(Stmt::Assign(var, expr));
        var.into()
    }

    /// A new variable that starts with this value.
    pub fn copy(&mut self, value: impl Into<Operand>) -> Var {
        let value = value.into();
        let var = self.var(self.ty(value));
        self.set(var, value);
        var
    }

    pub fn set(&mut self, var: Var, value: impl Into<Operand>) {
        self.emit(Stmt::Assign(var, Expr::Copy(value.into())));
    }

    /// `var += amount`.
    pub fn advance(&mut self, var: Var, amount: impl Into<Operand>) {
        self.emit(Stmt::Assign(var, Expr::Prim(Prim::Add, vec![var.into(), amount.into()])));
    }

    pub fn prim(&mut self, prim: Prim, args: &[Operand]) -> Operand {
        let last = self.ty(args[args.len() - 1]);
        fold(prim, args, last).unwrap_or_else(|| {
            self.value(Ty { dtype: prim.result_dtype(last.dtype), ..last }, Expr::Prim(prim, args.to_vec()))
        })
    }

    binary_prims! {
        add => Prim::Add,
        sub => Prim::Sub,
        mul => Prim::Mul,
        div => Prim::Div,
        rem => Prim::Rem,
        min => Prim::Lesser,
        max => Prim::Greater,
        and => Prim::And,
        or => Prim::Or,
        eq => Prim::Compare(Compare::Eq),
        ne => Prim::Compare(Compare::Ne),
        lt => Prim::Compare(Compare::Lt),
        le => Prim::Compare(Compare::Le),
    }

    pub fn all<const N: usize>(&mut self, conditions: [Operand; N]) -> Operand {
        if conditions.iter().any(|condition| condition.as_int() == Some(0)) {
            return Operand::Const(false.into(), 1);
        }
        let open = conditions.into_iter().filter(|condition| condition.as_int().is_none());
        open.reduce(|all, condition| self.and(all, condition)).unwrap_or(Operand::Const(true.into(), 1))
    }

    pub fn select(&mut self, condition: Operand, a: impl Into<Operand>, b: impl Into<Operand>) -> Operand {
        self.prim(Prim::Select, &[condition, a.into(), b.into()])
    }

    pub fn load(&mut self, ty: Ty, address: Address) -> Operand {
        self.value(ty, Expr::Load(address))
    }

    pub fn store(&mut self, address: Address, value: impl Into<Operand>) {
        self.emit(Stmt::Store(address, value.into()));
    }

    /// `base + index * scale`, for a scale of 1, 2, 4 or 8.
    pub fn address(&mut self, base: Operand, index: Operand, scale: usize) -> Address {
        match index {
            Operand::Var(index) => Address { base, index: Some((index, scale as u8)), offset: 0 },
            Operand::Const(index, _) => {
                let bytes = index.as_i64().wrapping_mul(scale as i64);
                i32::try_from(bytes)
                    .map_or_else(|_| Address::new(self.add(base, bytes), 0), |bytes| Address::new(base, bytes))
            }
        }
    }

    pub fn call(&mut self, function: FuncRef, args: &[Operand], result: Option<DType>) -> Option<Operand> {
        let result = result.map(|dtype| self.var(Ty::scalar(dtype)));
        self.emit(Stmt::Call { callee: Callee::Direct(function), args: args.to_vec(), result });
        result.map(Operand::Var)
    }

    /// The statements that `build` emits, taken aside.
    pub fn block(&mut self, build: impl FnOnce(&mut Builder)) -> Vec<Stmt> {
        let outer = std::mem::take(&mut self.function.body);
        build(self);
        std::mem::replace(&mut self.function.body, outer)
    }

    pub fn if_then(&mut self, condition: Operand, then: impl FnOnce(&mut Builder)) {
        self.if_else(condition, then, |_| {});
    }

    pub fn if_else(
        &mut self,
        condition: Operand,
        then: impl FnOnce(&mut Builder),
        otherwise: impl FnOnce(&mut Builder),
    ) {
        match condition.as_int() {
            Some(0) => otherwise(self),
            Some(_) => then(self),
            None => {
                let (then, otherwise) = (self.block(then), self.block(otherwise));
                self.emit(Stmt::If(condition, then, otherwise));
            }
        }
    }

    pub fn repeat(&mut self, body: impl FnOnce(&mut Builder)) {
        let body = self.block(body);
        self.emit(Stmt::Loop(body));
    }

    pub fn break_unless(&mut self, condition: Operand) {
        self.if_else(condition, |_| {}, |builder| builder.emit(Stmt::Break));
    }

    /// Runs `body` for `start`, `start + step`, ... below `end`. A constant range of one step or none makes no loop.
    pub fn for_range(
        &mut self,
        start: impl Into<Operand>,
        end: impl Into<Operand>,
        step: impl Into<Operand>,
        body: impl FnOnce(&mut Builder, Operand),
    ) {
        let (start, end, step) = (start.into(), end.into(), step.into());
        match (start.as_int(), end.as_int(), step.as_int()) {
            (Some(start), Some(end), _) if start >= end => {}
            (Some(first), Some(end), Some(step)) if first.saturating_add(step) >= end => body(self, start),
            _ => {
                let index = self.copy(start);
                self.repeat(|builder| {
                    let more = builder.lt(index, end);
                    builder.break_unless(more);
                    body(builder, index.into());
                    builder.advance(index, step);
                });
            }
        }
    }
}
