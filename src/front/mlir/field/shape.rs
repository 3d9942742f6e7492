//! Fields as whole tensors: shapes, slices and reductions.

use super::value::{Axis, Field};
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{Extent, Op, Reduction, Size, Symbolic, Value, show_shape};

pub type Raised<T> = Result<T, Diagnostic>;

/// What a slice takes of one axis.
#[derive(Clone)]
pub struct Range {
    pub start: Size,
    pub step: Size,
    pub size: Size,
}

impl Range {
    pub fn at(start: Size, size: Size) -> Range {
        Range { start, step: Size::ONE, size }
    }

    pub fn first(size: Size) -> Range {
        Range::at(Size::ZERO, size)
    }

    pub fn is_all_of(&self, extent: &Size) -> bool {
        (&self.start, &self.step, &self.size) == (&Size::ZERO, &Size::ONE, extent)
    }
}

/// The loops of a tensor of this shape.
pub fn loops_of(shape: &[Size]) -> Vec<Axis> {
    shape.iter().cloned().enumerate().collect()
}

impl<'e> Field<'e> {
    /// An op on the tensors as they lie, checked by its own rule. The result has the first one's element type.
    pub fn apply(op: Op, args: &[Field<'e>]) -> Raised<Field<'e>> {
        let (out, operands) = (args[0].out, Vec::from_iter(args.iter().map(|arg| arg.x())));
        let dtype = if let Op::BlockRows { .. } = op { crate::ir::DType::F32 } else { operands[0].dtype };
        Ok(out.tensor(out.with(|b| b.apply(op, &Vec::from_iter(&operands), dtype))?))
    }

    /// A tensor of this shape, whose axes are the loops 0, 1, 2, ...
    pub fn filling(self, shape: &[Size]) -> Field<'e> {
        self.spread(&loops_of(shape)).as_tensor()
    }

    /// Checked at run time where need be.
    pub fn with_shape(self, shape: &[Size]) -> Raised<Field<'e>> {
        let x = self.x();
        if x.shape == shape {
            return Ok(self);
        }
        let checked = self.out.with(|b| b.with_shape(&x, shape)).ok_or_else(|| {
            let message = format!("the shape is {}, where {} is needed", show_shape(&x.shape), show_shape(shape));
            Diagnostic::error(Code::DIMENSION_MISMATCH, Span::NONE, message)
        })?;
        Ok(self.out.tensor(checked).along(self.axes()))
    }

    /// A tensor that is at least as static as `declared`.
    pub fn conforming(self, declared: &[Extent]) -> Raised<Field<'e>> {
        let shape = self.shape();
        let size = |(axis, extent): (usize, &Extent)| {
            extent.map(Size::Const).or_else(|| shape.get(axis).cloned()).unwrap_or(Size::ZERO)
        };
        self.with_shape(&Vec::from_iter(declared.iter().enumerate().map(size)))
    }

    pub fn reshaped(self, shape: &[Size]) -> Field<'e> {
        let x = self.x();
        if x.shape == shape { self.as_tensor() } else { self.out.tensor(self.out.with(|b| b.reshaped(&x, shape))) }
    }

    /// A tensor with one axis for each group of loops.
    pub fn grouped(self, groups: &[&[Axis]]) -> Field<'e> {
        let extent = |group: &&[Axis]| Size::product(group.iter().map(|(_, extent)| extent));
        self.spread(&groups.concat()).reshaped(&Vec::from_iter(groups.iter().map(extent)))
    }

    /// The inverse of [`Field::grouped`].
    pub fn ungrouped(self, groups: &[&[Axis]]) -> Field<'e> {
        let (axes, shape): (Vec<_>, Vec<_>) = groups.concat().into_iter().unzip();
        self.reshaped(&shape).along(axes)
    }

    /// `ranges` has one entry for each axis.
    pub fn slice(self, ranges: &[Range]) -> Field<'e> {
        let (axes, args) = self.bounds(ranges, vec![self.value()]);
        if axes.is_empty() {
            return self;
        }
        let shape = Vec::from_iter(ranges.iter().map(|range| range.size.clone()));
        let sliced = self.out.with(|b| {
            let (sizes, args) = b.extents(&Vec::from_iter(axes.iter().map(|&axis| shape[axis].clone())), &args);
            b.emit(Op::Slice { axes, sizes }, &args, self.dtype(), &shape)
        });
        self.out.tensor(sliced).along(self.axes())
    }

    /// `new` has as many elements as the slice, whose axes of extent 1 it may lack.
    pub fn updated(self, ranges: &[Range], new: Field<'e>) -> Raised<Field<'e>> {
        let sizes = Vec::from_iter(ranges.iter().map(|range| range.size.clone()));
        let new = if new.rank() == sizes.len() { new.with_shape(&sizes)? } else { new.reshaped(&sizes) };
        let (axes, args) = self.bounds(ranges, vec![self.value(), new.value()]);
        if axes.is_empty() {
            return Ok(new.along(self.axes()));
        }
        let updated = self.out.with(|b| b.emit(Op::UpdateSlice { axes }, &args, self.dtype(), &self.shape()));
        Ok(self.out.tensor(updated).along(self.axes()))
    }

    /// The axes that are not taken whole, and after `args` their starts and steps.
    fn bounds(self, ranges: &[Range], mut args: Vec<Value>) -> (Vec<usize>, Vec<Value>) {
        let shape = self.shape();
        let axes = Vec::from_iter((0..shape.len()).filter(|&axis| !ranges[axis].is_all_of(&shape[axis])));
        let bounds = axes.iter().flat_map(|&axis| [&ranges[axis].start, &ranges[axis].step]);
        args.extend(bounds.map(|bound| self.out.size(bound).value()));
        (axes, args)
    }

    /// The ranges that take all of it, but for `range` of one axis.
    pub fn ranges_with(self, axis: usize, range: Range) -> Vec<Range> {
        let mut ranges = Vec::from_iter(self.shape().into_iter().map(Range::first));
        ranges[axis] = range;
        ranges
    }

    /// Without these of its loops, which have extent 1.
    pub fn squeezed(self, dropped: &[usize]) -> Field<'e> {
        let (places, kept) = self.split(dropped);
        if places.is_empty() {
            self
        } else {
            self.out.tensor(self.out.with(|b| b.squeeze(&self.x(), places))).along(kept)
        }
    }

    /// Over these of its loops, in the order that the IR gives the tensor as it lies.
    pub fn reduced(self, kind: Reduction, reduced: &[usize]) -> Raised<Field<'e>> {
        let (axes, kept) = self.split(reduced);
        Ok(Field::apply(Op::Reduce { kind, axes, keepdims: false }, &[self])?.along(kept))
    }

    /// Where these loops are among its axes, and its other loops.
    fn split(self, chosen: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let mut axes = self.axes();
        let places = (0..axes.len()).filter(|&place| chosen.contains(&axes[place])).collect();
        axes.retain(|axis| !chosen.contains(axis));
        (places, axes)
    }
}
