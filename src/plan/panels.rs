//! Stores the constants that products read as their `B` in [`Panels`], so that nothing is packed at run time.

use crate::forms::plan::{Action, Axes, Block, Change, Destination, Nest, Plan, Shapes, Step};
use crate::forms::structured::{BodyBuilder, Generic, Index, Integers, Kind, Node, NodeId, Op, Operand};
use crate::ir::{MAX_RANK, Panelled, Panels, Tensor, Value};
use bytes::Bytes;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// A second copy of a smaller constant is of no account.
const MIN_BYTES: usize = 16 << 10;
/// From one panel to the next, so that a few such steps fit the displacement of an address.
const MAX_PANEL_BYTES: usize = 1 << 26;

/// Constants that are the same memory are stored once, whichever functions name them and in whatever shape.
pub(super) type Place = (usize, usize);

pub(super) fn place(bytes: &Bytes) -> Place {
    (bytes.as_ptr().addr(), bytes.len())
}

pub fn store_in_panels(plans: &mut [Plan]) -> Vec<Panelled> {
    let constants: Vec<_> = plans.iter().map(|plan| Constants::new(&plan.body)).collect();
    let mut wanted = IndexMap::<_, _, FxBuildHasher>::default();
    for (plan, constants) in plans.iter().zip(&constants) {
        plan.body.walk(&mut |step| {
            for (tensor, panels) in constants.wishes(step) {
                wanted.entry(place(tensor.bytes())).or_insert_with(|| (tensor.bytes().clone(), panels));
            }
        });
    }
    let mut refused = FxHashSet::default();
    for (plan, constants) in plans.iter().zip(&constants) {
        let panels = |tensor: &Tensor| wanted.get(&place(tensor.bytes())).map(|&(_, panels)| panels);
        constants.refuse(&plan.body, &panels, &mut |tensor| _ = refused.insert(place(tensor.bytes())));
    }
    let kept = wanted.into_iter().filter(|(place, _)| !refused.contains(place));
    let arranged: IndexMap<_, _, FxBuildHasher> =
        kept.map(|(place, (bytes, panels))| (place, panels.arrange(&bytes))).collect();
    for Plan { body, shapes, .. } in plans {
        rewrite(body, shapes, &arranged, &mut FxHashMap::default());
    }
    arranged.into_values().collect()
}

pub(super) fn panels_along(tensor: &Tensor, axis: usize) -> Panels {
    let (shape, count) = (tensor.shape(), |extents: &[i64]| extents.iter().product::<i64>() as usize);
    let (outer, inner) = (count(&shape[..axis]), count(&shape[axis + 1..]));
    Panels { size: tensor.dtype().size(), outer, columns: shape[axis] as usize, inner, group: 1 }
}

fn axis_of(tensor: &Tensor, panels: Panels) -> Option<usize> {
    let rank = tensor.shape().len();
    (0..rank).find(|&axis| rank < MAX_RANK && panels_along(tensor, axis) == panels)
}

/// Those of one function.
struct Constants(FxHashMap<Value, Tensor>);

impl Constants {
    fn new(body: &Block) -> Constants {
        let mut found = FxHashMap::default();
        body.walk(&mut |step| {
            if let Action::Plain(Op::Const(tensor)) = &step.action
                && !tensor.bytes().is_empty()
            {
                found.insert(step.results[0], tensor.clone());
            }
        });
        Constants(found)
    }

    fn wishes(&self, step: &Step) -> Vec<(&Tensor, Panels)> {
        let Action::Product(product) = &step.action else { return Vec::new() };
        let nest = &product.nest;
        let wish = |(load, tensor, _): (NodeId, Value, &[Index])| {
            let tensor = self.0.get(&tensor)?;
            let panels = panels_along(tensor, column_index(nest, load, tensor)?);
            let is_tight = panels.count() * Panels::WIDTH - panels.columns <= panels.columns / 8;
            // A computed `B` would gather each vector of it, however small it is.
            let is_scattered = !nest.roots().contains(&load) && panels.inner > 1 && panels.columns >= Panels::WIDTH;
            let is_worthwhile = is_scattered || (is_tight && tensor.bytes().len() >= MIN_BYTES);
            (is_worthwhile && panels.stored_bytes()? / panels.count() <= MAX_PANEL_BYTES).then_some((tensor, panels))
        };
        nest.reads().into_iter().filter_map(wish).collect()
    }

    /// Reports the constants that something needs in their own order.
    fn refuse(&self, block: &Block, wanted: &impl Fn(&Tensor) -> Option<Panels>, report: &mut impl FnMut(&Tensor)) {
        let mut whole = Vec::from_iter(block.results.iter().filter_map(|result| result.as_value()));
        for step in &block.steps {
            step.blocks.iter().for_each(|inner| self.refuse(inner, wanted, report));
            match &step.action {
                Action::Plain(Op::Const(tensor)) if wanted(tensor).is_some_and(|it| axis_of(tensor, it).is_none()) => {
                    report(tensor);
                }
                Action::Plain(Op::Dim(tensor, _)) | Action::Update(_, Destination::Grown(tensor)) => {
                    whole.push(*tensor)
                }
                Action::Plain(op) => whole.extend(op.needs()),
                Action::Window(nest) => whole.extend(nest.values()),
                Action::Update(nest, _) => whole.push(nest.target()),
                Action::Stages { .. } | Action::Product(_) | Action::Bands(_) => {}
            }
            for nest in step.action.nests() {
                for (load, value, indices) in nest.reads() {
                    let Some(tensor) = self.0.get(&value) else { continue };
                    let Some(axis) = wanted(tensor).and_then(|panels| axis_of(tensor, panels)) else { continue };
                    if column_index(nest, load, tensor) != Some(axis) && !picks_lines(nest, indices[axis]) {
                        report(tensor);
                    }
                }
            }
        }
        whole.iter().filter_map(|value| self.0.get(value)).for_each(report);
    }
}

/// Whether a map takes only some lines of a table, as an embedding does, so that their gaps cost little.
fn picks_lines(nest: &Nest, index: Index) -> bool {
    let Index::At(node) = index else { return false };
    matches!(nest.kind, Kind::Map(_)) && nest.changes(Axes::MAX)[node.index()] != Change::Linear
}

/// The axis of a constant that runs along the columns of a product's `B`, if the kernels could read its panels.
fn column_index(nest: &Nest, load: NodeId, tensor: &Tensor) -> Option<usize> {
    if !matches!(nest.kind, Kind::Contract(..)) || !nest.dtype().is_float() || nest.dtype().size() != 4 {
        return None;
    }
    let (roles, dependence, (_, indices)) = (nest.roles(), nest.dependence(), nest.load(load)?);
    let (columns, root) = (roles.column_axis?, nest.roots()[roles.b_side]);
    let long = (0..indices.len()).filter(|&axis| tensor.shape()[axis] != 1);
    let (along, others): (Vec<_>, Vec<_>) =
        long.partition(|&axis| nest.index_axes(indices[axis], &dependence) & 1 << columns != 0);
    let depth = Vec::from_iter(nest.long_axes(nest.rank..nest.extents.len()).into_iter().map(Index::Whole));
    // One that needs no widening gains only if the rows of its panels are those of `B`.
    let is_readable = load != root || Vec::from_iter(others.iter().map(|&axis| indices[axis])).ends_with(&depth);
    let &[axis] = &along[..] else { return None };
    (is_readable && indices[axis] == Index::Whole(columns)).then_some(axis)
}

/// `views` has, for each constant that has been arranged, the map that reads its elements from the panels.
fn rewrite(
    block: &mut Block,
    shapes: &mut Shapes,
    arranged: &IndexMap<Place, Panelled, FxBuildHasher>,
    views: &mut FxHashMap<Value, Nest>,
) {
    for step in &mut block.steps {
        step.blocks.iter_mut().for_each(|inner| rewrite(inner, shapes, arranged, views));
        if let Action::Plain(Op::Const(tensor)) = &mut step.action
            && let Some(Panelled { panels, stored, .. }) = arranged.get(&place(tensor.bytes()))
        {
            let (value, axis) = (step.results[0], axis_of(tensor, *panels).expect("it was not refused"));
            views.insert(value, view(value, tensor, axis));
            let (before, after) = (&tensor.shape()[..axis], &tensor.shape()[axis + 1..]);
            let shape = [&[panels.count() as i64], before, after, &[Panels::WIDTH as i64]].concat();
            *tensor = Tensor::from_bytes(tensor.dtype(), shape, stored.clone()).expect("the panels have this shape");
            shapes.fix(value, tensor.shape());
        }
        for nest in step.action.nests_mut() {
            for view in step.uses.iter().filter_map(|value| views.get(value)) {
                *nest = nest.rebuilt(Some(view));
            }
        }
    }
}

fn view(value: Value, plain: &Tensor, axis: usize) -> Nest {
    let (mut body, rank) = (BodyBuilder::default(), plain.shape().len());
    let (column, width) = (body.axis(axis), body.index(Panels::WIDTH as i64));
    let (panel, lane) = (body.quotient(column, width), body.remainder(column, width));
    let others = (0..rank).filter(|&other| other != axis).map(Index::Whole);
    let indices = [Index::At(panel)].into_iter().chain(others).chain([Index::At(lane)]).collect();
    let element = body.node(Node::Load(value, indices), plain.dtype());
    let extents = plain.shape().iter().copied().map(Operand::from).collect();
    Nest::new(Generic { extents, rank, body: body.body, kind: Kind::Map(element) }, value, plain.dtype())
}
