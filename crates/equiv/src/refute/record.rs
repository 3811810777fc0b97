//! What one program did on the reference evaluator.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use sassure_lang::ir::{
    Action, Behaviour, FloatFormat, FloatOp, Input, LANES, Looseness, Node, Space,
};
use sassure_runtime::{Bound, FaultKind, Registers, Stop};
use sassure_semantics::{Change, Departure, Observed, run_departing};

use crate::setup::body::registers_read;
use crate::setup::program::Register;
use crate::setup::setting::Setting;
use crate::terms::values::is_nan;

/// A thread's steps past these are not kept.
const MAX_STEPS_KEPT: usize = 20_000;

#[derive(Default)]
pub struct Record {
    pub stop: Option<Stop>,
    /// The accesses of all threads, in order.
    pub touches: Vec<Touch>,
    /// The instructions of the thread that is followed.
    pub steps: Vec<Taken>,
    /// The registers of that thread's warp, at the end.
    pub registers: Registers,
    /// True if that thread exited, other than by a plain exit at the end of the code.
    pub exited: bool,
    /// True if the hardware could have given some value of the run otherwise.
    pub is_inexact: bool,
    /// True if it has a NaN, or anything else in which a compiler has a choice.
    pub has_choice: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Thread {
    /// The number of its block in the grid.
    pub block: u64,
    /// Its own number in that block.
    pub number: usize,
}

/// One lane's access.
pub struct Touch {
    pub thread: Thread,
    /// How many barriers its warp had passed.
    pub barriers: u32,
    /// Tells the instructions of a run apart.
    pub step: usize,
    /// The lanes that ran the instruction.
    pub running: u32,
    pub is_unchanging: bool,
    pub space: Space,
    pub address: u64,
    pub bytes: u32,
    pub stored: Option<u128>,
}

/// An instruction of the thread that is followed.
pub struct Taken {
    pub index: usize,
    pub is_active: bool,
    pub read: Vec<Register>,
    pub written: Vec<(Register, u64)>,
    /// Indices into the record's touches.
    pub touches: Vec<usize>,
}

/// For each byte that has been stored, its last value and the thread that stored it.
pub type Stored = BTreeMap<(Space, u64), (u8, Thread)>;

impl Record {
    /// Runs these blocks, up to the first that stops.
    pub fn of(
        setting: &Setting,
        bound: &Bound,
        blocks: Range<u64>,
        followed: Thread,
        departure: Option<Departure>,
    ) -> Record {
        let launch = &bound.launch;
        let mut recorder = Recorder {
            setting,
            followed,
            record: Record {
                registers: launch.registers.clone(),
                ..Record::default()
            },
            block: 0,
            warps: Vec::new(),
            steps: 0,
            has_fusable_product: false,
        };
        for block in blocks {
            let new_warp = |number| Warp {
                live: launch.launched(number),
                ..Warp::default()
            };
            recorder.block = block;
            recorder.warps = (0..launch.warps_per_block()).map(new_warp).collect();
            let code = setting.program.code;
            let mut observe = |step: Observed| recorder.observe(&step);
            let report = run_departing(
                code,
                launch,
                &bound.global,
                block..block + 1,
                &mut observe,
                departure,
            );
            if report.stop.is_some() {
                recorder.record.stop = report.stop;
                break;
            }
        }
        recorder.record
    }

    pub fn fault(&self) -> Option<&FaultKind> {
        match &self.stop {
            Some(Stop::Fault(fault)) => Some(&fault.kind),
            _ => None,
        }
    }

    /// Local memory is that of `thread`.
    pub fn stored(&self, thread: Thread) -> Stored {
        let mut stored = Stored::new();
        for touch in &self.touches {
            if touch.space == Space::Local && touch.thread != thread {
                continue;
            }
            for (address, value) in touch.bytes() {
                if let Some(value) = value {
                    stored.insert((touch.space, address), (value, touch.thread));
                }
            }
        }
        stored
    }

    pub fn touches_of<'r>(&'r self, step: &'r Taken) -> impl Iterator<Item = &'r Touch> {
        step.touches.iter().map(|&index| &self.touches[index])
    }
}

impl Thread {
    pub fn lane(self) -> usize {
        self.number % LANES
    }

    pub fn is_in_warp_of(self, other: Thread) -> bool {
        self.block == other.block && self.number / LANES == other.number / LANES
    }

    /// The thread in this lane of the same warp.
    pub fn in_lane(self, lane: usize) -> Thread {
        let number = self.number - self.lane() + lane;
        Thread { number, ..self }
    }
}

impl Touch {
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        (0..self.bytes).map(|nth| self.address + u64::from(nth))
    }

    /// Each byte's address, and its value if it is stored.
    pub fn bytes(&self) -> impl Iterator<Item = (u64, Option<u8>)> {
        let value = |nth: u32| self.stored.map(|value| (value >> (8 * nth)) as u8);
        self.addresses().zip((0..self.bytes).map(value))
    }
}

struct Recorder<'a> {
    setting: &'a Setting<'a>,
    followed: Thread,
    record: Record,
    /// The present block, and its warps.
    block: u64,
    warps: Vec<Warp>,
    steps: usize,
    has_fusable_product: bool,
}

#[derive(Default)]
struct Warp {
    /// How many barriers it has passed.
    barriers: u32,
    live: u32,
    /// For each register, the lanes that have written it.
    written: FxHashMap<Register, u32>,
}

impl Recorder<'_> {
    fn observe(&mut self, step: &Observed) {
        let Ok(behaviour) = &self.setting.flow.behaviours[step.index] else {
            return;
        };
        let first_touch = self.record.touches.len();
        self.steps += 1;
        self.add_touches(step, behaviour);
        if step.active != 0 {
            let mut actions = behaviour.effects.iter().map(|effect| &effect.action);
            if actions.any(|action| matches!(action, Action::Barrier { .. })) {
                let warp = &mut self.warps[step.warp];
                warp.barriers += 1;
                // What comes of a barrier that only part of a warp is at depends on how the
                // compiler brings lanes together.
                self.record.has_choice |= step.active != warp.live;
            }
            self.record.is_inexact |= step.is_tainted;
            self.record.is_inexact |= self.reads_uninitialised(step, behaviour);
            self.record.has_choice |= self.leaves_a_choice(step, behaviour);
            self.note_writes(step);
        }
        self.warps[step.warp].live &= !step.exits;
        if self.thread(step, 0).is_in_warp_of(self.followed) {
            self.follow(step, behaviour, first_touch);
        }
    }

    fn thread(&self, step: &Observed, lane: usize) -> Thread {
        Thread {
            block: self.block,
            number: step.warp * LANES + lane,
        }
    }

    fn add_touches(&mut self, step: &Observed, behaviour: &Behaviour) {
        for change in step.changes {
            let Change::Accessed {
                lane,
                space,
                address,
                bytes,
                stored,
            } = *change
            else {
                continue;
            };
            let is_global_load = space == Space::Global && stored.is_none();
            self.record.touches.push(Touch {
                thread: self.thread(step, lane),
                barriers: self.warps[step.warp].barriers,
                step: self.steps,
                running: step.running,
                is_unchanging: is_global_load && behaviour.loads_unchanging(),
                space,
                address,
                bytes,
                stored,
            });
        }
    }

    /// True if a lane of a kernel reads a register that it has not written, where a run has zero.
    fn reads_uninitialised(&self, step: &Observed, behaviour: &Behaviour) -> bool {
        let is_uninitialised = |register: Register| {
            let file = &self.setting.isa()[register.0];
            let written = self.warps[step.warp].written.get(&register);
            let written = written.copied().unwrap_or(0);
            let is_unwritten = if file.per_warp {
                written == 0
            } else {
                step.active & !written != 0
            };
            is_unwritten && file.prefix.is_some()
        };
        !self.setting.is_listing() && registers_read(behaviour).any(is_uninitialised)
    }

    fn note_writes(&mut self, step: &Observed) {
        for (register, lanes) in writes(step) {
            *self.warps[step.warp].written.entry(register).or_default() |= lanes;
        }
    }

    /// True if the instruction may have given another NaN, been fused, or found other lanes with
    /// it.
    fn leaves_a_choice(&mut self, step: &Observed, behaviour: &Behaviour) -> bool {
        let nodes = || {
            behaviour
                .terms
                .iter()
                .map(|term| behaviour.terms.node(term))
        };
        let is_source = self.setting.is_source;
        let may_fuse = nodes().any(|node| matches!(node, Node::Loose(Looseness::Fusable, _)));
        let mut actions = behaviour.effects.iter().map(|effect| &effect.action);
        let has_partners =
            actions.any(|action| matches!(action, Action::Yield { .. } | Action::Park { .. }));

        let mut has_choice = false;
        for node in nodes() {
            match node {
                Node::Loose(Looseness::AnyNan(format), _) => has_choice |= gives_nan(step, format),
                Node::Float(op, format, ..) if is_source => {
                    self.has_fusable_product |= may_fuse && op == FloatOp::Multiply;
                    has_choice |= may_fuse && op == FloatOp::Add && self.has_fusable_product;
                    let result_format = op.result_format(format);
                    has_choice |= result_format.is_some_and(|format| gives_nan(step, format));
                }
                Node::Ballot(_)
                | Node::Gather(..)
                | Node::Input(Input::Active | Input::Running) => {
                    has_choice |= is_source && !has_partners;
                }
                _ => {}
            }
        }
        has_choice
    }

    /// Records a step of the followed thread's warp, whose touches start at `first_touch`.
    fn follow(&mut self, step: &Observed, behaviour: &Behaviour, first_touch: usize) {
        let record = &mut self.record;
        let lane = self.followed.lane();
        let has_lane = |lanes: u32| lanes >> lane & 1 == 1;
        let mut written = Vec::new();
        for (register, lanes) in writes(step) {
            let values = step.registers[&register];
            record.registers.insert(register, values);
            if has_lane(lanes) {
                written.push((register, values[lane]));
            }
        }

        let is_last = step.index + 1 == self.setting.flow.end();
        let is_guarded = behaviour.terms.as_constant(behaviour.guard).is_none();
        record.exited |= has_lane(step.exits) && (!is_last || is_guarded);
        if has_lane(step.running) && record.steps.len() < MAX_STEPS_KEPT {
            let is_own = |&touch: &usize| record.touches[touch].thread == self.followed;
            let touches = (first_touch..record.touches.len()).filter(is_own).collect();
            record.steps.push(Taken {
                index: step.index,
                is_active: has_lane(step.active),
                read: registers_read(behaviour).collect(),
                written,
                touches,
            });
        }
    }
}

/// The registers that the step writes, each with the lanes that do.
fn writes(step: &Observed) -> impl Iterator<Item = (Register, u32)> {
    step.changes.iter().filter_map(|change| match *change {
        Change::Written {
            file,
            number,
            lanes,
        } => Some(((file, number), lanes)),
        Change::Accessed { .. } => None,
    })
}

/// True if some part of what the step writes or stores would be a NaN in this format.
fn gives_nan(step: &Observed, format: FloatFormat) -> bool {
    let has_nan = |value: u128| {
        let mut shifts = (0..u128::BITS).step_by(format.width() as usize);
        shifts.any(|shift| is_nan(format, value >> shift))
    };
    step.changes.iter().any(|change| match *change {
        Change::Written { file, number, .. } => {
            let lanes = step.registers[&(file, number)];
            lanes.into_iter().any(|value| has_nan(value.into()))
        }
        Change::Accessed { stored, .. } => stored.is_some_and(has_nan),
    })
}
