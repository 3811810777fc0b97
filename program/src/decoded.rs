//! A kernel's code as a list of instructions, ready to run.

use sassure_codec::{Codec, Instruction};
use sassure_lang::FieldKind;

use crate::{Code, Statement};

/// How far before a call the compiler may load its return offset.
pub(crate) const MOST_BEFORE_CALL: usize = 256;

/// The instruction's whole-word immediate, if that is `value`.
pub(crate) fn field_holding(codec: &Codec, instruction: &Instruction, value: u64) -> Option<usize> {
    codec.form(instruction).fields.iter().zip(&instruction.fields).position(|(field, &held)| {
        held == value && field.width == 32 && matches!(field.kind, FieldKind::Unsigned | FieldKind::Signed)
    })
}

#[derive(Clone)]
pub struct Decoded<'c> {
    pub codec: &'c Codec,
    pub entries: Vec<Entry>,
    end: u64,
    /// By entry, for code that came as statements.
    written: Vec<Option<String>>,
}

#[derive(Clone)]
pub struct Entry {
    pub offset: u64,
    /// The instruction, or in hex the word that the spec does not define, or why a statement cannot be read.
    pub instruction: Result<Instruction, String>,
}

impl<'c> Decoded<'c> {
    pub fn new(codec: &'c Codec, code: &Code) -> Result<Self, String> {
        match code {
            Code::Instructions(statements) => {
                let entry = |(offset, statement): (u64, &Statement)| Entry {
                    offset,
                    instruction: statement.instruction.clone(),
                };
                let written = statements.iter().map(|statement| statement.written.clone()).collect();
                Ok(Decoded {
                    codec,
                    entries: (0..).zip(statements).map(entry).collect(),
                    end: statements.len() as u64,
                    written,
                })
            }
            Code::Bytes(bytes) => {
                let entries = codec.slots(bytes).map(|slot| {
                    slot.map(|slot| Entry {
                        offset: slot.offset,
                        instruction: codec.decode(slot.word).ok_or_else(|| slot.hex()),
                    })
                });
                let end = codec.instruction_offset(bytes.len() as u64);
                Ok(Decoded { codec, entries: entries.collect::<Result<_, _>>()?, end, written: Vec::new() })
            }
        }
    }

    /// The instructions, each at the offset that it would have as code.
    pub fn of_instructions(codec: &'c Codec, instructions: &[Instruction]) -> Self {
        let mut decoded =
            Decoded { codec, entries: Vec::new(), end: codec.instruction_offset(0), written: Vec::new() };
        for instruction in instructions {
            decoded.entries.push(Entry { offset: decoded.end, instruction: Ok(instruction.clone()) });
            decoded.end = codec.instruction_offset(decoded.end + codec.form(instruction).stride());
        }
        decoded
    }

    /// The index of the instruction that a jump to `target` reaches. The end of the code counts as one.
    pub fn index_of(&self, target: u64) -> Option<usize> {
        let offset = self.codec.instruction_offset(Some(target).filter(|&target| target <= self.end)?);
        let found = self.entries.binary_search_by_key(&offset, |entry| entry.offset).ok();
        found.or((offset == self.end).then_some(self.entries.len()))
    }

    /// The instruction that loads a call's return offset as a number, and the field that holds it.
    pub fn return_loader(&self, call: usize) -> Option<(usize, usize)> {
        let next = self.entries.get(call + 1).map_or(self.end, |entry| entry.offset);
        (call.saturating_sub(MOST_BEFORE_CALL)..call).rev().find_map(|index| {
            Some((index, field_holding(self.codec, self.entries[index].instruction.as_ref().ok()?, next)?))
        })
    }

    /// The instruction at this index as text, for messages.
    pub fn text(&self, index: usize) -> String {
        let entry = &self.entries[index];
        match (self.written.get(index), &entry.instruction) {
            (Some(Some(text)), _) | (_, Err(text)) => text.clone(),
            (_, Ok(known)) => self.codec.text(known, entry.offset),
        }
    }

    /// Why the statement at this index cannot be read, with its place, if it cannot.
    pub fn unreadable(&self, index: usize) -> Option<&str> {
        self.written.get(index).and(self.entries[index].instruction.as_ref().err()).map(String::as_str)
    }
}
