//! Stores the constants that only products of bytes read, as their `B`, in [`Panels`] whose rows go four by four.

use super::panels::{Place, panels_along, place};
use crate::forms::plan::{Action, Block, Nest, Plan, Shapes, Step};
use crate::forms::structured::{BodyBuilder, Generic, Index, Integers, Kind, Node, Op};
use crate::ir::{Panelled, Panels, Tensor, Value};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// Filling up the last panel may double a constant, and add this much.
const SPARE_BYTES: usize = 4096;

/// By constant: the panels that all its readers want, if they agree.
type Wishes = IndexMap<Place, (Tensor, Option<Panels>)>;

pub fn store_in_quads(plans: &mut [Plan]) -> Vec<Panelled> {
    let mut wishes = Wishes::new();
    plans.iter().for_each(|plan| collect(&plan.body, &mut FxHashMap::default(), &mut wishes));
    let arrange =
        |(place, (tensor, panels)): (Place, (Tensor, Option<Panels>))| Some((place, panels?.arrange(tensor.bytes())));
    let arranged: IndexMap<_, _> = wishes.into_iter().filter_map(arrange).collect();
    for Plan { body, shapes, .. } in plans {
        rewrite(body, shapes, &arranged, &mut FxHashMap::default());
    }
    arranged.into_values().collect()
}

fn collect(block: &Block, constants: &mut FxHashMap<Value, Tensor>, wishes: &mut Wishes) {
    let note = |tensor: &Tensor, wish: Option<Panels>, wishes: &mut Wishes| {
        let (_, agreed) = wishes.entry(place(tensor.bytes())).or_insert_with(|| (tensor.clone(), wish));
        *agreed = agreed.filter(|&panels| Some(panels) == wish);
    };
    for step in &block.steps {
        step.blocks.iter().for_each(|inner| collect(inner, constants, wishes));
        let uses = match &step.action {
            Action::Plain(Op::Const(tensor)) if tensor.dtype().is_byte() => {
                constants.insert(step.results[0], tensor.clone());
                continue;
            }
            Action::Bands(_) => Vec::new(),
            Action::Plain(op) => op.operands().into_iter().filter_map(|operand| operand.as_value()).collect(),
            Action::Window(_) | Action::Stages { .. } | Action::Product(_) | Action::Update(..) => step.uses.clone(),
        };
        for (value, tensor) in uses.into_iter().filter_map(|value| Some((value, constants.get(&value)?))) {
            let wish = column_index(step, value, tensor).map(|axis| Panels { group: 4, ..panels_along(tensor, axis) });
            let is_tight = |panels: &Panels| {
                panels.stored_bytes().is_some_and(|bytes| (1..=2 * panels.plain_bytes() + SPARE_BYTES).contains(&bytes))
            };
            note(tensor, wish.filter(is_tight), wishes);
        }
    }
    let returned = block.results.iter().filter_map(|result| constants.get(&result.as_value()?));
    returned.for_each(|tensor| note(tensor, None, wishes));
}

/// The axis of a tensor that runs along the columns, if a step reads it only as all of the `B` of a product of bytes.
fn column_index(step: &Step, value: Value, tensor: &Tensor) -> Option<usize> {
    let Action::Product(product) = &step.action else { return None };
    let (nest, roles) = (&product.nest, product.nest.roles());
    let (factors, columns) = (nest.byte_factors()?, Index::Whole(roles.column_axis?));
    let [(a, _), (b, indices)] = [nest.load(factors[1 - roles.b_side])?, nest.load(factors[roles.b_side])?];
    let is_only_b = b == value && a != b && product.epilogue.iter().flat_map(Nest::values).all(|other| other != b);
    let axis = indices.iter().position(|&index| index == columns).filter(|_| is_only_b)?;
    let depth = nest.long_axes(nest.rank..nest.extents.len()).into_iter().map(Index::Whole);
    let rows = (0..indices.len()).filter(|&other| other != axis && tensor.shape()[other] != 1);
    rows.map(|other| indices[other]).eq(depth).then_some(axis)
}

/// `plain` has each constant that has been arranged, as it was.
fn rewrite(
    block: &mut Block,
    shapes: &mut Shapes,
    arranged: &IndexMap<Place, Panelled>,
    plain: &mut FxHashMap<Value, Tensor>,
) {
    for step in &mut block.steps {
        step.blocks.iter_mut().for_each(|inner| rewrite(inner, shapes, arranged, plain));
        if let Action::Plain(Op::Const(tensor)) = &mut step.action
            && let Some(Panelled { panels, stored, .. }) = arranged.get(&place(tensor.bytes()))
        {
            let shape = [panels.count(), panels.rows() / 4, Panels::WIDTH, 4].map(|extent| extent as i64);
            let stored =
                Tensor::from_bytes(tensor.dtype(), shape.into(), stored.clone()).expect("they have this shape");
            plain.insert(step.results[0], std::mem::replace(tensor, stored));
            shapes.fix(step.results[0], &shape);
        }
        let read = |&value: &Value| {
            let tensor = plain.get(&value)?;
            Some(view(value, tensor, column_index(step, value, tensor)?))
        };
        if let Some(view) = step.uses.iter().find_map(read)
            && let Action::Product(product) = &mut step.action
        {
            product.nest = product.nest.rebuilt(Some(&view));
        }
    }
}

/// The map that reads a constant's elements from its panels.
fn view(value: Value, plain: &Tensor, axis: usize) -> Nest {
    let (mut body, shape) = (BodyBuilder::default(), plain.shape());
    let row = (0..shape.len()).filter(|&other| other != axis).fold(body.index(0), |row, other| {
        let (extent, position) = (body.index(shape[other]), body.axis(other));
        body.times_plus(row, extent, position)
    });
    let (column, width, four) = (body.axis(axis), body.index(Panels::WIDTH as i64), body.index(4));
    let indices = [
        body.quotient(column, width),
        body.quotient(row, four),
        body.remainder(column, width),
        body.remainder(row, four),
    ];
    let element = body.node(Node::Load(value, indices.map(Index::At).into()), plain.dtype());
    let extents = shape.iter().map(|&extent| extent.into()).collect();
    Nest::new(Generic { extents, rank: shape.len(), body: body.body, kind: Kind::Map(element) }, value, plain.dtype())
}
