//! Cuts long functions into pieces of bounded size, since LLVM's time grows faster than a function does.
//!
//! A piece is a run of statements that has become a function. It takes the address of a frame that all pieces of one
//! function share, and tells its caller how it ended. A loop that is short enough is never cut, wherever it stands.

mod frame;
#[cfg(test)]
mod tests;

use super::{Address, Builder, Expr, FuncRef, Function, Module, Operand, Stmt, Ty, Var, walk};
use crate::ir::{Compare, DType};
use crate::numerics::Prim;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Numbers of statements, with those inside them.
#[derive(Clone, Copy)]
pub struct Limits {
    /// A block outside loops is left as it is up to this size.
    pub once: usize,
    /// So is one in a loop up to this size. In a longer function, the pieces that hold no loop are cold.
    pub repeated: usize,
    /// Other blocks are cut into runs of this size, or of one statement. It is more than two calls of pieces take.
    pub piece: usize,
}

/// Gives the positions of the functions that were added to the module.
pub fn split(module: &mut Module, index: usize, limits: Limits) -> Range<usize> {
    let first = module.functions.len();
    let size = module.functions[index].size();
    if size > limits.once {
        let mut b = Builder { function: std::mem::take(&mut module.functions[index]) };
        let (frame, body) = (b.var(Ty::I64), std::mem::take(&mut b.function.body));
        let mut cutter = Cutter {
            b,
            limits,
            frame,
            first,
            is_long: size > limits.repeated,
            starts: FxHashMap::default(),
            pieces: Vec::new(),
        };
        cutter.b.function.body = cutter.block(body, limits.once).0;
        let mut functions = frame::separate(cutter.b.finish(), cutter.pieces, frame, FuncRef(first as u32));
        module.functions[index] = functions.remove(0);
        module.functions.extend(functions);
    }
    first..module.functions.len()
}

/// How statements can end. A piece returns one of these.
#[derive(Clone, Copy)]
enum Exit {
    GoOn,
    Break,
    Continue,
    /// With the value in the frame.
    Return,
}

impl Exit {
    fn code(self) -> Operand {
        (self as i64).into()
    }
}

/// What there is to know of some statements.
#[derive(Clone, Copy, Default)]
struct Outline {
    size: usize,
    /// Loops that do less than a piece does in all are not counted.
    has_loop: bool,
    /// By [`Exit`].
    exits: [bool; 4],
}

impl Outline {
    fn of(size: usize, exit: Exit) -> Outline {
        let exits = std::array::from_fn(|nth| nth == exit as usize);
        Outline { size, has_loop: false, exits }
    }

    fn can(self, exit: Exit) -> bool {
        self.exits[exit as usize]
    }

    fn or(self, other: Outline) -> Outline {
        Outline {
            size: self.size + other.size,
            has_loop: self.has_loop || other.has_loop,
            exits: std::array::from_fn(|nth| self.exits[nth] || other.exits[nth]),
        }
    }

    fn then(mut self, next: Outline) -> Outline {
        self.exits[Exit::GoOn as usize] = false;
        self.or(next)
    }
}

/// Statements that stay together.
type Run = (Vec<Stmt>, Outline);

fn joined(runs: impl IntoIterator<Item = Run>) -> Run {
    runs.into_iter().fold((Vec::new(), Outline::of(0, Exit::GoOn)), |(mut all, outline), (stmts, next)| {
        all.extend(stmts);
        (all, outline.then(next))
    })
}

/// It still has the variables and the jumps of the function that it comes from.
struct Piece {
    body: Vec<Stmt>,
    cold: bool,
}

struct Cutter {
    b: Builder,
    limits: Limits,
    frame: Var,
    /// The position in the module that the first piece will have.
    first: usize,
    is_long: bool,
    /// What was last copied to each variable.
    starts: FxHashMap<Var, Operand>,
    pieces: Vec<Piece>,
}

impl Cutter {
    /// Leaves at most `limit` statements of it.
    fn block(&mut self, block: Vec<Stmt>, limit: usize) -> Run {
        let mut runs = Vec::new();
        for stmt in block {
            let (stmt, outline) = self.stmt(stmt, limit);
            runs.push((vec![stmt], outline));
            if !outline.can(Exit::GoOn) {
                break;
            }
        }
        while runs.iter().map(|(_, outline)| outline.size).sum::<usize>() > limit {
            let mut rest = std::mem::take(&mut runs).into_iter().peekable();
            while let Some(first) = rest.next() {
                let (mut size, most) = (first.1.size, self.limits.piece);
                let more = std::iter::from_fn(|| {
                    rest.next_if(|(_, next)| size + next.size <= most).inspect(|(_, next)| size += next.size)
                });
                runs.push(self.call_of(joined(std::iter::once(first).chain(more))));
            }
        }
        joined(runs)
    }

    fn stmt(&mut self, stmt: Stmt, limit: usize) -> (Stmt, Outline) {
        let alone = |exit| Outline::of(1, exit);
        match stmt {
            Stmt::If(condition, then, otherwise) => {
                let [(then, first), (otherwise, second)] = [then, otherwise].map(|arm| self.block(arm, limit));
                (Stmt::If(condition, then, otherwise), alone(Exit::GoOn).then(first.or(second)))
            }
            Stmt::Loop(body) => {
                let turns = self.turns(&body);
                let (body, inside) = self.block(body, self.limits.repeated);
                let is_brief = turns.is_some_and(|turns| turns.saturating_mul(inside.size) <= self.limits.piece);
                let exits = [inside.can(Exit::Break), false, false, inside.can(Exit::Return)];
                (
                    Stmt::Loop(body),
                    alone(Exit::GoOn).then(Outline {
                        has_loop: inside.has_loop || !is_brief,
                        exits,
                        size: inside.size,
                    }),
                )
            }
            Stmt::Break => (stmt, alone(Exit::Break)),
            Stmt::Continue => (stmt, alone(Exit::Continue)),
            Stmt::Return(_) => (stmt, alone(Exit::Return)),
            Stmt::Assign(var, Expr::Copy(start)) => {
                self.starts.insert(var, start);
                (stmt, alone(Exit::GoOn))
            }
            _ => (stmt, alone(Exit::GoOn)),
        }
    }

    /// How often a loop over a constant range runs. It decides only what is optimised.
    fn turns(&self, body: &[Stmt]) -> Option<usize> {
        let (Some((_, Prim::Compare(Compare::Lt), &[_, end])), Some((index, Prim::Add, &[_, step]))) =
            (body.first()?.as_prim(), body.last()?.as_prim())
        else {
            return None;
        };
        let length = end.as_int()?.checked_sub(self.starts.get(&index)?.as_int()?)?;
        length.checked_div(step.as_int()?)?.try_into().ok()
    }

    /// Makes a piece of a run. Gives the statements that call it, and then end as it did.
    fn call_of(&mut self, (body, outline): Run) -> Run {
        let (frame, piece) = (self.frame, FuncRef((self.first + self.pieces.len()) as u32));
        self.pieces.push(Piece { body, cold: self.is_long && !outline.has_loop });
        let call = self.b.block(|b| {
            let code = b.call(piece, &[frame.into()], Some(DType::I64)).expect("a piece has a result");
            let mut exits = [Exit::Break, Exit::Continue, Exit::Return].into_iter().filter(|&exit| outline.can(exit));
            let certain = (!outline.can(Exit::GoOn)).then(|| exits.next_back());
            for exit in exits {
                let is_taken = b.eq(code, exit.code());
                b.if_then(is_taken, |b| jump(b, exit, frame));
            }
            match certain {
                Some(Some(exit)) => jump(b, exit, frame),
                Some(None) => b.repeat(|_| {}),
                None => {}
            }
        });
        let size = count(&call);
        (call, Outline { size, has_loop: false, exits: outline.exits })
    }
}

fn jump(b: &mut Builder, exit: Exit, frame: Var) {
    let stmt = match exit {
        Exit::Break => Stmt::Break,
        Exit::Continue => Stmt::Continue,
        _ => Stmt::Return(b.function.result.map(|dtype| b.value(Ty::scalar(dtype), Expr::Load(result_slot(frame))))),
    };
    b.emit(stmt);
}

fn result_slot(frame: Var) -> Address {
    Address::new(frame, 0)
}

fn count(stmts: &[Stmt]) -> usize {
    let mut count = 0;
    walk(stmts, &mut |_| count += 1);
    count
}

impl Function {
    /// Its statements, at any depth.
    pub fn size(&self) -> usize {
        count(&self.body)
    }
}
