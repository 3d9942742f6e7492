//! Gives each piece variables of its own. One that several pieces name gets a slot in their frame.
//!
//! The slot is always up to date, except inside a loop that calls no piece: there the variable stays in a register.

use super::{Exit, Piece, result_slot};
use crate::forms::lir::{Address, Builder, Expr, FuncRef, Function, Stmt, Ty, Var, walk};
use crate::ir::DType;
use crate::numerics::Prim;
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

const STACK_ALIGNMENT: usize = 16;

/// The function itself, and then its pieces. In all of them `frame` stands for the frame's address.
pub fn separate(mut whole: Function, pieces: Vec<Piece>, frame: Var, first_piece: FuncRef) -> Vec<Function> {
    let body = std::mem::take(&mut whole.body);
    let bodies = std::iter::once(&body).chain(pieces.iter().map(|piece| &piece.body));
    let mut is_shared = shared_variables(&whole, bodies);
    is_shared[frame.index()] = false;
    // The result comes first.
    let mut layout =
        Layout { types: std::mem::take(&mut whole.vars), is_shared, slots: FxHashMap::default(), bytes: 8 };

    let mut functions = Vec::new();
    for (nth, piece) in pieces.into_iter().enumerate() {
        let b = Builder::new(format!("{}.piece.{nth}", whole.name), &[DType::I64], Some(DType::I64));
        let mut mover = Mover::new(b, &mut layout, frame, first_piece, true);
        mover.block(piece.body);
        mover.b.emit(Stmt::Return(Some(Exit::GoOn.code())));
        functions.push(Function { cold: whole.cold || piece.cold, baseline: whole.baseline, ..mover.b.finish() });
    }

    let params = (0..whole.param_count as u32).map(Var);
    whole.vars = params.clone().map(|param| layout.types[param.index()]).chain([Ty::I64]).collect();
    let mut mover = Mover::new(Builder { function: whole }, &mut layout, frame, first_piece, false);
    for param in params {
        mover.own.insert(param, param);
        mover.save(param);
    }
    mover.block(body);
    let (frame, mut root) = (mover.frame, mover.b.finish());
    root.body.insert(0, Stmt::Assign(frame, Expr::Stack(layout.bytes as u32)));
    functions.insert(0, root);
    functions
}

/// By variable: whether several bodies name it. One that only a single body names is never read before that has
/// assigned it, so it needs to last no longer than a call.
fn shared_variables<'a>(whole: &Function, bodies: impl Iterator<Item = &'a Vec<Stmt>>) -> Vec<bool> {
    let mut first_body = Vec::from_iter((0..whole.vars.len()).map(|index| (index < whole.param_count).then_some(0)));
    let mut is_shared = vec![false; whole.vars.len()];
    for (nth, body) in bodies.enumerate() {
        let mut note = |var: Var| is_shared[var.index()] |= *first_body[var.index()].get_or_insert(nth) != nth;
        walk(body, &mut |stmt| {
            stmt.reads(&mut note);
            stmt.assigned().into_iter().for_each(&mut note);
        });
    }
    is_shared
}

struct Layout {
    types: Vec<Ty>,
    is_shared: Vec<bool>,
    slots: FxHashMap<Var, i32>,
    bytes: usize,
}

impl Layout {
    fn reserve(&mut self, bytes: usize) -> i32 {
        let start = self.bytes.next_multiple_of(bytes.next_power_of_two().min(STACK_ALIGNMENT));
        self.bytes = start + bytes;
        i32::try_from(start).expect("a frame is smaller than the function's statements are in memory")
    }

    fn slot(&mut self, var: Var) -> i32 {
        self.slots.get(&var).copied().unwrap_or_else(|| {
            let offset = self.reserve(self.types[var.index()].size());
            self.slots.insert(var, offset);
            offset
        })
    }
}

/// Moves statements into the function that `b` builds.
struct Mover<'a> {
    b: Builder,
    layout: &'a mut Layout,
    frame: Var,
    first_piece: FuncRef,
    is_piece: bool,
    /// What each variable is called here.
    own: FxHashMap<Var, Var>,
    /// The shared variables whose value is at hand.
    loaded: FxHashSet<Var>,
    /// Whether stores to slots wait for the end of the loop in hand.
    defers: bool,
    loop_depth: usize,
}

impl<'a> Mover<'a> {
    /// The last variable of `b` is to hold the frame's address.
    fn new(b: Builder, layout: &'a mut Layout, old_frame: Var, first_piece: FuncRef, is_piece: bool) -> Mover<'a> {
        let frame = Var(b.function.vars.len() as u32 - 1);
        let (own, loaded) = (FxHashMap::from_iter([(old_frame, frame)]), FxHashSet::default());
        Mover { b, layout, frame, first_piece, is_piece, own, loaded, defers: false, loop_depth: 0 }
    }

    fn own(&mut self, var: Var) -> Var {
        *self.own.entry(var).or_insert_with(|| self.b.var(self.layout.types[var.index()]))
    }

    fn read(&mut self, var: Var) -> Var {
        let own = self.own(var);
        if self.layout.is_shared[var.index()] && self.loaded.insert(var) {
            self.b.emit(Stmt::Assign(own, Expr::Load(Address::new(self.frame, self.layout.slot(var)))));
        }
        own
    }

    /// After an assignment.
    fn save(&mut self, var: Var) {
        if self.layout.is_shared[var.index()] && !self.defers {
            self.loaded.insert(var);
            self.b.store(Address::new(self.frame, self.layout.slot(var)), self.own[&var]);
        }
    }

    fn calls_a_piece(&self, stmt: &Stmt) -> bool {
        stmt.function().is_some_and(|function| function >= self.first_piece)
    }

    fn block(&mut self, block: Vec<Stmt>) {
        block.into_iter().for_each(|stmt| self.stmt(stmt));
    }

    /// Afterwards only what was at hand before it, and still is, counts as loaded.
    fn inner_block(&mut self, block: Vec<Stmt>) -> Vec<Stmt> {
        let (outer, before) = (std::mem::take(&mut self.b.function.body), self.loaded.clone());
        self.block(block);
        self.loaded.retain(|var| before.contains(var));
        std::mem::replace(&mut self.b.function.body, outer)
    }

    fn stmt(&mut self, mut stmt: Stmt) {
        stmt.reads_mut(|var| *var = self.read(*var));
        if self.calls_a_piece(&stmt) {
            self.loaded.clear();
        }
        let (assigned, leaves) = (stmt.assigned(), self.is_piece && self.loop_depth == 0);
        let moved = match stmt {
            Stmt::If(condition, then, otherwise) => {
                Stmt::If(condition, self.inner_block(then), self.inner_block(otherwise))
            }
            Stmt::Loop(body) => return self.repeat(body),
            Stmt::Break if leaves => Stmt::Return(Some(Exit::Break.code())),
            Stmt::Continue if leaves => Stmt::Return(Some(Exit::Continue.code())),
            Stmt::Return(value) if self.is_piece => {
                value.into_iter().for_each(|value| self.b.store(result_slot(self.frame), value));
                Stmt::Return(Some(Exit::Return.code()))
            }
            // The bytes may be needed after this piece has returned.
            Stmt::Assign(var, Expr::Stack(bytes)) => {
                let offset = i64::from(self.layout.reserve((bytes as usize).max(STACK_ALIGNMENT)));
                Stmt::Assign(self.own(var), Expr::Prim(Prim::Add, vec![self.frame.into(), offset.into()]))
            }
            mut stmt => {
                if let Stmt::Assign(var, _) | Stmt::Spawn { result: var, .. } | Stmt::Call { result: Some(var), .. } =
                    &mut stmt
                {
                    *var = self.own(*var);
                }
                stmt
            }
        };
        self.b.emit(moved);
        assigned.into_iter().for_each(|var| self.save(var));
    }

    fn repeat(&mut self, body: Vec<Stmt>) {
        // The variables that are loaded in front of the loop, with whether it assigns them.
        let mut held = IndexMap::new();
        let deferred_before = self.defers;
        if !deferred_before {
            self.defers = true;
            walk(&body, &mut |stmt| {
                self.defers &= !self.calls_a_piece(stmt);
                stmt.reads(|var| _ = held.entry(var).or_insert(false));
                held.extend(stmt.assigned().map(|var| (var, true)));
            });
        }
        held.retain(|var, _| self.defers && self.layout.is_shared[var.index()]);
        held.keys().for_each(|&var| _ = self.read(var));
        if !self.defers {
            self.loaded.clear();
        }
        self.loop_depth += 1;
        let body = self.inner_block(body);
        self.loop_depth -= 1;
        self.defers = deferred_before;
        self.b.emit(Stmt::Loop(body));
        held.into_iter().filter(|&(_, is_assigned)| is_assigned).for_each(|(var, _)| self.save(var));
    }
}
