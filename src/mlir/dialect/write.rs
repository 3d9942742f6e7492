//! From the IR to the dialect.

use crate::ir::{self, Attr, IRModule, Padding};
use crate::mlir::ops::{Cursor, DYNAMIC, List, NewOp, Symbol, Value};
use crate::mlir::session::Session;
use crate::mlir::types::Style;
use crate::mlir::{ffi, functions};
use melior::ir::{Identifier, Location, Module, Region, Type};

pub fn write<'c>(session: &'c Session, module: &IRModule) -> Module<'c> {
    let written = Module::new(Location::unknown(&session.context));
    let at = Cursor::in_module(&session.context, written.as_operation());
    for function in &module.functions {
        let mut writer = Writer { session, module, function, values: vec![None; function.types.len()] };
        let results = Vec::from_iter(function.result_types.iter().map(|ty| Style::Mind.write(at.context, ty)));
        let types = (&*writer.types(&function.body.params), &*results);
        let op = functions::declare(at, &function.name, types, function.signature.as_ref());
        op.regions([writer.region(at, &function.body, "mind.return")]).append();
    }
    written
}

struct Writer<'c, 'm> {
    session: &'c Session<'c>,
    module: &'m IRModule,
    function: &'m ir::Function,
    /// By value of `function`.
    values: Vec<Option<Value<'c>>>,
}

impl<'c> Writer<'c, '_> {
    fn region(&mut self, outer: Cursor<'c>, region: &ir::Region, terminator: &'static str) -> Region<'c> {
        let (written, at, params) = outer.region(&self.types(&region.params));
        self.define(&region.params, params);
        for inst in &region.insts {
            let at = Cursor { location: self.session.location(inst.span), ..at };
            let regions = Vec::from_iter(inst.regions.iter().map(|region| self.region(at, region, "mind.yield")));
            let name = ffi::identifier_text(Identifier::new(at.context, &format!("mind.{}", inst.op.name())));
            let op = at.op(name, &self.operands(&inst.args)).regions(regions);
            let op = inst.op.attrs().iter().fold(op, |op, (name, value)| self.attribute(op, name, value));
            self.define(&inst.results, op.values(&self.types(&inst.results)));
        }
        at.op(terminator, &self.operands(&region.results)).append();
        written
    }

    fn attribute(&self, op: NewOp<'c>, name: &str, value: &Attr) -> NewOp<'c> {
        let context = &self.session.context;
        match value {
            Attr::Bool(present) => op.flag(name, *present),
            Attr::Int(value) => op.attr(name, *value),
            Attr::Ints(values) => op.attr(name, &values[..]),
            Attr::Extents(extents) => op.attr(name, &*Vec::from_iter(extents.iter().map(|n| n.unwrap_or(DYNAMIC)))),
            Attr::Texts(texts) => op.attr(name, List(texts)),
            Attr::DType(dtype) => op.attr(name, Style::Mind.element(context, *dtype)),
            Attr::Padding(Padding::Same) => op.attr(name, &[0i64; 0][..]),
            Attr::Padding(Padding::Explicit(pads)) => op.attr(name, pads.as_flattened()),
            Attr::Tensor(tensor) => op.attr(name, self.session.constants.write(context, Style::Mind, tensor)),
            Attr::Func(callee) => op.attr(name, Symbol(&self.module.function(*callee).name)),
        }
    }

    fn types(&self, values: &[ir::Value]) -> Vec<Type<'c>> {
        values.iter().map(|&value| Style::Mind.write(&self.session.context, self.function.ty(value))).collect()
    }

    fn define(&mut self, values: &[ir::Value], written: Vec<Value<'c>>) {
        values.iter().zip(written).for_each(|(value, written)| self.values[value.index()] = Some(written));
    }

    fn operands(&self, values: &[ir::Value]) -> Vec<Value<'c>> {
        values.iter().map(|value| self.values[value.index()].expect("the module is verified")).collect()
    }
}
