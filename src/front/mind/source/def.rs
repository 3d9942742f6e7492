//! Definitions in the source, by identity.

use std::hash::{Hash, Hasher};
use std::ops::Deref;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileIndex {
    /// A position among the files of the program.
    Own(usize),
    /// A position among the files of the standard library.
    Library(usize),
}

impl FileIndex {
    /// The file being compiled.
    pub const ROOT: FileIndex = FileIndex::Own(0);

    pub fn is_library(self) -> bool {
        matches!(self, FileIndex::Library(_))
    }
}

impl Default for FileIndex {
    fn default() -> FileIndex {
        FileIndex::ROOT
    }
}

/// A definition in the source. It equals only itself.
pub struct Def<'a, T> {
    pub ast: &'a T,
    pub file: FileIndex,
}

impl<T> Clone for Def<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Def<'_, T> {}

impl<T> PartialEq for Def<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.ast, other.ast)
    }
}

impl<T> Eq for Def<'_, T> {}

impl<T> Hash for Def<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.ast, state);
    }
}

impl<T> Deref for Def<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.ast
    }
}
