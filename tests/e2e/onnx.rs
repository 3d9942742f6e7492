//! ONNX models, which the tests write themselves.

mod models;
mod operators;
mod quantized;
mod refusals;
mod rewrites;
mod writer;
