//! The parser of the IR's readable text, and the parts of it that mic@1 uses too.

mod assembler;
mod cursor;
mod literal;
mod parse;

pub use assembler::{Assembler, Callees, Name, Statement};
pub use cursor::Cursor;
pub use literal::{Literal, Shapes, extent};
pub use parse::parse;
