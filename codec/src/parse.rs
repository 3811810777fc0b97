//! Text to instruction.

use std::collections::BTreeMap;
use std::ops::Range;

use sassure_lang::ir::{Term, mask};
use sassure_lang::{Field, Form, FormId, Isa, Pattern, Role, Spelling, did_you_mean};

use crate::annotation::{self, Annotation};
use crate::bits::{Numbers, admits};
use crate::failure::{Failure, ParseError};
use crate::matcher::{Assigned, Matcher, Reading};
use crate::print::{is_word_char, normalise_with_columns};
use crate::{Codec, Instruction};

const MAX_LINE_BYTES: usize = 4096;
const MOST_EXPECTED: usize = 12;
const MOST_EXAMPLES: usize = 4;
const MOST_INFERRED_BITS: u32 = 8;

/// What a name in an operand's place stands for.
pub enum Symbol<'a> {
    /// A label.
    Offset(u64),
    /// A theorem's parameter.
    Parameter(usize, &'a Field),
}

pub type Symbols<'a> = &'a dyn Fn(&str) -> Option<Symbol<'a>>;

pub struct Parsed {
    /// Fields that a parameter stands for hold their defaults, and rules about them are not checked.
    pub instruction: Instruction,
    /// Each such field, and its parameter.
    pub parameters: Vec<(usize, usize)>,
    /// Whether its annotation names any control.
    pub is_scheduled: bool,
}

pub fn stems(isa: &Isa) -> BTreeMap<String, Vec<(FormId, usize)>> {
    let mut stems: BTreeMap<String, Vec<(FormId, usize)>> = BTreeMap::new();
    for id in isa.form_ids() {
        for (index, spelling) in isa[id].spellings.iter().enumerate() {
            let stem = spelling.mnemonic.split('.').next().unwrap_or_default();
            stems.entry(stem.to_ascii_uppercase()).or_default().push((id, index));
        }
    }
    stems
}

impl Codec {
    /// Reads one instruction that lies at `offset`, with or without `;` and an annotation.
    pub fn parse<'a>(
        &'a self,
        line: &'a str,
        offset: u64,
        symbols: Symbols<'a>,
    ) -> Result<Parsed, ParseError> {
        if line.len() > MAX_LINE_BYTES {
            return Err(ParseError::new(0..1, format!("this line is longer than {MAX_LINE_BYTES} bytes")));
        }
        let (typed, annotation) = annotation::split(line)?;
        let (text, columns) = normalise_with_columns(typed);
        // The mnemonic is among the first words, after any guard.
        let words: Vec<&str> =
            text.split(|c| !is_word_char(c)).filter(|word| !word.is_empty()).take(3).collect();
        let attempt = |failure: &mut Failure| {
            let mut candidates =
                words.iter().filter_map(|word| self.stems.get(&word.to_ascii_uppercase())).flatten();
            let mut reading = Reading::default();
            candidates.find_map(|&(id, spelling)| {
                let (form, mut parsed, annotation) = (&self.isa[id], None, annotation.as_ref());
                let judge = Judge {
                    codec: self,
                    id,
                    form,
                    spelling: &form.spellings[spelling],
                    annotation,
                    columns: &columns,
                    offset,
                };
                judge.preset(&mut reading);
                let accept = &mut |reading: &Reading| judge.finish(reading).map(|done| parsed = Some(done));
                let (symbols, reading) = (&|name: &str| symbols(name), &mut reading);
                Matcher {
                    isa: &self.isa,
                    id,
                    form,
                    text: &text,
                    offset,
                    symbols,
                    reading,
                    failure,
                    accept,
                    steps: 0,
                }
                .matches(&judge.spelling.syntax);
                parsed
            })
        };
        let mut failure = Failure::default();
        if let Some(parsed) =
            attempt(&mut Failure { is_muted: true, ..Failure::default() }).or_else(|| attempt(&mut failure))
        {
            return Ok(parsed);
        }
        Err(failure.refusal.take().unwrap_or_else(|| {
            let error = self.mismatch(failure, &text, &words);
            ParseError { columns: as_typed(&columns, &error.columns), ..error }
        }))
    }

    fn mismatch(&self, failure: Failure, text: &str, words: &[&str]) -> ParseError {
        if failure.forms.is_empty() {
            let word = words.get(usize::from(text.starts_with('@'))).copied().unwrap_or(text);
            let start = text.find(word).unwrap_or(0);
            let error = ParseError::new(
                start..start + word.len(),
                format!("{} has no instruction `{word}`", self.isa.name),
            );
            return ParseError { help: did_you_mean(word, self.stems.keys().map(String::as_str)), ..error };
        }
        if let Some(error) = failure.bad_value {
            return error;
        }
        let rest = &text[failure.reached..];
        let start = failure.reached + (rest.len() - rest.trim_start().len());
        let length = text[start..]
            .char_indices()
            .skip(1)
            .find(|(_, c)| !is_word_char(*c))
            .map_or(text.len() - start, |(at, _)| at);
        let found = if length == 0 {
            "nothing more".to_owned()
        } else {
            format!("`{}`", &text[start..start + length])
        };
        let mut expected = failure.expected;
        if expected.len() > 1 {
            expected.retain(|what| what != "a space");
        }
        let more = if expected.len() > MOST_EXPECTED { " and others" } else { "" };
        expected.truncate(MOST_EXPECTED);
        let mut examples: Vec<String> =
            failure.forms.iter().map(|&id| self.text(&self.example(id), 0)).collect();
        examples.dedup();
        examples.truncate(MOST_EXAMPLES);
        ParseError::new(
            start..start + length,
            format!("expected {}{more}, found {found}", expected.join(" or ")),
        )
        .help(format!("the nearest forms are\n{}", examples.join("\n")))
    }
}

fn as_typed(columns: &[usize], normal: &Range<usize>) -> Range<usize> {
    let start = columns[normal.start];
    start..if normal.is_empty() { start } else { columns[normal.end - 1] + 1 }
}

/// Decides whether a reading of the whole text is an instruction.
struct Judge<'a> {
    codec: &'a Codec,
    id: FormId,
    form: &'a Form,
    spelling: &'a Spelling,
    annotation: Option<&'a Annotation<'a>>,
    columns: &'a [usize],
    offset: u64,
}

impl Judge<'_> {
    /// What the annotation says is settled before the text is read, so it can choose between readings.
    fn preset(&self, reading: &mut Reading) {
        reading.values.clear();
        reading.values.resize(self.form.fields.len(), None);
        reading.columns.resize(self.form.fields.len(), None);
        for (name, value, _) in self.annotation.iter().flat_map(|annotation| &annotation.fields) {
            if let Some(field) = self.form.field_named(name).filter(|&field| self.fits(field, *value)) {
                reading.values[field] = Some(Assigned::Value(*value as u64));
            }
        }
    }

    fn fits(&self, field: usize, value: u128) -> bool {
        let field = &self.form.fields[field];
        value <= mask(field.width) && admits(&mut Numbers, &self.codec.isa, field, value) == 1
    }

    fn finish(&self, reading: &Reading) -> Result<Parsed, ParseError> {
        let residue = self.check_annotation(reading)?;
        let (mut fields, mut parameters) = (Vec::new(), Vec::new());
        let mut noted = self
            .annotation
            .iter()
            .flat_map(|annotation| &annotation.fields)
            .filter_map(|(name, ..)| self.form.field_named(name));
        let is_scheduled = noted.any(|field| self.form.fields[field].role == sassure_lang::Role::Control);
        for (index, field) in self.form.fields.iter().enumerate() {
            let pinned =
                self.spelling.pins.iter().find(|(pinned, _)| *pinned == index).map(|(_, value)| *value);
            let stated =
                if let Some(Assigned::Value(value)) = reading.values[index] { Some(value) } else { pinned };
            // Part of a schedule, such as a lone `.reuse`, is not safe with the assumed rest of it.
            fields.push(field.assumed.filter(|_| !is_scheduled).or(stated).unwrap_or(field.default));
            if let Some(Assigned::Parameter(parameter)) = reading.values[index] {
                parameters.push((index, parameter));
            }
        }
        let mut parsed =
            Parsed { instruction: Instruction { form: self.id, fields, residue }, parameters, is_scheduled };
        if let Err(error) = self.check_rules(reading, &parsed) {
            self.infer_from_conditions(reading, &mut parsed).ok_or(error)?;
        }
        if parsed.parameters.is_empty() && self.codec.isa.is_encoded() {
            self.check_encoding(reading, &parsed.instruction)?;
        }
        Ok(parsed)
    }

    /// A small field may show only in which way an `if` of the syntax went, or follow from a rule. Tries each value of those.
    fn infer_from_conditions(&self, reading: &Reading, parsed: &mut Parsed) -> Option<()> {
        let fields = &self.form.fields;
        let terms = reading
            .conditions
            .iter()
            .map(|&(term, _)| term)
            .chain(self.form.constraints.iter().map(|rule| rule.holds));
        let involved = terms.filter_map(|term| self.form.terms.variables(term));
        let mut open: Vec<usize> = involved.flatten().collect();
        open.retain(|&field| {
            reading.values[field].is_none()
                && fields[field].role != Role::Control
                && fields[field].width <= MOST_INFERRED_BITS
        });
        open.sort_unstable();
        open.dedup();
        let bits = Some(open.iter().map(|&field| fields[field].width).sum())
            .filter(|&bits: &u32| bits <= MOST_INFERRED_BITS)?;
        (1..1u64 << bits).find_map(|mut changes| {
            for &field in &open {
                parsed.instruction.fields[field] =
                    fields[field].default ^ changes & mask(fields[field].width) as u64;
                changes >>= fields[field].width;
            }
            let all_fit = open.iter().all(|&field| self.fits(field, parsed.instruction.fields[field].into()));
            all_fit.then(|| self.check_rules(reading, parsed).ok())?
        })
    }

    /// Gives the residue.
    fn check_annotation(&self, reading: &Reading) -> Result<u128, ParseError> {
        for (name, value, columns) in self.annotation.iter().flat_map(|annotation| &annotation.fields) {
            let error = |message| ParseError::new(columns.clone(), message);
            let Some(field) = self.form.field_named(name) else {
                let known = self
                    .form
                    .fields
                    .iter()
                    .filter(|field| field.role != Role::Shown)
                    .map(|field| field.name.as_str());
                let help =
                    format!("it has {}", known.chain(["residue", "illegal"]).collect::<Vec<_>>().join(", "));
                return Err(error(format!("this instruction has no `{name}`")).help(help));
            };
            if !self.fits(field, *value) {
                return Err(error(format!(
                    "`{name}` has {} bits and cannot be {value}",
                    self.form.fields[field].width
                )));
            }
            if reading.values[field] != Some(Assigned::Value(*value as u64)) {
                return Err(error(format!("`{name}` is given twice")));
            }
        }
        let ignored = Pattern::union(&self.form.ignored);
        match self.annotation.and_then(|annotation| annotation.residue.clone()) {
            Some((residue, columns)) if residue & !ignored.mask != 0 => Err(ParseError::new(
                columns,
                format!("this instruction ignores only the bits {:#x}", ignored.mask),
            )),
            given => Ok(given.map_or(ignored.value, |(residue, _)| residue)),
        }
    }

    fn blame(&self, reading: &Reading, field: Option<usize>, message: impl Into<String>) -> ParseError {
        let columns =
            field.and_then(|field| reading.columns[field].clone()).unwrap_or(0..self.columns.len() - 1);
        ParseError::new(as_typed(self.columns, &columns), message)
    }

    fn check_rules(&self, reading: &Reading, parsed: &Parsed) -> Result<(), ParseError> {
        let form = self.form;
        let values = form.terms.evaluate_with(&parsed.instruction.fields);
        let fields_of = |term: Term| form.terms.variables(term).unwrap_or_default();
        let is_open = |term: Term| {
            fields_of(term).iter().any(|field| parsed.parameters.iter().any(|(open, _)| open == field))
        };
        let differs = |term: Term, wanted: u128| values[term.index()] != wanted && !is_open(term);
        if let Some(rule) = form.constraints.iter().find(|rule| differs(rule.holds, 1)) {
            return Err(self.blame(reading, rule.field, &rule.message));
        }
        // Control may hide part of a text, and writing that part anyway does no harm.
        let is_control =
            |term: Term| fields_of(term).iter().all(|&field| form.fields[field].role == Role::Control);
        let mut conditions = reading.conditions.iter().copied().chain([(self.spelling.when, 1)]);
        if conditions.any(|(condition, taken)| differs(condition, taken) && !is_control(condition)) {
            let help =
                format!("with these operands it is `{}`", self.codec.text(&parsed.instruction, self.offset));
            return Err(self
                .blame(reading, None, "this spelling does not go with these operands")
                .help(help));
        }
        let is_allowed = self.annotation.is_some_and(|annotation| annotation.allows_illegal);
        match form.legality.iter().find(|rule| !is_allowed && differs(rule.holds, 1)) {
            Some(rule) => Err(self
                .blame(reading, rule.field, &rule.message)
                .help("to assemble it all the same, add `illegal` to its annotation")),
            None => Ok(()),
        }
    }

    /// A spec that `check` would refute must still never lose a value in silence.
    fn check_encoding(&self, reading: &Reading, instruction: &Instruction) -> Result<(), ParseError> {
        let word = self.codec.encode(instruction);
        if self.codec.decode(word).as_ref() == Some(instruction)
            && self.codec.length_of(word) == self.form.length
        {
            return Ok(());
        }
        let back = self.codec.unpack(self.id, word);
        let lost = back.fields.iter().zip(&instruction.fields).position(|(back, given)| back != given);
        Err(self
            .blame(reading, lost, "the spec's encoding of this would read back as something else")
            .help("run `sassure check` on the spec"))
    }
}
