//! End-to-end tests: language.
