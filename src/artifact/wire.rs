//! The primitives that the binary formats share: LEB128 numbers, and lists and strings with their lengths in front.

use crate::diagnostics::Diagnostic;
use bytes::Bytes;
use std::fmt::Display;

pub type Parsed<T> = Result<T, Diagnostic>;

/// Reads without trusting any count: nothing is allocated before the bytes for it have been seen.
pub struct Reader<'a> {
    bytes: &'a Bytes,
    position: usize,
    /// Where the last primitive began.
    last: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a Bytes, position: usize) -> Reader<'a> {
        Reader { bytes, position, last: position }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    pub fn fail<T>(&self, message: impl Display) -> Parsed<T> {
        Err(error_at(self.last, message))
    }

    pub fn expect_end(&self) -> Parsed<()> {
        match self.rest().len() {
            0 => Ok(()),
            count => Err(error_at(self.position, format!("trailing bytes follow the artifact ({count})"))),
        }
    }

    /// The next bytes, sharing the file's memory.
    pub fn take(&mut self, length: usize) -> Parsed<Bytes> {
        self.last = self.position;
        if length > self.rest().len() {
            return self.fail("the file ends too early");
        }
        self.position += length;
        Ok(self.bytes.slice(self.last..self.position))
    }

    pub fn byte(&mut self) -> Parsed<u8> {
        self.last = self.position;
        let Some(&byte) = self.rest().first() else { return self.fail("the file ends too early") };
        self.position += 1;
        Ok(byte)
    }

    /// A byte that picks one of `choices`.
    pub fn tag<T: Copy>(&mut self, what: &str, choices: &[T]) -> Parsed<T> {
        let tag = self.byte()?;
        choices.get(usize::from(tag)).map_or_else(|| self.fail(format!("{tag} is not a {what}")), |&choice| Ok(choice))
    }

    pub fn flag(&mut self) -> Parsed<bool> {
        self.tag("flag", &[false, true])
    }

    pub fn uint(&mut self) -> Parsed<u64> {
        let (start, mut value) = (self.position, 0u128);
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u128::from(byte & 0x7f) << shift;
            if let (0..0x80, Ok(value)) = (byte, u64::try_from(value)) {
                self.last = start;
                return Ok(value);
            }
        }
        Err(error_at(start, "a number has more than 64 bits"))
    }

    pub fn int(&mut self) -> Parsed<i64> {
        self.uint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A number below `limit`.
    pub fn index(&mut self, what: &str, limit: usize) -> Parsed<usize> {
        let index = self.uint()?;
        if index < limit as u64 { Ok(index as usize) } else { self.fail(format!("there is no {what} number {index}")) }
    }

    /// The number of things that follow, each at least a byte long.
    pub fn count(&mut self) -> Parsed<usize> {
        match self.uint()? {
            count if count <= self.rest().len() as u64 => Ok(count as usize),
            count => self.fail(format!("a count of {count} runs past the end of the file")),
        }
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    pub fn blob(&mut self) -> Parsed<Bytes> {
        let length = self.count()?;
        self.take(length)
    }

    pub fn text(&mut self) -> Parsed<String> {
        String::from_utf8(self.blob()?.to_vec()).or_else(|_| self.fail("a string is not UTF-8"))
    }
}

pub fn error_at(position: usize, message: impl Display) -> Diagnostic {
    Diagnostic::plain(format!("at byte {position}: {message}"))
}

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn byte(&mut self, byte: u8) {
        self.0.push(byte);
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// The position of `choice`, which is among `choices`.
    pub fn tag<T: PartialEq>(&mut self, choice: T, choices: &[T]) {
        self.byte(choices.iter().position(|other| *other == choice).expect("every choice has a tag") as u8);
    }

    pub fn uint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    pub fn size(&mut self, value: usize) {
        self.uint(value as u64);
    }

    pub fn int(&mut self, value: i64) {
        self.uint((value << 1 ^ value >> 63) as u64);
    }

    pub fn list<I>(&mut self, items: I, mut write: impl FnMut(&mut Writer, I::Item))
    where
        I: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        let items = items.into_iter();
        self.size(items.len());
        items.for_each(|item| write(self, item));
    }

    pub fn blob(&mut self, bytes: impl AsRef<[u8]>) {
        self.size(bytes.as_ref().len());
        self.raw(bytes.as_ref());
    }
}
