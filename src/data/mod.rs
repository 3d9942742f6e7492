//! Tensors in the forms that people save them in, and how they are matched to an entry's parameters.
//!
//! A value is read exactly, rounded to a float type, or refused. Whatever is skipped is mentioned in a warning.

mod archive;
mod arguments;
mod array;
mod csv;
mod file;
mod format;
pub mod gguf;
pub mod keys;
mod literal;
mod npy;
mod number;
pub mod quantize;
mod reading;
mod safetensors;
mod shapes;
#[cfg(test)]
mod tests;

pub use arguments::{Supplied, supply};
pub use file::{cannot_read, display_name, has_suffix, read_file, unify_line_ends};
pub use keys::below;
pub use npy::to_npy;
pub use reading::{Decimal, Reading, Setting};
pub use safetensors::to_safetensors;
pub use shapes::check_arguments;

/// What is wrong with some data. Whoever knows the file's name puts it in front.
type Problem = String;

/// Text from a file, short enough for a message.
fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 60;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// Text for a command that the user may paste.
fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
