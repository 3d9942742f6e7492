//! Walks over statements and the operands that they read.

use super::{Address, Atomic, Callee, Expr, FuncRef, Function, Operand, Packed, Stmt, Var};
use crate::numerics::Prim;

/// Something that a statement reads.
pub enum Input<O, A> {
    Operand(O),
    Address(A),
}

/// Defines one walk over the inputs for shared references, and one for mutable ones.
macro_rules! inputs {
    ($name:ident $(, $mutable:tt)?) => {
        impl Expr {
            pub fn $name(& $($mutable)? self, visit: &mut impl FnMut(Input<& $($mutable)? Operand, & $($mutable)? Address>)) {
                use Input::{Address, Operand};
                match self {
                    Expr::Copy(a) | Expr::Splat(a) | Expr::Extract(a, _) | Expr::Any(a) | Expr::Atomic(Atomic::Load, a) => {
                        visit(Operand(a))
                    }
                    Expr::Prim(_, args) | Expr::Packed(_, args) | Expr::Pack(args) | Expr::Syscall(args) => {
                        args.into_iter().map(Operand).for_each(visit)
                    }
                    Expr::Load(address) | Expr::LoadSplat(address) => visit(Address(address)),
                    Expr::LoadPart(address, count) => [Address(address), Operand(count)].into_iter().for_each(visit),
                    Expr::Shuffle(a, b, _) | Expr::Atomic(Atomic::Swap(a) | Atomic::Add(a), b) => {
                        [a, b].map(Operand).into_iter().for_each(visit)
                    }
                    Expr::Atomic(Atomic::CompareSwap { expected, new }, at) => {
                        [expected, new, at].map(Operand).into_iter().for_each(visit)
                    }
                    Expr::GlobalAddress(_) | Expr::FunctionAddress(_) | Expr::Stack(_) | Expr::Cpuid { .. } | Expr::Xcr0 => {}
                }
            }
        }

        impl Stmt {
            /// Leaves out the statements inside it.
            pub fn $name(& $($mutable)? self, visit: &mut impl FnMut(Input<& $($mutable)? Operand, & $($mutable)? Address>)) {
                use Input::{Address, Operand};
                match self {
                    Stmt::Assign(_, expr) => expr.$name(visit),
                    Stmt::Store(address, value) => [Address(address), Operand(value)].into_iter().for_each(visit),
                    Stmt::StorePart(address, value, count) => {
                        [Address(address), Operand(value), Operand(count)].into_iter().for_each(visit)
                    }
                    Stmt::Prefetch(address) | Stmt::PrefetchFar(address) => visit(Address(address)),
                    Stmt::SaveFloatMode(at) | Stmt::LoadFloatMode(at) => visit(Operand(at)),
                    Stmt::Barrier(vectors) => vectors.into_iter().map(Operand).for_each(visit),
                    Stmt::Call { callee, args, .. } => {
                        if let Callee::Indirect(target) = callee {
                            visit(Operand(target));
                        }
                        args.into_iter().map(Operand).for_each(visit)
                    }
                    Stmt::CallOnStack { arg, top, .. } => [arg, top].map(Operand).into_iter().for_each(visit),
                    Stmt::Spawn { flags, arg, top, tid, .. } => [flags, arg, top, tid].map(Operand).into_iter().for_each(visit),
                    Stmt::If(value, ..) | Stmt::Return(Some(value)) => visit(Operand(value)),
                    Stmt::Pause | Stmt::Loop(_) | Stmt::Break | Stmt::Continue | Stmt::Return(None) => {}
                }
            }
        }
    };
}

inputs!(inputs);
inputs!(inputs_mut, mut);

impl Input<&Operand, &Address> {
    pub fn vars(self) -> impl Iterator<Item = Var> {
        let (operand, index) = match self {
            Input::Operand(operand) => (*operand, None),
            Input::Address(address) => (address.base, address.index.map(|(index, _)| index)),
        };
        operand.as_var().into_iter().chain(index)
    }
}

impl Expr {
    /// Whether it must run even if its value is not needed.
    pub fn has_effect(&self) -> bool {
        matches!(self, Expr::Atomic(..) | Expr::Syscall(_))
    }

    /// Whether its operands alone decide its value.
    pub fn is_pure(&self) -> bool {
        use Expr::*;
        matches!(self, Copy(_) | Prim(..) | Packed(..) | Splat(_) | Pack(_) | Extract(..) | Shuffle(..) | Any(_))
    }
}

impl Stmt {
    pub fn reads(&self, mut visit: impl FnMut(Var)) {
        self.inputs(&mut |input| input.vars().for_each(&mut visit));
    }

    pub fn reads_mut(&mut self, mut visit: impl FnMut(&mut Var)) {
        self.inputs_mut(&mut |input| {
            let operand = match input {
                Input::Operand(operand) => operand,
                Input::Address(address) => {
                    address.index.iter_mut().for_each(|(index, _)| visit(index));
                    &mut address.base
                }
            };
            if let Operand::Var(var) = operand {
                visit(var);
            }
        });
    }

    pub fn assigned_mut(&mut self) -> Option<&mut Var> {
        match self {
            Stmt::Assign(var, _) | Stmt::Spawn { result: var, .. } => Some(var),
            Stmt::Call { result, .. } => result.as_mut(),
            _ => None,
        }
    }

    pub fn assigned(&self) -> Option<Var> {
        match self {
            Stmt::Assign(var, _) | Stmt::Spawn { result: var, .. } => Some(*var),
            Stmt::Call { result, .. } => *result,
            _ => None,
        }
    }

    /// The function that it calls, or takes the address of.
    pub fn function(&self) -> Option<FuncRef> {
        match self {
            Stmt::Assign(_, Expr::FunctionAddress(function))
            | Stmt::Call { callee: Callee::Direct(function), .. }
            | Stmt::CallOnStack { function, .. }
            | Stmt::Spawn { function, .. } => Some(*function),
            _ => None,
        }
    }

    pub fn function_mut(&mut self) -> Option<&mut FuncRef> {
        match self {
            Stmt::Assign(_, Expr::FunctionAddress(function))
            | Stmt::Call { callee: Callee::Direct(function), .. }
            | Stmt::CallOnStack { function, .. }
            | Stmt::Spawn { function, .. } => Some(function),
            _ => None,
        }
    }

    /// Whether the next statement can never follow it.
    pub fn is_jump(&self) -> bool {
        matches!(self, Stmt::Break | Stmt::Continue | Stmt::Return(_))
    }

    /// The variable, the operation and the operands of `var = prim(..)`.
    pub fn as_prim(&self) -> Option<(Var, Prim, &[Operand])> {
        match self {
            Stmt::Assign(var, Expr::Prim(prim, args)) => Some((*var, *prim, args)),
            _ => None,
        }
    }
}

/// Visits each statement, and then those inside it.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        match stmt {
            Stmt::If(_, then, otherwise) => {
                walk(then, visit);
                walk(otherwise, visit);
            }
            Stmt::Loop(body) => walk(body, visit),
            _ => {}
        }
    }
}

pub fn walk_mut(block: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    for stmt in block {
        visit(stmt);
        match stmt {
            Stmt::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(|side| walk_mut(side, visit)),
            Stmt::Loop(body) => walk_mut(body, visit),
            _ => {}
        }
    }
}

/// In how many places a variable is assigned, as a parameter too, and in how many it is read.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub assignments: u32,
    pub reads: u32,
}

impl Function {
    /// Whether it needs the target's `dot_products`, if there are any.
    pub fn has_dot_products(&self) -> bool {
        let mut found = false;
        walk(&self.body, &mut |stmt| found |= matches!(stmt, Stmt::Assign(_, Expr::Packed(Packed::DotBytes(_), _))));
        found
    }

    pub fn usage(&self) -> Vec<Usage> {
        let mut usage = vec![Usage::default(); self.vars.len()];
        usage[..self.param_count].iter_mut().for_each(|param| param.assignments = 1);
        walk(&self.body, &mut |stmt| {
            stmt.reads(|var| usage[var.index()].reads += 1);
            if let Some(var) = stmt.assigned() {
                usage[var.index()].assignments += 1;
            }
        });
        usage
    }
}
