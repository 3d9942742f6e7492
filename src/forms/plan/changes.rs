//! How the values and the addresses of a nest change along its axes.

use super::nest::{Axes, Nest};
use super::shapes::Shapes;
use crate::forms::structured::{Index, Node, NodeId, ScalarOp};
use crate::ir::{DType, Panels};
use crate::numerics::Prim;

/// How a node changes along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Uniform,
    /// By the same amount at each step.
    Linear,
    Arbitrary,
}

impl Nest {
    /// For each node, how it changes when the given axes do.
    pub fn changes(&self, axes: Axes) -> Vec<Change> {
        self.changes_if(axes, false)
    }

    /// Likewise, as long as the position stays among the columns of one panel. Its quotient by a multiple of their
    /// number does not change there, and its remainder keeps pace with it.
    pub fn changes_in_panel(&self, axis: usize) -> Vec<Change> {
        self.changes_if(1 << axis, true)
    }

    fn changes_if(&self, axes: Axes, is_in_panel: bool) -> Vec<Change> {
        let (axes, mut found) = (axes & self.all_axes(), Vec::with_capacity(self.body.nodes.len()));
        for (node, dtype) in &self.body.nodes {
            let of = |index: Index| change_of(index, axes, &found);
            let change = match node {
                &Node::Axis(axis) => of(Index::Whole(axis)),
                Node::Outer(_) => Change::Uniform,
                Node::Load(_, indices) if indices.iter().all(|&index| of(index) == Change::Uniform) => Change::Uniform,
                Node::Apply(_, args) if args.iter().all(|&arg| of(Index::At(arg)) == Change::Uniform) => {
                    Change::Uniform
                }
                Node::Apply(ScalarOp::Prim(prim), args) if *dtype == DType::I64 && args.len() == 2 => {
                    let (a, b) = (of(Index::At(args[0])), of(Index::At(args[1])));
                    let is_linear =
                        matches!(prim, Prim::Add | Prim::Sub) || (*prim == Prim::Mul && a.min(b) == Change::Uniform);
                    if is_in_panel && matches!(prim, Prim::Div | Prim::Rem) && self.cuts_between_panels(args) {
                        if *prim == Prim::Div { Change::Uniform } else { Change::Linear }
                    } else if is_linear {
                        a.max(b)
                    } else {
                        Change::Arbitrary
                    }
                }
                Node::Load(..) | Node::Apply(..) => Change::Arbitrary,
            };
            found.push(change);
        }
        found
    }

    /// Of the operands of a division.
    fn cuts_between_panels(&self, args: &[NodeId]) -> bool {
        let divisor = self.body.constant(args[1]).map_or(0, |divisor| divisor.as_i64());
        divisor > 0 && divisor % Panels::WIDTH as i64 == 0 && self.is_position(args[0])
    }

    /// Whether a node is the position on an axis, or that within a block of whole panels.
    fn is_position(&self, node: NodeId) -> bool {
        let node = self.body.node(node);
        matches!(node, Node::Axis(_))
            || matches!(node, Node::Apply(ScalarOp::Prim(Prim::Rem), args) if self.cuts_between_panels(args))
    }

    /// Whether `node` is a load whose address is affine in the axes.
    pub fn is_affine_load(&self, node: NodeId) -> bool {
        let changes = self.changes(Axes::MAX);
        self.load(node).is_some()
            && self.body.node(node).inputs().iter().all(|index| changes[index.index()] <= Change::Linear)
    }

    /// Whether a load reads a tensor of [`Panels`], whose columns lie along `axis`.
    pub fn is_panel_load(&self, load: NodeId, axis: usize, shapes: &Shapes) -> bool {
        let Some((tensor, &[Index::At(panel), ref others @ .., Index::At(lane)])) = self.load(load) else {
            return false;
        };
        let (width, changes) = (Panels::WIDTH as i64, self.changes(1 << axis));
        let is = |node: NodeId, prim: Prim| {
            matches!(self.body.node(node), Node::Apply(op, args) if *op == ScalarOp::Prim(prim)
                && *self.body.node(args[0]) == Node::Axis(axis)
                && self.body.constant(args[1]) == Some(width.into()))
        };
        is(panel, Prim::Div)
            && is(lane, Prim::Rem)
            && shapes.extents(tensor).last() == Some(&width.into())
            && others.iter().all(|&index| change_of(index, 1 << axis, &changes) == Change::Uniform)
    }

    /// Whether each load is of adjacent elements along `axis`, or of one and the same, within each panel.
    pub fn runs_along(&self, axis: usize, shapes: &Shapes) -> bool {
        let changes = self.changes_in_panel(axis);
        self.reads().into_iter().all(|(_, tensor, indices)| {
            let long = indices.iter().zip(shapes.extents(tensor)).filter(|(_, extent)| extent.as_int() != Some(1));
            let mut moving =
                long.map(|(&index, _)| index).skip_while(|&it| change_of(it, 1 << axis, &changes) == Change::Uniform);
            let steps_by_one = |index| if let Index::At(node) = index { self.is_position(node) } else { true };
            moving.next().is_none_or(steps_by_one) && moving.next().is_none()
        })
    }
}

fn change_of(index: Index, axes: Axes, changes: &[Change]) -> Change {
    match index {
        Index::Whole(axis) if axes & 1 << axis != 0 => Change::Linear,
        Index::Whole(_) => Change::Uniform,
        Index::At(node) => changes[node.index()],
    }
}
