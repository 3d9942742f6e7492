//! What WebAssembly lacks: a fused multiply-add, `f16`, and a stack pointer in a register.
//!
//! Each fused multiply-add is a call of a function that emulates it. A loader that finds the engine's `relaxed_madd` to
//! be fused puts that instruction in the place of the calls.

use super::assembly::{self, CALL_ON_STACK};
use super::values::{FunctionWriter, call};
use super::writer::Writer;
use crate::forms::lir::{self, Linkage, Ty};
use crate::ir::{Compare, DType};
use crate::mlir::ops::{Cursor, List, ToAttribute, Value};
use crate::mlir::scalar::{Level, ScalarWriter};
use crate::numerics::Prim;
use melior::ir::{Attribute, ValueLike};

/// For vectors of `f32`, and of `f64`.
pub const FUSED_FUNCTIONS: [&str; 2] = ["fma.f32x4", "fma.f64x2"];
/// MLIR's flag for an address that does not wrap.
const NO_UNSIGNED_WRAP: i32 = 4;

fn lane<'c>(at: Cursor<'c>, vector: Value<'c>, nth: i64, dtype: DType) -> Value<'c> {
    let scalars = ScalarWriter { at, level: Level::Llvm, lanes: 1 };
    at.op("llvm.extractelement", &[vector, scalars.constant(nth.into())]).value(scalars.ty(dtype))
}

impl<'c> Writer<'c, '_> {
    /// An import is named `MODULE.NAME`, unless it is one of LLVM's intrinsics.
    pub(super) fn import_attributes(&self, name: &str) -> Option<Attribute<'c>> {
        let (module, name) = name.split_once('.').filter(|(module, _)| *module != "llvm")?;
        Some(
            List([List(["wasm-import-module", module]), List(["wasm-import-name", name])])
                .to_attribute(self.at.context),
        )
    }

    pub(super) fn wasm_helpers(&self) {
        self.stack_switch();
        self.fused_function(FUSED_FUNCTIONS[0], Ty { dtype: DType::F32, lanes: 4 }, fused_singles);
        self.fused_function(FUSED_FUNCTIONS[1], Ty { dtype: DType::F64, lanes: 2 }, fused_doubles);
    }

    fn stack_switch(&self) {
        let (word, address) = (self.at.integer_type(64), self.at.integer_type(32));
        let (region, at, args) = self.at.region(&[word; 3]);
        let declaration = ".globaltype __stack_pointer, i32\n";
        let move_to = |top| {
            assembly::inline(
                at,
                &format!("{declaration}local.get $0\nglobal.set __stack_pointer"),
                "r,~{memory}",
                &[top],
                None,
            )
        };
        let old = assembly::inline(
            at,
            &format!("{declaration}global.get __stack_pointer\nlocal.set $0"),
            "=r",
            &[],
            Some(address),
        );
        move_to(at.op("llvm.trunc", &[args[2]]).value(address));
        call(at, None, &[at.op("llvm.inttoptr", &[args[1]]).value(self.pointer_type()), args[0]], Some(word));
        move_to(old.expect("it has a result"));
        at.op("llvm.return", &[]).append();
        self.declare(CALL_ON_STACK, Linkage::Internal, &[word; 3], None)
            .flag("no_inline", true)
            .regions([region])
            .append();
    }

    /// It is exported, so that its calls can be found.
    fn fused_function(&self, name: &str, ty: Ty, body: fn(ScalarWriter<'c>, [Value<'c>; 3]) -> Value<'c>) {
        let (context, vector) =
            (self.at.context, ScalarWriter { at: self.at, level: Level::Llvm, lanes: ty.lanes }.ty(ty.dtype));
        let (region, at, args) = self.at.region(&[vector; 3]);
        at.op(
            "llvm.return",
            &[body(ScalarWriter { at, level: Level::Llvm, lanes: ty.lanes }, [args[0], args[1], args[2]])],
        )
        .append();
        let is_pure = List([List(["memory", "0"]).to_attribute(context), "willreturn".to_attribute(context)]);
        let op = self.declare(name, Linkage::Exported, &[vector; 3], Some(vector)).attr("passthrough", is_pure);
        op.flag("no_inline", true).regions([region]).append();
    }
}

/// The product is exact in `f64`. The sum is rounded to odd there, and so rounds to `f32` as the exact one would.
fn fused_singles<'c>(w: ScalarWriter<'c>, args: [Value<'c>; 3]) -> Value<'c> {
    let [a, b, addend] = args.map(|arg| w.prim(Prim::Convert(DType::F64), DType::F32, &[arg]));
    let (real, word) = (|prim, x, y| w.prim(prim, DType::F64, &[x, y]), |prim, x, y| w.prim(prim, DType::I64, &[x, y]));
    let product = real(Prim::Mul, a, b);
    let sum = real(Prim::Add, product, addend);
    let taken = real(Prim::Sub, sum, product);
    let error = real(Prim::Add, real(Prim::Sub, product, real(Prim::Sub, sum, taken)), real(Prim::Sub, addend, taken));
    let is_inexact = real(Prim::Compare(Compare::Gt), w.prim(Prim::Abs, DType::F64, &[error]), w.constant(0f64.into()));
    let [bits, error_bits] = [sum, error].map(|value| w.prim(Prim::Bitcast(DType::I64), DType::F64, &[value]));
    let is_too_far = word(Prim::ShrLogical, word(Prim::Xor, bits, error_bits), w.constant(63i64.into()));
    let odd = word(Prim::Or, word(Prim::Sub, bits, is_too_far), w.constant(1i64.into()));
    let bits = w.prim(Prim::Select, DType::I64, &[is_inexact, odd, bits]);
    w.prim(Prim::Convert(DType::F32), DType::F64, &[w.prim(Prim::Bitcast(DType::F64), DType::I64, &[bits])])
}

/// The runtime computes each lane on integers.
fn fused_doubles<'c>(w: ScalarWriter<'c>, [a, b, addend]: [Value<'c>; 3]) -> Value<'c> {
    let (at, scalars) = (w.at, ScalarWriter { lanes: 1, ..w });
    let unfused = w.prim(Prim::Add, DType::F64, &[w.prim(Prim::Mul, DType::F64, &[a, b]), addend]);
    let bits = [a, b, addend, unfused].map(|value| w.prim(Prim::Bitcast(DType::I64), DType::F64, &[value]));
    let results = (0..2i64).fold(bits[0], |results, nth| {
        let own = call(
            at,
            Some(lir::SOFT_FMA),
            &bits.map(|vector| lane(at, vector, nth, DType::I64)),
            Some(scalars.ty(DType::I64)),
        );
        at.op("llvm.insertelement", &[results, own.expect("it has a result"), scalars.constant(nth.into())])
            .value(results.r#type())
    });
    w.prim(Prim::Bitcast(DType::F64), DType::I64, &[results])
}

impl<'c> FunctionWriter<'c, '_> {
    /// `None` for an operation that WebAssembly has. `dtype` is that of the last operand.
    pub fn emulated(&mut self, prim: Prim, dtype: DType, args: &[Value<'c>], ty: Ty) -> Option<Value<'c>> {
        match (prim, dtype) {
            (Prim::Fma, _) => Some(self.fused([args[0], args[1], args[2]], ty)),
            (Prim::Convert(DType::F32), DType::F16) => Some(from_half(self.scalars(ty.lanes), args[0])),
            (Prim::Convert(DType::F16), DType::F32) => Some(to_half(self.scalars(ty.lanes), args[0])),
            _ => None,
        }
    }

    fn fused(&mut self, args: [Value<'c>; 3], ty: Ty) -> Value<'c> {
        let (at, whole) = (self.at, Ty { lanes: (16 / ty.dtype.size()) as u8, ..ty });
        if ty.lanes == whole.lanes {
            let name = FUSED_FUNCTIONS[usize::from(ty.dtype == DType::F64)];
            return call(at, Some(name), &args, Some(self.ty(ty))).expect("it has a result");
        }
        if ty.lanes == 1 {
            let args = args.map(|arg| self.splat(arg, whole));
            return lane(at, self.fused(args, whole), 0, ty.dtype);
        }
        let picked = |this: &Self, pair: [Value<'c>; 2], first: u8, lanes: u8| {
            let picks = Vec::from_iter((first..first + lanes).map(i32::from));
            at.op("llvm.shufflevector", &pair).attr("mask", &*picks).value(this.ty(Ty { lanes, ..ty }))
        };
        let (lanes, second) =
            if ty.lanes < whole.lanes { (whole.lanes, None) } else { (ty.lanes / 2, Some(ty.lanes / 2)) };
        let mut part = |first| self.fused(args.map(|arg| picked(self, [arg; 2], first, lanes)), Ty { lanes, ..ty });
        let lower = part(0);
        let upper = second.map_or(lower, part);
        picked(self, [lower, upper], 0, ty.lanes)
    }

    /// Only an offset that cannot wrap becomes a part of its load or store.
    pub fn displaced(&mut self, pointer: Value<'c>, offset: i32) -> Value<'c> {
        let op = self.at.op("llvm.getelementptr", &[pointer]).attr("elem_type", self.at.integer_type(8));
        op.attr("rawConstantIndices", &[offset][..]).attr("noWrapFlags", NO_UNSIGNED_WRAP).value(pointer.r#type())
    }
}

fn with<'c>(w: ScalarWriter<'c>, prim: Prim, word: Value<'c>, constant: i32) -> Value<'c> {
    w.prim(prim, DType::I32, &[word, w.constant(constant.into())])
}

/// The bits of `bits`, as a float, after an operation with a constant.
fn as_float<'c>(w: ScalarWriter<'c>, prim: Prim, bits: Value<'c>, constant: f32) -> Value<'c> {
    let float = w.prim(Prim::Bitcast(DType::F32), DType::I32, &[bits]);
    w.prim(Prim::Bitcast(DType::I32), DType::F32, &[w.prim(prim, DType::F32, &[float, w.constant(constant.into())])])
}

/// The exponents' biases differ by this.
const REBIAS: i32 = 127 - 15;

fn from_half<'c>(w: ScalarWriter<'c>, half: Value<'c>) -> Value<'c> {
    let word = w.prim(Prim::Convert(DType::I32), DType::U16, &[half]);
    let size = with(w, Prim::Shl, with(w, Prim::And, word, 0x7fff), 13);
    let finite = as_float(w, Prim::Mul, size, 2f32.powi(REBIAS));
    let is_finite = with(w, Prim::Compare(Compare::Lt), size, 0x7c00 << 13);
    let size = w.prim(Prim::Select, DType::I32, &[is_finite, finite, with(w, Prim::Or, size, 0x7f80_0000)]);
    let sign = with(w, Prim::Shl, with(w, Prim::And, word, 0x8000), 16);
    w.prim(Prim::Bitcast(DType::F32), DType::I32, &[w.prim(Prim::Or, DType::I32, &[size, sign])])
}

fn to_half<'c>(w: ScalarWriter<'c>, single: Value<'c>) -> Value<'c> {
    let word = w.prim(Prim::Bitcast(DType::I32), DType::F32, &[single]);
    let size = with(w, Prim::And, word, i32::MAX);
    let below = |bound, small, other| {
        w.prim(Prim::Select, DType::I32, &[with(w, Prim::Compare(Compare::Lt), size, bound), small, other])
    };
    let is_odd = with(w, Prim::And, with(w, Prim::Shr, size, 13), 1);
    let rounded = w.prim(Prim::Add, DType::I32, &[with(w, Prim::Add, size, 0xfff - (REBIAS << 23)), is_odd]);
    let normal = with(w, Prim::Lesser, with(w, Prim::Shr, rounded, 13), 0x7c00);
    // The floats just above a half are as far apart as the subnormals of `f16`.
    let subnormal = with(w, Prim::Sub, as_float(w, Prim::Add, size, 0.5), 0.5f32.to_bits() as i32);
    let size = below(0x7f80_0001, below((REBIAS + 1) << 23, subnormal, normal), w.constant(0x7e00i32.into()));
    let sign = with(w, Prim::And, with(w, Prim::ShrLogical, word, 16), 0x8000);
    w.prim(Prim::Convert(DType::U16), DType::I32, &[w.prim(Prim::Or, DType::I32, &[size, sign])])
}
