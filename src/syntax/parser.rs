//! The parser's state: its place among the tokens, its errors, and how it recovers from them.

use super::MAX_NESTING;
use super::ast::{Attribute, BinaryOp, Ident};
use super::lexer::{Kind, Token, tokenize};
use super::marks::{Mark, Role};
use crate::diagnostics::{Code, Diagnostic, FileId, Span};
use rustc_hash::FxHashSet;

/// After this many, the rest of the file is skipped.
const MAX_ERRORS: usize = 50;

/// The error is already among the parser's diagnostics.
pub struct Reported;

pub type Parsed<T> = Result<T, Reported>;

/// What the tokens around an expression mean for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    /// A line end may close it.
    Block,
    /// Inside `()` or `[]`, where line ends mean nothing.
    Group,
    /// Like a group, but `a::b` may be a slice.
    Subscript,
    /// Before a block, so that `name {` starts no struct.
    Condition,
}

pub struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    pub position: usize,
    pub context: Context,
    pub attributes: Vec<Attribute>,
    /// The names that follow `enum` anywhere in the file.
    pub enums: FxHashSet<&'a str>,
    /// `None` unless they are wanted.
    pub marks: Option<Vec<Mark>>,
    depth: usize,
    errors: usize,
    diagnostics: Vec<Diagnostic>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, start: usize, file: FileId) -> Parser<'a> {
        let mut diagnostics = Vec::new();
        let tokens = tokenize(text, start, file, &mut diagnostics);
        diagnostics.truncate(MAX_ERRORS);
        let errors = diagnostics.len();
        let word = |token: &Token| &text[token.span.start as usize..token.span.end as usize];
        let enums = tokens.windows(2).filter(|pair| word(&pair[0]) == "enum").map(|pair| word(&pair[1])).collect();
        Parser {
            enums,
            text,
            tokens,
            attributes: Vec::new(),
            position: 0,
            context: Context::Block,
            marks: None,
            depth: 0,
            errors,
            diagnostics,
        }
    }

    pub fn into_diagnostics(mut self) -> Vec<Diagnostic> {
        self.diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
        self.diagnostics
    }

    pub fn peek(&self, ahead: usize) -> Token {
        self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    pub fn previous(&self) -> Token {
        self.tokens[self.position.saturating_sub(1)]
    }

    pub fn kind(&self) -> Kind {
        self.peek(0).kind
    }

    pub fn span(&self) -> Span {
        self.peek(0).span
    }

    pub fn source(&self, span: Span) -> &'a str {
        &self.text[span.start as usize..span.end as usize]
    }

    /// The text of the next token.
    pub fn word(&self) -> &'a str {
        self.source(self.span())
    }

    /// From `start` to the end of the last token taken.
    pub fn since(&self, start: Span) -> Span {
        start.to(self.previous().span)
    }

    /// Notes what has been taken since `start`. Its end may be a `>` from the front of the next token.
    pub fn mark(&mut self, role: Role, start: Span) {
        let taken = self.previous().span.end as usize;
        let Some(marks) = &mut self.marks else { return };
        let least = marks.last().map_or(0, |last| last.bytes.end).max(start.end as usize);
        marks.push(Mark { role, bytes: start.start as usize..taken.max(least) });
    }

    pub fn marked<T>(&mut self, role: Role, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let start = self.span();
        parse(self).inspect(|_| self.mark(role, start))
    }

    pub fn advance(&mut self) -> Span {
        let span = self.span();
        self.position = (self.position + 1).min(self.tokens.len() - 1);
        span
    }

    pub fn at(&self, word: &str) -> bool {
        self.word() == word
    }

    pub fn eat(&mut self, word: &str) -> bool {
        let found = self.at(word);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, word: &str) -> Parsed<()> {
        if self.eat(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    /// Takes a `>`, also from the front of a longer token.
    pub fn close_angle(&mut self) -> Parsed<()> {
        let rest = match self.word() {
            ">=" => Kind::Equal,
            ">>" => Kind::Operator(BinaryOp::Gt),
            ">>=" => Kind::Operator(BinaryOp::Ge),
            _ => return self.expect(">"),
        };
        self.mark(Role::Angle, Span { end: self.span().start + 1, ..self.span() });
        let token = &mut self.tokens[self.position];
        token.kind = rest;
        token.span.start += 1;
        Ok(())
    }

    /// Whether a line end stands before the next token, in a place where that matters.
    pub fn at_line_break(&self) -> bool {
        self.peek(0).starts_line && !matches!(self.context, Context::Group | Context::Subscript)
    }

    pub fn ident(&mut self, what: &str) -> Parsed<Ident> {
        if self.kind() != Kind::Ident {
            return self.expected(what);
        }
        Ok(Ident { name: self.word().to_owned(), span: self.advance() })
    }

    /// Elements separated by commas, up to and with `close`.
    pub fn list<T>(&mut self, close: &str, mut element: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.inside(Context::Group, |parser| {
            let (open, mut elements) = (parser.previous().span, Vec::new());
            while !parser.eat(close) {
                elements.push(parser.marked(Role::Element, &mut element)?);
                let line_separates = close == "}" && parser.peek(0).starts_line;
                if !parser.eat(",") && !parser.at(close) && !line_separates {
                    return parser.expected(&format!("`,` or `{close}`"));
                }
            }
            if [">", "|"].contains(&close) {
                parser.mark(Role::Delimited, open);
            }
            Ok(elements)
        })
    }

    /// After a `(`: one element in parentheses, or else the elements of a tuple.
    pub fn tuple_or_one<T>(&mut self, element: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Result<Vec<T>, T>> {
        let (open, mut elements) = (self.previous().span, self.list(")", element)?);
        self.mark(Role::Tuple, open);
        let trailing_comma = self.tokens[self.position - 2].kind == Kind::Comma;
        Ok(if elements.len() == 1 && !trailing_comma { Err(elements.remove(0)) } else { Ok(elements) })
    }

    pub fn inside<T>(&mut self, context: Context, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let parsed = parse(self);
        self.context = outer;
        parsed
    }

    /// Parses one level further down, and forgets any further [`Parser::deepen`] afterwards.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = self.depth;
        let parsed = self.deepen().and_then(|()| parse(self));
        self.depth = outer;
        parsed
    }

    pub fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth <= MAX_NESTING {
            return Ok(());
        }
        let message = format!("this is nested more than {MAX_NESTING} levels deep");
        let reported =
            self.report(Diagnostic::error(Code::LIMIT, self.span(), message).help("name parts of it with `let`"));
        self.give_up();
        Err(reported)
    }

    fn give_up(&mut self) {
        self.errors = MAX_ERRORS;
        self.position = self.tokens.len() - 1;
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        self.diagnostics.push(warning);
    }

    pub fn report(&mut self, error: Diagnostic) -> Reported {
        if self.errors < MAX_ERRORS {
            self.errors += 1;
            self.diagnostics.push(error);
        } else {
            self.give_up();
        }
        Reported
    }

    pub fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let found = match self.kind() {
            Kind::Invalid => return Err(Reported),
            Kind::End if self.errors > 0 => return Err(Reported),
            Kind::End => "the end of the file".to_owned(),
            Kind::Text => "a string".to_owned(),
            _ => format!("`{}`", self.word()),
        };
        Err(self.report(Diagnostic::error(Code::SYNTAX, self.span(), format!("expected {what}, found {found}"))))
    }

    pub fn unsupported<T>(&mut self, feature: &str) -> Parsed<T> {
        Err(self.report(Diagnostic::error(Code::UNSUPPORTED, self.span(), format!("{feature} are not supported"))))
    }

    /// Skips the rest of the statement that began at token `start`, in which there is an error.
    pub fn recover(&mut self, start: usize) {
        let failed = self.position.max(start + 1);
        self.position = start;
        let (mut braces, mut groups) = (0usize, 0usize);
        loop {
            let past = self.position >= failed;
            let starts_statement = ["let", "fn", "pub", "return"].contains(&self.word());
            match self.kind() {
                Kind::End => return,
                Kind::CloseBrace if braces == 0 && self.position > start => return,
                Kind::OpenBrace if past => braces += 1,
                _ if past && braces == 0 && self.peek(0).starts_line && (groups == 0 || starts_statement) => return,
                Kind::Semicolon if braces == 0 && groups == 0 && self.position + 1 >= failed => {
                    self.advance();
                    return;
                }
                Kind::OpenBrace => braces += 1,
                Kind::CloseBrace => braces = braces.saturating_sub(1),
                Kind::OpenParen | Kind::OpenBracket => groups += 1,
                Kind::CloseParen | Kind::CloseBracket => groups = groups.saturating_sub(1),
                _ => {}
            }
            self.advance();
        }
    }
}
