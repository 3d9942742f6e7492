//! Tests that run the `mindc` binary as a user would.

mod artifacts;
mod cli;
mod defaults;
mod editor;
mod executables;
mod gguf;
mod gradients;
mod hosts;
mod inputs;
mod kernels;
mod language;
mod layers;
mod libraries;
mod llvm;
mod mim;
mod mim_bridge;
mod mim_plugins;
mod mlir;
mod models;
mod native;
mod numerics;
mod onnx;
mod outputs;
mod scale;
mod support;
mod types;
#[cfg(feature = "llvm")]
mod wasm;
