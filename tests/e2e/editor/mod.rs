//! `mindc lsp`, over the protocol and under a real editor.

mod client;
mod errors;
mod names;
mod neovim;
mod protocol;
mod shapes;
