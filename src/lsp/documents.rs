//! The files that the editor has open.

use super::checking::Checked;
use super::places::{Lines, path_of, uri_of};
use crate::data::{has_suffix, unify_line_ends};
use crate::diagnostics::Sources;
use crate::driver::Input;
use indexmap::IndexMap;
use lsp_types::{TextDocumentContentChangeEvent, TextDocumentItem, Uri};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Document {
    pub uri: Uri,
    /// A buffer with no file imports from the working folder.
    pub path: PathBuf,
    identity: Option<PathBuf>,
    pub is_mim: bool,
    /// With `\n` line ends.
    pub text: Arc<str>,
    pub line_end: &'static str,
    pub version: i32,
    /// `None` once it, or something that it may import, has changed.
    pub checked: Option<Checked>,
    pub was_ever_checked: bool,
}

/// By address. The last is the one that was last edited.
#[derive(Default)]
pub struct Documents(pub IndexMap<String, Document>);

impl Document {
    fn set(&mut self, text: &str) {
        self.line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        self.text = unify_line_ends(text).into();
    }

    fn apply(&mut self, change: TextDocumentContentChangeEvent) {
        let Some(range) = change.range else { return self.set(&change.text) };
        let lines = Lines::new(&self.text);
        let start = lines.offset(range.start);
        let end = lines.offset(range.end).max(start);
        self.text = [&self.text[..start], &unify_line_ends(&change.text), &self.text[end..]].concat().into();
    }
}

impl Documents {
    pub fn open(&mut self, TextDocumentItem { uri, language_id, version, text }: TextDocumentItem) {
        let file = path_of(&uri);
        let path =
            file.clone().unwrap_or_else(|| if language_id == "mim" { "untitled.mim" } else { "untitled.mind" }.into());
        let is_mim = has_suffix(&path, "mim");
        let mut document = Document {
            identity: file.as_deref().map(Input::identity),
            path,
            uri,
            is_mim,
            text: "".into(),
            line_end: "\n",
            version,
            checked: None,
            was_ever_checked: false,
        };
        document.set(&text);
        self.put(document);
    }

    pub fn change(&mut self, uri: &Uri, version: i32, changes: Vec<TextDocumentContentChangeEvent>) {
        let Some(mut document) = self.0.shift_remove(uri.as_str()) else { return };
        changes.into_iter().for_each(|change| document.apply(change));
        self.put(Document { version, checked: None, ..document });
    }

    pub fn close(&mut self, uri: &Uri) {
        self.0.shift_remove(uri.as_str());
        self.outdate_importers();
    }

    fn put(&mut self, document: Document) {
        self.0.insert(document.uri.as_str().into(), document);
        self.outdate_importers();
    }

    /// For when any file has changed.
    pub fn outdate_importers(&mut self) {
        self.0.values_mut().for_each(|document| _ = document.checked.take_if(|checked| checked.may_import));
    }

    pub fn next_unchecked(&self) -> Option<String> {
        self.0.iter().rfind(|(_, document)| document.checked.is_none()).map(|(uri, _)| uri.clone())
    }

    /// Empty, but for the texts that stand in for files.
    pub fn sources(&self) -> Sources {
        let mut sources = Sources::default();
        sources.unsaved = self.0.values().filter_map(|own| Some((own.identity.clone()?, own.text.clone()))).collect();
        sources
    }

    /// In the editor's own spelling, if it has the file open.
    pub fn uri_of(&self, path: &Path) -> Option<Uri> {
        let identity = Input::identity(path);
        let is_it = |own: &&Document| own.path == path || own.identity.as_ref() == Some(&identity);
        self.0.values().find(is_it).map(|own| own.uri.clone()).or_else(|| uri_of(&identity))
    }
}
