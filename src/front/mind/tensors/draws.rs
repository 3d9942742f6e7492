//! The seeds of draws that are given none. A run counts its draws, and `passes::thread_seeds` makes that count a value.

use super::emitter::{Emitter, Located};
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::value::Tensor;
use crate::ir::{Op, Symbolic, Value};
use crate::passes::SeedUse;

/// Where the count of a run starts: far from any seed that a person would write.
pub const FIRST_SEED: i64 = 0x6d69_6e64 << 32;
/// The counts of constants start below that, this far apart.
pub const CONSTANT_SPACING: i64 = 1 << 32;

impl<'a> Emitter<'a> {
    /// The seed of the latest draw.
    pub fn last_seed(&mut self) -> Tensor {
        let stand_in = self.index(0);
        self.body.seed_uses.insert(stand_in, SeedUse::Read);
        Tensor::new(stand_in, TypeVar::I64, Vec::new(), self.span)
    }

    fn set_last_seed(&mut self, op: Op, operand: Value) -> Value {
        let seed = self.scalar_op(op, &[operand], TypeVar::I64);
        self.body.seed_uses.insert(seed, SeedUse::Write);
        seed
    }

    /// Lets the next draw follow `seed`.
    pub fn draw_after(&mut self, seed: Value) {
        self.set_last_seed(Op::StopGradient, seed);
    }

    pub fn next_seed(&mut self) -> Value {
        let last = self.last_seed().value;
        self.set_last_seed(Op::NextSeed, last)
    }
}

/// Lets the draws in `lower` follow `seed`. Those after it go on as if it had made none.
pub fn drawing_from<'a, L: Located<'a> + ?Sized, T>(this: &mut L, seed: Value, lower: impl FnOnce(&mut L) -> T) -> T {
    let before = this.emitter().last_seed().value;
    this.emitter().draw_after(seed);
    let lowered = lower(this);
    this.emitter().draw_after(before);
    lowered
}
