//! Values that stand for a type.

use super::lowerer::Lowerer;
use crate::diagnostics::{Code, Span};
use crate::front::mind::builtins::pointers::raw_memory;
use crate::front::mind::tensors::emitter::{Located, MAX_WEIGHT};
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::enums::Enum;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::ty::{Form, Ty};
use crate::front::mind::values::value::{Kind, Tensor, Val};
use crate::ir::Size;
use std::collections::BTreeMap;

/// The length of a path, in bytes, at which a type is taken to contain itself.
const MAX_PATH: usize = 4096;

impl<'a> Lowerer<'a> {
    /// A value of a type, made of tensors that are not in the IR. What the type leaves open is unknown.
    pub fn template(&mut self, ty: &Ty<'a>, path: &str) -> Lowered<'a> {
        let made = self.at(ty.span, |this| match &ty.form {
            Form::Tensor(dtype, shape) => {
                let shape = shape.iter().map(|size| size.clone().unwrap_or_else(|| this.placeholder("?")));
                Ok(Tensor::described(*dtype, shape.collect(), ty.span).into())
            }
            Form::Tuple(parts) => {
                let parts =
                    parts.iter().enumerate().map(|(index, part)| this.template(part, &format!("{path}.{index}")));
                parts.collect::<Result<_, _>>().map(Val::tuple)
            }
            Form::Struct(def) | Form::Applied(def, _) => {
                this.check_depth(&def.name.name, path)?;
                let fields = match &ty.form {
                    Form::Applied(_, fields) => fields.clone(),
                    _ => this.field_types(*def, &[], format!("{path}."))?,
                };
                let fields = def.ast.fields.iter().zip(&fields);
                let items = fields.map(|((name, _), ty)| this.template(ty, &format!("{path}.{}", name.name)));
                Ok(Val::group(Kind::Struct(*def), items.collect::<Result<_, Stop>>()?))
            }
            Form::Enum(own, given) => {
                this.check_depth(own.name(), path)?;
                let mut payloads = BTreeMap::new();
                for variant in (0..own.tags.len()).filter(|_| !own.is_plain) {
                    let payload = match given.get(variant) {
                        Some(payload) => payload.clone(),
                        None => this.payload_type(own, variant, &[], &format!("{path}."))?,
                    };
                    payloads.insert(
                        variant,
                        this.template(&payload, &format!("{path}.{}", own.variant(variant).name.name))?,
                    );
                }
                let tag = Tensor::described(TypeVar::I64, Vec::new(), ty.span);
                Ok(Enum { ty: own.clone(), tag, payloads, declared: given.iter().map(Ty::erased).collect() }.into())
            }
            Form::Pointer(target) => Ok(Val::group(Kind::Pointer(target.clone()), Vec::new())),
            Form::Array(element, Some(Size::Const(length))) => {
                Ok(Val::group(Kind::Array, vec![this.template(element, path)?; MAX_WEIGHT.min(*length as usize)]))
            }
            _ => Ok(Val::Unknown),
        })?;
        self.bounded(made)
    }

    fn check_depth(&mut self, name: &str, path: &str) -> Lowered<'a, ()> {
        if path.len() <= MAX_PATH {
            return Ok(());
        }
        self.fail(Code::LIMIT, format!("`{name}` contains itself, or is nested too deep"))
    }

    /// Stands for what the function of C would return.
    pub fn extern_result(&mut self) -> Lowered<'a> {
        let call = self.calls.last().map(|(_, span)| *span).filter(|span| *span != Span::NONE).unwrap_or(self.span);
        self.body.refusal.get_or_insert(raw_memory(call, "a call of an `extern` function"));
        let declared = self.frame.result.clone().filter(|ty| ty.form != Form::Any);
        let template = declared.map_or(Ok(Val::unit()), |ty| self.template(&ty, ""))?;
        let before = self.body.builder.next_value();
        Ok(self.zeros_like(&template, before))
    }

    /// Zeros for the payload of a variant that a value does not hold.
    pub fn absent_payload(&mut self, value: &Enum<'a>, variant: usize) -> Lowered<'a> {
        let ty = match value.declared.get(variant) {
            Some(ty) => ty.clone(),
            None => self.payload_type(&value.ty, variant, &[], "")?,
        };
        let template = self.template(&ty, "")?;
        let before = self.body.builder.next_value();
        Ok(self.zeros_like(&template, before))
    }

    /// Makes each enum inside a value hold all of its variants, as far as their types are known.
    pub fn with_all_variants(&mut self, value: &Val<'a>) -> Lowered<'a> {
        let Some(group) = value.as_data().filter(|_| value.contains(&Val::is_tagged)) else { return Ok(value.clone()) };
        let items = group.items.iter().map(|item| self.with_all_variants(item)).collect::<Result<_, _>>()?;
        let value = Val::group(group.kind.clone(), items);
        let Some(mut own) = value.as_enum().filter(|own| own.tag.rank() == 0) else { return Ok(value) };
        for variant in Vec::from_iter((0..own.ty.tags.len()).filter(|&variant| !own.may_be(variant))) {
            let payload = self.absent_payload(&own, variant)?;
            own.payloads.extend((!payload.has_unknown()).then_some((variant, payload)));
        }
        self.bounded(own.into())
    }
}
