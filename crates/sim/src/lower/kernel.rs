//! Lowers a whole kernel, with its instructions shared out among host threads.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use sassure_program::{Decoded, Entry};
use sassure_runtime::{Launch, Unsupported};

use super::layout::Layout;
use super::lowering::{Lowering, Recipe};
use crate::frame::Frame;
use crate::program::{Effect, Program, Routine, Step};
use crate::threads;

/// Fewer instructions than this are not worth a thread.
const MIN_SHARE: usize = 32;

/// Lowers the code for a launch. Once `cancel` is set, the routines that are left only stop the
/// run.
pub fn lower(
    code: &Decoded,
    launch: &Launch,
    recipe: Recipe,
    threads: usize,
    cancel: &AtomicBool,
) -> Program {
    let isa = code.codec.isa();
    let layout = Mutex::new(Layout::new());

    let mut lowering = Lowering::new(code, launch, recipe, &layout);
    // A register that the launch presets is reported at the end, even if no instruction names it.
    for &(file, number) in launch.registers.keys() {
        if isa[file].wired_value(number).is_none() {
            lowering.slots.register(file, number);
        }
    }
    let start = launch
        .start(isa)
        .map(|behaviour| lowering.routine(behaviour, &[], 0));
    let mut externs = BTreeMap::new();
    for name in &launch.externs {
        if let Some(behaviour) = isa.externs.get(name) {
            externs.insert(name.clone(), lowering.routine(behaviour, &[], 0));
        }
    }
    drop(lowering);

    let sharers = (code.entries.len() / MIN_SHARE).clamp(1, threads);
    let share_size = code.entries.len().div_ceil(sharers).max(1);
    let shares: Vec<&[Entry]> = code.entries.chunks(share_size).collect();
    let routines_by_share: Vec<Vec<Routine>> = threads::each(shares.len(), |share| {
        let mut lowering = Lowering::new(code, launch, recipe, &layout);
        shares[share]
            .iter()
            .map(|entry| lower_entry(&mut lowering, entry, cancel))
            .collect()
    });

    let mut layout = layout.into_inner().unwrap_or_else(PoisonError::into_inner);
    layout
        .frame
        .preset(isa, &layout.registers, &launch.registers);
    Program {
        routines: routines_by_share.into_iter().flatten().collect(),
        offsets: code.entries.iter().map(|entry| entry.offset).collect(),
        start,
        externs,
        frame: layout.frame,
        word_roles: layout.word_roles,
        bit_roles: layout.bit_roles,
        registers: layout.registers,
        inputs: layout.inputs,
        bank_words: layout.bank_words,
    }
}

fn lower_entry(lowering: &mut Lowering, entry: &Entry, cancel: &AtomicBool) -> Routine {
    if cancel.load(Relaxed) {
        return only(Effect::Cancelled);
    }
    let Ok(instruction) = &entry.instruction else {
        return only(Effect::Unsupported(Unsupported::UNDEFINED.to_owned()));
    };
    match lowering.code.codec.behaviour(instruction) {
        Ok(behaviour) => lowering.routine(behaviour, &instruction.fields, entry.offset),
        Err(reason) => only(Effect::Unsupported(reason.to_string())),
    }
}

/// A routine that performs one effect in every running lane.
fn only(effect: Effect) -> Routine {
    Routine {
        guard: Frame::TRUE,
        steps: vec![Step {
            ops: Vec::new(),
            when: Frame::TRUE,
            effect,
        }],
        ..Routine::default()
    }
}
