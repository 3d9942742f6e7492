//! End-to-end tests: mim.
