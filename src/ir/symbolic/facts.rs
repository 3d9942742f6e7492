//! What is known of a function's values beyond their types, and the checks that this proves to pass.

use super::size::{Size, Symbol};
use crate::ir::{Inst, Op, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Facts {
    /// By symbol, its value. A name that is still to be inferred has none.
    /// A front end whose sizes cross calls hands this table on from one function to the next.
    pub symbols: Vec<Option<Value>>,
    /// The symbols of the integers that have been asked for one.
    pub(super) integers: FxHashMap<Value, Size>,
    pub shapes: FxHashMap<Value, Vec<Size>>,
    /// The results of ops that are known for another reason to pass their checks.
    pub proven: FxHashSet<Value>,
}

impl Facts {
    pub fn is_placeholder(&self, symbol: &Symbol) -> bool {
        self.symbols[symbol.id].is_none()
    }

    /// Whether every value that a size is computed from is older than `limit`.
    pub fn predates(&self, size: &Size, limit: Value) -> bool {
        size.symbols().iter().all(|symbol| self.symbols[symbol.id].is_some_and(|value| value < limit))
    }

    /// Whether the op passes its checks whatever the symbols are, given that the ops before it have.
    pub fn is_proven(&self, inst: &Inst, types: &[Type]) -> bool {
        self.proven.contains(&inst.results[0]) || self.fits(inst, types) == Some(true)
    }

    /// `None` where a shape is not known.
    fn fits(&self, inst: &Inst, types: &[Type]) -> Option<bool> {
        let shape = |value: &Value| match self.shapes.get(value) {
            None if types[value.index()].rank() == 0 => Some(&[][..]),
            shape => shape.map(Vec::as_slice),
        };
        let (operands, result) = (inst.args.iter().map(shape).collect::<Option<Vec<_>>>()?, shape(&inst.results[0])?);
        let is_natural = || result.iter().all(Size::is_nonnegative);
        Some(match (&inst.op, &operands[..]) {
            (op, _) if op.is_elementwise() => operands.iter().all(|&own| own.is_empty() || own == result),
            (Op::Broadcast { .. } | Op::Arange { .. } | Op::Rand { .. } | Op::Randn { .. }, _) => is_natural(),
            (Op::CheckShape { .. }, [x, ..]) => *x == result,
            (Op::Reshape { .. }, [x, ..]) => is_natural() && Size::product(*x) == Size::product(result),
            (Op::Squeeze { axes }, [x]) => axes.iter().all(|&axis| x[axis] == Size::ONE),
            (&Op::Concat { axis }, parts) => {
                parts.iter().all(|part| part[..axis] == result[..axis] && part[axis + 1..] == result[axis + 1..])
            }
            (&Op::ArgMax { axis } | &Op::ArgMin { axis }, [x]) => x[axis].exceeds(&Size::ZERO),
            (Op::Matmul | Op::Dot, [a, b]) => {
                let [a_batch, b_batch] = [a, b].map(|x| &x[..x.len().saturating_sub(2)]);
                a.last() == b.get(b_batch.len()) && (a_batch.is_empty() || b_batch.is_empty() || a_batch == b_batch)
            }
            // With no proof, the check runs.
            _ => false,
        })
    }
}
