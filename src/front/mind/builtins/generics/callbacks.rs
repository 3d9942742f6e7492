//! Runs the functions that the other language has been given, at the types that it calls them with.

use super::exchange::{Exchange, declare, types};
use crate::diagnostics::Code;
use crate::front::mind::builtins::batches::is_known_before;
use crate::front::mind::builtins::builtin::{Host, within};
use crate::front::mind::builtins::reverse_rules::moved_in;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Callee, Val};
use crate::ir::generic::{Callback, Layout};
use crate::ir::{FuncId, Region, Size, Symbolic, Type, Value};
use rustc_hash::FxHashMap;

/// Finds out what a function gives, and drops its code.
pub fn ask<'a>(
    host: &mut dyn Host<'a>,
    exchange: &mut Exchange<'a>,
    function: usize,
    groups: &[Layout],
) -> Lowered<'a, ()> {
    let (start, params) = (host.body.builder.next_value(), Vec::from_iter(groups.iter().flat_map(types)));
    let (result, _) = within(host, Region::default(), |host| run(host, exchange, function, groups, &params, &[]))?;
    if let Some(y) = result.leaves().iter().find(|y| !is_known_before(host, y, start)) {
        let message =
            "the shape of this function's result becomes part of a type, so it must not depend on what it computes";
        let error = host.shape_error(Code::CANNOT_INFER, message, &[y]);
        return Err(host.report(error.help("give the result a shape that is known outside, with a type or `reshape`")));
    }
    // Nothing else of this run may be used outside it.
    let result = result.map(&mut |y| y.clone().knowing(None));
    let result = host.with_all_variants(&result)?;
    let described = exchange.describe(host, &result, exchange.values[function].1)?;
    exchange.results.insert(function, described);
    Ok(())
}

/// A function of the IR for a stub with these parameters, and the values that it takes behind them.
pub fn lower<'a>(
    host: &mut dyn Host<'a>,
    exchange: &Exchange<'a>,
    callback: &Callback,
    params: &[Type],
) -> Lowered<'a, (FuncId, Vec<Value>)> {
    let (results, mut region) = within(host, Region::default(), |host| {
        let value = run(host, exchange, callback.function, &callback.groups, params, &callback.constants)?;
        let (errors, mut results) = (host.diagnostics.len(), Vec::new());
        let laid_out = exchange.lay_out(host, &value, &callback.result, &mut results);
        host.diagnostics.iter_mut().skip(errors).for_each(|error| error.message += ", as the result of this function");
        laid_out.map(|()| results)
    })?;
    region.results = results;
    let (draft, captured) = host.outline("callback", region);
    Ok((host.add_function(draft)?, captured))
}

/// A group that is a tuple is spread over several parameters, unless the function has just one for it.
fn run<'a>(
    host: &mut dyn Host<'a>,
    exchange: &Exchange<'a>,
    function: usize,
    groups: &[Layout],
    params: &[Type],
    constants: &[Option<i64>],
) -> Lowered<'a> {
    let params = Vec::from_iter(params.iter().map(|ty| declare(host, ty)));
    host.body.builder.region().params.extend(&params);
    let known =
        FxHashMap::from_iter(params.iter().copied().zip(constants).filter_map(|(param, own)| Some((param, (*own)?))));
    let (mut params, mut whole, mut spread) = (params.into_iter(), Vec::new(), Vec::new());
    for group in groups {
        let value = exchange.assemble(host, group, &mut params)?.map(&mut |x| match known.get(&x.value) {
            Some(&constant) => host.size_value(&Size::Const(constant)),
            None => x.clone(),
        });
        spread.push(match (group, value.as_data()) {
            (Layout::Tuple(_), Some(tuple)) => tuple.items.clone(),
            _ => vec![value.clone()],
        });
        whole.push(value);
    }
    let (mut value, mut done) = (moved_in(&exchange.values[function].0), 0);
    loop {
        let fits = |args: &Vec<_>| arity(&value).is_some_and(|counts| counts.contains(&args.len()));
        let ways = (done + 1..=groups.len())
            .rev()
            .flat_map(|end| [(end, spread[done..end].concat()), (end, whole[done..end].to_vec())]);
        let (end, args) = ways.clone().find(|(_, args)| fits(args)).or(ways.clone().next()).unwrap_or_default();
        let args = args.into_iter().map(|arg| Arg::positional(arg, host.span)).collect();
        (value, done) = (host.call(&value, args)?, end);
        if done == groups.len() {
            return if value.has_unknown() { Err(Stop::Failed) } else { Ok(value) };
        }
    }
}

/// How many arguments a function takes, where its source says so.
fn arity(function: &Val) -> Option<std::ops::RangeInclusive<usize>> {
    match function.as_function()? {
        (Callee::Source(closure), _) => {
            let params = &closure.def.params;
            Some(params.iter().filter(|param| param.default.is_none()).count()..=params.len())
        }
        (Callee::Typed | Callee::Derivative(..), [inner, ..]) => arity(inner),
        _ => None,
    }
}
