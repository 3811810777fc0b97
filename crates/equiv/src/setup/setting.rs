//! What each of the two programs starts from, as terms.

use std::collections::BTreeMap;

use sassure_lang::Isa;
use sassure_lang::ir::{Input, Looseness, Node, Space, Term};
use sassure_program::Bounds;
use sassure_runtime::Launch;

use super::flow::Flow;
use super::mode::Mode;
use super::nest::Heads;
use super::program::{Program, Register};
use crate::terms::path::Path;
use crate::terms::world::{Unknown, WORD_INDEX_BITS, World};

/// One program in its part in a comparison.
pub struct Setting<'a> {
    pub program: Program<'a>,
    pub flow: Flow,
    pub mode: Mode,
    /// True if it is the PTX of a validation, whose open results the compiler may choose.
    pub is_source: bool,
    pub name: &'static str,
    /// How much further on than the other program it has the shared variables.
    pub shared_shift: u64,
    /// The same, for the variables of local memory.
    pub local_shift: u64,
    /// True if any generic address may lie in a window, and not only one that is made from its
    /// base.
    pub has_open_windows: bool,
}

/// Words of constant memory, by index.
pub type Constants = BTreeMap<u64, Term>;

impl<'a> Setting<'a> {
    pub fn both(programs: [Program<'a>; 2], mode: Mode, heads: Heads) -> [Setting<'a>; 2] {
        let is_listing = mode == Mode::Listings;
        let mut settings = [0, 1].map(|side| {
            let program = programs[side];
            let other = programs[1 - side];
            let shift = program
                .reserved_shared_bytes()
                .saturating_sub(other.reserved_shared_bytes());
            Setting {
                program,
                flow: Flow::new(program, heads),
                mode,
                is_source: mode == Mode::Validation && side == 0,
                name: mode.names()[side],
                shared_shift: if is_listing { 0 } else { shift },
                local_shift: 0,
                has_open_windows: is_listing && program.windows() == other.windows(),
            }
        });
        // The compiler puts a kernel's variables at the bottom of its frame. Local memory is not
        // compared at the end, so any shift is sound.
        if mode == Mode::Validation {
            let stack = settings[1].declared_bytes(Space::Local);
            let frame = programs[1].kernel().local_bytes;
            settings[1].local_shift = stack.saturating_sub(frame) / 8 * 8;
        }
        settings
    }

    pub fn isa(&self) -> &'a Isa {
        self.program.isa()
    }

    pub fn is_listing(&self) -> bool {
        self.mode == Mode::Listings
    }

    pub fn register_name(&self, (file, number): Register) -> String {
        self.isa()[file].register_name(number)
    }

    pub fn offset(&self, index: usize) -> u64 {
        self.program.code.entries[index].offset
    }

    /// The instruction at this index, for messages.
    pub fn place(&self, index: usize) -> String {
        let code = self.program.code;
        let text = code.text(index);
        let mut place = format!("`{}`", text.trim_end_matches([' ', ';']));
        let offset = self.offset(index);
        if self.isa().is_encoded() {
            place += &format!(" at {offset:#x}");
        }
        place += &format!(" in {}", self.name);
        let lines = &self.program.kernel().lines;
        let earlier = &lines[..lines.partition_point(|line| line.offset <= offset)];
        if let Some(source) = earlier.last().filter(|source| source.line != 0) {
            place += &format!(" ({}:{})", source.file, source.line);
        }
        place
    }

    pub fn bounds(&self) -> Bounds {
        if self.is_listing() {
            Bounds::default()
        } else {
            self.program.kernel().bounds
        }
    }

    /// How much of the space surely exists, from address 0.
    pub fn declared_bytes(&self, space: Space) -> u64 {
        let kernel = self.program.kernel();
        match space {
            _ if self.is_listing() => 0,
            Space::Shared => kernel.shared_bytes - self.shared_shift,
            // PTX has only its variables, where machine code has the driver's least stack.
            Space::Local if self.is_source => kernel.local_bytes.next_multiple_of(16),
            Space::Local => {
                let least = Launch::new([1; 3], [1; 3]).local_bytes;
                kernel.local_bytes.max(least.into()).next_multiple_of(16)
            }
            Space::Global | Space::Generic | Space::Constant | Space::Tensor => 0,
        }
    }

    /// True if lanes that have gone different ways still have one copy of the register.
    pub fn is_shared_by_strands(&self, (file, _): Register) -> bool {
        !self.is_source && self.isa()[file].is_uniform()
    }

    /// The path of every lane that holds a thread.
    pub fn whole_path(&self, world: &mut World) -> Path {
        let launched = match self.mode {
            Mode::Listings => world.boolean(true),
            Mode::Kernels | Mode::Validation => world.per_lane(Unknown::Launched, 1),
        };
        let path = Path::default().with(world, launched, true);
        path.unwrap_or_default()
    }

    /// What stands for the words of bank 0 that the spec does not give.
    pub fn driver(&self) -> Unknown {
        match self.mode {
            Mode::Listings => Unknown::Memory(Space::Constant),
            Mode::Kernels | Mode::Validation => Unknown::Driver(self.isa().name.clone()),
        }
    }

    /// The values of 64 bits that the driver chooses, among which is its descriptor of global
    /// memory.
    pub fn driver_pairs(&self, world: &mut World) -> Vec<Term> {
        let Some(convention) = &self.isa().launch else {
            return Vec::new();
        };
        let mut pairs = Vec::new();
        for &(offset, term) in &convention.unspecified {
            if convention.terms.width(term) == 64 {
                let low = self.driver_word(world, offset / 4);
                let high = self.driver_word(world, offset / 4 + 1);
                pairs.push(world.concat(high, low));
            }
        }
        pairs
    }

    /// What a register that is not wired holds before it is written.
    pub fn starting_value(&self, world: &mut World, (file, number): Register) -> Term {
        let file = &self.isa()[file];
        // The spec keeps its own accounts in registers with no prefix, which a launch clears.
        if !self.is_listing() && file.prefix.is_none() {
            return world.constant(0, file.width);
        }
        if self.is_source {
            let zero = world.constant(0, file.width);
            return world.add(Node::Loose(Looseness::LeftOpen, zero), file.width);
        }
        let name = file.register_name(number);
        let unknown = if self.is_listing() {
            Unknown::Register(name)
        } else {
            Unknown::Uninitialised(name)
        };
        if file.per_warp {
            world.per_warp(unknown, file.width)
        } else {
            world.per_lane(unknown, file.width)
        }
    }

    /// One of the inputs that do not change during a run.
    pub fn input(&self, world: &mut World, input: Input) -> Term {
        match input {
            Input::LocalSize if !self.is_listing() => {
                world.constant(self.declared_bytes(Space::Local).into(), 32)
            }
            Input::SharedSize => {
                let declared = self.program.kernel().shared_bytes;
                let name = format!("the size of {declared} bytes and more");
                world.per_warp(Unknown::Uninitialised(name), input.width())
            }
            // A launch is assumed to have no clusters. Kernels that must have them never get here.
            Input::Grouping(grouping) => {
                let is_stated = self.program.kernel().bounds.required_cluster.is_some();
                world.constant(grouping.when_alone(is_stated).into(), input.width())
            }
            _ => world.input(input),
        }
    }

    /// The known words of constant memory.
    pub fn constants(&self, world: &mut World) -> Constants {
        let mut words = self.compiled_constants(world);
        if !self.is_listing() {
            self.add_launch_constants(world, &mut words);
        }
        words
    }

    /// The words that the file has. The host may fill variables, so those are left out.
    fn compiled_constants(&self, world: &mut World) -> Constants {
        let program = self.program;
        let mut words = Constants::new();
        let banks = program.module.constants.iter();
        for (&bank, contents) in banks.chain(&program.kernel().constants) {
            if bank == 0 {
                continue;
            }
            for (offset, bytes) in (0..).step_by(4).zip(contents.chunks(4)) {
                let address = u64::from(bank) << 32 | offset;
                if !program.has_variable_at(address) {
                    let mut word = [0; 4];
                    word[..bytes.len()].copy_from_slice(bytes);
                    let value = u32::from_le_bytes(word).into();
                    words.insert(address / 4, world.constant(value, 32));
                }
            }
        }
        words
    }

    /// Adds what a launch puts in bank 0: its sizes and the like, and the parameters.
    fn add_launch_constants(&self, world: &mut World, words: &mut Constants) {
        let Some(convention) = &self.isa().launch else {
            return;
        };
        let mut copies: Vec<Term> = Vec::new();
        for term in convention.terms.iter() {
            let node = convention.terms.node(term);
            copies.push(match node.map(|operand| copies[operand.index()]) {
                Node::Input(input) => self.input(world, input),
                node => world.add(node, convention.terms.width(term)),
            });
        }

        let kernel = self.program.kernel();
        for &(offset, term) in &convention.constants {
            let width = convention.terms.width(term).next_multiple_of(32);
            let value = world.resize(copies[term.index()], width);
            for nth in 0..width / 32 {
                let word = world.slice(value, 32 * nth, 32);
                words.insert(offset / 4 + u64::from(nth), word);
            }
        }

        let base = kernel.parameter_base.unwrap_or(convention.parameters.1);
        for offset in (0..self.program.parameter_bytes()).step_by(4) {
            let word = world.per_warp(Unknown::Parameter(offset), 32);
            words.insert((base + offset) / 4, word);
        }
    }

    fn driver_word(&self, world: &mut World, index: u64) -> Term {
        let index = world.constant(index.into(), WORD_INDEX_BITS);
        world.at(self.driver(), index, 32)
    }
}
