//! Parts of a tensor.

use crate::diagnostics::Code;
use crate::front::onnx::errors::{Result, error, require};
use crate::front::onnx::node::{Node, Operator, missing, one, several};
use crate::front::onnx::tensors::{Val, int, lesser};
use crate::ir::Size;

pub const OPERATORS: &[Operator] =
    &[one("Slice", slice), several("Split", split), one("Trilu", triangle), one("ReverseSequence", reverse_sequence)];

/// No tensor is this long, so a bound beyond it means "to the end".
const ENDLESS: i64 = 1 << 48;

fn slice(n: &Node) -> Result<Val> {
    let bounds = |name, position| n.list(name, position).ok_or_else(|| missing(name))?.sizes();
    let (mut x, starts, ends) = (n.input(0)?, bounds("starts", 1)?, bounds("ends", 2)?);
    let axes = n.fixed_list("axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = n.fixed(4)?.unwrap_or_else(|| vec![1; starts.len()]);
    require([ends.len(), axes.len(), steps.len()] == [starts.len(); 3], "the bounds differ in length")?;
    for (((start, end), axis), step) in starts.iter().zip(&ends).zip(axes).zip(steps) {
        require(step != 0, "a step is 0")?;
        let (axis, stride) = (x.axis(axis)?, int(step.clamp(-ENDLESS, ENDLESS).abs()));
        let extent = x.shape[axis].clone();
        let count = |low: &Size, high: &Size| match high.minus(low) {
            distance if *low == Size::ZERO || n.emitter.is_natural(&distance) => distance.ceil_div(&stride),
            distance => distance.at_least_zero().ceil_div(&stride),
        };
        x = if step > 0 {
            let start = place(n, start, &extent, 0)?;
            x.slice(axis, &start, &stride, &count(&start, &place(n, end, &extent, 0)?))?
        } else {
            let behind = place(n, start, &extent, 1)?.apply(crate::ir::DimOp::Max, &lesser(&extent, &Size::ONE));
            let steps = n.emitter.arange(&count(&place(n, end, &extent, 1)?, &behind))?.times(&stride)?;
            x.gather(axis, &n.emitter.size(&behind).minus(1)?.minus(steps)?)?
        };
    }
    Ok(x)
}

/// A bound that may count from the end, plus `offset`, from 0 to the extent.
fn place(n: &Node, bound: &Size, extent: &Size, offset: i64) -> Result<Size> {
    let shifted = bound.plus(&int(offset));
    let place = match bound.constant() {
        Some(ENDLESS..) => extent.clone(),
        Some(bound) if bound <= -ENDLESS => Size::ZERO,
        Some(..0) => extent.plus(&shifted).at_least_zero(),
        _ if shifted == Size::ZERO => Size::ZERO,
        _ if n.emitter.is_natural(bound) => lesser(&shifted, extent),
        _ => {
            let counted = n.emitter.size(bound).at_most(extent)?.wrapped(extent)?.plus(offset)?;
            lesser(&counted.size()?.at_least_zero(), extent)
        }
    };
    Ok(n.emitter.simplified(&place))
}

fn split(n: &Node) -> Result<Vec<Val>> {
    let (x, parts) = (n.input(0)?, n.output_count() as i64);
    let axis = x.axis(n.int("axis", 0))?;
    require(parts > 0 && n.int("num_outputs", parts) == parts, "`num_outputs` is not the number of outputs")?;
    let extent = &x.shape[axis];
    let lengths = match n.list("split", 1).filter(|lengths| lengths.count() != Size::ZERO) {
        Some(lengths) => lengths.sizes()?,
        None => {
            let each = extent.ceil_div(&int(parts));
            let last = if n.opset < 18 { each.clone() } else { extent.minus(&each.times(&int(parts - 1))) };
            [vec![each; parts as usize - 1], vec![last]].concat()
        }
    };
    self::parts(&x, axis, &lengths)
}

pub fn parts(x: &Val, axis: usize, lengths: &[Size]) -> Result<Vec<Val>> {
    let (extent, mut start, mut results) = (&x.shape[axis], Size::ZERO, Vec::new());
    for length in lengths {
        results.push(x.part(axis, &start, length)?);
        start = start.plus(length);
    }
    if start.contradicts(extent) {
        return Err(error(Code::DIMENSION_MISMATCH, format!("the parts add up to {start}, and not to {extent}")));
    }
    x.emitter.check(&x.emitter.size(&start).equals(extent)?, "Split: the parts do not add up to the whole")?;
    Ok(results)
}

fn triangle(n: &Node) -> Result<Val> {
    let (x, diagonal) = (n.input(0)?, n.optional(1).map_or(Ok(Size::ZERO), |k| k.size())?);
    let distance = x.indices(x.axis(-1)?)?.minus(x.indices(x.axis(-2)?)?)?;
    x.only_if(&if n.int("upper", 1) != 0 { distance.from(&diagonal)? } else { distance.up_to(&diagonal)? }, 0)
}

fn reverse_sequence(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    let (batch, time) = (x.axis(n.int("batch_axis", 1))?, x.axis(n.int("time_axis", 0))?);
    let (lengths, steps) = (n.input(1)?.along(batch, x.rank())?, x.indices(time)?);
    x.take_along(time, &steps.unless(&steps.below(&lengths)?, lengths.minus(1)?.minus(&steps)?)?.expand(&x.shape)?)
}
