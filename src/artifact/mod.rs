//! The IR in files, and the evidence about it.
