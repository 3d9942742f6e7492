//! The discardable attributes that hold what only mindc needs.

use crate::forms::structured::{Order, Printing};
use crate::mlir::ffi;
use crate::mlir::ops::{self, Op};

/// On a nest that reduces: one of [`ORDERS`], or [`CONTRACTION`].
pub const ORDER: &str = "mind.order";
pub const ORDERS: [(Order, &str); 2] = [(Order::AlongRow, ALONG_ROW), (Order::AcrossRows, ACROSS_ROWS)];
pub const ALONG_ROW: &str = "along_row";
pub const ACROSS_ROWS: &str = "across_rows";
pub const CONTRACTION: &str = "contraction";

/// On a `tensor.extract` in a nest: the tensor's axes that are exactly as long as the nest's that index them.
pub const WHOLE: &str = "mind.whole";

/// On the function that stands for a `Check` or a `Print`: the pieces of its text.
pub const TEXT: &str = "mind.text";
/// On the function that stands for a `Print` of no whole line: the name of its `Printing`.
pub const PRINTING: &str = "mind.printing";
/// On the function that stands for a `Check`: its error code.
pub const CODE: &str = "mind.code";

/// On the declaration that stands for a scan or a sort, which linalg lacks: the name of an `Along`, and its axis.
pub const ALONG: &str = "mind.along";
pub const AXIS: &str = "mind.axis";
/// On the declaration that stands for an op with a kernel of its own: its name, and the GGUF type of its blocks.
pub const WHOLE_OP: &str = "mind.op";
pub const FORMAT: &str = "mind.format";

/// `None` if the attribute names no form.
pub fn printing(function: Op) -> Option<Printing> {
    ops::attribute(function, PRINTING).map_or(Some(Printing::Line), |name| Printing::from_name(ffi::text(name)?))
}
