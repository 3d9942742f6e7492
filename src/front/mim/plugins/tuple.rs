//! `%tuple`.

use super::{Call, vec};
use crate::front::mim::graph::{Built, Def, Kind, World};

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let (first, last) = (call.arguments[0], call.last());
    match call.axiom.word() {
        "typecat" => {
            let (counts, types) = (world.both(first)?, [call.arguments[1], last]);
            let total = world.natural("add", counts[0], counts[1])?;
            if let Some(element) = only_type(world, counts, types) {
                return world.array(total, element).map(Some);
            }
            let Some(all) = join(world, counts, types)? else { return Ok(None) };
            let domain = world.idx(total)?;
            if world.literal_value(total) == Some(0) {
                return Ok(Some(World::UNIT_TYPE));
            }
            if let Some(types) = world.written_out(all, total)? {
                return world.sigma(types).map(Some);
            }
            let array = world.open_unwritten(Kind::Array, "", domain);
            world.extract(all, world.var(array)).and_then(|element| world.close(array, element)).map(Some)
        }
        "cat" => {
            let (counts, types, tuples) = (world.both(first)?, world.both(call.arguments[1])?, world.both(last)?);
            match only_type(world, counts, types) {
                Some(element) => world.apply_annex("%vec.cat", &[first, element, last]).map(Some),
                None => join(world, counts, tuples),
            }
        }
        "contains" => {
            let [tuple, wanted] = world.both(last)?;
            let Some(elements) = world.written_out(tuple, first)? else { return Ok(None) };
            let is_there = elements.iter().any(|&element| world.are_equal(element, wanted));
            (is_there || elements.is_empty() || world.is_closed(last)).then(|| world.boolean(is_there)).transpose()
        }
        _ => zip(world, call),
    }
}

/// No loop makes a tuple of several types, so it is written out however long it is.
fn join(world: &mut World, counts: [Def; 2], tuples: [Def; 2]) -> Built<Option<Def>> {
    let [Some(n), Some(m)] = counts.map(|count| world.literal_value(count)) else {
        return vec::join(world, counts, tuples);
    };
    let elements = [world.projections(tuples[0], n)?, world.projections(tuples[1], m)?].concat();
    world.tuple(elements).map(Some)
}

/// The type that all the elements of both tuples have.
fn only_type(world: &World, counts: [Def; 2], types: [Def; 2]) -> Option<Def> {
    let element = |side: usize| match world.pair(types[side], Kind::Pack) {
        _ if world.literal_value(counts[side]) == Some(1) => Some(types[side]),
        pack => pack.filter(|_| world.binder(types[side]).is_none()).map(|[_, element]| element),
    };
    let (a, b) = (element(0)?, element(1)?);
    world.are_equal(a, b).then_some(a)
}

fn zip(world: &mut World, call: &Call) -> Built<Option<Def>> {
    fn over(world: &mut World, shape: &[Def], arrays: Vec<Def>, element: &dyn Fn(&mut World, Def) -> Built) -> Built {
        let [extent, rest @ ..] = shape else { return world.tuple(arrays).and_then(|all| element(world, all)) };
        world.generate(*extent, |world, index| {
            let rows = arrays.into_iter().map(|array| world.extract(array, index)).collect::<Built<_>>()?;
            world.deeper(|world| over(world, rest, rows, element))
        })
    }
    let ([rank, shape], parts) = (world.both(call.arguments[0])?, world.projections(call.arguments[1], 5)?);
    let (Some(shape), Some(arrays), Some(outputs)) =
        (world.written_out(shape, rank)?, world.written_out(call.last(), parts[0])?, world.literal_value(parts[2]))
    else {
        return Ok(None);
    };
    let output = |position| {
        let element =
            |world: &mut World, all| world.apply(parts[4], all).and_then(|all| world.project(all, outputs, position));
        world.deeper(|world| over(world, &shape, arrays.clone(), &element))
    };
    let outputs = (0..outputs).map(output).collect::<Built<_>>()?;
    world.tuple(outputs).map(Some)
}
