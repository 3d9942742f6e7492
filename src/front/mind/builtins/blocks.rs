//! The intrinsics of language models: weights in blocks, and attention over a cache in pages.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::diagnostics::list;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{BlockFormat, DType, Op, Symbolic};

builtins! {
    "block_panels": ("blocks", "format") => block_panels,
    "block_rows": ("panels", "rows", "format") => block_rows,
    "block_matmul": ("x", "panels", "format") => block_matmul,
    "paged_attention": ("queries", "cache", "layer", "position") => paged_attention,
}

fn format_at<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>, position: usize) -> Lowered<'a, BlockFormat> {
    args.read(e, position, |e, value| match value {
        Val::Text(name) if let Some(format) = BlockFormat::from_name(name) => Ok(format),
        _ => e.expected(&format!("one of the formats {}", list(BlockFormat::ALL.iter().map(|it| it.name()))), value),
    })
}

/// `operands` has the element type that each must have, if there is only one.
fn apply<'a, const N: usize>(
    e: &mut Emitter<'a>,
    args: &Arguments<'a>,
    op: Op,
    operands: [Option<DType>; N],
    result: DType,
) -> Lowered<'a, Tensor> {
    let tensors: [Tensor; N] = args.tensors(e)?;
    for (x, wanted) in tensors.iter().zip(operands) {
        e.allow(x.dtype, e.library_call.unwrap_or(args.name), |dtype| wanted.is_none_or(|wanted| dtype == wanted))?;
    }
    e.built(|e| e.apply(op, &tensors.each_ref(), result.into()))
}

fn block_panels<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let format = format_at(e, args, 1)?;
    apply(e, args, Op::BlockPanels { format }, [Some(DType::U8)], DType::U8)
}

fn block_rows<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let format = format_at(e, args, 2)?;
    apply(e, args, Op::BlockRows { format }, [DType::U8, DType::I64].map(Some), DType::F32)
}

fn block_matmul<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let format = format_at(e, args, 2)?;
    apply(e, args, Op::BlockMatmul { format }, [DType::F32, DType::U8].map(Some), DType::F32)
}

fn paged_attention<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    apply(e, args, Op::PagedAttention, [Some(DType::F32), None, Some(DType::I64), Some(DType::I64)], DType::F32)
}
