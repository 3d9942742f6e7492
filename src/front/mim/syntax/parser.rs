//! Expressions.

use super::ast::{Expr, ExprKind, File, Group, Name, Number, Pattern};
use super::lexer::{Token, tokens};
use crate::diagnostics::{Code, Diagnostic, FileId, Sources, Span};

/// Continuations may each stand inside the one before, so this is far above what people write.
const MAX_NESTING: usize = 50_000;

pub type Parsed<T> = Result<T, Diagnostic>;

pub struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token, Span)>,
    position: usize,
    depth: usize,
}

pub fn parse(sources: &Sources, file: FileId) -> Parsed<File> {
    let text = sources.file(file).map_or("", |file| &file.text);
    Parser { text, tokens: tokens(text, file)?, position: 0, depth: 0 }.file()
}

impl<'a> Parser<'a> {
    pub fn ahead(&self, count: usize) -> Token {
        self.tokens.get(self.position + count).map_or(Token::EndOfFile, |&(token, _)| token)
    }

    pub fn span(&self) -> Span {
        self.tokens[self.position].1
    }

    pub fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.position.saturating_sub(1)].1)
    }

    /// Moves on, and gives the text that it passed.
    pub fn advance(&mut self) -> &'a str {
        let span = self.span();
        self.position = (self.position + 1).min(self.tokens.len() - 1);
        &self.text[span.start as usize..span.end as usize]
    }

    pub fn eat(&mut self, token: Token) -> bool {
        let is_there = self.ahead(0) == token;
        if is_there {
            self.advance();
        }
        is_there
    }

    pub fn expect(&mut self, token: Token, what: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.unexpected(what) }
    }

    pub fn unexpected<T>(&mut self, what: &str) -> Parsed<T> {
        let (span, text) = (self.span(), self.advance());
        let found = if text.is_empty() { "the end of the file".to_owned() } else { format!("`{text:.40}`") };
        Err(Diagnostic::error(Code::SYNTAX, span, format!("expected {what}, found {found}")))
    }

    pub fn name(&mut self) -> Parsed<Name> {
        match self.ahead(0) {
            Token::Name | Token::Annex => Ok(Name { span: self.span(), text: self.advance().to_owned() }),
            _ => self.unexpected("a name"),
        }
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(Diagnostic::error(
                Code::LIMIT,
                self.span(),
                format!("this is nested more than {MAX_NESTING} deep"),
            ));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Items with commas between them, up to and including `close`.
    pub fn list<T>(
        &mut self,
        close: Token,
        what: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if self.ahead(0) != close {
                self.expect(Token::Comma, &format!("`,` or {what}"))?;
            }
        }
        Ok(items)
    }

    fn spanned(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<ExprKind>) -> Parsed<Expr> {
        let start = self.span();
        let kind = self.nested(parse)?;
        Ok(Expr { kind, span: self.since(start) })
    }

    pub fn expr(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let declarations = self.declarations()?;
        let mut expr = if self.eat(Token::Ret) { self.spanned(Self::ret)? } else { self.arrow()? };
        if self.eat(Token::Where) {
            let mut declarations = self.declarations()?;
            self.expect(Token::End, "a declaration or `end`")?;
            declarations.reverse();
            expr = Expr { span: expr.span, kind: ExprKind::Block(declarations, Box::new(expr)) };
        }
        Ok(if declarations.is_empty() {
            expr
        } else {
            Expr { span: self.since(start), kind: ExprKind::Block(declarations, Box::new(expr)) }
        })
    }

    fn ret(&mut self) -> Parsed<ExprKind> {
        let pattern = self.binding()?;
        self.expect(Token::Equals, "`=`")?;
        let callee = self.arrow()?;
        self.expect(Token::Dollar, "`$`")?;
        let argument = self.arrow()?;
        self.expect(Token::Semicolon, "`;`")?;
        Ok(ExprKind::Ret(Box::new(pattern), Box::new([callee, argument, self.expr()?])))
    }

    pub fn arrow(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let mut groups = Vec::new();
        while matches!(self.ahead(0), Token::OpenBrace | Token::OpenBracket)
            || (self.ahead(0) == Token::OpenParen && self.names_then_colon(1) > 0)
        {
            groups.push(self.group()?);
        }
        if groups.is_empty() {
            let domain = self.application()?;
            if self.ahead(0) != Token::Arrow {
                return Ok(domain);
            }
            groups.push(Group { pattern: Pattern::of_type(domain), is_implicit: false, filter: None });
        } else if self.ahead(0) != Token::Arrow && groups.len() == 1 && !groups[0].is_implicit {
            return Ok(Expr { kind: ExprKind::Sigma(Box::new(groups.remove(0).pattern)), span: self.since(start) });
        }
        self.expect(Token::Arrow, "`→`")?;
        let codomain = self.nested(Self::arrow)?;
        Ok(Expr { kind: ExprKind::Pi(groups, Box::new(codomain)), span: self.since(start) })
    }

    fn application(&mut self) -> Parsed<Expr> {
        let callee = self.extraction()?;
        let mut arguments = Vec::new();
        while self.ahead(0) == Token::At || starts_atom(self.ahead(0)) {
            let is_explicit = self.eat(Token::At);
            arguments.push((self.extraction()?, is_explicit));
        }
        Ok(if arguments.is_empty() {
            callee
        } else {
            Expr { span: self.since(callee.span), kind: ExprKind::Apply(Box::new(callee), arguments) }
        })
    }

    pub fn extraction(&mut self) -> Parsed<Expr> {
        let tuple = self.spanned(Self::atom)?;
        let mut indices = Vec::new();
        while self.eat(Token::Hash) {
            indices.push(self.spanned(Self::atom)?);
        }
        Ok(if indices.is_empty() {
            tuple
        } else {
            Expr { span: self.since(tuple.span), kind: ExprKind::Extract(Box::new(tuple), indices) }
        })
    }

    fn atom(&mut self) -> Parsed<ExprKind> {
        let (token, span) = (self.ahead(0), self.span());
        match token {
            Token::OpenBracket => return Ok(ExprKind::Sigma(Box::new(self.group()?.pattern))),
            Token::Lambda | Token::LowerCn | Token::LowerFn => return Ok(ExprKind::Lambda(Box::new(self.lambda()?))),
            _ if !starts_atom(token) => return self.unexpected("an expression"),
            _ => {}
        }
        let text = self.advance();
        Ok(match token {
            Token::Star => ExprKind::Star,
            Token::Nat => ExprKind::Nat,
            Token::Bottom => ExprKind::Bottom,
            Token::Idx => ExprKind::Idx(Box::new(self.extraction()?)),
            Token::Integer => self.integer(text, span)?,
            Token::Real => ExprKind::Literal(Number::Real(text.to_owned()), self.annotation()?),
            Token::Text | Token::Character => {
                let bytes = unescape(&text[1..text.len() - 1], span)?.into_iter();
                ExprKind::Tuple(
                    bytes.map(|byte| Expr { kind: index_literal(natural(byte.into()), 256, span), span }).collect(),
                )
            }
            Token::OpenParen => ExprKind::Tuple(self.list(Token::CloseParen, "`)`", Self::expr)?),
            Token::OpenArray | Token::OpenPack => self.repeat(token == Token::OpenPack)?,
            Token::Cn | Token::Fn => {
                let domain = Box::new(Pattern::of_type(self.application()?));
                let has_result = token == Token::Fn && self.expect(Token::Arrow, "`→`").map(|()| true)?;
                ExprKind::Continuation(domain, has_result.then(|| self.arrow().map(Box::new)).transpose()?)
            }
            Token::Ins => {
                self.expect(Token::OpenParen, "`(`")?;
                let operands = self.list(Token::CloseParen, "`)`", Self::expr)?.try_into();
                ExprKind::Insert(operands.map_err(|_| {
                    Diagnostic::error(
                        Code::ARGUMENT_COUNT,
                        self.since(span),
                        "`ins` takes a tuple, an index and a value",
                    )
                })?)
            }
            _ => ExprKind::Name(text.to_owned()),
        })
    }

    fn repeat(&mut self, is_pack: bool) -> Parsed<ExprKind> {
        let extents = self.list(Token::Semicolon, "`;`", |parser| {
            let index = (parser.names_then_colon(0) == 1).then(|| parser.name()).transpose()?;
            parser.position += usize::from(index.is_some());
            Ok((index, parser.expr()?))
        })?;
        let body = Box::new(self.expr()?);
        // `>>` may close two packs.
        if is_pack && self.ahead(0) == Token::CloseArray && self.text[self.span().start as usize..].starts_with('>') {
            let span = self.span();
            self.tokens[self.position] = (Token::ClosePack, Span { start: span.start + 1, ..span });
        } else if is_pack {
            self.expect(Token::ClosePack, "`›`")?;
        } else {
            self.expect(Token::CloseArray, "`»`")?;
        }
        Ok(ExprKind::Repeat { is_pack, extents, body })
    }

    fn annotation(&mut self) -> Parsed<Option<Box<Expr>>> {
        self.eat(Token::Colon).then(|| self.spanned(Self::atom).map(Box::new)).transpose()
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
            (false, _) => Ok(index_literal(number, size, span)),
            (true, 1..=64) => Ok(index_literal(number, (1u128 << size) as u64, span)),
            _ => Err(invalid("must have from 1 to 64 bits")),
        }
    }
}

impl Pattern {
    pub fn of_type(ty: Expr) -> Pattern {
        match ty.kind {
            ExprKind::Sigma(pattern) => *pattern,
            _ => Pattern { name: None, parts: None, span: ty.span, ty: Some(ty.into()) },
        }
    }
}

fn natural(value: u64) -> Number {
    Number::Integer { value, is_negative: false }
}

fn index_literal(number: Number, size: u64, span: Span) -> ExprKind {
    let size = Box::new(Expr { kind: ExprKind::Literal(natural(size), None), span });
    ExprKind::Literal(number, Some(Box::new(Expr { kind: ExprKind::Idx(size), span })))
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
            Some(same @ (b'\\' | b'"' | b'\'')) => same,
            Some(_) => {
                return Err(Diagnostic::error(
                    Code::INVALID_ESCAPE,
                    span,
                    "the escapes are \\n \\t \\r \\0 \\\\ \\\" and \\'",
                ));
            }
        });
    }
    Ok(bytes)
}

fn starts_atom(token: Token) -> bool {
    use Token::*;
    matches!(token, Name | Annex | Integer | Real | Text | Character | Star | Nat | Bottom | Idx | Cn | Fn | Ins)
        || matches!(token, OpenParen | OpenBracket | OpenArray | OpenPack | Lambda | LowerCn | LowerFn)
}
