//! The graph that a Mim program is. Types and terms are nodes alike.
//!
//! An immutable node is built after its operands, and no two are equal. A binder is allocated first and filled in
//! afterwards, so only binders close cycles. Nothing contains anything: a binder's place follows from its free variables.

mod aggregates;
mod convert;
mod equal;
mod free;
mod functions;
mod implicits;
mod matcher;
mod nest;
mod returning;
mod rewrite;
mod rules;
mod spellings;
mod unions;

pub use matcher::Matcher;
pub use nest::NestTree;
pub use rewrite::Rewriter;
pub use spellings::{Alias, Declared, Spellings};

use super::extract::Support;
use super::plugins::Axiom;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::IRModule;
use free::{Cache, Set};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;

/// The longest chain of operands. Every traversal recurses along it.
const MAX_HEIGHT: u32 = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Def(pub u32);

pub type Built<T = Def> = Result<T, Diagnostic>;

/// Each variant names its operands. Their order decides that of a sum's terms, and so hashes: new ones go at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The type of `*`.
    Universe,
    Star,
    Nat,
    /// With the type `*` it is the type that has no values, and else an undefined value.
    Bottom,
    /// `size`, where 0 stands for 2^64.
    Idx,
    Literal(u64),
    /// A position in [`World::axioms`].
    Axiom(u32),
    /// `binder`.
    Var,
    /// `domain, codomain`.
    Pi {
        is_implicit: bool,
    },
    /// `filter, body`. It is always a binder.
    Lambda,
    /// `callee, argument`.
    App,
    Sigma,
    Tuple,
    /// `extent, body`, as is the next.
    Array,
    Pack,
    /// `tuple, index`.
    Extract,
    /// `tuple, index, value`.
    Insert,
    /// An unknown value, which a type check takes to be equal to any other.
    Top,
    /// `value`, under another type.
    Cast,
    Union,
    /// `value, arms...`.
    Match,
    /// `value`: the position of the member that a union holds.
    Tag,
    /// `value`: the type that has only that.
    Singleton,
    /// `lambda`.
    Rule,
    /// `variables`.
    RuleType,
}

/// The names that the source gave to a variable and its parts.
#[derive(Clone, Debug, Default)]
pub struct Names {
    pub name: Option<String>,
    pub parts: Option<Vec<Names>>,
}

/// What a binder and its copies share.
#[derive(Clone, Debug)]
pub struct Label {
    pub name: String,
    pub span: Span,
    pub parameters: Names,
    /// How many binders stood around it in the source. It orders variables, whatever was built first.
    pub level: u32,
}

pub struct Binder {
    pub label: Rc<Label>,
    pub var: Def,
    pub is_finished: bool,
    /// The number of components that a `Sigma` will have.
    arity: usize,
}

struct Node {
    kind: Kind,
    ty: Def,
    operands: Vec<Def>,
    binder: Option<Box<Binder>>,
    /// The variables and binders that it reaches without entering a binder.
    locals: [Set; 2],
    /// Depends on its structure alone.
    fingerprint: u64,
    height: u32,
}

pub struct World {
    nodes: Vec<Node>,
    interned: FxHashMap<(Kind, Def, Vec<Def>), Def>,
    free: RefCell<Cache>,
    /// By variable and argument: the reduced node, or `None` while that is being built.
    reductions: FxHashMap<(Def, Def), Option<Def>>,
    pub axioms: Vec<Axiom>,
    pub annexes: FxHashMap<String, Def>,
    /// How the source last spelled a type.
    pub aliases: FxHashMap<Def, Alias>,
    /// By the place of a function's name.
    pub declarations: FxHashMap<Span, Declared>,
    /// The types that name themselves.
    recursive: FxHashSet<Def>,
    /// The lambdas of the `norm` rules.
    pub norms: Vec<Def>,
    pub warnings: Vec<Diagnostic>,
    /// Where each operation on memory was written.
    pub origins: FxHashMap<Def, Span>,
    /// For a `con` that returns: the same as a `fun`.
    funs: FxHashMap<Def, Def>,
    /// Whether the program has pointers or calls C. Only then has a `%mem.M` any tensors.
    pub has_heap: bool,
    /// Whether functions are values in the code that is being extracted.
    pub has_closures: bool,
    /// Whether nothing that is extracted will run.
    pub is_only_checked: bool,
    /// Whether the derivatives of what is extracted will be taken.
    pub is_differentiated: bool,
    pub support: Option<Support>,
    /// What `support` has compiled for constants to be folded with, by name.
    pub folders: FxHashMap<String, IRModule>,
    /// Where the expression in hand stands.
    pub span: Span,
    /// How many more nodes evaluation may visit.
    pub fuel: u64,
    depth: usize,
}

impl World {
    pub const UNIVERSE: Def = Def(0);
    pub const STAR: Def = Def(1);
    pub const NAT: Def = Def(2);
    pub const BOTTOM: Def = Def(3);
    pub const UNIT_TYPE: Def = Def(4);
    pub const UNIT: Def = Def(5);

    pub fn new(fuel: u64) -> World {
        let mut world = World {
            nodes: Vec::new(),
            interned: FxHashMap::default(),
            free: RefCell::default(),
            reductions: FxHashMap::default(),
            axioms: Vec::new(),
            annexes: FxHashMap::default(),
            aliases: FxHashMap::default(),
            declarations: FxHashMap::default(),
            recursive: FxHashSet::default(),
            norms: Vec::new(),
            warnings: Vec::new(),
            origins: FxHashMap::default(),
            funs: FxHashMap::default(),
            has_heap: false,
            has_closures: false,
            is_only_checked: false,
            is_differentiated: false,
            support: None,
            folders: FxHashMap::default(),
            span: Span::NONE,
            fuel,
            depth: 0,
        };
        let (sorts, star) = ([Kind::Universe, Kind::Star].map(|kind| (kind, World::UNIVERSE)), World::STAR);
        for (kind, ty) in sorts.into_iter().chain([
            (Kind::Nat, star),
            (Kind::Bottom, star),
            (Kind::Sigma, star),
            (Kind::Tuple, World::UNIT_TYPE),
        ]) {
            let fingerprint = FxBuildHasher.hash_one(kind);
            let def = world.push(Node {
                kind,
                ty,
                operands: Vec::new(),
                binder: None,
                locals: Default::default(),
                fingerprint,
                height: 0,
            });
            world.interned.insert((kind, ty, Vec::new()), def);
        }
        world
    }

    fn node(&self, def: Def) -> &Node {
        &self.nodes[def.0 as usize]
    }

    /// Later nodes are not less than this.
    pub fn next_def(&self) -> Def {
        Def(self.nodes.len() as u32)
    }

    pub fn contains(&self, def: Def) -> bool {
        (def.0 as usize) < self.nodes.len()
    }

    pub fn kind(&self, def: Def) -> Kind {
        self.node(def).kind
    }

    pub fn ty(&self, def: Def) -> Def {
        self.node(def).ty
    }

    pub fn operands(&self, def: Def) -> &[Def] {
        &self.node(def).operands
    }

    /// The two operands of a node of this kind.
    pub fn pair(&self, def: Def, kind: Kind) -> Option<[Def; 2]> {
        (self.kind(def) == kind).then(|| self.operands(def).try_into().ok()).flatten()
    }

    pub fn binder(&self, def: Def) -> Option<&Binder> {
        self.node(def).binder.as_deref()
    }

    pub fn literal_value(&self, def: Def) -> Option<u64> {
        if let Kind::Literal(value) = self.kind(def) { Some(value) } else { None }
    }

    /// Orders operands by structure, with literals first.
    pub fn order(&self, def: Def) -> (bool, u64, Def) {
        (self.literal_value(def).is_none(), self.node(def).fingerprint, def)
    }

    pub fn error(&self, code: Code, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, self.span, message)
    }

    fn push(&mut self, node: Node) -> Def {
        self.nodes.push(node);
        Def(self.nodes.len() as u32 - 1)
    }

    /// The one immutable node with these parts. It neither checks nor normalizes.
    pub fn intern(&mut self, kind: Kind, ty: Def, operands: Vec<Def>) -> Built {
        let key = (kind, ty, operands);
        if let Some(&def) = self.interned.get(&key) {
            return Ok(def);
        }
        let parts = || key.2.iter().copied().chain([ty]);
        let height = parts().map(|part| self.node(part).height).max().unwrap_or(0) + 1;
        if height > MAX_HEIGHT {
            return Err(self.error(Code::LIMIT, format!("this expression is more than {MAX_HEIGHT} nodes deep")));
        }
        let fingerprint = match kind {
            // Its position depends on the order in which plugins are loaded.
            Kind::Axiom(position) => FxBuildHasher.hash_one(&self.axioms[position as usize].name),
            _ => FxBuildHasher.hash_one((kind, parts().map(|part| self.node(part).fingerprint).collect::<Vec<_>>())),
        };
        let locals = [0, 1].map(|side| Set::union(parts().map(|part| &self.node(part).locals[side])));
        let def = self.push(Node { kind, ty, operands: key.2.clone(), binder: None, locals, fingerprint, height });
        self.interned.insert(key, def);
        Ok(def)
    }

    pub fn literal(&mut self, ty: Def, value: u64) -> Built {
        self.intern(Kind::Literal(value), ty, Vec::new())
    }

    pub fn nat(&mut self, value: u64) -> Built {
        self.literal(World::NAT, value)
    }

    pub fn idx(&mut self, size: Def) -> Built {
        self.check(size, World::NAT)?;
        self.intern(Kind::Idx, World::STAR, vec![size])
    }

    pub fn index(&mut self, size: u64, value: u64) -> Built {
        let size = self.nat(size)?;
        let ty = self.idx(size)?;
        self.literal(ty, value)
    }

    pub fn boolean(&mut self, value: bool) -> Built {
        self.index(2, value.into())
    }

    /// The size of an `Idx` type.
    pub fn idx_size(&self, ty: Def) -> Option<Def> {
        (self.kind(ty) == Kind::Idx).then(|| self.operands(ty)[0])
    }

    /// Starts a binder whose variable has type `domain`. That of a `Sigma`, which has none, has the `Sigma` itself.
    pub fn open(&mut self, kind: Kind, domain: Option<Def>, arity: usize, label: Rc<Label>) -> Def {
        let (def, var) = (Def(self.nodes.len() as u32), Def(self.nodes.len() as u32 + 1));
        let fingerprint = FxBuildHasher.hash_one((kind, label.level));
        let binder = Some(Box::new(Binder { label, var, is_finished: false, arity }));
        let locals = [Set::default(), Set::of(def)];
        self.push(Node { kind, ty: World::STAR, operands: Vec::new(), binder, locals, fingerprint, height: 0 });
        let (ty, locals) = (domain.unwrap_or(def), [Set::of(var), Set::default()]);
        self.push(Node {
            kind: Kind::Var,
            ty,
            operands: vec![def],
            binder: None,
            locals,
            fingerprint: !fingerprint,
            height: 0,
        });
        def
    }

    /// A binder that is not in the source.
    pub fn open_unwritten(&mut self, kind: Kind, name: &str, domain: Def) -> Def {
        let label = Label { name: name.to_owned(), span: self.span, parameters: Names::default(), level: u32::MAX };
        self.open(kind, Some(domain), 2, Rc::new(label))
    }

    pub fn open_lambda(&mut self, name: &str, domain: Def) -> Def {
        self.open_unwritten(Kind::Lambda, name, domain)
    }

    /// For a function type that was opened before its domain was known.
    pub fn set_domain(&mut self, binder: Def, domain: Def) {
        let var = self.var(binder);
        self.nodes[var.0 as usize].ty = domain;
    }

    /// Finishes a `Sigma` or a `Pi` that its operands lead back to.
    pub fn close_recursive(&mut self, binder: Def, operands: Vec<Def>) -> Built {
        if self.kind(binder) == Kind::Sigma && operands.len() < 2 {
            return Err(self.error(Code::UNSUPPORTED, "a recursive tuple type has two components or more"));
        }
        self.recursive.insert(binder);
        Ok(self.fill(binder, operands))
    }

    pub fn is_recursive(&self, ty: Def) -> bool {
        self.recursive.contains(&ty)
    }

    /// What a binder's variable stands for: the only value of its type, if there is just one.
    pub fn variable(&mut self, binder: Def) -> Built {
        let var = self.var(binder);
        let ty = self.ty(var);
        if self.idx_size(ty).and_then(|size| self.literal_value(size)) == Some(1) {
            return self.literal(ty, 0);
        }
        Ok(self.only_value(ty).unwrap_or(var))
    }

    fn only_value(&self, ty: Def) -> Option<Def> {
        match self.kind(ty) {
            Kind::Singleton => Some(self.operands(ty)[0]),
            _ => (ty == World::UNIT_TYPE).then_some(World::UNIT),
        }
    }

    pub fn var(&self, binder: Def) -> Def {
        self.binder(binder).expect("only a binder has a variable").var
    }

    pub fn label(&self, binder: Def) -> Rc<Label> {
        self.binder(binder).expect("only a binder has a label").label.clone()
    }

    fn change(&mut self, binder: Def, change: impl FnOnce(&mut Node)) {
        change(&mut self.nodes[binder.0 as usize]);
        self.free.get_mut().forget(binder);
    }

    pub fn set_type(&mut self, binder: Def, ty: Def) {
        self.change(binder, |node| node.ty = ty);
    }

    /// Adds the next component to a `Sigma`.
    pub fn add_operand(&mut self, binder: Def, operand: Def) {
        self.change(binder, |node| node.operands.push(operand));
    }

    fn fill(&mut self, binder: Def, operands: Vec<Def>) -> Def {
        self.change(binder, |node| {
            node.operands = operands;
            node.binder.iter_mut().for_each(|binder| binder.is_finished = true);
        });
        binder
    }

    /// The type of a type that is made of these: `*`, unless one of them is larger.
    fn sort(&self, types: &[Def]) -> Built {
        let sort = |sort: Def, &ty: &Def| match self.ty(ty) {
            World::STAR => Ok(sort),
            World::UNIVERSE => Ok(World::UNIVERSE),
            _ => Err(self.error(Code::TYPE_MISMATCH, format!("`{}` is not a type", self.show(ty)))),
        };
        types.iter().try_fold(World::STAR, sort)
    }

    pub fn check_is_type(&self, ty: Def) -> Built {
        self.sort(&[ty]).map(|_| ty)
    }

    /// Every node that the roots reach, each after those that it uses, as far as cycles allow. The rest is garbage.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Def>, follows_types: bool) -> Vec<Def> {
        let (mut seen, mut order) = (FxHashSet::default(), Vec::new());
        let mut stack: Vec<_> = roots.into_iter().map(|root| (root, false)).collect();
        stack.reverse();
        while let Some((def, is_done)) = stack.pop() {
            if is_done {
                order.push(def);
            } else if seen.insert(def) {
                stack.push((def, true));
                stack.extend(follows_types.then(|| (self.ty(def), false)));
                stack.extend(self.operands(def).iter().rev().map(|&operand| (operand, false)));
            }
        }
        order
    }
}
