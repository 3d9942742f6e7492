//! Types, in all their spellings.

use super::ast::{Expr, ExprKind, Ident, Type, TypeKind};
use super::lexer::Kind;
use super::marks::Role;
use super::parser::{Context, Parsed, Parser};
use crate::diagnostics::{Code, Diagnostic, Span};

impl Parser<'_> {
    pub fn ty(&mut self) -> Parsed<Type> {
        let start = self.span();
        let kind = self.marked(Role::Type, |parser| parser.nested(Self::type_kind))?;
        Ok(Type { kind, span: self.since(start) })
    }

    /// The type after `lead`, if `lead` comes next.
    pub fn type_after(&mut self, lead: &str) -> Parsed<Option<Type>> {
        self.eat(lead).then(|| self.ty()).transpose()
    }

    fn type_kind(&mut self) -> Parsed<TypeKind> {
        if self.at("diff") && self.peek(1).kind == Kind::Ident && !self.peek(1).starts_line {
            self.advance();
        }
        let start = self.span();
        if self.eat("fn") {
            self.expect("(")?;
            let params = self.list(")", Self::ty)?;
            let unit = Type { kind: TypeKind::Tuple(Vec::new()), span: self.since(start) };
            return Ok(TypeKind::Function(params, Box::new(self.type_after("->")?.unwrap_or(unit))));
        }
        if self.eat("(") {
            let parts = self.tuple_or_one(Self::ty)?;
            return Ok(match (self.type_after("->")?, parts) {
                (Some(result), parts) => TypeKind::Function(parts.unwrap_or_else(|one| vec![one]), Box::new(result)),
                (None, parts) => parts.map_or_else(|one| one.kind, TypeKind::Tuple),
            });
        }
        if self.eat("[") {
            return self.inside(Context::Group, |parser| {
                let element = parser.ty()?;
                parser.expect(";")?;
                let length = parser.expr()?;
                parser.expect("]").map(|()| TypeKind::Array(Box::new(element), Box::new(length)))
            });
        }
        if self.eat("*") {
            let _ = self.eat("const") || self.eat("mut");
            return Ok(TypeKind::Pointer(Box::new(self.ty()?)));
        }
        if self.at("&") {
            return self.unsupported("references");
        }
        if self.at("dyn")
            && self.peek(1).kind == Kind::Ident
            && !self.peek(1).starts_line
            && self.source(self.peek(1).span) != "as"
        {
            return self.unsupported("traits");
        }
        let follows_as = self.source(self.previous().span) == "as";
        let mut name = self.ident("a type")?.name;
        if !follows_as && self.at(".") && self.peek(1).kind == Kind::Ident {
            self.advance();
            name = format!("{name}.{}", self.ident("a type")?.name);
        }
        match name.strip_prefix("tensor.").filter(|&name| name == "Tensor").unwrap_or(&name) {
            "Tensor" | "tensor" if self.at("<") || (self.at("[") && !self.at_line_break()) => self.tensor_type(),
            "Tensor" => Ok(TypeKind::Named("Tensor".to_owned())),
            // After `as`, a `<` is a comparison.
            _ if !follows_as && self.eat("<") => {
                let mut arguments = vec![self.ty()?];
                while self.eat(",") {
                    arguments.push(self.ty()?);
                }
                self.close_angle().map(|()| TypeKind::Applied(name, arguments))
            }
            _ => Ok(TypeKind::Named(name)),
        }
    }

    fn tensor_type(&mut self) -> Parsed<TypeKind> {
        let angled = self.at("<");
        self.advance();
        if angled && matches!(self.kind(), Kind::Number | Kind::Question) {
            return self.crossed_tensor_type();
        }
        let dtype = self.ident("an element type, such as `f32`")?;
        let has_shape = self.eat(",") || self.at("[");
        let dims = match self.word() {
            _ if !has_shape => Vec::new(),
            open @ ("[" | "(") => {
                self.advance();
                self.list(if open == "[" { "]" } else { ")" }, Self::expr)?
            }
            _ => return self.expected("a shape, such as `[2, n]`"),
        };
        if angled { self.close_angle() } else { self.expect("]") }.map(|()| TypeKind::Tensor { dtype, dims })
    }

    /// `2x?xf32>`, whose parts are not tokens.
    fn crossed_tensor_type(&mut self) -> Parsed<TypeKind> {
        let start = self.span();
        while matches!(self.kind(), Kind::Number | Kind::Question | Kind::Ident) {
            self.advance();
        }
        let span = self.since(start);
        self.mark(Role::Verbatim, start);
        if !self.word().starts_with('>') {
            return self.expected("`>`");
        }
        let (shape, dtype) = self.source(span).rsplit_once('x').unwrap_or_default();
        let Some(dims) = shape.split('x').map(|extent| crossed_extent(extent.trim(), span)).collect() else {
            let message = "expected extents and an element type, as in `tensor<2x?xf32>`";
            return Err(self.report(Diagnostic::error(Code::SYNTAX, span, message)));
        };
        let dtype = Ident { name: dtype.trim().to_owned(), span };
        self.close_angle().map(|()| TypeKind::Tensor { dtype, dims })
    }
}

fn crossed_extent(extent: &str, span: Span) -> Option<Expr> {
    let kind = if extent == "?" { ExprKind::AnyExtent } else { ExprKind::Int(extent.parse().ok()?) };
    Some(Expr { kind, span })
}
