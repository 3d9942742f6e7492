//! The function that is being built, and what is known of its sizes.

use super::fractions::Fraction;
use crate::front::onnx::errors::Result;
use crate::front::onnx::weights::transposed;
use crate::ir::{Binary, Bounds, Builder, DType, DimOp, Op, Region, Shaped, Size, Symbolic, Tensor, Type, Value};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;

/// How many elements may be computed at compile time, beyond what the weights earn.
const FOLDING_ALLOWANCE: i64 = 1 << 22;
const FOLDS_PER_WEIGHT: i64 = 8;
/// A broadcast of more sizes than this is forgotten, so that looking one up stays quick.
const MAX_JOINED: usize = 256;
/// An odd number with no pattern, so that seeds and counts that are close give draws that share nothing.
const SEED_STRIDE: i64 = 0x5851_f42d_4c95_7f2d;

#[derive(Clone)]
pub struct Emitter(Rc<State>);

/// The address and the type of a constant, and a permutation.
type Transpose = (usize, Type, Vec<usize>);

struct State {
    builder: RefCell<Builder>,
    /// What must hold for the code in hand to be reached.
    bounds: RefCell<Bounds>,
    /// Of the floats that are computed from extents.
    fractions: RefCell<FxHashMap<Value, Vec<Fraction>>>,
    /// By the result of a broadcast, the sizes that went into it.
    joins: RefCell<FxHashMap<Size, Vec<Size>>>,
    /// The constant itself is kept too, so that no other gets its address.
    transposes: RefCell<FxHashMap<Transpose, [Tensor; 2]>>,
    folding: Cell<i64>,
    draws: Cell<i64>,
    /// The parameter for draws without a seed, once there is one.
    seed: Cell<Option<Value>>,
    /// The indices of the loops around the code in hand.
    turns: RefCell<Vec<Value>>,
}

impl Emitter {
    pub fn new(name: &str) -> Emitter {
        Emitter(Rc::new(State {
            builder: Builder::new(name).into(),
            bounds: <_>::default(),
            fractions: <_>::default(),
            joins: <_>::default(),
            transposes: <_>::default(),
            folding: FOLDING_ALLOWANCE.into(),
            draws: <_>::default(),
            seed: <_>::default(),
            turns: <_>::default(),
        }))
    }

    pub fn builder(&self) -> RefMut<'_, Builder> {
        self.0.builder.borrow_mut()
    }

    pub fn into_builder(self) -> Builder {
        self.0.builder.replace(Builder::new(""))
    }

    /// Builds a region, whose results the caller fills in.
    pub(super) fn region<T>(&self, build: impl FnOnce() -> Result<T>) -> Result<(Region, T)> {
        let (known, turns) = (self.0.bounds.borrow().mark(), self.0.turns.borrow().len());
        self.builder().open_region();
        let built = build();
        let region = self.builder().close_region(Vec::new());
        self.0.bounds.borrow_mut().forget_since(known);
        self.0.turns.borrow_mut().truncate(turns);
        Ok((region, built?))
    }

    /// An op has checked that it is not negative.
    pub fn note_extent(&self, size: &Size) {
        if !size.is_nonnegative() {
            self.0.bounds.borrow_mut().assume(size);
        }
    }

    pub(super) fn note_equal(&self, a: &Size, b: &Size) {
        self.note_extent(&a.minus(b));
        self.note_extent(&b.minus(a));
    }

    /// Whether it provably is not negative.
    pub fn is_natural(&self, size: &Size) -> bool {
        self.0.bounds.borrow().is_natural(size)
    }

    pub fn simplified(&self, size: &Size) -> Size {
        if size.weight() == size.symbols().len() { size.clone() } else { self.0.bounds.borrow().simplified(size) }
    }

    /// Whether one extent may be 1 while the other is more.
    pub(super) fn may_stretch(&self, own: &Size, other: &Size) -> bool {
        let (mut bounds, two) = (self.0.bounds.borrow_mut(), Size::Const(2));
        let known = bounds.mark();
        bounds.assume(&other.minus(&two));
        let is_long = bounds.is_natural(&own.minus(&two));
        bounds.forget_since(known);
        !is_long && (*other == Size::ZERO || !bounds.is_natural(&own.minus(other)))
    }

    pub(super) fn note_fractions(&self, value: Value, fractions: Vec<Fraction>) {
        self.0.fractions.borrow_mut().insert(value, fractions);
    }

    pub(super) fn fractions_of(&self, value: Value) -> Option<Vec<Fraction>> {
        self.0.fractions.borrow().get(&value).cloned()
    }

    /// The greater of two extents, in a form that does not grow when one of them is met again.
    pub(super) fn greater(&self, a: &Size, b: &Size) -> Size {
        let mut joins = self.0.joins.borrow_mut();
        let members = |size: &Size| joins.get(size).cloned().unwrap_or_else(|| vec![size.clone()]);
        let (of_a, of_b) = (members(a), members(b));
        let covers = |all: &[Size], some: &[Size]| some.iter().all(|size| all.contains(size));
        if covers(&of_a, &of_b) || covers(&of_b, &of_a) {
            return if covers(&of_a, &of_b) { a.clone() } else { b.clone() };
        }
        let greater = a.min(b).apply(DimOp::Max, a.max(b));
        if of_a.len() + of_b.len() <= MAX_JOINED {
            joins.insert(greater.clone(), [of_a, of_b].concat());
        }
        greater
    }

    /// Weights that many nodes share are transposed once.
    pub(super) fn transposed(&self, x: Tensor, permutation: &[usize]) -> Tensor {
        let key = (x.bytes().as_ptr().addr(), x.ty(), permutation.to_vec());
        self.0.transposes.borrow_mut().entry(key).or_insert_with(|| [transposed(&x, permutation), x])[0].clone()
    }

    pub fn note_weights(&self, elements: usize) {
        self.0.folding.update(|left| left.saturating_add(FOLDS_PER_WEIGHT.saturating_mul(elements as i64)));
    }

    /// Whether so many more elements may be computed at compile time.
    pub fn may_fold(&self, elements: i64) -> bool {
        let left = self.0.folding.get();
        self.0.folding.set(if elements <= left { left - elements } else { left });
        elements <= left
    }

    /// The region in hand is the body of a loop with this index.
    pub(super) fn note_turn(&self, index: Value) {
        self.0.turns.borrow_mut().push(index);
    }

    /// The seed of a draw, which is another in each turn of a loop. With none `given`, it follows from the entry's.
    pub fn next_seed(&self, given: Option<i64>) -> Result<Shaped> {
        let mut builder = self.builder();
        let mut counts = self.0.turns.borrow().clone();
        let mut seed = match given {
            Some(seed) => builder.scalar(seed),
            None => {
                counts.push(builder.scalar(self.0.draws.replace(self.0.draws.get() + 1)));
                let seed = self.seed().unwrap_or_else(|| builder.fresh(Type::scalar(DType::I64)));
                self.0.seed.set(Some(seed));
                seed
            }
        };
        for count in counts {
            let stride = builder.scalar(SEED_STRIDE);
            seed = builder.op(Op::Binary(Binary::Mul), &[seed, stride])?;
            seed = builder.op(Op::Binary(Binary::Add), &[seed, count])?;
        }
        Ok(builder.adopt(seed, Vec::new()))
    }

    /// A value that the entry must still make its last parameter.
    pub fn seed(&self) -> Option<Value> {
        self.0.seed.get()
    }
}
