//! One warp's state.

use sassure_lang::FileId;
use sassure_lang::Isa;
use sassure_lang::ir::{Input, LANES};
use sassure_semantics::{Launch, Registers};

use crate::barrier::{Arrival, Barrier};
use crate::frame::{Frame, Lanes, Slot};
use crate::ops::Program;
use crate::schedule::Control;

pub struct Warp {
    pub number: usize,
    pub frame: Frame,
    pub control: Control,
    pub local: Vec<u8>,
    pub steps: u64,
    pub has_diverged: bool,
    /// Of the lanes that are at a barrier.
    pub arrivals: Vec<Arrival>,
    /// Whether a barrier has counted it, and has yet to open.
    pub has_arrived: bool,
    /// The barrier that it last passed.
    pub passed: Barrier,
}

impl Warp {
    pub fn new(program: &Program, launch: &Launch, number: usize, local: Vec<u8>) -> Warp {
        let mut frame = program.frame.clone();
        for &(input, slot) in &program.inputs {
            frame.words[slot as usize] = Lanes::from_fn(|lane| match input {
                Input::Thread(axis) => launch.thread_index(number, lane)[axis],
                _ => lane as u32,
            });
        }
        Warp {
            number,
            frame,
            control: Control::default(),
            local,
            steps: 0,
            has_diverged: false,
            arrivals: Vec::new(),
            has_arrived: false,
            passed: Barrier::default(),
        }
    }

    /// For a new block. Of the registers that are words, only `words` are given their starting values.
    pub fn reset(&mut self, program: &Program, words: &[Slot], block: [u32; 3], launched: u32) {
        self.frame.bits.copy_from_slice(&program.frame.bits);
        for &slot in words {
            self.frame.words[slot as usize] = *program.frame.word(slot);
        }
        for &(input, slot) in &program.inputs {
            if let Input::Block(axis) = input {
                self.frame.words[slot as usize] = Lanes([block[axis]; LANES]);
            }
        }
        self.frame.bits[Frame::LIVE as usize] = launched;
        self.control.reset(launched);
        self.arrivals.clear();
        (self.steps, self.has_diverged, self.has_arrived, self.passed) =
            (0, false, false, Barrier::default());
    }

    /// The registers that the code names and that pass the test, which is given whether they are bits, and their slots.
    pub fn registers(
        &self,
        isa: &Isa,
        program: &Program,
        is_wanted: impl Fn(bool, &[Slot]) -> bool,
    ) -> Registers {
        let is_bit = |file: FileId| isa[file].width == 1;
        let wanted = program.registers.iter().filter(|((file, _), slots)| is_wanted(is_bit(*file), slots));
        let values = wanted.map(|(&(file, number), slots)| {
            let value = |lane: usize| match is_bit(file) {
                true => u64::from(self.frame.bit(slots[0]) >> lane & 1),
                false => self.frame.join(slots, lane) as u64,
            };
            ((file, number), std::array::from_fn(value))
        });
        values.collect()
    }
}
