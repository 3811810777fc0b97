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
use crate::job::Job;
use crate::program::{Effect, Program, Routine, Step};

/// Fewer instructions than this are not worth a thread.
const MIN_SHARE: usize = 32;
/// A thread takes at most this many at a time.
const MAX_BATCH: usize = 32;

/// The lowering of some code for a launch, and of what is then made of the program.
pub struct KernelLowering<'a, Made> {
    code: &'a Decoded<'a>,
    launch: &'a Launch,
    recipe: Recipe<'a>,
    layout: Mutex<Layout>,
    /// The indices of instructions. Those of a batch have one form, so that threads seldom wait for
    /// each other to unpack a behaviour.
    batches: Vec<Vec<usize>>,
    job: Job<Vec<Routine>, Made>,
}

impl<'a, Made> KernelLowering<'a, Made> {
    pub fn new(code: &'a Decoded<'a>, launch: &'a Launch, recipe: Recipe<'a>) -> Self {
        let form_of = |&index: &usize| {
            let instruction = code.entries[index].instruction.as_ref();
            instruction.ok().map(|instruction| instruction.form.0)
        };
        let mut indices: Vec<usize> = (0..code.entries.len()).collect();
        indices.sort_by_cached_key(form_of);
        let batches: Vec<Vec<usize>> = indices
            .chunk_by(|a, b| form_of(a) == form_of(b))
            .flat_map(|alike| alike.chunks(MAX_BATCH))
            .map(<[usize]>::to_vec)
            .collect();
        KernelLowering {
            code,
            launch,
            recipe,
            layout: Mutex::new(Layout::new()),
            job: Job::new(batches.len()),
            batches,
        }
    }

    /// How many of these threads the work is worth.
    pub fn useful_threads(&self, threads: usize) -> usize {
        (self.code.entries.len() / MIN_SHARE).clamp(1, threads)
    }

    /// Takes part in the work until it is done. Once `cancel` is set, the routines that are left
    /// only stop the run.
    pub fn help(&self, cancel: &AtomicBool, make: impl FnOnce(Program) -> Made) -> &Made {
        let mut lowering = self.lowering();
        let lower_batch = |batch: usize| {
            let lower =
                |&index: &usize| lower_entry(&mut lowering, &self.code.entries[index], cancel);
            self.batches[batch].iter().map(lower).collect()
        };
        self.job
            .help(lower_batch, |batches| make(self.program(batches)))
    }

    /// Some thread must have helped.
    pub fn finish(self) -> Made {
        self.job.into_whole().expect("a thread has helped")
    }

    fn lowering(&self) -> Lowering<'_> {
        Lowering::new(self.code, self.launch, self.recipe, &self.layout)
    }

    fn program(&self, batches: Vec<Vec<Routine>>) -> Program {
        let KernelLowering { code, launch, .. } = *self;
        let isa = code.codec.isa();
        let mut routines: Vec<Routine> = code.entries.iter().map(|_| Routine::default()).collect();
        let indices = self.batches.iter().flatten();
        for (&index, routine) in indices.zip(batches.into_iter().flatten()) {
            routines[index] = routine;
        }

        let mut lowering = self.lowering();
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

        let mut shared = self.layout.lock().unwrap_or_else(PoisonError::into_inner);
        let mut layout = std::mem::replace(&mut *shared, Layout::new());
        layout
            .frame
            .preset(isa, &layout.registers, &launch.registers);
        Program {
            routines,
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
