//! Files, and the items in them.

use super::BUILT_IN_MODULES;
use super::ast::{
    Alias, Attribute, Const, Enum, Expr, ExprKind, File, Function, Ident, Item, ItemKind, Param, Statement, Struct,
    Style, Type, Variant,
};
use super::control::block_of;
use super::lexer::Kind;
use super::marks::Role;
use super::parser::{Parsed, Parser};
use crate::diagnostics::{Code, Diagnostic};

/// Words that start items in other languages and in the reference compiler, with what they stand for.
const UNSUPPORTED_ITEMS: &[(&str, &str)] = &[
    ("extern", "`extern` blocks and foreign functions"),
    ("impl", "`impl` blocks"),
    ("trait", "traits"),
    ("mod", "`mod` items"),
    ("module", "`module` items"),
    ("static", "`static` variables"),
];

impl Parser<'_> {
    pub fn file(&mut self) -> File {
        let mut main = self.statements(Kind::End);
        let mut items = Vec::new();
        for statement in std::mem::take(&mut main.statements) {
            match statement {
                Statement::Item(item) => items.push(*item),
                other => main.statements.push(other),
            }
        }
        File { items, main, attributes: std::mem::take(&mut self.attributes) }
    }

    pub fn attributes(&mut self) -> Parsed<Vec<Ident>> {
        let mut attributes = Vec::new();
        while self.eat("#") {
            self.eat("!");
            self.expect("[")?;
            let name = self.ident("the name of an attribute")?;
            self.attributes.push(Attribute { name: name.clone(), has_arguments: !self.at("]") });
            attributes.push(name);
            let arguments = self.span();
            while !matches!(self.kind(), Kind::CloseBracket | Kind::End) {
                self.advance();
            }
            if arguments != self.span() {
                self.mark(Role::Verbatim, arguments);
            }
            self.expect("]")?;
        }
        Ok(attributes)
    }

    pub fn at_item(&self) -> bool {
        let next = self.peek(1);
        let word_follows = matches!(next.kind, Kind::Ident | Kind::Text | Kind::Keyword) && !next.starts_line;
        match self.word() {
            "const" => !self.at_const_control(),
            "fn" if next.kind == Kind::OpenParen => false,
            "fn" | "pub" | "struct" | "import" => true,
            _ if !word_follows || self.source(next.span) == "as" => false,
            word => ["type", "use", "enum"].contains(&word) || UNSUPPORTED_ITEMS.iter().any(|(item, _)| *item == word),
        }
    }

    pub fn at_const_control(&self) -> bool {
        self.at("const")
            && match self.source(self.peek(1).span) {
                "match" => !matches!(self.peek(2).kind, Kind::Equal | Kind::Colon),
                word => word == "if" || word == "for",
            }
    }

    /// `None` for an import that changes nothing.
    pub fn item(&mut self, attributes: Vec<Ident>) -> Parsed<Option<Item>> {
        let public = self.eat("pub");
        if let Some((_, feature)) = UNSUPPORTED_ITEMS.iter().find(|(word, _)| self.at(word)) {
            return self.unsupported(feature);
        }
        let kind = if self.eat("fn") {
            let name = self.ident("the name of a function")?;
            ItemKind::Function(self.function(name, attributes.iter().any(|attribute| attribute.name == "extern"))?)
        } else if self.eat("struct") {
            ItemKind::Struct(self.structure()?)
        } else if self.eat("enum") {
            ItemKind::Enum(self.enumeration()?)
        } else if self.eat("type") {
            let name = self.ident("the name of a type")?;
            self.expect("=")?;
            ItemKind::Alias(Alias { name, ty: self.ty()? })
        } else if self.eat("const") {
            let (name, ty) = (self.ident("the name of a constant")?, self.type_after(":")?);
            self.expect("=")?;
            ItemKind::Const(Const { name, ty, value: self.expr()? })
        } else if !self.eat("import") && !self.eat("use") {
            return self.expected("`fn`, `struct`, `enum`, `type` or `const`");
        } else if self.kind() == Kind::Text {
            let (span, path) = (self.span(), self.text()?);
            ItemKind::Import { span, path, name: self.eat("as").then(|| self.ident("a name")).transpose()? }
        } else {
            let modules = self.built_in_import()?;
            if modules.is_empty() {
                return Ok(None);
            }
            ItemKind::LibraryImport(modules)
        };
        Ok(Some(Item { kind, public, attributes }))
    }

    /// The names that follow `std`.
    fn built_in_import(&mut self) -> Parsed<Vec<Ident>> {
        let module = self.ident("a file name in quotes, or a built-in module")?;
        if !BUILT_IN_MODULES.contains(&&*module.name) {
            let message = format!("there is no built-in module `{}`", module.name);
            let error = Diagnostic::error(Code::UNDEFINED_NAME, module.span, message);
            return Err(self.report(error.help(format!("to import a file, write `import \"{}.mind\";`", module.name))));
        }
        let mut steps = Vec::new();
        while self.eat(".") || self.eat_path_separator() {
            if self.eat("{") {
                steps.push(self.list("}", |parser| parser.ident("a name"))?);
            } else if !self.eat("*") {
                steps.push(vec![self.ident("a name")?]);
            }
        }
        self.eat(".*");
        let modules = steps.into_iter().next().filter(|_| module.name == "std");
        if self.at("as") { self.unsupported("renamed imports") } else { Ok(modules.unwrap_or_default()) }
    }

    /// `::` is two tokens, because of `x[::2]`.
    pub fn eat_path_separator(&mut self) -> bool {
        self.kind() == Kind::Colon && self.peek(1).kind == Kind::Colon && self.eat(":") && self.eat(":")
    }

    /// `fn(x: f32) -> f32 { ... }`.
    pub fn function_expr(&mut self) -> Parsed<ExprKind> {
        let name = Ident { name: "closure".to_owned(), span: self.advance() };
        Ok(ExprKind::Closure(Box::new(self.function(name, false)?)))
    }

    fn function(&mut self, name: Ident, is_extern: bool) -> Parsed<Function> {
        let generics = self.generics()?;
        self.expect("(")?;
        let params = self.list(")", |parser| {
            let pattern = parser.pattern()?;
            parser.expect(":")?;
            let ty = Some(parser.ty()?);
            Ok(Param { pattern, ty, default: parser.eat("=").then(|| parser.expr()).transpose()? })
        })?;
        let result = self.type_after("->")?;
        let declared = || block_of(Expr { kind: ExprKind::Extern, span: name.span });
        let body = if is_extern && !self.at("{") { declared() } else { self.nested(Self::block)? };
        Ok(Function { name, generics, params, result, body })
    }

    fn generics(&mut self) -> Parsed<Vec<Ident>> {
        if self.eat("<") { self.list(">", Self::generic) } else { Ok(Vec::new()) }
    }

    fn generic(&mut self) -> Parsed<Ident> {
        let name = self.ident("a type parameter")?;
        if self.at(":") { self.unsupported("bounds on type parameters") } else { Ok(name) }
    }

    fn structure(&mut self) -> Parsed<Struct> {
        let name = self.ident("the name of a struct")?;
        Ok(Struct { name, generics: self.generics()?, fields: self.fields()? })
    }

    fn fields(&mut self) -> Parsed<Vec<(Ident, Type)>> {
        self.expect("{")?;
        self.list("}", |parser| {
            parser.eat("pub");
            let field = parser.ident("the name of a field")?;
            parser.expect(":")?;
            Ok((field, parser.ty()?))
        })
    }

    fn enumeration(&mut self) -> Parsed<Enum> {
        let (name, generics) = (self.ident("the name of an enum")?, self.generics()?);
        self.expect("{")?;
        Ok(Enum { name, generics, variants: self.list("}", Self::variant)? })
    }

    fn variant(&mut self) -> Parsed<Variant> {
        let name = self.ident("the name of a variant")?;
        let (style, fields) = if self.eat("(") {
            let numbered = |(position, ty): (usize, Type)| (Ident { name: position.to_string(), span: ty.span }, ty);
            (Style::Tuple, self.list(")", Self::ty)?.into_iter().enumerate().map(numbered).collect())
        } else if self.at("{") {
            (Style::Struct, self.fields()?)
        } else {
            (Style::Unit, Vec::new())
        };
        Ok(Variant { name, style, fields, discriminant: self.eat("=").then(|| self.expr()).transpose()? })
    }
}
