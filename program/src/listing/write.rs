//! A module to a listing.

use std::io::{Result, Write};

use sassure_codec::{Codec, Instruction, Slot};

use super::VERSION;
use crate::{Banks, Kernel, Module};

const BYTES_PER_LINE: usize = 32;
const TEXT_COLUMNS: usize = 52;
const COMMENT_COLUMN: usize = 84;

pub fn write_module_header(out: &mut dyn Write, module: &Module) -> Result<()> {
    writeln!(out, ".listing {VERSION}\n.isa {}", module.isa)?;
    write_banks(out, &module.constants)?;
    for variable in &module.variables {
        let (name, bank, extent) = (&variable.name, variable.bank, variable.extent);
        writeln!(out, ".variable {}, {bank}, {:#x}, {}", name.escape_default(), extent.offset, extent.size)?;
    }
    Ok(())
}

pub fn write_kernel_header(out: &mut dyn Write, kernel: &Kernel) -> Result<()> {
    writeln!(out, "\n.kernel {}", kernel.name.escape_default())?;
    for parameter in &kernel.parameters {
        writeln!(out, ".parameter {:#x}, {}", parameter.offset, parameter.size)?;
    }
    for (directive, size) in [("shared", kernel.shared_bytes), ("local", kernel.local_bytes)] {
        if size != 0 {
            writeln!(out, ".{directive} {size}")?;
        }
    }
    if kernel.obstacle.is_some() {
        writeln!(out, ".unlinked")?;
    }
    write_banks(out, &kernel.constants)
}

/// One line: the instruction, or the bare word if the spec defines none.
pub fn write_code(
    out: &mut dyn Write,
    codec: &Codec,
    slot: Slot,
    instruction: Option<&Instruction>,
    comment: Option<&str>,
) -> Result<()> {
    let line = match instruction.map(|instruction| codec.annotated(instruction, slot.offset)) {
        Some((text, Some(annotation))) => format!("{:TEXT_COLUMNS$} {annotation}", text + " ;"),
        Some((text, None)) => text + " ;",
        None => format!(".word {:#0digits$x}  // unknown", slot.word, digits = slot.length as usize / 4 + 2),
    };
    match comment {
        Some(comment) => writeln!(out, "  /*{:04x}*/  {line:COMMENT_COLUMN$} // {comment}", slot.offset),
        None => writeln!(out, "  /*{:04x}*/  {line}", slot.offset),
    }
}

fn write_banks(out: &mut dyn Write, banks: &Banks) -> Result<()> {
    for (bank, bytes) in banks {
        writeln!(out, ".constant {bank}, {}", bytes.len())?;
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        for line in bytes[..used].chunks(BYTES_PER_LINE) {
            writeln!(out, ".bytes {}", hex::encode(line))?;
        }
    }
    Ok(())
}
