//! The kinds of refusal. A model has no lines, so the walk over its graph adds the node's name.

use crate::diagnostics::{Code, Diagnostic, Span};

pub type Result<T> = std::result::Result<T, Diagnostic>;

pub fn error(code: Code, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(code, Span::NONE, message)
}

/// The model breaks a rule of ONNX.
pub fn invalid(message: impl Into<String>) -> Diagnostic {
    error(Code::TYPE_MISMATCH, message)
}

pub fn unsupported(what: impl std::fmt::Display) -> Diagnostic {
    error(Code::UNSUPPORTED, format!("{what} is not supported"))
}

pub fn require(holds: bool, message: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(invalid(message)) }
}
