//! Tensor programs as loop nests over scalar bodies: the part of linalg on tensors that the compiler uses.
//!
//! `lower` gives each op of the IR its form here, and `plan` decides which nests run together. The LLVM back end
//! writes it as linalg and reads it back from there; the native back end uses it directly.
//!
//! Values are immutable. One of rank 0 is a scalar, never a tensor. Only `Check` fails: every other op is given
//! extents that agree and positions that are in range. Positions and extents are `i64`.

mod body_builder;
mod builder;
mod generic;
mod integers;
mod lines;
pub mod print;
#[cfg(test)]
mod tests;
pub mod verify;

pub use body_builder::BodyBuilder;
pub use builder::{Builder, Nest};
pub use generic::{Body, Generic, Index, Kind, Node, NodeId, Order};
pub use integers::{Folded, Integers, fold};
pub use lines::Along;
pub use verify::verify;

use crate::diagnostics::{Code, Span};
use crate::ir::{self, FuncId, Scalar, Signature, Tensor, Type, Value, named_enum};
use crate::numerics::{MathFn, Prim};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operand {
    Value(Value),
    Const(Scalar),
}

impl Operand {
    /// The value of a constant integer or `bool`.
    pub fn as_int(self) -> Option<i64> {
        match self {
            Operand::Const(value) if !value.dtype.is_float() => Some(value.as_i64()),
            _ => None,
        }
    }

    pub fn as_value(self) -> Option<Value> {
        match self {
            Operand::Value(value) => Some(value),
            Operand::Const(_) => None,
        }
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Operand {
        Operand::Value(value)
    }
}

impl From<i64> for Operand {
    fn from(value: i64) -> Operand {
        Operand::Const(value.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarOp {
    Prim(Prim),
    Math(MathFn),
}

/// How a failed `Check` tells where in the source it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Places {
    /// Its message ends with the file, the line and the line's text, or else with the function's name.
    Spelled,
    /// Its span goes to the process that runs the code, which has the sources.
    Reported,
}

/// Where an op lists its result's extents, the result's type is static exactly where they are constants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Scalar(ScalarOp, Vec<Operand>),
    Const(Tensor),
    Dim(Value, usize),
    /// One element.
    Extract(Value, Vec<Operand>),
    /// A tensor of these extents, whose elements are all written before any is read.
    Empty(Vec<Operand>),
    Generic(Generic),
    /// A scan or a sort along an axis. The result has the shape of the operands.
    Lines(Along, usize, Vec<Value>),
    /// One of the IR's `whole_ops`, which no nest could say as quickly. The result has these extents.
    Whole {
        op: ir::Op,
        extents: Vec<Operand>,
        args: Vec<Operand>,
    },
    /// The same elements in row-major order, under these extents.
    Reshape(Value, Vec<Operand>),
    /// The same tensor under a more or less static type.
    Cast(Value),
    /// Each list has an entry for every axis.
    Slice {
        source: Value,
        starts: Vec<Operand>,
        sizes: Vec<Operand>,
        steps: Vec<Operand>,
    },
    /// `target` with a slice replaced by `source`, which has its rank, or with one element replaced by a scalar.
    Insert {
        target: Value,
        source: Operand,
        starts: Vec<Operand>,
        steps: Vec<Operand>,
    },
    /// Unless `holds`, the program ends with `code` and the message `text[0]`, `values[0]`, `text[1]`, ...
    Check {
        holds: Operand,
        code: Code,
        text: Vec<String>,
        values: Vec<Operand>,
    },
    /// Output, put together as the message of a `Check`.
    Print {
        form: Printing,
        text: Vec<String>,
        values: Vec<Operand>,
    },
    /// Here and in the next three, what is passed or yielded has exactly the declared type.
    Call(FuncId, Vec<Operand>),
    /// With two regions.
    If(Operand),
    /// With a region from `(index, carried...)` to `carried...`.
    For {
        start: Operand,
        end: Operand,
        initial: Vec<Operand>,
    },
    /// With a region from `carried...` to a `bool`, and one from `carried...` to `carried...`.
    While(Vec<Operand>),
}

impl Op {
    /// Its operands, but for those in a nest's body.
    pub fn operands(&self) -> Vec<Operand> {
        let with = |first: Operand, rest: &[&Vec<Operand>]| {
            [first].into_iter().chain(rest.iter().flat_map(|list| list.iter().copied())).collect()
        };
        match self {
            Op::Scalar(_, args)
            | Op::Empty(args)
            | Op::Call(_, args)
            | Op::While(args)
            | Op::Print { values: args, .. } => args.clone(),
            Op::Const(_) => Vec::new(),
            Op::Lines(_, _, operands) => operands.iter().copied().map(Operand::Value).collect(),
            Op::Whole { extents, args, .. } => [&extents[..], args].concat(),
            Op::Generic(generic) => generic.extents.clone(),
            &(Op::Dim(source, _) | Op::Cast(source)) => vec![source.into()],
            Op::Extract(source, list) | Op::Reshape(source, list) => with((*source).into(), &[list]),
            Op::Slice { source, starts, sizes, steps } => with((*source).into(), &[starts, sizes, steps]),
            Op::Insert { target, source, starts, steps } => with((*target).into(), &[&vec![*source], starts, steps]),
            Op::Check { holds, values, .. } => with(*holds, &[values]),
            Op::If(condition) => vec![*condition],
            Op::For { start, end, initial } => with(*start, &[&vec![*end], initial]),
        }
    }

    /// The values that must still be there when it runs. `Dim` needs none: extents outlive their tensors.
    pub fn needs(&self) -> Vec<Value> {
        let operands = if let Op::Dim(..) = self { Vec::new() } else { self.operands() };
        operands.into_iter().filter_map(Operand::as_value).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub results: Vec<Value>,
    pub regions: Vec<Region>,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub results: Vec<Operand>,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    pub body: Region,
    pub result_types: Vec<Type>,
    /// By value.
    pub types: Vec<Type>,
    /// Entries have one. Nothing calls an entry.
    pub signature: Option<Signature>,
}

impl Function {
    pub fn ty(&self, operand: impl Into<Operand>) -> Type {
        match operand.into() {
            Operand::Value(value) => self.types[value.index()].clone(),
            Operand::Const(value) => Type::scalar(value.dtype),
        }
    }

    /// A value that nothing defines yet.
    pub fn fresh(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub functions: Vec<Function>,
}

named_enum!(
    Printing {
        Line = "print",
        /// Without the end of the line.
        Text = "write",
        /// Likewise, to standard error.
        Error = "write_error",
        /// As `Text`, with each value a vector of bytes that goes out as it is.
        Bytes = "write_bytes",
    }
);
