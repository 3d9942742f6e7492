//! Values that are chosen at run time by a tag: enums and strings.
//!
//! An enum holds a payload for each variant that it may be, and for no other, so `None` needs no type for its `Some`.
//! Where paths meet, each side gets zeros for the payloads that only the other holds.

use super::enum_type::EnumType;
use super::ty::Ty;
use super::value::{Kind, Tensor, Val, Variants};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::rc::Rc;

/// A value of [`Kind::Enum`], taken apart.
#[derive(Clone)]
pub struct Enum<'a> {
    pub ty: Rc<EnumType<'a>>,
    /// The discriminant. `vmap` gives it axes, as it does the payloads.
    pub tag: Tensor,
    /// Tuples, by variant. A plain enum has none, and may be any of its variants.
    pub payloads: BTreeMap<usize, Val<'a>>,
    pub declared: Rc<[Ty<'a>]>,
}

impl<'a> Enum<'a> {
    pub fn may_be(&self, variant: usize) -> bool {
        self.ty.is_plain || self.payloads.contains_key(&variant)
    }

    pub fn candidates(&self) -> Vec<usize> {
        if self.ty.is_plain { (0..self.ty.tags.len()).collect() } else { self.payloads.keys().copied().collect() }
    }

    pub fn fields(&self, variant: usize) -> &[Val<'a>] {
        self.payloads.get(&variant).and_then(Val::as_group).map_or(&[], |payload| &payload.items)
    }

    /// The variant, if it is known at compile time.
    pub fn known_variant(&self) -> Option<usize> {
        if self.payloads.len() == 1 {
            return self.payloads.keys().next().copied();
        }
        let tag = self.tag.known_scalar()?.constant()?;
        self.ty.tags.iter().position(|&own| own == tag).filter(|&variant| self.may_be(variant))
    }
}

impl<'a> From<Enum<'a>> for Val<'a> {
    fn from(Enum { ty, tag, payloads, declared }: Enum<'a>) -> Val<'a> {
        let variants = Variants { ty, held: payloads.keys().copied().collect(), declared };
        Val::group(Kind::Enum(Rc::new(variants)), [tag.into()].into_iter().chain(payloads.into_values()).collect())
    }
}

/// The tag of a string. It follows from the text alone, so that no other string changes the hash of a program.
pub fn text_tag(text: &str) -> i64 {
    i64::from_le_bytes(*Sha256::digest(text).first_chunk().expect("a digest has 32 bytes")) & i64::MAX
}

impl<'a> Val<'a> {
    pub fn as_enum(&self) -> Option<Enum<'a>> {
        let group = self.as_group()?;
        let (Kind::Enum(variants), [Val::Tensor(tag), payloads @ ..]) = (&group.kind, &group.items[..]) else {
            return None;
        };
        let payloads = variants.held.iter().copied().zip(payloads.iter().cloned()).collect();
        Some(Enum { ty: variants.ty.clone(), tag: tag.clone(), payloads, declared: variants.declared.clone() })
    }

    /// The strings that it may be, in order, and its tag if it is chosen at run time.
    pub fn as_texts(&self) -> Option<(&[&'a str], Option<&Tensor>)> {
        match self {
            Val::Text(text) => Some((std::slice::from_ref(text), None)),
            Val::Group(group) => match (&group.kind, &group.items[..]) {
                (Kind::Texts(texts), [Val::Tensor(tag)]) => Some((texts, Some(tag))),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn is_tagged(&self) -> bool {
        self.as_group().is_some_and(|group| group.kind.has_tag())
    }

    /// Its [`Val::leaves`] other than tags: what has a derivative.
    pub fn numbers(&self) -> Vec<Tensor> {
        let mut numbers = Vec::new();
        self.map_numbers(&mut |x| {
            numbers.push(x.clone());
            x.clone()
        });
        numbers
    }

    pub fn map_numbers(&self, replace: &mut impl FnMut(&Tensor) -> Tensor) -> Val<'a> {
        self.expand_numbers(&mut |x| replace(x).into())
    }

    /// Puts a whole value in the place of each of its [`Val::numbers`].
    pub fn expand_numbers(&self, replace: &mut dyn FnMut(&Tensor) -> Val<'a>) -> Val<'a> {
        match (self, self.as_data()) {
            (Val::Tensor(x), _) => replace(x),
            (_, Some(group)) => {
                let (tag, rest) = group.items.split_at(group.kind.has_tag().into());
                let rest = rest.iter().map(|item| item.expand_numbers(replace));
                Val::group(group.kind.clone(), tag.iter().cloned().chain(rest).collect())
            }
            _ => self.clone(),
        }
    }

    /// Like [`Val::map_numbers`], with the next of `numbers` for each.
    pub fn with_numbers(&self, numbers: Vec<Tensor>) -> Val<'a> {
        let mut numbers = numbers.into_iter();
        self.map_numbers(&mut |_| numbers.next().expect("a tensor for each number"))
    }

    /// Its [`Val::numbers`] as a tuple.
    pub fn without_tags(&self) -> Val<'a> {
        Val::tuple(self.numbers().into_iter().map(Val::Tensor).collect())
    }

    /// Whether `other` may be a variant or a string, anywhere inside it, that this cannot.
    pub fn lacks(&self, other: &Val<'a>) -> bool {
        if let (Some((own, tag)), Some((others, other_tag))) = (self.as_texts(), other.as_texts()) {
            return (tag.is_none() && other_tag.is_some())
                || others.iter().any(|text| own.binary_search(text).is_err());
        }
        match (self.as_enum(), other.as_enum()) {
            (None, Some(other)) => matches!(self, Val::None) && other.ty.none().is_some(),
            (Some(own), None) => matches!(other, Val::None) && own.ty.none().is_some_and(|none| !own.may_be(none)),
            (Some(own), Some(other)) => {
                let lacks = |(variant, payload)| own.payloads.get(variant).is_none_or(|own| own.lacks(payload));
                own.ty == other.ty && other.payloads.iter().any(lacks)
            }
            (None, None) => self.as_data().zip(other.as_data()).is_some_and(|(own, other)| {
                own.items.len() == other.items.len() && own.items.iter().zip(&other.items).any(|(a, b)| a.lacks(b))
            }),
        }
    }
}
