//! Writes GGUF files of version 3.

use super::{ALIGNMENT, Encoding, Gguf, MAGIC, PLAIN, USUAL_ALIGNMENT, shown};
use crate::data::Problem;
use bytes::Bytes;

const VERSION: u32 = 3;
/// The magic, the version, and the counts of tensors and of settings.
const FIRST_SETTING: u64 = 24;
/// The layout of the blocks, which a file that has any must state.
const BLOCK_VERSION: (&str, u32) = ("general.quantization_version", 2);
const U32: u32 = 4;
/// These describe the old file's tensors.
const OUTDATED: [&str; 3] = [ALIGNMENT, BLOCK_VERSION.0, "general.file_type"];

pub struct Entry {
    pub name: String,
    pub shape: Vec<i64>,
    pub encoding: Encoding,
    pub data: Bytes,
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

/// The file in pieces. It has the settings of `original`, the tokenizer's among them.
pub fn write(entries: &[Entry], original: Option<&Gguf>) -> Result<Vec<Bytes>, Problem> {
    let version = [text(BLOCK_VERSION.0), U32.to_le_bytes().into(), BLOCK_VERSION.1.to_le_bytes().into()];
    let mut settings = vec![Bytes::from(version.concat())];
    if let Some(Gguf { source, settings: named, setting_ends, .. }) = original {
        let starts = [FIRST_SETTING].into_iter().chain(setting_ends.iter().copied());
        for ((name, start), &end) in named.keys().zip(starts).zip(setting_ends) {
            if !OUTDATED.contains(&name.as_str()) {
                settings.push(source.read(start..end).map_err(|error| error.to_string())?);
            }
        }
    }
    let counts = [entries.len(), settings.len()].map(|count| (count as u64).to_le_bytes());
    let mut header = [MAGIC, &VERSION.to_le_bytes(), counts.as_flattened(), &settings.concat()].concat();
    let padded = |length: usize| length.next_multiple_of(USUAL_ALIGNMENT as usize);
    let (mut data, mut offset) = (Vec::new(), 0);
    for entry in entries {
        let number = match entry.encoding {
            Encoding::Plain(dtype) => PLAIN.iter().find(|row| row.2 == dtype).map(|row| row.0 as u32),
            Encoding::Blocks(format) => Some(format.number()),
        };
        let number = number.ok_or_else(|| format!("GGUF has no type for the tensor {}", shown(&entry.name)))?;
        header.extend(text(&entry.name));
        header.extend((entry.shape.len() as u32).to_le_bytes());
        header.extend(entry.shape.iter().rev().flat_map(|extent| extent.to_le_bytes()));
        header.extend(number.to_le_bytes().into_iter().chain((offset as u64).to_le_bytes()));
        let length = entry.data.len();
        data.extend([entry.data.clone(), vec![0; padded(length) - length].into()]);
        offset += padded(length);
    }
    header.resize(padded(header.len()), 0);
    Ok([vec![header.into()], data].concat())
}
