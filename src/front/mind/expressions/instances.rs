//! A function of the IR for each set of argument types that a function of the source is called with.

use super::invocation::Invocation;
use super::lowerer::Lowerer;
use super::specialization::{Instance, Key, Part, SizeKey, Specialization};
use crate::diagnostics::Code;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::conform::Mode;
use crate::front::mind::tensors::tags::Filling;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::ty::Ty;
use crate::front::mind::values::value::{Callee, Tensor, Val};
use crate::ir::{DType, Op, Size, Symbol, Symbolic, Value};
use rustc_hash::FxHashMap;
use std::rc::Rc;

impl<'a> Lowerer<'a> {
    pub fn call_instance(&mut self, invocation: Invocation<'a>) -> Lowered<'a> {
        let def = invocation.closure.def;
        let callee = Val::function(Callee::Source(invocation.closure.clone()), invocation.captures);
        let inputs = self.bounded(Val::tuple([callee].into_iter().chain(invocation.args).collect()))?;
        let inputs = inputs.relocate(&mut Tensor::clone);
        loop {
            let mut specialization = self.instances.start(def);
            self.specialize(&inputs, false, &mut specialization);
            let (key, errors) = ((def, specialization.take_parts()), self.diagnostics.len());
            let instance = match self.instances.known.get(&key) {
                Some(instance) => Ok(instance.clone()),
                None => self.instantiate(&key, &inputs, &specialization),
            };
            match instance {
                Err(Stop::NeedsConstant(_)) if !specialization.keeps_values => {
                    self.instances.need_values.insert(def);
                    self.take_back_errors(errors);
                }
                instance => return self.emit_call(&instance?, &inputs, &specialization),
            }
        }
    }

    fn specialize(&mut self, value: &Val<'a>, is_captured: bool, into: &mut Specialization<'a>) {
        self.spend(1);
        let part = match value {
            Val::Group(group) => Part::Group(group.kind.clone(), group.items.len()),
            Val::Text(text) => Part::Text(text),
            Val::Type(ty) => Part::Type(ty.clone()),
            Val::None => Part::None,
            Val::Unknown => Part::Unknown,
            Val::Tensor(x) => {
                let shape: Vec<_> = x.shape.iter().map(|size| into.number(size)).collect();
                let known = self.specialize_elements(x, into);
                let positions = shape.iter().chain(known.iter().flatten()).filter_map(|number| number.symbol());
                if is_captured { &mut into.captured } else { &mut into.passed }.extend(positions);
                Part::Tensor { dtype: self.dtypes.root(x.dtype), shape, known, is_captured }
            }
        };
        into.parts.push(part);
        let is_captured = is_captured || value.as_function().is_some();
        value
            .as_group()
            .iter()
            .flat_map(|group| &group.items)
            .for_each(|item| self.specialize(item, is_captured, into));
    }

    /// An `i64` gets a symbol, so that a result's shape can follow from it. Values are kept only where they are needed.
    fn specialize_elements(&mut self, x: &Tensor, into: &mut Specialization<'a>) -> Option<Vec<SizeKey>> {
        let is_index = x.rank() == 0 && self.dtypes.settled(x.dtype) == Some(DType::I64);
        if into.keeps_values
            && let Some(known) = &x.known
        {
            let numbers: Vec<_> = known.iter().map(|size| into.number(size)).collect();
            return (is_index || numbers.iter().all(|number| matches!(number, SizeKey::Const(_)))).then_some(numbers);
        }
        is_index.then(|| {
            let size = self.scalar_size(x);
            if into.keeps_values {
                return vec![into.number(&size)];
            }
            // Whether two constants happen to be equal is not worth an instance.
            vec![if size.constant().is_some() { into.new_symbol(&size) } else { into.symbol(&size) }]
        })
    }

    fn instantiate(
        &mut self,
        key: &Key<'a>,
        inputs: &Val<'a>,
        specialization: &Specialization<'a>,
    ) -> Lowered<'a, Instance<'a>> {
        let (def, id) = (key.0, self.reserve_function()?);
        let (first_variable, errors) = (self.dtypes.next(), self.diagnostics.len());
        let mut instance = Instance { id, symbols: Rc::default(), result: Val::Unknown, diverges: false, error: None };
        self.instances.active.push((def, specialization.constants.clone().into()));
        let result =
            self.draft(id, &def.name.name, |this| this.run_instance(key, inputs, specialization, &mut instance));
        self.instances.active.pop();
        self.instances.known.remove(key);
        let recursive = self.instances.recursive.contains(&id);
        let provisional = recursive && instance.result.has_unknown();
        if provisional || (recursive && result.is_err()) {
            // The instances made since may call this one, which will not be used.
            self.instances.known.retain(|_, other| other.id < id);
        }
        instance.result = match result {
            Err(Stop::Exit(_)) if provisional => Val::unit(),
            result => result?,
        };
        if provisional && self.diagnostics.len() == errors {
            if self.instances.inferred.insert(key.clone(), Ty::of(&instance.result).with_any_extents()).is_some() {
                let message = format!("cannot infer the result of `{}`, which is recursive", def.name.name);
                return self.fail_with_hint(
                    Code::CANNOT_INFER,
                    message,
                    "declare it in full; it may hold only tensors, tuples, structs and enums",
                );
            }
            return self.instantiate(key, inputs, specialization);
        }
        instance.error = self.diagnostics.get(errors).cloned();
        // A literal in the result may take another type at each call.
        if instance.result.all_tensors().iter().all(|x| self.dtypes.root(x.dtype) < first_variable) {
            self.instances.known.insert(key.clone(), instance.clone());
        }
        Ok(instance)
    }

    /// Lowers the body, with `instance` made known for the calls inside it.
    fn run_instance(
        &mut self,
        key: &Key<'a>,
        inputs: &Val<'a>,
        specialization: &Specialization<'a>,
        instance: &mut Instance<'a>,
    ) -> Lowered<'a> {
        let (params, symbols) = self.params_for(inputs, &key.1, &specialization.sizes);
        instance.symbols = Rc::new(symbols);
        let (callee, args) =
            params.as_group().and_then(|inputs| inputs.items.split_first()).expect("the callee is first");
        let Some((Callee::Source(closure), captures)) = callee.as_function() else {
            unreachable!("only source has instances")
        };
        let args: Vec<_> = args.iter().map(|arg| Arg::positional(arg.clone(), self.span)).collect();
        let invocation = self.invocation(closure, captures, &args, Mode::Trusted)?;
        let result = self.run(invocation, |this, declared| {
            if let Some(inferred) = this.instances.inferred.get(key) {
                *declared = inferred.clone();
            }
            instance.result = this.template(declared, "")?;
            this.instances.known.insert(key.clone(), instance.clone());
            Ok(())
        });
        let is_recursive = self.instances.recursive.contains(&instance.id);
        let filling = Filling::Zeros(self.body.builder.next_value());
        match result {
            // The calls inside it count on every variant that its type allows.
            Ok(value) if is_recursive && !instance.result.has_unknown() => {
                Ok(self.widen(&value, &instance.result, filling))
            }
            Err(Stop::Exit(_)) if !is_recursive => {
                instance.diverges = true;
                Ok(Val::unit())
            }
            other => other,
        }
    }

    /// The callee's view of `inputs`, with a parameter for each tensor.
    fn params_for(
        &mut self,
        inputs: &Val<'a>,
        parts: &[Part<'a>],
        sizes: &[Size],
    ) -> (Val<'a>, FxHashMap<usize, usize>) {
        let mut own: Vec<Option<Size>> = vec![None; sizes.len()];
        let mut define = |this: &mut Self, position: usize, is_extent: bool, value: Value, axis: Option<usize>| {
            own[position].get_or_insert_with(|| {
                let source = axis.map_or(value, |axis| this.scalar_op(Op::Dim { axis }, &[value], TypeVar::I64));
                let name = sizes[position].as_symbol().map_or("?", |symbol| &symbol.name);
                this.symbol(name, is_extent, Some(source))
            });
        };
        let mut tensors = Vec::new();
        for part in parts {
            match part {
                Part::Tensor { dtype, shape, known, is_captured } => {
                    let constant = |number: &SizeKey| match *number {
                        SizeKey::Const(value) => Some(Size::Const(value)),
                        SizeKey::Symbol(_) => None,
                    };
                    let value = self.parameter(*dtype, &shape.iter().map(constant).collect::<Vec<_>>());
                    let extents = shape.iter().enumerate().map(|(axis, number)| (number, Some(axis)));
                    for (number, axis) in extents.chain(known.iter().flatten().map(|number| (number, None))) {
                        if let Some(position) = number.symbol().filter(|_| !is_captured) {
                            define(self, position, axis.is_some(), value, axis);
                        }
                    }
                    tensors.push((value, *dtype, shape, known));
                }
                &Part::CapturedSize(position, is_extent) => {
                    let value = self.parameter(TypeVar::I64, &[]);
                    define(self, position, is_extent, value, None);
                }
                _ => {}
            }
        }
        let size = |number: &SizeKey| match *number {
            SizeKey::Const(value) => Size::Const(value),
            SizeKey::Symbol(position) => own[position].clone().expect("each size is passed or captured"),
        };
        let mut tensors = tensors.into_iter();
        let params = inputs.relocate(&mut |x| {
            let (value, dtype, shape, known) = tensors.next().expect("a part for each tensor");
            let known = known.as_ref().map(|known| known.iter().map(size).collect());
            let shape: Vec<_> = shape.iter().map(size).collect();
            self.body.builder.facts.shapes.insert(value, shape.clone());
            Tensor { known, ..Tensor::new(value, dtype, shape, x.origin) }
        });
        let symbols =
            own.iter().enumerate().filter_map(|(position, size)| Some((size.as_ref()?.as_symbol()?.id, position)));
        (params, symbols.collect())
    }

    fn emit_call(
        &mut self,
        instance: &Instance<'a>,
        inputs: &Val<'a>,
        specialization: &Specialization<'a>,
    ) -> Lowered<'a> {
        if let Some(error) = &instance.error {
            if !self.diagnostics.contains(error) {
                self.diagnostics.push(error.clone());
            }
            return Err(Stop::Failed);
        }
        if self.drafts[instance.id.index()].is_none() {
            self.instances.recursive.insert(instance.id);
            if instance.result.has_unknown() {
                self.instances.unfinished_calls += 1;
                // For now this call never returns, so that the other paths tell what the result is.
                return Err(Stop::Exit(Box::default()));
            }
        }
        let sizes = specialization.captured_sizes().into_iter().map(|at| self.materialize(&specialization.sizes[at]));
        let args = inputs.all_tensors().iter().map(|x| x.value).chain(sizes).collect();
        let actual = |symbol: &Symbol| Some(specialization.sizes[*instance.symbols.get(&symbol.id)?].clone());
        let result = self.push_call(instance.id, args, &instance.result, actual);
        if instance.diverges { Err(Stop::Exit(Box::default())) } else { Ok(result) }
    }
}
