//! `%refly`: assertions that are decided while the graph is built, and expressions as data.

use super::Call;
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::{Built, Def, Kind, Rewriter, World};

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    match &*call.axiom.tag {
        "%refly.equiv" => equivalence(world, call),
        "%refly.check" => check(world, call),
        "%refly.reflect" => Ok(reified(world, call.last())),
        "%refly.refine" => refine(world, call),
        "%refly.gid" => world.nat(call.last().0.into()).map(Some),
        "%refly.dbg" => {
            let value = world.project(call.last(), 2, 1)?;
            let message = format!("`{}`, of type `{}`", world.show(value), world.show(world.ty(value)));
            if world.warnings.last().is_none_or(|last| last.message != message) {
                world.warnings.push(Diagnostic::warning(world.span, message));
            }
            Ok((call.axiom.word() == "tmp").then_some(value))
        }
        _ => Ok(None),
    }
}

fn reified(world: &World, code: Def) -> Option<Def> {
    world.as_call_of(code, "%refly.reify").map(|call| call.last())
}

fn refine(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let parts = world.projections(call.last(), 3)?;
    let (Some(whole), Some(position), Some(new)) =
        (reified(world, parts[0]), world.literal_value(parts[1]), reified(world, parts[2]))
    else {
        return Ok(None);
    };
    let mut operands = world.operands(whole).to_vec();
    match operands.get_mut(position as usize).filter(|_| world.binder(whole).is_none()) {
        Some(operand) if world.kind(whole) != Kind::Var => *operand = new,
        _ if !world.is_closed(whole) => return Ok(None),
        _ => {
            let message = format!("`{}` has no operand {position} to replace", world.show(whole));
            return Err(world.error(Code::OUT_OF_BOUNDS, message));
        }
    }
    let (ty, refined) = (world.ty(whole), Rewriter::default().construct(world, whole, operands)?);
    let refined = world.coerce(refined, ty)?;
    world.apply_annex("%refly.reify", &[ty, refined]).map(Some)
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
            let message = world.text(parts[2])?;
            Err(world.error(Code::ASSERTION, message).note("`%refly.check` fails"))
        }
    }
}
