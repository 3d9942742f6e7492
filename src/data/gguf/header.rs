//! The settings and the list of tensors at the start of a GGUF file. No count or length in it is trusted.

use crate::data::{Problem, excerpt};
use std::io::{self, Read};

/// How deep arrays may nest.
const MAX_DEPTH: usize = 8;
const TEXT: u32 = 8;
const ARRAY: u32 = 9;

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Integer(i128),
    Float(f64),
    Flag(bool),
    Text(String),
    /// Only its length is kept: the long ones are the tokenizer's.
    Array(u64),
}

impl std::fmt::Display for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Setting::Integer(value) => write!(f, "{value}"),
            Setting::Float(value) => write!(f, "{value:?}"),
            Setting::Flag(value) => write!(f, "{value}"),
            Setting::Text(text) => f.write_str(&shown(text)),
            Setting::Array(length) => write!(f, "an array of {length}"),
        }
    }
}

/// A name from the file, for a message.
pub fn shown(name: &str) -> String {
    excerpt(&name.escape_debug().to_string())
}

pub struct Reader<R> {
    pub stream: R,
    /// The bytes that have not been read.
    pub left: u64,
}

/// The bytes of a value of this type, if they are always as many.
fn size_of_type(kind: u32) -> Result<Option<u64>, Problem> {
    Ok(Some(match kind {
        0 | 1 | 7 => 1,
        2 | 3 => 2,
        4..=6 => 4,
        10..=12 => 8,
        TEXT | ARRAY => return Ok(None),
        _ => return Err(format!("there is no type of value {kind}")),
    }))
}

impl<R: Read> Reader<R> {
    fn claim(&mut self, bytes: u64) -> Result<(), Problem> {
        self.left = self.left.checked_sub(bytes).ok_or("the file is cut short")?;
        Ok(())
    }

    fn skip(&mut self, bytes: u64) -> Result<(), Problem> {
        self.claim(bytes)?;
        io::copy(&mut self.stream.by_ref().take(bytes), &mut io::sink()).map(drop).map_err(|error| error.to_string())
    }

    /// An unsigned integer of so many bytes.
    pub fn number(&mut self, bytes: u64) -> Result<u64, Problem> {
        let mut word = [0; 8];
        self.claim(bytes)?;
        self.stream.read_exact(&mut word[..bytes as usize]).map_err(|error| error.to_string())?;
        Ok(u64::from_le_bytes(word))
    }

    fn bytes(&mut self) -> Result<Vec<u8>, Problem> {
        let (length, mut bytes) = (self.number(8)?, Vec::new());
        self.claim(length)?;
        self.stream.by_ref().take(length).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        Ok(bytes)
    }

    pub fn name(&mut self) -> Result<String, Problem> {
        String::from_utf8(self.bytes()?).map_err(|_| "its name is not UTF-8".into())
    }

    pub fn setting(&mut self) -> Result<Setting, Problem> {
        let kind = self.number(4)? as u32;
        let Some(size) = size_of_type(kind)? else {
            return Ok(match kind {
                TEXT => Setting::Text(String::from_utf8_lossy(&self.bytes()?).into()),
                _ => Setting::Array(self.skip_array(1)?),
            });
        };
        let (bits, unused) = (self.number(size)?, 64 - 8 * size);
        Ok(match kind {
            1 | 3 | 5 | 11 => Setting::Integer(((bits << unused) as i64 >> unused).into()),
            6 => Setting::Float(f32::from_bits(bits as u32).into()),
            12 => Setting::Float(f64::from_bits(bits)),
            7 => Setting::Flag(bits != 0),
            _ => Setting::Integer(bits.into()),
        })
    }

    /// Gives its length.
    fn skip_array(&mut self, depth: usize) -> Result<u64, Problem> {
        let (kind, length) = (self.number(4)? as u32, self.number(8)?);
        if let Some(size) = size_of_type(kind)? {
            return self.skip(length.saturating_mul(size)).map(|()| length);
        }
        for _ in 0..length {
            match kind {
                TEXT => self.number(8).and_then(|bytes| self.skip(bytes))?,
                _ if depth == MAX_DEPTH => return Err(format!("arrays are nested more than {MAX_DEPTH} deep")),
                _ => _ = self.skip_array(depth + 1)?,
            }
        }
        Ok(length)
    }
}
