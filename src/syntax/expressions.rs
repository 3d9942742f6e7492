//! Expressions, by precedence climbing.

use super::ast::{Argument, BinaryOp, Expr, ExprKind, Function, Ident, Index, Param, UnaryOp};
use super::control::block_of;
use super::lexer::Kind;
use super::marks::Role;
use super::parser::{Context, Parsed, Parser};
use super::{POWER_HINT, literals};
use crate::diagnostics::{Code, Diagnostic, Span};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Any,
    Or,
    And,
    Comparison,
    Sum,
    Bits,
    Product,
}

fn level(op: BinaryOp) -> Level {
    use BinaryOp::*;
    match op {
        Or => Level::Or,
        And => Level::And,
        Eq | Ne | Lt | Le | Gt | Ge => Level::Comparison,
        Add | Sub => Level::Sum,
        BitAnd | BitOr | BitXor | Shl | Shr => Level::Bits,
        Mul | Div | Rem | Matmul => Level::Product,
    }
}

impl Parser<'_> {
    pub fn expr(&mut self) -> Parsed<Expr> {
        self.nested(|parser| {
            let first = parser.operand()?;
            Ok(parser.chain(first, Level::Any)?.0)
        })
    }

    /// As in Rust, a block at the start of a statement is not called or indexed by what follows it.
    pub fn statement_expr(&mut self) -> Parsed<Expr> {
        if !["if", "while", "for", "{"].contains(&self.word()) && !self.at_const_control() && !self.at_match() {
            return self.expr();
        }
        self.nested(|parser| {
            let mut first = parser.primary()?;
            let bare = if let ExprKind::Const(inner) = &first.kind { inner } else { &first };
            if !matches!(bare.kind, ExprKind::If(_, _, Some(_)) | ExprKind::Block(_) | ExprKind::Match(_)) {
                return Ok(first);
            }
            if parser.at(".") || parser.at("as") {
                first = parser.postfix(first).and_then(|operand| parser.casts(operand))?;
            }
            Ok(parser.chain(first, Level::Any)?.0)
        })
    }

    pub fn finish(&self, kind: ExprKind, start: Span) -> Expr {
        Expr { kind, span: self.since(start) }
    }

    fn next_operator(&self) -> Option<BinaryOp> {
        match self.kind() {
            Kind::Operator(_) if self.at_line_break() && (self.at("-") || self.at("|")) => None,
            Kind::Operator(op) => Some(op),
            _ => None,
        }
    }

    /// Takes the operators that bind tighter than `above`. Also gives the last one.
    fn chain(&mut self, first: Expr, above: Level) -> Parsed<(Expr, Option<BinaryOp>)> {
        let mut rest = Vec::new();
        let mut last = None;
        while let Some(op) = self.next_operator().filter(|&op| level(op) > above) {
            let span = self.advance();
            self.mark(Role::Operator(level(op) as u8), span);
            self.check_operator(op, span, last)?;
            let operand = self.operand()?;
            if op == BinaryOp::BitXor && self.looks_like_power(rest.is_empty().then_some(&first), &operand) {
                let warning = Diagnostic::warning(span, "`^` is the exclusive or, not a power");
                self.warn(warning.help(POWER_HINT).help("to keep it, write the number in hexadecimal"));
            }
            let (right, inner) = self.chain(operand, level(op))?;
            if level(op) == Level::Sum && [last, inner].into_iter().flatten().any(|op| level(op) == Level::Bits) {
                let warning = Diagnostic::warning(span, "bit operators bind tighter than `+` and `-`, unlike in C");
                self.warn(warning.help("add parentheses"));
            }
            last = Some(op);
            rest.push((op, right));
        }
        let start = first.span;
        if last.is_some() {
            self.mark(Role::Chain, start);
        }
        Ok((if rest.is_empty() { first } else { self.finish(ExprKind::Binary(Box::new(first), rest), start) }, last))
    }

    /// Refuses an operator that has just been taken, if a reader could mistake how it groups with the one before it.
    fn check_operator(&mut self, op: BinaryOp, span: Span, before: Option<BinaryOp>) -> Parsed<()> {
        let beside = before.filter(|&before| level(before) == level(op));
        let (span, message, help) = match level(op) {
            Level::Comparison if beside.is_some() => (span, "comparisons cannot be chained", "join them with `&&`"),
            Level::Bits if beside.is_some_and(|before| before != op) => {
                (span, "different bit operators need parentheses", "write `a | (b << 3)` or `(a | b) << 3`")
            }
            _ if op == BinaryOp::Mul && self.at("*") => (span.to(self.span()), "there is no operator `**`", POWER_HINT),
            _ => return Ok(()),
        };
        Err(self.report(Diagnostic::error(Code::SYNTAX, span, message).help(help)))
    }

    /// As in `n ^ 2`, `2 ^ 8` and `10 ^ k`.
    fn looks_like_power(&self, base: Option<&Expr>, exponent: &Expr) -> bool {
        base.is_some_and(|base| ["2", "10"].contains(&self.source(base.span)))
            || ["2", "3"].contains(&self.source(exponent.span))
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let operand = self.unary()?;
        self.casts(operand)
    }

    fn casts(&mut self, mut operand: Expr) -> Parsed<Expr> {
        if !self.at("as") {
            return Ok(operand);
        }
        self.nested(|parser| {
            while parser.eat("as") {
                parser.deepen()?;
                let (start, ty) = (operand.span, parser.ty()?);
                operand = parser.finish(ExprKind::Cast(Box::new(operand), Box::new(ty)), start);
            }
            Ok(operand)
        })
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let op = match self.word() {
            "-" => UnaryOp::Neg,
            "!" => UnaryOp::Not,
            "&" => return self.unsupported("references"),
            _ => return self.primary().and_then(|operand| self.postfix(operand)),
        };
        let start = self.advance();
        let operand = self.nested(Self::unary)?;
        Ok(self.finish(ExprKind::Unary(op, Box::new(operand)), start))
    }

    fn at_postfix(&self) -> bool {
        self.kind() == Kind::Dot
            || (matches!(self.kind(), Kind::OpenParen | Kind::OpenBracket) && !self.at_line_break())
    }

    fn postfix(&mut self, mut operand: Expr) -> Parsed<Expr> {
        if !self.at_postfix() {
            return Ok(operand);
        }
        self.nested(|parser| {
            loop {
                let (start, base) = (operand.span, Box::new(operand));
                let kind = if parser.eat("(") {
                    ExprKind::Call(base, parser.list(")", Self::argument)?)
                } else if parser.eat("[") {
                    ExprKind::Index(base, parser.list("]", |parser| parser.inside(Context::Subscript, Self::index))?)
                } else {
                    parser.advance();
                    ExprKind::Field(base, parser.field_name()?)
                };
                operand = parser.finish(kind, start);
                if !parser.at_postfix() {
                    return Ok(operand);
                }
                parser.deepen()?;
            }
        })
    }

    fn field_name(&mut self) -> Parsed<Ident> {
        match self.kind() {
            Kind::Number => Ok(Ident { name: self.word().to_owned(), span: self.advance() }),
            _ => self.ident("the name of a field or a method"),
        }
    }

    fn argument(&mut self) -> Parsed<Argument> {
        let separator = self.peek(1).kind;
        let named = separator == Kind::Equal || (separator == Kind::Colon && self.peek(2).kind != Kind::Colon);
        let name = named.then(|| self.ident("the name of an argument")).transpose()?;
        self.position += usize::from(named);
        Ok(Argument { name, value: self.expr()? })
    }

    fn index(&mut self) -> Parsed<Index> {
        let bound = |parser: &mut Self| {
            (![":", "..", ",", "]"].contains(&parser.word())).then(|| parser.expr().map(Box::new)).transpose()
        };
        if self.eat("...") {
            return Ok(Index::Rest);
        }
        let start = bound(self)?;
        if !self.eat(":") && !self.eat("..") {
            return start.map_or_else(|| self.expected("an index"), |position| Ok(Index::At(*position)));
        }
        let end = bound(self)?;
        Ok(Index::Slice { start, end, step: if self.eat(":") { bound(self)? } else { None } })
    }

    pub fn text(&mut self) -> Parsed<String> {
        if self.kind() != Kind::Text {
            return self.expected("a string");
        }
        literals::text(self.word(), self.advance()).map_err(|error| self.report(error))
    }

    pub fn primary(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let kind = match self.kind() {
            Kind::Number => return literals::number(self.word(), self.advance()).map_err(|error| self.report(error)),
            Kind::Text => ExprKind::Text(self.text()?),
            Kind::Ident => self.named()?,
            Kind::Keyword => self.keyword_expr()?,
            Kind::OpenBrace => ExprKind::Block(self.block()?),
            Kind::Operator(BinaryOp::BitOr | BinaryOp::Or) => self.closure()?,
            _ if self.eat("?") => ExprKind::AnyExtent,
            _ if self.eat("(") => self.tuple_or_one(Self::expr)?.map_or_else(|one| one.kind, ExprKind::Tuple),
            _ if self.eat("[") => self.inside(Context::Group, Self::list_or_repeat)?,
            _ => return self.expected("an expression"),
        };
        Ok(self.finish(kind, start))
    }

    fn list_or_repeat(&mut self) -> Parsed<ExprKind> {
        if self.eat("]") {
            return Ok(ExprKind::List(Vec::new()));
        }
        let first = self.expr()?;
        if self.eat(";") {
            let count = self.expr()?;
            return self.expect("]").map(|()| ExprKind::Repeat(Box::new(first), Box::new(count)));
        }
        self.mark(Role::Element, first.span);
        if !self.eat(",") && !self.at("]") {
            return self.expected("`,` or `]`");
        }
        Ok(ExprKind::List([first].into_iter().chain(self.list("]", Self::expr)?).collect()))
    }

    fn closure(&mut self) -> Parsed<ExprKind> {
        let (start, bare) = (self.span(), self.at("||"));
        self.advance();
        let param = |parser: &mut Self| {
            Ok(Param { pattern: parser.single_pattern()?, ty: parser.type_after(":")?, default: None })
        };
        let params = if bare { Vec::new() } else { self.list("|", param)? };
        let name = Ident { name: "closure".to_owned(), span: self.since(start) };
        let result = self.type_after("->")?;
        let body = if result.is_some() { self.block()? } else { block_of(self.expr()?) };
        Ok(ExprKind::Closure(Box::new(Function { name, generics: Vec::new(), params, result, body })))
    }
}
