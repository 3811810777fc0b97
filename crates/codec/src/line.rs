//! Writes a line of a listing: the text, and an annotation that makes it stand for one exact word.

use std::io::Write;

use sassure_lang::{Field, Role};

use crate::codec::{Codec, Decoding, Instruction, first_broken};
use crate::field_text::{Label, Layout};
use crate::print::spelling_that_applies;
use crate::script::{FieldSet, Printing, Script};

/// The widest gap before an annotation.
const SPACES: &[u8; 64] = &[b' '; 64];

/// How to lay out one line of a listing.
#[derive(Clone, Copy, Debug, Default)]
pub struct LineLayout<'a> {
    /// Where the instruction lies in the code.
    pub offset: u64,
    /// It is for a field that is a number.
    pub label: Option<Label<'a>>,
    /// The annotation starts no earlier than this, counted from the start of the text.
    pub column: usize,
}

/// A text that has been written, and what its annotation depends on.
struct Written<'a> {
    instruction: &'a Instruction,
    /// Those of the form's terms.
    values: &'a [u128],
    spelling: usize,
    /// Where in the line the annotation may start.
    end_of_gap: usize,
}

impl Codec {
    /// The instruction as one line of a listing.
    pub fn line(&self, instruction: &Instruction, offset: u64) -> String {
        let mut line = Vec::new();
        let layout = LineLayout {
            offset,
            ..LineLayout::default()
        };
        self.write_line_plainly(&mut line, instruction, layout);
        String::from_utf8_lossy(&line).into_owned()
    }

    /// Appends the line of a word that has been decoded, as [`Self::line`] gives it but quicker.
    pub fn write_line(&self, line: &mut Vec<u8>, decoding: &mut Decoding, layout: LineLayout) {
        let isa = self.isa();
        let form = self.form(&decoding.instruction);
        if form.fields.len() > FieldSet::BITS as usize {
            return self.write_line_plainly(line, &decoding.instruction, layout);
        }
        let prepared = self.prepared(decoding.instruction.form);
        let spelling = spelling_that_applies(form, &decoding.values);
        let compile = || Script::new(isa, &self.tables, form, &form.spellings[spelling].syntax);
        let script = prepared.scripts[spelling].get_or_init(compile);

        let pairs = decoding.instruction.fields.iter().zip(&prepared.defaults);
        let unusual = pairs.rfold(0, |set, (value, default)| {
            set << 1 | FieldSet::from(value != default)
        });
        let end_of_gap = line.len() + layout.column;
        let mut printing = Printing {
            isa,
            form,
            fields: &decoding.instruction.fields,
            values: &decoding.values,
            scratch: &mut decoding.scratch,
            layout: layout.of_text(),
            unusual,
            shown: 0,
        };
        script.run(&mut printing, line);

        let hidden_source = prepared.hidden_source.map_or(0, |index| 1 << index);
        let mut unsaid = (unusual | hidden_source) & (prepared.hidden | !printing.shown);
        let unsaid = std::iter::from_fn(|| {
            let index = (unsaid != 0).then(|| unsaid.trailing_zeros())?;
            unsaid &= unsaid - 1;
            Some(index as usize)
        });
        let written = Written {
            instruction: &decoding.instruction,
            values: &decoding.values,
            spelling,
            end_of_gap,
        };
        self.annotate(line, &written, unsaid);
    }

    fn write_line_plainly(
        &self,
        line: &mut Vec<u8>,
        instruction: &Instruction,
        layout: LineLayout,
    ) {
        let form = self.form(instruction);
        let printed = self.print(instruction, layout.of_text());
        let written = Written {
            instruction,
            values: &self.values(instruction),
            spelling: printed.spelling,
            end_of_gap: line.len() + layout.column,
        };
        line.extend_from_slice(printed.text.as_bytes());
        let is_unsaid = |&index: &usize| {
            let field = &form.fields[index];
            // A listing that left a hidden source out would have it chosen afresh.
            let matters = instruction.fields[index] != field.default
                || self.hidden_source(instruction.form) == Some(index);
            matters && (field.role == Role::Hidden || !printed.shown[index])
        };
        self.annotate(line, &written, (0..form.fields.len()).filter(is_unsaid));
    }

    /// Appends the `;` and any annotation. The text does not give the values of the `unsaid`
    /// fields, unless its spelling pins them.
    #[inline]
    fn annotate(&self, line: &mut Vec<u8>, written: &Written, unsaid: impl Iterator<Item = usize>) {
        let instruction = written.instruction;
        let form = self.form(instruction);
        line.extend_from_slice(b" ;");
        let bare_length = line.len();
        line.extend_from_slice(SPACES);
        line.truncate(written.end_of_gap.max(bare_length));
        line.extend_from_slice(b" {");

        let start = line.len();
        let pins = &form.spellings[written.spelling].pins;
        let mut has_control = false;
        for index in unsaid {
            let value = instruction.fields[index];
            if !pins.contains(&(index, value)) {
                has_control |= form.fields[index].role == Role::Control;
                write_setting(line, &form.fields[index], value);
            }
        }
        // A line that names no control gets safe scheduling, so one such setting is always there.
        if !has_control && let Some(index) = self.prepared(instruction.form).first_assumed {
            let others = line.len() - start;
            write_setting(line, &form.fields[index], instruction.fields[index]);
            line[start..].rotate_left(others);
        }
        if instruction.residue != self.ignored(instruction.form).value {
            let _ = write!(line, "residue={:#x} ", instruction.residue);
        }
        if first_broken(&form.legality, written.values).is_some() {
            line.extend_from_slice(b"illegal ");
        }
        // Each setting ends with a space.
        if line.pop() == Some(b' ') {
            line.push(b'}');
        } else {
            line.truncate(bare_length);
        }
    }
}

impl<'a> LineLayout<'a> {
    fn of_text(self) -> Layout<'a> {
        Layout {
            offset: self.offset,
            label: self.label,
            ..Layout::default()
        }
    }
}

#[inline]
fn write_setting(line: &mut Vec<u8>, field: &Field, value: u64) {
    line.extend_from_slice(field.name.as_bytes());
    // Nearly every value has a digit or two, and `write!` costs more than the rest of the line.
    let digit = |value: u64| b"0123456789abcdef"[value as usize];
    match (field.width, value) {
        (0..=1, 1..) => line.push(b' '),
        (0..=4, 0..10) => line.extend_from_slice(&[b'=', digit(value), b' ']),
        (0..=4, 10..20) => line.extend_from_slice(&[b'=', b'1', digit(value - 10), b' ']),
        (0..=4, _) => _ = write!(line, "={value} "),
        (_, 0..0x10) => line.extend_from_slice(&[b'=', b'0', b'x', digit(value), b' ']),
        (_, 0x10..0x100) => {
            line.extend_from_slice(&[b'=', b'0', b'x', digit(value / 16), digit(value % 16), b' ']);
        }
        _ => _ = write!(line, "={value:#x} "),
    }
}
