//! `lsp`: the Language Server Protocol on stdin and stdout, framed by the crate `lsp-server`.

mod server;
mod wire;

use std::io;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use lsp_server::Message;
use sassure::{Error, ErrorKind, Status};
use server::Server;

use crate::command::context::Context;
use crate::command::outcome::Outcome;

/// A spec is compiled once the editor has been quiet for this long, and not at every key.
const PAUSE: Duration = Duration::from_millis(150);

#[derive(clap::Args)]
pub struct Lsp {
    /// Changes nothing; many editors pass it
    #[arg(long)]
    stdio: bool,
}

impl Lsp {
    pub fn run(self, context: &mut Context) -> Outcome {
        let inbox = listen();
        let mut server = Server::default();
        loop {
            let message = match inbox.recv_timeout(PAUSE) {
                Ok(message) => message,
                Err(_) => {
                    for notification in server.publish_diagnostics() {
                        Message::from(notification).write(&mut context.out)?;
                    }
                    match inbox.recv() {
                        Ok(message) => message,
                        Err(_) => break,
                    }
                }
            };
            let unreadable = |cause| {
                Error::new(
                    ErrorKind::Malformed,
                    format!("cannot read the editor's message: {cause}"),
                )
            };
            match message.map_err(unreadable)? {
                Message::Request(request) => {
                    Message::from(server.answer(request)).write(&mut context.out)?
                }
                Message::Notification(notification) if notification.method == "exit" => break,
                Message::Notification(notification) => server.notice(&notification),
                // The server asks nothing.
                Message::Response(_) => {}
            }
        }
        // The protocol asks for status 1 unless the editor has said `shutdown`.
        Ok(if server.is_shut_down() {
            Status::Holds
        } else {
            Status::Finding
        })
    }
}

/// Reads messages on a thread of their own, so that a pause in them can be noticed.
fn listen() -> Receiver<io::Result<Message>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        while let Some(message) = Message::read(&mut stdin).transpose() {
            let is_last = message.is_err();
            if sender.send(message).is_err() || is_last {
                break;
            }
        }
    });
    receiver
}
