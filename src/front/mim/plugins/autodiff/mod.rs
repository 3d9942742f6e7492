//! `%autodiff`.

use super::{Call, tensor};
use crate::front::mim::graph::{Built, Def, World};

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    tensor::check_differentiable(world, call).map(|()| None)
}
