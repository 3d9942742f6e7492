//! [`simplify`], and what else a code generator needs that has no optimiser of its own.

use super::{FuncRef, Function, Module, exits, idioms, inline, offsets, simplify, unroll};
use rustc_hash::FxHashMap;
use std::rc::Rc;

pub struct Optimizer<'a> {
    module: &'a Module,
    /// The functions that have been called so far, if they are short enough to inline.
    short: FxHashMap<FuncRef, Option<Rc<Function>>>,
}

impl Optimizer<'_> {
    pub fn new(module: &Module) -> Optimizer<'_> {
        Optimizer { module, short: FxHashMap::default() }
    }

    pub fn optimized(&mut self, function: FuncRef) -> Function {
        let mut function = self.module.function(function).clone();
        if !function.cold && !function.baseline {
            inline::inline(&mut function, &mut |callee| self.short(callee));
        }
        optimize(function)
    }

    fn short(&mut self, callee: FuncRef) -> Option<Rc<Function>> {
        let judge = || {
            let callee = Some(self.module.function(callee)).filter(|callee| inline::may_be_short(callee))?;
            Some(optimize(callee.clone())).filter(inline::is_short).map(Rc::new)
        };
        self.short.entry(callee).or_insert_with(judge).clone()
    }
}

fn optimize(mut function: Function) -> Function {
    offsets::gather_offsets(&mut function);
    simplify(&mut function);
    if !function.cold && exits::separate_exits(&mut function) {
        simplify(&mut function);
    }
    if !function.cold && (unroll::unroll(&mut function) | idioms::replace_idioms(&mut function)) {
        simplify(&mut function);
    }
    function
}
