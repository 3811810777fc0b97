//! Writes a module as a listing: the code first, and what else the container holds after it.
//!
//! Code is printed on all cores, in tasks that bound the memory. Each thread memoises its lines
//! by their words.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rayon::prelude::*;
use sassure_codec::{Codec, Decoding, Instruction, Label, LineLayout, Slot};
use sassure_lang::InstrId;

use super::labelling::{Labelling, label_of};
use super::memo::Memo;
use super::syntax::VERSION;
use super::{packed, pipeline};
use crate::cubin::{CodeAddress, References};
use crate::labels::{instruction_label, place_label};
use crate::module::{Banks, Extent, Kernel, Module};
use crate::names::demangled;

const BYTES_PER_LINE: usize = 32;
const TEXT_COLUMNS: usize = 52;
const COMMENT_COLUMN: usize = 96;
/// A task prints about this much code.
const TASK_BYTES: usize = 12 << 10;
/// The room for a task's text, which nearly always is enough.
const TEXT_BYTES: usize = 192 << 10;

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
    call: OnceLock<Option<InstrId>>,
    /// Texts that have been written. Using them again is quicker than getting new pages.
    spare_texts: Mutex<Vec<Vec<u8>>>,
}

/// A kernel, or code alone.
struct Section<'k> {
    kernel: Option<&'k Kernel>,
    code: &'k [u8],
    labelling: Labelling,
}

/// Stretches of code that one thread prints.
type Task<'s> = Vec<(&'s Section<'s>, Range<usize>)>;

/// Some of a listing.
struct Printed {
    text: Vec<u8>,
    unknown_words: u64,
}

impl<'a> Writer<'a> {
    pub fn new(codec: &'a Codec, style: Style) -> Self {
        Writer {
            codec,
            style,
            call: OnceLock::new(),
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
    pub fn kernels<'k>(
        &self,
        out: &mut dyn Write,
        kernels: Vec<(&'k Kernel, References)>,
    ) -> io::Result<u64> {
        let label = |(kernel, references): (&'k Kernel, References)| {
            let Some(code) = kernel.code.bytes() else {
                let name = printable(&kernel.name);
                return Err(io::Error::other(format!(
                    "{name} has no machine code to list"
                )));
            };
            Ok(self.section(Some(kernel), code, references))
        };
        let sections: io::Result<Vec<Section>> = kernels.into_par_iter().map(label).collect();
        self.write_sections(out, &sections?)
    }

    /// Writes code alone, and gives the number of words that the spec does not define.
    pub fn code(
        &self,
        out: &mut dyn Write,
        code: &[u8],
        references: References,
    ) -> io::Result<u64> {
        self.write_sections(out, &[self.section(None, code, references)])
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

    fn section<'k>(
        &self,
        kernel: Option<&'k Kernel>,
        code: &'k [u8],
        references: References,
    ) -> Section<'k> {
        let codec = self.codec;
        let find_call = || codec.role("call").ok().map(|call| codec.form(&call).instr);
        let is_call = |instr| *self.call.get_or_init(find_call) == Some(instr);
        Section {
            kernel,
            code,
            labelling: Labelling::new(codec, code, is_call, references),
        }
    }

    /// Gives the number of words that the spec does not define.
    fn write_sections(&self, out: &mut dyn Write, sections: &[Section]) -> io::Result<u64> {
        let tasks = self.tasks(sections);
        let mut unknown_words = 0;
        let mut write = |printed: io::Result<Printed>| {
            let mut printed = printed?;
            out.write_all(&printed.text)?;
            unknown_words += printed.unknown_words;
            printed.text.clear();
            lock(&self.spare_texts).push(printed.text);
            io::Result::Ok(())
        };
        if let [only] = &tasks[..] {
            // It is not worth threads, nor room for more than it needs.
            write(self.print_task(only, &mut Memo::small(), Vec::new()))?;
        } else {
            let new_printer = || {
                let mut memo = Memo::large();
                let tasks = &tasks;
                move |number: usize| self.print_task(&tasks[number], &mut memo, self.spare_text())
            };
            pipeline::in_order(tasks.len(), new_printer, write)?;
        }
        Ok(unknown_words)
    }

    /// Cuts long sections, and puts short ones together.
    fn tasks<'s>(&self, sections: &'s [Section]) -> Vec<Task<'s>> {
        let mut tasks: Vec<Task> = Vec::new();
        let mut bytes = TASK_BYTES;
        for section in sections {
            for range in self.codec.stretches(section.code, TASK_BYTES) {
                bytes += range.len().max(1);
                match tasks.last_mut() {
                    Some(task) if bytes <= TASK_BYTES => task.push((section, range)),
                    _ => {
                        bytes = range.len();
                        tasks.push(vec![(section, range)]);
                    }
                }
            }
        }
        tasks
    }

    fn print_task(&self, task: &Task, memo: &mut Memo, mut text: Vec<u8>) -> io::Result<Printed> {
        let mut unknown_words = 0;
        for (section, range) in task {
            if let Some(kernel) = section.kernel.filter(|_| range.start == 0) {
                self.write_head(&mut text, kernel)?;
            }
            unknown_words += self.print_code(&mut text, memo, section, range);
            if range.end == section.code.len() {
                write_tail(&mut text, section)?;
            }
        }
        Ok(Printed {
            text,
            unknown_words,
        })
    }

    fn write_head(&self, out: &mut dyn Write, kernel: &Kernel) -> io::Result<()> {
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
        Ok(())
    }

    /// Appends the lines of some of a section's bytes, and gives the number of unknown words.
    fn print_code(
        &self,
        text: &mut Vec<u8>,
        memo: &mut Memo,
        section: &Section,
        range: &Range<usize>,
    ) -> u64 {
        let labelling = &section.labelling;
        let offsets = range.start as u64..range.end as u64;
        let mut places = labelling.places.range(offsets.clone()).peekable();
        let mut labelled = labelling.instructions.range(offsets.clone()).peekable();
        let mut holders = labelling.operands.range(offsets.clone()).peekable();

        let slots: Vec<Slot> = self
            .codec
            .whole_slots(&section.code[range.clone()])
            .collect();
        memo.prefetch(slots.iter().map(|slot| slot.word));
        let mut decoding = Decoding::default();
        let mut unknown_words = 0;
        for mut slot in slots {
            slot.offset += offsets.start;
            while let Some(&place) = places.next_if(|&&place| place <= slot.offset) {
                let _ = writeln!(text, "{}:", place_label(place));
            }
            let line_start = text.len();
            write_offset(text, slot.offset);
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
                let text_start = text.len();
                self.print_instruction(text, slot, &mut decoding, operand);
                if let Some(gloss) = self.style.gloss {
                    let gap = COMMENT_COLUMN.saturating_sub(text.len() - line_start);
                    let gloss = gloss(self.codec, &decoding.instruction, slot.offset);
                    let _ = write!(text, "{:gap$} // {gloss}", "");
                } else if operand.is_none() && !self.codec.may_branch(slot.word) {
                    memo.add(slot.word, &text[text_start..]);
                }
            } else {
                unknown_words += 1;
                let width = "0x".len() + slot.length as usize / 4;
                let _ = write!(text, ".word {:#0width$x}  // unknown", slot.word);
            }
            text.push(b'\n');
        }
        unknown_words
    }

    /// Appends the line of the slot's instruction.
    fn print_instruction(
        &self,
        text: &mut Vec<u8>,
        slot: Slot,
        decoding: &mut Decoding,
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
        self.codec.write_line(text, decoding, layout);
    }

    fn spare_text(&self) -> Vec<u8> {
        let spare = lock(&self.spare_texts).pop();
        spare.unwrap_or_else(|| Vec::with_capacity(TEXT_BYTES))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes what follows a section's last instruction.
fn write_tail(out: &mut dyn Write, section: &Section) -> io::Result<()> {
    let end = section.code.len() as u64;
    let mut operands = section.labelling.operands.values();
    if operands.any(|operand| operand.value == end) {
        writeln!(out, "{}:", place_label(end))?;
    }
    match section.kernel {
        Some(kernel) if kernel.code.bytes().is_some() => write_banks(out, &kernel.constants),
        _ => Ok(()),
    }
}

/// Writes at least four hex digits in a comment. Every line has one, and `write!` is slow.
fn write_offset(text: &mut Vec<u8>, offset: u64) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let digit = |place: u32| DIGITS[(offset >> (4 * place)) as usize % 16];
    text.extend_from_slice(b"  /*");
    for place in (4..=offset.max(1).ilog2() / 4).rev() {
        text.push(digit(place));
    }
    let [a, b, c, d] = [3, 2, 1, 0].map(digit);
    text.extend_from_slice(&[a, b, c, d, b'*', b'/', b' ', b' ']);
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
