//! End-to-end tests: artifacts.
