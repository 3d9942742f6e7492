//! Tells a module's large constants apart without hashing them.

use super::{IRModule, Op, Tensor};
use bytes::Bytes;
use rustc_hash::FxHashMap;

/// The distinct contents of a module's large constants, ordered by length and then by bytes.
///
/// Comparing stops at the first byte that differs, so weights are hardly touched.
pub struct LargeConstants {
    contents: Vec<Bytes>,
    ranks: FxHashMap<(usize, usize), usize>,
}

impl LargeConstants {
    /// The size from which a constant is large. The bytes of mic@3 depend on it.
    pub const MIN_BYTES: usize = 256;

    pub fn new(module: &IRModule) -> LargeConstants {
        let mut ranks = FxHashMap::default();
        let mut buffers = Vec::new();
        for function in &module.functions {
            function.body.walk(&mut |inst| {
                if let Op::Const { value } = &inst.op
                    && value.bytes().len() >= Self::MIN_BYTES
                    && ranks.insert(place(value.bytes()), 0).is_none()
                {
                    buffers.push(value.bytes());
                }
            });
        }
        buffers.sort_by_key(|&buffer| (buffer.len(), buffer));
        let mut contents = Vec::new();
        for buffer in buffers {
            if contents.last() != Some(buffer) {
                contents.push(buffer.clone());
            }
            ranks.insert(place(buffer), contents.len() - 1);
        }
        LargeConstants { contents, ranks }
    }

    /// The position of a constant's contents; `None` for a small one.
    pub fn rank(&self, constant: &Tensor) -> Option<usize> {
        self.ranks.get(&place(constant.bytes())).copied()
    }

    pub fn contents(&self) -> &[Bytes] {
        &self.contents
    }
}

fn place(bytes: &Bytes) -> (usize, usize) {
    (bytes.as_ptr().addr(), bytes.len())
}
