//! Writes files so that a failure leaves no partial file and replaces no good one.

pub mod litter;
mod staged;

pub use staged::Access;

use crate::diagnostics::{Code, Diagnostic, Span};
use bytes::Bytes;
use litter::Litter;
use rustix::fs::{fstat, stat};
use rustix::process::{Resource, getrlimit};
use staged::Staged;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Names for a descriptor that is already open, whatever kind of file is behind it.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

type Contents = dyn Fn(&mut dyn Write) -> io::Result<()>;

pub struct Output {
    /// `-` is standard output.
    path: PathBuf,
    contents: Box<Contents>,
    access: Access,
}

impl Output {
    /// For contents that are too large to gather in memory first.
    pub fn streamed(path: impl Into<PathBuf>, write: impl Fn(&mut dyn Write) -> io::Result<()> + 'static) -> Output {
        Output { path: path.into(), contents: Box::new(write), access: Access::Data }
    }

    pub fn new(path: impl Into<PathBuf>, pieces: Vec<Bytes>) -> Output {
        Output::streamed(path, move |out| pieces.iter().try_for_each(|piece| out.write_all(piece)))
    }

    pub fn text(path: impl Into<PathBuf>, text: String) -> Output {
        Output::new(path, vec![text.into()])
    }

    pub fn with_access(self, access: Access) -> Output {
        Output { access, ..self }
    }

    fn write_to(&self, writer: impl Write) -> io::Result<()> {
        let mut writer = io::BufWriter::new(writer);
        (self.contents)(&mut writer)?;
        writer.flush()
    }

    fn stage(&self) -> io::Result<Staged> {
        let staged = Staged::new(&self.path, self.access)?;
        self.write_to(staged.file())?;
        Ok(staged)
    }

    fn stream(&self) -> io::Result<()> {
        if self.path == Path::new("-") {
            self.write_to(Stdout)
        } else {
            self.write_to(File::options().append(true).open(&self.path)?)
        }
    }
}

/// Standard output, with no buffer. Rust's own takes a write to a closed descriptor for a success.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(io::stdout(), bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether it is a pipe or a device, which is written where it is.
pub fn is_stream(path: &Path) -> bool {
    path == "-"
        || DESCRIPTORS.iter().any(|prefix| path.starts_with(prefix))
        || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Every file is complete before the first takes its place.
pub fn write(outputs: &[Output], inputs: &[PathBuf]) -> Result<(), Diagnostic> {
    replace(outputs, &[], inputs)
}

/// The folders that were made for some outputs, outermost first. They go again unless they are kept.
pub struct NewFolders(Vec<Litter>);

impl NewFolders {
    pub fn make(folder: &Path) -> Result<NewFolders, Diagnostic> {
        let (mut made, mut path) = (NewFolders(Vec::new()), PathBuf::new());
        for component in folder.components() {
            path.push(component);
            match litter::uninterrupted(|| fs::create_dir(&path).map(|()| Litter::new(&path))) {
                Ok(new) => made.0.push(new),
                Err(_) if path.is_dir() => {}
                Err(error) => return Err(cannot_write(folder, &error)),
            }
        }
        Ok(made)
    }

    pub fn keep(mut self) {
        self.0.drain(..).for_each(Litter::keep);
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        self.0.drain(..).rev().for_each(drop);
    }
}

/// Like [`write`]. The `outdated` files go once the new ones are in place.
pub fn replace(outputs: &[Output], outdated: &[PathBuf], inputs: &[PathBuf]) -> Result<(), Diagnostic> {
    let (streams, files): (Vec<_>, Vec<_>) = outputs.iter().partition(|output| is_stream(&output.path));
    // A file with no name must stay open, and descriptors are limited.
    let most_open = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize / 4);
    let mut staged = Vec::new();
    let mut seen = rustc_hash::FxHashSet::default();
    for output in files {
        let failure = |error| cannot_write(&output.path, &error);
        check_replaceable(&output.path, inputs)?;
        let mut file = output.stage().map_err(failure)?;
        if !seen.insert(file.target().to_owned()) {
            return Err(Diagnostic::plain(format!("two outputs would be written to {}", output.path.display())));
        }
        if staged.len() >= most_open {
            file.close().map_err(failure)?;
        }
        staged.push((&output.path, file));
    }
    for output in streams {
        output.stream().map_err(|error| cannot_write(&output.path, &error))?;
    }
    litter::uninterrupted(|| {
        for (path, file) in &mut staged {
            file.close().map_err(|error| cannot_write(path, &error))?;
        }
        for (path, file) in staged {
            file.replace().map_err(|error| cannot_write(path, &error))?;
        }
        // A link may have led a new file there.
        let is_new = |path: &Path| path.canonicalize().is_ok_and(|path| seen.contains(&path));
        outdated.iter().filter(|path| !is_new(path)).try_for_each(|path| {
            fs::remove_file(path).map_err(|error| io_failure(format!("cannot remove {}: {error}", path.display())))
        })
    })
}

/// Writes all of the files or none, and replaces nothing.
pub fn create(outputs: &[Output]) -> Result<(), Diagnostic> {
    let failure = |output: &Output, error: io::Error| cannot_write(&output.path, &error);
    let stage = |output: &Output| match output.path.symlink_metadata() {
        Ok(_) => Err(failure(output, io::Error::from_raw_os_error(libc::EEXIST))),
        Err(_) => output.stage().map_err(|error| failure(output, error)),
    };
    let staged = outputs.iter().map(stage).collect::<Result<Vec<_>, _>>()?;
    litter::uninterrupted(|| {
        let place = |(output, file): (&Output, Staged)| file.create().map_err(|error| failure(output, error));
        let created = outputs.iter().zip(staged).map(place).collect::<Result<Vec<_>, _>>()?;
        created.into_iter().for_each(Litter::keep);
        Ok(())
    })
}

/// Says before a long run what would keep its results from being saved.
pub fn check_writable(path: &Path, inputs: &[PathBuf]) -> Result<(), Diagnostic> {
    if is_stream(path) {
        return Ok(());
    }
    check_replaceable(path, inputs)?;
    Staged::new(path, Access::Secret).map(drop).map_err(|error| cannot_write(path, &error))
}

fn check_replaceable(path: &Path, inputs: &[PathBuf]) -> Result<(), Diagnostic> {
    if path.is_dir() {
        Err(io_failure(format!("cannot write {}: it is a folder", path.display())))
    } else if is_input(path, inputs) {
        Err(Diagnostic::plain(format!("{} is an input, and would be overwritten", path.display()))
            .help("choose another name for the output"))
    } else {
        Ok(())
    }
}

/// Under whatever name it was read, standard input included.
pub fn is_input(path: &Path, inputs: &[PathBuf]) -> bool {
    let Ok(file) = stat(path) else { return false };
    let mut read = inputs.iter().flat_map(|input| if input == "-" { fstat(io::stdin()) } else { stat(input) });
    read.any(|input| (input.st_dev, input.st_ino) == (file.st_dev, file.st_ino))
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    let name = if path == "-" { "to standard output".into() } else { path.display().to_string() };
    io_failure(format!("cannot write {name}: {error}"))
}

fn io_failure(message: String) -> Diagnostic {
    Diagnostic::error(Code::INPUT_OUTPUT, Span::NONE, message)
}

pub fn print(text: &str) -> Result<(), Diagnostic> {
    write(&[Output::text("-", text.into())], &[])
}
