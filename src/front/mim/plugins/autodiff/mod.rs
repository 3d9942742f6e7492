//! `%autodiff`: what its axioms come to for each type.

use super::Call;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};

/// Longer arrays are added in a loop.
const MAX_WRITTEN_OUT: u64 = 16;

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let (first, last) = (call.arguments[0], call.last());
    match call.axiom.word() {
        "AD" => derivative_type(world, last),
        "ad" => derivative(world, first, last),
        "zero" => zero(world, last),
        "add" => add(world, first, last),
        "sum" => sum(world, first, last),
        _ => check_differentiable(world, first).map(|()| None),
    }
}

/// The types of the argument and the result, and whether the result goes to a continuation.
fn signature(world: &World, ty: Def) -> Built<Option<([Def; 2], bool)>> {
    let (signature, is_dependent) = match (world.as_fun(ty), world.as_pi(ty)) {
        (Some(both), _) => ((both, true), world.binder(world.operands(ty)[0]).is_some()),
        (None, Some(both)) if both[1] != World::BOTTOM => ((both, false), world.binder(ty).is_some()),
        _ => return Ok(None),
    };
    if is_dependent {
        let message = format!("a `{}` has no derivative: its result's type depends on its argument", world.show(ty));
        return Err(world.error(Code::NOT_DIFFERENTIABLE, message));
    }
    Ok(Some(signature))
}

fn derivative_type(world: &mut World, ty: Def) -> Built<Option<Def>> {
    let Some(([argument, result], returns)) = signature(world, ty)? else {
        let mut is_plain = true;
        for_each_leaf(world, ty, |world, leaf| {
            is_plain &= world.as_pi(leaf).is_none();
            Ok(())
        })?;
        return Ok((is_plain && world.is_closed(ty)).then_some(ty));
    };
    let function = |world: &mut World, from: Def, to: Def| {
        if !returns {
            return world.pi(false, from, to);
        }
        let exit = world.continuation_type(to)?;
        world.sigma(vec![from, exit]).and_then(|both| world.continuation_type(both))
    };
    let pullback = function(world, result, argument)?;
    let both = world.sigma(vec![result, pullback])?;
    function(world, argument, both).map(Some)
}

fn derivative(world: &mut World, ty: Def, function: Def) -> Built<Option<Def>> {
    match signature(world, ty)? {
        Some((types, returns)) => {
            let types = world.tuple(types.to_vec())?;
            world
                .apply_annex(if returns { "%autodiff.ad_fun" } else { "%autodiff.ad_lam" }, &[types, function])
                .map(Some)
        }
        None if world.is_closed(ty) => {
            let message = format!("`%autodiff.ad` takes a function that returns, and this is a `{}`", world.show(ty));
            Err(world.error(Code::NOT_DIFFERENTIABLE, message))
        }
        None => Ok(None),
    }
}

fn is_float(world: &World, ty: Def) -> bool {
    world.as_call_of(ty, "%math.F").is_some()
}

/// The zeros of tensors and of the memory are left to compiled code.
fn zero(world: &mut World, ty: Def) -> Built<Option<Def>> {
    let (operands, zero) =
        (world.operands(ty).to_vec(), |world: &mut World, ty| world.apply_annex("%autodiff.zero", &[ty]));
    Ok(Some(match world.kind(ty) {
        _ if world.binder(ty).is_some() => return Ok(None),
        Kind::Sigma => {
            let zeros = operands.into_iter().map(|component| zero(world, component)).collect::<Built<_>>()?;
            world.tuple(zeros)?
        }
        Kind::Array => zero(world, operands[1]).and_then(|element| world.pack(operands[0], element))?,
        Kind::Nat | Kind::Idx => world.literal(ty, 0)?,
        _ if is_float(world, ty) => world.literal(ty, 0)?,
        _ => return Ok(None),
    }))
}

fn add_two(world: &mut World, a: Def, b: Def) -> Built {
    world.tuple(vec![a, b]).and_then(|pair| world.apply_annex("%autodiff.add", &[world.ty(a), pair]))
}

fn add(world: &mut World, ty: Def, pair: Def) -> Built<Option<Def>> {
    let ([a, b], mode) = (world.both(pair)?, world.nat(0)?);
    if let Some(&(_, other)) =
        [(a, b), (b, a)].iter().find(|(one, _)| world.as_call_of(*one, "%autodiff.zero").is_some())
    {
        return Ok(Some(other));
    }
    let operands = world.operands(ty).to_vec();
    Ok(Some(match (world.kind(ty), world.literal_arity(ty)) {
        _ if world.binder(ty).is_some() => return Ok(None),
        (Kind::Sigma, Some(arity)) | (Kind::Array, Some(arity @ ..=MAX_WRITTEN_OUT)) => {
            let pairs = world.projections(a, arity)?.into_iter().zip(world.projections(b, arity)?);
            let sums = pairs.map(|(a, b)| add_two(world, a, b)).collect::<Built<_>>()?;
            world.tuple(sums)?
        }
        (Kind::Array, _) => {
            world.tuple(operands).and_then(|types| world.apply_annex("%autodiff.add_arrays", &[types, pair]))?
        }
        (Kind::Nat, _) => world.apply_annex("%core.nat.add", &[pair])?,
        (Kind::Idx, _) => world.apply_annex("%core.wrap.add", &[operands[0], mode, pair])?,
        _ if is_float(world, ty) => world.apply_annex("%math.arith.add", &[operands[1], mode, pair])?,
        _ if world.as_call_of(ty, "%tensor.Tensor").is_some() => {
            world.tuple(vec![ty; 2]).and_then(|types| world.apply_annex("%tensor.add", &[types, pair]))?
        }
        _ => return Ok(None),
    }))
}

/// Long sums are left to compiled code.
fn sum(world: &mut World, types: Def, terms: Def) -> Built<Option<Def>> {
    let [count, ty] = world.both(types)?;
    let Some(count @ ..=MAX_WRITTEN_OUT) = world.literal_value(count) else { return Ok(None) };
    match world.projections(terms, count)?.split_first() {
        Some((&first, rest)) => rest.iter().try_fold(first, |total, &term| add_two(world, total, term)).map(Some),
        None => world.apply_annex("%autodiff.zero", &[ty]).map(Some),
    }
}

/// Visits what the tuples, arrays and tensors in a type are made of.
fn for_each_leaf(world: &mut World, ty: Def, mut visit: impl FnMut(&World, Def) -> Built<()>) -> Built<()> {
    let mut types = vec![ty];
    while let Some(ty) = types.pop() {
        world.burn_fuel()?;
        match (world.kind(ty), world.as_call_of(ty, "%tensor.Tensor")) {
            (Kind::Sigma, _) => types.extend(world.operands(ty)),
            (Kind::Array, _) => types.push(world.operands(ty)[1]),
            (_, Some(tensor)) => types.push(tensor.last()),
            _ => visit(world, ty)?,
        }
    }
    Ok(())
}

/// `%autodiff.pullback` takes only what has derivatives.
fn check_differentiable(world: &mut World, types: Def) -> Built<()> {
    let check = |world: &World, ty: Def| {
        let size = world.idx_size(ty).and_then(|size| world.literal_value(size));
        let is_odd = size.is_some_and(|size| size != 0 && !size.is_power_of_two());
        if is_odd
            || matches!(world.kind(ty), Kind::Nat | Kind::Pi { .. } | Kind::Star)
            || world.as_call_of(ty, "%mem.Ptr").is_some()
        {
            return Err(world.error(Code::NOT_DIFFERENTIABLE, format!("a `{}` has no derivative", world.show(ty))));
        }
        Ok(())
    };
    world.both(types)?.into_iter().try_for_each(|ty| for_each_leaf(world, ty, check))
}
