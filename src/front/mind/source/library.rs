//! The standard library: the files of `std/`, inside the compiler.
//!
//! A program pays only for what it names. The first lookup finds the lines that start items, and an item is parsed when
//! it is first used.

use super::def::{Def, FileIndex};
use crate::diagnostics::FileId;
use crate::syntax::{self, ast};
use std::sync::{LazyLock, OnceLock};

macro_rules! files {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/std/", $name, ".mind")))),*]
    };
}

pub const SOURCES: &[(&str, &str)] = files![
    // One a line, so that additions merge.
    "llama",
    "map",
    "optim",
    "prelude/activations",
    "prelude/arranging",
    "prelude/attention",
    "prelude/constants",
    "prelude/fourier",
    "prelude/functions",
    "prelude/layers",
    "prelude/linear_algebra",
    "prelude/options",
    "prelude/quantized",
    "prelude/random",
    "prelude/reductions",
    "prelude/spellings",
    "support",
    "support/factorisations",
    "vec",
];

/// The public items of these files are in scope everywhere.
const PRELUDE: &str = "prelude/";
/// Those of this one, and of the folder beside it, are in scope inside the library.
const SUPPORT: &str = "support";
/// The functions of these files take 16-bit floats as an op does: they compute in `f32`, and round once.
const WIDENING: [&str; 7] =
    ["activations", "attention", "fourier", "functions", "layers", "linear_algebra", "reductions"];
/// The only attribute in the library, on the line before a function.
const NOINLINE: &str = "#[noinline]\n";

static FILES: LazyLock<Vec<File>> =
    LazyLock::new(|| SOURCES.iter().map(|&(name, text)| File::new(name, edited(name).unwrap_or(text))).collect());

struct File {
    name: &'static str,
    text: &'static str,
    headers: Vec<Header>,
}

struct Header {
    name: &'static str,
    is_public: bool,
    start: usize,
    item: OnceLock<ast::Item>,
}

pub type Found = (&'static ast::Item, FileIndex);

/// A debug build takes a file from the folder `MINDC_STD` if that is set, so that an edit needs no new build.
fn edited(name: &str) -> Option<&'static str> {
    let folder = std::env::var("MINDC_STD").ok().filter(|_| cfg!(debug_assertions))?;
    Some(std::fs::read_to_string(format!("{folder}/{name}.mind")).ok()?.leak())
}

impl Header {
    /// `None` for a line that starts no item.
    fn read(text: &'static str, start: usize) -> Option<Header> {
        let line = &text[start..];
        if !line.as_bytes().first()?.is_ascii_lowercase() {
            return None;
        }
        let (_keyword, rest) = line.strip_prefix("pub ").unwrap_or(line).split_once(' ')?;
        let name = rest.split([' ', '(', '<', ':']).next()?;
        let start = text[..start].strip_suffix(NOINLINE).map_or(start, str::len);
        Some(Header { name, is_public: line.starts_with("pub "), start, item: OnceLock::new() })
    }
}

impl File {
    fn new(name: &'static str, text: &'static str) -> File {
        let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
        File { name, text, headers: starts.filter_map(|start| Header::read(text, start)).collect() }
    }

    fn item(&self, position: usize) -> &ast::Item {
        let header = &self.headers[position];
        header.item.get_or_init(|| {
            let end = self.headers.get(position + 1).map_or(self.text.len(), |next| next.start);
            let (mut tree, errors) = syntax::parse_from(&self.text[..end], header.start, FileId::LIBRARY);
            if let Some(error) = errors.first() {
                let line = self.text[..error.span.start as usize].matches('\n').count() + 1;
                panic!("std/{}.mind:{line}: {error}", self.name);
            }
            tree.items.remove(0)
        })
    }
}

/// The file, the position in it and the header of each item of the files that pass the test.
fn headers(wanted: impl Fn(usize, &File) -> bool) -> impl Iterator<Item = (usize, usize, &'static Header)> {
    let files = FILES.iter().enumerate().filter(move |(index, file)| wanted(*index, file));
    files.flat_map(|(index, file)| file.headers.iter().enumerate().map(move |(at, header)| (index, at, header)))
}

fn parsed((file, position, _): (usize, usize, &Header)) -> Found {
    (FILES[file].item(position), FileIndex::Library(file))
}

/// What is in scope without an import, for a user's file or for one of the library.
fn always_visible(in_library: bool) -> impl Iterator<Item = (usize, usize, &'static Header)> {
    headers(move |_, file| file.name.starts_with(PRELUDE) || (in_library && file.name.starts_with(SUPPORT)))
        .filter(|(.., header)| header.is_public)
}

pub fn prelude(name: &str, in_library: bool) -> Option<Found> {
    always_visible(in_library).find(|(.., header)| header.name == name).map(parsed)
}

pub fn prelude_names<'n>() -> impl Iterator<Item = &'n str> {
    always_visible(false).map(|(.., header)| header.name)
}

/// An item of one file, public or not.
pub fn own_item(file: usize, name: &str) -> Option<Found> {
    headers(|index, _| index == file).find(|(.., header)| header.name == name).map(parsed)
}

/// The file that `import std.NAME;` stands for.
pub fn module(name: &str) -> Option<usize> {
    SOURCES.iter().position(|&(own, _)| own == name && !own.starts_with(SUPPORT))
}

pub fn exports(file: usize) -> impl Iterator<Item = Found> {
    headers(move |index, _| index == file).filter(|(.., header)| header.is_public).map(parsed)
}

/// The module whose import would bring `name` into scope.
pub fn module_with(name: &str) -> Option<&'static str> {
    let mut modules = headers(|_, file| !file.name.starts_with(PRELUDE) && !file.name.starts_with(SUPPORT));
    modules.find(|(.., header)| header.is_public && header.name == name).map(|(file, ..)| FILES[file].name)
}

/// Whether it is a function of the library that is expanded at every call, even inside itself.
pub fn always_expands(def: Def<ast::Function>) -> bool {
    let FileIndex::Library(file) = def.file else { return false };
    own_item(file, &def.name.name).is_none_or(|(item, _)| item.attributes.is_empty())
}

pub fn text(file: usize) -> &'static str {
    FILES[file].text
}

pub fn widens_halves(file: FileIndex) -> bool {
    let FileIndex::Library(position) = file else { return false };
    SOURCES[position].0.strip_prefix(PRELUDE).is_some_and(|name| WIDENING.contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn every_file_is_listed() {
        let in_folder = |folder: &'static str| {
            let entries = std::fs::read_dir(format!("{}/std/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            entries.filter_map(move |entry| {
                Some(format!("{folder}{}", entry.unwrap().file_name().to_str()?.strip_suffix(".mind")?))
            })
        };
        let found = BTreeSet::from_iter(["", PRELUDE, "support/"].into_iter().flat_map(in_folder));
        assert_eq!(found, BTreeSet::from_iter(SOURCES.iter().map(|(name, _)| name.to_string())));
    }

    #[test]
    fn the_headers_are_the_items_and_no_public_name_is_taken_twice() {
        for file in FILES.iter() {
            let whole = syntax::parse_from(file.text, 0, FileId::LIBRARY).0.items;
            let name = |item: &ast::Item| item.name().unwrap().name.clone();
            let one_by_one = Vec::from_iter((0..file.headers.len()).map(|position| name(file.item(position))));
            assert_eq!(Vec::from_iter(whole.iter().map(name)), one_by_one);
            assert_eq!(Vec::from_iter(file.headers.iter().map(|header| header.name)), one_by_one);
        }
        let mut names = BTreeSet::new();
        always_visible(true).for_each(|(.., header)| assert!(names.insert(header.name), "{}", header.name));
    }
}
