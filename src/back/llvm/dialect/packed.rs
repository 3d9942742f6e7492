//! Operations on the bytes and halves of 32-bit lanes. LLVM finds few of these instructions for itself.

use super::values::FunctionWriter;
use crate::forms::lir::{Operand, Packed, Signs, Ty};
use crate::ir::{DType, Scalar};
use crate::mlir::ops::Value;
use crate::target::Arch;
use melior::ir::{Type, ValueLike};

impl<'c> FunctionWriter<'c, '_> {
    pub fn packed(&mut self, op: Packed, args: &[Value<'c>], ty: Ty) -> Value<'c> {
        let (at, words, target) = (self.at, self.ty(ty), self.module.machine.target_of(self.function));
        let [bytes, halves] = [8, 16].map(|bits| self.vector_of(u64::from(ty.lanes) * 32 / u64::from(bits), bits));
        let view = |value: Value<'c>, ty: Type<'c>| at.op("llvm.bitcast", &[value]).value(ty);
        let both = |ty: Type<'c>| [view(args[args.len() - 2], ty), view(args[args.len() - 1], ty)];
        let by_width = |names: [&'static str; 3]| names[(ty.lanes / 8) as usize];
        match op {
            Packed::DotBytes(signs) => {
                let [a, b] = both(bytes);
                let name = match target.arch {
                    Arch::X86_64 => format!("x86.avx512.vpdpbusd.{}", 32 * u32::from(ty.lanes)),
                    Arch::Wasm32 => return self.through_halves(signs, args[0], both(halves)),
                    Arch::AArch64 if !target.capabilities.dot_products => return self.widening(signs, args[0], [a, b]),
                    Arch::AArch64 => format!("aarch64.neon.{}dot", letter(signs)),
                };
                self.intrinsic(&name, &[args[0], a, b], words)
            }
            Packed::DotPairs => {
                let name = ["x86.ssse3.pmadd.ub.sw.128", "x86.avx2.pmadd.ub.sw", "x86.avx512.pmaddubs.w.512"];
                view(self.intrinsic(by_width(name), &both(bytes), halves), words)
            }
            Packed::DotHalves => {
                let name = ["x86.sse2.pmadd.wd", "x86.avx2.pmadd.wd", "x86.avx512.pmaddw.d.512"];
                self.intrinsic(by_width(name), &both(halves), words)
            }
            Packed::AddHalves => view(at.op("llvm.add", &both(halves)).value(halves), words),
            Packed::SignedBytes { upper } => {
                let eight = view(self.scalars(ty.lanes).constant(Scalar::int(ty.dtype, 0x0008_0008)), halves);
                let value = view(args[0], halves);
                let raised = if upper { value } else { at.op("llvm.shl", &[value, eight]).value(halves) };
                view(at.op("llvm.ashr", &[raised, eight]).value(halves), words)
            }
        }
    }

    /// WebAssembly's way: it multiplies halves, and adds pairs of those products.
    fn through_halves(&mut self, signs: Signs, sum: Value<'c>, factors: [Value<'c>; 2]) -> Value<'c> {
        let (at, words, halves) = (self.at, sum.r#type(), factors[0].r#type());
        let eight = self.read(Operand::Const(Scalar::int(DType::I16, 8), 8));
        let down = if signs == Signs::Signed { "llvm.ashr" } else { "llvm.lshr" };
        let raised = factors.map(|factor| at.op("llvm.shl", &[factor, eight]).value(halves));
        [raised, factors].into_iter().fold(sum, |sum, bytes| {
            let widened = bytes.map(|factor| at.op(down, &[factor, eight]).value(halves));
            at.op("llvm.add", &[sum, self.intrinsic("wasm.dot", &widened, words)]).value(words)
        })
    }

    /// NEON's way without `sdot`. A product of two bytes of one sign fits 16 bits.
    fn widening(&self, signs: Signs, sum: Value<'c>, factors: [Value<'c>; 2]) -> Value<'c> {
        let (sign, words) = (letter(signs), sum.r#type());
        let pairs = [0, 8].map(|first: i32| {
            let picks = Vec::from_iter(first..first + 8);
            let half = |factor| self.at.op("llvm.shufflevector", &[factor, factor]).attr("mask", &*picks);
            let factors = factors.map(|factor| half(factor).value(self.vector_of(8, 8)));
            let products = self.intrinsic(&format!("aarch64.neon.{sign}mull"), &factors, self.vector_of(8, 16));
            self.intrinsic(&format!("aarch64.neon.{sign}addlp"), &[products], words)
        });
        self.at.op("llvm.add", &[sum, self.intrinsic("aarch64.neon.addp", &pairs, words)]).value(words)
    }

    fn vector_of(&self, lanes: u64, bits: u32) -> Type<'c> {
        Type::vector(&[lanes], self.at.integer_type(bits))
    }

    pub fn intrinsic(&self, name: &str, args: &[Value<'c>], result: Type<'c>) -> Value<'c> {
        let op = self.at.op("llvm.call_intrinsic", args).attr("intrin", &*format!("llvm.{name}"));
        op.segments(&[args.len(), 0]).attr("op_bundle_sizes", &[0i32; 0][..]).value(result)
    }
}

fn letter(signs: Signs) -> char {
    match signs {
        Signs::Signed => 's',
        Signs::Unsigned => 'u',
        Signs::Mixed => unreachable!("AArch64 multiplies bytes of one sign"),
    }
}
