//! `mindc opt`.

use super::args::OptArgs;
use super::usage_error;
use crate::diagnostics::Severity;
use crate::driver::output::{self, Output};
use crate::driver::{Failure, Input, Session, llvm};
use anyhow::{Result, bail};
use std::path::Path;

pub fn opt(session: &mut Session, args: &OptArgs) -> Result<()> {
    let (mut file, mut destination, mut passes) = (None, "-", Vec::new());
    let mut words = args.words.iter();
    while let Some(word) = words.next() {
        match word.as_str() {
            "-o" => destination = words.next().unwrap_or_else(|| usage_error("`-o` needs a path")),
            "--pass-pipeline" => passes.push(format!("{word}={}", words.next().map_or("", String::as_str))),
            option if option.starts_with('-') && option != "-" => passes.push(word.clone()),
            _ if file.is_some() => usage_error("`mindc opt` takes one file, and passes start with `--`"),
            path => file = Some(path),
        }
    }
    let input = Input::read(Path::new(file.unwrap_or("-")))?;
    let file = input.add_to(&mut session.sources)?;
    let (text, diagnostics) = session.stage("opt", |session| llvm::opt(&session.sources, file, &passes))?;
    if diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error) {
        bail!(Failure(diagnostics));
    }
    session.report(&diagnostics);
    Ok(output::write(&[Output::text(destination, text)], &[input.path])?)
}
