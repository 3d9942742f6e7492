//! The integers that quantized tensors come from.

use super::value::{Form, Val};
use crate::front::onnx::errors::Result;
use crate::ir::Value;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

#[derive(Clone)]
pub enum Known {
    Scaled(Scaled),
    Linear(Linear),
    /// Of signed bytes: the unsigned ones that are 128 greater.
    Raised(Val),
}

/// `(integers - zero) * scale`. The scale is an `f32` and the zero point an `i32`, and both broadcast.
#[derive(Clone)]
pub struct Scaled {
    pub integers: Val,
    pub scale: Val,
    pub zero: Val,
}

/// The offset plus some integers, each times its scale, within bounds.
#[derive(Clone)]
pub struct Linear {
    pub terms: Vec<[Val; 2]>,
    pub offset: Val,
    pub bounds: [f64; 2],
}

fn permuted(x: &Val, permutation: &[usize]) -> Result<Val> {
    if x.rank() == 0 { Ok(x.clone()) } else { x.with_rank(permutation.len())?.permute(permutation) }
}

impl Known {
    /// The same of the tensor's transpose.
    fn permute(&self, order: &[usize]) -> Result<Known> {
        Ok(match self {
            Known::Scaled(scaled) => Known::Scaled(scaled.permute(order)?),
            Known::Linear(Linear { terms, offset, bounds }) => {
                let term = |[x, scale]: &[Val; 2]| Ok([permuted(x, order)?, permuted(scale, order)?]);
                let terms = terms.iter().map(term).collect::<Result<_>>()?;
                Known::Linear(Linear { terms, offset: permuted(offset, order)?, bounds: *bounds })
            }
            Known::Raised(bytes) => Known::Raised(bytes.permute(order)?),
        })
    }
}

impl Scaled {
    pub fn permute(&self, order: &[usize]) -> Result<Scaled> {
        let [integers, scale, zero] = [&self.integers, &self.scale, &self.zero].map(|x| permuted(x, order));
        Ok(Scaled { integers: integers?, scale: scale?, zero: zero? })
    }
}

/// A note follows its tensor through transposes, and into functions and subgraphs.
#[derive(Default)]
pub struct Notes(RefCell<FxHashMap<Value, Known>>);

impl Notes {
    pub fn get(&self, x: &Val) -> Result<Option<Known>> {
        let (Val { form: Form::Computed(value), .. }, order) = x.layout() else { return Ok(None) };
        self.0.borrow().get(value).map(|note| note.permute(&order)).transpose()
    }

    /// Gives `x` back.
    pub fn add(&self, x: Val, note: &Known) -> Result<Val> {
        if let (Val { form: Form::Computed(value), .. }, order) = x.layout() {
            let mut inverse = Vec::from_iter(0..order.len());
            inverse.sort_by_key(|&axis| order[axis]);
            self.0.borrow_mut().insert(*value, note.permute(&inverse)?);
        }
        Ok(x)
    }
}

impl Val {
    /// As a value from which nothing is computed at compile time, so that a constant keeps its small type.
    pub fn unfolded(&self) -> Result<Val> {
        if self.is_constant() { Ok(self.emitter.computed(self.shaped()?, self.element)) } else { Ok(self.clone()) }
    }
}
