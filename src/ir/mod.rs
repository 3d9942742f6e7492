//! `IRModule`: first-order, typed SSA with structured regions. Both front ends make it, and every back end reads it.
//!
//! It imports nothing but `diagnostics`.

mod builder;
mod call_graph;
mod constants;
pub mod generic;
mod halves;
mod module;
mod op;
mod panels;
mod print;
#[cfg(test)]
pub mod random;
mod signature;
mod symbolic;
mod tensor;
mod types;
mod verify;

pub use builder::Builder;
pub use call_graph::{CallGraph, MAX_CALL_DEPTH, recursive_functions, strongly_connected};
pub use constants::LargeConstants;
pub use module::{FuncId, Function, IRModule, Inst, Region, Value};
pub use op::{
    Attr, AttrKind, Binary, BlockFormat, Checks, Compare, Flow, MAX_WINDOW_ATTRIBUTE, Op, PAGE, PANEL, Padding, Pool,
    Reduction, Trait, Unary, Window, infer,
};
pub(crate) use op::{
    composite_ops, control_ops, elementwise_ops, named_enum, pointwise_ops, primitive_ops, simple_ops, statement_ops,
    transform_ops, whole_ops,
};
pub use panels::{Panelled, Panels};
pub use print::{joined, quoted};
pub use signature::{Dim, DimOp, Port, Signature};
pub use symbolic::{
    Bounds, Facts, MAX_SIZE_WEIGHT, PartialShape, Shaped, Size, Symbol, Symbolic, broadcast_shapes, common_shape,
    infer_sizes, partial, shape_error, show_shape, span,
};
pub use tensor::{Scalar, Tensor};
pub use types::{Compute, DType, Extent, MAX_RANK, Number, Storage, Type};
pub use verify::{MAX_NESTING, verify};
