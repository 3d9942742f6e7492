//! Splits text into rows of cells, and tells headings from data.

use super::cell;
use crate::data::Problem;
use std::ops::Range;

/// In order of preference: a comma may be a decimal mark, and a space may be padding.
const DELIMITERS: &[u8] = b"\t;|, ";
const SAMPLED_LINES: usize = 50;

pub struct Table {
    text: String,
    pub delimiter: u8,
}

pub struct Row {
    pub cells: csv::StringRecord,
    /// In bytes from the start of the table.
    pub start: usize,
    /// Written as `""`, which is how pandas marks a hole in a single column.
    quoted: bool,
}

impl Table {
    pub fn new(contents: &[u8]) -> Result<Table, Problem> {
        // Bytes of another encoding can only spoil a heading: in a number they are refused.
        let (text, ..) = encoding_rs::UTF_8.decode(contents);
        if text.contains('\0') {
            return Err("it is not a .npy, .npz or .safetensors file, and not text".into());
        }
        let text = text.trim_end_matches('\x1a').replace("\r\n", "\n").replace('\r', "\n");
        let delimiter = delimiter(&text);
        if delimiter != b' ' {
            return Ok(Table { text, delimiter });
        }
        let squeezed = text.lines().map(|line| line.split_ascii_whitespace().collect::<Vec<_>>().join(" ") + "\n");
        Ok(Table { text: squeezed.collect(), delimiter })
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(self.delimiter).trim(csv::Trim::All);
        builder.from_reader(self.text.as_bytes()).into_records().map(|record| {
            let cells = record.expect("valid text in memory is always readable");
            let after_previous = cells.position().map_or(0, |position| position.byte() as usize);
            let rest = self.text[after_previous..].trim_start_matches('\n');
            Row { cells, start: self.text.len() - rest.len(), quoted: rest.starts_with("\"\"") }
        })
    }

    /// Counts from the start, so it is for messages only.
    pub fn line(&self, row: &Row) -> usize {
        self.text[..row.start].matches('\n').count() + 1
    }

    pub fn empty_line_before(&self, row: &Row) -> Option<usize> {
        self.text[..row.start].ends_with("\n\n").then(|| self.line(row) - 1)
    }

    pub fn text_of(&self, row: &Row) -> &str {
        self.text[row.start..].lines().next().unwrap_or_default()
    }
}

/// The one that most of the last rows of numbers have outside quotes. Headings may hold any punctuation.
fn delimiter(text: &str) -> u8 {
    let starts_with_number = |line: &&str| {
        let mut words = line.split(|c: char| c == '"' || c.is_ascii() && DELIMITERS.contains(&(c as u8)));
        words.find(|word| !word.is_empty()).is_some_and(cell::is_numeric)
    };
    let mut sample: Vec<&str> = text.lines().rev().filter(starts_with_number).take(SAMPLED_LINES).collect();
    if sample.is_empty() {
        sample.extend(text.trim_end().lines().next_back());
    }
    let has = |line: &str, delimiter: u8| {
        line.trim_matches(' ').split('"').step_by(2).any(|unquoted| unquoted.as_bytes().contains(&delimiter))
    };
    let common = |&delimiter: &u8| 2 * sample.iter().filter(|line| has(line, delimiter)).count() >= sample.len();
    DELIMITERS.iter().copied().find(common).unwrap_or(b',')
}

impl Row {
    /// From its first cell that holds something to its last.
    pub fn used(&self) -> Range<usize> {
        let start = self.cells.iter().take_while(|cell| cell.is_empty()).count();
        let end = self.cells.len() - self.cells.iter().rev().take_while(|cell| cell.is_empty()).count();
        if start < end { start..end } else { 0..1 }
    }

    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(str::is_empty) && !(self.quoted && self.cells.len() == 1)
    }

    pub fn is_comment(&self) -> bool {
        self.cells.get(0).is_some_and(|cell| cell.starts_with('#') && !cell::is_hole(cell))
    }

    pub fn is_numeric(&self) -> bool {
        self.used().all(|column| cell::is_numeric(&self.cells[column]))
    }

    /// Whether it is a title or a header, above data of this width. A damaged row of data must not pass for one.
    pub fn is_heading(&self, width: Option<usize>) -> bool {
        let is_word =
            |cell: &str| cell.contains(char::is_alphabetic) && !cell::is_numeric(cell) && !cell::is_hole(cell);
        let (leading, other_width) = (&self.cells[self.used().start], width.is_some_and(|w| w != self.used().end));
        if self.cells.iter().any(cell::is_numeric) {
            let pandas_default = self.cells.len() > 2
                && self
                    .cells
                    .iter()
                    .enumerate()
                    .all(|(at, cell)| at.checked_sub(1).map_or(cell.is_empty(), |n| cell == n.to_string()));
            pandas_default || other_width && is_word(leading)
        } else {
            self.cells.iter().any(is_word) || other_width && !cell::is_hole(leading)
        }
    }
}
