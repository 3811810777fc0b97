//! A two-pass assembler for one kernel. The first pass lays out the labels, and the second parses
//! and encodes the instructions, on all cores.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use sassure_codec::{CodeWriter, Codec, Instruction, Parsed, Slot, Symbol};
use sassure_lang::{Diagnostic, ErrorKind, FieldKind, Role};

use super::assembly::Assembled;
use super::body::{Body, Statement};
use super::foreign::{self, BadPrefix};
use super::parsed::{Placeless, word_of};
use super::syntax::{has_annotation, number};
use crate::labels::{Labels, new_offset, place_label, undecided_offset};
use crate::module::Code;
use crate::source::Source;

/// This many statements are parsed together, and at least this many by one core.
const BATCH: usize = 8192;
const STATEMENTS_PER_TASK: usize = 1024;

pub struct Assembler<'a> {
    pub codec: &'a Codec,
    /// By the number of a text.
    pub parsed: &'a [Option<Placeless>],
    pub source: &'a Source<'a>,
    /// An index into the module's kernels.
    pub kernel: usize,
    pub lines: &'a mut Vec<Assembled>,
    pub warnings: &'a mut Vec<String>,
    /// By a line's offset in the source, the register that was chosen for its hidden source.
    pub descriptors: FxHashMap<usize, u64>,
}

/// A statement's bits.
struct Encoded<'a> {
    /// `None` for a `.word`, and perhaps for an encoded line that has an annotation.
    instruction: Option<Cow<'a, Instruction>>,
    word: u128,
}

/// What the second pass has made so far.
struct Output<'a> {
    writer: CodeWriter<'a>,
    /// The code, for an ISA with no encoding.
    instructions: Vec<Instruction>,
    /// The words in the comments that are yet to be compared with the text.
    commented: Box<dyn Iterator<Item = Slot> + 'a>,
    /// True if the text has so far said the same as those words.
    agrees_with_comments: bool,
    /// By subject, the first warning of it.
    warnings: BTreeMap<String, String>,
    has_failed: bool,
}

impl<'a> Assembler<'a> {
    /// Each statement's outcome goes to [`Self::lines`].
    pub fn code(&mut self, body: &Body) -> Result<(Code, Labels), Diagnostic> {
        let codec = self.codec;
        let (labels, offsets) = self.lay_out(body);
        let first_line = self.lines.len();
        let mut output = Output {
            writer: CodeWriter::new(codec),
            instructions: Vec::new(),
            commented: Box::new(codec.slots(&body.commented).flatten()),
            agrees_with_comments: !body.commented.is_empty(),
            warnings: BTreeMap::new(),
            has_failed: false,
        };
        for (statements, offsets) in body.statements.chunks(BATCH).zip(offsets.chunks(BATCH)) {
            let batch: Vec<_> = statements
                .par_iter()
                .zip(offsets)
                .with_min_len(STATEMENTS_PER_TASK)
                .map(|(&statement, &offset)| self.encode(body, statement, offset, &labels))
                .collect();
            for (index, encoded) in batch.into_iter().enumerate() {
                if let Some(encoded) = encoded {
                    self.emit(
                        &mut output,
                        statements[index].text(),
                        offsets[index],
                        encoded,
                    )?;
                }
            }
        }

        // The words of a pasted listing have the control that its text leaves out.
        if output.agrees_with_comments && output.commented.next().is_none() {
            let slots = codec.slots(&body.commented).flatten();
            for (line, slot) in self.lines[first_line..].iter_mut().zip(slots) {
                line.outcome = Ok(slot);
            }
            return Ok((Code::Bytes(body.commented.clone()), labels));
        }
        if !body.commented.is_empty() {
            let warning =
                "the words in the comments are not those of the text, so they are not used";
            self.warnings.push(warning.to_owned());
        }
        self.warnings.extend(output.warnings.into_values());
        let code = if codec.isa().is_encoded() {
            Code::Bytes(output.writer.finish()?)
        } else {
            Code::Instructions(output.instructions.into_iter().map(Into::into).collect())
        };
        Ok((code, labels))
    }

    /// The line by itself, with any label that it names at a place that every branch can reach.
    pub fn parse_alone(&self, text: &str) -> Option<Parsed> {
        self.parse(text, 0, |_| None)
            .or_else(|_| self.parse(text, 0, |_| Some(0)))
            .ok()
    }

    pub fn report(&mut self, part: &str, outcome: Result<Slot, Diagnostic>) {
        let last = self.lines.last().map_or(0, |line| line.line);
        self.lines.push(Assembled {
            line: self.source.line_near(part, last),
            file: None,
            kernel: self.kernel,
            outcome,
        });
    }

    /// True if a line has been reported with an error since there were `first` lines.
    pub fn has_errors_from(&self, first: usize) -> bool {
        self.lines[first..].iter().any(|line| line.outcome.is_err())
    }

    /// The labels, and each statement's offset. A label on a line of its own at the start of a
    /// bundle names the control word, as the compiler's do.
    fn lay_out(&mut self, body: &Body) -> (Labels, Vec<u64>) {
        let names: FxHashSet<&str> = body.labels().collect();
        let mut labels = Labels::new();
        let mut offsets = Vec::new();
        let mut end = 0;
        for &statement in &body.statements {
            let offset = self.codec.instruction_offset(end);
            offsets.push(offset);
            match statement {
                Statement::Label { name, is_attached } => {
                    let place = if is_attached { offset } else { end };
                    if labels.insert(name.to_owned(), place).is_some() {
                        let error = self.source.error(name, "this label is already defined");
                        self.report(name, Err(error));
                    }
                }
                Statement::Word(text) => end = offset + self.stride_of(number(text).unwrap_or(0)),
                Statement::Scheduled(_, place) | Statement::Filler(_, place) => {
                    end = offset + self.codec.form(&body.plan[place]).stride();
                }
                Statement::Instruction(text, _) => {
                    end = offset + self.stride_of_text(text, offset, &names)
                }
            }
        }
        (labels, offsets)
    }

    fn stride_of(&self, word: u128) -> u64 {
        u64::from(self.codec.length_of(word) / 8).max(1)
    }

    /// Only with mixed lengths need the line be parsed. Each label is then taken to be near.
    fn stride_of_text(&self, text: &str, offset: u64, labels: &FxHashSet<&str>) -> u64 {
        if self.codec.isa().lengths.len() > 1
            && let Ok(parsed) =
                self.parse(text, offset, |name| labels.contains(name).then_some(offset))
        {
            return self.codec.form(&parsed.instruction).stride();
        }
        self.stride_of(0)
    }

    /// `None` for a label.
    fn encode(
        &self,
        body: &Body,
        statement: Statement,
        offset: u64,
        labels: &Labels,
    ) -> Option<Result<Encoded<'a>, Diagnostic>> {
        let instruction = match statement {
            Statement::Label { .. } => return None,
            Statement::Word(text) => return Some(self.word(text)),
            Statement::Instruction(text, number) => {
                if let Some(placeless) = &self.parsed[number]
                    && self.descriptor(text).is_none()
                {
                    return Some(Ok(Encoded {
                        instruction: placeless.instruction.as_deref().map(Cow::Borrowed),
                        word: placeless.word,
                    }));
                }
                self.parse_in_place(text, offset, labels)
            }
            Statement::Filler(_, place) => Ok(body.plan[place].clone()),
            Statement::Scheduled(text, place) => self
                .parse_in_place(text, offset, labels)
                .map(|instruction| self.with_control_of(instruction, &body.plan[place])),
        };
        Some(instruction.map(|instruction| Encoded {
            word: word_of(self.codec, &instruction),
            instruction: Some(Cow::Owned(instruction)),
        }))
    }

    fn word(&self, text: &str) -> Result<Encoded<'a>, Diagnostic> {
        let word = number(text).ok_or_else(|| self.source.error(text, "expected a word in hex"))?;
        Ok(Encoded {
            instruction: None,
            word,
        })
    }

    fn descriptor(&self, line: &str) -> Option<u64> {
        self.descriptors.get(&self.source.offset_of(line)).copied()
    }

    fn with_control_of(&self, mut instruction: Instruction, planned: &Instruction) -> Instruction {
        let fields = &self.codec.form(&instruction).fields;
        for (index, (field, &value)) in fields.iter().zip(&planned.fields).enumerate() {
            if field.role == Role::Control {
                instruction.fields[index] = value;
            }
        }
        instruction
    }

    /// Parses a line with its true offset, labels and descriptor.
    fn parse_in_place(
        &self,
        text: &str,
        offset: u64,
        labels: &Labels,
    ) -> Result<Instruction, Diagnostic> {
        let undecided = Cell::new(None);
        let label = |name: &str| {
            if let Some(&offset) = labels.get(name) {
                return Some(offset);
            }
            let old = undecided_offset(name)?;
            undecided.set(Some(old));
            Some(old)
        };
        let mut instruction = self.parse(text, offset, label)?.instruction;
        if let Some(old) = undecided.get()
            && new_offset(labels, old) != Some(old)
        {
            let message = format!(
                "the code at {old:#x} has moved, and it is not known whether this is its address"
            );
            let help = format!(
                "write `{}` if it is, and `{old:#x}` if it is a number",
                place_label(old)
            );
            return Err(self
                .source
                .error_of_kind(ErrorKind::Refused, text, message)
                .help(help));
        }
        if let Some(register) = self.descriptor(text)
            && let Some(field) = self.codec.form(&instruction).hidden_source()
        {
            instruction.fields[field] = register;
        }
        Ok(instruction)
    }

    fn parse(
        &self,
        line: &str,
        offset: u64,
        label: impl Fn(&str) -> Option<u64>,
    ) -> Result<Parsed, Diagnostic> {
        let (control, text) = foreign::split_control(line).map_err(|BadPrefix(prefix)| {
            let help = "maxas writes `--:-:1:Y:4`, and CuAssembler `[B0-----:R-:W1:Y:S04]`";
            let error = self.source.error(prefix, "this is not a control prefix");
            error.help(help.to_owned())
        })?;
        let annotated = match control {
            None => Cow::Borrowed(text),
            Some(_) if has_annotation(text) => {
                let message = "this has both a control prefix and an annotation";
                return Err(self.source.error(line, message));
            }
            Some(control) => Cow::Owned(format!("{} ; {{{control}}}", text.trim_end_matches(';'))),
        };
        self.codec
            .parse(&annotated, offset, &|name| label(name).map(Symbol::Offset))
            .map_err(|error| error.at(&self.source.place(text)))
    }

    /// Appends one statement to the code, and reports its outcome.
    fn emit(
        &mut self,
        output: &mut Output,
        text: &str,
        offset: u64,
        encoded: Result<Encoded, Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let is_encoded = self.codec.isa().is_encoded();
        let instruction = encoded
            .as_ref()
            .ok()
            .and_then(|encoded| encoded.instruction.as_deref());
        match instruction {
            Some(instruction) if !is_encoded => {
                output.instructions.push(instruction.clone());
                return Ok(());
            }
            Some(instruction) if !has_annotation(text) => {
                self.note_assumption(text, instruction, &mut output.warnings);
                output.agrees_with_comments = output.agrees_with_comments
                    && !foreign::has_prefix(text)
                    && output
                        .commented
                        .next()
                        .is_some_and(|slot| self.says_the_same(slot, instruction));
            }
            _ => output.agrees_with_comments = false,
        }
        // A bad line keeps its place, so that the lines after it are reported as they would be.
        while output.has_failed && is_encoded && output.writer.next_offset() < offset {
            output.writer.push(0)?;
        }
        let outcome =
            encoded.and_then(|encoded| self.push_word(output, text, offset, encoded.word));
        output.has_failed |= outcome.is_err();
        self.report(text, outcome);
        Ok(())
    }

    fn push_word(
        &self,
        output: &mut Output,
        text: &str,
        offset: u64,
        word: u128,
    ) -> Result<Slot, Diagnostic> {
        if output.writer.next_offset() != offset {
            return Err(self
                .source
                .error(text, "an earlier instruction's length depends on its label"));
        }
        let pushed = output.writer.push(word);
        let slot = pushed.map_err(|error| error.at(self.source.place(text)))?;
        if !output.has_failed && self.codec.is_misaligned(&slot) {
            let place = self.source.place(text);
            let bytes = slot.length / 8;
            let warning = format!(
                "{place}: a word of {bytes} bytes must start at a multiple of {bytes}, \
                 and this one is at {offset:#x}"
            );
            output
                .warnings
                .entry("alignment".to_owned())
                .or_insert(warning);
        }
        Ok(slot)
    }

    /// True if the word and the instruction have the same text, but for reuse flags and the like.
    fn says_the_same(&self, slot: Slot, parsed: &Instruction) -> bool {
        let plain_text = |mut instruction: Instruction| {
            for (index, field) in self.codec.form(&instruction).fields.iter().enumerate() {
                if field.role == Role::Control && field.name.contains('.') {
                    instruction.fields[index] = field.default;
                }
            }
            self.codec.text(&instruction, slot.offset)
        };
        let decoded = self.codec.decode(slot.word);
        decoded.is_some_and(|decoded| plain_text(decoded) == plain_text(parsed.clone()))
    }

    /// A register that is read, and that the text has no place for, is a guess.
    fn note_assumption(
        &self,
        text: &str,
        instruction: &Instruction,
        warnings: &mut BTreeMap<String, String>,
    ) {
        let form = self.codec.form(instruction);
        let Some(source) = form.hidden_source() else {
            return;
        };
        let name = &form.fields[source].name;
        if let FieldKind::Register(file) = form.fields[source].kind
            && !warnings.contains_key(name)
            && self.descriptor(text).is_none()
            && !self.codec.dissect(instruction, 0).shown[source]
        {
            let place = self.source.place(text);
            let value = self.codec.isa()[file].register_name(instruction.fields[source]);
            let warning = format!(
                "{place}: the text does not give `{name}`, here or in later lines like it; \
                 {value} is assumed, and `{{{name}=N}}` sets it"
            );
            warnings.insert(name.clone(), warning);
        }
    }
}
