//! From the syntax tree to the graph. Names are resolved here and leave no trace in it.

mod arms;
mod axioms;
mod expressions;
mod fields;
mod functions;
mod recursive;

use super::graph::{Alias, Built, Def, Kind, Label, Names, World};
use super::plugins::Plugins;
use super::syntax::ast::{Declaration, ExprKind, Name, Pattern};
use crate::diagnostics::{Code, Diagnostic, Span};
use fields::{Fields, Record};
use functions::Returns;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use std::rc::Rc;

pub struct Elaborator<'a> {
    world: &'a mut World,
    plugins: &'a Plugins,
    /// Each name's meanings, innermost last.
    names: FxHashMap<String, Vec<Meaning>>,
    bound: Vec<String>,
    /// Where the innermost scope starts in `bound`.
    scope: usize,
    /// What `rec` has declared, with its place in `bound`.
    rec_names: Vec<(String, usize)>,
    annex_fields: FxHashMap<String, Rc<Record>>,
    /// By type and name: a field's position and the number of fields, unless two declarations disagree.
    records: FxHashMap<(Def, String), Option<(u64, u64)>>,
    returns: Returns,
    /// The types that the function declaration in hand has written so far.
    spelled: Option<Vec<(Span, Def, Option<Alias>)>>,
    /// The number of binders around the expression in hand.
    level: u32,
    pub externs: IndexMap<String, Def>,
}

struct Meaning {
    /// `None` stands for a declaration that had an error.
    def: Option<Def>,
    fields: Fields,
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
            scope: 0,
            rec_names: Vec::new(),
            annex_fields: FxHashMap::default(),
            records: FxHashMap::default(),
            returns: Returns::default(),
            spelled: None,
            level: 0,
            externs: IndexMap::new(),
        };
        for (name, def) in predefined(elaborator.world)? {
            elaborator.bind(&name, Some(def), None);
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
        self.scope = self.bound.len();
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
                Declaration::Recursive(types, functions) => {
                    let names = types.iter().map(|ty| &ty.name).chain(functions.iter().map(|function| &function.name));
                    names.for_each(|name| self.bind(&name.text, None, None))
                }
                Declaration::Axiom(axiom) => self.bind(&axiom.name.text, None, None),
                Declaration::C(name, _) => self.bind(&name.text, None, None),
                Declaration::Rule(rule) => self.bind(&rule.name.text, None, None),
            }
        }
    }

    fn poison(&mut self, pattern: &Pattern) {
        pattern.name.iter().for_each(|name| self.bind(&name.text, None, None));
        pattern.parts.iter().flatten().for_each(|part| self.poison(part));
    }

    fn declaration(&mut self, declaration: &Declaration) -> Built<()> {
        match declaration {
            Declaration::Let(pattern, value) => {
                let def = self.expr(value)?;
                match pattern {
                    Pattern { name: Some(name), parts: None, ty: None, .. } => {
                        self.define(name, def, self.fields_of(value))
                    }
                    _ => self.destructure(pattern, def, true),
                }
            }
            Declaration::Recursive(types, functions) => {
                self.recursive_types(types).and_then(|()| self.functions(functions)).map(|_| ())
            }
            Declaration::Axiom(axiom) => self.axiom(axiom),
            Declaration::C(name, ty) => self.c_function(name, ty),
            Declaration::Rule(rule) => self.rule(rule),
        }
    }

    fn define(&mut self, name: &Name, def: Def, fields: Fields) -> Built<()> {
        if !name.text.starts_with('%') {
            self.bind(&name.text, Some(def), fields);
        } else if self.level > 0 {
            return Err(Diagnostic::error(Code::UNSUPPORTED, name.span, "an annex is declared at the top of a file"));
        } else if self.world.annexes.insert(name.text.clone(), def).is_some() {
            return Err(Diagnostic::error(
                Code::DUPLICATE_NAME,
                name.span,
                format!("`{}` is declared twice", name.text),
            ));
        } else {
            self.annex_fields.extend(fields.map(|fields| (name.text.clone(), fields)));
            if self.world.ty(def) == World::STAR && self.world.kind(def) == Kind::App {
                self.world.aliases.insert(def, (name.text.clone(), Vec::new()));
            }
        }
        Ok(())
    }

    fn bind(&mut self, name: &str, def: Option<Def>, fields: Fields) {
        if name != "_" {
            self.names.entry(name.to_owned()).or_default().push(Meaning { def, fields });
            self.bound.push(name.to_owned());
        }
    }

    fn unbind_to(&mut self, mark: usize) {
        while self.rec_names.pop_if(|(_, place)| *place >= mark).is_some() {}
        for name in self.bound.drain(mark..) {
            self.names.get_mut(&name).and_then(Vec::pop);
        }
    }

    /// Runs `build` with names of its own.
    fn scoped<T>(&mut self, build: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        let (mark, level) = (self.bound.len(), self.level);
        let outer = std::mem::replace(&mut self.scope, mark);
        let built = build(self);
        self.unbind_to(mark);
        (self.level, self.scope) = (level, outer);
        built
    }

    fn meaning(&self, name: &str) -> Option<&Meaning> {
        self.names.get(name)?.last()
    }

    fn look_up(&self, name: &str, span: Span) -> Built {
        if let Some(meaning) = self.meaning(name) {
            return meaning.def.ok_or_else(|| Diagnostic::plain(ALREADY_REPORTED));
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
    fn destructure(&mut self, pattern: &Pattern, mut value: Def, checks_types: bool) -> Built<()> {
        if let Some(ExprKind::Block(declarations, _)) = pattern.ty.as_ref().map(|ty| &ty.kind) {
            declarations.iter().try_for_each(|declaration| self.declaration(declaration))?;
        }
        if let Some(ty) = pattern.ty.as_ref().filter(|_| checks_types) {
            let ty = self.ty(ty)?;
            self.world.span = pattern.span;
            value = self.world.coerce(value, ty)?;
        }
        if let Some(parts) = &pattern.parts {
            self.world.span = pattern.span;
            if parts.is_empty() {
                self.world.check(value, World::UNIT_TYPE)?;
            }
            let elements = self.world.projections(value, parts.len() as u64)?;
            parts.iter().zip(elements).try_for_each(|(part, element)| self.destructure(part, element, checks_types))?;
        }
        pattern.name.iter().try_for_each(|name| self.define(name, value, self.fields_of_pattern(pattern)))
    }

    /// The type that a pattern spells out. Each part sees the names of those before it.
    fn pattern_type(&mut self, pattern: &Pattern) -> Built {
        match (&pattern.ty, pattern.parts.as_deref()) {
            (Some(ty), _) => self.ty(ty),
            (None, Some([only])) => self.pattern_type(only),
            (None, Some(parts)) => self.scoped(|this| {
                let sigma = this.open(Kind::Sigma, None, parts.len(), "", pattern.span, names(pattern));
                this.fill_sigma(sigma, parts)?;
                this.world.close_sigma(sigma)
            }),
            (None, None) => Err(Diagnostic::error(Code::CANNOT_INFER, pattern.span, "this parameter needs a type")),
        }
    }

    fn fill_sigma(&mut self, sigma: Def, parts: &[Pattern]) -> Built<()> {
        for (position, part) in parts.iter().enumerate() {
            let component = self.pattern_type(part)?;
            self.world.add_operand(sigma, component);
            let element = self.world.project(self.world.var(sigma), parts.len() as u64, position as u64)?;
            self.destructure(part, element, false)?;
        }
        Ok(())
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
    let top = world.intern(Kind::Top, World::STAR, Vec::new())?;
    names.extend([("top".to_owned(), top), ("Univ".to_owned(), World::NAT)]);
    for bits in [1, 8, 16, 32, 64] {
        let size = world.nat((1u128 << bits) as u64)?;
        names.extend([(format!("i{bits}"), size), (format!("I{bits}"), world.idx(size)?)]);
    }
    Ok(names)
}
