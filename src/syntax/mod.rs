//! From `.mind` text to a syntax tree. The parser always returns a tree, with every error that it met.
//!
//! No tree is deeper than [`MAX_NESTING`], so whatever walks one may recurse.

pub mod ast;
mod control;
mod expressions;
mod items;
mod lexer;
mod literals;
mod marks;
mod matches;
pub mod outline;
mod parser;
mod paths;
mod patterns;
mod statements;
#[cfg(test)]
mod tests;
mod types;

pub use lexer::{KEYWORDS, Kind, is_keyword, unreadable};

use crate::diagnostics::{Diagnostic, FileId, Sources};

/// How deep expressions, blocks, patterns and types may nest.
pub const MAX_NESTING: usize = 256;

/// The modules whose functions are always in scope.
pub const BUILT_IN_MODULES: &[&str] = &["std", "core", "tensor", "diff", "math", "nn", "linalg", "io"];

pub const POWER_HINT: &str = "for a power, write `pow(x, y)`";

/// Parses one file. Statements and items with errors in them are left out of the tree.
pub fn parse(sources: &Sources, file: FileId) -> (ast::File, Vec<Diagnostic>) {
    parse_from(sources.file(file).map_or("", |file| &file.text), 0, file)
}

/// Parses a text from byte `start` on.
pub fn parse_from(text: &str, start: usize, file: FileId) -> (ast::File, Vec<Diagnostic>) {
    let mut parser = parser::Parser::new(text, start, file);
    let tree = parser.file();
    (tree, parser.into_diagnostics())
}
