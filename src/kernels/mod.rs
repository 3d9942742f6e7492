//! From loop nests to low-level code: fusion, tiling, packing, vectorisation, threads and buffers.

use crate::backend::Target;
use crate::runtime::Program;
use crate::structured;

pub fn generate(_module: structured::Module, _target: &Target) -> Program {
    todo!()
}
