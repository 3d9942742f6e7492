//! A structured op of linalg, named or generic, as its loops, its operands and its body.

use super::affine;
use super::field::{Axis, Emitter, Field, Raised};
use super::raiser::{body, unsupported};
use super::types::refuse;
use crate::ir::{MAX_RANK, Size};
use crate::mlir::ffi;
use crate::mlir::ops::{self, Op, Value};
use melior::ir::{AffineMap, BlockRef};

pub struct Nest<'e, 'c> {
    pub op: Op<'c>,
    pub block: BlockRef<'c, 'c>,
    pub loops: Vec<Axis>,
    pub inputs: Vec<Access<'e, 'c>>,
    pub outputs: Vec<Access<'e, 'c>>,
}

/// An operand, whose extents have been checked against the loops'.
pub struct Access<'e, 'c> {
    pub tensor: Field<'e>,
    pub map: AffineMap<'c>,
}

impl<'e, 'c> Nest<'e, 'c> {
    pub fn read(op: Op<'c>, args: &[Field<'e>]) -> Raised<Nest<'e, 'c>> {
        let maps = ffi::indexing_maps(op).filter(|maps| maps.len() == args.len() && !ops::results(op).is_empty());
        let Some(maps) = maps else { return unsupported(op) };
        if maps[0].dim_count() > MAX_RANK {
            return refuse(format!("a nest may have at most {MAX_RANK} loops"));
        }
        let mut extents: Vec<Option<Size>> = vec![None; maps[0].dim_count()];
        for (tensor, &map) in args.iter().zip(&maps) {
            for (axis, extent) in plain_axes(map).zip(tensor.shape()) {
                let Some(known) = axis.map(|axis| &mut extents[axis]) else { continue };
                if known.is_none() || extent.constant().is_some() {
                    *known = Some(extent);
                }
            }
        }
        let Some(extents) = extents.into_iter().collect::<Option<Vec<_>>>() else {
            return refuse("no operand spans a loop");
        };
        let access = |(tensor, map): (&Field<'e>, AffineMap<'c>)| {
            let shape =
                plain_axes(map).zip(tensor.shape()).map(|(axis, own)| axis.map_or(own, |at| extents[at].clone()));
            Ok(Access { tensor: tensor.with_shape(&Vec::from_iter(shape))?, map })
        };
        let mut inputs = args.iter().zip(maps).map(access).collect::<Raised<Vec<_>>>()?;
        let outputs = inputs.split_off(args.len() - ops::results(op).len());
        let nest = Nest { op, block: body(op, 0)?, loops: extents.into_iter().enumerate().collect(), inputs, outputs };
        let is_plain = |output: &Access| {
            let mut kept = Vec::from_iter(plain_axes(output.map).flatten());
            kept.sort_unstable();
            let is_unit = |(expr, extent): (melior::ir::AffineExpr, Size)| {
                expr.is_dim() || (expr.is_constant() && expr.constant_value() == 0 && extent == Size::ONE)
            };
            kept.is_sorted_by(|a, b| a < b) && affine::results(output.map).zip(output.tensor.shape()).all(is_unit)
        };
        if nest.outputs.iter().all(is_plain) { Ok(nest) } else { refuse("a result's map must list loops, each once") }
    }

    /// The loops that an output has, in its order.
    pub fn kept(&self, output: &Access) -> Vec<Axis> {
        plain_axes(output.map).flatten().map(|axis| self.loops[axis].clone()).collect()
    }

    pub fn reduced(&self, output: &Access) -> Vec<Axis> {
        let kept = self.kept(output);
        self.loops.iter().filter(|axis| !kept.contains(axis)).cloned().collect()
    }

    /// An output with these elements.
    pub fn result(&self, output: &Access, elements: Field<'e>) -> Field<'e> {
        let result = elements.spread(&self.kept(output)).as_tensor();
        if result.rank() == output.tensor.rank() { result } else { result.reshaped(&output.tensor.shape()) }
    }

    pub fn yielded(&self) -> Vec<Value<'c>> {
        ops::ops_in(self.block).last().map(ops::operands).unwrap_or_default()
    }
}

/// What each of the operands holds at these positions.
pub fn load<'e>(out: &'e Emitter, operands: &[Access<'e, '_>], positions: &[Field<'e>]) -> Raised<Vec<Field<'e>>> {
    let load = |&Access { tensor, map }: &Access<'e, '_>| {
        if tensor.rank() == 0 { Ok(tensor) } else { tensor.at(&affine::evaluate(out, map, positions)?) }
    };
    operands.iter().map(load).collect()
}

/// For each result of the map, the loop that it is.
fn plain_axes(map: AffineMap) -> impl Iterator<Item = Option<usize>> {
    affine::results(map).map(|expr| expr.is_dim().then(|| expr.dim_position()))
}
