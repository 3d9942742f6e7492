//! Nests and steps that compute only a part of what they did.

use super::{Action, Nest};
use crate::forms::structured::{BodyBuilder, Index, Integers, Kind, Node, NodeId, Operand};
use crate::ir::Value;

/// So many positions of one axis, from `start` on.
#[derive(Clone, Copy)]
pub struct Part {
    pub axis: usize,
    pub start: Operand,
    pub count: Operand,
    /// Whether the count is known to be 0 or 1.
    pub is_single: bool,
}

impl Nest {
    /// The axis whose position an index is.
    pub fn plain_axis(&self, index: Index) -> Option<usize> {
        match index {
            Index::Whole(axis) => Some(axis),
            Index::At(node) if let &Node::Axis(axis) = self.body.node(node) => Some(axis),
            Index::At(_) => None,
        }
    }

    /// The same nest with other indices. `moved` gets each with the tensor and the axis that it is for, and each
    /// position that the body itself uses without them.
    pub fn reindexed(&self, moved: impl Fn(&mut BodyBuilder, Index, Option<(Value, usize)>) -> Index) -> Nest {
        let (mut builder, mut new) = (BodyBuilder::default(), Vec::<NodeId>::new());
        for (node, dtype) in &self.body.nodes {
            let copy = match node {
                &Node::Axis(axis) => {
                    let index = moved(&mut builder, Index::Whole(axis), None);
                    builder.position(index)
                }
                Node::Outer(_) => builder.node(node.clone(), *dtype),
                Node::Apply(op, args) => {
                    builder.node(Node::Apply(*op, args.iter().map(|arg| new[arg.index()]).collect()), *dtype)
                }
                Node::Load(tensor, indices) => {
                    let index = |(axis, &index): (usize, &Index)| {
                        let load = Some((*tensor, axis));
                        match (index, self.plain_axis(index)) {
                            (Index::Whole(_), _) => moved(&mut builder, index, load),
                            (Index::At(node), None) => moved(&mut builder, Index::At(new[node.index()]), load),
                            (Index::At(_), Some(own)) => {
                                let index = moved(&mut builder, Index::Whole(own), load);
                                Index::At(builder.position(index))
                            }
                        }
                    };
                    let indices = indices.iter().enumerate().map(index).collect();
                    builder.node(Node::Load(*tensor, indices), *dtype)
                }
            };
            new.push(copy);
        }
        let at = |id: NodeId| new[id.index()];
        let kind = match self.kind {
            Kind::Map(value) => Kind::Map(at(value)),
            Kind::Reduce(reduction, order, value) => Kind::Reduce(reduction, order, at(value)),
            Kind::Contract(a, b) => Kind::Contract(at(a), at(b)),
        };
        let (extents, more) = (self.extents.clone(), self.more.iter().map(|pair| pair.map(at)).collect());
        Nest { extents, rank: self.rank, body: builder.body, kind, place: at(self.place), more }.rebuilt(None)
    }

    fn restricted(&self, part: Part, is_cut: &impl Fn(Value) -> bool) -> Nest {
        let mut nest = self.reindexed(|body, index, load| {
            if index != Index::Whole(part.axis) || load.is_some_and(|(tensor, _)| is_cut(tensor)) {
                return index;
            }
            let (position, start) = (body.axis(part.axis), body.outer(part.start));
            Index::At(if part.is_single { start } else { body.plus(position, start) })
        });
        nest.extents[part.axis] = part.count;
        nest.rebuilt(None)
    }
}

impl Action {
    /// Its own tensors then hold only that part, and so must those that `is_cut` picks.
    pub fn restrict(&mut self, part: Part, is_cut: impl Fn(Value) -> bool) {
        let own = Vec::from_iter(self.nests().into_iter().map(Nest::target));
        let b_values = if let Action::Product(product) = self { product.nest.b_values() } else { Vec::new() };
        for nest in self.nests_mut() {
            *nest = nest.restricted(part, &|tensor| own.contains(&tensor) || is_cut(tensor));
        }
        if let Action::Product(product) = self {
            product.is_b_constant &= product.nest.b_values().iter().all(|value| b_values.contains(value));
        }
    }
}
