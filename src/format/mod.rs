//! The one style of MIND source. Only white space changes, and the `;` and `,` that are optional.

mod brackets;
mod document;
mod layout;
mod rows;
mod spacing;
#[cfg(test)]
mod tests;
mod tree;

use crate::diagnostics::{Diagnostic, FileId, Severity, Sources};
use crate::syntax::{ast, outline};

/// A line break that one round adds in braces is the author's to the next, which may then move a comment.
const MAX_ROUNDS: usize = 8;

/// The text of a file in the one style, or its syntax errors.
pub fn format(sources: &Sources, file: FileId) -> Result<String, Vec<Diagnostic>> {
    let source = sources.file(file).expect("it has been added");
    let (tree, mut marks, mut errors) = outline::parse(&source.text, file);
    errors.retain(is_error);
    if !errors.is_empty() {
        return Err(errors);
    }
    let mut text = source.text.clone();
    for _ in 0..MAX_ROUNDS {
        let formatted = document::print(&layout::file(&tree::build(&text, &marks)));
        if formatted == text {
            return Ok(text);
        }
        let (new_tree, new_marks, errors) = outline::parse(&formatted, file);
        if errors.iter().any(is_error) || meaning(&new_tree) != meaning(&tree) {
            break;
        }
        (text, marks) = (formatted, new_marks);
    }
    let error = Diagnostic::plain(format!("{} cannot be formatted without changing its meaning", source.name));
    Err(vec![error.note("it depends on a line break or a space in an unusual place")])
}

fn is_error(diagnostic: &Diagnostic) -> bool {
    diagnostic.severity == Severity::Error
}

/// All of a tree but its places.
fn meaning(tree: &ast::File) -> String {
    let dump = format!("{tree:?}");
    let mut parts = dump.split("Span { file: ");
    let first = parts.next();
    first.into_iter().chain(parts.map(|part| part.split_once('}').map_or(part, |(_, rest)| rest))).collect()
}
