//! Names, types, calls and the other expressions, in the scope of a frame of variables.

pub mod annotations;
pub mod branches;
pub mod calls;
pub mod discriminants;
pub mod drafts;
pub mod equality;
pub mod foreign;
pub mod frame;
pub mod indexing;
pub mod instances;
pub mod invocation;
pub mod literals;
pub mod lowerer;
pub mod merges;
pub mod names;
pub mod operators;
pub mod patterns;
pub mod specialization;
pub mod structs;
pub mod templates;
pub mod types;
pub mod variables;
pub mod variants;
