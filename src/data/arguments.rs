//! Gives parameters their values from the `[NAME=]VALUE` arguments of `--input` and `--bind`.

use super::archive::Archive;
use super::{Problem, csv, display_name, excerpt, literal, npy, read_file};
use crate::diagnostics::{Diagnostic, list};
use crate::ir::{Port, Tensor};
use bytes::Bytes;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What the arguments supply.
#[derive(Default)]
pub struct Supplied {
    /// By the port's position: the tensor, and words for where it came from.
    pub values: BTreeMap<usize, (Tensor, String)>,
    pub files: Vec<PathBuf>,
    pub warnings: Vec<Diagnostic>,
}

/// Each tensor has its port's dtype. A struct gets all its fields or none, unless the argument names a part of it.
pub fn supply(arguments: &[String], ports: &[&Port]) -> Result<Supplied, Diagnostic> {
    let mut matcher = Matcher { ports, supplied: Supplied::default() };
    let mut archives = Vec::new();
    for argument in arguments {
        let (name, value) = matcher.split(argument)?;
        if literal::is_literal(value) {
            let index = matcher.only_port(name, value)?;
            let tensor = literal::parse(value, ports[index].dtype);
            matcher.set(index, tensor, format!("the value {}", excerpt(value)))?;
            continue;
        }
        let path = Path::new(value);
        let (contents, file) = (read_file(path)?, display_name(path));
        matcher.supplied.files.push(path.into());
        let archive = match Format::of(path, &contents) {
            Format::Safetensors => Archive::safetensors(&contents),
            Format::Npz => Archive::npz(&contents),
            format => {
                matcher.read_single(name, format, &contents, file)?;
                continue;
            }
        };
        archives.push((name, archive.map_err(|problem| Diagnostic::plain(format!("{file}: {problem}")))?, file));
    }
    matcher.read_archives(archives)?;
    Ok(matcher.supplied)
}

#[derive(PartialEq)]
enum Format {
    Npy,
    Npz,
    Safetensors,
    Csv,
}

impl Format {
    /// The contents decide, so that pipes work. The extension only picks the message for a damaged file.
    fn of(path: &Path, contents: &[u8]) -> Format {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match (contents, extension.as_str()) {
            _ if contents.starts_with(npy::MAGIC) => Format::Npy,
            ([_, _, _, _, 0, 0, 0, 0, b'{', ..], _) => Format::Safetensors,
            ([b'P', b'K', 3, 4, ..], _) | (_, "npz") => Format::Npz,
            (_, "safetensors") => Format::Safetensors,
            (_, "npy") => Format::Npy,
            _ => Format::Csv,
        }
    }
}

/// What is left of `path` below `prefix`: `w` of `net.w` below `net`.
fn below<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(prefix)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}

fn parameter_of(port: &Port) -> &str {
    port.path.split('.').next().unwrap_or_default()
}

struct Matcher<'a> {
    ports: &'a [&'a Port],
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
        match argument.split_once('=') {
            Some((name, value)) if !self.under(name).is_empty() => Ok((Some(name), value)),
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
            return if self.ports.len() == 1 { Ok(0) } else { Err(error()) };
        };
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

    fn set(&mut self, index: usize, tensor: Result<Tensor, Problem>, origin: String) -> Result<(), Diagnostic> {
        let path = &self.ports[index].path;
        if let Some((_, earlier)) = self.supplied.values.get(&index) {
            return Err(Diagnostic::plain(format!("`{path}` is given twice: by {earlier} and by {origin}")));
        }
        let tensor = tensor.map_err(|problem| Diagnostic::plain(format!("{origin}, for `{path}`: {problem}")))?;
        self.supplied.values.insert(index, (tensor, origin));
        Ok(())
    }

    fn warn(&mut self, file: &str, remark: &str) {
        self.supplied.warnings.push(Diagnostic::warning(crate::diagnostics::Span::NONE, format!("{file}: {remark}")));
    }

    fn read_single(
        &mut self,
        name: Option<&str>,
        format: Format,
        contents: &Bytes,
        file: String,
    ) -> Result<(), Diagnostic> {
        let index = self.only_port(name, &file)?;
        let port = self.ports[index];
        let mut remarks = Vec::new();
        let tensor = if format == Format::Npy {
            npy::read(contents).and_then(|array| array.into_tensor(port.dtype))
        } else {
            csv::read(contents, port, &mut remarks)
        };
        remarks.iter().for_each(|remark| self.warn(&file, remark));
        self.set(index, tensor, file)
    }

    /// A value given on its own wins over an archive's, and one archive may fill another's gaps.
    fn read_archives(&mut self, mut archives: Vec<(Option<&str>, Archive, String)>) -> Result<(), Diagnostic> {
        let given_alone: Vec<usize> = self.supplied.values.keys().copied().collect();
        let mut gaps = Vec::new();
        for (position, (name, archive, file)) in archives.iter_mut().enumerate() {
            for (index, key) in self.wanted_keys(*name, archive, file)? {
                if !archive.contains(&key) {
                    gaps.push((index, key, position));
                } else if given_alone.binary_search(&index).is_err() {
                    let tensor = archive.read(&key).and_then(|array| array.into_tensor(self.ports[index].dtype));
                    self.set(index, tensor, format!("key `{key}` of {file}"))?;
                }
            }
        }
        let Some((index, key, position)) = gaps.iter().find(|(index, ..)| !self.supplied.values.contains_key(index))
        else {
            return Ok(());
        };
        let (_, archive, file) = &archives[*position];
        Err(Diagnostic::plain(format!("{file} has no key `{key}`, which `{}` needs", self.ports[*index].path))
            .note(format!("its keys are {}", list(archive.keys()))))
    }

    /// The ports that an archive is meant to fill, each with the key that it should have for it.
    fn wanted_keys(
        &mut self,
        name: Option<&str>,
        archive: &Archive,
        file: &str,
    ) -> Result<Vec<(usize, String)>, Diagnostic> {
        let full_path = |index: usize| (index, self.ports[index].path.clone());
        if let Some(name) = name {
            let ports = self.under(name);
            let has_full_paths = ports.iter().any(|&(index, _)| archive.contains(&self.ports[index].path));
            return Ok(match (&ports[..], &archive.keys()[..]) {
                ([(index, "")], [only]) => vec![(*index, only.to_string())],
                ([(index, "")], _) => vec![full_path(*index)],
                _ if has_full_paths && !ports.iter().any(|(_, rest)| archive.contains(rest)) => {
                    ports.iter().map(|&(index, _)| full_path(index)).collect()
                }
                _ => ports.iter().map(|&(index, rest)| (index, rest.to_owned())).collect(),
            });
        }
        let present = self.ports.iter().filter(|port| archive.contains(&port.path));
        let touched: rustc_hash::FxHashSet<&str> = present.map(|port| parameter_of(port)).collect();
        if !touched.is_empty() {
            let indices = (0..self.ports.len()).filter(|&index| touched.contains(parameter_of(self.ports[index])));
            return Ok(indices.map(full_path).collect());
        }
        let mut mirrored = self.parameters();
        mirrored.retain(|name| self.under(name).iter().any(|(_, rest)| archive.contains(rest)));
        let [name] = mirrored[..] else {
            return Err(Diagnostic::plain(format!("no key of {file} is the path of a parameter"))
                .note(format!("its keys are {}", list(archive.keys())))
                .note(format!("the paths are {}", list(self.ports.iter().map(|port| port.path.as_str()))))
                .help(format_args!("for keys that are paths inside one parameter, write NAME={file}")));
        };
        self.warn(file, &format!("its keys are fields of `{name}`, so it is read as `{name}={file}`"));
        self.wanted_keys(Some(name), archive, file)
    }
}
