//! Products of bytes: contractions in `i32` whose operands are both widened from 8 bits.

use super::nest::Nest;
use crate::forms::structured::{Body, Kind, Node, NodeId, ScalarOp};
use crate::ir::DType;
use crate::numerics::Prim;

/// The loads of the two operands, if this is a product of bytes.
pub fn byte_factors(body: &Body, kind: Kind) -> Option<[NodeId; 2]> {
    let Kind::Contract(a, b) = kind else { return None };
    let load = |root: NodeId| {
        let Node::Apply(ScalarOp::Prim(Prim::Convert(DType::I32)), args) = body.node(root) else { return None };
        Some(args[0]).filter(|&load| body.dtype(load).is_byte() && matches!(body.node(load), Node::Load(..)))
    };
    Some([load(a)?, load(b)?])
}

impl Nest {
    /// Each load is affine, but for that of a `B` that lies in panels.
    pub fn byte_factors(&self) -> Option<[NodeId; 2]> {
        byte_factors(&self.body, self.kind)
    }
}
