//! The braces that end a line of a listing, with all that the text leaves out: `{stall=6 yield}`.

use std::fmt::Write;
use std::ops::Range;

use sassure_lang::Role;

use crate::number::{scan_integer, write_integer};
use crate::print::Layout;
use crate::{Codec, Instruction, ParseError, first_broken};

const SPACES: &str = "                                                                ";

#[derive(Default)]
pub struct Annotation<'t> {
    /// Names, values and columns.
    pub fields: Vec<(&'t str, u128, Range<usize>)>,
    pub residue: Option<(u128, Range<usize>)>,
    pub allows_illegal: bool,
}

impl Codec {
    /// The instruction as one line of a listing.
    pub fn line(&self, instruction: &Instruction, offset: u64) -> String {
        let (mut line, values) =
            (String::new(), self.form(instruction).terms.evaluate_with(&instruction.fields));
        self.write_line(&mut line, instruction, &values, offset, None, 0);
        line
    }

    /// Appends the text, its `;`, and from `column` on the annotation that makes it stand for this exact word.
    /// `values` are those of the form's terms. `label` is a field, and the name to print in its place.
    pub fn write_line(
        &self,
        line: &mut String,
        instruction: &Instruction,
        values: &[u128],
        offset: u64,
        label: Option<(usize, &str)>,
        column: usize,
    ) {
        let (form, start) = (self.form(instruction), line.len());
        let is_illegal = first_broken(&form.legality, values).is_some();
        let printed = self.print_after(
            std::mem::take(line),
            instruction,
            values,
            Layout { offset, label, with_parts: false },
        );
        *line = printed.text;
        line.push_str(" ;");
        let bare = line.len();
        line.push_str(&SPACES[..(start + column).saturating_sub(bare).min(SPACES.len())]);
        line.push_str(" {");
        let (empty, pins) = (line.len(), &form.spellings[printed.spelling].pins);
        let is_noted = |&index: &usize| {
            let (field, value) = (&form.fields[index], instruction.fields[index]);
            value != field.default
                && (!printed.shown[index] || field.role == Role::Hidden)
                && !pins.contains(&(index, value))
        };
        let noted = (0..form.fields.len()).filter(is_noted);
        // A line that names no control gets safe scheduling, so one setting is always there.
        let has_control = noted.clone().any(|index| form.fields[index].role == Role::Control);
        let token = (0..form.fields.len())
            .filter(|_| !has_control)
            .find(|&index| form.fields[index].assumed.is_some());
        for (field, value) in
            token.into_iter().chain(noted).map(|index| (&form.fields[index], instruction.fields[index]))
        {
            line.push_str(&field.name);
            if field.width > 1 || value == 0 {
                line.push('=');
                write_integer(line, value.into(), field.width <= 4);
            }
            line.push(' ');
        }
        if instruction.residue != self.shortcuts[instruction.form.0].ignored.value {
            let _ = write!(line, "residue={:#x} ", instruction.residue);
        }
        line.push_str(if is_illegal { "illegal " } else { "" });
        if line.len() == empty {
            return line.truncate(bare);
        }
        line.pop();
        line.push('}');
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
