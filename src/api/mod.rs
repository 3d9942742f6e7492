//! The library's public face. It wraps the driver, and shows none of the compiler's own types.

mod error;
mod program;
mod tensor;

pub use error::Error;
pub use program::{Backend, Compiler, Program};
pub use tensor::{Element, Tensor};
