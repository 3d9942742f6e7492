//! Expressions and memory. In registers a `bool` is an `i1`, and in memory a byte.

use super::assembly;
use super::values::FunctionWriter;
use crate::forms::lir::{Address, Atomic, Expr, FuncRef, Operand, Ty};
use crate::ir::{Compare, DType, Scalar, Storage};
use crate::mlir::constants::write_scalar;
use crate::mlir::ops::Value;
use crate::numerics::Prim;
use melior::dialect::llvm::r#type as llvm_type;
use melior::ir::attribute::DenseElementsAttribute;
use melior::ir::{Attribute, Type};

const SEQUENTIALLY_CONSISTENT: i64 = 7;

impl<'c> FunctionWriter<'c, '_> {
    pub fn expr(&mut self, expr: &Expr, ty: Ty) -> Value<'c> {
        match expr {
            Expr::Copy(value) => self.read(*value),
            Expr::Prim(prim, args) => {
                let values = self.read_all(args);
                let dtype = self.function.ty(args[args.len() - 1]).dtype;
                let emulated = self.module.is_wasm().then(|| self.emulated(*prim, dtype, &values, ty)).flatten();
                let value = emulated.unwrap_or_else(|| self.scalars(ty.lanes).prim(*prim, dtype, &values));
                // LLVM takes a root's NaN for any other, and would drop the selection of the canonical one.
                if *prim == Prim::Sqrt { self.intrinsic("arithmetic.fence", &[value], self.ty(ty)) } else { value }
            }
            Expr::Packed(op, args) => {
                let values = self.read_all(args);
                self.packed(*op, &values, ty)
            }
            Expr::Load(address) => self.load(address, ty, None),
            Expr::LoadPart(address, count) => self.load(address, ty, Some(*count)),
            Expr::LoadSplat(address) => {
                let value = self.load(address, Ty::scalar(ty.dtype), None);
                self.splat(value, ty)
            }
            Expr::Splat(value) => {
                let value = self.read(*value);
                self.splat(value, ty)
            }
            Expr::Pack(values) => {
                let values = self.read_all(values);
                self.pack(&values, ty)
            }
            Expr::Extract(value, _) | Expr::Any(value) if self.function.ty(*value).lanes == 1 => self.read(*value),
            Expr::Extract(vector, lane) => {
                let args = self.read_all(&[*vector, i64::from(*lane).into()]);
                self.at.op("llvm.extractelement", &args).value(self.ty(ty))
            }
            Expr::Shuffle(a, b, picks) => {
                let args = self.read_all(&[*a, *b]);
                let mask = Vec::from_iter(picks.iter().map(|&pick| i32::from(pick)));
                self.at.op("llvm.shufflevector", &args).attr("mask", &*mask).value(self.ty(ty))
            }
            Expr::Any(vector) => {
                let vector = self.read(*vector);
                self.at.op("llvm.intr.vector.reduce.or", &[vector]).value(self.ty(ty))
            }
            Expr::GlobalAddress(global) if let Some(address) = self.module.fixed_address(*global) => {
                self.read(address as i64)
            }
            Expr::GlobalAddress(global) => {
                let (symbol, offset) = self.module.place(*global);
                let address = self.symbol_address(&symbol);
                if offset == 0 { address } else { self.with_constant(Prim::Add, address, offset as i64) }
            }
            Expr::FunctionAddress(function) => self.function_address(*function),
            Expr::Stack(size) => {
                let pointer = self.allocate(self.at.integer_type(8), i64::from(*size).max(1), Some(16));
                self.at.op("llvm.ptrtoint", &[pointer]).value(self.ty(Ty::I64))
            }
            Expr::Atomic(atomic, address) => self.atomic(*atomic, *address),
            Expr::Syscall(args) => {
                let (snippets, args) = (self.module.snippets(), self.read_all(args));
                self.assembly(snippets.syscall, &snippets.syscall_constraints(args.len()), &args)
            }
            Expr::Cpuid { leaf, register } => {
                let args = self.read_all(&[i64::from(*leaf).into(), 0.into()]);
                self.query_processor("cpuid", usize::from(*register), "{rax},{rcx}", &args)
            }
            Expr::Xcr0 => {
                let zero = self.read(0);
                self.query_processor("xgetbv", 0, "{rcx}", &[zero])
            }
        }
    }

    pub fn function_address(&mut self, function: FuncRef) -> Value<'c> {
        self.symbol_address(&self.module.module.function(function).name)
    }

    fn symbol_address(&self, name: &str) -> Value<'c> {
        self.at.op("llvm.ptrtoint", &[self.module.address_of(self.at, name)]).value(self.ty(Ty::I64))
    }

    fn with_constant(&mut self, prim: Prim, word: Value<'c>, constant: i64) -> Value<'c> {
        let constant = self.read(constant);
        self.scalars(1).prim(prim, DType::I64, &[word, constant])
    }

    pub fn pointer(&mut self, address: &Address) -> Value<'c> {
        let base = self.read(address.base);
        let base = self.at.op("llvm.inttoptr", &[base]).value(self.module.pointer_type());
        let indexed = address.index.map_or(base, |(index, scale)| self.advance(base, index.into(), scale));
        if self.module.is_wasm() && address.offset > 0 {
            return self.displaced(indexed, address.offset);
        }
        self.advance(indexed, i64::from(address.offset).into(), 1)
    }

    fn load(&mut self, address: &Address, ty: Ty, count: Option<Operand>) -> Value<'c> {
        let (pointer, stored) = (self.pointer(address), in_memory(ty));
        let op = match count {
            None => self.at.op("llvm.load", &[pointer]).attr("alignment", 1i64),
            // A plain load of fewer lanes, which LLVM can fold into what uses it.
            Some(count) if let Some(lanes @ (2 | 4 | 8)) = count.as_int() => {
                let piece = Ty { lanes: lanes as u8, ..stored };
                let loaded = self.at.op("llvm.load", &[pointer]).attr("alignment", 1i64).value(self.ty(piece));
                let (rest, picks) =
                    (self.read(zeros(piece)), (0..i32::from(ty.lanes)).map(|lane| lane.min(lanes as i32)));
                self.at.op("llvm.shufflevector", &[loaded, rest]).attr("mask", &*Vec::from_iter(picks))
            }
            Some(count) => {
                let (mask, zero) = (self.mask(count, ty), self.read(zeros(stored)));
                self.at.op("llvm.intr.masked.load", &[pointer, mask, zero]).attr("alignment", 1i32)
            }
        };
        let value = op.value(self.ty(stored));
        self.scalars(ty.lanes).prim(Prim::Convert(ty.dtype), stored.dtype, &[value])
    }

    pub fn store(&mut self, address: &Address, value: Operand, count: Option<Operand>) {
        let (pointer, ty, value) = (self.pointer(address), self.function.ty(value), self.read(value));
        let value = self.scalars(ty.lanes).prim(Prim::Convert(in_memory(ty).dtype), ty.dtype, &[value]);
        match count {
            None => self.at.op("llvm.store", &[value, pointer]).attr("alignment", 1i64).append(),
            Some(Operand::Const(count, _)) if !self.module.machine.target_of(self.function).capabilities.masks => {
                self.store_pieces(pointer, value, in_memory(ty), count.as_i64() as u8);
            }
            Some(count) => {
                let mask = self.mask(count, ty);
                self.at.op("llvm.intr.masked.store", &[value, pointer, mask]).attr("alignment", 1i32).append();
            }
        }
    }

    /// Plain stores of a power of two of lanes each. Masked stores may be slow or absent.
    fn store_pieces(&mut self, pointer: Value<'c>, vector: Value<'c>, ty: Ty, count: u8) {
        let mut first = 0;
        for lanes in [16, 8, 4, 2, 1].into_iter().filter(|lanes| count & lanes != 0) {
            let picks = Vec::from_iter((first..first + lanes).map(i32::from));
            let piece_type = Type::vector(&[lanes.into()], self.ty(Ty::scalar(ty.dtype)));
            let piece = self.at.op("llvm.shufflevector", &[vector, vector]).attr("mask", &*picks).value(piece_type);
            let pointer = self.advance(pointer, i64::from(first).into(), ty.dtype.size() as u8);
            self.at.op("llvm.store", &[piece, pointer]).attr("alignment", 1i64).append();
            first += lanes;
        }
    }

    /// True in the first `count` lanes. It is compared in lanes as wide as the data's, which is what the machine masks with.
    fn mask(&mut self, count: Operand, data: Ty) -> Value<'c> {
        let (context, lanes) = (self.at.context, i64::from(data.lanes));
        let constant = |attribute: DenseElementsAttribute<'c>, ty: Type<'c>| {
            self.at.op("llvm.mlir.constant", &[]).attr("value", Attribute::from(attribute)).value(ty)
        };
        if let Some(count) = count.as_int() {
            let ty = self.ty(Ty { dtype: DType::Bool, ..data });
            let lanes = Vec::from_iter((0..lanes).map(|lane| i32::from(lane < count)));
            return constant(DenseElementsAttribute::bool_values(ty, &lanes), ty);
        }
        let dtype = match data.dtype.storage() {
            Storage::Full => data.dtype.compute().integer(),
            Storage::UnsignedByte | Storage::SignedByte | Storage::TruthByte => DType::U8,
            Storage::UnsignedShort | Storage::SignedShort | Storage::Half | Storage::UpperHalf => DType::U16,
        };
        let ty = Ty { dtype, ..data };
        let number = |lane| write_scalar(context, Scalar::int(dtype, lane));
        let numbers = DenseElementsAttribute::new(self.ty(ty), &Vec::from_iter((0..lanes).map(number)));
        let numbers = constant(numbers.expect("a vector is shaped"), self.ty(ty));
        let (from, count) = (self.function.ty(count).dtype, self.read(count));
        let count = self.splat(self.scalars(1).prim(Prim::Convert(dtype), from, &[count]), ty);
        self.scalars(ty.lanes).prim(Prim::Compare(Compare::Lt), dtype, &[numbers, count])
    }

    fn atomic(&mut self, atomic: Atomic, address: Operand) -> Value<'c> {
        let (pointer, word) = (self.pointer(&Address::new(address, 0)), self.ty(Ty::I64));
        let op = match atomic {
            Atomic::Load => self.at.op("llvm.load", &[pointer]),
            Atomic::Swap(value) | Atomic::Add(value) => {
                let (value, adds) = (self.read(value), matches!(atomic, Atomic::Add(_)));
                self.at.op("llvm.atomicrmw", &[pointer, value]).attr("bin_op", i64::from(adds))
            }
            Atomic::CompareSwap { expected, new } => {
                let args = [pointer, self.read(expected), self.read(new)];
                let pair = (self.at.op("llvm.cmpxchg", &args).attr("success_ordering", SEQUENTIALLY_CONSISTENT))
                    .attr("failure_ordering", SEQUENTIALLY_CONSISTENT)
                    .value(llvm_type::r#struct(self.at.context, &[word, self.ty(Ty::BOOL)], false));
                return self.at.op("llvm.extractvalue", &[pair]).attr("position", &[0i64][..]).value(word);
            }
        };
        op.attr("ordering", SEQUENTIALLY_CONSISTENT).attr("alignment", 8i64).value(word)
    }

    fn assembly(&self, text: &str, constraints: &str, args: &[Value<'c>]) -> Value<'c> {
        assembly::inline(self.at, text, constraints, args, Some(self.ty(Ty::I64))).expect("it has a result")
    }

    /// One of the four registers that an instruction of x86-64 sets, which clears their upper halves.
    fn query_processor(&self, text: &str, register: usize, inputs: &str, args: &[Value<'c>]) -> Value<'c> {
        let (word, outputs) = (self.ty(Ty::I64), "={rax},={rbx},={rcx},={rdx}");
        let all = llvm_type::r#struct(self.at.context, &[word; 4], false);
        let all = assembly::inline(self.at, text, &format!("{outputs},{inputs}"), args, Some(all));
        self.at.op("llvm.extractvalue", all.as_slice()).attr("position", &[register as i64][..]).value(word)
    }
}

fn in_memory(ty: Ty) -> Ty {
    if ty.dtype.storage() == Storage::TruthByte { Ty { dtype: DType::U8, ..ty } } else { ty }
}

fn zeros(ty: Ty) -> Operand {
    Operand::Const(Scalar::int(ty.dtype, 0), ty.lanes)
}
