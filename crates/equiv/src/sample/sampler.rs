//! Values for the unknowns: drawn from a seed, or taken from a solver's model.
//!
//! A value is a hash of the seed, the unknown and its argument, so an unknown with an argument is a
//! true function and a sample needs no storage.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use fastrand::Rng;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use sassure_lang::ir::{Input, LANES, Space, Term, mask};

use crate::setup::setting::Setting;
use crate::terms::values::{self, STYLES};
use crate::terms::world::{Unknown, World};

/// Where `run` puts a kernel's first buffer, and how far apart it puts the others.
pub const BUFFERS_AT: u128 = 0x7f00_0000_0000;
pub const BUFFER_STEP: u128 = 2 << 20;
pub const DYNAMIC_SHARED_BYTES: u32 = 16 << 10;

const BLOCKS: [[u128; 3]; 6] = [
    [32, 1, 1],
    [64, 1, 1],
    [256, 1, 1],
    [16, 16, 1],
    [8, 4, 2],
    [128, 1, 1],
];
const GRIDS: [[u128; 3]; 3] = [[1, 1, 1], [3, 1, 1], [2, 2, 1]];

/// One value for every unknown.
#[derive(Clone)]
pub struct Sample {
    pub kind: Kind,
    /// A tame sample with an even seed has the least launch.
    pub seed: u64,
    /// The lane that is looked at, if no term crosses lanes.
    pub lane: usize,
    /// These values come before any that would be drawn.
    pub fixed: FxHashMap<Key, u128>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Anything at all, to tell terms apart. Noise is zero unless it `is_noisy`.
    Wild { is_noisy: bool },
    /// What a replay can start from, and likely with sound accesses.
    Tame,
    /// The least launch, sound pointers, and zeros.
    Plain,
}

/// An unknown at one argument.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub number: usize,
    pub argument: u128,
}

/// The sizes of a launch.
pub struct Shape {
    pub block: [u128; 3],
    pub grid: [u128; 3],
}

pub struct Sampler<'a> {
    /// True if some term depends on another lane, so that a sample needs a whole warp.
    pub crosses_lanes: bool,
    setting: &'a Setting<'a>,
    /// The numbers of the unknowns that go into addresses.
    addressing: FxHashSet<usize>,
    /// The offsets of the parameters that seem to be pointers.
    pointers: BTreeSet<u64>,
    constants: Vec<u128>,
}

impl<'a> Sampler<'a> {
    /// `setting` is the first program's.
    pub fn new(
        world: &World,
        setting: &'a Setting<'a>,
        roots: impl IntoIterator<Item = Term>,
        addresses: &[Term],
    ) -> Self {
        let in_addresses = world.cone(addresses.iter().copied()).into_iter();
        let addressing: FxHashSet<usize> = in_addresses
            .filter_map(|term| Some(world.application(term)?.number))
            .collect();
        let is_pointer = |offset: &u64| {
            let upper_word = world.number_of(&Unknown::Parameter(offset + 4));
            upper_word.is_some_and(|number| addressing.contains(&number))
        };
        let wide_parameters = setting.program.wide_parameters();
        let cone = world.cone(roots);
        let constants = cone.iter().filter_map(|&term| world.as_constant(term));
        Sampler {
            crosses_lanes: cone.iter().any(|&term| world.is_crossing(term)),
            setting,
            pointers: wide_parameters.filter(is_pointer).collect(),
            addressing,
            constants: constants.filter(|&value| value > 1).collect(),
        }
    }

    pub fn sample(&self, kind: Kind, seed: u64) -> Sample {
        let threads: u128 = self.shape(kind, seed).block.iter().product();
        let lane = match kind {
            Kind::Plain => 0,
            Kind::Tame => Rng::with_seed(seed).usize(..LANES.min(threads as usize)),
            Kind::Wild { .. } => Rng::with_seed(seed).usize(..LANES),
        };
        Sample {
            kind,
            seed,
            lane,
            fixed: FxHashMap::default(),
        }
    }

    /// True if a replay has zero for the unknown, and can have nothing else.
    pub fn is_hidden(&self, unknown: &Unknown, argument: u128) -> bool {
        let is_kernel = !self.setting.is_listing();
        match unknown {
            Unknown::Uninitialised(_)
            | Unknown::Havoc(_)
            | Unknown::Driver(_)
            | Unknown::Supplied(_)
            | Unknown::Noise { .. }
            | Unknown::Fused(_)
            | Unknown::Memory(Space::Local) => true,
            Unknown::Memory(Space::Shared) => is_kernel,
            Unknown::Memory(Space::Constant) => {
                is_kernel && !self.setting.program.has_variable_at(4 * argument as u64)
            }
            _ => false,
        }
    }

    /// True if the unknown says where a thread is or its buffers are, and is not data.
    pub fn is_placement(&self, unknown: &Unknown) -> bool {
        self.is_pointer(unknown)
            || matches!(
                unknown,
                Unknown::Input(_) | Unknown::Launched | Unknown::Lane
            )
    }

    /// True if the unknown is either word of a parameter that seems to be a pointer.
    pub fn is_pointer(&self, unknown: &Unknown) -> bool {
        matches!(unknown, Unknown::Parameter(offset) if self.pointers.contains(&(offset & !7)))
    }

    /// All lanes have the same registers, unless some term can tell.
    pub fn key(&self, world: &World, number: usize, argument: u128) -> Key {
        let is_same_in_all_lanes =
            !self.crosses_lanes && matches!(world.unknown(number), Unknown::Register(_));
        Key {
            number,
            argument: if is_same_in_all_lanes { 0 } else { argument },
        }
    }

    /// The sample's value for the unknown of this number.
    pub fn value(
        &self,
        world: &World,
        sample: &Sample,
        number: usize,
        argument: u128,
        width: u32,
    ) -> u128 {
        let unknown = world.unknown(number);
        let is_wild = matches!(sample.kind, Kind::Wild { .. });
        let is_zero = match unknown {
            Unknown::Noise { .. } => sample.kind != Kind::Wild { is_noisy: true },
            Unknown::Fused(_) => true,
            _ => !is_wild && self.is_hidden(unknown, argument),
        };
        if is_zero {
            return 0;
        }
        let key = self.key(world, number, argument);
        if let Some(&value) = sample.fixed.get(&key) {
            return value;
        }

        let rng = &mut Rng::with_seed(FxBuildHasher.hash_one((sample.seed, key)));
        let Shape { block, grid } = self.shape(sample.kind, sample.seed);
        let threads: u128 = block.iter().product();
        // This makes the choices that all of a sample's values have to agree on.
        let dice = u128::from(FxBuildHasher.hash_one(sample.seed)) >> 8;
        let warp = dice % threads.div_ceil(LANES as u128);
        let thread = warp * LANES as u128 + argument;

        let value = match *unknown {
            Unknown::Probe(_) | Unknown::Noise { .. } => rng.u128(..),
            Unknown::InRound(_) => 1,
            Unknown::Rounds(_) => 0,
            Unknown::Launched if thread < threads => 1,
            Unknown::Launched => (is_wild && (sample.seed % 4 != 3 || rng.bool())).into(),
            _ if is_wild => self.draw(sample, rng, width),
            Unknown::Input(Input::Thread(axis)) => {
                thread / block[..axis].iter().product::<u128>() % block[axis]
            }
            Unknown::Input(Input::BlockDim(axis)) => block[axis] - 1,
            Unknown::Input(Input::GridDim(axis)) => grid[axis] - 1,
            Unknown::Input(Input::Block(axis)) => rng.u128(..grid[axis]),
            Unknown::Input(_) => DYNAMIC_SHARED_BYTES.into(),
            Unknown::Parameter(offset) if self.is_pointer(unknown) => {
                self.pointer(sample, offset & !7) >> (8 * (offset % 8))
            }
            _ if sample.kind == Kind::Plain => 0,
            // Small multiples of an access's size make addresses that are aligned, and that meet.
            Unknown::Register(_) | Unknown::Carried { .. } | Unknown::Memory(_)
                if self.addressing.contains(&number) && width > 1 && self.aligns(dice) =>
            {
                rng.u128(..3) * [16, 16, 4, 0x1000][dice as usize / 8 % 4]
            }
            _ => self.draw(sample, rng, width),
        };
        value & mask(width)
    }

    /// True for seven in eight of a listing's samples, and for three in eight of a kernel's.
    fn aligns(&self, dice: u128) -> bool {
        let eighths = if self.setting.is_listing() { 7 } else { 3 };
        (1..=eighths).contains(&(dice % 8))
    }

    /// Where the parameter at this offset points.
    fn pointer(&self, sample: &Sample, offset: u64) -> u128 {
        let are_aliased = sample.kind == Kind::Tame && sample.seed % 16 == 14;
        if are_aliased {
            return BUFFERS_AT;
        }
        BUFFERS_AT + self.pointers.range(..offset).count() as u128 * BUFFER_STEP
    }

    fn shape(&self, kind: Kind, seed: u64) -> Shape {
        let mut block = [1; 3];
        let mut grid = [1; 3];
        if self.setting.is_listing() {
            block[0] = LANES as u128;
        } else if kind == Kind::Tame && seed % 2 == 1 {
            let turn = seed as usize / 2;
            block = BLOCKS[turn % BLOCKS.len()];
            grid = GRIDS[turn / BLOCKS.len() % GRIDS.len()];
        }

        let bounds = self.setting.bounds();
        if let Some(required) = bounds.required_block {
            block = required.map(|size| size.max(1).into());
        } else if let Some(limit) = bounds.max_threads
            && block.iter().product::<u128>() > limit.into()
        {
            block = [limit.max(1).into(), 1, 1];
        }
        Shape { block, grid }
    }

    /// Most samples keep to one style, so that their values meet each other.
    fn draw(&self, sample: &Sample, rng: &mut Rng, width: u32) -> u128 {
        let turn = (sample.seed / 2 % 12) as usize;
        if let Some(style) = STYLES.get(turn) {
            style.draw(rng, width, &self.constants)
        } else if turn == STYLES.len() {
            // The sample has only two values of each width.
            let one_of_two = &mut Rng::with_seed(sample.seed << 2 | rng.u64(..2));
            values::draw(one_of_two, width, &self.constants)
        } else {
            values::draw(rng, width, &self.constants)
        }
    }
}
