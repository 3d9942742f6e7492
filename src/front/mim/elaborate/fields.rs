//! Named fields. A tuple's type has no names, so they are followed through the text, from where a type is written.

use super::Elaborator;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind};
use crate::front::mim::syntax::ast::{Expr, ExprKind, Function, Number, Pattern};
use std::rc::Rc;

/// Those of a type, of a value's type, or of a function's result.
pub type Fields = Option<Rc<Record>>;

pub enum Record {
    Named(Vec<(Option<String>, Fields)>),
    /// An array whose elements have fields.
    Repeated(Rc<Record>),
}

impl Record {
    /// The position of a field, and the number of fields.
    fn find(&self, name: &str) -> Option<(u64, u64)> {
        let Record::Named(fields) = self else { return None };
        let position = fields.iter().position(|(own, _)| own.as_deref() == Some(name))?;
        Some((position as u64, fields.len() as u64))
    }

    fn at(&self, index: &Expr) -> Fields {
        let position = match index.kind {
            ExprKind::Name(ref name) => self.find(name).map(|(position, _)| position),
            ExprKind::Index(Number::Integer { value, .. }, _) => Some(value),
            _ => None,
        };
        match self {
            Record::Repeated(element) => Some(element.clone()),
            Record::Named(fields) => fields.get(position? as usize)?.1.clone(),
        }
    }
}

impl Elaborator<'_> {
    pub(super) fn fields_of(&self, expr: &Expr) -> Fields {
        match &expr.kind {
            ExprKind::Name(name) => {
                self.meaning(name).map_or(self.annex_fields.get(name), |own| own.fields.as_ref()).cloned()
            }
            ExprKind::Sigma(pattern) => self.fields_of_pattern(pattern),
            ExprKind::Apply(inner, _) | ExprKind::Pi(_, inner) => self.fields_of(inner),
            ExprKind::Insert(operands) => self.fields_of(&operands[0]),
            ExprKind::Tuple(elements) if elements.len() == 1 => self.fields_of(&elements[0]),
            ExprKind::Repeat { extents, body, .. } => {
                extents.iter().try_fold(self.fields_of(body)?, |element, _| Some(Rc::new(Record::Repeated(element))))
            }
            ExprKind::Extract(tuple, indices) => {
                indices.iter().try_fold(self.fields_of(tuple)?, |record, index| record.at(index))
            }
            _ => None,
        }
    }

    pub(super) fn fields_of_pattern(&self, pattern: &Pattern) -> Fields {
        let field = |part: &Pattern| (part.name.as_ref().map(|name| name.text.clone()), self.fields_of_pattern(part));
        match (&pattern.ty, pattern.parts.as_deref()) {
            (Some(ty), _) => self.fields_of(ty),
            (_, Some([only])) if only.name.is_none() => self.fields_of_pattern(only),
            (_, parts) => Some(Rc::new(Record::Named(parts?.iter().map(field).collect()))),
        }
    }

    pub(super) fn fields_of_result(&self, function: &Function) -> Fields {
        function.result.as_ref().and_then(|result| self.fields_of(result)).or_else(|| self.fields_of(&function.body))
    }

    /// Notes the names for values of this type that come from where the text cannot be followed, such as a load.
    pub(super) fn note_record(&mut self, ty: Def, pattern: &Pattern) {
        let parts = pattern.parts.iter().flatten().enumerate();
        for (position, name) in parts.filter_map(|(position, part)| Some((position, part.name.as_ref()?))) {
            let place = (position as u64, pattern.parts.iter().flatten().count() as u64);
            let known = self.records.entry((ty, name.text.clone())).or_insert(Some(place));
            *known = known.filter(|&known| known == place);
        }
    }

    pub(super) fn extraction(&mut self, tuple: &Expr, indices: &[Expr]) -> Built {
        let (mut value, mut fields) = (self.expr(tuple)?, self.fields_of(tuple));
        for index in indices {
            self.world.span = index.span;
            value = match self.field(value, &fields, index)? {
                Some((position, arity)) => self.world.project(value, arity, position)?,
                None => self.expr(index).and_then(|index| self.world.extract(value, index))?,
            };
            fields = fields.and_then(|record| record.at(index));
        }
        Ok(value)
    }

    pub(super) fn insertion(&mut self, [tuple, index, value]: &[Expr; 3]) -> Built {
        let (span, whole) = (self.world.span, self.expr(tuple)?);
        let index = match self.field(whole, &self.fields_of(tuple), index)? {
            Some((position, arity)) => self.world.index(arity, position)?,
            None => self.expr(index)?,
        };
        let value = self.expr(value)?;
        self.world.span = span;
        self.world.insert(whole, index, value)
    }

    /// The position and the number of fields, if `index` names one. A variable that is an index into `tuple` goes first.
    fn field(&mut self, tuple: Def, fields: &Fields, index: &Expr) -> Built<Option<(u64, u64)>> {
        let ExprKind::Name(name) = &index.kind else { return Ok(None) };
        let (ty, variable) = (self.world.ty(tuple), self.meaning(name).and_then(|meaning| meaning.def));
        if variable.is_some_and(|variable| self.world.element_type(ty, tuple, variable).is_ok()) {
            return Ok(None);
        }
        let of_binder = || {
            let label = &self.world.binder(ty).filter(|_| self.world.kind(ty) == Kind::Sigma)?.label;
            let parts = label.parameters.parts.as_ref()?;
            let position = parts.iter().position(|part| part.name.as_ref() == Some(name))?;
            Some((position as u64, parts.len() as u64))
        };
        let found = fields.as_ref().and_then(|record| record.find(name)).or_else(of_binder);
        match found.map(Some).or_else(|| self.records.get(&(ty, name.clone())).copied()) {
            Some(None) => {
                let message = format!(
                    "`{name}` is a different field in two types that are both `{}`",
                    self.world.show_in_full(ty)
                );
                Err(self.world.error(Code::CANNOT_INFER, message).note("`let x: TYPE = ...` says which one is meant"))
            }
            None if self.meaning(name).is_none() && !name.starts_with('%') => {
                let message = format!("`{name}` is not defined, and is no field of a `{}`", self.world.show(ty));
                Err(self.world.error(Code::UNDEFINED_NAME, message))
            }
            found => Ok(found.flatten()),
        }
    }
}
