//! Blocks, assignment and loops.

pub mod assignment;
pub mod blocks;
pub mod evaluate;
pub mod loops;
pub mod matches;
pub mod unrolling;
