//! Decides which offsets of a kernel get labels, and which operands are written as labels.
//!
//! Offset 0 gets none: it is the origin that returns count from, wherever code is inserted.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use sassure_codec::{Codec, Slot};
use sassure_lang::InstrId;

use crate::cubin::{CodeAddress, Meaning, References};
use crate::decoded::{MAX_BEFORE_CALL, field_holding};
use crate::labels::{instruction_label, place_label, undecided_label};

pub struct Labelling {
    /// The offsets that get a label on a line of its own.
    pub places: BTreeSet<u64>,
    /// The offsets of the instructions that get a label on their line.
    pub instructions: BTreeSet<u64>,
    /// By an instruction's offset, the operand that is written as a label.
    pub operands: BTreeMap<u64, CodeAddress>,
}

impl Labelling {
    /// `is_call` knows the instruction that calls with a return offset which an earlier one loads.
    pub fn new(
        codec: &Codec,
        code: &[u8],
        is_call: impl Fn(InstrId) -> bool,
        references: References,
    ) -> Self {
        let starts = Starts::new(codec, code);
        let mut operands = match &references.addresses {
            Some(_) => branch_operands(codec, code, &starts, |_| false),
            None => branch_operands(codec, code, &starts, is_call),
        };
        for address in references.addresses.into_iter().flatten() {
            if starts.contains(address.value) {
                operands.insert(address.holder, address);
            }
        }

        let mut places = references.places;
        let mut instructions = references.instructions;
        for operand in operands.values() {
            match operand.meaning {
                Meaning::Instruction => instructions.insert(operand.value),
                Meaning::Place | Meaning::Undecided => places.insert(operand.value),
            };
        }
        places.retain(|&place| place != 0 && starts.contains(place));
        instructions.extend(places.extract_if(.., |&place| follows_control(codec, place)));
        Labelling {
            places,
            instructions,
            operands,
        }
    }
}

pub fn label_of(codec: &Codec, operand: &CodeAddress) -> String {
    match operand.meaning {
        Meaning::Undecided => undecided_label(operand.value),
        Meaning::Place if !follows_control(codec, operand.value) => place_label(operand.value),
        Meaning::Place | Meaning::Instruction => instruction_label(operand.value),
    }
}

/// True if a bundle's control word lies just before this offset. A label on a line of its own
/// cannot have such an offset, since it names the control word.
pub fn follows_control(codec: &Codec, offset: u64) -> bool {
    let word = word_bytes(codec);
    codec.isa().bundle.is_some()
        && offset >= word
        && codec.instruction_offset(offset - word) == offset
}

fn word_bytes(codec: &Codec) -> u64 {
    u64::from(codec.length_of(0) / 8)
}

/// The targets of branches. For each call, also the nearest immediate that is its return offset.
fn branch_operands(
    codec: &Codec,
    code: &[u8],
    starts: &Starts,
    is_call: impl Fn(InstrId) -> bool,
) -> BTreeMap<u64, CodeAddress> {
    let mut operands = BTreeMap::default();
    let mut add = |holder: u64, field: usize, value: u64| {
        let address = CodeAddress {
            holder,
            field,
            value,
            meaning: Meaning::Place,
        };
        operands.insert(holder, address);
    };
    let mut recent = VecDeque::new();
    for slot in codec.whole_slots(code) {
        if codec.may_branch(slot.word)
            && let Some(branch) = codec.decode(slot.word)
        {
            if let Some((field, target)) = codec.target(&branch, slot.offset)
                && target != 0
                && starts.contains(target)
            {
                add(slot.offset, field, target);
            }
            let form = codec.form(&branch);
            let next = slot.offset + form.stride();
            if is_call(form.instr)
                && let Some((holder, field)) = last_holder(codec, &recent, next)
            {
                add(holder, field, next);
            }
        }
        recent.push_back(slot);
        if recent.len() > MAX_BEFORE_CALL {
            recent.pop_front();
        }
    }
    operands
}

/// The offset of the last instruction that has this value as an immediate, and the field.
fn last_holder(codec: &Codec, slots: &VecDeque<Slot>, value: u64) -> Option<(u64, usize)> {
    slots.iter().rev().find_map(|slot| {
        let field = field_holding(codec, &codec.decode(slot.word)?, value)?;
        Some((slot.offset, field))
    })
}

/// The offsets at which a word starts, and the end of the code.
struct Starts {
    end: u64,
    word_bytes: u64,
    /// With mixed lengths, only a walk tells where words start.
    walked: Option<Vec<u64>>,
}

impl Starts {
    fn new(codec: &Codec, code: &[u8]) -> Starts {
        let has_mixed_lengths = codec.isa().lengths.len() > 1;
        let walk = || {
            codec
                .slots(code)
                .flatten()
                .map(|slot| slot.offset)
                .collect()
        };
        Starts {
            end: code.len() as u64,
            word_bytes: word_bytes(codec),
            walked: has_mixed_lengths.then(walk),
        }
    }

    fn contains(&self, offset: u64) -> bool {
        if offset >= self.end {
            return offset == self.end;
        }
        match &self.walked {
            Some(starts) => starts.binary_search(&offset).is_ok(),
            None => offset.is_multiple_of(self.word_bytes),
        }
    }
}
