//! Fields and struct literals.

use super::lowerer::Lowerer;
use crate::diagnostics::{Code, Span};
use crate::front::mind::source::def::Def;
use crate::front::mind::tensors::conform::Mode;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::ty::{Form, Ty};
use crate::front::mind::values::value::{Kind, Val};
use crate::ir::Symbolic;
use crate::syntax::ast::{self, Expr, Ident};
use rustc_hash::FxHashMap;

impl<'a> Lowerer<'a> {
    pub fn field(&mut self, base: &Val<'a>, field: &'a Ident) -> Lowered<'a> {
        match (base, &*field.name) {
            (Val::Tensor(x), "T") => Ok(self.permute(x, (0..x.rank()).rev().collect()).into()),
            (Val::Tensor(x), "shape") => self.size_list(&x.shape).map(Val::Tensor),
            _ => {
                let position = self.field_position(base, field)?;
                Ok(base.as_group().expect("it has a field").items[position].clone())
            }
        }
    }

    pub fn field_position(&mut self, base: &Val<'a>, field: &'a Ident) -> Lowered<'a, usize> {
        let (position, known) = match (base, base.as_data().map(|group| (&group.kind, group.items.len()))) {
            (Val::Unknown, _) => return Err(Stop::Failed),
            (_, Some((Kind::Struct(def), _))) => (find_field(def.ast, &field.name), field_names(def.ast)),
            (_, Some((_, length))) => (field.name.parse().ok().filter(|&position| position < length), Vec::new()),
            _ => (None, vec!["shape"]),
        };
        position.map(Ok).unwrap_or_else(|| {
            let message = format!("{} has no field `{}`", self.describe(base), field.name);
            self.at(field.span, |this| this.fail_unknown(message, &field.name, known))
        })
    }

    pub fn struct_literal(
        &mut self,
        name: &'a Ident,
        fields: &'a [(Ident, Expr)],
        base: Option<&'a Expr>,
    ) -> Lowered<'a> {
        let values = self.exprs(fields.iter().map(|(_, value)| value))?;
        let form = self.at(name.span, |this| this.named_type(&name.name, &mut this.body_names()))?;
        let (Form::Struct(def) | Form::Applied(def, _)) = form else {
            return self.fail(Code::TYPE_MISMATCH, format!("`{}` is not a struct", name.name));
        };
        self.check_distinct(fields.iter().map(|(name, _)| name))?;
        let mut items = vec![None; def.fields.len()];
        if let Some(base) = base {
            let value = self.expr(base)?;
            let ty = Ty { form, span: name.span };
            let value = self.at(base.span, |this| this.conform_one(&value, &ty, Mode::Argument))?;
            items = value
                .as_group()
                .ok_or(Stop::Failed)?
                .items
                .iter()
                .map(|item| Some((item.clone(), base.span)))
                .collect();
        }
        let positions: FxHashMap<_, _> = field_names(def.ast).into_iter().zip(0..).collect();
        for ((field, expr), value) in fields.iter().zip(values) {
            let Some(&position) = positions.get(&*field.name) else {
                let message = format!("`{}` has no field `{}`", name.name, field.name);
                return self.at(field.span, |this| this.fail_unknown(message, &field.name, field_names(def.ast)));
            };
            items[position] = Some((value, expr.span));
        }
        if let Some(missing) = items.iter().position(Option::is_none) {
            let message = format!("the field `{}` of `{}` is missing", def.fields[missing].0.name, name.name);
            return self.fail(Code::TYPE_MISMATCH, message);
        }
        self.make_struct(def, &items.into_iter().flatten().collect::<Vec<_>>())
    }

    pub fn make_struct(&mut self, def: Def<'a, ast::Struct>, fields: &[(Val<'a>, Span)]) -> Lowered<'a> {
        let types = self.field_types(def, &[], String::new())?;
        let pairs: Vec<_> = fields.iter().zip(&types).map(|((value, span), ty)| (value, ty, *span)).collect();
        let (items, _) = self.conform(&pairs, Mode::Annotation)?;
        self.bounded(Val::group(Kind::Struct(def), items))
    }
}

pub fn find_field(def: &ast::Struct, name: &str) -> Option<usize> {
    def.fields.iter().position(|(field, _)| field.name == name)
}

fn field_names(def: &ast::Struct) -> Vec<&str> {
    def.fields.iter().map(|(field, _)| &*field.name).collect()
}
