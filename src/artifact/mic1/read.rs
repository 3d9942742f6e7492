//! Reads mic@1 that is made of functions.

use super::{Lines, Node};
use crate::artifact::lenient::{add_param_port, result_port};
use crate::artifact::text::{Assembler, Cursor, Shapes, Statement};
use crate::artifact::wire::Parsed;
use crate::diagnostics::Code;
use crate::ir::{Function, IRModule, Port, Signature, Type, Value};

/// The module has yet to be verified.
pub fn read(mut lines: Lines) -> Parsed<IRModule> {
    let mut functions = Vec::new();
    while lines.peek().is_some() {
        functions.push(function(&mut lines)?);
    }
    lines.callees.link(functions)
}

/// What the lines of a function's own body add up to, besides its instructions.
struct Interface {
    entry: Option<(Signature, Shapes)>,
    result_types: Vec<Type>,
}

fn function(lines: &mut Lines) -> Parsed<Function> {
    let line = &mut lines.take();
    line.expect("F")?;
    let mut assembler = Assembler::new(lines.symbol(line)?, 'N');
    let mut interface = Interface { entry: None, result_types: Vec::new() };
    if line.eat_word("entry") {
        let dims = std::iter::from_fn(|| (!line.at_end()).then(|| lines.symbol(line))).collect::<Parsed<Vec<_>>>()?;
        let shapes = Shapes::new(&dims);
        interface.entry = Some((Signature { dims, ..Signature::default() }, shapes));
    }
    line.expect_end()?;
    let results = block(lines, &mut assembler, Some(&mut interface))?;
    let signature = interface.entry.map(|(signature, _)| signature);
    Ok(Function { signature, result_types: interface.result_types, ..assembler.builder.finish(results) })
}

/// Reads up to and including the `E` line.
fn block<'a>(
    lines: &mut Lines<'a>,
    assembler: &mut Assembler<'a>,
    mut interface: Option<&mut Interface>,
) -> Parsed<Vec<Value>> {
    let mut results = Vec::new();
    loop {
        let line = &mut lines.take();
        if line.eat_word("E") {
            return line.expect_end().map(|()| results);
        }
        if line.eat_word("O") {
            results.push(assembler.value(line.node_name()?, Code::UNDEFINED_OUTPUT)?);
            if let Some(interface) = &mut interface {
                let ty = typed(lines, line, interface.entry.as_mut(), |signature, port| signature.results.push(port))?;
                interface.result_types.push(ty);
            }
        } else if line.sees("N") {
            node(lines, line, assembler, interface.as_mut().and_then(|interface| interface.entry.as_mut()))?;
        } else {
            return line.expected("an `N`, `O` or `E` line");
        }
        line.expect_end()?;
    }
}

/// A type, which in an entry has the name and perhaps the shape of a port in front of it.
fn typed(
    lines: &mut Lines,
    line: &mut Cursor,
    entry: Option<&mut (Signature, Shapes)>,
    add: fn(&mut Signature, Port),
) -> Parsed<Type> {
    let Some((signature, shapes)) = entry else { return lines.ty(line) };
    let (path, shape, ty) = (lines.symbol(line)?, shapes.parse(line)?, lines.ty(line)?);
    let default = result_port(0, &ty);
    add(signature, Port { path, shape: shape.unwrap_or(default.shape), ..default });
    Ok(ty)
}

fn node<'a>(
    lines: &mut Lines<'a>,
    line: &mut Cursor<'a>,
    assembler: &mut Assembler<'a>,
    entry: Option<&mut (Signature, Shapes)>,
) -> Parsed<()> {
    let Node { results, op, span } = line.node()?;
    match (&results[..], op.strip_prefix("const.")) {
        (&[name], None) if op == "input" => assembler.param(name, typed(lines, line, entry, add_param_port)?),
        (&[name], Some(kind)) => {
            let ty = lines.trailing_type(line)?;
            let value = match kind {
                "tensor" => line.tensor(&ty, true)?,
                _ if kind == ty.dtype.name() && ty.rank() == 0 => line.scalar(ty.dtype)?.into(),
                _ => return line.fail(Code::TYPE_MISMATCH, format!("`{op}` cannot be a {ty}")),
            };
            lines.ty(line)?;
            assembler.constant(name, value, if line.at_end() { ty } else { lines.ty(line)? })
        }
        _ => {
            let names = std::iter::from_fn(|| line.reference('N'));
            let args = names.map(|name| assembler.value(name, Code::USE_BEFORE_DEFINITION)).collect::<Parsed<_>>()?;
            let attrs = lines.attrs(line, op)?;
            let types = std::iter::from_fn(|| (!line.at_end()).then(|| lines.ty(line))).collect::<Parsed<_>>()?;
            assembler.statement(Statement { results, op, args, attrs, types, span }, |assembler, _| {
                let mut opening = lines.take();
                opening.expect("R")?;
                opening.expect_end()?;
                block(lines, assembler, None)
            })
        }
    }
}
