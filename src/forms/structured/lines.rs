//! The loop nests in which an element depends on others of its line: scans and sorts.

use crate::ir::{DType, Type, named_enum};

named_enum!(
    /// What happens to each line of the operands, which have one shape and type. No result holds an unusual NaN.
    Along {
        /// [`crate::numerics::lines::running_sums`].
        Sum = "sum",
        SumBackwards = "sum_backwards",
        /// From the first element on, one at a time.
        Product = "product",
        /// [`crate::numerics::lines::recurrence`], of two operands.
        Recurrence = "recurrence",
        RecurrenceBackwards = "recurrence_backwards",
        /// The elements in the order of [`crate::numerics::lines::sorted_positions`].
        Sort = "sort",
        /// Those positions, as the integers that fill a lane of the operand. They all fit.
        Order = "order",
        OrderDescending = "order_descending",
    }
);

impl Along {
    pub fn fits(self, axis: usize, operands: &[Type], results: &[Type]) -> bool {
        let [result] = results else { return false };
        let has_shape = |ty: &Type| {
            let agrees = |(a, b): (&Option<i64>, &Option<i64>)| a.zip(*b).is_none_or(|(a, b)| a == b);
            ty.rank() == result.rank() && ty.shape.iter().zip(&result.shape).all(agrees)
        };
        let dtypes: Vec<_> = operands.iter().map(|ty| ty.dtype).collect();
        axis < result.rank() && operands.iter().all(has_shape) && self.result(&dtypes) == Some(result.dtype)
    }

    /// The element type of the result, if it takes operands with these.
    pub fn result(self, operands: &[DType]) -> Option<DType> {
        match (self, operands) {
            (Along::Sum | Along::SumBackwards | Along::Product, &[x]) => (x != DType::Bool).then_some(x),
            (Along::Recurrence | Along::RecurrenceBackwards, &[a, b]) => (a == b && a.is_float()).then_some(a),
            (Along::Sort, &[x]) => Some(x),
            (Along::Order | Along::OrderDescending, &[x]) => Some(x.compute().integer()),
            _ => None,
        }
    }
}
