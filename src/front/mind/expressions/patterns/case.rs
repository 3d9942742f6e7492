//! A pattern with its names resolved.

use crate::front::mind::source::def::Def;
use crate::front::mind::values::enum_type::EnumType;
use crate::front::mind::values::value::Val;
use crate::syntax::ast::{self, BinaryOp, Expr, Ident, Style, Type};
use std::ops::RangeInclusive;
use std::rc::Rc;

pub enum Case<'a> {
    Any,
    Named(&'a str, Box<Case<'a>>),
    /// Only the parts that are not [`Case::Any`], by position.
    Parts(Whole<'a>, Vec<(usize, Case<'a>)>),
    /// Comparisons that must all hold.
    Value(Vec<(BinaryOp, Operand<'a>)>, Option<Interval>),
    Either(Vec<Case<'a>>),
}

#[derive(Clone, PartialEq)]
pub enum Whole<'a> {
    Tuple(usize),
    /// An array, or the rows of a tensor.
    List(usize),
    Struct(Def<'a, ast::Struct>),
    Variant(Rc<EnumType<'a>>, usize),
}

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    Expr(&'a Expr),
    /// The path of a constant.
    Constant(&'a str),
}

/// The integers that a case takes, the truths as 0 and 1, or a string by its tag.
#[derive(Clone)]
pub struct Interval {
    pub taken: RangeInclusive<i128>,
    pub among: Domain,
}

#[derive(Clone, PartialEq)]
pub enum Domain {
    Truths,
    Integers(RangeInclusive<i128>),
    /// Integers of a type that only a call would fix.
    Unknown,
    Texts,
}

impl<'a> Case<'a> {
    /// Whether it takes the value, if the variants that the value holds decide that.
    pub fn decided(&self, value: &Val<'a>) -> Option<bool> {
        match self {
            Case::Any => Some(true),
            Case::Named(_, case) => case.decided(value),
            Case::Value(..) => None,
            Case::Either(cases) => combined(cases.iter().map(|case| case.decided(value)), true),
            Case::Parts(whole, parts) => {
                let own = value.as_enum();
                let (is_it, items) = match (whole, &own) {
                    (Whole::Variant(_, variant), Some(own)) => {
                        let is_sure = !own.may_be(*variant) || own.payloads.len() == 1;
                        (is_sure.then(|| own.may_be(*variant)), own.fields(*variant))
                    }
                    (Whole::Variant(ty, variant), None) => {
                        (matches!(value, Val::None).then(|| ty.none() == Some(*variant)), &[][..])
                    }
                    _ => (Some(true), value.as_data().map_or(&[][..], |group| &group.items)),
                };
                let parts =
                    parts.iter().map(|(position, case)| case.decided(items.get(*position).unwrap_or(&Val::Unknown)));
                combined([is_it].into_iter().chain(parts), false)
            }
        }
    }

    pub fn binds(&self) -> bool {
        match self {
            Case::Any | Case::Value(..) => false,
            Case::Named(..) => true,
            Case::Parts(_, parts) => parts.iter().any(|(_, case)| case.binds()),
            Case::Either(cases) => cases.iter().any(Case::binds),
        }
    }
}

/// `deciding` if any outcome is, and its opposite if all are that.
fn combined(outcomes: impl Iterator<Item = Option<bool>>, deciding: bool) -> Option<bool> {
    let outcomes = Vec::from_iter(outcomes);
    if outcomes.contains(&Some(deciding)) { Some(deciding) } else { (!outcomes.contains(&None)).then_some(!deciding) }
}

/// The parts of a longer tuple or list are not all shown.
const MAX_SHOWN: usize = 16;

impl Whole<'_> {
    /// A pattern for it, with these parts, which are in order, and `_` for the others.
    pub fn show(&self, parts: &[(usize, String)]) -> String {
        let by_position = |count: usize| {
            let part = |at| parts.iter().find(|(position, _)| *position == at).map_or("_", |(_, part)| part);
            Vec::from_iter((0..count.min(MAX_SHOWN)).map(part).chain((count > MAX_SHOWN).then_some(".."))).join(", ")
        };
        let by_name = |fields: &[(Ident, Type)]| {
            let telling = parts.iter().filter(|(_, part)| part != "_");
            let mut shown =
                Vec::from_iter(telling.map(|(position, part)| format!("{}: {part}", fields[*position].0.name)));
            shown.extend((shown.len() < fields.len()).then(|| "..".to_owned()));
            shown.join(", ")
        };
        match self {
            Whole::Tuple(count) => format!("({})", by_position(*count)),
            Whole::List(count) => format!("[{}]", by_position(*count)),
            Whole::Struct(def) => format!("{} {{ {} }}", def.name.name, by_name(&def.fields)),
            Whole::Variant(ty, variant) => match (ty.variant(*variant), ty.path(*variant)) {
                (ast::Variant { style: Style::Unit, .. }, path) => path,
                (ast::Variant { style: Style::Tuple, fields, .. }, path) => {
                    format!("{path}({})", by_position(fields.len()))
                }
                (ast::Variant { fields, .. }, path) => format!("{path} {{ {} }}", by_name(fields)),
            },
        }
    }
}
