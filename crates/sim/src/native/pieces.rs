//! Compiles a program in *pieces*, which host threads share out, and links them.
//!
//! A piece is a stretch of instructions in one of the two versions that `flow.rs` describes. Where
//! the stretches lie depends only on the program.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use dynasmrt::mmap::{ExecutableBuffer, MutableBuffer};
use dynasmrt::{AssemblyOffset, DynasmApi};
use rustc_hash::FxHashMap;

use super::avx512::Avx512;
use super::cells::SharedCells;
use super::compiled::Native;
use super::emitter::{Emitter, Piece, Symbol};
use super::flow::{self, Shape};
use super::targets::Targets;
use crate::job::Job;
use crate::liveness::Liveness;
use crate::program::{Effect, Program, Target};
use crate::vectors::Vectors;

/// A stretch ends with a basic block, unless it would then be shorter or longer than these.
const MIN_STRETCH: usize = 32;
const MAX_STRETCH: usize = 256;

pub struct Compiling {
    /// `None` if the host cannot run compiled code.
    vectors: Option<Vectors>,
    shape: Shape,
    /// Each with true if it is in the version for full warps.
    stretches: Vec<(Range<usize>, bool)>,
    cells: Arc<SharedCells>,
    /// The first part has the routines that all the others call. A cancelled part is `None`.
    job: Job<Option<Piece>, Compiled>,
}

/// How compiling has ended.
#[derive(Clone)]
pub enum Compiled {
    /// There is no code if the host cannot run any.
    Done(Option<Arc<Native>>),
    Cancelled,
}

impl Compiling {
    /// It is for these vectors, or for the narrower ones if the host lacks them.
    pub fn new(program: &Program, widest: Vectors) -> Compiling {
        let vectors = usable_vectors(widest);
        let mut is_target = jump_targets(program);
        let mut stretches = Vec::new();
        let mut first = 0;
        while first < program.routines.len() {
            let end = end_of_stretch(program, &is_target, first);
            is_target[end] = true;
            if vectors == Some(Vectors::Avx512) {
                stretches.push((first..end, true));
            }
            stretches.push((first..end, false));
            first = end;
        }
        Compiling {
            vectors,
            shape: Shape {
                is_target,
                targets: Arc::new(Targets::new(program)),
            },
            cells: Arc::new(SharedCells::new()),
            job: Job::new(1 + stretches.len()),
            stretches,
        }
    }

    /// Takes part in the work until it is done.
    pub fn help(&self, program: &Program, liveness: &Liveness, cancel: &AtomicBool) -> Compiled {
        let Some(vectors) = self.vectors else {
            return Compiled::Done(None);
        };
        let end = program.routines.len();
        let compile = |part: usize| {
            let mut emitter = Emitter::new(end, vectors, self.cells.clone());
            let Some(index) = part.checked_sub(1) else {
                emit_routines(&mut emitter);
                return Some(emitter.finish());
            };
            let (stretch, is_full) = self.stretches[index].clone();
            emitter.is_full = is_full;
            flow::compile(emitter, program, liveness, &self.shape, stretch, cancel)
        };
        let link = |pieces: Vec<Option<Piece>>| match pieces.into_iter().collect() {
            Some(pieces) => Compiled::Done(self.link(pieces, end).map(Arc::new)),
            None => Compiled::Cancelled,
        };
        self.job.help(compile, link).clone()
    }

    fn link(&self, pieces: Vec<Piece>, end: usize) -> Option<Native> {
        let mut places: FxHashMap<Symbol, usize> = FxHashMap::default();
        let mut size = 0;
        for piece in &pieces {
            for (&symbol, &label) in &piece.symbols {
                if let Ok(offset) = piece.code.labels().resolve_dynamic(label) {
                    places.insert(symbol, size + offset.0);
                }
            }
            size += piece.code.offset().0;
        }

        let start_of = |pc| places.get(&Symbol::General(pc)).map_or(0, |&at| at as u32);
        let starts: Vec<u32> = (0..end).map(start_of).collect();
        let mut entries = vec![0; end];
        let mut buffer = MutableBuffer::new(size).ok()?;
        for mut piece in pieces {
            let base = buffer.len();
            let labels = piece.code.labels_mut();
            for (symbol, label) in piece.symbols {
                if labels.resolve_dynamic(label).is_err() {
                    let place = places
                        .get(&symbol)
                        .or_else(|| places.get(&symbol.stand_in()?));
                    let place = place.expect("the code jumps only to the top of a basic block");
                    let offset = AssemblyOffset(place.wrapping_sub(base));
                    labels.define_dynamic(label, offset).ok()?;
                }
            }
            let bytes = piece.code.finalize().ok()?;
            buffer.set_len(base + bytes.len());
            buffer[base..].copy_from_slice(&bytes);
            for pc in piece.entries {
                entries[pc] = starts[pc];
            }
        }
        let code: ExecutableBuffer = buffer.make_exec().ok()?;
        let (template, groups) = self.cells.finish();
        Some(Native {
            code,
            starts,
            entries,
            _targets: self.shape.targets.clone(),
            template,
            groups,
        })
    }
}

fn emit_routines(emitter: &mut Emitter) {
    emitter.enter_and_leave();
    emitter.emit_end();
    emitter.emit_scheduler();
    emitter.emit_next_leg();
    emitter.emit_inspection();
    match emitter.vectors {
        Vectors::Avx2 => emitter.emit_slow_path(),
        Vectors::Avx512 => Avx512::new(emitter, None).emit_slow_path(),
    }
}

fn end_of_stretch(program: &Program, is_target: &[bool], first: usize) -> usize {
    let latest = first + MAX_STRETCH;
    if latest >= program.routines.len() {
        return program.routines.len();
    }
    let starts_block = |&pc: &usize| {
        let mut steps = program.routines[pc - 1].steps.iter();
        is_target[pc] || steps.any(|step| step.effect.access().is_none())
    };
    let mut ends = first + MIN_STRETCH..=latest;
    ends.rfind(starts_block).unwrap_or(latest)
}

fn usable_vectors(widest: Vectors) -> Option<Vectors> {
    let has_avx512 = is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512cd")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("cmpxchg16b");
    let has_avx2 = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt");
    has_avx2.then_some(if has_avx512 { widest } else { Vectors::Avx2 })
}

/// For each instruction and for the end, true if a jump is known to go there.
fn jump_targets(program: &Program) -> Vec<bool> {
    let mut is_target = vec![false; program.routines.len() + 1];
    for step in program.routines.iter().flat_map(|routine| &routine.steps) {
        if let Effect::Jump(Target::Known(target)) = step.effect {
            is_target[target] = true;
        }
    }
    is_target
}
