//! End-to-end tests: native.
