//! One kernel's statements to its code.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use sassure_codec::{CodeWriter, Codec, Instruction, Parsed, Slot, Symbol};
use sassure_lang::{Diagnostic, Direction, FieldKind, Role};

use super::{Assembled, Labels, foreign};
use crate::Code;
use crate::lines::{Source, number};

/// Statements that are parsed together, on all cores.
const BATCH: usize = 8192;

#[derive(Clone, Copy)]
pub enum Statement<'t> {
    /// With whether an instruction follows on its line.
    Label(&'t str, bool),
    Instruction(&'t str),
    Word(&'t str),
    /// With the place in [`Body::plan`] of the instruction whose control it takes.
    Scheduled(&'t str, usize),
    /// An instruction of the plan, which comes before this line.
    Filler(&'t str, usize),
}

impl<'t> Statement<'t> {
    fn text(self) -> &'t str {
        use Statement::*;
        let (Label(text, _) | Instruction(text) | Word(text) | Scheduled(text, _) | Filler(text, _)) = self;
        text
    }
}

#[derive(Default)]
pub struct Body<'t> {
    pub statements: Vec<Statement<'t>>,
    /// The code as the comments of a pasted listing give it.
    pub commented: Vec<u8>,
    /// The statements that may be reordered.
    pub blocks: Vec<std::ops::Range<usize>>,
    pub plan: Vec<Instruction>,
}

/// The instruction and word of each line that means the same wherever it stands.
pub type Known<'t> = FxHashMap<&'t str, (Instruction, u128)>;

/// Three lines in four of compiled code repeat another, so each is parsed once.
pub fn parse_once<'t>(codec: &Codec, bodies: &[Body<'t>]) -> Known<'t> {
    let (mut labels, mut lines) = (FxHashSet::default(), FxHashSet::default());
    for statement in bodies.iter().flat_map(|body| &body.statements) {
        match *statement {
            Statement::Label(name, _) => _ = labels.insert(name),
            Statement::Instruction(line) => _ = lines.insert(line),
            _ => {}
        }
    }
    let parse = |line: &'t str| {
        foreign::split_control(line).ok().filter(|(control, _)| control.is_none())?;
        let has_label = Cell::new(false);
        let symbols = |name: &str| {
            has_label.set(has_label.get() || labels.contains(name));
            labels.contains(name).then_some(Symbol::Offset(0))
        };
        let instruction = codec.parse(line, 0, &symbols).ok()?.instruction;
        let is_relative = codec.form(&instruction).target_field().is_some();
        let word = word_of(codec, &instruction);
        (!has_label.get() && !is_relative).then_some((line, (instruction, word)))
    };
    lines.into_par_iter().filter_map(parse).collect()
}

fn word_of(codec: &Codec, instruction: &Instruction) -> u128 {
    if codec.isa().is_encoded() { codec.encode(instruction) } else { 0 }
}

/// The word, and the instruction if it was written as one.
type Read<'a> = (Option<Cow<'a, Instruction>>, u128);

pub struct Assembler<'a> {
    pub codec: &'a Codec,
    pub known: &'a Known<'a>,
    pub source: &'a Source<'a>,
    /// Which of the module's it is.
    pub kernel: usize,
    pub lines: &'a mut Vec<Assembled>,
    pub warnings: &'a mut Vec<String>,
}

impl<'a> Assembler<'a> {
    pub fn code(&mut self, body: &Body) -> Result<(Code, Labels), String> {
        let (codec, (labels, offsets)) = (self.codec, self.lay_out(body));
        let (first_line, is_encoded) = (self.lines.len(), codec.isa().is_encoded());
        let (mut commented, mut agrees) =
            (codec.slots(&body.commented).flatten(), !body.commented.is_empty());
        let (mut writer, mut instructions, mut assumed) =
            (CodeWriter::new(codec), Vec::new(), BTreeMap::new());
        let mut has_failed = false;
        for (statements, offsets) in body.statements.chunks(BATCH).zip(offsets.chunks(BATCH)) {
            let read =
                |(&statement, &offset): (&Statement, &u64)| self.read(body, statement, offset, &labels);
            let batch: Vec<_> = statements.par_iter().zip(offsets).with_min_len(1024).map(read).collect();
            for ((&statement, &offset), read) in statements.iter().zip(offsets).zip(batch) {
                let (text, Some(read)) = (statement.text(), read) else { continue };
                let instruction = read.as_ref().ok().and_then(|(instruction, _)| instruction.as_deref());
                if let Some(instruction) = instruction.filter(|_| !is_encoded) {
                    instructions.push(instruction.clone());
                    continue;
                }
                let plain = instruction.filter(|_| !has_braces(text));
                plain.inspect(|instruction| self.note_assumptions(text, instruction, &mut assumed));
                agrees = agrees
                    && matches!(foreign::split_control(text), Ok((None, _)))
                    && plain
                        .zip(commented.next())
                        .is_some_and(|(plain, slot)| self.says_the_same(slot, plain));
                // A bad line keeps its place, so that the lines after it are reported as they would be.
                while has_failed && is_encoded && writer.next_offset() < offset {
                    writer.push(0)?;
                }
                let slot = read.and_then(|(_, word)| match writer.next_offset() == offset {
                    true => writer.push(word).map_err(|why| self.source.error(text, why)),
                    false => {
                        Err(self.source.error(text, "an earlier instruction's length depends on its label"))
                    }
                });
                if let Some(slot) = slot.as_ref().ok().filter(|slot| !has_failed && codec.is_misaligned(slot))
                {
                    let (place, bytes) = (self.source.place(text), slot.length / 8);
                    let warning = format!(
                        "{place}: a word of {bytes} bytes must start at a multiple of {bytes}, and this one is at {offset:#x}"
                    );
                    assumed.entry("alignment".to_owned()).or_insert(warning);
                }
                has_failed |= slot.is_err();
                self.report(text, slot);
            }
        }
        if agrees && commented.next().is_none() {
            self.lines[first_line..]
                .iter_mut()
                .zip(codec.slots(&body.commented).flatten())
                .for_each(|(line, slot)| line.outcome = Ok(slot));
            return Ok((Code::Bytes(body.commented.clone()), labels));
        }
        if !body.commented.is_empty() {
            self.warnings
                .push("the words in the comments are not those of the text, so they are not used".to_owned());
        }
        self.warnings.extend(assumed.into_values());
        Ok((
            if codec.isa().is_encoded() {
                Code::Bytes(writer.finish()?)
            } else {
                Code::Instructions(instructions.into_iter().map(Into::into).collect())
            },
            labels,
        ))
    }

    /// `None` for a label.
    fn read(
        &self,
        body: &Body,
        statement: Statement,
        offset: u64,
        labels: &Labels,
    ) -> Option<Result<Read<'a>, Diagnostic>> {
        let parse = |text| {
            self.parse(text, offset, |name| labels.get(name).copied()).map(|parsed| parsed.instruction)
        };
        let owned = |instruction: Instruction| {
            let word = word_of(self.codec, &instruction);
            (Some(Cow::Owned(instruction)), word)
        };
        Some(match statement {
            Statement::Label(..) => return None,
            Statement::Word(text) => number(text)
                .map(|word| (None, word))
                .ok_or_else(|| self.source.error(text, "expected a word in hex")),
            Statement::Instruction(text) => match self.known.get(text) {
                Some((instruction, word)) => Ok((Some(Cow::Borrowed(instruction)), *word)),
                None => parse(text).map(owned),
            },
            Statement::Filler(_, place) => Ok(owned(body.plan[place].clone())),
            Statement::Scheduled(text, place) => parse(text).map(|mut instruction| {
                let fields = self
                    .codec
                    .form(&instruction)
                    .fields
                    .iter()
                    .zip(&mut instruction.fields)
                    .zip(&body.plan[place].fields);
                fields
                    .filter(|((field, _), _)| field.role == Role::Control)
                    .for_each(|((_, value), planned)| *value = *planned);
                owned(instruction)
            }),
        })
    }

    /// The line by itself, with any label that it names at a place that every branch can reach.
    pub fn alone(&self, text: &str) -> Option<Parsed> {
        self.parse(text, 0, |_| None).or_else(|_| self.parse(text, 0, |_| Some(0))).ok()
    }

    fn says_the_same(&self, slot: Slot, parsed: &Instruction) -> bool {
        let plain = |instruction: &Instruction| {
            let fields = self.codec.form(instruction).fields.iter().zip(&instruction.fields);
            let fields = fields.map(|(field, &value)| {
                if field.role == Role::Control && field.name.contains('.') { field.default } else { value }
            });
            self.codec.text(&Instruction { fields: fields.collect(), ..instruction.clone() }, slot.offset)
        };
        self.codec.decode(slot.word).is_some_and(|decoded| plain(&decoded) == plain(parsed))
    }

    /// A register that is read, and that the text has no place for, is a guess.
    fn note_assumptions(
        &self,
        text: &str,
        instruction: &Instruction,
        assumed: &mut BTreeMap<String, String>,
    ) {
        let (isa, form) = (self.codec.isa(), self.codec.form(instruction));
        for used in form
            .registers
            .iter()
            .filter(|used| used.direction != Direction::Out && form.fields[used.field].role == Role::Hidden)
        {
            let field = &form.fields[used.field];
            let FieldKind::Register(file) = field.kind else { continue };
            if !assumed.contains_key(&field.name) && !self.codec.dissect(instruction, 0).shown[used.field] {
                let (place, name, value) = (
                    self.source.place(text),
                    &field.name,
                    isa[file].register_name(instruction.fields[used.field]),
                );
                let warning = format!(
                    "{place}: the text does not give `{name}`, here or in later lines like it; {value} is assumed, and `{{{name}=N}}` sets it"
                );
                assumed.insert(name.clone(), warning);
            }
        }
    }

    fn report(&mut self, part: &str, outcome: Result<Slot, Diagnostic>) {
        self.lines.push(Assembled {
            line: self.source.line_of(part),
            file: None,
            kernel: self.kernel,
            outcome,
        });
    }

    /// The labels, and each statement's offset. A label on a line of its own at the start of a bundle names the control word, as the compiler's do.
    fn lay_out(&mut self, Body { statements, plan, .. }: &Body) -> (Labels, Vec<u64>) {
        let (codec, mut labels, mut offsets, mut end) = (self.codec, Labels::default(), Vec::new(), 0);
        let stride_of = |word: u128| u64::from(codec.length_of(word) / 8).max(1);
        let names = FxHashSet::from_iter(statements.iter().filter_map(|statement| match *statement {
            Statement::Label(name, _) => Some(name),
            _ => None,
        }));
        for &statement in statements {
            let offset = codec.instruction_offset(end);
            offsets.push(offset);
            match statement {
                Statement::Label(name, is_attached) => {
                    if labels.insert(name.to_owned(), if is_attached { offset } else { end }).is_some() {
                        self.report(name, Err(self.source.error(name, "this label is already defined")));
                    }
                }
                Statement::Word(text) => end = offset + stride_of(number(text).unwrap_or(0)),
                Statement::Scheduled(_, place) | Statement::Filler(_, place) => {
                    end = offset + codec.form(&plan[place]).stride()
                }
                Statement::Instruction(_) if codec.isa().lengths.len() < 2 => end = offset + stride_of(0),
                Statement::Instruction(text) => {
                    let parsed = self.parse(text, offset, |name| names.contains(name).then_some(offset));
                    end = offset
                        + parsed.map_or(stride_of(0), |parsed| codec.form(&parsed.instruction).stride());
                }
            }
        }
        (labels, offsets)
    }

    fn parse(
        &self,
        line: &str,
        offset: u64,
        label: impl Fn(&str) -> Option<u64>,
    ) -> Result<Parsed, Diagnostic> {
        let bad_prefix = |prefix| {
            let help = "maxas writes `--:-:1:Y:4`, and CuAssembler `[B0-----:R-:W1:Y:S04]`";
            self.source.error(prefix, "this is not a control prefix").help(help.to_owned())
        };
        let (control, text) = foreign::split_control(line).map_err(bad_prefix)?;
        if control.is_some() && has_braces(text) {
            return Err(self.source.error(line, "this has both a control prefix and an annotation"));
        }
        let annotated = control.map(|control| format!("{} ; {{{control}}}", text.trim_end_matches(';')));
        let parsed = self
            .codec
            .parse(annotated.as_deref().unwrap_or(text), offset, &|name| label(name).map(Symbol::Offset));
        parsed.map_err(|error| error.at(&self.source.place(text)))
    }
}

fn has_braces(line: &str) -> bool {
    line.split_once(';').is_some_and(|(_, after)| after.contains('{'))
}
