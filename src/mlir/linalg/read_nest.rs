//! Reads a structured op of linalg, named or generic, from its indexing maps and its body.

use super::affine::Linear;
use super::attributes::{CONTRACTION, ORDER, ORDERS, WHOLE};
use super::reader::{Known, Pending, Read, Reader, Refusal, type_of, unknown_op};
use super::scalars::{self, Decoded};
use crate::forms::structured::{Body, Generic, Index, Kind, Node, NodeId, Op, Operand, ScalarOp};
use crate::ir::{DType, Reduction, Type};
use crate::mlir::ffi;
use crate::mlir::ops::{self, Op as MlirOp, Value as MlirValue};
use crate::numerics::Prim;
use indexmap::IndexSet;
use melior::ir::AffineMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// An operand, with the position in it.
#[derive(Clone)]
struct Access<'c> {
    tensor: MlirValue<'c>,
    position: Vec<Linear>,
}

impl Reader<'_> {
    pub fn nest<'c>(&mut self, op: MlirOp<'c>, args: &[MlirValue<'c>], ty: Type) -> Read<Known> {
        let (maps, block) = ffi::indexing_maps(op).zip(ops::body(op, 0)).ok_or_else(|| unknown_op(op))?;
        let axes =
            axes_of_dimensions(maps[maps.len() - 1]).ok_or("the result's map must list dimensions, each once")?;
        let access = |(&tensor, map): (&MlirValue<'c>, &AffineMap)| {
            let position = (0..map.result_count()).map(|index| Linear::read(map.result(index).ok()?, &axes));
            Some(Access { tensor, position: position.collect::<Option<_>>()? })
        };
        let accesses = args.iter().zip(&maps).map(access).collect::<Option<Vec<_>>>();
        let accesses = accesses.ok_or("the indexing maps must be linear")?;
        let extents = (0..axes.len()).map(|axis| self.axis_extent(&accesses, axis)).collect::<Read<Vec<_>>>()?;
        // It holds the identity of a reduction, which needs only its extents.
        if ffi::op_name(op) == "linalg.fill" {
            return Ok(Known::Pending(Pending { ty, extents, listed: Vec::new() }));
        }

        let (params, mut body) = (ops::arguments(block), Vec::from_iter(ops::ops_in(block)));
        let yielded = ops::operands(body.pop().expect("the op is verified"))[0];
        let order = ops::attribute(op, ORDER).and_then(ffi::text);
        let mut nest = NestReader::new(self, axes, params.iter().map(|&param| ops::identity(param)).zip(accesses));
        let kind = if extents.len() == ty.rank() && order.is_none() {
            nest.read_ops(&body)?;
            Kind::Map(nest.node(yielded)?)
        } else {
            nest.reduction(body, yielded, params[params.len() - 1], order)?
        };
        let body = Body { nodes: nest.nodes.into_iter().collect() };
        let result_extents = extents[..ty.rank()].to_vec();
        let generic = Op::Generic(Generic { extents, rank: ty.rank(), body, kind });
        Ok(Known::Operand(self.emit_sized(generic, &result_extents, &ty).into()))
    }

    /// From the last operand that spans the axis and was made with extents, so that these stay the same operands.
    fn axis_extent(&mut self, accesses: &[Access], axis: usize) -> Read<Operand> {
        let mut spanning = Vec::new();
        for Access { tensor, position } in accesses {
            let Some(own) = position.iter().position(|form| form.as_axis() == Some(axis)) else { continue };
            let is_pending = matches!(self.known(*tensor), Known::Pending(_));
            spanning.push(((is_pending, !is_pending && type_of(*tensor)?.shape[own].is_some()), *tensor, own));
        }
        let (_, tensor, own) = spanning.into_iter().max_by_key(|(rank, ..)| *rank).ok_or("no operand spans a loop")?;
        Ok(self.extent_of(tensor, own))
    }
}

/// The nest's axis for each dimension: first those of the result, in its order, and then the reduced ones.
fn axes_of_dimensions(output: AffineMap) -> Option<Vec<usize>> {
    let mut axes = vec![None; output.dim_count()];
    for axis in 0..output.result_count() {
        let dimension = output.result(axis).ok().filter(|expr| expr.is_dim())?.dim_position();
        axes[dimension].replace(axis).is_none().then_some(())?;
    }
    let mut reduced = output.result_count()..;
    axes.into_iter().map(|axis| axis.or_else(|| reduced.next())).collect()
}

struct NestReader<'n, 'r, 'c> {
    outside: &'n mut Reader<'r>,
    /// By dimension.
    axes: Vec<usize>,
    /// By argument of the body. Each is loaded when it is first used.
    accesses: FxHashMap<usize, Access<'c>>,
    nodes: IndexSet<(Node, DType), FxBuildHasher>,
    values: FxHashMap<usize, NodeId>,
}

impl<'n, 'r, 'c> NestReader<'n, 'r, 'c> {
    fn new(outside: &'n mut Reader<'r>, axes: Vec<usize>, accesses: impl Iterator<Item = (usize, Access<'c>)>) -> Self {
        let (nodes, values) = Default::default();
        NestReader { outside, axes, accesses: accesses.collect(), nodes, values }
    }

    fn push(&mut self, node: Node, dtype: DType) -> NodeId {
        NodeId(self.nodes.insert_full((node, dtype)).0 as u32)
    }

    fn reduction(
        &mut self,
        mut body: Vec<MlirOp<'c>>,
        yielded: MlirValue<'c>,
        accumulator: MlirValue<'c>,
        order: Option<&str>,
    ) -> Read<Kind> {
        let step = last_step(&body, yielded).and_then(|(op, args, dtype)| {
            let kinds = [Reduction::Sum, Reduction::Prod, Reduction::Max, Reduction::Min];
            let kind = kinds.into_iter().find(|&kind| scalars::combiner(kind, dtype) == op)?;
            Some((kind, args[1 - args.iter().position(|&arg| arg == accumulator)?]))
        });
        let (kind, term) =
            step.ok_or("a reduction must end by taking a sum, product, maximum or minimum with its accumulator")?;
        body.pop();

        let factors =
            last_step(&body, term).filter(|(op, ..)| kind == Reduction::Sum && *op == ScalarOp::Prim(Prim::Mul));
        // A named op has no order, and is a contraction.
        if let (None | Some(CONTRACTION), Some((_, [a, b], _))) = (order, factors) {
            self.read_ops(&body[..body.len() - 1])?;
            return Ok(Kind::Contract(self.node(a)?, self.node(b)?));
        }
        let order =
            ORDERS.iter().find(|(_, name)| Some(*name) == order).ok_or(format!("this nest has no `{ORDER}`"))?;
        self.read_ops(&body)?;
        Ok(Kind::Reduce(kind, order.0, self.node(term)?))
    }

    fn read_ops(&mut self, body: &[MlirOp<'c>]) -> Read<()> {
        for &op in body {
            let node = self.op(op);
            let node = self.outside.at_op(op, node).map_err(Refusal::Located)?;
            self.values.insert(ops::identity(ops::results(op)[0]), node);
        }
        Ok(())
    }

    fn op(&mut self, op: MlirOp<'c>) -> Read<NodeId> {
        let (args, results) = (ops::operands(op), ops::results(op));
        let ty = if let [result] = results[..] { type_of(result)? } else { return Err(unknown_op(op)) };
        let node = match ffi::op_name(op) {
            "arith.constant" if ty.rank() == 0 => Node::Outer(self.outside.constant(op, ty.clone())?),
            "linalg.index" => {
                Node::Axis(self.axes[ops::attribute(op, "dim").and_then(ops::integer).unwrap_or(0) as usize])
            }
            "tensor.extract" if args.len() == 1 => return self.node(args[0]),
            "tensor.extract" => {
                let whole = ops::attribute(op, WHOLE).and_then(ops::integers).unwrap_or_default();
                let indices =
                    (0..).zip(&args[1..]).map(|(axis, &position)| self.index(position, whole.contains(&axis)));
                let indices = indices.collect::<Read<_>>()?;
                Node::Load(self.outside.tensor(args[0]), indices)
            }
            _ => match scalars::decode(op).ok_or_else(|| unknown_op(op))? {
                Decoded::Same => return self.node(args[0]),
                Decoded::Apply(op, _) => Node::Apply(op, args.iter().map(|&arg| self.node(arg)).collect::<Read<_>>()?),
            },
        };
        Ok(self.push(node, ty.dtype))
    }

    fn index(&mut self, position: MlirValue<'c>, is_whole: bool) -> Read<Index> {
        let node = self.node(position)?;
        Ok(match self.nodes[node.index()].0 {
            Node::Axis(axis) if is_whole => Index::Whole(axis),
            _ => Index::At(node),
        })
    }

    fn node(&mut self, value: MlirValue<'c>) -> Read<NodeId> {
        if let Some(&node) = self.values.get(&ops::identity(value)) {
            return Ok(node);
        }
        let node = match self.accesses.get(&ops::identity(value)).cloned() {
            None => Node::Outer(self.outside.operand(value)),
            Some(Access { tensor, position }) if position.is_empty() => Node::Outer(self.outside.operand(tensor)),
            Some(Access { tensor, position }) => {
                Node::Load(self.outside.tensor(tensor), position.iter().map(|form| self.position(form)).collect())
            }
        };
        let node = self.push(node, type_of(value)?.dtype);
        self.values.insert(ops::identity(value), node);
        Ok(node)
    }

    fn position(&mut self, form: &Linear) -> Index {
        if let Some(axis) = form.as_axis() {
            return Index::Whole(axis);
        }
        let apply = |nest: &mut Self, prim, a, b| nest.push(Node::Apply(ScalarOp::Prim(prim), vec![a, b]), DType::I64);
        let mut terms = Vec::new();
        for (&axis, &factor) in &form.factors {
            let axis = self.push(Node::Axis(axis), DType::I64);
            let factor = (factor != 1).then(|| self.push(Node::Outer(factor.into()), DType::I64));
            terms.push(factor.map_or(axis, |factor| apply(self, Prim::Mul, axis, factor)));
        }
        if form.constant != 0 || terms.is_empty() {
            terms.push(self.push(Node::Outer(form.constant.into()), DType::I64));
        }
        Index::At(terms[1..].iter().fold(terms[0], |sum, &term| apply(self, Prim::Add, sum, term)))
    }
}

/// The binary operation that gives `value`, if it is the last of `body`.
fn last_step<'c>(body: &[MlirOp<'c>], value: MlirValue<'c>) -> Option<(ScalarOp, [MlirValue<'c>; 2], DType)> {
    let last = *body.last()?;
    let Decoded::Apply(op, dtype) = scalars::decode(last)? else { return None };
    (ops::results(last) == [value]).then_some((op, ops::operands(last).try_into().ok()?, dtype))
}
