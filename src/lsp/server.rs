//! The life of a connection, and which message goes where.

use super::answers;
use super::checking::Checker;
use super::documents::Documents;
use super::inbox::{Inbox, Outbox, Task, cancelled};
use super::places::Lines;
use crate::front::mind::analysis::{Analysis, with_name_at};
use lsp_server::{ErrorCode, Message, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidChangeWatchedFiles, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument, Exit,
    Notification, PublishDiagnostics,
};
use lsp_types::request::{
    Completion, Formatting, GotoDefinition, HoverRequest, Initialize, InlayHintRequest, Request, Shutdown,
};
use lsp_types::{
    CompletionOptions, InitializeResult, OneOf, PublishDiagnosticsParams, ServerCapabilities, ServerInfo,
    TextDocumentPositionParams, TextDocumentSyncKind, TextDocumentSyncOptions, Uri,
};
use serde_json::Value;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    New,
    Running,
    ShutDown,
}

pub struct Server<'a> {
    inbox: &'a Inbox,
    outbox: &'a Outbox,
    state: State,
    documents: Documents,
    checker: Checker,
}

type Answer = Result<Value, (ErrorCode, String)>;

fn answer<R: Request>(params: Value, work: impl FnOnce(R::Params) -> R::Result) -> Answer {
    let params = serde_json::from_value(params).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))?;
    Ok(serde_json::json!(work(params)))
}

fn capabilities() -> InitializeResult {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(true.into()),
        ..<_>::default()
    };
    let capabilities = ServerCapabilities {
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        inlay_hint_provider: Some(OneOf::Left(true)),
        definition_provider: Some(OneOf::Left(true)),
        completion_provider: Some(CompletionOptions {
            trigger_characters: Some(vec![".".into(), ":".into()]),
            ..<_>::default()
        }),
        document_formatting_provider: Some(OneOf::Left(true)),
        ..<_>::default()
    };
    let server_info = ServerInfo { name: "mindc".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
    InitializeResult { capabilities, server_info: Some(server_info) }
}

impl<'a> Server<'a> {
    pub fn new(inbox: &'a Inbox, outbox: &'a Outbox) -> Server<'a> {
        Server { inbox, outbox, state: State::New, documents: <_>::default(), checker: <_>::default() }
    }

    pub fn run(mut self) -> State {
        while let Some(task) = self.inbox.next(self.documents.next_unchecked()) {
            match task {
                Task::Check(uri) => self.check(&uri),
                Task::Message(Message::Request(request)) => self.respond(request),
                Task::Message(Message::Notification(own)) if own.method == Exit::METHOD => break,
                Task::Message(Message::Notification(own)) if self.state == State::Running => {
                    _ = self.take_note(&own.method, own.params);
                }
                Task::Message(_) => {}
            }
        }
        self.state
    }

    fn is_interrupted(&self) -> bool {
        self.inbox.interrupted.load(Ordering::Relaxed)
    }

    fn respond(&mut self, lsp_server::Request { id, method, params }: lsp_server::Request) {
        let answered = catch_unwind(AssertUnwindSafe(|| self.work_out(&method, params)));
        self.outbox.send(
            match answered.unwrap_or_else(|_| Err((ErrorCode::InternalError, "a fault in mindc".into()))) {
                _ if self.is_interrupted() => cancelled(id),
                Ok(value) => Response::new_ok(id, value),
                Err((code, message)) => Response::new_err(id, code as i32, message),
            },
        );
    }

    fn work_out(&mut self, method: &str, params: Value) -> Answer {
        match (self.state, method) {
            // Nothing that a client can say of itself changes an answer, so none is refused for saying it wrongly.
            (State::New, Initialize::METHOD) => {
                self.state = State::Running;
                Ok(serde_json::json!(capabilities()))
            }
            (State::New, _) => Err((ErrorCode::ServerNotInitialized, "the first request is `initialize`".into())),
            (State::ShutDown, _) | (_, Initialize::METHOD) => {
                Err((ErrorCode::InvalidRequest, format!("it is too late for `{method}`")))
            }
            (_, Shutdown::METHOD) => {
                // A script may open its files and leave at once.
                let unseen =
                    self.documents.0.iter().filter(|(_, own)| !own.was_ever_checked).map(|(uri, _)| uri.clone());
                Vec::from_iter(unseen).iter().for_each(|uri| self.check(uri));
                (self.state, self.documents) = (State::ShutDown, Documents::default());
                Ok(Value::Null)
            }
            (_, HoverRequest::METHOD) => answer::<HoverRequest>(params, |params| {
                let place = params.text_document_position_params;
                answers::hover(self.analysis(&place.text_document.uri)?.0, place.position)
            }),
            (_, InlayHintRequest::METHOD) => answer::<InlayHintRequest>(params, |params| {
                Some(answers::hints(self.analysis(&params.text_document.uri)?.0, params.range))
            }),
            (_, GotoDefinition::METHOD) => answer::<GotoDefinition>(params, |params| {
                let TextDocumentPositionParams { text_document, position } = params.text_document_position_params;
                let (analysis, documents) = self.analysis(&text_document.uri)?;
                answers::definition(analysis, documents, &documents.0[text_document.uri.as_str()], position)
                    .map(Into::into)
            }),
            (_, Completion::METHOD) => answer::<Completion>(params, |params| {
                let is_triggered = params.context.is_some_and(|context| context.trigger_character.is_some());
                Some(self.complete(params.text_document_position, is_triggered).unwrap_or_default().into())
            }),
            (_, Formatting::METHOD) => answer::<Formatting>(params, |params| {
                answers::formatting(self.documents.0.get(params.text_document.uri.as_str()).filter(|own| !own.is_mim)?)
            }),
            _ => Err((ErrorCode::MethodNotFound, format!("there is no request `{method}`"))),
        }
    }

    fn complete(
        &mut self,
        place: TextDocumentPositionParams,
        is_triggered: bool,
    ) -> Option<Vec<lsp_types::CompletionItem>> {
        let document = self.documents.0.get(place.text_document.uri.as_str()).filter(|own| !own.is_mim)?;
        let at = Lines::new(&document.text).offset(place.position);
        let before = &document.text[..at];
        // Only a `.` or a `::` opens the list unasked, and not the `:` of a slice or the `..` of a range.
        if is_triggered && (before.ends_with("..") || (before.ends_with(':') && !before.ends_with("::"))) {
            return None;
        }
        let text = with_name_at(&document.text, at)?;
        Some(if *text == *document.text {
            answers::completions(self.analysis(&place.text_document.uri)?.0, at)
        } else {
            answers::completions(&self.checker.analyze(&self.documents, document, &text, &self.inbox.interrupted).0, at)
        })
    }

    fn take_note(&mut self, method: &str, params: Value) -> serde_json::Result<()> {
        fn read<N: Notification>(params: Value) -> serde_json::Result<N::Params> {
            serde_json::from_value(params)
        }
        match method {
            DidOpenTextDocument::METHOD => self.documents.open(read::<DidOpenTextDocument>(params)?.text_document),
            DidChangeTextDocument::METHOD => {
                let params = read::<DidChangeTextDocument>(params)?;
                self.documents.change(&params.text_document.uri, params.text_document.version, params.content_changes);
            }
            DidCloseTextDocument::METHOD => {
                let uri = read::<DidCloseTextDocument>(params)?.text_document.uri;
                self.documents.close(&uri);
                self.publish(PublishDiagnosticsParams::new(uri, Vec::new(), None));
            }
            DidSaveTextDocument::METHOD | DidChangeWatchedFiles::METHOD => self.documents.outdate_importers(),
            _ => {}
        }
        Ok(())
    }

    fn publish(&self, params: PublishDiagnosticsParams) {
        self.outbox.send(lsp_server::Notification::new(PublishDiagnostics::METHOD.into(), params));
    }

    /// Does nothing for a document that is up to date.
    fn check(&mut self, uri: &str) {
        let Some(document) = self.documents.0.get(uri).filter(|own| own.checked.is_none()) else { return };
        let (checked, diagnostics) = self.checker.check(&self.documents, document, &self.inbox.interrupted);
        if !self.is_interrupted() {
            self.publish(PublishDiagnosticsParams::new(document.uri.clone(), diagnostics, Some(document.version)));
            let document = &mut self.documents.0[uri];
            (document.checked, document.was_ever_checked) = (Some(checked), true);
        }
    }

    fn analysis(&mut self, uri: &Uri) -> Option<(&Analysis, &Documents)> {
        self.documents.0.get(uri.as_str()).filter(|own| !own.is_mim)?;
        self.check(uri.as_str());
        Some((self.documents.0[uri.as_str()].checked.as_ref()?.analysis.as_ref()?, &self.documents))
    }
}
