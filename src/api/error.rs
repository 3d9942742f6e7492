use crate::diagnostics::{Diagnostic, Severity, Sources};
use crate::driver::Failure;

/// Why a program could not be compiled, loaded, saved or run. It displays as `mindc` would print it.
///
/// ```
/// let error = mindc::Program::compile("fn main() -> f32 { missing }").unwrap_err();
/// assert_eq!(error.code(), Some(2002));
/// assert!(error.to_string().contains("missing"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    code: Option<u16>,
    message: String,
}

impl Error {
    /// The number of the first error's code: 3003 for `E3003`. Some errors, such as a missing file, have none.
    pub fn code(&self) -> Option<u16> {
        self.code
    }

    pub(super) fn new(failure: impl Into<Failure>, sources: &Sources) -> Error {
        let Failure(diagnostics) = failure.into();
        let first = diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error);
        let rendered: Vec<String> = diagnostics.iter().map(|diagnostic| diagnostic.render(sources, false)).collect();
        Error { code: first.and_then(|error| error.code).map(|code| code.0), message: rendered.join("\n\n") }
    }

    pub(super) fn plain(message: String) -> Error {
        Error::new(Diagnostic::plain(message), &Sources::default())
    }
}
