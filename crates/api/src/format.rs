//! Giving `.isa` files the standard layout. Only white space changes, and no line is joined or split.
//!
//! ```
//! let text = sassure::format::text("tiny.isa", "isa tiny{\nword  16\n}")?;
//! assert_eq!(text, "isa tiny {\n  word 16\n}\n");
//! # Ok::<(), sassure::Error>(())
//! ```

use std::io;
use std::path::{Path, PathBuf};

use sassure_lang::{Diagnostic, MAX_FILE_BYTES, decode_text};
use serde::Serialize;

use crate::error::Error;
use crate::files::{self, Output};

/// What has been found of one file. It serialises as the JSON of `fmt`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The file's name.
    pub path: String,
    /// The first line that was not as it should be, counted from 1, if there was one.
    pub first_change: Option<usize>,
}

/// The text in the standard layout, with the line ends that it had. `name` is for errors.
pub fn text(name: &str, text: &str) -> Result<String, Error> {
    let formatted = sassure_lang::format(name, &decode_text(name, text.as_bytes())?)?;
    let first_line = text.split_inclusive('\n').next().unwrap_or_default();
    if first_line.ends_with("\r\n") {
        return Ok(formatted.replace('\n', "\r\n"));
    }
    Ok(formatted)
}

/// The text of a file, or of stdin, in the standard layout.
pub fn read(path: &Path) -> Result<String, Error> {
    let bytes = files::read(path, MAX_FILE_BYTES)?;
    Ok(compare(path, bytes)?.1)
}

/// Finds whether a file has the standard layout, and leaves it alone.
pub fn check(path: &Path) -> Result<Report, Error> {
    let bytes = files::read(path, MAX_FILE_BYTES)?;
    Ok(compare(path, bytes)?.0)
}

/// Formats a file in place. One that has the standard layout is not written, and may be read-only.
pub fn rewrite(path: &Path) -> Result<Report, Error> {
    let (report, formatted) = compare(path, files::read_to_update(path, MAX_FILE_BYTES)?)?;
    if report.first_change.is_some() {
        let output = Output::claim(path)?;
        output.plain_file()?;
        output.write(&mut io::sink(), formatted.as_bytes())?;
    }
    Ok(report)
}

/// The `.isa` files under a folder, but not in hidden or linked ones; or else the path itself.
pub fn spec_files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    add_spec_files(path, &mut found).map_err(|cause| files::cannot_read(path, cause))?;
    if found.is_empty() {
        return Err(Diagnostic::not_found(format!("{} holds no .isa file", path.display())).into());
    }
    found.sort();
    Ok(found)
}

fn add_spec_files(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if entry.file_type()?.is_dir() {
            add_spec_files(&path, found)?;
        } else if path
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("isa"))
        {
            found.push(path);
        }
    }
    Ok(())
}

/// The report on a file with these bytes, and its formatted text.
fn compare(path: &Path, bytes: Vec<u8>) -> Result<(Report, String), Error> {
    let name = files::name(path);
    // Other encodings are read with loss, so writing them back could change a comment.
    let Ok(before) = String::from_utf8(bytes) else {
        let error = Diagnostic::refused(format!("{name} is not UTF-8"));
        return Err(error.help("save it as UTF-8".to_owned()).into());
    };
    let after = text(&name, &before)?;
    let pairs = before
        .split_inclusive('\n')
        .zip(after.split_inclusive('\n'));
    let same_lines = pairs.take_while(|(old, new)| old == new).count();
    let report = Report {
        path: name,
        first_change: (before != after).then_some(same_lines + 1),
    };
    Ok((report, after))
}
