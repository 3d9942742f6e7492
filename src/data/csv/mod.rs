//! Tables of numbers in text, as spreadsheets, pandas, R and NumPy write them.

mod cell;
mod rows;
#[cfg(test)]
mod tests;

use super::{Problem, excerpt, number};
use crate::ir::{Dim, Port, Tensor};
use cell::DecimalMark;
use rows::{Row, Table};
use std::ops::Range;

/// Whatever is skipped or assumed goes into `remarks`.
pub fn read(contents: &[u8], port: &Port, remarks: &mut Vec<String>) -> Result<Tensor, Problem> {
    let table = Table::new(contents)?;
    let layout = Layout::of(&table, remarks)?;
    let mut mark = DecimalMark::default();
    let (mut data, mut rows) = (Vec::new(), 0);
    for row in layout.data_rows(&table) {
        if row.used().end > layout.columns.end || row.cells.len() < layout.columns.end {
            let (line, first) = (table.line(&row), table.line(&layout.first));
            let (found, wanted) = (row.used().end, layout.columns.end);
            return Err(format!("row {line} ends at column {found}, but row {first} at column {wanted}"));
        }
        for column in layout.columns.clone() {
            let element = mark.normalize(&row.cells[column]).and_then(|text| number::parse(&text, port.dtype));
            let at = |problem| format!("row {}, column {}: {problem}", table.line(&row), column + 1);
            number::push(&mut data, element.map_err(at)?);
        }
        rows += 1;
    }
    if let Some(doubtful) = mark.doubt() {
        let row = layout.data_rows(&table).find(|row| row.cells.iter().any(|cell| cell == doubtful));
        let line = row.map_or(0, |row| table.line(&row));
        remarks.extend(settle(doubtful, line, table.delimiter)?);
    }
    let shape = shape_for(port, rows, layout.columns.len() as i64);
    if table.delimiter == b',' && port.shape.len() == 1 && matches!(shape[..], [_, 2]) {
        remarks.push("its commas are read as delimiters: if they are decimal marks, end each row with `;`".into());
    }
    Ok(Tensor::from_bytes(port.dtype, shape, data.into()).expect("the shape has as many elements as the table"))
}

/// Decides on a cell that may be a fraction or thousands. Where `;` is the delimiter, decimal commas are the custom.
fn settle(cell: &str, line: usize, delimiter: u8) -> Result<Option<String>, Problem> {
    let place = format!("row {line}: {}", excerpt(cell));
    match (delimiter == b';', cell.contains(',')) {
        (true, true) | (false, false) => Ok(None),
        (true, false) => Ok(Some(format!("{place} is read as a decimal fraction, not as thousands"))),
        (false, true) => Err(format!(
            "{place} may have a decimal comma or a thousands separator: save the file with decimal points and no \
             separators, or with `;` between its columns"
        )),
    }
}

/// One row or column fills a vector, and each row fills one item of a tensor with more axes.
fn shape_for(port: &Port, rows: i64, columns: i64) -> Vec<i64> {
    let constant = |dim: &Dim| dim.evaluate(&[]);
    match &port.shape[..] {
        [] if rows * columns == 1 => Vec::new(),
        [_] if rows == 1 || columns == 1 => vec![rows * columns],
        [_, item @ ..] => match item.iter().map(constant).collect::<Option<Vec<i64>>>() {
            Some(item) if item.iter().try_fold(1, |count, &n| n.checked_mul(count)) == Some(columns) => {
                [vec![rows], item].concat()
            }
            _ => vec![rows, columns],
        },
        [] => vec![rows, columns],
    }
}

/// Where the numbers are.
struct Layout {
    first: Row,
    columns: Range<usize>,
}

impl Layout {
    fn of(table: &Table, remarks: &mut Vec<String>) -> Result<Layout, Problem> {
        let filled = || table.rows().filter(|row| !row.is_blank());
        let numeric = filled().find(|row| !row.is_comment() && row.is_numeric());
        let width = numeric.as_ref().map(|row| row.used().end);
        let first = filled().find(|row| !row.is_comment() && !row.is_heading(width));
        let first = first.ok_or("it holds no rows of numbers")?;
        let headings: Vec<Row> = filled().take_while(|row| row.start < first.start).collect();
        if let Some(header) = headings.last() {
            let (from, to) = (table.line(&headings[0]), table.line(header));
            let rows = if from == to { format!("row {to}") } else { format!("rows {from} to {to}") };
            remarks.push(format!("skipped the header in {rows}: {}", excerpt(table.text_of(header))));
        }
        let mut layout = Layout { columns: first.used(), first };
        let header = headings.last().filter(|header| !header.is_comment());
        let width = layout.first.cells.len();
        // Words are split at spaces too, so there a wide heading may well be a title.
        if let Some(header) = header.filter(|header| header.used().end > width && table.delimiter != b' ') {
            let (line, first, wanted) = (table.line(header), table.line(&layout.first), header.used().end);
            return Err(format!("the header in row {line} has {wanted} columns, but row {first} has {width}"));
        }
        layout.find_columns(table, header, remarks);
        layout.mention_gaps(table, remarks);
        Ok(layout)
    }

    fn data_rows(&self, table: &Table) -> impl Iterator<Item = Row> {
        table.rows().filter(|row| row.start >= self.first.start && !row.is_blank() && !row.is_comment())
    }

    /// Leaves out columns at the edges that are empty throughout, and the row numbers that pandas and R write.
    fn find_columns(&mut self, table: &Table, header: Option<&Row>, remarks: &mut Vec<String>) {
        let width = self.first.cells.len();
        let header = header.filter(|header| header.cells.len() == width);
        let used = self.data_rows(table).map(|row| row.used()).chain(header.map(Row::used));
        self.columns =
            used.fold(self.columns.clone(), |all, row| all.start.min(row.start)..all.end.max(row.end.min(width)));
        if self.columns.len() < width {
            remarks.push("skipped the empty columns at its edges".into());
        }
        let leftmost = self.columns.start;
        let counts_on = |row: &Row| row.cells.get(leftmost).is_some_and(|cell| cell.parse::<u64>().is_ok());
        if header.is_some_and(|header| header.used().start == leftmost + 1)
            && self.data_rows(table).all(|row| counts_on(&row))
        {
            self.columns.start += 1;
            remarks.push(format!("skipped column {}, which has no name and holds row numbers", leftmost + 1));
        }
        let cells = || self.columns.clone().filter_map(|column| self.first.cells.get(column));
        let like_default_names = self.columns.len() > 2 && cells().enumerate().all(|(at, cell)| cell == at.to_string());
        if header.is_none() && like_default_names {
            let line = table.line(&self.first);
            remarks.push(format!("row {line} counts 0, 1, 2, ... and is read as data: remove it if it is a header"));
        }
    }

    /// In a single column, or in a row of bare delimiters, a blank may stand for missing values.
    fn mention_gaps(&self, table: &Table, remarks: &mut Vec<String>) {
        let mut pending = None;
        for row in table.rows().filter(|row| row.start > self.first.start) {
            if row.is_blank() || row.is_comment() {
                pending = pending.or_else(|| Some(table.line(&row)));
            } else if let Some(line) = pending.or_else(|| table.empty_line_before(&row)) {
                return remarks.push(format!("skipped blank or comment rows among the data, the first at row {line}"));
            }
        }
    }
}
