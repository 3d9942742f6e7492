//! A file that is never gathered in one place, so that its constants are not copied.

use bytes::Bytes;
use std::io::{self, Write};
use std::ops::Range;

#[derive(Default)]
pub struct Pieces {
    list: Vec<Bytes>,
    size: usize,
    /// Where the section of the evidence is, if there is any.
    pub evidence: Option<Range<usize>>,
}

impl Pieces {
    pub const MAX_ALIGNMENT: usize = 64;

    pub fn of(first: impl Into<Bytes>) -> Pieces {
        let mut pieces = Pieces::default();
        pieces.add([&first.into()], 1);
        pieces
    }

    /// Gives the offset.
    pub fn add<'a>(&mut self, pieces: impl IntoIterator<Item = &'a Bytes>, alignment: usize) -> usize {
        let offset = self.size.next_multiple_of(alignment);
        let padding = Bytes::from_static(&[0; Pieces::MAX_ALIGNMENT][..offset - self.size]);
        for piece in [padding].into_iter().chain(pieces.into_iter().cloned()).filter(|piece| !piece.is_empty()) {
            self.size += piece.len();
            self.list.push(piece);
        }
        offset
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn iter(&self) -> impl Iterator<Item = &Bytes> {
        self.list.iter()
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.iter().try_for_each(|piece| out.write_all(piece))
    }
}
