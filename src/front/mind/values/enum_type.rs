//! The declaration of an enum, with its discriminants worked out.

use crate::front::mind::source::def::Def;
use crate::syntax::ast::{self, Style};
use rustc_hash::FxHashMap;
use std::hash::{Hash, Hasher};

pub struct EnumType<'a> {
    pub def: Def<'a, ast::Enum>,
    /// By variant.
    pub tags: Vec<i64>,
    /// Whether no variant has a field.
    pub is_plain: bool,
    positions: FxHashMap<&'a str, usize>,
}

impl<'a> EnumType<'a> {
    pub fn new(def: Def<'a, ast::Enum>, tags: Vec<i64>) -> EnumType<'a> {
        let variants = &def.ast.variants;
        let positions = variants.iter().map(|variant| &*variant.name.name).zip(0..).collect();
        EnumType { def, tags, is_plain: variants.iter().all(|variant| variant.fields.is_empty()), positions }
    }

    pub fn name(&self) -> &'a str {
        &self.def.ast.name.name
    }

    pub fn variant(&self, position: usize) -> &'a ast::Variant {
        &self.def.ast.variants[position]
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// The variant that a bare `None` stands for.
    pub fn none(&self) -> Option<usize> {
        self.find("None").filter(|&position| self.variant(position).style == Style::Unit)
    }

    /// A variant as the source writes it. Those of `Option` and `Result` go without their enum.
    pub fn path(&self, position: usize) -> String {
        let name = &self.variant(position).name.name;
        if self.def.file.is_library() { name.clone() } else { format!("{}::{name}", self.name()) }
    }
}

impl PartialEq for EnumType<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.def == other.def
    }
}

impl Eq for EnumType<'_> {}

impl Hash for EnumType<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.def.hash(state);
    }
}
