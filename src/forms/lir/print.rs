//! Text for people to read. Nothing parses it.

use super::{Address, Atomic, Callee, Contents, Expr, Function, Linkage, Module, Operand, Stmt, Ty, Var};
use std::fmt::{self, Display, Formatter};

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.lanes == 1 { self.dtype.fmt(f) } else { write!(f, "{}x{}", self.dtype, self.lanes) }
    }
}

impl Display for Var {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Operand::Var(var) => var.fmt(f),
            Operand::Const(value, lanes) => match (Ty { dtype: value.dtype, lanes }) {
                Ty::I64 | Ty::BOOL => value.fmt(f),
                ty => write!(f, "{value}:{ty}"),
            },
        }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "[{}", self.base)?;
        if let Some((index, scale)) = self.index {
            write!(f, " + {index} * {scale}")?;
        }
        if self.offset != 0 {
            write!(f, " + {}", self.offset)?;
        }
        f.write_str("]")
    }
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Expr::Copy(value) => value.fmt(f),
            Expr::Prim(prim, args) => write!(f, "{} {}", format!("{prim:?}").to_lowercase(), list(args)),
            Expr::Packed(op, args) => write!(f, "{} {}", format!("{op:?}").to_lowercase(), list(args)),
            Expr::Load(address) => write!(f, "load {address}"),
            Expr::LoadPart(address, count) => write!(f, "load_part {address}, {count}"),
            Expr::LoadSplat(address) => write!(f, "load_splat {address}"),
            Expr::Splat(value) => write!(f, "splat {value}"),
            Expr::Pack(lanes) => write!(f, "pack {}", list(lanes)),
            Expr::Extract(vector, lane) => write!(f, "extract {vector}, {lane}"),
            Expr::Shuffle(a, b, picks) => write!(f, "shuffle {a}, {b}, {picks:?}"),
            Expr::Any(mask) => write!(f, "any {mask}"),
            Expr::GlobalAddress(global) => write!(f, "address g{}", global.0),
            Expr::FunctionAddress(function) => write!(f, "address f{}", function.0),
            Expr::Stack(bytes) => write!(f, "stack {bytes}"),
            Expr::Atomic(Atomic::Load, at) => write!(f, "atomic_load [{at}]"),
            Expr::Atomic(Atomic::Swap(value), at) => write!(f, "atomic_swap [{at}], {value}"),
            Expr::Atomic(Atomic::Add(value), at) => write!(f, "atomic_add [{at}], {value}"),
            Expr::Atomic(Atomic::CompareSwap { expected, new }, at) => {
                write!(f, "compare_swap [{at}], {expected}, {new}")
            }
            Expr::Syscall(args) => write!(f, "syscall {}", list(args)),
            Expr::Cpuid { leaf, register } => write!(f, "cpuid {leaf:#x}, {register}"),
            Expr::Xcr0 => f.write_str("xcr0"),
        }
    }
}

/// One line: it leaves out the variable that is assigned, and the statements inside.
impl Display for Stmt {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Stmt::Assign(_, expr) => expr.fmt(f),
            Stmt::Store(address, value) => write!(f, "store {address}, {value}"),
            Stmt::StorePart(address, value, count) => write!(f, "store_part {address}, {value}, {count}"),
            Stmt::PrefetchFar(address) => write!(f, "prefetch far {address}"),
            Stmt::Prefetch(address) => write!(f, "prefetch {address}"),
            Stmt::Barrier(vectors) => write!(f, "barrier {}", list(vectors)),
            Stmt::SaveFloatMode(at) => write!(f, "save_float_mode {at}"),
            Stmt::LoadFloatMode(at) => write!(f, "load_float_mode {at}"),
            Stmt::Pause => f.write_str("pause"),
            Stmt::Call { callee: Callee::Direct(function), args, .. } => {
                write!(f, "call f{}({})", function.0, list(args))
            }
            Stmt::Call { callee: Callee::Indirect(target), args, .. } => write!(f, "call {target}({})", list(args)),
            Stmt::CallOnStack { function, arg, top } => write!(f, "call f{}({arg}) on {top}", function.0),
            Stmt::Spawn { flags, function, arg, top, tid, .. } => {
                write!(f, "spawn f{}({arg}) on {top}, {flags}, {tid}", function.0)
            }
            Stmt::If(condition, ..) => write!(f, "if {condition}"),
            Stmt::Loop(_) => f.write_str("loop"),
            Stmt::Break => f.write_str("break"),
            Stmt::Continue => f.write_str("continue"),
            Stmt::Return(None) => f.write_str("return"),
            Stmt::Return(Some(value)) => write!(f, "return {value}"),
        }
    }
}

impl Function {
    fn typed(&self, var: Var) -> String {
        format!("{var}: {}", self.ty(var.into()))
    }

    fn write_block(&self, f: &mut Formatter, block: &[Stmt], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        writeln!(f, " {{")?;
        for stmt in block {
            let target = stmt.assigned().map(|var| self.typed(var) + " = ").unwrap_or_default();
            write!(f, "{indent}  {target}{stmt}")?;
            if let Stmt::If(_, body, _) | Stmt::Loop(body) = stmt {
                self.write_block(f, body, depth + 1)?;
            }
            if let Stmt::If(_, _, otherwise) = stmt
                && !otherwise.is_empty()
            {
                f.write_str(" else")?;
                self.write_block(f, otherwise, depth + 1)?;
            }
            writeln!(f)?;
        }
        write!(f, "{indent}}}")
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let marks = [
            (self.linkage == Linkage::Exported, "export "),
            (self.linkage == Linkage::Imported, "import "),
            (self.baseline, "baseline "),
            (self.cold, "cold "),
        ];
        marks.iter().filter(|(set, _)| *set).try_for_each(|(_, mark)| f.write_str(mark))?;
        write!(f, "fn {}({})", self.name, list((0..self.param_count).map(|index| self.typed(Var(index as u32)))))?;
        if let Some(result) = self.result {
            write!(f, " -> {result}")?;
        }
        if self.linkage == Linkage::Imported { Ok(()) } else { self.write_block(f, &self.body, 0) }
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (index, global) in self.globals.iter().enumerate() {
            write!(f, "g{index} = {}: ", global.name)?;
            match &global.contents {
                Contents::Constant(_) => writeln!(f, "{} constant bytes", global.size())?,
                Contents::Zeroed(bytes) => writeln!(f, "{bytes} zeroed bytes")?,
                Contents::Inside(outer, offset) => writeln!(f, "g{} + {offset}", outer.0)?,
            }
        }
        self.functions.iter().enumerate().try_for_each(|(index, function)| writeln!(f, "f{index} = {function}"))
    }
}
