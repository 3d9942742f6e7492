//! A function of the IR for each set of argument types that a function of the source is called with.

use super::body::{Draft, MAX_KNOWN_WEIGHT, partial};
use super::calls::{Arg, Invocation};
use super::conform::Mode;
use super::dtypes::TypeVar;
use super::lowerer::{Lowered, Lowerer, Stop, recover};
use super::sizes::{Size, Symbol};
use super::types::Ty;
use super::value::{Callee, Def, Kind, Tensor, Val};
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{DType, FuncId, Op, Value};
use crate::syntax::ast;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// How many functions a program may be specialised to, besides one for each 16 bytes of its source.
const BASE_INSTANCES: usize = 10_000;
/// How deep a function that needs its constants may recur before those that change become run-time values.
const EXACT_RECURSION_LEVELS: usize = 4;

/// An extent or an integer as the callee sees it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Number {
    Const(i64),
    /// Equal sizes get the same position in [`Specialization::sizes`].
    Symbol(usize),
}

impl Number {
    fn symbol(self) -> Option<usize> {
        if let Number::Symbol(position) = self { Some(position) } else { None }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Part<'a> {
    Group(Kind<'a>, usize),
    Text(&'a str),
    Type(Rc<Ty<'a>>),
    Tensor {
        dtype: TypeVar,
        shape: Vec<Number>,
        known: Option<Vec<Number>>,
        is_captured: bool,
    },
    /// A size that only captured tensors have, and whether it is never negative. It gets a parameter of its own, since
    /// reading it from one of them would keep a tensor alive that only dead code names.
    CapturedSize(usize, bool),
    Unknown,
}

/// The types of a call's captures and arguments, free of the caller's symbols.
#[derive(Default)]
struct Specialization<'a> {
    parts: Vec<Part<'a>>,
    sizes: Vec<Size>,
    symbols: FxHashMap<Size, Number>,
    /// Every number in `parts`, if it is a constant.
    constants: Vec<Option<i64>>,
    /// The same for the call of this function that is being lowered. A constant that differs from it is not kept,
    /// so that a recursion ends up with one instance.
    enclosing: Option<Constants>,
    keeps_values: bool,
    /// The positions in `sizes` of those that captured tensors have, and of those that the others have.
    captured: FxHashSet<usize>,
    passed: FxHashSet<usize>,
}

#[derive(Clone)]
struct Instance<'a> {
    id: FuncId,
    /// For each symbol of the instance that its arguments fix, the position in [`Specialization::sizes`].
    symbols: Rc<FxHashMap<usize, usize>>,
    /// While it is being lowered, its declared result.
    result: Val<'a>,
    /// Reported again at each call, in case the first report was taken back.
    error: Option<Diagnostic>,
}

type Constants = Rc<[Option<i64>]>;
type Key<'a> = (Def<'a, ast::Function>, Vec<Part<'a>>);

#[derive(Default)]
pub struct Instances<'a> {
    known: FxHashMap<Key<'a>, Instance<'a>>,
    /// The instances being lowered, with their constants.
    active: Vec<(Def<'a, ast::Function>, Constants)>,
    /// The functions that need the values of integer or `bool` arguments, as an axis say.
    need_values: FxHashSet<Def<'a, ast::Function>>,
    /// The instances that were called from inside themselves.
    recursive: FxHashSet<FuncId>,
    /// The results of those among them whose declared result leaves the type open.
    inferred: FxHashMap<Key<'a>, Ty<'a>>,
    /// Where the copies of each imported module's functions start.
    pub imported: FxHashMap<usize, u32>,
}

impl<'a> Instances<'a> {
    fn start(&self, def: Def<'a, ast::Function>) -> Specialization<'a> {
        let keeps_values = self.need_values.contains(&def);
        let active: Vec<_> = self.active.iter().filter(|(active, _)| *active == def).collect();
        let exact_levels = if keeps_values { EXACT_RECURSION_LEVELS } else { 0 };
        let enclosing = active.last().filter(|_| active.len() > exact_levels).map(|(_, constants)| constants.clone());
        Specialization { enclosing, keeps_values, ..Specialization::default() }
    }
}

impl<'a> Specialization<'a> {
    fn number(&mut self, size: &Size) -> Number {
        let position = self.constants.len();
        let stable = |&value: &i64| {
            self.enclosing.as_ref().and_then(|outer| outer.get(position)).is_none_or(|outer| *outer == Some(value))
        };
        let constant = size.constant().filter(stable);
        self.constants.push(constant);
        constant.map_or_else(|| self.symbol(size), Number::Const)
    }

    fn symbol(&mut self, size: &Size) -> Number {
        let symbol = self.symbols.get(size).copied().unwrap_or_else(|| self.new_symbol(size));
        *self.symbols.entry(size.clone()).or_insert(symbol)
    }

    fn new_symbol(&mut self, size: &Size) -> Number {
        self.sizes.push(size.clone());
        Number::Symbol(self.sizes.len() - 1)
    }

    fn captured_sizes(&self) -> Vec<usize> {
        let mut positions: Vec<_> = self.captured.difference(&self.passed).copied().collect();
        positions.sort_by_key(|&position| (&self.sizes[position], position));
        positions
    }

    fn take_parts(&mut self) -> Vec<Part<'a>> {
        let captured = |position: usize| Part::CapturedSize(position, self.sizes[position].is_nonnegative());
        let captured: Vec<_> = self.captured_sizes().into_iter().map(captured).collect();
        std::mem::take(&mut self.parts).into_iter().chain(captured).collect()
    }
}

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
                    self.diagnostics.truncate(errors);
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
    fn specialize_elements(&mut self, x: &Tensor, into: &mut Specialization<'a>) -> Option<Vec<Number>> {
        let is_index = x.rank() == 0 && self.dtypes.settled(x.dtype) == Some(DType::I64);
        if into.keeps_values
            && let Some(known) = &x.known
        {
            let numbers: Vec<_> = known.iter().map(|size| into.number(size)).collect();
            return (is_index || numbers.iter().all(|number| matches!(number, Number::Const(_)))).then_some(numbers);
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

    pub fn reserve_function(&mut self) -> Lowered<'a, FuncId> {
        let limit = BASE_INSTANCES + self.program.bytes / 16;
        if self.drafts.len() >= limit {
            return Err(self.exceed(format!("the program is specialised to more than {limit} functions")));
        }
        self.drafts.push(None);
        Ok(FuncId(self.drafts.len() as u32 - 1))
    }

    /// Lowers a function of the IR, whose results are the tensors of the value that `lower` gives.
    pub fn draft(&mut self, id: FuncId, name: &str, lower: impl FnOnce(&mut Self) -> Lowered<'a>) -> Lowered<'a> {
        let inner = self.body.callee();
        let outer = std::mem::replace(&mut self.body, inner);
        let result = recover(lower(self)).and_then(|result| self.bounded(result));
        let mut body = std::mem::replace(&mut self.body, outer);
        let result = result?;
        body.innermost.region.results = result.all_tensors().iter().map(|x| x.value).collect();
        self.drafts[id.index()] = Some(Draft::Lowered { name: name.to_owned(), body: Box::new(body), signature: None });
        Ok(result)
    }

    fn instantiate(
        &mut self,
        key: &Key<'a>,
        inputs: &Val<'a>,
        specialization: &Specialization<'a>,
    ) -> Lowered<'a, Instance<'a>> {
        let (def, id) = (key.0, self.reserve_function()?);
        let (first_variable, errors) = (self.dtypes.next(), self.diagnostics.len());
        let mut instance = Instance { id, symbols: Rc::default(), result: Val::Unknown, error: None };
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
                    "it may hold only tensors, tuples and structs",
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
        self.run(invocation, |this, declared| {
            if let Some(inferred) = this.instances.inferred.get(key) {
                *declared = inferred.clone();
            }
            instance.result = this.template(declared, "")?;
            this.instances.known.insert(key.clone(), instance.clone());
            Ok(())
        })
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
                let source = axis.map_or(value, |axis| this.read_extent(value, axis));
                let name = sizes[position].as_symbol().map_or("?", |symbol| &symbol.name);
                this.symbol(name, is_extent, Some(source))
            });
        };
        let mut tensors = Vec::new();
        for part in parts {
            match part {
                Part::Tensor { dtype, shape, known, is_captured } => {
                    let constant = |number: &Number| match *number {
                        Number::Const(value) => Some(Size::Const(value)),
                        Number::Symbol(_) => None,
                    };
                    let value = self.param(*dtype, &shape.iter().map(constant).collect::<Vec<_>>());
                    let extents = shape.iter().enumerate().map(|(axis, number)| (number, Some(axis)));
                    for (number, axis) in extents.chain(known.iter().flatten().map(|number| (number, None))) {
                        if let Some(position) = number.symbol().filter(|_| !is_captured) {
                            define(self, position, axis.is_some(), value, axis);
                        }
                    }
                    tensors.push((value, *dtype, shape, known));
                }
                &Part::CapturedSize(position, is_extent) => {
                    let value = self.param(TypeVar::I64, &[]);
                    define(self, position, is_extent, value, None);
                }
                _ => {}
            }
        }
        let size = |number: &Number| match *number {
            Number::Const(value) => Size::Const(value),
            Number::Symbol(position) => own[position].clone().expect("each size is passed or captured"),
        };
        let mut tensors = tensors.into_iter();
        let params = inputs.relocate(&mut |x| {
            let (value, dtype, shape, known) = tensors.next().expect("a part for each tensor");
            let known = known.as_ref().map(|known| known.iter().map(size).collect());
            Tensor { known, ..Tensor::new(value, dtype, shape.iter().map(size).collect(), x.origin) }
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
                // For now this call never returns, so that the other paths tell what the result is.
                return Err(Stop::Exit(Box::default()));
            }
        }
        let sizes = specialization.captured_sizes().into_iter().map(|at| self.materialize(&specialization.sizes[at]));
        let args = inputs.all_tensors().iter().map(|x| x.value).chain(sizes).collect();
        let actual = |symbol: &Symbol| Some(specialization.sizes[*instance.symbols.get(&symbol.id)?].clone());
        Ok(self.push_call(instance.id, args, &instance.result, actual))
    }

    /// Adds a call whose results are like `result`. `actual` tells what the callee's symbols are in the caller.
    pub fn push_call(
        &mut self,
        callee: FuncId,
        args: Vec<Value>,
        result: &Val<'a>,
        actual: impl Fn(&Symbol) -> Option<Size>,
    ) -> Val<'a> {
        let values: Vec<_> =
            result.all_tensors().iter().map(|x| self.fresh_value(x.dtype, &partial(&x.shape))).collect();
        self.push(Op::Call { callee }, args, Vec::new(), values.clone());
        let mut values = values.into_iter();
        // The extents that only the callee knows, so that those that are equal there are equal here.
        let mut inner: FxHashMap<Size, Size> = FxHashMap::default();
        result.relocate(&mut |x| {
            let valid = |size: &Size| size.constant().is_none_or(|extent| extent >= 0);
            let shape =
                x.shape.iter().map(|size| size.substitute(&actual).filter(valid).or_else(|| inner.get(size).cloned()));
            let shape = shape.collect();
            let adopted = self.adopt(values.next().expect("a value for each tensor"), shape);
            inner.extend(x.shape.iter().cloned().zip(adopted.shape.iter().cloned()));
            let light = |size: Size| (size.weight() <= MAX_KNOWN_WEIGHT).then_some(size);
            let known =
                x.known.as_ref().and_then(|known| known.iter().map(|size| light(size.substitute(&actual)?)).collect());
            Tensor { known, ..self.sharpen(adopted) }
        })
    }
}
