//! One kernel's statements to its code.

use std::collections::BTreeMap;

use sassure_codec::{CodeWriter, Codec, Instruction, Slot, Symbol};
use sassure_lang::{Diagnostic, Direction, Role};

use super::{Assembled, Labels, foreign};
use crate::Code;
use crate::lines::{Source, number};

#[derive(Clone, Copy)]
pub enum Statement<'t> {
    /// With whether an instruction follows on its line.
    Label(&'t str, bool),
    Instruction(&'t str),
    Word(&'t str),
}

#[derive(Default)]
pub struct Body<'t> {
    pub statements: Vec<Statement<'t>>,
    /// The code as the comments of a pasted listing give it.
    pub commented: Vec<u8>,
}

pub struct Assembler<'a> {
    pub codec: &'a Codec,
    pub source: &'a Source<'a>,
    pub lines: &'a mut Vec<Assembled>,
    pub warnings: &'a mut Vec<String>,
}

impl Assembler<'_> {
    pub fn code(&mut self, body: &Body) -> Result<(Code, Labels), String> {
        let (codec, source, labels) = (self.codec, self.source, self.labels(&body.statements));
        let (mut writer, mut instructions, mut assumed) =
            (CodeWriter::new(codec), Vec::new(), BTreeMap::new());
        let (mut commented, mut agrees, first_line) =
            (codec.slots(&body.commented).flatten(), !body.commented.is_empty(), self.lines.len());
        for &statement in &body.statements {
            let offset =
                if codec.isa().is_encoded() { writer.next_offset() } else { instructions.len() as u64 };
            let (text, word) = match statement {
                Statement::Label(..) => continue,
                Statement::Word(text) => {
                    (text, number(text).ok_or_else(|| source.error(text, "expected a word in hex")))
                }
                Statement::Instruction(text) => match self
                    .parse(text, offset, |name| labels.get(name).copied())
                {
                    Ok(instruction) if !codec.isa().is_encoded() => {
                        instructions.push(instruction);
                        continue;
                    }
                    Ok(instruction) => {
                        agrees = agrees
                            && !has_braces(text)
                            && matches!(foreign::split_control(text), Ok((None, _)))
                            && commented.next().is_some_and(|slot| self.says_the_same(slot, &instruction));
                        if !has_braces(text) {
                            self.note_assumptions(text, &instruction, &mut assumed);
                        }
                        (text, Ok(codec.encode(&instruction)))
                    }
                    Err(error) => (text, Err(error)),
                },
            };
            let slot = word.and_then(|word| writer.push(word).map_err(|why| source.error(text, why)));
            // A bad line keeps its place, so that the lines after it are reported as they would be.
            if slot.is_err() && codec.isa().is_encoded() {
                writer.push(0)?;
            }
            agrees &= slot.is_ok() && matches!(statement, Statement::Instruction(_));
            self.report(text, slot);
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
                Code::Instructions(instructions)
            },
            labels,
        ))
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
            let sassure_lang::FieldKind::Register(file) = field.kind else { continue };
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
        self.lines.push(Assembled { line: self.source.line_of(part), outcome });
    }

    /// A label on a line of its own at the start of a bundle names the control word, as the compiler's do.
    fn labels(&mut self, statements: &[Statement]) -> Labels {
        let (codec, mut labels, mut end) = (self.codec, Labels::new(), 0);
        let stride_of = |word: u128| u64::from(codec.length_of(word) / 8).max(1);
        for &statement in statements {
            let offset = codec.instruction_offset(end);
            match statement {
                Statement::Label(name, is_attached) => {
                    if labels.insert(name.to_owned(), if is_attached { offset } else { end }).is_some() {
                        self.report(name, Err(self.source.error(name, "this label is already defined")));
                    }
                }
                Statement::Word(text) => end = offset + stride_of(number(text).unwrap_or(0)),
                Statement::Instruction(_) if codec.isa().lengths.len() < 2 => end = offset + stride_of(0),
                Statement::Instruction(text) => {
                    let parsed = self.parse(text, offset, |_| Some(offset));
                    end =
                        offset + parsed.map_or(stride_of(0), |instruction| codec.form(&instruction).stride());
                }
            }
        }
        labels
    }

    fn parse(
        &self,
        line: &str,
        offset: u64,
        label: impl Fn(&str) -> Option<u64>,
    ) -> Result<Instruction, Diagnostic> {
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
            .parse(annotated.as_deref().unwrap_or(text), offset, &|name| label(name).map(Symbol::Offset))
            .map(|parsed| parsed.instruction);
        parsed.map_err(|error| error.at(&self.source.place(text)))
    }
}

fn has_braces(line: &str) -> bool {
    line.split_once(';').is_some_and(|(_, after)| after.contains('{'))
}
