//! The ONNX front end: a model becomes a module with the one entry `main`. See `docs/onnx.md`.

mod element;
mod errors;
mod graph;
mod idioms;
mod model;
mod node;
mod ops;
mod order;
mod proto;
mod quantize;
mod support;
mod tensors;
mod trainable;
mod weights;

pub use model::Model;
pub use quantize::quantize;
