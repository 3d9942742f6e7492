//! Who holds a reference to which buffer.
//!
//! Each live tensor holds one reference to its owner, and drops it after its last use. A last use that keeps the
//! buffer takes the reference along instead, which is what lets an update find that it is alone and work in place.

use super::Emitter;
use crate::ir::Value;
use crate::kernels::launch::allocate;
use crate::kernels::nest::Nest;
use crate::kernels::plan::{Action, Plan};
use crate::lir::{Address, Builder, Operand, Ty};
use crate::runtime::Service;
use crate::runtime::abi::{CAPACITY_OFFSET, REFERENCES_OFFSET};
use crate::structured::Op;

/// With fewer elements, a second buffer takes no room in the cache to speak of.
const MIN_OVERWRITTEN: i64 = 1024;

impl Emitter<'_> {
    pub(super) fn bind(&mut self, tensor: Value, owner: Operand, data: Operand) {
        self.owners.insert(tensor, owner);
        self.scope.values.insert(tensor, data);
    }

    /// Finds the tensors that can be computed straight into the caller's buffers.
    pub(super) fn note_offers(&mut self, plan: &Plan, results: Operand) {
        let mut offset = 0;
        for (result, ty) in plan.body.results.iter().zip(&plan.result_types) {
            self.offers.extend(result.as_value().map(|value| (value, Address::new(results, offset))));
            offset += 8 * super::slots::words(ty) as i32;
        }
        for step in plan.body.steps.iter().rev() {
            if let Action::Plain(Op::Reshape(source, _) | Op::Cast(source)) = step.action
                && let Some(slot) = self.offers.remove(&step.results[0])
            {
                self.offers.insert(source, slot);
            }
        }
    }

    /// Gives a tensor a buffer with no elements in it yet.
    pub(super) fn allocate(&mut self, b: &mut Builder, tensor: Value) {
        let (unit, context, bytes) = (self.scope.unit, self.context, self.scope.bytes(b, tensor, 0));
        let Some(slot) = self.offers.remove(&tensor) else {
            let block = allocate(b, unit, context, bytes);
            return self.bind(tensor, block, block);
        };
        let (room, offered) = (b.load(Ty::I64, slot), b.load(Ty::I64, Address { offset: slot.offset + 8, ..slot }));
        let (owner, data, is_too_small) = (b.copy(0), b.copy(offered), b.lt(room, bytes));
        b.if_then(is_too_small, |b| {
            let block = allocate(b, unit, context, bytes);
            b.set(owner, block);
            b.set(data, block);
        });
        self.bind(tensor, owner.into(), data.into());
    }

    /// The tensors that die in this step, and that `map` reads only where it is about to store.
    pub(super) fn overwritable(&self, map: &Nest) -> impl Iterator<Item = Value> + use<> {
        let shapes = self.scope.shapes;
        let count = map.known_count(0);
        let is_worthwhile =
            count.is_none_or(|count| count >= MIN_OVERWRITTEN) && !self.offers.contains_key(&map.target());
        let fits = |&tensor: &Value| {
            is_worthwhile
                && self.dying.contains(&tensor)
                && shapes.dtype(tensor) == map.dtype()
                && shapes.extents(tensor).len() == map.rank
                && map.reads_only_at(tensor, shapes.extents(tensor), map.rank)
        };
        map.reads().into_iter().map(|(_, tensor, _)| tensor).filter(fits).collect::<Vec<_>>().into_iter()
    }

    /// Gives `tensor` the buffer of `old` if that is safe and nothing else refers to it, and else a new one.
    pub(super) fn allocate_over(&mut self, b: &mut Builder, tensor: Value, old: Value, is_safe: Operand) {
        let (owner, data) = (self.owners[&old], self.scope.get(old));
        let (block, is_whole) = (b.copy(owner), b.eq(owner, data));
        let conditions = [is_safe, is_whole, can_overwrite(b, owner, data, None)];
        let is_free = b.all(conditions);
        b.if_else(
            is_free,
            |b| _ = self.retain(b, old),
            |b| {
                let bytes = self.scope.bytes(b, tensor, 0);
                let new = allocate(b, self.scope.unit, self.context, bytes);
                b.set(block, new);
            },
        );
        self.bind(tensor, block.into(), block.into());
    }

    /// A reference to a tensor's owner: its own if this is its last use, else a new one.
    pub(super) fn take(&mut self, b: &mut Builder, tensor: Value) -> Operand {
        match self.dying.iter().position(|&dying| dying == tensor) {
            Some(position) => self.owners[&self.dying.swap_remove(position)],
            None => self.retain(b, tensor),
        }
    }

    pub(super) fn retain(&self, b: &mut Builder, tensor: Value) -> Operand {
        let owner = self.owners[&tensor];
        let is_counted = b.ne(owner, 0);
        b.if_then(is_counted, |b| {
            let references = Address::new(owner, REFERENCES_OFFSET);
            let count = b.load(Ty::I64, references);
            let more = b.add(count, 1);
            b.store(references, more);
        });
        owner
    }

    pub(super) fn release(&self, b: &mut Builder, owner: Operand) {
        if owner.as_int().is_none() {
            self.scope.unit.call(b, Service::Release, &[self.context, owner]);
        }
    }

    pub(super) fn release_dying(&mut self, b: &mut Builder) {
        for tensor in std::mem::take(&mut self.dying) {
            self.release(b, self.owners[&tensor]);
        }
    }
}

/// Whether the one reference to `owner` is ours, and it has room for `bytes` from `data` on.
pub fn can_overwrite(b: &mut Builder, owner: Operand, data: Operand, bytes: Option<Operand>) -> Operand {
    let (answer, is_counted) = (b.copy(Operand::Const(false.into(), 1)), b.ne(owner, 0));
    b.if_then(is_counted, |b| {
        let references = b.load(Ty::I64, Address::new(owner, REFERENCES_OFFSET));
        let mut can = b.eq(references, 1);
        if let Some(bytes) = bytes {
            let capacity = b.load(Ty::I64, Address::new(owner, CAPACITY_OFFSET));
            let (needed_end, end) = (b.add(data, bytes), b.add(owner, capacity));
            let has_room = b.le(needed_end, end);
            can = b.and(can, has_room);
        }
        b.set(answer, can);
    });
    answer.into()
}
