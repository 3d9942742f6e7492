//! The function being built. Its element types are variables until the whole program has been seen.

use crate::diagnostics::Diagnostic;
use crate::front::mind::source::def::Def;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::numbers::Literal;
use crate::front::mind::values::value::Val;
use crate::ir::{Builder, Function, Region, Signature, Value};
use crate::passes::SeedUse;
use crate::syntax::ast;
use rustc_hash::{FxHashMap, FxHashSet};

/// The value of an integer with more factors than this is not tracked.
pub const MAX_KNOWN_WEIGHT: usize = 12;
/// What is computed once in a region, however often it is asked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shared<'a> {
    Constant(Def<'a, ast::Const>),
    /// The cotangent of a loss.
    Seed(Value),
}

/// Until its element types are settled, those in its builder mean nothing.
pub struct Body<'a> {
    pub builder: Builder,
    /// By value.
    pub dtypes: Vec<TypeVar>,
    /// For the innermost region, and for those around it.
    pub shared: FxHashMap<Shared<'a>, Val<'a>>,
    enclosing: Vec<FxHashMap<Shared<'a>, Val<'a>>>,
    pub literals: FxHashMap<Value, Literal<'a>>,
    pub seed_uses: FxHashMap<Value, SeedUse>,
    /// The variable that each `watch` is for, unless it is for an argument of `grad` or the like.
    pub watches: FxHashMap<Value, &'a str>,
    /// Values that stand for one of two others: the first if they are `f32`. In the order of definition.
    pub precision_choices: Vec<(Value, [Value; 2])>,
    /// The results of `argmax` and `argmin`.
    pub positions: FxHashSet<Value>,
    /// An error if an entry reaches this function, which could be checked but cannot be compiled.
    pub refusal: Option<Diagnostic>,
    /// Whether the call that it is lowered for is inside a branch or a loop.
    called_conditionally: bool,
}

pub enum Draft<'a> {
    /// Only an entry has a signature.
    Lowered {
        body: Box<Body<'a>>,
        results: Vec<Value>,
        signature: Option<Signature>,
    },
    Imported(Function),
}

impl<'a> Body<'a> {
    pub fn new(name: &str, called_conditionally: bool) -> Body<'a> {
        Body {
            builder: Builder::new(name),
            dtypes: Vec::new(),
            shared: FxHashMap::default(),
            enclosing: Vec::new(),
            literals: FxHashMap::default(),
            seed_uses: FxHashMap::default(),
            watches: FxHashMap::default(),
            precision_choices: Vec::new(),
            positions: FxHashSet::default(),
            refusal: None,
            called_conditionally,
        }
    }

    /// Goes on in another function. Sizes cross calls, so the table of symbols comes along.
    pub fn switch_to(&mut self, mut other: Body<'a>) -> Body<'a> {
        std::mem::swap(&mut self.builder.facts.symbols, &mut other.builder.facts.symbols);
        std::mem::replace(self, other)
    }

    /// A new value that is all that `value` is in another function.
    pub fn take_over(&mut self, from: &Body<'a>, value: Value) -> Value {
        let (own, facts) = (self.builder.fresh(from.builder.ty(value).clone()), &from.builder.facts);
        self.dtypes.push(from.dtypes[value.index()]);
        self.literals.extend(from.literals.get(&value).map(|literal| (own, literal.clone())));
        self.seed_uses.extend(from.seed_uses.get(&value).map(|&meaning| (own, meaning)));
        self.watches.extend(from.watches.get(&value).map(|&name| (own, name)));
        self.builder.facts.shapes.extend(facts.shapes.get(&value).map(|shape| (own, shape.clone())));
        self.builder.facts.proven.extend(facts.proven.contains(&value).then_some(own));
        own
    }

    /// Whether the code being added might never run.
    pub fn is_conditional(&self) -> bool {
        self.called_conditionally || self.depth() > 0
    }

    /// How many regions are open.
    pub fn depth(&self) -> usize {
        self.enclosing.len()
    }

    pub fn open(&mut self, region: Region) {
        self.enclosing.push(std::mem::take(&mut self.shared));
        self.builder.reopen_region(region);
    }

    pub fn close(&mut self) -> Region {
        self.shared = self.enclosing.pop().expect("a region is open");
        let results = std::mem::take(&mut self.builder.region().results);
        self.builder.close_region(results)
    }
}
