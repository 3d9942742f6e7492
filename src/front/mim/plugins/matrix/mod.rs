//! `%matrix`.

use super::Call;
use crate::front::mim::graph::{Built, Def, World};

pub fn normalize(_world: &mut World, _call: &Call) -> Built<Option<Def>> {
    Ok(None)
}
