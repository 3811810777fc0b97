//! Naming an input, reading it, and finding its ISA.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sassure_lang::{Diagnostic, decode_text};
use sassure_program::{container, flexgrip, names};

use crate::error::Error;
use crate::files;
use crate::isa::{Isa, plain_name};
use crate::spec::Spec;

/// Code to work on: a cubin, a fatbin, an object, an executable, a library, a PTX module, a listing
/// or bare bytes. Its kind is known by its contents. Nothing is read until a job takes it.
///
/// ```
/// let input = sassure::Input::file("../../cli/tests/kernels/sm_75.cubin").kernel("mul_add");
/// assert_eq!(sassure::Kernel::read(&input)?.name(), "mul_add");
/// # Ok::<(), sassure::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Input {
    path: PathBuf,
    /// If they are not to be read from the path.
    contents: Option<Arc<Vec<u8>>>,
    pub(crate) spec: Spec,
    pub(crate) isa: Option<String>,
    pub(crate) kernel: Option<String>,
    pub(crate) is_raw: bool,
}

/// Code with no container.
pub(crate) struct BareCode {
    pub(crate) isa: Isa,
    pub(crate) bytes: Vec<u8>,
}

impl Input {
    /// A file, or with the name `-` stdin.
    pub fn file(path: impl Into<PathBuf>) -> Input {
        Input {
            path: path.into(),
            contents: None,
            spec: Spec::builtin(),
            isa: None,
            kernel: None,
            is_raw: false,
        }
    }

    /// A file's contents, or a text. Messages call it `name`.
    pub fn from_bytes(name: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) -> Input {
        Input {
            contents: Some(Arc::new(contents.into())),
            ..Input::file(name)
        }
    }

    /// Takes ISAs from this spec, and not only the built-in ones.
    pub fn spec(mut self, spec: &Spec) -> Input {
        self.spec = spec.clone();
        self
    }

    /// Names the ISA, where the file does not say or has code for several.
    pub fn isa<'a>(mut self, name: impl Into<Option<&'a str>>) -> Input {
        self.isa = name.into().map(str::to_owned);
        self
    }

    /// Chooses a kernel: by its symbol, or by its C++ name with or without the parameters.
    pub fn kernel<'a>(mut self, name: impl Into<Option<&'a str>>) -> Input {
        self.kernel = name.into().map(str::to_owned);
        self
    }

    /// Says whether the file is bare code bytes, with no container.
    pub fn raw(mut self, is_raw: bool) -> Input {
        self.is_raw = is_raw;
        self
    }

    /// The file's path, or the name that its contents were given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What messages call it.
    pub(crate) fn name(&self) -> String {
        files::name(&self.path)
    }

    /// Makes an error one about the whole input.
    pub(crate) fn about(&self, error: Diagnostic) -> Error {
        files::about(&self.path, error)
    }

    /// True unless another kernel is chosen.
    pub(crate) fn chooses(&self, symbol: &str) -> bool {
        self.kernel
            .as_deref()
            .is_none_or(|wanted| names::is_called(symbol, wanted))
    }

    /// Its contents. Stdin can be read only once.
    pub(crate) fn read(&self) -> Result<Vec<u8>, Error> {
        let bytes = match &self.contents {
            Some(contents) => contents.to_vec(),
            None if flexgrip::is_vhdl(&self.path) => {
                files::read(&self.path, flexgrip::MAX_FILE_BYTES)?
            }
            None => files::read(&self.path, files::MAX_PROGRAM_BYTES)?,
        };
        // A command that failed leaves such a file, and it would pass every check.
        if bytes.is_empty() || !self.is_raw && bytes.trim_ascii().is_empty() {
            return Err(self.about(Diagnostic::malformed("it is empty")));
        }
        Ok(bytes)
    }

    /// True unless another ISA is chosen. A user's own, which no file names, is used for any code.
    pub(super) fn wants_isa(&self, declared: &str) -> bool {
        let Some(chosen) = &self.isa else { return true };
        plain_name(chosen).eq_ignore_ascii_case(plain_name(declared))
            || self.spec.has_own() && !chosen.starts_with("sm_")
    }

    /// True if an ISA is chosen by exactly this name, with the same letter or none.
    pub(super) fn is_chosen_variant(&self, declared: Option<&str>) -> bool {
        let names = self.isa.as_deref().zip(declared);
        names.is_some_and(|(chosen, declared)| chosen.eq_ignore_ascii_case(declared))
    }

    /// The ISA for code that says it is for `declared`.
    pub(crate) fn isa_for(&self, declared: Option<&str>) -> Result<Isa, Error> {
        // Another ISA would read many of the words as something else, and say nothing.
        if let Some(chosen) = &self.isa
            && let Some(declared) = declared
            && !self.wants_isa(declared)
        {
            let is_sibling = self
                .spec
                .isa(chosen)
                .is_ok_and(|isa| isa.model().answers_to(declared));
            if !is_sibling {
                return Err(self.about(Diagnostic::usage(format!(
                    "it is for {declared}, not {chosen}"
                ))));
            }
        }
        self.spec
            .one(self.isa.as_deref().or(declared))
            .map_err(|error| error.about_if_unplaced(&self.name()))
    }

    /// The code, if the file is bare bytes or an instruction memory.
    pub(crate) fn bare_code(&self, bytes: &[u8]) -> Result<Option<BareCode>, Error> {
        let memory = self.instruction_memory(bytes)?;
        if memory.is_some() || !self.is_raw {
            return Ok(memory);
        }
        Ok(Some(BareCode {
            isa: self.isa_for(None)?,
            bytes: bytes.to_vec(),
        }))
    }

    /// The code, if the file is FlexGripPlus's instruction memory.
    pub(super) fn instruction_memory(&self, bytes: &[u8]) -> Result<Option<BareCode>, Error> {
        let name = self.name();
        let text = if flexgrip::is_vhdl(&self.path) {
            decode_text(&name, bytes)?
        } else if bytes.len() as u64 > flexgrip::MAX_FILE_BYTES
            || container::is_container(bytes)
            || plain_text(bytes).is_some_and(|text| !flexgrip::instructions::is_in(text))
        {
            return Ok(None);
        } else {
            match decode_text(&name, bytes) {
                Ok(text) if flexgrip::instructions::is_in(&text) => text,
                _ => return Ok(None),
            }
        };
        let bytes = flexgrip::instructions::read(&name, &text)?;
        Ok(Some(BareCode {
            isa: self.isa_for(Some(flexgrip::ISA))?,
            bytes,
        }))
    }

    /// It is an error if the code stops in the middle of an instruction.
    pub(crate) fn check_whole(&self, isa: &Isa, code: &[u8]) -> Result<(), Error> {
        isa.codec()
            .check_whole(code)
            .map_err(|error| self.about(error))
    }

    /// The error for when the choice of ISA and kernel does not leave exactly one cubin.
    pub(super) fn ambiguous(count: usize) -> Diagnostic {
        Diagnostic::usage(format!(
            "{count} of its cubins fit; choose one with --isa and --kernel"
        ))
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Input")
            .field("path", &self.path)
            .field("isa", &self.isa)
            .field("kernel", &self.kernel)
            .finish_non_exhaustive()
    }
}

/// The bytes as text, if decoding would only copy them.
pub(super) fn plain_text(bytes: &[u8]) -> Option<&str> {
    // With no branch inside a chunk, this is vectorised.
    let is_odd = |byte: u8| !byte.is_ascii() | (byte == 0) | (byte == b'\r');
    let has_odd_byte = |chunk: &[u8]| chunk.iter().fold(false, |any, &byte| any | is_odd(byte));
    if bytes.chunks(4096).any(has_odd_byte) {
        return None;
    }
    str::from_utf8(bytes).ok()
}
