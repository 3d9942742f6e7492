//! From a plan to low-level code: tiling, packing, vectorisation and threads.
//!
//! `program` emits each function with its buffers, and `nests`, `lines` and `product` emit the loops. They know a processor only
//! by its [`Capabilities`](crate::target::Capabilities). No choice made here changes a result: all of them follow [`crate::numerics::order`].

mod blocks;
mod capture;
mod dots;
mod launch;
mod lines;
mod maths;
mod nests;
mod product;
mod program;
pub mod runtime;
mod unit;
mod vectors;
mod versions;

use crate::cpu::runtime::Program;
use crate::forms::lir::Limits;
use crate::forms::plan;
use crate::forms::structured::Places;
use crate::target::{Target, Versions};

/// With `limits`, the functions are simplified, and the long ones cut into pieces.
pub fn generate(module: &plan::Module, targets: &Versions, places: Places, limits: Option<Limits>) -> Program {
    let version = |on: &Target| program::emit(&module.functions, unit::Unit::new(on.capabilities, places), limits);
    targets.rich.iter().fold(version(&targets.plain), |plain, rich| versions::join(plain, version(rich), rich))
}
