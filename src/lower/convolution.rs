//! Convolution and its filter's gradient, as contractions that read a zero-padded image through sliding windows.

use super::bytes::contraction;
use super::checks::Shown;
use super::window::{Slide, image_of};
use super::{Lowered, Lowering, tensor};
use crate::diagnostics::Code;
use crate::forms::structured::{Builder, Index, Integers, Kind, Nest, NodeId, Operand};
use crate::ir::Window;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Groups {
    One,
    /// Each has one channel, which lies along the features: the two factors go side by side.
    Depthwise {
        /// The features that one channel gives.
        repeats: i64,
    },
    /// A batch of products. So the first axis of each nest is the group, which then moves to the channels.
    Batched(i64),
}

/// What the three contractions share.
pub struct Convolution {
    pub batch: Operand,
    pub slides: Vec<Slide>,
    pub groups: Groups,
    /// In one group, though the features of a depthwise convolution count as one group.
    pub channels: Operand,
    pub features: Operand,
    /// With all features.
    pub result: Vec<Operand>,
}

impl Convolution {
    pub fn is_depthwise(&self) -> bool {
        matches!(self.groups, Groups::Depthwise { .. })
    }

    /// The extent of the group's axis, if the nests have one.
    pub fn leading(&self) -> Vec<Operand> {
        if let Groups::Batched(count) = self.groups { vec![count.into()] } else { Vec::new() }
    }

    /// Loads from a tensor that is [`Convolution::split`]. The last index is within the group.
    pub fn load(&self, nest: &mut Nest, tensor: Operand, mut indices: Vec<Index>) -> NodeId {
        if let Groups::Batched(_) = self.groups {
            indices.insert(indices.len() - 1, Index::Whole(0));
        }
        nest.load(tensor, indices)
    }

    /// Gives the groups an axis of their own, before the last. That has `each` elements.
    pub fn split(&self, out: &mut Builder, x: Operand, each: Operand) -> Operand {
        let (extents, Groups::Batched(count)) = (out.extents(x), self.groups) else { return x };
        out.reshape(tensor(x), [&extents[..extents.len() - 1], &[count.into(), each]].concat()).into()
    }

    /// Moves a nest's axis of groups into its last one.
    pub fn joined(&self, out: &mut Builder, x: Operand) -> Operand {
        let (mut extents, Groups::Batched(count)) = (out.extents(x), self.groups) else { return x };
        let last = extents.len() - 1;
        extents[..last].rotate_left(1);
        let moved =
            out.map(&extents, |nest| nest.load_along(x, [last - 1].into_iter().chain(0..last - 1).chain([last])));
        let all = out.times(count.into(), extents[last]);
        out.reshape(tensor(moved), [&extents[..last - 1], &[all]].concat()).into()
    }

    /// The pixel under a tap. The arguments are the nest's axes, or the first of each run of them.
    fn pixel(&self, nest: &mut Nest, image: Operand, [batch, tap, channel, feature]: [usize; 4]) -> NodeId {
        let along = |(axis, slide): (usize, &Slide)| {
            Index::At(slide.padded_index(&mut nest.body, batch + 1 + axis, tap + axis))
        };
        let channel = Index::Whole(if self.is_depthwise() { feature } else { channel });
        let indices = image_of(Index::Whole(batch), self.slides.iter().enumerate().map(along), channel);
        self.load(nest, image, indices)
    }
}

fn wholes(axes: impl IntoIterator<Item = usize>) -> Vec<Index> {
    axes.into_iter().map(Index::Whole).collect()
}

impl Lowering<'_> {
    pub(super) fn conv(&mut self, x: Operand, filter: Operand, window: &Window) -> Lowered {
        let (dtype, [x, filter]) = (self.out.ty(x).dtype, self.narrowed([x, filter]));
        let conv = self.convolution(&self.out.extents(x), &self.out.extents(filter), window, true)?;
        self.check_size(&conv.result)?;
        let (image, filter) = (self.image(x, &conv)?, conv.split(&mut self.out, filter, conv.features));
        let extents = [conv.leading(), conv.result[..=window.rank()].to_vec(), vec![conv.features]].concat();
        let reduced: Vec<_> = conv.slides.iter().map(|slide| slide.window).chain([conv.channels]).collect();
        let (batch, tap) = (conv.leading().len(), extents.len());
        let product = self.out.generic(&extents, &reduced, |nest| {
            let (channel, feature) = (tap + window.rank(), tap - 1);
            let pixel = conv.pixel(nest, image, [batch, tap, channel, feature]);
            let weight = conv.load(nest, filter, wholes((tap..=channel).chain([feature])));
            contraction(nest, dtype, [pixel, weight])
        });
        Ok(conv.joined(&mut self.out, product))
    }

    pub(super) fn conv_grad_filter(&mut self, x: Operand, dy: Operand, taps: &[Operand], window: &Window) -> Lowered {
        let (x_shape, dy_shape, last) = (self.out.extents(x), self.out.extents(dy), window.rank() + 1);
        let channels = self.out.quotient(x_shape[last], (window.groups as i64).into());
        let filter_shape = [taps, &[channels, dy_shape[last]]].concat();
        let conv = self.convolution(&x_shape, &filter_shape, window, true)?;
        let dy_shape = self.unify(&conv.result, &dy_shape)?;
        self.check_size(&filter_shape)?;
        let (image, dy) = (self.image(x, &conv)?, conv.split(&mut self.out, dy, conv.features));
        let extents = [&conv.leading(), taps, &[conv.channels, conv.features]].concat();
        let (tap, batch) = (conv.leading().len(), extents.len());
        let product = self.out.generic(&extents, &dy_shape[..last], |nest| {
            let pixel = conv.pixel(nest, image, [batch, tap, batch - 2, batch - 1]);
            Kind::Contract(pixel, conv.load(nest, dy, wholes((batch..batch + last).chain([batch - 1]))))
        });
        Ok(conv.joined(&mut self.out, product))
    }

    /// With `may_repeat`, a channel that gives several features counts as depthwise too.
    pub(super) fn convolution(
        &mut self,
        x: &[Operand],
        filter: &[Operand],
        window: &Window,
        may_repeat: bool,
    ) -> Lowered<Convolution> {
        let (rank, count) = (window.rank(), window.groups as i64);
        let (channels, features) = (x[rank + 1], filter[rank + 1]);
        for total in [channels, features] {
            let rest = self.out.remainder(total, count.into());
            let (holds, template) =
                (self.out.equal(rest, 0.into()), format!("{{}} channels do not make {count} groups"));
            self.check(holds, Code::OUT_OF_BOUNDS, &template, &[Shown::Number(total)])?;
        }
        let (each, template) =
            (self.out.quotient(channels, count.into()), "the channels of {} and of the filter {} differ");
        let channels = self.unify_parts(&[each], &filter[rank..=rank], template, [x, filter])?[0];
        let slides = self.slides(x, filter, window)?;
        let (groups, each) = match features.as_int().map(|all| all / count) {
            _ if count == 1 => (Groups::One, features),
            Some(repeats @ 1..) if channels == 1.into() && (repeats == 1 || may_repeat) => {
                (Groups::Depthwise { repeats }, features)
            }
            _ => (Groups::Batched(count), self.out.quotient(features, count.into())),
        };
        let result = image_of(x[0], slides.iter().map(|slide| slide.positions), features);
        Ok(Convolution { batch: x[0], slides, groups, channels, features: each, result })
    }

    /// `x` as the contractions read it.
    fn image(&mut self, mut x: Operand, conv: &Convolution) -> Lowered {
        let (mut extents, last) = (self.out.extents(x), conv.slides.len() + 1);
        if let Groups::Depthwise { repeats: repeats @ 2.. } = conv.groups {
            let pairs = [&extents[..], &[repeats.into()]].concat();
            self.check_size(&pairs)?;
            let repeated = self.out.map(&pairs, |nest| nest.load_along(x, 0..=last));
            extents[last] = conv.features;
            x = self.out.reshape(tensor(repeated), extents).into();
        }
        let image = self.padded(x, &Vec::from_iter(conv.slides.iter().map(|slide| [slide.front, slide.back])))?;
        Ok(conv.split(&mut self.out, image.into(), conv.channels))
    }
}
