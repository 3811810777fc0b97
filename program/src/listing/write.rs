//! A module to a listing: the code first, and what else the container holds after it.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use base64::prelude::{BASE64_URL_SAFE, Engine};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use sassure_codec::{Codec, Instruction, Slot};
use sassure_lang::InstrId;

use super::{VERSION, instruction_label, place_label};
use crate::cubin::Landmarks;
use crate::decoded::{MOST_BEFORE_CALL, field_holding};
use crate::{Banks, Code, Kernel, Module};

const BYTES_PER_LINE: usize = 32;
const PACKED_BYTES_PER_LINE: usize = 768;
const TEXT_COLUMNS: usize = 52;
const COMMENT_COLUMN: usize = 96;
/// Instructions that are printed together on all cores, and by one core.
const BATCH: usize = 1 << 16;
const SLOTS_PER_TASK: usize = 4096;
/// Code of small kernels that is printed together.
const BATCH_BYTES: usize = 1 << 19;
/// A kernel with more code is written as it is printed.
const LARGE_BYTES: usize = 1 << 20;
const TEXT_PER_BYTE: usize = 8;

/// Lines that are kept for words that come again, over all threads.
const MOST_REMEMBERED: usize = 1 << 17;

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
    /// One for each thread. Unrolled loops and a template's instances say the same words over and over.
    remembered: Vec<Mutex<Remembered>>,
}

#[derive(Default)]
struct Remembered {
    text: String,
    lines: FxHashMap<u128, Range<usize>>,
}

impl Remembered {
    fn get(&self, word: u128) -> Option<&str> {
        self.lines.get(&word).map(|line| &self.text[line.clone()])
    }

    fn add(&mut self, word: u128, line: &str) {
        self.lines.insert(word, self.text.len()..self.text.len() + line.len());
        self.text.push_str(line);
    }
}

/// What is labelled in one kernel.
#[derive(Default)]
struct Labelled {
    landmarks: Landmarks,
    /// By an instruction's offset, the field that is printed as a label, and that label's offset.
    operands: FxHashMap<u64, (usize, u64)>,
}

impl<'a> Writer<'a> {
    pub fn new(codec: &'a Codec, style: Style) -> Self {
        let call = codec.role("call").ok().map(|call| codec.form(&call).instr);
        let remembered = (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect();
        Writer { codec, style, call, remembered }
    }

    pub fn start(&self, out: &mut dyn Write) -> io::Result<()> {
        self.start_for(out, &self.codec.isa().name)
    }

    /// A sibling keeps its own name, since its timing may differ.
    pub fn start_for(&self, out: &mut dyn Write, target: &str) -> io::Result<()> {
        let isa = self.codec.isa();
        writeln!(out, ".listing {VERSION}\n.isa {}", if isa.answers_to(target) { target } else { &isa.name })
    }

    /// Gives the number of words that the spec does not define. Code must be a whole number of instructions.
    pub fn kernels(&self, out: &mut dyn Write, kernels: Vec<(&Kernel, Landmarks)>) -> io::Result<u64> {
        let size = |kernel: &Kernel| if let Code::Bytes(code) = &kernel.code { code.len() } else { 0 };
        let (mut pending, mut unknown) = (kernels.into_iter().peekable(), 0);
        let mut printed: Vec<(Vec<u8>, u64)> = Vec::new();
        loop {
            let (mut room, mut next) = (BATCH_BYTES, Ok(Vec::new()));
            let batch = Vec::from_iter(std::iter::from_fn(|| {
                let (kernel, landmarks) =
                    pending.next_if(|(next, _)| room != 0 && size(next) <= LARGE_BYTES)?;
                room = room.saturating_sub(size(kernel));
                Some((kernel, landmarks))
            }));
            let print = |(kernel, landmarks)| {
                let mut text = Vec::with_capacity(size(kernel) * TEXT_PER_BYTE);
                self.kernel(&mut text, kernel, landmarks).map(|unknown| (text, unknown))
            };
            // One batch is written while the next is printed.
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| next = batch.into_par_iter().map(print).collect());
                unknown += printed.iter().map(|(_, count)| count).sum::<u64>();
                printed.drain(..).try_for_each(|(text, _)| out.write_all(&text))
            })?;
            printed = next?;
            if printed.is_empty() {
                let Some((large, landmarks)) = pending.next() else { return Ok(unknown) };
                unknown += self.kernel(out, large, landmarks)?;
            }
        }
    }

    fn kernel(&self, out: &mut dyn Write, kernel: &Kernel, landmarks: Landmarks) -> io::Result<u64> {
        writeln!(out)?;
        if let Some(name) = crate::demangled(&kernel.name).filter(|_| self.style.demangle) {
            writeln!(out, "// {}", printable(&name))?;
        }
        writeln!(out, ".kernel {}", printable(&kernel.name))?;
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
        let Code::Bytes(code) = &kernel.code else { return Ok(0) };
        let unknown = self.code(out, code, landmarks)?;
        write_banks(out, &kernel.constants)?;
        Ok(unknown)
    }

    pub fn code(&self, out: &mut dyn Write, code: &[u8], landmarks: Landmarks) -> io::Result<u64> {
        let (labelled, mut slots, mut unknown) =
            (self.label(code, landmarks), self.codec.slots(code).flatten(), 0);
        while let batch @ [_, ..] = &slots.by_ref().take(BATCH).collect::<Vec<_>>()[..] {
            for (text, count) in
                batch.par_chunks(SLOTS_PER_TASK).map(|slots| self.lines(slots, &labelled)).collect::<Vec<_>>()
            {
                out.write_all(text.as_bytes())?;
                unknown += count;
            }
        }
        if labelled.operands.values().any(|&(_, target)| target == code.len() as u64) {
            writeln!(out, "{}:", place_label(code.len() as u64))?;
        }
        Ok(unknown)
    }

    /// The text for some slots, and how many of them are unknown.
    fn lines(&self, slots: &[Slot], Labelled { landmarks, operands }: &Labelled) -> (String, u64) {
        let (mut text, mut unknown) = (String::with_capacity(slots.len() * COMMENT_COLUMN), 0);
        let (first, last) = (slots[0].offset, slots[slots.len() - 1].offset);
        let from = if self.follows_control(first) { first - u64::from(slots[0].length / 8) } else { first };
        let mut places = landmarks
            .places
            .range(from..=last)
            .copied()
            .filter(|&place| place != 0 && !self.follows_control(place))
            .peekable();
        let mut instructions = landmarks.instructions.range(first..=last).copied().peekable();
        let thread = rayon::current_thread_index().unwrap_or(0) % self.remembered.len();
        let mut written = self.remembered[thread].lock().unwrap_or_else(PoisonError::into_inner);
        if written.lines.len() > MOST_REMEMBERED / self.remembered.len() {
            *written = Remembered::default();
        }
        for slot in slots {
            while let Some(place) = places.next_if(|&place| place <= slot.offset) {
                let _ = writeln!(text, "{}:", place_label(place));
            }
            let start = text.len();
            write_offset(&mut text, slot.offset);
            if std::iter::from_fn(|| instructions.next_if(|&offset| offset <= slot.offset)).last()
                == Some(slot.offset)
            {
                let _ = write!(text, "{}: ", instruction_label(slot.offset));
            }
            let (operand, begins) = (operands.get(&slot.offset), text.len());
            if let Some(earlier) = written.get(slot.word).filter(|_| operand.is_none()) {
                text.push_str(earlier);
            } else if let Some((instruction, values)) = self.codec.decode_with_values(slot.word) {
                let label = operand.map(|&(field, target)| {
                    (
                        field,
                        if self.follows_control(target) {
                            instruction_label(target)
                        } else {
                            place_label(target)
                        },
                    )
                });
                let label = label.as_ref().map(|(field, name)| (*field, &**name));
                self.codec.write_line(&mut text, &instruction, &values, slot.offset, label, TEXT_COLUMNS);
                if let Some(gloss) = self.style.gloss {
                    let gap = COMMENT_COLUMN.saturating_sub(text.len() - start);
                    let _ = write!(text, "{:gap$} // {}", "", gloss(self.codec, &instruction, slot.offset));
                } else if label.is_none() && !self.codec.may_branch(slot.word) {
                    written.add(slot.word, &text[begins..]);
                }
            } else {
                unknown += 1;
                let _ = write!(
                    text,
                    ".word {:#0digits$x}  // unknown",
                    slot.word,
                    digits = slot.length as usize / 4 + 2
                );
            }
            text.push('\n');
        }
        (text, unknown)
    }

    /// The module's constants and variables, and then the cubin that has been [hollowed](crate::cubin::hollow).
    pub fn finish(&self, out: &mut dyn Write, module: &Module, hollow: &[u8]) -> io::Result<()> {
        writeln!(out, "\n.module")?;
        write_banks(out, &module.constants)?;
        for variable in &module.variables {
            let (name, bank, extent) = (printable(&variable.name), variable.bank, variable.extent);
            writeln!(out, ".variable {name}, {bank}, {:#x}, {}", extent.offset, extent.size)?;
        }
        writeln!(
            out,
            "\n// The rest of the cubin, which `asm` needs as it is.\n.container {}",
            hollow.len()
        )?;
        for line in lz4_flex::block::compress(hollow).chunks(PACKED_BYTES_PER_LINE) {
            // In the standard alphabet, `//` would start a comment.
            writeln!(out, ".packed {}", BASE64_URL_SAFE.encode(line))?;
        }
        Ok(())
    }

    /// A label on a line of its own cannot have such an offset, since it names the control word.
    fn follows_control(&self, offset: u64) -> bool {
        let word = u64::from(self.codec.length_of(0) / 8);
        self.codec.isa().bundle.is_some()
            && offset >= word
            && self.codec.instruction_offset(offset - word) == offset
    }

    /// Offset 0 gets no label: it is the origin that returns count from, wherever code is inserted.
    fn label(&self, code: &[u8], mut landmarks: Landmarks) -> Labelled {
        let (codec, mut operands) = (self.codec, FxHashMap::default());
        let mut recent = std::collections::VecDeque::<Slot>::new();
        // With mixed lengths, only a walk tells where instructions start.
        let starts: Option<Vec<u64>> = (codec.isa().lengths.len() > 1)
            .then(|| codec.slots(code).flatten().map(|slot| slot.offset).collect());
        let word = u64::from(codec.length_of(0) / 8);
        let is_start = |offset: u64| match &starts {
            _ if offset == code.len() as u64 => true,
            Some(starts) => starts.binary_search(&offset).is_ok(),
            None => offset < code.len() as u64 && offset.is_multiple_of(word),
        };
        for slot in codec.slots(code).flatten() {
            if let Some(branch) = codec.may_branch(slot.word).then(|| codec.decode(slot.word)).flatten() {
                let (form, next) = (codec.form(&branch), slot.offset + codec.form(&branch).stride());
                let target = codec.target(&branch, slot.offset);
                operands.extend(
                    target
                        .filter(|&(_, target)| target != 0 && is_start(target))
                        .map(|operand| (slot.offset, operand)),
                );
                if Some(form.instr) == self.call {
                    operands.extend(recent.iter().rev().find_map(|earlier| {
                        Some((
                            earlier.offset,
                            (field_holding(codec, &codec.decode(earlier.word)?, next)?, next),
                        ))
                    }));
                }
            }
            recent.push_back(slot);
            if recent.len() > MOST_BEFORE_CALL {
                recent.pop_front();
            }
        }
        landmarks.places.extend(operands.values().map(|&(_, target)| target));
        landmarks.places.retain(|&place| is_start(place));
        landmarks.instructions.extend(landmarks.places.iter().filter(|&&place| self.follows_control(place)));
        Labelled { landmarks, operands }
    }
}

/// Every line has one, and `write!` is slow.
fn write_offset(text: &mut String, offset: u64) {
    let digit = |place: u32| char::from(b"0123456789abcdef"[(offset >> (4 * place) & 15) as usize]);
    text.push_str("  /*");
    text.extend((0..=(offset | 0x1000).ilog2() / 4).rev().map(digit));
    text.push_str("*/  ");
}

/// A name from a file must not be able to start a line of its own.
fn printable(name: &str) -> String {
    name.replace(char::is_control, "?")
}

fn write_banks(out: &mut dyn Write, banks: &Banks) -> io::Result<()> {
    for (bank, bytes) in banks {
        writeln!(out, ".constant {bank}, {}", bytes.len())?;
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        for line in bytes[..used].chunks(BYTES_PER_LINE) {
            writeln!(out, ".bytes {}", hex::encode(line))?;
        }
    }
    Ok(())
}
