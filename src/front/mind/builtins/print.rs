//! `print` and `eprint`.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::front::mind::tensors::emitter::{Emitter, Located};
use crate::front::mind::values::enums::text_tag;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::ty::Form;
use crate::front::mind::values::value::{Kind, Tensor, Val};
use crate::ir::{Op, Region, Symbolic, Value};
use crate::syntax::ast::{Ident, Style, Type, Variant};

builtins! {
    "print" | "println": (; "...") => print,
    "eprint" | "eprintln": (; "...") => eprint,
}

/// A line, as the `print` op takes it.
#[derive(Clone, Default)]
pub struct Line {
    pub text: Vec<String>,
    pub values: Vec<Value>,
    /// The text after the last value.
    pub rest: String,
    pub is_for_errors: bool,
}

fn print<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let mut line = Line::default();
    write_arguments(e, args, &mut line)?;
    line.text.push(line.rest);
    e.append(Op::Print { text: line.text }, line.values, Vec::new(), Vec::new());
    Ok(Val::unit())
}

fn eprint<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let mut line = Line { is_for_errors: true, ..Line::default() };
    write_arguments(e, args, &mut line)?;
    line.rest += "\n";
    flush(e, &mut line);
    Ok(Val::unit())
}

fn write_arguments<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>, line: &mut Line) -> Lowered<'a, ()> {
    args.starting_at(0).enumerate().try_for_each(|(position, arg)| {
        line.rest += if position == 0 { "" } else { " " };
        e.at(arg.span, |e| write(e, &arg.value, line))
    })
}

pub fn write<'a>(e: &mut Emitter<'a>, value: &Val<'a>, line: &mut Line) -> Lowered<'a, ()> {
    e.spend(1);
    if let Some(value) = value.as_enum() {
        e.single_tag(&value.tag)?;
        let write_variant = |e: &mut Emitter<'a>, variant: usize, line: &mut Line| {
            let Variant { name, style, fields, .. } = value.ty.variant(variant);
            line.rest += &name.name;
            match style {
                Style::Tuple => write_items(e, ["(", ")"], value.fields(variant), &[], line),
                Style::Struct if !fields.is_empty() => {
                    write_items(e, [" { ", " }"], value.fields(variant), fields, line)
                }
                _ => Ok(()),
            }
        };
        return match value.known_variant() {
            Some(variant) => write_variant(e, variant, line),
            None => value.candidates().into_iter().try_for_each(|variant| {
                write_if(e, &value.tag, value.ty.tags[variant], line, |e, line| write_variant(e, variant, line))
            }),
        };
    }
    if let Some((texts, Some(tag))) = value.as_texts() {
        let mut each = texts.iter();
        return each
            .try_for_each(|text| write_if(e, tag, text_tag(text), line, |e, line| write(e, &Val::Text(text), line)));
    }
    match (value, value.as_data()) {
        (Val::Text(text), _) => line.rest += text,
        (Val::Type(ty), _) if let Form::Tensor(dtype, _) = ty.form => {
            // What is printed must stay true, so no later use may change it.
            let settled = e.dtypes.resolve(dtype);
            e.dtypes.unify(dtype, settled.into());
            line.rest += settled.name();
        }
        (Val::None, _) => line.rest += "None",
        (Val::Tensor(x), _) => {
            line.text.push(std::mem::take(&mut line.rest));
            line.values.push(x.value);
        }
        (_, Some(group)) => match &group.kind {
            Kind::Struct(def) => {
                line.rest += &def.name.name;
                write_items(e, [" { ", " }"], &group.items, &def.ast.fields, line)?
            }
            Kind::Array => write_items(e, ["[", "]"], &group.items, &[], line)?,
            _ => write_items(e, ["(", ")"], &group.items, &[], line)?,
        },
        _ => return e.expected("something that can be printed", value),
    }
    Ok(())
}

fn write_items<'a>(
    e: &mut Emitter<'a>,
    [open, close]: [&str; 2],
    items: &[Val<'a>],
    fields: &[(Ident, Type)],
    line: &mut Line,
) -> Lowered<'a, ()> {
    line.rest += open;
    for (position, item) in items.iter().enumerate() {
        line.rest += if position == 0 { "" } else { ", " };
        if let Some((field, _)) = fields.get(position) {
            line.rest += &format!("{}: ", field.name);
        }
        write(e, item, line)?;
    }
    line.rest += close;
    Ok(())
}

/// Writes a piece of the line in a branch, which is taken if the tag is the wanted one.
fn write_if<'a>(
    e: &mut Emitter<'a>,
    tag: &Tensor,
    wanted: i64,
    line: &mut Line,
    piece: impl FnOnce(&mut Emitter<'a>, &mut Line) -> Lowered<'a, ()>,
) -> Lowered<'a, ()> {
    flush(e, line);
    let condition = e.has_tag(tag, wanted)?;
    e.body.open(Region::default());
    let written = piece(e, line);
    flush(e, line);
    let region = e.body.close();
    e.append(Op::If, vec![condition.value], vec![region, Region::default()], Vec::new());
    written
}

fn flush(e: &mut Emitter, line: &mut Line) {
    let Line { mut text, values, rest, is_for_errors } = std::mem::take(line);
    line.is_for_errors = is_for_errors;
    if !values.is_empty() || !rest.is_empty() {
        text.push(rest);
        let op = if is_for_errors { Op::WriteError { text } } else { Op::Write { text } };
        e.append(op, values, Vec::new(), Vec::new());
    }
}
