//! A decision tree that narrows a word down to a few forms. It only saves time: each is still checked.

use sassure_lang::{FormId, Isa, Pattern};

pub enum Dispatch {
    Forms(Vec<FormId>),
    Bit(u32, Box<[Dispatch; 2]>),
}

impl Dispatch {
    pub fn new(isa: &Isa) -> Dispatch {
        let encoded = isa.form_ids().filter(|_| isa.is_encoded());
        Self::split(encoded.map(|id| (id, Pattern::union(&isa[id].fixed))).collect(), 0)
    }

    /// Splits on a bit that every form fixes or, failing that, that most do. The others go both ways.
    fn split(forms: Vec<(FormId, Pattern)>, decided: u128) -> Dispatch {
        let on_side = |bit: u32, side: u128| {
            forms
                .iter()
                .filter(move |(_, fixed)| fixed.mask >> bit & 1 == 0 || fixed.value >> bit & 1 == side)
        };
        let union = |pick: fn(&Pattern) -> u128| forms.iter().fold(0, |all, (_, fixed)| all | pick(fixed));
        let contested = union(|fixed| fixed.value) & union(|fixed| fixed.mask & !fixed.value) & !decided;
        let best = (0..u128::BITS)
            .filter(|bit| contested >> bit & 1 == 1)
            .map(|bit| (on_side(bit, 0).count(), on_side(bit, 1).count(), bit))
            .filter(|(zeros, ones, _)| 4 * (zeros + ones) <= 5 * forms.len())
            .min_by_key(|(zeros, ones, _)| (zeros + ones, *zeros.max(ones)));
        match best {
            Some((_, _, bit)) => {
                let side = |side| Self::split(on_side(bit, side).copied().collect(), decided | 1 << bit);
                Dispatch::Bit(bit, Box::new([side(0), side(1)]))
            }
            None => Dispatch::Forms(forms.into_iter().map(|(id, _)| id).collect()),
        }
    }

    pub fn candidates(&self, word: u128) -> &[FormId] {
        match self {
            Dispatch::Forms(forms) => forms,
            Dispatch::Bit(bit, sides) => sides[(word >> bit & 1) as usize].candidates(word),
        }
    }
}
