//! Convolutions and pools.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::diagnostics::Code;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::dtypes::is_number;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{
    DType, MAX_WINDOW_ATTRIBUTE, Op, Padding, Pool, Size, Symbolic, Window, infer_sizes, show_shape, span,
};

builtins! {
    "conv" | "conv2d": ("x", "w|filter"; "strides|stride", "padding", "dilations|dilation", "groups", "dtype|out_dtype") => conv,
    "conv_transpose": ("y|x", "w|filter"; "strides|stride", "padding", "dilations|dilation", "groups", "dtype|out_dtype") => conv_transpose,
    "maxpool2d" | "avgpool2d": ("x", "window"; "strides|stride", "padding") => pool,
}

fn conv<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let ([x, filter], window) = operands(e, args)?;
    let rank = window.rank();
    let (channels, inputs) = (&x.shape[rank + 1], filter.shape[rank].times(&Size::Const(window.groups as i64)));
    if channels.contradicts(&inputs) {
        let (image, kernel) = (show_shape(&x.shape), show_shape(&filter.shape));
        let groups = if window.groups > 1 { format!(" in {} groups", window.groups) } else { String::new() };
        let message =
            format!("the image {image} has {channels} channels, but the filter {kernel} takes {inputs}{groups}");
        return e.fail_shapes(Code::CONV_CHANNELS, message, &[&x, &filter]);
    }
    let op = match window.strides[..] {
        [rows, columns] if window.dilations == [1, 1] && window.groups == 1 => {
            let pads = window.pads(0).zip(window.pads(1));
            let padding = pads.map_or(Padding::Same, |pads| Padding::Explicit(pads.into()));
            Op::Conv2d { strides: [rows as i64, columns as i64], padding }
        }
        _ => Op::Conv { window },
    };
    let [x, filter] = [x, filter].map(|x| e.widen_bytes(&x, &op));
    e.built(|e| e.apply(op, &[&x, &filter], x.dtype))
}

/// The result has the least extents that `conv` takes to those of `y`.
fn conv_transpose<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let ([y, filter], window) = operands(e, args)?;
    let rank = window.rank();
    let (features, outputs) = (&y.shape[rank + 1], &filter.shape[rank + 1]);
    if features.contradicts(outputs) {
        let (image, kernel) = (show_shape(&y.shape), show_shape(&filter.shape));
        let message = format!("the image {image} has {features} channels, but the filter {kernel} gives {outputs}");
        return e.fail_shapes(Code::CONV_CHANNELS, message, &[&y, &filter]);
    }
    let mut shape = y.shape.clone();
    for axis in 0..rank {
        let last = y.shape[axis + 1].minus(&Size::ONE).times(&Size::Const(window.strides[axis] as i64));
        let reach = |[front, back]: [i64; 2]| {
            span(&filter.shape[axis], window.dilations[axis]).minus(&Size::Const(front + back))
        };
        let extent = last.plus(&window.pads(axis).map_or(Size::ONE, reach));
        shape[axis + 1] = e.extent(extent, false)?;
    }
    shape[rank + 1] = filter.shape[rank].times(&Size::Const(window.groups as i64));
    let (sizes, dynamic) = e.extents(&shape[1..=rank], &[]);
    let op = Op::ConvTranspose { window, sizes };
    let [y, filter] = [y, filter].map(|x| e.widen_bytes(&x, &op));
    let types = [&y, &filter].map(|x| (DType::F32, &x.shape[..]));
    if let Err(error) = infer_sizes(&op, &types, &shape[1..=rank]) {
        return e.fail_shapes(error.code.unwrap_or(Code::TYPE_MISMATCH), error.message, &[&y, &filter]);
    }
    Ok(e.emit(op, &[&[y.value, filter.value], &dynamic[..]].concat(), y.dtype, &shape))
}

fn operands<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, ([Tensor; 2], Window)> {
    let [x, filter] = super::products::factors(e, args)?;
    e.check_factors(&x, &filter, args.name)?;
    if args.name == "conv2d" {
        image(e, &x)?;
        image(e, &filter)?;
    } else if x.rank() != filter.rank() || !(3..=5).contains(&x.rank()) {
        let (image, kernel) = (show_shape(&x.shape), show_shape(&filter.shape));
        let message = format!("an image and its filter both have rank 3, 4 or 5, unlike {image} and {kernel}");
        return e.fail_shapes(Code::RANK_MISMATCH, message, &[&x, &filter]);
    }
    let rank = x.rank() - 2;
    let steps = |e: &mut Emitter<'a>, position: usize, what: &str| {
        let read = |e: &mut Emitter<'a>, value: &Val<'a>| {
            let numbers = each_axis(e, value, rank)?;
            counts(e, numbers, 1, what)
        };
        Ok(args.optional(e, position, read)?.unwrap_or(vec![1; rank]))
    };
    let (strides, dilations) = (steps(e, 2, "strides")?, steps(e, 4, "dilations")?);
    let groups = args.optional(e, 5, |e, value| {
        let groups = e.as_constant(value, "`groups`")?;
        counts(e, vec![groups], 1, "groups")
    })?;
    let pads = padding(e, args, rank)?.map(|pads| counts(e, pads, 0, "padding")).transpose()?;
    let (same, groups) = (pads.is_none(), groups.map_or(1, |groups| groups[0]));
    Ok(([x, filter], Window { strides, dilations, same, pads: pads.unwrap_or_default(), groups }))
}

fn counts<'a>(e: &mut Emitter<'a>, numbers: Vec<i64>, least: i64, what: &str) -> Lowered<'a, Vec<usize>> {
    if !numbers.iter().all(|number| (least..=MAX_WINDOW_ATTRIBUTE).contains(number)) {
        return e.fail(Code::INVALID_STRIDES, format!("{what} must be from {least} to 2^30"));
    }
    Ok(numbers.into_iter().map(|number| number as usize).collect())
}

fn pool<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let greatest = args.name == "maxpool2d";
    let [x] = args.tensors(e)?;
    e.allow(x.dtype, args.name, if greatest { is_number } else { DType::is_float })?;
    image(e, &x)?;
    let window = args.read(e, 1, pair)?;
    let (strides, padding) = (args.optional(e, 2, pair)?.unwrap_or(window), padding(e, args, 2)?);
    let padding = padding.map_or(Padding::Same, |pads| Padding::Explicit([[pads[0], pads[1]], [pads[2], pads[3]]]));
    let pool = Pool { window, strides, padding };
    let op = if greatest { Op::MaxPool { pool } } else { Op::AvgPool { pool } };
    e.built(|e| e.apply(op, &[&x], x.dtype))
}

fn image<'a>(e: &mut Emitter<'a>, x: &Tensor) -> Lowered<'a, [Size; 4]> {
    x.shape.clone().try_into().or_else(|_| {
        e.fail_shapes(
            Code::RANK_MISMATCH,
            format!("images and filters have rank 4, unlike {}", show_shape(&x.shape)),
            &[x],
        )
    })
}

fn pair<'a>(e: &mut Emitter<'a>, value: &Val<'a>) -> Lowered<'a, [i64; 2]> {
    each_axis(e, value, 2).map(|numbers| [numbers[0], numbers[1]])
}

/// One number may stand for all.
fn each_axis<'a>(e: &mut Emitter<'a>, value: &Val<'a>, rank: usize) -> Lowered<'a, Vec<i64>> {
    let numbers = e.as_constants(value, "a window or a stride")?;
    match (numbers.len(), rank) {
        (1, _) => Ok(vec![numbers[0]; rank]),
        (count, _) if count == rank => Ok(numbers),
        (_, 2) => e.fail(Code::INVALID_STRIDES, "expected two numbers: one for the rows, and one for the columns"),
        _ => e.fail(Code::INVALID_STRIDES, format!("expected one number for each spatial axis, and there are {rank}")),
    }
}

/// The zeros before and behind each axis, or `None` for "same".
fn padding<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>, rank: usize) -> Lowered<'a, Option<Vec<i64>>> {
    let padding = args.optional(e, 3, |e, value| match value {
        Val::Text(name) if name.eq_ignore_ascii_case("valid") => Ok(Some(vec![0; 2 * rank])),
        Val::Text(name) if name.eq_ignore_ascii_case("same") => Ok(None),
        _ if !matches!(value, Val::Text(_))
            && let pads = e.as_constants(value, "padding")?
            && pads.len() == 2 * rank =>
        {
            Ok(Some(pads))
        }
        _ => {
            let pairs = if rank == 2 {
                "[top, bottom], [left, right]".into()
            } else {
                vec!["[before, after]"; rank].join(", ")
            };
            e.fail(Code::INVALID_STRIDES, format!("padding is \"valid\", \"same\" or `[{pairs}]`"))
        }
    })?;
    Ok(padding.unwrap_or(Some(vec![0; 2 * rank])))
}
