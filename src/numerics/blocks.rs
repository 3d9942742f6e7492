//! What the bytes of a block of weights mean, and the product that quantises its activations.
//!
//! A block is cut into groups. A weight is `scale * (code - zero) + minimum`, where only the code is its own.
//!
//! In a *panel*, 16 rows take turns with each [`Unit`] of their blocks, so that one load gives each lane of a vector
//! four codes of a row of its own. Units are [turned](Turn) on the way, and [`Layout`] describes them after that.

use crate::ir::{BlockFormat, PANEL};
use half::f16;

/// The activations that share a scale.
pub const SPAN: usize = 32;
/// The greatest magnitude of an activation's code.
pub const MOST: i32 = 127;

/// `bits` bits of a byte from `shift` on, which count for `1 << up`.
#[derive(Clone, Copy)]
pub struct Piece {
    pub byte: usize,
    pub shift: usize,
    pub bits: usize,
    pub up: usize,
}

fn piece(byte: usize, shift: usize, bits: usize, up: usize) -> Piece {
    Piece { byte, shift, bits, up }
}

pub fn assemble(pieces: &[Piece], block: &[u8]) -> i32 {
    pieces.iter().map(|piece| (i32::from(block[piece.byte]) >> piece.shift & ((1 << piece.bits) - 1)) << piece.up).sum()
}

/// An `f16` of the block, times a group's own integer less `zero` if that has any pieces.
pub struct Factor {
    pub half: usize,
    pub pieces: Vec<Piece>,
    pub zero: i32,
    pub is_negated: bool,
}

impl Factor {
    /// The `f16`, with the sign that the factor gives it.
    pub fn shared(&self, block: &[u8]) -> f16 {
        let half = f16::from_le_bytes([block[self.half], block[self.half + 1]]);
        if self.is_negated { -half } else { half }
    }

    pub fn own(&self, block: &[u8]) -> Option<i32> {
        (!self.pieces.is_empty()).then(|| assemble(&self.pieces, block) - self.zero)
    }

    fn value(&self, block: &[u8]) -> f32 {
        let shared = self.shared(block).to_f32();
        self.own(block).map_or(shared, |own| shared * own as f32)
    }
}

pub struct Group {
    pub scale: Factor,
    pub minimum: Option<Factor>,
    /// The codes of four neighbours lie alike in the four bytes of one unit.
    pub codes: Vec<Vec<Piece>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Keep,
    /// Signed bytes become unsigned ones that are greater by 128.
    Signs,
    /// Bit `4 j + b` goes to bit `j` of byte `b`.
    Bits,
}

/// Each exchanges the bits of a mask with those so many places above them. Twice over, they make [`Turn::Bits`].
pub const EXCHANGES: [(u32, u32); 4] = [(0x2222_2222, 1), (0x0C0C_0C0C, 2), (0x00F0_00F0, 4), (0x0000_FF00, 8)];

/// An `f16`, or four other bytes.
#[derive(Clone, Copy)]
pub struct Unit {
    pub start: usize,
    pub size: usize,
    pub turn: Turn,
}

impl Unit {
    /// Where a row has it in a panel's block.
    pub fn place(self, row: usize) -> usize {
        self.start * PANEL + row * self.size
    }

    fn turned(self, block: &[u8]) -> [u8; 4] {
        let at = self.start;
        let [c, d] = if self.size == 4 { [block[at + 2], block[at + 3]] } else { [0, 0] };
        let mut word = u32::from_le_bytes([block[at], block[at + 1], c, d]);
        match self.turn {
            Turn::Keep => {}
            Turn::Signs => word ^= 0x8080_8080,
            Turn::Bits => {
                for step in 0..2 * EXCHANGES.len() {
                    let (mask, distance) = EXCHANGES[step % EXCHANGES.len()];
                    let differences = (word ^ word >> distance) & mask;
                    word ^= differences ^ differences << distance;
                }
            }
        }
        word.to_le_bytes()
    }
}

pub struct Layout {
    pub format: BlockFormat,
    pub zero: i32,
    pub groups: Vec<Group>,
    pub units: Vec<Unit>,
}

/// The integers of one group, with its scale and minimum.
pub struct Decoded {
    pub codes: Vec<i32>,
    pub scale: f32,
    pub minimum: Option<f32>,
}

impl Decoded {
    pub fn weights(&self) -> impl Iterator<Item = f32> {
        let scaled = self.codes.iter().map(|&code| self.scale * code as f32);
        scaled.map(|weight| self.minimum.map_or(weight, |minimum| weight + minimum))
    }
}

fn code(format: BlockFormat, at: usize) -> Vec<Piece> {
    let nibble = |start: usize, run: usize| piece(start + at / (2 * run) * run + at % run, at / run % 2 * 4, 4, 0);
    let pair = |start: usize, up| piece(start + at / 128 * 32 + at % 32, at / 32 % 4 * 2, 2, up);
    let bit = |start: usize, run: usize, up| piece(start + at % run, at / run, 1, up);
    match format {
        BlockFormat::Q4_0 => vec![nibble(2, 16)],
        BlockFormat::Q4_1 => vec![nibble(4, 16)],
        BlockFormat::Q5_0 => vec![nibble(6, 16), bit(2, 4, 4)],
        BlockFormat::Q5_1 => vec![nibble(8, 16), bit(4, 4, 4)],
        BlockFormat::Q8_0 => vec![piece(2 + at, 0, 8, 0)],
        BlockFormat::Q2K => vec![pair(16, 0)],
        BlockFormat::Q3K => vec![pair(32, 0), bit(0, 32, 2)],
        BlockFormat::Q4K => vec![nibble(16, 32)],
        BlockFormat::Q5K => vec![nibble(48, 32), bit(16, 32, 4)],
        BlockFormat::Q6K => vec![nibble(0, 64), pair(128, 4)],
    }
}

/// The scale and the minimum of group `nth`.
fn factors(format: BlockFormat, nth: usize) -> (Factor, Option<Factor>) {
    let plain = |half| Factor { half, pieces: Vec::new(), zero: 0, is_negated: false };
    let scale = |half, pieces, zero| Factor { pieces, zero, ..plain(half) };
    let minimum = |half, pieces| Some(Factor { pieces, is_negated: true, ..plain(half) });
    let six_bits = |side: usize| match nth {
        0..4 => vec![piece(4 + 4 * side + nth, 0, 6, 0)],
        _ => vec![piece(8 + nth, 4 * side, 4, 0), piece(4 * side + nth, 6, 2, 4)],
    };
    match format {
        BlockFormat::Q4_0 | BlockFormat::Q5_0 | BlockFormat::Q8_0 => (plain(0), None),
        BlockFormat::Q4_1 | BlockFormat::Q5_1 => (plain(0), Some(plain(2))),
        BlockFormat::Q2K => (scale(80, vec![piece(nth, 0, 4, 0)], 0), minimum(82, vec![piece(nth, 4, 4, 0)])),
        BlockFormat::Q3K => {
            let pieces = vec![piece(96 + nth % 8, nth / 8 * 4, 4, 0), piece(104 + nth % 4, nth / 4 * 2, 2, 4)];
            (scale(108, pieces, 32), None)
        }
        BlockFormat::Q4K | BlockFormat::Q5K => (scale(0, six_bits(0), 0), minimum(2, six_bits(1))),
        BlockFormat::Q6K => (scale(208, vec![piece(192 + nth, 0, 8, 0)], 128), None),
    }
}

impl Layout {
    pub fn of(format: BlockFormat) -> Layout {
        let (length, zero, turn, turned) = match format {
            BlockFormat::Q4_0 => (32, 8, Turn::Keep, 0..0),
            BlockFormat::Q5_0 => (32, 16, Turn::Bits, 2..6),
            BlockFormat::Q5_1 => (32, 0, Turn::Bits, 4..8),
            BlockFormat::Q8_0 => (32, 128, Turn::Signs, 2..34),
            BlockFormat::Q4_1 | BlockFormat::Q4K | BlockFormat::Q5K => (32, 0, Turn::Keep, 0..0),
            BlockFormat::Q2K => (16, 0, Turn::Keep, 0..0),
            BlockFormat::Q3K => (16, 4, Turn::Keep, 0..0),
            BlockFormat::Q6K => (16, 32, Turn::Signs, 192..208),
        };
        let groups = Vec::from_iter((0..format.length() / length).map(|nth| {
            let (scale, minimum) = factors(format, nth);
            Group { scale, minimum, codes: (0..length).map(|at| code(format, nth * length + at)).collect() }
        }));
        let (mut units, mut start) = (Vec::new(), 0);
        while start < format.bytes() {
            let is_half = [&groups[0].scale].into_iter().chain(&groups[0].minimum).any(|factor| factor.half == start);
            let size = if is_half { 2 } else { 4 };
            units.push(Unit { start, size, turn: if turned.contains(&start) { turn } else { Turn::Keep } });
            start += size;
        }
        Layout { format, zero, groups, units }
    }

    /// The weights in a group.
    pub fn group_length(&self) -> usize {
        self.groups[0].codes.len()
    }

    /// The bits of a code.
    pub fn bits(&self) -> usize {
        self.groups[0].codes[0].iter().map(|piece| piece.bits).sum()
    }

    pub fn has_minima(&self) -> bool {
        self.groups[0].minimum.is_some()
    }

    /// Writes a row of blocks, as GGUF has them, into a panel.
    pub fn interleave(&self, blocks: &[u8], panel: &mut [u8], row: usize) {
        let bytes = self.format.bytes();
        for (block, target) in blocks.chunks_exact(bytes).zip(panel.chunks_exact_mut(bytes * PANEL)) {
            for unit in &self.units {
                let (word, at) = (unit.turned(block), unit.place(row));
                (target[at], target[at + 1]) = (word[0], word[1]);
                if unit.size == 4 {
                    (target[at + 2], target[at + 3]) = (word[2], word[3]);
                }
            }
        }
    }

    /// One block as GGUF has it, with its units turned.
    pub fn turned(&self, block: &[u8]) -> Vec<u8> {
        self.units.iter().flat_map(|unit| unit.turned(block).into_iter().take(unit.size)).collect()
    }

    /// The groups of a block whose units are turned.
    pub fn decode(&self, block: Vec<u8>) -> impl Iterator<Item = Decoded> {
        self.groups.iter().map(move |group| Decoded {
            codes: group.codes.iter().map(|pieces| assemble(pieces, &block) - self.zero).collect(),
            scale: group.scale.value(&block),
            minimum: group.minimum.as_ref().map(|minimum| minimum.value(&block)),
        })
    }

    /// The groups of one row of a panel.
    pub fn row(&self, panel: &[u8], row: usize) -> Vec<Decoded> {
        let own =
            |block: &[u8]| self.units.iter().flat_map(|unit| &block[unit.place(row)..][..unit.size]).copied().collect();
        panel.chunks_exact(self.format.bytes() * PANEL).flat_map(|block| self.decode(own(block))).collect()
    }
}

/// A span of activations as integers, and their scale. A scale that is not a normal number has codes of 0.
pub fn quantize(span: &[f32]) -> (Vec<i32>, f32) {
    // As integers, so that a NaN wins.
    let scale = f32::from_bits(span.iter().map(|x| x.abs().to_bits()).max().unwrap_or(0)) / MOST as f32;
    let code = |x: &f32| if scale.is_normal() { (x * (1.0 / scale)).round_ties_even() as i32 } else { 0 };
    (span.iter().map(code).collect(), scale)
}

/// One element of the product, from a row of activations and a row of weights.
pub fn product(spans: &[(Vec<i32>, f32)], groups: &[Decoded]) -> f32 {
    let length = groups.first().map_or(SPAN, |group| group.codes.len());
    let activations = spans.iter().flat_map(|(codes, scale)| codes.chunks(length).map(move |codes| (codes, scale)));
    activations.zip(groups).fold(0.0, |sum, ((codes, scale), group)| {
        let exact: i32 = codes.iter().zip(&group.codes).map(|(x, w)| x * w).sum();
        let sum = (exact as f32).mul_add(group.scale * scale, sum);
        group.minimum.map_or(sum, |minimum| minimum.mul_add(codes.iter().sum::<i32>() as f32 * scale, sum))
    })
}
