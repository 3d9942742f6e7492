//! End-to-end tests: kernels.
