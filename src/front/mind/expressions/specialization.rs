//! What tells the instances of one function apart, and the table of them.

use crate::diagnostics::Diagnostic;
use crate::front::mind::source::def::{Def, FileIndex};
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::enum_type::EnumType;
use crate::front::mind::values::ty::Ty;
use crate::front::mind::values::value::{Kind, Val};
use crate::ir::{FuncId, Size};
use crate::syntax::ast;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// How deep a function that needs its constants may recur before those that change become run-time values.
const EXACT_RECURSION_LEVELS: usize = 4;
/// An extent or an integer as the callee sees it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SizeKey {
    Const(i64),
    /// Equal sizes get the same position in [`Specialization::sizes`].
    Symbol(usize),
}

impl SizeKey {
    pub fn symbol(self) -> Option<usize> {
        if let SizeKey::Symbol(position) = self { Some(position) } else { None }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Part<'a> {
    Group(Kind<'a>, usize),
    Text(&'a str),
    Type(Rc<Ty<'a>>),
    Tensor {
        dtype: TypeVar,
        shape: Vec<SizeKey>,
        known: Option<Vec<SizeKey>>,
        is_captured: bool,
    },
    /// A size that only captured tensors have, and whether it is never negative. It gets a parameter of its own, since
    /// reading it from one of them would keep a tensor alive that only dead code names.
    CapturedSize(usize, bool),
    None,
    Unknown,
}

/// The types of a call's captures and arguments, free of the caller's symbols.
#[derive(Default)]
pub struct Specialization<'a> {
    pub parts: Vec<Part<'a>>,
    pub sizes: Vec<Size>,
    symbols: FxHashMap<Size, SizeKey>,
    /// Every number in `parts`, if it is a constant.
    pub constants: Vec<Option<i64>>,
    /// The same for the call of this function that is being lowered. A constant that differs from it is not kept,
    /// so that a recursion ends up with one instance.
    enclosing: Option<Constants>,
    pub keeps_values: bool,
    /// A helper of the library is compiled once for all sizes, since it calls itself with many.
    forgets_sizes: bool,
    /// The positions in `sizes` of those that captured tensors have, and of those that the others have.
    pub captured: FxHashSet<usize>,
    pub passed: FxHashSet<usize>,
}

#[derive(Clone)]
pub struct Instance<'a> {
    pub id: FuncId,
    /// For each symbol of the instance that its arguments fix, the position in [`Specialization::sizes`].
    pub symbols: Rc<FxHashMap<usize, usize>>,
    /// While it is being lowered, its declared result.
    pub result: Val<'a>,
    /// Whether it fails on every path.
    pub diverges: bool,
    /// Reported again at each call, in case the first report was taken back.
    pub error: Option<Diagnostic>,
}

type Constants = Rc<[Option<i64>]>;

pub type Key<'a> = (Def<'a, ast::Function>, Vec<Part<'a>>);

#[derive(Default)]
pub struct Instances<'a> {
    pub known: FxHashMap<Key<'a>, Instance<'a>>,
    /// The instances being lowered, with their constants.
    pub active: Vec<(Def<'a, ast::Function>, Constants)>,
    /// The functions that need the values of integer or `bool` arguments, as an axis say.
    pub need_values: FxHashSet<Def<'a, ast::Function>>,
    /// The instances that were called from inside themselves.
    pub recursive: FxHashSet<FuncId>,
    /// The results of those among them whose declared result leaves the type open.
    pub inferred: FxHashMap<Key<'a>, Ty<'a>>,
    /// Where the copies of each imported module's functions start.
    pub imported: FxHashMap<usize, u32>,
    /// How many calls have been taken never to return, because their result is still being inferred.
    pub unfinished_calls: usize,
    /// `None` while the discriminants are worked out.
    pub enums: FxHashMap<Def<'a, ast::Enum>, Option<Rc<EnumType<'a>>>>,
}

impl<'a> Instances<'a> {
    pub fn start(&self, def: Def<'a, ast::Function>) -> Specialization<'a> {
        let keeps_values = self.need_values.contains(&def);
        let active: Vec<_> = self.active.iter().filter(|(active, _)| *active == def).collect();
        let exact_levels = if keeps_values { EXACT_RECURSION_LEVELS } else { 0 };
        let enclosing = active.last().filter(|_| active.len() > exact_levels).map(|(_, constants)| constants.clone());
        let forgets_sizes = matches!(def.file, FileIndex::Library(_));
        Specialization { enclosing, keeps_values, forgets_sizes, ..Specialization::default() }
    }
}

impl<'a> Specialization<'a> {
    pub fn number(&mut self, size: &Size) -> SizeKey {
        let position = self.constants.len();
        let stable = |&value: &i64| {
            self.enclosing.as_ref().and_then(|outer| outer.get(position)).is_none_or(|outer| *outer == Some(value))
        };
        let constant = size.constant().filter(stable).filter(|_| !self.forgets_sizes);
        self.constants.push(constant);
        constant.map_or_else(|| self.symbol(size), SizeKey::Const)
    }

    pub fn symbol(&mut self, size: &Size) -> SizeKey {
        let symbol = self.symbols.get(size).copied().filter(|_| !self.forgets_sizes);
        let Some(symbol) = symbol else {
            let symbol = self.new_symbol(size);
            self.symbols.insert(size.clone(), symbol);
            return symbol;
        };
        symbol
    }

    pub fn new_symbol(&mut self, size: &Size) -> SizeKey {
        self.sizes.push(size.clone());
        SizeKey::Symbol(self.sizes.len() - 1)
    }

    pub fn captured_sizes(&self) -> Vec<usize> {
        let mut positions: Vec<_> = self.captured.difference(&self.passed).copied().collect();
        positions.sort_by_key(|&position| (&self.sizes[position], position));
        positions
    }

    pub fn take_parts(&mut self) -> Vec<Part<'a>> {
        let captured = |position: usize| Part::CapturedSize(position, self.sizes[position].is_nonnegative());
        let captured: Vec<_> = self.captured_sizes().into_iter().map(captured).collect();
        std::mem::take(&mut self.parts).into_iter().chain(captured).collect()
    }
}
