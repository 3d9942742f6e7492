//! The bytes of a file. They are copied and never mapped, so what happens to the file afterwards changes nothing.

use crate::diagnostics::Diagnostic;
use bytes::Bytes;
use memmap2::MmapMut;
use std::fs::{File, Metadata};
use std::io::{self, Cursor, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// A smaller file is read whole, and a smaller part of one goes on the heap.
const LARGE_BYTES: u64 = 1 << 18;

/// A path as messages show it.
pub fn display_name(path: &Path) -> String {
    if path == "-" { "<stdin>".into() } else { path.display().to_string() }
}

/// In any case of letters.
pub fn has_suffix(path: &Path, suffix: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(suffix))
}

pub fn unify_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// `-` is standard input.
pub fn read_file(path: &Path) -> Result<Bytes, Diagnostic> {
    Source::open(path)?.read_all().map_err(|error| cannot_read(path, &error))
}

pub fn cannot_read(path: &Path, error: &io::Error) -> Diagnostic {
    let diagnostic = Diagnostic::plain(format!("cannot read {}: {error}", display_name(path)));
    let neighbours = if error.kind() == io::ErrorKind::NotFound { neighbours(path) } else { Vec::new() };
    diagnostic.suggest(&path.file_name().unwrap_or_default().to_string_lossy(), neighbours.iter().map(|n| &**n))
}

/// A file of which only parts may be needed.
pub enum Source {
    Memory(Bytes),
    /// With its state when it was opened.
    File(File, Box<Metadata>),
}

pub trait Stream: Read + Seek {}

impl<T: Read + Seek> Stream for T {}

impl Source {
    pub fn open(path: &Path) -> Result<Source, Diagnostic> {
        let source =
            if path == "-" { Source::drain(io::stdin().lock()) } else { File::open(path).and_then(Source::of) };
        source.map_err(|error| cannot_read(path, &error))
    }

    fn of(file: File) -> io::Result<Source> {
        let opened = file.metadata()?;
        if !opened.is_file() {
            return Source::drain(file);
        }
        if opened.len() >= LARGE_BYTES {
            return Ok(Source::File(file, opened.into()));
        }
        let source = Source::drain(&file)?;
        check_unchanged(&file, &opened).map(|()| source)
    }

    fn drain(mut reader: impl Read) -> io::Result<Source> {
        let mut contents = Vec::new();
        reader.read_to_end(&mut contents)?;
        Ok(Source::Memory(contents.into()))
    }

    pub fn size(&self) -> u64 {
        match self {
            Source::Memory(contents) => contents.len() as u64,
            Source::File(_, opened) => opened.len(),
        }
    }

    pub fn read_all(&self) -> io::Result<Bytes> {
        self.read(0..self.size())
    }

    /// The range lies within the [size](Source::size). The bytes are aligned for any element.
    pub fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let length = (range.end - range.start) as usize;
        match self {
            Source::Memory(contents) => {
                let part = contents.slice(range.start as usize..range.end as usize);
                if part.as_ptr().cast::<u64>().is_aligned() {
                    return Ok(part);
                }
                filled(length, |buffer| (&part[..]).read_exact(buffer))
            }
            Source::File(file, _) => {
                let part = filled(length, |buffer| file.read_exact_at(buffer, range.start));
                self.check_unchanged().and(part)
            }
        }
    }

    /// Whoever reads from it calls [`Source::check_unchanged`] afterwards.
    pub fn stream(&self) -> io::Result<Box<dyn Stream>> {
        Ok(match self {
            Source::Memory(contents) => Box::new(Cursor::new(contents.clone())),
            Source::File(file, _) => Box::new(io::BufReader::new(file.try_clone()?)),
        })
    }

    pub fn check_unchanged(&self) -> io::Result<()> {
        match self {
            Source::Memory(_) => Ok(()),
            Source::File(file, opened) => check_unchanged(file, opened),
        }
    }
}

/// Half of an old file and half of a new one would pass for neither.
fn check_unchanged(file: &File, opened: &Metadata) -> io::Result<()> {
    let now = file.metadata()?;
    let same = now.len() == opened.len() && now.modified()? == opened.modified()?;
    if same { Ok(()) } else { Err(io::Error::other("the file changed while it was being read")) }
}

fn filled(length: usize, fill: impl FnOnce(&mut [u8]) -> io::Result<()>) -> io::Result<Bytes> {
    if (length as u64) < LARGE_BYTES {
        let mut buffer = vec![0; length];
        return fill(&mut buffer).map(|()| buffer.into());
    }
    let mut pages = MmapMut::map_anon(length)?;
    // Only a hint: page faults would otherwise cost more than the copy.
    let _ = pages.advise(memmap2::Advice::HugePage);
    fill(&mut pages).map(|()| Bytes::from_owner(pages))
}

fn neighbours(path: &Path) -> Vec<String> {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}
