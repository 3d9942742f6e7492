//! `match`, and the `if let` and `while let` that are short for it.

use super::ast::{Block, Expr, ExprKind, Match, MatchArm, Statement};
use super::control::block_of;
use super::lexer::Kind;
use super::marks::Role;
use super::parser::{Context, Parsed, Parser};

impl Parser<'_> {
    /// `match` is a name too. `match (a, b) {` and `match -x {` differ from its uses as one only by their arms.
    pub fn at_match(&self) -> bool {
        let next = self.peek(1);
        if !self.at("match") || next.starts_line {
            return false;
        }
        match (next.kind, self.source(next.span)) {
            (_, "as" | "in" | "else") => false,
            (Kind::Ident | Kind::Number | Kind::Text | Kind::Keyword | Kind::Bang, _) => true,
            (_, "(" | "[" | "-") => self.arms_follow(),
            _ => false,
        }
    }

    /// Whether the first braces of this statement hold a `=>` of their own.
    fn arms_follow(&self) -> bool {
        let (mut depth, mut in_braces) = (0usize, false);
        for token in (1..).map(|ahead| self.peek(ahead)) {
            let is_own = depth == usize::from(in_braces);
            match token.kind {
                Kind::End => break,
                Kind::FatArrow if is_own => return in_braces,
                Kind::Semicolon | Kind::Equal | Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace if is_own => {
                    break;
                }
                Kind::Ident if is_own && self.source(token.span) == "match" => break,
                Kind::Ident | Kind::Keyword if depth == 0 && token.starts_line => break,
                Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace => {
                    in_braces |= depth == 0 && token.kind == Kind::OpenBrace;
                    depth += 1;
                }
                Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace => depth -= 1,
                _ => {}
            }
        }
        false
    }

    pub fn match_expr(&mut self) -> Parsed<ExprKind> {
        let keyword = self.advance();
        self.mark(Role::Keyword, keyword);
        let value = self.condition()?;
        self.expect("{")?;
        let arms = self.inside(Context::Block, |parser| {
            let mut arms = Vec::new();
            while !parser.eat("}") {
                arms.push(parser.marked(Role::Element, |parser| parser.nested(Self::match_arm))?);
                let is_closed = parser.previous().kind == Kind::CloseBrace || parser.peek(0).starts_line;
                if !parser.eat(",") && !parser.at("}") && !is_closed {
                    return parser.expected("`,` or `}`");
                }
            }
            Ok(arms)
        })?;
        Ok(ExprKind::Match(Box::new(Match { value, arms, otherwise: None, is_statement: false })))
    }

    fn match_arm(&mut self) -> Parsed<MatchArm> {
        let pattern = self.pattern()?;
        let guard = self.eat("if").then(|| self.inside(Context::Group, Self::expr)).transpose()?;
        self.expect("=>")?;
        let start = self.span();
        let body = if self.at("{") {
            self.block()?
        } else {
            match self.expression_statement()? {
                Statement::Expr(value) => block_of(value),
                assignment => Block { statements: vec![assignment], tail: None, span: self.since(start) },
            }
        };
        Ok(MatchArm { pattern, guard, body })
    }

    /// `let pattern = value { body }`, with an `else` that does nothing.
    fn let_condition(&mut self) -> Parsed<Match> {
        self.advance();
        let pattern = self.pattern()?;
        self.expect("=")?;
        let (value, body) = (self.condition()?, self.block()?);
        let otherwise = Some(Block { statements: Vec::new(), tail: None, span: body.span });
        Ok(Match { value, arms: vec![MatchArm { pattern, guard: None, body }], otherwise, is_statement: true })
    }

    pub fn if_let(&mut self) -> Parsed<ExprKind> {
        let test = self.let_condition()?;
        Ok(ExprKind::Match(Box::new(match self.otherwise()? {
            None => test,
            otherwise => Match { otherwise, is_statement: false, ..test },
        })))
    }

    pub fn while_let(&mut self) -> Parsed<ExprKind> {
        let start = self.span();
        let at_start = |kind| Expr { kind, span: start };
        let test = Match { otherwise: Some(block_of(at_start(ExprKind::Break))), ..self.let_condition()? };
        let body = block_of(self.finish(ExprKind::Match(Box::new(test)), start));
        Ok(ExprKind::While(Box::new(at_start(ExprKind::Bool(true))), body))
    }
}
