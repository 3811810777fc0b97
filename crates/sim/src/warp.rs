//! One warp's state.

use sassure_lang::Isa;
use sassure_lang::ir::{Grouping, Input, LANES};
use sassure_runtime::{Launch, Registers};

use crate::frame::{Frame, Location, Slot, Sort};
use crate::lanes::{Lanes, has_lane};
use crate::program::Program;
use crate::schedule::Control;

/// A set of a block's warps is a mask of 32 bits.
pub const MAX_WARPS: usize = u32::BITS as usize;

pub struct Warp {
    /// The warp's index in its block.
    pub number: usize,
    /// The lanes that hold threads.
    launched: u32,
    pub frame: Frame,
    pub control: Control,
    /// The local memory of all its lanes, or nothing if the kernel has no use for any.
    pub local: Vec<u8>,
    /// How many instructions it has run.
    pub steps: u64,
    /// True if a guard or a branch has ever split its running lanes.
    pub has_diverged: bool,
    /// The lanes that have just run off the end of the code, if that is a fault.
    pub overran: u32,
    /// What the lanes that are at a barrier have asked of it.
    pub arrivals: Vec<Arrival>,
    /// True if a barrier has counted the warp, and has yet to open.
    pub has_arrived: bool,
    /// The barrier that it last passed.
    pub passed: Barrier,
}

/// Lanes that asked the same of a barrier, at one instruction.
#[derive(Clone, Copy, PartialEq)]
pub struct Arrival {
    pub lanes: u32,
    pub pc: u32,
    pub number: u32,
    /// How many threads the barrier waits for. Zero means all of the block's.
    pub threads: u32,
    /// The lanes that vote yes.
    pub votes: u32,
    pub waits: bool,
}

/// The state of one of a block's barriers.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Barrier {
    pub number: u32,
    /// The count of threads that the last warp to arrive asked for.
    pub threads: u32,
    /// How many warps have arrived.
    pub warps: u32,
    /// The mask of the warps that wait.
    pub waiting: u32,
    /// How many threads have voted yes.
    pub votes: u32,
    /// How many threads have voted.
    pub voters: u32,
}

impl Warp {
    pub fn new(
        program: &Program,
        launch: &Launch,
        rank: u32,
        number: usize,
        local: Vec<u8>,
    ) -> Warp {
        let mut frame = program.frame.clone();
        for &(input, slot) in &program.inputs {
            let word = match (input, launch.dimension(input)) {
                (_, Some(size)) => Lanes::splat(size),
                // The others are folded into the code.
                (Input::Grouping(Grouping::ClusterRank), _) => Lanes::splat(rank),
                (Input::Thread(axis), _) => {
                    Lanes::from_fn(|lane| launch.thread_index(number, lane)[axis])
                }
                // `reset` overwrites the block's index, and the only other input is the lane.
                _ => Lanes::from_fn(|lane| lane as u32),
            };
            frame.set_word(slot, word);
        }
        for &(word, slot) in &program.bank_words {
            frame.set_word(slot, Lanes::splat(word.value_in(launch)));
        }
        Warp {
            number,
            launched: launch.launched(number),
            frame,
            control: Control::default(),
            local,
            steps: 0,
            has_diverged: false,
            overran: 0,
            arrivals: Vec::new(),
            has_arrived: false,
            passed: Barrier::default(),
        }
    }

    /// Readies the warp for a new block. Of the registers that are words, only those in `words` get
    /// their starting values. `block` has the words that hold the block's index.
    #[inline]
    pub fn reset(&mut self, program: &Program, words: &[Slot], block: &[(Slot, u32)]) {
        self.frame.bits.copy_from_slice(&program.frame.bits);
        for &slot in words {
            self.frame.set_word(slot, *program.frame.word(slot));
        }
        for &(slot, index) in block {
            self.frame.set_word(slot, Lanes::splat(index));
        }
        self.frame.set_bit(Frame::LIVE, self.launched);
        self.control.reset(self.launched);
        self.arrivals.clear();
        self.steps = 0;
        self.has_diverged = false;
        self.has_arrived = false;
        self.passed = Barrier::default();
    }

    /// What the lowest live lane asked of a barrier, if it is at one.
    pub fn first_arrival(&self) -> Option<&Arrival> {
        let lowest = self.control.live & self.control.live.wrapping_neg();
        self.arrivals
            .iter()
            .find(|arrival| arrival.lanes & lowest != 0)
    }

    /// The first arrival, if all the live lanes are at one barrier that has not counted them yet.
    #[inline]
    pub fn whole_arrival(&self) -> Option<Arrival> {
        if self.control.at_barrier != self.control.live || self.has_arrived {
            return None;
        }
        let first = *self.first_arrival()?;
        let agree = self
            .arrivals
            .iter()
            .all(|arrival| arrival.number == first.number);
        agree.then_some(first)
    }

    /// The lanes have been put down after the barrier's instruction.
    #[inline(always)]
    pub fn wait_at_barrier(&mut self, arrival: Arrival) {
        self.control.at_barrier |= arrival.lanes;
        self.arrivals.push(arrival);
    }

    #[inline]
    pub fn leave_barrier(&mut self) {
        self.control.at_barrier = 0;
        self.has_arrived = false;
        self.arrivals.clear();
    }

    /// The values of the registers that the code names, if their first locations pass the test.
    pub fn registers(
        &self,
        isa: &Isa,
        program: &Program,
        is_wanted: impl Fn(Location) -> bool,
    ) -> Registers {
        let mut registers = Registers::new();
        for (&(file, number), slots) in &program.registers {
            let first = Sort::of_file(isa, file).at(slots[0]);
            if !is_wanted(first) {
                continue;
            }
            let values: [u64; LANES] = std::array::from_fn(|lane| match first {
                Location::Bit(slot) => has_lane(self.frame.bit(slot), lane).into(),
                Location::Word(_) => self.frame.join(slots, lane) as u64,
            });
            registers.insert((file, number), values);
        }
        registers
    }
}
