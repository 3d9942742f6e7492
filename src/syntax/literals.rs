//! Reads numbers and strings.

use super::ast::{Expr, ExprKind, Type, TypeKind};
use crate::diagnostics::{Code, Diagnostic, Span};
use std::num::IntErrorKind;

/// `bf16` comes before `f16`, which it ends with.
const SUFFIXES: [&str; 12] = ["bf16", "f16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"];

pub fn number(word: &str, span: Span) -> Result<Expr, Diagnostic> {
    let invalid = |why: &str| Diagnostic::error(Code::INVALID_NUMBER, span, format!("invalid number: {why}"));
    let cleaned = word.replace('_', "");
    let (radix, digits) = match cleaned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, &*cleaned),
    };
    let suffix = SUFFIXES.into_iter().find(|suffix| digits.ends_with(suffix) && (radix == 10 || !suffix.contains('f')));
    let digits = &digits[..digits.len() - suffix.map_or(0, str::len)];
    let float_suffix = suffix.is_some_and(|suffix| suffix.contains('f'));
    let kind = if radix == 10 && (float_suffix || digits.contains(['.', 'e', 'E'])) {
        if digits.parse::<f64>().is_err() || (suffix.is_some() && !float_suffix) {
            return Err(invalid("a float looks like `1.5`, `2e-3` or `1.5f32`"));
        }
        ExprKind::Float(digits.to_owned())
    } else {
        ExprKind::Int(u64::from_str_radix(digits, radix).map_err(|error| match error.kind() {
            IntErrorKind::PosOverflow => invalid("it does not fit in 64 bits"),
            _ => invalid(&format!("expected digits of base {radix}")),
        })?)
    };
    let literal = Expr { kind, span };
    let Some(suffix) = suffix else { return Ok(literal) };
    let ty = Type { kind: TypeKind::Named(suffix.to_owned()), span };
    Ok(Expr { kind: ExprKind::Cast(Box::new(literal), Box::new(ty)), span })
}

/// `quoted` has its quotes.
pub fn text(quoted: &str, span: Span) -> Result<String, Diagnostic> {
    let mut rest = &quoted[1..quoted.len() - 1];
    let mut text = String::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        let Some((character, after)) = unescape(escape) else {
            let start = span.end - 2 - escape.len() as u32;
            let length = escape.chars().next().map_or(0, char::len_utf8);
            let span = Span { start, end: start + 1 + length as u32, ..span };
            let error = Diagnostic::error(Code::INVALID_ESCAPE, span, "invalid escape sequence");
            return Err(error.note(r#"the escapes are \n \r \t \0 \\ \" \' \x7f and \u{e9}"#));
        };
        text.push(character);
        rest = after;
    }
    Ok(text + rest)
}

/// The character that follows a backslash, and the text after it.
fn unescape(escape: &str) -> Option<(char, &str)> {
    let code_point =
        |digits: &str| char::from_u32(u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?);
    let (letter, rest) = escape.split_at_checked(1)?;
    let character = match letter {
        "n" => '\n',
        "r" => '\r',
        "t" => '\t',
        "0" => '\0',
        "\\" => '\\',
        "\"" => '"',
        "'" => '\'',
        "x" => {
            let (digits, rest) = rest.split_at_checked(2)?;
            return Some((code_point(digits).filter(char::is_ascii)?, rest));
        }
        "u" => {
            let (digits, rest) = rest.strip_prefix('{')?.split_once('}')?;
            return Some((code_point(digits)?, rest));
        }
        _ => return None,
    };
    Some((character, rest))
}
