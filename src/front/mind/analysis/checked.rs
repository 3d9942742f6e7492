//! A file that has been checked.

use super::shapes::{Shape, Shapes};
use super::symbols::Text;
use crate::diagnostics::{Sources, Span};
use crate::front::mind::source::def::FileIndex;
use crate::front::mind::source::library;
use crate::front::mind::source::program::Program;
use std::rc::Rc;

pub struct Analysis {
    pub sources: Sources,
    pub(super) program: Program,
    pub(super) shapes: Shapes,
}

impl Analysis {
    pub fn text(&self) -> &str {
        self.text_of(FileIndex::ROOT).text
    }

    pub(super) fn text_of(&self, file: FileIndex) -> Text<'_> {
        match file {
            FileIndex::Library(file) => Text { text: library::text(file), library: Some(file) },
            FileIndex::Own(file) => Text {
                text: self.sources.file(self.program.files[file].id).map_or("", |file| &file.text),
                library: None,
            },
        }
    }

    pub(super) fn shapes_at(&self, span: Span) -> &[Rc<Shape>] {
        self.shapes.get(&span).map_or(&[], Vec::as_slice)
    }
}
