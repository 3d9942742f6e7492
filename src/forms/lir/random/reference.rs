//! Runs low-level functions one lane at a time, by `Prim::evaluate`. Addresses count from the start of `memory`.

use crate::forms::lir::{Address, Callee, Expr, FuncRef, Function, Module, Operand, Stmt, Ty};
use crate::ir::Scalar;

type Lanes = Vec<Scalar>;

enum Jump {
    Break,
    Continue,
    Return(Option<Lanes>),
}

pub fn run(module: &Module, function: FuncRef, mut args: Vec<Lanes>, memory: &mut [u8]) -> Option<Lanes> {
    let function = module.function(function);
    args.resize(function.vars.len(), Vec::new());
    match (Frame { module, function, vars: args, memory }).block(&function.body) {
        Err(Jump::Return(value)) => value,
        _ => None,
    }
}

struct Frame<'a> {
    module: &'a Module,
    function: &'a Function,
    vars: Vec<Lanes>,
    memory: &'a mut [u8],
}

impl Frame<'_> {
    fn get(&self, operand: Operand) -> Lanes {
        match operand {
            Operand::Var(var) => self.vars[var.index()].clone(),
            Operand::Const(value, lanes) => vec![value; lanes.into()],
        }
    }

    fn int(&self, operand: Operand) -> usize {
        self.get(operand)[0].as_i64() as usize
    }

    fn address(&self, Address { base, index, offset }: Address) -> usize {
        let index = index.map_or(0, |(index, scale)| self.int(index.into()) * usize::from(scale));
        (self.int(base) + index).wrapping_add_signed(offset as isize)
    }

    fn load(&self, ty: Ty, address: Address, count: usize) -> Lanes {
        let lanes = self.memory[self.address(address)..].chunks(ty.dtype.size()).take(count);
        let bits = lanes.map(|bytes| bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte)));
        bits.chain(std::iter::repeat(0)).take(ty.lanes.into()).map(|bits| Scalar { dtype: ty.dtype, bits }).collect()
    }

    fn store(&mut self, address: Address, value: Operand, count: usize) {
        let bytes = |lane: Scalar| lane.bits.to_le_bytes().into_iter().take(lane.dtype.size());
        let bytes: Vec<u8> = self.get(value).into_iter().take(count).flat_map(bytes).collect();
        let start = self.address(address);
        self.memory[start..][..bytes.len()].copy_from_slice(&bytes);
    }

    fn expr(&self, ty: Ty, expr: &Expr) -> Lanes {
        let lanes = usize::from(ty.lanes);
        match *expr {
            Expr::Copy(value) => self.get(value),
            Expr::Prim(prim, ref args) => {
                let lane = |lane| prim.evaluate(&args.iter().map(|arg| self.get(*arg)[lane]).collect::<Vec<_>>());
                (0..lanes).map(lane).collect()
            }
            Expr::Packed(op, ref args) => {
                let words = |lane: usize| Vec::from_iter(args.iter().map(|arg| self.get(*arg)[lane].bits as i32));
                (0..lanes).map(|lane| Scalar::int(ty.dtype, op.evaluate(&words(lane)).into())).collect()
            }
            Expr::Load(address) => self.load(ty, address, lanes),
            Expr::LoadPart(address, count) => self.load(ty, address, self.int(count)),
            Expr::LoadSplat(address) => vec![self.load(ty, address, 1)[0]; lanes],
            Expr::Splat(value) => self.get(value).repeat(lanes),
            Expr::Pack(ref values) => values.iter().flat_map(|value| self.get(*value)).collect(),
            Expr::Extract(vector, lane) => vec![self.get(vector)[usize::from(lane)]],
            Expr::Shuffle(a, b, ref picks) => {
                let both = [self.get(a), self.get(b)].concat();
                picks.iter().map(|pick| both[usize::from(*pick)]).collect()
            }
            Expr::Any(mask) => vec![self.get(mask).iter().any(|lane| lane.bits != 0).into()],
            _ => unreachable!("{expr} is not generated"),
        }
    }

    fn block(&mut self, block: &[Stmt]) -> Result<(), Jump> {
        block.iter().try_for_each(|stmt| self.statement(stmt))
    }

    fn statement(&mut self, stmt: &Stmt) -> Result<(), Jump> {
        match *stmt {
            Stmt::Assign(var, ref expr) => self.vars[var.index()] = self.expr(self.function.ty(var.into()), expr),
            Stmt::Store(address, value) => self.store(address, value, usize::MAX),
            Stmt::StorePart(address, value, count) => self.store(address, value, self.int(count)),
            Stmt::Call { callee: Callee::Direct(callee), ref args, result: Some(result) } => {
                let args = args.iter().map(|arg| self.get(*arg)).collect();
                self.vars[result.index()] = run(self.module, callee, args, self.memory).unwrap();
            }
            Stmt::If(condition, ref then, ref otherwise) => {
                self.block(if self.int(condition) != 0 { then } else { otherwise })?;
            }
            Stmt::Loop(ref body) => loop {
                match self.block(body) {
                    Ok(()) | Err(Jump::Continue) => {}
                    Err(Jump::Break) => break,
                    Err(jump) => return Err(jump),
                }
            },
            Stmt::Break => return Err(Jump::Break),
            Stmt::Continue => return Err(Jump::Continue),
            Stmt::Return(value) => return Err(Jump::Return(value.map(|value| self.get(value)))),
            _ => unreachable!("{stmt} is not generated"),
        }
        Ok(())
    }
}
