//! What looks like data and may be none: a decimal comma, a header of numbers, and row names.

use super::Layout;
use crate::data::Problem;
use crate::data::csv::{Row, Settings, cell, fits};

/// So many rows of fractions make whole numbers above them look like names.
const TELLING_ROWS: usize = 5;

impl Layout<'_> {
    /// Whether the commas that split the rows are in truth the decimal marks of one column.
    pub fn is_decimal_column(&self, remarks: &mut Vec<String>) -> Result<bool, Problem> {
        let Settings { decimal, row_names, .. } = self.settings;
        let is_settled = decimal.is_some() || row_names == Some(true) || self.names().is_some_and(|names| names > 1);
        let fraction = |row: &Row| cell::fraction_of(self.table.text_of(row));
        if is_settled || self.table.delimiter != b',' || !self.data_rows().all(|row| fraction(&row).is_some()) {
            return Ok(false);
        }
        let fractions: Vec<&str> = self.data_rows().filter_map(|row| fraction(&row)).collect();
        let Some(example) = self.data_rows().find(|row| row.cells.len() == 2) else { return Ok(false) };
        let (rows, is_ragged) = (fractions.len(), fractions.contains(&""));
        let (one, two) = (fits(self.port, rows, 1), fits(self.port, rows, 2) && !is_ragged);
        let has_header = self.header().is_some();
        let (comma, point) = (self.flag("decimal", "comma"), self.flag("decimal", "point"));
        if !one {
            return Ok(false);
        } else if has_header && !two && (self.is_quoted_heading() || !self.counts_rows(0) && !self.counts_rows(1)) {
            remarks.push("its commas are read as decimal marks, since it has one name and fills one column".into());
            return Ok(true);
        } else if two && !has_header && !cell::look_like_fractions(&fractions) {
            remarks.push(format!("its commas are read as delimiters: if they are decimal marks, pass {comma}"));
            return Ok(false);
        }
        Err(format!("{} may be one number with a decimal comma, or two: pass {comma} or {point}", self.place(&example)))
    }

    /// Whether the first row that could be data names the columns.
    pub(super) fn starts_with_header(&self) -> Result<bool, Problem> {
        let (first, Some(second)) = (&self.first, self.data_rows().nth(1)) else {
            return Ok(self.settings.header == Some(true) && self.heading.is_none());
        };
        let (width, text) = (first.cells.len(), self.table.text_of(first));
        let counts = |skipped| first.cells.iter().skip(skipped).enumerate().all(|(at, cell)| cell == at.to_string());
        let is_default = counts(0) && text.len() == first.cells.as_slice().len() + width - 1;
        let is_named = self.heading.as_ref().is_some_and(|heading| {
            let short = heading.names().len() + 1 == width && !heading.is_comment() && !is_default;
            heading.names().len() == width && (width == 1 || heading.used().end > 1) || short
        });
        if is_named || self.settings.header.is_some() {
            return Ok(!is_named && self.settings.header == Some(true));
        }
        let below = || self.data_rows().skip(1);
        let is_quoted = |row: &Row| self.table.text_of(row).matches('"').count() == 2 * row.cells.len();
        // R quotes names and not numbers. pandas leaves the name of its index empty, or out.
        let only_names_quoted =
            is_quoted(first) && !first.cells.as_slice().contains(',') && !below().any(|row| is_quoted(&row));
        let over_index = width > 1
            && first.used() == (1..width)
            && below().all(|row| !row.cells[0].is_empty())
            && (counts(1)
                || below().enumerate().all(|(at, row)| row.cells[0] == at.to_string())
                || !second.is_numeric());
        if only_names_quoted || over_index || is_default && width > 1 && second.cells.len() == width + 1 {
            return Ok(true);
        }
        let whole: Option<Vec<u64>> = first.cells.iter().map(|cell| cell.parse().ok()).collect();
        let stands_out = whole.is_some_and(|names| width > 1 && names.is_sorted_by(|a, b| a < b))
            && below().all(|row| row.cells.iter().all(|cell| cell.contains(['.', ','])))
            && below().nth(TELLING_ROWS - 1).is_some();
        if !is_default && !stands_out {
            return Ok(false);
        }
        let rows = self.data_rows().count();
        skips(fits(self.port, rows - 1, width), fits(self.port, rows, width), || {
            let (yes, no) = (self.flag("header", "yes"), self.flag("header", "no"));
            format!("{} may be data, or a header as pandas writes it: pass {yes} or {no}", self.place(first))
        })
    }

    /// How many columns at the left name the rows.
    pub(super) fn count_labels(&self) -> Result<usize, Problem> {
        let (leftmost, width) = (self.columns.start, self.columns.len());
        let full_header = self.header().filter(|header| header.cells.len() == self.first.cells.len());
        let unnamed = full_header.map_or(0, |header| {
            let names = || header.cells.iter().take(self.columns.end).skip(leftmost);
            let unnamed = names().take_while(|name| cell::is_unnamed(name)).count();
            if names().skip(unnamed).any(str::is_empty) { 0 } else { unnamed }
        });
        match self.settings.row_names {
            Some(true) if width < 2 => return Err("it has no column beside its row names".into()),
            Some(given) => return Ok(if given { unnamed.max(1) } else { 0 }),
            None if width < 2 || full_header.is_some_and(|header| unnamed == 0 && header.used().len() > 1) => {
                return Ok(0);
            }
            None => {}
        }
        let all = |test: &dyn Fn(&str) -> bool| self.data_rows().all(|row| row.cells.get(leftmost).is_some_and(test));
        let are_whole = || all(&|label| label.parse::<i64>().is_ok());
        let are_text =
            || all(&|label| !label.is_empty()) && !all(&|label| cell::is_numeric(label) || cell::is_hole(label));
        let is_short = self.header().is_some_and(|header| header.names().len() + 1 == self.first.cells.len());
        let are_quoted = || {
            let quotes =
                |row: &Row| self.table.text_of(row).starts_with('"') && !self.table.text_of(row).ends_with('"');
            self.data_rows().all(|row| quotes(&row)) && !all(&|label| cell::is_numeric(label) && label.contains(','))
        };
        if unnamed > 0 && (are_whole() || are_text()) {
            return Ok(unnamed);
        }
        // R's `write.table` names every column but the first. So, by chance, may the words of a title.
        let may_be_title = !self.is_quoted_heading() && (width == 2 || self.table.delimiter == b' ');
        let are_numbered = || self.counts_rows(0) || self.counts_rows(1);
        if are_quoted() || is_short && (all(&|label| !cell::is_numeric(label)) || !may_be_title && are_numbered()) {
            return Ok(1);
        }
        let is_lone_title = width == 2 && self.table.delimiter != b' ';
        let is_doubtful = unnamed > 0
            || is_short && (are_numbered() || !is_lone_title && are_whole())
            || self.heading.as_ref().is_none_or(|heading| !heading.is_comment())
                && self.counts_rows(0)
                && self.data_rows().nth(1).is_some();
        if !is_doubtful {
            return Ok(0);
        }
        let (rows, labels) = (self.data_rows().count(), unnamed.max(1));
        let skip = skips(fits(self.port, rows, width - labels), fits(self.port, rows, width), || {
            let (yes, no) = (self.flag("row-names", "yes"), self.flag("row-names", "no"));
            format!("column {} may be data, or row names as pandas and R write them: pass {yes} or {no}", leftmost + 1)
        })?;
        Ok(if skip { labels } else { 0 })
    }
}

/// Whether to skip something, given which of the two readings fit the parameter.
fn skips(without: bool, with: bool, doubt: impl FnOnce() -> Problem) -> Result<bool, Problem> {
    if without && with { Err(doubt()) } else { Ok(without) }
}
