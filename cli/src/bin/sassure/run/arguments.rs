//! A kernel's arguments as they are written on the command line, and its buffers as files.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use sassure::internal::Bytes;
use sassure_lang::Diagnostic;
use sassure_semantics::Argument;

use crate::files;
use crate::outcome::Failure;

const MAX_BUFFER_BYTES: u64 = Argument::MAX_BUFFER_BYTES;

#[derive(Clone)]
pub enum Given {
    Value(Vec<u8>),
    File(PathBuf),
    Zeros(u64),
}

impl FromStr for Given {
    type Err = String;

    fn from_str(text: &str) -> Result<Given, String> {
        const TYPES: &str =
            "expected u32=, i32=, u64=, i64=, f32=, f64=, bytes=, buf= or zeros=, and then a value";
        let (kind, value) = text.split_once('=').ok_or(TYPES)?;
        let wrong = || format!("`{value}` is not a value for {kind}=");
        let float = |finite: bool, bytes: &[u8]| {
            (finite || !value.contains(|c: char| c.is_ascii_digit())).then(|| bytes.to_vec())
        };
        let bytes = match kind.to_ascii_lowercase().as_str() {
            "u32" => integer(value).map(|number: u32| number.to_le_bytes().to_vec()),
            "i32" => integer(value).map(|number: i32| number.to_le_bytes().to_vec()),
            "u64" => integer(value).map(|number: u64| number.to_le_bytes().to_vec()),
            "i64" => integer(value).map(|number: i64| number.to_le_bytes().to_vec()),
            "f32" => {
                value.parse().ok().and_then(|number: f32| float(number.is_finite(), &number.to_le_bytes()))
            }
            "f64" => {
                value.parse().ok().and_then(|number: f64| float(number.is_finite(), &number.to_le_bytes()))
            }
            "bytes" => hex::decode(value).ok(),
            "buf" => return Ok(Given::File(value.into())),
            "zeros" => {
                let size = integer(value).filter(|&size| size <= MAX_BUFFER_BYTES);
                return size
                    .map(Given::Zeros)
                    .ok_or_else(|| format!("expected a size from 0 to {MAX_BUFFER_BYTES}"));
            }
            _ => return Err(TYPES.to_owned()),
        };
        bytes.map(Given::Value).ok_or_else(wrong)
    }
}

impl Given {
    pub fn load(&self) -> Result<Argument, Diagnostic> {
        Ok(match self {
            Given::Value(bytes) => Argument::Value(bytes.clone()),
            Given::File(path) => Argument::Buffer(read_data(path)?),
            Given::Zeros(size) => Argument::Zeros(*size),
        })
    }
}

pub fn integer<T: TryFrom<i128>>(text: &str) -> Option<T> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let hex = digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X"));
    let magnitude = u64::from_str_radix(hex.unwrap_or(digits), if hex.is_some() { 16 } else { 10 }).ok()?;
    (sign * i128::from(magnitude)).try_into().ok()
}

pub fn dimensions(text: &str) -> Result<[u32; 3], &'static str> {
    triple(text, 1)
}

pub fn coordinates(text: &str) -> Result<[u32; 3], &'static str> {
    triple(text, 0)
}

fn triple(text: &str, default: u32) -> Result<[u32; 3], &'static str> {
    let given: Option<Vec<u32>> = text.split(',').map(|size| size.trim().parse().ok()).collect();
    let given =
        given.filter(|given| given.len() <= 3).ok_or("expected one to three numbers, such as 16,16")?;
    Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(default)))
}

pub fn named_file<Name: FromStr>(text: &str) -> Result<(Name, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(_, path)| !path.is_empty());
    parts
        .and_then(|(name, path)| Some((name.parse().ok()?, path.into())))
        .ok_or("it does not have that shape")
}

fn is_npy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

/// The array of a `.npy` file, or all of any other.
pub fn read_data(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = files::read(path, MAX_BUFFER_BYTES)?;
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
pub fn save(out: &mut dyn Write, path: &Path, mut bytes: Bytes) -> Result<(), Failure> {
    const PIECE: usize = 1 << 20;
    if files::is_standard(path) {
        let mut line = [0; 32];
        while let count @ 1.. = bytes.fill(&mut line) {
            let word = |bytes: &[u8]| hex::encode(bytes.iter().rev().copied().collect::<Vec<_>>());
            writeln!(out, "{}", line[..count].chunks(4).map(word).collect::<Vec<_>>().join(" "))?;
        }
        return Ok(());
    }
    Ok(files::write_with(path, |file| {
        let mut file = BufWriter::with_capacity(PIECE, file);
        if is_npy(path) {
            use npyz::WriterBuilder;
            let options = npyz::WriteOptions::<u8>::new().default_dtype().shape(&[bytes.left() as u64]);
            // This writes the header, and the elements follow as they are.
            drop(options.writer(&mut file).begin_nd()?);
        }
        io::copy(&mut bytes, &mut file)?;
        file.flush()
    })?)
}
