//! Reading files within a limit, and writing them whole or not at all. `-` is stdin or stdout.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use sassure_lang::Diagnostic;

pub const MAX_PROGRAM_BYTES: u64 = 4 << 30;

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn name(path: &Path) -> String {
    if is_standard(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Diagnostic> {
    let too_large = || io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20));
    let read = || {
        let mut bytes = Vec::new();
        if is_standard(path) {
            io::stdin().take(limit + 1).read_to_end(&mut bytes)?;
        } else {
            let size = Some(fs::metadata(path)?.len()).filter(|&size| size <= limit).ok_or_else(too_large)?;
            bytes.try_reserve_exact(size as usize)?;
            File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
        }
        if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
    };
    read().map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", name(path))))
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Diagnostic> {
    write_with(path, |file| file.write_all(bytes))
}

pub fn write_with(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<(), Diagnostic> {
    let write = || {
        // Through a symbolic link, the file that it names is the one replaced.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return fill(&mut File::create(path)?);
        }
        let folder =
            target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        fill(draft.as_file_mut())?;
        if let Some(existing) = existing {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        draft.persist(&target).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| Diagnostic::new(format!("cannot write {}: {error}", path.display())))
}

/// An error about a whole file.
pub fn about(path: &Path, mut error: Diagnostic) -> Diagnostic {
    error.message = format!("{}: {}", name(path), error.message);
    error
}
