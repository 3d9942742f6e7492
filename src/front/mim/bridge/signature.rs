//! The parameters of a function, as MIND counts them.

use crate::front::mim::extract::is_memory;
use crate::front::mim::graph::{Built, Def, Kind, Names, World};
use crate::ir::generic::{Argument, ArgumentKind};

/// The number of an argument that stands for several of MIND's.
pub const SEVERAL: usize = usize::MAX;
/// A recursive type may take groups without end.
pub const MAX_GROUPS: usize = 256;

/// Parameters that are given together.
pub struct Group {
    pub names: Vec<String>,
    /// Whether the group is a tuple of them, and not the one.
    is_tuple: bool,
}

/// What a function of this type takes and gives, be it a `lam` or a `fun`.
pub fn sides(world: &World, ty: Def) -> Option<[Def; 2]> {
    world.as_fun(ty).or_else(|| world.as_pi(ty))
}

/// The types of the components of a tuple, if it has a few.
pub fn components(world: &World, ty: Def) -> Option<Vec<Def>> {
    match (world.kind(ty), world.literal_arity(ty)?) {
        (Kind::Sigma, _) => Some(world.operands(ty).to_vec()),
        (Kind::Array, count @ ..=4096) => Some(vec![world.operands(ty)[1]; count as usize]),
        _ => None,
    }
}

/// The explicit ones. MIND has no `%mem.M`, so those are left out.
pub fn groups(world: &mut World, lambda: Def) -> Built<Vec<Group>> {
    let (mut ty, mut lambda, mut groups) = (world.ty(lambda), Some(lambda), Vec::new());
    for _ in 0..MAX_GROUPS {
        if let Some(own) = lambda {
            let fun = world.as_fun_lambda(own)?;
            (lambda, ty) = (Some(fun), world.ty(fun));
        }
        let Some([domain, codomain]) = sides(world, ty) else { break };
        let is_fun = world.as_fun(ty).is_some();
        let names = lambda.map(|lambda| world.label(lambda).parameters.clone());
        let names = if is_fun { names.and_then(|names| names.parts?.into_iter().next()) } else { names };
        if !world.is_implicit(ty) {
            groups.push(group(world, domain, names));
        }
        if is_fun {
            break;
        }
        (ty, lambda) = (codomain, lambda.and_then(|lambda| world.operands(lambda).get(1).copied()));
        lambda = lambda.filter(|&body| world.kind(body) == Kind::Lambda);
    }
    Ok(groups)
}

fn group(world: &World, domain: Def, names: Option<Names>) -> Group {
    let name = |names: Option<&Names>| names.and_then(|names| names.name.clone()).unwrap_or_else(|| "_".to_owned());
    let parts = names.as_ref().map(|names| names.parts.as_deref());
    let is_one = matches!(parts, Some(None)) && domain != World::UNIT_TYPE;
    match components(world, domain).filter(|_| !is_one).or(is_memory(world, domain).then(Vec::new)) {
        Some(types) => {
            let visible = (0..types.len()).filter(|&position| !is_memory(world, types[position]));
            let names = visible.map(|position| name(parts.flatten().and_then(|parts| parts.get(position))));
            Group { names: names.collect(), is_tuple: true }
        }
        None => Group { names: vec![name(names.as_ref())], is_tuple: false },
    }
}

/// An argument for each group.
pub fn grouped(groups: &[Group], arguments: Vec<Argument>) -> Vec<Argument> {
    let mut arguments = arguments.into_iter();
    let whole = |group: &Group| {
        let mut own = Vec::from_iter(arguments.by_ref().take(group.names.len()));
        if group.is_tuple { Argument { id: SEVERAL, kind: ArgumentKind::Group(own) } } else { own.remove(0) }
    };
    groups.iter().map(whole).collect()
}
