//! What each of the two programs starts from.

use std::collections::BTreeMap;

use sassure_lang::ir::{Input, Looseness, Node, Space, Term};
use sassure_lang::{FileId, Isa};
use sassure_program::{Extent, Kernel, Module};
use sassure_semantics::Launch;

use super::flow::Flow;
use super::world::{Unknown, World};
use super::{Mode, Program};

/// What some architectures keep for themselves at the start of shared memory.
const RESERVED_SHARED_BYTES: u64 = 1024;

pub type Register = (FileId, u64);

pub struct Setting<'a> {
    pub program: Program<'a>,
    pub flow: Flow,
    pub mode: Mode,
    /// Whether it is the PTX of a validation, whose open results the compiler may choose.
    pub is_source: bool,
    pub name: &'static str,
    /// How much further on it has the shared variables.
    pub shared_shift: u64,
    /// Whether any generic address may lie in a window, and not only those that are made from its base.
    pub has_open_windows: bool,
}

impl<'a> Setting<'a> {
    pub fn both(programs: [Program<'a>; 2], mode: Mode) -> [Setting<'a>; 2] {
        [0, 1].map(|side| {
            let (program, other) = (programs[side], programs[1 - side]);
            let is_shifted =
                program.kernel().shared_bytes >= other.kernel().shared_bytes + RESERVED_SHARED_BYTES;
            Setting {
                program,
                flow: Flow::new(program.code),
                mode,
                is_source: mode == Mode::Validation && side == 0,
                name: mode.names()[side],
                shared_shift: if is_shifted && mode != Mode::Listings { RESERVED_SHARED_BYTES } else { 0 },
                has_open_windows: mode == Mode::Listings && program.windows() == other.windows(),
            }
        })
    }

    pub fn isa(&self) -> &'a Isa {
        self.program.isa()
    }

    pub fn starting_value(&self, world: &mut World, (file, number): Register) -> Term {
        let file = &self.isa()[file];
        let name = file.register_name(number);
        match self.mode {
            // The spec keeps its own accounts in these, which a launch clears.
            Mode::Kernels | Mode::Validation if file.prefix.is_none() => world.constant(0, file.width),
            _ if self.is_source => {
                let zero = world.constant(0, file.width);
                world.add(Node::Loose(Looseness::Unspecified, zero), file.width)
            }
            mode => {
                let unknown =
                    if mode == Mode::Listings { Unknown::Register(name) } else { Unknown::Garbage(name) };
                if file.per_warp { world.common(unknown, file.width) } else { world.own(unknown, file.width) }
            }
        }
    }

    /// For the inputs that do not change during a run.
    pub fn input(&self, world: &mut World, input: Input) -> Term {
        match input {
            Input::LocalSize => {
                let least = u64::from(Launch::new([1; 3], [1; 3]).local_bytes);
                world.constant(least.max(self.program.kernel().local_bytes).next_multiple_of(16).into(), 32)
            }
            Input::SharedSize => {
                let name = format!("the size of {} bytes and more", self.program.kernel().shared_bytes);
                world.common(Unknown::Garbage(name), input.width())
            }
            _ => world.input(input),
        }
    }

    /// The known words of constant memory. The host may fill variables, so those are not known.
    pub fn constants(&self, world: &mut World) -> BTreeMap<u64, Term> {
        let (module, kernel, mut words) = (self.program.module, self.program.kernel(), BTreeMap::new());
        for (&bank, contents) in
            module.constants.iter().chain(&kernel.constants).filter(|(bank, _)| **bank != 0)
        {
            for (offset, bytes) in (0..).step_by(4).zip(contents.chunks(4)) {
                let address = u64::from(bank) << 32 | offset;
                if !is_variable(module, address) {
                    let value = bytes.iter().rfold(0, |value, &byte| value << 8 | u128::from(byte));
                    words.insert(address / 4, world.constant(value, 32));
                }
            }
        }
        let Some(convention) = self.isa().launch.as_ref().filter(|_| self.mode != Mode::Listings) else {
            return words;
        };
        let mut moved: Vec<Term> = Vec::new();
        for term in convention.terms.iter() {
            moved.push(match convention.terms.node(term) {
                Node::Input(input) => self.input(world, input),
                node => world.add(node.map(|operand| moved[operand.index()]), convention.terms.width(term)),
            });
        }
        for &(offset, term) in &convention.constants {
            let width = convention.terms.width(term).next_multiple_of(32);
            let value = world.resize(moved[term.index()], width);
            words.extend(
                (0..width / 32).map(|nth| (offset / 4 + u64::from(nth), world.slice(value, 32 * nth, 32))),
            );
        }
        for offset in (0..kernel.parameters.last().map_or(0, |last| last.end())).step_by(4) {
            words
                .insert((convention.parameters.1 + offset) / 4, world.common(Unknown::Parameter(offset), 32));
        }
        words
    }
}

impl<'a> Program<'a> {
    pub(super) fn kernel(&self) -> &'a Kernel {
        &self.module.kernels[0]
    }

    pub(super) fn isa(&self) -> &'a Isa {
        self.code.codec.isa()
    }

    pub(super) fn windows(&self) -> &'a [(Space, u64)] {
        self.isa().launch.as_ref().map_or(&[], |convention| &convention.windows)
    }

    /// Each variable's name, its generic addresses and its first contents, without zeros at their end.
    pub(super) fn variables(&self) -> Vec<(&'a str, Extent, &'a [u8])> {
        let module = self.module;
        let constants = module.variables.iter().map(|variable| {
            let Extent { offset, size } = variable.extent;
            let bank = module.constants.get(&variable.bank).and_then(|bank| bank.get(offset as usize..));
            let contents = bank.map_or(&[][..], |rest| &rest[..rest.len().min(size as usize)]);
            (&*variable.name, Module::constant_address(variable.bank, offset), size, contents)
        });
        let globals = module.globals.iter().map(|one| (&*one.name, one.address, one.size, &one.initial[..]));
        let trimmed = |(name, offset, size, contents): (_, _, _, &'a [u8])| {
            let end = contents.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            (name, Extent { offset, size }, &contents[..end])
        };
        constants.chain(globals).map(trimmed).collect()
    }

    /// Why the two cannot be taken to start from one memory, if they cannot.
    pub(super) fn conflict_with(&self, other: &Program) -> Option<String> {
        let others = other.variables();
        self.variables().into_iter().find_map(|(name, place, contents)| {
            let clashes = |&(other, at, theirs): &(&str, Extent, &[u8])| {
                let overlaps = place.offset < at.end() && at.offset < place.end();
                (overlaps || name == other) && (name, place, contents) != (other, at, theirs)
            };
            others
                .iter()
                .any(clashes)
                .then(|| format!("the two files differ in the place or contents of `{name}`"))
        })
    }
}

/// Whether the word at this address of constant memory has bytes of a variable.
pub fn is_variable(module: &Module, address: u64) -> bool {
    let (bank, offset) = ((address >> 32) as u32, address & 0xffff_ffff);
    module
        .variables
        .iter()
        .any(|one| one.bank == bank && one.extent.offset < offset + 4 && offset < one.extent.end())
}
