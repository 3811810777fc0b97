//! `lsp`, driven as an editor drives it.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::Desk;

const ROOT: &str = "isa toy {
  word 8
  /// The registers.
  registers Reg \"r\": 4 x u8 { sp = 3 }
  include \"the parts/shared.isa\"
  include \"the parts/add.isa\"
}
";
const SHARED: &str = "/// Two registers.
layout Pair(opcode) {
  fixed 4..8 = opcode
  out d: Reg @ 0..2   /// The result.
  a: Reg @ 2..4
}
layout Doubling {
  does { d = a + a; }
}
enum Way { up = 0, down = 1 }
";
const ADD: &str = "instr inc \" {d}, {a}\" {
  use Pair(1)
  does { /* é😀 */ let one = zext(1, 8); d = a + one + sp; }
}
instr dbl \" {d}, {a}\" { use Pair(2), use Doubling, where Way.up != down }
theorem t() { code { inc r0, r1 } ensures true }
";

struct Editor {
    desk: Desk,
    server: Child,
    answers: BufReader<ChildStdout>,
    requests: u32,
}

impl Editor {
    fn start() -> Editor {
        let desk = Desk::new();
        std::fs::create_dir(desk.path("the parts")).unwrap();
        desk.write("toy.isa", ROOT);
        desk.write("unrelated.isa", "isa other { nonsense");
        desk.write("the parts/shared.isa", SHARED);
        desk.write("the parts/add.isa", ADD);
        let mut command = desk.command(env!("CARGO_BIN_EXE_sassure"));
        let mut server = command
            .arg("lsp")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Editor {
            answers: BufReader::new(server.stdout.take().unwrap()),
            desk,
            server,
            requests: 0,
        }
    }

    fn initialized() -> Editor {
        let mut editor = Editor::start();
        let answer = editor.ask("initialize", json!({ "capabilities": {} }));
        assert_eq!(answer["result"]["capabilities"]["hoverProvider"], true);
        editor.tell("initialized", json!({}));
        editor
    }

    fn uri(&self, name: &str) -> String {
        let folder = self.desk.path("").canonicalize().unwrap();
        format!("file://{}/{}", folder.display(), name.replace(' ', "%20"))
    }

    fn send(&mut self, message: &Value) {
        let text = message.to_string();
        let input = self.server.stdin.as_mut().unwrap();
        write!(input, "Content-Length: {}\r\n\r\n{text}", text.len()).unwrap();
    }

    /// The next message of which `is_wanted` holds.
    fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let mut header = String::new();
            while !header.ends_with("\r\n\r\n") {
                assert_ne!(
                    self.answers.read_line(&mut header).unwrap(),
                    0,
                    "the server has ended"
                );
            }
            let length = header.trim().strip_prefix("Content-Length: ").unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            self.answers.read_exact(&mut body).unwrap();
            let message = serde_json::from_slice(&body).unwrap();
            if is_wanted(&message) {
                return message;
            }
        }
    }

    fn tell(&mut self, method: &str, params: Value) {
        self.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        let id = self.requests;
        self.send(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        self.receive(|message| message["id"] == id)
    }

    fn open(&mut self, name: &str, text: &str) {
        let document =
            json!({ "uri": self.uri(name), "languageId": "isa", "version": 1, "text": text });
        self.tell("textDocument/didOpen", json!({ "textDocument": document }));
    }

    fn change(&mut self, name: &str, text: &str) {
        let document = json!({ "uri": self.uri(name), "version": 2 });
        let params = json!({ "textDocument": document, "contentChanges": [{ "text": text }] });
        self.tell("textDocument/didChange", params);
    }

    fn diagnostics(&mut self, name: &str) -> Value {
        let uri = self.uri(name);
        self.receive(|message| message["params"]["uri"] == uri)["params"]["diagnostics"].take()
    }

    /// Asks about the place in `text` where `context` has its `^`.
    fn ask_at(&mut self, method: &str, name: &str, text: &str, context: &str) -> Value {
        let params = json!({ "textDocument": { "uri": self.uri(name) }, "position": position(text, context) });
        self.ask(&format!("textDocument/{method}"), params)["result"].take()
    }

    fn status(mut self) -> Option<i32> {
        drop(self.server.stdin.take());
        self.server.wait().unwrap().code()
    }
}

fn position(text: &str, context: &str) -> Value {
    let start = text.find(&context.replace('^', "")).unwrap();
    let before = &text[..start + context.find('^').unwrap()];
    let line = before.rsplit('\n').next().unwrap();
    json!({ "line": before.matches('\n').count(), "character": line.encode_utf16().count() })
}

#[test]
fn mistakes_come_and_go_with_unsaved_changes() {
    let mut editor = Editor::initialized();
    let name = "the parts/add.isa";
    editor.open(name, ADD);
    assert_eq!(editor.diagnostics(name), json!([]));
    for (from, to, place, message) in [
        ("+ one", "+ onne", "^onne", "did you mean `one`"),
        ("inc r0, r1", "inc r0, r9", "^r9", "is not a register"),
        ("use Pair(1)", "use Pair(1", "^does", "unexpected `does`"),
    ] {
        let text = ADD.replace(from, to);
        editor.change(name, &text);
        let found = editor.diagnostics(name);
        assert_eq!(
            found[0]["range"]["start"],
            position(&text, place),
            "{found}"
        );
        assert!(
            found[0]["message"].as_str().unwrap().contains(message),
            "{found}"
        );
    }

    // A change in one file can make a mistake of another, which is not open.
    editor.change(name, &ADD.replace("use Pair(2)", "out d: Reg @ 0..2"));
    let found = editor.diagnostics("the parts/shared.isa");
    assert_eq!(found[0]["range"]["start"], position(SHARED, "^a + a"));
    let document = json!({ "textDocument": { "uri": editor.uri(name) } });
    editor.tell("textDocument/didClose", document);
    assert_eq!(editor.diagnostics("the parts/shared.isa"), json!([]));
    assert_eq!(editor.status(), Some(1));
}

#[test]
fn a_name_leads_to_its_declaration() {
    let mut editor = Editor::initialized();
    let root = ("toy.isa", ROOT);
    let shared = ("the parts/shared.isa", SHARED);
    let add = ("the parts/add.isa", ADD);
    editor.open(add.0, ADD);
    editor.open(shared.0, SHARED);
    for ((name, text), context, (target, target_text), declaration) in [
        (add, "use Pa^ir(1)", shared, "^Pair(opcode)"),
        (add, "+ ^one", add, "^one ="),
        (add, "^d = a", shared, "^d: Reg"),
        (add, "{^a}", shared, "^a: Reg"),
        (add, "+ sp^;", root, "^sp = 3"),
        (add, "Way.^up", shared, "^up = 0"),
        (add, "!= ^down", shared, "^down = 1"),
        (add, "^inc r0", add, "^inc \""),
        (shared, "= ^opcode", shared, "^opcode)"),
        (shared, "d: ^Reg", root, "^Reg \""),
        (shared, "= ^a + a", shared, "^a: Reg"),
    ] {
        let found = editor.ask_at("definition", name, text, context);
        assert_eq!(found.as_array().unwrap().len(), 1, "{context}: {found}");
        assert_eq!(found[0]["uri"], editor.uri(target), "{context}");
        assert_eq!(
            found[0]["range"]["start"],
            position(target_text, declaration),
            "{context}"
        );
    }
    let hover = editor.ask_at("hover", add.0, ADD, "^d = a");
    assert_eq!(
        hover["contents"]["value"],
        "```isa\nout d: Reg @ 0..2\n```\n\nThe result."
    );
    assert_eq!(
        editor.ask_at("hover", shared.0, SHARED, "Two ^registers"),
        Value::Null
    );
    assert_eq!(editor.status(), Some(1));
}

#[test]
fn a_new_file_may_build_on_a_built_in_isa() {
    let mut editor = Editor::initialized();
    let text = "extend isa sm_10{ theorem t(d: Reg) { code {} ensures d == old(d) } }";
    editor.open("new.isa", text);
    assert_eq!(editor.diagnostics("new.isa"), json!([]));
    let hover = editor.ask_at("hover", "new.isa", text, "^Reg");
    assert!(
        hover["contents"]["value"]
            .as_str()
            .unwrap()
            .contains("Built in, at `tesla/"),
        "{hover}"
    );
    assert_eq!(
        editor.ask_at("definition", "new.isa", text, "^Reg"),
        json!([])
    );

    let params = json!({ "textDocument": { "uri": editor.uri("new.isa") }, "options": {} });
    let edits = editor.ask("textDocument/formatting", params)["result"].take();
    assert_eq!(
        edits[0]["newText"],
        text.replace("sm_10{", "sm_10 {") + "\n"
    );
    assert_eq!(
        edits[0]["range"]["end"],
        json!({ "line": 0, "character": text.len() })
    );
    assert_eq!(editor.status(), Some(1));
}

#[test]
fn the_protocols_errors_and_its_end() {
    let mut editor = Editor::start();
    assert_eq!(
        editor.ask("textDocument/hover", json!({}))["error"]["code"],
        -32002
    );
    editor.ask("initialize", json!({ "capabilities": {} }));
    assert_eq!(
        editor.ask("textDocument/rename", json!({}))["error"]["code"],
        -32601
    );
    assert_eq!(
        editor.ask("textDocument/hover", json!({}))["error"]["code"],
        -32602
    );
    editor.open("toy.isa", ROOT);
    for (line, character) in [(0, u32::MAX), (u32::MAX, 0), (7, 0)] {
        let position = json!({ "line": line, "character": character });
        let params =
            json!({ "textDocument": { "uri": editor.uri("toy.isa") }, "position": position });
        assert_eq!(
            editor.ask("textDocument/hover", params).get("result"),
            Some(&Value::Null)
        );
    }
    assert_eq!(
        editor.ask("shutdown", Value::Null).get("result"),
        Some(&Value::Null)
    );
    editor.tell("exit", Value::Null);
    assert_eq!(editor.status(), Some(0));

    let mut editor = Editor::start();
    editor
        .server
        .stdin
        .as_mut()
        .unwrap()
        .write_all(b"hello\n")
        .unwrap();
    assert_eq!(editor.status(), Some(2));
}
