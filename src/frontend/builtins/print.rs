//! `print`.

use crate::diagnostics::Code;
use crate::frontend::calls::Arg;
use crate::frontend::lowerer::{Lowered, Lowerer};
use crate::frontend::value::{Kind, Val};
use crate::ir::{Op, Value};

/// A line, as the `print` op takes it.
#[derive(Default)]
struct Line {
    text: Vec<String>,
    values: Vec<Value>,
    /// The text after the last value.
    rest: String,
}

impl<'a> Lowerer<'a> {
    pub(super) fn print(&mut self, args: &[Arg<'a>]) -> Lowered<'a> {
        let mut line = Line::default();
        for (position, arg) in args.iter().enumerate() {
            line.rest += if position == 0 { "" } else { " " };
            self.at(arg.span, |this| match arg.name {
                Some(_) => this.fail(Code::ARGUMENT_COUNT, "`print` takes no named arguments"),
                None => this.write(&arg.value, &mut line),
            })?;
        }
        line.text.push(line.rest);
        self.push(Op::Print { text: line.text }, line.values, Vec::new(), Vec::new());
        Ok(Val::unit())
    }

    fn write(&mut self, value: &Val<'a>, line: &mut Line) -> Lowered<'a, ()> {
        self.spend(1);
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
                    self.write(item, line)?;
                }
                line.rest += close;
            }
            _ => return self.expected("something that can be printed", value),
        }
        Ok(())
    }
}
