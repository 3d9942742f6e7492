//! The form that every computation on tensors takes in a plan, and what can be told from its body.

use crate::forms::structured::{Body, BodyBuilder, Generic, Index, Kind, Node, NodeId, Operand, Order, ScalarOp};
use crate::ir::{Compare, DType, Value};
use crate::numerics::{MathFn, Prim};
use std::ops::Range;

/// A set of a nest's axes, one bit each.
pub type Axes = u64;

/// A [`Generic`] that also says where its elements go.
#[derive(Clone, Debug)]
pub struct Nest {
    pub extents: Vec<Operand>,
    pub rank: usize,
    pub body: Body,
    pub kind: Kind,
    /// A `Load` that names the element to store to. It is read only if `kind` reaches it.
    pub place: NodeId,
    /// Further values of an update, each with its own place in the same target.
    pub more: Vec<[NodeId; 2]>,
}

impl Nest {
    pub fn new(generic: Generic, result: Value, dtype: DType) -> Nest {
        let Generic { extents, rank, mut body, kind } = generic;
        let place = body.push(Node::Load(result, (0..rank).map(Index::Whole).collect()), dtype);
        Nest { extents, rank, body, kind, place, more: Vec::new() }.rebuilt(None)
    }

    pub fn dtype(&self) -> DType {
        self.body.dtype(self.place)
    }

    /// The tensor that it stores to.
    pub fn target(&self) -> Value {
        self.load(self.place).expect("a place is a load").0
    }

    pub fn load(&self, node: NodeId) -> Option<(Value, &[Index])> {
        if let Node::Load(tensor, indices) = self.body.node(node) { Some((*tensor, indices)) } else { None }
    }

    pub fn roots(&self) -> Vec<NodeId> {
        self.kind.roots().into_iter().chain(self.more.iter().map(|&[value, _]| value)).collect()
    }

    /// Where each root of a map goes.
    pub fn places(&self) -> Vec<NodeId> {
        [self.place].into_iter().chain(self.more.iter().map(|&[_, place]| place)).collect()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.body.nodes.len() as u32).map(NodeId)
    }

    /// The nodes that `roots` need, in order.
    pub fn reached(&self, roots: &[NodeId], through_indices: bool) -> Vec<NodeId> {
        let mut needed = vec![false; self.body.nodes.len()];
        roots.iter().for_each(|root| needed[root.index()] = true);
        for id in self.ids().rev() {
            if needed[id.index()] && (through_indices || self.load(id).is_none()) {
                self.body.node(id).inputs().iter().for_each(|input| needed[input.index()] = true);
            }
        }
        self.ids().filter(|id| needed[id.index()]).collect()
    }

    /// The loads that it carries out.
    pub fn reads(&self) -> Vec<(NodeId, Value, &[Index])> {
        let reached = self.reached(&self.roots(), true);
        reached.into_iter().filter_map(|id| self.load(id).map(|(tensor, indices)| (id, tensor, indices))).collect()
    }

    /// The scalars and tensors that it names, its target among them.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        let named = self.body.nodes.iter().filter_map(|(node, _)| match node {
            Node::Load(value, _) | Node::Outer(Operand::Value(value)) => Some(*value),
            _ => None,
        });
        named.chain(self.extents.iter().filter_map(|extent| extent.as_value()))
    }

    /// Roughly the vector instructions of one element, loads and addressing aside.
    pub fn arithmetic(&self) -> usize {
        let is_small_power = |exponent| {
            self.body.constant(exponent).is_some_and(|it| it.dtype.is_float() && [2.0, 3.0].contains(&it.as_f64()))
        };
        let cost = |id: NodeId| match self.body.node(id) {
            Node::Apply(ScalarOp::Math(MathFn::Pow), args) if is_small_power(args[1]) => 1,
            Node::Apply(ScalarOp::Math(_), _) => 16,
            Node::Apply(ScalarOp::Prim(Prim::Div | Prim::Rem | Prim::Sqrt), _) => 6,
            Node::Apply(..) => 1,
            _ => 0,
        };
        self.reached(&self.roots(), false).into_iter().map(cost).sum()
    }

    /// The product of the extents from `first_axis` on, if they are known.
    pub fn known_count(&self, first_axis: usize) -> Option<i64> {
        self.extents[first_axis..].iter().try_fold(1i64, |count, extent| Some(count.saturating_mul(extent.as_int()?)))
    }

    /// Those of `axes` that are not known to have extent 1.
    pub fn long_axes(&self, axes: Range<usize>) -> Vec<usize> {
        axes.filter(|&axis| self.extents[axis].as_int() != Some(1)).collect()
    }

    pub fn all_axes(&self) -> Axes {
        self.long_axes(0..self.extents.len()).iter().map(|axis| 1 << axis).sum()
    }

    /// The axis that its vectors lie along.
    pub fn vector_axis(&self) -> Option<usize> {
        self.long_axes(if self.reduces_along_rows() { self.rank..self.extents.len() } else { 0..self.rank }).pop()
    }

    pub fn reduces_along_rows(&self) -> bool {
        matches!(self.kind, Kind::Reduce(_, Order::AlongRow, _))
    }

    /// For each node, the long axes that it depends on.
    pub fn dependence(&self) -> Vec<Axes> {
        let mut found: Vec<Axes> = Vec::with_capacity(self.body.nodes.len());
        for (node, _) in &self.body.nodes {
            found.push(match node {
                &Node::Axis(axis) => self.index_axes(Index::Whole(axis), &found),
                Node::Outer(_) => 0,
                Node::Load(_, indices) => indices.iter().fold(0, |axes, &index| axes | self.index_axes(index, &found)),
                Node::Apply(_, args) => args.iter().fold(0, |axes, arg| axes | found[arg.index()]),
            });
        }
        found
    }

    pub fn index_axes(&self, index: Index, dependence: &[Axes]) -> Axes {
        match index {
            Index::Whole(axis) => Axes::from(self.extents[axis].as_int() != Some(1)) << axis,
            Index::At(node) => dependence[node.index()],
        }
    }

    /// Whether it only rearranges one tensor.
    pub fn is_view(&self) -> bool {
        matches!(self.kind, Kind::Map(value) if self.is_affine_load(value)) && self.reads().len() == 1
    }

    /// The tensor that it copies in order, changing nothing but what kind of NaN an element is.
    pub fn only_cleans_nans(&self) -> Option<Value> {
        let Kind::Map(root) = self.kind else { return None };
        let Node::Apply(ScalarOp::Prim(Prim::Select), args) = self.body.node(root) else { return None };
        let (test, nan, element) = (args[0], args[1], args[2]);
        let (tensor, indices) = self.load(element)?;
        // A 16-bit float is compared as an `f32`.
        let is_element = |&side: &NodeId| {
            side == element
                || *self.body.node(side) == Node::Apply(ScalarOp::Prim(Prim::Convert(DType::F32)), vec![element])
        };
        let is_test = matches!(self.body.node(test), Node::Apply(ScalarOp::Prim(Prim::Compare(Compare::Ne)), sides) if sides.iter().all(is_element));
        let moving =
            indices.iter().filter(|index| !matches!(index, Index::At(at) if self.body.constant(*at).is_some()));
        let is_in_order = moving.copied().eq(self.long_axes(0..self.rank).into_iter().map(Index::Whole));
        (is_test && is_in_order && self.body.constant(nan)?.as_f64().is_nan()).then_some(tensor)
    }

    /// Whether running on past the end of `inner` is the same as taking a step along `outer`, for every address.
    /// `extents_of` gives a tensor's extents.
    pub fn axes_merge<'a>(&self, outer: usize, inner: usize, extents_of: impl Fn(Value) -> &'a [Operand]) -> bool {
        self.body.nodes.iter().all(|(node, _)| match node {
            &Node::Axis(axis) => axis != outer && axis != inner,
            Node::Load(tensor, indices) => {
                let long = indices.iter().zip(extents_of(*tensor)).filter(|(_, extent)| extent.as_int() != Some(1));
                let long: Vec<_> = long.map(|(&index, _)| index).collect();
                let pair = [Index::Whole(outer), Index::Whole(inner)];
                match long.iter().filter(|index| pair.contains(index)).count() {
                    0 => true,
                    count => count == 2 && long.windows(2).any(|window| window == pair),
                }
            }
            _ => true,
        })
    }

    /// The same nest without unused nodes, and with the body of `producer` in place of each load of its result.
    pub fn rebuilt(&self, producer: Option<&Nest>) -> Nest {
        let mut builder = BodyBuilder::default();
        let axes: Vec<_> = (0..self.extents.len()).map(Index::Whole).collect();
        let roots = [self.roots(), self.places()].concat();
        let new = self.copy_into(&mut builder, &roots, &axes, producer);
        let kind = match self.kind {
            Kind::Map(_) => Kind::Map(new[0]),
            Kind::Reduce(reduction, order, _) => Kind::Reduce(reduction, order, new[0]),
            Kind::Contract(..) => Kind::Contract(new[0], new[1]),
        };
        let (values, places) = new.split_at(new.len() - 1 - self.more.len());
        let nest = Nest {
            extents: self.extents.clone(),
            rank: self.rank,
            body: builder.body,
            kind,
            place: places[0],
            more: values[1..].iter().zip(&places[1..]).map(|(&value, &place)| [value, place]).collect(),
        };
        if producer.is_some() { nest.rebuilt(None) } else { nest }
    }

    /// One update that stores this map's elements and those of `later`, which has the same extents, into its own target.
    pub fn joined(&self, later: &Nest) -> Nest {
        let mut builder = BodyBuilder::default();
        let axes: Vec<_> = (0..self.extents.len()).map(Index::Whole).collect();
        let mut later = later.clone();
        for place in later.places() {
            if let Node::Load(target, _) = &mut later.body.nodes[place.index()].0 {
                *target = self.target();
            }
        }
        let stores = [self, &later].map(|nest| {
            let stores = nest.roots().into_iter().zip(nest.places()).flat_map(<[NodeId; 2]>::from);
            nest.copy_into(&mut builder, &Vec::from_iter(stores), &axes, None)
        });
        let stores = stores.concat();
        let (&[value, place], more) = stores.as_chunks().0.split_first().expect("it has a store");
        Nest { body: builder.body, kind: Kind::Map(value), place, more: more.to_vec(), ..later }
    }

    /// Copies what `roots` need, with `axes` for its own axes.
    fn copy_into(
        &self,
        builder: &mut BodyBuilder,
        roots: &[NodeId],
        axes: &[Index],
        producer: Option<&Nest>,
    ) -> Vec<NodeId> {
        let mut new = vec![NodeId(0); self.body.nodes.len()];
        for id in self.reached(roots, true) {
            let (node, dtype) = &self.body.nodes[id.index()];
            new[id.index()] = match node {
                &Node::Axis(axis) if self.extents[axis].as_int() == Some(1) => builder.outer(0),
                &Node::Axis(axis) => builder.position(axes[axis]),
                Node::Outer(_) => builder.node(node.clone(), *dtype),
                Node::Apply(op, args) => {
                    builder.node(Node::Apply(*op, args.iter().map(|arg| new[arg.index()]).collect()), *dtype)
                }
                Node::Load(tensor, indices) => {
                    let moved = |index: &Index| match *index {
                        Index::Whole(axis) if self.extents[axis].as_int() == Some(1) => builder.zero(),
                        Index::Whole(axis) => axes[axis],
                        Index::At(node) => Index::At(new[node.index()]),
                    };
                    let indices: Vec<_> = indices.iter().map(moved).collect();
                    match producer.filter(|producer| producer.target() == *tensor) {
                        Some(producer) => producer.copy_into(builder, &producer.roots(), &indices, None)[0],
                        None => builder.node(Node::Load(*tensor, indices), *dtype),
                    }
                }
            };
        }
        roots.iter().map(|root| new[root.index()]).collect()
    }

    /// Whether each of its loads of `tensor` is at its own position on the first `count` axes.
    pub fn reads_only_at(&self, tensor: Value, extents: &[Operand], count: usize) -> bool {
        self.reads().iter().all(|&(_, read, indices)| read != tensor || self.follows(indices, extents, count))
    }

    /// Whether `indices` picks, on the first `count` axes of a tensor with these extents, the nest's own position.
    pub fn follows(&self, indices: &[Index], extents: &[Operand], count: usize) -> bool {
        count <= indices.len().min(self.rank)
            && (0..count).all(|axis| {
                indices[axis] == Index::Whole(axis)
                    || [extents[axis], self.extents[axis]].iter().all(|extent| extent.as_int() == Some(1))
            })
    }
}
