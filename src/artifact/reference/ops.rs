//! The reference's ops in terms of ours.

use super::fail;
use crate::artifact::lenient::{Attrs, broadcast, filled, named_op};
use crate::artifact::text::Literal;
use crate::artifact::wire::Parsed;
use crate::ir::{Builder, Compare, DType, Extent, Op, Scalar, Type, Value};

/// Part of an axis. Negative positions count from the end, and `end` is cut to the extent.
pub struct Range {
    pub axis: i64,
    pub start: i64,
    pub end: Option<i64>,
    pub step: i64,
}

pub fn dtype(name: &str) -> Parsed<DType> {
    DType::from_name(name).map_or_else(|| fail(format!("mindc has no element type `{name}`")), Ok)
}

pub fn fill(builder: &mut Builder, ty: &Type, value: f64) -> Parsed<Value> {
    if ty.static_shape().is_none() {
        return fail("a constant has a dimension whose size is not stored");
    }
    let scalar = if ty.dtype.is_float() { Scalar::float(ty.dtype, value) } else { Scalar::int(ty.dtype, value as i64) };
    filled(builder, scalar, &ty.shape)
}

/// Adds an op with one result, by the name and attributes that the reference has for it.
pub fn apply(builder: &mut Builder, name: &str, mut attrs: Attrs, args: &[Value]) -> Parsed<Value> {
    let args = agree(builder, args)?;
    // An empty list of axes means the default.
    attrs.retain(|(key, value)| key == "shape" || !matches!(value, Literal::Atoms(atoms) if atoms.is_empty()));
    let name = match (name, &args[..]) {
        ("relu_grad", &[gradient, x]) => {
            let zero = builder.scalar(Scalar::int(builder.ty(x).dtype, 0));
            let positive = builder.op(Op::Compare(Compare::Gt), &[x, zero])?;
            let (op, args) = broadcast(builder, Op::Where, &[positive, gradient, zero])?;
            return builder.op(op, &args);
        }
        ("conv2d.grad.input", _) => window_sizes(&mut attrs, 1).map(|()| "conv2d_grad_input")?,
        ("conv2d.grad.filter", _) => window_sizes(&mut attrs, 0).map(|()| "conv2d_grad_filter")?,
        ("expand", _) => "unsqueeze",
        ("mod", _) => "rem",
        _ => name.strip_prefix("bit").unwrap_or(name),
    };
    let op = named_op(name, attrs, args.first().map(|&arg| builder.ty(arg)), None)?;
    let (op, args) = broadcast(builder, op, &args)?;
    let is_comparison = matches!(op, Op::Compare(_));
    match builder.inst(op, &args)?[..] {
        [result] if is_comparison => builder.op(Op::Cast { dtype: DType::I64 }, &[result]),
        [result] => Ok(result),
        _ => fail(format!("`{name}` has no single result")),
    }
}

/// Keeps the height and width of a gradient's four extents.
fn window_sizes(attrs: &mut Attrs, first: usize) -> Parsed<()> {
    match attrs.iter_mut().find(|(key, _)| ["extents", "is", "fs"].contains(&key.as_str())) {
        Some((key, Literal::Atoms(extents))) if extents.len() == 4 => {
            (*key, *extents) = ("sizes".to_string(), extents[first..first + 2].to_vec());
            Ok(())
        }
        _ => fail("the gradient of a convolution needs four extents"),
    }
}

/// The reference stores every scalar as an `i64` or an `f64`. One takes the element type of what it meets.
fn agree(builder: &mut Builder, args: &[Value]) -> Parsed<Vec<Value>> {
    let mut args = args.to_vec();
    if let [a, b] = args[..] {
        let adapts = |scalar: &Type, other: &Type| match scalar.dtype {
            _ if scalar.rank() > 0 || scalar.dtype == other.dtype => false,
            DType::I64 => true,
            DType::F64 => other.dtype.is_float(),
            _ => false,
        };
        let mut pairs = [(1, b, a), (0, a, b)].into_iter();
        if let Some((position, scalar, other)) = pairs.find(|&(_, x, other)| adapts(builder.ty(x), builder.ty(other))) {
            args[position] = builder.op(Op::Cast { dtype: builder.ty(other).dtype }, &[scalar])?;
        }
    }
    Ok(args)
}

pub fn gather(builder: &mut Builder, x: Value, indices: Value, attrs: Attrs) -> Parsed<Value> {
    let op = named_op("gather", attrs, Some(builder.ty(x)), None)?;
    builder.op(op, &[x, indices])
}

/// Picks one position on each of the given axes, and drops those.
pub fn index(builder: &mut Builder, x: Value, positions: &[(i64, i64)]) -> Parsed<Value> {
    let range =
        |&(axis, start): &(i64, i64)| Range { axis, start, end: start.checked_add(1).filter(|&end| end != 0), step: 1 };
    let sliced = slice(builder, x, &Vec::from_iter(positions.iter().map(range)))?;
    let attrs = vec![("axes".to_string(), Literal::ints(positions.iter().map(|&(axis, _)| axis)))];
    let op = named_op("squeeze", attrs, Some(builder.ty(sliced)), None)?;
    builder.op(op, &[sliced])
}

pub fn slice(builder: &mut Builder, mut x: Value, ranges: &[Range]) -> Parsed<Value> {
    for range in ranges {
        let shape = &builder.ty(x).shape;
        let from_end = |position: i64, extent: i64| if position < 0 { position + extent } else { position };
        let axis = from_end(range.axis, shape.len() as i64) as usize;
        let Some(&Some(extent)): Option<&Extent> = shape.get(axis) else {
            return fail(format!("{} has no axis {} of a known size to slice", builder.ty(x), range.axis));
        };
        let (start, end) =
            (from_end(range.start, extent), range.end.map_or(extent, |end| from_end(end, extent).min(extent)));
        if range.step < 1 || start < 0 || start > end {
            return fail(format!(
                "the slice {start}:{end}:{} does not run forwards within {extent} elements",
                range.step
            ));
        }
        let size = ((end - start) as u64).div_ceil(range.step as u64) as i64;
        let args = [x, builder.scalar(start), builder.scalar(range.step)];
        x = builder.op(Op::Slice { axes: vec![axis], sizes: vec![Some(size)] }, &args)?;
    }
    Ok(x)
}
