//! The files of a program, and the names that each of them sees.

use super::{Imported, Importer};
use crate::diagnostics::{Code, Diagnostic, FileId, Sources, Span};
use crate::ir::{FuncId, IRModule};
use crate::syntax::{self, ast};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// A position in [`Program::files`]. The file being compiled is 0.
pub type FileIndex = usize;

#[derive(Clone, Copy)]
enum Import {
    File(FileIndex),
    Module(usize),
}

pub struct File {
    pub items: Vec<ast::Item>,
    imports: Vec<(Import, Span)>,
}

pub struct Program {
    pub files: Vec<File>,
    pub modules: Vec<IRModule>,
    /// The length of all the source.
    pub bytes: usize,
}

#[derive(Clone, Copy)]
pub enum Definition<'a> {
    Item(&'a ast::Item, FileIndex),
    /// An entry of one of [`Program::modules`].
    Foreign(usize, FuncId),
}

pub type FileScope<'a> = IndexMap<&'a str, Definition<'a>>;

impl Program {
    /// Parses a file and all that it imports. Files may import each other.
    pub fn load(
        sources: &mut Sources,
        root: FileId,
        importer: &mut dyn Importer,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Program {
        let mut program = Program { files: Vec::new(), modules: Vec::new(), bytes: 0 };
        let mut queue = indexmap::IndexSet::from([root]);
        while let Some(&file) = queue.get_index(program.files.len()) {
            let (ast::File { mut items, main }, errors) = syntax::parse(sources, file);
            diagnostics.extend(errors);
            program.bytes += sources.file(file).map_or(0, |file| file.text.len());
            items.extend(implicit_main(main));
            let mut imports = FxHashMap::default();
            for item in &items {
                let ast::ItemKind::Import { path, span } = &item.kind else { continue };
                if imports.contains_key(path) {
                    continue;
                }
                let import = match importer.import(sources, file, path, *span) {
                    Ok(Imported::Source(imported)) => Import::File(queue.insert_full(imported).0),
                    Ok(Imported::Module(module)) => {
                        program.modules.push(module);
                        Import::Module(program.modules.len() - 1)
                    }
                    Err(errors) => {
                        diagnostics.extend(errors);
                        continue;
                    }
                };
                imports.insert(path, (import, *span));
            }
            let mut imports: Vec<_> = imports.into_values().collect();
            imports.sort_by_key(|&(_, span)| span);
            program.files.push(File { items, imports });
        }
        program
    }

    /// A file's own items, and the public ones of its imports that those do not shadow.
    pub fn scope(&self, file: FileIndex, diagnostics: &mut Vec<Diagnostic>) -> FileScope<'_> {
        let mut scope = FileScope::new();
        for item in &self.files[file].items {
            let Some(name) = item.name() else { continue };
            if let Some(Definition::Item(first, _)) = scope.insert(&name.name, Definition::Item(item, file)) {
                diagnostics.push(defined_twice(name, first.name().map_or(Span::NONE, |first| first.span)));
            }
        }
        let own = scope.len();
        for &(import, span) in &self.files[file].imports {
            for (name, definition) in self.exports(import) {
                let entry = scope.entry(name);
                let imported_before = entry.index() >= own;
                if imported_before && !entry.or_insert(definition).is(definition) {
                    let error = Diagnostic::error(Code::DUPLICATE_NAME, span, format!("two imports define `{name}`"));
                    diagnostics.push(error);
                }
            }
        }
        scope
    }

    fn exports(&self, import: Import) -> Vec<(&str, Definition<'_>)> {
        match import {
            Import::File(file) => (self.files[file].items.iter().filter(|item| item.public))
                .filter_map(|item| Some((&*item.name()?.name, Definition::Item(item, file))))
                .collect(),
            Import::Module(module) => (self.modules[module].entries())
                .map(|(id, function, _)| (&*function.name, Definition::Foreign(module, id)))
                .collect(),
        }
    }

    /// Where an import of `file` defines `name` without `pub`.
    pub fn private_import(&self, file: FileIndex, name: &str) -> Option<Span> {
        let imported = self.files[file].imports.iter().filter_map(|(import, _)| match import {
            Import::File(imported) => Some(&self.files[*imported].items),
            Import::Module(_) => None,
        });
        imported.flatten().filter_map(ast::Item::name).find(|ident| ident.name == name).map(|ident| ident.span)
    }
}

impl Definition<'_> {
    fn is(self, other: Self) -> bool {
        matches!((self, other), (Definition::Item(a, _), Definition::Item(b, _)) if std::ptr::eq(a, b))
            || matches!((self, other), (Definition::Foreign(a, _), Definition::Foreign(b, _)) if a == b)
    }
}

pub fn defined_twice(name: &ast::Ident, first: Span) -> Diagnostic {
    Diagnostic::error(Code::DUPLICATE_NAME, name.span, format!("`{}` is defined twice", name.name))
        .label(first, "first defined here")
}

/// The statements outside any function, as a function that returns the value of the last one.
fn implicit_main(mut body: ast::Block) -> Option<ast::Item> {
    if body.tail.is_none() {
        body.tail = match body.statements.last()? {
            ast::Statement::Let { pattern, .. } => pattern_value(pattern),
            ast::Statement::Expr(_) => match body.statements.pop() {
                Some(ast::Statement::Expr(last)) => Some(last),
                _ => None,
            },
            _ => None,
        }
        .map(Box::new);
    }
    let start = match body.statements.first() {
        Some(ast::Statement::Let { pattern, .. }) => pattern.span(),
        Some(ast::Statement::Assign { target: first, .. } | ast::Statement::Expr(first)) => first.span,
        _ => body.tail.as_ref()?.span,
    };
    let name = ast::Ident { name: "main".to_owned(), span: start };
    let main = ast::Function { name, generics: Vec::new(), params: Vec::new(), result: None, body };
    Some(ast::Item { kind: ast::ItemKind::Function(main), public: false, attributes: Vec::new() })
}

fn pattern_value(pattern: &ast::Pattern) -> Option<ast::Expr> {
    let kind = match pattern {
        ast::Pattern::Name(ident) if ident.name == "_" => return None,
        ast::Pattern::Name(ident) => ast::ExprKind::Name(ident.name.clone()),
        ast::Pattern::Tuple(parts, _) => ast::ExprKind::Tuple(parts.iter().filter_map(pattern_value).collect()),
    };
    Some(ast::Expr { kind, span: pattern.span() })
}
