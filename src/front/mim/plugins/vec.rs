//! `%vec`, on arrays that can be written out.

use super::Call;
use crate::front::mim::graph::{Built, Def, Kind, World};
use rustc_hash::FxHashSet;

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    match call.axiom.word() {
        word @ ("l" | "r") => fold(world, call, word == "l"),
        "cat" => {
            let (counts, arrays) = (world.both(call.arguments[0])?, world.both(call.last())?);
            join(world, counts, arrays)
        }
        "is_unique" => {
            let Some(elements) = world.written_out(call.last(), call.arguments[1])? else { return Ok(None) };
            let is_unique = FxHashSet::from_iter(&elements).len() == elements.len();
            (!is_unique || elements.len() < 2 || world.is_closed(call.last()))
                .then(|| world.boolean(is_unique))
                .transpose()
        }
        _ => difference(world, call),
    }
}

fn fold(world: &mut World, call: &Call, is_left: bool) -> Built<Option<Def>> {
    let [first, second] = world.both(call.last())?;
    let (initial, array) = if is_left { (first, second) } else { (second, first) };
    let (count, function) = (call.arguments[1], call.arguments[2]);
    let Some(mut elements) = world.written_out(array, count)? else { return Ok(None) };
    if !is_left {
        elements.reverse();
    }
    let step = |state, element| {
        let pair = world.tuple(if is_left { vec![state, element] } else { vec![element, state] })?;
        world.apply(function, pair)
    };
    elements.into_iter().try_fold(initial, step).map(Some)
}

/// Two tuples with these numbers of elements as one, if that can be written.
pub fn join(world: &mut World, counts: [Def; 2], tuples: [Def; 2]) -> Built<Option<Def>> {
    if let Some(empty) = counts.iter().position(|&count| world.literal_value(count) == Some(0)) {
        return Ok(Some(tuples[1 - empty]));
    }
    let both = world.written_out(tuples[0], counts[0])?.zip(world.written_out(tuples[1], counts[1])?);
    both.map(|(a, b)| world.tuple([a, b].concat())).transpose()
}

fn difference(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let ([n, m], [array, positions]) = (world.both(call.arguments[1])?, world.both(call.last())?);
    let Some(positions) = world.written_out(positions, m)? else { return Ok(None) };
    let positions: Option<FxHashSet<_>> = positions.into_iter().map(|at| world.literal_value(at)).collect();
    match (positions, world.literal_value(n), world.pair(array, Kind::Pack)) {
        (Some(_), _, Some([_, element])) if world.binder(array).is_none() => {
            world.natural("sub", n, m).and_then(|left| world.pack(left, element)).map(Some)
        }
        (Some(positions), Some(n), _) => {
            let elements = world.projections(array, n)?.into_iter().zip(0..);
            world
                .tuple(elements.filter(|(_, at)| !positions.contains(at)).map(|(element, _)| element).collect())
                .map(Some)
        }
        _ => Ok(None),
    }
}
