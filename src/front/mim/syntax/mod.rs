//! Mim's tokens, grammar and syntax tree.

pub mod ast;
mod declarations;
mod lexer;
mod literals;
mod parser;

pub use lexer::is_plain_name;
pub use parser::parse;
