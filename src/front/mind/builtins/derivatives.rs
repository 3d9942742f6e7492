//! `grad`, `value_and_grad`, `vjp`, `backward` and `stop_gradient`.

use super::arguments::Arguments;
use super::builtin::{Host, builtins};
use crate::diagnostics::Code;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::draws::drawing_from;
use crate::front::mind::tensors::emitter::{Emitter, Located};
use crate::front::mind::tensors::errors::counted;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Asked, Callee, Derivative, Kind, Tensor, Val, Wrt};
use crate::ir::{Op, Symbolic};

builtins! {
    "grad" | "value_and_grad" | "vjp": ("f"; "wrt", "aux") => derivative,
    "backward": ("loss", "x|wrt") => backward,
    "stop_gradient": ("x") => stop_gradient,
}

fn derivative<'a>(host: &mut dyn Host<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let (kind, default) = match args.name {
        "grad" => (Derivative::Grad, Wrt::One(0)),
        "value_and_grad" => (Derivative::ValueAndGrad, Wrt::One(0)),
        _ => (Derivative::Vjp, Wrt::All),
    };
    let function = args.function(host, 0)?;
    let aux = args.optional(host, 2, |e, value| e.as_flag(value, "`aux`"))?.unwrap_or(false);
    if let Some(x) = point(host, args) {
        return call_derivative(host, kind, &Asked { wrt: default, aux }, &function, vec![x]);
    }
    let wrt = positions(host, args)?.unwrap_or(default);
    Ok(Val::function(Callee::Derivative(kind, Asked { wrt, aux }), vec![function]))
}

/// The second argument, if it is the `x` of `grad(f, x)`. No position is a float.
pub fn point<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Option<Arg<'a>> {
    let x = args.given(1).filter(|arg| arg.name.is_none())?;
    x.value.leaves().iter().any(|leaf| e.likely_dtype(leaf.dtype).is_float()).then(|| x.clone())
}

/// The second argument, as `wrt`.
pub fn positions<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Option<Wrt>> {
    args.optional(e, 1, |e, value| match value {
        Val::Tensor(x) if x.rank() == 0 => e.as_constant(value, "`wrt`").map(Wrt::One),
        _ => e.as_constants(value, "`wrt`").map(Wrt::Several),
    })
}

pub fn call_derivative<'a>(
    host: &mut dyn Host<'a>,
    kind: Derivative,
    asked: &Asked,
    function: &Val<'a>,
    args: Vec<Arg<'a>>,
) -> Lowered<'a> {
    let args = host.in_order(function, args)?;
    let inputs = Val::tuple(args.iter().map(|arg| arg.value.clone()).collect());
    let seed = host.last_seed();
    let (whole, targets) = call_marked(host, &asked.wrt, function, args, &mut Emitter::watch)?;
    let (value, aux) = without_aux(host, &whole, asked)?;
    if kind == Derivative::Vjp {
        let items = vec![function.clone(), inputs, seed.into(), value.clone(), targets];
        let pullback = Val::function(Callee::Pullback(asked.clone()), items);
        return Ok(Val::tuple([value, pullback].into_iter().chain(aux).collect()));
    }
    let loss = host.as_loss(&value)?;
    let gradient = host.gradient(&loss, &targets);
    Ok(match (kind, aux) {
        (Derivative::Grad, None) => gradient,
        (Derivative::Grad, Some(aux)) => Val::tuple(vec![gradient, aux]),
        _ => Val::tuple(vec![whole, gradient]),
    })
}

/// What is differentiated of a result, and what comes along.
fn without_aux<'a>(e: &mut Emitter<'a>, whole: &Val<'a>, asked: &Asked) -> Lowered<'a, (Val<'a>, Option<Val<'a>>)> {
    match whole.as_data().filter(|group| group.kind == Kind::Tuple).map(|group| &group.items[..]) {
        _ if !asked.aux => Ok((whole.clone(), None)),
        Some([value, aux]) => Ok((value.clone(), Some(aux.clone()))),
        _ => e.expected("a function that gives `(value, aux)`, as `aux=true` says", whole),
    }
}

/// Calls the function with each tensor of the chosen arguments marked. Gives its result and those arguments.
pub fn call_marked<'a>(
    host: &mut dyn Host<'a>,
    wrt: &Wrt,
    function: &Val<'a>,
    mut args: Vec<Arg<'a>>,
    mark: &mut dyn FnMut(&mut Emitter<'a>, &Tensor) -> Tensor,
) -> Lowered<'a, (Val<'a>, Val<'a>)> {
    let positions = match wrt {
        Wrt::One(position) => vec![*position],
        Wrt::Several(positions) => positions.clone(),
        Wrt::All => (0..args.len() as i64).collect(),
    };
    let mut watched = vec![false; args.len()];
    let mut targets = Vec::new();
    for position in positions {
        let Some(at) = usize::try_from(position).ok().filter(|&at| at < args.len()) else {
            let message = format!("`wrt` is {position}, but the call has {}", counted(args.len(), "argument"));
            return host.fail(Code::ARGUMENT_COUNT, message);
        };
        let arg = &mut args[at];
        if !std::mem::replace(&mut watched[at], true) {
            host.emitter().at(arg.span, |e| e.check_differentiable(&arg.value))?;
            arg.value = arg.value.map_numbers(&mut |leaf| mark(host, leaf));
        }
        targets.push(arg.value.clone());
    }
    let single = targets.len() == 1 && !matches!(wrt, Wrt::Several(_));
    Ok((host.call(function, args)?, if single { targets.remove(0) } else { Val::tuple(targets) }))
}

/// A pullback that has left the function that made it runs the forward pass again, with the same draws.
pub fn call_pullback<'a>(host: &mut dyn Host<'a>, asked: &Asked, items: &[Val<'a>], args: &[Arg<'a>]) -> Lowered<'a> {
    host.check_count("a pullback", 1, args.len())?;
    let (value, targets) = match items {
        [_, _, _, value, targets] => (value.clone(), targets.clone()),
        _ => {
            let inputs = items[1].as_group().expect("the arguments are a tuple").items.iter();
            let inputs = inputs.map(|input| Arg::positional(input.clone(), host.span)).collect();
            let seed = host.as_tensor(&items[2])?.value;
            let run =
                |host: &mut (dyn Host<'a> + '_)| call_marked(host, &asked.wrt, &items[0], inputs, &mut Emitter::watch);
            let (whole, targets) = drawing_from(host, seed, run)?;
            (without_aux(host, &whole, asked)?.0, targets)
        }
    };
    host.check_differentiable(&value)?;
    let cotangent = host.emitter().at(args[0].span, |e| e.match_tangent(&args[0].value, &value))?;
    Ok(host.pull_back(&value.numbers(), &cotangent.numbers(), &targets))
}

fn backward<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let (loss, target) = (args.required(0), args.required(1));
    let loss = e.at(loss.span, |e| e.as_loss(&loss.value))?;
    e.at(target.span, |e| {
        e.check_differentiable(&target.value)?;
        let leaves = target.value.numbers();
        if !leaves.iter().all(|x| x.watched) {
            let message = "the target of `backward` must be a parameter or a `let` of this function, or a field of one";
            return e.fail(Code::NOT_DIFFERENTIABLE, message);
        }
        if !leaves.is_empty() && leaves.iter().all(|x| x.value > loss.value) {
            let message = "this got its value after the loss was computed, so the loss cannot depend on it";
            return e.fail_with_hint(Code::NOT_DIFFERENTIABLE, message, "call `backward` before assigning to it");
        }
        Ok(())
    })?;
    Ok(e.gradient(&loss, &target.value))
}

fn stop_gradient<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    Ok(args.required(0).value.map_numbers(&mut |x| e.emit(Op::StopGradient, &[x.value], x.dtype, &x.shape)))
}
