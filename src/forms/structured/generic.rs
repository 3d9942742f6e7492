//! A loop nest with a scalar body: `linalg.generic` with one result.

use super::{Operand, ScalarOp};
use crate::ir::{DType, Reduction, Scalar, Value};

/// A position in [`Body::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    /// The position on this axis of the nest, which is exactly as long as the tensor's.
    Whole(usize),
    At(NodeId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The position on an axis of the nest.
    Axis(usize),
    /// A scalar from outside the nest.
    Outer(Operand),
    Load(Value, Vec<Index>),
    Apply(ScalarOp, Vec<NodeId>),
}

impl Node {
    /// The nodes that it uses.
    pub fn inputs(&self) -> Vec<NodeId> {
        let computed = |index: &Index| if let Index::At(node) = index { Some(*node) } else { None };
        match self {
            Node::Apply(_, args) => args.clone(),
            Node::Load(_, indices) => indices.iter().filter_map(computed).collect(),
            Node::Axis(_) | Node::Outer(_) => Vec::new(),
        }
    }
}

/// Each node, with its type, comes after those that it uses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Body {
    pub nodes: Vec<(Node, DType)>,
}

impl Body {
    pub fn push(&mut self, node: Node, dtype: DType) -> NodeId {
        self.nodes.push((node, dtype));
        NodeId(self.nodes.len() as u32 - 1)
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()].0
    }

    pub fn dtype(&self, id: NodeId) -> DType {
        self.nodes[id.index()].1
    }

    pub fn constant(&self, id: NodeId) -> Option<Scalar> {
        if let Node::Outer(Operand::Const(value)) = self.node(id) { Some(*value) } else { None }
    }
}

/// The orders of [`crate::numerics::order`], over the flattened reduced axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    AlongRow,
    AcrossRows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// No axis is reduced.
    Map(NodeId),
    /// Never a mean. [`crate::numerics::identity`] and [`crate::numerics::combine`] say what it computes.
    Reduce(Reduction, Order, NodeId),
    /// The sum of products of two loads, whose positions are affine in the axes, in the order of a contraction.
    /// Both may be of bytes, converted to `i32`.
    Contract(NodeId, NodeId),
}

impl Kind {
    /// The nodes that it is given.
    pub fn roots(self) -> Vec<NodeId> {
        match self {
            Kind::Map(value) | Kind::Reduce(.., value) => vec![value],
            Kind::Contract(a, b) => vec![a, b],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Generic {
    /// The result's axes, then the reduced ones.
    pub extents: Vec<Operand>,
    /// The result's rank.
    pub rank: usize,
    pub body: Body,
    pub kind: Kind,
}
