//! Short texts that are appended with no loop, and tables of them for small fields.

use std::sync::{Arc, OnceLock};

use sassure_lang::ir::mask;
use sassure_lang::{Field, FieldKind, Isa};

use crate::field_text::write_name;

const MAX_TABULATED_WIDTH: u32 = 8;

#[derive(Clone, Copy, Default)]
pub struct Snippet {
    bytes: [u8; Snippet::MAX_BYTES],
    length: u8,
}

/// The text of each value of a field.
pub type Table = Arc<[Snippet]>;

/// The tables of an ISA, each made when it is first needed. A type whose names are long has none.
pub struct Tables {
    files: Vec<OnceLock<Option<Table>>>,
    enums: Vec<OnceLock<Option<Table>>>,
}

impl Snippet {
    pub const MAX_BYTES: usize = 31;

    pub fn new(text: &[u8]) -> Option<Snippet> {
        let mut snippet = Snippet::default();
        snippet.bytes.get_mut(..text.len())?.copy_from_slice(text);
        snippet.length = text.len() as u8;
        Some(snippet)
    }

    /// A copy of a fixed size is only a few instructions.
    #[inline(always)]
    pub fn append_to(&self, text: &mut Vec<u8>) {
        let end = text.len() + usize::from(self.length);
        text.extend_from_slice(&self.bytes);
        text.truncate(end);
    }
}

impl Tables {
    pub fn new(isa: &Isa) -> Tables {
        Tables {
            files: isa.files.iter().map(|_| OnceLock::new()).collect(),
            enums: isa.enums.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    /// The table of a field that is a register or an enum, if it has one.
    pub fn of(&self, isa: &Isa, field: &Field) -> Option<Table> {
        let (table, width) = match field.kind {
            FieldKind::Register(file) => (&self.files[file.0], isa[file].number_width),
            FieldKind::Enum(id) => (&self.enums[id.0], isa[id].width),
            _ => return None,
        };
        if field.width > width || width > MAX_TABULATED_WIDTH {
            return None;
        }
        let mut name = String::new();
        let snippet = |value| {
            name.clear();
            write_name(&mut name, isa, field.kind, value);
            Snippet::new(name.as_bytes())
        };
        let values = 0..=mask(width) as u64;
        table.get_or_init(|| values.map(snippet).collect()).clone()
    }
}
