//! Spells weights in blocks as arithmetic on small constants, which products and gathers then do as they read them.

use crate::ir::{Binary, Builder, DType, Op, Scalar, Tensor, Value};
use crate::numerics::blocks::{Factor, Group, Layout, assemble};
use crate::numerics::stored::Blocks;

/// Their exact values, in their shape.
pub fn widened(builder: &mut Builder, blocks: &Blocks) -> Value {
    let (&length, leading) = blocks.shape.split_last().expect("blocks have a row");
    let (layout, rows) = (Layout::of(blocks.format), leading.iter().product());
    let mut spelling = Spelling { builder, blocks, layout: &layout, rows, length };
    let codes = spelling.codes();
    let mut weights = spelling.by_groups(codes, Binary::Mul, |group| &group.scale);
    if layout.has_minima() {
        weights =
            spelling.by_groups(weights, Binary::Add, |group| group.minimum.as_ref().expect("all groups are alike"));
    }
    spelling.reshape(weights, &blocks.shape)
}

struct Spelling<'a> {
    builder: &'a mut Builder,
    blocks: &'a Blocks,
    layout: &'a Layout,
    rows: i64,
    length: i64,
}

impl Spelling<'_> {
    fn op(&mut self, op: Op, args: &[Value]) -> Value {
        self.builder.op(op, args).expect("the shapes fit")
    }

    fn reshape(&mut self, x: Value, shape: &[i64]) -> Value {
        self.op(Op::Reshape { shape: shape.iter().copied().map(Some).collect() }, &[x])
    }

    fn repeat(&mut self, x: Value, axes: &[(usize, i64)]) -> Value {
        let (axes, sizes) = axes.iter().map(|&(axis, size)| (axis, Some(size))).unzip();
        self.op(Op::Broadcast { axes, sizes }, &[x])
    }

    fn floats(&mut self, x: Value) -> Value {
        self.op(Op::Cast { dtype: DType::F32 }, &[x])
    }

    fn with_byte(&mut self, kind: Binary, x: Value, byte: i64) -> Value {
        let byte = self.builder.scalar(Scalar::int(DType::U8, byte));
        self.op(Op::Binary(kind), &[x, byte])
    }

    /// A matrix with an element for every so many weights.
    fn matrix(&mut self, dtype: DType, sharing: usize, data: Vec<u8>) -> Value {
        let tensor = Tensor::from_bytes(dtype, vec![self.rows, self.length / sharing as i64], data.into());
        self.builder.constant(tensor.expect("the blocks fill the shape"))
    }

    /// The codes less their zero. Their bits lie in planes of 8, 4, 2 or 1, in which neighbours share a byte.
    fn codes(&mut self) -> Value {
        let (layout, mut whole, mut up) = (self.layout, None, 0);
        let codes = self.blocks.each(layout).flat_map(|block| {
            layout.groups.iter().flat_map(|group| &group.codes).map(move |pieces| assemble(pieces, &block) as u8)
        });
        let codes = Vec::from_iter(codes);
        for bits in [8, 4, 2, 1].into_iter().filter(|bits| layout.bits() & bits != 0) {
            let (sharing, mask) = (8 / bits, u8::MAX >> (8 - bits));
            let pack = |codes: &[u8]| {
                codes.iter().rfold(0, |byte: u8, code| byte.unbounded_shl(bits as u32) | code >> up & mask)
            };
            let mut plane = self.matrix(DType::U8, sharing, codes.chunks(sharing).map(pack).collect());
            if sharing > 1 {
                let positions = self.op(Op::Arange { shape: vec![Some(sharing as i64)] }, &[]);
                let positions = self.op(Op::Cast { dtype: DType::U8 }, &[positions]);
                let shifts = self.with_byte(Binary::Mul, positions, bits as i64);
                let shifts = self.repeat(shifts, &[(0, self.rows), (1, self.length / sharing as i64)]);
                let bytes = self.repeat(plane, &[(2, sharing as i64)]);
                let lowered = self.op(Op::Binary(Binary::Shr), &[bytes, shifts]);
                let own = self.with_byte(Binary::And, lowered, mask.into());
                plane = self.reshape(own, &[self.rows, self.length]);
            }
            whole = Some(whole.map_or(plane, |lower| {
                let upper = self.with_byte(Binary::Shl, plane, up);
                self.op(Op::Binary(Binary::Or), &[lower, upper])
            }));
            up += bits as i64;
        }
        let size = layout.group_length() as i64;
        let codes = self.reshape(whole.expect("a code has bits"), &[self.rows, self.length / size, size]);
        let (codes, zero) = (self.floats(codes), self.builder.scalar(layout.zero as f32));
        self.op(Op::Binary(Binary::Sub), &[codes, zero])
    }

    /// Combines each group of `weights` with a factor of its own.
    fn by_groups(&mut self, weights: Value, kind: Binary, pick: impl Fn(&Group) -> &Factor) -> Value {
        let (layout, mut shared, mut own) = (self.layout, Vec::new(), Vec::new());
        for block in self.blocks.each(layout) {
            shared.extend(pick(&layout.groups[0]).shared(&block).to_le_bytes());
            own.extend(layout.groups.iter().filter_map(|group| pick(group).own(&block)).map(|own| own as u8));
        }
        let shared = self.matrix(DType::F16, layout.format.length(), shared);
        let mut factors = self.floats(shared);
        if !own.is_empty() {
            let spread = self.repeat(factors, &[(2, layout.groups.len() as i64)]);
            let spread = self.reshape(spread, &[self.rows, self.length / layout.group_length() as i64]);
            let own = self.matrix(DType::I8, layout.group_length(), own);
            let own = self.floats(own);
            factors = self.op(Op::Binary(Binary::Mul), &[spread, own]);
        }
        let factors = self.repeat(factors, &[(2, layout.group_length() as i64)]);
        self.op(Op::Binary(kind), &[weights, factors])
    }
}
