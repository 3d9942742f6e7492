//! End-to-end tests: libraries.
