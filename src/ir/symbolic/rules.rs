//! The ops' shape rules on sizes. [`infer`] checks all that numbers can show; this follows the symbols.

use super::shapes::{PartialShape, partial};
use super::size::Size;
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{DType, DimOp, Op, PANEL, Type, Window, infer};

/// Two sizes that an op needs to be equal, and its error if they are not.
pub struct Requirement {
    pub sizes: [Size; 2],
    pub code: Code,
    pub why: &'static str,
}

pub struct Inferred {
    /// What the IR's own rule makes of the constants.
    pub ty: Type,
    pub shape: PartialShape,
    /// Only those whose two sizes differ in form.
    pub requirements: Vec<Requirement>,
}

/// The first result of an op. `extents` are the sizes of [`Op::extents`], which `operands` leaves out.
pub fn infer_sizes(op: &Op, operands: &[(DType, &[Size])], extents: &[Size]) -> Result<Inferred, Diagnostic> {
    let erased =
        |&(dtype, shape): &(DType, &[Size])| Type::new(dtype, Vec::from_iter(shape.iter().map(Size::constant)));
    let mut types: Vec<_> = operands.iter().map(erased).collect();
    types.resize(types.len() + op.dynamic_extent_count(), Type::scalar(DType::I64));
    let ty = infer(op, &Vec::from_iter(&types))?.remove(0);
    let shapes: Vec<_> = operands.iter().map(|&(_, shape)| shape).collect();
    let shape = match result_shape(op, &shapes, extents) {
        Some(shape) => partial(&shape),
        None => ty.shape.iter().map(|extent| extent.map(Size::Const)).collect(),
    };
    Ok(Inferred { ty, shape, requirements: requirements(op, &shapes) })
}

/// For operands that [`infer`] accepts. `None` for an op whose dynamic extents are read from its result.
pub(super) fn result_shape(op: &Op, operands: &[&[Size]], extents: &[Size]) -> Option<Vec<Size>> {
    Some(match (op, operands) {
        _ if op.is_elementwise() => operands.iter().find(|x| !x.is_empty()).map_or(Vec::new(), |x| x.to_vec()),
        (Op::Softmax { .. } | Op::LogSoftmax { .. } | Op::Watch | Op::StopGradient, [x]) => x.to_vec(),
        (Op::UpdateSlice { .. } | Op::ScatterAdd { .. } | Op::AddAlongAxis { .. }, [x, ..]) => x.to_vec(),
        (Op::Reshape { .. } | Op::CheckShape { .. } | Op::Arange { .. } | Op::Rand { .. } | Op::Randn { .. }, _) => {
            extents.to_vec()
        }
        (Op::Reduce { axes, keepdims: true, .. }, [x]) => inserted(without(x, axes), axes, |_| Size::ONE),
        (Op::Reduce { axes, .. } | Op::Squeeze { axes }, [x]) => without(x, axes),
        (&Op::ArgMax { axis } | &Op::ArgMin { axis }, [x]) => without(x, &[axis]),
        (Op::Unsqueeze { axes }, [x]) => inserted(x.to_vec(), axes, |_| Size::ONE),
        (Op::Broadcast { axes, .. }, [x]) => inserted(x.to_vec(), axes, |nth| extents[nth].clone()),
        (Op::Slice { axes, .. }, [x, ..]) => inserted(without(x, axes), axes, |nth| extents[nth].clone()),
        (Op::Transpose { permutation }, [x]) => permutation.iter().map(|&axis| x[axis].clone()).collect(),
        (&Op::Gather { axis }, [x, indices]) => [&x[..axis], indices, &x[axis + 1..]].concat(),
        (
            Op::CumSum { .. } | Op::CumProd { .. } | Op::Recurrence { .. } | Op::Sort { .. } | Op::ArgSort { .. },
            [x, ..],
        ) => x.to_vec(),
        (Op::BlockPanels { .. }, [x]) => vec![x[0].ceil_div(&count(PANEL)), x[1].times(&count(PANEL))],
        (Op::BlockRows { format }, [panels, rows]) => {
            let blocks = panels[1].apply(DimOp::Div, &count(PANEL * format.bytes()));
            vec![rows[0].clone(), blocks.times(&count(format.length()))]
        }
        (Op::BlockMatmul { .. }, [x, panels]) => vec![x[0].clone(), panels[0].times(&count(PANEL))],
        (Op::PagedAttention, [queries, ..]) => queries.to_vec(),
        (Op::TopK { .. }, [x]) => [&x[..x.len() - 1], extents].concat(),
        (Op::TakeAlongAxis { .. }, [_, indices]) => indices.to_vec(),
        (Op::Matmul | Op::Dot, [a, b]) => {
            let ((a_batch, a_matrix), (b_batch, b_matrix)) = (split_batch(a), split_batch(b));
            let batch = if a_batch.is_empty() { b_batch } else { a_batch };
            [batch, &a_matrix[..a_matrix.len() - 1], &b_matrix[1..]].concat()
        }
        (&Op::Conv2d { strides, padding }, [x, filter]) => {
            swept(x, filter, &Window::planar(strides, padding), &filter[3])
        }
        (Op::Conv { window }, [x, filter]) => swept(x, filter, window, &filter[filter.len() - 1]),
        (Op::MaxPool { pool } | Op::AvgPool { pool }, [x]) => {
            swept(x, &pool.window.map(Size::Const), &Window::planar(pool.strides, pool.padding), &x[3])
        }
        _ => return None,
    })
}

fn requirements(op: &Op, operands: &[&[Size]]) -> Vec<Requirement> {
    let mut found = Vec::new();
    let mut require = |a: &[Size], b: &[Size], code, why| {
        let differing = a.iter().zip(b).filter(|(a, b)| a != b);
        found.extend(differing.map(|(a, b)| Requirement { sizes: [a.clone(), b.clone()], code, why }));
    };
    match (op, operands) {
        _ if op.is_elementwise() => {
            let shaped: Vec<_> = operands.iter().filter(|x| !x.is_empty()).collect();
            shaped.windows(2).for_each(|pair| require(pair[0], pair[1], Code::DIMENSION_MISMATCH, "the shapes differ"));
        }
        (Op::Matmul | Op::Dot, [a, b]) => {
            let (b_batch, b_matrix) = split_batch(b);
            require(&a[a.len() - 1..], b_matrix, Code::DIMENSION_MISMATCH, "the contracted dimensions differ");
            require(split_batch(a).0, b_batch, Code::DIMENSION_MISMATCH, "the shapes differ");
        }
        (Op::Squeeze { axes }, [x]) => axes.iter().for_each(|&axis| {
            require(&x[axis..], &[Size::ONE], Code::SQUEEZE_NOT_ONE, "a squeezed axis must have extent 1")
        }),
        (Op::Conv2d { .. }, [x, filter]) => {
            require(&x[3..], &filter[2..], Code::CONV_CHANNELS, "the filter expects another number of channels")
        }
        // The op checks at run time what is not listed.
        _ => {}
    }
    found
}

fn count(number: usize) -> Size {
    Size::Const(number as i64)
}

fn split_batch(shape: &[Size]) -> (&[Size], &[Size]) {
    shape.split_at(shape.len().saturating_sub(2))
}

fn without(shape: &[Size], axes: &[usize]) -> Vec<Size> {
    (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis].clone()).collect()
}

fn inserted(mut shape: Vec<Size>, axes: &[usize], size: impl Fn(usize) -> Size) -> Vec<Size> {
    axes.iter().enumerate().for_each(|(nth, &axis)| shape.insert(axis, size(nth)));
    shape
}

/// An image's shape after a window has moved over it.
fn swept(x: &[Size], taps: &[Size], window: &Window, channels: &Size) -> Vec<Size> {
    let positions = |side: usize| {
        let (extent, stride) = (&x[1 + side], Size::Const(window.strides[side] as i64));
        let Some([front, back]) = window.pads(side) else { return extent.ceil_div(&stride) };
        let slack = extent.plus(&Size::Const(front + back)).minus(&span(&taps[side], window.dilations[side]));
        slack.apply(DimOp::Div, &stride).plus(&Size::ONE).clamp_constant()
    };
    [x[0].clone()].into_iter().chain((0..window.rank()).map(positions)).chain([channels.clone()]).collect()
}

/// From the first of so many taps to the last.
pub fn span(taps: &Size, dilation: usize) -> Size {
    if dilation == 1 {
        taps.clone()
    } else {
        taps.minus(&Size::ONE).times(&Size::Const(dilation as i64)).plus(&Size::ONE)
    }
}
