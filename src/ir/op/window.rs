//! The geometry of convolutions and pools, and their shape rules.

use super::checker::{Checker, Rule};
use crate::diagnostics::Code;
use crate::ir::{Extent, Type};

/// Keeps the arithmetic on windows, strides and padding far from overflow.
pub const MAX_WINDOW_ATTRIBUTE: i64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Padding {
    /// The result has `ceil(extent / stride)` positions; an odd element of padding goes at the end.
    Same,
    /// `[[top, bottom], [left, right]]`.
    Explicit([[i64; 2]; 2]),
}

impl Padding {
    pub const VALID: Padding = Padding::Explicit([[0; 2]; 2]);

    /// For spatial axis 0 or 1: the padding in front, and the number of window positions.
    /// `None` when the window does not fit.
    pub fn resolve(self, axis: usize, extent: i64, window: i64, stride: i64) -> Option<(i64, i64)> {
        match self {
            Padding::Same => {
                let positions = extent.checked_add(stride - 1)? / stride;
                Some((((positions - 1) * stride - extent).checked_add(window)?.max(0) / 2, positions))
            }
            Padding::Explicit(pads) => {
                let slack = extent.checked_add(pads[axis][0])?.checked_add(pads[axis][1])? - window;
                (slack >= 0).then_some((pads[axis][0], slack / stride + 1))
            }
        }
    }
}

/// The geometry of a pool over NHWC. Padding is smaller than the window, so no window is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pool {
    pub window: [i64; 2],
    pub strides: [i64; 2],
    pub padding: Padding,
}

impl Checker<'_> {
    pub fn convolved(&self, x: &Type, filter: &Type, strides: [i64; 2], padding: Padding) -> Rule<Type> {
        self.same_dtype(x, filter)?;
        let ([batch, _, _, channels], [height, width, inputs, outputs]) = (self.image(x)?, self.image(filter)?);
        self.same_extent(channels, inputs, Code::CONV_CHANNELS, "the filter expects another number of channels")?;
        let [rows, columns] = self.positions(x, [height, width], strides, padding)?;
        Ok(Type::new(x.dtype, [batch, rows, columns, outputs]))
    }

    pub fn pooled(&self, x: &Type, pool: &Pool) -> Rule<Type> {
        let [batch, _, _, channels] = self.image(x)?;
        let [rows, columns] = self.positions(x, pool.window.map(Some), pool.strides, pool.padding)?;
        if let Padding::Explicit(pads) = pool.padding {
            let inside = (0..2).all(|axis| pads[axis].iter().all(|&pad| pad < pool.window[axis]));
            self.require(inside, Code::INVALID_STRIDES, "the padding must be smaller than the window")?;
            self.require(!x.shape[1..3].contains(&Some(0)), Code::DIMENSION_BELOW_ONE, "the image is empty")?;
        }
        Ok(Type::new(x.dtype, [batch, rows, columns, channels]))
    }

    fn positions(&self, x: &Type, window: [Extent; 2], strides: [i64; 2], padding: Padding) -> Rule<[Extent; 2]> {
        let from = |least| move |value: &i64| (least..=MAX_WINDOW_ATTRIBUTE).contains(value);
        self.require(strides.iter().all(from(1)), Code::INVALID_STRIDES, "strides must be from 1 to 2^30")?;
        self.require(
            window.iter().flatten().all(from(1)),
            Code::DIMENSION_BELOW_ONE,
            "a window must be from 1 to 2^30 long",
        )?;
        if let Padding::Explicit(pads) = padding {
            self.require(
                pads.as_flattened().iter().all(from(0)),
                Code::INVALID_STRIDES,
                "padding must be from 0 to 2^30",
            )?;
        }
        let along = |axis: usize| {
            let window = window[axis].or((padding == Padding::Same).then_some(1));
            let Some((extent, window)) = x.shape[axis + 1].zip(window) else { return Ok(None) };
            match padding.resolve(axis, extent, window, strides[axis]) {
                Some((_, positions)) => Ok(Some(positions)),
                None => self.fail(Code::DIMENSION_MISMATCH, "the window is larger than the padded image"),
            }
        };
        Ok([along(0)?, along(1)?])
    }

    pub fn pair(&self, sizes: &[Extent]) -> Rule<[Extent; 2]> {
        sizes.try_into().or_else(|_| self.wrong_count())
    }

    pub fn image(&self, x: &Type) -> Rule<[Extent; 4]> {
        x.shape[..].try_into().or_else(|_| self.fail(Code::RANK_MISMATCH, "images and filters have rank 4"))
    }
}
