//! Faults in instruction words.

use sassure_codec::{Codec, Instruction};
use sassure_lang::Role;
use sassure_lang::ir::mask;
use sassure_program::Decoded;

use super::{Fault, Place};

/// Those of the word, but for scheduling control, which a run ignores and a GPU does not.
pub(super) fn modelled_bits(codec: &Codec, instruction: &Instruction) -> u128 {
    let form = codec.form(instruction);
    let control = form.fields.iter().filter(|field| field.role == Role::Control);
    control.fold(mask(form.length), |bits, field| bits & !field.mask())
}

/// What the instruction becomes, or in hex a word that is not defined. So is one that is no longer as long.
pub(super) fn changed(code: &Decoded, fault: &Fault) -> Result<Instruction, String> {
    let (codec, old) = (code.codec, code.entries[fault.instruction].instruction.as_ref()?);
    let (length, word) = (codec.form(old).length, fault.change.apply(codec.encode(old)));
    let same_length = codec.decode(word).filter(|new| codec.form(new).length == length);
    same_length.ok_or_else(|| sassure_codec::Slot { offset: 0, length, word }.hex())
}

/// The code with the fault in it, if that is a fault in a word.
pub fn faulty_code<'c>(code: &Decoded<'c>, fault: &Fault) -> Decoded<'c> {
    let mut faulty = code.clone();
    if fault.place == Place::Word {
        faulty.entries[fault.instruction].instruction = changed(code, fault);
    }
    faulty
}
