//! Weights that are quantised in blocks, a cache of keys and values in pages, and the shape rules of the ops on them.

use super::checker::{Checker, Rule};
use super::named_enum;
use crate::diagnostics::Code;
use crate::ir::{DType, Extent, Type};

/// The rows of weights that are interleaved in a panel.
pub const PANEL: usize = 16;
/// The positions in a page of a cache. A head's size is a multiple of it too.
pub const PAGE: usize = 16;

named_enum!(
    /// GGUF's block types. `numerics::blocks` says what their bytes mean.
    BlockFormat {
        Q4_0 = "Q4_0",
        Q4_1 = "Q4_1",
        Q5_0 = "Q5_0",
        Q5_1 = "Q5_1",
        Q8_0 = "Q8_0",
        Q2K = "Q2_K",
        Q3K = "Q3_K",
        Q4K = "Q4_K",
        Q5K = "Q5_K",
        Q6K = "Q6_K",
    }
);

impl BlockFormat {
    fn row(self) -> (u32, usize, usize) {
        match self {
            BlockFormat::Q4_0 => (2, 32, 18),
            BlockFormat::Q4_1 => (3, 32, 20),
            BlockFormat::Q5_0 => (6, 32, 22),
            BlockFormat::Q5_1 => (7, 32, 24),
            BlockFormat::Q8_0 => (8, 32, 34),
            BlockFormat::Q2K => (10, 256, 84),
            BlockFormat::Q3K => (11, 256, 110),
            BlockFormat::Q4K => (12, 256, 144),
            BlockFormat::Q5K => (13, 256, 176),
            BlockFormat::Q6K => (14, 256, 210),
        }
    }

    /// Its number in GGUF, and in saved programs.
    pub fn number(self) -> u32 {
        self.row().0
    }

    pub fn from_number(number: i64) -> Option<BlockFormat> {
        BlockFormat::ALL.iter().copied().find(|format| i64::from(format.number()) == number)
    }

    /// The weights in a block.
    pub fn length(self) -> usize {
        self.row().1
    }

    /// The bytes of a block.
    pub fn bytes(self) -> usize {
        self.row().2
    }
}

fn times(extent: Extent, factor: usize) -> Extent {
    extent?.checked_mul(factor as i64)
}

impl Checker<'_> {
    fn shaped<const RANK: usize>(&self, ty: &Type, dtype: DType, what: &str) -> Rule<[Extent; RANK]> {
        self.require(ty.dtype == dtype, Code::DTYPE_NOT_ALLOWED, format!("{what} must be `{dtype}`"))?;
        ty.shape[..].try_into().or_else(|_| self.fail(Code::RANK_MISMATCH, format!("{what} must have rank {RANK}")))
    }

    /// How many blocks there are in these bytes, if `rows` rows share them.
    fn blocks_in(&self, bytes: Extent, rows: usize, format: BlockFormat) -> Rule<Extent> {
        let (name, each) = (format.name(), format.bytes());
        let is_whole = bytes.is_none_or(|bytes| bytes % (rows * each) as i64 == 0);
        self.require(is_whole, Code::DIMENSION_MISMATCH, format!("a row must be whole {name} blocks of {each} bytes"))?;
        Ok(bytes.map(|bytes| bytes / (rows * each) as i64))
    }

    /// The rows and the columns of the weights in some panels.
    fn weights_in(&self, panels: &Type, format: BlockFormat) -> Rule<[Extent; 2]> {
        let [count, bytes] = self.shaped(panels, DType::U8, "the panels")?;
        Ok([times(count, PANEL), times(self.blocks_in(bytes, PANEL, format)?, format.length())])
    }

    pub fn panels_of(&self, blocks: &Type, format: BlockFormat) -> Rule<Type> {
        let [rows, bytes] = self.shaped(blocks, DType::U8, "the blocks")?;
        self.blocks_in(bytes, 1, format)?;
        Ok(Type::new(DType::U8, [rows.map(|rows| (rows as usize).div_ceil(PANEL) as i64), times(bytes, PANEL)]))
    }

    pub fn block_rows(&self, panels: &Type, rows: &Type, format: BlockFormat) -> Rule<Type> {
        let [count] = self.shaped(rows, DType::I64, "the rows")?;
        Ok(Type::new(DType::F32, [count, self.weights_in(panels, format)?[1]]))
    }

    pub fn block_product(&self, x: &Type, panels: &Type, format: BlockFormat) -> Rule<Type> {
        let ([rows, depth], [outputs, inputs]) =
            (self.shaped(x, DType::F32, "the activations")?, self.weights_in(panels, format)?);
        self.same_extent(depth, inputs, Code::DIMENSION_MISMATCH, "the contracted dimensions differ")?;
        Ok(Type::new(DType::F32, [rows, outputs]))
    }

    pub fn attended(&self, queries: &Type, cache: &Type) -> Rule<Type> {
        let [_, heads, size] = self.shaped(queries, DType::F32, "the queries")?;
        let stored = if cache.dtype == DType::F32 { DType::F32 } else { DType::F16 };
        let [_, shared, sides, _, own_size, page] = self.shaped(cache, stored, "the cache")?;
        let divides = |part: Extent, whole: Extent| part.zip(whole).is_some_and(|(a, b)| a > 0 && b > 0 && b % a == 0);
        let fits = [sides, own_size, page] == [Some(2), size, Some(PAGE as i64)] && divides(page, size);
        let why =
            "the cache must be [layers, heads, 2, pages, size, 16], with static heads and size that fit the queries";
        self.require(fits && divides(shared, heads), Code::DIMENSION_MISMATCH, why).map(|()| queries.clone())
    }
}
