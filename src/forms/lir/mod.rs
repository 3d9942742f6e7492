//! The low-level IR: variables, vectors, memory and structured control flow.
//!
//! Kernels and the runtime are both written in it, and both code generators read it.
//! Variables are mutable, and each is assigned on every path to a place that reads it.
//! A pointer is an `i64`.
//! Every function follows the platform's C calling convention, and takes and returns scalars only.

mod branchless;
mod builder;
mod dead;
mod exits;
mod idioms;
mod inline;
mod offsets;
mod optimize;
mod packed;
mod print;
#[cfg(test)]
pub mod random;
mod simplify;
mod split;
#[cfg(test)]
mod tests;
mod unroll;
mod verify;
mod visit;

#[cfg(feature = "llvm")]
pub use crate::forms::structured::verify::takes;
pub use builder::Builder;
pub use optimize::Optimizer;
pub use packed::{Packed, Signs};
pub use simplify::simplify;
pub use split::{Limits, split};
pub use verify::verify;
pub use visit::{Input, Usage, walk, walk_mut};

use crate::ir::{DType, Scalar};
use crate::numerics::Prim;
use crate::target::Target;
use bytes::Bytes;

/// A scalar when `lanes` is 1. A vector has 2, 4, 8 or 16 lanes of the dtype's compute type, and fits the target's vector
/// register. Loads and stores convert from and to the dtype's storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub dtype: DType,
    pub lanes: u8,
}

impl Ty {
    pub const I64: Ty = Ty::scalar(DType::I64);
    pub const BOOL: Ty = Ty::scalar(DType::Bool);

    pub const fn scalar(dtype: DType) -> Ty {
        Ty { dtype, lanes: 1 }
    }

    /// Bytes in memory, which may be fewer than in a register.
    pub fn size(self) -> usize {
        self.dtype.size() * usize::from(self.lanes)
    }

    pub fn register_bytes(self) -> usize {
        self.dtype.compute().size() * usize::from(self.lanes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub u32);

impl Var {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FuncRef(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GlobalRef(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Var(Var),
    /// The same constant in each of so many lanes.
    Const(Scalar, u8),
}

impl Operand {
    pub fn as_var(self) -> Option<Var> {
        if let Operand::Var(var) = self { Some(var) } else { None }
    }

    /// The value of a constant integer or `bool`.
    pub fn as_int(self) -> Option<i64> {
        match self {
            Operand::Const(value, _) if !value.dtype.is_float() => Some(value.as_i64()),
            _ => None,
        }
    }
}

impl From<Var> for Operand {
    fn from(var: Var) -> Operand {
        Operand::Var(var)
    }
}

impl From<Scalar> for Operand {
    fn from(value: Scalar) -> Operand {
        Operand::Const(value, 1)
    }
}

impl From<i64> for Operand {
    fn from(value: i64) -> Operand {
        Scalar::from(value).into()
    }
}

/// `base + index * scale + offset`, in bytes. It need not be aligned, except for atomics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Operand,
    /// The scale is 1, 2, 4 or 8.
    pub index: Option<(Var, u8)>,
    pub offset: i32,
}

impl Address {
    pub fn new(base: impl Into<Operand>, offset: i32) -> Address {
        Address { base: base.into(), index: None, offset }
    }
}

/// Sequentially consistent, on an aligned `i64`. Each gives the value that was there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Load,
    Swap(Operand),
    Add(Operand),
    CompareSwap { expected: Operand, new: Operand },
}

/// Its type is that of the variable that it is assigned to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Copy(Operand),
    /// Lane by lane. All operands have the result's number of lanes.
    Prim(Prim, Vec<Operand>),
    /// On whole vectors of `i32`.
    Packed(Packed, Vec<Operand>),
    Load(Address),
    /// The first `count` lanes, from 0 to all of them; the others are zero, and their memory is not touched.
    LoadPart(Address, Operand),
    /// A scalar in memory, in each lane.
    LoadSplat(Address),
    Splat(Operand),
    /// A vector of these scalars.
    Pack(Vec<Operand>),
    Extract(Operand, u8),
    /// Lane `i` is lane `picks[i]` of the two vectors laid end to end. All three have one type.
    Shuffle(Operand, Operand, Vec<u8>),
    /// Whether any lane of a `bool` vector is true.
    Any(Operand),
    GlobalAddress(GlobalRef),
    FunctionAddress(FuncRef),
    /// So many bytes in the function's frame, aligned to 16. One statement always gives the same bytes.
    Stack(u32),
    Atomic(Atomic, Operand),
    /// A Linux system call: its number, then up to six arguments.
    Syscall(Vec<Operand>),
    /// x86-64 only: register `register` (eax, ebx, ecx, edx) of `cpuid` with this leaf and subleaf 0, zero-extended.
    Cpuid {
        leaf: u32,
        register: u8,
    },
    /// x86-64 only: the low half of `xgetbv` 0, zero-extended.
    Xcr0,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Direct(FuncRef),
    Indirect(Operand),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stmt {
    Assign(Var, Expr),
    Store(Address, Operand),
    /// `(address, vector, count)`: only the first `count` lanes.
    StorePart(Address, Operand, Operand),
    /// A hint that this will be read soon. It never faults.
    Prefetch(Address),
    /// Likewise, but only into the second-level cache, which can wait for more lines at a time.
    PrefetchFar(Address),
    /// A hint that these whole vectors of numbers be computed before anything after it is loaded.
    Barrier(Vec<Operand>),
    /// A hint inside a spinning loop.
    Pause,
    /// Stores the 32 bits that control floating-point arithmetic at this address.
    SaveFloatMode(Operand),
    LoadFloatMode(Operand),
    Call {
        callee: Callee,
        args: Vec<Operand>,
        result: Option<Var>,
    },
    /// Calls a function of one `i64` with the stack pointer at `top`, which is aligned to 16.
    CallOnStack {
        function: FuncRef,
        arg: Operand,
        top: Operand,
    },
    /// Linux's `clone` with these flags, and `tid` for both thread-id pointers. The new thread calls a function of one
    /// `i64` on the stack at `top`, then exits. `result` gets what the system call returned.
    Spawn {
        flags: Operand,
        function: FuncRef,
        arg: Operand,
        top: Operand,
        tid: Operand,
        result: Var,
    },
    If(Operand, Vec<Stmt>, Vec<Stmt>),
    /// Repeats until a `Break` or a `Return`.
    Loop(Vec<Stmt>),
    Break,
    Continue,
    Return(Option<Operand>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Linkage {
    #[default]
    Internal,
    Exported,
    /// Comes from the C library, and has no body.
    Imported,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    /// Unique among the module's functions and globals.
    pub name: String,
    pub linkage: Linkage,
    /// The first so many variables are the parameters.
    pub param_count: usize,
    pub result: Option<DType>,
    pub vars: Vec<Ty>,
    /// A function with a result does not run off the end.
    pub body: Vec<Stmt>,
    /// Uses no instruction beyond the architecture's first version, so it can run before the processor is checked.
    /// Such a function has only scalars, computes with no floats, and nothing is inlined into it.
    pub baseline: bool,
    /// Runs once for each call of an entry or less often: compile it quickly and small, and do not inline it.
    pub cold: bool,
    /// The processor that it may use the instructions of. Without one, the code generator takes its plainest.
    pub target: Option<Target>,
}

/// The runtime's function that stands in for a fused multiply-add of `f64`, where a target has none.
pub const SOFT_FMA: &str = "rt.fused_multiply_add";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Contents {
    /// Read-only: these pieces, end to end. They may be gigabytes, so they are shared and not copied.
    Constant(Vec<Bytes>),
    /// Writable: so many zero bytes.
    Zeroed(u64),
    /// A place inside another global, which is `Constant`.
    Inside(GlobalRef, u64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    pub name: String,
    pub contents: Contents,
    /// At most 64.
    pub align: u32,
    /// A loaded ELF section of its own, which is kept even if nothing refers to it.
    pub section: Option<&'static str>,
}

impl Global {
    /// The bytes that it takes itself.
    pub fn size(&self) -> u64 {
        match &self.contents {
            Contents::Constant(pieces) => pieces.iter().map(|piece| piece.len() as u64).sum(),
            Contents::Zeroed(bytes) => *bytes,
            Contents::Inside(..) => 0,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    pub functions: Vec<Function>,
    pub globals: Vec<Global>,
    /// For an executable: what `_start` calls, with the stack pointer that the kernel left. It does not return.
    pub start: Option<FuncRef>,
    /// For a library: what runs when it is unloaded.
    pub finalizer: Option<FuncRef>,
}

impl Module {
    pub fn add_function(&mut self, function: Function) -> FuncRef {
        self.functions.push(function);
        FuncRef(self.functions.len() as u32 - 1)
    }

    pub fn add_global(&mut self, global: Global) -> GlobalRef {
        self.globals.push(global);
        GlobalRef(self.globals.len() as u32 - 1)
    }

    /// Adds read-only bytes.
    pub fn add_constant(&mut self, bytes: Bytes, align: u32) -> GlobalRef {
        let name = format!("const.{}", self.globals.len());
        self.add_global(Global { name, contents: Contents::Constant(vec![bytes]), align, section: None })
    }

    pub fn function(&self, function: FuncRef) -> &Function {
        &self.functions[function.0 as usize]
    }

    pub fn global(&self, global: GlobalRef) -> &Global {
        &self.globals[global.0 as usize]
    }

    #[cfg(test)]
    pub fn find_function(&self, name: &str) -> Option<FuncRef> {
        self.functions.iter().position(|function| function.name == name).map(|index| FuncRef(index as u32))
    }
}

impl Function {
    pub fn ty(&self, operand: Operand) -> Ty {
        match operand {
            Operand::Var(var) => self.vars[var.0 as usize],
            Operand::Const(value, lanes) => Ty { dtype: value.dtype, lanes },
        }
    }
}
