//! From the arguments of a call to its result.

use super::callbacks;
use super::exchange::{Exchange, declare};
use super::linking::{Replacements, link};
use super::stored::{stores_floats, without_derivative};
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::front::mind::builtins::builtin::Host;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Callee, Val};
use crate::ir::generic::{Generic, Generics, Input, Instance, Outcome, Refusal};
use crate::ir::{DType, Op, Symbolic};

/// A step of the other language's evaluation is less work than one of lowering.
const STEPS_PER_FUEL: usize = 64;
const TYPE_NOTE: &str = "in Mim,";

/// Arguments that end with a group, before the last one, give a function that takes the rest.
pub fn call_generic<'a>(
    host: &mut dyn Host<'a>,
    (generics, position): (&dyn Generics, usize),
    callee: &Callee<'a>,
    earlier: &[Val<'a>],
    args: Vec<Arg<'a>>,
) -> Lowered<'a> {
    let function = &generics.functions()[position];
    let args = Vec::from_iter(earlier.iter().map(|value| Arg::positional(value.clone(), host.span)).chain(args));
    if args.iter().any(|arg| arg.value.has_unknown()) {
        return Err(Stop::Failed);
    }
    let names = Vec::from_iter(function.groups.iter().flatten().map(String::as_str));
    let ends_group = (1..function.groups.len()).any(|count| function.groups[..count].concat().len() == args.len());
    if ends_group && args.len() < names.len() && args.iter().all(|arg| arg.name.is_none()) {
        return host.bounded(Val::function(callee.clone(), args.into_iter().map(|arg| arg.value).collect()));
    }
    host.check_count(&format!("`{}`", function.name), names.len(), args.len())?;
    let args = Vec::from_iter(host.arrange(&function.name, &names, args)?.into_iter().flatten());
    let errors = host.diagnostics.len();
    let result = instantiate(host, (generics, position), &args);
    // An error in a closure may have come through another call, which is the one that tells.
    let is_new = |error: &&mut Diagnostic| !error.notes.iter().any(|note| note.contains(TYPE_NOTE));
    for error in host.diagnostics.iter_mut().skip(errors).filter(is_new) {
        *error = with_type(error.clone(), function);
    }
    result
}

fn with_type(error: Diagnostic, function: &Generic) -> Diagnostic {
    error.note(format!("{TYPE_NOTE} `{}` has the type `{}`", function.name, function.ty))
}

fn instantiate<'a>(
    host: &mut dyn Host<'a>,
    (generics, position): (&dyn Generics, usize),
    args: &[Arg<'a>],
) -> Lowered<'a> {
    let (mut exchange, mut arguments) = (Exchange::for_call(host, args), Vec::new());
    for arg in args {
        let value = host.with_all_variants(&arg.value)?;
        arguments.push(host.emitter().at(arg.span, |e| exchange.describe(e, &value, arg.span))?);
    }
    loop {
        let (outcome, work) =
            generics.instantiate(position, arguments.iter().map(|own| exchange.answered(own)).collect());
        host.spend(work / STEPS_PER_FUEL);
        host.check_limits()?;
        match outcome {
            Ok(Outcome::Asks(function, groups)) => {
                let span = exchange.values[function].1;
                at(host, span, |host| callbacks::ask(host, &mut exchange, function, &groups))?;
            }
            Ok(Outcome::Ready(instance)) => {
                let is_cut = instance.module.entries().any(|(entry, ..)| stores_floats(&instance.module, entry));
                let result = call(host, &exchange, instance)?;
                return if is_cut { without_derivative(host, &result, args) } else { Ok(result) };
            }
            Err(refusal) => return Err(refuse(host, &exchange, &generics.functions()[position], *refusal)),
        }
    }
}

fn at<'a, T>(host: &mut dyn Host<'a>, span: Span, lower: impl FnOnce(&mut dyn Host<'a>) -> T) -> T {
    let outer = std::mem::replace(&mut host.span, span);
    let lowered = lower(host);
    host.span = outer;
    lowered
}

/// The error goes to the call, and its place in the other language becomes a label.
fn refuse<'a>(host: &mut dyn Host<'a>, exchange: &Exchange<'a>, function: &Generic, refusal: Refusal) -> Stop<'a> {
    let Refusal { error, argument } = refusal;
    let (inner, own) = (error.span, argument.and_then(|id| exchange.values.get(id)));
    let error = Diagnostic { span: own.map_or(host.span, |(_, span)| *span), ..error };
    let error = match [Span::NONE, function.span].contains(&inner) {
        true => error.label(function.span, format!("`{}` is defined here", function.name)),
        false => error.label(inner, format!("found here, in this call of `{}`", function.name)),
    };
    // An axis or a count that a function has been passed may be a constant where that is called.
    let is_open = |(value, _): &(Val<'a>, Span)| match value {
        Val::Tensor(x) if x.rank() <= 1 && host.dtypes.settled(x.dtype) == Some(DType::I64) => {
            x.known.as_ref().is_none_or(|known| known.iter().any(|size| size.constant().is_none()))
        }
        _ => false,
    };
    if error.code == Some(Code::UNSUPPORTED) && exchange.values.iter().any(is_open) {
        let error = with_type(error, function).note("it may need to know an integer argument at compile time");
        return Stop::NeedsConstant(Box::new(error));
    }
    host.report(error)
}

fn call<'a>(host: &mut dyn Host<'a>, exchange: &Exchange<'a>, instance: Instance) -> Lowered<'a> {
    let Instance { module, inputs, result, callbacks } = instance;
    let (entry, function, _) = module.entries().next().expect("an instance has an entry");
    let result_types = function.result_types.clone();
    let mut args = Vec::new();
    for input in &inputs {
        match input {
            Input::Size(size) => args.push(host.materialize(size)),
            Input::Argument(id, layout) => {
                let (value, span) = &exchange.values[*id];
                host.emitter().at(*span, |e| exchange.lay_out(e, value, layout, &mut args))?;
            }
        }
    }
    let mut replacements = Replacements::default();
    for callback in &callbacks {
        let params = Vec::from_iter(module.function(callback.stub).param_types());
        let span = exchange.values[callback.function].1;
        replacements.insert(callback.stub, at(host, span, |host| callbacks::lower(host, exchange, callback, &params))?);
    }
    let (callee, captured) = link(host, module, entry, &replacements)?;
    let results = Vec::from_iter(result_types.iter().map(|ty| declare(host, ty)));
    host.append(Op::Call { callee }, [args, captured].concat(), Vec::new(), results.clone());
    exchange.assemble(host, &result, &mut results.into_iter())
}
