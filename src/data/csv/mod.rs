//! Tables of numbers in text, as spreadsheets, pandas, R and NumPy write them.
//!
//! Where the text can be read in two ways, the parameter's shape decides if it fits only one. Otherwise a flag must.

mod cell;
mod layout;
mod rows;
#[cfg(test)]
mod tests;

use super::{Decimal, Problem, excerpt, number};
use crate::ir::{Dim, Port, Tensor};
use cell::DecimalMark;
use layout::Layout;
use rows::{Row, Table};

/// What the flags say about one table.
#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    pub header: Option<bool>,
    pub row_names: Option<bool>,
    pub decimal: Option<Decimal>,
    pub columns: Option<&'a [String]>,
}

/// Whatever is skipped or assumed goes into `remarks`.
pub fn read(contents: &[u8], port: &Port, settings: Settings, remarks: &mut Vec<String>) -> Result<Tensor, Problem> {
    let table = Table::new(contents, settings)?;
    if let Some(line) = table.spaced_line().filter(|_| settings.decimal.is_none()) {
        let (comma, point) = (flag(port, "decimal", "comma"), flag(port, "decimal", "point"));
        return Err(format!(
            "the row {} may be split at its spaces or its commas: pass {comma} or {point}",
            excerpt(line)
        ));
    }
    let mut layout = Layout::new(&table, port, settings)?;
    if layout.is_decimal_column(remarks)? {
        drop(table);
        return read(contents, port, Settings { decimal: Some(Decimal::Comma), ..settings }, remarks);
    }
    let columns = layout.settle(remarks)?;
    let mut mark = DecimalMark::new(settings.decimal);
    let (mut data, mut rows, mut last) = (Vec::new(), 0, None);
    for row in layout.data_rows() {
        layout.check_length(&row)?;
        for &column in &columns {
            let element = mark.normalize(&row.cells[column]).and_then(|text| number::parse(&text, port.dtype));
            let at = |problem| {
                format!("row {}, column {}: {problem}{}", table.line(&row), column + 1, layout.hint(&row, column))
            };
            number::push(&mut data, element.map_err(at)?);
        }
        (rows, last) = (rows + 1, Some(row));
    }
    if let Some(total) = last.filter(|row| rows > 1 && row.cells.get(row.used().start).is_some_and(cell::is_total)) {
        let (line, text) = (table.line(&total), excerpt(table.text_of(&total)));
        return Err(format!("row {line}, {text}, looks like the sum of the others: remove it, or rename it"));
    }
    if let Some(doubtful) = mark.doubt() {
        let row = layout.data_rows().find(|row| row.cells.iter().any(|cell| cell == doubtful));
        let line = row.map_or(0, |row| table.line(&row));
        remarks.extend(fraction_or_thousands(doubtful, line, table.delimiter, port)?);
    }
    let shape = shape_for(port, rows, columns.len() as i64);
    Ok(Tensor::from_bytes(port.dtype, shape, data.into()).expect("the shape has as many elements as the table"))
}

/// A flag for this parameter, as a message shows it.
fn flag(port: &Port, name: &str, value: &str) -> String {
    format!("`--{name} {}={value}`", port.path)
}

/// Where `;` is the delimiter, decimal commas are the custom.
fn fraction_or_thousands(cell: &str, line: usize, delimiter: u8, port: &Port) -> Result<Option<String>, Problem> {
    let place = format!("row {line}: {}", excerpt(cell));
    match (delimiter == b';', cell.contains(',')) {
        (true, true) | (false, false) => Ok(None),
        (true, false) => Ok(Some(format!("{place} is read as a decimal fraction, not as thousands"))),
        (false, true) => Err(format!(
            "{place} may have a decimal comma or a thousands separator: pass {}, or save the file without separators",
            flag(port, "decimal", "comma")
        )),
    }
}

fn constant(dim: &Dim) -> Option<i64> {
    dim.evaluate(&[])
}

/// One row or column fills a vector, and each row fills one item of a tensor with more axes.
fn shape_for(port: &Port, rows: i64, columns: i64) -> Vec<i64> {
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

/// Whether the parameter can take a table of this size.
fn fits(port: &Port, rows: usize, columns: usize) -> bool {
    let shape = shape_for(port, rows as i64, columns as i64);
    let agrees = |(dim, &extent): (&Dim, &i64)| constant(dim).is_none_or(|wanted| wanted == extent);
    rows > 0 && shape.len() == port.shape.len() && port.shape.iter().zip(&shape).all(agrees)
}
