//! From the syntax tree to the graph. Names are resolved here and leave no trace in it.

mod expressions;
mod functions;
mod implicits;

use super::graph::{Built, Def, Kind, Label, Names, World};
use super::plugins::Plugins;
use super::syntax::ast::{self, Declaration, Name, Pattern};
use crate::diagnostics::{Code, Diagnostic, Span};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use std::rc::Rc;

pub struct Elaborator<'a> {
    world: &'a mut World,
    plugins: &'a Plugins,
    /// Each name's meanings, innermost last. `None` stands for a declaration that had an error.
    names: FxHashMap<String, Vec<Option<Def>>>,
    bound: Vec<String>,
    /// The number of binders around the expression in hand.
    level: u32,
    pub externs: IndexMap<String, Def>,
}

/// The message of an error that only follows from an earlier one.
const ALREADY_REPORTED: &str = "";

impl<'a> Elaborator<'a> {
    pub fn new(world: &'a mut World, plugins: &'a Plugins) -> Built<Elaborator<'a>> {
        let mut elaborator = Elaborator {
            world,
            plugins,
            names: FxHashMap::default(),
            bound: Vec::new(),
            level: 0,
            externs: IndexMap::new(),
        };
        for (name, def) in predefined(elaborator.world)? {
            elaborator.bind(&name, Some(def));
        }
        Ok(elaborator)
    }

    /// An import shows all of its names, and a plugin only its annexes. The externs of neither are roots.
    pub fn dependency(&mut self, declarations: &[Declaration], is_plugin: bool, errors: &mut Vec<Diagnostic>) {
        let mark = self.bound.len();
        self.file(declarations, errors);
        self.externs.clear();
        if is_plugin {
            self.unbind_to(mark);
        }
    }

    pub fn axiom_count(&self) -> usize {
        self.world.axioms.len()
    }

    /// Goes on after an error, with the next declaration.
    pub fn file(&mut self, declarations: &[Declaration], errors: &mut Vec<Diagnostic>) {
        for declaration in declarations {
            let mark = self.bound.len();
            let Err(error) = self.declaration(declaration) else { continue };
            self.unbind_to(mark);
            self.level = 0;
            errors.extend((error.message != ALREADY_REPORTED).then_some(error));
            if self.world.fuel == 0 {
                return;
            }
            match declaration {
                Declaration::Let(pattern, _) => self.poison(pattern),
                Declaration::Functions(functions) => {
                    functions.iter().for_each(|function| self.bind(&function.name.text, None))
                }
                Declaration::Axiom(axiom) => self.bind(&axiom.name.text, None),
            }
        }
    }

    fn poison(&mut self, pattern: &Pattern) {
        pattern.name.iter().for_each(|name| self.bind(&name.text, None));
        pattern.parts.iter().flatten().for_each(|part| self.poison(part));
    }

    fn declaration(&mut self, declaration: &Declaration) -> Built<()> {
        match declaration {
            Declaration::Let(pattern, value) => {
                let value = self.expr(value)?;
                self.destructure(pattern, value, true)
            }
            Declaration::Functions(functions) => self.functions(functions).map(|_| ()),
            Declaration::Axiom(axiom) => self.axiom(axiom),
        }
    }

    fn axiom(&mut self, axiom: &ast::Axiom) -> Built<()> {
        let ty = self.ty(&axiom.ty)?;
        if !self.world.is_closed(ty) {
            return Err(Diagnostic::error(
                Code::TYPE_MISMATCH,
                axiom.ty.span,
                "an axiom's type must have no free variables",
            ));
        }
        let arguments =
            std::iter::successors(self.world.as_pi(ty), |&[_, codomain]| self.world.as_pi(codomain)).count();
        let plugin = axiom.name.text[1..].split('.').next().unwrap_or_default();
        if self.plugins.is_reserved(plugin, axiom.name.span.file) {
            return Err(Diagnostic::error(
                Code::DUPLICATE_NAME,
                axiom.name.span,
                format!("only the plugin `{plugin}` declares its axioms"),
            ));
        }
        let curry = axiom.curry.map_or(arguments, |curry| curry as usize);
        let with_tag = |sub: &Name| Name { text: format!("{}.{}", axiom.name.text, sub.text), span: sub.span };
        let mut spellings: Vec<Vec<_>> = axiom.subs.iter().map(|names| names.iter().map(with_tag).collect()).collect();
        if spellings.is_empty() {
            spellings.push(vec![axiom.name.clone()]);
        }
        for (sub, names) in spellings.iter().enumerate() {
            let position = self.world.axioms.len() as u32;
            self.world.axioms.push(self.plugins.axiom(&axiom.name.text, &names[names.len() - 1].text, sub, curry));
            let def = self.world.intern(Kind::Axiom(position), ty, Vec::new())?;
            names.iter().try_for_each(|name| self.define(name, def))?;
        }
        Ok(())
    }

    fn define(&mut self, name: &Name, def: Def) -> Built<()> {
        if !name.text.starts_with('%') {
            self.bind(&name.text, Some(def));
        } else if self.level > 0 {
            return Err(Diagnostic::error(Code::UNSUPPORTED, name.span, "an annex is declared at the top of a file"));
        } else if self.world.annexes.insert(name.text.clone(), def).is_some() {
            return Err(Diagnostic::error(
                Code::DUPLICATE_NAME,
                name.span,
                format!("`{}` is declared twice", name.text),
            ));
        }
        Ok(())
    }

    fn bind(&mut self, name: &str, def: Option<Def>) {
        if name != "_" {
            self.names.entry(name.to_owned()).or_default().push(def);
            self.bound.push(name.to_owned());
        }
    }

    fn unbind_to(&mut self, mark: usize) {
        for name in self.bound.drain(mark..) {
            self.names.get_mut(&name).and_then(Vec::pop);
        }
    }

    /// Runs `build` with names of its own.
    fn scoped<T>(&mut self, build: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        let (mark, level) = (self.bound.len(), self.level);
        let built = build(self);
        self.unbind_to(mark);
        self.level = level;
        built
    }

    fn look_up(&self, name: &str, span: Span) -> Built {
        if let Some(meaning) = self.names.get(name).and_then(|meanings| meanings.last()) {
            return meaning.ok_or_else(|| Diagnostic::plain(ALREADY_REPORTED));
        }
        self.world.annexes.get(name).copied().ok_or_else(|| {
            let error = Diagnostic::error(Code::UNDEFINED_NAME, span, format!("`{name}` is not defined"));
            let plugin = name.strip_prefix('%').and_then(|annex| annex.split_once('.')).map(|(plugin, _)| plugin);
            let is_loaded =
                |plugin: &&str| self.world.annexes.keys().any(|annex| annex[1..].split('.').next() == Some(plugin));
            if let Some(plugin) = plugin.filter(|plugin| !is_loaded(plugin)) {
                return error.note(format!("its plugin is loaded by `plugin {plugin};` at the top of the file"));
            }
            error.suggest(name, self.bound.iter().chain(self.world.annexes.keys()).map(String::as_str))
        })
    }

    /// Binds a pattern's names to the parts of `value`.
    fn destructure(&mut self, pattern: &Pattern, value: Def, checks_types: bool) -> Built<()> {
        if let Some(ty) = pattern.ty.as_ref().filter(|_| checks_types) {
            let ty = self.ty(ty)?;
            self.world.span = pattern.span;
            self.world.check(value, ty)?;
        }
        if let Some(parts) = &pattern.parts {
            self.world.span = pattern.span;
            if parts.is_empty() {
                self.world.check(value, World::UNIT_TYPE)?;
            }
            let elements = self.world.projections(value, parts.len() as u64)?;
            parts.iter().zip(elements).try_for_each(|(part, element)| self.destructure(part, element, checks_types))?;
        }
        pattern.name.iter().try_for_each(|name| self.define(name, value))
    }

    /// The type that a pattern spells out. Each part sees the names of those before it.
    fn pattern_type(&mut self, pattern: &Pattern) -> Built {
        match (&pattern.ty, pattern.parts.as_deref()) {
            (Some(ty), _) => self.ty(ty),
            (None, Some([only])) => self.pattern_type(only),
            (None, Some(parts)) => self.scoped(|this| {
                let sigma = this.open(Kind::Sigma, None, parts.len(), "", pattern.span, names(pattern));
                for (position, part) in parts.iter().enumerate() {
                    let component = this.pattern_type(part)?;
                    this.world.add_operand(sigma, component);
                    let element = this.world.project(this.world.var(sigma), parts.len() as u64, position as u64)?;
                    this.destructure(part, element, false)?;
                }
                this.world.close_sigma(sigma)
            }),
            (None, None) => Err(Diagnostic::error(Code::CANNOT_INFER, pattern.span, "this parameter needs a type")),
        }
    }

    /// Starts a binder, which what follows in this scope is inside of.
    fn open(
        &mut self,
        kind: Kind,
        domain: Option<Def>,
        arity: usize,
        name: &str,
        span: Span,
        parameters: Names,
    ) -> Def {
        self.level += 1;
        self.world.open(
            kind,
            domain,
            arity,
            Rc::new(Label { name: name.to_owned(), span, parameters, level: self.level }),
        )
    }
}

fn names(pattern: &Pattern) -> Names {
    let name = pattern.name.as_ref().map(|name| name.text.clone()).filter(|name| name != "_");
    match pattern.parts.as_deref() {
        Some([only]) => {
            let inner = names(only);
            Names { name: inner.name.or(name), ..inner }
        }
        parts => Names { name, parts: parts.map(|parts| parts.iter().map(names).collect()) },
    }
}

/// The names that every file starts with.
fn predefined(world: &mut World) -> Built<Vec<(String, Def)>> {
    let (yes, no) = (world.boolean(true)?, world.boolean(false)?);
    let mut names = vec![("tt".to_owned(), yes), ("ff".to_owned(), no), ("Bool".to_owned(), world.ty(yes))];
    for bits in [1, 8, 16, 32, 64] {
        let size = world.nat((1u128 << bits) as u64)?;
        names.extend([(format!("i{bits}"), size), (format!("I{bits}"), world.idx(size)?)]);
    }
    Ok(names)
}
