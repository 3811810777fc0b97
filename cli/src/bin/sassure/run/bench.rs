//! Between a launch and FlexGripPlus's `pick_bench.vhd`.

use std::path::PathBuf;

use sassure::Launch;
use sassure_lang::Diagnostic;
use sassure_lang::ir::Action;
use sassure_program::Decoded;
use sassure_program::flexgrip::bench::{BANKS, Bench, CONSTANT_BYTES, SHARED_BYTES};
use sassure_semantics::{Argument, Mapping};

use super::data;
use super::setup::Loaded;
use crate::files;

pub fn read(paths: &[PathBuf]) -> Result<Bench, Diagnostic> {
    let texts = paths.iter().map(|path| Ok((files::name(path), data::read_flexgrip_text(path)?)));
    Bench::read(&texts.collect::<Result<Vec<_>, Diagnostic>>()?)
}

pub fn arguments(bench: &Bench) -> Vec<Argument> {
    bench.parameters.iter().map(|word| Argument::Value(word.to_le_bytes().to_vec())).collect()
}

/// The model's constant and shared memories, which a program has whole, whatever it declares.
pub fn with_memories(launch: Launch, bench: &Bench) -> Launch {
    let mut bytes = bench.constants.clone();
    bytes.resize(CONSTANT_BYTES, 0);
    let banks = (0..BANKS).map(|bank| Mapping { bank: Some(bank), address: 0, bytes: bytes.clone() });
    banks.fold(launch, Launch::mapping).shared(SHARED_BYTES)
}

/// The error says what the file cannot hold.
pub fn text(loaded: &Loaded, code: &Decoded) -> Result<String, String> {
    let word = |argument: &Argument| match argument {
        Argument::Value(bytes) => bytes[..].try_into().ok().map(u32::from_le_bytes),
        _ => None,
    };
    let parameters = loaded.arguments.iter().map(word).collect::<Option<_>>();
    let memory = loaded.mappings.iter().find(|mapping| (mapping.bank, mapping.address) == (None, 0));
    let earlier = loaded.bench.clone().unwrap_or_default();
    Bench {
        grid: loaded.grid,
        block: loaded.block,
        parameters: parameters.ok_or("its parameters are 32-bit numbers; use --memory, and an address")?,
        constants: constants(earlier.constants, &loaded.mappings)?,
        registers: earlier.registers.max(registers(code)),
        shared_bytes: loaded.shared.unwrap_or(earlier.shared_bytes),
        logged_words: earlier.logged_words.or(memory.map(|memory| memory.bytes.len().div_ceil(4) as u32)),
    }
    .write()
}

fn constants(mut bytes: Vec<u8>, mappings: &[Mapping]) -> Result<Vec<u8>, String> {
    let (least, mut given) = (bytes.len(), vec![None; CONSTANT_BYTES]);
    bytes.resize(CONSTANT_BYTES, 0);
    for mapping in mappings.iter().filter(|mapping| mapping.bank.is_some()) {
        let room =
            given.get_mut(mapping.address as usize..).and_then(|rest| rest.get_mut(..mapping.bytes.len()));
        let room = room.ok_or_else(|| format!("its constant memory has {CONSTANT_BYTES} bytes"))?;
        if room.iter_mut().zip(&mapping.bytes).any(|(own, &byte)| *own.get_or_insert(byte) != byte) {
            return Err("it has one constant memory for all banks, and these differ".to_owned());
        }
    }
    bytes.iter_mut().zip(given).for_each(|(byte, given)| *byte = given.unwrap_or(*byte));
    let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    bytes.truncate(end.next_multiple_of(4).max(least));
    Ok(bytes)
}

/// Up to the highest 32-bit register that is written.
fn registers(code: &Decoded) -> u32 {
    let mut count = 1;
    for entry in &code.entries {
        let Ok(Ok(behaviour)) =
            entry.instruction.as_ref().map(|known| code.codec.specialise(known, Some(entry.offset)))
        else {
            continue;
        };
        for effect in &behaviour.effects {
            if let Action::Write { file, number, .. } = effect.action
                && let (file, Some(number)) = (&code.codec.isa()[file], behaviour.terms.as_constant(number))
                && file.width == 32
                && file.wired_value(number as u64).is_none()
            {
                count = count.max(number as u32 + 1);
            }
        }
    }
    count
}
