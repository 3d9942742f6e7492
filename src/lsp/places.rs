//! Between bytes and paths on our side, and the protocol's lines, UTF-16 units and addresses.

use lsp_types::{Position, Range, Uri};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A text whose lines end in `\n`.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
    /// The end of each character that has more bytes than units, and how many more all up to there have.
    surplus: Vec<(usize, usize)>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Lines<'a> {
        let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let wide = text.char_indices().filter(|(_, own)| !own.is_ascii());
        let surplus = wide.scan(0, |total, (at, own)| {
            *total += own.len_utf8() - own.len_utf16();
            Some((at + own.len_utf8(), *total))
        });
        Lines { text, starts, surplus: surplus.collect() }
    }

    fn units_before(&self, at: usize) -> usize {
        at - self.surplus[..self.surplus.partition_point(|&(end, _)| end <= at)].last().map_or(0, |&(_, total)| total)
    }

    pub fn position(&self, at: usize) -> Position {
        let at = self.text.floor_char_boundary(at);
        let line = self.starts.partition_point(|&start| start <= at) - 1;
        Position::new(line as u32, (self.units_before(at) - self.units_before(self.starts[line])) as u32)
    }

    pub fn range(&self, bytes: std::ops::Range<usize>) -> Range {
        Range::new(self.position(bytes.start), self.position(bytes.end))
    }

    /// A position beyond its line or the text is at the end of that.
    pub fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.starts.get(position.line as usize) else { return self.text.len() };
        let line = self.text[start..].split('\n').next().unwrap_or_default();
        let mut units = 0;
        let is_beyond = |own: char| {
            units += own.len_utf16();
            units > position.character as usize
        };
        start + line.find(is_beyond).unwrap_or(line.len())
    }
}

/// `None` for what is not a file, such as a buffer that has no name yet.
pub fn path_of(uri: &Uri) -> Option<PathBuf> {
    let is_file = uri.scheme()?.as_str().eq_ignore_ascii_case("file") && uri.path().is_absolute();
    is_file.then(|| OsStr::from_bytes(uri.path().as_estr().decode().as_bytes()).into())
}

/// `None` for a path that is not absolute.
pub fn uri_of(path: &Path) -> Option<Uri> {
    let escape = |&byte: &u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let escaped = String::from_iter(path.as_os_str().as_bytes().iter().map(escape));
    format!("file://{escaped}").parse().ok().filter(|_| path.is_absolute())
}
