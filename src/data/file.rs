//! The bytes of a file, mapped where that pays.

use crate::diagnostics::Diagnostic;
use bytes::Bytes;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MIN_MAPPED_BYTES: u64 = 1 << 20;

/// A path as messages show it.
pub fn display_name(path: &Path) -> String {
    if path == "-" { "<stdin>".into() } else { path.display().to_string() }
}

/// `-` is standard input.
pub fn read_file(path: &Path) -> Result<Bytes, Diagnostic> {
    let contents = if path == "-" { read_all(io::stdin().lock()) } else { File::open(path).and_then(map_or_read) };
    contents.map_err(|error| {
        let diagnostic = Diagnostic::plain(format!("cannot read {}: {error}", display_name(path)));
        let neighbours = if error.kind() == io::ErrorKind::NotFound { neighbours(path) } else { Vec::new() };
        diagnostic.suggest(&path.file_name().unwrap_or_default().to_string_lossy(), neighbours.iter().map(|n| &**n))
    })
}

fn map_or_read(file: File) -> io::Result<Bytes> {
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() < MIN_MAPPED_BYTES {
        return read_all(file);
    }
    // SAFETY: the map is read-only, and mindc replaces files by renaming, never in place. As with any tool that maps
    // its inputs, other programs must leave the file alone meanwhile.
    match unsafe { memmap2::Mmap::map(&file) } {
        Ok(map) => Ok(Bytes::from_owner(map)),
        Err(_) => read_all(file),
    }
}

fn read_all(mut reader: impl Read) -> io::Result<Bytes> {
    let mut contents = Vec::new();
    reader.read_to_end(&mut contents)?;
    Ok(contents.into())
}

fn neighbours(path: &Path) -> Vec<String> {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}
