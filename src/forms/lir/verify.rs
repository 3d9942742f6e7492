//! Checks what the code generators take for granted:
//!
//! - Names are unique, and references lead somewhere.
//! - Operands have the types that their statement asks for, and calls fit their callees.
//! - A variable is assigned on every path to a place that reads it.
//! - `Break` and `Continue` are inside a loop, and a function with a result does not run off its end.

use super::{Atomic, Callee, Contents, Expr, FuncRef, Function, Input, Linkage, Module, Operand, Stmt, Ty, Var};
use crate::forms::structured::verify::{Checked, arity, require, takes};
use crate::ir::DType;
use crate::numerics::Prim;
use rustc_hash::FxHashSet;

pub fn verify(module: &Module) -> Checked {
    let mut names = FxHashSet::default();
    let functions = module.functions.iter().map(|function| &function.name);
    if let Some(name) = functions.chain(module.globals.iter().map(|global| &global.name)).find(|n| !names.insert(*n)) {
        return Err(format!("`{name}` is defined twice"));
    }
    for global in &module.globals {
        if let Contents::Inside(outer, offset) = global.contents {
            let outer = module.globals.get(outer.0 as usize);
            let fits = outer.is_some_and(|o| matches!(o.contents, Contents::Constant(_)) && offset <= o.size());
            require(fits, &format!("`{}` is not inside a constant", global.name))?;
        }
    }
    for function in module.functions.iter().filter(|function| function.linkage != Linkage::Imported) {
        let assigned = (0..function.vars.len()).map(|index| index < function.param_count).collect();
        let mut verifier = Verifier { module, function, assigned, trail: Vec::new(), loops: Vec::new() };
        verifier.function().map_err(|fault| format!("in `{}`: {fault}", function.name))?;
    }
    Ok(())
}

/// The variables that are newly assigned on every path to some place, or `None` if no path leads there.
type Reached = Option<Vec<Var>>;

fn meet(a: Reached, b: Reached) -> Reached {
    match (a, b) {
        (Some(a), Some(b)) => {
            let b: FxHashSet<Var> = b.into_iter().collect();
            Some(a.into_iter().filter(|var| b.contains(var)).collect())
        }
        (a, b) => a.or(b),
    }
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
    assigned: Vec<bool>,
    /// The variables in the order that `assigned` gained them.
    trail: Vec<Var>,
    /// For each open loop: the length of the trail at its start, and what reaches its exit.
    loops: Vec<(usize, Reached)>,
}

impl Verifier<'_> {
    fn function(&mut self) -> Checked {
        let Function { vars, param_count, baseline, .. } = self.function;
        require(vars[..*param_count].iter().all(|ty| ty.lanes == 1), "a parameter is a vector")?;
        require(!baseline || vars.iter().all(|ty| ty.lanes == 1), "a baseline function has no vectors")?;
        let end = self.block(&self.function.body)?;
        require(end.is_none() || self.function.result.is_none(), "it runs off its end")
    }

    fn assign(&mut self, var: Var) {
        if !std::mem::replace(&mut self.assigned[var.index()], true) {
            self.trail.push(var);
        }
    }

    /// Leaves `assigned` as it found it.
    fn block(&mut self, block: &[Stmt]) -> Checked<Reached> {
        let mark = self.trail.len();
        let mut reached = true;
        for stmt in block {
            self.statement(stmt).map_err(|fault| format!("`{stmt}`: {fault}"))?;
            match self.flow(stmt)? {
                Some(vars) => vars.into_iter().for_each(|var| self.assign(var)),
                None => {
                    reached = false;
                    break;
                }
            }
        }
        let gained = self.trail.split_off(mark);
        gained.iter().for_each(|var| self.assigned[var.index()] = false);
        Ok(reached.then_some(gained))
    }

    fn flow(&mut self, stmt: &Stmt) -> Checked<Reached> {
        Ok(match stmt {
            Stmt::If(_, then, otherwise) => meet(self.block(then)?, self.block(otherwise)?),
            Stmt::Loop(body) => {
                self.loops.push((self.trail.len(), None));
                self.block(body)?;
                self.loops.pop().and_then(|(_, exit)| exit)
            }
            Stmt::Break | Stmt::Continue => {
                let (mark, exit) = self.loops.last_mut().ok_or(format!("`{stmt}` is outside a loop"))?;
                if *stmt == Stmt::Break {
                    *exit = meet(exit.take(), Some(self.trail[*mark..].to_vec()));
                }
                None
            }
            Stmt::Return(_) => None,
            _ => Some(stmt.assigned().into_iter().collect()),
        })
    }

    fn ty(&self, operand: impl Into<Operand>) -> Ty {
        self.function.ty(operand.into())
    }

    fn expect(&self, operand: impl Into<Operand>, wanted: Ty) -> Checked {
        let operand = operand.into();
        let ty = self.ty(operand);
        if ty == wanted { Ok(()) } else { Err(format!("{operand} is {ty}, not {wanted}")) }
    }

    fn words<'o>(&self, operands: impl IntoIterator<Item = &'o Operand>) -> Checked {
        operands.into_iter().try_for_each(|operand| self.expect(*operand, Ty::I64))
    }

    fn inputs(&self, stmt: &Stmt) -> Checked {
        let mut checked = Ok(());
        stmt.reads(|var| {
            if self.assigned.get(var.index()) != Some(&true) {
                checked = Err(format!("{var} may not have been assigned"));
            }
        });
        stmt.inputs(&mut |input| {
            if let (Input::Address(address), Ok(())) = (input, &checked) {
                let (index, scale) = address.index.map_or((address.base, 1), |(index, scale)| (index.into(), scale));
                checked = self.words([&address.base, &index]).and(require(matches!(scale, 1 | 2 | 4 | 8), "bad scale"));
            }
        });
        checked
    }

    fn statement(&self, stmt: &Stmt) -> Checked {
        self.inputs(stmt)?;
        require(stmt.assigned().is_none_or(|var| var.index() < self.assigned.len()), "no such variable")?;
        require(stmt.function().is_none_or(|f| (f.0 as usize) < self.module.functions.len()), "no such function")?;
        match stmt {
            Stmt::Assign(var, expr) => self.expr(self.ty(*var), expr),
            Stmt::StorePart(_, value, count) => self.words([count]).and(self.vector(self.ty(*value))),
            Stmt::Call { callee: Callee::Direct(callee), args, result } => self.call(*callee, args, *result),
            Stmt::Call { callee: Callee::Indirect(target), args, .. } => {
                self.words([target]).and(require(args.iter().all(|arg| self.ty(*arg).lanes == 1), "a vector is passed"))
            }
            Stmt::CallOnStack { function, arg, top } => self.words([arg, top]).and(self.call(*function, &[*arg], None)),
            Stmt::Spawn { flags, function, arg, top, tid, result } => {
                self.words([flags, arg, top, tid, &(*result).into()]).and(self.call(*function, &[*arg], None))
            }
            Stmt::SaveFloatMode(at) | Stmt::LoadFloatMode(at) => self.words([at]),
            Stmt::Barrier(vectors) => {
                require(vectors.iter().all(|&each| self.ty(each).dtype.size() >= 4), "a narrow lane at a barrier")
            }
            Stmt::If(condition, ..) => self.expect(*condition, Ty::BOOL),
            Stmt::Return(value) => {
                require(value.map(|value| self.ty(value)) == self.function.result.map(Ty::scalar), "wrong result")
            }
            Stmt::Store(..)
            | Stmt::Prefetch(_)
            | Stmt::PrefetchFar(_)
            | Stmt::Pause
            | Stmt::Loop(_)
            | Stmt::Break
            | Stmt::Continue => Ok(()),
        }
    }

    fn call(&self, callee: FuncRef, args: &[Operand], result: Option<Var>) -> Checked {
        let callee = self.module.function(callee);
        let takes = args.iter().map(|arg| self.ty(*arg)).eq(callee.vars[..callee.param_count].iter().copied());
        let gives = result.is_none_or(|result| callee.result.map(Ty::scalar) == Some(self.ty(result)));
        if takes && gives { Ok(()) } else { Err(format!("it does not fit `{}`", callee.name)) }
    }

    fn vector(&self, ty: Ty) -> Checked {
        require(matches!(ty.lanes, 2 | 4 | 8 | 16), "it needs a vector")
    }

    fn expr(&self, ty: Ty, expr: &Expr) -> Checked {
        let (lane, word) = (Ty::scalar(ty.dtype), require(ty == Ty::I64, "it gives an i64"));
        match expr {
            Expr::Copy(value) => self.expect(*value, ty),
            Expr::Prim(prim, args) => self.prim(ty, *prim, args),
            Expr::Packed(op, args) => {
                require(args.len() == op.arity() && ty.dtype == DType::I32 && ty.lanes >= 4, "it takes words")?;
                args.iter().try_for_each(|arg| self.expect(*arg, ty))
            }
            Expr::Load(_) => Ok(()),
            Expr::LoadPart(_, count) => self.vector(ty).and(self.words([count])),
            Expr::LoadSplat(_) => self.vector(ty),
            Expr::Splat(value) => self.vector(ty).and(self.expect(*value, lane)),
            Expr::Pack(lanes) => {
                self.vector(ty).and(require(lanes.len() == usize::from(ty.lanes), "wrong number of lanes"))?;
                lanes.iter().try_for_each(|value| self.expect(*value, lane))
            }
            Expr::Extract(vector, index) => {
                let from = self.ty(*vector);
                self.vector(from).and(require(ty == Ty::scalar(from.dtype) && *index < from.lanes, "no such lane"))
            }
            Expr::Shuffle(a, b, picks) => {
                let fit = picks.len() == usize::from(ty.lanes) && picks.iter().all(|pick| *pick < 2 * ty.lanes);
                self.vector(ty).and(self.expect(*a, ty)).and(self.expect(*b, ty)).and(require(fit, "bad picks"))
            }
            Expr::Any(mask) => {
                let mask = self.ty(*mask);
                self.vector(mask).and(require(mask.dtype == DType::Bool && ty == Ty::BOOL, "it is about bools"))
            }
            Expr::GlobalAddress(global) => {
                word.and(require((global.0 as usize) < self.module.globals.len(), "no such global"))
            }
            Expr::Atomic(Atomic::Load, at) => word.and(self.words([at])),
            Expr::Atomic(Atomic::Swap(value) | Atomic::Add(value), at) => word.and(self.words([value, at])),
            Expr::Atomic(Atomic::CompareSwap { expected, new }, at) => word.and(self.words([expected, new, at])),
            Expr::Syscall(args) => word.and(self.words(args)).and(require(matches!(args.len(), 1..=7), "bad count")),
            Expr::FunctionAddress(_) | Expr::Stack(_) | Expr::Cpuid { .. } | Expr::Xcr0 => word,
        }
    }

    fn prim(&self, ty: Ty, prim: Prim, args: &[Operand]) -> Checked {
        require(args.len() == arity(prim), "wrong number of operands")?;
        let from = Ty { lanes: ty.lanes, ..self.ty(args[args.len() - 1]) };
        for (index, arg) in args.iter().enumerate() {
            let is_condition = prim == Prim::Select && index == 0;
            self.expect(*arg, if is_condition { Ty { dtype: DType::Bool, ..from } } else { from })?;
        }
        let on_floats = from.dtype.is_float() || ty.dtype.is_float();
        require(!(self.function.baseline && on_floats), "a baseline function computes with no floats")?;
        require(takes(prim, from.dtype), "it does not take this type")?;
        require(prim.result_dtype(from.dtype) == ty.dtype, "it gives another type")
    }
}
