//! `%matrix`: reads that are known at compile time, and the axes that a `map_reduce` runs over.

use super::Call;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::ir::MAX_RANK;
use std::collections::BTreeMap;

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    match call.axiom.word() {
        "read" => read(world, call),
        "map_reduce" => Space::of(world, call).map(|_| None),
        _ => Ok(None),
    }
}

fn read(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let parts = world.projections(call.last(), 3)?;
    let Some(source) = world.pair(parts[1], Kind::Extract).and_then(|[both, _]| world.as_call(both)) else {
        return Ok(None);
    };
    let element = match &*source.axiom.name {
        _ if source.arguments[0] != call.arguments[0] => return Ok(None),
        "%matrix.constMat" => world.project(source.last(), 2, 1)?,
        "%matrix.insert" if world.project(source.last(), 4, 2)? == parts[2] => world.project(source.last(), 4, 3)?,
        _ => return Ok(None),
    };
    world.tuple(vec![parts[0], element]).map(Some)
}

/// The axes of a `map_reduce`: those of the result, and then the folded ones in the order of their labels.
pub struct Space {
    pub extents: Vec<Def>,
    /// How many belong to the result.
    pub rank: usize,
    pub inputs: Vec<Input>,
}

pub struct Input {
    pub matrix: Def,
    /// The axis of the space that each of its own runs along.
    pub axes: Vec<usize>,
}

impl Space {
    /// `None` while a rank or a label is not known.
    pub fn of(world: &mut World, call: &Call) -> Built<Option<Space>> {
        let types = world.projections(call.arguments[0], 7)?;
        let (Some(shape), Some(count)) = (world.list(types[1])?, world.literal_value(types[3])) else {
            return Ok(None);
        };
        let inputs = world.project(call.last(), 4, 3)?;
        let (mut extents, mut labelled) = (BTreeMap::from_iter((0..).zip(shape.iter().copied())), Vec::new());
        for (input, own) in world.projections(inputs, count)?.into_iter().zip(world.projections(types[6], count)?) {
            let [labels, matrix] = world.both(input)?;
            let literals =
                |labels: Vec<Def>, world: &World| labels.iter().map(|&label| world.literal_value(label)).collect();
            let labels: Option<Vec<u64>> = world.list(labels)?.and_then(|labels| literals(labels, world));
            let (Some(labels), Some(own)) = (labels, world.list(own)?) else { return Ok(None) };
            for (&label, extent) in labels.iter().zip(own) {
                let first = *extents.entry(label).or_insert(extent);
                if !world.are_equal(first, extent) {
                    let [a, b] = [first, extent].map(|extent| world.show(extent));
                    let message = format!("map_reduce: label {label} has the extents `{a}` and `{b}`");
                    return Err(world.error(Code::DIMENSION_MISMATCH, message));
                }
            }
            labelled.push((matrix, labels));
        }
        if extents.len() > MAX_RANK {
            return Err(world.error(Code::LIMIT, format!("map_reduce: there are more than {MAX_RANK} labels")));
        }
        let input = |(matrix, labels): (Def, Vec<u64>)| Input {
            matrix,
            axes: labels.into_iter().map(|label| extents.range(..label).count()).collect(),
        };
        let inputs = labelled.into_iter().map(input).collect();
        Ok(Some(Space { extents: extents.into_values().collect(), rank: shape.len(), inputs }))
    }
}
