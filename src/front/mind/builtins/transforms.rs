//! The functions of functions, other than those of reverse mode.

use super::arguments::Arguments;
use super::builtin::{Host, builtins};
use super::{batches, derivatives, jacobians, reverse_rules};
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Callee, Transform, Val, Wrt};

builtins! {
    "jvp": ("f"; "x", "v") => jvp,
    "vmap" | "checkpoint": ("f") => transformed,
    "custom_vjp": ("f", "rule") => transformed,
    "jacobian" | "hessian": ("f"; "wrt") => jacobian,
}

fn transformed<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let transform = match args.name {
        "vmap" => Transform::Vmap,
        "checkpoint" => Transform::Checkpoint,
        _ => Transform::CustomVjp,
    };
    let functions = (0..args.given.len()).map(|position| args.function(e, position));
    Ok(Val::function(Callee::Transformed(transform), functions.collect::<Result<_, _>>()?))
}

fn jvp<'a>(host: &mut dyn Host<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let function = Val::function(Callee::Transformed(Transform::Jvp), vec![args.function(host, 0)?]);
    let at = Vec::from_iter(args.starting_at(1).map(|arg| Arg::positional(arg.value.clone(), arg.span)));
    if at.is_empty() { Ok(function) } else { host.call(&function, at) }
}

fn jacobian<'a>(host: &mut dyn Host<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let (function, point) = (args.function(host, 0)?, derivatives::point(host, args));
    let wrt = if point.is_some() { None } else { derivatives::positions(host, args)? }.unwrap_or(Wrt::One(0));
    let once = |function| Val::function(Callee::Transformed(Transform::Jacobian(wrt.clone())), vec![function]);
    let derivative = if args.name == "hessian" { once(once(function)) } else { once(function) };
    point.map_or(Ok(derivative.clone()), |x| host.call(&derivative, vec![x]))
}

pub fn call_transformed<'a>(
    host: &mut dyn Host<'a>,
    transform: &Transform,
    functions: &[Val<'a>],
    args: Vec<Arg<'a>>,
) -> Lowered<'a> {
    if args.iter().any(|arg| arg.value.has_unknown()) {
        return Err(Stop::Failed);
    }
    let function = &functions[0];
    let args = if *transform == Transform::Jvp { args } else { host.in_order(function, args)? };
    match transform {
        Transform::Jvp => jacobians::jvp(host, function, &args),
        Transform::Jacobian(wrt) => jacobians::jacobian(host, wrt, function, &args),
        Transform::Vmap => batches::vmap(host, function, &args),
        Transform::Checkpoint => reverse_rules::checkpoint(host, function, args),
        Transform::CustomVjp => reverse_rules::custom_vjp(host, function, &functions[1], &args),
    }
}
