//! A program and a starting state from arbitrary bytes, and the simulator held to the semantics on them.

use std::fmt::Write;

use arbitrary::{Result, Unstructured};
use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{LANES, mask};
use sassure_lang::{FieldKind, FileId, FormId, Isa};
use sassure_program::{BANKS, Decoded};
use sassure_semantics::{Buffer, Global, Launch, Report};
use sassure_sim::{Engine, Options};

use crate::generate::{self, BUSY_REGISTERS, Purpose};

const MOST_INSTRUCTIONS: usize = 12;
/// Not a multiple of 16, so that a wide access can straddle the end.
const MEMORY_BYTES: usize = 250;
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
    pub fn arbitrary(codec: &Codec, source: &mut Unstructured) -> Result<Case> {
        let mut case = Case::with_state(codec.isa(), source)?;
        let runnable: Vec<_> = codec.isa().instrs.iter().filter(|instr| !instr.source.is_empty()).collect();
        for _ in 0..source.int_in_range(1..=MOST_INSTRUCTIONS)? {
            // An instruction's forms are many or few whatever its importance, so the instruction is chosen first.
            let forms = source.choose(&runnable)?.forms.clone();
            let form = FormId(forms.start + source.choose_index(forms.len())?);
            let drawn = match case.program.last() {
                // Instructions that are nearly alike are what the compiled engine merges.
                Some(last) if source.ratio(1, 4)? => generate::variation(codec, last, source)?,
                _ => generate::instruction(codec, form, Purpose::Execution, source)?,
            };
            let keeps_anything = source.ratio(1, 16)?;
            case.program.extend(drawn.filter(|drawn| keeps_anything || codec.has_semantics(drawn)));
        }
        case.aim_branches(codec, source)?;
        Ok(case)
    }

    /// A case with no program yet.
    pub fn with_state(isa: &Isa, source: &mut Unstructured) -> Result<Case> {
        let block = *source.choose(&[[32, 1, 1], [32, 1, 1], [5, 3, 1], [10, 2, 2]])?;
        let mut launch = Launch::new([source.int_in_range(1..=2)?, 1, 1], block);
        (launch.max_steps, launch.turn) = (48, *source.choose(&[4096, 3])?);
        (launch.keep_registers, launch.follows_convention) = (true, source.arbitrary()?);
        let mut words =
            Words { random: fastrand::Rng::with_seed(source.arbitrary()?), chosen: source.arbitrary()? };
        for (index, file) in isa.files.iter().enumerate() {
            for number in 0..BUSY_REGISTERS.min(1 << file.number_width) {
                let lanes = words.lanes(file.width).map(|value| value & mask(file.width) as u64);
                launch.registers.insert((FileId(index), number), lanes);
            }
        }
        let memory = words.memory();
        launch.windows = isa.launch.as_ref().map_or(Vec::new(), |convention| convention.windows.clone());
        launch.heap = 16..MEMORY_BYTES as u64;
        (launch.shared, launch.local_bytes) = (words.memory(), MEMORY_BYTES as u32);
        launch.constants = (0..BANKS - 1)
            .map(|bank| (bank, if bank < 2 { words.memory() } else { memory.clone() }))
            .collect();
        Ok(Case { program: Vec::new(), launch, memory })
    }

    /// Points nearly every branch at an instruction, or at the end.
    fn aim_branches(&mut self, codec: &Codec, source: &mut Unstructured) -> Result<()> {
        let offsets: Vec<u64> =
            Decoded::of_instructions(codec, &self.program).entries.iter().map(|entry| entry.offset).collect();
        let ends: Vec<u64> =
            offsets.iter().zip(&self.program).map(|(offset, at)| offset + codec.form(at).stride()).collect();
        for (instruction, end) in self.program.iter_mut().zip(&ends) {
            for (index, field) in codec.isa()[instruction.form].fields.iter().enumerate() {
                if field.kind == FieldKind::Relative && source.ratio(15, 16)? {
                    let distance = source.choose(&ends)?.wrapping_sub(*end);
                    instruction.fields[index] = distance & (mask(field.width) & !mask(field.shift)) as u64;
                }
            }
        }
        Ok(())
    }

    /// Runs the case on the reference evaluator and on each of the simulator's engines. The error tells
    /// the first difference.
    pub fn compare(&self, codec: &Codec) -> std::result::Result<Report, String> {
        let code = Decoded::of_instructions(codec, &self.program);
        let observe = |run: &dyn Fn(&Global) -> Report| {
            let mut global = Global::default();
            [0, HIGH_COPY].into_iter().for_each(|address| global.insert(address, &self.memory));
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
                    let start = self.launch.registers.iter();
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

/// Values that make things happen: addresses, edges of carries and of floats, and the fuzzer's own.
struct Words {
    random: fastrand::Rng,
    chosen: [u32; 4],
}

impl Words {
    fn word(&mut self) -> u32 {
        const HALVES: [u32; 9] = [0, 0, 1, 0x7fff, 0x8000, 0xffff, 0x0080, 0x3f80, 0x7f80];
        let half = |random: &mut fastrand::Rng| HALVES[random.usize(..HALVES.len())];
        match self.random.u8(..6) {
            0 => self.chosen[self.random.usize(..self.chosen.len())],
            1 => self.random.u32(..70),
            2 | 3 => half(&mut self.random) << 16 | half(&mut self.random),
            _ => self.random.u32(..),
        }
    }

    fn lanes(&mut self, width: u32) -> [u64; LANES] {
        let kind = self.random.u8(..7);
        let alike = [0, 1, 16, 64, HIGH_COPY + 96][self.random.usize(..5)];
        let (run, stride) = (1 << self.random.u8(..6), 1 << self.random.u8(..5));
        std::array::from_fn(|lane| match kind {
            0 => 0,
            _ if width == 1 => u64::from(kind == 1 || self.random.bool()),
            1 => self.random.u64(..8) * 16,
            2 => lane as u64 * 4,
            3 => (alike + lane as u64 / run * stride) & if alike >= HIGH_COPY { u64::MAX } else { 0x7f },
            _ => u64::from(self.word()) << 32 | u64::from(self.word()),
        })
    }

    fn memory(&mut self) -> Vec<u8> {
        std::iter::repeat_with(|| self.word().to_le_bytes()).flatten().take(MEMORY_BYTES).collect()
    }
}
