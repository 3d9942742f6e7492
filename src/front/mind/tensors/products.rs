//! Matrix products.

use super::emitter::Emitter;
use crate::diagnostics::Code;
use crate::front::mind::values::dtypes::is_number;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::Tensor;
use crate::ir::{DType, Op, Size, Symbolic, broadcast_shapes, show_shape};

impl<'a> Emitter<'a> {
    pub fn matmul(&mut self, a: &Tensor, b: &Tensor) -> Lowered<'a, Tensor> {
        match (a.rank(), b.rank()) {
            (0, _) | (_, 0) => {
                let error =
                    self.shape_error(Code::RANK_MISMATCH, cannot_multiply(a, b, "a number has no axis"), &[a, b]);
                return Err(self.report(error.help("to scale, use `*`")));
            }
            (1, rank) | (rank, 1) => {
                self.check_contraction(a, b, &b.shape[b.rank().saturating_sub(2)], "@")?;
                return if rank <= 2 { self.dot(a, b) } else { self.batch_with_vector(a, b) };
            }
            _ => {}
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
        let [a, b] = &[a, b].map(|x| self.widen_bytes(x, &Op::Matmul));
        let operands = [(a, a_matrix), (b, b_matrix)]
            .map(|(x, matrix)| if x.rank() == 2 { x.value } else { self.stretch(x, &[&batch, matrix].concat()).value });
        Ok(self.emit(Op::Matmul, &operands, a.dtype, &[&batch, &a_matrix[..1], &b_matrix[1..]].concat()))
    }

    fn batch_with_vector(&mut self, a: &Tensor, b: &Tensor) -> Lowered<'a, Tensor> {
        let (product, added) = if a.rank() == 1 {
            let row = self.unsqueeze(a, vec![0]);
            (self.matmul(&row, b)?, b.rank() - 2)
        } else {
            let column = self.unsqueeze(b, vec![1]);
            (self.matmul(a, &column)?, a.rank() - 1)
        };
        Ok(self.squeeze(&product, vec![added]))
    }

    pub fn dot(&mut self, a: &Tensor, b: &Tensor) -> Lowered<'a, Tensor> {
        if ![a, b].iter().all(|x| (1..=2).contains(&x.rank())) {
            return self.fail_shapes(Code::RANK_MISMATCH, cannot_multiply(a, b, "`dot` needs rank 1 or 2"), &[a, b]);
        }
        self.check_contraction(a, b, &b.shape[0], "dot")?;
        let [a, b] = [a, b].map(|x| self.widen_bytes(x, &Op::Dot));
        Ok(self.emit(Op::Dot, &[a.value, b.value], a.dtype, &[&a.shape[..a.rank() - 1], &b.shape[1..]].concat()))
    }

    /// Bytes may differ in sign, since their products are taken in `i32`.
    pub fn check_factors(&mut self, a: &Tensor, b: &Tensor, what: &str) -> Lowered<'a, ()> {
        if ![a, b].iter().all(|x| self.dtypes.settled(x.dtype).is_some_and(DType::is_byte)) {
            self.same_dtype(a, b, what)?;
        }
        self.allow(a.dtype, what, is_number)
    }

    fn check_contraction(&mut self, a: &Tensor, b: &Tensor, rows: &Size, what: &str) -> Lowered<'a, ()> {
        self.check_factors(a, b, what)?;
        let columns = &a.shape[a.rank() - 1];
        if !columns.contradicts(rows) {
            return Ok(());
        }
        let why = format!("the contracted dimensions {columns} and {rows} differ");
        self.fail_shapes(Code::DIMENSION_MISMATCH, cannot_multiply(a, b, &why), &[a, b])
    }
}

fn cannot_multiply(a: &Tensor, b: &Tensor, why: &str) -> String {
    format!("cannot multiply {} by {}: {why}", show_shape(&a.shape), show_shape(&b.shape))
}
