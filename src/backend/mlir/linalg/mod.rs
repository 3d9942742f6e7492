//! `structured::Module` in upstream dialects on tensors, and back.
//!
//! The text means the same to any MLIR tool, up to the order of sums. What only mindc needs rides in discardable
//! attributes, and reading gives back the nests that were written: no more fills, copies or uses of a tensor.

mod affine;
mod read;
mod read_nest;
mod read_tensor;
mod scalars;
mod write;
mod write_nest;

pub use read::read;
pub use write::write;

use crate::structured::Order;

/// On a nest that reduces: one of [`ORDERS`], or [`CONTRACTION`].
const ORDER: &str = "mind.order";
const ORDERS: [(Order, &str); 2] = [(Order::AlongRow, "along_row"), (Order::AcrossRows, "across_rows")];
const CONTRACTION: &str = "contraction";

/// On a `tensor.extract` in a nest: the tensor's axes that are exactly as long as the nest's that index them.
const WHOLE: &str = "mind.whole";

/// On the function that stands for a `Check` or a `Print`: the pieces of its text.
const TEXT: &str = "mind.text";
/// On the function that stands for a `Check`: its error code.
const CODE: &str = "mind.code";
