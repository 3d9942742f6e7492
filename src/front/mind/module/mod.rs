//! From the entries of a program to a finished module.

pub mod entries;
pub mod finish;
pub mod signature;
pub mod tidy;
