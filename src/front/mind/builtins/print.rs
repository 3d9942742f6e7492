//! `print`.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::front::mind::tensors::emitter::{Emitter, Located};
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Kind, Val};
use crate::ir::{Op, Symbolic, Value};

builtins! {
    "print" | "println": (; "...") => print,
}

/// A line, as the `print` op takes it.
#[derive(Default)]
struct Line {
    text: Vec<String>,
    values: Vec<Value>,
    /// The text after the last value.
    rest: String,
}

fn print<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let mut line = Line::default();
    for (position, arg) in args.starting_at(0).enumerate() {
        line.rest += if position == 0 { "" } else { " " };
        e.at(arg.span, |e| write(e, &arg.value, &mut line))?;
    }
    line.text.push(line.rest);
    e.append(Op::Print { text: line.text }, line.values, Vec::new(), Vec::new());
    Ok(Val::unit())
}

fn write<'a>(e: &mut Emitter<'a>, value: &Val<'a>, line: &mut Line) -> Lowered<'a, ()> {
    e.spend(1);
    match (value, value.as_data()) {
        (Val::Text(text), _) => line.rest += text,
        (Val::Tensor(x), _) => {
            line.text.push(std::mem::take(&mut line.rest));
            line.values.push(x.value);
        }
        (_, Some(group)) => {
            let (open, close) = match &group.kind {
                Kind::Struct(def) => (&*format!("{} {{ ", def.name.name), " }"),
                Kind::Array => ("[", "]"),
                _ => ("(", ")"),
            };
            line.rest += open;
            for (position, item) in group.items.iter().enumerate() {
                line.rest += if position == 0 { "" } else { ", " };
                if let Kind::Struct(def) = &group.kind {
                    line.rest += &format!("{}: ", def.fields[position].0.name);
                }
                write(e, item, line)?;
            }
            line.rest += close;
        }
        _ => return e.expected("something that can be printed", value),
    }
    Ok(())
}
