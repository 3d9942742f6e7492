//! The low-level module being filled, and what values stand for inside one of its functions.

use crate::cpu::runtime::Service;
use crate::forms::lir::{self, Builder, Contents, Expr, FuncRef, Global, GlobalRef, Linkage, Operand, Ty};
use crate::forms::plan::Shapes;
use crate::forms::structured::{self, Places, ScalarOp};
use crate::ir::{DType, Value};
use crate::target::Capabilities;
use bytes::Bytes;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// Buffers and packed panels start on a cache line.
pub const LINE: i64 = 64;

/// Constants up to this size are merged by content. Larger ones are merged only if they are the same memory.
const MAX_COMPARED_BYTES: usize = 4096;

#[derive(PartialEq, Eq, Hash)]
pub enum ConstantKey {
    Content(Bytes),
    Memory { address: usize, length: usize },
}

impl ConstantKey {
    pub fn of(bytes: &Bytes) -> ConstantKey {
        match bytes.len() {
            ..=MAX_COMPARED_BYTES => ConstantKey::Content(bytes.clone()),
            length => ConstantKey::Memory { address: bytes.as_ptr().addr(), length },
        }
    }
}

/// The declaration of a service.
pub fn import(service: Service, params: usize) -> lir::Function {
    let function = Builder::new(service.name(), &vec![DType::I64; params], Some(DType::I64)).finish();
    lir::Function { linkage: Linkage::Imported, ..function }
}

pub struct Unit {
    pub target: Capabilities,
    pub places: Places,
    pub module: RefCell<lir::Module>,
    functions: RefCell<FxHashMap<lir::Function, FuncRef>>,
    constants: RefCell<FxHashMap<ConstantKey, GlobalRef>>,
    maths_functions: RefCell<FxHashMap<(ScalarOp, Ty), FuncRef>>,
}

impl Unit {
    pub fn new(target: Capabilities, places: Places) -> Unit {
        let (module, functions, constants, maths_functions) = Default::default();
        Unit { target, places, module, functions, constants, maths_functions }
    }

    /// Adds a function unless there is an equal one. Its name gets a number.
    pub fn share(&self, function: lir::Function) -> FuncRef {
        *self.functions.borrow_mut().entry(function).or_insert_with_key(|function| {
            let mut module = self.module.borrow_mut();
            let name = match function.linkage {
                Linkage::Imported => function.name.clone(),
                _ => format!("kernel.{}.{}", function.name, module.functions.len()),
            };
            module.add_function(lir::Function { name, ..function.clone() })
        })
    }

    /// The function for `op` on this type, which is built the first time.
    pub fn maths_function(&self, op: ScalarOp, ty: Ty, build: impl FnOnce() -> lir::Function) -> FuncRef {
        *self.maths_functions.borrow_mut().entry((op, ty)).or_insert_with(|| self.share(build()))
    }

    pub fn call(&self, b: &mut Builder, service: Service, args: &[Operand]) -> Operand {
        b.call(self.share(import(service, args.len())), args, Some(DType::I64)).expect("a service has a result")
    }

    /// The address of read-only bytes.
    pub fn constant(&self, b: &mut Builder, bytes: Bytes) -> Operand {
        let align = if bytes.len() < LINE as usize { 8 } else { LINE as u32 };
        let global = *self
            .constants
            .borrow_mut()
            .entry(ConstantKey::of(&bytes))
            .or_insert_with(|| self.module.borrow_mut().add_constant(bytes, align));
        b.value(Ty::I64, Expr::GlobalAddress(global))
    }

    /// The address of a new global word, which starts as 0.
    pub fn cell(&self, b: &mut Builder) -> Operand {
        let mut module = self.module.borrow_mut();
        let name = format!("cell.{}", module.globals.len());
        let global = module.add_global(Global { name, contents: Contents::Zeroed(8), align: 8, section: None });
        b.value(Ty::I64, Expr::GlobalAddress(global))
    }
}

/// What each value is in the function in hand: a scalar itself, and a tensor the address of its first element.
#[derive(Clone)]
pub struct Scope<'a> {
    pub unit: &'a Unit,
    pub shapes: &'a Shapes,
    pub values: FxHashMap<Value, Operand>,
}

impl Scope<'_> {
    pub fn get(&self, operand: impl Into<structured::Operand>) -> Operand {
        match operand.into() {
            structured::Operand::Value(value) => self.values[&value],
            structured::Operand::Const(value) => value.into(),
        }
    }

    pub fn product(&self, b: &mut Builder, extents: &[structured::Operand]) -> Operand {
        extents.iter().fold(1.into(), |product, &extent| b.mul(product, self.get(extent)))
    }

    /// The bytes of `tensor` from one of its axes on.
    pub fn bytes(&self, b: &mut Builder, tensor: Value, from_axis: usize) -> Operand {
        let count = self.product(b, &self.shapes.extents(tensor)[from_axis..]);
        b.mul(count, self.shapes.dtype(tensor).size() as i64)
    }
}

/// `a / step`, rounded up, for `a >= 0`.
pub fn divide_up(b: &mut Builder, a: impl Into<Operand>, step: impl Into<Operand>) -> Operand {
    let step = step.into();
    let spare = b.sub(step, 1);
    let padded = b.add(a, spare);
    b.div(padded, step)
}

pub fn round_up(b: &mut Builder, a: impl Into<Operand>, step: i64) -> Operand {
    let steps = divide_up(b, a, step);
    b.mul(steps, step)
}

/// `base + index * step`.
pub fn offset(
    b: &mut Builder,
    base: impl Into<Operand>,
    index: impl Into<Operand>,
    step: impl Into<Operand>,
) -> Operand {
    let distance = b.mul(index, step);
    b.add(base, distance)
}

pub fn clamp(b: &mut Builder, value: Operand, least: impl Into<Operand>, most: impl Into<Operand>) -> Operand {
    let value = b.min(value, most);
    b.max(value, least)
}

/// Bytes in the frame that start on a cache line.
pub fn aligned_stack(b: &mut Builder, bytes: i64) -> Operand {
    let start = b.value(Ty::I64, Expr::Stack((bytes + LINE) as u32));
    let inside = b.add(start, LINE - 1);
    b.and(inside, -LINE)
}
