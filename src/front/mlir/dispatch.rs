//! Hands each op to the file for its dialect.

use super::field::{Field, Raised};
use super::raiser::Raiser;
use super::types::refuse;
use crate::mlir::ffi;
use crate::mlir::ops::Op;

/// The ops of `index`, with their names in `arith`.
const INDEX_OPS: [(&str, &str); 14] = [
    ("constant", "constant"),
    ("add", "addi"),
    ("sub", "subi"),
    ("mul", "muli"),
    ("divs", "divsi"),
    ("divu", "divui"),
    ("rems", "remsi"),
    ("remu", "remui"),
    ("maxs", "maxsi"),
    ("maxu", "maxui"),
    ("mins", "minsi"),
    ("minu", "minui"),
    ("casts", "index_cast"),
    ("castu", "index_castui"),
];

pub fn raise_op<'e, 'c>(raiser: &mut Raiser<'e, 'c>, op: Op<'c>, args: &[Field<'e>]) -> Raised<Vec<Field<'e>>> {
    let (dialect, name) = ffi::op_name(op).split_once('.').unwrap_or_default();
    let is_scalar = matches!(name, "extract" | "dim" | "index");
    match dialect {
        "tensor" | "linalg" | "iree_linalg_ext" if raiser.scope.is_some() && !is_scalar => {
            refuse("a body that computes one element cannot make tensors")
        }
        "arith" | "math" | "builtin" => raiser.arithmetic(op, name, args),
        "index" => {
            raiser.arithmetic(op, INDEX_OPS.iter().find(|(own, _)| *own == name).map_or("", |names| names.1), args)
        }
        "affine" => Ok(vec![raiser.affine_op(op, name, args)?]),
        "tensor" => Ok(vec![raiser.tensor_op(op, name, args)?]),
        "linalg" => raiser.linalg_op(op, name, args),
        "iree_linalg_ext" => raiser.extension(op, name, args),
        "util" if name == "optimization_barrier" => Ok(args.to_vec()),
        _ => raiser.control(op, args),
    }
}
