//! Which import has brought each file in, so that its errors can be shown in the file that is open.

use crate::diagnostics::{Diagnostic, FileId, Severity, Sources, Span};
use crate::front::mind::source::program::{Imported, Importer};
use rustc_hash::FxHashMap;

pub struct Imports<'a> {
    importer: &'a mut dyn Importer,
    /// The first import of each file.
    origins: FxHashMap<FileId, Span>,
    pub has_failed: bool,
}

impl Importer for Imports<'_> {
    fn import(
        &mut self,
        sources: &mut Sources,
        from: FileId,
        path: &str,
        span: Span,
    ) -> Result<Imported, Vec<Diagnostic>> {
        let imported = self.importer.import(sources, from, path, span);
        let files = match &imported {
            Ok(Imported::Source(file)) => vec![*file],
            Ok(_) => Vec::new(),
            Err(errors) => errors.iter().map(|error| error.span.file).collect(),
        };
        files.into_iter().filter(|&file| file != from).for_each(|file| _ = self.origins.entry(file).or_insert(span));
        self.has_failed |= imported.is_err();
        imported
    }
}

impl<'a> Imports<'a> {
    pub fn new(importer: &'a mut dyn Importer) -> Imports<'a> {
        Imports { importer, origins: FxHashMap::default(), has_failed: false }
    }

    /// An error in another file moves to the call or the import that leads there. A warning there is that file's own.
    pub fn seen_from(&self, root: FileId, diagnostic: Diagnostic, sources: &Sources) -> Option<Diagnostic> {
        if diagnostic.span.file == root {
            return Some(diagnostic);
        }
        let start = Span::new(root, 0..0);
        let Some(location) = sources.locate(diagnostic.span) else { return Some(diagnostic.at(start)) };
        let origin = |span: &Span| self.origins.get(&span.file).copied();
        let imports = std::iter::successors(Some(diagnostic.span), origin).take(self.origins.len() + 1);
        let mut places = diagnostic.labels.iter().rev().map(|(span, _)| *span).chain(imports);
        let place = places.find(|span| span.file == root).unwrap_or(start);
        let name = location.file.rsplit('/').next().unwrap_or_default();
        let message = format!("{name}:{}: {}", location.line, diagnostic.message);
        let mut moved = Diagnostic { message, span: place, ..diagnostic };
        moved.labels.insert(0, (diagnostic.span, "the error is here".into()));
        (moved.severity == Severity::Error).then_some(moved)
    }
}
