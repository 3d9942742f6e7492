//! The answers to requests, in the protocol's terms.

use super::checking::location;
use super::documents::{Document, Documents};
use super::library;
use super::places::{Lines, uri_of};
use crate::diagnostics::Sources;
use crate::driver::Input;
use crate::front::mind::analysis::{Analysis, LIBRARY, Place, Sight, Symbol, SymbolKind};
use lsp_types::{
    CompletionItem, CompletionItemKind, Documentation, Hover, HoverContents, InlayHint, InlayHintKind, Location,
    MarkupContent, MarkupKind, Position, Range, TextEdit,
};
use std::path::Path;
use std::time::Duration;

/// How many different shapes of one value are shown.
const MAX_SHAPES: usize = 6;
/// After this long, the edits that format a long file are coarser than they could be.
const DIFF_TIME: Duration = Duration::from_millis(50);
const LONG_FILE_LINES: usize = 500;

fn markdown(value: String) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value }
}

fn listing(code: &str) -> String {
    format!("```mind\n{code}\n```")
}

pub fn hover(analysis: &Analysis, position: Position) -> Option<Hover> {
    let lines = Lines::new(analysis.text());
    let Sight { bytes, symbol, mut types } = analysis.sight(lines.offset(position))?;
    if types.len() > MAX_SHAPES {
        types.splice(MAX_SHAPES.., ["…".into()]);
    }
    let each = |lead: &str| listing(&Vec::from_iter(types.iter().map(|ty| format!("{lead}{ty}"))).join("\n"));
    let mut parts = Vec::new();
    match symbol {
        None => parts.push(each("")),
        Some(Symbol { name, kind: SymbolKind::Variable | SymbolKind::Field, doc, .. }) if !types.is_empty() => {
            parts.extend([each(&format!("{name}: ")), doc]);
        }
        Some(Symbol { signature, doc, .. }) => {
            parts.extend([listing(&signature), doc]);
            parts.extend((!types.is_empty()).then(|| format!("Here it gives\n{}", each(""))));
        }
    }
    parts.retain(|part| !part.is_empty());
    Some(Hover { contents: HoverContents::Markup(markdown(parts.join("\n\n"))), range: Some(lines.range(bytes)) })
}

pub fn hints(analysis: &Analysis, range: Range) -> Vec<InlayHint> {
    let lines = Lines::new(analysis.text());
    let wanted = lines.offset(range.start)..=lines.offset(range.end);
    let hints = analysis.hints().into_iter().filter(|hint| wanted.contains(&hint.at));
    let hints = hints.map(|hint| InlayHint {
        position: lines.position(hint.at),
        label: format!(": {}", hint.ty).into(),
        kind: Some(InlayHintKind::TYPE),
        text_edits: None,
        tooltip: None,
        padding_left: None,
        padding_right: None,
        data: None,
    });
    hints.collect()
}

pub fn definition(
    analysis: &Analysis,
    documents: &Documents,
    document: &Document,
    position: Position,
) -> Option<Location> {
    match analysis.sight(Lines::new(analysis.text()).offset(position))?.symbol?.place? {
        Place::Source(span) => location(span, &analysis.sources, documents),
        Place::Library(file, bytes) => {
            Some(Location::new(uri_of(&library::file(file)?)?, Lines::new(LIBRARY[file].1).range(bytes)))
        }
        Place::Imported(paths, name) => paths.iter().find_map(|path| {
            let path = document.path.with_file_name(path);
            let range = match &name {
                Some(name) => first_mention(&path, name, documents.sources())?,
                None if path.is_file() || analysis.sources.unsaved.contains_key(&Input::identity(&path)) => {
                    Range::default()
                }
                None => return None,
            };
            Some(Location::new(documents.uri_of(&path)?, range))
        }),
    }
}

/// In Mim, MLIR and IR text, the first mention of a function outside comments is most likely its definition.
fn first_mention(path: &Path, name: &str, mut sources: Sources) -> Option<Range> {
    path.extension().filter(|suffix| path.is_file() && ["mim", "mlir", "ir"].iter().any(|known| suffix == known))?;
    let file = Input::open(path, &sources).ok()?.add_to(&mut sources).ok()?;
    let text = &sources.file(file)?.text;
    let is_in_name = |own: char| own.is_alphanumeric() || own == '_';
    let is_whole = |&(at, _): &(usize, &str)| {
        let before = text[..at].rsplit('\n').next().unwrap_or_default();
        !before.ends_with(is_in_name) && !text[at + name.len()..].starts_with(is_in_name) && !before.contains("//")
    };
    text.match_indices(name).find(is_whole).map(|(at, _)| Lines::new(text).range(at..at + name.len()))
}

pub fn completions(analysis: &Analysis, at: usize) -> Vec<CompletionItem> {
    let item = |(rank, Symbol { name, kind, signature, doc, .. })| CompletionItem {
        label: name,
        kind: Some(match kind {
            SymbolKind::Parameter => CompletionItemKind::PROPERTY,
            SymbolKind::Field => CompletionItemKind::FIELD,
            SymbolKind::Variant => CompletionItemKind::ENUM_MEMBER,
            SymbolKind::Variable => CompletionItemKind::VARIABLE,
            SymbolKind::Constant => CompletionItemKind::CONSTANT,
            SymbolKind::Function => CompletionItemKind::FUNCTION,
            SymbolKind::Struct => CompletionItemKind::STRUCT,
            SymbolKind::Enum => CompletionItemKind::ENUM,
            SymbolKind::Type => CompletionItemKind::TYPE_PARAMETER,
            SymbolKind::Module => CompletionItemKind::MODULE,
            SymbolKind::Keyword => CompletionItemKind::KEYWORD,
        }),
        detail: (!signature.is_empty()).then(|| Vec::from_iter(signature.split_whitespace()).join(" ")),
        documentation: (!doc.is_empty()).then(|| Documentation::MarkupContent(markdown(doc))),
        sort_text: Some(format!("{rank:05}")),
        ..<_>::default()
    };
    analysis.completions(at).into_iter().enumerate().map(item).collect()
}

/// Only the lines that change, so that the cursor stays where it is. `None` after syntax errors.
pub fn formatting(document: &Document) -> Option<Vec<TextEdit>> {
    let mut sources = Sources::default();
    let file = sources.add("", &*document.text);
    let formatted = crate::format::format(&sources, file).ok()?;
    let mut differ = similar::TextDiff::configure();
    if document.text.lines().chain(formatted.lines()).count() > 2 * LONG_FILE_LINES {
        differ.timeout(DIFF_TIME);
    }
    let diff = differ.diff_lines(&*document.text, &formatted);
    let lines = Lines::new(&document.text);
    let line_start = |line: usize| lines.position(lines.offset(Position::new(line as u32, 0)));
    let changes = diff.ops().iter().filter(|change| change.tag() != similar::DiffTag::Equal);
    let edits = changes.map(|change| {
        let range = Range::new(line_start(change.old_range().start), line_start(change.old_range().end));
        TextEdit::new(range, diff.new_slices()[change.new_range()].concat().replace('\n', document.line_end))
    });
    Some(edits.collect())
}
