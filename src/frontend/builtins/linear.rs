//! Matrix products, convolutions and pools.

use super::Arguments;
use crate::diagnostics::Code;
use crate::frontend::body::partial;
use crate::frontend::dtypes::is_number;
use crate::frontend::lowerer::{Lowered, Lowerer};
use crate::frontend::operators::broadcast_shapes;
use crate::frontend::sizes::{Size, show_shape};
use crate::frontend::value::{Tensor, Val};
use crate::ir::{self, DType, DimOp, Op, Padding, Pool, Type};

impl<'a> Lowerer<'a> {
    pub fn matmul(&mut self, a: &Tensor, b: &Tensor) -> Lowered<'a, Tensor> {
        if a.rank() < 2 || b.rank() < 2 {
            let error =
                self.shape_error(Code::RANK_MISMATCH, cannot_multiply(a, b, "`matmul` needs rank 2 or more"), &[a, b]);
            return Err(self.report(error.help("for a vector, use `dot`")));
        }
        let ((a_batch, a_matrix), (b_batch, b_matrix)) =
            (a.shape.split_at(a.rank() - 2), b.shape.split_at(b.rank() - 2));
        self.check_contraction(a, b, &b_matrix[0], "@")?;
        let Some(batch) = broadcast_shapes(a_batch, b_batch) else {
            return self.fail_shapes(
                Code::BROADCAST,
                cannot_multiply(a, b, "the batch dimensions do not broadcast"),
                &[a, b],
            );
        };
        let operands = [(a, a_matrix), (b, b_matrix)]
            .map(|(x, matrix)| if x.rank() == 2 { x.value } else { self.stretch(x, &[&batch, matrix].concat()).value });
        Ok(self.emit(Op::Matmul, &operands, a.dtype, &[&batch, &a_matrix[..1], &b_matrix[1..]].concat()))
    }

    pub(super) fn dot(&mut self, a: &Tensor, b: &Tensor) -> Lowered<'a, Tensor> {
        if ![a, b].iter().all(|x| (1..=2).contains(&x.rank())) {
            return self.fail_shapes(Code::RANK_MISMATCH, cannot_multiply(a, b, "`dot` needs rank 1 or 2"), &[a, b]);
        }
        self.check_contraction(a, b, &b.shape[0], "dot")?;
        Ok(self.emit(Op::Dot, &[a.value, b.value], a.dtype, &[&a.shape[..a.rank() - 1], &b.shape[1..]].concat()))
    }

    fn check_contraction(&mut self, a: &Tensor, b: &Tensor, rows: &Size, what: &str) -> Lowered<'a, ()> {
        self.same_dtype(a, b, what)?;
        self.allow(a.dtype, what, is_number)?;
        let columns = &a.shape[a.rank() - 1];
        if !columns.contradicts(rows) {
            return Ok(());
        }
        let why = format!("the contracted dimensions {columns} and {rows} differ");
        self.fail_shapes(Code::DIMENSION_MISMATCH, cannot_multiply(a, b, &why), &[a, b])
    }

    pub(super) fn conv2d(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let [x, filter] = self.tensors(args)?;
        self.same_dtype(&x, &filter, args.name)?;
        self.allow(x.dtype, args.name, is_number)?;
        let ([_, _, _, channels], [height, width, inputs, outputs]) = (self.image(&x)?, self.image(&filter)?);
        if channels.contradicts(&inputs) {
            let (image, kernel) = (show_shape(&x.shape), show_shape(&filter.shape));
            let message = format!("the image {image} has {channels} channels, but the filter {kernel} takes {inputs}");
            return self.fail_shapes(Code::CONV_CHANNELS, message, &[&x, &filter]);
        }
        let (strides, padding) = (self.optional(args, 2, Self::pair)?.unwrap_or([1, 1]), self.padding(args)?);
        self.slide(
            Op::Conv2d { strides, padding },
            &[&x, &filter],
            Sweep { window: [height, width], strides, padding },
            outputs,
        )
    }

    pub(super) fn pool(&mut self, greatest: bool, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let [x] = self.tensors(args)?;
        self.allow(x.dtype, args.name, if greatest { is_number } else { DType::is_float })?;
        let ([.., channels], window) = (self.image(&x)?, self.read(args, 1, Self::pair)?);
        let (strides, padding) = (self.optional(args, 2, Self::pair)?.unwrap_or(window), self.padding(args)?);
        let pool = Pool { window, strides, padding };
        let op = if greatest { Op::MaxPool { pool } } else { Op::AvgPool { pool } };
        self.slide(op, &[&x], Sweep { window: window.map(Size::Const), strides, padding }, channels)
    }

    fn image(&mut self, x: &Tensor) -> Lowered<'a, [Size; 4]> {
        x.shape.clone().try_into().or_else(|_| {
            self.fail_shapes(
                Code::RANK_MISMATCH,
                format!("images and filters have rank 4, unlike {}", show_shape(&x.shape)),
                &[x],
            )
        })
    }

    fn pair(&mut self, value: &Val<'a>) -> Lowered<'a, [i64; 2]> {
        match self.as_constants(value, "a window or a stride")?[..] {
            [both] => Ok([both; 2]),
            [rows, columns] => Ok([rows, columns]),
            _ => self.fail(Code::INVALID_STRIDES, "expected two numbers: one for the rows, and one for the columns"),
        }
    }

    fn padding(&mut self, args: &Arguments<'a>) -> Lowered<'a, Padding> {
        let padding = self.optional(args, 3, |this, value| match value {
            Val::Text(name) if name.eq_ignore_ascii_case("valid") => Ok(Padding::VALID),
            Val::Text(name) if name.eq_ignore_ascii_case("same") => Ok(Padding::Same),
            _ if !matches!(value, Val::Text(_))
                && let [top, bottom, left, right] = this.as_constants(value, "padding")?[..] =>
            {
                Ok(Padding::Explicit([[top, bottom], [left, right]]))
            }
            _ => this.fail(Code::INVALID_STRIDES, "padding is \"valid\", \"same\" or `[[top, bottom], [left, right]]`"),
        })?;
        Ok(padding.unwrap_or(Padding::VALID))
    }

    /// Adds an op that moves a window over its first operand. The op's own rule checks the geometry.
    fn slide(&mut self, op: Op, operands: &[&Tensor], sweep: Sweep, channels: Size) -> Lowered<'a, Tensor> {
        let types: Vec<_> = operands
            .iter()
            .map(|x| Type::new(DType::F32, Vec::from_iter(x.shape.iter().map(Size::constant))))
            .collect();
        let inferred = match ir::infer(&op, &Vec::from_iter(&types)) {
            Ok(mut results) => results.remove(0).shape,
            Err(error) => {
                return self.fail_shapes(error.code.unwrap_or(Code::INVALID_STRIDES), error.message, operands);
            }
        };
        let x = operands[0];
        let shape = [x.shape[0].clone(), sweep.positions(0, &x.shape[1]), sweep.positions(1, &x.shape[2]), channels];
        let args = operands.iter().map(|x| x.value).collect();
        Ok(self.emit_sharpened(op, args, x.dtype, &inferred, partial(&shape)))
    }
}

struct Sweep {
    window: [Size; 2],
    strides: [i64; 2],
    padding: Padding,
}

impl Sweep {
    /// How many places the window has along spatial axis 0 or 1.
    fn positions(&self, axis: usize, extent: &Size) -> Size {
        let stride = Size::Const(self.strides[axis]);
        let Padding::Explicit(pads) = self.padding else { return extent.ceil_div(&stride) };
        let slack = extent.plus(&Size::Const(pads[axis][0] + pads[axis][1])).minus(&self.window[axis]);
        slack.apply(DimOp::Div, &stride).plus(&Size::ONE).clamp_constant()
    }
}

fn cannot_multiply(a: &Tensor, b: &Tensor, why: &str) -> String {
    format!("cannot multiply {} by {}: {why}", show_shape(&a.shape), show_shape(&b.shape))
}
