//! Source files, and places in them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

/// A file in [`Sources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

impl FileId {
    /// Any file of the standard library. Those are not among the [`Sources`], and no message points into them.
    pub const LIBRARY: FileId = FileId(u32::MAX - 1);
}

/// A range of bytes in one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The span of something that no source spells out.
    pub const NONE: Span = Span { file: FileId(u32::MAX), start: 0, end: 0 };

    pub fn new(file: FileId, range: std::ops::Range<usize>) -> Span {
        Span { file, start: range.start as u32, end: range.end as u32 }
    }

    /// For generated code to hand back.
    pub fn to_words(self) -> [u32; 3] {
        [self.file.0, self.start, self.end]
    }

    pub fn from_words([file, start, end]: [u32; 3]) -> Span {
        Span { file: FileId(file), start, end }
    }

    /// From the start of `self` to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        if self.file == last.file { Span { end: last.end.max(self.end), ..self } } else { self }
    }
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
    line_starts: Vec<usize>,
    /// The number of characters before each stretch of the text, so that a column costs the same in a line of any length.
    characters: Vec<usize>,
}

const STRETCH_BYTES: usize = 256;

fn count_characters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte & 0xc0 != 0x80).count()
}

impl SourceFile {
    fn characters_before(&self, at: usize) -> usize {
        let stretch = at / STRETCH_BYTES;
        self.characters[stretch] + count_characters(&self.text.as_bytes()[stretch * STRETCH_BYTES..at])
    }
}

/// A place as people count it, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    pub file: &'a str,
    pub line: usize,
    pub column: usize,
    pub line_text: &'a str,
    /// Where `line_text` starts in the file, in bytes.
    pub line_start: usize,
}

/// Every file that one compilation has read.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<SourceFile>,
    /// What an editor holds for files, by their resolved paths. It is read in their place.
    pub unsaved: BTreeMap<PathBuf, Arc<str>>,
}

impl Sources {
    /// The same files under other names. Spans stay valid.
    pub fn renamed(&self, mut rename: impl FnMut(&str) -> String) -> Sources {
        let files = self.files.iter().map(|file| SourceFile { name: rename(&file.name), ..file.clone() });
        Sources { files: files.collect(), ..Sources::default() }
    }

    pub fn add(&mut self, name: impl Into<String>, text: impl Into<String>) -> FileId {
        let text = text.into();
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut characters = vec![0];
        for stretch in text.as_bytes().chunks(STRETCH_BYTES) {
            characters.push(characters[characters.len() - 1] + count_characters(stretch));
        }
        self.files.push(SourceFile { name: name.into(), text, line_starts, characters });
        FileId(self.files.len() as u32 - 1)
    }

    pub fn file(&self, id: FileId) -> Option<&SourceFile> {
        self.files.get(id.0 as usize)
    }

    pub fn locate(&self, span: Span) -> Option<Location<'_>> {
        let file = self.file(span.file)?;
        let start = file.text.floor_char_boundary(span.start as usize);
        let line = file.line_starts.partition_point(|&at| at <= start);
        let line_start = file.line_starts[line - 1];
        let line_end = file.line_starts.get(line).copied().unwrap_or(file.text.len());
        Some(Location {
            file: &file.name,
            line,
            column: file.characters_before(start) - file.characters_before(line_start) + 1,
            line_text: file.text[line_start..line_end].trim_end(),
            line_start,
        })
    }

    /// The inverse of [`Sources::locate`], as an empty span.
    #[cfg(feature = "llvm")]
    pub fn span_at(&self, name: &str, line: usize, column: usize) -> Option<Span> {
        let index = self.files.iter().position(|file| file.name == name)?;
        let file = &self.files[index];
        let line_start = *file.line_starts.get(line.checked_sub(1)?)?;
        let (offset, _) = file.text[line_start..].char_indices().nth(column.saturating_sub(1))?;
        Some(Span::new(FileId(index as u32), line_start + offset..line_start + offset))
    }
}
