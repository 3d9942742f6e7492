use super::probe::{Probe, words};
use crate::cpu::runtime::Form;
use crate::cpu::runtime::abi::{CAPACITY_OFFSET, REFERENCES_OFFSET};
use std::collections::BTreeMap;

const EXTRA: &str = "
    fn peek(address: i64) -> i64 { address[0] }
    fn poke(address: i64, word: i64) { address[0] = word; }
    fn mapped(context: Context) -> i64 { context.mapped }
";

struct Heap {
    probe: Probe,
    context: i64,
}

impl Heap {
    fn new() -> Heap {
        let names = ["rt_allocate", "rt_release", "rt_persist", "memory_limit", "finalize", "peek", "poke", "mapped"];
        let probe = Probe::new(Form::Hosted, EXTRA, &names);
        Heap { context: probe.call("open_context", &[]), probe }
    }

    fn allocate(&self, bytes: i64) -> i64 {
        self.probe.call("rt_allocate", &[self.context, bytes])
    }

    fn release(&self, block: i64) {
        self.probe.call("rt_release", &[self.context, block]);
    }

    fn peek(&self, address: i64) -> i64 {
        self.probe.call("peek", &[address])
    }

    fn next_call(&self) {
        self.probe.call("close_context", &[self.context]);
        assert_eq!(self.probe.call("open_context", &[]), self.context);
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        self.probe.call("close_context", &[self.context]);
    }
}

#[test]
fn blocks_are_aligned_and_apart() {
    let (heap, mut next) = (Heap::new(), words(1));
    let (mut ends, mut blocks) = (BTreeMap::new(), Vec::new());
    for step in 0..60_000 {
        if blocks.is_empty() || next() % 100 < if step % 4000 < 2000 { 60 } else { 40 } {
            let bytes = (next() % (2 << (next() % 23))) as i64;
            let block = heap.allocate(bytes);
            let end = block + heap.peek(block + i64::from(CAPACITY_OFFSET));
            assert!(block != 0 && block % 64 == 0 && (block + bytes..block + bytes + 64).contains(&end));
            assert!(ends.range(..end).next_back().is_none_or(|(_, &below)| below <= block - 32));
            heap.probe.call("poke", &[block, block]);
            heap.probe.call("poke", &[end - 8, -1]);
            ends.insert(block, end);
            blocks.push(block);
        } else {
            let block = blocks.swap_remove(next() as usize % blocks.len());
            assert_eq!((heap.peek(block), heap.peek(ends.remove(&block).unwrap() - 8)), (block, -1));
            heap.release(block);
        }
    }
}

#[test]
fn a_block_lives_until_its_last_reference() {
    let heap = Heap::new();
    let block = heap.allocate(100);
    heap.probe.call("poke", &[block + i64::from(REFERENCES_OFFSET), 2]);
    heap.release(block);
    heap.release(0);
    assert_ne!(heap.allocate(100), block);
    heap.release(block);
    assert_eq!(heap.allocate(100), block);
    assert_eq!(heap.peek(block + i64::from(REFERENCES_OFFSET)), 1);
}

#[test]
fn a_growing_tensor_reuses_its_holes() {
    let heap = Heap::new();
    let first = heap.allocate(300_000);
    let mut block = first;
    for bytes in (300_000..10_000_000).step_by(1000) {
        let larger = heap.allocate(bytes);
        heap.release(std::mem::replace(&mut block, larger));
        assert!((first..first + 3 * bytes).contains(&block));
    }
}

#[test]
fn small_blocks_merge_into_large_ones() {
    let heap = Heap::new();
    let blocks: Vec<i64> = (0..100_000).map(|_| heap.allocate(200)).collect();
    blocks.iter().for_each(|&block| heap.release(block));
    assert!(blocks.contains(&heap.allocate(20_000_000)));
}

#[test]
fn later_calls_map_nothing_and_get_the_same_blocks() {
    let heap = Heap::new();
    let call = || {
        let blocks = [10, 5000, 1 << 20, 40 << 20, 50 << 20].map(|bytes| heap.allocate(bytes));
        heap.next_call();
        (blocks, heap.probe.call("mapped", &[heap.context]))
    };
    let calls = [call(), call(), call()];
    assert_eq!((calls[0].1, calls[1]), (calls[2].1, calls[2]));
}

#[test]
fn more_than_the_machine_has_is_refused() {
    let heap = Heap::new();
    let limit = heap.probe.call("memory_limit", &[]);
    for bytes in [-1, i64::MIN, i64::MAX, i64::MAX - 40, 1 << 47, limit] {
        assert_eq!(heap.allocate(bytes), 0);
        assert!(heap.probe.text(heap.context).starts_with("out of memory"));
        assert_eq!(heap.probe.call("rt_persist", &[heap.context, 0, bytes.saturating_mul(2)]), 0);
        heap.next_call();
    }
    let granted = (0..8).take_while(|_| heap.allocate(limit / 4) != 0).count();
    assert!(granted < 4);
    heap.next_call();
    assert_eq!(heap.probe.call("mapped", &[heap.context]), 0);
}

#[test]
fn the_finalizer_forgets_persistent_memory_unless_a_call_is_in_progress() {
    let (mut heap, mut cell) = (Heap::new(), 0i64);
    let cell = &raw mut cell as i64;
    let memory = heap.probe.call("rt_persist", &[heap.context, cell, 3 << 20]);
    heap.probe.call("poke", &[cell, memory]);
    heap.probe.call("finalize", &[]);
    assert_eq!((memory % 64, heap.peek(cell), heap.peek(memory + (3 << 20) - 8)), (0, memory, 0));
    heap.probe.call("close_context", &[heap.context]);
    heap.probe.call("finalize", &[]);
    assert_eq!(heap.peek(cell), 0);
    heap.context = heap.probe.call("open_context", &[]);
    assert_ne!(heap.allocate(1), 0);
}

#[test]
fn an_unusually_large_call_gives_its_memory_back() {
    let heap = Heap::new();
    let keeps_much_after = |bytes: i64| {
        heap.allocate(bytes);
        heap.next_call();
        heap.probe.call("mapped", &[heap.context]) >= 100 << 20
    };
    let (small, large) = (1 << 20, 100 << 20);
    assert_eq!([small, large, large, small, large].map(keeps_much_after), [false, false, true, true, true]);
    assert_eq!([small; 7].map(keeps_much_after), [true, true, true, true, true, false, false]);
}
