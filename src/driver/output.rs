//! Writes files so that a failure leaves no partial file and replaces no good one.

use crate::diagnostics::Diagnostic;
use bytes::Bytes;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Names for a descriptor that is already open, whatever kind of file is behind it.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

type Contents = dyn Fn(&mut dyn Write) -> io::Result<()>;

pub struct Output {
    /// `-` is standard output.
    path: PathBuf,
    contents: Box<Contents>,
    executable: bool,
}

impl Output {
    /// For contents that are too large to gather in memory first.
    pub fn streamed(path: impl Into<PathBuf>, write: impl Fn(&mut dyn Write) -> io::Result<()> + 'static) -> Output {
        Output { path: path.into(), contents: Box::new(write), executable: false }
    }

    pub fn new(path: impl Into<PathBuf>, pieces: Vec<Bytes>) -> Output {
        Output::streamed(path, move |out| pieces.iter().try_for_each(|piece| out.write_all(piece)))
    }

    pub fn text(path: impl Into<PathBuf>, text: String) -> Output {
        Output::new(path, vec![text.into()])
    }

    pub fn executable(self, executable: bool) -> Output {
        Output { executable, ..self }
    }

    fn write_to(&self, writer: impl Write) -> io::Result<()> {
        let mut writer = io::BufWriter::new(writer);
        (self.contents)(&mut writer)?;
        writer.flush()
    }

    fn stage(&self) -> io::Result<(NamedTempFile, PathBuf)> {
        // A symbolic link stays, and what it points at is replaced.
        let target = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let file = temporary_beside(&target, if self.executable { 0o777 } else { 0o666 })?;
        if let (Ok(old), false) = (target.metadata(), self.executable) {
            file.as_file().set_permissions(old.permissions())?;
        }
        self.write_to(file.as_file())?;
        Ok((file, target))
    }

    fn stream(&self) -> io::Result<()> {
        if self.path == Path::new("-") {
            self.write_to(io::stdout().lock())
        } else {
            self.write_to(File::options().append(true).open(&self.path)?)
        }
    }
}

/// Whether it is a pipe or a device, which is written where it is.
pub fn is_stream(path: &Path) -> bool {
    path == "-"
        || DESCRIPTORS.iter().any(|prefix| path.starts_with(prefix))
        || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Every file is complete under a temporary name before the first takes its place.
pub fn write(outputs: &[Output], inputs: &[PathBuf]) -> Result<(), Diagnostic> {
    let (streams, files): (Vec<_>, Vec<_>) = outputs.iter().partition(|output| is_stream(&output.path));
    let mut staged = Vec::new();
    let mut seen = rustc_hash::FxHashSet::default();
    for output in files {
        if !seen.insert(&output.path) {
            return Err(Diagnostic::plain(format!("two outputs would be written to {}", output.path.display())));
        }
        check_replaceable(&output.path, inputs)?;
        let (file, target) = output.stage().map_err(|error| cannot_write(&output.path, &error))?;
        staged.push((file.into_temp_path(), target));
    }
    for output in streams {
        output.stream().map_err(|error| cannot_write(&output.path, &error))?;
    }
    for (file, target) in staged {
        file.persist(&target).map_err(|failure| cannot_write(&target, &failure.error))?;
    }
    Ok(())
}

/// Like [`write`], for files in a folder that may have to be made.
pub fn write_in(folder: &Path, outputs: &[Output], inputs: &[PathBuf]) -> Result<(), Diagnostic> {
    let made: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    let created = fs::create_dir_all(folder).map_err(|error| cannot_write(folder, &error));
    created.and_then(|()| write(outputs, inputs)).inspect_err(|_| made.iter().for_each(|made| _ = fs::remove_dir(made)))
}

/// Says before a long run what would keep its results from being saved. With `make_folders`, those may be missing.
pub fn check_writable(path: &Path, make_folders: bool, inputs: &[PathBuf]) -> Result<(), Diagnostic> {
    if is_stream(path) {
        return Ok(());
    }
    check_replaceable(path, inputs)?;
    let missing = path.ancestors().take_while(|path| make_folders && *path != "" && !path.exists());
    temporary_beside(missing.last().unwrap_or(path), 0o600).map(drop).map_err(|error| cannot_write(path, &error))
}

fn check_replaceable(path: &Path, inputs: &[PathBuf]) -> Result<(), Diagnostic> {
    let Ok(old) = path.metadata() else { return Ok(()) };
    let same =
        |input: &PathBuf| input.metadata().is_ok_and(|input| (input.dev(), input.ino()) == (old.dev(), old.ino()));
    if old.is_dir() {
        Err(Diagnostic::plain(format!("cannot write {}: it is a folder", path.display())))
    } else if inputs.iter().any(same) {
        Err(Diagnostic::plain(format!("{} is an input, and would be overwritten", path.display()))
            .help("choose another name for the output"))
    } else {
        Ok(())
    }
}

fn temporary_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let open = |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
    tempfile::Builder::new().prefix(".mindc-").make_in(folder, open)
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    let name = if path == "-" { "to standard output".into() } else { path.display().to_string() };
    Diagnostic::plain(format!("cannot write {name}: {error}"))
}

pub fn print(text: &str) -> Result<(), Diagnostic> {
    write(&[Output::text("-", text.into())], &[])
}
