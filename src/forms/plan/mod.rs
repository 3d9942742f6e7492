//! A plan: what is computed together, which tensors exist in memory, and when each is given up.
//!
//! `plan` makes one from loop nests, and `cpu` carries it out. It holds nothing that depends on a target.

mod bytes;
mod changes;
mod contraction;
mod lanes;
mod nest;
mod print;
mod restrict;
mod shapes;
mod verify;

pub use bytes::byte_factors;
pub use changes::Change;
pub use contraction::Roles;
pub use nest::{Axes, Nest};
pub use restrict::Part;
pub use shapes::Shapes;
pub use verify::verify;

use crate::diagnostics::Span;
use crate::forms::structured::{Op, Operand};
use crate::ir::{Panelled, Scalar, Signature, Type, Value};
use rustc_hash::FxHashMap;

/// A call names its callee by its position here.
pub struct Module {
    pub functions: Vec<Plan>,
    /// The constants that are stored in another order than the IR has them in.
    pub panelled: Vec<Panelled>,
}

pub struct Plan {
    pub name: String,
    pub signature: Option<Signature>,
    pub result_types: Vec<Type>,
    pub shapes: Shapes,
    /// The constants that kernels take as arguments, with the values that stand for them.
    pub passed: Vec<(Scalar, Value)>,
    pub body: Block,
    /// The tensors that are computed straight into the caller's memory, each with the position of its result.
    pub offered: FxHashMap<Value, usize>,
}

/// Each live tensor holds one reference to its buffer. A block owns the tensors that it defines, and a branch also
/// those that die in it. It gives up each exactly once: as `unread`, or as `dying`.
#[derive(Default)]
pub struct Block {
    pub params: Vec<Value>,
    /// The tensors that it owns from its start, and has no use for.
    pub unread: Vec<Value>,
    pub steps: Vec<Step>,
    pub results: Vec<Operand>,
    /// The tensors whose references go to its results.
    pub dying: Vec<Value>,
}

pub struct Step {
    pub action: Action,
    /// The values that exist after it.
    pub results: Vec<Value>,
    pub blocks: Vec<Block>,
    /// The values from before it that it needs, at any depth, each once.
    pub uses: Vec<Value>,
    /// The tensors whose last use this is. It passes their references on, or drops them.
    pub dying: Vec<Value>,
    /// Those of its results that are dropped at once.
    pub unread: Vec<Value>,
    /// A dying tensor whose buffer its last result takes, if nothing else refers to that.
    pub overwrites: Option<Value>,
    /// Of a plain op.
    pub span: Span,
}

pub enum Action {
    /// An op that loops over no elements.
    Plain(Op),
    /// A view of adjacent elements, which shares their buffer.
    Window(Nest),
    /// Nests that take turns over blocks of rows, which are positions on their first `shared_axes` axes.
    /// A stage whose target is no result of the step only ever holds one block.
    Stages {
        stages: Vec<Nest>,
        shared_axes: usize,
    },
    Product(Box<Product>),
    /// A nest that stores into an existing tensor.
    Update(Nest, Destination),
    /// Its block gives the result, one band at a time. These are the result's leading extents. The block takes a
    /// position on each, and how many positions the band has on the last. It only reads tensors from outside.
    Bands(Vec<Operand>),
}

pub struct Product {
    /// An operand that is no plain load is computed while it is packed.
    pub nest: Nest,
    /// Runs over each finished tile, in place. That of a product of bytes may give any type.
    pub epilogue: Option<Nest>,
    /// Whether its `B` is the same in every run of the program.
    pub is_b_constant: bool,
}

impl Product {
    pub fn values(&self) -> Vec<Value> {
        [&self.nest].into_iter().chain(&self.epilogue).flat_map(Nest::values).collect()
    }
}

#[derive(Clone, Copy)]
pub enum Destination {
    Existing,
    /// It has no elements yet.
    Fresh,
    /// It is fresh and starts with all of this tensor, whose buffer may have room for it.
    Grown(Value),
}

impl Block {
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Step)) {
        for step in &self.steps {
            visit(step);
            step.blocks.iter().for_each(|block| block.walk(visit));
        }
    }

    /// The tensors that must keep their shapes: its results, and those whose extents are asked for.
    pub fn whole_tensors(&self) -> Vec<Value> {
        let mut tensors = Vec::from_iter(self.results.iter().filter_map(|result| result.as_value()));
        self.walk(&mut |step| {
            if let Action::Plain(Op::Dim(tensor, _)) = step.action {
                tensors.push(tensor);
            }
        });
        tensors
    }

    /// The values from outside it that it needs, with repeats.
    pub fn free_values(&self) -> Vec<Value> {
        let own = self.params.iter().chain(self.steps.iter().flat_map(|step| &step.results));
        let own: rustc_hash::FxHashSet<_> = own.copied().collect();
        let uses = self.steps.iter().flat_map(|step| &step.uses).copied();
        uses.chain(self.results.iter().filter_map(|result| result.as_value()))
            .filter(|value| !own.contains(value))
            .collect()
    }
}

impl Action {
    /// What its block `nth`, with these parameters, owns at its start. Tensors that die in a branch belong to whichever
    /// side runs, so that it can update them in place. The test of a `while` only looks at what the loop carries.
    pub fn owned_by<'a>(&self, nth: usize, params: &'a [Value], dying: &'a [Value]) -> &'a [Value] {
        match self {
            Action::Plain(Op::If(_)) => dying,
            Action::Plain(Op::While(_)) if nth == 0 => &[],
            _ => params,
        }
    }

    pub fn nests(&self) -> Vec<&Nest> {
        match self {
            Action::Plain(_) | Action::Bands(_) => Vec::new(),
            Action::Window(nest) | Action::Update(nest, _) => vec![nest],
            Action::Stages { stages, .. } => stages.iter().collect(),
            Action::Product(product) => [&product.nest].into_iter().chain(&product.epilogue).collect(),
        }
    }

    pub fn nests_mut(&mut self) -> Vec<&mut Nest> {
        match self {
            Action::Plain(_) | Action::Bands(_) => Vec::new(),
            Action::Window(nest) | Action::Update(nest, _) => vec![nest],
            Action::Stages { stages, .. } => stages.iter_mut().collect(),
            Action::Product(product) => [&mut product.nest].into_iter().chain(&mut product.epilogue).collect(),
        }
    }
}

impl Step {
    /// Its buffers are yet to be planned.
    pub fn new(action: Action, results: Vec<Value>, blocks: Vec<Block>) -> Step {
        let nests = action.nests();
        let is_own = |value: &Value| nests.iter().any(|nest| nest.target() == *value);
        let mut uses: Vec<_> = nests.iter().flat_map(|nest| nest.values()).filter(|value| !is_own(value)).collect();
        match &action {
            Action::Plain(op) => uses.extend(op.needs()),
            Action::Update(nest, Destination::Existing) => uses.push(nest.target()),
            Action::Bands(extents) => uses.extend(extents.iter().filter_map(|extent| extent.as_value())),
            _ => {}
        }
        uses.extend(blocks.iter().flat_map(Block::free_values));
        uses.sort_unstable();
        uses.dedup();
        let (dying, unread) = (Vec::new(), Vec::new());
        Step { action, results, blocks, uses, dying, unread, overwrites: None, span: Span::NONE }
    }
}
