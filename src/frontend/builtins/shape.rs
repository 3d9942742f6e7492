//! The functions that rearrange and pick elements.

use super::Arguments;
use crate::diagnostics::Code;
use crate::frontend::body::{MAX_SIZE_WEIGHT, partial};
use crate::frontend::conform::common_shape;
use crate::frontend::indexing::Subscript;
use crate::frontend::lowerer::{Lowered, Lowerer};
use crate::frontend::operators::broadcast_shapes;
use crate::frontend::sizes::{Size, show_shape};
use crate::frontend::value::{Tensor, Val};
use crate::ir::{DType, MAX_RANK, Op};

impl<'a> Lowerer<'a> {
    pub(super) fn transpose(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let [x] = self.tensors(args)?;
        let rank = x.rank() as i64;
        let permutation = self.optional(args, 1, |this, value| {
            let written = this.as_constants(value, "a permutation")?;
            let axes: Vec<_> = written.iter().map(|&axis| if axis < 0 { axis + rank } else { axis }).collect();
            if axes.len() == x.rank() && (0..rank).all(|axis| axes.contains(&axis)) {
                return Ok(axes.into_iter().map(|axis| axis as usize).collect());
            }
            let message =
                format!("{} is not a permutation of the axes of {}", show_shape(&written), show_shape(&x.shape));
            this.fail_shapes(Code::INVALID_PERMUTATION, message, &[&x])
        })?;
        Ok(self.permute(&x, permutation.unwrap_or_else(|| (0..x.rank()).rev().collect())))
    }

    pub fn permute(&mut self, x: &Tensor, permutation: Vec<usize>) -> Tensor {
        let shape: Vec<_> = permutation.iter().map(|&axis| x.shape[axis].clone()).collect();
        self.emit(Op::Transpose { permutation }, &[x.value], x.dtype, &shape)
    }

    pub(super) fn reshape(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let ([x], written) = (self.tensors(args)?, self.shape(args, 1, true)?);
        let is_open = |size: &&Size| **size == Size::Const(-1);
        if written.iter().filter(is_open).count() > 1 {
            return self.fail(Code::DIMENSION_BELOW_ONE, "only one dimension may be -1");
        }
        let count = Size::product(&x.shape);
        let rest = count.exact_div(&Size::product(written.iter().filter(|size| !is_open(size))));
        let shape: Vec<_> = written.iter().map(|size| if is_open(&size) { &rest } else { size }).cloned().collect();
        if Size::product(&shape).contradicts(&count) {
            let message =
                format!("cannot reshape {}, with {count} elements, to {}", show_shape(&x.shape), show_shape(&written));
            return self.fail_shapes(Code::ELEMENT_COUNT, message, &[&x]);
        }
        Ok(self.reshaped(&x, &shape))
    }

    pub fn reshaped(&mut self, x: &Tensor, sizes: &[Size]) -> Tensor {
        let (shape, args) = self.extents(sizes, &[x.value]);
        self.emit(Op::Reshape { shape }, &args, x.dtype, sizes)
    }

    pub(super) fn broadcast(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let ([x], shape) = (self.tensors(args)?, self.shape(args, 1, false)?);
        self.broadcast_to(&x, &shape)
    }

    /// With no axes, it drops those that are known to be 1.
    pub(super) fn squeeze_call(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let [x] = self.tensors(args)?;
        let mut axes = self.axes(args, 1, |_| x.rank())?;
        if axes.is_empty() {
            axes.extend((0..x.rank()).filter(|&axis| x.shape[axis] == Size::ONE));
        }
        if let Some(axis) = axes.iter().find(|&&axis| x.shape[axis].contradicts(&Size::ONE)) {
            let message = format!("cannot squeeze axis {axis} of {}, which is not 1", show_shape(&x.shape));
            return self.fail_shapes(Code::SQUEEZE_NOT_ONE, message, &[&x]);
        }
        Ok(self.squeeze(&x, axes))
    }

    pub(super) fn unsqueeze_call(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let [x] = self.tensors(args)?;
        let axes = self.axes(args, 1, |count| x.rank() + count)?;
        self.check_rank(x.rank() + axes.len())?;
        Ok(self.unsqueeze(&x, axes))
    }

    pub(super) fn concat_call(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let parts: Vec<_> = self.read(args, 0, |this, value| match (value, value.as_data()) {
            (_, Some(group)) if !group.items.is_empty() => {
                group.items.iter().map(|item| this.as_tensor(item)).collect()
            }
            (Val::Tensor(list), _) if list.rank() > 1 && list.shape[0] != Size::ZERO => {
                let count = this.constant_size(&list.shape[0], "the number of parts")?;
                (0..count).map(|position| this.row(list, &Size::Const(position))).collect()
            }
            _ => this.expected("a list of tensors", value),
        })?;
        let axis = self.one_axis(args, 1, 0, parts[0].rank())?;
        let known: Option<Vec<_>> = parts.iter().map(|part| part.known.clone().filter(|_| part.rank() == 1)).collect();
        let known = known.map(|known| known.concat()).filter(|known| known.len() <= MAX_RANK);
        Ok(Tensor { known: known.map(Into::into), ..self.concat(&parts, axis, args.name)? })
    }

    pub fn concat(&mut self, parts: &[Tensor], axis: usize, what: &str) -> Lowered<'a, Tensor> {
        let first = &parts[0];
        let (mut shape, mut length) = (first.shape.clone(), Some(Size::ZERO));
        for part in parts {
            self.same_dtype(first, part, what)?;
            let same_rank = part.rank() == first.rank();
            if same_rank {
                shape[axis] = part.shape[axis].clone();
                length =
                    length.map(|length| length.plus(&shape[axis])).filter(|length| length.weight() <= MAX_SIZE_WEIGHT);
            }
            let Some(common) = common_shape(&shape, &part.shape) else {
                let message = format!(
                    "cannot join {} and {} along axis {axis}",
                    show_shape(&first.shape),
                    show_shape(&part.shape)
                );
                let code = if same_rank { Code::DIMENSION_MISMATCH } else { Code::RANK_MISMATCH };
                return self.fail_shapes(code, message, &[first, part]);
            };
            shape = common;
        }
        let mut inferred: Vec<_> = shape.iter().map(Size::constant).collect();
        inferred[axis] = parts.iter().try_fold(0i64, |sum, part| sum.checked_add(part.shape[axis].constant()?));
        let mut shape = partial(&shape);
        shape[axis] = length;
        Ok(self.emit_sharpened(
            Op::Concat { axis },
            parts.iter().map(|part| part.value).collect(),
            first.dtype,
            &inferred,
            shape,
        ))
    }

    fn check_indices(&mut self, indices: &Tensor) -> Lowered<'a, ()> {
        if self.dtypes.restrict(indices.dtype, DType::is_integer) {
            return Ok(());
        }
        let message = format!("indices must be integers, not `{}`", self.dtypes.name(indices.dtype));
        self.fail(Code::INDICES_NOT_INTEGERS, message)
    }

    pub(super) fn gather_call(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let [x, indices] = self.tensors(args)?;
        let axis = self.one_axis(args, 2, 0, x.rank())?;
        self.gather(&x, &indices, axis)
    }

    pub fn gather(&mut self, x: &Tensor, indices: &Tensor, axis: usize) -> Lowered<'a, Tensor> {
        self.check_indices(indices)?;
        let shape = [&x.shape[..axis], &indices.shape, &x.shape[axis + 1..]].concat();
        self.check_rank(shape.len())?;
        Ok(self.emit(Op::Gather { axis }, &[x.value, indices.value], x.dtype, &shape))
    }

    /// The other axes broadcast, as in NumPy.
    pub(super) fn take_along_axis(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let [x, indices] = self.tensors(args)?;
        self.check_indices(&indices)?;
        let axis = self.one_axis(args, 2, 0, x.rank())?;
        let with_extent =
            |shape: &[Size], size: &Size| [&shape[..axis], std::slice::from_ref(size), &shape[axis + 1..]].concat();
        let same_rank = x.rank() == indices.rank();
        let Some(shape) =
            same_rank.then(|| broadcast_shapes(&with_extent(&x.shape, &Size::ONE), &indices.shape)).flatten()
        else {
            let (indexed, given) = (show_shape(&x.shape), show_shape(&indices.shape));
            let code = if same_rank { Code::DIMENSION_MISMATCH } else { Code::RANK_MISMATCH };
            return self.fail_shapes(
                code,
                format!("indices of shape {given} do not fit {indexed} along axis {axis}"),
                &[&x, &indices],
            );
        };
        let operands =
            [self.stretch(&x, &with_extent(&shape, &x.shape[axis])).value, self.stretch(&indices, &shape).value];
        Ok(self.emit(Op::TakeAlongAxis { axis }, &operands, x.dtype, &shape))
    }

    /// The reference compiler's spelling of `x[i]` and `x[start:end:step]`.
    pub(super) fn slice_call(&mut self, single: bool, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let [x] = self.tensors(args)?;
        let (axis, start) = (self.one_axis(args, 1, 0, x.rank())?, self.read(args, 2, Self::as_size)?);
        let subscript = if single {
            Subscript::At(start, args.required(2).span)
        } else {
            Subscript::Range {
                start: Some(start),
                end: self.optional(args, 3, Self::as_size)?,
                step: self.optional(args, 4, Self::as_size)?,
            }
        };
        self.slice(&x, &(0..axis).map(|_| Subscript::ALL).chain([subscript]).collect::<Vec<_>>())
    }
}
