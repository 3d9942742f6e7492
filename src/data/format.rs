//! Tells what kind of data a file holds.

use super::{gguf, npy};
use std::path::Path;

/// How much of a file's start [`Format::of`] needs.
pub const TELLING_BYTES: u64 = 64;
/// The pickled number that `torch.save` wrote first, before it took to zip files.
const TORCH_MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Npy,
    /// `.npz`, or PyTorch's.
    Zip,
    Safetensors,
    /// `model.safetensors.index.json`
    ShardIndex,
    Gguf,
    OldPyTorch,
    GitLfsPointer,
    Csv,
}

impl Format {
    /// The contents decide, so that pipes work. The extension only picks the message for a damaged file.
    pub fn of(path: &Path, start: &[u8]) -> Format {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let in_braces = start.trim_ascii_start().strip_prefix(b"{").map(<[u8]>::trim_ascii_start);
        match (start, extension.as_str()) {
            _ if start.starts_with(npy::MAGIC) => Format::Npy,
            // A table's first column could have such a name, but no zero in it.
            ([_, _, _, _, _, 0, 0, ..], _) if start.starts_with(gguf::MAGIC) => Format::Gguf,
            ([_, _, _, _, 0, 0, 0, 0, b'{', ..], _) => Format::Safetensors,
            ([0x80, _, rest @ ..], _) if rest.starts_with(TORCH_MAGIC) => Format::OldPyTorch,
            _ if start.starts_with(b"version https://git-lfs") => Format::GitLfsPointer,
            ([b'P', b'K', 3, 4, ..], _) | (_, "npz") => Format::Zip,
            (_, "safetensors") => Format::Safetensors,
            (_, "gguf") => Format::Gguf,
            (_, "npy") => Format::Npy,
            _ if in_braces
                .is_some_and(|rest| rest.starts_with(b"\"metadata\"") || rest.starts_with(b"\"weight_map\"")) =>
            {
                Format::ShardIndex
            }
            (_, "json") => Format::ShardIndex,
            _ => Format::Csv,
        }
    }
}
