//! What a user says about data files, where their contents leave a doubt.

use super::csv;
use super::keys::below;
use std::path::PathBuf;

/// The fields are named after the flags that set them.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// Globs for keys that may stay unread.
    pub ignore_keys: Vec<String>,
    /// Archives that need not give every tensor of their struct.
    pub partial: Vec<PathBuf>,
    pub header: Vec<Setting<bool>>,
    pub row_names: Vec<Setting<bool>>,
    pub decimal: Vec<Setting<Decimal>>,
    pub columns: Vec<Setting<Vec<String>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Decimal {
    Point,
    Comma,
}

/// A choice for one parameter's table, or for all tables.
#[derive(Clone, Debug)]
pub struct Setting<T> {
    pub parameter: Option<String>,
    pub value: T,
}

impl Reading {
    /// The settings for the tensor at `path`.
    pub(super) fn table(&self, path: &str) -> csv::Settings<'_> {
        csv::Settings {
            header: choose(&self.header, path).copied(),
            row_names: choose(&self.row_names, path).copied(),
            decimal: choose(&self.decimal, path).copied(),
            columns: choose(&self.columns, path).map(Vec::as_slice),
        }
    }

    /// Each setting for tables: its flag, and the parameter that it names.
    pub fn table_flags(&self) -> Vec<(&'static str, Option<&str>)> {
        fn named<'a, T>(flag: &'static str, settings: &'a [Setting<T>]) -> Vec<(&'static str, Option<&'a str>)> {
            settings.iter().map(|setting| (flag, setting.parameter.as_deref())).collect()
        }
        [
            named("--header", &self.header),
            named("--row-names", &self.row_names),
            named("--decimal", &self.decimal),
            named("--columns", &self.columns),
        ]
        .concat()
    }
}

impl<T> Setting<T> {
    pub fn applies_to(&self, path: &str) -> bool {
        self.parameter.as_ref().is_none_or(|name| below(path, name).is_some())
    }
}

/// The most specific one wins, and among equals the last.
fn choose<'a, T>(settings: &'a [Setting<T>], path: &str) -> Option<&'a T> {
    let applying = settings.iter().filter(|setting| setting.applies_to(path));
    applying.max_by_key(|setting| setting.parameter.as_ref().map(String::len)).map(|setting| &setting.value)
}
