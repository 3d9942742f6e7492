//! `panic` and `unreachable`.

use super::arguments::Arguments;
use super::builtin::builtins;
use super::print::{Line, write};
use crate::diagnostics::Code;
use crate::front::mind::tensors::emitter::{Emitter, Located};
use crate::front::mind::values::enums::text_tag;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Binary, Op, Symbolic, Unary};

builtins! {
    "panic" | "unreachable": (; "...") => fail,
}

fn fail<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let mut line = Line::default();
    let mut parts = args.starting_at(0).peekable();
    if parts.peek().is_none() {
        line.rest += if args.name == "panic" { "explicit panic" } else { "entered unreachable code" };
    }
    let mut lines = vec![(Vec::new(), line)];
    for (position, arg) in parts.enumerate() {
        lines = e.at(arg.span, |e| add_to_message(e, &arg.value, if position == 0 { "" } else { " " }, lines))?;
    }
    for (conditions, Line { mut text, values, rest, .. }) in lines {
        text.push(rest);
        let applies = e.logic(Binary::And, &conditions)?;
        let args = [e.unary(Unary::Not, "!", &applies)?.value].into_iter().chain(values).collect();
        e.append(Op::Assert { code: Code::ASSERTION, text }, args, Vec::new(), Vec::new());
    }
    Err(Stop::Exit(Box::default()))
}

/// A message for each outcome of the tags in it, with the conditions under which it applies.
type Messages = Vec<(Vec<Tensor>, Line)>;

fn add_to_message<'a>(e: &mut Emitter<'a>, value: &Val<'a>, gap: &str, lines: Messages) -> Lowered<'a, Messages> {
    let mut outcomes = Vec::new();
    if let Some((texts, Some(tag))) = value.as_texts() {
        for text in texts {
            outcomes.push((Some(e.has_tag(tag, text_tag(text))?), Val::Text(text)));
        }
    } else if let Some(value) = value.as_enum() {
        for variant in value.candidates() {
            let fields = value.fields(variant).iter().map(without_choices).collect();
            outcomes.push((Some(e.is_variant(&value, variant)?), e.variant(&value.ty, variant, fields).into()));
        }
    } else {
        outcomes.push((None, without_choices(value)));
    }
    let mut longer = Vec::new();
    for (conditions, line) in &lines {
        for (condition, shown) in &outcomes {
            let mut line = line.clone();
            line.rest += gap;
            e.spend(conditions.len() + line.text.len() + line.rest.len() / 8);
            e.check_limits()?;
            write(e, shown, &mut line)?;
            longer.push((conditions.iter().chain(condition).cloned().collect(), line));
        }
    }
    Ok(longer)
}

/// A message is one piece, so what is chosen at run time deep inside it is left out.
fn without_choices<'a>(value: &Val<'a>) -> Val<'a> {
    match value.as_data() {
        Some(group) if group.kind.has_tag() && value.as_enum().and_then(|own| own.known_variant()).is_none() => {
            Val::Text("..")
        }
        Some(group) => Val::group(group.kind.clone(), group.items.iter().map(without_choices).collect()),
        None => value.clone(),
    }
}
