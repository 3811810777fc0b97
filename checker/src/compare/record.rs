//! What one program did on the reference evaluator.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sassure_lang::ir::{Action, LANES, Node, Space};
use sassure_semantics::{Bound, Change, Observed, Registers, Stop, run_observed};

use super::setting::{Register, Setting};

/// A thread's steps past these are not kept.
const MOST_STEPS_KEPT: usize = 20_000;

/// The number of its block, and its own in that.
pub type Thread = (u64, usize);

pub struct Touch {
    pub thread: Thread,
    /// How many barriers its warp had passed.
    barriers: u32,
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
    /// Indices of touches.
    pub touches: Vec<usize>,
}

#[derive(Default)]
pub struct Record {
    pub stop: Option<Stop>,
    pub touches: Vec<Touch>,
    pub steps: Vec<Taken>,
    /// Of the followed thread's warp.
    pub registers: Registers,
    pub exited: bool,
    /// Whether some instruction that ran has a result that the spec leaves open.
    pub is_inexact: bool,
}

impl Record {
    pub fn of(
        setting: &Setting,
        bound: &Bound,
        blocks: impl Iterator<Item = u64>,
        followed: Thread,
    ) -> Record {
        let (mut record, lane) =
            (Record { registers: bound.launch.registers.clone(), ..Record::default() }, followed.1 % LANES);
        for block in blocks {
            let mut barriers = vec![0; bound.launch.warps_per_block()];
            let mut observe = |step: Observed| {
                let Ok(behaviour) = &setting.flow.behaviours[step.index] else { return };
                let first_touch = record.touches.len();
                record.touches.extend(step.changes.iter().filter_map(|change| {
                    let Change::Accessed { lane, space, address, bytes, stored } = *change else {
                        return None;
                    };
                    Some(Touch {
                        thread: (block, step.warp * LANES + lane),
                        barriers: barriers[step.warp],
                        space,
                        address,
                        bytes,
                        stored,
                    })
                }));
                let waits =
                    behaviour.effects.iter().any(|effect| matches!(effect.action, Action::Barrier { .. }));
                barriers[step.warp] += u32::from(waits && step.active != 0);
                record.is_inexact |= step.active != 0 && behaviour.looseness().next().is_some();
                if (block, step.warp) != (followed.0, followed.1 / LANES) {
                    return;
                }
                let mut written = Vec::new();
                for change in step.changes {
                    let Change::Written { file, number, lanes } = *change else { continue };
                    let values = step.registers[&(file, number)];
                    record.registers.insert((file, number), values);
                    written.extend((lanes >> lane & 1 == 1).then_some(((file, number), values[lane])));
                }
                record.exited |= step.exits >> lane & 1 == 1
                    && (step.index + 1 < setting.flow.ranks.len()
                        || behaviour.terms.as_constant(behaviour.guard).is_none());
                if step.running >> lane & 1 == 1 && record.steps.len() < MOST_STEPS_KEPT {
                    let read = behaviour.terms.iter().filter_map(|term| match behaviour.terms.node(term) {
                        Node::Register(file, number) => {
                            Some((file, behaviour.terms.as_constant(number)? as u64))
                        }
                        _ => None,
                    });
                    let touches = (first_touch..record.touches.len())
                        .filter(|&touch| record.touches[touch].thread == followed)
                        .collect();
                    record.steps.push(Taken {
                        index: step.index,
                        is_active: step.active >> lane & 1 == 1,
                        read: read.collect(),
                        written,
                        touches,
                    });
                }
            };
            record.stop = run_observed(
                setting.program.code,
                &bound.launch,
                &bound.global,
                block..block + 1,
                &mut observe,
            )
            .stop;
            if record.stop.is_some() {
                break;
            }
        }
        record
    }

    /// Each byte's last value, and the thread that stored it.
    pub fn stored(&self) -> BTreeMap<(Space, u64), (u8, Thread)> {
        let bytes = self.touches.iter().flat_map(|touch| {
            touch.bytes().filter_map(move |(at, value)| Some(((touch.space, at), (value?, touch.thread))))
        });
        bytes.collect::<Vec<_>>().into_iter().fold(BTreeMap::new(), |mut last, (place, value)| {
            last.insert(place, value);
            last
        })
    }

    /// Whether the result may depend on the order of threads, or on shared memory that nothing has written.
    pub fn is_racy(&self) -> bool {
        let mut history = FxHashMap::<_, Vec<(&Touch, Option<u8>)>>::default();
        for touch in self.touches.iter().filter(|touch| matches!(touch.space, Space::Global | Space::Shared))
        {
            let is_shared = touch.space == Space::Shared;
            for (address, value) in touch.bytes() {
                let earlier = history.entry((is_shared.then_some(touch.thread.0), address)).or_default();
                let is_unordered = |other: &Touch| {
                    other.thread != touch.thread
                        && (other.thread.0 != touch.thread.0 || other.barriers == touch.barriers)
                };
                if is_shared && value.is_none() && earlier.is_empty()
                    || earlier.iter().any(|&(other, theirs)| theirs != value && is_unordered(other))
                {
                    return true;
                }
                // Two others of its kind are enough to show any race that it could.
                let alike = earlier.iter().filter(|&&(other, theirs)| {
                    theirs == value && other.barriers == touch.barriers && other.thread != touch.thread
                });
                if alike.count() < 2
                    && earlier.last().is_none_or(|&(last, theirs)| {
                        (last.thread, last.barriers, theirs) != (touch.thread, touch.barriers, value)
                    })
                {
                    earlier.push((touch, value));
                }
            }
        }
        false
    }
}

impl Touch {
    pub fn bytes(&self) -> impl Iterator<Item = (u64, Option<u8>)> {
        (0..self.bytes)
            .map(|nth| (self.address + u64::from(nth), self.stored.map(|value| (value >> (8 * nth)) as u8)))
    }
}
