//! Slices, insertions and extractions as nests, which is what fusion works on.

use crate::forms::plan::{Nest, Shapes};
use crate::forms::structured::{BodyBuilder, Generic, Index, Inst, Integers, Kind, Node, Op, Operand};

pub fn as_nest(inst: &Inst, shapes: &Shapes) -> Option<Nest> {
    let result = *inst.results.first()?;
    let (dtype, mut body) = (shapes.dtype(result), BodyBuilder::default());
    let map = |body: BodyBuilder, extents: &[Operand], value| Generic {
        extents: extents.to_vec(),
        rank: extents.len(),
        body: body.body,
        kind: Kind::Map(value),
    };
    let generic = match &inst.op {
        Op::Generic(generic) => generic.clone(),
        Op::Extract(source, position) => {
            let indices = position.iter().map(|&at| Index::At(body.outer(at))).collect();
            let value = body.node(Node::Load(*source, indices), dtype);
            map(body, &[], value)
        }
        Op::Slice { source, starts, steps, .. } => {
            let sizes = shapes.extents(result);
            let indices = slice_indices(&mut body, shapes.extents(*source), starts, sizes, steps);
            let value = body.node(Node::Load(*source, indices), dtype);
            map(body, sizes, value)
        }
        Op::Insert { target, source, starts, steps } => {
            let (sizes, node) = match source.as_value().filter(|&source| shapes.is_tensor(source)) {
                Some(source) => {
                    (shapes.extents(source).to_vec(), Node::Load(source, (0..starts.len()).map(Index::Whole).collect()))
                }
                None => (vec![1.into(); starts.len()], Node::Outer(*source)),
            };
            let indices = slice_indices(&mut body, shapes.extents(*target), starts, &sizes, steps);
            let (value, place) = (body.node(node, dtype), body.node(Node::Load(*target, indices), dtype));
            return Some(
                Nest {
                    rank: sizes.len(),
                    extents: sizes,
                    body: body.body,
                    kind: Kind::Map(value),
                    place,
                    more: Vec::new(),
                }
                .rebuilt(None),
            );
        }
        _ => return None,
    };
    Some(Nest::new(generic, result, dtype))
}

fn slice_indices(
    body: &mut BodyBuilder,
    whole: &[Operand],
    starts: &[Operand],
    sizes: &[Operand],
    steps: &[Operand],
) -> Vec<Index> {
    let along = |axis: usize| {
        // A slice that is in bounds and as long as the axis starts at 0, with a step of 1.
        if sizes[axis] == whole[axis] {
            return Index::Whole(axis);
        }
        let (position, step, start) = (body.axis(axis), body.outer(steps[axis]), body.outer(starts[axis]));
        Index::At(body.times_plus(position, step, start))
    };
    (0..whole.len()).map(along).collect()
}
