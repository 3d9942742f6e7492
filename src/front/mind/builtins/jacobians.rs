//! `jvp`, and `jacobian` as a batch of either mode.

use super::batches::{is_known_before, tabulate};
use super::builtin::{Host, within};
use super::derivatives::call_marked;
use crate::diagnostics::Code;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::emitter::{Emitter, Located, MAX_WEIGHT};
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Callee, Kind, Tensor, Val, Wrt};
use crate::ir::{Binary, Compare, Op, Region, Size, Symbolic};
use rustc_hash::FxHashMap;

pub fn jvp<'a>(host: &mut dyn Host<'a>, function: &Val<'a>, args: &[Arg<'a>]) -> Lowered<'a> {
    if args.is_empty() || args.len() % 2 == 1 || args.iter().any(|arg| arg.name.is_some()) {
        let message = "`jvp(f)` takes the arguments of `f` and then a tangent for each, all without names";
        return host.fail(Code::ARGUMENT_COUNT, message);
    }
    let (points, directions) = args.split_at(args.len() / 2);
    let mut moved = Vec::new();
    for (x, dx) in points.iter().zip(directions) {
        host.emitter().at(x.span, |e| e.check_differentiable(&x.value))?;
        let mut directions =
            host.emitter().at(dx.span, |e| e.match_tangent(&dx.value, &x.value))?.numbers().into_iter();
        let value = x.value.map_numbers(&mut |leaf| host.perturb(leaf, &directions.next().expect("they match")));
        moved.push(Arg::positional(value, x.span));
    }
    let targets = Val::tuple(moved.iter().map(|arg| arg.value.clone()).collect());
    let value = host.call(function, spread(function, moved))?;
    Ok(Val::tuple(vec![value.clone(), host.push_forward(&value, &targets)?]))
}

/// One tuple may hold all the arguments of a function that takes several.
fn spread<'a>(function: &Val<'a>, args: Vec<Arg<'a>>) -> Vec<Arg<'a>> {
    let takes_several =
        matches!(function.as_function(), Some((Callee::Source(closure), _)) if closure.def.params.len() > 1);
    match args[0].value.as_data() {
        Some(group) if takes_several && args.len() == 1 && group.kind == Kind::Tuple => {
            group.items.iter().map(|item| Arg::positional(item.clone(), args[0].span)).collect()
        }
        _ => args,
    }
}

/// It has the structure of the result, with that of the chosen arguments in the place of each tensor.
pub fn jacobian<'a>(host: &mut dyn Host<'a>, wrt: &Wrt, function: &Val<'a>, args: &[Arg<'a>]) -> Lowered<'a> {
    // The run that reverse mode needs also tells which mode has fewer directions.
    let (start, mut inputs) = (host.builder().next_value(), Size::ZERO);
    let ((value, targets), run) = within(host, Region::default(), |host| {
        call_marked(host, wrt, function, args.to_vec(), &mut |e, x| {
            inputs = inputs.plus(&Size::product(&x.shape));
            e.watch(x)
        })
    })?;
    host.check_differentiable(&value)?;
    let highest = |value: &Val| value.leaves().iter().map(Tensor::rank).max().unwrap_or(0);
    host.check_rank(highest(&value).max(1) + highest(&targets).max(1))?;
    if value.weight().saturating_mul(targets.weight()) > MAX_WEIGHT {
        return Err(host.exceed(format!("this Jacobian has more than {MAX_WEIGHT} parts")));
    }

    let outputs = count(&value.numbers());
    // The tags of a result are values of that run.
    let is_fixed = !value.contains(&Val::is_tagged);
    let may_go_forward =
        is_fixed && outputs != Size::ONE && value.leaves().iter().all(|y| is_known_before(host, y, start));
    if may_go_forward && (inputs == Size::ONE || outputs.minus(&inputs).is_nonnegative()) {
        return by_columns(host, wrt, function, args, &inputs, &value);
    }
    if !may_go_forward || inputs.minus(&outputs).is_nonnegative() {
        host.builder().region().insts.extend(run.insts);
        return by_rows(host, &value, &targets);
    }
    let (columns, mut forward) =
        within(host, Region::default(), |host| by_columns(host, wrt, function, args, &inputs, &value))?;
    let (rows, mut reverse) = within(host, run, |host| by_rows(host, &value, &targets))?;
    [forward.results, reverse.results] = [&columns, &rows].map(|all| all.leaves().iter().map(|x| x.value).collect());
    let [inputs, outputs] = [inputs, outputs].map(|size| host.materialize(&size));
    let goes_forward = host.compare(Compare::Le, inputs, outputs);
    Ok(host.give_like(Op::If, vec![goes_forward], vec![forward, reverse], &rows))
}

fn by_rows<'a>(host: &mut dyn Host<'a>, value: &Val<'a>, targets: &Val<'a>) -> Lowered<'a> {
    if let Val::Tensor(loss) = value
        && loss.rank() == 0
    {
        return Ok(host.gradient(loss, targets));
    }
    let outputs = value.numbers();
    let rows = tabulate(host, &count(&outputs), |host, index| {
        let mut offset = Size::ZERO;
        let seeds = Vec::from_iter(outputs.iter().map(|y| unit(host, index, &advance(&mut offset, y), y)));
        Ok(host.pull_back(&outputs, &seeds, &targets.without_tags()))
    })?;
    let rows = targets.with_numbers(rows.leaves());
    let mut offset = Size::ZERO;
    Ok(value.expand_numbers(&mut |y| {
        let first = advance(&mut offset, y);
        rows.map_numbers(&mut |rows| block(host, rows, &first, &y.shape))
    }))
}

/// `like` is the result of another run.
fn by_columns<'a>(
    host: &mut dyn Host<'a>,
    wrt: &Wrt,
    function: &Val<'a>,
    args: &[Arg<'a>],
    inputs: &Size,
    like: &Val<'a>,
) -> Lowered<'a> {
    let (seed, mut firsts, mut targets) = (host.last_seed().value, FxHashMap::default(), Val::unit());
    let columns = tabulate(host, inputs, |host, index| {
        // Every direction sees the same draws.
        host.draw_after(seed);
        let mut offset = Size::ZERO;
        let value;
        (value, targets) = call_marked(host, wrt, function, args.to_vec(), &mut |e, x| {
            let first = advance(&mut offset, x);
            let direction = unit(e, index, &first, x);
            let moved = e.perturb(x, &direction);
            firsts.insert(moved.value, first);
            moved
        })?;
        let tangent = host.push_forward(&value, &targets)?;
        host.match_exactly(&tangent.without_tags(), &like.without_tags())
    })?;
    Ok(like.with_numbers(columns.leaves()).expand_numbers(&mut |columns| {
        targets.map_numbers(&mut |x| {
            let block = block(host, columns, &firsts[&x.value], &x.shape);
            host.permute(&block, (x.rank()..block.rank()).chain(0..x.rank()).collect())
        })
    }))
}

fn count(tensors: &[Tensor]) -> Size {
    tensors.iter().fold(Size::ZERO, |count, x| count.plus(&Size::product(&x.shape)))
}

/// Moves on by the elements of `x`, and gives where they start.
fn advance(offset: &mut Size, x: &Tensor) -> Size {
    let end = offset.plus(&Size::product(&x.shape));
    std::mem::replace(offset, end)
}

/// Zeros like `like`, whose elements are numbered from `first`, with a one at `index` if that is among them.
fn unit(e: &mut Emitter, index: &Tensor, first: &Size, like: &Tensor) -> Tensor {
    let count = [Size::product(&like.shape)];
    let ((shape, extents), first) = (e.extents(&count, &[]), e.materialize(first));
    let positions = e.emit(Op::Arange { shape }, &extents, TypeVar::I64, &count).value;
    let numbers = e.emit(Op::Binary(Binary::Add), &[positions, first], TypeVar::I64, &count).value;
    let marks = e.emit(Op::Compare(Compare::Eq), &[numbers, index.value], TypeVar::BOOL, &count);
    let marks = e.reshaped(&marks, &like.shape);
    e.cast(&marks, like.dtype)
}

/// The rows from `first` on that belong to a tensor of this shape, with its axes in the place of their own.
fn block(e: &mut Emitter, rows: &Tensor, first: &Size, shape: &[Size]) -> Tensor {
    let (count, rest) = ([Size::product(shape)], &rows.shape[1..]);
    let bounds = [rows.value, e.materialize(first), e.index(1)];
    let (sizes, args) = e.extents(&count, &bounds);
    let part = e.emit(Op::Slice { axes: vec![0], sizes }, &args, rows.dtype, &[&count, rest].concat());
    e.builder().facts.proven.insert(part.value);
    e.reshaped(&part, &[shape, rest].concat())
}
