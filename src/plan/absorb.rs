//! Moves light maps into the packing of the product that reads them.
//!
//! This comes last, so it takes only what would be a pass through memory of its own: no epilogue, and no stage of a group.

use crate::forms::plan::{Action, Axes, Block, Nest, Product, Shapes, Step};
use crate::forms::structured::{Kind, Op};
use crate::ir::Value;
use rustc_hash::FxHashMap;

/// Threads that share an operand each compute it.
const MAX_ARITHMETIC: usize = 8;
/// A smaller result stays in the cache until its product reads it.
const MIN_BYTES: i64 = 128 << 10;
/// With more columns, the pass over `A` is nothing beside the product, and `A` would be computed for each block of them.
const MAX_COLUMNS_FOR_A: i64 = 128;

pub fn absorb_producers(block: &mut Block, shapes: &Shapes) {
    let mut use_counts: FxHashMap<Value, usize> = FxHashMap::default();
    let returned = block.results.iter().filter_map(|result| result.as_value());
    for value in block.steps.iter().flat_map(|step| step.uses.iter().copied()).chain(returned) {
        *use_counts.entry(value).or_default() += 1;
    }
    // The positions of the maps that may still move, by their results.
    let mut movable: FxHashMap<Value, usize> = FxHashMap::default();
    let mut steps: Vec<Option<Step>> = Vec::new();
    for mut step in std::mem::take(&mut block.steps) {
        match step.action {
            Action::Product(mut product) => {
                for position in step.uses.iter().filter_map(|value| movable.remove(value)) {
                    let producer = steps[position].as_ref().and_then(lone_map);
                    if let Some(nest) = producer.and_then(|producer| absorbed(&product, producer, shapes)) {
                        (product.nest, steps[position]) = (nest, None);
                    }
                }
                step = Step::new(Action::Product(product), step.results, step.blocks);
            }
            Action::Stages { .. } if lone_map(&step).is_some() && use_counts.get(&step.results[0]) == Some(&1) => {
                movable.insert(step.results[0], steps.len());
            }
            Action::Stages { .. } | Action::Window(_) => {}
            Action::Plain(Op::Scalar(..) | Op::Dim(..) | Op::Check { .. } | Op::Const(_) | Op::Reshape(..)) => {}
            // Reading a tensor any later could keep an update of it from being in place.
            _ => movable.clear(),
        }
        steps.push(Some(step));
    }
    block.steps = steps.into_iter().flatten().collect();
}

fn lone_map(step: &Step) -> Option<&Nest> {
    let Action::Stages { stages, .. } = &step.action else { return None };
    if let [only @ Nest { kind: Kind::Map(_), rank: 1.., .. }] = &stages[..] { Some(only) } else { None }
}

/// The product's nest with `producer` inside it, if that is quicker.
fn absorbed(product: &Product, producer: &Nest, shapes: &Shapes) -> Option<Nest> {
    let (nest, result) = (&product.nest, producer.target());
    let bytes = producer.known_count(0).map(|count| count.saturating_mul(producer.dtype().size() as i64));
    let is_only_factor = product.epilogue.iter().flat_map(Nest::values).all(|value| value != result);
    let [(load, _, indices)] =
        nest.reads().into_iter().filter(|&(_, tensor, _)| tensor == result).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let side = nest.roots().iter().position(|&root| root == load)?;
    let dependence = nest.dependence();
    let has_windows = indices.iter().any(|&index| nest.index_axes(index, &dependence).count_ones() > 1);
    if has_windows || !is_only_factor || producer.arithmetic() > MAX_ARITHMETIC || bytes.is_some_and(|n| n < MIN_BYTES)
    {
        return None;
    }

    let merged = nest.rebuilt(Some(producer));
    let (roles, factor) = (merged.roles(), merged.factor(side));
    let columns = roles.column_axis?;
    let along = if side == roles.b_side {
        merged.b_axis(shapes)?
    } else {
        let is_narrow = merged.extents[columns].as_int().is_some_and(|n| n <= MAX_COLUMNS_FOR_A);
        merged.only_depth_axis().filter(|_| is_narrow && merged.factor(roles.b_side).runs_along(columns, shapes))?
    };
    let batch: Axes = merged.long_axes(0..roles.rows.start).iter().map(|axis| 1 << axis).sum();
    let is_computed_once = merged.dependence()[merged.roots()[side].index()] & batch == batch;
    let fits = is_computed_once
        && factor.reads().iter().all(|&(load, ..)| factor.is_affine_load(load))
        && factor.runs_along(along, shapes)
        && factor.fits_sums_along(along);
    fits.then_some(merged)
}
