//! Writes a line of a listing: the text, and an annotation that makes it stand for one exact word.

use std::fmt::Write;

use sassure_lang::{Field, Form, Role};

use crate::codec::{Codec, Instruction, first_broken};
use crate::number::{write_decimal, write_hex};
use crate::prepared::Prepared;
use crate::print::{Label, Layout, Printed};

/// The widest gap before an annotation.
const SPACES: &str = "                                                                ";

/// How to lay out one line of a listing.
#[derive(Clone, Copy, Debug, Default)]
pub struct LineLayout<'a> {
    /// Where the instruction lies in the code.
    pub offset: u64,
    pub label: Option<Label<'a>>,
    /// The annotation starts no earlier than this, counted from the start of the text.
    pub column: usize,
}

impl Codec {
    /// The instruction as one line of a listing.
    pub fn line(&self, instruction: &Instruction, offset: u64) -> String {
        let mut line = String::new();
        let layout = LineLayout {
            offset,
            ..LineLayout::default()
        };
        self.write_line(&mut line, instruction, &self.values(instruction), layout);
        line
    }

    /// Appends the text, its `;` and any annotation. `values` are those of the form's terms.
    pub fn write_line(
        &self,
        line: &mut String,
        instruction: &Instruction,
        values: &[u128],
        layout: LineLayout,
    ) {
        let form = self.form(instruction);
        let annotation_start = line.len() + layout.column;
        let text_layout = Layout {
            offset: layout.offset,
            label: layout.label,
            with_parts: false,
            shows_quietness: false,
        };
        let earlier = std::mem::take(line);
        let mut printed = self.print_after(earlier, instruction, values, text_layout);
        *line = std::mem::take(&mut printed.text);
        line.push_str(" ;");

        let bare_length = line.len();
        let gap = annotation_start.saturating_sub(bare_length);
        line.push_str(&SPACES[..gap.min(SPACES.len())]);
        line.push_str(" {");
        write_fields(
            line,
            form,
            self.prepared(instruction.form),
            instruction,
            &printed,
        );
        if instruction.residue != self.ignored(instruction.form).value {
            let _ = write!(line, "residue={:#x} ", instruction.residue);
        }
        if first_broken(&form.legality, values).is_some() {
            line.push_str("illegal ");
        }
        // Each setting ends with a space.
        if line.pop() == Some(' ') {
            line.push('}');
        } else {
            line.truncate(bare_length);
        }
    }
}

/// Writes a setting for each field whose value the text does not give.
fn write_fields(
    line: &mut String,
    form: &Form,
    prepared: &Prepared,
    instruction: &Instruction,
    printed: &Printed,
) {
    let pins = &form.spellings[printed.spelling].pins;
    let start = line.len();
    let mut has_control = false;
    let values = instruction.fields.iter().zip(&prepared.defaults);
    for (index, (&value, &default)) in values.enumerate() {
        // A listing that left a hidden source out would have it chosen afresh.
        if value == default && prepared.hidden_source != Some(index) {
            continue;
        }
        let field = &form.fields[index];
        if (field.role == Role::Hidden || !printed.shown[index]) && !pins.contains(&(index, value))
        {
            has_control |= field.role == Role::Control;
            write_setting(line, field, value);
        }
    }
    // A line that names no control gets safe scheduling, so one such setting is always there.
    if !has_control && let Some(index) = prepared.first_assumed {
        let others = line.split_off(start);
        write_setting(line, &form.fields[index], instruction.fields[index]);
        line.push_str(&others);
    }
}

fn write_setting(line: &mut String, field: &Field, value: u64) {
    line.push_str(&field.name);
    if field.width > 4 {
        line.push('=');
        write_hex(line, value.into());
    } else if field.width > 1 || value == 0 {
        line.push('=');
        write_decimal(line, value.into());
    }
    line.push(' ');
}
