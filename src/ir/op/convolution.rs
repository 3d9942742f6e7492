//! The geometry of a convolution over any number of axes, and its shape rules.

use super::checker::{Checker, Rule};
use super::window::{MAX_WINDOW_ATTRIBUTE, Padding};
use crate::diagnostics::Code;
use crate::ir::{Extent, Op, Type};

/// How a filter `[taps..., channels / groups, features]` moves over an image `[batch, positions..., channels]`.
/// Each group of adjacent channels gives one of adjacent features.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Window {
    /// By spatial axis, as are the dilations: the distances from one tap to the next.
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    /// Whether it is padded as [`Padding::Same`] says. If not, `pads` has the zeros before and behind each axis.
    pub same: bool,
    pub pads: Vec<usize>,
    pub groups: usize,
}

impl Window {
    /// That of `conv2d` or of a pool.
    pub fn planar(strides: [i64; 2], padding: Padding) -> Window {
        let pads = match padding {
            Padding::Same => Vec::new(),
            Padding::Explicit(pads) => pads.as_flattened().iter().map(|&pad| pad as usize).collect(),
        };
        let strides = strides.map(|stride| stride as usize).into();
        Window { strides, dilations: vec![1; 2], same: padding == Padding::Same, pads, groups: 1 }
    }

    pub fn rank(&self) -> usize {
        self.strides.len()
    }

    /// The spatial axes of an image.
    pub fn image_axes(&self) -> Vec<usize> {
        (1..=self.rank()).collect()
    }

    /// The zeros before and behind a spatial axis, unless they depend on its extent.
    pub fn pads(&self, axis: usize) -> Option<[i64; 2]> {
        (!self.same).then(|| [0, 1].map(|side| self.pads[2 * axis + side] as i64))
    }

    /// The padding in front, and the number of positions. `None` when the window does not fit.
    pub fn resolve(&self, axis: usize, extent: i64, taps: i64) -> Option<(i64, i64)> {
        let padding = self.pads(axis).map_or(Padding::Same, |pads| Padding::Explicit([pads; 2]));
        padding.resolve(0, extent, (taps - 1) * self.dilations[axis] as i64 + 1, self.strides[axis] as i64)
    }
}

impl Op {
    /// `conv2d` or one of its gradients as the general op that it is a case of. Any other op is itself.
    #[expect(clippy::wildcard_enum_match_arm, reason = "only these three are special cases")]
    pub fn over_any_axes(&self) -> Op {
        match self.clone() {
            Op::Conv2d { strides, padding } => Op::Conv { window: Window::planar(strides, padding) },
            Op::Conv2dGradInput { strides, padding, sizes } => {
                Op::ConvTranspose { window: Window::planar(strides, padding), sizes }
            }
            Op::Conv2dGradFilter { strides, padding, sizes } => {
                Op::ConvGradFilter { window: Window::planar(strides, padding), sizes }
            }
            other => other,
        }
    }
}

impl Checker<'_> {
    fn window(&self, window: &Window, operands: [&Type; 2]) -> Rule<()> {
        let (Window { strides, dilations, pads, .. }, rank) = (window, window.rank());
        self.fits(rank > 0 && dilations.len() == rank && pads.len() == if window.same { 0 } else { 2 * rank })?;
        let has_rank = operands.iter().all(|ty| ty.rank() == rank + 2);
        self.require(has_rank, Code::RANK_MISMATCH, format!("images and filters have rank {} here", rank + 2))?;
        let from = |least| move |value: &usize| (least..=MAX_WINDOW_ATTRIBUTE as usize).contains(value);
        let are_steps = strides.iter().chain(dilations).chain([&window.groups]).all(from(1));
        self.require(are_steps, Code::INVALID_STRIDES, "strides, dilations and groups must be from 1 to 2^30")?;
        self.require(pads.iter().all(from(0)), Code::INVALID_STRIDES, "padding must be from 0 to 2^30")
    }

    pub fn swept(&self, x: &Type, filter: &Type, window: &Window) -> Rule<Type> {
        self.same_dtype(x, filter)?;
        self.window(window, [x, filter])?;
        let (rank, groups) = (window.rank(), window.groups as i64);
        let (channels, features) = (x.shape[rank + 1], filter.shape[rank + 1]);
        let divide = [channels, features].iter().flatten().all(|count| count % groups == 0);
        self.require(divide, Code::CONV_CHANNELS, "the channels and the features must be multiples of the groups")?;
        let (each, why) = (channels.map(|count| count / groups), "the filter expects another number of channels");
        self.same_extent(each, filter.shape[rank], Code::CONV_CHANNELS, why)?;
        let along = |axis: usize| {
            let is_sane = filter.shape[axis].is_none_or(|taps| (1..=MAX_WINDOW_ATTRIBUTE).contains(&taps));
            self.require(is_sane, Code::DIMENSION_BELOW_ONE, "a window must be from 1 to 2^30 long")?;
            let Some((extent, taps)) = x.shape[axis + 1].zip(filter.shape[axis].or(window.same.then_some(1))) else {
                return Ok(None);
            };
            match window.resolve(axis, extent, taps) {
                Some((_, positions)) => Ok(Some(positions)),
                None => self.fail(Code::DIMENSION_MISMATCH, "the window is larger than the padded image"),
            }
        };
        let positions = (0..rank).map(along).collect::<Rule<Vec<_>>>()?;
        Ok(Type::new(x.dtype, [&x.shape[..1], &positions, &[features]].concat()))
    }

    /// The image, with these spatial extents, that `filter` takes to `y`.
    pub fn image_of(&self, y: &Type, filter: &Type, window: &Window, sizes: &[Extent]) -> Rule<Type> {
        self.window(window, [y, filter])?;
        self.fits(sizes.len() == window.rank())?;
        let channels = filter.shape[window.rank()].map(|count| count.saturating_mul(window.groups as i64));
        let x = Type::new(y.dtype, [&y.shape[..1], sizes, &[channels]].concat());
        self.same_type(&self.swept(&x, filter, window)?, y).map(|_| x)
    }

    /// The filter, with so many taps, that takes `x` to `y`.
    pub fn filter_of(&self, x: &Type, y: &Type, window: &Window, sizes: &[Extent]) -> Rule<Type> {
        self.window(window, [x, y])?;
        self.fits(sizes.len() == window.rank())?;
        let channels = x.shape[x.rank() - 1].map(|count| count / window.groups as i64);
        let filter = Type::new(y.dtype, [sizes, &[channels, y.shape[y.rank() - 1]]].concat());
        self.same_type(&self.swept(x, &filter, window)?, y).map(|_| filter)
    }
}
