//! Patterns.

use super::ast::{Expr, ExprKind, Fields, Ident, Pattern, UnaryOp};
use super::lexer::Kind;
use super::marks::Role;
use super::parser::{Parsed, Parser};
use super::paths::{joined, path_expr};

impl Parser<'_> {
    pub fn pattern(&mut self) -> Parsed<Pattern> {
        self.eat("|");
        let start = self.span();
        let mut alternatives = vec![self.single_pattern()?];
        while self.eat("|") {
            self.mark(Role::Operator(0), self.previous().span);
            alternatives.push(self.single_pattern()?);
        }
        Ok(match alternatives.len() {
            1 => alternatives.remove(0),
            _ => {
                self.mark(Role::Chain, start);
                Pattern::Alternatives(alternatives, self.since(start))
            }
        })
    }

    /// With no `|` outside of brackets, as among the parameters of a closure.
    pub fn single_pattern(&mut self) -> Parsed<Pattern> {
        self.eat("mut");
        let start = self.span();
        if self.eat("(") {
            return Ok(match self.nested(|parser| parser.tuple_or_one(Self::pattern))? {
                Err(rest @ Pattern::Rest(_)) => Pattern::Tuple(vec![rest], self.since(start)),
                parts => parts.map_or_else(|one| one, |parts| Pattern::Tuple(parts, self.since(start))),
            });
        }
        if self.eat("[") {
            return Ok(Pattern::List(self.nested(|parser| parser.list("]", Self::pattern))?, self.since(start)));
        }
        if self.kind() == Kind::Ident {
            return self.named_pattern();
        }
        if self.at_range() {
            return self.range_pattern(None);
        }
        if self.kind() != Kind::Text && !self.at("true") && !self.at("false") && !self.at_number() {
            return self.expected("a name");
        }
        let literal = self.bound()?;
        if self.at_range() { self.range_pattern(Some(literal)) } else { Ok(Pattern::Literal(literal)) }
    }

    fn at_range(&self) -> bool {
        matches!(self.kind(), Kind::DotDot | Kind::DotDotEqual)
    }

    fn at_number(&self) -> bool {
        self.peek(usize::from(self.at("-"))).kind == Kind::Number
    }

    /// A literal or a constant.
    fn bound(&mut self) -> Parsed<Box<Expr>> {
        let start = self.span();
        if self.kind() == Kind::Ident {
            return Ok(Box::new(path_expr(self.pattern_path()?)));
        }
        let negative = self.eat("-");
        let literal = Box::new(self.primary()?);
        Ok(if negative { Box::new(self.finish(ExprKind::Unary(UnaryOp::Neg, literal), start)) } else { literal })
    }

    fn range_pattern(&mut self, start: Option<Box<Expr>>) -> Parsed<Pattern> {
        let (inclusive, dots) = (self.at("..="), self.advance());
        let end = (self.kind() == Kind::Ident || self.at_number()).then(|| self.bound()).transpose()?;
        let span = self.since(start.as_ref().map_or(dots, |start| start.span));
        match (&start, &end) {
            (_, None) if inclusive => self.expected("the end of the range"),
            (None, None) => Ok(Pattern::Rest(span)),
            _ => Ok(Pattern::Range { start, end, inclusive, span }),
        }
    }

    fn pattern_path(&mut self) -> Parsed<Vec<Ident>> {
        self.nested(|parser| {
            let mut steps = vec![parser.ident("a name")?];
            while parser.eat(".") || parser.eat_path_separator() {
                parser.deepen()?;
                steps.push(parser.ident("a name")?);
            }
            Ok(steps)
        })
    }

    fn named_pattern(&mut self) -> Parsed<Pattern> {
        let steps = self.pattern_path()?;
        if self.at_range() {
            return self.range_pattern(Some(Box::new(path_expr(steps))));
        }
        let path = joined(&steps);
        let fields = if self.eat("(") {
            Fields::Tuple(self.nested(|parser| parser.list(")", Self::pattern))?)
        } else if self.eat("{") {
            self.nested(Self::field_patterns)?
        } else if steps.len() > 1 {
            Fields::Unit
        } else if self.eat("@") {
            return Ok(Pattern::Named(path, Box::new(self.nested(Self::single_pattern)?)));
        } else {
            return Ok(Pattern::Name(path));
        };
        Ok(Pattern::Constructor { span: self.since(path.span), path, fields })
    }

    fn field_patterns(&mut self) -> Parsed<Fields> {
        let mut rest = false;
        let fields = self.list("}", |parser| {
            if rest {
                return parser.expected("`}`");
            }
            rest = parser.eat("..");
            if rest {
                return Ok(None);
            }
            parser.eat("mut");
            let field = parser.ident("the name of a field")?;
            let pattern = if parser.eat(":") { parser.pattern()? } else { Pattern::Name(field.clone()) };
            Ok(Some((field, pattern)))
        })?;
        Ok(Fields::Struct(fields.into_iter().flatten().collect(), rest))
    }
}
