//! Blocks and statements.

use super::ast::{Block, Statement};
use super::lexer::Kind;
use super::marks::Role;
use super::parser::{Context, Parsed, Parser};
use crate::diagnostics::{Code, Diagnostic, Span};

impl Parser<'_> {
    pub fn block(&mut self) -> Parsed<Block> {
        let start = self.span();
        self.expect("{")?;
        let block = self.inside(Context::Block, |parser| parser.statements(Kind::CloseBrace));
        self.expect("}")?;
        Ok(Block { span: self.since(start), ..block })
    }

    /// Up to `close`, which is left.
    pub fn statements(&mut self, close: Kind) -> Block {
        let start = self.span();
        let mut statements = Vec::new();
        let mut tail = None;
        while self.kind() != close && self.kind() != Kind::End {
            if self.eat(";") {
                continue;
            }
            let (position, minus) = (self.position, self.at("-").then(|| self.span()));
            let first = self.span();
            match self.statement() {
                Ok(Some(Statement::Expr(value))) if self.kind() == close => tail = Some(Box::new(value)),
                Ok(statement) => {
                    if let Some(minus) = minus {
                        self.dropped_negation(minus);
                    }
                    statements.extend(statement);
                }
                Err(_) => self.recover(position),
            }
            self.mark(if tail.is_some() { Role::Tail } else { Role::Statement }, first);
        }
        Block { statements, tail, span: self.since(start) }
    }

    fn dropped_negation(&mut self, minus: Span) {
        let error = Diagnostic::error(Code::SYNTAX, minus, "this statement starts with `-` and its value is dropped");
        self.report(error.help("to continue the line above, end that line with the `-`"));
    }

    fn statement(&mut self) -> Parsed<Option<Statement>> {
        let attributes = self.attributes()?;
        let statement = if self.at_item() {
            self.item(attributes)?.map(|item| Statement::Item(Box::new(item)))
        } else if self.eat("let") {
            let (pattern, ty) = (self.pattern()?, self.type_after(":")?);
            self.expect("=")?;
            let value = self.expr()?;
            Some(match ty.is_none() && self.eat("else") {
                true => Statement::LetElse { pattern, value, otherwise: self.nested(Self::block)? },
                false => Statement::Let { pattern, ty, value },
            })
        } else {
            Some(self.expression_statement()?)
        };
        let after_block = self.previous().kind == Kind::CloseBrace;
        if after_block || self.at_statement_end() { Ok(statement) } else { self.expected("`;` or a new line") }
    }

    pub fn at_statement_end(&self) -> bool {
        matches!(self.kind(), Kind::Semicolon | Kind::CloseBrace) || self.peek(0).starts_line
    }

    pub fn expression_statement(&mut self) -> Parsed<Statement> {
        let target = self.statement_expr()?;
        let op = match self.kind() {
            Kind::Equal => None,
            Kind::Update(op) => Some(op),
            _ => return Ok(Statement::Expr(target)),
        };
        self.advance();
        Ok(Statement::Assign { target, op, value: self.expr()? })
    }
}
