//! The text as it is written, which the tree forgets: every token and comment, and what the parser took them for.

use super::ast::File;
use super::lexer::Kind;
use super::parser::Parser;
use crate::diagnostics::{Diagnostic, FileId};
use logos::Logos;
use std::ops::Range;

pub use super::marks::{Mark, Role};

/// Like [`super::parse`]. Each mark comes after those inside it.
pub fn parse(text: &str, file: FileId) -> (File, Vec<Mark>, Vec<Diagnostic>) {
    let mut parser = Parser::new(text, 0, file);
    parser.marks = Some(Vec::new());
    (parser.file(), parser.marks.take().unwrap_or_default(), parser.into_diagnostics())
}

/// The tokens with the comments and line ends between them. A keyword is a [`Kind::Ident`].
pub fn pieces(text: &str) -> impl Iterator<Item = (Kind, Range<usize>)> {
    Kind::lexer(text).spanned().map(|(kind, range)| (kind.unwrap_or(Kind::Invalid), range))
}

pub fn is_layout(kind: Kind) -> bool {
    matches!(kind, Kind::Newline | Kind::LineComment | Kind::BlockComment)
}
