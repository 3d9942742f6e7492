//! A language server, on standard input and output.
//!
//! One thread reads messages, and another answers them in order. Files are checked while no message waits, or when an
//! answer needs it, so a text that has been replaced in the meantime is never checked.

mod answers;
mod checking;
mod documents;
mod inbox;
mod library;
mod places;
mod server;

use crate::diagnostics::Diagnostic;
use inbox::{Inbox, Outbox};
use std::sync::Arc;

/// Serves until the client says `exit` or goes away. It needs a large stack.
pub fn serve() -> Result<(), Diagnostic> {
    let failure = |error| Diagnostic::plain(format!("the language server cannot start: {error}"));
    let (inbox, outbox) = (Arc::new(Inbox::default()), Arc::new(Outbox::take_standard_output().map_err(failure)?));
    let (reader_inbox, reader_outbox) = (inbox.clone(), outbox.clone());
    let read = move || reader_inbox.fill(&mut std::io::stdin().lock(), &reader_outbox);
    std::thread::Builder::new().spawn(read).map_err(failure)?;
    match server::Server::new(&inbox, &outbox).run() {
        server::State::ShutDown => Ok(()),
        _ => Err(Diagnostic::plain("the client has left without a `shutdown` request")),
    }
}
