//! `%matrix`, as ops on tensors.

use crate::diagnostics::Code;
use crate::front::mim::extract::Body;
use crate::front::mim::graph::{Built, Def};
use crate::front::mim::plugins::matrix::Space;
use crate::front::mim::plugins::{Call, tensor_type};
use crate::ir::{Op, Reduction, Value};

impl Body<'_, '_> {
    pub(super) fn matrix(&mut self, def: Def, call: &Call) -> Built<Vec<Value>> {
        let (word, world) = (call.axiom.word(), self.world_mut());
        let (result, arity) = (world.project(def, 2, 1)?, world.literal_arity(world.ty(call.last())));
        let (ty, parts) = (world.ty(result), world.projections(call.last(), arity.unwrap_or(1))?);
        if word == "map_reduce" {
            let Some(space) = Space::of(world, call)? else {
                return Err(
                    world.error(Code::UNSUPPORTED, "map_reduce: ranks and labels must be known at compile time")
                );
            };
            return self.map_reduce(&space, [parts[0], parts[1], parts[2]]);
        }
        let memory = self.value(parts[if word == "init" { 3 } else { 0 }])?;
        let values = match word {
            "init" => self.zeros(ty)?,
            "constMat" => {
                let (shape, _) = tensor_type(self.world_mut(), ty)?.unwrap_or((Vec::new(), ty));
                let element = self.value(parts[1])?;
                element.into_iter().map(|leaf| self.spread(leaf, &[], &shape)).collect::<Built<_>>()?
            }
            "read" | "insert" => {
                let (matrix, indices) = (self.value(parts[1])?, self.world_mut().list(parts[2])?);
                let positions = indices.ok_or_else(|| self.opaque(def))?.into_iter().map(|index| self.position(index));
                let positions = positions.collect::<Built<Vec<_>>>()?;
                match parts.get(3).map(|&new| self.value(new)).transpose()? {
                    None => matrix.into_iter().map(|leaf| self.element(leaf, &positions)).collect::<Built<_>>()?,
                    Some(new) => {
                        let put = |(leaf, new)| self.with_element(leaf, &positions, new);
                        matrix.into_iter().zip(new).map(put).collect::<Built<_>>()?
                    }
                }
            }
            _ => {
                let operands = parts[1..].iter().map(|&part| self.value(part)).collect::<Built<Vec<_>>>()?.concat();
                let all = (0..self.builder.ty(operands[0]).rank()).collect();
                let op = match word {
                    "prod" => Op::Matmul,
                    "transpose" => Op::Transpose { permutation: vec![1, 0] },
                    _ => Op::Reduce { kind: Reduction::Sum, axes: all, keepdims: false },
                };
                self.builder.inst(op, &operands)?
            }
        };
        Ok([memory, values].concat())
    }

    /// `x` in a shape, with its own axes at these different ones, and repeated along the others.
    pub(super) fn spread(&mut self, mut x: Value, places: &[usize], shape: &[Def]) -> Built<Value> {
        if !places.is_sorted() {
            let mut permutation: Vec<_> = (0..places.len()).collect();
            permutation.sort_by_key(|&axis| places[axis]);
            x = self.builder.op(Op::Transpose { permutation }, &[x])?;
        }
        let axes: Vec<_> = (0..shape.len()).filter(|axis| !places.contains(axis)).collect();
        if axes.is_empty() {
            return Ok(x);
        }
        let (sizes, dynamic) = self.extents(&Vec::from_iter(axes.iter().map(|&axis| shape[axis])))?;
        self.builder.op(Op::Broadcast { axes, sizes }, &[vec![x], dynamic].concat())
    }

    /// A start and a step for each position.
    fn bounds(&mut self, positions: &[Value]) -> Vec<Value> {
        let step = self.builder.scalar(1i64);
        positions.iter().flat_map(|&position| [position, step]).collect()
    }

    pub(super) fn element(&mut self, x: Value, positions: &[Value]) -> Built<Value> {
        let (axes, bounds) = (Vec::from_iter(0..positions.len()), self.bounds(positions));
        let slice = Op::Slice { axes: axes.clone(), sizes: vec![Some(1); axes.len()] };
        let slice = self.builder.op(slice, &[vec![x], bounds].concat())?;
        self.builder.op(Op::Squeeze { axes }, &[slice])
    }

    fn with_element(&mut self, x: Value, positions: &[Value], new: Value) -> Built<Value> {
        let (axes, bounds) = (Vec::from_iter(0..positions.len()), self.bounds(positions));
        let new = self.builder.op(Op::Unsqueeze { axes: axes.clone() }, &[new])?;
        self.builder.op(Op::UpdateSlice { axes }, &[vec![x, new], bounds].concat())
    }
}
