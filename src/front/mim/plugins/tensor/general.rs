//! `dot_general` and `broadcast_in_dim`. They become the IR's own ops as soon as their axes and ranks are known.

use super::{count, not_a_tensor, result_element, tensor, tensor_type};
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::{Built, Def, World};
use crate::ir::Op;

/// An operand's type.
struct Operand {
    ty: Def,
    shape: Vec<Def>,
    element: Def,
}

/// How one of these ops is carried out, for checked lists and types.
pub struct General {
    /// The ops that each operand goes through, with their lists.
    before: Vec<Vec<(&'static str, Vec<Def>)>>,
    /// What the operand, or the product of the two, then goes through.
    after: Vec<(&'static str, Vec<Def>)>,
    shape: Vec<Def>,
    element: Def,
}

impl General {
    /// How many lists the op of this name takes, if it is one of these.
    pub fn list_count(name: &str) -> Option<u64> {
        match name {
            "broadcast_in_dim" => Some(2),
            "dot_general" => Some(4),
            _ => None,
        }
    }

    /// `None` while the lists or the types are not known well enough.
    pub fn new(world: &mut World, lists: &[Def], types: &[Def]) -> Built<Option<General>> {
        let mut operands = Vec::new();
        for &ty in types {
            let Some((shape, element)) = tensor_type(world, ty)? else { return not_a_tensor(world, ty) };
            operands.push(Operand { ty, shape, element });
        }
        let lists = lists.iter().map(|&list| world.naturals(list)).collect::<Built<Option<Vec<_>>>>()?;
        let axes = |list: &Vec<Def>| list.iter().map(|&axis| world.literal_value(axis)).collect::<Option<Vec<_>>>();
        let general = match (lists.as_deref(), &operands[..]) {
            (Some([shape, places]), [x]) => axes(places).map(|places| broadcast(world, shape, &places, x)),
            (Some(lists @ [_, _, _, _]), [a, b]) => {
                lists.iter().map(axes).collect::<Option<Vec<_>>>().map(|axes| product(world, &axes, [a, b]))
            }
            _ => None,
        };
        general.transpose().map_err(|error| super::with_operands(world, error, operands.iter().map(|x| x.ty)))
    }

    pub fn result_type(self, world: &mut World) -> Built {
        tensor(world, self.shape, self.element)
    }

    pub fn expand(self, world: &mut World, operands: &[Def]) -> Built {
        let prepare = |(&operand, ops): (&Def, Vec<_>)| apply_each(world, operand, ops);
        let value = match operands.iter().zip(self.before).map(prepare).collect::<Built<Vec<_>>>()?[..] {
            [a, b] => {
                let (types, pair) = (world.tuple(vec![world.ty(a), world.ty(b)])?, world.tuple(vec![a, b])?);
                world.apply_annex("%tensor.matmul", &[types, pair])?
            }
            ref only => only[0],
        };
        apply_each(world, value, self.after)
    }
}

/// Leaves out the ops that would change nothing.
fn apply_each(world: &mut World, operand: Def, ops: Vec<(&str, Vec<Def>)>) -> Built {
    ops.into_iter().try_fold(operand, |value, (name, list)| {
        let is_identity = match name {
            "transpose" => (0..).zip(&list).all(|(axis, &from)| world.literal_value(from) == Some(axis)),
            "reshape" => tensor_type(world, world.ty(value))?.is_some_and(|(shape, _)| shape == list),
            _ => list.is_empty(),
        };
        if is_identity {
            return Ok(value);
        }
        let (length, list) = (world.nat(list.len() as u64)?, world.tuple(list)?);
        world.apply_annex(&format!("%tensor.{name}"), &[length, list, world.ty(value), value])
    })
}

fn naturals(world: &mut World, numbers: impl IntoIterator<Item = usize>) -> Built<Vec<Def>> {
    numbers.into_iter().map(|number| world.nat(number as u64)).collect()
}

fn checked_axes(world: &World, name: &str, axes: &[u64], rank: usize) -> Built<Vec<usize>> {
    for (position, &axis) in axes.iter().enumerate() {
        if axis >= rank as u64 {
            return Err(world.error(Code::INVALID_AXIS, format!("{name}: there is no axis {axis} at rank {rank}")));
        }
        if axes[..position].contains(&axis) {
            return Err(world.error(Code::DUPLICATE_AXIS, format!("{name}: axis {axis} is named twice")));
        }
    }
    Ok(axes.iter().map(|&axis| axis as usize).collect())
}

fn mismatch(world: &World, name: &str, [a, b]: [Def; 2]) -> Diagnostic {
    let [a, b] = [a, b].map(|extent| world.show(extent));
    world.error(Code::DIMENSION_MISMATCH, format!("{name}: the extents `{a}` and `{b}` differ"))
}

/// Drops the axes that are stretched, adds the new ones in front, and puts all in their places.
fn broadcast(world: &mut World, shape: &[Def], places: &[u64], x: &Operand) -> Built<General> {
    const NAME: &str = "broadcast_in_dim";
    if places.len() != x.shape.len() {
        let message = format!("{NAME}: it takes a place for each of the operand's {} axes", x.shape.len());
        return Err(world.error(Code::RANK_MISMATCH, message));
    }
    let (mut stretched, mut kept) = (Vec::new(), Vec::new());
    for (axis, place) in checked_axes(world, NAME, places, shape.len())?.into_iter().enumerate() {
        if world.are_equal(x.shape[axis], shape[place]) {
            kept.push(place);
        } else if world.literal_value(x.shape[axis]) == Some(1) {
            stretched.push(axis);
        } else {
            return Err(mismatch(world, NAME, [x.shape[axis], shape[place]]));
        }
    }
    let added: Vec<_> = (0..shape.len()).filter(|place| !kept.contains(place)).collect();
    let (places, mut permutation) = ([&added[..], &kept].concat(), (0..shape.len()).collect::<Vec<_>>());
    permutation.sort_by_key(|&axis| places[axis]);
    let after = vec![
        ("squeeze", naturals(world, stretched)?),
        ("broadcast", added.iter().map(|&place| shape[place]).collect()),
        ("transpose", naturals(world, permutation)?),
    ];
    Ok(General { before: vec![Vec::new()], after, shape: shape.to_vec(), element: x.element })
}

/// `axes` has the contracted axes of each operand, and then the batch axes of each.
fn product(world: &mut World, axes: &[Vec<u64>], operands: [&Operand; 2]) -> Built<General> {
    const NAME: &str = "dot_general";
    if axes[0].len() != axes[1].len() || axes[2].len() != axes[3].len() {
        return Err(world.error(Code::RANK_MISMATCH, format!("{NAME}: the operands' lists differ in length")));
    }
    if !world.are_equal(operands[0].element, operands[1].element) {
        return Err(world.error(Code::DTYPE_MISMATCH, format!("{NAME}: the element types differ")));
    }
    let (mut before, mut shape, mut paired) = (Vec::new(), Vec::new(), Vec::new());
    for (side, operand) in operands.into_iter().enumerate() {
        let named = checked_axes(world, NAME, &[&axes[2 + side][..], &axes[side]].concat(), operand.shape.len())?;
        let free: Vec<_> = (0..operand.shape.len()).filter(|axis| !named.contains(axis)).collect();
        let (batch, contracted) = named.split_at(axes[2].len());
        let extents = |axes: &[usize]| axes.iter().map(|&axis| operand.shape[axis]).collect::<Vec<_>>();
        let [rows, columns] = if side == 0 { [&free, contracted] } else { [contracted, &free] };
        let matrices = [extents(batch), vec![count(world, &extents(rows))?, count(world, &extents(columns))?]];
        let permutation = naturals(world, [batch, rows, columns].concat())?;
        before.push(vec![("transpose", permutation), ("reshape", matrices.concat())]);
        shape.extend(extents(&[if side == 0 { batch } else { &[] }, &free].concat()));
        paired.push(extents(&named));
    }
    if let Some((&a, &b)) = paired[0].iter().zip(&paired[1]).find(|&(&a, &b)| !world.are_equal(a, b)) {
        return Err(mismatch(world, NAME, [a, b]));
    }
    let element = result_element(world, &Op::Matmul, operands[0].element)?;
    Ok(General { before, after: vec![("reshape", shape.clone())], shape, element })
}
