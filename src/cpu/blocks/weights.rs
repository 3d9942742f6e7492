//! Reads the codes, scales and minima of a panel's block, with a row of weights in each lane.

use super::{at, load_floats, shifted, to_floats};
use crate::cpu::dots::word_like;
use crate::cpu::unit::offset;
use crate::forms::lir::{Builder, Operand, Ty};
use crate::ir::{DType, PANEL};
use crate::numerics::Prim;
use crate::numerics::blocks::{Factor, Group, Layout, Piece};

pub struct Block<'a> {
    layout: &'a Layout,
    lanes: u8,
    /// Where the first lane's row would have a unit of two bytes, and one of four, that starts the block.
    halves: Operand,
    words: Operand,
}

impl<'a> Block<'a> {
    /// The rows from `row` on, of the panel's block that lies at `start`.
    pub fn new(b: &mut Builder, layout: &'a Layout, start: Operand, row: Operand, lanes: u8) -> Block<'a> {
        Block { layout, lanes, halves: offset(b, start, row, 2), words: offset(b, start, row, 4) }
    }

    /// The integer in these pieces. With `bytes` of `0x01010101`, those of three neighbours come along in their bytes.
    fn assemble(&self, b: &mut Builder, pieces: &[Piece], bytes: u32) -> Operand {
        let mut whole = None;
        for piece in pieces {
            let unit = self.layout.units.iter().rfind(|unit| unit.start <= piece.byte).expect("a unit starts at 0");
            let words = b.load(Ty { dtype: DType::I32, lanes: self.lanes }, at(self.words, unit.start * PANEL));
            let moved = shifted(b, words, piece.up as i32 - (8 * (piece.byte - unit.start) + piece.shift) as i32);
            let mask = (((1 << piece.bits) - 1) << piece.up) * bytes;
            let part = if mask == u32::MAX { moved } else { b.and(moved, word_like(b, moved, mask)) };
            whole = Some(whole.map_or(part, |whole| b.or(whole, part)));
        }
        whole.expect("there is a piece")
    }

    /// Codes `4 * nth` to `4 * nth + 3` of the group, in the bytes of each lane.
    pub fn codes(&self, b: &mut Builder, group: &Group, nth: usize) -> Operand {
        self.assemble(b, &group.codes[4 * nth], 0x0101_0101)
    }

    pub fn factor(&self, b: &mut Builder, factor: &Factor) -> Operand {
        let half = load_floats(b, DType::F16, self.lanes, at(self.halves, factor.half * PANEL));
        let signed = if factor.is_negated { b.prim(Prim::Neg, &[half]) } else { half };
        if factor.pieces.is_empty() {
            return signed;
        }
        let own = self.assemble(b, &factor.pieces, 1);
        let own = b.sub(own, word_like(b, own, factor.zero as u32));
        let own = to_floats(b, own);
        b.mul(signed, own)
    }
}
