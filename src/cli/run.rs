//! `mindc run`.

use super::args::RunArgs;
use super::report::RUN_STAGE;
use super::usage_error;
use crate::data;
use crate::diagnostics::Diagnostic;
use crate::driver::output::{self, NewFolders, Output, Stdout};
use crate::driver::{Compiled, Input, Selection, Session};
use crate::ir::{DType, Port, Tensor};
use anyhow::Result;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

pub fn run(session: &mut Session, args: &RunArgs) -> Result<()> {
    let options = args.program.options(Selection::Main);
    if options.entries.len() > 1 {
        usage_error("`mindc run` runs one entry: give one `--entry`");
    }
    let compiled = session.compile(&Input::read(&args.file)?, &options)?;
    let signature = compiled.module.entries().next().expect("one entry is selected").2.clone();
    if signature.is_command() {
        return run_command(session, args, compiled);
    } else if !args.arguments.is_empty() {
        usage_error("only a `main` with `argc` and `argv` takes arguments after `--`: give this one's with `--input`");
    }
    let inputs = session.stage("read inputs", |session| session.read_inputs(&args.inputs, &signature))?;
    let destination = Destination::of(args.output.as_deref());
    destination.check(signature.results.len(), &session.inputs)?;
    let loaded = session.load_code(compiled.module, &args.machine)?;
    let results = session.stage(RUN_STAGE, |_| loaded.call(&compiled.entries[0], &inputs, &mut Stdout))?;
    Ok(destination.save(&signature.results, &results, &session.inputs)?)
}

/// Ends the process with the entry's status.
fn run_command(session: &mut Session, args: &RunArgs, compiled: Compiled) -> Result<()> {
    if !args.inputs.is_empty() || args.output.is_some() {
        usage_error(
            "this `main` takes `argc` and `argv`, and no `--input` or `--output`: put its arguments after `--`",
        );
    }
    let words = [args.file.as_os_str()].into_iter().chain(args.arguments.iter().map(AsRef::as_ref));
    let line: Vec<u8> = words.flat_map(|word| word.as_encoded_bytes().iter().copied().chain([0])).collect();
    let inputs = [Tensor::from_bytes(DType::U8, vec![line.len() as i64], line.into()).expect("it has so many bytes")];
    let loaded = session.load_code(compiled.module, &args.machine)?;
    let results = session.stage(RUN_STAGE, |_| loaded.call(&compiled.entries[0], &inputs, &mut Stdout))?;
    match results[0].get(0).as_i64() as u8 {
        0 => Ok(()),
        status => std::process::exit(status.into()),
    }
}

enum Destination<'a> {
    Print,
    Safetensors(&'a Path),
    Npy(&'a Path),
    Folder(&'a Path),
}

impl Destination<'_> {
    fn of(path: Option<&Path>) -> Destination<'_> {
        let Some(path) = path.filter(|path| *path != "-") else { return Destination::Print };
        match path.extension().and_then(|extension| extension.to_str()) {
            _ if path.is_dir() => Destination::Folder(path),
            _ if output::is_stream(path) => Destination::Safetensors(path),
            Some("safetensors") => Destination::Safetensors(path),
            Some("npy") => Destination::Npy(path),
            Some("csv" | "npz") => usage_error("`--output` takes a folder, a .safetensors file or a .npy file"),
            _ => Destination::Folder(path),
        }
    }

    fn check(&self, results: usize, inputs: &[PathBuf]) -> std::result::Result<(), Diagnostic> {
        match *self {
            Destination::Print => Ok(()),
            Destination::Npy(path) if results != 1 => Err(Diagnostic::plain(format!(
                "{} can hold one tensor, and the entry has {results} results",
                path.display()
            ))
            .help("give `--output` a folder or a .safetensors file")),
            Destination::Npy(path) | Destination::Safetensors(path) => output::check_writable(path, inputs),
            Destination::Folder(folder) => {
                let _for_now = NewFolders::make(folder)?;
                if let Some(input) = outdated(folder, results).iter().find(|old| output::is_input(old, inputs)) {
                    let error =
                        format!("{} is an input, and would be removed as an older run's result", input.display());
                    return Err(Diagnostic::plain(error).help("choose another folder for the output"));
                }
                (0..results).try_for_each(|index| output::check_writable(&numbered(folder, index), inputs))
            }
        }
    }

    fn save(&self, ports: &[Port], results: &[Tensor], inputs: &[PathBuf]) -> std::result::Result<(), Diagnostic> {
        match *self {
            Destination::Print => print(results).map_err(|error| output::cannot_write(Path::new("-"), &error)),
            Destination::Npy(path) => output::write(&[Output::new(path, data::to_npy(&results[0]))], inputs),
            Destination::Safetensors(path) => {
                let named = ports.iter().map(|port| port.path.as_str()).zip(results).collect();
                let pieces = data::to_safetensors(named).map_err(Diagnostic::plain)?;
                output::write(&[Output::new(path, pieces)], inputs)
            }
            Destination::Folder(folder) => {
                let file = |(index, result)| Output::new(numbered(folder, index), data::to_npy(result));
                let files = Vec::from_iter(results.iter().enumerate().map(file));
                let folders = NewFolders::make(folder)?;
                output::replace(&files, &outdated(folder, results.len()), inputs).map(|()| folders.keep())
            }
        }
    }
}

fn numbered(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("out{index}.npy"))
}

/// The files of an older run that had more results, which would pass for this run's.
fn outdated(folder: &Path, results: usize) -> Vec<PathBuf> {
    let index = |path: &Path| path.file_name()?.to_str()?.strip_prefix("out")?.strip_suffix(".npy")?.parse().ok();
    let is_outdated =
        |path: &PathBuf| index(path).is_some_and(|index| index >= results && *path == numbered(folder, index));
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| is_outdated(path) && path.is_file()).collect()
}

fn print(results: &[Tensor]) -> io::Result<()> {
    let mut stdout = BufWriter::new(Stdout);
    results.iter().try_for_each(|result| writeln!(stdout, "{result}"))?;
    stdout.flush()
}
