//! Sums of products over windows as the IR's convolutions, and maxima over windows as its pools.

use super::linear::Linear;
use super::shape::Range;
use super::value::{Axis, Field};
use crate::ir::{Op, Padding, Pool, Size, Window};

/// An axis of an image that is read at `position * stride + tap * dilation`.
#[derive(Clone)]
struct Slide {
    /// Of the image.
    axis: usize,
    position: Axis,
    tap: Axis,
    stride: i64,
    dilation: i64,
}

/// An image that is read through sliding windows. Its other axes each run along a loop.
pub struct Windows<'e> {
    /// Its axes lie on the loops that run along them; one with a window, on the loop of the positions.
    image: Field<'e>,
    slides: Vec<Slide>,
    /// By axis of the image: the zeros that are read in front of it and behind it.
    padding: Vec<[i64; 2]>,
    /// The image's other loops that are kept, and those that are reduced.
    batch: Vec<Axis>,
    channels: Vec<Axis>,
}

impl<'e> Windows<'e> {
    /// `positions` has an entry for each axis of the tensor.
    pub fn find(tensor: Field<'e>, positions: &[Linear], kept: &[Axis], reduced: &[Axis]) -> Option<Windows<'e>> {
        let (mut axes, mut slides, mut seen) = (Vec::new(), Vec::new(), Vec::new());
        for (axis, form) in positions.iter().enumerate() {
            let among = |loops: &[Axis]| {
                loops.iter().find_map(|own| Some((own.clone(), *form.factors.get(&own.0).filter(|&&step| step > 0)?)))
            };
            seen.extend(form.factors.keys().copied());
            if let Some(plain) = form.as_axis() {
                axes.push(plain);
                continue;
            }
            let ((position, stride), (tap, dilation)) = (among(kept)?, among(reduced)?);
            (form.factors.len() == 2 && form.offset == Size::ZERO).then_some(())?;
            axes.push(position.0);
            slides.push(Slide { axis, position, tap, stride, dilation });
        }
        let is_plain = |(axis, _): &&Axis| positions.iter().any(|form| form.as_axis() == Some(*axis));
        let [batch, channels] = [kept, reduced].map(|loops| Vec::from_iter(loops.iter().filter(is_plain).cloned()));
        seen.sort_unstable();
        let fits = seen.is_sorted_by(|a, b| a < b) && channels.len() + slides.len() == reduced.len();
        let (image, padding) = (tensor.along(axes), vec![[0; 2]; positions.len()]);
        (fits && !slides.is_empty()).then_some(Windows { image, slides, padding, batch, channels })
    }

    /// Reads `source` instead of an image that is `source` with so many zeros around it.
    pub fn unpad(&mut self, source: Field<'e>, padding: &[[i64; 2]]) {
        let has_window = |axis| self.slides.iter().any(|slide| slide.axis == axis);
        if padding.iter().enumerate().all(|(axis, pads)| *pads == [0; 2] || has_window(axis)) {
            (self.image, self.padding) = (source.along(self.image.axes()), padding.to_vec());
        }
    }

    /// Whether the windows are known to fit the image exactly.
    pub fn is_tight(&self) -> bool {
        self.slides.iter().all(|slide| {
            let [front, back] = self.padding[slide.axis].map(i128::from);
            let sizes = [&self.image.shape()[slide.axis], &slide.position.1, &slide.tap.1].map(Size::constant);
            let [Some(extent), Some(positions @ 1..), Some(taps @ 1..)] = sizes else { return false };
            let reach = |count: i64, step: i64| i128::from(count - 1) * i128::from(step);
            let slack =
                i128::from(extent) + front + back - reach(positions, slide.stride) - reach(taps, slide.dilation);
            (1..=i128::from(slide.stride.max(slide.dilation))).contains(&slack)
        })
    }

    /// Whether the image's elements lie next to each other along a loop that is kept, as they do for the gradient of a
    /// filter. A transpose is looked through.
    pub fn has_batch_last(&self) -> bool {
        let (axes, last) = (self.image.axes(), self.image.rank() - 1);
        let place = match self.image.out.definition(self.image.value()).as_deref() {
            Some((Op::Transpose { permutation }, _)) => permutation.iter().position(|&axis| axis == last),
            _ => None,
        };
        self.batch.iter().any(|(axis, _)| *axis == axes[place.unwrap_or(last)])
    }

    /// Whether a convolution, and whether a filter's gradient, contracts these loops in this order.
    pub fn follows(&self, reduced: &[Axis]) -> [bool; 2] {
        let taps = Vec::from_iter(self.slides.iter().map(|slide| slide.tap.clone()));
        [[&taps[..], &self.channels].concat() == reduced, [&self.channels[..], &taps].concat() == reduced]
    }

    /// Whether there are at most two slides, and this step of each is 1.
    fn is_planar(&self, step: fn(&Slide) -> i64) -> bool {
        self.slides.len() <= 2 && self.slides.iter().all(|slide| step(slide) == 1)
    }

    /// With one slide, the height is an axis of extent 1.
    fn sides<T: Clone>(&self, unit: T, of: impl Fn(&Slide) -> T) -> [T; 2] {
        let side = |nth: usize| (nth + self.slides.len()).checked_sub(2).map(|nth| of(&self.slides[nth]));
        [0, 1].map(|nth| side(nth).unwrap_or_else(|| unit.clone()))
    }

    fn nhwc(&self, first: &[Axis], last: &[Axis]) -> Field<'e> {
        let [height, width] = self.sides(Vec::new(), |slide| vec![self.image.loops()[slide.axis].clone()]);
        self.image.grouped(&[first, &height, &width, last])
    }

    /// The loops that only `filter` has, if it has those of a convolution's filter.
    fn features(&self, filter: Field<'e>, kept: &[Axis]) -> Option<Vec<Axis>> {
        let features = Vec::from_iter(kept.iter().filter(|(axis, _)| filter.axes().contains(axis)).cloned());
        features.iter().all(|(axis, _)| !self.image.axes().contains(axis)).then_some(features)
    }

    fn positions(&self) -> [Vec<Axis>; 2] {
        self.sides(Vec::new(), |slide| vec![slide.position.clone()])
    }

    fn taps(&self) -> [Vec<Axis>; 2] {
        self.sides(Vec::new(), |slide| vec![slide.tap.clone()])
    }

    fn explicit_padding(&self) -> Padding {
        Padding::Explicit(self.sides([0; 2], |slide| self.padding[slide.axis]))
    }

    /// A loop that both the image and the filter keep runs over groups.
    pub fn convolved(&self, filter: Field<'e>, kept: &[Axis]) -> Option<Field<'e>> {
        let (shared, features): (Vec<_>, Vec<_>) = kept
            .iter()
            .filter(|(axis, _)| filter.axes().contains(axis))
            .cloned()
            .partition(|(axis, _)| self.image.axes().contains(axis));
        let (groups, batch): (Vec<_>, Vec<_>) = self.batch.iter().cloned().partition(|axis| shared.contains(axis));
        let count = Size::product(groups.iter().map(|(_, extent)| extent))
            .constant()
            .filter(|_| groups.len() == shared.len())?;
        let (inputs, outputs) = ([&groups[..], &self.channels].concat(), [groups, features].concat());
        let each = |of: fn(&Slide) -> Axis| Vec::from_iter(self.slides.iter().map(of));
        let sides = Vec::from_iter(self.slides.iter().map(|slide| self.image.loops().swap_remove(slide.axis)));
        let (taps, positions) = (each(|slide| slide.tap.clone()), each(|slide| slide.position.clone()));
        let image =
            self.image.grouped(&Vec::from_iter([&batch[..]].into_iter().chain(sides.chunks(1)).chain([&inputs[..]])));
        let filter = filter.grouped(&Vec::from_iter(taps.chunks(1).chain([&self.channels[..], &outputs])));
        let result = Field::apply(self.convolution(count as usize), &[image, filter]).ok()?;
        Some(at_positions(result, &batch, &Vec::from_iter(positions.chunks(1)), &outputs))
    }

    fn convolution(&self, groups: usize) -> Op {
        let list = |of: fn(&Slide) -> i64| Vec::from_iter(self.slides.iter().map(|slide| of(slide) as usize));
        let (strides, dilations) = (list(|slide| slide.stride), list(|slide| slide.dilation));
        if dilations == [1, 1] && groups == 1 {
            return Op::Conv2d { strides: self.sides(1, |slide| slide.stride), padding: self.explicit_padding() };
        }
        let pads = self.slides.iter().flat_map(|slide| self.padding[slide.axis]).map(|pad| pad as usize).collect();
        Op::Conv { window: Window { strides, dilations, same: false, pads, groups } }
    }

    /// The gradient of a filter: the taps are the positions of a convolution, and the positions are its taps.
    pub fn correlated(&self, dy: Field<'e>, kept: &[Axis]) -> Option<Field<'e>> {
        let features = self.features(dy, kept).filter(|_| self.is_planar(|slide| slide.stride))?;
        let ([height, width], [rows, columns]) = (self.taps(), self.positions());
        let dy = dy.grouped(&[&self.channels, &height, &width, &features]);
        let (strides, padding) = (self.sides(1, |slide| slide.dilation), self.explicit_padding());
        let sizes = self.sides(Some(1), |slide| slide.position.1.constant()).to_vec();
        let op = self.is_tight().then_some(Op::Conv2dGradFilter { strides, padding, sizes })?;
        let result = Field::apply(op, &[self.nhwc(&self.channels, &self.batch), dy]).ok()?;
        Some(result.ungrouped(&[&rows, &columns, &self.batch, &features]))
    }

    /// For an image whose last axis has no window.
    pub fn maxima(&self) -> Option<Field<'e>> {
        let last = self.image.axes().pop()?;
        let (depth, batch): (Vec<_>, Vec<_>) = self.batch.iter().cloned().partition(|(axis, _)| *axis == last);
        let is_pool = self.channels.is_empty() && self.is_planar(|slide| slide.dilation);
        let [rows, columns] = self.sides(Some(1), |slide| slide.tap.1.constant());
        let (window, strides) = ([rows?, columns?], self.sides(1, |slide| slide.stride));
        let pool = (is_pool && !depth.is_empty()).then_some(Pool { window, strides, padding: Padding::VALID })?;
        let result = Field::apply(Op::MaxPool { pool }, &[self.nhwc(&batch, &depth)]).ok()?;
        let [rows, columns] = self.positions();
        Some(at_positions(result, &batch, &[&rows, &columns], &depth))
    }
}

/// The result of an op on an image, as a field. The image may have had room for more positions than the loops have.
fn at_positions<'e>(result: Field<'e>, first: &[Axis], positions: &[&[Axis]], last: &[Axis]) -> Field<'e> {
    let mut ranges = Vec::from_iter(result.shape().into_iter().map(Range::first));
    for (range, group) in ranges[1..].iter_mut().zip(positions) {
        range.size = Size::product(group.iter().map(|(_, extent)| extent));
    }
    result.slice(&ranges).ungrouped(&[&[first], positions, &[last]].concat())
}
