//! Attributes. None may be misspelt or misplaced, since a test would then never run.

use crate::diagnostics::{Code, Diagnostic};
use crate::syntax::ast::{Attribute, File, ItemKind};
use rustc_hash::FxHashSet;

pub const TEST: &str = "test";
/// `extern` lets a function go without a body. The rest are for the reference compiler, and change no result.
const KNOWN: [&str; 6] = [TEST, "extern", "collapse", "repr", "export", "unsafe"];

pub fn check(file: &File) -> Vec<Diagnostic> {
    let functions = file.items.iter().filter(|item| matches!(item.kind, ItemKind::Function(_)));
    let on_functions: FxHashSet<_> = functions.flat_map(|item| &item.attributes).map(|name| name.span).collect();
    let check = |Attribute { name, has_arguments }: &Attribute| {
        let error = |code, message: &str| Diagnostic::error(code, name.span, message);
        match &*name.name {
            TEST if *has_arguments => Some(error(Code::SYNTAX, "`#[test]` takes no arguments")),
            TEST if !on_functions.contains(&name.span) => {
                Some(error(Code::SYNTAX, "only a function at the top level of a file can be a test"))
            }
            known if KNOWN.contains(&known) => None,
            other => {
                Some(error(Code::UNDEFINED_NAME, &format!("there is no attribute `{other}`")).suggest(other, KNOWN))
            }
        }
    };
    file.attributes.iter().filter_map(check).collect()
}
