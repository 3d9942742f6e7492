//! End-to-end tests: numerics.
