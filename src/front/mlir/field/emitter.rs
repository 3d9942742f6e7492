//! The IR's builder behind a shared reference, with a memory of how each value was made.

use super::linear::Linear;
use crate::diagnostics::Span;
use crate::ir::{Builder, DType, Extent, Inst, Op, Region, Scalar, Shaped, Symbolic, Value};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

pub struct Emitter {
    recorder: RefCell<Recorder>,
    /// What each `Field` stands for.
    pub(super) fields: RefCell<Vec<Rc<Labelled>>>,
}

pub struct Labelled {
    pub x: Shaped,
    pub axes: Vec<usize>,
    pub linear: Option<Linear>,
}

/// An op with one result, and its operands.
pub type Definition = Rc<(Op, Vec<Value>)>;

pub struct Recorder {
    builder: Builder,
    definitions: FxHashMap<Value, Definition>,
}

impl Symbolic for Recorder {
    type Element = DType;

    fn builder(&mut self) -> &mut Builder {
        &mut self.builder
    }

    fn span(&self) -> Span {
        self.builder.span
    }

    fn declare_value(&mut self, dtype: DType, shape: Vec<Extent>) -> Value {
        self.builder.declare_value(dtype, shape)
    }

    fn element_of(&self, value: Value) -> DType {
        self.builder.element_of(value)
    }

    fn likely_dtype(&mut self, dtype: DType) -> DType {
        dtype
    }

    fn append(&mut self, op: Op, args: Vec<Value>, regions: Vec<Region>, results: Vec<Value>) {
        if let [result] = results[..] {
            self.definitions.insert(result, Rc::new((op.clone(), args.clone())));
        }
        let span = self.span();
        self.builder.region().insts.push(Inst { op, args, results, regions, span });
    }
}

impl Emitter {
    pub fn new(name: &str) -> Emitter {
        let recorder = Recorder { builder: Builder::new(name), definitions: FxHashMap::default() };
        Emitter { recorder: recorder.into(), fields: RefCell::default() }
    }

    /// `work` must not come back to this emitter.
    pub fn with<T>(&self, work: impl FnOnce(&mut Recorder) -> T) -> T {
        work(&mut self.recorder.borrow_mut())
    }

    pub fn into_builder(self) -> Builder {
        self.recorder.into_inner().builder
    }

    pub fn definition(&self, value: Value) -> Option<Definition> {
        self.recorder.borrow().definitions.get(&value).cloned()
    }

    pub fn shaped(&self, value: Value) -> Shaped {
        let builder = &self.recorder.borrow().builder;
        let shape = builder.facts.shapes.get(&value).cloned().unwrap_or_default();
        Shaped::new(value, builder.ty(value).dtype, shape, Span::NONE)
    }

    /// The constant that all of a value's elements are.
    pub fn splat(&self, mut value: Value) -> Option<Scalar> {
        loop {
            match &*self.definition(value)? {
                (Op::Const { value }, _) => return (value.element_count() == 1).then(|| value.get(0)),
                (op, args) if op.is_view() => value = args[0],
                _ => return None,
            }
        }
    }
}
