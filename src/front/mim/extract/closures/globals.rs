//! Three vectors that code with closures reads and sets as if they were global. Each access is first a call of a
//! function that does not exist. Afterwards they are handed through calls, branches and loops like any other value.

use super::super::memory::Heap;
use super::{Body, vector};
use crate::front::mim::graph::Built;
use crate::ir::{FuncId, Function, IRModule, Op, Region, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy)]
pub enum Global {
    Arena,
    Words,
    Blocks,
}

type Globals = [Value; 3];

impl Body<'_, '_> {
    pub(super) fn global(&mut self, global: Global) -> Value {
        self.builder.call(FuncId(u32::MAX - global as u32), Vec::new(), vec![vector()])[0]
    }

    pub(super) fn set_global(&mut self, global: Global, value: Value) {
        self.builder.call(FuncId(u32::MAX - global as u32), vec![value], Vec::new());
    }

    /// An entry starts with this.
    pub(in super::super) fn clear_globals(&mut self) -> Built<()> {
        if self.world().has_closures {
            let empty = self.pack_words(&[])?;
            [Global::Arena, Global::Words, Global::Blocks]
                .into_iter()
                .for_each(|global| self.set_global(global, empty));
        }
        Ok(())
    }

    pub(in super::super) fn global_heap(&mut self) -> Heap {
        [Global::Words, Global::Blocks].map(|global| self.global(global))
    }

    /// Without closures memory is only a value, and this does nothing.
    pub(in super::super) fn set_global_heap(&mut self, heap: Heap) {
        if self.world().has_closures {
            self.set_global(Global::Words, heap[0]);
            self.set_global(Global::Blocks, heap[1]);
        }
    }
}

/// `functions` see the globals. An entry sets them before it reads them.
pub fn thread_globals(module: &mut IRModule, functions: &[FuncId]) {
    let callees = FxHashSet::from_iter(functions.iter().copied());
    for id in functions {
        let Function { body, result_types, types, signature, .. } = &mut module.functions[id.index()];
        let mut threader = Threader { types, callees: &callees, names: FxHashMap::default() };
        if signature.is_some() {
            threader.region(body, [Value(0); 3]);
        } else {
            threader.carried(body);
            result_types.extend([vector(), vector(), vector()]);
        }
        body.rename_uses(&threader.names);
    }
}

struct Threader<'a> {
    types: &'a mut Vec<Type>,
    callees: &'a FxHashSet<FuncId>,
    /// For the result of each read: what it reads.
    names: FxHashMap<Value, Value>,
}

impl Threader<'_> {
    fn fresh(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }

    fn more(&mut self, values: &mut Vec<Value>) -> Globals {
        let globals = [(); 3].map(|()| self.fresh(vector()));
        values.extend(globals);
        globals
    }

    /// A region that takes the globals and gives them back.
    fn carried(&mut self, region: &mut Region) {
        let given = self.more(&mut region.params);
        let last = self.region(region, given);
        region.results.extend(last);
    }

    fn region(&mut self, region: &mut Region, mut globals: Globals) -> Globals {
        region.insts.retain_mut(|inst| {
            match (&inst.op, &mut inst.regions[..]) {
                (&Op::Call { callee }, _) if u32::MAX - callee.0 < 3 => {
                    let global = &mut globals[(u32::MAX - callee.0) as usize];
                    self.names.extend(inst.results.first().map(|&read| (read, *global)));
                    *global = inst.args.first().map_or(*global, |new| *self.names.get(new).unwrap_or(new));
                    return false;
                }
                (Op::Call { callee }, _) if self.callees.contains(callee) => inst.args.extend(globals),
                (Op::If, branches) => branches.iter_mut().for_each(|branch| {
                    let last = self.region(branch, globals);
                    branch.results.extend(last);
                }),
                (Op::For | Op::While, [tests @ .., body]) => {
                    tests.iter_mut().for_each(|test| _ = self.more(&mut test.params));
                    self.carried(body);
                    inst.args.extend(globals);
                }
                _ => return true,
            }
            globals = self.more(&mut inst.results);
            true
        });
        globals
    }
}
