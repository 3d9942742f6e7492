//! The expressions that start with a keyword: branches, loops, exits and assertions.

use super::ast::{BinaryOp, Block, Expr, ExprKind, Iterable};
use super::lexer::Kind;
use super::parser::{Context, Parsed, Parser};

pub fn block_of(tail: Expr) -> Block {
    Block { statements: Vec::new(), span: tail.span, tail: Some(Box::new(tail)) }
}

/// One `const` holds for all the `else if`s after it.
fn at_compile_time(mut control: Expr) -> ExprKind {
    let otherwise = match &mut control.kind {
        ExprKind::If(_, _, otherwise) => otherwise.as_mut(),
        ExprKind::Match(test) => test.otherwise.as_mut(),
        _ => None,
    };
    if let Some(Block { tail: Some(next), span, .. }) = otherwise
        && next.span == *span
    {
        let kind = std::mem::replace(&mut next.kind, ExprKind::Break);
        next.kind = at_compile_time(Expr { kind, span: next.span });
    }
    ExprKind::Const(Box::new(control))
}

impl Parser<'_> {
    pub fn keyword_expr(&mut self) -> Parsed<ExprKind> {
        if self.at_const_control() && self.eat("const") {
            return self.primary().map(at_compile_time);
        }
        if self.at("fn") {
            return self.function_expr();
        }
        let word = self.word();
        if !["true", "false", "break", "continue", "return", "assert", "if", "while", "for"].contains(&word) {
            return self.expected("an expression");
        }
        self.advance();
        Ok(match word {
            "break" => ExprKind::Break,
            "continue" => ExprKind::Continue,
            "return" if self.at_statement_end() || self.at(",") => ExprKind::Return(None),
            "return" => ExprKind::Return(Some(Box::new(self.expr()?))),
            "assert" => self.assertion()?,
            "if" => self.conditional()?,
            "while" if self.at("let") => self.while_let()?,
            "while" => ExprKind::While(Box::new(self.condition()?), self.block()?),
            "for" => {
                let pattern = self.pattern()?;
                self.expect("in")?;
                ExprKind::For(pattern, Box::new(self.iterable()?), self.block()?)
            }
            _ => ExprKind::Bool(word == "true"),
        })
    }

    pub fn condition(&mut self) -> Parsed<Expr> {
        self.inside(Context::Condition, Self::expr)
    }

    fn conditional(&mut self) -> Parsed<ExprKind> {
        if self.at("let") {
            return self.if_let();
        }
        Ok(ExprKind::If(Box::new(self.condition()?), self.block()?, self.otherwise()?))
    }

    pub fn otherwise(&mut self) -> Parsed<Option<Block>> {
        Ok(match self.eat("else") {
            true if self.at("if") => Some(block_of(self.nested(Self::primary)?)),
            true => Some(self.block()?),
            false => None,
        })
    }

    fn iterable(&mut self) -> Parsed<Iterable> {
        if !self.at_range_in_parentheses() {
            return self.inside(Context::Condition, Self::range_or_elements);
        }
        self.advance();
        let range = self.inside(Context::Group, Self::range_or_elements)?;
        self.expect(")")?;
        match range {
            Iterable::Range(start, end) if self.eat(".") => {
                ["rev", "(", ")"].into_iter().try_for_each(|word| self.expect(word))?;
                Ok(Iterable::Reversed(start, end))
            }
            range => Ok(range),
        }
    }

    fn at_range_in_parentheses(&self) -> bool {
        let mut depth = 0usize;
        let mut inside = (0..).map(|ahead| self.peek(ahead).kind).map_while(|kind| {
            match kind {
                Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace => depth += 1,
                Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace => depth -= 1,
                _ => {}
            }
            (depth > 0 && kind != Kind::End).then_some((kind, depth))
        });
        self.at("(") && inside.any(|token| matches!(token, (Kind::DotDot | Kind::DotDotEqual, 1)))
    }

    fn range_or_elements(&mut self) -> Parsed<Iterable> {
        let first = self.expr()?;
        if self.eat("..") {
            return Ok(Iterable::Range(first, self.expr()?));
        }
        if !self.eat("..=") {
            return Ok(Iterable::Elements(first));
        }
        let last = self.expr()?;
        let (span, one) = (last.span, Expr { kind: ExprKind::Int(1), span: last.span });
        Ok(Iterable::Range(first, Expr { kind: ExprKind::Binary(Box::new(last), vec![(BinaryOp::Add, one)]), span }))
    }

    /// `assert condition, "text"` or `assert(condition, "text")`.
    fn assertion(&mut self) -> Parsed<ExprKind> {
        let mut condition = self.expr()?;
        if let ExprKind::Tuple(parts) = &mut condition.kind
            && let [_, Expr { kind: ExprKind::Text(text), .. }] = &mut parts[..]
        {
            let text = std::mem::take(text);
            return Ok(ExprKind::Assert(Box::new(parts.remove(0)), Some(text)));
        }
        // In the arm of a `match`, a comma ends the arm, and a string after it may be the next pattern.
        let has_text = self.peek(1).kind == Kind::Text && !["=>", "|", "if"].contains(&self.source(self.peek(2).span));
        Ok(ExprKind::Assert(Box::new(condition), (has_text && self.eat(",")).then(|| self.text()).transpose()?))
    }
}
