//! The hollow cubin that a listing carries, as an LZ4 block in Base64.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::OnceLock;

// In the standard alphabet, `//` would start a comment.
use base64::prelude::{BASE64_URL_SAFE, Engine};
use sassure_lang::Diagnostic;

use crate::container::unpack_lz4;
use crate::cubin;
use crate::module::Kernel;

const BYTES_PER_LINE: usize = 768;

/// What `.container` and its `.packed` lines give.
pub struct Packed {
    size: u64,
    pub text: String,
    unpacked: OnceLock<Result<Vec<u8>, Diagnostic>>,
}

impl Packed {
    pub fn new(size: u64) -> Packed {
        Packed {
            size,
            text: String::new(),
            unpacked: OnceLock::new(),
        }
    }

    /// The text must be complete by now.
    pub fn unpack(&self) -> Result<&[u8], Diagnostic> {
        let unpacked = self.unpacked.get_or_init(|| self.decode());
        unpacked.as_deref().map_err(Diagnostic::clone)
    }

    fn decode(&self) -> Result<Vec<u8>, Diagnostic> {
        BASE64_URL_SAFE
            .decode(&self.text)
            .map_err(|error| Diagnostic::malformed(error.to_string()))
            .and_then(|block| unpack_lz4(&block, self.size))
            .map_err(|error| error.about("its `.container` is damaged"))
    }
}

/// By name, the kernels as the container has them. A damaged container has none.
pub fn original_kernels(container: Option<&Packed>) -> HashMap<String, Kernel> {
    let hollow = container.and_then(|packed| packed.unpack().ok());
    let module = hollow.and_then(|hollow| cubin::read(hollow).ok());
    let kernels = module.unwrap_or_default().kernels.into_iter();
    kernels
        .map(|kernel| (kernel.name.clone(), kernel))
        .collect()
}

pub fn write(out: &mut dyn Write, hollow: &[u8]) -> io::Result<()> {
    writeln!(out, ".container {}", hollow.len())?;
    for line in lz4_flex::block::compress(hollow).chunks(BYTES_PER_LINE) {
        writeln!(out, ".packed {}", BASE64_URL_SAFE.encode(line))?;
    }
    Ok(())
}
