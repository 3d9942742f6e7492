//! What the parser notes for the formatter, so that there is only one grammar.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Without its `;`.
    Statement,
    /// The statement that gives a block its value.
    Tail,
    /// Of a list, or an arm of a `match`. Without its `,`.
    Element,
    /// A list between `<` and `>`, or between two `|`.
    Delimited,
    /// Parentheses in which one element and a comma are a tuple.
    Tuple,
    /// Operands and the operators between them.
    Chain,
    /// A binary one, with how tightly it binds.
    Operator(u8),
    Type,
    /// The `>` at the front of a longer token.
    Angle,
    /// A name that is a keyword in this place.
    Keyword,
    /// Its tokens follow no grammar.
    Verbatim,
}

pub struct Mark {
    pub role: Role,
    pub bytes: Range<usize>,
}
