//! Checks a pattern against the type of a value, and resolves its names.

use super::case::{Case, Operand, Whole};
use crate::diagnostics::Code;
use crate::front::mind::expressions::lowerer::Lowerer;
use crate::front::mind::expressions::variants::Found;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::tensors::errors::counted;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::ty::Form;
use crate::front::mind::values::value::{Kind, Val};
use crate::ir::Size;
use crate::syntax::ast::{BinaryOp, Fields, Ident, Pattern, Style, Type};
use std::collections::BTreeSet;

/// What resolving one pattern finds besides its case.
#[derive(Default)]
pub struct Resolving<'a> {
    /// Whether a name may be a constant or a variant, as it may not in a `let`.
    pub may_fail: bool,
    pub names: Vec<&'a Ident>,
    /// Whether a name was bound that might be a variant of a type that is not known.
    pub has_guessed: bool,
}

/// The patterns of some parts of a value, by position.
type Written<'a> = Vec<(usize, &'a Pattern)>;

impl<'a> Lowerer<'a> {
    pub fn resolve_pattern(
        &mut self,
        pattern: &'a Pattern,
        value: &Val<'a>,
        state: &mut Resolving<'a>,
    ) -> Lowered<'a, Case<'a>> {
        let case = self.aside(|this| this.case(pattern, value, state))?;
        self.check_distinct(state.names.iter().copied()).map(|()| case)
    }

    fn case(&mut self, pattern: &'a Pattern, value: &Val<'a>, state: &mut Resolving<'a>) -> Lowered<'a, Case<'a>> {
        self.observe(pattern.span(), value);
        self.at(pattern.span(), |this| match pattern {
            Pattern::Name(name) if name.name == "_" => Ok(Case::Any),
            Pattern::Name(name) if state.may_fail && this.is_bare_constructor(&name.name, value) => {
                this.constructor(name, &Fields::Unit, value, state)
            }
            Pattern::Name(name) => {
                state.has_guessed |= matches!(value, Val::Unknown);
                state.names.push(name);
                Ok(Case::Named(&name.name, Box::new(Case::Any)))
            }
            Pattern::Named(name, inner) => {
                this.observe(name.span, value);
                state.names.push(name);
                Ok(Case::Named(&name.name, Box::new(this.case(inner, value, state)?)))
            }
            Pattern::Rest(_) => {
                this.fail(Code::SYNTAX, "`..` stands alone and only once, among the parts of a pattern")
            }
            Pattern::Literal(literal) => this.comparing(vec![(BinaryOp::Eq, Operand::Expr(literal))], value),
            Pattern::Range { start, end, inclusive, .. } => {
                let ends = [(BinaryOp::Ge, start), (if *inclusive { BinaryOp::Le } else { BinaryOp::Lt }, end)];
                let tests = ends.into_iter().filter_map(|(op, end)| Some((op, Operand::Expr(end.as_deref()?))));
                this.comparing(tests.collect(), value)
            }
            Pattern::Tuple(parts, _) | Pattern::List(parts, _) => {
                this.sequence(parts, matches!(pattern, Pattern::Tuple(..)), value, state)
            }
            Pattern::Constructor { path, fields, .. } => this.constructor(path, fields, value, state),
            Pattern::Alternatives(patterns, _) => this.alternatives(patterns, value, state),
        })
    }

    fn is_bare_constructor(&self, name: &str, value: &Val<'a>) -> bool {
        name == "None" || value.as_enum().is_some_and(|own| own.ty.find(name).is_some()) || self.is_constant(name)
    }

    fn alternatives(
        &mut self,
        patterns: &'a [Pattern],
        value: &Val<'a>,
        state: &mut Resolving<'a>,
    ) -> Lowered<'a, Case<'a>> {
        let (mut cases, mut first) = (Vec::new(), None);
        for pattern in patterns {
            let before = state.names.len();
            cases.push(self.case(pattern, value, state)?);
            let names = state.names.split_off(before);
            self.check_distinct(names.iter().copied())?;
            let [own, expected] = [&names, &*first.get_or_insert(names.clone())]
                .map(|names| BTreeSet::from_iter(names.iter().map(|name| &name.name)));
            if let Some(name) = own.symmetric_difference(&expected).next() {
                let message = format!("`{name}` is not bound in every alternative");
                return match state.has_guessed {
                    true => Err(Stop::Failed),
                    false => self.at(pattern.span(), |this| this.fail(Code::UNDEFINED_NAME, message)),
                };
            }
        }
        state.names.extend(first.unwrap_or_default());
        Ok(Case::Either(cases))
    }

    fn sequence(
        &mut self,
        parts: &'a [Pattern],
        is_tuple: bool,
        value: &Val<'a>,
        state: &mut Resolving<'a>,
    ) -> Lowered<'a, Case<'a>> {
        let least = parts.iter().filter(|part| !matches!(part, Pattern::Rest(_))).count();
        let count = match value {
            Val::Unknown if least < parts.len() => return Err(Stop::Failed),
            Val::Unknown => Some(least),
            Val::Group(group) if group.kind == if is_tuple { Kind::Tuple } else { Kind::Array } => {
                Some(group.items.len())
            }
            Val::Tensor(x) if !is_tuple && x.rank() > 0 => {
                Some(self.constant_size(&x.shape[0], "the length of what a list pattern takes")? as usize)
            }
            _ => None,
        };
        let Some((count, written)) = count.and_then(|count| Some((count, by_position(parts, count)?))) else {
            let (noun, bound) =
                (if is_tuple { "tuple" } else { "list" }, if least < parts.len() { "at least " } else { "" });
            return self.expected(&format!("a {noun} of {bound}{least}"), value);
        };
        self.parts(if is_tuple { Whole::Tuple(count) } else { Whole::List(count) }, written, value, state)
    }

    fn parts(
        &mut self,
        whole: Whole<'a>,
        written: Written<'a>,
        holder: &Val<'a>,
        state: &mut Resolving<'a>,
    ) -> Lowered<'a, Case<'a>> {
        let mut parts = Vec::new();
        for (position, pattern) in written {
            let part = self.part(holder, position)?;
            parts.extend(
                Some((position, self.case(pattern, &part, state)?)).filter(|(_, case)| !matches!(case, Case::Any)),
            );
        }
        Ok(Case::Parts(whole, parts))
    }

    /// An item of a group, or a row of a tensor.
    pub fn part(&mut self, holder: &Val<'a>, position: usize) -> Lowered<'a> {
        match holder {
            Val::Tensor(x) => self.row(x, &Size::Const(position as i64)).map(Val::Tensor),
            Val::Group(group) => Ok(group.items[position].clone()),
            _ => Ok(Val::Unknown),
        }
    }

    /// The payload of a variant, with zeros if the value does not hold it.
    pub fn payload(&mut self, value: &Val<'a>, whole: &Whole<'a>) -> Lowered<'a> {
        let Whole::Variant(ty, variant) = whole else { return Ok(value.clone()) };
        match self.as_variant_of(value, ty) {
            Some(own) if own.payloads.contains_key(variant) => Ok(own.payloads[variant].clone()),
            Some(own) => self.absent_payload(&own, *variant),
            None => Ok(Val::Unknown),
        }
    }

    fn constructor(
        &mut self,
        path: &'a Ident,
        fields: &'a Fields,
        value: &Val<'a>,
        state: &mut Resolving<'a>,
    ) -> Lowered<'a, Case<'a>> {
        let found = match value.as_enum().and_then(|own| Some((own.ty.find(&path.name)?, own.ty))) {
            Some((variant, ty)) => Some(Found { ty, variant, payloads: Vec::new() }),
            None => self.at(path.span, |this| this.variant_at(&path.name))?,
        };
        let (whole, owner, style, declared) = match (found, fields) {
            (Some(Found { ty, variant, .. }), _) => {
                if self.as_variant_of(value, &ty).is_none() && !matches!(value, Val::Unknown) {
                    return self.other_type(ty.name(), value);
                }
                let (owner, own) = (ty.path(variant), ty.variant(variant));
                (Whole::Variant(ty, variant), owner, own.style, &own.fields)
            }
            (None, Fields::Unit) if self.is_constant(&path.name) => {
                return self.comparing(vec![(BinaryOp::Eq, Operand::Constant(&path.name))], value);
            }
            (None, _) if matches!(value, Val::Unknown) && self.qualified_variant(&path.name).is_some() => {
                return Err(Stop::Failed);
            }
            (None, Fields::Struct(..)) => {
                let (Form::Struct(def) | Form::Applied(def, _)) =
                    self.named_type(&path.name, &mut self.body_names())?
                else {
                    return self.fail(Code::TYPE_MISMATCH, format!("`{}` is not a struct", path.name));
                };
                if !matches!(value, Val::Unknown)
                    && value.as_group().is_none_or(|group| group.kind != Kind::Struct(def))
                {
                    return self.other_type(&def.name.name, value);
                }
                (Whole::Struct(def), path.name.clone(), Style::Struct, &def.ast.fields)
            }
            (None, _) => {
                let known = value.as_enum().into_iter().flat_map(|own| &own.ty.def.ast.variants);
                let message = format!("there is no variant `{}`", path.name.replace('.', "::"));
                return self.fail_unknown(message, &path.name, known.map(|variant| &*variant.name.name));
            }
        };
        let written = match (fields, style) {
            (Fields::Unit, Style::Unit) => Vec::new(),
            (Fields::Tuple(parts), Style::Tuple) if let Some(written) = by_position(parts, declared.len()) => written,
            (Fields::Struct(parts, has_rest), _) if style == Style::Struct || (*has_rest && parts.is_empty()) => {
                self.by_name(&owner, declared, parts, *has_rest)?
            }
            _ => {
                let message = format!("`{owner}` has {}", counted(declared.len(), "field"));
                return self.fail_with_hint(Code::ARGUMENT_COUNT, message, format!("write `{}`", whole.show(&[])));
            }
        };
        let holder = self.payload(value, &whole)?;
        self.parts(whole, written, &holder, state)
    }

    fn other_type<T>(&mut self, name: &str, value: &Val<'a>) -> Lowered<'a, T> {
        let message = format!("this pattern is for `{name}`, but the value is {}", self.describe(value));
        self.fail(Code::TYPE_MISMATCH, message)
    }

    fn by_name(
        &mut self,
        owner: &str,
        declared: &'a [(Ident, Type)],
        parts: &'a [(Ident, Pattern)],
        has_rest: bool,
    ) -> Lowered<'a, Written<'a>> {
        let positions = self.field_positions(owner, declared, parts.iter().map(|(name, _)| name))?;
        let given = BTreeSet::from_iter(&positions);
        if let Some(missing) = (0..declared.len()).find(|position| !has_rest && !given.contains(position)) {
            let message = format!("this pattern leaves out the field `{}` of `{owner}`", declared[missing].0.name);
            return self.fail_with_hint(Code::TYPE_MISMATCH, message, "name it, or end the pattern with `..`");
        }
        Ok(positions.into_iter().zip(parts.iter().map(|(_, part)| part)).collect())
    }
}

/// `None` if they are not for `count` parts.
fn by_position(parts: &[Pattern], count: usize) -> Option<Written<'_>> {
    let Some(rest) = parts.iter().position(|part| matches!(part, Pattern::Rest(_))) else {
        return (parts.len() == count).then(|| parts.iter().enumerate().collect());
    };
    let skipped = count.checked_sub(parts.len() - 1)?;
    Some(parts[..rest].iter().enumerate().chain((rest + skipped..).zip(&parts[rest + 1..])).collect())
}
