//! The operators that read shapes, or give the same elements another one.

use crate::diagnostics::Code;
use crate::front::onnx::element::I64;
use crate::front::onnx::errors::{Result, error, invalid, require};
use crate::front::onnx::node::{Node, Operator, missing, one};
use crate::front::onnx::tensors::{Val, int};
use crate::ir::Size;

pub const OPERATORS: &[Operator] = &[
    one("Shape", shape),
    one("Size", |n| Ok(n.emitter.size(&n.input(0)?.count()))),
    one("Reshape", reshape),
    one("Flatten", flatten),
    one("Squeeze", squeeze),
    one("Unsqueeze", unsqueeze),
    one("Transpose", transpose),
    one("Expand", |n| n.input(0)?.filled(&n.emitter.joint_shape(&n.input(0)?.shape, &n.input(1)?.sizes()?)?)),
    one("Tile", tile),
    one("Concat", concat),
    one("DepthToSpace", depth_to_space),
    one("SpaceToDepth", space_to_depth),
];

fn shape(n: &Node) -> Result<Val> {
    let shape = n.input(0)?.shape;
    let rank = shape.len() as i64;
    let place = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let (start, end) = (place(n.int("start", 0)), place(n.int("end", rank)));
    Ok(n.emitter.sizes(&shape[start..end.max(start)]))
}

/// A size that follows from extents is taken as it is. Only one that comes from data can turn out to be -1.
fn reshape(n: &Node) -> Result<Val> {
    let (x, mut sizes, copies_zeros) = (n.input(0)?, n.input(1)?.sizes()?, !n.flag("allowzero"));
    let is_data = |size: &Size| !n.emitter.is_natural(size) && size.symbols().iter().any(|symbol| !symbol.is_extent);
    for (size, own) in sizes.iter_mut().zip(&x.shape).filter(|(size, own)| copies_zeros && size != own) {
        let given = n.emitter.size(size);
        if *size == Size::ZERO || is_data(size) {
            *size = given.unless(&given.equals(0)?, own)?.size()?;
        } else if size.constant().is_none() {
            let is_plain = given.differs(0)?.or(n.emitter.size(own).equals(0)?)?;
            n.emitter.check(&is_plain, "Reshape: a computed extent is 0, where that of the input is not")?;
        }
    }
    require(sizes.iter().filter(|&size| *size == int(-1)).count() <= 1, "only one extent may be -1")?;
    if let Some(open) = sizes.iter().position(|size| *size == int(-1)) {
        let mut rest = x.shape.clone();
        let mut others = [&sizes[..open], &sizes[open + 1..]].concat();
        others.retain(|size| rest.iter().position(|own| own == size).map(|at| rest.remove(at)).is_none());
        let (count, others) = (Size::product(&rest), Size::product(&others));
        sizes[open] = count.quotient(&others).unwrap_or_else(|| count.exact_div(&others));
    } else if sizes.iter().any(is_data) {
        let rest = n.emitter.size(&x.count()).over(n.emitter.size(&Size::product(&sizes)).abs()?)?;
        for size in sizes.iter_mut().filter(|size| is_data(size)) {
            *size = n.emitter.size(size).unless(&n.emitter.size(size).equals(-1)?, &rest)?.size()?;
        }
    }
    x.reshape(&sizes)
}

fn flatten(n: &Node) -> Result<Val> {
    let (x, axis) = (n.input(0)?, n.int("axis", 1));
    let (front, back) = x.shape.split_at(if axis == x.rank() as i64 { x.rank() } else { x.axis(axis)? });
    x.reshape(&[Size::product(front), Size::product(back)])
}

/// With no axes, the rank would depend on whether a dynamic extent is 1, so none may be.
fn squeeze(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    if let Some(axes) = n.fixed_list("axes", 1)?.filter(|axes| !axes.is_empty()) {
        return x.squeeze(&Val::axes_among(&axes, x.rank())?);
    }
    for size in x.shape.iter().filter(|size| size.constant().is_none()) {
        n.emitter.check(&n.emitter.size(size).differs(1)?, "Squeeze: with no axes, a dynamic extent must not be 1")?;
    }
    x.squeeze(&Vec::from_iter((0..x.rank()).filter(|&axis| x.shape[axis] == Size::ONE)))
}

fn unsqueeze(n: &Node) -> Result<Val> {
    let (x, given) = (n.input(0)?, n.fixed_list("axes", 1)?.ok_or_else(|| missing("axes"))?);
    let axes = Val::axes_among(&given, x.rank() + given.len())?;
    if axes.len() < given.len() {
        Err(error(Code::DUPLICATE_AXIS, "an axis is named twice"))
    } else {
        x.unsqueeze(&axes)
    }
}

fn transpose(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    let given = n.ints("perm").map(|axes| axes.iter().map(|&axis| x.axis(axis)).collect::<Result<Vec<_>>>());
    x.permute(&given.unwrap_or_else(|| Ok((0..x.rank()).rev().collect()))?)
}

fn tile(n: &Node) -> Result<Val> {
    let (x, repeats) = (n.input(0)?, n.input(1)?.sizes()?);
    require(repeats.len() == x.rank(), "there must be a number of repeats for each axis")?;
    let mut repeated = repeats.iter().enumerate().filter(|(_, count)| **count != Size::ONE);
    repeated.try_fold(x, |x, (axis, count)| x.repeat(vec![axis], std::slice::from_ref(count))?.merge(axis..axis + 2))
}

fn concat(n: &Node) -> Result<Val> {
    let (mut parts, axis) = (n.inputs_from(0)?, n.input(0)?.axis(n.required("axis")?)?);
    // A shape keeps the sizes that are known, though others come from data.
    let is_short = |part: &Val| part.element == I64 && matches!(part.shape[..], [Size::Const(0..=8)]);
    if parts.iter().all(is_short) && parts.iter().any(|part| part.known().is_some()) {
        parts = parts.iter().map(|part| Ok(n.emitter.sizes(&part.sizes()?))).collect::<Result<_>>()?;
    }
    n.emitter.concat(&parts, axis)
}

fn blocks(n: &Node) -> Result<(Val, Size, bool)> {
    let block = n.count("blocksize", None).map_err(|_| invalid("`blocksize` must be a positive number"))?;
    Ok((n.input(0)?, int(block), n.choice("mode", &["DCR", "CRD"])? == "DCR"))
}

fn depth_to_space(n: &Node) -> Result<Val> {
    let (x, block, depth_is_last) = blocks(n)?;
    let depth = x.dims::<4>()?[1].exact_div(&block.times(&block));
    let spread = if depth_is_last {
        x.unmerge(1, &[block.clone(), block, depth])?.permute(&[0, 3, 4, 1, 5, 2])?
    } else {
        x.unmerge(1, &[depth, block.clone(), block])?.permute(&[0, 1, 4, 2, 5, 3])?
    };
    spread.merge(4..6)?.merge(2..4)
}

fn space_to_depth(n: &Node) -> Result<Val> {
    let (x, block, depth_is_last) = blocks(n)?;
    let [batch, depth, height, width] = x.dims()?;
    let cut = x.reshape(&[batch, depth, height.exact_div(&block), block.clone(), width.exact_div(&block), block])?;
    cut.permute(if depth_is_last { &[0, 3, 5, 1, 2, 4] } else { &[0, 1, 3, 5, 2, 4] })?.merge(1..4)
}
