//! `vmap`, as a loop that collects its results. A pass then runs the steps as one batch.

use super::builtin::{Host, within};
use crate::diagnostics::Code;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::emitter::{Emitter, Located};
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Op, Region, Size, Symbolic, Value, partial};

pub fn vmap<'a>(host: &mut dyn Host<'a>, function: &Val<'a>, args: &[Arg<'a>]) -> Lowered<'a> {
    let firsts = args.iter().flat_map(|arg| arg.value.leaves()).filter_map(|x| x.shape.first().cloned());
    let count = firsts.min_by_key(|count| count.constant().is_none());
    let batch = |arg: &Arg<'a>| host.emitter().at(arg.span, |e| as_batch(e, &arg.value, count.as_ref()));
    let batches = args.iter().map(batch).collect::<Result<Vec<_>, _>>()?;
    let Some(count) = count else {
        return host.fail(Code::ARGUMENT_COUNT, "`vmap` needs a tensor to go over");
    };
    tabulate(host, &count, |host, index| {
        let mut row = |x: &Tensor| {
            let row = host.emit(Op::Gather { axis: 0 }, &[x.value, index.value], x.dtype, &x.shape[1..]);
            host.builder().facts.proven.insert(row.value);
            Tensor { origin: x.origin, ..row }
        };
        let rows = args.iter().zip(&batches).map(|(arg, batch)| Arg { value: batch.map(&mut row), expr: None, ..*arg });
        let rows = rows.collect();
        host.call(function, rows)
    })
}

/// The value, checked to have `count` rows in each of its tensors.
fn as_batch<'a>(e: &mut Emitter<'a>, value: &Val<'a>, count: Option<&Size>) -> Lowered<'a> {
    let mut checked = Vec::new();
    for x in value.leaves() {
        let Some((count, (own, rest))) = count.zip(x.shape.split_first()) else {
            let hint = "let the function capture what all rows share, as in `vmap(|x| f(x, k))(xs)`";
            return e.fail_with_hint(
                Code::RANK_MISMATCH,
                "`vmap` goes over the first axis, and a scalar has none",
                hint,
            );
        };
        let Some(x) = e.with_shape(&x, &[std::slice::from_ref(count), rest].concat()) else {
            let message = format!("`vmap` goes over {count} rows, but this has {own}");
            return e.fail_shapes(Code::DIMENSION_MISMATCH, message, &[&x]);
        };
        checked.push(x);
    }
    Ok(value.with_leaves(&mut checked.into_iter()))
}

/// What `row` gives for 0, 1, 2, ..., with each of its tensors stacked along a new first axis.
pub fn tabulate<'a>(
    host: &mut dyn Host<'a>,
    count: &Size,
    row: impl FnOnce(&mut dyn Host<'a>, &Tensor) -> Lowered<'a>,
) -> Lowered<'a> {
    let mut args = vec![host.index(0), host.materialize(count)];
    let start = host.builder().next_value();
    let (stacked, body) = within(host, Region::default(), |host| {
        let index = Tensor::new(host.parameter(TypeVar::I64, &[]), TypeVar::I64, Vec::new(), host.span);
        let value = row(host, &index)?;
        check_stackable(host, &value, start)?;
        Ok(value.map(&mut |y| {
            let shape = [std::slice::from_ref(count), &y.shape].concat();
            let rows = host.parameter(y.dtype, &partial(&shape));
            let next = host.emit(Op::Collect, &[rows, y.value, index.value], y.dtype, &shape);
            host.builder().region().results.push(next.value);
            Tensor { origin: y.origin, ..next }
        }))
    })?;
    for rows in stacked.leaves() {
        let zero = host.number(0, rows.dtype);
        args.push(host.fill(&zero, &rows.shape).value);
    }
    Ok(host.give_like(Op::For, args, vec![body], &stacked))
}

fn check_stackable<'a>(e: &mut Emitter<'a>, value: &Val<'a>, start: Value) -> Lowered<'a, ()> {
    if value.has_unknown() {
        return Err(Stop::Failed);
    }
    if value.has_function() {
        return e.fail(Code::TYPE_MISMATCH, "`vmap` stacks the results, and cannot stack a function");
    }
    for y in value.leaves() {
        e.check_rank(y.rank() + 1)?;
        if !is_known_before(e, &y, start) {
            let message = "`vmap` stacks the results, so their shape must not depend on what the function computes";
            let error = e.shape_error(Code::CANNOT_INFER, message, &[&y]);
            return Err(e.report(error.help("give the result a shape that is known outside, with a type or `reshape`")));
        }
    }
    Ok(())
}

/// Whether the shape follows from values that are older than `start`.
pub fn is_known_before(e: &Emitter, x: &Tensor, start: Value) -> bool {
    x.shape.iter().all(|size| e.body.builder.facts.predates(size, start))
}
