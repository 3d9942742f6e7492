//! Writes functions, control flow and the ops of `tensor`.

use super::attributes::{CODE, PRINTING, TEXT};
use super::lines::Lines;
use super::scalars;
use super::whole::Whole;
use super::writer::{Message, MessageKind, Messages, Writer, from_index};
use crate::forms::structured::{self, Inst, Op, Operand, Printing};
use crate::ir;
use crate::mlir::functions;
use crate::mlir::ops::{self, Cursor, DYNAMIC, List, NewOp, Symbol, Value};
use crate::mlir::session::Session;
use crate::mlir::signs;
use crate::mlir::types::{Style, tensor_of};
use indexmap::IndexMap;
use melior::ir::{Region, Type, ValueLike};
use rustc_hash::FxHashMap;

pub fn write<'c>(session: &'c Session, at: Cursor<'c>, module: &structured::Module) {
    let taken = module.functions.iter().map(|function| &*function.name).collect();
    let mut messages = Messages { taken, names: IndexMap::new(), lines: IndexMap::new(), wholes: IndexMap::new() };
    for function in &module.functions {
        let types = |types: &mut dyn Iterator<Item = ir::Type>| {
            Vec::from_iter(types.map(|ty| Style::Upstream.write(at.context, &ty)))
        };
        let params = types(&mut function.body.params.iter().map(|&param| function.ty(param)));
        let results = types(&mut function.result_types.iter().cloned());
        let (region, entry, args) = at.region(&params);
        let (values, constants) = (vec![None; function.types.len()], FxHashMap::default());
        let mut writer = Writer { session, module, function, messages: &mut messages, entry, values, constants };
        let returned = writer.block(entry, &function.body, args);
        entry.op("func.return", &returned).append();
        let mut dtypes = writer.dtypes(&function.body.params);
        dtypes.extend(function.result_types.iter().map(|ty| ty.dtype));
        let op = functions::declare(at, &function.name, (&params, &results), function.signature.as_ref());
        op.optional(signs::DTYPES, signs::listed(&dtypes)).regions([region]).append();
    }
    messages.names.iter().for_each(|(message, name)| message.declare(at, name));
    messages.lines.iter().for_each(|(lines, name)| lines.declare(at, name));
    messages.wholes.iter().for_each(|(whole, name)| whole.declare(at, name));
}

impl<'c> Message<'c, '_> {
    fn declare(&self, at: Cursor<'c>, name: &str) {
        let op = functions::declare(at, name, (&self.params, &[]), None).attr(TEXT, List(self.text));
        let op = op.optional(signs::DTYPES, signs::listed(&self.dtypes));
        let code = match self.kind {
            MessageKind::Check(code) => code,
            MessageKind::Print(form) => {
                let name = (form != Printing::Line).then_some(form.name());
                return op.optional(PRINTING, name).regions([Region::new()]).append();
            }
        };
        let (region, inside, args) = at.region(&self.params);
        inside.op("cf.assert", &args[..1]).attr("msg", &format!("{code}: {}", self.text.join("{}"))).append();
        inside.op("func.return", &[]).append();
        op.attr(CODE, i64::from(code.0)).regions([region]).append();
    }
}

impl<'c, 'm> Writer<'c, 'm, '_> {
    /// Writes a region's instructions, and gives its results.
    fn block(&mut self, at: Cursor<'c>, region: &'m structured::Region, params: Vec<Value<'c>>) -> Vec<Value<'c>> {
        self.define(&region.params, params);
        for inst in &region.insts {
            let at = Cursor { location: self.session.location(inst.span), ..at };
            let results = self.inst(at, inst, &self.types(&inst.results));
            signs::note(&results, &self.dtypes(&inst.results));
            self.define(&inst.results, results);
        }
        self.operands(&region.results)
    }

    fn define(&mut self, values: &[ir::Value], written: Vec<Value<'c>>) {
        values.iter().zip(written).for_each(|(value, written)| self.values[value.index()] = Some(written));
    }

    fn inst(&mut self, at: Cursor<'c>, inst: &'m Inst, types: &[Type<'c>]) -> Vec<Value<'c>> {
        let op = match &inst.op {
            Op::Check { holds, code, text, values } => {
                self.message(at, MessageKind::Check(*code), text, &[&[*holds], &**values].concat())
            }
            Op::Print { form, text, values } => self.message(at, MessageKind::Print(*form), text, values),
            &Op::Lines(along, axis, _) => {
                let args = self.operands(&inst.op.operands());
                let dtypes = [self.dtypes(&inst.op.operands()), self.dtypes(&inst.results)].concat();
                let lines = Lines { along, axis, params: ops::types_of(&args), results: types.to_vec(), dtypes };
                at.op("func.call", &args).attr("callee", Symbol(self.messages.name_of_lines(lines)))
            }
            Op::Whole { op, .. } => {
                let args = self.operands(&inst.op.operands());
                let whole = Whole { op: op.clone(), params: ops::types_of(&args), results: types.to_vec() };
                at.op("func.call", &args).attr("callee", Symbol(self.messages.name_of_whole(whole)))
            }
            Op::Call(callee, args) => {
                let callee = Symbol(&self.module.functions[callee.index()].name);
                at.op("func.call", &self.operands(args)).attr("callee", callee)
            }
            Op::If(condition) => {
                let regions = [0, 1].map(|index| self.yielding(at, &inst.regions[index]));
                at.op("scf.if", &[self.operand(*condition)]).regions(regions)
            }
            Op::For { start, end, initial } => self.for_loop(at, [*start, *end], initial, &inst.regions[0]),
            Op::While(initial) => {
                let (test, inside, carried) = at.region(&self.types(&inst.regions[0].params));
                let condition = self.block(inside, &inst.regions[0], carried.clone());
                inside.op("scf.condition", &[condition, carried].concat()).append();
                let step = self.yielding(at, &inst.regions[1]);
                at.op("scf.while", &self.operands(initial)).regions([test, step])
            }
            op => {
                let ty = &self.function.types[inst.results[0].index()];
                let value = signs::noted(self.pure(at, op, ty), ty.dtype);
                return vec![if value.r#type() == types[0] {
                    value
                } else {
                    at.op("tensor.cast", &[value]).value(types[0])
                }];
            }
        };
        op.values(types)
    }

    fn message(&mut self, at: Cursor<'c>, kind: MessageKind, text: &'m [String], args: &[Operand]) -> NewOp<'c> {
        let (dtypes, args) = (self.dtypes(args), self.operands(args));
        let name = self.messages.name(Message { kind, text, params: ops::types_of(&args), dtypes });
        at.op("func.call", &args).attr("callee", Symbol(name))
    }

    fn yielding(&mut self, at: Cursor<'c>, region: &'m structured::Region) -> Region<'c> {
        let (written, inside, params) = at.region(&self.types(&region.params));
        inside.op("scf.yield", &self.block(inside, region, params)).append();
        written
    }

    fn for_loop(
        &mut self,
        at: Cursor<'c>,
        [start, end]: [Operand; 2],
        initial: &[Operand],
        body: &'m structured::Region,
    ) -> NewOp<'c> {
        let mut types = self.types(&body.params);
        types[0] = Type::index(at.context);
        let (region, inside, mut params) = at.region(&types);
        params[0] = from_index(inside, params[0]);
        inside.op("scf.yield", &self.block(inside, body, params)).append();
        let args = [self.with_indices(at, &[], &[start, end, 1.into()]), self.operands(initial)].concat();
        at.op("scf.for", &args).regions([region])
    }

    /// The result may be more or less static than `ty`.
    fn pure(&mut self, at: Cursor<'c>, op: &Op, ty: &ir::Type) -> Value<'c> {
        match op {
            Op::Scalar(op, args) => {
                scalars::write(at, *op, self.function.ty(args[args.len() - 1]).dtype, &self.operands(args))
            }
            Op::Const(tensor) => {
                tensor.as_scalar().map(|value| self.operand(Operand::Const(value))).unwrap_or_else(|| {
                    let value = self.session.constants.write(at.context, Style::Upstream, tensor);
                    at.op("arith.constant", &[]).attr("value", value).value(self.ty(&tensor.ty()))
                })
            }
            Op::Dim(tensor, axis) => from_index(at, self.dim(at, *tensor, *axis)),
            Op::Extract(tensor, position) => {
                let tensor = self.operand(*tensor);
                at.op("tensor.extract", &self.with_indices(at, &[tensor], position)).value(self.ty(ty))
            }
            Op::Empty(extents) => self.empty(at, ty.dtype, extents),
            Op::Generic(generic) => self.nest(at, generic, ty.dtype),
            Op::Reshape(tensor, extents) => {
                let shape_type = tensor_of(Type::index(at.context), &[Some(extents.len() as i64)]);
                let shape = at.op("tensor.from_elements", &self.with_indices(at, &[], extents)).value(shape_type);
                at.op("tensor.reshape", &[self.operand(*tensor), shape]).value(self.ty(ty))
            }
            Op::Cast(tensor) => self.operand(*tensor),
            Op::Slice { source, starts, sizes, steps } => {
                let sizes = sizes.iter().map(|&size| self.mixed(at, size, true)).collect();
                self.slice(at, "tensor.extract_slice", &[*source], (starts, sizes, steps)).value(self.ty(ty))
            }
            Op::Insert { target, source, starts, steps } => self.insert(at, *target, *source, starts, steps),
            _ => unreachable!("{op:?} is not pure"),
        }
    }

    fn dim(&mut self, at: Cursor<'c>, tensor: ir::Value, axis: usize) -> Value<'c> {
        let args = [self.operand(tensor), self.index(at, (axis as i64).into())];
        at.op("tensor.dim", &args).value(Type::index(at.context))
    }

    fn insert(
        &mut self,
        at: Cursor<'c>,
        target: ir::Value,
        source: Operand,
        starts: &[Operand],
        steps: &[Operand],
    ) -> Value<'c> {
        let (ty, shape) = (self.operand(target).r#type(), self.function.ty(source).shape);
        let Some(source) = source.as_value().filter(|_| !shape.is_empty()) else {
            let leading = self.operands(&[source, target.into()]);
            return at.op("tensor.insert", &self.with_indices(at, &leading, starts)).value(ty);
        };
        let size = |(axis, extent): (usize, ir::Extent)| {
            extent.map_or_else(|| Mixed::Dynamic(self.dim(at, source, axis)), Mixed::Static)
        };
        let sizes = shape.into_iter().enumerate().map(size).collect();
        self.slice(at, "tensor.insert_slice", &[source, target], (starts, sizes, steps)).value(ty)
    }

    /// An op on a slice of the last of `tensors`.
    fn slice(
        &mut self,
        at: Cursor<'c>,
        name: &'static str,
        tensors: &[ir::Value],
        (starts, sizes, steps): (&[Operand], Vec<Mixed<'c>>, &[Operand]),
    ) -> NewOp<'c> {
        let shape = self.function.ty(tensors[tensors.len() - 1]).shape;
        let steps = Vec::from_iter(steps.iter().map(|&step| self.mixed(at, step, true)));
        // MLIR refuses a static start at the very end, even that of an empty slice.
        let is_inside = |axis: usize| {
            let span =
                sizes[axis].known().zip(steps[axis].known()).map_or(0, |(size, step)| (size - 1).saturating_mul(step));
            let last = starts[axis].as_int().filter(|&start| start >= 0).map(|start| start.saturating_add(span.max(0)));
            last.is_some_and(|last| shape[axis].is_none_or(|extent| last < extent))
        };
        let starts = Vec::from_iter((0..shape.len()).map(|axis| self.mixed(at, starts[axis], is_inside(axis))));

        let mut groups = Vec::from_iter(tensors.iter().map(|&tensor| vec![self.operand(tensor)]));
        groups.extend([&starts, &sizes, &steps].map(|list| list.iter().filter_map(Mixed::value).collect()));
        let known = |list: &[Mixed]| Vec::from_iter(list.iter().map(|entry| entry.known().unwrap_or(DYNAMIC)));
        (at.op(name, &groups.concat()).segments(&Vec::from_iter(groups.iter().map(Vec::len))))
            .attr("static_offsets", &*known(&starts))
            .attr("static_sizes", &*known(&sizes))
            .attr("static_strides", &*known(&steps))
    }

    fn mixed(&mut self, at: Cursor<'c>, operand: Operand, may_be_static: bool) -> Mixed<'c> {
        operand
            .as_int()
            .filter(|_| may_be_static)
            .map_or_else(|| Mixed::Dynamic(self.index(at, operand)), Mixed::Static)
    }
}

/// An entry of a slice's offsets, sizes or strides.
enum Mixed<'c> {
    Static(i64),
    Dynamic(Value<'c>),
}

impl<'c> Mixed<'c> {
    fn known(&self) -> Option<i64> {
        if let Mixed::Static(number) = self { Some(*number) } else { None }
    }

    fn value(&self) -> Option<Value<'c>> {
        if let Mixed::Dynamic(value) = self { Some(*value) } else { None }
    }
}
