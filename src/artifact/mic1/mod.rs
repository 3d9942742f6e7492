//! mic@1: a module as lines of symbols, types, nodes and outputs. `docs/formats.md` specifies it.

mod lines;
mod read;
mod write;

pub use lines::{Lines, Node, WrittenType};
pub use read::read;
pub use write::write;

use crate::ir::Op;

/// The names that RFC 0001 has for our ops and attributes. An attribute with an empty one goes without.
const SPELLINGS: [(&str, &str); 8] = [
    ("unsqueeze", "expand"),
    ("axis", "ax"),
    ("keepdims", "kd"),
    ("padding", "p"),
    ("strides", "s"),
    ("axes", ""),
    ("permutation", ""),
    ("shape", ""),
];

fn to_rfc(name: &str) -> &str {
    SPELLINGS.iter().find(|(ours, _)| *ours == name).map_or(name, |(_, theirs)| theirs)
}

fn from_rfc(name: &str) -> &str {
    SPELLINGS.iter().find(|(_, theirs)| *theirs == name).map_or(name, |(ours, _)| ours)
}

/// The attribute of an op that goes without a name.
fn unnamed_attribute(op: &str) -> &'static str {
    ["permutation", "shape"].into_iter().find(|attribute| Op::row_has(op, attribute)).unwrap_or("axes")
}
