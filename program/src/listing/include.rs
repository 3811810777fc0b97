//! `.include`: other files' text put in, between marks that keep their places.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

use sassure_lang::{Diagnostic, read_text};

use super::read::split_directive;
use crate::lines::Source;

const MOST_DEPTH: usize = 16;
const MOST_FILES: usize = 4096;
const MOST_BYTES: u64 = 64 << 20;

/// A file's name counts from the folder of the file that includes it.
pub fn with_includes<'t>(path: &str, text: &'t str) -> Result<Cow<'t, str>, Diagnostic> {
    if !super::has_directive(text, &[".include"]) {
        return Ok(text.into());
    }
    let mut whole = Whole { text: String::new(), files: 0, bytes: 0 };
    whole.add(path, text, 0).map(|()| whole.text.into())
}

struct Whole {
    text: String,
    files: usize,
    bytes: u64,
}

impl Whole {
    fn add(&mut self, path: &str, text: &str, depth: usize) -> Result<(), Diagnostic> {
        let source = Source::new(path, text)?;
        for (index, (line, original)) in source.text.lines().zip(text.lines()).enumerate() {
            let (name, operand) = split_directive(line.trim());
            if !name.eq_ignore_ascii_case(".include") {
                self.text.extend([original, "\n"]);
                continue;
            }
            let quoted = operand.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            let file = quoted.ok_or_else(|| source.error(operand, "expected a file's name in quotes"))?;
            let file = Path::new(path).with_file_name(file);
            let included = read_text(&file, MOST_BYTES).map_err(|error| error.at(source.place(operand)))?;
            (self.files, self.bytes) = (self.files + 1, self.bytes + included.len() as u64);
            if depth == MOST_DEPTH || self.files > MOST_FILES || self.bytes > MOST_BYTES {
                let message = format!(
                    "includes go more than {MOST_DEPTH} deep, or past {MOST_FILES} files or {} MiB",
                    MOST_BYTES >> 20
                );
                return Err(source.error(operand, message).help("does a file include itself?".to_owned()));
            }
            let file = file.display().to_string();
            self.mark(1, &file);
            self.add(&file, &included, depth + 1)?;
            self.mark(index + 2, path);
        }
        Ok(())
    }

    fn mark(&mut self, line: usize, path: &str) {
        let _ = writeln!(self.text, "#line {line} \"{}\"", path.replace(char::is_control, "?"));
    }
}
