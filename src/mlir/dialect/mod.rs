//! `IRModule` as the mind dialect, and back. Both ways are driven by the ops' own tables of attributes.

mod read;
mod rules;
mod write;

pub use read::{read, verify};
pub use write::write;
