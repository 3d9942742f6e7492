//! The functions that make tensors.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::diagnostics::Code;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::dtypes::{TypeVar, is_number};
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::ty::Form;
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Binary, Compare, DType, DimOp, Op, Reduction, Size, Symbolic, Unary};

builtins! {
    "zeros" | "ones": ("shape"; "dtype") => filled,
    "full": ("shape", "value"; "dtype") => full,
    "eye": ("n"; "dtype") => eye,
    "arange": ("start|n"; "end|stop", "step", "dtype") => arange,
    "one_hot": ("indices", "n"; "dtype") => one_hot,
    "randn" | "rand": ("shape"; "seed", "dtype") => random,
}

pub fn given_dtype<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>, position: usize) -> Lowered<'a, Option<TypeVar>> {
    args.optional(e, position, |e, value| {
        let dtype = match value {
            Val::Type(ty) => {
                if let Form::Tensor(dtype, _) = ty.form {
                    Some(dtype)
                } else {
                    None
                }
            }
            Val::Text(name) => DType::from_name(name).map(TypeVar::from),
            _ => None,
        };
        dtype.map_or_else(|| e.expected("an element type, such as `f32`", value), Ok)
    })
}

/// The dtype that is given, or else the one that the use asks for, or else `f32`.
fn dtype<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>, position: usize) -> Lowered<'a, TypeVar> {
    let dtype = given_dtype(e, args, position)?.unwrap_or_else(|| e.dtypes.fresh_leaning_float());
    e.dtypes.note_use_in_tensor(dtype);
    Ok(dtype)
}

fn filled<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let (shape, dtype) = (args.shape(e, 0, false)?, dtype(e, args, 1)?);
    let element = e.number((args.name == "ones").into(), dtype);
    Ok(e.fill(&element, &shape).knowing(None))
}

fn full<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let (shape, value, dtype) = (args.shape(e, 0, false)?, args.read(e, 1, Emitter::as_tensor)?, dtype(e, args, 2)?);
    let element = if e.dtypes.unify(value.dtype, dtype) { value } else { e.cast(&value, dtype) };
    e.built(|e| e.broadcast_to(&element, &shape))
}

fn arange<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let dtype = given_dtype(e, args, 3)?;
    dtype.into_iter().try_for_each(|dtype| e.allow(dtype, args.name, is_number))?;
    let [first] = args.tensors(e)?;
    let (end, step) = (args.optional(e, 1, Emitter::as_tensor)?, args.optional(e, 2, Emitter::as_tensor)?);
    if end.is_none() && step.is_none() && e.dtypes.may_be(first.dtype, DType::is_integer) {
        let count = args.read(e, 0, Emitter::as_extent)?;
        let positions = e.positions(&count);
        return Ok(e.cast(&positions, dtype.unwrap_or(TypeVar::I64)));
    }
    let step = step.unwrap_or_else(|| e.number(1, first.dtype));
    let (start, end) = end.map_or_else(|| (e.number(0, first.dtype), first.clone()), |end| (first.clone(), end));
    for bound in [&start, &end, &step] {
        if bound.rank() > 0 {
            return e.expected("a number", &bound.clone().into());
        }
        e.same_dtype(&start, bound, args.name)?;
    }
    e.allow(start.dtype, args.name, is_number)?;
    if let Some(dtype) = dtype.filter(|_| !e.dtypes.may_be(start.dtype, DType::is_integer)) {
        e.dtypes.unify(start.dtype, dtype);
    }
    let count = count_of_steps(e, [&start, &end, &step])?;
    let positions = e.positions(&count);
    let positions = e.cast(&positions, start.dtype);
    let offsets = e.binary(Binary::Mul, args.name, &positions, &step)?;
    let values = e.binary(Binary::Add, args.name, &start, &offsets)?;
    Ok(e.cast(&values, dtype.unwrap_or(start.dtype)))
}

/// `(end - start) / step`, rounded up, or 0.
fn count_of_steps<'a>(e: &mut Emitter<'a>, [start, end, step]: [&Tensor; 3]) -> Lowered<'a, Size> {
    const STANDS_STILL: &str = "the step of `arange` is 0";
    match step.known_scalar().and_then(Size::constant) {
        Some(0) => return e.fail(Code::OUT_OF_BOUNDS, STANDS_STILL),
        Some(_) => {}
        None => {
            let zero = e.number(0, step.dtype);
            let moves = e.compare(Compare::Ne, step.value, zero.value);
            e.assert_in_bounds(moves, &[STANDS_STILL], &[]);
        }
    }
    if !e.dtypes.may_be(start.dtype, DType::is_integer) {
        let length = e.binary(Binary::Sub, "arange", end, start)?;
        let steps = e.binary(Binary::Div, "arange", &length, step)?;
        let steps = e.unary(Unary::Ceil, "arange", &steps)?;
        let steps = e.cast(&steps, TypeVar::I64);
        return Ok(e.scalar_size(&steps).at_least_zero());
    }
    let mut size = |bound: &Tensor| e.as_size(&bound.clone().into());
    let (start, end, step) = (size(start)?, size(end)?, size(step)?);
    Ok(match step.constant() {
        Some(1..) => end.minus(&start).at_least_zero().ceil_div(&step),
        _ => Size::ZERO.minus(&start.minus(&end).apply(DimOp::Div, &step)).at_least_zero(),
    })
}

fn eye<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let (count, dtype) = (args.read(e, 0, Emitter::as_extent)?, dtype(e, args, 1)?);
    let rows = e.positions(&count);
    mark(e, &rows, &count, dtype)
}

fn one_hot<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let ([indices], count, dtype) = (args.tensors(e)?, args.read(e, 1, Emitter::as_extent)?, dtype(e, args, 2)?);
    e.allow(indices.dtype, args.name, DType::is_integer)?;
    let indices = e.cast(&indices, TypeVar::I64);
    check_labels(e, &indices, &count);
    mark(e, &indices, &count, dtype)
}

/// A negative label stands for no class. One beyond the classes is a mistake.
fn check_labels<'a>(e: &mut Emitter<'a>, labels: &Tensor, count: &Size) {
    let every_axis = Op::Reduce { kind: Reduction::Max, axes: (0..labels.rank()).collect(), keepdims: false };
    let greatest =
        if labels.rank() == 0 { labels.value } else { e.scalar_op(every_axis, &[labels.value], TypeVar::I64) };
    let count = e.materialize(count);
    let holds = e.compare(Compare::Lt, greatest, count);
    e.assert_in_bounds(holds, &["one_hot: the label ", " is out of bounds for ", " classes"], &[greatest, count]);
}

/// For each index, a row of `count` elements with a one at that position.
fn mark<'a>(e: &mut Emitter<'a>, indices: &Tensor, count: &Size, dtype: TypeVar) -> Lowered<'a, Tensor> {
    e.check_rank(indices.rank() + 1)?;
    let shape = [&indices.shape[..], std::slice::from_ref(count)].concat();
    let (rows, columns) = (e.repeat_along(indices, vec![indices.rank()], &shape), e.positions(count));
    let marks = e.comparison(Compare::Eq, "==", &rows, &columns)?;
    Ok(Tensor { origin: e.span, ..e.cast(&marks, dtype) })
}

fn random<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let (sizes, element) = (args.shape(e, 0, false)?, dtype(e, args, 2)?);
    e.allow(element, args.name, DType::is_float)?;
    let seed = match args.optional(e, 1, Emitter::as_size)? {
        Some(seed) => e.materialize(&seed),
        None => e.next_seed(),
    };
    let ((shape, operands), dtype) = (e.extents(&sizes, &[seed]), DType::F32);
    Ok(e.emit(
        if args.name == "randn" { Op::Randn { dtype, shape } } else { Op::Rand { dtype, shape } },
        &operands,
        element,
        &sizes,
    ))
}
