//! Declarations and patterns.

use super::ast::{
    Axiom, Declaration, Expr, ExprKind, File, Function, Group, Name, Number, Pattern, RecursiveType, Rule, Style,
};
use super::lexer::Token;
use super::parser::{Parsed, Parser, starts_declaration};
use crate::diagnostics::{Code, Diagnostic};
use std::rc::Rc;

impl Parser<'_> {
    pub fn file(mut self) -> Parsed<File> {
        let mut dependencies = Vec::new();
        while let keyword @ (Token::Plugin | Token::Import) = self.ahead(0) {
            self.advance();
            let Name { text, span } = self.name()?;
            let text = text.strip_suffix(".mim").unwrap_or(&text).to_owned();
            dependencies.push((Name { text, span }, keyword == Token::Plugin));
            self.expect(Token::Semicolon, "`;`")?;
        }
        let declarations = self.declarations()?;
        self.expect(Token::EndOfFile, "a declaration")?;
        Ok(File { dependencies, mentioned: self.mentioned_plugins(), declarations })
    }

    pub fn declarations(&mut self) -> Parsed<Vec<Declaration>> {
        let mut declarations = Vec::new();
        loop {
            match self.ahead(0) {
                Token::Semicolon => _ = self.advance(),
                token if starts_declaration(token) => declarations.push(self.nested(Self::declaration)?),
                _ => return Ok(declarations),
            }
        }
    }

    fn declaration(&mut self) -> Parsed<Declaration> {
        if self.eat(Token::Let) {
            let pattern = self.binding()?;
            self.expect(Token::Equals, "`=`")?;
            return Ok(Declaration::Let(pattern, self.expr()?));
        }
        if self.eat(Token::Axm) {
            return self.axiom().map(Declaration::Axiom);
        }
        match self.ahead(0) {
            Token::CCon | Token::CFun => return self.c_function(),
            Token::Rule | Token::Norm => return self.rule(),
            _ => {}
        }
        let (mut types, mut functions) = (Vec::new(), Vec::new());
        loop {
            if self.eat(Token::Rec) || matches!(self.ahead(0), Token::Name | Token::Annex) {
                let (name, sort) = (self.name()?, self.eat(Token::Colon).then(|| self.arrow()).transpose()?);
                self.expect(Token::Equals, "`=`")?;
                match self.expr()? {
                    Expr { kind: ExprKind::Lambda(function), .. } => functions.push(Function { name, ..*function }),
                    body => types.push(RecursiveType { name, sort, body }),
                }
            } else {
                functions.push(self.function()?);
            }
            if (self.ahead(0), self.ahead(1)) == (Token::Semicolon, Token::And) {
                self.advance();
            }
            if !self.eat(Token::And) {
                return Ok(Declaration::Recursive(types, functions));
            }
        }
    }

    /// `ccon name A` is a `Cn A`, and `cfun name A: R` a `Fn A → R`. Without `: R` it returns `[]`.
    fn c_function(&mut self) -> Parsed<Declaration> {
        let returns = self.advance() == "cfun";
        let (name, domain) = (self.name()?, Box::new(self.c_parameters()?));
        let result = match (returns, returns && self.eat(Token::Colon)) {
            (true, false) => Some(Expr {
                span: domain.span,
                kind: ExprKind::Sigma(Box::new(Pattern {
                    name: None,
                    parts: Some(Vec::new()),
                    ty: None,
                    span: domain.span,
                })),
            }),
            (_, is_stated) => is_stated.then(|| self.arrow()).transpose()?,
        };
        let ty = Expr { span: self.since(domain.span), kind: ExprKind::Continuation(domain, result.map(Box::new)) };
        Ok(Declaration::C(name, ty))
    }

    fn c_parameters(&mut self) -> Parsed<Pattern> {
        if self.ahead(0) == Token::OpenParen && self.starts_group() {
            return Ok(self.group()?.pattern);
        }
        self.extraction().map(Pattern::of_type)
    }

    fn rule(&mut self) -> Parsed<Declaration> {
        let normalizes = self.advance() == "norm";
        let (name, variables) = (self.name()?, self.group()?.pattern);
        self.expect(Token::Colon, "`:`")?;
        let (from, guard) = (self.expr()?, self.eat(Token::When).then(|| self.expr()).transpose()?);
        self.expect(Token::FatArrow, "`=>`")?;
        Ok(Declaration::Rule(Box::new(Rule { name, normalizes, variables, from, guard, to: self.expr()? })))
    }

    /// `%plugin.tag(sub = alias, ...): type, normalizer, curry`. Normalizers are found by the annex, so that name is ignored.
    fn axiom(&mut self) -> Parsed<Axiom> {
        if self.ahead(0) != Token::Annex {
            return self.unexpected("an annex such as `%plugin.tag`");
        }
        let name = self.name()?;
        let sub = |parser: &mut Self| {
            let mut names = vec![parser.name()?];
            while parser.eat(Token::Equals) {
                names.push(parser.name()?);
            }
            Ok(names)
        };
        let subs = if self.eat(Token::OpenParen) { self.list(Token::CloseParen, "`)`", sub)? } else { Vec::new() };
        self.expect(Token::Colon, "`:`")?;
        let (ty, mut curry) = (self.expr()?, None);
        while self.eat(Token::Comma) {
            let option = self.extraction()?;
            match option.kind {
                ExprKind::Literal(Number::Integer { value, .. }, None) => curry = curry.or(Some(value)),
                ExprKind::Name(_) => {}
                _ => {
                    return Err(Diagnostic::error(
                        Code::SYNTAX,
                        option.span,
                        "expected a normalizer's name or a number of arguments",
                    ));
                }
            }
        }
        Ok(Axiom { name, subs, ty, curry })
    }

    fn function(&mut self) -> Parsed<Function> {
        let style = self.style()?;
        let is_extern = self.eat(Token::Extern);
        let name = self.name()?;
        self.function_after_name(style, is_extern, name)
    }

    pub fn lambda(&mut self) -> Parsed<Function> {
        let name = Name { text: "_".to_owned(), span: self.span() };
        let style = self.style()?;
        self.function_after_name(style, false, name)
    }

    fn style(&mut self) -> Parsed<Style> {
        let style = match self.ahead(0) {
            Token::Lam | Token::Lambda => Style::Direct,
            Token::Con | Token::LowerCn => Style::Continuation,
            Token::Fun | Token::LowerFn => Style::Returning,
            _ => return self.unexpected("`lam`, `con` or `fun`"),
        };
        self.advance();
        Ok(style)
    }

    fn function_after_name(&mut self, style: Style, is_extern: bool, name: Name) -> Parsed<Function> {
        let mut groups = Vec::new();
        while groups.is_empty()
            || self.ahead(0) == Token::Name
            || self.ahead(0) == Token::OpenParen
            || self.starts_group()
        {
            let group = match self.ahead(0) {
                Token::Name => Group { pattern: self.binding()?, is_implicit: false, filter: None },
                _ => self.group()?,
            };
            let filter = self.eat(Token::At).then(|| self.application(|parser| !parser.starts_group())).transpose()?;
            groups.push(Group { filter, ..group });
        }
        let result = (style != Style::Continuation && self.eat(Token::Colon)).then(|| self.arrow()).transpose()?;
        if style == Style::Continuation && self.eat(Token::Colon) {
            self.expect(Token::Bottom, "`⊥`, since a `con` never returns")?;
        }
        self.expect(Token::Equals, "`=`")?;
        Ok(Function { style, is_extern, name, groups, result, body: self.expr()? })
    }

    /// Whether parameters follow, and not an argument of the filter.
    fn starts_group(&self) -> bool {
        let open = (0..).take_while(|&ahead| self.ahead(ahead) == Token::OpenParen).count();
        matches!(self.ahead(open), Token::OpenBracket | Token::OpenBrace)
            || (open > 0 && self.ahead(open) == Token::CloseParen)
            || self.names_then_colon(open) > 0
    }

    /// How many names there are from `skipped` tokens ahead, if a colon follows them.
    pub fn names_then_colon(&self, skipped: usize) -> usize {
        let count = (skipped..).take_while(|&ahead| self.ahead(ahead) == Token::Name).count();
        if self.ahead(skipped + count) == Token::Colon { count } else { 0 }
    }

    /// What `let` binds: a name or a tuple of patterns, with or without a type.
    pub fn binding(&mut self) -> Parsed<Pattern> {
        let start = self.span();
        let mut pattern = match self.ahead(0) {
            Token::OpenParen | Token::OpenBracket => self.group()?.pattern,
            _ => Pattern { name: Some(self.name()?), parts: None, ty: None, span: start },
        };
        if self.eat(Token::Colon) {
            pattern.ty = Some(self.type_of_pattern()?.into());
        }
        self.alias(pattern)
    }

    /// Declarations in front of the type are seen by the parameters that follow, too.
    fn type_of_pattern(&mut self) -> Parsed<Expr> {
        if starts_declaration(self.ahead(0)) { self.expr() } else { self.arrow() }
    }

    fn alias(&mut self, pattern: Pattern) -> Parsed<Pattern> {
        Ok(match self.eat(Token::As).then(|| self.name()).transpose()? {
            None => pattern,
            name => Pattern { name, span: self.since(pattern.span), parts: Some(vec![pattern]), ty: None },
        })
    }

    /// In parentheses a bare word is a name. In brackets and braces it is a type.
    pub fn group(&mut self) -> Parsed<Group> {
        let (start, open) = (self.span(), self.ahead(0));
        let (close, what) = match open {
            Token::OpenParen => (Token::CloseParen, "`)`"),
            Token::OpenBracket => (Token::CloseBracket, "`]`"),
            Token::OpenBrace => (Token::CloseBrace, "`}`"),
            _ => return self.unexpected("parameters in `( )`, `[ ]` or `{ }`"),
        };
        self.advance();
        let items = self.nested(|parser| parser.list(close, what, |parser| parser.items(open == Token::OpenParen)))?;
        let name = self.eat(Token::As).then(|| self.name()).transpose()?;
        let pattern =
            Pattern { name, parts: Some(items.into_iter().flatten().collect()), ty: None, span: self.since(start) };
        Ok(Group { pattern, is_implicit: open == Token::OpenBrace, filter: None })
    }

    fn items(&mut self, is_in_parentheses: bool) -> Parsed<Vec<Pattern>> {
        let names = (0..self.names_then_colon(0)).map(|_| self.name()).collect::<Parsed<Vec<_>>>()?;
        if names.is_empty() {
            return Ok(vec![if is_in_parentheses { self.binding()? } else { Pattern::of_type(self.arrow()?) }]);
        }
        self.advance();
        let ty = Rc::new(self.type_of_pattern()?);
        names
            .into_iter()
            .map(|name| self.alias(Pattern { span: name.span, name: Some(name), parts: None, ty: Some(ty.clone()) }))
            .collect()
    }
}
