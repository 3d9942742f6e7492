//! Runs a product and the nests around it over one band of rows after another, so that what lies between them stays in
//! the cache. Attention's scores then never exist whole, and nor do the tiles of a transformed image.

use crate::forms::plan::{Action, Block, Destination, Nest, Part, Shapes, Step};
use crate::forms::structured::{Index, Node, Operand};
use crate::ir::{DType, Value};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A smaller tensor stays in the cache as it is.
const MIN_BYTES: i64 = 256 << 10;
/// The scores of attention sum over a head, which is much shorter than a layer's inputs.
const MAX_HEAD: i64 = 256;

/// The steps by their positions, each with those of its axes that are banded.
type Members = BTreeMap<usize, Vec<usize>>;

struct Finder<'a> {
    steps: &'a [Step],
    shapes: &'a Shapes,
    definitions: FxHashMap<Value, usize>,
    /// The steps that use each value. One that is needed whole has a user that is none.
    users: FxHashMap<Value, Vec<usize>>,
}

pub fn run_in_bands(block: &mut Block, shapes: &mut Shapes) {
    let finder = Finder::new(block, shapes);
    let (mut chains, mut is_taken) = (Vec::new(), vec![false; block.steps.len()]);
    for root in (0..block.steps.len()).rev() {
        if let Some(members) = finder.chain(root).filter(|members| members.keys().all(|&it| !is_taken[it])) {
            members.keys().for_each(|&position| is_taken[position] = true);
            chains.push((root, members));
        }
    }
    let mut steps: Vec<_> = std::mem::take(&mut block.steps).into_iter().map(Some).collect();
    for (root, members) in chains {
        let members = members.into_iter().filter_map(|(position, axes)| Some((steps[position].take()?, axes)));
        steps[root] = Some(banded(members.collect(), shapes));
    }
    block.steps = steps.into_iter().flatten().collect();
}

impl<'a> Finder<'a> {
    fn new(block: &'a Block, shapes: &'a Shapes) -> Finder<'a> {
        let mut finder = Finder { steps: &block.steps, shapes, definitions: <_>::default(), users: <_>::default() };
        for (position, step) in block.steps.iter().enumerate() {
            finder.definitions.extend(step.results.iter().map(|&result| (result, position)));
            step.uses.iter().for_each(|&value| finder.users.entry(value).or_default().push(position));
        }
        block.whole_tensors().into_iter().for_each(|it| finder.users.entry(it).or_default().push(usize::MAX));
        finder
    }

    /// The leading axes of a step's result, if a chain could end in it.
    fn root_axes(&self, step: &Step) -> Option<Vec<usize>> {
        let axes = match &step.action {
            Action::Product(product) if product.nest.dtype().is_float() => {
                product.nest.long_axes(0..product.nest.roles().column_axis?)
            }
            Action::Update(nest, Destination::Fresh) if !nest.more.is_empty() => {
                let whole = self.shapes.extents(step.results[0]).iter().zip(&nest.extents);
                let axes = nest.long_axes(0..whole.take_while(|(all, own)| all == own).count());
                let is_plain = |place| {
                    let indices = nest.load(place).map_or(&[][..], |(_, indices)| indices);
                    axes.iter().all(|&axis| nest.plain_axis(indices[axis]) == Some(axis))
                };
                nest.places().into_iter().all(is_plain).then_some(axes)?
            }
            Action::Plain(_) | Action::Window(_) | Action::Stages { .. } => return None,
            Action::Product(_) | Action::Update(..) | Action::Bands(_) => return None,
        };
        (!axes.is_empty()).then_some(axes)
    }

    fn chain(&self, root: usize) -> Option<Members> {
        let mut members = Members::from([(root, self.root_axes(&self.steps[root])?)]);
        let (mut open, mut product) = (Vec::from_iter(self.sources(root)), None);
        open.sort_unstable();
        // A step comes after all that read it, since the last is taken first.
        while let Some(position) = open.pop() {
            let inner = if let Action::Product(inner) = &self.steps[position].action { Some(inner) } else { None };
            let is_new = !members.contains_key(&position) && inner.and(product).is_none();
            if let Some(axes) = is_new.then(|| self.member_axes(position, &members)).flatten() {
                product = product.or(inner.map(|_| position));
                members.insert(position, axes);
                open.extend(self.sources(position));
                open.sort_unstable();
            }
        }
        self.is_worthwhile(&members, root, product?).then_some(members)
    }

    fn sources(&self, position: usize) -> impl Iterator<Item = usize> {
        self.steps[position].uses.iter().filter_map(|value| self.definitions.get(value).copied())
    }

    /// The axes that a step would be banded by, if only members read it, and each only within its own band.
    fn member_axes(&self, position: usize, members: &Members) -> Option<Vec<usize>> {
        let (step, mut read) = (&self.steps[position], Vec::new());
        for &result in &step.results {
            for user in self.users.get(&result)? {
                let axes = members.get(user)?;
                for nest in self.steps[*user].action.nests() {
                    for (_, _, indices) in nest.reads().into_iter().filter(|&(_, tensor, _)| tensor == result) {
                        read.push(tensor_axes(nest, indices, axes)?);
                    }
                }
            }
        }
        read.dedup();
        let [axes] = <[_; 1]>::try_from(read).ok()?;
        let fits = match &step.action {
            Action::Stages { shared_axes, .. } => axes.iter().all(|axis| axis < shared_axes),
            Action::Product(product) => {
                let columns = product.nest.roles().column_axis;
                product.nest.dtype().is_float() && columns.is_some_and(|columns| !axes.contains(&columns))
            }
            Action::Update(nest, Destination::Fresh) => nest.places().iter().all(|&place| {
                nest.load(place).and_then(|(_, indices)| tensor_axes(nest, indices, &axes)).as_ref() == Some(&axes)
            }),
            Action::Plain(_) | Action::Window(_) | Action::Update(..) | Action::Bands(_) => false,
        };
        fits.then_some(axes)
    }

    /// Each band reads all of a product's `B` again, which a layer's weights are too large for.
    fn is_worthwhile(&self, members: &Members, root: usize, product: usize) -> bool {
        let nest = self.steps[product].action.nests()[0];
        let bytes = self
            .shapes
            .extents(nest.target())
            .iter()
            .try_fold(nest.dtype().size() as i64, |bytes, extent| Some(bytes.saturating_mul(extent.as_int()?)));
        let is_wanted = if let Action::Product(last) = &self.steps[root].action {
            let between = members.range(product..).flat_map(|(&position, _)| self.steps[position].action.nests());
            !last.is_b_constant
                && nest.known_count(nest.rank).is_some_and(|depth| depth <= MAX_HEAD)
                && between.into_iter().any(Nest::reduces_along_rows)
        } else {
            nest.long_axes(0..nest.roles().rows.start).iter().any(|axis| !members[&product].contains(axis))
        };
        is_wanted && bytes.is_none_or(|bytes| bytes >= MIN_BYTES)
    }
}

/// The axes of a tensor that these axes of a nest run along, if nothing else in the load depends on them.
fn tensor_axes(nest: &Nest, indices: &[Index], axes: &[usize]) -> Option<Vec<usize>> {
    let dependence = nest.dependence();
    let own = |&axis: &usize| {
        let mut moving = (0..indices.len()).filter(|&it| nest.index_axes(indices[it], &dependence) & 1 << axis != 0);
        moving.next().filter(|&only| indices[only] == Index::Whole(axis) && moving.next().is_none())
    };
    axes.iter().map(own).collect()
}

/// The last member gives the result.
fn banded(members: Vec<(Step, Vec<usize>)>, shapes: &mut Shapes) -> Step {
    let (root, root_axes) = members.last().expect("a chain has a root");
    let (result, whole) = (root.results[0], shapes.extents(root.results[0]).to_vec());
    let extents = Vec::from_iter(root_axes.iter().map(|&axis| whole[axis]));
    let band = shapes.fresh(shapes.dtype(result), whole);
    let params = Vec::from_iter((0..=extents.len()).map(|_| shapes.fresh(DType::I64, Vec::new())));
    let inside = Vec::from_iter(members.iter().flat_map(|(step, _)| step.results.iter().copied()));
    let mut steps = Vec::new();
    for (Step { mut action, mut results, .. }, axes) in members {
        results.iter_mut().filter(|it| **it == result).for_each(|it| *it = band);
        for (node, _) in action.nests_mut().into_iter().flat_map(|nest| &mut nest.body.nodes) {
            if let Node::Load(tensor, _) = node
                && *tensor == result
            {
                *tensor = band;
            }
        }
        for (nth, axis) in axes.into_iter().enumerate() {
            let is_single = nth + 1 < extents.len();
            let count = if is_single { Operand::from(1) } else { params[nth + 1].into() };
            action.restrict(Part { axis, start: params[nth].into(), count, is_single }, |it| inside.contains(&it));
            for tensor in action.nests().into_iter().map(Nest::target).chain(results.iter().copied()) {
                shapes.resize(tensor, axis, count);
            }
        }
        steps.push(Step::new(action, results, Vec::new()));
    }
    let body = Block { params, steps, results: vec![band.into()], ..Block::default() };
    Step::new(Action::Bands(extents), vec![result], vec![body])
}
