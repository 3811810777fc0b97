//! The cubins inside fatbins, objects, executables, and shared and static libraries.

use std::borrow::Cow;
use std::io::Read;

use object::LittleEndian as Le;
use object::elf::FileHeader64;
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};

use crate::cubin::is_cubin;

pub const MAX_CUBIN_BYTES: u64 = 1 << 30;
const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50u32.to_le_bytes();
const FATBIN_SECTIONS: [&[u8]; 2] = [b".nv_fatbin", b"__nv_relfatbin"];
const CUBIN_ENTRY: u64 = 2;
const LZ4: u64 = 0x2000;
const ZSTANDARD: u64 = 0x8000;

/// A cubin as it is stored.
pub struct Image<'f> {
    /// Such as 75, if the container says.
    pub architecture: Option<u64>,
    stored: &'f [u8],
    flags: u64,
    size: u64,
}

pub fn is_container(bytes: &[u8]) -> bool {
    [&b"\x7fELF"[..], &FATBIN_MAGIC, b"!<arch>\n", b"!<thin>\n"].iter().any(|magic| bytes.starts_with(magic))
}

/// In the order of the file. Nothing is decompressed yet.
pub fn images(bytes: &[u8]) -> Result<Vec<Image<'_>>, String> {
    let mut images = Vec::new();
    if bytes.starts_with(b"!<") {
        let damaged = |error| format!("the archive is damaged: {error}");
        let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
        if archive.is_thin() {
            return Err("it is a thin archive, which holds only the names of its objects".to_owned());
        }
        for member in archive.members() {
            let member = member.map_err(damaged)?;
            let inside = |error| format!("{}: {error}", String::from_utf8_lossy(member.name()));
            collect(member.data(bytes).map_err(damaged)?, &mut images).map_err(inside)?;
        }
    } else {
        collect(bytes, &mut images)?;
    }
    Ok(images)
}

fn collect<'f>(bytes: &'f [u8], images: &mut Vec<Image<'f>>) -> Result<(), String> {
    if is_cubin(bytes) {
        images.push(Image { architecture: None, stored: bytes, flags: 0, size: 0 });
    } else if bytes.starts_with(&FATBIN_MAGIC) {
        fatbins(bytes, images)?;
    } else if bytes.starts_with(b"\x7fELF") {
        let damaged = |error| format!("it is not a sound 64-bit ELF file: {error}");
        let sections = FileHeader64::<Le>::parse(bytes)
            .and_then(|header| header.sections(Le, bytes))
            .map_err(damaged)?;
        for name in FATBIN_SECTIONS {
            if let Some((_, section)) = sections.section_by_name(Le, name) {
                fatbins(section.data(Le, bytes).map_err(damaged)?, images)?;
            }
        }
    }
    Ok(())
}

/// Fatbins lie one after another, with zeros between them.
fn fatbins<'f>(all: &'f [u8], images: &mut Vec<Image<'f>>) -> Result<(), String> {
    let mut rest = all;
    while let Some(start) = rest.iter().position(|&byte| byte != 0) {
        let fatbin = &rest[start..];
        let damaged =
            |cause: &str| format!("the fatbin at {:#x} is damaged: {cause}", all.len() - fatbin.len());
        if !fatbin.starts_with(&FATBIN_MAGIC) {
            return Err(damaged("it has no magic number"));
        }
        let mut entries;
        (entries, rest) = body(fatbin, number(fatbin, 6, 2).filter(|&header| header >= 16))
            .ok_or_else(|| damaged("it is cut short"))?;
        while !entries.is_empty() {
            let (entry, payload) =
                (entries, body(entries, number(entries, 4, 4).filter(|&header| header >= 64)));
            let (payload, after) = payload.ok_or_else(|| damaged("an entry runs past its end"))?;
            let field = |offset, size| number(entry, offset, size).unwrap_or(0);
            let flags = field(40, 8) & (LZ4 | ZSTANDARD);
            let stored = if flags == 0 { Some(payload) } else { payload.get(..field(16, 4) as usize) };
            let stored = stored.ok_or_else(|| damaged("an entry is smaller than its compressed data"))?;
            if field(0, 2) == CUBIN_ENTRY {
                images.push(Image { architecture: Some(field(28, 4)), stored, flags, size: field(56, 8) });
            }
            entries = after;
        }
    }
    Ok(())
}

/// What follows a header of this size, whose byte 8 says how long that is; and all after it.
fn body(bytes: &[u8], header: Option<u64>) -> Option<(&[u8], &[u8])> {
    bytes.get(header? as usize..)?.split_at_checked(number(bytes, 8, 8)?.try_into().ok()?)
}

fn number(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    Some(
        bytes.get(offset..offset + size)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)),
    )
}

impl<'f> Image<'f> {
    pub fn cubin(&self) -> Result<Cow<'f, [u8]>, String> {
        let cubin = match self.flags {
            0 => return Ok(self.stored.into()),
            LZ4 => unpack_lz4(self.stored, self.size),
            _ => unpack_zstandard(self.stored, self.size),
        };
        cubin.map(Cow::from).map_err(|cause| format!("a compressed cubin is damaged: {cause}"))
    }
}

fn check_claim(size: u64, possible: u64) -> Result<(), String> {
    let claim = || format!("it claims to hold {size} bytes");
    if size > MAX_CUBIN_BYTES {
        return Err(format!("{}, and a cubin has at most {} MiB", claim(), MAX_CUBIN_BYTES >> 20));
    }
    if size > possible { Err(claim()) } else { Ok(()) }
}

/// One bare block, which is to give exactly `size` bytes.
pub(crate) fn unpack_lz4(block: &[u8], size: u64) -> Result<Vec<u8>, String> {
    const BEST_RATIO: u64 = 255;
    check_claim(size, block.len() as u64 * BEST_RATIO)?;
    exactly(lz4_flex::block::decompress(block, size as usize).map_err(|error| error.to_string())?, size)
}

fn unpack_zstandard(frame: &[u8], size: u64) -> Result<Vec<u8>, String> {
    check_claim(size, u64::MAX)?;
    let (decoder, mut bytes) =
        (ruzstd::decoding::StreamingDecoder::new(frame).map_err(|error| error.to_string())?, Vec::new());
    decoder.take(size + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    exactly(bytes, size)
}

fn exactly(bytes: Vec<u8>, size: u64) -> Result<Vec<u8>, String> {
    if bytes.len() as u64 == size {
        Ok(bytes)
    } else {
        Err(format!("it does not hold the {size} bytes that it claims"))
    }
}
