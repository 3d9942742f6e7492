//! mic@1 without functions, as RFC 0001 and the reference write it. Its nodes become the entry `main`.
//!
//! Only inputs and tensor constants have real types there, so the other nodes' types are inferred.

use super::legacy::Inputs;
use super::ops::{self, Range};
use crate::artifact::mic1::{Lines, Node};
use crate::artifact::text::{Assembler, Cursor};
use crate::artifact::wire::Parsed;
use crate::diagnostics::{Code, Span};
use crate::ir::{Builder, DType, IRModule, Value};

/// The module has yet to be verified.
pub fn read_listing(mut lines: Lines) -> Parsed<IRModule> {
    let (mut assembler, mut inputs, mut outputs) = (Assembler::new("main", 'N'), Inputs::default(), Vec::new());
    while lines.peek().is_some() {
        let line = &mut lines.take();
        if line.eat_word("O") {
            outputs.push(defined(&assembler, line, Code::UNDEFINED_OUTPUT)?);
        } else {
            let Node { results, op, span } = line.node()?;
            let [name] = results[..] else {
                return line.fail(Code::SYNTAX, "outside a function, a node has one result");
            };
            assembler.builder.span = span;
            let value = node(&mut lines, line, op, &mut assembler, &mut inputs);
            assembler
                .define(name, value.map_err(|error| if error.span == Span::NONE { error.at(span) } else { error })?)?;
            line.reference('T');
        }
        line.expect_end()?;
    }
    Ok(inputs.into_module(assembler.builder.finish(outputs)))
}

fn defined(assembler: &Assembler, line: &mut Cursor, code: Code) -> Parsed<Value> {
    let lossy = "the reference compiler leaves floats, calls and control flow out of its mic@1; try its mic@3";
    assembler.value(line.node_name()?, code).map_err(|error| error.note(lossy))
}

fn node<'a>(
    lines: &mut Lines<'a>,
    line: &mut Cursor<'a>,
    op: &str,
    assembler: &mut Assembler,
    inputs: &mut Inputs,
) -> Parsed<Value> {
    let mut args = Vec::new();
    while line.clone().reference('N').is_some() {
        args.push(defined(assembler, line, Code::USE_BEFORE_DEFINITION)?);
    }
    let builder = &mut assembler.builder;
    match (op, &args[..]) {
        ("input" | "param", []) => {
            let name = lines.symbol(line)?;
            inputs.add(builder, name, lines.written_type(line)?)
        }
        ("const.tensor", []) => tensor(lines, line, builder),
        (_, []) if let Some(dtype) = op.strip_prefix("const.") => Ok(builder.scalar(line.scalar(ops::dtype(dtype)?)?)),
        ("sparse.attr", &[x]) => lines.attrs(line, op).map(|_| x),
        ("gather", &[x, indices]) => ops::gather(builder, x, indices, lines.attrs(line, op)?),
        ("index", &[x]) => ops::index(builder, x, &positions(line)?),
        ("slice", &[x]) => ops::slice(builder, x, &ranges(line)?),
        _ => ops::apply(builder, op, lines.attrs(line, op)?, &args),
    }
}

fn tensor<'a>(lines: &Lines<'a>, line: &mut Cursor<'a>, builder: &mut Builder) -> Parsed<Value> {
    let ty = lines.trailing_type(line)?;
    if line.sees("[") {
        return Ok(builder.constant(line.tensor(&ty, true)?));
    }
    let fill = if line.eat("fill=") { line.scalar(DType::F64)?.as_f64() } else { 0.0 };
    ops::fill(builder, &ty, fill)
}

/// `[axis:position,...]`, or the positions alone for the leading axes.
fn positions(line: &mut Cursor) -> Parsed<Vec<(i64, i64)>> {
    line.expect("[")?;
    let pairs = line.list("]", |line| Ok((line.int()?, line.eat(":").then(|| line.int()).transpose()?)))?;
    Ok((0..).zip(pairs).map(|(axis, (first, second))| second.map_or((axis, first), |second| (first, second))).collect())
}

/// `start:end:step,...` for the leading axes.
fn ranges(line: &mut Cursor) -> Parsed<Vec<Range>> {
    let mut axis = -1;
    line.separated(|line| {
        axis += 1;
        let start = line.int()?;
        line.expect(":")?;
        let end = (!line.sees(":")).then(|| line.int()).transpose()?;
        line.expect(":")?;
        Ok(Range { axis, start, end, step: line.int()? })
    })
}
