//! `%refly`: assertions that are decided while the graph is built.

use super::Call;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, World};

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    match &*call.axiom.tag {
        "%refly.equiv" => equivalence(world, call),
        "%refly.check" => check(world, call),
        _ => Ok(None),
    }
}

fn equivalence(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let [a, b] = world.both(call.last())?;
    let (wants_equal, is_up_to_renaming) = (call.axiom.sub & 1 == 1, call.axiom.sub >= 2);
    let is_equal = a == b || (is_up_to_renaming && world.are_equal(a, b));
    // Substitution can make two nodes one, but never parts them.
    if !is_equal && !world.is_closed(call.last()) {
        return Ok(None);
    }
    if is_equal == wants_equal {
        return Ok(Some(a));
    }
    let relation = if is_equal { "equals" } else { "differs from" };
    Err(world.error(
        Code::ASSERTION,
        format!("`{}` fails: `{}` {relation} `{}`", call.axiom.name, world.show(a), world.show(b)),
    ))
}

fn check(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let parts = world.projections(call.last(), 3)?;
    match world.literal_value(parts[0]) {
        None => Ok(None),
        Some(1) => Ok(Some(parts[1])),
        Some(_) => {
            let length = world.literal_arity(world.ty(parts[2])).unwrap_or(0);
            let characters = world.projections(parts[2], length)?;
            let bytes: Vec<_> = characters
                .iter()
                .map(|&character| world.literal_value(character).map_or(b'?', |byte| byte as u8))
                .collect();
            Err(world.error(Code::ASSERTION, String::from_utf8_lossy(&bytes).into_owned()).note("`%refly.check` fails"))
        }
    }
}
