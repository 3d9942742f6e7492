//! A module of the reference compiler, kept as its file has it: instructions with named fields, and no types.

use crate::artifact::summary::{FunctionSummary, Summary};
use crate::ir::joined;
use std::fmt::{self, Display, Formatter};
use std::rc::Rc;

pub type Id = u64;

#[derive(Clone, Debug)]
pub enum Item {
    Nothing,
    Use(Id),
    Def(Id),
    Mention(Id),
    Int(i64),
    Float(f64),
    Name(Rc<str>),
    List(Vec<Item>),
    Block(Vec<Inst>),
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub name: &'static str,
    pub fields: Vec<(&'static str, Item)>,
}

/// Its parts are the fields of one outermost instruction.
pub struct Module(pub(super) Inst);

/// An item of another kind reads as empty, which is also how an absent one should.
impl Item {
    pub fn id(&self) -> Option<Id> {
        if let Item::Use(id) | Item::Def(id) | Item::Mention(id) = *self { Some(id) } else { None }
    }

    pub fn int(&self) -> Option<i64> {
        if let Item::Int(value) = *self { Some(value) } else { None }
    }

    pub fn name(&self) -> &str {
        if let Item::Name(name) = self { name } else { "" }
    }

    pub fn items(&self) -> &[Item] {
        if let Item::List(items) = self { items } else { &[] }
    }

    pub fn at(&self, position: usize) -> &Item {
        self.items().get(position).unwrap_or(&Item::Nothing)
    }

    pub fn ints(&self) -> Vec<i64> {
        self.items().iter().filter_map(Item::int).collect()
    }

    pub fn block(&self) -> &[Inst] {
        if let Item::Block(insts) = self { insts } else { &[] }
    }

    fn leaves<'a>(&'a self, leaves: &mut Vec<&'a Item>) {
        match self {
            Item::List(items) => items.iter().for_each(|item| item.leaves(leaves)),
            _ => leaves.push(self),
        }
    }
}

impl std::ops::Index<&str> for Inst {
    type Output = Item;

    fn index(&self, field: &str) -> &Item {
        self.fields.iter().find(|(name, _)| *name == field).map_or(&Item::Nothing, |(_, item)| item)
    }
}

impl Inst {
    fn ids(&self, wanted: fn(&Item) -> bool) -> impl Iterator<Item = Id> {
        let mut leaves = Vec::new();
        self.fields.iter().for_each(|(_, item)| item.leaves(&mut leaves));
        leaves.into_iter().filter(move |item| wanted(item)).filter_map(Item::id)
    }

    pub fn uses(&self) -> impl Iterator<Item = Id> {
        self.ids(|item| matches!(item, Item::Use(_)))
    }

    pub fn definitions(&self) -> impl Iterator<Item = Id> {
        self.ids(|item| matches!(item, Item::Def(_)))
    }

    /// The instructions directly inside it.
    pub fn children(&self) -> impl Iterator<Item = &Inst> {
        self.fields.iter().flat_map(|(_, item)| item.block())
    }

    /// The instructions inside it at any depth.
    pub fn descendants(&self) -> Vec<&Inst> {
        let mut all: Vec<_> = self.children().collect();
        let mut next = 0;
        while let Some(&inst) = all.get(next) {
            all.extend(inst.children());
            next += 1;
        }
        all
    }

    /// Its name, with a `binop` going by its operator.
    pub fn op(&self) -> &str {
        if self.name == "binop" { self["op"].name() } else { self.name }
    }

    fn write(&self, f: &mut Formatter, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        f.write_str(&indent)?;
        if let Some(id) = self["dst"].id() {
            write!(f, "%{id} = ")?;
        }
        f.write_str(self.op())?;
        for (name, item) in &self.fields {
            match (*name, item) {
                ("dst" | "op", _) | (_, Item::Nothing | Item::Block(_)) => {}
                ("x" | "y" | "value" | "name" | "callee", _) => write!(f, " {item}")?,
                _ => write!(f, " {name}={item}")?,
            }
        }
        for (name, item) in self.fields.iter().filter(|(_, item)| matches!(item, Item::Block(_))) {
            writeln!(f, " {name} {{")?;
            item.block().iter().try_for_each(|inst| inst.write(f, depth + 1))?;
            write!(f, "{indent}}}")?;
        }
        f.write_str("\n")
    }
}

impl Display for Item {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Item::Nothing | Item::Block(_) => f.write_str("_"),
            Item::Use(id) | Item::Def(id) | Item::Mention(id) => write!(f, "%{id}"),
            Item::Int(value) => value.fmt(f),
            Item::Float(value) => write!(f, "{value:?}"),
            Item::Name(name) => name.escape_debug().fmt(f),
            Item::List(items) => write!(f, "[{}]", joined(items, ", ")),
        }
    }
}

impl Module {
    pub fn summary(&self) -> Summary {
        let mut summary = Summary { listing: fmt::from_fn(|f| self.0.write(f, 0)).to_string(), ..Summary::default() };
        for inst in self.0.descendants() {
            summary.count(inst.op());
            summary.constant_bytes += 8 * match inst.name {
                "const.i64" | "const.f64" | "const.tensor" => 1,
                _ => inst["values"].items().len() + inst["words"].items().len(),
            };
        }
        for function in self.0.children().filter(|inst| inst.name == "fn") {
            let params = function["params"].items().iter().map(|param| param.at(0));
            summary.functions.push(FunctionSummary {
                name: function["name"].name().to_string(),
                signature: format!("fn {}({})", function["name"], joined(params, ", ")),
                is_entry: function["name"].name() == "main",
                instructions: function.descendants().len(),
            });
        }
        summary
    }
}
