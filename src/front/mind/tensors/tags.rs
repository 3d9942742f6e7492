//! The tags of enums and strings, and the zeros that let two such values meet.

use super::emitter::Emitter;
use crate::diagnostics::Code;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::enum_type::EnumType;
use crate::front::mind::values::enums::{Enum, text_tag};
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Kind, Tensor, Val, truth};
use crate::ir::{Binary, Compare, Op, Size, Symbolic, Unary, Value};
use crate::syntax::ast::Style;
use std::collections::BTreeSet;
use std::rc::Rc;

/// What stands for a payload that a value lacks.
#[derive(Clone, Copy)]
pub enum Filling {
    /// Zeros. An extent that is not known before this value is 0.
    Zeros(Value),
    /// The other value's payload, where only types matter.
    Borrowed,
}

impl<'a> Emitter<'a> {
    pub fn variant(&mut self, ty: &Rc<EnumType<'a>>, variant: usize, fields: Vec<Val<'a>>) -> Enum<'a> {
        let payloads = (!ty.is_plain).then(|| (variant, Val::tuple(fields))).into_iter().collect();
        Enum { ty: ty.clone(), tag: self.tag(ty.tags[variant]), payloads, declared: Rc::new([]) }
    }

    fn tag(&mut self, tag: i64) -> Tensor {
        self.size_value(&Size::Const(tag))
    }

    /// A value of this enum, for which a bare `None` may stand.
    pub fn as_variant_of(&mut self, value: &Val<'a>, ty: &Rc<EnumType<'a>>) -> Option<Enum<'a>> {
        match value {
            Val::None => Some(self.variant(ty, ty.none()?, Vec::new())),
            _ => value.as_enum().filter(|own| own.ty == *ty),
        }
    }

    pub fn single_tag(&mut self, tag: &Tensor) -> Lowered<'a, ()> {
        if tag.rank() == 0 {
            return Ok(());
        }
        let message = "this is a batch from `vmap`, with a variant of its own in each row";
        self.fail_with_hint(Code::RANK_MISMATCH, message, "go over it with `vmap` again")
    }

    pub fn has_tag(&mut self, tag: &Tensor, wanted: i64) -> Lowered<'a, Tensor> {
        self.single_tag(tag)?;
        let wanted = self.tag(wanted);
        self.comparison(Compare::Eq, "==", tag, &wanted)
    }

    pub fn is_variant(&mut self, value: &Enum<'a>, variant: usize) -> Lowered<'a, Tensor> {
        self.single_tag(&value.tag)?;
        match value.known_variant() {
            Some(known) => Ok(self.known_flag(known == variant)),
            None => self.has_tag(&value.tag, value.ty.tags[variant]),
        }
    }

    /// `&` or `|` of scalar conditions, known if those that are known decide it.
    pub fn logic(&mut self, op: Binary, conditions: &[Tensor]) -> Lowered<'a, Tensor> {
        let deciding = op == Binary::Or;
        if conditions.iter().any(|condition| truth(condition) == Some(deciding)) {
            return Ok(self.known_flag(deciding));
        }
        let mut open = conditions.iter().filter(|condition| truth(condition).is_none());
        let Some(first) = open.next() else { return Ok(self.known_flag(!deciding)) };
        open.try_fold(first.clone(), |all, next| self.combine(Op::Binary(op), &[&all, next], TypeVar::BOOL))
    }

    pub fn tag_of_text(&mut self, value: &Val<'a>) -> Option<Tensor> {
        let (texts, tag) = value.as_texts()?;
        Some(tag.cloned().unwrap_or_else(|| self.tag(text_tag(texts[0]))))
    }

    /// `value`, made to hold every variant and string that `like` may be.
    pub fn widen(&mut self, value: &Val<'a>, like: &Val<'a>, filling: Filling) -> Val<'a> {
        if !value.lacks(like) {
            return value.clone();
        }
        self.spend(value.weight() / 8);
        if let (Some((own, _)), Some((others, _))) = (value.as_texts(), like.as_texts()) {
            let texts = BTreeSet::from_iter(own.iter().chain(others).copied());
            let tag = self.tag_of_text(value).map(Val::Tensor);
            return Val::group(Kind::Texts(texts.into_iter().collect()), tag.into_iter().collect());
        }
        if let Some(Enum { ty, .. }) = like.as_enum().or(value.as_enum())
            && let (Some(mut own), Some(other)) = (self.as_variant_of(value, &ty), self.as_variant_of(like, &ty))
        {
            for (variant, payload) in other.payloads {
                let widened = match (own.payloads.get(&variant), filling) {
                    (Some(own), _) => self.widen(own, &payload, filling),
                    (None, Filling::Zeros(before)) => self.zeros_like(&payload, before),
                    (None, Filling::Borrowed) => payload,
                };
                own.payloads.insert(variant, widened);
            }
            return own.into();
        }
        let (own, other) = value.as_data().zip(like.as_data()).expect("something inside it is lacking");
        let items = own.items.iter().zip(&other.items).map(|(item, like)| self.widen(item, like, filling));
        Val::group(own.kind.clone(), items.collect())
    }

    /// Makes each enum inside a value hold its variants that have no payload.
    pub fn with_unit_variants(&mut self, value: &Val<'a>) -> Val<'a> {
        let Some(group) = value.as_data() else { return value.clone() };
        let items = group.items.iter().map(|item| self.with_unit_variants(item)).collect();
        let value = Val::group(group.kind.clone(), items);
        let Some(mut own) = value.as_enum().filter(|own| !own.ty.is_plain) else { return value };
        let units = (0..own.ty.tags.len()).filter(|&variant| own.ty.variant(variant).style == Style::Unit);
        own.payloads.extend(Vec::from_iter(units.map(|variant| (variant, Val::unit()))));
        own.into()
    }

    /// A value of the same type, for a path on which it means nothing.
    pub fn zeros_like(&mut self, like: &Val<'a>, before: Value) -> Val<'a> {
        self.spend(1);
        let zeros = |this: &mut Self, x: &Tensor, element: i64| {
            let size = |size: &Size| match this.body.builder.facts.predates(size, before) {
                true => size.clone(),
                false => {
                    let zero = this.index(0);
                    this.symbol("?", true, Some(zero))
                }
            };
            let shape: Vec<_> = x.shape.iter().map(size).collect();
            let element = this.number(element, x.dtype);
            Tensor::new(this.fill(&element, &shape).value, x.dtype, shape, x.origin)
        };
        match like {
            Val::Tensor(x) => zeros(self, x, 0).into(),
            Val::Group(_) if like.as_function().is_some() => {
                match like.all_tensors().iter().all(|x| x.value < before) {
                    true => like.clone(),
                    false => like.relocate(&mut |x| zeros(self, x, 0)),
                }
            }
            Val::Group(group) => {
                let first_tag = match &group.kind {
                    Kind::Enum(variants) => Some(variants.ty.tags[variants.held.first().copied().unwrap_or(0)]),
                    Kind::Texts(texts) => Some(text_tag(texts[0])),
                    _ => None,
                };
                let item = |item: &Val<'a>| match (item, first_tag) {
                    (Val::Tensor(x), Some(tag)) => zeros(self, x, tag).into(),
                    _ => self.zeros_like(item, before),
                };
                Val::group(group.kind.clone(), group.items.iter().map(item).collect())
            }
            other => other.clone(),
        }
    }

    /// `value` with just the variants that `like` holds. It is checked to be the same variant, wherever that matters.
    pub fn with_variants_of(&mut self, value: &Val<'a>, like: &Val<'a>) -> Lowered<'a> {
        if !like.contains(&Val::is_tagged) {
            return Ok(value.clone());
        }
        let before = self.body.builder.next_value();
        let (widened, always) = (self.widen(value, like, Filling::Zeros(before)), self.known_flag(true));
        self.narrow(&widened, like, &always)
    }

    fn narrow(&mut self, value: &Val<'a>, like: &Val<'a>, matters: &Tensor) -> Lowered<'a> {
        let Some((own, other)) = value.as_data().zip(like.as_data()) else { return Ok(value.clone()) };
        let Some((own, mut model)) = value.as_enum().zip(like.as_enum()).filter(|(own, model)| own.ty == model.ty)
        else {
            if own.kind != other.kind || own.items.len() != other.items.len() || own.kind.has_tag() {
                return Ok(value.clone());
            }
            let items = own.items.iter().zip(&other.items).map(|(item, like)| self.narrow(item, like, matters));
            return Ok(Val::group(own.kind.clone(), items.collect::<Result<_, _>>()?));
        };
        let is_single = own.tag.rank() == 0 && model.tag.rank() == 0;
        if is_single {
            let same = self.comparison(Compare::Eq, "==", &own.tag, &model.tag)?;
            let idle = self.unary(Unary::Not, "!", matters)?;
            let holds = self.logic(Binary::Or, &[same, idle])?;
            let message = format!("these values of `{}` must be the same variant", own.ty.name());
            match truth(&holds) {
                Some(true) => {}
                Some(false) => return self.fail(Code::TYPE_MISMATCH, message),
                None => self.assert_in_bounds(holds.value, &[&message], &[]),
            }
        }
        for variant in Vec::from_iter(model.payloads.keys().copied()) {
            let is_it = if is_single { self.is_variant(&model, variant)? } else { self.known_flag(false) };
            let matters = self.logic(Binary::And, &[matters.clone(), is_it])?;
            let payload = self.narrow(&own.payloads[&variant], &model.payloads[&variant], &matters)?;
            model.payloads.insert(variant, payload);
        }
        Ok(model.into())
    }

    /// Fails at run time if a tag from outside the program is that of no variant. Idle payloads may hold anything.
    pub fn check_tags(&mut self, value: &Val<'a>, matters: &Tensor) -> Lowered<'a, ()> {
        let Some(own) = value.as_enum() else {
            let mut items = value.as_data().into_iter().flat_map(|group| &group.items);
            return items.try_for_each(|item| self.check_tags(item, matters));
        };
        let mut valid = vec![self.unary(Unary::Not, "!", matters)?];
        for variant in 0..own.ty.tags.len() {
            let is_it = self.has_tag(&own.tag, own.ty.tags[variant])?;
            valid.push(is_it.clone());
            if let Some(payload) = own.payloads.get(&variant).filter(|payload| payload.contains(&Val::is_tagged)) {
                let matters = self.logic(Binary::And, &[matters.clone(), is_it])?;
                self.check_tags(payload, &matters)?;
            }
        }
        let (valid, text) =
            (self.logic(Binary::Or, &valid)?, format!(" is the tag of no variant of `{}`", own.ty.name()));
        self.assert_in_bounds(valid.value, &["", &text], &[own.tag.value]);
        Ok(())
    }
}
