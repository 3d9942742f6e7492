//! Each op on a whole batch. Every element gets the bits that the op gives it alone.

use super::lanes::{Batch, Lanes, all_past, past, resting_axis};
use crate::ir::{Binary, Extent, Op, Reduction, Type, Value};
use crate::ir::{control_ops, elementwise_ops, statement_ops, whole_ops};

impl Batch<'_> {
    /// Some operand varies, and no extent does. `ty` is that of one result. `None` for an op that takes them in turn.
    pub fn apply(self, op: &Op, args: &[Lanes], ty: &Type) -> Option<Lanes> {
        let (e, x) = (self.e, args[0]);
        let own = args.iter().find_map(|arg| arg.axis)?;
        let rest = |first: usize| args[first..].iter().map(|arg| arg.value);
        let on =
            |axis, op| Lanes::along(axis, e.op(op, &Vec::from_iter([self.at(x, axis)].into_iter().chain(rest(1)))));
        let shifted = |axes: &[usize]| all_past(0, axes);
        // The op with the batch among its extents.
        let shaped = |axis: usize, op: fn(Vec<Extent>) -> Op, shape: &[Extent]| {
            let (mut given, mut shape) = (rest(1), shape.to_vec());
            shape.insert(axis, self.size);
            let dynamic = |position| if position == axis { self.count } else { given.next().expect("it has one") };
            Lanes::along(axis, e.sized(op, &[self.at(x, axis)], &shape, dynamic))
        };
        Some(match op {
            elementwise_ops!() => self.elementwise(op, args),
            Op::StopGradient | Op::Watch | Op::Checkpoint { .. } => on(own, op.clone()),
            Op::Perturb => Lanes::along(own, self.at(x, own)),
            Op::Reduce { kind, axes, keepdims } => {
                on(0, Op::Reduce { kind: *kind, axes: shifted(axes), keepdims: *keepdims })
            }
            Op::Softmax { axis } => on(0, Op::Softmax { axis: axis + 1 }),
            Op::LogSoftmax { axis } => on(0, Op::LogSoftmax { axis: axis + 1 }),
            Op::ArgMax { axis } => on(0, Op::ArgMax { axis: axis + 1 }),
            Op::ArgMin { axis } => on(0, Op::ArgMin { axis: axis + 1 }),
            &Op::CumSum { axis, reverse } => on(0, Op::CumSum { axis: axis + 1, reverse }),
            Op::CumProd { axis } => on(0, Op::CumProd { axis: axis + 1 }),
            &Op::Recurrence { axis, reverse } => {
                Lanes::along(0, e.op(Op::Recurrence { axis: axis + 1, reverse }, &[self.front(x), self.front(args[1])]))
            }
            Op::Sort { axis } => on(0, Op::Sort { axis: axis + 1 }),
            Op::ArgSort { axis } => on(0, Op::ArgSort { axis: axis + 1 }),
            Op::TopK { .. } => on(0, op.clone()),
            Op::Transpose { permutation } => {
                on(0, Op::Transpose { permutation: [vec![0], shifted(permutation)].concat() })
            }
            Op::Broadcast { axes, sizes } => on(0, Op::Broadcast { axes: shifted(axes), sizes: sizes.clone() }),
            Op::Squeeze { axes } => on(0, Op::Squeeze { axes: shifted(axes) }),
            Op::Unsqueeze { axes } => on(0, Op::Unsqueeze { axes: shifted(axes) }),
            Op::Reshape { shape } => shaped(0, |shape| Op::Reshape { shape }, shape),
            Op::CheckShape { shape } => shaped(own, |shape| Op::CheckShape { shape }, shape),
            &Op::Concat { axis } => {
                let batch = if axis == 0 { resting_axis(ty) } else { own };
                let parts = Vec::from_iter(args.iter().map(|&part| self.at(part, batch)));
                Lanes::along(batch, e.op(Op::Concat { axis: past(batch, axis) }, &parts))
            }
            Op::Slice { axes, sizes } => self.slice(x, axes, sizes, &args[1..])?,
            Op::UpdateSlice { axes } => self.update_slice(x, args[1], axes, &args[2..]),
            &Op::Gather { axis } => self.gather(x, args[1], axis),
            &Op::ScatterAdd { axis } => self.scatter_add(x, args[1], args[2], axis),
            &Op::TakeAlongAxis { axis } => self.along_axis(|axis| Op::TakeAlongAxis { axis }, args, axis),
            &Op::AddAlongAxis { axis } => self.along_axis(|axis| Op::AddAlongAxis { axis }, args, axis),
            Op::Matmul => self.matmul(x, args[1]),
            Op::Dot => self.dot(x, args[1]),
            Op::Conv { .. } | Op::ConvTranspose { .. } | Op::Conv2d { .. } | Op::Conv2dGradInput { .. }
                if args[1].axis.is_none() =>
            {
                self.on_images(op, args, 1)
            }
            Op::MaxPool { .. } | Op::AvgPool { .. } | Op::AvgPoolGrad { .. } => self.on_images(op, args, 1),
            Op::MaxPoolGrad { .. } | Op::MaxPoolPick { .. } => self.on_images(op, args, 2),
            Op::Conv2d { .. } | Op::Conv2dGradInput { .. } | Op::Conv2dGradFilter { .. } => return None,
            Op::Conv { .. } | Op::ConvTranspose { .. } | Op::ConvGradFilter { .. } => return None,
            Op::BlockMatmul { .. } if args[1].axis.is_none() => self.on_images(op, args, 1),
            whole_ops!() => return None,
            Op::Rand { .. } | Op::Randn { .. } | Op::NextSeed => return None,
            Op::Const { .. }
            | Op::Arange { .. }
            | Op::Dim { .. }
            | Op::Backward { .. }
            | Op::Tangents { .. }
            | Op::Collect
            | statement_ops!()
            | control_ops!() => unreachable!("`{}` does not get here", op.name()),
        })
    }

    pub fn elementwise(self, op: &Op, args: &[Lanes]) -> Lanes {
        let e = self.e;
        if args.iter().all(|arg| arg.axis.is_none()) {
            return Lanes::shared(e.op(op.clone(), &Vec::from_iter(args.iter().map(|arg| arg.value))));
        }
        let shaped = || args.iter().filter(|&&arg| self.rank(arg) > 0);
        let axis = shaped().find_map(|arg| arg.axis).unwrap_or(0);
        let extents = shaped().next().map(|&like| self.extents(like)).unwrap_or_default();
        let operand = |&arg: &Lanes| match (self.rank(arg), arg.axis) {
            (0, Some(_)) if !extents.is_empty() => {
                let axes = all_past(axis, &Vec::from_iter(0..extents.len()));
                e.sized_by(|sizes| Op::Broadcast { axes, sizes }, &[arg.value], &extents)
            }
            (0, _) => arg.value,
            _ => self.at(arg, axis),
        };
        Lanes::along(axis, e.op(op.clone(), &Vec::from_iter(args.iter().map(operand))))
    }

    fn matmul(self, a: Lanes, b: Lanes) -> Lanes {
        let e = self.e;
        let longer = if self.rank(a) > self.rank(b) { a } else { b };
        let leading = self.extents(longer)[..self.rank(longer) - 2].to_vec();
        let operand = |x: Lanes| match (self.rank(x), x.axis) {
            (2, None) => x.value,
            (2, Some(_)) if !leading.is_empty() => {
                let axes = Vec::from_iter(1..=leading.len());
                e.sized_by(|sizes| Op::Broadcast { axes, sizes }, &[self.front(x)], &leading)
            }
            _ => self.front(x),
        };
        Lanes::along(0, e.op(Op::Matmul, &[operand(a), operand(b)]))
    }

    fn dot(self, a: Lanes, b: Lanes) -> Lanes {
        let e = self.e;
        // A vector as a matrix with this axis added, and the product without it.
        let widened = |x: Lanes, axis: usize| match x.axis {
            None => Lanes::shared(e.op(Op::Unsqueeze { axes: vec![axis] }, &[x.value])),
            Some(_) => Lanes::along(0, e.op(Op::Unsqueeze { axes: vec![axis + 1] }, &[self.front(x)])),
        };
        let narrowed = |product: Lanes, axis: usize| e.op(Op::Squeeze { axes: vec![axis + 1] }, &[product.value]);
        let product = match (self.rank(a), self.rank(b)) {
            (1, 1) => e.reduce(Reduction::Sum, self.front(self.elementwise(&Op::Binary(Binary::Mul), &[a, b])), &[1]),
            (1, _) if b.axis.is_none() => e.op(Op::Matmul, &[self.front(a), b.value]),
            (_, 1) if a.axis.is_none() => {
                e.op(Op::Matmul, &[self.front(b), e.op(Op::Transpose { permutation: vec![1, 0] }, &[a.value])])
            }
            (1, _) => narrowed(self.matmul(widened(a, 0), b), 0),
            (_, 1) => narrowed(self.matmul(a, widened(b, 1)), 1),
            _ => self.matmul(a, b).value,
        };
        Lanes::along(0, product)
    }

    /// The first operands are images, whose own batches this one joins.
    fn on_images(self, op: &Op, args: &[Lanes], images: usize) -> Lanes {
        let e = self.e;
        let joined = |&x: &Lanes| {
            let mut extents = self.extents(x);
            extents[0] = e.product(&[self.count, extents[0]]);
            self.reshape(self.front(x), &extents)
        };
        let operands: Vec<Value> =
            args[..images].iter().map(joined).chain(args[images..].iter().map(|x| x.value)).collect();
        let result = e.op(op.clone(), &operands);
        let extents = [vec![self.count, self.extents(args[0])[0]], e.extents(result, 1..e.rank(result))].concat();
        Lanes::along(0, self.reshape(result, &extents))
    }
}
