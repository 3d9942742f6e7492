//! `checkpoint` and `custom_vjp`, which change what the reverse pass does with a call.

use super::builtin::{Host, within};
use crate::diagnostics::Code;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Callee, Kind, Tensor, Val};
use crate::ir::{DType, Op, Region, Size, Symbolic, partial};
use rustc_hash::FxHashSet;

/// The call becomes a function of its own, with a `checkpoint` on each result.
pub fn checkpoint<'a>(host: &mut dyn Host<'a>, function: &Val<'a>, mut args: Vec<Arg<'a>>) -> Lowered<'a> {
    args.iter_mut().for_each(|arg| arg.value = moved_in(&arg.value));
    let start = host.builder().next_value();
    let (value, mut region) = within(host, Region::default(), |host| {
        let value = host.call(&moved_in(function), args)?;
        let mark = Op::Checkpoint { again: false };
        Ok(value.relocate(&mut |y| Tensor {
            value: host.emit(mark.clone(), &[y.value], y.dtype, &y.shape).value,
            ..y.clone()
        }))
    })?;
    region.results = value.all_tensors().iter().map(|y| y.value).collect();
    let (draft, captured) = host.outline("checkpoint", region);
    let callee = host.add_function(draft)?;
    let sizes =
        value.all_tensors().into_iter().flat_map(|y| [y.shape, y.known.as_deref().unwrap_or_default().to_vec()]);
    let symbols = sizes.flatten().flat_map(|size| Vec::from_iter(size.symbols().into_iter().cloned().map(Size::from)));
    let outer = FxHashSet::from_iter(symbols.filter(|symbol| host.body.builder.facts.predates(symbol, start)));
    Ok(host.push_call(callee, captured, &value, |symbol| outer.get(&Size::from(symbol.clone())).cloned()))
}

/// A value as another function of the IR sees it, which cannot name a `watch` of this one.
pub fn moved_in<'a>(value: &Val<'a>) -> Val<'a> {
    value.relocate(&mut |x| Tensor { watched: false, ..x.clone() })
}

/// The function sees its arguments as constants, so that only what it captures gets its own derivative.
pub fn custom_vjp<'a>(host: &mut dyn Host<'a>, function: &Val<'a>, rule: &Val<'a>, args: &[Arg<'a>]) -> Lowered<'a> {
    if let Some((Callee::Source(closure), _)) = rule.as_function()
        && closure.def.params.len() != args.len() + 2
    {
        let message =
            format!("the rule must take {} arguments, but takes {}", args.len() + 2, closure.def.params.len());
        return host.fail_with_hint(
            Code::ARGUMENT_COUNT,
            message,
            "it gets the arguments, the value and the cotangent",
        );
    }
    let mut cut = |x: &Tensor| match host.dtypes.may_be(x.dtype, DType::is_float) {
        true => Tensor {
            value: host.emit(Op::StopGradient, &[x.value], x.dtype, &x.shape).value,
            watched: false,
            ..x.clone()
        },
        false => x.clone(),
    };
    let constants = args.iter().map(|arg| Arg { value: arg.value.map(&mut cut), ..*arg }).collect();
    let value = host.call(function, constants)?;
    if value.has_unknown() {
        return Err(Stop::Failed);
    }
    let arguments = Val::tuple(args.iter().map(|arg| arg.value.clone()).collect());
    let floats = Floats::among(host, &[&value, &arguments]);
    let (outputs, inputs) = (floats.of(&value), floats.of(&arguments));
    if outputs.is_empty() {
        return Ok(value);
    }
    let (results, mut region) =
        match within(host, Region::default(), |host| lower_rule(host, rule, &value, &arguments, &floats)) {
            // The rule calls a function whose result is still being inferred. All this is lowered again afterwards.
            Err(Stop::Exit(_)) => return Ok(value),
            lowered => lowered?,
        };
    region.results = results.iter().map(|dx| dx.value).collect();
    let (draft, captured) = host.outline("rule", region);
    let op = Op::CustomVjp { rule: host.add_function(draft)?, outputs: outputs.len(), inputs: inputs.len() };
    let operands = outputs.iter().chain(&inputs).map(|x| x.value).chain(captured).collect();
    let like = Val::tuple(outputs.into_iter().map(Val::from).collect());
    let mut given = host.give_like(op, operands, Vec::new(), &like).leaves().into_iter();
    Ok(value.map(&mut |y| if floats.has(y) { given.next().expect("one for each float") } else { y.clone() }))
}

/// Calls the rule on parameters for the cotangent, the value and the arguments. Gives the cotangents of their floats.
fn lower_rule<'a>(
    host: &mut dyn Host<'a>,
    rule: &Val<'a>,
    value: &Val<'a>,
    arguments: &Val<'a>,
    floats: &Floats,
) -> Lowered<'a, Vec<Tensor>> {
    let cotangent = floats.parameters(host, value, |e, y| {
        let zero = e.number(0, y.dtype);
        e.fill(&zero, &y.shape)
    });
    let [value, arguments] = [value, arguments].map(|like| floats.parameters(host, like, |_, x| x.clone()));
    let arguments = &arguments.as_group().expect("it is a tuple").items;
    let all = arguments.iter().chain([&value, &cotangent]).map(|arg| Arg::positional(arg.clone(), host.span)).collect();
    let given = host.call(&moved_in(rule), all)?;
    let given = match given.as_data() {
        _ if arguments.len() == 1 => std::slice::from_ref(&given),
        Some(group) if group.kind == Kind::Tuple && group.items.len() == arguments.len() => &group.items,
        _ => return host.expected(&format!("a rule that gives a tuple of {} cotangents", arguments.len()), &given),
    };
    let mut cotangents = Vec::new();
    for (dx, x) in given.iter().zip(arguments) {
        if !floats.of(x).is_empty() {
            let pairs = host.match_tangent(dx, x)?.leaves().into_iter().zip(x.leaves());
            cotangents.extend(pairs.filter_map(|(dx, x)| floats.has(&x).then_some(dx)));
        }
    }
    Ok(cotangents)
}

/// The element types that count as floats. They are settled before the rule, whose interface rests on them.
struct Floats(FxHashSet<TypeVar>);

impl Floats {
    fn among(e: &mut Emitter, values: &[&Val]) -> Floats {
        let dtypes = values.iter().flat_map(|value| value.leaves()).map(|x| x.dtype);
        Floats(
            dtypes
                .filter(|&dtype| e.likely_dtype(dtype).is_float() && e.dtypes.restrict(dtype, DType::is_float))
                .collect(),
        )
    }

    fn has(&self, x: &Tensor) -> bool {
        self.0.contains(&x.dtype)
    }

    fn of(&self, value: &Val) -> Vec<Tensor> {
        value.leaves().into_iter().filter(|x| self.has(x)).collect()
    }

    /// `like`, with a parameter for each float, and what `other` gives for any other tensor.
    fn parameters<'a>(
        &self,
        e: &mut Emitter<'a>,
        like: &Val<'a>,
        other: fn(&mut Emitter<'a>, &Tensor) -> Tensor,
    ) -> Val<'a> {
        like.map_numbers(&mut |x| {
            if !self.has(x) {
                return other(e, x);
            }
            let param = e.parameter(x.dtype, &partial(&x.shape));
            Tensor { origin: x.origin, ..e.adopt(param, partial(&x.shape)) }
        })
    }
}
