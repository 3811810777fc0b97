//! Reading files within a limit.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use sassure_lang::{Diagnostic, ErrorKind, add_input, decode_text, read_file, read_within};

use crate::error::Error;

/// The size of the largest cubin, library or listing that is read.
pub const MAX_PROGRAM_BYTES: u64 = 4 << 30;

/// Reads a file, or stdin. It is an error if it has more than `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let bytes = if is_standard(path) {
        read_stdin(limit)
    } else {
        read_file(path, limit)
    };
    bytes.map_err(|cause| cannot_read(path, cause))
}

/// Reads text in UTF-8, or in what a byte-order mark says, and makes its line ends plain.
pub fn read_text(path: &Path, limit: u64) -> Result<String, Error> {
    Ok(decode_text(&name(path), &read(path, limit)?)?)
}

/// Reads a file that is to be brought up to date, and so does not count as an input.
pub(crate) fn read_to_update(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let bytes = File::open(path).and_then(|file| read_within(file, 0, limit));
    bytes.map_err(|cause| cannot_read(path, cause))
}

/// True if the name is `-`, which stands for stdin or stdout.
pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// What messages call an input.
pub fn name(path: &Path) -> String {
    if is_standard(path) {
        "<stdin>".to_owned()
    } else {
        path.display().to_string()
    }
}

/// Makes an error one about a whole file.
pub(crate) fn about(path: &Path, error: Diagnostic) -> Error {
    error.about(name(path)).into()
}

pub(crate) fn cannot_read(path: &Path, cause: io::Error) -> Error {
    let kind = match cause.kind() {
        io::ErrorKind::FileTooLarge => ErrorKind::Limit,
        _ => ErrorKind::Io,
    };
    Error::new(kind, format!("cannot read {}: {cause}", name(path)))
}

fn read_stdin(limit: u64) -> io::Result<Vec<u8>> {
    static IS_SPENT: AtomicBool = AtomicBool::new(false);
    if IS_SPENT.swap(true, Ordering::Relaxed) {
        return Err(io::Error::other("only one input can come from there"));
    }
    // The shell may have opened a file there.
    add_input(Path::new("/dev/stdin"));
    read_within(io::stdin(), 0, limit)
}
