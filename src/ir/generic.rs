//! Functions that become IR only once a call has given them types and functions.
//!
//! One front end offers them and another calls them. Neither sees the other's values: the caller numbers its arguments,
//! and speaks of extents in its own [`Size`]s.

use super::{DType, FuncId, IRModule, PartialShape, Size};
use crate::diagnostics::{Diagnostic, Span};

pub trait Generics {
    fn functions(&self) -> &[Generic];

    /// `arguments` has one for each parameter. Also gives how much work it took.
    fn instantiate(&self, function: usize, arguments: Vec<Argument>) -> (Result<Outcome, Box<Refusal>>, usize);
}

pub struct Generic {
    pub name: String,
    pub span: Span,
    /// The names of the parameters, in the groups that it takes one after another.
    pub groups: Vec<Vec<String>>,
    /// Its type, as its own language writes it.
    pub ty: String,
}

#[derive(Clone)]
pub struct Argument {
    pub id: usize,
    pub kind: ArgumentKind,
}

#[derive(Clone)]
pub enum ArgumentKind {
    Tensor {
        /// What a literal may be, the likeliest first.
        dtypes: Vec<DType>,
        shape: Vec<Size>,
        /// Its elements, if they are integers that the caller can name.
        integers: Option<Vec<Size>>,
    },
    /// A tuple, a struct or the like.
    Group(Vec<Argument>),
    /// With its result, once [`Outcome::Asks`] has been answered.
    Function(Option<Box<Argument>>),
    Type(DType, Vec<Size>),
}

/// How a value is made of the tensors of the IR. An extent is `None` where the caller has no name for it.
#[derive(Clone)]
pub enum Layout {
    Tensor(DType, PartialShape),
    Tuple(Vec<Layout>),
    /// Whatever the group with this number is, with these tensors.
    Like(usize, Vec<Layout>),
}

pub enum Outcome {
    /// The types depend on what the function with this number gives for such groups of arguments.
    Asks(usize, Vec<Layout>),
    Ready(Instance),
}

pub struct Instance {
    /// It has one entry.
    pub module: IRModule,
    pub inputs: Vec<Input>,
    pub result: Layout,
    pub callbacks: Vec<Callback>,
}

/// Where some parameters of an instance come from.
pub enum Input {
    Size(Size),
    Argument(usize, Layout),
}

/// A function of the module that stands for one of the caller's, at one type.
pub struct Callback {
    pub stub: FuncId,
    pub function: usize,
    pub groups: Vec<Layout>,
    /// For each parameter of the stub, the `i64` that every call gives it.
    pub constants: Vec<Option<i64>>,
    pub result: Layout,
}

pub struct Refusal {
    pub error: Diagnostic,
    /// The one that it is about.
    pub argument: Option<usize>,
}
