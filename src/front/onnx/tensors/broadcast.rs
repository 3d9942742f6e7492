//! ONNX's broadcasting, in which an extent that turns out to be 1 at run time stretches too.

use super::emitter::Emitter;
use super::value::{SMALL, Val, fixed, int, volume};
use crate::diagnostics::Code;
use crate::front::onnx::element::Element;
use crate::front::onnx::errors::{Result, error};
use crate::ir::{Op, Size, show_shape};

const MAX_FILLED: i64 = 1 << 14;

fn mismatch(a: &[Size], b: &[Size]) -> crate::diagnostics::Diagnostic {
    error(Code::BROADCAST, format!("cannot broadcast {} with {}", show_shape(a), show_shape(b)))
}

impl Emitter {
    pub fn joint_shape(&self, a: &[Size], b: &[Size]) -> Result<Vec<Size>> {
        let rank = a.len().max(b.len());
        let at =
            |shape: &[Size], axis: usize| (axis + shape.len()).checked_sub(rank).map_or(int(1), |at| shape[at].clone());
        let join = |axis| match (at(a, axis), at(b, axis)) {
            (Size::Const(1), size) | (size, Size::Const(1)) => Ok(size),
            (first, second) if first == second => Ok(first),
            (Size::Const(_), Size::Const(_)) => Err(mismatch(a, b)),
            (size @ Size::Const(_), _) | (_, size @ Size::Const(_)) => Ok(size),
            (first, second) => {
                let kept = [(&first, &second), (&second, &first)]
                    .into_iter()
                    .filter(|(own, other)| !self.may_stretch(own, other));
                let lightest = kept.map(|(own, _)| own).min_by_key(|own| own.weight()).cloned();
                Ok(lightest.unwrap_or_else(|| self.bounded(self.greater(&first, &second))))
            }
        };
        (0..rank).map(join).collect()
    }

    /// It runs in the layout of its largest operand, so that a transpose that was put off stays so.
    pub fn elementwise(&self, op: Op, operands: &[&Val], element: Element) -> Result<Val> {
        let shape = operands.iter().try_fold(Vec::new(), |shape, x| self.joint_shape(&shape, &x.shape))?;
        let spread = |x: &Val| x.shape.iter().filter(|&size| *size != Size::ONE).count();
        let full = operands.iter().filter(|x| x.rank() == shape.len());
        let leader = full.rev().max_by_key(|x| (!x.is_constant(), spread(x), !x.layout().1.is_sorted()));
        let order = leader.map_or(Vec::new(), |x| x.layout().1);
        let mut stored = shape.clone();
        order.iter().zip(&shape).for_each(|(&axis, size)| stored[axis] = size.clone());
        let largest = operands.iter().filter_map(|x| volume(&x.shape)).max();
        let folds = operands.iter().all(|x| x.is_constant() && !x.would_grow_in(element.carrier()))
            && volume(&shape) <= largest;
        let aligned = |x: &&Val| {
            if x.count() == Size::ONE && !operands.iter().all(|x| x.count() == Size::ONE) {
                return x.reshape(&[]);
            }
            if x.rank() == 0 {
                Ok((*x).clone())
            } else {
                x.with_rank(shape.len())?.unpermute(&order)?.stretch(&stored, folds)
            }
        };
        let args = operands.iter().map(aligned).collect::<Result<Vec<_>>>()?;
        let args = Vec::from_iter(&args);
        crate::ir::infer_sizes(&op, &Vec::from_iter(args.iter().map(|x| (x.dtype(), &x.shape[..]))), &[])?;
        match self.map_sizes(&op, &args, &stored, element)? {
            Some(followed) => followed.permute(&order),
            None => self.apply(op, &args, &[], element)?.permute(&order),
        }
    }
}

impl Val {
    /// With axes of extent 1 in front.
    pub fn with_rank(&self, rank: usize) -> Result<Val> {
        self.unsqueeze(&Vec::from_iter(0..rank.saturating_sub(self.rank())))
    }

    /// A vector that broadcasts along one axis of a tensor of that rank.
    pub fn along(&self, axis: usize, rank: usize) -> Result<Val> {
        self.flatten()?.unsqueeze(&Vec::from_iter((0..rank).filter(|&other| other != axis)))
    }

    pub fn expand(&self, shape: &[Size]) -> Result<Val> {
        if self.rank() > shape.len() {
            return Err(mismatch(&self.shape, shape));
        }
        if self.rank() == 0 {
            self.repeat((0..shape.len()).collect(), shape)
        } else {
            self.with_rank(shape.len())?.stretch(shape, false)
        }
    }

    /// Like [`Val::expand`]. Indices and fills of middling size become constants, so that the masks made of them do too.
    pub fn filled(&self, shape: &[Size]) -> Result<Val> {
        let is_plain = self.dtype().is_integer() || self.count() == Size::ONE;
        if is_plain
            && self.is_constant()
            && self.rank() <= shape.len()
            && volume(shape).is_some_and(|volume| volume <= MAX_FILLED)
        {
            self.with_rank(shape.len())?.stretch(shape, true)
        } else {
            self.expand(shape)
        }
    }

    /// The ranks are equal. With `at_once`, a constant stays one however large it becomes.
    fn stretch(&self, shape: &[Size], at_once: bool) -> Result<Val> {
        let (mut x, mut ones) = (self.clone(), Vec::new());
        for (axis, (own, wanted)) in self.shape.iter().zip(shape).enumerate().filter(|(_, (own, wanted))| own != wanted)
        {
            match (own, wanted) {
                (Size::Const(1), _) => ones.push(axis),
                (Size::Const(_), Size::Const(_)) => return Err(mismatch(&self.shape, shape)),
                _ => x = x.stretch_if_one(axis, wanted)?,
            }
        }
        if ones.is_empty() {
            return Ok(x);
        }
        let x = x.squeeze(&ones)?;
        let sizes = Vec::from_iter(ones.iter().map(|&axis| shape[axis].clone()));
        let op = Op::Broadcast { axes: ones.clone(), sizes: fixed(&sizes) };
        if at_once
            && volume(shape).is_some_and(|volume| volume > SMALL && self.emitter.may_fold(volume))
            && let Some(Ok(tensor)) = x.tensor().map(|tensor| crate::interp::evaluate(&op, &[tensor]))
        {
            return Ok(self.emitter.constant(tensor, self.element));
        }
        x.repeat(ones, &sizes)
    }

    /// A branch, so that no element is copied when the extents are equal after all.
    fn stretch_if_one(&self, axis: usize, wanted: &Size) -> Result<Val> {
        let mut shape = self.shape.clone();
        shape[axis] = wanted.clone();
        let checked = || Ok(vec![self.apply(Op::CheckShape { shape: fixed(&shape) }, &[], &shape)?]);
        if !self.emitter.may_stretch(&self.shape[axis], wanted) {
            self.emitter.note_equal(&self.shape[axis], wanted);
            return self.apply(Op::CheckShape { shape: fixed(&shape) }, &[], &shape);
        }
        let repeated = || Ok(vec![self.squeeze(&[axis])?.repeat(vec![axis], std::slice::from_ref(wanted))?]);
        Ok(self.emitter.branch(&self.emitter.size(&self.shape[axis]).equals(1)?, &repeated, &checked)?.remove(0))
    }

    /// Along new axes, which count in the result.
    pub fn repeat(&self, axes: Vec<usize>, sizes: &[Size]) -> Result<Val> {
        if axes.is_empty() {
            Ok(self.clone())
        } else {
            self.moved(Op::Broadcast { axes, sizes: fixed(sizes) }, &[], sizes)
        }
    }
}
