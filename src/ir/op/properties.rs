//! What the row of an op can say about it, so that a pass asks the row and lists no ops.

use crate::ir::{DType, FuncId};

/// What an operand may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Any,
    Numbers,
    Floats,
    Integers,
    /// Integers or `bool`s.
    Bits,
    Bools,
    /// One `i64`.
    Index,
    /// One `bool`.
    Condition,
    /// Numbers, with four axes.
    Image,
}

impl Class {
    pub fn accepts(self, dtype: DType) -> bool {
        match self {
            Class::Any => true,
            Class::Numbers | Class::Image => dtype.is_float() || dtype.is_integer(),
            Class::Floats => dtype.is_float(),
            Class::Integers => dtype.is_integer(),
            Class::Bits => dtype.is_integer() || dtype == DType::Bool,
            Class::Bools | Class::Condition => dtype == DType::Bool,
            Class::Index => dtype == DType::I64,
        }
    }
}

/// What an op checks at run time. Every row must say it, since no answer is safe for all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checks {
    Nothing,
    /// Nothing either, but it is scheduled as if it checked shapes, and hashes rest on that order.
    Harmless,
    /// What its shape rule leaves open because an extent is dynamic.
    Shapes,
    /// That the extents that it is given are not negative.
    Extents,
    /// Shapes, and that the positions among its operands lie inside the first one, even if they pick nothing.
    Positions,
    /// It runs other code, which may never end.
    Anything,
}

#[derive(Clone, Copy)]
pub enum Trait {
    /// Each element of the result comes from those at its position, and from scalars.
    Elementwise,
    /// Swapping its two operands gives the same bits.
    Commutative,
    /// It runs in its turn even when its results are unused. Calls and regions have the effects of what is in them.
    /// A failing shape or index check is no effect: it takes a `keep` to hold on to one.
    Effect,
    /// It shows all the elements of its first operand, and nothing else, so that it needs no copy.
    View,
    /// A view with the same elements in row-major order.
    KeepsOrder,
    /// The result has the shape of the first operand.
    KeepsShape,
    /// If the elements of the first operand are all one number, so are the result's.
    Copies,
    /// It reads only some elements of its first operand.
    ReadsPart,
    /// It may leave elements of an operand out of its result.
    Selects,
    /// It overwrites or extends its first operand if that is dead.
    InPlace,
    /// The first operand only says where to look, so the result has no derivative for it.
    Guided,
    /// Computing an element costs less than storing and loading it.
    Cheap,
    /// On integers, it may overflow or divide by zero.
    Wraps,
    /// It sums products of what a program gives it.
    Contracts,
    /// It stays although its operands are constants.
    NeverFolded,
    /// Two equal ones are not the same.
    NeverMerged,
}

/// The traits of one op.
#[derive(Clone, Copy)]
pub(super) struct Traits(u32);

impl Traits {
    pub const fn of(mut traits: &[Trait]) -> Traits {
        let mut bits = 0;
        while let [first, rest @ ..] = traits {
            (bits, traits) = (bits | 1 << *first as u32, rest);
        }
        Traits(bits)
    }

    pub fn with(self, added: Trait) -> Traits {
        Traits(self.0 | 1 << added as u32)
    }

    pub fn contains(self, wanted: Trait) -> bool {
        self.0 >> wanted as u32 & 1 != 0
    }
}

/// How control goes through an op: all that a pass over regions and calls needs to tell apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// It has no region and no callee.
    Straight,
    Call(FuncId),
    If,
    For,
    While,
}
