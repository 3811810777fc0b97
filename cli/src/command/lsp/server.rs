//! Answers an editor's requests, and keeps its diagnostics up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lsp_server::{ErrorCode, Notification, Request, Response};
use sassure::editor::{Declaration, Workspace};
use sassure::{Diagnostic, Place, format};
use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{Parameters, path_of, range_of, real_path, uri_of, whole_range};

/// A name that many forms declare has its first few declarations shown.
const MAX_HOVERED: usize = 6;
/// The protocol's `TextDocumentSyncKind.Full` and `DiagnosticSeverity.Error`.
const WHOLE_TEXTS: u8 = 1;
const ERROR: u8 = 1;

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    New,
    Running,
    ShutDown,
}

#[derive(Default)]
pub struct Server {
    phase: Phase,
    workspace: Workspace,
    /// Each open file's URI, as the editor spells it.
    uris: BTreeMap<PathBuf, String>,
    /// The URIs that have diagnostics in the editor.
    marked: BTreeSet<String>,
    /// The file that was opened, changed, saved or closed last, if that is since the last compile.
    changed: Option<String>,
}

impl Server {
    pub fn is_shut_down(&self) -> bool {
        self.phase == Phase::ShutDown
    }

    pub fn answer(&mut self, request: Request) -> Response {
        match self.result(&request.method, &request.params) {
            Ok(result) => Response::new_ok(request.id, result),
            Err((code, message)) => Response::new_err(request.id, code as i32, message),
        }
    }

    /// The protocol lets a server ignore a notification that it does not understand.
    pub fn notice(&mut self, notification: &Notification) {
        let Ok(mut parameters) = Parameters::deserialize(&notification.params) else {
            return;
        };
        if self.phase != Phase::Running {
            return;
        }
        let uri = parameters.text_document.uri;
        let path = self.path(&uri);
        let newest = parameters.content_changes.pop().map(|change| change.text);
        match (
            &*notification.method,
            newest.or(parameters.text_document.text),
        ) {
            ("textDocument/didOpen" | "textDocument/didChange", Some(text)) => {
                self.workspace.set_text(&path, &text);
                self.uris.insert(path, uri.clone());
            }
            ("textDocument/didSave", _) => self.workspace.reload(),
            ("textDocument/didClose", _) => {
                self.workspace.close(&path);
                self.uris.remove(&path);
            }
            _ => return,
        }
        self.changed = Some(uri);
    }

    /// After a change, the diagnostics of each file that is open, has some, or no longer has any.
    pub fn publish_diagnostics(&mut self) -> Vec<Notification> {
        let Some(changed) = self.changed.take().filter(|_| self.phase == Phase::Running) else {
            return Vec::new();
        };
        let cleared = self.uris.values().chain(&self.marked);
        let mut by_uri: BTreeMap<String, Vec<Value>> =
            cleared.map(|uri| (uri.clone(), Vec::new())).collect();
        self.marked.clear();
        for mistake in self.workspace.mistakes() {
            let (uri, diagnostic) = self.diagnostic(&mistake, &changed);
            by_uri.entry(uri.clone()).or_default().push(diagnostic);
            self.marked.insert(uri);
        }
        let publish = |(uri, diagnostics)| {
            let parameters = json!({ "uri": uri, "diagnostics": diagnostics });
            Notification::new("textDocument/publishDiagnostics".to_owned(), parameters)
        };
        by_uri.into_iter().map(publish).collect()
    }

    fn result(&mut self, method: &str, parameters: &Value) -> Result<Value, (ErrorCode, String)> {
        let parameters = || {
            Parameters::deserialize(parameters)
                .map_err(|cause| (ErrorCode::InvalidParams, cause.to_string()))
        };
        match (self.phase, method) {
            (Phase::New, "initialize") => {
                self.phase = Phase::Running;
                Ok(capabilities())
            }
            (Phase::New, _) => Err((
                ErrorCode::ServerNotInitialized,
                "`initialize` comes first".to_owned(),
            )),
            (Phase::ShutDown, _) => Err((
                ErrorCode::InvalidRequest,
                "the server has shut down".to_owned(),
            )),
            (_, "shutdown") => {
                self.phase = Phase::ShutDown;
                Ok(Value::Null)
            }
            (_, "textDocument/hover") => Ok(hover(&self.declarations(&parameters()?))),
            (_, "textDocument/definition") => {
                let declarations = self.declarations(&parameters()?);
                let on_disk = declarations
                    .iter()
                    .filter(|declaration| !declaration.is_builtin);
                Ok(on_disk
                    .filter_map(|declaration| self.location(&declaration.place))
                    .collect())
            }
            (_, "textDocument/formatting") => Ok(self.formatting(&parameters()?).into()),
            _ => Err((
                ErrorCode::MethodNotFound,
                format!("there is no method `{method}`"),
            )),
        }
    }

    fn declarations(&mut self, parameters: &Parameters) -> Vec<Declaration> {
        let path = self.path(&parameters.text_document.uri);
        let (Some(text), Some(position)) = (self.workspace.text(&path), parameters.position) else {
            return Vec::new();
        };
        let characters = position.characters(text);
        self.workspace
            .declarations(&path, position.line as usize + 1, characters)
    }

    /// The edits, or none for a text that does not parse, whose diagnostics say why.
    fn formatting(&self, parameters: &Parameters) -> Option<Value> {
        let uri = &parameters.text_document.uri;
        let text = self.workspace.text(&self.path(uri))?;
        let formatted = format::text(uri, text).ok()?;
        if formatted == text {
            return Some(json!([]));
        }
        Some(json!([{ "range": whole_range(text), "newText": formatted }]))
    }

    /// A mistake goes to its first place that the editor can show, or else to the top of `fallback`.
    fn diagnostic(&self, mistake: &Diagnostic, fallback: &str) -> (String, Value) {
        let mut message = mistake.message.clone();
        let mut shown = Vec::new();
        for (place, label) in &mistake.places {
            match self.location(place) {
                Some(location) => shown.push(json!({ "location": location, "message": label })),
                None => message += &format!("\nin the built-in {place}: {}", place.text.trim()),
            }
        }
        if let Some(help) = &mistake.help {
            message += &format!("\nhelp: {help}");
        }
        let location = if shown.is_empty() {
            json!({ "uri": fallback, "range": whole_range("") })
        } else {
            shown.remove(0)["location"].take()
        };
        let diagnostic = json!({
            "range": location["range"],
            "severity": ERROR,
            "source": "sassure",
            "message": message,
            "relatedInformation": shown,
        });
        (
            location["uri"].as_str().unwrap_or(fallback).to_owned(),
            diagnostic,
        )
    }

    fn location(&self, place: &Place) -> Option<Value> {
        let path = real_path(Path::new(&place.path));
        let uri = self.uris.get(&path).cloned().or_else(|| uri_of(&path))?;
        Some(json!({ "uri": uri, "range": range_of(place) }))
    }

    /// An open file keeps the path that it was opened by, though saving it may give it a real one.
    fn path(&self, uri: &str) -> PathBuf {
        let open = self.uris.iter().find(|(_, known)| *known == uri);
        open.map_or_else(|| path_of(uri), |(path, _)| path.clone())
    }
}

fn capabilities() -> Value {
    json!({
        "capabilities": {
            "textDocumentSync": { "openClose": true, "change": WHOLE_TEXTS, "save": true },
            "hoverProvider": true,
            "definitionProvider": true,
            "documentFormattingProvider": true,
        },
        "serverInfo": { "name": "sassure", "version": env!("CARGO_PKG_VERSION") },
    })
}

fn hover(declarations: &[Declaration]) -> Value {
    if declarations.is_empty() {
        return Value::Null;
    }
    let mut sections: Vec<String> = declarations.iter().take(MAX_HOVERED).map(section).collect();
    if declarations.len() > MAX_HOVERED {
        sections.push(format!("And {} more.", declarations.len() - MAX_HOVERED));
    }
    json!({ "contents": { "kind": "markdown", "value": sections.join("\n\n---\n\n") } })
}

fn section(declaration: &Declaration) -> String {
    let mut text = format!("```isa\n{}\n```", declaration.heading);
    if !declaration.prose.is_empty() {
        text += &format!("\n\n{}", declaration.prose);
    }
    if declaration.is_builtin {
        text += &format!("\n\nBuilt in, at `{}`.", declaration.place);
    }
    text
}
