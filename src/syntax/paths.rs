//! The expressions that start with a name: paths, struct literals, and the words that are keywords only in places.

use super::ast::{Expr, ExprKind, Ident};
use super::lexer::Kind;
use super::marks::Role;
use super::parser::{Context, Parsed, Parser};
use crate::diagnostics::Diagnostic;

const DEVICE: [Kind; 3] = [Kind::OpenParen, Kind::Ident, Kind::CloseParen];

/// The steps of a path as one name.
pub fn joined(steps: &[Ident]) -> Ident {
    let name = steps.iter().map(|step| &*step.name).collect::<Vec<_>>().join(".");
    Ident { name, span: steps[0].span.to(steps[steps.len() - 1].span) }
}

pub fn path_expr(mut steps: Vec<Ident>) -> Expr {
    let first = steps.remove(0);
    let step =
        |base: Expr, step: Ident| Expr { span: base.span.to(step.span), kind: ExprKind::Field(Box::new(base), step) };
    steps.into_iter().fold(Expr { kind: ExprKind::Name(first.name), span: first.span }, step)
}

impl Parser<'_> {
    pub fn named(&mut self) -> Parsed<ExprKind> {
        match self.word() {
            "match" if self.at_match() => return self.match_expr(),
            word @ ("region" | "unsafe") if self.opens_braces(1) => {
                return self.unsupported(&format!("`{word}` blocks"));
            }
            "parallel" if self.source(self.peek(1).span) == "for" && !self.peek(1).starts_line => {
                let keyword = self.advance();
                self.mark(Role::Keyword, keyword);
                return self.keyword_expr();
            }
            "on" if [1, 2, 3].map(|ahead| self.peek(ahead).kind) == DEVICE && self.opens_braces(4) => {
                return self.placed_block();
            }
            "loop" if self.opens_braces(1) => {
                let forever = Expr { kind: ExprKind::Bool(true), span: self.advance() };
                return Ok(ExprKind::While(Box::new(forever), self.block()?));
            }
            _ => {}
        }
        let mut steps = vec![self.ident("a name")?];
        // An import's name, before a type of it.
        if self.at(".") && self.peek(1).kind == Kind::Ident && (self.opens_braces(2) || self.is_path_separator(2)) {
            self.advance();
            steps.push(self.ident("a name")?);
        }
        while self.is_path_separator(0) && self.eat_path_separator() {
            self.deepen()?;
            steps.push(self.ident("a name")?);
        }
        if self.opens_braces(0) {
            return self.struct_literal(joined(&steps));
        }
        Ok(path_expr(steps).kind)
    }

    /// `on(device) { ... }`.
    fn placed_block(&mut self) -> Parsed<ExprKind> {
        let device = self.peek(2).span;
        if !self.source(device).starts_with("cpu") {
            self.warn(Diagnostic::warning(device, "this block runs on the CPU, as all code does"));
        }
        self.position += 1 + DEVICE.len();
        self.block().map(ExprKind::Block)
    }

    /// Whether a token is a `{` that belongs to the name before it.
    fn opens_braces(&self, ahead: usize) -> bool {
        let token = self.peek(ahead);
        token.kind == Kind::OpenBrace && !token.starts_line && self.context != Context::Condition
    }

    /// Whether a token starts the `::` of a path. In a subscript, `a::step` is a slice unless it cannot be one.
    fn is_path_separator(&self, ahead: usize) -> bool {
        if [0, 1, 2].map(|step| self.peek(ahead + step).kind) != [Kind::Colon, Kind::Colon, Kind::Ident] {
            return false;
        }
        let before = self.source(if ahead == 0 { self.previous() } else { self.peek(ahead - 1) }.span);
        let looks_like_type = before.starts_with(char::is_uppercase) && before.contains(char::is_lowercase);
        let after = self.source(self.peek(ahead + 3).span);
        self.context != Context::Subscript
            || ["(", ":"].contains(&after)
            || self.enums.contains(before)
            || (looks_like_type && after == "as")
    }

    fn struct_literal(&mut self, name: Ident) -> Parsed<ExprKind> {
        self.advance();
        let mut base = None;
        let fields = self.list("}", |parser| {
            if base.is_some() {
                return parser.expected("`}`");
            }
            if parser.eat("..") {
                base = Some(Box::new(parser.expr()?));
                return Ok(None);
            }
            let field = parser.ident("the name of a field")?;
            let shorthand = Expr { kind: ExprKind::Name(field.name.clone()), span: field.span };
            Ok(Some((field, if parser.eat(":") { parser.expr()? } else { shorthand })))
        })?;
        Ok(ExprKind::Struct { name, fields: fields.into_iter().flatten().collect(), base })
    }
}
