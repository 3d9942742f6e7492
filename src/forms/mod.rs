//! The forms of a program below `IRModule`. Stages hand these to each other, and so need not import each other.

pub mod lir;
pub mod plan;
pub mod structured;
pub mod symbols;
