//! End-to-end tests: llvm.
