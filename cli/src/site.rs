//! Places in a kernel, as they are shown to people.

use std::fmt;

use sassure_program::Decoded;

/// An instruction of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// Bytes into the kernel's code, or in PTX the instruction's index.
    pub offset: u64,
    pub text: String,
    /// The line that it came from, if the file says, and then each call that this was inlined at.
    pub source: Vec<SourceLine>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceLine {
    pub file: String,
    /// Counts from 1.
    pub line: u64,
}

/// A thread at an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    pub instruction: Instruction,
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

impl Instruction {
    pub(crate) fn new(kernel: &sassure_program::Kernel, code: &Decoded, index: usize) -> Instruction {
        let offset = code.entries[index].offset;
        let earlier = &kernel.lines[..kernel.lines.partition_point(|line| line.offset <= offset)];
        let start = earlier.last().map(|last| last.offset);
        let own = earlier.iter().rev().take_while(|line| Some(line.offset) == start && line.line != 0);
        let source = own.map(|line| SourceLine { file: line.file.clone(), line: line.line }).collect();
        Instruction { offset, text: code.text(index), source }
    }
}

impl Site {
    pub(crate) fn new(
        kernel: &sassure_program::Kernel,
        code: &Decoded,
        site: sassure_semantics::Site,
    ) -> Site {
        Site {
            instruction: Instruction::new(kernel, code, site.index),
            block: site.block,
            thread: site.thread,
        }
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Several indented lines.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Instruction { offset, text, source } = &self.instruction;
        writeln!(f, "  /*{offset:04x}*/ {text}")?;
        for (depth, line) in source.iter().enumerate() {
            writeln!(f, "  {} {line}", if depth == 0 { "at" } else { "inlined at" })?;
        }
        write!(f, "  in block {:?}, thread {:?}", self.block, self.thread)
    }
}
