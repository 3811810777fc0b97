//! Data on the command line, or in files: raw bytes, `.npy`, and FlexGripPlus's `.mif` and `.log`.

use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use sassure_lang::{Diagnostic, decode_text};
use sassure_program::flexgrip;
use sassure_program::flexgrip::memory::{Format, GLOBAL_BYTES};
use sassure_semantics::Argument;

use super::arguments::integer;
use crate::files;
use crate::outcome::{Failure, bad};

fn is_npy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

pub fn read_flexgrip_text(path: &Path) -> Result<String, Diagnostic> {
    decode_text(&files::name(path), &files::read(path, flexgrip::MAX_FILE_BYTES)?)
}

/// What stands in place of a file's name, before its bytes.
const INLINE: &str = "hex:";

/// Bytes in hex, where `@N` between commas goes on with zeros up to offset N.
fn read_inline(text: &str) -> Option<Vec<u8>> {
    const MOST_BYTES: usize = 1 << 24;
    text.split(',').map(str::trim).try_fold(Vec::new(), |mut bytes, part| {
        match part.strip_prefix('@') {
            Some(offset) => {
                bytes.resize(integer(offset).filter(|end| (bytes.len()..=MOST_BYTES).contains(end))?, 0)
            }
            None => bytes.extend(hex::decode(part).ok()?),
        }
        Some(bytes)
    })
}

#[cfg(feature = "z3")]
pub fn inline(bytes: &[u8]) -> String {
    let (mut parts, mut end) = (Vec::new(), 0);
    for run in Vec::from_iter(bytes.chunks(16))
        .chunk_by(|a, b| a.iter().all(|&byte| byte == 0) == b.iter().all(|&byte| byte == 0))
    {
        let run = run.concat();
        end += run.len();
        parts.push(if run.len() > 4 && run.iter().all(|&byte| byte == 0) {
            format!("@{end:#x}")
        } else {
            hex::encode(run)
        });
    }
    format!("{INLINE}{}", parts.join(","))
}

/// The extension says the format.
pub fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    if let Some(text) = path.to_str().and_then(|name| name.strip_prefix(INLINE)) {
        let expected =
            "expected pairs of hex digits, or between commas `@OFFSET` for zeros up to there, at most 16 MiB";
        return read_inline(text).ok_or_else(|| files::about(path, Diagnostic::new(expected)));
    }
    if let Some(format) = Format::of(path) {
        return format.read(&files::name(path), &read_flexgrip_text(path)?);
    }
    let mut bytes = files::read(path, Argument::MAX_BUFFER_BYTES)?;
    if !is_npy(path) {
        return Ok(bytes);
    }
    let (mut data, wrong) = (&bytes[..], |why: String| files::about(path, Diagnostic::new(why)));
    let header = npyz::NpyHeader::from_reader(&mut data)
        .map_err(|error| wrong(format!("it is not a .npy file: {error}")))?;
    if header.dtype().descr().contains("'>")
        || header.order() == npyz::Order::Fortran && header.shape().len() > 1
    {
        return Err(wrong("only little-endian arrays in C order are read".to_owned()));
    }
    let element = header.dtype().num_bytes().map(|size| size as u64);
    let size = element
        .and_then(|element| header.shape().iter().try_fold(element, |size, &count| size.checked_mul(count)));
    if size != Some(data.len() as u64) {
        return Err(wrong("its data is not as long as its header says".to_owned()));
    }
    let header_size = bytes.len() - data.len();
    bytes.drain(..header_size);
    Ok(bytes)
}

/// A `.npy` file gets an array of bytes, since a buffer has no type.
pub fn save(out: &mut dyn Write, path: &Path, size: usize, bytes: impl Read) -> Result<(), Failure> {
    const PIECE: usize = 1 << 20;
    let (mut bytes, mut piece) = (bytes.take(size as u64), Vec::new());
    if files::is_standard(path) {
        while bytes.by_ref().take(32).read_to_end(&mut piece)? != 0 {
            let word = |bytes: &[u8]| hex::encode(bytes.iter().rev().copied().collect::<Vec<_>>());
            writeln!(out, "{}", piece.chunks(4).map(word).collect::<Vec<_>>().join(" "))?;
            piece.clear();
        }
        return Ok(());
    }
    if let Some(format) = Format::of(path) {
        if size > GLOBAL_BYTES {
            let (name, most) = (files::name(path), GLOBAL_BYTES >> 10);
            return Err(bad(format!("cannot write {name}: FlexGripPlus's formats hold at most {most} KiB")));
        }
        bytes.read_to_end(&mut piece)?;
        return Ok(files::write(path, format.write(&piece).as_bytes())?);
    }
    Ok(files::write_with(path, |file| {
        let mut file = BufWriter::with_capacity(PIECE, file);
        if is_npy(path) {
            use npyz::WriterBuilder;
            let options = npyz::WriteOptions::<u8>::new().default_dtype().shape(&[size as u64]);
            // This writes the header, and the elements follow as they are.
            drop(options.writer(&mut file).begin_nd()?);
        }
        io::copy(&mut bytes, &mut file)?;
        file.flush()
    })?)
}
