//! Finds the registers that a lane may still read, by backward dataflow analysis.
//!
//! The others need not be written by compiled code, nor reset for a new block.

use fixedbitset::FixedBitSet;
use sassure_lang::graph::Dataflow;

use crate::frame::{Frame, Location, Slot};
use crate::program::{Effect, Program, Role, Routine, Target};

/// If the sets would have more bits than this in all, every register is taken to be live.
const MAX_BITS: usize = 1 << 28;

pub struct Liveness {
    numbering: Numbering,
    /// What a lane itself may read from each instruction on, and from the end. With no sets,
    /// everything is always live.
    before: Vec<FixedBitSet>,
    /// What other lanes may read of a lane, wherever it is and even after it has ended.
    exposed: FixedBitSet,
    /// The registers that a warp has once, which lanes that are elsewhere may read.
    uniform: FixedBitSet,
}

impl Liveness {
    /// With `keeps_registers`, all registers are read at the end.
    pub fn new(program: &Program, keeps_registers: bool) -> Liveness {
        let numbering = Numbering::new(program);
        let end = program.routines.len();
        let exposed = exposed(program, numbering);
        let uniform = numbering.set_of(program, |role| role == Role::Register { is_uniform: true });
        if numbering.size.saturating_mul(end) > MAX_BITS {
            return Liveness {
                numbering,
                before: Vec::new(),
                exposed,
                uniform,
            };
        }
        let registers = numbering.set_of(program, |role| matches!(role, Role::Register { .. }));
        let flows: Vec<Flow> = (0..end)
            .map(|pc| Flow::new(program, pc, numbering))
            .collect();

        // One more node stands for the end.
        let graph = Dataflow::new(end + 1, |pc| {
            flows
                .get(pc)
                .into_iter()
                .flat_map(|flow| flow.successors.iter().copied())
        });
        let before = graph.live_in(numbering.size, |pc, live| {
            let Some(flow) = flows.get(pc) else {
                if keeps_registers {
                    live.union_with(&registers);
                }
                return;
            };
            if flow.goes_anywhere {
                live.union_with(&registers);
            }
            for &index in &flow.kills {
                live.remove(index);
            }
            live.extend(flow.reads.iter().copied().filter(|&index| registers[index]));
        });
        Liveness {
            numbering,
            before,
            exposed,
            uniform,
        }
    }

    /// True if what this holds may yet be read, when a lane stands before the instruction at `pc`.
    pub fn is_live(&self, pc: usize, location: Location) -> bool {
        self.uniform.contains(self.numbering.index(location)) || self.is_live_in_step(pc, location)
    }

    /// The same, if all of the warp's lanes stand there.
    pub fn is_live_in_step(&self, pc: usize, location: Location) -> bool {
        let index = self.numbering.index(location);
        self.exposed.contains(index) || self.before.get(pc).is_none_or(|live| live.contains(index))
    }
}

/// Gives each location an index in the sets: first the words, and then the bits.
#[derive(Clone, Copy)]
struct Numbering {
    words: usize,
    size: usize,
}

impl Numbering {
    fn new(program: &Program) -> Numbering {
        let words = program.word_roles.len();
        Numbering {
            words,
            size: words + program.bit_roles.len(),
        }
    }

    fn index(self, location: Location) -> usize {
        match location {
            Location::Word(slot) => slot as usize,
            Location::Bit(slot) => self.words + slot as usize,
        }
    }

    /// The set of the locations whose roles pass a test.
    fn set_of(self, program: &Program, is_wanted: impl Fn(Role) -> bool) -> FixedBitSet {
        let mut set = FixedBitSet::with_capacity(self.size);
        for (index, &role) in program
            .word_roles
            .iter()
            .chain(&program.bit_roles)
            .enumerate()
        {
            set.set(index, is_wanted(role));
        }
        set
    }
}

fn exposed(program: &Program, numbering: Numbering) -> FixedBitSet {
    let mut exposed = FixedBitSet::with_capacity(numbering.size);
    for routine in program.all_routines() {
        for step in &routine.steps {
            if let Effect::Share { register, .. } = step.effect {
                exposed.insert(numbering.index(Location::Word(register)));
            }
        }
        if routine.gathers() {
            routine.for_each_source(|location| exposed.insert(numbering.index(location)));
        }
    }
    exposed
}

/// One instruction, as the analysis sees it.
#[derive(Default)]
struct Flow {
    reads: Vec<usize>,
    /// What it is sure to write.
    kills: Vec<usize>,
    successors: Vec<usize>,
    /// True if it has a computed jump.
    goes_anywhere: bool,
}

impl Flow {
    fn new(program: &Program, pc: usize, numbering: Numbering) -> Flow {
        let routine = &program.routines[pc];
        let mut flow = Flow::default();
        routine.for_each_source(|location| flow.reads.push(numbering.index(location)));
        for op in routine.writes() {
            if is_certain(routine, op.from[0]) {
                flow.kills.push(numbering.index(op.destination()));
            }
        }

        let mut falls_through = true;
        for step in &routine.steps {
            let target = match step.effect {
                Effect::Jump(Target::Known(target)) => target,
                Effect::Exit => program.routines.len(),
                Effect::Jump(Target::Computed(_)) => {
                    flow.goes_anywhere = true;
                    continue;
                }
                _ => continue,
            };
            flow.successors.push(target);
            if is_certain(routine, step.when) {
                falls_through = false;
            }
        }
        if falls_through {
            flow.successors.push(pc + 1);
        }
        flow
    }
}

/// True if what a routine does on this condition happens in every running lane.
fn is_certain(routine: &Routine, when: Slot) -> bool {
    routine.guard == Frame::TRUE && when == Frame::TRUE
}
