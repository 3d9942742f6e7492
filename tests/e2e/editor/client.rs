//! A client that talks to the server as an editor would.

use crate::support::{Folder, MINDC};
use lsp_server::{Message, Notification, Request, ResponseError};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::BufReader;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

/// Only a server that hangs takes so long.
const PATIENCE: Duration = Duration::from_secs(120);
pub const MAIN: &str = "main.mind";

pub struct Client {
    pub folder: Folder,
    pub input: ChildStdin,
    server: Child,
    output: Receiver<Message>,
    texts: BTreeMap<String, String>,
    /// Counts requests and versions.
    count: i32,
    /// The parameters of each `publishDiagnostics` so far.
    pub published: Vec<Value>,
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

fn position_of(before: &str) -> Value {
    let line = before.rsplit('\n').next().unwrap();
    json!({"line": before.matches('\n').count(), "character": line.encode_utf16().count()})
}

fn offset_of(text: &str, position: &Value) -> usize {
    let mut offsets = text.char_indices().map(|(at, _)| at).chain([text.len()]);
    offsets.find(|&at| position_of(&text[..at]) == *position).unwrap_or_else(|| panic!("{position} is not in {text}"))
}

pub fn bytes_of(text: &str, range: &Value) -> std::ops::Range<usize> {
    offset_of(text, &range["start"])..offset_of(text, &range["end"])
}

impl Client {
    pub fn uninitialized() -> Client {
        let folder = Folder::new();
        let mut command = folder.command(MINDC, &["lsp"]);
        command.env("XDG_CACHE_HOME", folder.path("cache")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let (input, mut from_server) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
        let (sender, output) = channel();
        let mut messages = std::iter::from_fn(move || Message::read(&mut from_server).unwrap());
        std::thread::spawn(move || messages.all(|message| sender.send(message).is_ok()));
        Client { folder, input, server, output, texts: BTreeMap::new(), count: 0, published: Vec::new() }
    }

    pub fn new() -> Client {
        let mut client = Client::uninitialized();
        client.request("initialize", json!({"capabilities": {}})).unwrap();
        client.notify("initialized", json!({}));
        client
    }

    /// With this text open as [`MAIN`].
    pub fn with(text: &str) -> Client {
        let mut client = Client::new();
        client.write(MAIN, text);
        client
    }

    pub fn uri(&self, name: &str) -> String {
        let path = self.folder.path("").canonicalize().unwrap().join(name);
        format!("file://{}", path.display()).replace(' ', "%20").replace('é', "%C3%A9")
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.into(), params)).write(&mut self.input).unwrap();
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, ResponseError> {
        self.count += 1;
        Message::from(Request::new(self.count.into(), method.into(), params)).write(&mut self.input).unwrap();
        loop {
            if let Some(Message::Response(response)) = self.receive() {
                assert_eq!(response.id, self.count.into());
                return response.response_result;
            }
        }
    }

    fn receive(&mut self) -> Option<Message> {
        match self.output.recv_timeout(PATIENCE).unwrap() {
            Message::Notification(own) if own.method == "textDocument/publishDiagnostics" => {
                self.published.push(own.params)
            }
            other => return Some(other),
        }
        None
    }

    pub fn exit_status(&mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.server.wait().unwrap().code()
    }

    /// Opens a document, or replaces its text. Nothing is saved.
    pub fn write(&mut self, name: &str, text: &str) {
        self.count += 1;
        let (uri, version) = (self.uri(name), self.count);
        if self.texts.insert(name.into(), text.into()).is_some() {
            let document = json!({"uri": uri, "version": version});
            self.notify(
                "textDocument/didChange",
                json!({"textDocument": document, "contentChanges": [{"text": text}]}),
            );
        } else {
            let document = json!({"uri": uri, "version": version, "languageId": "mind", "text": text});
            self.notify("textDocument/didOpen", json!({"textDocument": document}));
        }
    }

    pub fn close(&mut self, name: &str) {
        self.texts.remove(name);
        self.notify("textDocument/didClose", json!({"textDocument": {"uri": self.uri(name)}}));
    }

    /// Waits for the next ones of a document, with no request.
    pub fn next_diagnostics(&mut self, name: &str) -> Vec<Value> {
        self.published.clear();
        while self.published.last().is_none_or(|last| last["uri"] != self.uri(name)) {
            self.receive();
        }
        self.published.last().unwrap()["diagnostics"].as_array().unwrap().clone()
    }

    /// The present ones of [`MAIN`], each as its code and the text that it marks.
    pub fn errors(&mut self) -> Vec<String> {
        self.hints();
        let last = self.published.iter().rfind(|own| own["uri"] == self.uri(MAIN)).unwrap();
        let text = &self.texts[MAIN];
        let show =
            |own: &Value| format!("{} {}", own["code"].as_str().unwrap_or("-"), &text[bytes_of(text, &own["range"])]);
        last["diagnostics"].as_array().unwrap().iter().map(show).collect()
    }

    /// Asks about the place of the `§` in `around`, which is a piece of [`MAIN`].
    #[track_caller]
    pub fn ask(&mut self, method: &str, around: &str) -> Value {
        let text = &self.texts[MAIN];
        let at = text.find(&around.replace('§', "")).expect("it is in the text") + around.find('§').unwrap();
        let params = json!({"textDocument": {"uri": self.uri(MAIN)}, "position": position_of(&text[..at])});
        self.request(&format!("textDocument/{method}"), params).unwrap()
    }

    /// Without the fences of its listings.
    #[track_caller]
    pub fn hover(&mut self, around: &str) -> String {
        let hover = self.ask("hover", around);
        let lines = hover["contents"]["value"].as_str().unwrap_or_default().lines();
        Vec::from_iter(lines.filter(|line| !line.is_empty() && !line.starts_with("```"))).join("\n")
    }

    /// The name of the file, and the line with a `§` where the definition starts.
    #[track_caller]
    pub fn definition(&mut self, around: &str) -> String {
        let location = self.ask("definition", around);
        let Some(uri) = location["uri"].as_str() else { return String::new() };
        let open = self.texts.iter().find(|(name, _)| self.uri(name) == uri).map(|(_, text)| text.clone());
        let text = open.unwrap_or_else(|| std::fs::read_to_string(uri.strip_prefix("file://").unwrap()).unwrap());
        let (before, after) = text.split_at(bytes_of(&text, &location["range"]).start);
        let (before, after) = (before.rsplit('\n').next().unwrap().trim_start(), after.lines().next().unwrap());
        format!("{}: {before}§{after}", uri.rsplit('/').next().unwrap())
    }

    /// Makes `text`, less its `§`, the text of [`MAIN`].
    pub fn completions(&mut self, text: &str) -> Vec<String> {
        self.write(MAIN, &text.replace('§', ""));
        let items = self.ask("completion", text);
        items.as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap().into()).collect()
    }

    /// Each with the name before it.
    pub fn hints(&mut self) -> Vec<String> {
        let text = self.texts[MAIN].clone();
        let range = json!({"start": position_of(""), "end": position_of(&text)});
        let hints =
            self.request("textDocument/inlayHint", json!({"textDocument": {"uri": self.uri(MAIN)}, "range": range}));
        let show = |hint: &Value| {
            let name = text[..offset_of(&text, &hint["position"])].rsplit(|own: char| !own.is_alphanumeric()).next();
            format!("{}{}", name.unwrap(), hint["label"].as_str().unwrap())
        };
        hints.unwrap().as_array().unwrap().iter().map(show).collect()
    }
}
