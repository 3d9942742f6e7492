//! The Mim front end.
