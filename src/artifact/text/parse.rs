//! The grammar of `.ir` files. `docs/ir.md` describes it.

use super::{Assembler, Callees, Cursor, Name, Shapes, Statement, extent};
use crate::artifact::lenient::{add_param_port, filled, into_entry, result_port};
use crate::artifact::wire::Parsed;
use crate::diagnostics::{Code, FileId};
use crate::ir::{DType, Function, IRModule, MAX_RANK, Port, Signature, Type, Value};

/// The module has yet to be verified.
pub fn parse(file: FileId, text: &str) -> Parsed<IRModule> {
    let mut parser = Parser { input: Cursor::new(file, text, 0..text.len()), callees: Callees::default() };
    let mut functions = Vec::new();
    while !parser.input.at_end() {
        functions.push(match parser.input.peek_word() {
            word @ ("mind.entry" | "mind.func") => parser.function(word)?,
            _ => parser.bare_main()?,
        });
    }
    parser.callees.link(functions)
}

struct Parser<'a> {
    input: Cursor<'a>,
    callees: Callees,
}

impl<'a> Parser<'a> {
    /// Statements outside any function are the entry `main`.
    fn bare_main(&mut self) -> Parsed<Function> {
        let mut assembler = Assembler::new("main", '%');
        let results = self.block(&mut assembler, "mind.return")?;
        Ok(into_entry(assembler.builder.finish(results), Signature::default()))
    }

    fn function(&mut self, keyword: &str) -> Parsed<Function> {
        let (input, is_entry) = (&mut self.input, keyword == "mind.entry");
        input.expect(keyword)?;
        input.expect("@")?;
        let mut assembler = Assembler::new(input.name()?, '%');
        let dims = if is_entry && input.eat("<") { input.list(">", Cursor::name)? } else { Vec::new() };
        let shapes = is_entry.then(|| Shapes::new(&dims));
        let mut signature = Signature { dims, ..Signature::default() };
        input.expect("(")?;
        input.list(")", |input| {
            let (name, ty) = param(input)?;
            let is_number = name.text.starts_with(|first: char| first.is_ascii_digit());
            let path = format!("{}{}", if is_number { "arg" } else { "" }, name.text);
            add_param_port(&mut signature, port(input, shapes.as_ref(), Port { path, ..result_port(0, &ty) })?);
            assembler.param(name, ty)
        })?;
        let mut result = |input: &mut Cursor| {
            let ty = ty(input)?;
            signature.results.push(port(input, shapes.as_ref(), result_port(signature.results.len(), &ty))?);
            Ok(ty)
        };
        let declared = match input.eat("->") {
            true if input.eat("(") => Some(input.list(")", result)?),
            true => Some(vec![result(input)?]),
            false => None,
        };
        let results = self.braced(&mut assembler, "mind.return")?;
        let function = assembler.builder.finish(results);
        Ok(match declared {
            Some(result_types) => Function { result_types, signature: is_entry.then_some(signature), ..function },
            None if is_entry => into_entry(function, signature),
            None => function,
        })
    }

    fn braced(&mut self, assembler: &mut Assembler<'a>, terminator: &str) -> Parsed<Vec<Value>> {
        self.input.expect("{")?;
        let results = self.block(assembler, terminator)?;
        self.input.expect("}").map(|()| results)
    }

    fn block(&mut self, assembler: &mut Assembler<'a>, terminator: &str) -> Parsed<Vec<Value>> {
        while !self.input.eat_word(terminator) {
            let is_other_end = ["mind.return", "mind.yield"].contains(&self.input.peek_word());
            if is_other_end || !(self.input.sees("%") || self.input.sees("mind.")) {
                return self.input.expected(&format!("an instruction or `{terminator}`"));
            }
            self.statement(assembler)?;
        }
        if !self.input.sees("%") {
            return Ok(Vec::new());
        }
        self.input.separated(|input| assembler.value(name(input)?, Code::UNDEFINED_OUTPUT))
    }

    fn statement(&mut self, assembler: &mut Assembler<'a>) -> Parsed<()> {
        let (input, mut results) = (&mut self.input, Vec::new());
        if input.sees("%") {
            results = input.separated(name)?;
            input.expect("=")?;
        }
        let start = input.here();
        input.expect("mind.")?;
        let op = input.word("the name of an op")?;
        if op == "const" {
            return constant(input, assembler, &results);
        }
        let operand = |input: &mut Cursor| assembler.value(name(input)?, Code::USE_BEFORE_DEFINITION);
        let args = if input.eat("(") { input.list(")", operand)? } else { Vec::new() };
        let attr = |input: &mut Cursor| {
            let key = input.word("the name of an attribute")?.to_string();
            input.expect("=")?;
            Ok((key, self.callees.literal(input)?))
        };
        let attrs = if input.eat("{") { input.list("}", attr)? } else { Vec::new() };
        let types = if input.eat(":") { input.separated(ty)? } else { Vec::new() };
        let statement = Statement { results, op, args, attrs, types, span: start.to(input.last()) };
        assembler.statement(statement, |assembler, word| {
            self.input.expect(word)?;
            if self.input.eat("(") {
                self.input.list(")", |input| param(input).and_then(|(name, ty)| assembler.param(name, ty)))?;
            }
            self.braced(assembler, "mind.yield")
        })
    }
}

fn constant<'a>(input: &mut Cursor<'a>, assembler: &mut Assembler<'a>, results: &[Name<'a>]) -> Parsed<()> {
    let &[result] = results else { return input.fail(Code::ARGUMENT_COUNT, "a constant has one result") };
    input.expect(":")?;
    let declared = ty(input)?;
    input.expect("=")?;
    let ty = if input.sees("tensor<") { ty(input)? } else { declared.clone() };
    if input.sees("[") || ty != declared {
        return assembler.constant(result, input.tensor(&ty, false)?, declared);
    }
    assembler.builder.span = result.span;
    let value = filled(&mut assembler.builder, input.scalar(ty.dtype)?, &ty.shape)?;
    assembler.define(result, value)
}

fn name<'a>(input: &mut Cursor<'a>) -> Parsed<Name<'a>> {
    let start = input.here();
    input.expect("%")?;
    Ok(Name { text: input.word("the name of a value")?, span: start.to(input.last()) })
}

fn param<'a>(input: &mut Cursor<'a>) -> Parsed<(Name<'a>, Type)> {
    let name = name(input)?;
    input.expect(":")?;
    Ok((name, ty(input)?))
}

/// `as path[shape]`, which an entry may have after each type.
fn port(input: &mut Cursor, shapes: Option<&Shapes>, default: Port) -> Parsed<Port> {
    let Some(shapes) = shapes.filter(|_| input.eat_word("as")) else { return Ok(default) };
    Ok(Port { path: input.name()?, dtype: default.dtype, shape: shapes.parse(input)?.unwrap_or(default.shape) })
}

fn ty(input: &mut Cursor) -> Parsed<Type> {
    if !input.eat("tensor<") {
        return input.expected("a type, such as `tensor<2x?xf32>`");
    }
    let mut parts = input.atom("extents and an element type")?.split('x');
    let dtype = parts.next_back().and_then(DType::from_name);
    let Some((dtype, shape)) = dtype.zip(parts.map(extent).collect::<Option<Vec<_>>>()) else {
        return input.fail(Code::SYNTAX, "expected extents and an element type, as in `2x?xf32`");
    };
    if shape.len() > MAX_RANK {
        return input.fail(Code::LIMIT, format!("a tensor may have at most {MAX_RANK} axes"));
    }
    input.expect(">").map(|()| Type::new(dtype, shape))
}
