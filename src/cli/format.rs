//! `mindc fmt`.

use super::usage_error;
use crate::data::{cannot_read, display_name, has_suffix};
use crate::diagnostics::{Diagnostic, Sources};
use crate::driver::output::{self, Output};
use crate::driver::{Failure, Input, Listener};
use clap::ValueHint;
use indexmap::IndexMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

const SUFFIX: &str = "mind";
/// Those of the other kinds of program. Some of them would parse as MIND.
const FOREIGN_SUFFIXES: [&str; 8] = ["mim", "mlir", "mlirbc", "ir", "mic", "mic3", "onnx", "gguf"];

#[derive(clap::Args)]
pub struct FormatArgs {
    /// Files, folders to search for .mind files, or `-` for standard input, which is the default
    #[arg(value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    /// Change nothing: name the files that are not formatted, and exit with 1 if there are any
    #[arg(long)]
    check: bool,
}

/// Goes on after a file with errors, so that one run does all that it can.
pub fn format(listener: &mut dyn Listener, args: &FormatArgs) -> anyhow::Result<()> {
    if args.paths.is_empty() && io::stdin().is_terminal() {
        usage_error("name the files or folders to format, as in `mindc fmt .`");
    }
    let (mut found, mut errors) = (Vec::new(), Vec::new());
    let standard_input = [PathBuf::from("-")];
    for path in if args.paths.is_empty() { &standard_input[..] } else { &args.paths } {
        if path != "-" && path.is_dir() { search(path, &mut found, &mut errors) } else { found.push(path.clone()) }
    }
    let mut files = IndexMap::new();
    found.into_iter().for_each(|path| _ = files.entry(Input::identity(&path)).or_insert(path));
    let mut has_failed = false;
    for path in files.values() {
        let mut sources = Sources::default();
        if let Err(failure) = format_file(&mut sources, path, args.check) {
            failure.0.iter().for_each(|error| listener.report(error, &sources));
            has_failed = true;
        }
    }
    if has_failed || !errors.is_empty() { Err(Failure(errors).into()) } else { Ok(()) }
}

fn format_file(sources: &mut Sources, path: &Path, only_check: bool) -> Result<(), Failure> {
    if FOREIGN_SUFFIXES.iter().any(|suffix| has_suffix(path, suffix)) {
        return Err(Diagnostic::plain(format!("{} is not MIND source, so it is left alone", path.display())).into());
    }
    let input = Input::read(path)?;
    let file = input.add_to(sources)?;
    let formatted = crate::format::format(sources, file)?;
    let is_same = formatted.as_bytes() == input.contents;
    match only_check {
        true if is_same => Ok(()),
        true => {
            output::print(&format!("{}\n", display_name(path))).map_err(Failure::from).and(Err(Failure(Vec::new())))
        }
        false if output::is_stream(path) => Ok(output::print(&formatted)?),
        false if is_same => Ok(()),
        false if path.metadata().is_ok_and(|metadata| metadata.permissions().readonly()) => {
            Err(output::cannot_write(path, &io::ErrorKind::PermissionDenied.into()).into())
        }
        false => Ok(output::write(&[Output::text(path, formatted)], &[])?),
    }
}

/// In the order of names. It passes over hidden entries and follows no links, which may lead out of the folder.
fn search(folder: &Path, found: &mut Vec<PathBuf>, errors: &mut Vec<Diagnostic>) {
    let mut entries = match folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Ok(entries) => entries,
        Err(error) => return errors.push(cannot_read(folder, &error)),
    };
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(|entry| entry.file_name());
    for entry in entries {
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => search(&entry.path(), found, errors),
            Ok(kind) if kind.is_file() && has_suffix(&entry.path(), SUFFIX) => found.push(entry.path()),
            Ok(_) => {}
            Err(error) => errors.push(cannot_read(&entry.path(), &error)),
        }
    }
}
