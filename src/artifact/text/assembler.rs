//! Puts functions together from statements whose values and callees go by name.

use super::{Cursor, Literal};
use crate::artifact::lenient::{self, Attrs};
use crate::artifact::wire::Parsed;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{Builder, FuncId, Function, IRModule, Inst, MAX_NESTING, Op, Tensor, Type, Value, infer};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// A value as the text calls it, without the `%` or `N` in front.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub text: &'a str,
    pub span: Span,
}

/// An instruction as it is written, up to its regions.
pub struct Statement<'a> {
    pub results: Vec<Name<'a>>,
    pub op: &'a str,
    pub args: Vec<Value>,
    pub attrs: Attrs,
    /// Empty when they are left to be inferred.
    pub types: Vec<Type>,
    pub span: Span,
}

pub struct Assembler<'a> {
    pub builder: Builder,
    sigil: char,
    /// `None` once the value's region has ended.
    values: FxHashMap<&'a str, Option<Value>>,
    /// The names defined in each open region.
    scopes: Vec<Vec<&'a str>>,
    seeds: i64,
}

impl<'a> Assembler<'a> {
    pub fn new(name: impl Into<String>, sigil: char) -> Assembler<'a> {
        Assembler { builder: Builder::new(name), sigil, values: FxHashMap::default(), scopes: Vec::new(), seeds: 0 }
    }

    /// `code` tells an operand from a result.
    pub fn value(&self, name: Name, code: Code) -> Parsed<Value> {
        let problem = match self.values.get(name.text) {
            Some(&Some(value)) => return Ok(value),
            Some(None) => "is used outside its region",
            None => "is used before it is defined",
        };
        Err(Diagnostic::error(code, name.span, format!("{}{} {problem}", self.sigil, name.text)))
    }

    pub fn define(&mut self, name: Name<'a>, value: Value) -> Parsed<()> {
        if self.values.insert(name.text, Some(value)).is_some() {
            let message = format!("{}{} is defined twice", self.sigil, name.text);
            return Err(Diagnostic::error(Code::DEFINED_TWICE, name.span, message));
        }
        self.scopes.last_mut().into_iter().for_each(|scope| scope.push(name.text));
        Ok(())
    }

    pub fn param(&mut self, name: Name<'a>, ty: Type) -> Parsed<()> {
        let value = self.builder.param(ty);
        self.define(name, value)
    }

    /// `declared` may be less static than the value.
    pub fn constant(&mut self, name: Name<'a>, value: Tensor, declared: Type) -> Parsed<()> {
        self.builder.span = name.span;
        let value = self.builder.push(Op::Const { value }, Vec::new(), Vec::new(), vec![declared])[0];
        self.define(name, value)
    }

    /// Adds the statement. For each of its regions, `region` reads the body and gives what it yields.
    pub fn statement(
        &mut self,
        statement: Statement<'a>,
        mut region: impl FnMut(&mut Self, &'static str) -> Parsed<Vec<Value>>,
    ) -> Parsed<()> {
        let Statement { results: names, op, args, attrs, mut types, span } = statement;
        self.builder.span = span;
        let operand = args.first().map(|&arg| self.builder.ty(arg));
        let op = lenient::named_op(op, attrs, operand, types.first()).map_err(|error| error.at(span))?;
        let (op, args) = self.complete(op, args)?;
        if types.is_empty() && op.region_count() == 0 && !matches!(op, Op::Call { .. }) {
            let operands: Vec<_> = args.iter().map(|&arg| self.builder.ty(arg)).collect();
            types = infer(&op, &operands).map_err(|error| error.at(span))?;
        }
        if types.len() != names.len() {
            let message = format!("the statement names {} results, but has {} types", names.len(), types.len());
            return Err(Diagnostic::error(Code::ARGUMENT_COUNT, span, message));
        }
        let results: Vec<_> = types.into_iter().map(|ty| self.builder.fresh(ty)).collect();
        let mut regions = Vec::new();
        for word in op.region_words() {
            if self.scopes.len() == MAX_NESTING {
                return Err(Diagnostic::error(
                    Code::LIMIT,
                    span,
                    format!("regions may nest at most {MAX_NESTING} deep"),
                ));
            }
            self.builder.open_region();
            self.scopes.push(Vec::new());
            let yielded = region(self, word)?;
            self.values.extend(self.scopes.pop().into_iter().flatten().map(|name| (name, None)));
            regions.push(self.builder.close_region(yielded));
        }
        names.into_iter().zip(&results).try_for_each(|(name, &value)| self.define(name, value))?;
        self.builder.region().insts.push(Inst { op, args, results, regions, span });
        Ok(())
    }

    /// Supplies what handwritten text may leave out. Whatever the printer writes stays as it is.
    fn complete(&mut self, op: Op, args: Vec<Value>) -> Parsed<(Op, Vec<Value>)> {
        if matches!(op, Op::Rand { .. } | Op::Randn { .. }) && args.is_empty() {
            self.seeds += 1;
            return Ok((op, vec![self.builder.scalar(self.seeds - 1)]));
        }
        if lenient::fits(&self.builder, &op, &args) {
            Ok((op, args))
        } else {
            lenient::broadcast(&mut self.builder, op, &args)
        }
    }
}

/// The functions that calls name, which may be defined further down.
#[derive(Default)]
pub struct Callees(IndexMap<String, Span>);

impl Callees {
    /// Reads the value of an attribute. A function gets a provisional id.
    pub fn literal(&mut self, input: &mut Cursor) -> Parsed<Literal> {
        if !input.eat("@") {
            return Literal::parse(input);
        }
        let entry = self.0.entry(input.name()?);
        let id = FuncId(entry.index() as u32);
        entry.or_insert(input.last());
        Ok(Literal::Func(id))
    }

    /// Replaces the provisional ids.
    pub fn link(self, mut functions: Vec<Function>) -> Parsed<IRModule> {
        let ids: FxHashMap<_, _> = functions.iter().map(|function| &function.name).zip((0..).map(FuncId)).collect();
        let find = |(name, &span): (&String, &Span)| {
            let missing = || Diagnostic::error(Code::UNDEFINED_NAME, span, format!("there is no function `{name}`"));
            ids.get(name).copied().ok_or_else(missing)
        };
        let targets = self.0.iter().map(find).collect::<Parsed<Vec<_>>>()?;
        for function in &mut functions {
            function.body.walk_mut(&mut |inst| {
                if let Some(callee) = inst.op.function_mut() {
                    *callee = targets[callee.index()];
                }
            });
        }
        Ok(IRModule { functions })
    }
}
