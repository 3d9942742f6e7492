//! Diagnostics as text in rustc's style, and as JSON.

use super::{Diagnostic, Location, Severity, Sources, Span};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ops::Range;

/// A longer line is cut down to the part around its mark.
const MAX_LINE_BYTES: usize = 160;
const BYTES_BEFORE_MARK: usize = 50;
const MAX_MESSAGE_BYTES: usize = 2000;
const CUT: &str = "...";

/// A span with its label. Only its first line is shown.
struct Mark<'a> {
    span: Span,
    place: Location<'a>,
    kind: AnnotationKind,
    label: Option<&'a str>,
}

impl Diagnostic {
    /// The message with its source lines. With `colour` it holds ANSI escapes.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let mut title = level.primary_title(printable(&self.message));
        if let Some(code) = self.code {
            title = title.id(code.to_string());
        }
        let mut group = Group::with_title(title);
        for marks in self.marks_by_file(sources) {
            group = show_file(group, sources, &marks);
        }
        let group = group.elements(self.notes.iter().map(|note| match note.strip_prefix("help: ") {
            Some(help) => Level::HELP.message(printable(help)),
            None => Level::NOTE.message(printable(note)),
        }));
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.term_width(2 * MAX_LINE_BYTES).render(&[group])
    }

    pub fn to_json(&self, sources: &Sources) -> Value {
        let labels = self.labels.iter().map(|(span, text)| json!({"message": text, "span": span_json(sources, *span)}));
        json!({
            "severity": if self.severity == Severity::Error { "error" } else { "warning" },
            "code": self.code.map(|code| code.to_string()),
            "message": self.message,
            "span": span_json(sources, self.span),
            "labels": labels.collect::<Vec<_>>(),
            "notes": self.notes,
            "rendered": self.render(sources, false),
        })
    }

    /// The file of the diagnostic's own span comes first, and that span first in it.
    fn marks_by_file<'a>(&'a self, sources: &'a Sources) -> Vec<Vec<Mark<'a>>> {
        let own = self.labels.iter().position(|(span, _)| *span == self.span);
        let primary = (self.span, AnnotationKind::Primary, own.map(|at| self.labels[at].1.as_str()));
        let others = self.labels.iter().enumerate().filter(|(at, _)| Some(*at) != own);
        let others = others.map(|(_, (span, text))| (*span, AnnotationKind::Context, Some(text.as_str())));
        let mut files = BTreeMap::<_, Vec<Mark>>::new();
        for (span, kind, label) in [primary].into_iter().chain(others) {
            if let Some(place) = sources.locate(span) {
                let mark = Mark { span, place, kind, label };
                files.entry((span.file != self.span.file, span.file)).or_default().push(mark);
            }
        }
        files.into_values().collect()
    }
}

/// Messages quote names and data from files, which may be of any length and must not steer the terminal.
fn printable(text: &str) -> String {
    let shown = |c: char| if c.is_control() && c != '\n' && c != '\t' { char::REPLACEMENT_CHARACTER } else { c };
    let (head, tail) =
        (text.floor_char_boundary(MAX_MESSAGE_BYTES / 2), text.len().saturating_sub(MAX_MESSAGE_BYTES / 2));
    let parts = if tail > head { [&text[..head], CUT, &text[text.ceil_char_boundary(tail)..]] } else { [text, "", ""] };
    parts.concat().chars().map(shown).collect()
}

fn span_json(sources: &Sources, span: Span) -> Option<Value> {
    let (start, end) = (sources.locate(span)?, sources.locate(Span { start: span.end, ..span })?);
    Some(json!({
        "file": start.file,
        "line": start.line,
        "column": start.column,
        "end_line": end.line,
        "end_column": end.column,
    }))
}

fn show_file<'a>(group: Group<'a>, sources: &'a Sources, marks: &[Mark<'a>]) -> Group<'a> {
    if marks.iter().any(|mark| mark.place.line_text.len() > MAX_LINE_BYTES) {
        return marks.iter().fold(group, show_cut_line);
    }
    // Only the lines from the first mark to the last go to the renderer, which looks at all that it is given.
    let text = sources.file(marks[0].span.file).map_or("", |file| &file.text);
    let first = marks.iter().map(|mark| mark.place).min_by_key(|place| place.line).unwrap_or(marks[0].place);
    let last = marks.iter().map(|mark| mark.place).max_by_key(|place| place.line).unwrap_or(first);
    let lines = &text[first.line_start..last.line_start + last.line_text.len()];
    let annotations = marks.iter().map(|mark| {
        let (range, shift) = (mark.range_in_line(), mark.place.line_start - first.line_start);
        mark.kind.span(range.start + shift..range.end + shift).label(mark.label)
    });
    group.element(Snippet::source(lines).line_start(first.line).path(first.file).annotations(annotations))
}

fn show_cut_line<'a>(group: Group<'a>, mark: &Mark<'a>) -> Group<'a> {
    let (line, range) = (mark.place.line_text, mark.range_in_line());
    let from = line.floor_char_boundary(range.start.saturating_sub(BYTES_BEFORE_MARK));
    let to = line.floor_char_boundary(from + MAX_LINE_BYTES / 4 * 3);
    let (before, after) = (if from > 0 { CUT } else { "" }, if to < line.len() { CUT } else { "" });
    let shown = |offset: usize| offset.min(to) - from + before.len();
    let snippet = Snippet::source(format!("{before}{}{after}", &line[from..to]))
        .line_start(mark.place.line)
        .annotation(mark.kind.span(shown(range.start)..shown(range.end)).label(mark.label));
    group.element(Origin::path(mark.place.file).line(mark.place.line).char_column(mark.place.column)).element(snippet)
}

impl Mark<'_> {
    fn range_in_line(&self) -> Range<usize> {
        let Location { line_text, line_start, .. } = self.place;
        let inside = |offset: u32| line_text.floor_char_boundary((offset as usize).saturating_sub(line_start));
        inside(self.span.start)..inside(self.span.end.max(self.span.start))
    }
}
