//! Where a table's numbers are: below which header, and in which columns.

mod doubts;

use super::{Row, Settings, Table, cell, flag};
use crate::data::{Problem, excerpt};
use crate::diagnostics::list;
use crate::ir::Port;
use std::ops::Range;

pub struct Layout<'a> {
    table: &'a Table,
    port: &'a Port,
    settings: Settings<'a>,
    /// The last row above the data: a header, a title or a comment.
    heading: Option<Row>,
    first: Row,
    /// Without the empty ones at the edges.
    columns: Range<usize>,
    /// How many of those name the rows.
    labels: usize,
}

impl<'a> Layout<'a> {
    /// Finds the first row below all that is text, or below the row that has the chosen names.
    pub fn new(table: &'a Table, port: &'a Port, settings: Settings<'a>) -> Result<Layout<'a>, Problem> {
        let filled = || table.rows().filter(|row| !row.is_blank());
        let data = || filled().filter(|row| !row.is_comment());
        let first = if let Some(names) = settings.columns {
            let header = filled().find(|row| row.has_names(names)).ok_or_else(|| missing_names(table, names))?;
            data().find(|row| row.start > header.start)
        } else {
            let width = data().find(Row::is_numeric).or_else(|| data().last()).map(|row| row.used().end);
            data().find(|row| !row.is_heading(width))
        };
        let first = first.ok_or("it holds no rows of numbers")?;
        let above = filled().take_while(|row| row.start < first.start);
        let above = above.filter(|row| settings.columns.is_none_or(|names| row.has_names(names)));
        // Comments may stand between a header and its data.
        let hides = |comment: &Row, row: &Row| {
            comment.is_comment() && !row.is_comment() && row.cells.len() + 1 >= first.cells.len()
        };
        let heading = above.reduce(|row, next| if hides(&next, &row) { row } else { next });
        Ok(Layout { table, port, settings, heading, columns: first.used(), first, labels: 0 })
    }

    pub fn data_rows(&self) -> impl Iterator<Item = Row> {
        self.table.rows().filter(|row| row.start >= self.first.start && self.is_data(row))
    }

    /// Where rows are named by text, a name may start with `#`.
    fn is_data(&self, row: &Row) -> bool {
        let has_name = || {
            let is_full = row.cells.len() == self.first.cells.len() && row.cells.iter().skip(1).any(cell::is_numeric);
            let is_prose = &row.cells[0] == "#" || row.cells[0].starts_with("# ");
            self.labels > 0 && !cell::is_numeric(&self.first.cells[0]) && is_full && !is_prose
        };
        !row.is_blank() && (!row.is_comment() || has_name())
    }

    /// The heading, if it is no comment.
    fn header(&self) -> Option<&Row> {
        self.heading.as_ref().filter(|heading| !heading.is_comment() || self.settings.columns.is_some())
    }

    /// How many columns the heading names.
    fn names(&self) -> Option<usize> {
        self.heading.as_ref().map(|heading| heading.names().len())
    }

    fn place(&self, row: &Row) -> String {
        format!("row {}, {},", self.table.line(row), excerpt(self.table.text_of(row)))
    }

    fn flag(&self, name: &str, value: &str) -> String {
        flag(self.port, name, value)
    }

    fn is_quoted_heading(&self) -> bool {
        self.header().is_some_and(|header| self.table.text_of(header).starts_with('"'))
    }

    /// Decides on a header of numbers and on row names, and gives the columns to read.
    pub fn settle(&mut self, remarks: &mut Vec<String>) -> Result<Vec<usize>, Problem> {
        let table = self.table;
        if self.settings.columns.is_none() && self.starts_with_header()? {
            let next = self.data_rows().nth(1).ok_or("it holds no rows of numbers")?;
            self.heading = Some(std::mem::replace(&mut self.first, next));
        }
        if let Some(heading) = &self.heading {
            let top = table.rows().find(|row| !row.is_blank()).expect("the heading is a row");
            let (from, to) = (table.line(&top), table.line(heading));
            let rows = if from == to { format!("row {to}") } else { format!("rows {from} to {to}") };
            if self.settings.columns.is_none() {
                remarks.push(format!("skipped the header in {rows}: {}", excerpt(table.text_of(heading))));
            }
        }
        let columns = match self.settings.columns {
            Some(names) => self.find_named(names)?,
            None => self.find_numbers(remarks)?,
        };
        self.mention_gaps(remarks);
        Ok(columns)
    }

    fn find_numbers(&mut self, remarks: &mut Vec<String>) -> Result<Vec<usize>, Problem> {
        let width = self.first.cells.len();
        // Words are split at spaces too, so there a wide heading may well be a title.
        if let Some(header) = self.header().filter(|header| header.used().end > width && self.table.delimiter != b' ') {
            let (line, first, wanted) = (self.table.line(header), self.table.line(&self.first), header.used().end);
            return Err(format!("the header in row {line} has {wanted} columns, but row {first} has {width}"));
        }
        let header = self.header().filter(|header| header.cells.len() == width);
        let used = self.data_rows().map(|row| row.used()).chain(header.map(Row::used));
        self.columns =
            used.fold(self.first.used(), |all, row| all.start.min(row.start)..all.end.max(row.end.min(width)));
        if self.columns.len() < width {
            remarks.push("skipped the empty columns at its edges".into());
        }
        self.labels = self.count_labels()?.min(self.columns.len() - 1);
        self.include_first_label();
        let numbers = self.columns.start + self.labels..self.columns.end;
        let skipped = (self.columns.start..numbers.start).filter(|_| self.settings.row_names.is_none());
        remarks.extend(skipped.map(|column| format!("skipped column {}, which holds row names", column + 1)));
        Ok(numbers.collect())
    }

    /// Rows whose names start with `#` have passed for comments so far.
    fn include_first_label(&mut self) {
        let after_header = self.table.rows().skip_while(|row| row.is_blank() || row.is_comment()).skip(1);
        let earlier = after_header.take_while(|row| row.start < self.first.start);
        if let Some(row) = earlier.filter(Row::is_comment).find(|row| self.is_data(row)) {
            self.first = row;
        }
    }

    fn counts_rows(&self, from: usize) -> bool {
        let label = |row: &Row| row.cells.get(self.columns.start).and_then(|cell| cell.parse().ok());
        self.data_rows().zip(from..).all(|(row, number)| label(&row) == Some(number))
    }

    fn find_named(&mut self, chosen: &[String]) -> Result<Vec<usize>, Problem> {
        let header = self.heading.as_ref().expect("the names were found");
        let (names, line) = (header.names(), self.table.line(header));
        // Row names push the data one column to the right of its names.
        let overhangs = self.data_rows().any(|row| row.used().end > names.len());
        let shift = usize::from(overhangs && self.first.cells.len() == names.len() + 1);
        let position = |name: &String| match names.iter().filter(|other| *other == name).count() {
            1 => Ok(names.iter().position(|other| other == name).expect("it is there once") + shift),
            count => Err(format!("row {line} names {count} columns {}", excerpt(name))),
        };
        let columns = chosen.iter().map(position).collect::<Result<Vec<_>, _>>()?;
        let is_first_unnamed = cell::is_unnamed(names[0]);
        self.columns = 0..names.len() + shift;
        let are_numbered = || self.counts_rows(0) || self.counts_rows(1);
        let are_text = || self.data_rows().all(|row| !cell::is_numeric(&row.cells[0]));
        let are_quoted = self.table.text_of(&self.first).starts_with('"');
        if shift > 0 && !self.settings.row_names.unwrap_or_else(|| are_quoted || are_numbered() || are_text()) {
            let yes = self.flag("row-names", "yes");
            return Err(format!("row {line} has a name too few: if the first column holds row names, pass {yes}"));
        }
        self.labels = usize::from(shift > 0 || is_first_unnamed || !columns.contains(&0));
        self.include_first_label();
        Ok(columns)
    }

    pub fn check_length(&self, row: &Row) -> Result<(), Problem> {
        let (found, wanted) = (row.used().end, self.columns.end);
        if found <= wanted && row.cells.len() >= wanted {
            return Ok(());
        }
        let model = self.heading.as_ref().filter(|_| row.start == self.first.start).unwrap_or(&self.first);
        let (line, model) = (self.table.line(row), self.table.line(model));
        Err(format!("row {line} ends at column {found}, but row {model} at column {wanted}"))
    }

    /// The flags that would get around a cell that is no number.
    pub fn hint(&self, row: &Row, column: usize) -> String {
        let text = &row.cells[column];
        let is_first = row.start == self.first.start;
        if cell::is_numeric(text) || self.settings.columns.is_some() || !is_first {
            return String::new();
        }
        let mut hints = Vec::new();
        if self.header().is_none() {
            hints.push(format!("if the row is a header, pass {}", self.flag("header", "yes")));
        }
        if column == self.columns.start && !cell::is_hole(text) {
            hints.push(format!("if the column holds row names, pass {}", self.flag("row-names", "yes")));
        }
        if self.header().is_some() {
            hints.push(format!("to choose columns, pass {}", self.flag("columns", "NAME,...")));
        }
        hints.iter().flat_map(|hint| ["; ", hint]).collect()
    }

    /// In a single column, or in a row of bare delimiters, a blank may stand for missing values.
    fn mention_gaps(&self, remarks: &mut Vec<String>) {
        let mut pending = None;
        for row in self.table.rows().filter(|row| row.start > self.first.start) {
            if !self.is_data(&row) {
                pending = pending.or_else(|| Some(self.table.line(&row)));
            } else if let Some(line) = pending.or_else(|| self.table.empty_line_before(&row)) {
                return remarks.push(format!("skipped blank or comment rows among the data, the first at row {line}"));
            }
        }
    }
}

fn missing_names(table: &Table, chosen: &[String]) -> Problem {
    let found = |row: &Row| chosen.iter().filter(|name| row.names().contains(&name.as_str())).count();
    let above = table.rows().filter(|row| !row.is_blank()).take_while(|row| !row.is_numeric());
    let Some(header) = above.min_by_key(|row| std::cmp::Reverse((found(row), row.cells.len()))) else {
        return format!("no row has the column names {}", list(chosen.iter().map(String::as_str)));
    };
    let names = header.names();
    let missing = list(chosen.iter().map(String::as_str).filter(|name| !names.contains(name)));
    format!("there is no column {missing}: row {} has {}", table.line(&header), list(names))
}
