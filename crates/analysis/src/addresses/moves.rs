//! Finds the moves of wanted offsets, and settles those that the code round them explains. Only the
//! rest are traced through the whole kernel, which takes many times as long as printing it.

use std::collections::BTreeMap;

use sassure_program::cubin::{CodeAddress, Meaning};
use sassure_program::{Decoded, Kernel, MAX_AFTER_COUNTER, Skimmer, immediates};

use super::judge::{Move, judge};
use super::wanted::{Wanted, calls_function};
use crate::copies::{Copies, Origin};
use crate::machine::Machine;
use crate::routine::Routine;

/// `None` if there are only return offsets, each in the one immediate that has its value.
pub fn code_addresses(
    skimmer: &Skimmer,
    target: &str,
    kernel: &Kernel,
) -> Option<Vec<CodeAddress>> {
    let bytes = kernel.code.bytes()?;
    // Most code calls nothing.
    if kernel.functions.is_empty() && !skimmer.reads_counter(bytes) {
        return None;
    }
    let code = skimmer.skim(bytes);
    let wanted = Wanted::of(&code, kernel);
    let candidates = candidates(&code, &wanted);
    let is_plain = |(&value, places): (&u64, &Vec<(usize, usize)>)| matches!(places[..], [only] if is_plain_return(&code, kernel, &wanted, value, only));
    if candidates.iter().all(is_plain) {
        return None;
    }

    let machine = Machine::untimed(code.codec, target);
    let mut found = Vec::new();
    let mut doubtful = Vec::new();
    for (&value, places) in &candidates {
        let moves = moves(&code, value, places);
        if let [only] = moves[..]
            && let Some(meaning) = plain_meaning(&machine, &code, kernel, &wanted, only)
        {
            found.push(only.meaning(&code, meaning));
        } else if !moves.is_empty() {
            doubtful.push(moves);
        }
    }
    if !doubtful.is_empty() {
        let whole = Decoded::of_bytes(code.codec, bytes).ok()?;
        let routine = Routine::new(&machine, &whole, &kernel.flow());
        found.extend(judge(&routine, kernel, &wanted, &doubtful));
    }
    found.sort_by_key(|address| address.holder);
    Some(found)
}

/// By wanted value, the immediates that have it, each as the index of an instruction and a field.
fn candidates(code: &Decoded, wanted: &Wanted) -> BTreeMap<u64, Vec<(usize, usize)>> {
    let mut candidates: BTreeMap<u64, Vec<(usize, usize)>> = BTreeMap::new();
    for index in 0..code.entries.len() {
        let Some(instruction) = code.instruction(index) else {
            continue;
        };
        for (field, value) in immediates(code.codec, instruction) {
            if wanted.has(value) {
                candidates.entry(value).or_default().push((index, field));
            }
        }
    }
    candidates
}

/// Leaves out the instructions that do anything else with the value than to move it.
fn moves(code: &Decoded, value: u64, places: &[(usize, usize)]) -> Vec<Move> {
    let as_move = |&(index, field): &(usize, usize)| {
        let copies = Copies::at(code, index)?;
        let register = copies.takers(Origin::Number(value as u32)).next()?;
        Some(Move {
            index,
            field,
            value,
            register,
        })
    };
    places.iter().filter_map(as_move).collect()
}

/// The meaning of the only move of a value, if it is part of one of the compiler's usual calls.
fn plain_meaning(
    machine: &Machine,
    code: &Decoded,
    kernel: &Kernel,
    wanted: &Wanted,
    only: Move,
) -> Option<Meaning> {
    let offset = code.entries[only.index].offset;
    let reader = wanted.counters.range(..offset).next_back();
    if reader.is_some_and(|(_, &reader)| meets_counter(machine, code, reader, only)) {
        let is_counter = wanted.counters.contains_key(&only.value);
        return Some(if is_counter {
            Meaning::Instruction
        } else {
            Meaning::Place
        });
    }
    let place = (only.index, only.field);
    is_plain_return(code, kernel, wanted, only.value, place).then_some(Meaning::Place)
}

/// True if the value can only be a direct call's return offset, which is loaded at this place.
fn is_plain_return(
    code: &Decoded,
    kernel: &Kernel,
    wanted: &Wanted,
    value: u64,
    place: (usize, usize),
) -> bool {
    let Some(&call) = wanted.returns.get(&value) else {
        return false;
    };
    !wanted.functions.contains(&value)
        && code.return_loader(call) == Some(place)
        && calls_function(code, kernel, call)
}

/// True if straight code goes from a read of the program counter, by way of the move, to an
/// instruction that computes with the results of both.
fn meets_counter(machine: &Machine, code: &Decoded, reader: usize, moved: Move) -> bool {
    let usage_at = |index| Some(machine.usage(code.instruction(index)?));
    let counter = usage_at(reader).and_then(|usage| Some(usage.writes.first()?.register));
    let Some(counter) = counter.filter(|_| moved.index < reader + MAX_AFTER_COUNTER) else {
        return false;
    };
    for index in reader + 1..code.entries.len().min(reader + MAX_AFTER_COUNTER) {
        let Some(usage) = usage_at(index).filter(|usage| !usage.steers) else {
            return false;
        };
        let has_moved = index > moved.index;
        if has_moved && usage.is_read(counter) && usage.is_read(moved.register) {
            let computed = Copies::at(code, index).unwrap_or_default().computed;
            return computed.contains(&counter) && computed.contains(&moved.register);
        }
        if usage.is_written(counter) || has_moved && usage.is_written(moved.register) {
            return false;
        }
    }
    false
}
