//! The ops that have kernels of their own: those on weights in blocks, and attention over a cache in pages.

use super::checks::Shown;
use super::{Lowered, Lowering};
use crate::diagnostics::Code;
use crate::forms::structured::{Integers, Op, Operand};
use crate::ir::{self, BlockFormat, DType, PAGE, PANEL};

impl Lowering<'_> {
    fn whole(&mut self, op: ir::Op, args: &[Operand], dtype: DType, extents: Vec<Operand>) -> Lowered {
        self.check_size(&extents)?;
        Ok(self.out.tensor(Op::Whole { op, extents: extents.clone(), args: args.to_vec() }, dtype, extents).into())
    }

    /// The blocks in each row of `x`, which holds so many rows of weights.
    fn blocks_in(&mut self, x: Operand, rows: usize, format: BlockFormat) -> Lowered {
        let (bytes, each) = (self.out.extents(x)[1], Operand::from((rows * format.bytes()) as i64));
        let rest = self.out.remainder(bytes, each);
        let is_whole = self.out.equal(rest, 0.into());
        let template = format!("a row of {{}} bytes is not whole {} blocks", format.name());
        self.check(is_whole, Code::OUT_OF_BOUNDS, &template, &[Shown::Number(bytes)])?;
        Ok(self.out.quotient(bytes, each))
    }

    /// The rows and the columns of the weights in some panels.
    fn weights_in(&mut self, panels: Operand, format: BlockFormat) -> Lowered<[Operand; 2]> {
        let (count, blocks) = (self.out.extents(panels)[0], self.blocks_in(panels, PANEL, format)?);
        Ok([self.out.times(count, (PANEL as i64).into()), self.out.times(blocks, (format.length() as i64).into())])
    }

    pub(super) fn block_panels(&mut self, blocks: Operand, format: BlockFormat) -> Lowered {
        self.blocks_in(blocks, 1, format)?;
        let (shape, panel) = (self.out.extents(blocks), Operand::from(PANEL as i64));
        let extents = vec![self.out.quotient_up(shape[0], panel), self.out.times(shape[1], panel)];
        self.whole(ir::Op::BlockPanels { format }, &[blocks], DType::U8, extents)
    }

    pub(super) fn block_rows(&mut self, panels: Operand, rows: Operand, format: BlockFormat) -> Lowered {
        let shape = self.weights_in(panels, format)?;
        self.check_indices_of(&shape, rows, 0)?;
        let extents = vec![self.out.extents(rows)[0], shape[1]];
        self.whole(ir::Op::BlockRows { format }, &[panels, rows], DType::F32, extents)
    }

    pub(super) fn block_matmul(&mut self, x: Operand, panels: Operand, format: BlockFormat) -> Lowered {
        let (shape, weights) = (self.out.extents(x), self.weights_in(panels, format)?);
        let template = "activations of shape {} do not fit weights of shape {}";
        self.unify_parts(&shape[1..], &weights[1..], template, [&shape, &weights])?;
        self.whole(ir::Op::BlockMatmul { format }, &[x, panels], DType::F32, vec![shape[0], weights[0]])
    }

    pub(super) fn paged_attention(&mut self, args: &[Operand]) -> Lowered {
        let (shape, cache, layer, position) = (self.out.extents(args[0]), self.out.extents(args[1]), args[2], args[3]);
        let out = &mut self.out;
        let room = out.times(cache[3], (PAGE as i64).into());
        let last = out.minus(room, shape[0]);
        let conditions = [out.within(layer, cache[0]), out.at_most(0.into(), position), out.at_most(position, last)];
        let (holds, shown) = (out.all(&conditions), [shape[0], position, layer].map(Shown::Number));
        self.check(holds, Code::OUT_OF_BOUNDS, "{} positions from {} on in layer {} are not in the cache", &shown)?;
        self.whole(ir::Op::PagedAttention, args, DType::F32, shape)
    }
}
