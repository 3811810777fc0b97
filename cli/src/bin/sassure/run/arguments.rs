//! A kernel's arguments as they are written on the command line.

use std::path::PathBuf;
use std::str::FromStr;

use sassure_lang::Diagnostic;
use sassure_semantics::{Argument, Mapping};

use super::data;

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
            Given::File(path) => Argument::Buffer(data::read(path)?),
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

/// Such as `global:0` or `const1:0x40`.
#[derive(Clone, Copy, PartialEq)]
pub struct Address {
    /// `None` is global memory.
    pub bank: Option<u32>,
    pub offset: u64,
}

impl FromStr for Address {
    type Err = ();

    fn from_str(text: &str) -> Result<Address, ()> {
        let (space, offset) = text.split_once(':').ok_or(())?;
        let bank = match &*space.to_ascii_lowercase() {
            "global" => None,
            other => Some(other.strip_prefix("const").and_then(|bank| bank.parse().ok()).ok_or(())?),
        };
        Ok(Address { bank, offset: integer(offset).ok_or(())? })
    }
}

impl Address {
    pub fn starts(self, mapping: &Mapping) -> bool {
        (self.bank, self.offset) == (mapping.bank, mapping.address)
    }
}

pub fn addressed_file(text: &str) -> Result<(Address, PathBuf), &'static str> {
    named_file(text).map_err(|_| "expected such as global:0=FILE or const1:0x40=FILE")
}
