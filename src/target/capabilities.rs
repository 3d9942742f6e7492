//! All that kernels may know of a processor. None of it changes a result.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Capabilities {
    /// 16, 32 or 64.
    pub vector_bytes: usize,
    pub vector_registers: usize,
    pub l1_bytes: usize,
    pub l2_bytes: usize,
    /// Whether kernels are split among threads.
    pub threads: bool,
    /// Whether `Prim::Fma` is one instruction. If not, the code generator owes it the same bits by other means.
    pub fused_multiply_add: bool,
    /// Whether a store of some lanes is as quick as one of all.
    pub masks: bool,
    /// Whether one instruction adds four products of bytes to each 32-bit lane, exactly.
    pub dot_products: bool,
    /// Whether its products of bytes take an unsigned and a signed one. If not, they take two of one sign.
    pub mixed_signs: bool,
}

impl fmt::Display for Capabilities {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} vectors of {} bytes, ", self.vector_registers, self.vector_bytes)?;
        write!(f, "caches of {} and {} KiB", self.l1_bytes >> 10, self.l2_bytes >> 10)?;
        let features = [
            (self.threads, "threads"),
            (self.fused_multiply_add, "fused multiply-add"),
            (self.masks, "masks"),
            (self.dot_products, "dot products"),
        ];
        features.iter().filter(|(has, _)| *has).try_for_each(|(_, name)| write!(f, ", {name}"))
    }
}
