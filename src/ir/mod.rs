//! `IRModule`: first-order, typed SSA with structured regions. Both front ends make it, and every back end reads it.
//!
//! It imports nothing but `diagnostics`.

mod attr;
mod builder;
mod constants;
mod infer;
mod module;
mod op;
mod print;
#[cfg(test)]
pub mod random;
mod signature;
mod tensor;
mod types;
mod verify;

pub use attr::{Attr, AttrKind, AttrSource};
pub use builder::Builder;
pub use constants::LargeConstants;
pub use infer::infer;
pub use module::{FuncId, Function, IRModule, Inst, Region, Value};
pub(crate) use op::named_enum;
pub use op::{Binary, Compare, Op, Padding, Pool, Reduction, Unary};
pub use print::{joined, quoted};
pub use signature::{Dim, DimOp, Port, Signature};
pub use tensor::{Scalar, Tensor};
pub use types::{DType, Extent, MAX_RANK, Type};
pub use verify::{MAX_NESTING, verify};
