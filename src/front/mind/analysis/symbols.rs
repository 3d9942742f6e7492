//! What an editor shows of a definition: its place, its signature and the comment above it.

use crate::diagnostics::Span;
use crate::front::mind::builtins::builtin::Builtin;
use crate::ir::generic::Generic;
use crate::ir::{Port, Signature};
use crate::syntax::ast::{self, Ident, Item, ItemKind, Style};
use crate::syntax::{Kind, outline};

/// A line for each, as `name(parameters): meaning`.
const BUILT_INS: &str = include_str!("builtins.txt");
/// The value of a constant is shown if it is no longer.
const MAX_VALUE_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SymbolKind {
    Parameter,
    Field,
    Variant,
    Variable,
    Constant,
    Function,
    Struct,
    Enum,
    Type,
    Module,
    Keyword,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Source(Span),
    /// A position in [`super::LIBRARY`], and bytes of that file.
    Library(usize, std::ops::Range<usize>),
    /// The first of these imports that has the name, or with no name, the start of the first.
    Imported(Vec<String>, Option<String>),
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    pub place: Option<Place>,
    /// MIND.
    pub signature: String,
    /// Markdown.
    pub doc: String,
}

impl Symbol {
    pub fn new(name: &str, kind: SymbolKind, signature: impl Into<String>) -> Symbol {
        Symbol { name: name.into(), kind, place: None, signature: signature.into(), doc: String::new() }
    }

    pub fn of_builtin(builtin: &Builtin) -> Symbol {
        let line = BUILT_INS.lines().find(|line| line.split('(').next() == Some(builtin.name));
        let (signature, doc) = line.and_then(|line| line.split_once(": ")).unwrap_or((builtin.name, ""));
        Symbol { doc: doc.into(), ..Symbol::new(builtin.name, SymbolKind::Function, format!("fn {signature}")) }
    }

    pub fn of_generic(Generic { name, groups, ty, .. }: &Generic) -> Symbol {
        let groups = String::from_iter(groups.iter().map(|group| format!("({})", group.join(", "))));
        let symbol = Symbol::new(name, SymbolKind::Function, format!("fn {name}{groups}"));
        Symbol { doc: format!("Its type in Mim is `{ty}`."), ..symbol }
    }

    pub fn of_entry(name: &str, signature: &Signature) -> Symbol {
        let ty = |port: &Port| {
            let extents = Vec::from_iter(port.shape.iter().map(|dim| dim.display(&signature.dims).to_string()));
            super::shapes::tensor_text(port.dtype.name(), &extents)
        };
        let params = Vec::from_iter(signature.params.iter().map(|port| format!("{}: {}", port.path, ty(port))));
        let results = match &signature.results[..] {
            [one] => ty(one),
            all => format!("({})", Vec::from_iter(all.iter().map(ty)).join(", ")),
        };
        Symbol::new(name, SymbolKind::Function, format!("fn {name}({}) -> {results}", params.join(", ")))
    }
}

/// The text of a file, from which the symbols of its definitions are made.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub text: &'a str,
    /// Its position in the library.
    pub library: Option<usize>,
}

impl<'a> Text<'a> {
    pub fn get(self, span: Span) -> &'a str {
        self.text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }

    pub fn symbol(self, name: &str, span: Span, kind: SymbolKind, signature: String) -> Symbol {
        let place =
            self.library.map_or(Place::Source(span), |file| Place::Library(file, span.start as _..span.end as _));
        Symbol { place: Some(place), doc: self.comment_above(span), ..Symbol::new(name, kind, signature) }
    }

    pub fn item(self, item: &Item) -> Option<Symbol> {
        let Ident { name, span } = item.name()?;
        let lines = |keyword: &str, generics: &[Ident], parts: Vec<String>| {
            let generics = Vec::from_iter(generics.iter().map(|generic| &*generic.name)).join(", ");
            let generics = if generics.is_empty() { generics } else { format!("<{generics}>") };
            let parts = String::from_iter(parts.iter().map(|part| format!("    {part},\n")));
            format!("{keyword} {name}{generics} {{\n{parts}}}")
        };
        let (kind, signature) = match &item.kind {
            ItemKind::Function(function) => (SymbolKind::Function, format!("fn {}", self.heading(function))),
            ItemKind::Struct(own) => (SymbolKind::Struct, lines("struct", &own.generics, self.fields(&own.fields))),
            ItemKind::Enum(own) => {
                let variants = own.variants.iter().map(|variant| self.variant_text(variant));
                (SymbolKind::Enum, lines("enum", &own.generics, variants.collect()))
            }
            ItemKind::Alias(alias) => (SymbolKind::Type, format!("type {name} = {}", self.get(alias.ty.span))),
            ItemKind::Const(constant) => {
                let head = self.get(Span { end: constant.value.span.start, ..*span });
                let value = Some(self.get(constant.value.span)).filter(|value| value.len() <= MAX_VALUE_BYTES);
                (SymbolKind::Constant, format!("const {head}{}", value.unwrap_or("…")))
            }
            ItemKind::Import { .. } | ItemKind::LibraryImport(_) => return None,
        };
        Some(self.symbol(name, *span, kind, signature))
    }

    pub fn field(self, (name, ty): &(Ident, ast::Type)) -> Symbol {
        self.symbol(&name.name, name.span, SymbolKind::Field, format!("{}: {}", name.name, self.get(ty.span)))
    }

    pub fn variant(self, enumeration: &ast::Enum, variant: &ast::Variant) -> Symbol {
        let signature = format!("{}::{}", enumeration.name.name, self.variant_text(variant));
        self.symbol(&variant.name.name, variant.name.span, SymbolKind::Variant, signature)
    }

    /// From its name to its body, or to its end if it is only declared.
    fn heading(self, function: &ast::Function) -> String {
        let (name, body) = (function.name.span, function.body.span);
        match (&function.result, function.params.last().and_then(|last| last.ty.as_ref())) {
            _ if body != name => self.get(Span { end: body.start, ..name }).trim_end().into(),
            (Some(result), _) => self.get(name.to(result.span)).into(),
            (None, Some(last)) => format!("{})", self.get(name.to(last.span))),
            (None, None) => format!("{}()", function.name.name),
        }
    }

    fn fields(self, fields: &[(Ident, ast::Type)]) -> Vec<String> {
        fields.iter().map(|(name, ty)| format!("{}: {}", name.name, self.get(ty.span))).collect()
    }

    fn variant_text(self, variant: &ast::Variant) -> String {
        let (name, types) = (&variant.name.name, variant.fields.iter().map(|(_, ty)| self.get(ty.span)));
        match variant.style {
            Style::Unit => name.clone(),
            Style::Tuple => format!("{name}({})", Vec::from_iter(types).join(", ")),
            Style::Struct => format!("{name} {{ {} }}", self.fields(&variant.fields).join(", ")),
        }
    }

    /// The comment that ends on the line above a name and its attributes, if only keywords stand before the name.
    fn comment_above(self, name: Span) -> String {
        const MAX_LEAD_BYTES: usize = 200;
        let before = self.text.get(..name.start as usize).unwrap_or_default();
        let Some(line_start) = before.bytes().rev().take(MAX_LEAD_BYTES).position(|byte| byte == b'\n') else {
            return String::new();
        };
        let (above, lead) = before.split_at(before.len() - line_start);
        if !lead.trim_start().starts_with('#') && outline::pieces(lead).any(|(kind, _)| kind != Kind::Ident) {
            return String::new();
        }
        let is_attribute = |line: &&str| line.starts_with('#') && line.ends_with(']');
        let mut lines = above.lines().rev().map(str::trim).skip_while(is_attribute).peekable();
        let mut doc = Vec::new();
        if lines.peek().is_some_and(|line| line.ends_with("*/")) {
            for line in lines {
                doc.push(line.trim_end_matches("*/").trim_start_matches(['/', '*']));
                if line.contains("/*") {
                    doc.retain(|_| line.starts_with("/*"));
                    break;
                }
            }
        } else {
            let comments = lines.map_while(|line| line.strip_prefix("//").filter(|rest| !rest.starts_with('!')));
            doc.extend(comments.map(|rest| rest.trim_start_matches('/')));
        }
        let lines = doc.into_iter().rev().map(|line| line.strip_prefix(' ').unwrap_or(line));
        Vec::from_iter(lines).join("\n").trim().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::front::mind::builtins;

    #[test]
    fn each_built_in_is_explained_with_its_own_parameters() {
        assert_eq!(BUILT_INS.lines().count(), builtins::names().count());
        for builtin in builtins::names().filter_map(|name| builtins::find(name, false)) {
            let Symbol { signature, doc, .. } = Symbol::of_builtin(builtin);
            assert!(!doc.is_empty(), "`{}` is not in builtins.txt", builtin.name);
            let written = signature.trim_end_matches(')').split_once('(').unwrap().1.split(", ");
            for (written, own) in written.zip([builtin.required, builtin.optional].concat()) {
                assert!(own.split('|').any(|name| Some(name) == written.split('=').next()), "{signature}");
            }
        }
    }
}
