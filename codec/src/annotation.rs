//! The braces that end a line of a listing, with all that the text leaves out: `{stall=6 yield}`.

use std::ops::Range;

use sassure_lang::{Pattern, Role};

use crate::number::scan_integer;
use crate::{Codec, Instruction, ParseError};

#[derive(Default)]
pub struct Annotation<'t> {
    /// Names, values and columns.
    pub fields: Vec<(&'t str, u128, Range<usize>)>,
    pub residue: Option<(u128, Range<usize>)>,
    pub allows_illegal: bool,
}

impl Codec {
    /// The text, and the annotation that makes it stand for this exact word.
    pub fn annotated(&self, instruction: &Instruction, offset: u64) -> (String, Option<String>) {
        let (form, printed) = (self.form(instruction), self.print(instruction, offset, false));
        let pins = &form.spellings[printed.spelling].pins;
        let mut notes = Vec::new();
        for (index, (field, &value)) in form.fields.iter().zip(&instruction.fields).enumerate() {
            let is_told =
                printed.shown[index] && field.role != Role::Hidden || pins.contains(&(index, value));
            match field.width {
                _ if is_told || value == field.default => {}
                1 if value == 1 => notes.push(field.name.clone()),
                ..=4 => notes.push(format!("{}={value}", field.name)),
                _ => notes.push(format!("{}={value:#x}", field.name)),
            }
        }
        if instruction.residue != Pattern::union(&form.ignored).value {
            notes.push(format!("residue={:#x}", instruction.residue));
        }
        notes.extend(self.illegality(instruction).map(|_| "illegal".to_owned()));
        // Even empty braces matter where a line without them would get safe scheduling.
        let is_needed = !notes.is_empty() || form.fields.iter().any(|field| field.assumed.is_some());
        (printed.text, is_needed.then(|| format!("{{{}}}", notes.join(" "))))
    }

    /// The instruction as one line of a listing.
    pub fn line(&self, instruction: &Instruction, offset: u64) -> String {
        match self.annotated(instruction, offset) {
            (text, Some(annotation)) => format!("{text} ; {annotation}"),
            (text, None) => text,
        }
    }
}

/// Splits a line into its text and the annotation that follows its `;`, if there is one.
pub fn split(line: &str) -> Result<(&str, Option<Annotation<'_>>), ParseError> {
    let Some((text, after)) = line.split_once(';') else { return Ok((line, None)) };
    let columns_of = |part: &str| {
        let start = part.as_ptr() as usize - line.as_ptr() as usize;
        start..start + part.len()
    };
    let after = after.trim();
    if after.is_empty() {
        return Ok((text, None));
    }
    let Some(inside) = after.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) else {
        let help = "put one instruction on a line; only an annotation such as {stall=6} may follow its `;`";
        return Err(ParseError::new(columns_of(after), "unexpected text after `;`").help(help));
    };
    let mut annotation = Annotation::default();
    for note in inside.split([' ', '\t', ',']).filter(|note| !note.is_empty()) {
        let (name, digits) = note.split_once('=').unwrap_or((note, "1"));
        let wide =
            digits.to_ascii_lowercase().strip_prefix("0x").and_then(|hex| u128::from_str_radix(hex, 16).ok());
        let whole = scan_integer(digits).filter(|&(_, length)| length == digits.len());
        let value = wide.or(whole.and_then(|(value, _)| value.try_into().ok())).filter(|_| !name.is_empty());
        let value = value.ok_or_else(|| {
            ParseError::new(columns_of(note), format!("`{note}` is not a setting"))
                .help("write `name=number`, with no spaces")
        })?;
        match name.to_ascii_lowercase().as_str() {
            "residue" => annotation.residue = Some((value, columns_of(note))),
            "illegal" => annotation.allows_illegal = value != 0,
            _ => annotation.fields.push((name, value, columns_of(note))),
        }
    }
    Ok((text, Some(annotation)))
}
