//! The Mim front end: a dependently typed graph that is evaluated while it is built, and whose first-order roots become
//! functions of the IR.

pub mod bridge;
mod dot;
mod elaborate;
mod extract;
mod graph;
mod plugins;
mod print;
mod syntax;
#[cfg(test)]
mod tests;

use crate::diagnostics::{Code, Diagnostic, FileId, Sources};
use crate::ir::IRModule;
use elaborate::Elaborator;
use graph::{Def, World};
use indexmap::IndexMap;
use plugins::Plugins;
use std::path::{Path, PathBuf};
use syntax::ast::{File, Name};

/// The nodes that evaluation may visit, and how many more each byte of source allows.
const FUEL: u64 = 10_000_000;
const FUEL_PER_BYTE: u64 = 10;

/// Reads a file as source text.
pub type Reader<'a> = &'a mut dyn FnMut(&mut Sources, &Path) -> Result<FileId, Diagnostic>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Drawing {
    /// The nodes that the externs reach, with their operands
    #[default]
    Graph,
    /// The same, with dashed edges to their types
    Types,
    /// The nesting tree of the lambdas
    Nest,
}

pub struct Program {
    world: World,
    /// The roots.
    externs: IndexMap<String, Def>,
    /// The plugins that it loaded, and whether each is one and not an import.
    dependencies: Vec<(String, bool)>,
    /// The axioms from this position on are its own.
    first_own_axiom: usize,
}

/// `folders` starts with the file's own. Imports are looked for in all of them, and plugins in the others.
/// The built-in plugins in `also` are loaded whether or not the file names them.
/// Without `support`, whatever a plugin has written in MIND can be neither folded nor compiled.
pub fn compile(
    sources: &mut Sources,
    file: FileId,
    folders: &[PathBuf],
    also: &[&str],
    read: Reader,
    support: Option<extract::Support>,
) -> Result<Program, Vec<Diagnostic>> {
    let bytes = sources.file(file).map_or(0, |file| file.text.len() as u64);
    let mut loader =
        Loader { sources, folders, read, plugins: Plugins::default(), seen: Vec::new(), files: Vec::new() };
    let main = loader.load(file).map_err(|error| vec![error])?;
    for name in also {
        let file = loader.sources.add(format!("<needs {name}>"), format!("plugin {name};"));
        loader.load(file).map_err(|error| vec![error])?;
    }
    let (mut world, mut errors) = (World::new(FUEL + FUEL_PER_BYTE * bytes), Vec::new());
    world.support = support;
    let mut elaborator = Elaborator::new(&mut world, &loader.plugins).map_err(|error| vec![error])?;
    for (dependency, is_plugin) in &loader.files {
        elaborator.dependency(&dependency.declarations, *is_plugin, &mut errors);
    }
    let first_own_axiom = elaborator.axiom_count();
    elaborator.file(&main.declarations, &mut errors);
    let mut externs = elaborator.externs;
    if errors.is_empty() {
        errors.extend(world.run_phases(externs.values_mut()).err());
    }
    if let Some(&request) = externs.get("_compile") {
        let message = "mindc runs its own optimizations, and not the pipeline that `_compile` asks for";
        world.warnings.push(Diagnostic::warning(world.label(request).span, message));
    }
    let needs_heap =
        |def| world.axiom_of(def).is_some_and(|axiom| matches!(&*axiom.tag, "%mem.Ptr" | plugins::C_FUNCTION));
    world.has_heap = world.reachable(externs.values().copied(), true).into_iter().any(needs_heap);
    let dependencies = main.dependencies.into_iter().map(|(name, is_plugin)| (name.text, is_plugin)).collect();
    if errors.is_empty() { Ok(Program { world, externs, dependencies, first_own_axiom }) } else { Err(errors) }
}

impl Program {
    /// From now on, code whose derivative would be wrong is an error.
    pub fn expect_derivatives(&mut self) {
        self.world.is_differentiated = true;
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &self.world.warnings
    }

    /// A module whose entries are the externs with these names, or else all that are first-order.
    /// With `needs_entry`, it is an error if there are externs and none of them is.
    pub fn extract_ir(&mut self, names: &[String], needs_entry: bool) -> Result<IRModule, Diagnostic> {
        let mut roots: Vec<_> = self
            .externs
            .iter()
            .filter(|(name, _)| names.is_empty() || names.contains(name))
            .map(|(_, &root)| root)
            .collect();
        if names.is_empty() {
            let first_order: Vec<_> =
                roots.iter().copied().filter(|&root| extract::is_first_order(&mut self.world, root)).collect();
            if !first_order.is_empty() || !needs_entry {
                roots = first_order;
            }
        }
        self.world.is_only_checked = !needs_entry;
        extract::extract(&mut self.world, &roots)
    }
}

struct Loader<'a, 'r> {
    sources: &'a mut Sources,
    folders: &'a [PathBuf],
    read: Reader<'r>,
    plugins: Plugins,
    /// Each name, and whether it was the built-in one.
    seen: Vec<(String, bool)>,
    /// Each after those that it needs, and whether it is a plugin.
    files: Vec<(File, bool)>,
}

impl<'a> Loader<'a, '_> {
    fn load(&mut self, file: FileId) -> Result<File, Diagnostic> {
        let parsed = syntax::parse(self.sources, file)?;
        let is_built_in = self.plugins.built_in_files.contains(&file);
        // To name one of its annexes is enough for a built-in plugin.
        let mentioned = parsed.mentioned.iter().filter(|name| !is_built_in && plugins::built_in(&name.text).is_some());
        let stated = parsed.dependencies.iter().map(|(name, is_plugin)| (name, *is_plugin));
        for (name, is_plugin) in stated.chain(mentioned.map(|name| (name, true))) {
            // Each of the two brings the other, and `core` is the one that comes last.
            let text = if name.text == "mem" && !is_built_in { "core" } else { &name.text };
            let name = Name { text: text.to_owned(), span: name.span };
            let is_own_file = !is_built_in && !is_plugin && self.folder_of(&name.text, false).is_some();
            let built_in = plugins::built_in(&name.text).filter(|_| !is_own_file);
            let key = (name.text.clone(), built_in.is_some());
            if !self.seen.contains(&key) {
                self.seen.push(key);
                let file = match built_in {
                    Some(text) => self.sources.add(format!("<{}.mim>", name.text), text),
                    None => self.find(&name, is_plugin)?,
                };
                self.plugins.built_in_files.extend(built_in.map(|_| file));
                let dependency = self.load(file)?;
                // Programs use `RE` and `Char`, so that plugin shows its names as an import does.
                self.files.push((dependency, is_plugin && name.text != "regex"));
            }
        }
        Ok(parsed)
    }

    fn folder_of(&self, name: &str, is_plugin: bool) -> Option<&'a PathBuf> {
        // The first folder is the file's own, whose libraries nobody has vouched for.
        self.folders.iter().skip(is_plugin.into()).find(|folder| folder.join(format!("{name}.mim")).is_file())
    }

    fn find(&mut self, Name { text: name, span }: &Name, is_plugin: bool) -> Result<FileId, Diagnostic> {
        let Some(folder) = self.folder_of(name, is_plugin) else {
            let error = Diagnostic::error(Code::UNDEFINED_NAME, *span, format!("there is no `{name}.mim`"));
            let built_in = plugins::BUILT_IN.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ");
            return Err(error.note(format!("`-P DIR` names a folder to look in; the built-in plugins are {built_in}")));
        };
        let library = Path::new(".").join(folder).join(format!("libmim_{name}.so"));
        if is_plugin && library.is_file() {
            self.plugins
                .load_library(&library)
                .map_err(|why| Diagnostic::plain(format!("cannot load the plugin `{name}`: {why}")).at(*span))?;
        }
        (self.read)(self.sources, &folder.join(format!("{name}.mim")))
    }
}
