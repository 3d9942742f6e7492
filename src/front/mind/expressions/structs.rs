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
use crate::syntax::ast::{self, Expr, Ident, Style};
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
            (_, Some((Kind::Enum(_), _))) => {
                let message = format!("{} is an enum, which has no field `{}`", self.describe(base), field.name);
                return self.fail_with_hint(Code::TYPE_MISMATCH, message, "reach the payload with `match` or `if let`");
            }
            (_, Some((Kind::Tuple | Kind::Array, length))) => {
                (field.name.parse().ok().filter(|&position| position < length), Vec::new())
            }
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
        if let Some(found) = self.at(name.span, |this| this.variant_at(&name.name))? {
            let (path, variant) = (found.ty.path(found.variant), found.ty.variant(found.variant));
            if variant.style != Style::Struct {
                return self.fail(Code::TYPE_MISMATCH, format!("`{path}` has no named fields"));
            }
            if let Some(base) = base {
                return self.at(base.span, |this| this.fail(Code::TYPE_MISMATCH, "a variant takes no `..base`"));
            }
            let items = self.fill_fields(&path, &variant.fields, fields, values, vec![None; variant.fields.len()])?;
            return self.make_variant(found, &items);
        }
        let form = self.at(name.span, |this| this.named_type(&name.name, &mut this.body_names()))?;
        let (Form::Struct(def) | Form::Applied(def, _)) = form else {
            return self.fail(Code::TYPE_MISMATCH, format!("`{}` is not a struct", name.name));
        };
        let mut items = vec![None; def.fields.len()];
        if let Some(base) = base {
            let value = self.expr(base)?;
            let ty = Ty { form, span: name.span };
            let value = self.at(base.span, |this| this.conform_one(&value, &ty, Mode::Argument))?;
            let given = &value.as_group().ok_or(Stop::Failed)?.items;
            items = given.iter().map(|item| Some((item.clone(), base.span))).collect();
        }
        let items = self.fill_fields(&name.name, &def.ast.fields, fields, values, items)?;
        self.make_struct(def, &items)
    }

    /// Puts the values of a literal into `items`, which is in the order of the declaration.
    fn fill_fields(
        &mut self,
        owner: &str,
        declared: &'a [(Ident, ast::Type)],
        written: &'a [(Ident, Expr)],
        values: Vec<Val<'a>>,
        mut items: Vec<Option<(Val<'a>, Span)>>,
    ) -> Lowered<'a, Vec<(Val<'a>, Span)>> {
        let positions = self.field_positions(owner, declared, written.iter().map(|(name, _)| name))?;
        for ((position, value), (_, expr)) in positions.into_iter().zip(values).zip(written) {
            items[position] = Some((value, expr.span));
        }
        if let Some(missing) = items.iter().position(Option::is_none) {
            let message = format!("the field `{}` of `{owner}` is missing", declared[missing].0.name);
            return self.fail(Code::TYPE_MISMATCH, message);
        }
        Ok(items.into_iter().flatten().collect())
    }

    pub fn field_positions(
        &mut self,
        owner: &str,
        declared: &'a [(Ident, ast::Type)],
        written: impl Iterator<Item = &'a Ident> + Clone,
    ) -> Lowered<'a, Vec<usize>> {
        self.check_distinct(written.clone())?;
        let names = || declared.iter().map(|(field, _)| &*field.name);
        let positions: FxHashMap<_, _> = names().zip(0..).collect();
        let position = |field: &Ident| match positions.get(&*field.name) {
            Some(&position) => Ok(position),
            None => {
                let message = format!("`{owner}` has no field `{}`", field.name);
                self.at(field.span, |this| this.fail_unknown(message, &field.name, names()))
            }
        };
        written.map(position).collect()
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
