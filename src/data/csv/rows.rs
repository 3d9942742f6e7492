//! Splits text into rows of cells, and tells headings from data.

use super::{Settings, cell};
use crate::data::{Decimal, Problem, unify_line_ends};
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
    /// Whether its first cell is. `""` is how pandas marks a hole in a single column.
    quoted: bool,
    is_spaced: bool,
}

impl Table {
    pub fn new(contents: &[u8], settings: Settings) -> Result<Table, Problem> {
        // Bytes of another encoding can only spoil a heading: in a number they are refused.
        let (text, ..) = encoding_rs::UTF_8.decode(contents);
        if text.contains('\0') {
            return Err("it is not a .npy, .npz or .safetensors file, and not text".into());
        }
        let text = unify_line_ends(text.trim_end_matches('\x1a'));
        let likeliest = delimiter(&text, settings.decimal);
        // Columns of text may hold any punctuation, but the chosen names show what is between them.
        let top: String = text.split_inclusive('\n').take(SAMPLED_LINES).collect();
        let finds_names = |&delimiter: &u8| {
            let has_names = |names| Table::split(top.clone(), delimiter).rows().any(|row| row.has_names(names));
            settings.columns.is_none_or(has_names)
        };
        let delimiter = [likeliest].iter().chain(DELIMITERS).copied().find(finds_names).unwrap_or(likeliest);
        Ok(Table::split(text, delimiter))
    }

    fn split(text: String, delimiter: u8) -> Table {
        if delimiter != b' ' {
            return Table { text, delimiter };
        }
        let squeezed = text.lines().map(|line| line.split_ascii_whitespace().collect::<Vec<_>>().join(" ") + "\n");
        Table { text: squeezed.collect(), delimiter }
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(self.delimiter).trim(csv::Trim::All);
        builder.from_reader(self.text.as_bytes()).into_records().map(|record| {
            let cells = record.expect("valid text in memory is always readable");
            let after_previous = cells.position().map_or(0, |position| position.byte() as usize);
            let rest = self.text[after_previous..].trim_start_matches('\n');
            Row {
                cells,
                start: self.text.len() - rest.len(),
                quoted: rest.starts_with('"'),
                is_spaced: self.delimiter == b' ',
            }
        })
    }

    /// A line such as `7 1,5`, if spaces rather than its commas could part all the rows: `write.table(dec = ",")`.
    pub fn spaced_line(&self) -> Option<&str> {
        let is_spaced = |line: &&str| {
            let numbers = line.trim().rsplit('"').next().unwrap_or_default();
            let (label, rest) = numbers.split_once(' ').unwrap_or((numbers, ""));
            let is_number = |word: &str| cell::fraction_of(word).is_some();
            !rest.is_empty() && (!label.contains(',') || is_number(label)) && rest.split_whitespace().all(is_number)
        };
        let with_commas = || self.text.lines().filter(|line| line.contains(','));
        with_commas().next().filter(|_| self.delimiter == b',' && with_commas().all(|line| is_spaced(&line)))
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
fn delimiter(text: &str, decimal: Option<Decimal>) -> u8 {
    fn words(line: &str) -> impl DoubleEndedIterator<Item = &str> {
        line.split(|c: char| c == '"' || c.is_ascii() && DELIMITERS.contains(&(c as u8)))
            .filter(|word| !word.is_empty())
    }
    let starts_with_number = |line: &str| words(line).next().is_some_and(cell::is_numeric);
    let ends_with_number = |line: &str| words(line).next_back().is_some_and(cell::is_numeric);
    let lines = || text.lines().rev().filter(|line| !line.starts_with('#'));
    let has_labels = lines().find(|line| ends_with_number(line)).is_some_and(|line| !starts_with_number(line));
    let is_data = |line: &&str| starts_with_number(line) || has_labels && ends_with_number(line);
    let mut sample: Vec<&str> = lines().filter(is_data).take(SAMPLED_LINES).collect();
    if sample.is_empty() {
        sample.extend(text.trim_end().lines().next_back());
    }
    // Beside a decimal comma, a comma is the delimiter only if the numbers are quoted.
    let quotes_commas = sample.iter().any(|line| line.split('"').skip(1).step_by(2).any(|quoted| quoted.contains(',')));
    let is_mark = decimal == Some(Decimal::Comma) && !quotes_commas;
    let has = |line: &str, delimiter: u8| {
        line.trim_matches(' ').split('"').step_by(2).any(|unquoted| unquoted.as_bytes().contains(&delimiter))
    };
    let common = |&delimiter: &u8| 2 * sample.iter().filter(|line| has(line, delimiter)).count() >= sample.len();
    let mut candidates = DELIMITERS.iter().copied().filter(|&delimiter| delimiter != b',' || !is_mark);
    candidates.find(common).unwrap_or(if is_mark { b';' } else { b',' })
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
        let Some(first) = self.cells.get(0).filter(|cell| cell.starts_with('#')) else { return false };
        let among_values = || self.cells.iter().skip(1).all(|cell| cell::is_numeric(cell) || cell::is_hole(cell));
        !(cell::is_hole(first) || cell::is_shouted(first) && among_values())
    }

    /// Its cells as a header. NumPy writes `# ` in front of one.
    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.cells.iter().collect();
        match names[..] {
            ["#", _, ..] if self.is_spaced => drop(names.remove(0)),
            [first, ..] => names[0] = first.strip_prefix("# ").unwrap_or(first),
            [] => {}
        }
        names
    }

    pub fn has_names(&self, wanted: &[String]) -> bool {
        let names = self.names();
        wanted.iter().all(|name| names.contains(&name.as_str()))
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
            other_width && is_word(leading)
        } else {
            self.cells.iter().any(is_word) || other_width && !cell::is_hole(leading)
        }
    }
}
