//! The files of a program, and the names that each of them sees.

use super::def::{Def, FileIndex};
use super::{attributes, library, models};
use crate::diagnostics::{Code, Diagnostic, FileId, Sources, Span};
use crate::ir::generic::Generics;
use crate::ir::{FuncId, IRModule};
use crate::syntax::{self, ast};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

pub enum Imported {
    Source(FileId),
    /// Its entries can be called.
    Module(IRModule),
    /// The same, with more functions, which each call instantiates.
    Generic(IRModule, Box<dyn Generics>),
    /// A module that is always imported under a name, which is this one unless the import says otherwise.
    Model {
        module: IRModule,
        name: String,
        /// Why it has only `main`, without `apply` and `weights`.
        refusal: Option<Diagnostic>,
    },
}

/// Finds the files that a program imports.
pub trait Importer {
    /// The same file gives the same [`FileId`].
    fn import(
        &mut self,
        sources: &mut Sources,
        from: FileId,
        path: &str,
        span: Span,
    ) -> Result<Imported, Vec<Diagnostic>>;
}

/// For source that lies in no folder.
pub struct NoImports;

impl Importer for NoImports {
    fn import(&mut self, _: &mut Sources, _: FileId, path: &str, _: Span) -> Result<Imported, Vec<Diagnostic>> {
        Err(vec![Diagnostic::plain(format!("`{path}` cannot be imported here"))])
    }
}

#[derive(Clone, Copy)]
pub enum Import {
    File(usize),
    Module(usize),
    Library(usize),
}

pub struct File {
    pub id: FileId,
    pub items: Vec<ast::Item>,
    imports: Vec<(Import, Span)>,
    /// The imports whose items are reached through a name.
    named_imports: Vec<(ast::Ident, Import)>,
}

/// What a module that comes from a model has besides its entries.
pub struct Model {
    /// The file that declares the struct of its weights.
    pub declarations: usize,
    pub refusal: Option<Diagnostic>,
}

pub struct Program {
    pub files: Vec<File>,
    pub modules: Vec<IRModule>,
    /// By module.
    pub models: FxHashMap<usize, Model>,
    /// By module.
    pub generics: FxHashMap<usize, Box<dyn Generics>>,
    /// The length of all the source.
    pub bytes: usize,
}

#[derive(Clone, Copy)]
pub enum Definition<'a> {
    Item(&'a ast::Item, FileIndex),
    /// An entry of one of [`Program::modules`].
    Foreign(usize, FuncId),
    /// A position among the [`Program::generics`] of a module.
    Generic(usize, usize),
    /// The `net` of `import "file" as net`.
    Import(Import),
}

pub type FileScope<'a> = IndexMap<&'a str, Definition<'a>>;

impl Program {
    pub fn constants(&self) -> impl Iterator<Item = Def<'_, ast::Const>> {
        let items =
            self.files.iter().enumerate().flat_map(|(file, own)| own.items.iter().map(move |item| (file, item)));
        items.filter_map(|(file, item)| match &item.kind {
            ast::ItemKind::Const(ast) => Some(Def { ast, file: FileIndex::Own(file) }),
            _ => None,
        })
    }

    /// Parses a file and all that it imports. Files may import each other.
    pub fn load(
        sources: &mut Sources,
        root: FileId,
        importer: &mut dyn Importer,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Program {
        let mut program = Program {
            files: Vec::new(),
            modules: Vec::new(),
            models: <_>::default(),
            generics: <_>::default(),
            bytes: 0,
        };
        let mut queue = indexmap::IndexSet::from([root]);
        while let Some(&file) = queue.get_index(program.files.len()) {
            let (tree, errors) = syntax::parse(sources, file);
            diagnostics.extend(if errors.iter().any(|error| error.code.is_some()) {
                errors
            } else {
                [errors, attributes::check(&tree)].concat()
            });
            let ast::File { mut items, main, .. } = tree;
            program.bytes += sources.file(file).map_or(0, |file| file.text.len());
            items.extend(implicit_main(main));
            let (mut imports, mut named_imports) = (FxHashMap::default(), Vec::new());
            for item in &items {
                let ast::ItemKind::Import { path, span, name } = &item.kind else { continue };
                if name.is_none() && imports.contains_key(path) {
                    continue;
                }
                let mut name = name.clone();
                let import = match importer.import(sources, file, path, *span) {
                    Ok(Imported::Source(imported)) => Import::File(queue.insert_full(imported).0),
                    Ok(Imported::Module(module)) => {
                        program.modules.push(module);
                        Import::Module(program.modules.len() - 1)
                    }
                    Ok(Imported::Generic(module, generics)) => {
                        program.generics.insert(program.modules.len(), generics);
                        program.modules.push(module);
                        Import::Module(program.modules.len() - 1)
                    }
                    Ok(Imported::Model { module, name: stem, refusal }) => {
                        let declarations = sources.add(format!("<weights of {path}>"), models::declarations(&module));
                        let model = Model { declarations: queue.insert_full(declarations).0, refusal };
                        name.get_or_insert(ast::Ident { name: models::identifier(&stem), span: *span });
                        program.models.insert(program.modules.len(), model);
                        program.modules.push(module);
                        Import::Module(program.modules.len() - 1)
                    }
                    Err(errors) => {
                        diagnostics.extend(errors);
                        continue;
                    }
                };
                match name {
                    Some(name) => named_imports.push((name, import)),
                    None => _ = imports.insert(path, (import, *span)),
                }
            }
            let mut imports: Vec<_> = imports.into_values().collect();
            imports.extend(items.iter().flat_map(library_imports));
            imports.sort_by_key(|&(_, span)| span);
            program.files.push(File { id: file, items, imports, named_imports });
        }
        program
    }

    /// A file's own items, and the public ones of its imports that those do not shadow.
    pub fn scope(&self, file: usize, diagnostics: &mut Vec<Diagnostic>) -> FileScope<'_> {
        let mut scope = FileScope::new();
        for item in &self.files[file].items {
            let Some(name) = item.name() else { continue };
            if let Some(Definition::Item(first, _)) =
                scope.insert(&name.name, Definition::Item(item, FileIndex::Own(file)))
            {
                diagnostics.push(defined_twice(name, first.name().map_or(Span::NONE, |first| first.span)));
            }
        }
        for (name, import) in &self.files[file].named_imports {
            if scope.insert(&name.name, Definition::Import(*import)).is_some() {
                diagnostics.push(Diagnostic::error(
                    Code::DUPLICATE_NAME,
                    name.span,
                    format!("`{}` is defined twice", name.name),
                ));
            }
        }
        // A file's names hide the library's, so that the library can grow without breaking a program.
        for from_library in [false, true] {
            let (hiding, imports) = (scope.len(), self.files[file].imports.iter());
            for &(import, span) in imports.filter(|(import, _)| matches!(import, Import::Library(_)) == from_library) {
                for (name, definition) in self.exports(import) {
                    let entry = scope.entry(name);
                    if entry.index() >= hiding && !entry.or_insert(definition).is(definition) {
                        let message = format!("two imports define `{name}`");
                        diagnostics.push(Diagnostic::error(Code::DUPLICATE_NAME, span, message));
                    }
                }
            }
        }
        scope
    }

    pub fn exports(&self, import: Import) -> Vec<(&str, Definition<'_>)> {
        match import {
            Import::File(file) => (self.files[file].items.iter().filter(|item| item.public))
                .filter_map(|item| Some((&*item.name()?.name, Definition::Item(item, FileIndex::Own(file)))))
                .collect(),
            Import::Library(file) => library::exports(file)
                .filter_map(|(item, file)| Some((&*item.name()?.name, Definition::Item(item, file))))
                .collect(),
            Import::Module(module) => (self.modules[module].entries())
                .map(|(id, function, _)| (&*function.name, Definition::Foreign(module, id)))
                .chain(
                    self.generics
                        .get(&module)
                        .into_iter()
                        .flat_map(|generics| generics.functions())
                        .zip(0..)
                        .map(|(function, position)| (&*function.name, Definition::Generic(module, position))),
                )
                .chain(
                    self.models
                        .get(&module)
                        .into_iter()
                        .flat_map(|model| self.exports(Import::File(model.declarations))),
                )
                .collect(),
        }
    }

    pub fn export(&self, import: Import, name: &str) -> Option<Definition<'_>> {
        self.exports(import).into_iter().find(|(own, _)| *own == name).map(|(_, definition)| definition)
    }

    /// The struct that an entry's results make up, if it is the `weights` of a model.
    pub fn weights(&self, module: usize, id: FuncId) -> Option<Def<'_, ast::Struct>> {
        let file = self
            .models
            .get(&module)
            .filter(|_| self.modules[module].function(id).name == models::WEIGHTS)?
            .declarations;
        match &self.files[file].items.first()?.kind {
            ast::ItemKind::Struct(ast) => Some(Def { ast, file: FileIndex::Own(file) }),
            _ => None,
        }
    }

    pub fn imports_module(&self, file: FileIndex, name: &str) -> bool {
        let (FileIndex::Own(file), Some(module)) = (file, library::module(name)) else { return false };
        self.files[file].imports.iter().any(|(import, _)| matches!(import, Import::Library(own) if *own == module))
    }

    /// Where an import of `file` defines `name` without `pub`.
    pub fn private_import(&self, file: FileIndex, name: &str) -> Option<Span> {
        let FileIndex::Own(file) = file else { return None };
        let imported = self.files[file].imports.iter().filter_map(|(import, _)| match import {
            Import::File(imported) => Some(&self.files[*imported].items),
            Import::Module(_) | Import::Library(_) => None,
        });
        imported.flatten().filter_map(ast::Item::name).find(|ident| ident.name == name).map(|ident| ident.span)
    }
}

/// Other names after `std` stand for functions that are always in scope.
fn library_imports(item: &ast::Item) -> Vec<(Import, Span)> {
    let ast::ItemKind::LibraryImport(names) = &item.kind else { return Vec::new() };
    names.iter().filter_map(|name| Some((Import::Library(library::module(&name.name)?), name.span))).collect()
}

impl Definition<'_> {
    fn is(self, other: Self) -> bool {
        matches!((self, other), (Definition::Item(a, _), Definition::Item(b, _)) if std::ptr::eq(a, b))
            || matches!((self, other), (Definition::Foreign(a, _), Definition::Foreign(b, _)) if a == b)
            || matches!((self, other), (Definition::Generic(a, _), Definition::Generic(b, _)) if a == b)
    }
}

pub fn defined_twice(name: &ast::Ident, first: Span) -> Diagnostic {
    Diagnostic::error(Code::DUPLICATE_NAME, name.span, format!("`{}` is defined twice", name.name))
        .label(first, "first defined here")
}

/// The statements outside any function, as a function that returns the value of the last one.
pub fn implicit_main(mut body: ast::Block) -> Option<ast::Item> {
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
        Some(ast::Statement::Let { pattern, .. } | ast::Statement::LetElse { pattern, .. }) => pattern.span(),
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
        _ => return None,
    };
    Some(ast::Expr { kind, span: pattern.span() })
}
