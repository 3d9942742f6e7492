//! The operations of Core IR in terms of ours.

use crate::artifact::lenient::{broadcast, named_op};
use crate::artifact::text::Literal;
use crate::artifact::wire::Parsed;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{Binary, Builder, DType, DimOp, Extent, Op, Reduction, Shaped, Size, Symbolic, Type, Value};

/// No extent is as large, so a larger bound of a slice means the same, and no sum of two overflows.
const MAX_BOUND: i64 = 1 << 61;

fn fail<T>(code: Code, message: impl Into<String>) -> Parsed<T> {
    Err(Diagnostic::error(code, Span::NONE, message))
}

fn shaped(builder: &mut Builder, x: Value) -> Shaped<DType> {
    let shape = builder.ty(x).shape.iter().map(|extent| extent.map(Size::Const)).collect();
    builder.adopt(x, shape)
}

/// `x`, checked to have the type that its instruction declares.
pub fn declared(builder: &mut Builder, x: Value, ty: &Type) -> Parsed<Value> {
    let own = builder.ty(x).clone();
    if own.refines(ty) {
        return Ok(x);
    }
    let differs = own.shape.iter().zip(&ty.shape).any(|(a, b)| a.zip(*b).is_some_and(|(a, b)| a != b));
    let code = match () {
        () if own.dtype != ty.dtype => Code::TYPE_MISMATCH,
        () if own.rank() != ty.rank() => Code::RANK_MISMATCH,
        () if differs => Code::DIMENSION_MISMATCH,
        () => {
            let x = shaped(builder, x);
            let sizes = x.shape.iter().zip(&ty.shape).map(|(own, given)| given.map_or(own.clone(), Size::Const));
            let (shape, args) = builder.extents(&Vec::from_iter(sizes), &[x.value]);
            return builder.op(Op::CheckShape { shape }, &args);
        }
    };
    fail(code, format!("the result is a {own}, but is declared as a {ty}"))
}

pub fn broadcasting(builder: &mut Builder, op: Op, operands: &[Value]) -> Parsed<Value> {
    let (op, operands) = broadcast(builder, op, operands)?;
    builder.op(op, &operands)
}

pub fn matmul(builder: &mut Builder, operands: [Value; 2]) -> Parsed<Value> {
    if operands.iter().any(|&x| builder.ty(x).rank() < 2) {
        return fail(Code::RANK_MISMATCH, "the operands of `MatMul` must have rank 2 or more");
    }
    broadcasting(builder, Op::Matmul, &operands)
}

/// An op whose one attribute is a list of axes, which may count from the end.
pub fn with_list(builder: &mut Builder, name: &str, key: &str, axes: &[i64], x: Value) -> Parsed<Value> {
    let op = named_op(name, vec![(key.to_owned(), Literal::ints(axes.iter().copied()))], Some(builder.ty(x)), None)?;
    builder.op(op, &[x])
}

/// No axes are all of them, and give a scalar whatever `keepdims` says. A mean of integers rounds towards zero.
pub fn reduce(builder: &mut Builder, kind: Reduction, x: Value, axes: &[i64], keepdims: bool) -> Parsed<Value> {
    let (dtype, rank) = (builder.ty(x).dtype, builder.ty(x).rank() as i64);
    let (axes, keepdims) = if axes.is_empty() { (Vec::from_iter(0..rank), false) } else { (axes.to_vec(), keepdims) };
    let attrs = [("axes", Literal::ints(axes.iter().copied())), ("keepdims", Literal::atom(keepdims))];
    let name = if kind == Reduction::Mean && dtype.is_float() { "mean" } else { "sum" };
    let op = named_op(name, attrs.map(|(key, value)| (key.to_owned(), value)).into(), Some(builder.ty(x)), None)?;
    let reduced = builder.op(op, &[x])?;
    if kind == Reduction::Sum || dtype.is_float() {
        return Ok(reduced);
    }
    let shape = shaped(builder, x).shape;
    let count = builder.materialize(&Size::product(axes.iter().map(|axis| &shape[axis.rem_euclid(rank) as usize])));
    let count = builder.op(Op::Cast { dtype }, &[count])?;
    builder.op(Op::Binary(Binary::Div), &[reduced, count])
}

/// One extent may follow from the number of elements, and any other that is left open from the declared type.
pub fn reshape(builder: &mut Builder, x: Value, mut shape: Vec<Extent>, ty: &Type) -> Parsed<Value> {
    if shape.iter().filter(|extent| extent.is_none()).count() > 1 {
        shape.iter_mut().zip(&ty.shape).for_each(|(own, declared)| *own = own.or(*declared));
    }
    let given = Size::product(&Vec::from_iter(shape.iter().flatten().copied().map(Size::Const)));
    let open = shape.iter().filter(|extent| extent.is_none()).count();
    if open > 1 || (open == 1 && given == Size::ZERO) {
        return fail(
            Code::CANNOT_INFER,
            "only one extent of a `Reshape` can follow from the others, which must not be 0",
        );
    }
    let count = Size::product(&shaped(builder, x).shape);
    let sizes = shape.iter().map(|extent| extent.map_or_else(|| count.apply(DimOp::Div, &given), Size::Const));
    let (shape, args) = builder.extents(&Vec::from_iter(sizes), &[x]);
    builder.op(Op::Reshape { shape }, &args)
}

/// With no axes it removes every extent of 1, unless the declared type keeps the rank.
pub fn squeeze(builder: &mut Builder, x: Value, axes: &[i64], ty: &Type) -> Parsed<Value> {
    if !axes.is_empty() || ty.rank() == builder.ty(x).rank() {
        return with_list(builder, "squeeze", "axes", axes, x);
    }
    builder.op(named_op("squeeze", Vec::new(), Some(builder.ty(x)), None)?, &[x])
}

fn one_for_each_axis(builder: &Builder, x: Value, count: usize) -> Parsed<()> {
    match builder.ty(x) {
        ty if ty.rank() == count => Ok(()),
        ty => fail(Code::RANK_MISMATCH, format!("a {ty} needs {} in this list, not {count}", ty.rank())),
    }
}

pub fn element(builder: &mut Builder, x: Value, indices: &[i64]) -> Parsed<Value> {
    one_for_each_axis(builder, x, indices.len())?;
    indices.iter().try_fold(x, |x, &index| {
        let index = builder.scalar(index);
        builder.op(Op::Gather { axis: 0 }, &[x, index])
    })
}

/// Bounds are clamped to the extent, so a negative one is 0.
pub fn slice(builder: &mut Builder, x: Value, ranges: &[[i64; 3]]) -> Parsed<Value> {
    one_for_each_axis(builder, x, ranges.len())?;
    let least = |a: &Size, b: &Size| a.plus(b).minus(&a.apply(DimOp::Max, b));
    let (mut args, mut sizes) = (vec![x], Vec::new());
    for (extent, range) in shaped(builder, x).shape.iter().zip(ranges) {
        if range[2] < 1 {
            return fail(Code::INVALID_STRIDES, "the step of a slice must be positive");
        }
        let [start, end, step] = range.map(|bound| Size::Const(bound.clamp(0, MAX_BOUND)));
        let end = least(&end, extent);
        let start = least(&start, &end);
        args.extend([builder.materialize(&start), builder.materialize(&step)]);
        sizes.push(end.minus(&start).ceil_div(&step));
    }
    let (sizes, args) = builder.extents(&sizes, &args);
    builder.op(Op::Slice { axes: (0..ranges.len()).collect(), sizes }, &args)
}
