//! Writes a module as a listing: the code first, and what else the container holds after it.
//!
//! Code is printed on all cores, in batches that bound the memory. Each thread memoises its lines
//! by their words.

use std::io::{self, Write};
use std::iter::Peekable;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use sassure_codec::{Codec, Decoding, Instruction, Label, LineLayout, Slot};
use sassure_lang::InstrId;

use super::labelling::{Labelling, follows_control, label_of};
use super::memo::Memo;
use super::packed;
use super::syntax::VERSION;
use crate::cubin::{CodeAddress, References};
use crate::labels::{instruction_label, place_label};
use crate::module::{Banks, Extent, Kernel, Module};
use crate::names::demangled;

const BYTES_PER_LINE: usize = 32;
const TEXT_COLUMNS: usize = 52;
const COMMENT_COLUMN: usize = 96;
/// The instructions of one kernel that are printed together, on all cores.
const BATCH_SLOTS: usize = 1 << 14;
const SLOTS_PER_TASK: usize = 1024;
/// The code of small kernels that is printed together.
const BATCH_BYTES: usize = 1 << 17;
/// A kernel with more code is written as it is printed.
const MAX_SMALL_BYTES: usize = 1 << 18;

/// Says what an instruction at an offset does.
type Gloss = fn(&Codec, &Instruction, u64) -> String;

#[derive(Clone, Copy, Default)]
pub struct Style {
    /// Gives each kernel's C++ name in a comment.
    pub demangle: bool,
    pub gloss: Option<Gloss>,
}

pub struct Writer<'a> {
    codec: &'a Codec,
    style: Style,
    /// The instruction that calls, with a return offset that an earlier one loads as a number.
    call: Option<InstrId>,
    /// One for each thread.
    memos: Vec<Mutex<Memo>>,
    /// Texts that have been written. Using them again is quicker than getting new pages.
    spare_texts: Mutex<Vec<Vec<u8>>>,
}

/// Some of a listing.
struct Printed {
    text: Vec<u8>,
    unknown_words: u64,
}

impl<'a> Writer<'a> {
    pub fn new(codec: &'a Codec, style: Style) -> Self {
        let threads = rayon::current_num_threads();
        Writer {
            codec,
            style,
            call: codec.role("call").ok().map(|call| codec.form(&call).instr),
            memos: (0..threads).map(|_| Mutex::new(Memo::new())).collect(),
            spare_texts: Mutex::default(),
        }
    }

    pub fn start(&self, out: &mut dyn Write) -> io::Result<()> {
        self.start_for(out, &self.codec.isa().name)
    }

    /// A sibling keeps its own name, since its timing may differ.
    pub fn start_for(&self, out: &mut dyn Write, target: &str) -> io::Result<()> {
        let isa = self.codec.isa();
        let name = if isa.answers_to(target) {
            target
        } else {
            &isa.name
        };
        writeln!(out, ".listing {VERSION}\n.isa {name}")
    }

    /// Gives the number of words that the spec does not define. Code must be a whole number of
    /// instructions.
    pub fn kernels(
        &self,
        out: &mut dyn Write,
        kernels: Vec<(&Kernel, References)>,
    ) -> io::Result<u64> {
        let mut pending = kernels.into_iter().peekable();
        let mut unknown_words = 0;
        let mut printed = Vec::new();
        loop {
            // One batch is written while the next is printed.
            let batch = take_small_kernels(&mut pending);
            let mut next = Ok(Vec::new());
            unknown_words += rayon::in_place_scope(|scope| {
                scope.spawn(|_| next = self.print_kernels(batch));
                self.write_printed(out, printed)
            })?;
            printed = next?;
            if printed.is_empty() {
                let Some((large, references)) = pending.next() else {
                    return Ok(unknown_words);
                };
                unknown_words += self.kernel(out, large, references)?;
            }
        }
    }

    /// Writes code alone, and gives the number of words that the spec does not define.
    pub fn code(
        &self,
        out: &mut dyn Write,
        code: &[u8],
        references: References,
    ) -> io::Result<u64> {
        let labelling = Labelling::new(self.codec, code, self.call, references);
        let mut slots = self.codec.whole_slots(code).peekable();
        let mut unknown_words = 0;
        while slots.peek().is_some() {
            let batch: Vec<Slot> = slots.by_ref().take(BATCH_SLOTS).collect();
            let printed = batch
                .par_chunks(SLOTS_PER_TASK)
                .map(|slots| self.print_slots(slots, &labelling))
                .collect();
            unknown_words += self.write_printed(out, printed)?;
        }
        let end = code.len() as u64;
        if labelling
            .operands
            .values()
            .any(|operand| operand.value == end)
        {
            writeln!(out, "{}:", place_label(end))?;
        }
        Ok(unknown_words)
    }

    /// Writes the module's constants and variables, and then its cubin, which has been
    /// [hollowed](crate::cubin::hollow()).
    pub fn finish(&self, out: &mut dyn Write, module: &Module, hollow: &[u8]) -> io::Result<()> {
        writeln!(out, "\n.module")?;
        write_banks(out, &module.constants)?;
        for variable in &module.variables {
            let name = printable(&variable.name);
            let Extent { offset, size } = variable.extent;
            writeln!(
                out,
                ".variable {name}, {}, {offset:#x}, {size}",
                variable.bank
            )?;
        }
        for (name, &has_pointers) in &module.pointer_variables {
            let directive = if has_pointers {
                ".pointers"
            } else {
                ".numbers"
            };
            writeln!(out, "{directive} {}", printable(name))?;
        }
        writeln!(
            out,
            "\n// The rest of the cubin, which `asm` needs as it is."
        )?;
        packed::write(out, hollow)
    }

    fn print_kernels(&self, kernels: Vec<(&Kernel, References)>) -> io::Result<Vec<Printed>> {
        let print = |(kernel, references)| {
            let mut text = self.spare_text();
            let unknown_words = self.kernel(&mut text, kernel, references)?;
            Ok(Printed {
                text,
                unknown_words,
            })
        };
        kernels.into_par_iter().map(print).collect()
    }

    fn kernel(
        &self,
        out: &mut dyn Write,
        kernel: &Kernel,
        references: References,
    ) -> io::Result<u64> {
        writeln!(out)?;
        if self.style.demangle
            && let Some(name) = demangled(&kernel.name)
        {
            writeln!(out, "// {}", printable(&name))?;
        }
        writeln!(out, ".kernel {}", printable(&kernel.name))?;
        for Extent { offset, size } in &kernel.parameters {
            writeln!(out, ".parameter {offset:#x}, {size}")?;
        }
        if kernel.shared_bytes != 0 {
            writeln!(out, ".shared {}", kernel.shared_bytes)?;
        }
        if kernel.local_bytes != 0 {
            writeln!(out, ".local {}", kernel.local_bytes)?;
        }
        if kernel.obstacle.is_some() {
            writeln!(out, ".unlinked")?;
        }
        let Some(code) = kernel.code.bytes() else {
            return Ok(0);
        };
        let unknown_words = self.code(out, code, references)?;
        write_banks(out, &kernel.constants)?;
        Ok(unknown_words)
    }

    fn print_slots(&self, slots: &[Slot], labelling: &Labelling) -> Printed {
        let first = slots[0];
        let last = slots[slots.len() - 1].offset;
        let mut start = first.offset;
        if follows_control(self.codec, start) {
            start -= u64::from(first.length / 8);
        }
        let mut places = labelling.places.range(start..=last).peekable();
        let mut labelled = labelling.instructions.range(first.offset..=last).peekable();
        let mut holders = labelling.operands.range(first.offset..=last).peekable();
        let mut memo = self.own_memo();
        let mut text = self.spare_text();
        let mut line = String::new();
        let mut decoding = Decoding::default();
        let mut unknown_words = 0;
        for &slot in slots {
            while let Some(&place) = places.next_if(|&&place| place <= slot.offset) {
                let _ = writeln!(text, "{}:", place_label(place));
            }
            let line_start = text.len();
            write_offset(&mut text, slot.offset);
            while let Some(&offset) = labelled.next_if(|&&offset| offset <= slot.offset) {
                if offset == slot.offset {
                    let _ = write!(text, "{}: ", instruction_label(offset));
                }
            }
            let mut operand = None;
            while let Some((&holder, address)) = holders.next_if(|(at, _)| **at <= slot.offset) {
                operand = (holder == slot.offset).then_some(address);
            }

            if operand.is_none()
                && let Some(known) = memo.get(slot.word)
            {
                text.extend_from_slice(known);
            } else if self.codec.decode_into(slot.word, &mut decoding) {
                self.print_instruction(&mut line, slot, &decoding, operand);
                text.extend_from_slice(line.as_bytes());
                if let Some(gloss) = self.style.gloss {
                    let gap = COMMENT_COLUMN.saturating_sub(text.len() - line_start);
                    let gloss = gloss(self.codec, &decoding.instruction, slot.offset);
                    let _ = write!(text, "{:gap$} // {gloss}", "");
                } else if operand.is_none() && !self.codec.may_branch(slot.word) {
                    memo.add(slot.word, line.as_bytes());
                }
            } else {
                unknown_words += 1;
                let width = "0x".len() + slot.length as usize / 4;
                let _ = write!(text, ".word {:#0width$x}  // unknown", slot.word);
            }
            text.push(b'\n');
        }
        Printed {
            text,
            unknown_words,
        }
    }

    /// Makes `line` that of the slot's instruction.
    fn print_instruction(
        &self,
        line: &mut String,
        slot: Slot,
        decoding: &Decoding,
        operand: Option<&CodeAddress>,
    ) {
        let label = operand.map(|operand| (operand.field, label_of(self.codec, operand)));
        let layout = LineLayout {
            offset: slot.offset,
            label: label.as_ref().map(|(field, name)| Label {
                field: *field,
                name,
            }),
            column: TEXT_COLUMNS,
        };
        line.clear();
        self.codec
            .write_line(line, &decoding.instruction, &decoding.values, layout);
    }

    fn own_memo(&self) -> MutexGuard<'_, Memo> {
        let thread = rayon::current_thread_index().unwrap_or(0) % self.memos.len();
        lock(&self.memos[thread])
    }

    fn spare_text(&self) -> Vec<u8> {
        lock(&self.spare_texts).pop().unwrap_or_default()
    }

    /// Gives the number of unknown words.
    fn write_printed(&self, out: &mut dyn Write, parts: Vec<Printed>) -> io::Result<u64> {
        let mut unknown_words = 0;
        for mut part in parts {
            out.write_all(&part.text)?;
            unknown_words += part.unknown_words;
            part.text.clear();
            lock(&self.spare_texts).push(part.text);
        }
        Ok(unknown_words)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn code_size(kernel: &Kernel) -> usize {
    kernel.code.bytes().map_or(0, <[u8]>::len)
}

/// Takes kernels until the batch is full, or a large one comes.
fn take_small_kernels<'k>(
    pending: &mut Peekable<impl Iterator<Item = (&'k Kernel, References)>>,
) -> Vec<(&'k Kernel, References)> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    while bytes < BATCH_BYTES
        && let Some(next) = pending.next_if(|(kernel, _)| code_size(kernel) <= MAX_SMALL_BYTES)
    {
        bytes += code_size(next.0);
        batch.push(next);
    }
    batch
}

/// Writes at least four hex digits in a comment. Every line has one, and `write!` is slow.
fn write_offset(text: &mut Vec<u8>, offset: u64) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let highest_place = (offset | 0x1000).ilog2() / 4;
    text.extend_from_slice(b"  /*");
    for place in (0..=highest_place).rev() {
        let digit = (offset >> (4 * place)) & 0xf;
        text.push(DIGITS[digit as usize]);
    }
    text.extend_from_slice(b"*/  ");
}

/// A name from a file must not be able to start a line of its own.
fn printable(name: &str) -> String {
    name.replace(char::is_control, "?")
}

/// The zeros at the end of a bank are left out.
fn write_banks(out: &mut dyn Write, banks: &Banks) -> io::Result<()> {
    for (bank, bytes) in banks {
        writeln!(out, ".constant {bank}, {}", bytes.len())?;
        let last = bytes.iter().rposition(|&byte| byte != 0);
        for line in bytes[..last.map_or(0, |last| last + 1)].chunks(BYTES_PER_LINE) {
            writeln!(out, ".bytes {}", hex::encode(line))?;
        }
    }
    Ok(())
}
