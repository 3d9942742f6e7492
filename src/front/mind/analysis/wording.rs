//! From what a name stands for to what is said of it.

use super::meanings::{Meaning, Resolver};
use super::mentions::{Local, Origin};
use super::shapes::Field;
use super::symbols::{Place, Symbol, SymbolKind};
use crate::front::mind::source::def::FileIndex;
use crate::front::mind::source::library;
use crate::front::mind::source::program::{Definition, Import};
use crate::syntax::ast::{Item, ItemKind};

impl<'a> Resolver<'a> {
    pub fn symbol(&self, meaning: Meaning<'a>) -> Option<Symbol> {
        let analysis = self.analysis;
        let root = analysis.text_of(FileIndex::ROOT);
        Some(match meaning {
            Meaning::Local(&Local { name, span, origin, .. }) => {
                let (kind, signature) = match origin {
                    Origin::Item(item) => return root.item(item),
                    Origin::Variable(Some(ty)) => (SymbolKind::Variable, format!("{name}: {}", root.get(ty.span))),
                    Origin::Variable(None) => (SymbolKind::Variable, name.into()),
                    Origin::Dimension => (SymbolKind::Variable, format!("{name}: i64")),
                    Origin::Generic => (SymbolKind::Type, name.into()),
                };
                let symbol = root.symbol(name, span, kind, signature);
                if matches!(origin, Origin::Dimension) {
                    Symbol { doc: "A dimension.".into(), ..symbol }
                } else {
                    symbol
                }
            }
            Meaning::Defined(_, Definition::Item(item, file)) => analysis.text_of(file).item(item)?,
            Meaning::Defined(name, Definition::Import(Import::Library(file))) => {
                let doc = library::text(file).lines().map_while(|line| line.strip_prefix("//!")).map(str::trim);
                let doc = Vec::from_iter(doc.take_while(|line| !line.starts_with("```"))).join("\n");
                let symbol = Symbol::new(name, SymbolKind::Module, format!("import std.{name}"));
                Symbol { place: Some(Place::Library(file, 0..0)), doc, ..symbol }
            }
            Meaning::Defined(name, Definition::Import(_)) => {
                let paths = self.imports(|_, alias| alias == Some(name));
                let signature = paths.first().map_or(name.into(), |path| format!("import {path:?} as {name}"));
                Symbol { place: Some(Place::Imported(paths, None)), ..Symbol::new(name, SymbolKind::Module, signature) }
            }
            Meaning::Defined(name, definition) => {
                let paths = self.imports(|path, _| !path.ends_with(".mind"));
                let program = &analysis.program;
                let symbol = match definition {
                    Definition::Foreign(module, id) => {
                        program.modules[module].function(id).signature.as_ref().map(|own| Symbol::of_entry(name, own))
                    }
                    Definition::Generic(module, at) => {
                        Some(Symbol::of_generic(&program.generics[&module].functions()[at]))
                    }
                    _ => None,
                };
                let symbol = symbol.unwrap_or_else(|| Symbol::new(name, SymbolKind::Function, format!("fn {name}")));
                Symbol { place: Some(Place::Imported(paths, Some(name.into()))), ..symbol }
            }
            Meaning::Variant(enumeration, variant, file) => analysis.text_of(file).variant(enumeration, variant),
            Meaning::DeclaredField(field, file) => analysis.text_of(file).field(field),
            Meaning::Field(Field { name, shape, declared }) => {
                let signature = format!("{name}: {}", shape.text);
                match *declared {
                    Some((file, span)) => analysis.text_of(file).symbol(name, span, SymbolKind::Field, signature),
                    None => Symbol::new(name, SymbolKind::Field, signature),
                }
            }
            Meaning::Parameter(param, file) => {
                let (text, name) = (analysis.text_of(file), param.pattern.span());
                let end = param.default.as_ref().map(|value| value.span).or(param.ty.as_ref().map(|ty| ty.span));
                text.symbol(text.get(name), name, SymbolKind::Parameter, text.get(name.to(end.unwrap_or(name))).into())
            }
            Meaning::BuiltIn(builtin) => Symbol::of_builtin(builtin),
            Meaning::BuiltInModule(name) => Symbol::new(name, SymbolKind::Module, name),
            Meaning::ElementType(dtype) => Symbol::new(dtype.name(), SymbolKind::Type, dtype.name()),
        })
    }

    /// The paths of those that pass a test of the path and the name.
    fn imports(&self, wanted: impl Fn(&str, Option<&str>) -> bool) -> Vec<String> {
        let path = |item: &Item| match &item.kind {
            ItemKind::Import { path, name, .. } if wanted(path, name.as_ref().map(|name| &*name.name)) => {
                Some(path.clone())
            }
            _ => None,
        };
        self.analysis.program.files[0].items.iter().filter_map(path).collect()
    }
}
