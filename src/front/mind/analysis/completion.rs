//! The names that may stand at a place.

use super::checked::Analysis;
use super::meanings::{Meaning, Named, Resolver, always_in_scope, library_modules, module};
use super::mentions::{Mention, Use};
use super::symbols::{Symbol, SymbolKind};
use crate::diagnostics::FileId;
use crate::ir::DType;
use crate::syntax::{self, KEYWORDS, Kind, outline};
use indexmap::IndexMap;
use std::ops::Range;

/// Stands for the name that is about to be typed.
const PLACEHOLDER: &str = "_x_";
/// These are keywords only in places.
const MORE_KEYWORDS: [&str; 4] = ["enum", "loop", "match", "type"];

/// The name that a cursor is in or behind.
fn name_at(text: &str, at: usize) -> Option<Range<usize>> {
    let mut near = outline::pieces(text).skip_while(|(_, own)| own.end < at).take_while(|(_, own)| own.start <= at);
    near.find(|(kind, _)| *kind == Kind::Ident).map(|(_, name)| name)
}

/// The text as it may be once the name at the cursor is typed and its line is finished. `None` in a comment, a string or
/// a number.
pub fn with_name_at(text: &str, at: usize) -> Option<String> {
    let (kind, token) = outline::pieces(text).find(|(_, own)| own.end >= at && own.start < at).unzip();
    let is_inside = token.clone().is_some_and(|token| token.end > at);
    match kind {
        Some(Kind::LineComment | Kind::Number | Kind::Invalid) => return None,
        Some(Kind::BlockComment | Kind::Text) if is_inside => return None,
        _ => {}
    }
    let is_name = name_at(text, at).is_some_and(|name| !syntax::is_keyword(&text[name]));
    let mut text = text.to_owned();
    text.insert_str(at, if is_name { "" } else { PLACEHOLDER });

    let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    let (mut closers, mut end, mut wants_block) = (Vec::new(), start, false);
    for (kind, range) in outline::pieces(line).filter(|(kind, _)| !matches!(kind, Kind::LineComment | Kind::Semicolon))
    {
        match &line[range.clone()] {
            "(" => closers.push(')'),
            "[" => closers.push(']'),
            ")" | "]" => _ = closers.pop(),
            "if" | "for" | "while" | "match" | "fn" => wants_block = true,
            "{" => wants_block = false,
            _ => {}
        }
        if kind != Kind::CloseBrace || start + range.start < at {
            end = start + range.end;
        }
    }
    let closers = String::from_iter(closers.into_iter().rev()) + if wants_block { " {}" } else { "" };
    let finished = |ending: &str| [&text[..end], ending, &text[end..]].concat();
    let candidates = [String::new(), closers.clone(), closers + " => 0"].map(|ending| finished(&ending));
    candidates.into_iter().min_by_key(|text| syntax::parse_from(text, 0, FileId::LIBRARY).1.len())
}

impl Analysis {
    /// For the text of [`with_name_at`]. The nearest come first.
    pub fn completions(&self, at: usize) -> Vec<Symbol> {
        let Some(name) = name_at(self.text(), at) else { return Vec::new() };
        self.resolving(|resolver| {
            let mention = resolver.mention_at(Kind::Ident, &name);
            let is_member = self.text()[..name.start].trim_end().trim_end_matches("..").ends_with('.');
            match mention {
                Some(mention) => resolver.candidates(&mention, name.end),
                None if is_member => Vec::new(),
                None => with_keywords(resolver.symbols(resolver.globals())),
            }
        })
    }
}

fn with_keywords(mut symbols: Vec<Symbol>) -> Vec<Symbol> {
    symbols.extend(KEYWORDS.iter().chain(&MORE_KEYWORDS).map(|word| Symbol::new(word, SymbolKind::Keyword, "")));
    symbols
}

impl<'a> Resolver<'a> {
    fn candidates(&self, mention: &Mention<'a>, end: usize) -> Vec<Symbol> {
        let everything = || self.symbols([self.locals(mention), self.globals()].concat());
        let only = |mut symbols: Vec<Symbol>, kinds: &[SymbolKind]| {
            symbols.retain(|symbol| kinds.contains(&symbol.kind));
            symbols
        };
        let parts = |path| self.symbols(self.path(path, mention).map_or(Vec::new(), |owner| self.parts(owner)));
        // `Net { w }` is a label and a value at once.
        let here = || self.mentions.all.iter().filter(|other| other.span == mention.span);
        let label = here().find(|other| matches!(other.what, Use::Label(..)));
        match label.unwrap_or(mention).what {
            Use::Member(base, _) => {
                let (members, shapes) = self.members(base, mention);
                let mut symbols = self.symbols(members);
                let Some(shapes) = shapes else { return symbols };
                if shapes.iter().all(|shape| shape.tensor.is_some()) {
                    symbols.extend(["shape", "T"].map(|name| Symbol::new(name, SymbolKind::Field, name)));
                    symbols.extend(
                        only(everything(), &[SymbolKind::Function]).into_iter().filter(|own| own.name != "shape"),
                    );
                } else {
                    let own = self.scope.iter().map(|(name, definition)| (*name, Meaning::Defined(name, *definition)));
                    symbols.extend(only(self.symbols(own.collect()), &[SymbolKind::Function]));
                }
                symbols
            }
            Use::Label(path, _) => parts(path),
            Use::Path(path) => match self.steps_up_to(mention, end).checked_sub(1) {
                Some(last) => parts(&path[..path.match_indices('.').nth(last).map_or(0, |(at, _)| at)]),
                None => {
                    use SymbolKind::*;
                    let mut types = only(everything(), &[Struct, Enum, Type, Module, Variant]);
                    types.push(Symbol::new("Tensor", Type, "Tensor<f32, [rows, columns]>"));
                    types
                }
            },
            Use::Dimension(_) => only(everything(), &[SymbolKind::Variable, SymbolKind::Constant]),
            Use::Module(_) => self.symbols(library_modules().filter_map(|name| Some((name, module(name)?))).collect()),
            Use::Argument(callee, _) => self.argument_names(callee, mention),
            // In a `match`, it may be the start of a path.
            Use::Binding(_) if self.starts_an_arm(end) => {
                only(everything(), &[SymbolKind::Enum, SymbolKind::Variant, SymbolKind::Struct, SymbolKind::Constant])
            }
            Use::Binding(_) | Use::Item(_) | Use::Part(..) | Use::Import(_) => Vec::new(),
            Use::Value(_) | Use::Callee(_) | Use::Expression => {
                let call = self.mentions.calls.iter().find(|(argument, _)| *argument == mention.span);
                let names = call.map_or(Vec::new(), |(_, callee)| self.argument_names(callee, mention));
                with_keywords([everything(), names].concat())
            }
        }
    }

    fn starts_an_arm(&self, end: usize) -> bool {
        self.analysis.text()[end..].trim_start().starts_with("=>")
    }

    fn argument_names(&self, callee: &'a syntax::ast::Expr, from: &Mention) -> Vec<Symbol> {
        let parameters = self.callee(callee, from).map_or(Vec::new(), |function| self.parameters(function));
        let named = |(name, meaning)| {
            Some(Symbol { name: format!("{name}="), kind: SymbolKind::Parameter, ..self.symbol(meaning)? })
        };
        parameters.into_iter().filter_map(named).collect()
    }

    /// The latest first.
    fn locals(&self, from: &Mention<'a>) -> Named<'a> {
        let innermost = |name| self.mentions.visible(name, from).find(|local| local.span != from.span);
        let mut locals = Vec::from_iter(self.mentions.local_names(from.owner).filter_map(innermost));
        locals.sort_by_key(|local| std::cmp::Reverse(local.span));
        locals.into_iter().map(|local| (local.name, self.local(local))).collect()
    }

    fn globals(&self) -> Named<'a> {
        let own = self.scope.iter().map(|(name, definition)| (*name, Meaning::Defined(name, *definition)));
        let program = &self.analysis.program;
        let imported = library_modules().filter(|name| program.imports_module(<_>::default(), name));
        let modules = imported.filter_map(|name| Some((name, module(name)?)));
        let dtypes = DType::ALL.map(|dtype| (dtype.name(), Meaning::ElementType(dtype)));
        own.filter(|(name, _)| *name != "main")
            .chain(modules)
            .chain(always_in_scope())
            .chain(self.bare_variants())
            .chain(dtypes)
            .collect()
    }

    /// The first of each name hides the others. A variable shows its shape.
    fn symbols(&self, named: Named<'a>) -> Vec<Symbol> {
        let mut first = IndexMap::new();
        named.into_iter().for_each(|(name, meaning)| _ = first.entry(name).or_insert(meaning));
        let symbol = |(name, meaning)| {
            let symbol = self.symbol(meaning)?;
            Some(match self.shapes_of(meaning) {
                [shape] if symbol.kind == SymbolKind::Variable => {
                    Symbol { signature: format!("{name}: {}", shape.text), ..symbol }
                }
                _ => symbol,
            })
        };
        first.into_iter().filter_map(symbol).collect()
    }
}
