//! How a window slides over an image, for convolutions and pools, and the zeros that it needs around it.

use super::checks::Shown;
use super::{Lowered, Lowering, tensor};
use crate::diagnostics::Code;
use crate::forms::structured::{BodyBuilder, Integers, NodeId, Operand};
use crate::ir::{MAX_WINDOW_ATTRIBUTE, Scalar, Value, Window};
use crate::numerics::Arithmetic;

/// Along one spatial axis.
#[derive(Clone, Copy)]
pub struct Slide {
    pub extent: Operand,
    /// The number of taps, and the distance from the first to behind the last.
    pub window: Operand,
    pub span: Operand,
    pub stride: Operand,
    pub dilation: i64,
    /// The padding in front and behind.
    pub front: Operand,
    pub back: Operand,
    pub positions: Operand,
}

impl Slide {
    /// `position * stride + tap * dilation`, for the two axes of the nest that hold them.
    pub fn padded_index(&self, body: &mut BodyBuilder, position: usize, tap: usize) -> NodeId {
        let (position, stride, tap) = (body.axis(position), body.outer(self.stride), body.axis(tap));
        let dilation = body.index(self.dilation);
        let tap = body.times(tap, dilation);
        body.times_plus(position, stride, tap)
    }
}

impl Lowering<'_> {
    pub(super) fn slides(&mut self, image: &[Operand], taps: &[Operand], window: &Window) -> Lowered<Vec<Slide>> {
        (0..window.rank()).map(|axis| self.slide(image, axis, taps[axis], window)).collect()
    }

    fn slide(&mut self, image: &[Operand], axis: usize, taps: Operand, window: &Window) -> Lowered<Slide> {
        let (extent, dilation) = (image[axis + 1], window.dilations[axis] as i64);
        let (stride, mut span) = (Operand::from(window.strides[axis] as i64), taps);
        self.check_at_least(taps, 1, "the window is empty")?;
        if dilation > 1 {
            let holds = self.out.at_most(taps, MAX_WINDOW_ATTRIBUTE.into());
            self.check(holds, Code::OUT_OF_BOUNDS, "a window of {} is too long", &[Shown::Number(taps)])?;
            span = self.out.times_plus(taps, dilation.into(), (1 - dilation).into());
        }
        let slide =
            |front, back, positions| Slide { extent, window: taps, span, stride, dilation, front, back, positions };
        let out = &mut self.out;
        let Some([front, back]) = window.pads(axis) else {
            let positions = out.quotient_up(extent, stride);
            let last = out.minus(positions, 1.into());
            let reach = out.times_plus(last, stride, span);
            let excess = if stride == 1.into() { out.minus(span, 1.into()) } else { out.minus(reach, extent) };
            let total = out.greatest(excess, 0.into());
            let front = out.quotient(total, 2.into());
            return Ok(slide(front, out.minus(total, front), positions));
        };
        let padded = out.plus(extent, (front + back).into());
        let slack = out.minus(padded, span);
        let holds = out.at_most(0.into(), slack);
        let shown = [Shown::Number(span), Shown::Shape(image)];
        self.check(holds, Code::OUT_OF_BOUNDS, "a window of {} is larger than the padded image {}", &shown)?;
        let steps = self.out.quotient(slack, stride);
        Ok(slide(front.into(), back.into(), self.out.plus(steps, 1.into())))
    }

    /// An image with zeros in front of and behind each spatial axis.
    pub(super) fn padded(&mut self, x: Operand, margins: &[[Operand; 2]]) -> Lowered<Value> {
        if margins.as_flattened().iter().all(|margin| margin.as_int() == Some(0)) {
            return Ok(tensor(x));
        }
        let mut extents = self.out.extents(x);
        for (extent, &[front, back]) in extents[1..].iter_mut().zip(margins) {
            let total = self.out.plus(front, back);
            *extent = self.out.plus(*extent, total);
        }
        self.check_size(&extents)?;
        let zero = Scalar::int(self.out.ty(x).dtype, 0);
        // The empty image is made at its first use, as it is when linalg is read back.
        let mut image = None;
        for (axis, &[front, back]) in (1..).zip(margins) {
            let behind = self.out.minus(extents[axis], back);
            for (start, width) in [(0.into(), front), (behind, back)] {
                let (mut starts, mut border) = (vec![0.into(); extents.len()], extents.clone());
                (starts[axis], border[axis]) = (start, width);
                if width.as_int() != Some(0) {
                    let zeros = self.out.map(&border, |nest| nest.body.constant(zero));
                    let target = image.unwrap_or_else(|| self.out.empty(zero.dtype, extents.clone()));
                    image = Some(self.out.insert(target, zeros, starts));
                }
            }
        }
        let image = image.expect("some margin is not known to be zero");
        Ok(self.out.insert(image, x, image_of(0.into(), margins.iter().map(|margin| margin[0]), 0.into())))
    }
}

/// A list with an entry for each axis of an image.
pub fn image_of<T>(batch: T, spatial: impl IntoIterator<Item = T>, channels: T) -> Vec<T> {
    [batch].into_iter().chain(spatial).chain([channels]).collect()
}
