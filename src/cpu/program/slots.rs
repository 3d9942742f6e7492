//! Values as lists of words, for calls, branches and loops: a scalar itself, or a tensor's owner, data and extents.

use super::Emitter;
use crate::forms::lir::{Address, Builder, Operand, Ty};
use crate::forms::plan::Plan;
use crate::forms::structured;
use crate::ir::{Type, Value};
use rustc_hash::FxHashMap;

fn words(ty: &Type) -> usize {
    if ty.rank() == 0 { 1 } else { 2 + ty.rank() }
}

/// For each tensor that is computed into the caller's memory, the slot among `results` that offers it.
pub fn offers(plan: &Plan, results: Operand) -> FxHashMap<Value, Address> {
    let offsets = plan.result_types.iter().scan(0, |end, ty| Some(std::mem::replace(end, *end + 8 * words(ty) as i32)));
    let offsets: Vec<_> = offsets.collect();
    plan.offered.iter().map(|(&tensor, &nth)| (tensor, Address::new(results, offsets[nth]))).collect()
}

pub fn write(b: &mut Builder, slots: Operand, words: &[Operand]) {
    words.iter().enumerate().for_each(|(nth, &word)| b.store(Address::new(slots, 8 * nth as i32), word));
}

impl Emitter<'_> {
    pub(super) fn word_types(&self, values: &[Value]) -> Vec<Ty> {
        let types = values.iter().map(|value| &self.scope.shapes.types[value.index()]);
        types.flat_map(|ty| vec![if ty.rank() == 0 { Ty::scalar(ty.dtype) } else { Ty::I64 }; words(ty)]).collect()
    }

    /// The words of `operands`, with a reference for each tensor. Those in the sorted list `kept` keep their own.
    pub(super) fn hand_over(
        &mut self,
        b: &mut Builder,
        operands: &[structured::Operand],
        kept: &[Value],
    ) -> Vec<Operand> {
        let mut words = Vec::new();
        for &operand in operands {
            let tensor = operand.as_value().filter(|&value| self.scope.shapes.is_tensor(value));
            words.extend(tensor.map(|tensor| {
                if kept.binary_search(&tensor).is_ok() { self.retain(b, tensor) } else { self.take(b, tensor) }
            }));
            words.push(self.scope.get(operand));
            words.extend(
                tensor
                    .iter()
                    .flat_map(|&tensor| self.scope.shapes.extents(tensor))
                    .map(|&extent| self.scope.get(extent)),
            );
        }
        words
    }

    /// Defines values, and the scalars that name their dynamic extents.
    pub(super) fn define(&mut self, values: &[Value], words: impl IntoIterator<Item = Operand>) {
        let mut words = words.into_iter();
        let mut next = || words.next().expect("each value has its words");
        for &value in values {
            if self.scope.shapes.is_tensor(value) {
                self.owners.insert(value, next());
            }
            self.scope.values.insert(value, next());
            for extent in self.scope.shapes.extents(value) {
                let word = next();
                self.scope.values.extend(extent.as_value().map(|extent| (extent, word)));
            }
        }
    }

    pub(super) fn read_slots(&mut self, b: &mut Builder, slots: Operand, values: &[Value]) {
        let types = self.word_types(values).into_iter().enumerate();
        let words: Vec<_> = types.map(|(nth, ty)| b.load(ty, Address::new(slots, 8 * nth as i32))).collect();
        self.define(values, words);
    }
}
