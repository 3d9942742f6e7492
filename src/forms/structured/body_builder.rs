//! Builds the body of a nest, with equal nodes merged and constants folded.

use super::{Body, Folded, Index, Node, NodeId, Operand, ScalarOp, fold};
use crate::ir::{DType, Scalar};
use crate::numerics::{Arithmetic, MathFn, Prim};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct BodyBuilder {
    pub body: Body,
    known: FxHashMap<Node, NodeId>,
}

impl BodyBuilder {
    pub fn node(&mut self, node: Node, dtype: DType) -> NodeId {
        if let Node::Apply(ScalarOp::Prim(prim), args) = &node {
            if *prim == Prim::Convert(self.body.dtype(args[0])) {
                return args[0];
            }
            let known: Vec<_> = args.iter().map(|&arg| self.body.constant(arg)).collect();
            match fold(*prim, &known) {
                Some(Folded::Operand(index)) => return args[index],
                Some(Folded::Const(value)) => return self.constant(value),
                None => {}
            }
        }
        *self.known.entry(node).or_insert_with_key(|node| self.body.push(node.clone(), dtype))
    }

    pub fn axis(&mut self, axis: usize) -> NodeId {
        self.node(Node::Axis(axis), DType::I64)
    }

    /// An `i64` from outside the nest.
    pub fn outer(&mut self, operand: impl Into<Operand>) -> NodeId {
        self.node(Node::Outer(operand.into()), DType::I64)
    }

    pub fn position(&mut self, index: Index) -> NodeId {
        match index {
            Index::Whole(axis) => self.axis(axis),
            Index::At(node) => node,
        }
    }

    pub fn zero(&mut self) -> Index {
        Index::At(self.outer(0))
    }
}

impl Arithmetic for BodyBuilder {
    type Value = NodeId;

    fn dtype(&self, value: NodeId) -> DType {
        self.body.dtype(value)
    }

    fn constant(&mut self, value: Scalar) -> NodeId {
        self.node(Node::Outer(Operand::Const(value)), value.dtype)
    }

    fn prim(&mut self, prim: Prim, args: &[NodeId]) -> NodeId {
        let dtype = prim.result_dtype(self.dtype(args[args.len() - 1]));
        self.node(Node::Apply(ScalarOp::Prim(prim), args.to_vec()), dtype)
    }

    fn function(&mut self, function: MathFn, args: &[NodeId]) -> NodeId {
        self.node(Node::Apply(ScalarOp::Math(function), args.to_vec()), self.dtype(args[0]))
    }
}
