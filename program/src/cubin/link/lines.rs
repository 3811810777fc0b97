//! The source lines of code, from DWARF's `.debug_line`.

use std::collections::BTreeMap;

use gimli::{
    AttributeValue, DebugLine, DebugLineOffset, EndianSlice, LineInstruction, LineRow, LittleEndian,
};

use crate::SourceLine;

/// NVIDIA's extended opcode for inlined code. Its first operand is the row of the call, counted from 1 in the sequence.
const INLINED_CALL: u8 = 0x90;
const DEEPEST_INLINING: usize = 16;
const LONGEST_PATH: usize = 1024;

type Bytes<'s> = EndianSlice<'s, LittleEndian>;

struct Row {
    address: u64,
    file: u64,
    line: u64,
    /// From 1; 0 if the code is not inlined.
    call: usize,
}

/// The lines of the code below `end`. An offset in inlined code has one for each call, outermost first.
pub fn read(section: &[u8], end: u64) -> gimli::Result<Vec<SourceLine>> {
    let (mut lines, mut start) = (BTreeMap::new(), 0);
    while start < section.len() {
        let mut program =
            DebugLine::new(section, LittleEndian).program(DebugLineOffset(start), 8, None, None)?;
        let header = program.header().clone();
        start += usize::from(header.format().initial_length_size()) + header.unit_length();
        let (mut instructions, mut state) = (header.instructions(), LineRow::new(&header));
        let (mut rows, mut call) = (Vec::new(), 0);
        while let Some(instruction) = instructions.next_instruction(&header)? {
            if let LineInstruction::UnknownExtended(gimli::DwLne(INLINED_CALL), mut operands) = instruction {
                call = gimli::leb128::read::unsigned(&mut operands)? as usize;
            }
            if !state.execute(instruction, &mut program)? {
                continue;
            }
            let address = state.address();
            if state.end_sequence() {
                let has_code = |row: &&Row| row.address < address.min(end) && row.address.is_multiple_of(4);
                for row in rows.iter().filter(has_code) {
                    lines.insert(row.address, with_callers(row, &rows, &header));
                }
                let unknown = SourceLine { offset: address, file: String::new(), line: 0 };
                if address < end {
                    lines.entry(address).or_insert(vec![unknown]);
                }
                (rows, call) = (Vec::new(), 0);
            } else {
                rows.push(Row {
                    address,
                    file: state.file_index(),
                    line: state.line().map_or(0, u64::from),
                    call,
                });
            }
            state.reset(&header);
        }
    }
    Ok(lines.into_values().flatten().collect())
}

/// Calls into the toolkit's headers are left out, since the line that matters is the one that made them.
fn with_callers(row: &Row, rows: &[Row], header: &gimli::LineProgramHeader<Bytes>) -> Vec<SourceLine> {
    let chain = std::iter::successors(Some(row), |row| rows.get(row.call.checked_sub(1)?));
    let line =
        |inner: &Row| SourceLine { offset: row.address, file: path(header, inner.file), line: inner.line };
    let mut lines: Vec<SourceLine> = chain.take(DEEPEST_INLINING).map(line).collect();
    lines.reverse();
    while lines.len() > 1 && lines.pop_if(|line| is_toolkit_header(&line.file)).is_some() {}
    lines
}

/// `nvcc` finds its headers from its own folder.
fn is_toolkit_header(path: &str) -> bool {
    path.contains("/bin/../") || path.starts_with("/usr/include/") || path.starts_with("/usr/local/cuda")
}

fn path(header: &gimli::LineProgramHeader<Bytes>, file: u64) -> String {
    let text = |value: AttributeValue<Bytes>| match value {
        AttributeValue::String(bytes) if bytes.len() <= LONGEST_PATH => {
            Some(bytes.to_string_lossy().into_owned())
        }
        _ => None,
    };
    let Some(file) = header.file(file) else { return String::new() };
    match (file.directory(header).and_then(text), text(file.path_name()).unwrap_or_default()) {
        (Some(folder), name) if !name.starts_with('/') && !folder.is_empty() => format!("{folder}/{name}"),
        (_, name) => name,
    }
}
