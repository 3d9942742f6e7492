//! The graph as Mim text that parses again.
//!
//! Scopes are made up as it goes: a lambda or a shared node is declared in the innermost scope whose names it uses.

mod binders;

use super::Program;
use super::graph::{Def, Kind, Names, Spellings, World};
use super::plugins::float_dtype;
use super::syntax::is_plain_name;
use crate::ir::{DType, Scalar};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::fmt::Write;

/// Messages show no more nodes than this.
const MAX_SHOWN: usize = 60;
/// Nor more elements of one tuple.
const MAX_LISTED: usize = 16;
/// Longer expressions get a name, which bounds their nesting.
const MAX_INLINE: usize = 80;

#[derive(Clone, Default)]
struct Text {
    text: String,
    /// Whether it can be an argument without parentheses.
    is_atom: bool,
    /// The open scopes whose names it uses.
    scopes: BTreeSet<usize>,
    /// For a nested pattern: what stands for each component.
    parts: Vec<Text>,
}

#[derive(Default)]
struct Scope {
    declarations: Vec<String>,
    named: Vec<Def>,
    parameters: Vec<String>,
    uses: BTreeSet<usize>,
}

struct Printer<'a> {
    world: &'a World,
    scopes: Vec<Scope>,
    known: FxHashMap<Def, Text>,
    /// The names of components, by the tuple and the position.
    components: FxHashMap<(Def, u64), Text>,
    taken: FxHashSet<String>,
    /// `None` for a message, which declares nothing and ends after so many nodes.
    program: Option<(&'a Program, FxHashSet<Def>)>,
    shown: usize,
    uses_aliases: bool,
    spellings: Option<&'a Spellings>,
}

impl World {
    /// For messages.
    pub fn show(&self, def: Def) -> String {
        self.show_as_spelled(def, None)
    }

    pub fn show_as_spelled(&self, def: Def, spellings: Option<&Spellings>) -> String {
        Printer { uses_aliases: true, spellings, ..Printer::new(self, None) }.expr(def).text
    }

    /// Without the names that the source has for types.
    pub fn show_in_full(&self, def: Def) -> String {
        Printer::new(self, None).expr(def).text
    }
}

impl Program {
    pub fn to_mim(&self) -> String {
        let (world, mut seen) = (&self.world, FxHashSet::default());
        let reachable = world.reachable(self.externs.values().copied(), true);
        let shared = reachable
            .iter()
            .flat_map(|&def| world.operands(def))
            .filter(|&&operand| !seen.insert(operand))
            .copied()
            .collect();
        let mut printer = Printer::new(world, Some((self, shared)));
        printer.taken.extend(self.externs.keys().chain(world.axioms.iter().map(|axiom| &axiom.name)).cloned());
        self.externs.values().for_each(|&root| _ = printer.expr(root));
        let dependencies = self
            .dependencies
            .iter()
            .map(|(name, is_plugin)| format!("{} {name};\n", if *is_plugin { "plugin" } else { "import" }));
        dependencies
            .chain(printer.scopes[0].declarations.iter().map(|declaration| format!("\n{declaration}\n")))
            .collect()
    }
}

fn atom(text: impl Into<String>) -> Text {
    Text { text: text.into(), is_atom: true, ..Text::default() }
}

impl<'a> Printer<'a> {
    fn new(world: &'a World, program: Option<(&'a Program, FxHashSet<Def>)>) -> Printer<'a> {
        let predefined = ["tt", "ff", "Bool", "I8", "I32", "I64"].map(String::from);
        let (known, components) = Default::default();
        Printer {
            world,
            scopes: vec![Scope::default()],
            known,
            components,
            taken: predefined.into_iter().collect(),
            program,
            shown: 0,
            uses_aliases: false,
            spellings: None,
        }
    }

    fn fresh(&mut self, wish: &str) -> String {
        let wish = wish.rsplit('.').next().filter(|wish| is_plain_name(wish) && *wish != "_").unwrap_or("v");
        let numbered = (self.taken.len()..).map(|number| format!("{wish}_{number}"));
        let name =
            [wish.to_owned()].into_iter().chain(numbered).find(|name| !self.taken.contains(name)).unwrap_or_default();
        self.taken.insert(name.clone());
        name
    }

    /// The text of `def`, whose scopes are added to `scopes`.
    fn part(&mut self, def: Def, needs_atom: bool, scopes: &mut BTreeSet<usize>) -> String {
        let part = self.expr(def);
        scopes.extend(part.scopes);
        if needs_atom && !part.is_atom { format!("({})", part.text) } else { part.text }
    }

    fn expr(&mut self, def: Def) -> Text {
        if let Some(known) = self.known.get(&def) {
            return known.clone();
        }
        self.shown += 1;
        let Some((_, shared)) = &self.program else {
            return if self.shown > MAX_SHOWN { atom("…") } else { self.spell(def) };
        };
        let is_shared = shared.contains(&def) && self.world.as_pi(self.world.ty(def)).is_none();
        let mut text = self.spell(def);
        if text.text.len() > MAX_INLINE
            || (is_shared && self.world.kind(def) == Kind::App && !text.is_atom && text.text.len() > MAX_INLINE / 3)
        {
            let name = self.fresh("t");
            let declaration = format!("let {name} = {};", text.text);
            text = self.declare(def, name, declaration, text.scopes);
        }
        text
    }

    fn declare(&mut self, def: Def, name: String, declaration: String, scopes: BTreeSet<usize>) -> Text {
        let home = scopes.last().copied().unwrap_or(0);
        let scope = &mut self.scopes[home];
        scope.declarations.push(declaration);
        scope.named.push(def);
        scope.uses.extend(scopes);
        let text = Text { scopes: BTreeSet::from([home]), ..atom(name) };
        self.known.insert(def, text.clone());
        text
    }

    fn spell(&mut self, def: Def) -> Text {
        let (world, mut scopes) = (self.world, BTreeSet::new());
        let (kind, operands) = (world.kind(def), world.operands(def));
        if let Some(name) =
            world.pair(def, Kind::Extract).and_then(|[tuple, index]| self.component(tuple, world.literal_value(index)?))
        {
            return name;
        }
        if let Some((name, arguments)) = world.alias(def, self.spellings).filter(|_| self.uses_aliases) {
            let words = arguments.iter().map(|&argument| format!(" {}", self.part(argument, true, &mut scopes)));
            return Text { is_atom: arguments.is_empty(), ..atom(name.clone() + &words.collect::<String>()) };
        }
        if world.binder(def).is_some() {
            return self.binder(def);
        }
        let is_program = self.program.is_some();
        let mut part = |position: usize, needs_atom| self.part(operands[position], needs_atom, &mut scopes);
        let mut list = || {
            let count = if is_program { operands.len() } else { operands.len().min(MAX_LISTED) };
            let rest = (count < operands.len()).then(|| format!("… and {} more", operands.len() - count));
            (0..count).map(|position| part(position, false)).chain(rest).collect::<Vec<_>>().join(", ")
        };
        let (text, is_atom) = match kind {
            Kind::Universe => ("□".into(), true),
            Kind::Star => ("*".into(), true),
            Kind::Nat => ("Nat".into(), true),
            Kind::Bottom | Kind::Top => {
                let symbol = if kind == Kind::Top { "⊤" } else { "⊥" };
                match world.ty(def) {
                    World::STAR => (symbol.into(), true),
                    ty => (format!("{symbol}:{}", self.part(ty, true, &mut scopes)), false),
                }
            }
            Kind::Cast if world.kind(world.ty(def)) == Kind::Union => {
                (format!("{} inj {}", part(0, true), self.part(world.ty(def), true, &mut scopes)), false)
            }
            Kind::Cast if is_program => {
                let (value, ty) = (part(0, false), self.part(world.ty(def), true, &mut scopes));
                (format!("(let v: {ty} = {value}; v)"), true)
            }
            Kind::Rule if is_program => {
                let (lambda, ty) = (part(0, true), self.part(world.operands(world.ty(def))[0], true, &mut scopes));
                let [name, all] = [&world.label(operands[0]).name, "all"].map(|wish| self.fresh(wish));
                let [from, guard, to] = [0, 1, 2].map(|position| format!("({lambda} {all})#{position}_3"));
                return self.declare(
                    def,
                    name.clone(),
                    format!("rule {name} ({all}: {ty}): {from} when {guard} => {to};"),
                    scopes,
                );
            }
            Kind::Cast | Kind::Tag | Kind::Rule => return self.expr(operands[0]),
            Kind::Union => {
                ((0..operands.len()).map(|member| part(member, true)).collect::<Vec<_>>().join(" ∪ "), false)
            }
            Kind::Match => {
                let mut text = format!("(match {} with", part(0, true));
                for &arm in &operands[1..] {
                    let (name, domain) = (self.fresh("held"), world.operands(world.ty(arm))[0]);
                    let [domain, arm] = [domain, arm].map(|def| self.part(def, true, &mut scopes));
                    _ = write!(text, " | {name}: {domain} => {arm} {name}");
                }
                (text + ")", true)
            }
            Kind::Singleton => (format!("⦃{}⦄", part(0, false)), true),
            Kind::RuleType => (format!("Rule {}", part(0, true)), false),
            Kind::Var => (world.label(operands[0]).parameters.name.clone().unwrap_or("_".into()), true),
            Kind::Axiom(position) => return self.axiom(def, position as usize),
            Kind::Literal(value) => return self.literal(value, world.ty(def)),
            Kind::Idx => match world.literal_value(operands[0]).and_then(index_type_name) {
                Some(name) => (name.into(), true),
                None => (format!("Idx {}", part(0, true)), false),
            },
            Kind::Pi { is_implicit: false } if operands[1] == World::BOTTOM => (format!("Cn {}", part(0, true)), false),
            Kind::Pi { is_implicit: false } => (format!("{} → {}", part(0, true), part(1, false)), false),
            Kind::Pi { .. } => (format!("{{{}}} → {}", part(0, true), part(1, false)), false),
            Kind::App => {
                let at = if world.is_implicit(world.ty(operands[0])) { "@" } else { "" };
                (format!("{} {at}{}", part(0, world.kind(operands[0]) != Kind::App), part(1, true)), false)
            }
            Kind::Sigma => (format!("[{}]", list()), true),
            Kind::Tuple => (format!("({})", list()), true),
            Kind::Insert => (format!("ins ({})", list()), false),
            Kind::Array => (format!("«{}; {}»", part(0, false), part(1, false)), true),
            Kind::Pack => (format!("‹{}; {}›", part(0, false), part(1, false)), true),
            Kind::Extract | Kind::Lambda => {
                let index = part(1, true);
                (format!("{}#{}", part(0, true), if index.contains('#') { format!("({index})") } else { index }), true)
            }
        };
        Text { is_atom, scopes, ..atom(text) }
    }

    /// The name that a pattern gives to a component. A message takes it from the source.
    fn component(&self, tuple: Def, position: u64) -> Option<Text> {
        fn names(world: &World, def: Def) -> Option<Names> {
            match world.pair(def, Kind::Extract) {
                Some([tuple, index]) => {
                    names(world, tuple)?.parts?.into_iter().nth(world.literal_value(index)? as usize)
                }
                None => (world.kind(def) == Kind::Var).then(|| world.label(world.operands(def)[0]).parameters.clone()),
            }
        }
        let of_split_component = || {
            let [whole, index] = self.world.pair(tuple, Kind::Extract)?;
            self.component(whole, self.world.literal_value(index)?)?.parts.into_iter().nth(position as usize)
        };
        let from_source = || names(self.world, tuple)?.parts?.into_iter().nth(position as usize)?.name.map(atom);
        self.components
            .get(&(tuple, position))
            .cloned()
            .or_else(of_split_component)
            .or_else(|| self.program.is_none().then(from_source).flatten())
    }

    fn axiom(&mut self, def: Def, position: usize) -> Text {
        let name = self.world.axioms[position].name.clone();
        if self.program.as_ref().is_none_or(|(program, _)| position < program.first_own_axiom) {
            return atom(name);
        }
        let ty = self.world.ty(def);
        let declaration = if name.starts_with('%') {
            format!("axm {name}: {};", self.expr(ty).text)
        } else {
            format!("ccon {name} [{}];", self.expr(self.world.operands(ty)[0]).text)
        };
        self.declare(def, name, declaration, BTreeSet::new())
    }

    fn literal(&mut self, value: u64, ty: Def) -> Text {
        let (world, mut scopes) = (self.world, BTreeSet::new());
        let text = match world.idx_size(ty).map(|size| world.literal_value(size)) {
            Some(Some(2)) => ["ff", "tt"][value as usize].to_owned(),
            Some(Some(size)) => {
                index_type_name(size).map_or(format!("{value}_{size}"), |name| format!("{value}{name}"))
            }
            _ if ty == World::NAT => value.to_string(),
            Some(None) => format!("{value}:{}", self.part(ty, true, &mut scopes)),
            None => {
                let dtype = float_dtype(world, ty).unwrap_or(DType::F64);
                let number = Scalar::from_bits(dtype, value).as_f64();
                let number = if dtype == DType::F64 { format!("{number:?}") } else { format!("{:?}", number as f32) };
                format!("{number}:%math.{}", dtype.to_string().to_uppercase())
            }
        };
        Text { is_atom: !text.contains(':'), scopes, ..atom(text) }
    }
}

fn index_type_name(size: u64) -> Option<&'static str> {
    [(2, "Bool"), (1 << 8, "I8"), (1 << 32, "I32"), (0, "I64")]
        .into_iter()
        .find(|&(own, _)| own == size)
        .map(|(_, name)| name)
}
