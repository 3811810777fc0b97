//! What the codec works out of a form the first time that it meets one, to be quick from then on.
//!
//! All of it is derived from the functions of [`bits`], and tested against them.

use sassure_lang::ir::mask;
use sassure_lang::{Field, FieldKind, Form, Isa};

use crate::bits::{self, Numbers};
use crate::evaluator::Evaluator;
use crate::sieve::Sieve;

pub struct Prepared {
    /// For each field, the run of the word that it is. One that is no plain run has an empty one.
    runs: Vec<Run>,
    /// The fields that are no plain runs.
    intricate: Vec<usize>,
    /// The fields that do not have every value of their widths.
    pub choosy: Vec<usize>,
    pub evaluator: Evaluator,
    pub hidden_source: Option<usize>,
    /// Each field's default.
    pub defaults: Vec<u64>,
    /// The first field that a line with no control takes a safe value for.
    pub first_assumed: Option<usize>,
    /// One for each spelling.
    pub sieves: Vec<Sieve>,
}

/// Bits that lie within one half of a word.
#[derive(Clone, Copy, Default)]
struct Run {
    is_high: bool,
    low: u32,
    mask: u64,
}

impl Prepared {
    pub fn new(isa: &Isa, form: &Form) -> Prepared {
        let fields = &form.fields;
        let runs: Vec<Option<Run>> = fields.iter().map(Run::of).collect();
        let indices = || 0..fields.len();
        let sieves = form.spellings.iter();
        Prepared {
            intricate: indices().filter(|&index| runs[index].is_none()).collect(),
            runs: runs.into_iter().map(Option::unwrap_or_default).collect(),
            choosy: indices()
                .filter(|&index| is_choosy(isa, &fields[index]))
                .collect(),
            evaluator: Evaluator::new(&form.terms),
            hidden_source: form.hidden_source(),
            defaults: fields.iter().map(|field| field.default).collect(),
            first_assumed: fields.iter().position(|field| field.assumed.is_some()),
            sieves: sieves
                .map(|spelling| Sieve::new(isa, form, &spelling.syntax))
                .collect(),
        }
    }

    /// Makes `values` what [`bits::decode_field`] gives for each field.
    #[inline]
    pub fn read_fields(&self, form: &Form, word: u128, values: &mut Vec<u64>) {
        let halves = [word as u64, (word >> 64) as u64];
        let read = |run: &Run| halves[usize::from(run.is_high)] >> run.low & run.mask;
        values.clear();
        values.extend(self.runs.iter().map(read));
        for &index in &self.intricate {
            values[index] = bits::decode_field(&mut Numbers, &form.fields[index], word) as u64;
        }
    }
}

impl Run {
    fn of(field: &Field) -> Option<Run> {
        let [piece] = field.pieces[..] else {
            return None;
        };
        let is_as_stored = !piece.inverted && field.shift == 0 && piece.width == field.width;
        let low = piece.low % u64::BITS;
        (is_as_stored && low + piece.width <= u64::BITS).then_some(Run {
            is_high: piece.low >= u64::BITS,
            low,
            mask: mask(piece.width) as u64,
        })
    }
}

/// False only if [`bits::admits`] takes every value.
fn is_choosy(isa: &Isa, field: &Field) -> bool {
    const MAX_TRIED_WIDTH: u32 = 4;
    match field.kind {
        FieldKind::Enum(_) if field.width <= MAX_TRIED_WIDTH => {
            (0..=mask(field.width)).any(|value| bits::admits(&mut Numbers, isa, field, value) == 0)
        }
        FieldKind::Enum(_) => true,
        _ => field.shift != 0,
    }
}
