//! Global memory as text: `global_mem.mif` before a run, and `gpgpu_rdata.log` after it.

use std::fmt::Write;
use std::path::Path;

use sassure_lang::Diagnostic;

use crate::lines::Source;

pub const GLOBAL_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// A byte to a line.
    Mif,
    /// An address and a word to a line.
    Log,
}

impl Format {
    pub fn of(path: &Path) -> Option<Format> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "mif" => Some(Format::Mif),
            "log" => Some(Format::Log),
            _ => None,
        }
    }

    /// A `.mif` gives all of the memory. Undefined digits are zeros.
    pub fn read(self, path: &str, text: &str) -> Result<Vec<u8>, Diagnostic> {
        let (mut source, mut bytes) = (Source::empty(path, text), Vec::new());
        source.text.push_str(text);
        let data = source
            .text
            .lines()
            .filter_map(|line| line.split(['#', '-', '/']).next().map(|data| (line, data)));
        for (line, data) in data {
            let is_comment =
                |rest: &str| rest.is_empty() || ["#", "--", "//"].iter().any(|mark| rest.starts_with(mark));
            let fields = is_comment(&line[data.len()..]).then(|| Vec::from_iter(data.split_whitespace()));
            match (self, fields.as_deref()) {
                (_, Some([])) => {}
                (Format::Mif, _) if bytes.len() == GLOBAL_BYTES => break,
                (Format::Mif, Some(&[byte]))
                    if byte.len() <= 2
                        && let Some(byte) = hex(byte) =>
                {
                    bytes.push(byte as u8)
                }
                (Format::Mif, _) => return Err(source.error(line, "expected one byte, as two hex digits")),
                (Format::Log, Some(&[address, word]))
                    if word.len() == 8
                        && let Some(word) = hex(word) =>
                {
                    if hex(address) != Some(bytes.len() as u32) {
                        return Err(
                            source.error(address, format!("expected the address {:05X}", bytes.len()))
                        );
                    }
                    bytes.extend(word.to_le_bytes());
                }
                (Format::Log, _) => {
                    return Err(source.error(line, "expected an address and eight hex digits"));
                }
            }
        }
        if self == Format::Mif {
            bytes.resize(GLOBAL_BYTES, 0);
        }
        Ok(bytes)
    }

    /// A last word that is not whole is filled with zeros.
    pub fn write(self, bytes: &[u8]) -> String {
        let mut text = String::new();
        match self {
            Format::Mif => bytes.iter().for_each(|byte| _ = writeln!(text, "{byte:02X}")),
            Format::Log => bytes.chunks(4).enumerate().for_each(|(index, word)| {
                let word = word.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte));
                _ = writeln!(text, "{:05X} {word:08X}", 4 * index)
            }),
        }
        text
    }
}

fn hex(digits: &str) -> Option<u32> {
    digits.chars().try_fold(0u32, |high, digit| {
        let value = if digit.eq_ignore_ascii_case(&'u') { 0 } else { digit.to_digit(16)? };
        Some(high.checked_mul(16)? | value)
    })
}
