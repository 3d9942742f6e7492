//! Tests that run the `mindc` binary as a user would.

mod artifacts;
mod cli;
mod executables;
mod gradients;
mod kernels;
mod language;
mod libraries;
mod llvm;
mod mim;
mod models;
mod native;
mod numerics;
mod support;
