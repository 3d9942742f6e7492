//! The flags that decide which module a file becomes, and how its data is read.

use crate::data::{Decimal, Reading, Setting};
use crate::driver::{Options, Selection};
use clap::{Args, ValueEnum, ValueHint};
use std::path::PathBuf;

#[derive(Args)]
pub struct ProgramArgs {
    /// A function to compile [default: `main` to run, else `main` and the `pub fn`s]
    #[arg(long = "entry", alias = "func", value_name = "FN")]
    pub entries: Vec<String>,
    /// Return the scalar result and then its gradients, for these parameters or all the float ones
    #[arg(long, alias = "autodiff", value_name = "PARAM,...", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    pub grad: Option<Vec<String>>,
    /// Pin a dynamic dimension
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = parse_dim)]
    pub dims: Vec<(String, i64)>,
    /// Turn parameters into constants of the program; takes what `run --input` takes
    #[arg(long = "bind", value_name = "[NAME=]FILE", value_hint = ValueHint::FilePath)]
    pub bindings: Vec<String>,
    #[command(flatten)]
    pub reading: ReadingArgs,
    /// Prune constant conditions, integer identities and repeated expressions from the IR
    #[arg(long)]
    pub opt_ir: bool,
    #[command(flatten)]
    pub plugins: PluginArgs,
}

#[derive(Args)]
pub struct ReadingArgs {
    /// Let a checkpoint have these keys, though the program does not read them
    #[arg(long, value_name = "GLOB", value_parser = parse_glob)]
    ignore_keys: Vec<String>,
    /// Read these columns of a CSV file, in this order
    #[arg(long, value_name = "[NAME=]COLUMN,...", value_parser = parse_columns)]
    columns: Vec<Setting<Vec<String>>>,
    /// Whether a first row of numbers in a CSV file is its header
    #[arg(long, value_name = "[NAME=]yes|no", value_parser = parse_answer)]
    header: Vec<Setting<bool>>,
    /// Whether the first column of a CSV file names its rows
    #[arg(long, value_name = "[NAME=]yes|no", value_parser = parse_answer)]
    row_names: Vec<Setting<bool>>,
    /// The decimal mark of a CSV file
    #[arg(long, value_name = "[NAME=]point|comma", value_parser = parse_decimal)]
    decimal: Vec<Setting<Decimal>>,
    /// For the Python package, which saves a dict as such a file: what it lacks stays a parameter
    #[arg(long, value_name = "FILE", hide = true)]
    partial: Vec<PathBuf>,
}

impl ReadingArgs {
    fn reading(&self) -> Reading {
        Reading {
            ignore_keys: self.ignore_keys.clone(),
            partial: self.partial.clone(),
            header: self.header.clone(),
            row_names: self.row_names.clone(),
            decimal: self.decimal.clone(),
            columns: self.columns.clone(),
        }
    }
}

#[derive(Args)]
pub struct PluginArgs {
    /// A folder to look for Mim plugins in
    #[arg(short = 'P', long = "plugin-path", value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub folders: Vec<PathBuf>,
}

impl ProgramArgs {
    pub fn options(&self, selection: Selection) -> Options {
        let entries: indexmap::IndexSet<_> = self.entries.iter().cloned().collect();
        Options {
            entries: entries.into_iter().collect(),
            selection,
            grad: self.grad.clone(),
            dims: self.dims.clone(),
            bindings: self.bindings.clone(),
            reading: self.reading.reading(),
            optimize: self.opt_ir,
            for_library: false,
            keep_canonical: false,
            plugin_folders: self.plugins.folders.clone(),
        }
    }
}

fn parse_dim(argument: &str) -> Result<(String, i64), String> {
    let (name, size) = argument.rsplit_once('=').ok_or("write it as NAME=SIZE, as in `batch=32`")?;
    let size = size.parse().ok().filter(|&size| size >= 0).ok_or("a size is a whole number, 0 or more")?;
    Ok((name.into(), size))
}

fn parse_glob(argument: &str) -> Result<String, glob::PatternError> {
    glob::Pattern::new(argument).map(|_| argument.into())
}

fn parse_setting<T>(argument: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Setting<T>, String> {
    let is_path = |name: &str| name.chars().all(|c| c == '.' || unicode_ident::is_xid_continue(c));
    let named = argument.split_once('=').filter(|(name, _)| is_path(name));
    let value = parse(named.map_or(argument, |(_, value)| value))?;
    Ok(Setting { parameter: named.map(|(name, _)| name.into()), value })
}

fn parse_answer(argument: &str) -> Result<Setting<bool>, String> {
    parse_setting(argument, |value| match value {
        "yes" | "no" => Ok(value == "yes"),
        _ => Err("write `yes` or `no`".into()),
    })
}

fn parse_decimal(argument: &str) -> Result<Setting<Decimal>, String> {
    parse_setting(argument, |value| Decimal::from_str(value, false).map_err(|_| "write `point` or `comma`".into()))
}

/// The names are a row of CSV themselves, so that one with a comma can be quoted.
fn parse_columns(argument: &str) -> Result<Setting<Vec<String>>, String> {
    parse_setting(argument, |value| {
        let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(value.as_bytes());
        let names: Vec<String> =
            reader.headers().map_err(|error| error.to_string())?.iter().map(String::from).collect();
        if names.is_empty() { Err("name at least one column".into()) } else { Ok(names) }
    })
}
