//! What the codec works out of a form the first time that it meets one, to be quick from then on.
//!
//! All of it is derived from the functions of [`bits`], and tested against them.

use std::sync::OnceLock;

use sassure_lang::ir::mask;
use sassure_lang::{Field, FieldKind, Form, Isa, Role, Spelling};

use crate::bits::{self, Numbers};
use crate::evaluator::Evaluator;
use crate::script::{FieldSet, Script};
use crate::sieve::Sieve;

pub struct Prepared {
    /// For each field, the run of the word that it is. One that is no plain run has an empty one.
    runs: Vec<Run>,
    /// The fields that are no plain runs.
    intricate: Vec<usize>,
    /// The narrow fields that do not have every value of their widths, each with the set of those
    /// that it has.
    narrow: Vec<(usize, u64)>,
    /// The other fields that may lack values.
    pub choosy: Vec<usize>,
    /// The pieces of all the fields, in order.
    placements: Vec<Placement>,
    /// One for each spelling, once it has been printed.
    pub scripts: Vec<OnceLock<Script>>,
    pub evaluator: Evaluator,
    /// It computes only whether the constraints hold.
    pub gate: Evaluator,
    pub hidden_source: Option<usize>,
    /// The hidden fields, as far as a set can hold them.
    pub hidden: FieldSet,
    /// Each field's default.
    pub defaults: Vec<u64>,
    /// The first field that a line with no control takes a safe value for.
    pub first_assumed: Option<usize>,
    /// One for each spelling, once a line has been tried as one of them.
    sieves: OnceLock<Vec<Sieve>>,
}

/// Bits that lie within one half of a word.
#[derive(Clone, Copy, Default)]
struct Run {
    is_high: bool,
    low: u32,
    mask: u64,
}

/// Bits of a field's value, and the run of the word that they go to.
struct Placement {
    field: usize,
    /// The lowest of them.
    from: u32,
    /// All ones if they are stored inverted.
    inversion: u64,
    to: Run,
}

impl Prepared {
    pub fn new(isa: &Isa, form: &Form) -> Prepared {
        let fields = &form.fields;
        let runs: Vec<Option<Run>> = fields.iter().map(Run::of).collect();
        let indices = || 0..fields.len();
        let constraints = form.constraints.iter().map(|rule| rule.holds);
        let mut narrow = Vec::new();
        let mut choosy = Vec::new();
        for (index, field) in fields.iter().enumerate() {
            match field.kind {
                FieldKind::Enum(id) if field.width <= u64::BITS.ilog2() => {
                    let variants = isa[id].variants.iter();
                    let bit = |value: u64| 1u64.unbounded_shl(value.min(64) as u32);
                    let values = variants.fold(0, |all, variant| all | bit(variant.value));
                    if u128::from(values) != mask(1 << field.width) {
                        narrow.push((index, values));
                    }
                }
                FieldKind::Enum(_) => choosy.push(index),
                _ if field.shift != 0 => choosy.push(index),
                _ => {}
            }
        }
        Prepared {
            intricate: indices().filter(|&index| runs[index].is_none()).collect(),
            runs: runs.into_iter().map(Option::unwrap_or_default).collect(),
            narrow,
            choosy,
            placements: placements(fields),
            scripts: form.spellings.iter().map(|_| OnceLock::new()).collect(),
            evaluator: Evaluator::new(&form.terms, form.terms.iter()),
            gate: Evaluator::new(&form.terms, form.terms.cone(constraints)),
            hidden_source: form.hidden_source(),
            hidden: fields.iter().rfold(0, |set, field| {
                set << 1 | FieldSet::from(field.role == Role::Hidden)
            }),
            defaults: fields.iter().map(|field| field.default).collect(),
            first_assumed: fields.iter().position(|field| field.assumed.is_some()),
            sieves: OnceLock::new(),
        }
    }

    #[inline]
    pub fn sieves(&self, isa: &Isa, form: &Form) -> &[Sieve] {
        let sieve = |spelling: &Spelling| Sieve::new(isa, form, &spelling.syntax);
        let spellings = &form.spellings;
        self.sieves
            .get_or_init(|| spellings.iter().map(sieve).collect())
    }

    /// True if [`bits::admits`] takes the value of each narrow field, which fits its width.
    #[inline]
    pub fn admits_narrow(&self, values: &[u64]) -> bool {
        let has = |&(index, set): &(usize, u64)| set >> values[index] & 1 == 1;
        self.narrow.iter().all(has)
    }

    /// Puts the fields into a word as [`bits::encode`] does.
    #[inline]
    pub fn write_fields(&self, word: u128, values: &[u64]) -> u128 {
        let mut halves = [word as u64, (word >> 64) as u64];
        for placement in &self.placements {
            let Run { is_high, low, mask } = placement.to;
            let part = values[placement.field].unbounded_shr(placement.from) ^ placement.inversion;
            let half = &mut halves[usize::from(is_high)];
            *half = *half & !(mask << low) | (part & mask) << low;
        }
        u128::from(halves[1]) << 64 | u128::from(halves[0])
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

/// A piece that lies in both halves of the word is cut in two.
fn placements(fields: &[Field]) -> Vec<Placement> {
    let mut placements = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        let mut from = field.shift;
        for piece in &field.pieces {
            let mut start = piece.low;
            let end = piece.low + piece.width;
            while start < end {
                let low = start % u64::BITS;
                let width = (end - start).min(u64::BITS - low);
                placements.push(Placement {
                    field: index,
                    from,
                    inversion: u64::from(piece.inverted).wrapping_neg(),
                    to: Run {
                        is_high: start >= u64::BITS,
                        low,
                        mask: mask(width) as u64,
                    },
                });
                start += width;
                from += width;
            }
        }
    }
    placements
}
