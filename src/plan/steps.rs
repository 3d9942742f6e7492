//! Turns what fusion left into steps: windows, updates, products with their epilogues, and single stages.

use super::fuse::{Fused, Placed};
use super::{absorb, bands, demand, group};
use crate::forms::plan::{Action, Block, Destination, Nest, Product, Shapes, Step};
use crate::forms::structured::{Body, Generic, Index, Inst, Kind, Node, NodeId, Op, Order, Region, ScalarOp};
use crate::ir::Value;
use crate::numerics::Prim;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Planner<'a> {
    fused: Fused<'a>,
    shapes: &'a mut Shapes,
    empty: FxHashSet<Value>,
    /// Products that wait for their epilogue, by its result.
    waiting: FxHashMap<Value, Nest>,
}

impl<'a> Planner<'a> {
    pub fn new(fused: Fused<'a>, shapes: &'a mut Shapes) -> Planner<'a> {
        Planner { fused, shapes, empty: FxHashSet::default(), waiting: FxHashMap::default() }
    }

    pub fn block(&mut self, region: Region) -> Block {
        let mut steps = Vec::new();
        region.insts.into_iter().for_each(|inst| self.inst(inst, &mut steps));
        let mut block = Block { params: region.params, steps, results: region.results, ..Block::default() };
        let used = block.steps.iter().flat_map(|step| step.uses.iter().copied());
        let used: FxHashSet<_> = used.chain(block.results.iter().filter_map(|result| result.as_value())).collect();
        let only_defines = |step: &Step| matches!(step.action, Action::Plain(Op::Empty(_) | Op::Const(_)));
        block.steps.retain(|step| !only_defines(step) || used.contains(&step.results[0]));
        demand::skip_unread_lines(&mut block, self.shapes);
        group::group_rows(&mut block, self.shapes);
        absorb::absorb_producers(&mut block, self.shapes);
        bands::run_in_bands(&mut block, self.shapes);
        block
    }

    fn inst(&mut self, inst: Inst, steps: &mut Vec<Step>) {
        if !matches!(inst.op, Op::Generic(_) | Op::Extract(..) | Op::Slice { .. } | Op::Insert { .. }) {
            if inst.results.first().is_some_and(|result| self.fused.dissolved.contains(result)) {
                return;
            }
            if let Op::Empty(_) = inst.op {
                self.empty.insert(inst.results[0]);
            }
            let blocks = inst.regions.into_iter().map(|region| self.block(region)).collect();
            return steps.push(Step { span: inst.span, ..Step::new(Action::Plain(inst.op), inst.results, blocks) });
        }
        let result = inst.results[0];
        let Some(placed) = self.fused.nests.remove(&result) else { return };
        let action = if placed.nest.target() != result {
            let destination = self.destination(&placed.nest);
            Action::Update(placed.nest, destination)
        } else if let Some(product) = self.waiting.remove(&result) {
            self.product(product, Some(placed.nest))
        } else if let Kind::Contract(..) = placed.nest.kind {
            let Some(epilogue) = self.epilogue(&placed) else {
                return steps.push(Step::new(self.product(placed.nest, None), inst.results, Vec::new()));
            };
            self.waiting.insert(epilogue, placed.nest);
            return;
        } else if self.is_window(&placed) {
            Action::Window(placed.nest)
        } else {
            let (terms, nest) = self.with_flat_rows(placed.nest);
            steps.extend(terms.map(|terms| {
                let results = vec![terms.target()];
                Step::new(single_stage(terms), results, Vec::new())
            }));
            single_stage(nest)
        };
        steps.push(Step::new(action, inst.results, Vec::new()));
    }

    fn destination(&self, update: &Nest) -> Destination {
        let target = update.target();
        if !self.empty.contains(&target) {
            return Destination::Existing;
        }
        let extents = self.shapes.extents(target);
        let is_from_the_start = |&index: &Index| match index {
            Index::Whole(_) => true,
            Index::At(node) => {
                matches!(update.body.node(node), Node::Axis(_)) || update.body.constant(node) == Some(0i64.into())
            }
        };
        let starts_it = update.more.is_empty()
            && update.load(update.place).is_some_and(|(_, indices)| indices.iter().all(is_from_the_start));
        match update.load(update.roots()[0]) {
            Some((source, indices))
                if starts_it && extents[0].as_int().is_none() && self.is_whole(update, source, indices) =>
            {
                Destination::Grown(source)
            }
            _ => Destination::Fresh,
        }
    }

    /// Whether `nest` reads all of `tensor`, each element at its own position.
    fn is_whole(&self, nest: &Nest, tensor: Value, indices: &[Index]) -> bool {
        indices.len() == nest.rank && nest.follows(indices, self.shapes.extents(tensor), nest.rank)
    }

    fn product(&self, nest: Nest, epilogue: Option<Nest>) -> Action {
        let is_b_constant = nest.b_values().iter().all(|value| self.fused.constants.contains(value));
        Action::Product(Box::new(Product { nest, epilogue, is_b_constant }))
    }

    /// The result of the only nest that reads a product, if it can overwrite the product element by element.
    fn epilogue(&self, product: &Placed) -> Option<Value> {
        let result = product.nest.target();
        let (&reader, others) = self.fused.readers.get(&result)?.split_first()?;
        let Placed { nest, site, .. } = self.fused.nests.get(&reader)?;
        let is_delay_harmless = |&(_, source, _): &(NodeId, Value, &[Index])| {
            !self.fused.is_updated_between(source, product.site.position, site.position)
        };
        let fits = others.iter().all(|&other| other == reader)
            && !self.fused.pinned.contains(&result)
            && !self.waiting.contains_key(&reader)
            && matches!(nest.kind, Kind::Map(_))
            && (nest.target(), site.region) == (reader, product.site.region)
            && (nest.dtype() == product.nest.dtype() || product.nest.byte_factors().is_some())
            && nest.vector_axis() == product.nest.vector_axis()
            && nest
                .reads()
                .iter()
                .all(|&(_, tensor, indices)| tensor != result || self.is_whole(nest, result, indices))
            && product.nest.reads().iter().all(is_delay_harmless);
        fits.then_some(reader)
    }

    /// Whether a nest copies adjacent elements in order, from a tensor that is not updated later.
    fn is_window(&self, placed: &Placed) -> bool {
        let nest = &placed.nest;
        let Some((source, indices)) = nest.load(nest.roots()[0]).filter(|_| nest.rank > 0 && nest.is_view()) else {
            return false;
        };
        let dependence = nest.dependence();
        let long = indices.iter().zip(self.shapes.extents(source)).filter(|(_, extent)| extent.as_int() != Some(1));
        let long: Vec<_> = long.map(|(&index, _)| index).collect();
        let moving: Vec<_> =
            long.iter().copied().skip_while(|&index| nest.index_axes(index, &dependence) == 0).collect();
        let steps_by_one = |index: Index, axis: usize| match index {
            Index::Whole(own) => own == axis,
            Index::At(node) => match nest.body.node(node) {
                Node::Apply(ScalarOp::Prim(Prim::Add), args) => {
                    nest.body.node(args[0]) == &Node::Axis(axis) && dependence[args[1].index()] == 0
                }
                other => other == &Node::Axis(axis),
            },
        };
        let axes = nest.long_axes(0..nest.rank);
        let is_adjacent =
            moving.len() == axes.len()
                && moving.iter().zip(&axes).enumerate().all(|(nth, (&index, &axis))| {
                    index == Index::Whole(axis) || (nth == 0 && steps_by_one(index, axis))
                });
        let is_all = long.iter().all(|index| matches!(index, Index::Whole(_)));
        is_adjacent && (is_all || !self.fused.is_updated_between(source, placed.site.position, usize::MAX))
    }

    /// A reduction along rows needs its axes to merge into one. If they do not, its terms become a nest of their own.
    fn with_flat_rows(&mut self, nest: Nest) -> (Option<Nest>, Nest) {
        let Kind::Reduce(reduction, Order::AlongRow, value) = nest.kind else { return (None, nest) };
        let reduced = nest.long_axes(nest.rank..nest.extents.len());
        if reduced.windows(2).all(|pair| nest.axes_merge(pair[0], pair[1], |tensor| self.shapes.extents(tensor))) {
            return (None, nest);
        }
        let (dtype, result, Nest { extents, rank, body, .. }) = (nest.dtype(), nest.target(), nest);
        let terms = self.shapes.fresh(dtype, extents.clone());
        let mut flat = Body::default();
        let term = flat.push(Node::Load(terms, (0..extents.len()).map(Index::Whole).collect()), dtype);
        let map = Generic { extents: extents.clone(), rank: extents.len(), body, kind: Kind::Map(value) };
        let reduce = Generic { extents, rank, body: flat, kind: Kind::Reduce(reduction, Order::AlongRow, term) };
        (Some(Nest::new(map, terms, dtype)), Nest::new(reduce, result, dtype))
    }
}

fn single_stage(nest: Nest) -> Action {
    Action::Stages { shared_axes: group::shareable_axes(&nest), stages: vec![nest] }
}
