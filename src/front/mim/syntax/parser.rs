//! Expressions.

use super::ast::{Expr, ExprKind, File, Group, Name, Pattern};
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

    /// The first mention of each plugin in an annex's name. A float mentions `math`.
    pub fn mentioned_plugins(&self) -> Vec<Name> {
        let mut plugins = indexmap::IndexMap::new();
        for &(token, span) in &self.tokens {
            let name = match token {
                Token::Annex => self.text[span.start as usize + 1..span.end as usize].split('.').next(),
                token => (token == Token::Real).then_some("math"),
            };
            name.into_iter().for_each(|name| _ = plugins.entry(name).or_insert(span));
        }
        plugins.into_iter().map(|(name, span)| Name { text: name.to_owned(), span }).collect()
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

    pub fn spanned(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<ExprKind>) -> Parsed<Expr> {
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
        while self.ahead(0) == Token::OpenBracket
            || (self.ahead(0) == Token::OpenBrace && !starts_declaration(self.ahead(1)))
            || (self.ahead(0) == Token::OpenParen && self.names_then_colon(1) > 0)
        {
            groups.push(self.group()?);
        }
        if groups.is_empty() || (self.ahead(0) != Token::Arrow && groups.len() == 1 && !groups[0].is_implicit) {
            let sigma = |group: Group| Expr { kind: ExprKind::Sigma(Box::new(group.pattern)), span: self.since(start) };
            let domain = self.injection(groups.pop().map(sigma))?;
            if self.ahead(0) != Token::Arrow {
                return Ok(domain);
            }
            groups.push(Group { pattern: Pattern::of_type(domain), is_implicit: false, filter: None });
        }
        self.expect(Token::Arrow, "`→`")?;
        let codomain = self.nested(Self::arrow)?;
        Ok(Expr { kind: ExprKind::Pi(groups, Box::new(codomain)), span: self.since(start) })
    }

    /// `first`, here and below, is an operand that has been read already.
    fn injection(&mut self, first: Option<Expr>) -> Parsed<Expr> {
        let value = if first.is_some() { self.union(first)? } else { self.application(|_| true)? };
        if !self.eat(Token::Inj) {
            return Ok(value);
        }
        let union = self.nested(|parser| parser.injection(None))?;
        Ok(Expr { span: self.since(value.span), kind: ExprKind::Inject(Box::new([value, union])) })
    }

    fn union(&mut self, first: Option<Expr>) -> Parsed<Expr> {
        let mut members = vec![first.map_or_else(|| self.extraction(), Ok)?];
        while self.eat(Token::Union) {
            members.push(self.extraction()?);
        }
        Ok(if members.len() == 1 {
            members.remove(0)
        } else {
            Expr { span: self.since(members[0].span), kind: ExprKind::Union(members) }
        })
    }

    /// It takes arguments for as long as `goes_on` says so.
    pub fn application(&mut self, goes_on: fn(&Self) -> bool) -> Parsed<Expr> {
        let callee = self.union(None)?;
        let mut arguments = Vec::new();
        while (self.ahead(0) == Token::At || starts_atom(self.ahead(0))) && goes_on(self) {
            let is_explicit = self.eat(Token::At);
            arguments.push((self.union(None)?, is_explicit));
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
            Token::OpenBrace => {
                self.advance();
                let block = self.expr()?;
                return self.expect(Token::CloseBrace, "`}`").map(|()| block.kind);
            }
            _ if !starts_atom(token) => return self.unexpected("an expression"),
            _ => {}
        }
        let text = self.advance();
        Ok(match token {
            Token::Star => ExprKind::Star,
            Token::Nat => ExprKind::Nat,
            Token::Universe => ExprKind::Universe,
            Token::Type => ExprKind::Type(Box::new(self.extraction()?)),
            Token::RuleType => ExprKind::RuleType(Box::new(self.extraction()?)),
            Token::Bottom => ExprKind::Bottom(self.annotation()?),
            Token::Top => ExprKind::Top(self.annotation()?),
            Token::Name if text == "top" && self.ahead(0) == Token::Colon => ExprKind::Top(self.annotation()?),
            Token::Idx => {
                ExprKind::Idx(starts_atom(self.ahead(0)).then(|| self.extraction()).transpose()?.map(Box::new))
            }
            Token::Integer | Token::Real | Token::Text | Token::Character => self.literal(token, text, span)?,
            Token::Match => self.arms_of_match()?,
            Token::OpenSingleton => {
                let value = Box::new(self.expr()?);
                self.expect(Token::CloseSingleton, "`⦄`").map(|()| ExprKind::Singleton(value))?
            }
            Token::OpenParen => ExprKind::Tuple(self.list(Token::CloseParen, "`)`", Self::expr)?),
            Token::OpenArray | Token::OpenPack => self.repeat(token == Token::OpenPack)?,
            Token::Cn | Token::Fn => {
                let domain = Box::new(Pattern::of_type(self.application(|_| true)?));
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

    fn arms_of_match(&mut self) -> Parsed<ExprKind> {
        let (value, mut arms) = (Box::new(self.expr()?), Vec::new());
        self.expect(Token::With, "`with`")?;
        while self.eat(Token::Bar) || arms.is_empty() {
            let pattern = self.binding()?;
            self.expect(Token::FatArrow, "`=>`")?;
            arms.push((pattern, self.expr()?));
        }
        Ok(ExprKind::Match(value, arms))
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

    pub fn annotation(&mut self) -> Parsed<Option<Box<Expr>>> {
        self.eat(Token::Colon).then(|| self.spanned(Self::atom).map(Box::new)).transpose()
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

pub fn starts_declaration(token: Token) -> bool {
    use Token::*;
    matches!(token, Let | Axm | Lam | Con | Fun | Rec | CCon | CFun | Rule | Norm)
}

fn starts_atom(token: Token) -> bool {
    use Token::*;
    matches!(token, Name | Annex | Integer | Real | Text | Character | Star | Nat | Bottom | Idx | Cn | Fn | Ins)
        || matches!(token, OpenParen | OpenBracket | OpenArray | OpenPack | Lambda | LowerCn | LowerFn)
        || matches!(token, Top | Universe | Type | RuleType | OpenSingleton | Match)
}
