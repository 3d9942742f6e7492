//! Random low-level functions. Each takes a pointer first, reads the inputs there and writes what follows them.

mod control;

use crate::forms::lir::{Address, Builder, Expr, Function, Module, Operand, Packed, Signs, Stmt, Ty, Var};
use crate::forms::structured::verify::{arity, takes};
use crate::ir::{Compare, DType, Scalar};
use crate::numerics::Prim;
use crate::target::Target;

/// The bytes of input for each type.
const REGION: usize = 256;
pub const SLOT: usize = 64;
const OUTPUT_SLOTS: usize = 1024;

pub struct Random(pub u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB).rotate_left(32)
    }

    fn below(&mut self, limit: usize) -> usize {
        self.next() as usize % limit
    }

    fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn scalar(&mut self, dtype: DType) -> Scalar {
        let edges = [0.0, -0.0, 0.5, -2.5, 1e-40, 1e300, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        match self.below(6) {
            0 => Scalar::from_bits(dtype, self.next()),
            1 if dtype.is_float() => Scalar::float(dtype, self.pick(&edges)),
            _ if dtype.is_float() => Scalar::float(dtype, (self.below(2001) as f64 - 1000.0) / 12.0),
            1 => Scalar::from_bits(dtype, (1u64 << self.below(64)).wrapping_sub(self.below(2) as u64)),
            2 => Scalar::from_bits(dtype, self.pick(&[i64::MIN, i64::MAX, i32::MIN.into(), u32::MAX.into()]) as u64),
            3 => Scalar::from_bits(dtype, self.next() >> self.below(64)),
            _ => Scalar::from_bits(dtype, (self.below(21) as u64).wrapping_sub(10)),
        }
    }

    pub fn memory(&mut self) -> Vec<u8> {
        let mut memory = Vec::new();
        for dtype in DType::ALL {
            for _ in 0..REGION / dtype.size() {
                memory.extend(&self.scalar(dtype).bits.to_le_bytes()[..dtype.size()]);
            }
        }
        memory.resize(memory.len() + SLOT * OUTPUT_SLOTS, 0xAB);
        memory
    }

    /// The last function takes only the pointer, and may call the others.
    pub fn module(&mut self, statements: usize, target: Target) -> Module {
        let mut module = Module::default();
        let mut slots = 0;
        for (index, size) in [4, 12, statements].into_iter().enumerate() {
            // The first is short enough to be inlined.
            let extra = self.below([4, 30, 1][index]);
            let params: Vec<DType> =
                [DType::I64].into_iter().chain((0..extra).map(|_| self.pick(&DType::ALL))).collect();
            let mut builder = Builder::new(format!("f{index}"), &params, Some(self.pick(&DType::ALL)));
            builder.function.target = Some(target);
            let most = (target.capabilities.vector_bytes / 4) as u8;
            let lanes = self.pick(&[[1, 1, 1], [1, 4, 4], [1, 8, 8], [1, 4, 8], [1, most, most], [1, most / 2, most]]);
            let visible = (1..params.len() as u32).map(Var).collect();
            let generator = Generator {
                random: self,
                module: &module,
                builder,
                target,
                lanes,
                visible,
                counts: Vec::new(),
                compared: None,
                loops: 0,
                slots: &mut slots,
            };
            let function = generator.function(size);
            module.add_function(function);
        }
        module
    }
}

struct Generator<'a> {
    random: &'a mut Random,
    module: &'a Module,
    builder: Builder,
    target: Target,
    lanes: [u8; 3],
    /// The variables that may be read and assigned here.
    visible: Vec<Var>,
    /// Likewise, counts of lanes that several partial loads and stores may share, each with its limit.
    counts: Vec<(Var, u8)>,
    /// What a condition compared last.
    compared: Option<(Prim, [Var; 2])>,
    loops: usize,
    slots: &'a mut usize,
}

impl Generator<'_> {
    fn function(mut self, statements: usize) -> Function {
        (0..statements).for_each(|_| self.statement(0));
        self.visible.clone().into_iter().for_each(|var| self.output(var.into()));
        self.give_back();
        self.builder.finish()
    }

    fn give_back(&mut self) {
        let value = self.operand(Ty::scalar(self.builder.function.result.unwrap()));
        self.builder.emit(Stmt::Return(Some(value)));
    }

    fn ty(&mut self, lanes: u8) -> Ty {
        let ty = Ty { dtype: self.random.pick(&DType::ALL), lanes };
        if ty.register_bytes() <= self.target.capabilities.vector_bytes { ty } else { self.ty(lanes) }
    }

    fn operand(&mut self, ty: Ty) -> Operand {
        let fitting: Vec<Var> = self.visible.iter().copied().filter(|var| self.builder.ty(*var) == ty).collect();
        match self.random.below(8) {
            0 => Operand::Const(self.random.scalar(ty.dtype), ty.lanes),
            1 | 2 if ty.dtype == DType::Bool => {
                let (compared, relation) = (self.ty(ty.lanes).dtype.computed_in(), self.relation());
                let compared = Ty { dtype: compared, ..ty };
                let args = [self.operand(compared), self.operand(compared)];
                self.prim(relation, &args)
            }
            3..=6 if !fitting.is_empty() => self.random.pick(&fitting).into(),
            7 if !fitting.is_empty() => fitting[fitting.len() - 1].into(),
            _ => {
                let (address, splats) = (self.input(ty.dtype), ty.lanes > 1 && self.random.one_in(4));
                self.builder.value(ty, if splats { Expr::LoadSplat(address) } else { Expr::Load(address) })
            }
        }
    }

    /// Without the builder's folding, so that constants reach the code generator.
    fn prim(&mut self, prim: Prim, args: &[Operand]) -> Operand {
        let last = self.builder.ty(args[args.len() - 1]);
        self.builder.value(Ty { dtype: prim.result_dtype(last.dtype), ..last }, Expr::Prim(prim, args.to_vec()))
    }

    fn relation(&mut self) -> Prim {
        Prim::Compare(self.random.pick(&[Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le, Compare::Gt, Compare::Ge]))
    }

    /// An `i64` from 0 to `most`.
    fn small(&mut self, most: u8) -> Operand {
        let words: Vec<Var> = self.visible.iter().copied().filter(|var| self.builder.ty(*var) == Ty::I64).collect();
        if words.is_empty() || self.random.one_in(2) {
            return (self.random.below(usize::from(most) + 1) as i64).into();
        }
        let bits = self.builder.and(self.random.pick(&words), 0xFF);
        self.builder.rem(bits, i64::from(most) + 1)
    }

    fn input(&mut self, dtype: DType) -> Address {
        let base = self.builder.add(self.builder.param(0), (dtype as usize * REGION) as i64);
        let (index, step) = (self.small(7), self.random.below(8) as i64);
        let index = self.builder.add(index, step);
        if self.random.one_in(2) {
            return self.builder.address(base, index, dtype.size());
        }
        let distance = self.builder.mul(index, dtype.size() as i64);
        Address::new(self.builder.add(base, distance), 0)
    }

    /// From 0 to `lanes`.
    fn count(&mut self, lanes: u8) -> Operand {
        let fitting: Vec<(Var, u8)> = self.counts.iter().copied().filter(|(_, most)| *most <= lanes).collect();
        if fitting.is_empty() || self.random.one_in(5) {
            let count = self.small(lanes);
            let count = self.builder.copy(count);
            self.counts.push((count, lanes));
            return count.into();
        }
        let (count, most) = self.random.pick(&fitting);
        if self.random.one_in(8) {
            let other = self.small(most);
            self.builder.set(count, other);
        }
        count.into()
    }

    /// Replaces NaNs, whose bits are not defined.
    fn defined(&mut self, value: Operand) -> Operand {
        let ty = self.builder.ty(value);
        if !ty.dtype.is_float() {
            return value;
        }
        let wide = self.builder.prim(Prim::Convert(ty.dtype.computed_in()), &[value]);
        let is_nan = self.builder.ne(wide, wide);
        self.builder.select(is_nan, Operand::Const(Scalar::float(ty.dtype, 123.0), ty.lanes), value)
    }

    fn output(&mut self, value: Operand) {
        *self.slots += 1;
        let offset = DType::ALL.len() * REGION + SLOT * (*self.slots % OUTPUT_SLOTS);
        let (address, value) = (Address::new(self.builder.param(0), offset as i32), self.defined(value));
        match self.builder.ty(value).lanes {
            lanes @ 2.. if self.random.one_in(4) => {
                let count = self.count(lanes);
                self.builder.emit(Stmt::StorePart(address, value, count));
            }
            _ => self.builder.store(address, value),
        }
    }

    /// An operation on operands of this type, kept within its conditions.
    fn arithmetic(&mut self, ty: Ty) -> Operand {
        use Prim::*;
        let (other, relation) = (self.ty(ty.lanes).dtype, self.relation());
        let prims =
            [Add, Sub, Mul, Div, Rem, Neg, Abs, Sqrt, Round, Fma, Greater, Lesser, And, Or, Xor, Shl, Shr, ShrLogical];
        let prims = prims.into_iter().chain([relation, Select, Convert(other), Convert(other), Bitcast(other)]);
        let prims = prims.chain([Convert(ty.dtype.computed_in())].into_iter().filter(|_| ty.dtype.is_half()));
        let prim = self.random.pick(&prims.filter(|prim| takes(*prim, ty.dtype)).collect::<Vec<_>>());
        let mut args: Vec<Operand> = (0..arity(prim)).map(|_| self.operand(ty)).collect();
        let constant = |value: i64| Operand::Const(Scalar::int(ty.dtype, value), ty.lanes);
        match prim {
            Select => args[0] = self.operand(Ty { dtype: DType::Bool, ..ty }),
            Shl | Shr | ShrLogical => args[1] = self.builder.and(args[1], constant(8 * ty.dtype.size() as i64 - 1)),
            Div | Rem if !ty.dtype.is_float() => {
                let (zero, minus_one) = (self.builder.eq(args[1], constant(0)), self.builder.eq(args[1], constant(-1)));
                let bad = self.builder.or(zero, minus_one);
                args[1] = self.builder.select(bad, constant(7), args[1]);
            }
            Bitcast(_) => args[0] = self.defined(args[0]),
            Convert(to) if ty.dtype.is_float() && !to.is_float() => {
                let size = self.prim(Abs, &args);
                let fits = self.builder.lt(size, constant(1 << (8 * to.size() - 2)));
                args[0] = self.builder.select(fits, args[0], constant(3));
            }
            _ => {}
        }
        self.prim(prim, &args)
    }

    /// Mostly the patterns of transposes and of folds, which have instructions of their own.
    fn picks(&mut self, lanes: u8) -> Vec<u8> {
        let (half, random) = (lanes / 2, &mut *self.random);
        let mut any = |limit: u8| random.below(limit.into()) as u8;
        let low: Vec<u8> = match any(8) {
            0 => return (0..lanes).map(|_| any(2 * lanes)).collect(),
            1 => return [any(4), any(4)].into_iter().flat_map(|part| part * half..(part + 1) * half).collect(),
            2 => return (0..lanes).map(|_| any(lanes)).collect(),
            5 if lanes >= 8 => {
                let quarters = [any(8), any(8), any(8), any(8)];
                return quarters.into_iter().flat_map(|part| part * lanes / 4..(part + 1) * lanes / 4).collect();
            }
            6 | 7 => {
                let first =
                    [[0, lanes, 1, lanes + 1], [2, lanes + 2, 3, lanes + 3], [any(4), any(4), lanes, lanes + 3]];
                let first = first[usize::from(any(3))];
                return (0..lanes).map(|lane| first[usize::from(lane % 4)] + lane / 4 * 4).collect();
            }
            3 => (0..half).map(|lane| any(half) + lane / (half / 2) * lanes).collect(),
            _ => {
                let (start, first) = (any(2) * half / 2, any(2));
                (0..half).map(|lane| start + lane / 2 + (lane + first) % 2 * lanes).collect()
            }
        };
        low.iter().copied().chain(low.iter().map(|pick| pick + half)).collect()
    }

    fn value(&mut self) -> Operand {
        let lanes = self.random.pick(&self.lanes);
        let ty = self.ty(lanes);
        let lane = Ty::scalar(ty.dtype);
        let (ty, expr) = match self.random.below(if lanes > 1 { 20 } else { 1 }) {
            1 | 10 => (ty, Expr::LoadPart(self.input(ty.dtype), self.count(lanes))),
            2 => (ty, Expr::LoadSplat(self.input(ty.dtype))),
            3 => (ty, Expr::Splat(self.operand(lane))),
            4 => (ty, Expr::Pack((0..lanes).map(|_| self.operand(lane)).collect())),
            5 => (lane, Expr::Extract(self.operand(ty), self.random.below(lanes.into()) as u8)),
            6 | 7 => (ty, Expr::Shuffle(self.operand(ty), self.operand(ty), self.picks(lanes))),
            8 => (Ty::BOOL, Expr::Any(self.operand(Ty { dtype: DType::Bool, lanes }))),
            9 if cfg!(target_arch = "x86_64") => {
                let (ty, bytes) =
                    (Ty { dtype: DType::I32, lanes }, Packed::SignedBytes { upper: self.random.one_in(2) });
                let dot = if self.target.capabilities.dot_products { Packed::DotBytes(Signs::Mixed) } else { bytes };
                let op = self.random.pick(&[Packed::DotPairs, Packed::DotHalves, Packed::AddHalves, bytes, dot]);
                (ty, Expr::Packed(op, (0..op.arity()).map(|_| self.operand(ty)).collect()))
            }
            _ => return self.arithmetic(ty),
        };
        self.builder.value(ty, expr)
    }
}
