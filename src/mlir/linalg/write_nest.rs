//! Writes a loop nest as `linalg.generic`, or as the named op that it is.

use super::affine::Linear;
use super::attributes::{CONTRACTION, ORDER, ORDERS, WHOLE};
use super::scalars;
use super::writer::{Writer, from_index, to_index};
use crate::forms::structured::{Generic, Index, Kind, Node, NodeId, Operand, ScalarOp};
use crate::ir::{self, DType, Extent, Reduction};
use crate::mlir::ffi;
use crate::mlir::ops::{Cursor, List, NewOp, Value};
use crate::mlir::signs;
use crate::mlir::types::tensor_of;
use crate::numerics::{self, Prim};
use melior::ir::attribute::DenseElementsAttribute;
use melior::ir::{AffineMap, Attribute, Region, Type, ValueLike};

/// Products with one reduced axis: the name, the result's rank, and the axes of the two operands.
const PRODUCTS: [(&str, usize, [&[usize]; 2]); 5] = [
    ("linalg.dot", 0, [&[0], &[0]]),
    ("linalg.matvec", 1, [&[0, 1], &[1]]),
    ("linalg.vecmat", 1, [&[1], &[1, 0]]),
    ("linalg.matmul", 2, [&[0, 2], &[2, 1]]),
    ("linalg.batch_matmul", 3, [&[0, 1, 3], &[0, 3, 2]]),
];

/// An operand of `ins`.
struct Input<'c> {
    /// The load that it serves. It has none if it only gives extents.
    node: Option<NodeId>,
    tensor: Value<'c>,
    element: Type<'c>,
    position: Vec<Linear>,
}

impl<'c> Writer<'c, '_, '_> {
    pub fn nest(&mut self, at: Cursor<'c>, generic: &Generic, dtype: DType) -> Value<'c> {
        let (mut inputs, is_needed) = self.inputs(generic);
        inputs.extend(self.extent_input(at, generic, &inputs));
        let mut output = self.empty(at, dtype, &generic.extents[..generic.rank]);
        let element = self.ty(&ir::Type::scalar(dtype));
        if let Some(kind) = reduction(generic) {
            let (region, inside, args) = at.region(&[element; 2]);
            inside.op("linalg.yield", &args[..1]).append();
            let start = self.operand(Operand::Const(numerics::identity(kind, dtype)));
            output = at.op("linalg.fill", &[start, output]).segments(&[1, 1]).regions([region]).value(output.r#type());
            signs::note(&[output], &[dtype]);
        }
        let region = self.nest_body(at, generic, dtype, &inputs, &is_needed);
        let operands = Vec::from_iter(inputs.iter().map(|input| input.tensor).chain([output]));
        let op =
            named_op(at, generic, &inputs, &operands).unwrap_or_else(|| generic_op(at, generic, &inputs, &operands));
        let result = signs::noted(op.segments(&[inputs.len(), 1]).regions([region]).value(output.r#type()), dtype);
        if generic.rank == 0 { at.op("tensor.extract", &[result]).value(element) } else { result }
    }

    /// The loads that a map can express, and by node whether the body has to compute it.
    fn inputs(&mut self, generic: &Generic) -> (Vec<Input<'c>>, Vec<bool>) {
        let (nodes, forms, extents) =
            (&generic.body.nodes, Linear::of_nodes(&generic.body), self.known_extents(generic));
        let mut is_needed = vec![false; nodes.len()];
        match generic.kind {
            Kind::Map(value) | Kind::Reduce(.., value) => is_needed[value.index()] = true,
            Kind::Contract(a, b) => [a, b].iter().for_each(|value| is_needed[value.index()] = true),
        }
        let mut inputs = Vec::new();
        for (index, (node, dtype)) in nodes.iter().enumerate().rev() {
            match node {
                _ if !is_needed[index] => {}
                Node::Apply(_, args) => args.iter().for_each(|arg| is_needed[arg.index()] = true),
                Node::Load(tensor, indices) => {
                    let along = |(index, &size)| map_result(index, size, &forms, &extents);
                    let shape = &self.function.types[tensor.index()].shape;
                    if let Some(position) = indices.iter().zip(shape).map(along).collect() {
                        let (tensor, element) = (self.operand(*tensor), self.ty(&ir::Type::scalar(*dtype)));
                        inputs.push(Input { node: Some(NodeId(index as u32)), tensor, element, position });
                        is_needed[index] = false;
                        continue;
                    }
                    for index in indices {
                        if let Index::At(position) = index {
                            is_needed[position.index()] = true;
                        }
                    }
                }
                Node::Axis(_) | Node::Outer(_) => {}
            }
        }
        inputs.reverse();
        if let Kind::Contract(first, _) = generic.kind {
            inputs.sort_by_key(|input| input.node != Some(first));
        }
        (inputs, is_needed)
    }

    /// The extents that MLIR can tell from the operands' types.
    fn known_extents(&self, generic: &Generic) -> Vec<Extent> {
        let mut extents = Vec::from_iter(generic.extents.iter().map(|extent| extent.as_int()));
        for (node, _) in &generic.body.nodes {
            let Node::Load(tensor, indices) = node else { continue };
            for (index, size) in indices.iter().zip(&self.function.types[tensor.index()].shape) {
                if let Index::Whole(axis) = index {
                    extents[*axis] = extents[*axis].or(*size);
                }
            }
        }
        extents
    }

    /// An empty tensor over the reduced axes, unless the types of the inputs already state their extents.
    fn extent_input(&mut self, at: Cursor<'c>, generic: &Generic, inputs: &[Input]) -> Option<Input<'c>> {
        let mut is_stated = vec![false; generic.extents.len()];
        for input in inputs {
            let Node::Load(tensor, _) = generic.body.node(input.node?) else { continue };
            for (position, size) in input.position.iter().zip(&self.function.types[tensor.index()].shape) {
                if let Some(axis) = position.as_axis() {
                    is_stated[axis] |= size.is_some() && *size == generic.extents[axis].as_int();
                }
            }
        }
        is_stated[generic.rank..].contains(&false).then(|| Input {
            node: None,
            tensor: self.empty(at, DType::F32, &generic.extents[generic.rank..]),
            element: Type::float32(at.context),
            position: (generic.rank..generic.extents.len()).map(Linear::axis).collect(),
        })
    }

    fn nest_body(
        &mut self,
        outer: Cursor<'c>,
        generic: &Generic,
        dtype: DType,
        inputs: &[Input<'c>],
        is_needed: &[bool],
    ) -> Region<'c> {
        let params = inputs.iter().map(|input| input.element).chain([self.ty(&ir::Type::scalar(dtype))]);
        let (region, at, args) = outer.region(&Vec::from_iter(params));
        let mut values = vec![None; is_needed.len()];
        for (node, &arg) in inputs.iter().filter_map(|input| input.node).zip(&args) {
            values[node.index()] = Some(arg);
        }
        for index in (0..is_needed.len()).filter(|&index| is_needed[index]) {
            let id = NodeId(index as u32);
            values[index] = Some(signs::noted(self.node(at, generic, id, &values), generic.body.dtype(id)));
        }
        let value = |node: NodeId| values[node.index()].expect("it is needed");
        let term = match generic.kind {
            Kind::Map(term) | Kind::Reduce(.., term) => value(term),
            Kind::Contract(a, b) => scalars::write(at, ScalarOp::Prim(Prim::Mul), dtype, &[value(a), value(b)]),
        };
        let combine = |kind| scalars::write(at, scalars::combiner(kind, dtype), dtype, &[args[inputs.len()], term]);
        at.op("linalg.yield", &[reduction(generic).map_or(term, combine)]).append();
        region
    }

    fn node(&mut self, at: Cursor<'c>, generic: &Generic, id: NodeId, values: &[Option<Value<'c>>]) -> Value<'c> {
        let value = |node: &NodeId| values[node.index()].expect("it is needed");
        let position = |axis: usize| at.op("linalg.index", &[]).attr("dim", axis as i64).value(Type::index(at.context));
        match generic.body.node(id) {
            Node::Axis(axis) => from_index(at, position(*axis)),
            Node::Outer(operand) => self.operand(*operand),
            Node::Apply(op, args) => scalars::write(
                at,
                *op,
                generic.body.dtype(args[args.len() - 1]),
                &Vec::from_iter(args.iter().map(value)),
            ),
            Node::Load(tensor, indices) => {
                let mut args = vec![self.operand(*tensor)];
                args.extend(indices.iter().map(|index| match index {
                    Index::Whole(axis) => position(*axis),
                    Index::At(node) => to_index(at, value(node)),
                }));
                let whole = (0i64..).zip(indices).filter(|(_, index)| matches!(index, Index::Whole(_)));
                let whole = Vec::from_iter(whole.map(|(axis, _)| axis));
                let op = at.op("tensor.extract", &args).optional(WHOLE, (!whole.is_empty()).then_some(&*whole));
                op.value(self.ty(&ir::Type::scalar(generic.body.dtype(id))))
            }
        }
    }
}

fn reduction(generic: &Generic) -> Option<Reduction> {
    match generic.kind {
        Kind::Map(_) => None,
        Kind::Reduce(kind, ..) => Some(kind),
        Kind::Contract(..) => Some(Reduction::Sum),
    }
}

/// An index into an axis of this size as a result of an indexing map, if linalg takes it to mean the same.
fn map_result(index: &Index, size: Extent, forms: &[Option<Linear>], extents: &[Extent]) -> Option<Linear> {
    let form = match index {
        Index::Whole(axis) => return (size.is_none() || size == extents[*axis]).then(|| Linear::axis(*axis)),
        Index::At(node) => forms[node.index()].clone()?,
    };
    // A bare dimension claims that the extents are equal, and the verifier checks the corners of static nests.
    if let Some(axis) = form.as_axis() {
        return (size.is_some() && size == extents[axis]).then_some(form);
    }
    let last = form.factors.iter().try_fold(form.constant, |last, (&axis, &factor)| {
        let steps = extents[axis].unwrap_or(1) - 1;
        last.checked_add(steps.checked_mul(factor)?).filter(|_| steps >= 0 && factor > 0)
    })?;
    (form.constant >= 0 && size.is_none_or(|size| last < size)).then_some(form)
}

fn generic_op<'c>(at: Cursor<'c>, generic: &Generic, inputs: &[Input], operands: &[Value<'c>]) -> NewOp<'c> {
    let output = Vec::from_iter((0..generic.rank).map(Linear::axis));
    let maps = inputs.iter().map(|input| &input.position).chain([&output]).map(|position| {
        let results = Vec::from_iter(position.iter().map(|form| form.write(at.context)));
        ffi::affine_map_attribute(AffineMap::new(at.context, generic.extents.len(), 0, &results))
    });
    let iterator = |name| Attribute::parse(at.context, name).expect("linalg has this attribute");
    let [parallel, reduced] = ["#linalg.iterator_type<parallel>", "#linalg.iterator_type<reduction>"].map(iterator);
    let iterators = (0..generic.extents.len()).map(|axis| if axis < generic.rank { parallel } else { reduced });
    let order = match generic.kind {
        Kind::Map(_) => None,
        Kind::Reduce(_, order, _) => ORDERS.iter().find(|(known, _)| *known == order).map(|(_, name)| *name),
        Kind::Contract(..) => Some(CONTRACTION),
    };
    let op = at.op("linalg.generic", operands).attr("indexing_maps", List(maps));
    op.attr("iterator_types", List(iterators)).optional(ORDER, order)
}

fn named_op<'c>(at: Cursor<'c>, generic: &Generic, inputs: &[Input], operands: &[Value<'c>]) -> Option<NewOp<'c>> {
    let (Kind::Contract(_, second), [a, b]) = (generic.kind, inputs) else { return None };
    if b.node != Some(second) {
        return None;
    }
    let has_axes =
        |position: &[Linear], axes: &[usize]| position.iter().map(Linear::as_axis).eq(axes.iter().copied().map(Some));
    let is_product = |(_, rank, axes): &&(&str, usize, [&[usize]; 2])| {
        (generic.rank, generic.extents.len()) == (*rank, rank + 1)
            && has_axes(&a.position, axes[0])
            && has_axes(&b.position, axes[1])
    };
    if let Some((name, ..)) = PRODUCTS.iter().find(is_product) {
        return Some(at.op(name, operands));
    }
    let strides = [*a.position.get(1)?.factors.get(&1)?, *a.position.get(2)?.factors.get(&2)?];
    let window = |axis: usize| Linear { factors: [(axis, strides[axis - 1]), (axis + 3, 1)].into(), constant: 0 };
    let is_convolution = (generic.rank, generic.extents.len()) == (4, 7)
        && a.position == [Linear::axis(0), window(1), window(2), Linear::axis(6)]
        && has_axes(&b.position, &[4, 5, 6, 3]);
    let pair = |values: [i64; 2]| {
        Attribute::from(DenseElementsAttribute::i64_values(tensor_of(at.integer_type(64), &[Some(2)]), &values))
    };
    is_convolution.then(|| {
        at.op("linalg.conv_2d_nhwc_hwcf", operands).attr("strides", pair(strides)).attr("dilations", pair([1, 1]))
    })
}
