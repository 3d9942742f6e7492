//! The text of Core IR, as the MIND specification's `grammar-ir.ebnf` has it. mindc reads it, and never writes it.

mod ops;
mod parse;
mod pieces;
#[cfg(test)]
mod tests;

pub use parse::read;
