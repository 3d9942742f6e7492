//! From MIND source to the IR.
