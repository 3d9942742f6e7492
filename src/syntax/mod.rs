//! MIND's tokens, grammar and syntax tree.
