//! Messages on their way in and out, and how a new one stops work that it makes useless.

use lsp_server::{ErrorCode, Message, RequestId, Response};
use lsp_types::notification::{Cancel, DidChangeTextDocument, DidCloseTextDocument, Notification};
use lsp_types::request::{Request, Shutdown};
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

pub struct Outbox(Mutex<BufWriter<File>>);

impl Outbox {
    /// Whatever else is printed goes to standard error from now on, where it cannot break a message.
    pub fn take_standard_output() -> io::Result<Outbox> {
        let own = rustix::io::dup(io::stdout())?;
        rustix::stdio::dup2_stdout(io::stderr())?;
        Ok(Outbox(Mutex::new(BufWriter::new(own.into()))))
    }

    /// A client that has gone away also closes the input, which ends the server.
    pub fn send(&self, message: impl Into<Message>) {
        _ = message.into().write(&mut *lock(&self.0));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub enum Task {
    Message(Message),
    /// To check the document at this address.
    Check(String),
}

#[derive(Default)]
enum Doing {
    #[default]
    Nothing,
    Request(RequestId),
    Check(String),
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Message>,
    doing: Doing,
    is_closed: bool,
}

#[derive(Default)]
pub struct Inbox {
    queue: Mutex<Queue>,
    arrived: Condvar,
    /// Set when the present task is no longer wanted.
    pub interrupted: AtomicBool,
}

pub fn cancelled(id: RequestId) -> Response {
    Response::new_err(id, ErrorCode::RequestCanceled as i32, "the request has been cancelled".into())
}

impl Inbox {
    /// Reads to the end of the input. A message that cannot be read is passed over.
    pub fn fill(&self, input: &mut impl BufRead, outbox: &Outbox) {
        loop {
            match Message::read(input) {
                Ok(Some(message)) => self.push(message).into_iter().for_each(|response| outbox.send(response)),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    _ = writeln!(io::stderr(), "mindc: {:.200}", error.to_string());
                }
                Ok(None) | Err(_) => break,
            }
        }
        lock(&self.queue).is_closed = true;
        self.arrived.notify_one();
    }

    /// Gives the answer to a request that the message takes back before it has begun.
    fn push(&self, message: Message) -> Option<Response> {
        let mut queue = lock(&self.queue);
        let interrupts = match (&message, &queue.doing) {
            (Message::Notification(own), doing) if own.method == Cancel::METHOD => {
                let id: RequestId = serde_json::from_value(own.params.get("id")?.clone()).ok()?;
                self.interrupted.fetch_or(matches!(doing, Doing::Request(own) if *own == id), Ordering::Relaxed);
                let at = queue.messages.iter().position(|own| matches!(own, Message::Request(own) if own.id == id))?;
                return queue.messages.remove(at).map(|_| cancelled(id));
            }
            (Message::Notification(own), Doing::Check(_)) => {
                [DidChangeTextDocument::METHOD, DidCloseTextDocument::METHOD].contains(&&*own.method)
            }
            (Message::Request(own), Doing::Check(uri)) => {
                own.method != Shutdown::METHOD && own.params["textDocument"]["uri"] != **uri
            }
            _ => false,
        };
        self.interrupted.fetch_or(interrupts, Ordering::Relaxed);
        queue.messages.push_back(message);
        self.arrived.notify_one();
        None
    }

    /// The next message, or else the check of `unchecked`. It waits if there is neither, and is `None` at the end.
    pub fn next(&self, unchecked: Option<String>) -> Option<Task> {
        let is_idle = |queue: &mut Queue| queue.messages.is_empty() && unchecked.is_none() && !queue.is_closed;
        let mut queue = self.arrived.wait_while(lock(&self.queue), is_idle).unwrap_or_else(PoisonError::into_inner);
        let task = queue.messages.pop_front().map(Task::Message).or(unchecked.map(Task::Check))?;
        queue.doing = match &task {
            Task::Message(Message::Request(request)) => Doing::Request(request.id.clone()),
            Task::Message(_) => Doing::Nothing,
            Task::Check(uri) => Doing::Check(uri.clone()),
        };
        self.interrupted.store(false, Ordering::Relaxed);
        Some(task)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn notification(method: &str, params: serde_json::Value) -> Message {
        lsp_server::Notification::new(method.into(), params).into()
    }

    fn hover(id: i32, uri: &str) -> Message {
        lsp_server::Request::new(id.into(), "textDocument/hover".into(), json!({"textDocument": {"uri": uri}})).into()
    }

    #[test]
    fn a_check_gives_way_to_an_edit_and_to_a_request_that_does_not_need_it() {
        let change = notification(DidChangeTextDocument::METHOD, json!({}));
        for (message, interrupts) in [(change, true), (hover(1, "b"), true), (hover(1, "a"), false)] {
            let inbox = Inbox::default();
            assert!(matches!(inbox.next(Some("a".into())), Some(Task::Check(_))));
            inbox.push(message);
            assert_eq!(inbox.interrupted.load(Ordering::Relaxed), interrupts);
            assert!(matches!(inbox.next(Some("a".into())), Some(Task::Message(_))));
            assert!(!inbox.interrupted.load(Ordering::Relaxed));
        }
    }

    #[test]
    fn a_cancelled_request_is_stopped_or_never_begun() {
        let (inbox, cancel) = (Inbox::default(), |id: i32| notification(Cancel::METHOD, json!({"id": id})));
        (1..=3).for_each(|id| _ = inbox.push(hover(id, "a")));
        inbox.next(None);
        assert_eq!(inbox.push(cancel(2)).map(|response| response.id), Some(2.into()));
        assert!(!inbox.interrupted.load(Ordering::Relaxed));
        assert!(inbox.push(cancel(1)).is_none() && inbox.interrupted.load(Ordering::Relaxed));
        assert!(matches!(inbox.next(None), Some(Task::Message(Message::Request(own))) if own.id == 3.into()));
    }
}
