//! End-to-end tests: executables.
