//! Text to instruction. Each spelling whose mnemonic the line has is matched against it in turn.

use sassure_lang::{Diagnostic, FormId, did_you_mean};

use crate::annotation::{self, Annotation};
use crate::codec::{Codec, Instruction};
use crate::failure::{Failure, ParseError};
use crate::judge::Judge;
use crate::matcher::match_spelling;
use crate::normal::{Normalised, is_word_char};
use crate::operand::Scanner;
use crate::reading::{Parsed, Reading, Symbols};
use crate::renamed::with_usual_words;
use crate::sieve::Sieve;

const MAX_LINE_BYTES: usize = 4096;
/// An error lists no more than this many things that it expected.
const MAX_EXPECTED: usize = 12;
/// An error shows no more than this many forms.
const MAX_EXAMPLES: usize = 4;

/// A line that is being read.
struct Line<'a> {
    text: Normalised,
    annotation: Annotation<'a>,
    offset: u64,
    symbols: Symbols<'a>,
    has_parameters: bool,
}

impl Codec {
    /// Reads one instruction that lies at `offset`, with or without `;` and an annotation.
    pub fn parse<'a>(
        &'a self,
        line: &'a str,
        offset: u64,
        symbols: Symbols<'a>,
    ) -> Result<Parsed, ParseError> {
        self.parse_line(line, offset, symbols, false)
    }

    /// The same, where a symbol may be a theorem's parameter.
    pub(crate) fn parse_with_parameters<'a>(
        &'a self,
        line: &'a str,
        offset: u64,
        symbols: Symbols<'a>,
    ) -> Result<Parsed, ParseError> {
        self.parse_line(line, offset, symbols, true)
    }

    fn parse_line<'a>(
        &'a self,
        line: &'a str,
        offset: u64,
        symbols: Symbols<'a>,
        has_parameters: bool,
    ) -> Result<Parsed, ParseError> {
        if line.len() > MAX_LINE_BYTES {
            let message = format!("this line is longer than {MAX_LINE_BYTES} bytes");
            return Err(ParseError::new(0..1, message));
        }
        let (typed, annotation) = annotation::split(line)?;
        let mut line = Line {
            text: Normalised::new(typed),
            annotation,
            offset,
            symbols,
            has_parameters,
        };
        if let Some(parsed) = self.try_spellings(&line, &mut Failure::muted()) {
            return Ok(parsed);
        }
        if let Some(usual) = with_usual_words(self.isa(), typed) {
            let as_typed = std::mem::replace(&mut line.text, Normalised::new(&usual));
            if let Some(parsed) = self.try_spellings(&line, &mut Failure::muted()) {
                return Ok(parsed);
            }
            line.text = as_typed;
        }
        // It has failed, so read it again to learn why.
        let mut failure = Failure::default();
        self.try_spellings(&line, &mut failure);
        if let Some(refusal) = failure.refusal {
            return Err(ParseError {
                is_refusal: true,
                ..refusal
            });
        }
        let mut error = self.mismatch(failure, &line.text.text);
        error.columns = line.text.as_typed(error.columns);
        Err(error)
    }

    /// The instruction that plays a role, such as `nop` or `exit`.
    pub fn role(&self, role: &str) -> Result<Instruction, Diagnostic> {
        let name = &self.isa().name;
        let Some(text) = self.isa().roles.get(role) else {
            let message = format!("{name} declares no `role {role}`");
            return Err(Diagnostic::unsupported(message));
        };
        match self.parse(text, 0, &|_| None) {
            Ok(parsed) => Ok(parsed.instruction),
            Err(error) => {
                Err(Diagnostic::spec(error.message).about(format!("`role {role}` of {name}")))
            }
        }
    }

    fn try_spellings(&self, line: &Line, failure: &mut Failure) -> Option<Parsed> {
        let text = line.text.text.as_str();
        let mut reading = Reading::default();
        // The mnemonic is among the first words, after any guard.
        let spellings = words(text).take(3).filter_map(|word| self.spelled(word));
        let own_sieve = Sieve::of_text(text);
        for &(id, spelling) in spellings.flatten() {
            let form = &self.isa()[id];
            let sieve = &self.prepared(id).sieves(self.isa(), form)[spelling];
            // An error says how far each spelling got, so then none is passed over.
            if failure.is_muted && !sieve.passes(&own_sieve) {
                continue;
            }
            let scanner = Scanner {
                isa: self.isa(),
                text,
                form,
                offset: line.offset,
                symbols: &|name| (line.symbols)(name),
                has_parameters: line.has_parameters,
            };
            let judge = Judge {
                codec: self,
                id,
                form,
                spelling: &form.spellings[spelling],
                text: &line.text,
                annotation: &line.annotation,
                offset: line.offset,
            };
            if let Some(parsed) = match_spelling(scanner, &judge, &mut reading, failure) {
                return Some(parsed);
            }
        }
        None
    }

    /// The forms and the spellings whose mnemonics start with this word.
    fn spelled(&self, word: &str) -> Option<&Vec<(FormId, usize)>> {
        if word.bytes().any(|byte| byte.is_ascii_lowercase()) {
            self.stems().get(&word.to_ascii_uppercase())
        } else {
            self.stems().get(word)
        }
    }

    /// Why no spelling matches the whole of `text`, with columns in that.
    fn mismatch(&self, failure: Failure, text: &str) -> ParseError {
        if failure.forms.is_empty() {
            return self.unknown_mnemonic(text);
        }
        if let Some(error) = failure.bad_value {
            return error;
        }
        let rest = text[failure.reached..].trim_start();
        let start = text.len() - rest.len();
        let token = first_token(rest);
        let found = match token {
            "" => "nothing more".to_owned(),
            _ => format!("`{token}`"),
        };
        let message = format!("expected {}, found {found}", alternatives(failure.expected));
        let example = |&id| self.text(&self.example(id), 0);
        let mut examples: Vec<String> = failure.forms.iter().map(example).collect();
        examples.dedup();
        examples.truncate(MAX_EXAMPLES);
        let help = format!("the nearest forms are\n{}", examples.join("\n"));
        ParseError::new(start..start + token.len(), message).help(help)
    }

    fn unknown_mnemonic(&self, text: &str) -> ParseError {
        let guard_words = usize::from(text.starts_with('@'));
        let word = words(text).nth(guard_words).unwrap_or(text);
        let start = text.find(word).unwrap_or(0);
        let mut stems: Vec<&str> = self.stems().keys().map(String::as_str).collect();
        stems.sort_unstable();
        ParseError {
            columns: start..start + word.len(),
            message: format!("{} has no instruction `{word}`", self.isa().name),
            help: did_you_mean(word, stems),
            is_refusal: false,
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_word_char(c))
        .filter(|word| !word.is_empty())
}

/// The first character, and the word that follows it.
fn first_token(text: &str) -> &str {
    let mut later = text.char_indices().skip(1);
    match later.find(|&(_, c)| !is_word_char(c)) {
        Some((end, _)) => &text[..end],
        None => text,
    }
}

fn alternatives(mut expected: Vec<String>) -> String {
    if expected.len() > 1 {
        expected.retain(|what| what != "a space");
    }
    if expected.len() > MAX_EXPECTED {
        return format!("{} and others", expected[..MAX_EXPECTED].join(" or "));
    }
    expected.join(" or ")
}
