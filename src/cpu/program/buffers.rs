//! Counts the references to buffers, as the plan says.
//!
//! Each live tensor holds one reference to its owner, and drops it after its last use. A last use that keeps the
//! buffer takes the reference along instead, which is what lets an update find that it is alone and work in place.

use super::Emitter;
use crate::cpu::launch::allocate;
use crate::cpu::runtime::Service;
use crate::cpu::runtime::abi::{CAPACITY_OFFSET, LENT, REFERENCES_OFFSET, SIZE_OFFSET};
use crate::forms::lir::{Address, Builder, Operand, Ty};
use crate::ir::Value;

impl Emitter<'_> {
    pub(super) fn bind(&mut self, tensor: Value, owner: Operand, data: Operand) {
        self.owners.insert(tensor, owner);
        self.scope.values.insert(tensor, data);
    }

    /// Gives a tensor a buffer with no elements in it yet.
    pub(super) fn allocate(&mut self, b: &mut Builder, tensor: Value) {
        self.alone.insert(tensor);
        let (owner, data) = self.new_buffer(b, tensor);
        self.bind(tensor, owner, data);
    }

    /// The owner and the data: the caller's memory if that is on offer.
    fn new_buffer(&self, b: &mut Builder, tensor: Value) -> (Operand, Operand) {
        let (unit, context, bytes) = (self.scope.unit, self.context, self.scope.bytes(b, tensor, 0));
        let Some(slot) = self.offers.get(&tensor).copied() else {
            let block = allocate(b, unit, context, bytes);
            return (block, block);
        };
        let (room, offered) = (b.load(Ty::I64, slot), b.load(Ty::I64, Address { offset: slot.offset + 8, ..slot }));
        let (owner, data, is_too_small) = (b.copy(0), b.copy(offered), b.lt(room, bytes));
        b.if_then(is_too_small, |b| {
            let block = allocate(b, unit, context, bytes);
            b.set(owner, block);
            b.set(data, block);
        });
        (owner.into(), data.into())
    }

    /// Gives `tensor` the buffer of `old` if that is safe, nothing else refers to it, and the caller offers none.
    pub(super) fn allocate_over(&mut self, b: &mut Builder, tensor: Value, old: Value, is_safe: Operand) {
        let (owner, data) = (b.copy(self.owners[&old]), b.copy(self.scope.get(old)));
        let (is_whole, is_lent) = (b.eq(owner, data), is_lent(b, owner.into()));
        let has_no_offer = self.offers.get(&tensor).map_or(Operand::Const(true.into(), 1), |&slot| {
            let room = b.load(Ty::I64, slot);
            b.eq(room, 0)
        });
        let conditions =
            [is_safe, has_no_offer, b.or(is_whole, is_lent), can_overwrite(b, owner.into(), data.into(), None)];
        let is_free = b.all(conditions);
        b.if_else(
            is_free,
            |b| add_reference(b, owner.into()),
            |b| {
                let (new_owner, new_data) = self.new_buffer(b, tensor);
                b.set(owner, new_owner);
                b.set(data, new_data);
            },
        );
        self.bind(tensor, owner.into(), data.into());
    }

    /// Gives `result` the very buffer of a parameter that is lent, and else has `compute` make it.
    pub(super) fn keep_if_lent(
        &mut self,
        b: &mut Builder,
        [param, result]: [Value; 2],
        compute: impl FnOnce(&mut Self, &mut Builder),
    ) {
        let (owner, data) = (b.copy(self.owners[&param]), b.copy(self.scope.get(param)));
        let [old_bytes, new_bytes] = [param, result].map(|tensor| self.scope.bytes(b, tensor, 0));
        let (is_lent, is_all) = (is_lent(b, owner.into()), b.eq(old_bytes, new_bytes));
        let is_kept = b.and(is_lent, is_all);
        b.if_else(
            is_kept,
            |b| add_reference(b, owner.into()),
            |b| {
                compute(self, b);
                b.set(owner, self.owners[&result]);
                b.set(data, self.scope.get(result));
            },
        );
        self.alone.remove(&result);
        self.bind(result, owner.into(), data.into());
    }

    /// A reference to a tensor's owner: its own if this is its last use, else a new one.
    pub(super) fn take(&mut self, b: &mut Builder, tensor: Value) -> Operand {
        if self.dying.swap_remove(&tensor) { self.owners[&tensor] } else { self.retain(b, tensor) }
    }

    pub(super) fn retain(&mut self, b: &mut Builder, tensor: Value) -> Operand {
        self.alone.remove(&tensor);
        add_reference(b, self.owners[&tensor]);
        self.owners[&tensor]
    }

    pub(super) fn release(&self, b: &mut Builder, owner: Operand) {
        if owner.as_int().is_none() {
            self.scope.unit.call(b, Service::Release, &[self.context, owner]);
        }
    }

    pub(super) fn release_all<'v>(&self, b: &mut Builder, tensors: impl IntoIterator<Item = &'v Value>) {
        tensors.into_iter().for_each(|tensor| self.release(b, self.owners[tensor]));
    }
}

fn add_reference(b: &mut Builder, owner: Operand) {
    let is_counted = b.ne(owner, 0);
    b.if_then(is_counted, |b| {
        let references = Address::new(owner, REFERENCES_OFFSET);
        let count = b.load(Ty::I64, references);
        let more = b.add(count, 1);
        b.store(references, more);
    });
}

fn is_lent(b: &mut Builder, owner: Operand) -> Operand {
    let (size, is_counted) = (b.copy(0), b.ne(owner, 0));
    b.if_then(is_counted, |b| {
        let stored = b.load(Ty::I64, Address::new(owner, SIZE_OFFSET));
        b.set(size, stored);
    });
    b.eq(size, LENT)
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
