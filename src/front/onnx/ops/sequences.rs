//! Sequences and optional values inside a model. An optional value is the value itself.

use crate::front::onnx::element::{BOOL, F32};
use crate::front::onnx::errors::{Result, invalid, require, unsupported};
use crate::front::onnx::node::{Node, Operator, one, several};
use crate::front::onnx::tensors::{Packed, Sequence, Val, int, lesser};
use crate::ir::Size;

pub const OPERATORS: &[Operator] = &[
    one("SequenceEmpty", |n| Ok(n.emitter.sequence(Sequence::Listed(n.element("dtype", F32)?, Vec::new())))),
    one("SequenceConstruct", |n| Ok(listed(n, n.inputs_from(0)?))),
    one("SequenceLength", length),
    one("SequenceAt", at),
    one("SequenceInsert", insert),
    one("SequenceErase", erase),
    several("SequenceMap", map),
    one("SplitToSequence", split),
    one("ConcatFromSequence", concat),
    one("Optional", |n| n.value(0).ok_or_else(|| unsupported("an optional that is empty"))),
    one("OptionalGetElement", |n| n.value(0).ok_or_else(|| invalid("the optional is empty"))),
    one("OptionalHasElement", |n| Ok(n.emitter.number(u8::from(n.value(0).is_some()).into(), BOOL))),
];

/// A longer sequence is packed, or refused.
const MAX_LISTED: usize = 4096;

fn listed(n: &Node, items: Vec<Val>) -> Val {
    n.emitter.sequence(Sequence::Listed(items.first().map_or(F32, |first| first.element), items))
}

fn sequence(n: &Node) -> Result<Sequence> {
    n.value(0).and_then(|value| value.sequence.as_deref().cloned()).ok_or_else(|| invalid("input 0 must be a sequence"))
}

/// A position that may count from the end of so many items, and is below `end`.
fn place(position: i64, length: usize, end: usize) -> Result<usize> {
    let counted = usize::try_from(if position < 0 { position + length as i64 } else { position }).ok();
    counted
        .filter(|&place| place < end)
        .ok_or_else(|| invalid(format!("a sequence of {length} has no position {position}")))
}

fn fixed_position(n: &Node, input: usize) -> Result<Option<i64>> {
    Ok(n.fixed(input)?.and_then(|list| list.first().copied()))
}

fn length(n: &Node) -> Result<Val> {
    Ok(n.emitter.size(&match sequence(n)? {
        Sequence::Listed(_, items) => int(items.len() as i64),
        other => other.packed()?.length().clone(),
    }))
}

fn at(n: &Node) -> Result<Val> {
    match (sequence(n)?, n.input(1)?.as_number()) {
        (Sequence::Listed(_, items), Some(position)) => {
            Ok(items[place(position as i64, items.len(), items.len())?].clone())
        }
        (other, _) => other.packed()?.at(&n.input(1)?),
    }
}

fn insert(n: &Node) -> Result<Val> {
    let item = n.input(1)?;
    Ok(match (sequence(n)?, fixed_position(n, 2)?) {
        (Sequence::Growing(nth, added), None) => {
            n.emitter.sequence(Sequence::Growing(nth, [added, vec![item]].concat()))
        }
        (Sequence::Packed(packed), None) => {
            n.emitter.sequence(Sequence::Packed(Packed::joined(&[packed, Packed::of(&[item])?])?))
        }
        (other, position) => {
            let mut items = other.listed()?;
            if items.len() >= MAX_LISTED {
                return Err(unsupported(format!("a list of more than {MAX_LISTED} tensors")));
            }
            items.insert(position.map_or(Ok(items.len()), |at| place(at, items.len(), items.len() + 1))?, item);
            listed(n, items)
        }
    })
}

fn erase(n: &Node) -> Result<Val> {
    let mut items = sequence(n)?.listed()?;
    let erased = items.remove(place(fixed_position(n, 1)?.unwrap_or(-1), items.len(), items.len())?);
    Ok(n.emitter.sequence(Sequence::Listed(erased.element, items)))
}

fn map(n: &Node) -> Result<Vec<Val>> {
    let (body, length, values) = (n.graph("body")?, sequence(n)?.listed()?.len(), n.values_from(0)?);
    let column =
        |value: &Val| value.sequence.as_ref().map_or_else(|| Ok(vec![value.clone(); length]), |own| own.listed());
    let columns = values.iter().map(column).collect::<Result<Vec<_>>>()?;
    require(columns.iter().all(|items| items.len() == length), "the sequences differ in length")?;
    let mut results = vec![Vec::new(); body.outputs.len()];
    for nth in 0..length {
        let row = n.surroundings.run(body, &Vec::from_iter(columns.iter().map(|items| items[nth].clone())))?;
        require(row.iter().all(|x| x.sequence.is_none()), "the body must give tensors")?;
        results.iter_mut().zip(row).for_each(|(items, item)| items.push(item));
    }
    Ok(results.into_iter().map(|items| listed(n, items)).collect())
}

fn split(n: &Node) -> Result<Val> {
    let (x, given) = (n.input(0)?, n.optional(1));
    let (axis, keeps_axis) = (x.axis(n.int("axis", 0))?, n.int("keepdims", 1) != 0 || given.is_some());
    let extent = &x.shape[axis];
    if let Some(lengths) = given.as_ref().filter(|lengths| lengths.rank() > 0) {
        return Ok(listed(n, super::slices::parts(&x, axis, &lengths.sizes()?)?));
    }
    let each = given.map_or(Ok(Size::ONE), |each| each.natural())?;
    require(each != Size::ZERO, "the parts must not be empty")?;
    let count = extent.ceil_div(&each);
    let Some(count) = count.constant().filter(|&count| count <= MAX_LISTED as i64) else {
        let is_even = n.emitter.size(&count.times(&each)).equals(extent)?;
        n.emitter.check(&is_even, "SplitToSequence: a dynamic number of parts must all have one length")?;
        let rows = if keeps_axis { x.unmerge(axis, &[count, each])? } else { x };
        return Ok(n.emitter.sequence(Sequence::Packed(Packed::of_rows(&rows.move_axis(axis, 0)?)?)));
    };
    let part = |nth| {
        let start = each.times(&int(nth));
        x.part(axis, &start, &lesser(&each, &extent.minus(&start)))?.squeeze(if keeps_axis {
            &[]
        } else {
            std::slice::from_ref(&axis)
        })
    };
    Ok(listed(n, (0..count).map(part).collect::<Result<_>>()?))
}

fn concat(n: &Node) -> Result<Val> {
    let (axis, is_new) = (n.required("axis")?, n.flag("new_axis"));
    let Sequence::Listed(_, items) = sequence(n)? else { return sequence(n)?.packed()?.concat(axis, is_new) };
    let rank = items.first().ok_or_else(|| invalid("the sequence is empty"))?.rank();
    let axis = Val::axis_among(axis, rank + usize::from(is_new))?;
    if is_new { n.emitter.stack(&items, axis) } else { n.emitter.concat(&items, axis) }
}
