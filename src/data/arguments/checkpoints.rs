//! Fills parameters from files of named tensors, and leaves none of a struct's keys behind unnoticed.

use super::{Matcher, parameter_of};
use crate::data::archive::Archive;
use crate::data::keys::{self, Place, Tree, below};
use crate::data::{excerpt, shell_word};
use crate::diagnostics::{Diagnostic, list};
use glob::Pattern;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// One argument, `[NAME=]FILE[:PART]`.
pub struct Checkpoint<'t> {
    pub name: Option<&'t str>,
    pub part: Option<&'t str>,
    pub archive: Archive,
    pub keys: Vec<String>,
    pub file: String,
    pub is_partial: bool,
}

/// One way to lay a file's keys over the parameters.
struct Overlay {
    /// The ports that the file is meant to fill, each with the key that it should have for it.
    wanted: Vec<(usize, String)>,
    /// For each of the file's keys. Tensors are numbered as the ports are, and the bound ones follow.
    places: Vec<Place>,
}

impl Overlay {
    fn tensors(&self) -> impl Iterator<Item = (usize, usize)> {
        let numbered = self.places.iter().enumerate();
        numbered.filter_map(|(key, place)| if let Place::Tensor(port) = *place { Some((port, key)) } else { None })
    }

    fn fits(&self) -> bool {
        self.tensors().next().is_some()
    }

    /// Each port's key. Of two that are spelled differently for one port, the port's own spelling wins.
    fn assign(&mut self, keys: &[String]) -> BTreeMap<usize, usize> {
        let own: FxHashSet<&str> = self.wanted.iter().map(|(_, key)| key.as_str()).collect();
        let mut tensors: Vec<_> = self.tensors().collect();
        tensors.sort_by_key(|&(_, key)| own.contains(&*keys[key]));
        let mut assigned = BTreeMap::new();
        for (port, key) in tensors {
            if let Some(other) = assigned.insert(port, key) {
                self.places[other] = Place::Stray;
            }
        }
        assigned
    }
}

impl Checkpoint<'_> {
    fn list_keys(&self) -> String {
        format!("its keys are {}", list(self.keys.iter().map(String::as_str)))
    }
}

impl Matcher<'_> {
    /// A value given on its own wins over a key, and one file may fill another's gaps.
    pub(super) fn read_checkpoints(&mut self, mut checkpoints: Vec<Checkpoint>) -> Result<(), Diagnostic> {
        let given_alone: FxHashSet<usize> = self.supplied.values.keys().copied().collect();
        let mut plans = Vec::new();
        for checkpoint in &checkpoints {
            let mut overlay = self.overlay(checkpoint)?;
            let assigned = overlay.assign(&checkpoint.keys);
            plans.push((overlay, assigned));
        }
        // Nothing is read until every key is accounted for: that may take long.
        for (checkpoint, (overlay, assigned)) in checkpoints.iter().zip(&plans) {
            let is_given = |port| given_alone.contains(port) || plans.iter().any(|(_, keys)| keys.contains_key(port));
            let gap = overlay.wanted.iter().find(|(port, _)| !is_given(port));
            if let Some((port, key)) = gap.filter(|_| !checkpoint.is_partial) {
                let (file, path) = (&checkpoint.file, &self.ports[*port].path);
                let error = Diagnostic::plain(format!("{file} has no key `{key}`, which `{path}` needs"));
                return Err(error.note(checkpoint.list_keys()));
            }
            self.check_unread(checkpoint, overlay, assigned)?;
        }
        let ports = self.ports;
        for (checkpoint, (_, assigned)) in checkpoints.iter_mut().zip(plans) {
            for (port, key) in
                assigned.into_iter().filter(|(port, _)| *port < ports.len() && !given_alone.contains(port))
            {
                let key = &checkpoint.keys[key];
                let tensor = checkpoint.archive.stored(key, ports[port].dtype);
                self.set(port, tensor, format!("key `{key}` of {}", checkpoint.file))?;
            }
        }
        Ok(())
    }

    fn check_unread(
        &mut self,
        checkpoint: &Checkpoint,
        overlay: &Overlay,
        assigned: &BTreeMap<usize, usize>,
    ) -> Result<(), Diagnostic> {
        let parse = |glob: &String| {
            Pattern::new(glob).map_err(|error| Diagnostic::plain(format!("{} is no glob: {error}", excerpt(glob))))
        };
        let ignored = self.reading.ignore_keys.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
        let Checkpoint { keys, file, name, .. } = checkpoint;
        let mut places = overlay.places.clone();
        // The keys are sorted, so those that start with a tensor's key follow it.
        for &tensor in assigned.values() {
            for key in (tensor + 1..keys.len()).take_while(|&key| keys[key].starts_with(&keys[tensor])) {
                if !matches!(places[key], Place::Tensor(_)) && keys::quantizes(&keys[key], &keys[tensor]) {
                    places[key] = Place::Stray;
                }
            }
        }
        let unread = |wanted: Place| -> Vec<&str> {
            let is_ignored = |key: &str| {
                // With or without the parameter's name in front.
                let other = name.map(|name| below(key, name).map_or_else(|| format!("{name}.{key}"), String::from));
                ignored.iter().any(|glob| glob.matches(key) || other.as_ref().is_some_and(|other| glob.matches(other)))
            };
            let placed = keys.iter().zip(&places).filter(|&(key, &place)| place == wanted && !is_ignored(key));
            placed.map(|(key, _)| key.as_str()).collect()
        };
        let (stray, parts) = (unread(Place::Stray), unread(Place::PartOfElement));
        if let Some(first) = stray.first() {
            let (count, glob) = (stray.len(), shell_word(&Pattern::escape(first)));
            let what = if count == 1 { "a key".into() } else { format!("{count} keys") };
            return Err(Diagnostic::plain(format!(
                "{file} has {what} that the program does not read: {}",
                list(stray)
            ))
            .note("a model that lacks a layer, a bias or a scale computes something else")
            .help(format_args!("add what is missing to the struct, or pass `--ignore-keys GLOB`, such as {glob}")));
        }
        if !parts.is_empty() {
            self.warn(file, &format!("skipped {}, which the layers of the program lack", list(parts)));
        }
        Ok(())
    }

    fn overlay(&mut self, checkpoint: &Checkpoint) -> Result<Overlay, Diagnostic> {
        let Checkpoint { keys, file, .. } = checkpoint;
        match (checkpoint.name, checkpoint.part) {
            (Some(name), Some(part)) => return Ok(self.overlay_at(keys, name, part)),
            (Some(name), None) => return self.named_overlay(checkpoint, name),
            (None, Some(part)) => {
                return Err(Diagnostic::plain(format!("say which parameter it is for, as NAME={file}:{part}")));
            }
            (None, None) => {}
        }
        let tree = Tree::new(self.paths());
        let mut overlay = Overlay { wanted: Vec::new(), places: keys.iter().map(|key| tree.place(key, 1)).collect() };
        let touched: FxHashSet<&str> =
            overlay.tensors().filter_map(|(port, _)| self.ports.get(port)).map(|port| parameter_of(port)).collect();
        if !touched.is_empty() {
            let ports = self.ports.iter().enumerate().filter(|(_, port)| touched.contains(parameter_of(port)));
            overlay.wanted = ports.map(|(index, port)| (index, port.path.clone())).collect();
            // A parameter that the file does not fill has no claim on its keys.
            let tree =
                Tree::new(self.paths().filter(|(_, path)| keys::segments(path).take(1).all(|p| touched.contains(p))));
            overlay.places = keys.iter().map(|key| tree.place(key, 1)).collect();
            return Ok(overlay);
        }
        let structs = self.ports.iter().filter(|port| port.path.contains('.')).map(|port| parameter_of(port));
        let mut mirrored: indexmap::IndexSet<&str> = structs.collect();
        mirrored.retain(|name| self.overlay_at(keys, name, "").fits());
        let (Some(&name), 1) = (mirrored.first(), mirrored.len()) else {
            return Err(Diagnostic::plain(format!("no key of {file} is the path of a parameter"))
                .note(checkpoint.list_keys())
                .note(format!("the paths are {}", list(self.ports.iter().map(|port| port.path.as_str()))))
                .help(format_args!("for keys that are paths inside one parameter, write NAME={file}")));
        };
        self.warn(file, &format!("its keys are fields of `{name}`, so it is read as `{name}={file}`"));
        Ok(self.overlay_at(keys, name, ""))
    }

    /// The keys may leave the name out, or have it in front.
    fn named_overlay(&self, checkpoint: &Checkpoint, name: &str) -> Result<Overlay, Diagnostic> {
        let Checkpoint { keys, file, .. } = checkpoint;
        let full = self.overlay_at(keys, name, name);
        if !matches!(self.under(name)[..], [(_, "")]) {
            let inner = self.overlay_at(keys, name, "");
            return Ok(if full.fits() && !inner.fits() { full } else { inner });
        }
        match &keys[..] {
            [only] if keys::may_stand_for(only, name) => Ok(self.overlay_at(keys, name, only)),
            [only] => Err(Diagnostic::plain(format!("the only key of {file} is `{only}`, which is not `{name}`"))
                .help(format_args!("to take it all the same, write {}", shell_word(&format!("{name}={file}:{only}"))))),
            _ => Ok(full),
        }
    }

    /// Lays the keys that start with `prefix` over what `name` holds.
    fn overlay_at(&self, keys: &[String], name: &str, prefix: &str) -> Overlay {
        let key_for = |rest: &str| [prefix, rest].join(if prefix.is_empty() || rest.is_empty() { "" } else { "." });
        let mut wanted: Vec<_> =
            self.paths().filter_map(|(port, path)| Some((port, key_for(below(path, name)?)))).collect();
        let tree = Tree::new(wanted.iter().map(|(port, key)| (*port, key.as_str())));
        let places = keys.iter().map(|key| tree.place(key, keys::segments(prefix).count())).collect();
        wanted.retain(|(port, _)| *port < self.ports.len());
        Overlay { wanted, places }
    }

    /// Those of the ports, and then of the bound parameters.
    fn paths(&self) -> impl Iterator<Item = (usize, &str)> {
        self.ports.iter().map(|port| &port.path).chain(self.bound).map(String::as_str).enumerate()
    }
}
