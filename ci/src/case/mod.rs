//! A program and a starting state, and the simulator held to the semantics on them.

mod draw;

use std::fmt::Write;

use sassure_codec::{Codec, Instruction};
use sassure_lang::Isa;
use sassure_lang::ir::LANES;
use sassure_program::Decoded;
use sassure_semantics::{Buffer, Global, Launch, Report};
use sassure_sim::{Engine, Options};

/// Where global memory's bytes are, once more: across a carry into the high word of an address.
const HIGH_COPY: u64 = (1 << 32) - 112;

#[derive(Clone, Debug)]
pub struct Case {
    pub program: Vec<Instruction>,
    pub launch: Launch,
    /// Global memory, from address 0, and again from [`HIGH_COPY`].
    pub memory: Vec<u8>,
}

impl Case {
    fn global(&self) -> Global {
        let mut global = Global::default();
        [0, HIGH_COPY].into_iter().for_each(|address| global.insert(address, &self.memory));
        global
    }

    /// Runs the case on the reference evaluator and on each of the simulator's engines. The error tells
    /// the first difference.
    pub fn compare(&self, codec: &Codec) -> Result<Report, String> {
        let code = Decoded::of_instructions(codec, &self.program);
        let observe = |run: &dyn Fn(&Global) -> Report| {
            let global = self.global();
            match run(&global) {
                // What else has happened by then depends on the engine.
                Report { stop: stop @ Some(_), .. } => (Report { stop, ..Report::default() }, Vec::new()),
                report => (report, global.buffers().iter().flat_map(Buffer::bytes).collect()),
            }
        };
        let expected = observe(&|global| sassure_semantics::run(&code, &self.launch, global));
        for engine in [Engine::Portable, Engine::Vector, Engine::Compiled] {
            let found = observe(&|global| {
                sassure_sim::run(&code, &self.launch, global, Options { engine, ..Options::default() })
            });
            if found != expected {
                let mut text = format!(
                    "on {}, the simulator's {engine:?} engine differs from the semantics\n",
                    codec.isa().name
                );
                for (index, entry) in code.entries.iter().enumerate() {
                    let _ = writeln!(text, "  /*{:04x}*/ {} ;", entry.offset, code.text(index));
                }
                return Err(text + &self.difference(codec.isa(), &expected, &found));
            }
        }
        Ok(expected.0)
    }

    /// Without the instructions that the difference does not need.
    pub fn shrunk(mut self, codec: &Codec) -> Case {
        for index in (0..self.program.len()).rev() {
            let removed = self.program.remove(index);
            if self.compare(codec).is_ok() {
                self.program.insert(index, removed);
            }
        }
        self
    }

    fn difference(
        &self,
        isa: &Isa,
        (expected, memory): &(Report, Vec<u8>),
        (found, found_memory): &(Report, Vec<u8>),
    ) -> String {
        if (&expected.stop, expected.statistics) != (&found.stop, found.statistics) {
            return format!(
                "expected {:?}, {:?}\nfound    {:?}, {:?}",
                expected.stop, expected.statistics, found.stop, found.statistics
            );
        }
        for (warp, (wanted, got)) in expected.registers.iter().zip(&found.registers).enumerate() {
            for register @ &(file, number) in wanted.keys().chain(got.keys()) {
                let [wanted, got] =
                    [wanted, got].map(|registers| registers.get(register).copied().unwrap_or_default());
                if let Some(lane) = (0..LANES).find(|&lane| wanted[lane] != got[lane]) {
                    let start = self.launch.registers_of(warp % self.launch.warps_per_block()).iter();
                    let start = start.map(|(&(file, number), lanes)| {
                        format!(" {}={:#x}", isa[file].register_name(number), lanes[lane])
                    });
                    return format!(
                        "in warp {warp}, lane {lane}, {} should be {:#x} and is {:#x}\nthe lane started with{}",
                        isa[file].register_name(number),
                        wanted[lane],
                        got[lane],
                        start.collect::<String>(),
                    );
                }
            }
        }
        let at = memory.iter().zip(found_memory).position(|(wanted, got)| wanted != got).unwrap_or(0);
        format!("the byte at {at:#x} should be {:#x} and is {:#x}", memory[at], found_memory[at])
    }
}
