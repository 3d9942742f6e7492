//! Sets of bytes.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Bytes([u128; 2]);

impl Bytes {
    pub const NONE: Bytes = Bytes([0; 2]);
    pub const ALL: Bytes = Bytes([u128::MAX; 2]);

    /// With both ends.
    pub fn between(first: u8, last: u8) -> Bytes {
        let mut bytes = Bytes::NONE;
        (first..=last).for_each(|byte| bytes.0[usize::from(byte / 128)] |= 1 << (byte % 128));
        bytes
    }

    pub fn contains(self, byte: u8) -> bool {
        self.0[usize::from(byte / 128)] >> (byte % 128) & 1 == 1
    }

    pub fn union(self, other: Bytes) -> Bytes {
        Bytes([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }

    pub fn complement(self) -> Bytes {
        Bytes(self.0.map(|half| !half))
    }

    /// The first and the last byte of each run, in ascending order.
    pub fn ranges(self) -> Vec<[u8; 2]> {
        let members: Vec<u8> = (0..=u8::MAX).filter(|&byte| self.contains(byte)).collect();
        members.chunk_by(|a, b| b - a == 1).map(|run| [run[0], run[run.len() - 1]]).collect()
    }
}
