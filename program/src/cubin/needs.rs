//! What a cubin must declare for a kernel's code.

use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::Action;

use crate::Decoded;

const MOST_REGISTERS: u64 = 255;
const MOST_BARRIERS: u32 = 16;
/// From this architecture on, a kernel is given two registers more than it names.
const FIRST_WITH_SPARE_REGISTERS: u32 = 70;

pub struct Needs {
    pub registers: u32,
    pub barriers: u32,
    /// The offsets of the instructions that end a thread.
    pub exits: Vec<u32>,
}

impl Needs {
    pub fn of(code: &Decoded, architecture: u32) -> Result<Needs, String> {
        let (codec, isa) = (code.codec, code.codec.isa());
        let known =
            || code.entries.iter().filter_map(|entry| Some((entry.offset, entry.instruction.as_ref().ok()?)));
        let exit = codec.form(&codec.role("exit")?).instr;
        let exits = known().filter(|(_, instruction)| codec.form(instruction).instr == exit);
        let operands = known().flat_map(|(_, instruction)| codec.registers(instruction));
        let general = operands.filter(|(file, _)| isa[*file].width == 32 && !isa[*file].per_warp);
        let spare = if architecture >= FIRST_WITH_SPARE_REGISTERS { 2 } else { 0 };
        Ok(Needs {
            registers: (general.map(|(_, numbers)| numbers.end).max().unwrap_or(0) + spare)
                .min(MOST_REGISTERS) as u32,
            barriers: known().map(|(_, instruction)| barriers(codec, instruction)).max().unwrap_or(0),
            exits: exits.map(|(offset, _)| offset as u32).collect(),
        })
    }
}

/// One more than the highest barrier that it may use.
fn barriers(codec: &Codec, instruction: &Instruction) -> u32 {
    let is_barrier = |effect: &sassure_lang::ir::Effect| matches!(effect.action, Action::Barrier { .. });
    let has_any =
        codec.behaviour(instruction).is_ok_and(|behaviour| behaviour.effects.iter().any(is_barrier));
    let Some(Ok(behaviour)) = has_any.then(|| codec.specialise(instruction, None)) else { return 0 };
    let count = |effect: &sassure_lang::ir::Effect| match effect.action {
        Action::Barrier { number, .. } => {
            behaviour.terms.as_constant(number).map_or(MOST_BARRIERS, |number| number as u32 + 1)
        }
        _ => 0,
    };
    behaviour.effects.iter().map(count).max().unwrap_or(0).min(MOST_BARRIERS)
}
