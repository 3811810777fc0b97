//! A decision tree over a word's bits, built greedily, that narrows the word down to a few forms.
//!
//! It only saves time: each of those forms is still checked.

use sassure_lang::{FormId, Pattern};

use crate::bits::runs;

pub enum Dispatch {
    Forms(Vec<FormId>),
    /// A bit, and the trees for when it is clear and when it is set.
    Bit(u32, Box<[Dispatch; 2]>),
}

/// A form, and its fixed bits.
type Candidate = (FormId, Pattern);

impl Dispatch {
    /// Takes the fixed bits of each form.
    pub fn new(patterns: impl Iterator<Item = Pattern>) -> Dispatch {
        Dispatch::build((0..).map(FormId).zip(patterns).collect(), 0)
    }

    #[inline]
    pub fn candidates(&self, word: u128) -> &[FormId] {
        let halves = [word as u64, (word >> 64) as u64];
        let mut tree = self;
        loop {
            match tree {
                Dispatch::Forms(forms) => return forms,
                Dispatch::Bit(bit, sides) => {
                    let half = halves[*bit as usize / 64 % 2];
                    tree = &sides[(half >> (bit % 64) & 1) as usize];
                }
            }
        }
    }

    /// `decided` has the bits that have been tested on the way here.
    fn build(forms: Vec<Candidate>, decided: u128) -> Dispatch {
        let Some(bit) = best_bit(&forms, decided) else {
            return Dispatch::Forms(forms.into_iter().map(|(id, _)| id).collect());
        };
        let side = |value| {
            let remaining = allowing(&forms, bit, value).copied().collect();
            Dispatch::build(remaining, decided | 1 << bit)
        };
        Dispatch::Bit(bit, Box::new([side(0), side(1)]))
    }
}

/// The bit that sends the fewest forms both ways, and of those the one that splits most evenly. A
/// form goes both ways if it does not fix the bit, and at most a quarter of them may.
fn best_bit(forms: &[Candidate], decided: u128) -> Option<u32> {
    let mut set_somewhere = 0;
    let mut clear_somewhere = 0;
    for (_, fixed) in forms {
        set_somewhere |= fixed.value;
        clear_somewhere |= fixed.mask & !fixed.value;
    }
    let contested = set_somewhere & clear_somewhere & !decided;
    let cost = |bit: u32| {
        let if_clear = allowing(forms, bit, 0).count();
        let if_set = allowing(forms, bit, 1).count();
        let total = if_clear + if_set;
        (4 * total <= 5 * forms.len()).then_some((total, if_clear.max(if_set)))
    };
    let bits = runs(contested).flat_map(|(low, width)| low..low + width);
    let (_, best) = bits.filter_map(|bit| Some((cost(bit)?, bit))).min()?;
    Some(best)
}

/// The forms that a word can be if this bit of it has this value.
fn allowing(forms: &[Candidate], bit: u32, value: u128) -> impl Iterator<Item = &Candidate> {
    forms
        .iter()
        .filter(move |(_, fixed)| fixed.mask >> bit & 1 == 0 || fixed.value >> bit & 1 == value)
}
