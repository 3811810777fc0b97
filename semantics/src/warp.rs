//! A warp's threads, and which of them run next.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sassure_lang::Isa;
use sassure_lang::ir::LANES;

use crate::barrier::{Arrival, Tally};
use crate::{Launch, Registers};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Ready,
    Parked(Wait),
    /// Waits at the barrier that the instruction at this index named.
    AtBarrier(Arrival, usize),
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait {
    pub lanes: u32,
    pub is_firm: bool,
}

pub struct Thread {
    /// An index among the instructions.
    pub pc: usize,
    pub state: State,
    /// It has had its turn, and runs again once no other lane can.
    pub is_deferred: bool,
    pub stack: Vec<(u8, u64)>,
    /// Bytes that are not here are zero.
    pub local: BTreeMap<u64, u8>,
}

pub struct Warp {
    pub number: usize,
    /// One for each lane, launched or not.
    pub threads: Vec<Thread>,
    /// Every lane holds a copy of those that the warp has once.
    pub registers: Registers,
    pub steps: u64,
    pub has_diverged: bool,
    /// Whether its last instruction did.
    pub has_given_way: bool,
    /// Whether a barrier has counted it, and has yet to open.
    pub has_arrived: bool,
    /// Of the barrier that it last passed.
    pub tally: Tally,
}

pub fn lanes_of(mask: u32) -> impl Iterator<Item = usize> {
    (0..LANES).filter(move |lane| mask >> lane & 1 == 1)
}

pub fn mask_of(holds: impl Fn(usize) -> bool) -> u32 {
    (0..LANES).map(|lane| u32::from(holds(lane)) << lane).sum()
}

impl Warp {
    pub fn new(isa: &Isa, launch: &Launch, number: usize) -> Warp {
        let thread = |lane: usize| Thread {
            pc: 0,
            state: if launch.launched(number) >> lane & 1 == 1 { State::Ready } else { State::Gone },
            is_deferred: false,
            stack: Vec::new(),
            local: BTreeMap::new(),
        };
        let threads = (0..LANES).map(thread).collect();
        let mut registers = launch.registers_of(number).clone();
        registers.retain(|&(file, number), lanes| {
            if isa[file].per_warp {
                *lanes = [lanes[0]; LANES];
            }
            isa[file].wired_value(number).is_none()
        });
        Warp {
            number,
            threads,
            registers,
            steps: 0,
            has_diverged: false,
            has_given_way: false,
            has_arrived: false,
            tally: Tally::default(),
        }
    }

    pub fn lanes_where(&self, holds: impl Fn(&Thread) -> bool) -> u32 {
        mask_of(|lane| holds(&self.threads[lane]))
    }

    pub fn live(&self) -> u32 {
        self.lanes_where(|thread| thread.state != State::Gone)
    }

    /// The instruction to run next, and the lanes that run it. `None` if all are gone or at barriers.
    pub fn choose(&mut self) -> Option<(usize, u32)> {
        self.release_those_who_met();
        if self.lanes_where(|thread| thread.state == State::Ready) == 0 {
            self.release_innermost(|_| true);
        }
        if std::mem::take(&mut self.has_given_way)
            && self.lanes_where(|thread| thread.state == State::Ready && !thread.is_deferred) == 0
        {
            self.release_innermost(|wait| !wait.is_firm);
        }
        if self.lanes_where(|thread| thread.state == State::Ready && !thread.is_deferred) == 0 {
            self.threads.iter_mut().for_each(|thread| thread.is_deferred = false);
        }
        let candidates =
            self.threads.iter().filter(|thread| thread.state == State::Ready && !thread.is_deferred);
        let pc = candidates.map(|thread| thread.pc).min()?;
        let running = self.lanes_where(|thread| thread.state == State::Ready && thread.pc == pc);
        lanes_of(running).for_each(|lane| self.threads[lane].is_deferred = false);
        Some((pc, running))
    }

    fn release_those_who_met(&mut self) {
        let mut met = 0;
        for (lane, thread) in self.threads.iter().enumerate() {
            if let State::Parked(Wait { lanes: mask, .. }) = thread.state
                && lanes_of(mask & self.live()).all(|other| self.threads[other].pc == thread.pc)
            {
                met |= mask | 1 << lane;
            }
        }
        self.release(met);
    }

    /// Lanes can wait for others that have left by another way. The most deeply nested go on alone.
    fn release_innermost(&mut self, may_go: impl Fn(Wait) -> bool) {
        let parked = self.threads.iter().filter_map(|thread| match thread.state {
            State::Parked(wait) if may_go(wait) => {
                Some((wait.is_firm, Reverse(thread.stack.len()), wait.lanes.count_ones(), thread.pc))
            }
            _ => None,
        });
        if let Some((.., pc)) = parked.min() {
            self.release(self.lanes_where(|thread| thread.pc == pc));
        }
    }

    fn release(&mut self, lanes: u32) {
        for lane in lanes_of(lanes) {
            if let State::Parked(_) = self.threads[lane].state {
                self.threads[lane].state = State::Ready;
            }
        }
    }

    /// Those that are not zero.
    pub fn into_registers(mut self) -> Registers {
        self.registers.retain(|_, lanes| *lanes != [0; LANES]);
        self.registers
    }
}
