//! End-to-end tests: gradients.
