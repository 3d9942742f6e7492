//! `%tensor`: the IR's ops, typed by the IR's own rules.
//!
//! Each extent that is not a literal is a symbol to them. Extents that must agree have to be the same symbol.

mod general;

use super::Call;
use super::math::scalar_dtype;
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::ir::{self, Binary, DType, Op, Padding, Pool, Reduction, Size, Symbol, Unary};
use general::General;
use indexmap::IndexSet;

/// The shape and the element type. A scalar has an empty shape. `None` for what is no tensor, or may not be one.
pub fn tensor_type(world: &mut World, ty: Def) -> Built<Option<(Vec<Def>, Def)>> {
    match world.as_call_of(ty, "%tensor.Tensor") {
        Some(tensor) => Ok(world.list(tensor.arguments[1])?.map(|shape| (shape, tensor.last()))),
        None => Ok(scalar_dtype(world, ty)?.map(|_| (Vec::new(), ty))),
    }
}

pub fn known_extent(world: &World, extent: Def) -> Option<i64> {
    world.literal_value(extent).and_then(|extent| i64::try_from(extent).ok())
}

/// The operands' element type, or one with [room](Op::room_for_bytes).
fn result_element(world: &mut World, op: &Op, element: Def) -> Built {
    match op.room_for_bytes().filter(|_| matches!(scalar_dtype(world, element), Ok(Some(DType::U8)))) {
        Some(wide) => world.nat(if wide == DType::I32 { 1 << 32 } else { 0 }).and_then(|size| world.idx(size)),
        None => Ok(element),
    }
}

/// An op by its name, with the list of naturals that it takes first.
pub struct TensorOp<'a> {
    pub name: &'a str,
    pub list: Vec<Def>,
}

impl TensorOp<'_> {
    /// The op of a call, with its operands.
    pub fn of<'a>(world: &mut World, call: &'a Call) -> Built<Option<(TensorOp<'a>, Vec<Def>)>> {
        let (name, count) = (call.axiom.word(), call.arguments.len());
        let operands = if takes_pair(name) { world.both(call.last())?.to_vec() } else { vec![call.last()] };
        let list = if count >= 3 { world.list(call.arguments[count - 3])? } else { Some(Vec::new()) };
        Ok(list.map(|list| (TensorOp { name, list }, operands)))
    }

    /// `None` while the list is not known well enough.
    pub fn op(&self, world: &World) -> Option<Op> {
        let literals = || {
            self.list.iter().map(|&number| i64::try_from(world.literal_value(number)?).ok()).collect::<Option<Vec<_>>>()
        };
        let axes = || Some(literals()?.into_iter().map(|axis| axis as usize).collect::<Vec<_>>());
        let padding = |same: i64| if same == 0 { Padding::VALID } else { Padding::Same };
        let pool = || literals().map(|n| Pool { window: [n[0], n[1]], strides: [n[2], n[3]], padding: padding(n[4]) });
        Some(match self.name {
            "matmul" => Op::Matmul,
            "dot" => Op::Dot,
            "softmax" => Op::Softmax { axis: axes()?[0] },
            "log_softmax" => Op::LogSoftmax { axis: axes()?[0] },
            "transpose" => Op::Transpose { permutation: axes()? },
            "squeeze" => Op::Squeeze { axes: axes()? },
            "unsqueeze" => Op::Unsqueeze { axes: axes()? },
            "reshape" => Op::Reshape { shape: self.list.iter().map(|&size| known_extent(world, size)).collect() },
            "broadcast" => Op::Broadcast {
                axes: (0..self.list.len()).collect(),
                sizes: self.list.iter().map(|&size| known_extent(world, size)).collect(),
            },
            "conv2d" => literals().map(|n| Op::Conv2d { strides: [n[0], n[1]], padding: padding(n[2]) })?,
            "maxpool2d" => Op::MaxPool { pool: pool()? },
            "avgpool2d" => Op::AvgPool { pool: pool()? },
            name => match Reduction::from_name(name) {
                Some(kind) => Op::Reduce { kind, axes: axes()?, keepdims: false },
                None => Unary::from_name(name).map(Op::Unary).or(Binary::from_name(name).map(Op::Binary))?,
            },
        })
    }

    /// `None` while the types are not known well enough.
    fn result_type(&self, world: &mut World, operands: &[Def]) -> Built<Option<Def>> {
        let (mut symbols, mut types, mut tensors) = (IndexSet::new(), Vec::new(), Vec::new());
        let mut sizes = |world: &World, extents: &[Def]| -> Vec<Size> {
            let mut symbol =
                |extent| Symbol { age: 0, id: symbols.insert_full(extent).0, name: "?".into(), is_extent: true };
            extents
                .iter()
                .map(|&extent| known_extent(world, extent).map_or_else(|| symbol(extent).into(), Size::Const))
                .collect()
        };
        for &operand in operands {
            let Some((shape, element)) = tensor_type(world, operand)? else { return not_a_tensor(world, operand) };
            let Some(dtype) = scalar_dtype(world, element)? else { return not_a_tensor(world, element) };
            types.push((dtype, sizes(world, &shape)));
            tensors.push((shape, element));
        }
        let Some(op) = self.op(world) else { return Ok(None) };
        let extents = sizes(world, &self.list);
        let fail = |world: &World, code, message: String| {
            with_operands(world, world.error(code, message), operands.iter().copied())
        };
        let shape = if let Op::Reshape { .. } = op {
            if count(world, &tensors[0].0)? != count(world, &self.list)? {
                let message = "reshape: the new shape has another number of elements";
                return Err(fail(world, Code::ELEMENT_COUNT, message.into()));
            }
            Some(self.list.clone())
        } else {
            let types: Vec<_> = types.iter().map(|(dtype, shape)| (*dtype, &shape[..])).collect();
            let result = ir::infer_sizes(&op, &types, &extents)
                .map_err(|error| fail(world, error.code.unwrap_or(Code::TYPE_MISMATCH), error.message))?;
            if let Some(unmet) = result.requirements.first() {
                return Err(fail(world, unmet.code, format!("{}: {}", op.name(), unmet.why)));
            }
            let is_windowed = matches!(op, Op::Conv2d { .. } | Op::MaxPool { .. } | Op::AvgPool { .. });
            let back = |(axis, size): (usize, &Option<Size>)| match result.ty.shape[axis] {
                Some(extent) => Some(world.nat(extent as u64)),
                // A type's arithmetic is that of `Nat`, which has a normal form of its own.
                None if is_windowed && matches!(axis, 1 | 2) => Some(self.positions(world, &tensors, axis - 1)),
                None => Some(Ok(symbols[size.as_ref()?.as_symbol()?.id])),
            };
            result.shape.iter().enumerate().map(back).collect::<Option<Built<Vec<_>>>>().transpose()?
        };
        let element = result_element(world, &op, tensors[0].1)?;
        shape.map(|shape| tensor(world, shape, element)).transpose()
    }

    /// The positions of a convolution's or a pool's window along the height or the width.
    fn positions(&self, world: &mut World, tensors: &[(Vec<Def>, Def)], side: usize) -> Built {
        let (stride, same) = (self.list[self.list.len() - 3 + side], self.list[self.list.len() - 1]);
        let window = match tensors.get(1) {
            _ if world.literal_value(same) != Some(0) => world.nat(1)?,
            Some((filter, _)) => filter[side],
            None => self.list[side],
        };
        let reach = natural(world, "add", tensors[0].0[1 + side], stride)?;
        let reach = natural(world, "sub", reach, window)?;
        natural(world, "div", reach, stride)
    }
}

fn natural(world: &mut World, operation: &str, a: Def, b: Def) -> Built {
    world.tuple(vec![a, b]).and_then(|pair| world.apply_annex(&format!("%core.nat.{operation}"), &[pair]))
}

fn with_operands(world: &World, error: Diagnostic, types: impl Iterator<Item = Def>) -> Diagnostic {
    let described: Vec<_> = types.map(|ty| format!("`{}`", world.show(ty))).collect();
    error.note(format!("the operands are {}", described.join(" and ")))
}

fn takes_pair(name: &str) -> bool {
    matches!(name, "matmul" | "dot" | "dot_general" | "conv2d") || Binary::from_name(name).is_some()
}

/// A type with free variables may still become a tensor.
fn not_a_tensor<T>(world: &World, ty: Def) -> Built<Option<T>> {
    if world.is_closed(ty) {
        Err(world.error(Code::TYPE_MISMATCH, format!("`{}` is no tensor or number of the IR", world.show(ty))))
    } else {
        Ok(None)
    }
}

fn tensor(world: &mut World, shape: Vec<Def>, element: Def) -> Built {
    let (rank, shape) = (world.nat(shape.len() as u64)?, world.tuple(shape)?);
    world.apply_annex("%tensor.Tensor", &[rank, shape, element])
}

fn count(world: &mut World, shape: &[Def]) -> Built {
    let one = world.nat(1)?;
    shape.iter().try_fold(one, |count, &extent| natural(world, "mul", count, extent))
}

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let (name, last) = (call.axiom.word(), call.last());
    match &*call.axiom.tag {
        "%tensor.Tensor" => Ok((world.literal_value(call.arguments[0]) == Some(0)).then_some(last)),
        "%tensor.count" => world.list(last)?.map(|shape| count(world, &shape)).transpose(),
        "%tensor.Result" => {
            let operands = match (takes_pair(name), world.kind(last), world.operands(last)) {
                (true, Kind::Sigma, &[a, b]) => vec![a, b],
                (true, Kind::Array, &[_, both]) => vec![both; 2],
                _ => vec![last],
            };
            if let Some(count) = General::list_count(name) {
                let attributes = call.arguments[1];
                let has_lists = world.literal_arity(world.ty(attributes)) == Some(count);
                let lists = if has_lists { world.projections(attributes, count)? } else { Vec::new() };
                return General::new(world, &lists, &operands)?.map(|op| op.result_type(world)).transpose();
            }
            let length = match name {
                "maxpool2d" | "avgpool2d" => Some(5),
                "conv2d" => Some(3),
                _ => None,
            };
            let list =
                world.naturals(call.arguments[1])?.filter(|list| length.is_none_or(|length| list.len() == length));
            list.map_or(Ok(None), |list| TensorOp { name, list }.result_type(world, &operands))
        }
        "%tensor.elements" => Ok(world.as_call_of(last, "%tensor.from").map(|from| from.last())),
        "%tensor.from" | "%tensor.randn" => Ok(None),
        "%tensor.broadcast_in_dim" => expand(world, &[call.arguments[1], call.arguments[3]], &[last]),
        "%tensor.dot_general" => {
            let operands = world.both(last)?;
            expand(world, &[1, 2, 4, 5].map(|nth| call.arguments[nth]), &operands)
        }
        _ => {
            let Some((op, operands)) = TensorOp::of(world, call)? else { return Ok(None) };
            let types: Vec<_> = operands.iter().map(|&operand| world.ty(operand)).collect();
            match op.result_type(world, &types)? {
                Some(ty) if !world.are_equal(ty, call.ty) => Err(world.error(
                    Code::TYPE_MISMATCH,
                    format!("{name}: the second operand must have the first one's type, or be a scalar"),
                )),
                _ => Ok(None),
            }
        }
    }
}

fn expand(world: &mut World, lists: &[Def], operands: &[Def]) -> Built<Option<Def>> {
    let types: Vec<_> = operands.iter().map(|&operand| world.ty(operand)).collect();
    General::new(world, lists, &types)?.map(|op| op.expand(world, operands)).transpose()
}
