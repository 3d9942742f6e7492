//! `mindc quantize`: what is asked for, and the report on each tensor.

mod checkpoint;
pub mod rounding;

pub use checkpoint::{Container, checkpoint};

use crate::ir::show_shape;
use glob::Pattern;
use rounding::Error;
use std::fmt;

/// Fewer weights take no room to speak of.
const MIN_ELEMENTS: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Bits {
    #[value(name = "16")]
    Half,
    #[value(name = "bf16")]
    Brain,
    #[value(name = "8")]
    Eight,
    #[value(name = "4")]
    Four,
}

pub struct Request {
    pub bits: Bits,
    /// The names of tensors to leave as they are.
    pub keep: Vec<Pattern>,
}

impl Request {
    /// Biases and norms are small and count for much, so only matrices and filters are rounded.
    pub fn wants(&self, name: &str, shape: &[i64]) -> bool {
        let count = shape.iter().fold(1usize, |count, &extent| count.saturating_mul(extent.max(0) as usize));
        shape.len() >= 2 && count >= MIN_ELEMENTS && !self.keep.iter().any(|glob| glob.matches(name))
    }

    /// A pattern that is no tensor's name.
    pub fn stray_pattern(&self, report: &Report) -> Option<&Pattern> {
        self.keep.iter().find(|glob| !report.0.iter().any(|row| glob.matches(&row.name)))
    }
}

pub struct Row {
    pub name: String,
    pub shape: Vec<i64>,
    /// The type that it is written in, and its bytes before and after.
    pub stored: String,
    pub bytes: [usize; 2],
    /// `None` if its values are as they were.
    pub error: Option<Error>,
}

#[derive(Default)]
pub struct Report(pub Vec<Row>);

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let cells = |row: &Row| {
            let [relative, greatest] = row.error.map_or(["kept".into(), String::new()], |error| {
                [error.relative(), error.greatest].map(|size| format!("{size:.1e}"))
            });
            let name = row.name.escape_debug().to_string();
            [name, show_shape(&row.shape), row.stored.clone(), row.bytes[1].to_string(), relative, greatest]
        };
        let heads = ["tensor", "shape", "type", "bytes", "error", "greatest"].map(String::from);
        let lines = Vec::from_iter([heads].into_iter().chain(self.0.iter().map(cells)));
        let widths: [_; 6] = std::array::from_fn(|nth| lines.iter().map(|line| line[nth].chars().count()).max());
        for line in &lines {
            let padded =
                line.iter().zip(widths).map(|(cell, width)| format!("{cell:0$}  ", width.unwrap_or(0).min(200)));
            writeln!(f, "{}", String::from_iter(padded).trim_end())?;
        }
        let [before, after] = [0, 1].map(|side| self.0.iter().map(|row| row.bytes[side]).sum::<usize>());
        writeln!(f, "{before} bytes of tensors have become {after}")
    }
}
