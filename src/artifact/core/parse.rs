//! Reads the instructions and the outputs.

use super::ops;
use super::pieces::{BRACKETS, attributes, constant, list, nested, pair, shape, tensor_type, value_name};
use crate::artifact::lenient::{add_param_port, into_entry};
use crate::artifact::text::{Assembler, Cursor};
use crate::artifact::wire::Parsed;
use crate::diagnostics::{Code, Diagnostic, FileId, Span};
use crate::ir::{Binary, DType, Extent, IRModule, Op, Padding, Port, Reduction, Signature, Type, Unary, Value};
use rustc_hash::FxHashSet;

/// `None` for text that does not start as Core IR does.
pub fn read(file: FileId, source: &str) -> Option<Parsed<IRModule>> {
    let text = without_comments(source);
    let input = Cursor::new(file, &text, 0..text.len());
    let mut first = input.clone();
    let names_op = value_name(&mut first).is_ok() && first.eat("=") && first.rest().starts_with(char::is_uppercase);
    (names_op || input.peek_word() == "outputs").then(|| module(input))
}

/// With spaces for each `#` comment, so that all else keeps its place.
fn without_comments(source: &str) -> String {
    let (mut text, mut in_string, mut escaped) = (String::with_capacity(source.len()), false, false);
    for line in source.split_inclusive('\n') {
        let comment = line.find(|character| {
            in_string ^= character == '"' && !escaped;
            escaped = in_string && character == '\\' && !escaped;
            character == '#' && !in_string
        });
        let (code, comment) = line.split_at(comment.unwrap_or(line.len()));
        text.push_str(code);
        text.extend(comment.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
    }
    text
}

struct Reader<'a> {
    input: Cursor<'a>,
    values: Assembler<'a>,
    signature: Signature,
    paths: FxHashSet<String>,
}

/// An operation before its type is read.
enum Operation<'a> {
    Input,
    /// Its elements are read once the element type is known.
    Constant(Option<DType>, Cursor<'a>),
    Reshape(Value, Vec<Extent>),
    Squeeze(Value, Vec<i64>),
    Done(Value),
}

fn module(input: Cursor) -> Parsed<IRModule> {
    let values = Assembler::new("main", '%');
    let mut reader = Reader { input, values, signature: Signature::default(), paths: FxHashSet::default() };
    while !reader.input.eat_word("outputs") {
        if reader.input.at_end() {
            return reader.input.expected("an instruction, or `outputs:`");
        }
        reader.instruction()?;
    }
    let Reader { mut input, values, signature, .. } = reader;
    input.expect(":")?;
    let mut outputs = Vec::new();
    while outputs.is_empty() || (input.eat(",") && !input.at_end()) {
        outputs.push(values.value(value_name(&mut input)?, Code::UNDEFINED_OUTPUT)?);
    }
    if !input.at_end() {
        return input.expected("`,` or the end of the file");
    }
    Ok(IRModule { functions: vec![into_entry(values.builder.finish(outputs), signature)] })
}

impl<'a> Reader<'a> {
    fn instruction(&mut self) -> Parsed<()> {
        let name = value_name(&mut self.input)?;
        self.input.expect("=")?;
        if self.input.sees("%") {
            let copied = self.operand()?;
            return self.values.define(name, copied);
        }
        let op = self.input.word("an operation")?;
        let span = self.input.last();
        let locate = |error: Diagnostic| if error.span == Span::NONE { error.at(span) } else { error };
        self.values.builder.span = span;
        self.input.expect("(")?;
        let operation = self.operation(op, span).map_err(locate)?;
        self.input.expect(")")?;
        let path = self.input.sees("{").then(|| attributes(&mut self.input)).transpose()?.flatten();
        self.input.expect(":")?;
        let start = self.input.here();
        let ty = tensor_type(&mut self.input)?;
        let value = self.finish(operation, path, &ty).map_err(locate)?;
        let declared = ops::declared(&mut self.values.builder, value, &ty);
        self.values.define(name, declared.map_err(|error| error.at(start.to(self.input.last())))?)
    }

    fn finish(&mut self, operation: Operation, path: Option<String>, ty: &Type) -> Parsed<Value> {
        let builder = &mut self.values.builder;
        match operation {
            Operation::Input => {
                let path = path.unwrap_or_else(|| format!("in{}", self.signature.params.len()));
                if !self.paths.insert(path.clone()) {
                    return Err(Diagnostic::error(
                        Code::DEFINED_TWICE,
                        Span::NONE,
                        format!("two inputs are named `{path}`"),
                    ));
                }
                add_param_port(&mut self.signature, Port { path, dtype: ty.dtype, shape: Port::shape_of(ty) });
                Ok(builder.param(ty.clone()))
            }
            Operation::Constant(dtype, elements) => {
                let own = dtype.map_or(ty.clone(), |dtype| Type::new(dtype, Vec::new()));
                builder.op(Op::Const { value: constant(elements, &own)? }, &[])
            }
            Operation::Reshape(x, shape) => ops::reshape(builder, x, shape, ty),
            Operation::Squeeze(x, axes) => ops::squeeze(builder, x, &axes, ty),
            Operation::Done(value) => Ok(value),
        }
    }

    fn operand(&mut self) -> Parsed<Value> {
        self.values.value(value_name(&mut self.input)?, Code::USE_BEFORE_DEFINITION)
    }

    fn next<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.input.expect(",").and_then(|()| read(self))
    }

    fn integers(&mut self) -> Parsed<Vec<i64>> {
        self.next(|this| list(&mut this.input, BRACKETS, Cursor::int))
    }

    fn one_of<T: Clone>(&mut self, words: &[(&str, T)]) -> Parsed<T> {
        match words.iter().find(|(word, _)| self.input.eat_word(word)) {
            Some((_, meaning)) => Ok(meaning.clone()),
            None => {
                self.input.expected(&Vec::from_iter(words.iter().map(|(word, _)| format!("`{word}`"))).join(" or "))
            }
        }
    }

    fn padding(&mut self) -> Parsed<Padding> {
        let named = self.one_of(&[("Same", Some(Padding::Same)), ("Valid", Some(Padding::VALID)), ("Custom", None)])?;
        named.map(Ok).unwrap_or_else(|| {
            self.input.expect("(")?;
            let pairs = list(&mut self.input, BRACKETS, pair)?.try_into();
            let pairs = pairs.or_else(|_| self.input.fail(Code::INVALID_STRIDES, "a padding has two pairs"))?;
            self.input.expect(")").map(|()| Padding::Explicit(pairs))
        })
    }

    /// Reads what stands between the parentheses.
    fn operation(&mut self, name: &str, span: Span) -> Parsed<Operation<'a>> {
        const NAMES: [&str; 22] = [
            "Input",
            "ConstI64",
            "ConstF32",
            "ConstF64",
            "ConstTensor",
            "BinOp",
            "Sum",
            "Mean",
            "Reshape",
            "Transpose",
            "ExpandDims",
            "Squeeze",
            "Index",
            "Slice",
            "Gather",
            "Dot",
            "MatMul",
            "Conv2d",
            "Relu",
            "Neg",
            "Exp",
            "Log",
        ];
        if !NAMES.contains(&name) {
            let error = Diagnostic::error(Code::UNDEFINED_NAME, span, format!("Core IR has no operation `{name}`"));
            return Err(error.suggest(name, NAMES));
        }
        if let Some(kind) = name.strip_prefix("Const") {
            let elements = self.input.clone();
            nested(&mut self.input, 0, &mut |input| input.atom("a number").map(drop))?;
            return Ok(Operation::Constant(DType::from_name(&kind.to_lowercase()), elements));
        }
        let binary = [("Add", Binary::Add), ("Sub", Binary::Sub), ("Mul", Binary::Mul), ("Div", Binary::Div)];
        let value = match name {
            "Input" => return Ok(Operation::Input),
            "BinOp" => {
                let (kind, operands) = (self.one_of(&binary)?, [self.next(Self::operand)?, self.next(Self::operand)?]);
                ops::broadcasting(&mut self.values.builder, Op::Binary(kind), &operands)
            }
            _ => return self.operand().and_then(|x| self.applied_to(name, x)),
        };
        value.map(Operation::Done)
    }

    fn applied_to(&mut self, name: &str, x: Value) -> Parsed<Operation<'a>> {
        let value = match name {
            "Reshape" => return Ok(Operation::Reshape(x, self.next(|this| shape(&mut this.input, true))?)),
            "Squeeze" => return Ok(Operation::Squeeze(x, self.integers()?)),
            "Sum" | "Mean" => {
                let (axes, keepdims) =
                    (self.integers()?, self.next(|this| this.one_of(&[("true", true), ("false", false)]))?);
                let kind = if name == "Sum" { Reduction::Sum } else { Reduction::Mean };
                ops::reduce(&mut self.values.builder, kind, x, &axes, keepdims)
            }
            "Transpose" | "ExpandDims" | "Index" => {
                let (integers, builder) = (self.integers()?, &mut self.values.builder);
                match name {
                    "Transpose" => ops::with_list(builder, "transpose", "permutation", &integers, x),
                    "ExpandDims" => ops::with_list(builder, "unsqueeze", "axes", &integers, x),
                    _ => ops::element(builder, x, &integers),
                }
            }
            "Slice" => {
                let range = |input: &mut Cursor| {
                    let (start, end) = (input.int()?, input.expect(":").and_then(|()| input.int())?);
                    Ok([start, end, if input.eat(":") { input.int()? } else { 1 }])
                };
                let ranges = self.next(|this| list(&mut this.input, BRACKETS, range))?;
                ops::slice(&mut self.values.builder, x, &ranges)
            }
            "Gather" | "Dot" | "MatMul" | "Conv2d" => {
                let operands = [x, self.next(Self::operand)?];
                let op = match name {
                    "Gather" => Op::Gather { axis: 0 },
                    "Dot" => Op::Dot,
                    "MatMul" => return ops::matmul(&mut self.values.builder, operands).map(Operation::Done),
                    _ => Op::Conv2d {
                        strides: self.next(|this| pair(&mut this.input))?,
                        padding: self.next(Self::padding)?,
                    },
                };
                self.values.builder.op(op, &operands)
            }
            "Relu" => self.values.builder.op(Op::Unary(Unary::Relu), &[x]),
            "Neg" => self.values.builder.op(Op::Unary(Unary::Neg), &[x]),
            "Exp" => self.values.builder.op(Op::Unary(Unary::Exp), &[x]),
            _ => self.values.builder.op(Op::Unary(Unary::Log), &[x]),
        };
        value.map(Operation::Done)
    }
}
