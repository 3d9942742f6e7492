//! Lambdas and dependent types, each of which opens a scope, and their patterns.

use super::{Printer, Scope, Text, atom};
use crate::front::mim::graph::{Def, Kind, Names, World};
use std::collections::BTreeSet;
use std::fmt::Write;

const MAX_INDENT: usize = 16;

impl Printer<'_> {
    pub(super) fn binder(&mut self, def: Def) -> Text {
        let (world, own) = (self.world, self.scopes.len());
        let (kind, label, var, operands) = (world.kind(def), world.label(def), world.var(def), world.operands(def));
        if (kind == Kind::Lambda || world.is_recursive(def)) && self.program.is_none() {
            return atom(label.name.clone());
        }
        self.scopes.push(Scope::default());
        let mut scopes = BTreeSet::new();
        let own_name = world.is_recursive(def).then(|| self.fresh(&label.name));
        if let Some(name) = &own_name {
            self.known.insert(def, Text { scopes: BTreeSet::from([own]), ..atom(name) });
        }
        let (text, name) = match kind {
            Kind::Lambda => self.lambda(def, &mut scopes),
            Kind::Sigma => (format!("[{}]", self.components(var, def, &label.parameters, &mut scopes)), None),
            Kind::Pi { is_implicit } => {
                let (pattern, [open, close]) = (
                    self.pattern(var, &label.parameters, &mut scopes),
                    if is_implicit { ["{", "}"] } else { ["[", "]"] },
                );
                (format!("{open}{pattern}{close} → {}", self.inline(operands[1], &mut scopes)), None)
            }
            _ => {
                let (extent, [open, close]) = (
                    self.part(operands[0], false, &mut scopes),
                    if kind == Kind::Pack { ["‹", "›"] } else { ["«", "»"] },
                );
                let index = self.parameter(var, &label.parameters);
                (format!("{open}{index}: {extent}; {}{close}", self.inline(operands[1], &mut scopes)), None)
            }
        };
        let scope = self.scopes.pop().unwrap_or_default();
        scope.named.iter().for_each(|def| _ = self.known.remove(def));
        scope.parameters.iter().for_each(|name| _ = self.taken.remove(name));
        scopes.extend(scope.uses);
        scopes.retain(|&scope| scope < own);
        if let Some(name) = own_name {
            return self.declare(def, name.clone(), format!("rec {name} = {text};"), scopes);
        }
        match name {
            Some(name) => self.declare(def, name, text, scopes),
            None => Text { is_atom: !matches!(kind, Kind::Pi { .. }), scopes, ..atom(text) },
        }
    }

    /// An expression with the declarations that it adds to the innermost scope in front of it, for use inside a type.
    fn inline(&mut self, def: Def, scopes: &mut BTreeSet<usize>) -> String {
        let own = self.scopes.len() - 1;
        let count = self.scopes[own].named.len();
        let text = self.part(def, false, scopes);
        let scope = &mut self.scopes[own];
        scope.named.drain(count..).for_each(|def| _ = self.known.remove(&def));
        let declarations = std::mem::take(&mut scope.declarations);
        if declarations.is_empty() { text } else { format!("({} {text})", declarations.join(" ")) }
    }

    fn lambda(&mut self, def: Def, scopes: &mut BTreeSet<usize>) -> (String, Option<String>) {
        let (world, own) = (self.world, self.scopes.len() - 1);
        let (label, var, pi) = (world.label(def), world.var(def), world.ty(def));
        let is_extern =
            self.program.as_ref().is_some_and(|(program, _)| program.externs.get(&label.name) == Some(&def));
        // An extern that is met inside another, which it calls back, is a local copy there.
        let is_extern = is_extern
            && (own == 1
                || !world
                    .reachable([def], false)
                    .iter()
                    .any(|other| self.known.get(other).is_some_and(|name| name.scopes.last() > Some(&0))));
        let name = if is_extern { label.name.clone() } else { self.fresh(&label.name) };
        let [open, close] = if world.is_implicit(pi) { ["{", "}"] } else { ["(", ")"] };
        let (&[filter, body], is_continuation) = (world.operands(def), world.operands(pi)[1] == World::BOTTOM) else {
            return Default::default();
        };
        let keyword = if is_continuation { "con" } else { "lam" };
        let mut text = format!(
            "{keyword} {}{name} {open}{}{close}",
            if is_extern { "extern " } else { "" },
            self.pattern(var, &label.parameters, scopes)
        );
        if world.literal_value(filter) != Some((!is_continuation).into()) {
            _ = write!(text, "@({})", self.inline(filter, scopes));
        }
        if !is_continuation {
            _ = write!(text, ": {}", self.codomain(pi, var, scopes));
        }
        self.known.insert(def, Text { scopes: BTreeSet::from([own]), ..atom(&name) });
        self.scopes[own].named.push(def);
        let result = self.part(body, false, scopes);
        let indent = if own <= MAX_INDENT { "\n    " } else { "\n" };
        text.push_str(" =");
        for line in std::mem::take(&mut self.scopes[own].declarations).into_iter().chain([result + ";"]) {
            _ = write!(text, "{indent}{}", if own <= MAX_INDENT { line.replace('\n', indent) } else { line });
        }
        (text, Some(name))
    }

    /// A function type's codomain, with the names of the lambda's variable for its own.
    fn codomain(&mut self, pi: Def, var: Def, scopes: &mut BTreeSet<usize>) -> String {
        if let Some((theirs, name)) = self.world.binder(pi).map(|binder| binder.var).zip(self.known.get(&var).cloned())
        {
            self.scopes.last_mut().into_iter().for_each(|scope| scope.named.push(theirs));
            self.known.insert(theirs, name);
        }
        self.inline(self.world.operands(pi)[1], scopes)
    }

    fn parameter(&mut self, def: Def, names: &Names) -> String {
        let name = self.name(names);
        self.scopes.last_mut().into_iter().for_each(|scope| scope.named.push(def));
        self.known.insert(def, name.clone());
        name.text
    }

    fn name(&mut self, names: &Names) -> Text {
        let (name, own) = (self.fresh(names.name.as_deref().unwrap_or("v")), self.scopes.len() - 1);
        self.scopes[own].parameters.push(name.clone());
        Text { scopes: BTreeSet::from([own]), ..atom(name) }
    }

    /// What stands between a parameter list's brackets.
    fn pattern(&mut self, var: Def, names: &Names, scopes: &mut BTreeSet<usize>) -> String {
        let ty = self.world.ty(var);
        if ty == World::UNIT_TYPE {
            return String::new();
        }
        if names.parts.as_ref().is_none_or(|parts| self.world.literal_arity(ty) != Some(parts.len() as u64)) {
            let ty = self.inline(ty, scopes);
            return format!("{}: {ty}", self.parameter(var, names));
        }
        self.components(var, ty, names, scopes)
    }

    /// A component of a pattern, and what stands for it. Its own components keep their names, since ports have them.
    fn item(
        &mut self,
        ty: Def,
        names: &Names,
        is_in_parentheses: bool,
        scopes: &mut BTreeSet<usize>,
    ) -> (String, Text) {
        let world = self.world;
        let is_split = |parts: &&Vec<Names>| {
            is_in_parentheses && world.binder(ty).is_none() && world.literal_arity(ty) == Some(parts.len() as u64)
        };
        let Some(parts) = names.parts.as_ref().filter(is_split) else {
            let (ty, name) = (self.inline(ty, scopes), self.name(names));
            return (format!("{}: {ty}", name.text), name);
        };
        let component = |position: usize| world.operands(ty)[if world.kind(ty) == Kind::Array { 1 } else { position }];
        let items = parts.iter().enumerate().map(|(position, part)| self.item(component(position), part, true, scopes));
        let (items, parts): (Vec<_>, Vec<Text>) = items.unzip();
        let names: Vec<_> = parts.iter().map(|part| part.text.as_str()).collect();
        let whole = atom(format!("({})", names.join(", ")));
        let whole = Text { scopes: BTreeSet::from([self.scopes.len() - 1]), parts, ..whole };
        (format!("({})", items.join(", ")), whole)
    }

    /// Names each component of a variable of a tuple type, and the variable as the tuple of those.
    fn components(&mut self, var: Def, ty: Def, names: &Names, scopes: &mut BTreeSet<usize>) -> String {
        let (world, own) = (self.world, self.scopes.len() - 1);
        let wholes: Vec<_> = [var].into_iter().chain(world.binder(ty).map(|sigma| sigma.var)).collect();
        let is_in_parentheses =
            world.kind(world.operands(var)[0]) == Kind::Lambda && !world.is_implicit(world.ty(world.operands(var)[0]));
        let (mut items, mut parts) = (Vec::new(), Vec::new());
        for position in 0..world.literal_arity(ty).unwrap_or(0) as usize {
            let component = world.operands(ty).get(if world.kind(ty) == Kind::Array { 1 } else { position });
            let (Some(&component), own_names) =
                (component, names.parts.iter().flatten().nth(position).cloned().unwrap_or_default())
            else {
                break;
            };
            let (item, name) = self.item(component, &own_names, is_in_parentheses, scopes);
            self.components.extend(wholes.iter().map(|&whole| ((whole, position as u64), name.clone())));
            items.push(item);
            parts.push(name.text);
        }
        self.scopes[own].named.push(var);
        self.known.insert(var, Text { scopes: BTreeSet::from([own]), ..atom(format!("({})", parts.join(", "))) });
        items.join(", ")
    }
}
