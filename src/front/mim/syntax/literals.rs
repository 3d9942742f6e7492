//! Numbers, characters and strings.

use super::ast::{Expr, ExprKind, Number};
use super::lexer::Token;
use super::parser::{Parsed, Parser};
use crate::diagnostics::{Code, Diagnostic, Span};

impl Parser<'_> {
    pub fn literal(&mut self, token: Token, text: &str, span: Span) -> Parsed<ExprKind> {
        match token {
            Token::Integer => self.integer(text, span),
            Token::Real => Ok(ExprKind::Literal(Number::Real(decimal(text, span)?), self.annotation()?)),
            _ => {
                let number = |byte: u8| Number::Integer { value: byte.into(), is_negative: false };
                let bytes = unescape(&text[1..text.len() - 1], span)?.into_iter();
                let element = |byte| Expr { kind: ExprKind::Index(number(byte), 256), span };
                match (bytes.as_slice(), token) {
                    (&[byte], Token::Character) if self.ahead(0) == Token::Colon => {
                        Ok(ExprKind::Literal(number(byte), self.annotation()?))
                    }
                    _ => Ok(ExprKind::Tuple(bytes.map(element).collect())),
                }
            }
        }
    }

    fn integer(&mut self, text: &str, span: Span) -> Parsed<ExprKind> {
        let invalid = |why: &str| Diagnostic::error(Code::INVALID_NUMBER, span, format!("`{text:.40}` {why}"));
        let unsigned = text.trim_start_matches(['+', '-']);
        let (digits, suffix) =
            unsigned.split_at(unsigned.find(|c| matches!(c, '_' | 'i' | 'I' | '₀'..='₉')).unwrap_or(unsigned.len()));
        let (radix, digits) = match digits.get(..2).map(str::to_ascii_lowercase).as_deref() {
            Some("0x") => (16, &digits[2..]),
            Some("0b") => (2, &digits[2..]),
            Some("0o") => (8, &digits[2..]),
            _ => (10, digits),
        };
        let value = u64::from_str_radix(digits, radix).map_err(|_| invalid("does not fit 64 bits"))?;
        let number = Number::Integer { value, is_negative: text.starts_with('-') };
        let plain = |c: char| {
            if c >= '₀' { char::from_digit(c as u32 - '₀' as u32, 10) } else { c.is_ascii_digit().then_some(c) }
        };
        let Ok(size) = suffix.chars().filter_map(plain).collect::<String>().parse::<u64>() else {
            return if suffix.is_empty() {
                Ok(ExprKind::Literal(number, self.annotation()?))
            } else {
                Err(invalid("has too large a size"))
            };
        };
        match (suffix.starts_with(['i', 'I']), size) {
            (false, _) => Ok(ExprKind::Index(number, size)),
            (true, 1..=64) => Ok(ExprKind::Index(number, (1u128 << size) as u64)),
            _ => Err(invalid("must have from 1 to 64 bits")),
        }
    }
}

/// A hexadecimal float is written out in full, so that it too is rounded only once.
fn decimal(text: &str, span: Span) -> Parsed<String> {
    let Some((digits, exponent)) = text.split_once(['p', 'P']) else { return Ok(text.to_owned()) };
    let digits = &digits.trim_start_matches(['+', '-'])[2..];
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let exact = |mantissa: &u64| *mantissa == 0 || mantissa.leading_zeros() + mantissa.trailing_zeros() >= 11;
    let mantissa = u64::from_str_radix(&format!("0{whole}{fraction}"), 16).ok().filter(exact);
    let Some((mantissa, exponent)) = mantissa.zip(exponent.parse::<i16>().ok()) else {
        return Err(Diagnostic::error(Code::INVALID_NUMBER, span, format!("`{text:.40}` does not fit an `F64`")));
    };
    let exponent = i64::from(exponent) - 4 * fraction.len() as i64;
    let factor = if exponent < 0 { 0.5 } else { 2.0 };
    let value = (0..exponent.abs()).fold(mantissa as f64, |value, _| value * factor);
    Ok(format!("{}{value:.800e}", if text.starts_with('-') { "-" } else { "" }))
}

fn unescape(text: &str, span: Span) -> Parsed<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::new(), text.bytes());
    while let Some(byte) = rest.next() {
        bytes.push(match (byte == b'\\').then(|| rest.next()).flatten() {
            None => byte,
            Some(b'n') => b'\n',
            Some(b't') => b'\t',
            Some(b'r') => b'\r',
            Some(b'0') => 0,
            Some(b'a') => 7,
            Some(b'b') => 8,
            Some(b'v') => 11,
            Some(b'f') => 12,
            Some(same @ (b'\\' | b'"' | b'\'')) => same,
            Some(_) => {
                return Err(Diagnostic::error(
                    Code::INVALID_ESCAPE,
                    span,
                    "the escapes are \\n \\t \\r \\0 \\a \\b \\f \\v \\\\ \\\" and \\'",
                ));
            }
        });
    }
    Ok(bytes)
}
