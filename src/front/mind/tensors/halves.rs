//! Runs a function of the library in `f32` for arguments that are 16-bit floats.

use super::arrangement::Arg;
use super::emitter::Emitter;
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{DType, Size};

impl<'a> Emitter<'a> {
    /// Gives their type, if there are any. Beside a tensor of other floats they stay as they are, for the call to refuse.
    pub fn widen_halves(&mut self, args: &mut [Arg<'a>]) -> Option<DType> {
        let tensors = Vec::from_iter(args.iter().flat_map(|arg| arg.value.leaves()));
        let half = tensors.iter().find_map(|x| self.dtypes.settled(x.dtype).filter(|dtype| dtype.is_half()))?;
        // `[]` may be a list of axes.
        for x in tensors.iter().filter(|x| x.rank() > 0 && x.shape != [Size::ZERO]) {
            if self.dtypes.resolve(x.dtype).is_float() && !self.dtypes.unify(x.dtype, half.into()) {
                return None;
            }
        }
        args.iter_mut().for_each(|arg| arg.value = self.recast(&arg.value, half, DType::F32));
        Some(half)
    }

    /// With each tensor of one element type as one of another.
    pub fn recast(&mut self, value: &Val<'a>, from: DType, to: DType) -> Val<'a> {
        value.map(&mut |x: &Tensor| {
            if self.dtypes.settled(x.dtype) == Some(from) { self.cast(x, to.into()) } else { x.clone() }
        })
    }
}
