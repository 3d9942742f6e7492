//! Declarations and patterns.

use super::ast::{Axiom, Declaration, ExprKind, File, Function, Group, Name, Number, Pattern, Style};
use super::lexer::Token;
use super::parser::{Parsed, Parser};
use crate::diagnostics::{Code, Diagnostic};
use std::rc::Rc;

impl Parser<'_> {
    pub fn file(mut self) -> Parsed<File> {
        let mut dependencies = Vec::new();
        while let keyword @ (Token::Plugin | Token::Import) = self.ahead(0) {
            self.advance();
            dependencies.push((self.name()?, keyword == Token::Plugin));
            self.expect(Token::Semicolon, "`;`")?;
        }
        let declarations = self.declarations()?;
        self.expect(Token::EndOfFile, "a declaration")?;
        Ok(File { dependencies, declarations })
    }

    pub fn declarations(&mut self) -> Parsed<Vec<Declaration>> {
        let mut declarations = Vec::new();
        loop {
            match self.ahead(0) {
                Token::Semicolon => _ = self.advance(),
                Token::Let | Token::Axm | Token::Lam | Token::Con | Token::Fun => {
                    declarations.push(self.nested(Self::declaration)?)
                }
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
        let mut functions = vec![self.function()?];
        while self.ahead(0) == Token::And || (self.ahead(0), self.ahead(1)) == (Token::Semicolon, Token::And) {
            self.eat(Token::Semicolon);
            self.advance();
            functions.push(self.function()?);
        }
        Ok(Declaration::Functions(functions))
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
        while groups.is_empty() || matches!(self.ahead(0), Token::OpenParen | Token::OpenBracket | Token::OpenBrace) {
            let group = self.group()?;
            groups.push(Group { filter: self.eat(Token::At).then(|| self.extraction()).transpose()?, ..group });
        }
        let result = (style != Style::Continuation && self.eat(Token::Colon)).then(|| self.arrow()).transpose()?;
        self.expect(Token::Equals, "`=`")?;
        Ok(Function { style, is_extern, name, groups, result, body: self.expr()? })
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
            pattern.ty = Some(self.arrow()?.into());
        }
        Ok(pattern)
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
        let ty = Rc::new(self.arrow()?);
        Ok(names
            .into_iter()
            .map(|name| Pattern { span: name.span, name: Some(name), parts: None, ty: Some(ty.clone()) })
            .collect())
    }
}
