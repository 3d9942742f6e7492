//! Runs a front end on a document. It gets no folders of plugins, so no library is loaded and no program is run.

use super::documents::{Document, Documents};
use super::library;
use super::places::Lines;
use crate::diagnostics::{Diagnostic, FileId, Severity, Sources, Span};
use crate::driver::{Input, Listener, Options, Selection, Session};
use crate::front::mind::analysis::{Analysis, analyze};
use crate::front::mind::{Imported, Importer};
use bytes::Bytes;
use lsp_types::{DiagnosticRelatedInformation, DiagnosticSeverity, Location, NumberOrString};
use rustc_hash::FxHashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

pub struct Checked {
    /// Only MIND has one.
    pub analysis: Option<Analysis>,
    pub may_import: bool,
}

/// The models that have been imported, with the size and time of their files. Reading one may take seconds.
#[derive(Default)]
pub struct Checker {
    models: FxHashMap<PathBuf, ((u64, SystemTime), Imported)>,
}

impl Checker {
    pub fn check(
        &mut self,
        documents: &Documents,
        document: &Document,
        interrupted: &AtomicBool,
    ) -> (Checked, Vec<lsp_types::Diagnostic>) {
        let convert = |found: Vec<Diagnostic>, sources: &Sources| for_editor(found, sources, documents, document);
        let run = || match document.is_mim {
            true => {
                let (sources, found) = check_mim(documents.sources(), document);
                (None, convert(found, &sources))
            }
            false => {
                let (analysis, found) = self.analyze(documents, document, &document.text, interrupted);
                let found = if library::holds(&document.path) { Vec::new() } else { convert(found, &analysis.sources) };
                (Some(analysis), found)
            }
        };
        let (analysis, diagnostics) = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
            let error = Diagnostic::plain("a fault in mindc has stopped the check of this file");
            (None, convert(vec![error], &Sources::default()))
        });
        (Checked { analysis, may_import: document.text.contains("import") }, diagnostics)
    }

    /// With `text` in the place of the document's own.
    pub fn analyze(
        &mut self,
        documents: &Documents,
        document: &Document,
        text: &str,
        interrupted: &AtomicBool,
    ) -> (Analysis, Vec<Diagnostic>) {
        let (mut sources, mut read) = (documents.sources(), Vec::new());
        let input = Input { path: document.path.clone(), contents: Bytes::new() };
        let file = sources.add(input.name(), text);
        let mut importer = Remembering { files: &mut input.importer(file, &[], &mut read), checker: self };
        analyze(sources, file, &mut importer, interrupted)
    }
}

struct Remembering<'a> {
    files: &'a mut dyn Importer,
    checker: &'a mut Checker,
}

impl Importer for Remembering<'_> {
    fn import(
        &mut self,
        sources: &mut Sources,
        from: FileId,
        path: &str,
        span: Span,
    ) -> Result<Imported, Vec<Diagnostic>> {
        let file = Path::new(sources.file(from).map_or("", |file| &file.name)).with_file_name(path);
        let model = Input { path: file, contents: Bytes::new() };
        let metadata = model.path.metadata().ok().filter(|_| model.is_onnx() || model.is_gguf());
        let Some(stamp) = metadata.and_then(|metadata| Some((metadata.len(), metadata.modified().ok()?))) else {
            return self.files.import(sources, from, path, span);
        };
        let models = &mut self.checker.models;
        if let Some(known) = models.get(&model.path).filter(|(own, _)| *own == stamp).and_then(|(_, own)| copy(own)) {
            return Ok(known);
        }
        let imported = self.files.import(sources, from, path, span)?;
        models.extend(copy(&imported).map(|own| (model.path, (stamp, own))));
        Ok(imported)
    }
}

fn copy(imported: &Imported) -> Option<Imported> {
    match imported {
        Imported::Module(module) => Some(Imported::Module(module.clone())),
        Imported::Model { module, name, refusal } => {
            Some(Imported::Model { module: module.clone(), name: name.clone(), refusal: refusal.clone() })
        }
        _ => None,
    }
}

struct Warnings(Vec<Diagnostic>);

impl Listener for Warnings {
    fn report(&mut self, diagnostic: &Diagnostic, _: &Sources) {
        self.0.push(diagnostic.clone());
    }
}

fn check_mim(sources: Sources, document: &Document) -> (Sources, Vec<Diagnostic>) {
    let input = Input { path: document.path.clone(), contents: document.text.to_string().into() };
    let mut warnings = Warnings(Vec::new());
    let mut session = Session { sources, ..Session::new(&mut warnings) };
    let failure = session.compile(&input, &Options { selection: Selection::Check, ..Options::default() }).err();
    (session.sources, [warnings.0, failure.map(|failure| failure.0).unwrap_or_default()].concat())
}

pub fn location(span: Span, sources: &Sources, documents: &Documents) -> Option<Location> {
    let file = sources.file(span.file)?;
    let range = Lines::new(&file.text).range(span.start as usize..span.end as usize);
    Some(Location::new(documents.uri_of(Path::new(&file.name))?, range))
}

/// One that has no place in the document stands at its start.
fn for_editor(
    found: Vec<Diagnostic>,
    sources: &Sources,
    documents: &Documents,
    document: &Document,
) -> Vec<lsp_types::Diagnostic> {
    let lines = Lines::new(&document.text);
    let is_own = |span: Span| sources.file(span.file).is_some_and(|file| file.name == document.path.to_string_lossy());
    let convert = |Diagnostic { severity, code, message, span, mut labels, notes }| {
        if !is_own(span) {
            labels.insert(0, (span, "the error is here".into()));
        }
        let related = labels.into_iter().filter_map(|(span, message)| {
            Some(DiagnosticRelatedInformation { location: location(span, sources, documents)?, message })
        });
        lsp_types::Diagnostic {
            range: lines.range(if is_own(span) { span.start as usize..span.end as usize } else { 0..0 }),
            severity: Some(if severity == Severity::Error {
                DiagnosticSeverity::ERROR
            } else {
                DiagnosticSeverity::WARNING
            }),
            code: code.map(|code| NumberOrString::String(code.to_string())),
            source: Some("mindc".into()),
            message: [vec![message], notes].concat().join("\n"),
            related_information: Some(Vec::from_iter(related)).filter(|all| !all.is_empty()),
            ..<_>::default()
        }
    };
    found.into_iter().map(convert).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use lsp_types::TextDocumentItem;

    #[test]
    fn an_interrupted_check_does_not_reach_the_end() {
        let text = "fn main() { let mut x = 1; const for i in 0..100 { x = x + i; } x + [1, 2] + [1, 2, 3] }";
        let mut documents = Documents::default();
        documents.open(TextDocumentItem::new("untitled:a".parse().unwrap(), "mind".into(), 1, text.into()));
        for is_interrupted in [false, true] {
            let (_, found) = Checker::default().check(&documents, &documents.0[0], &is_interrupted.into());
            let mismatch = Some(NumberOrString::String("E3001".into()));
            assert_eq!(found.iter().any(|error| error.code == mismatch), !is_interrupted, "{found:?}");
        }
    }
}
