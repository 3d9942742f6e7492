//! Statements and control flow.

use super::assembly::{self, CALL_ON_STACK, SPAWN};
use super::parameters::Parameters;
use super::values::{Flow, FunctionWriter, Home, Label, OpenLoop, call};
use super::variables;
use super::writer::Writer;
use crate::forms::lir::{self, Callee, Operand, Stmt, Ty, Var};
use crate::mlir::ops::{Cursor, Value};
use crate::numerics::Prim;
use melior::ir::{Block, Region, RegionLike};
use rustc_hash::FxHashMap;

pub(super) fn body<'c>(module: &Writer<'c, '_>, function: &lir::Function, params: &Parameters) -> Region<'c> {
    let (region, entry, args) = module.at.region(&module.parameter_types(function, params));
    let first = region.append_block(Block::new(&[]));
    let mut writer = FunctionWriter {
        module,
        function,
        region,
        entry,
        at: Cursor { block: first, ..entry },
        homes: Vec::new(),
        constants: FxHashMap::default(),
        loops: Vec::new(),
    };
    for (&ty, needs_slot) in function.vars.iter().zip(variables::needing_slots(function)) {
        let home = if needs_slot { Home::Slot(writer.allocate(writer.ty(ty), 1, None)) } else { Home::Value(None) };
        writer.homes.push(home);
    }
    params.separate.iter().zip(&args).for_each(|(&param, &arg)| writer.assign(param, arg));
    for (word, param) in (0..).zip(&params.in_block) {
        writer.homes[param.index()] = Home::Word(args[params.separate.len()], word);
    }
    if writer.block(&function.body) == Flow::GoesOn {
        writer.at.op(if function.result.is_some() { "llvm.unreachable" } else { "llvm.return" }, &[]).append();
    }
    entry.op("llvm.br", &[]).successors(&[&first]).append();
    writer.region
}

/// Whether a loop begins by comparing a variable with a constant end.
fn has_known_end(body: &[Stmt]) -> bool {
    matches!(body.first().and_then(Stmt::as_prim), Some((_, Prim::Compare(_), [_, Operand::Const(..)])))
}

impl<'c> FunctionWriter<'c, '_> {
    fn block(&mut self, stmts: &[Stmt]) -> Flow {
        if stmts.iter().all(|stmt| self.stmt(stmt) == Flow::GoesOn) { Flow::GoesOn } else { Flow::Ends }
    }

    fn stmt(&mut self, stmt: &Stmt) -> Flow {
        match stmt {
            Stmt::Assign(var, expr) => {
                let value = self.expr(expr, self.function.ty((*var).into()));
                self.assign(*var, value);
            }
            Stmt::Store(address, value) => self.store(address, *value, None),
            Stmt::StorePart(address, value, count) => self.store(address, *value, Some(*count)),
            // WebAssembly has one float mode, and its engines choose their own order of instructions.
            Stmt::Prefetch(_)
            | Stmt::PrefetchFar(_)
            | Stmt::Barrier(_)
            | Stmt::Pause
            | Stmt::SaveFloatMode(_)
            | Stmt::LoadFloatMode(_)
                if self.module.is_wasm() => {}
            Stmt::Prefetch(address) | Stmt::PrefetchFar(address) => {
                let locality: i32 = if let Stmt::Prefetch(_) = stmt { 3 } else { 2 };
                let pointer = self.pointer(address);
                let op = self.at.op("llvm.intr.prefetch", &[pointer]);
                op.attr("rw", 0i32).attr("hint", locality).attr("cache", 1i32).append();
            }
            Stmt::Barrier(vectors) => {
                let constraints = self.module.snippets().vector_constraint.repeat(vectors.len()) + "~{memory}";
                let vectors = self.read_all(vectors);
                assembly::inline(self.at, "", &constraints, &vectors, None);
            }
            Stmt::SaveFloatMode(at) | Stmt::LoadFloatMode(at) => {
                let ([save, load, constraints], at) = (self.module.snippets().float_mode, self.read(*at));
                let text = if let Stmt::SaveFloatMode(_) = stmt { save } else { load };
                assembly::inline(self.at, text, constraints, &[at], None);
            }
            Stmt::Pause => _ = assembly::inline(self.at, self.module.snippets().pause, "~{memory}", &[], None),
            Stmt::Call { callee, args, result } => self.call(*callee, args, *result),
            Stmt::CallOnStack { function, arg, top } => {
                let args = [self.read(*arg), self.function_address(*function), self.read(*top)];
                self.invoke(Some(CALL_ON_STACK), &args, None, None);
            }
            Stmt::Spawn { flags, function, arg, top, tid, result } => {
                let mut args = self.read_all(&[*flags, *top, *tid]);
                args.extend([self.function_address(*function), self.read(*arg)]);
                self.invoke(Some(SPAWN), &args, Some(Ty::I64), Some(*result));
            }
            Stmt::If(condition, then, otherwise) => return self.branch(*condition, [then, otherwise]),
            Stmt::Loop(body) => return self.repeat(body),
            Stmt::Break => return self.loops.last_mut().expect("inside a loop").exit.jump(self.at),
            Stmt::Continue => return self.jump_back(),
            Stmt::Return(value) => {
                let values = self.read_all(value.as_slice());
                self.at.op("llvm.return", &values).append();
                return Flow::Ends;
            }
        }
        Flow::GoesOn
    }

    fn call(&mut self, callee: Callee, args: &[Operand], result: Option<Var>) {
        let mut args = self.read_all(args);
        match callee {
            Callee::Direct(function) => {
                let function = self.module.module.function(function);
                self.invoke(Some(&function.name), &args, function.result.map(Ty::scalar), result);
            }
            Callee::Indirect(target) => {
                args.insert(0, self.pointer(&lir::Address::new(target, 0)));
                self.invoke(None, &args, result.map(|var| self.function.ty(var.into())), result);
            }
        }
    }

    fn invoke(&mut self, name: Option<&str>, args: &[Value<'c>], returns: Option<Ty>, result: Option<Var>) {
        let values = call(self.at, name, args, returns.map(|ty| self.ty(ty)));
        result.into_iter().zip(values).for_each(|(var, value)| self.assign(var, value));
    }

    fn branch(&mut self, condition: Operand, arms: [&[Stmt]; 2]) -> Flow {
        let condition = self.read(condition);
        let mut join = Label::new();
        let blocks = arms.map(|arm| (!arm.is_empty()).then(|| Block::new(&[])));
        join.is_reached = blocks.iter().any(Option::is_none);
        let targets = blocks.each_ref().map(|block| block.as_ref().unwrap_or(&join.block));
        self.at.op("llvm.cond_br", &[condition]).segments(&[1, 0, 0]).successors(&targets).append();
        for (block, arm) in blocks.into_iter().zip(arms) {
            let Some(block) = block else { continue };
            self.at.block = self.region.append_block(block);
            if self.block(arm) == Flow::GoesOn {
                join.jump(self.at);
            }
        }
        self.resume_at(join)
    }

    fn repeat(&mut self, body: &[Stmt]) -> Flow {
        let head = Cursor { block: self.region.append_block(Block::new(&[])), ..self.at };
        self.at.op("llvm.br", &[]).successors(&[&head.block]).append();
        self.at = head;
        // Unrolling an outer loop can tell the end of an inner one.
        let may_unroll = has_known_end(body) || self.loops.last().is_some_and(|outer| outer.may_unroll);
        self.loops.push(OpenLoop { head, exit: Label::new(), may_unroll });
        if self.block(body) == Flow::GoesOn {
            self.jump_back();
        }
        let closed = self.loops.pop().expect("pushed above");
        self.resume_at(closed.exit)
    }

    /// LLVM takes long to find out for itself that it cannot unroll a loop.
    fn jump_back(&self) -> Flow {
        let OpenLoop { head, may_unroll, .. } = self.loops.last().expect("inside a loop");
        let annotation = (!may_unroll).then_some(self.module.no_unrolling);
        self.at.op("llvm.br", &[]).optional("loop_annotation", annotation).successors(&[&head.block]).append();
        Flow::Ends
    }

    fn resume_at(&mut self, label: Label<'c>) -> Flow {
        if !label.is_reached {
            return Flow::Ends;
        }
        self.at.block = self.region.append_block(label.block);
        Flow::GoesOn
    }
}
