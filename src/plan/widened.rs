//! Finds the tensors that are only weights in a wider form, such as `w as f32` and `q as f32 * scale`.
//!
//! Products and gathers compute them as they read them, so they never exist in memory.

use super::nests::as_nest;
use crate::forms::plan::{Nest, Shapes};
use crate::forms::structured::{BodyBuilder, Function, Generic, Index, Integers, Kind, Node, Op, Region};
use crate::ir::{Tensor, Value};
use rustc_hash::FxHashMap;

/// Fewer elements stay in the cache once they are widened.
const MIN_ELEMENTS: i64 = 4096;
/// The arithmetic for an element of a constant, and for one of a parameter.
const MAX_ARITHMETIC: [usize; 2] = [48, 8];
/// So many elements may share a byte, and at least so many share a scale.
const SHARING: i64 = 8;

/// What a tensor comes from, if light maps make it of constants and parameters alone.
#[derive(Clone, Copy)]
pub struct Origin {
    arithmetic: usize,
    /// The most elements that it takes from one tensor of 8 or 16 bits, and from one of more.
    narrow: i64,
    wide: i64,
    count: i64,
    pub is_constant: bool,
}

impl Origin {
    fn stored(shapes: &Shapes, value: Value, is_constant: bool) -> Option<Origin> {
        let count = shapes.types[value.index()].element_count()?;
        let (narrow, wide) = if shapes.dtype(value).size() <= 2 { (count, 0) } else { (0, count) };
        Some(Origin { arithmetic: 0, narrow, wide, count, is_constant })
    }

    /// Whether it is much smaller as it is stored.
    pub fn is_compact(self) -> bool {
        self.count >= MIN_ELEMENTS && self.narrow >= self.count / SHARING && self.wide <= self.count / SHARING
    }
}

#[derive(Default)]
pub struct Origins(FxHashMap<Value, Origin>);

impl Origins {
    /// A reshaped constant becomes a constant of its own on the way.
    pub fn new(function: &mut Function, shapes: &Shapes) -> Origins {
        let params = function.body.params.iter().filter(|&&param| shapes.is_tensor(param));
        let mut origins = Origins(params.filter_map(|&it| Some((it, Origin::stored(shapes, it, false)?))).collect());
        origins.region(&mut function.body, shapes, &mut FxHashMap::default());
        origins
    }

    pub fn get(&self, value: Value) -> Option<Origin> {
        self.0.get(&value).copied()
    }

    fn region(&mut self, region: &mut Region, shapes: &Shapes, constants: &mut FxHashMap<Value, Tensor>) {
        for inst in &mut region.insts {
            inst.regions.iter_mut().for_each(|inner| self.region(inner, shapes, constants));
            let Some(&result) = inst.results.first().filter(|&&result| shapes.is_tensor(result)) else { continue };
            let Some(shape) = shapes.types[result.index()].static_shape() else { continue };
            if let Op::Reshape(source, _) = inst.op
                && let Some(tensor) = constants.get(&source)
                && let Some(reshaped) = Tensor::from_bytes(tensor.dtype(), shape, tensor.bytes().clone())
            {
                inst.op = Op::Const(reshaped);
            }
            let origin = if let Op::Const(tensor) = &inst.op {
                constants.insert(result, tensor.clone());
                Origin::stored(shapes, result, true)
            } else if let Op::Reshape(source, _) = inst.op {
                self.get(source)
            } else if let Op::Generic(Generic { kind: Kind::Map(_), .. }) | Op::Slice { .. } = inst.op {
                as_nest(inst, shapes).and_then(|map| self.of_map(&map))
            } else {
                None
            };
            self.0.extend(origin.map(|origin| (result, origin)));
        }
    }

    fn of_map(&self, map: &Nest) -> Option<Origin> {
        let count = map.known_count(0)?;
        let mut whole = Origin { arithmetic: map.arithmetic(), narrow: 0, wide: 0, count, is_constant: true };
        for (load, tensor, _) in map.reads() {
            let part = self.get(tensor).filter(|_| map.is_affine_load(load))?;
            // A slice takes its share of each source.
            let share = |elements: i64| elements / (part.count / count.max(1)).max(1);
            whole.arithmetic += part.arithmetic;
            (whole.narrow, whole.wide) = (whole.narrow.max(share(part.narrow)), whole.wide.max(share(part.wide)));
            whole.is_constant &= part.is_constant;
        }
        (whole.arithmetic <= MAX_ARITHMETIC[usize::from(!whole.is_constant)]).then_some(whole)
    }
}

/// A reshape between static shapes, as a map. Axes that it leaves alone keep their plain indices.
pub fn reshape_as_map(source: Value, result: Value, shapes: &Shapes) -> Option<Nest> {
    let (old, new) = (shapes.types[source.index()].static_shape()?, shapes.types[result.index()].static_shape()?);
    let count = |extents: &[i64]| extents.iter().product::<i64>();
    if count(&old) != count(&new) || count(&old) == 0 {
        return None;
    }
    let mut body = BodyBuilder::default();
    let mut indices = vec![body.zero(); old.len()];
    let long = |shape: &[i64]| Vec::from_iter((0..shape.len()).filter(|&axis| shape[axis] != 1));
    // Each run of axes ends where both shapes have as many elements behind it.
    let ends = |shape: &[i64], other: &[i64], axis: usize| {
        (0..=other.len()).any(|first| count(&other[first..]) == count(&shape[axis + 1..]))
    };
    let (old_axes, new_axes) = (long(&old), long(&new));
    let old_runs = old_axes.split_inclusive(|&axis| ends(&old, &new, axis));
    for (from, to) in old_runs.zip(new_axes.split_inclusive(|&axis| ends(&new, &old, axis))) {
        if let (&[from], &[to]) = (from, to) {
            indices[from] = Index::Whole(to);
            continue;
        }
        let mut rest = to.iter().fold(body.index(0), |flat, &axis| {
            let (extent, position) = (body.index(new[axis]), body.axis(axis));
            body.times_plus(flat, extent, position)
        });
        let mut span: i64 = from.iter().map(|&axis| old[axis]).product();
        for &axis in from {
            span /= old[axis];
            let span = body.index(span);
            indices[axis] = Index::At(body.quotient(rest, span));
            rest = body.remainder(rest, span);
        }
    }
    let (dtype, extents) = (shapes.dtype(result), shapes.extents(result).to_vec());
    let element = body.node(Node::Load(source, indices), dtype);
    Some(Nest::new(Generic { extents, rank: new.len(), body: body.body, kind: Kind::Map(element) }, result, dtype))
}
