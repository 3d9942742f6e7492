//! Gives parameters their values from the `[NAME=]VALUE` arguments of `--input` and `--bind`.

mod checkpoints;

use super::archive::{self, Contents};
use super::keys::below;
use super::{Problem, Reading, csv, display_name, excerpt, literal, npy};
use crate::diagnostics::{Diagnostic, list};
use crate::ir::Port;
use crate::numerics::stored::Stored;
use checkpoints::Checkpoint;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What the arguments supply.
#[derive(Default)]
pub struct Supplied {
    /// By the port's position: the tensor, and words for where it came from.
    pub values: BTreeMap<usize, (Stored, String)>,
    pub files: Vec<PathBuf>,
    /// The paths of the ports that were read from CSV.
    pub tables: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

/// Each value [stands for](Stored::stands_for) its port's dtype. A struct gets all its fields or none, unless the
/// argument names a part of it.
///
/// `bound` has the paths of the parameters that are constants by now, whose keys are not left over.
pub fn supply(
    arguments: &[String],
    ports: &[&Port],
    bound: &[String],
    reading: &Reading,
) -> Result<Supplied, Diagnostic> {
    let mut matcher = Matcher { ports, bound, reading, supplied: Supplied::default() };
    let mut checkpoints = Vec::new();
    for argument in arguments {
        let (name, value) = matcher.split(argument)?;
        if literal::is_literal(value) {
            let index = matcher.only_port(name, value)?;
            let tensor = literal::parse(value, ports[index].dtype);
            matcher.set(index, tensor, format!("the value {}", excerpt(value)))?;
            continue;
        }
        let (path, part) = split_key(value);
        let file = display_name(path);
        match (archive::open(path, &mut matcher.supplied.files)?, part) {
            (Contents::Archive(archive), _) => {
                let is_partial = reading.partial.iter().any(|partial| partial == path);
                checkpoints.push(Checkpoint { name, part, keys: archive.keys(), archive, file, is_partial });
            }
            (_, Some(key)) => return Err(Diagnostic::plain(format!("{file} is one tensor, and has no key `{key}`"))),
            (Contents::Npy(contents), None) => {
                let index = matcher.only_port(name, &file)?;
                matcher.set(
                    index,
                    npy::read(&contents).and_then(|array| array.into_compact_tensor(ports[index].dtype)),
                    file,
                )?;
            }
            (Contents::Csv(contents), None) => matcher.read_table(name, &contents, file)?,
        }
    }
    matcher.read_checkpoints(checkpoints)?;
    Ok(matcher.supplied)
}

/// `FILE:KEY`, unless a file has that whole name.
fn split_key(value: &str) -> (&Path, Option<&str>) {
    let whole = Path::new(value);
    let mut splits = value.rmatch_indices(':').map(|(at, _)| (Path::new(&value[..at]), Some(&value[at + 1..])));
    splits.find(|(file, _)| !whole.exists() && file.is_file()).unwrap_or((whole, None))
}

fn parameter_of(port: &Port) -> &str {
    port.path.split('.').next().unwrap_or_default()
}

struct Matcher<'a> {
    ports: &'a [&'a Port],
    bound: &'a [String],
    reading: &'a Reading,
    supplied: Supplied,
}

impl<'a> Matcher<'a> {
    fn parameters(&self) -> Vec<&'a str> {
        let unique: indexmap::IndexSet<&str> = self.ports.iter().map(|port| parameter_of(port)).collect();
        unique.into_iter().collect()
    }

    /// The ports at or below a path, each with the rest of its own.
    fn under(&self, name: &str) -> Vec<(usize, &'a str)> {
        self.ports.iter().enumerate().filter_map(|(index, port)| Some((index, below(&port.path, name)?))).collect()
    }

    fn split<'t>(&self, argument: &'t str) -> Result<(Option<&'t str>, &'t str), Diagnostic> {
        let mut splits = argument.match_indices('=').map(|(at, _)| (&argument[..at], &argument[at + 1..]));
        if let Some((name, value)) = splits.find(|(name, _)| !self.under(name).is_empty()) {
            return Ok((Some(name), value));
        }
        match argument.split_once('=') {
            Some((name, _)) if !Path::new(argument).exists() => {
                let paths = self.ports.iter().map(|port| port.path.as_str());
                Err(Diagnostic::plain(format!("there is no parameter `{name}`"))
                    .note(format!("the parameters are {}", list(self.parameters())))
                    .suggest(name, self.parameters().into_iter().chain(paths)))
            }
            _ => Ok((None, argument)),
        }
    }

    /// The port that a single tensor is meant for.
    fn only_port(&self, name: Option<&str>, value: &str) -> Result<usize, Diagnostic> {
        let Some(name) = name else {
            let error = || {
                Diagnostic::plain(format!("say which parameter {} is for, as NAME=VALUE", excerpt(value)))
                    .note(format!("the parameters are {}", list(self.parameters())))
            };
            return match self.ports {
                [_] => Ok(0),
                [_, last] if last.is_seed() => Ok(0),
                _ => Err(error()),
            };
        };
        // A model may have both `x` and `x.1`.
        if let Some(index) = self.ports.iter().position(|port| port.path == name) {
            return Ok(index);
        }
        match self.under(name)[..] {
            [(index, _)] => Ok(index),
            ref parts => {
                let paths = list(parts.iter().map(|&(index, _)| self.ports[index].path.as_str()));
                Err(Diagnostic::plain(format!(
                    "`{name}` is made of {} tensors, and {} is one",
                    parts.len(),
                    excerpt(value)
                ))
                .help(format_args!("give it a .safetensors or .npz file, or give each of {paths} a value")))
            }
        }
    }

    fn set(
        &mut self,
        index: usize,
        tensor: Result<impl Into<Stored>, Problem>,
        origin: String,
    ) -> Result<(), Diagnostic> {
        let path = &self.ports[index].path;
        if let Some((_, earlier)) = self.supplied.values.get(&index) {
            return Err(Diagnostic::plain(format!("`{path}` is given twice: by {earlier} and by {origin}")));
        }
        let tensor = tensor.map_err(|problem| Diagnostic::plain(format!("{origin}, for `{path}`: {problem}")))?;
        self.supplied.values.insert(index, (tensor.into(), origin));
        Ok(())
    }

    fn warn(&mut self, file: &str, remark: &str) {
        self.supplied.warnings.push(Diagnostic::warning(crate::diagnostics::Span::NONE, format!("{file}: {remark}")));
    }

    fn read_table(&mut self, name: Option<&str>, contents: &[u8], file: String) -> Result<(), Diagnostic> {
        let index = self.only_port(name, &file)?;
        let port = self.ports[index];
        let mut remarks = Vec::new();
        let tensor = csv::read(contents, port, self.reading.table(&port.path), &mut remarks);
        remarks.iter().for_each(|remark| self.warn(&file, remark));
        self.supplied.tables.push(port.path.clone());
        self.set(index, tensor, file)
    }
}
