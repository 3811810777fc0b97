//! Decodes only those words of some code that bear on where control goes. They are few, so that is
//! several times quicker than decoding all.

use std::sync::OnceLock;

use sassure_codec::Codec;
use sassure_lang::FormId;
use sassure_lang::ir::Action;

use crate::decoded::{Decoded, Entry, immediates, is_in_class};
use crate::module::Unreadable;

/// How many instructions the compiler takes, at most, to work out an address from the program
/// counter.
pub const MAX_AFTER_COUNTER: usize = 32;

pub struct Skimmer<'c> {
    codec: &'c Codec,
    /// The form that reads the program counter.
    counter: Option<FormId>,
    /// For each form, once it has been met.
    interests: Vec<OnceLock<Interest>>,
}

#[derive(Clone, Copy)]
enum Interest {
    Always,
    /// Only if an immediate could be an offset.
    ByImmediates,
    Never,
}

impl<'c> Skimmer<'c> {
    pub fn new(codec: &'c Codec) -> Self {
        Skimmer {
            codec,
            counter: codec.role("read_counter").ok().map(|example| example.form),
            interests: codec.isa().form_ids().map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn reads_counter(&self, code: &[u8]) -> bool {
        let Some(counter) = self.counter else {
            return false;
        };
        let mut slots = self.codec.whole_slots(code);
        slots.any(|slot| self.codec.decode_as(counter, slot.word).is_some())
    }

    /// It has the instructions that jump, call or push, those with an immediate that could be an
    /// offset into the code, and those from a read of the program counter to [`MAX_AFTER_COUNTER`]
    /// later. The others stand as unknown words. The code must be a whole number of instructions.
    pub fn skim(&self, code: &[u8]) -> Decoded<'c> {
        let mut entries = Vec::new();
        let mut whole_until = 0;
        for (index, slot) in self.codec.whole_slots(code).enumerate() {
            let mut forms = self.codec.possible_forms(slot.word);
            let matters = |form| self.matters(form, slot.word, code.len() as u64);
            let mut instruction = None;
            if index < whole_until || forms.any(matters) {
                instruction = self.codec.decode(slot.word);
            }
            if let Some(instruction) = &instruction
                && Some(instruction.form) == self.counter
            {
                whole_until = index + MAX_AFTER_COUNTER;
            }
            entries.push(Entry {
                offset: slot.offset,
                instruction: instruction.ok_or(Unreadable::Word(String::new())),
            });
        }
        Decoded::of_entries(self.codec, entries, code)
    }

    fn matters(&self, form: FormId, word: u128, size: u64) -> bool {
        match self.interests[form.0].get_or_init(|| self.interest(form)) {
            Interest::Always => true,
            Interest::ByImmediates => {
                let instruction = self.codec.unpack(form, word);
                let alignment = u64::from(self.codec.length_of(0) / 8);
                let has_mixed_lengths = self.codec.isa().lengths.len() > 1;
                let mut values = immediates(self.codec, &instruction).map(|(_, value)| value);
                values.any(|value| {
                    value <= size && (has_mixed_lengths || value.is_multiple_of(alignment))
                })
            }
            Interest::Never => false,
        }
    }

    fn interest(&self, id: FormId) -> Interest {
        let isa = self.codec.isa();
        let form = &isa[id];
        let mut effects = form.cases.iter().flat_map(|case| &case.behaviour.effects);
        if Some(id) == self.counter
            || form.target_field().is_some()
            || is_in_class(isa, form, |class| class.calls)
            || effects.any(|effect| matches!(effect.action, Action::Jump(_) | Action::Push { .. }))
        {
            return Interest::Always;
        }
        match immediates(self.codec, &self.codec.unpack(id, 0)).next() {
            Some(_) => Interest::ByImmediates,
            None => Interest::Never,
        }
    }
}
