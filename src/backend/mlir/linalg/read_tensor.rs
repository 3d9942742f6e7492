//! Reads the ops of `tensor`. A tensor of rank 0 is its element.

use super::read::{Known, Read, Reader, type_of, unknown_op};
use crate::backend::mlir::ffi;
use crate::backend::mlir::ops::{self, DYNAMIC, Op as MlirOp, Value as MlirValue};
use crate::backend::mlir::types::Style;
use crate::ir::{DType, Scalar, Type, Value};
use crate::numerics::Prim;
use crate::structured::{Body, Generic, Kind, Node, Op, Operand, ScalarOp};
use melior::ir::operation::OperationResult;

/// A tensor that is made only where its elements are needed, and anew for each such use. Mostly they never are: it is
/// the `outs` of a nest, or a shape. CSE merges such tensors, and a shared one could not be updated in place.
#[derive(Clone)]
pub(super) struct Pending {
    pub ty: Type,
    pub extents: Vec<Operand>,
    pub elements: Elements,
}

#[derive(Clone, PartialEq)]
pub(super) enum Elements {
    Undefined,
    All(Operand),
    Listed(Vec<Operand>),
}

impl Reader<'_> {
    pub fn realize(&mut self, Pending { ty, extents, elements }: Pending) -> Operand {
        let op = match &elements {
            Elements::Undefined if extents.is_empty() => return Operand::Const(Scalar::int(ty.dtype, 0)),
            Elements::All(value) if extents.is_empty() => return *value,
            Elements::All(value) => {
                let mut body = Body::default();
                let kind = Kind::Map(body.push(Node::Outer(*value), ty.dtype));
                Op::Generic(Generic { extents: extents.clone(), rank: extents.len(), body, kind })
            }
            Elements::Undefined | Elements::Listed(_) => Op::Empty(extents.clone()),
        };
        let mut target = self.emit_sized(op, &extents, &ty);
        let Elements::Listed(elements) = elements else { return target.into() };
        let shape = ty.static_shape().expect("listed elements have a static shape");
        for (mut position, source) in (0i64..).zip(elements) {
            let mut starts = vec![Operand::from(0); shape.len()];
            for (start, extent) in starts.iter_mut().zip(&shape).rev() {
                (*start, position) = ((position % extent).into(), position / extent);
            }
            target = self.emit(Op::Insert { target, source, starts, steps: vec![1.into(); shape.len()] }, ty.clone());
        }
        target.into()
    }

    /// Adds an op whose result is static exactly where its extents are constants, and gives that as a `ty`.
    pub fn emit_sized(&mut self, op: Op, extents: &[Operand], ty: &Type) -> Value {
        let own = Type::new(ty.dtype, Vec::from_iter(extents.iter().map(|extent| extent.as_int())));
        let result = self.emit(op, own.clone());
        if own == *ty { result } else { self.emit(Op::Cast(result), ty.clone()) }
    }

    /// An operand of rank 1 or more.
    pub fn tensor(&mut self, value: MlirValue) -> Value {
        self.operand(value).as_value().expect("only scalars are constant operands")
    }

    pub fn extent_of(&mut self, value: MlirValue, axis: usize) -> Operand {
        match self.known(value) {
            Known::Pending(pending) => pending.extents[axis],
            Known::Operand(_) => {
                let tensor = self.tensor(value);
                self.extent(tensor, axis)
            }
        }
    }

    pub fn tensor_op(&mut self, op: MlirOp, args: &[MlirValue], ty: Type) -> Read<Known> {
        let name = &ffi::op_name(op)["tensor.".len()..];
        let of_scalar = args.first().map(|&first| type_of(first)).transpose()?.is_some_and(|ty| ty.rank() == 0);
        let result = match name {
            "empty" => return self.pending(ty, args, Elements::Undefined),
            "splat" => {
                let value = self.operand(args[0]);
                return self.pending(ty, &args[1..], Elements::All(value));
            }
            "from_elements" | "insert" | "extract" | "cast" if of_scalar && ty.rank() == 0 => {
                return Ok(self.known(args[0]).clone());
            }
            "from_elements" => {
                let elements = self.operands(args);
                return self.pending(ty, &[], Elements::Listed(elements));
            }
            "reshape" | "expand_shape" | "collapse_shape" => return self.reshape(op, args, ty),
            "dim" => {
                let (axis, rank) = (self.operand(args[1]).as_int(), type_of(args[0])?.rank() as i64);
                let axis =
                    axis.filter(|axis| (0..rank).contains(axis)).ok_or("the axis must be a constant in range")?;
                if let Known::Pending(pending) = self.known(args[0]) {
                    return Ok(Known::Operand(pending.extents[axis as usize]));
                }
                Op::Dim(self.tensor(args[0]), axis as usize)
            }
            "extract" => Op::Extract(self.tensor(args[0]), self.operands(&args[1..])),
            "cast" => Op::Cast(self.tensor(args[0])),
            "insert" => {
                let (source, target, starts) = (self.operand(args[0]), self.tensor(args[1]), self.operands(&args[2..]));
                Op::Insert { target, source, steps: vec![1.into(); starts.len()], starts }
            }
            "extract_slice" | "insert_slice" => return self.slice(op, args, ty),
            _ => return Err(unknown_op(op)),
        };
        Ok(Known::Operand(self.emit(result, ty).into()))
    }

    fn pending(&mut self, ty: Type, dynamic: &[MlirValue], elements: Elements) -> Read<Known> {
        let shape = Vec::from_iter(ty.shape.iter().map(|extent| extent.unwrap_or(DYNAMIC)));
        let extents = sizes(self.merge(&shape, dynamic))?;
        Ok(Known::Pending(Pending { ty, extents, elements }))
    }

    /// A list whose dynamic entries are the first of `values`.
    fn merge(&mut self, list: &[i64], values: &[MlirValue]) -> Vec<Operand> {
        let mut values = values.iter();
        let mut next = || self.operand(*values.next().expect("the op is verified"));
        list.iter().map(|&entry| if entry == DYNAMIC { next() } else { entry.into() }).collect()
    }

    fn slice(&mut self, op: MlirOp, args: &[MlirValue], ty: Type) -> Read<Known> {
        if ty.rank() != type_of(args[0])?.rank() || ty.rank() == 0 {
            return Err("a slice must keep its tensor's rank, of 1 or more".into());
        }
        let inserts = ffi::op_name(op) == "tensor.insert_slice";
        let mut rest = &args[1 + usize::from(inserts)..];
        let [(starts, dynamic_starts), (extents, dynamic_extents), (steps, dynamic_steps)] =
            ["static_offsets", "static_sizes", "static_strides"].map(|name| {
                let list = ops::attribute(op, name).and_then(ops::integers).unwrap_or_default();
                let dynamic = rest.split_off(..list.iter().filter(|&&entry| entry == DYNAMIC).count());
                (list, dynamic.unwrap_or_default())
            });
        let (starts, steps) = (self.merge(&starts, dynamic_starts), self.merge(&steps, dynamic_steps));
        if steps.iter().any(|step| step.as_int().is_some_and(|step| step < 1)) {
            return Err("the strides of a slice must be positive".into());
        }
        let source = self.tensor(args[0]);
        let result = if inserts {
            let target = self.tensor(args[1]);
            self.emit(Op::Insert { target, source: source.into(), starts, steps }, ty)
        } else {
            let sizes = sizes(self.merge(&extents, dynamic_extents))?;
            self.emit_sized(Op::Slice { source, starts, sizes: sizes.clone(), steps }, &sizes, &ty)
        };
        Ok(Known::Operand(result.into()))
    }

    fn reshape(&mut self, op: MlirOp, args: &[MlirValue], ty: Type) -> Read<Known> {
        let source_rank = type_of(args[0])?.rank();
        let extents = match ffi::op_name(op) {
            "tensor.reshape" => self.shape(args[1]).ok_or("the shape must be a constant or `tensor.from_elements`")?,
            "tensor.expand_shape" => {
                let shape = ops::attribute(op, "static_output_shape").and_then(ops::integers).unwrap_or_default();
                self.merge(&shape, &args[1..])
            }
            _ => self.collapsed(op, args[0], &ty),
        };
        let extents = sizes(extents)?;
        if source_rank == 0 {
            return Ok(Known::Pending(Pending { ty, extents, elements: Elements::All(self.operand(args[0])) }));
        }
        let source = self.tensor(args[0]);
        let op = if ty.rank() == 0 {
            Op::Extract(source, vec![0.into(); source_rank])
        } else {
            Op::Reshape(source, extents.clone())
        };
        Ok(Known::Operand(self.emit_sized(op, &extents, &ty).into()))
    }

    fn shape(&mut self, shape: MlirValue) -> Option<Vec<Operand>> {
        if let Known::Pending(Pending { elements: Elements::Listed(extents), ty, .. }) = self.known(shape) {
            return (ty.dtype == DType::I64).then(|| extents.clone());
        }
        let constant = OperationResult::try_from(shape).ok()?.owner();
        let constant = self.session.constants.read(Style::Upstream, ops::attribute(constant, "value")?).ok()?;
        Some(constant.elements().map(|extent| extent.as_i64().into()).collect())
    }

    fn collapsed(&mut self, op: MlirOp, source: MlirValue, ty: &Type) -> Vec<Operand> {
        let groups = ops::attribute(op, "reassociation").and_then(ops::items).unwrap_or_default();
        let product = |(group, extent): (_, &Option<i64>)| {
            let axes = ops::items(group).unwrap_or_default().into_iter().filter_map(ops::integer);
            let multiply = |product: Operand, axis: i64| {
                let op = Op::Scalar(ScalarOp::Prim(Prim::Mul), vec![product, self.extent_of(source, axis as usize)]);
                self.emit(op, Type::scalar(DType::I64)).into()
            };
            extent.map_or_else(|| axes.fold(1.into(), multiply), Operand::from)
        };
        groups.into_iter().zip(&ty.shape).map(product).collect()
    }
}

fn sizes(extents: Vec<Operand>) -> Read<Vec<Operand>> {
    let is_negative = |extent: &Operand| extent.as_int().is_some_and(|extent| extent < 0);
    if extents.iter().any(is_negative) { Err("an extent is negative".into()) } else { Ok(extents) }
}
