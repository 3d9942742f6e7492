//! Errors and warnings, with their places in the source. This module imports no other.

mod code;
mod render;
mod source;
mod suggest;
#[cfg(test)]
mod tests;

pub use code::Code;
pub use source::{FileId, Location, Sources, Span};
pub use suggest::{closest, list};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: Option<Code>,
    pub message: String,
    /// Where it went wrong; [`Span::NONE`] when no source is involved.
    pub span: Span,
    /// Further places, each with what it has to do with the error.
    pub labels: Vec<(Span, String)>,
    pub notes: Vec<String>,
}

/// Why a running program stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("error[{code}]: {message}")]
pub struct RunError {
    pub code: Code,
    pub message: String,
    pub span: Span,
    /// The function that failed, for a program that has no source.
    pub function: Option<String>,
}

impl RunError {
    pub fn new(code: Code, message: impl Into<String>) -> RunError {
        RunError { code, message: message.into(), span: Span::NONE, function: None }
    }
}

impl Diagnostic {
    pub fn error(code: Code, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { code: Some(code), span, ..Diagnostic::plain(message) }
    }

    /// An error with no code and no place, such as a file that cannot be opened.
    pub fn plain(message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: Severity::Error,
            code: None,
            message: message.into(),
            span: Span::NONE,
            labels: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, span, ..Diagnostic::plain(message) }
    }

    pub fn at(self, span: Span) -> Diagnostic {
        Diagnostic { span, ..self }
    }

    pub fn label(mut self, span: Span, text: impl Into<String>) -> Diagnostic {
        self.labels.push((span, text.into()));
        self
    }

    pub fn note(mut self, text: impl Into<String>) -> Diagnostic {
        self.notes.push(text.into());
        self
    }
}
