//! A program that answers each line of JSON with one, and may do anything else instead.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use wait_timeout::ChildExt;

const MAX_LINE_BYTES: u64 = 4 << 20;
const KEPT_STDERR_BYTES: usize = 1000;
const MOST_QUOTED: usize = 200;
/// How long a program gets to end by itself, once it has closed its output or had its input closed.
const GRACE: Duration = Duration::from_millis(500);

pub struct Process {
    child: Child,
    requests: Option<Sender<String>>,
    lines: Receiver<Vec<u8>>,
    stderr: (Arc<Mutex<Vec<u8>>>, JoinHandle<()>),
}

/// After one of these the process is of no more use.
#[derive(Debug)]
pub enum Breakage {
    Hang(Duration),
    Crash(String),
    Garbage(String),
}

impl std::fmt::Display for Breakage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Breakage::Hang(limit) => write!(formatter, "it gave no answer within {} s", limit.as_secs()),
            Breakage::Crash(how) => write!(formatter, "it ended with no answer: {how}"),
            Breakage::Garbage(what) => write!(formatter, "it printed {what}"),
        }
    }
}

impl Process {
    /// It gets a process group of its own, so that whatever it starts ends with it.
    pub fn start(mut command: Command) -> Result<Process, Breakage> {
        let started = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn();
        let mut child = started.map_err(|error| Breakage::Crash(format!("it cannot be started: {error}")))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut input, output), mut errors) = pipes.expect("all three are pipes");
        // Each pipe has a thread, since any of them may block for ever.
        let (requests, pending) = mpsc::channel::<String>();
        thread::spawn(move || pending.iter().try_for_each(|line| input.write_all(line.as_bytes())));
        let (sender, lines) = mpsc::sync_channel(1);
        thread::spawn(move || {
            let mut output = BufReader::new(output);
            loop {
                let mut line = Vec::new();
                let count = output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).unwrap_or(0);
                if count == 0 || sender.send(line).is_err() {
                    break;
                }
            }
        });
        let kept = Arc::new(Mutex::new(Vec::new()));
        let (tail, mut chunk) = (kept.clone(), [0; 4096]);
        let listener = thread::spawn(move || {
            while let Ok(count @ 1..) = errors.read(&mut chunk) {
                let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
                tail.extend(&chunk[..count]);
                let excess = tail.len().saturating_sub(KEPT_STDERR_BYTES);
                tail.drain(..excess);
            }
        });
        Ok(Process { child, requests: Some(requests), lines, stderr: (kept, listener) })
    }

    /// The answer is an object. If it has an `id`, that is the request's.
    pub fn ask(&mut self, request: &Value, limit: Duration) -> Result<Value, Breakage> {
        // One that has stopped reading is found out below.
        let _ = self.requests.as_ref().map(|requests| requests.send(format!("{request}\n")));
        let deadline = Instant::now() + limit;
        let line = loop {
            let left = deadline.checked_duration_since(Instant::now()).ok_or(Breakage::Hang(limit))?;
            match self.lines.recv_timeout(left) {
                Ok(line) if line.len() as u64 >= MAX_LINE_BYTES => {
                    return Err(Breakage::Garbage(format!(
                        "a line of more than {} MiB",
                        MAX_LINE_BYTES >> 20
                    )));
                }
                Ok(line) if line.trim_ascii().is_empty() => {}
                Ok(line) => break line,
                Err(RecvTimeoutError::Timeout) => return Err(Breakage::Hang(limit)),
                Err(RecvTimeoutError::Disconnected) => return Err(Breakage::Crash(self.last_words())),
            }
        };
        let text = String::from_utf8_lossy(&line);
        match serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok().filter(Value::is_object)
        {
            Some(answer) if answer["id"].is_null() || answer["id"] == request["id"] => Ok(answer),
            Some(_) => Err(Breakage::Garbage(format!("the answer to another request: {}", quoted(&text)))),
            None => Err(Breakage::Garbage(format!("what is not a JSON object: {}", quoted(&text)))),
        }
    }

    fn last_words(&mut self) -> String {
        let status = self.child.wait_timeout(GRACE).ok().flatten();
        let (start, (tail, listener)) = (Instant::now(), &self.stderr);
        while !listener.is_finished() && start.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(1));
        }
        let said = String::from_utf8_lossy(&tail.lock().unwrap_or_else(PoisonError::into_inner)).into_owned();
        format!("{}\n{said}", status.map_or("it closed its output".to_owned(), |status| status.to_string()))
            .trim()
            .to_owned()
    }

    /// Closes its input, and gives it a moment to end.
    pub fn close(mut self) {
        self.requests = None;
        let _ = self.child.wait_timeout(GRACE);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The start of what a device said.
pub fn quoted(text: &str) -> String {
    let text = text.trim();
    text.char_indices().nth(MOST_QUOTED).map_or(text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}
