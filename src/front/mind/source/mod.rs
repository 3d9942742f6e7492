//! The files of a program as trees, and the names that each of them sees.

pub mod attributes;
pub mod def;
pub mod library;
mod models;
pub mod program;
pub mod scan;
