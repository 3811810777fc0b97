//! A file that gets each trial as it ends, so that a campaign can go on after an interruption.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::Trial;
use crate::report::{Position, VERSION};

const MAX_BYTES: u64 = 4 << 30;
const LINE_START: &[u8] = br#"{"outcome":""#;

pub struct Journal {
    file: File,
    /// Of the lines that are whole.
    length: u64,
    lacks_newline: bool,
}

impl Journal {
    /// Locks it, and gives its whole lines. Nothing in it changes until [`Journal::mend`].
    pub fn open(path: &Path) -> io::Result<(Journal, Vec<u8>)> {
        let (file, mut bytes) =
            (File::options().read(true).append(true).create(true).open(path)?, Vec::new());
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another campaign is using it"));
        }
        match file.metadata()? {
            about if !about.is_file() => return Err(io::Error::other("it is not a plain file")),
            about if about.len() > MAX_BYTES => {
                return Err(io::Error::other(format!(
                    "it is larger than the limit of {} GiB",
                    MAX_BYTES >> 30
                )));
            }
            _ => (&file).read_to_end(&mut bytes)?,
        };
        let last = bytes.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let is_ours = last.starts_with(LINE_START) || LINE_START.starts_with(last);
        if is_ours && serde_json::from_slice::<Value>(last).is_err_and(|error| error.is_eof()) {
            bytes.truncate(bytes.len() - last.len());
        }
        let lacks_newline = bytes.last().is_some_and(|&last| last != b'\n');
        Ok((Journal { file, length: bytes.len() as u64, lacks_newline }, bytes))
    }

    /// Drops a line that was cut short.
    pub fn mend(&mut self) -> io::Result<()> {
        self.file.set_len(self.length)?;
        self.file.write_all(if self.lacks_newline { b"\n" } else { b"" })
    }

    pub fn add(&mut self, line: &Value) -> io::Result<()> {
        self.file.write_all(format!("{line}\n").as_bytes())
    }
}

/// Each trial with its fault's number, or why a line is none of this suite's; and the line's number.
pub fn entries(text: &str, suite: &str) -> impl Iterator<Item = (usize, Result<(u64, Trial), String>)> {
    let entry = move |text: &str| {
        let foreign = |error| format!("this is not a line of a journal: {error}");
        let line: Value = serde_json::from_str(text).map_err(foreign)?;
        let position = Position::deserialize(&line).map_err(foreign)?;
        if position.version > VERSION {
            return Err(format!(
                "this journal is of version {}, and needs a newer sassure",
                position.version
            ));
        }
        if position.suite != suite {
            return Err(format!("this is of another campaign: `{}`, and not `{suite}`", position.suite));
        }
        Ok((position.index, Trial::deserialize(&line).map_err(foreign)?))
    };
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    lines.map(move |(number, line)| (number, entry(line)))
}
