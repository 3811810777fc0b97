//! Values for the unknowns: drawn from a seed, or taken from a solver's model.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use sassure_lang::ir::{FloatFormat, Input, LANES, Node, Space, Term, mask};
use sassure_program::Module;

use super::Mode;
use super::setting::{Setting, is_variable};
use super::world::{Unknown, World};
use crate::decide::corner;

/// Where `run` puts a kernel's buffers.
const BUFFERS_AT: u128 = 0x7f00_0000_0000;
const BUFFER_STEP: u128 = 2 << 20;
const DYNAMIC_SHARED_BYTES: u128 = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Anything at all, to tell terms apart.
    Wild { is_noisy: bool },
    /// What a replay can start from, and likely with sound accesses.
    Tame,
    /// The least launch, sound pointers, and zeros.
    Plain,
}

#[derive(Clone)]
pub struct Sample {
    pub kind: Kind,
    pub seed: u64,
    /// The one that is looked at, if no term crosses lanes.
    pub lane: usize,
    /// By unknown and argument. These come before all else.
    pub fixed: FxHashMap<(usize, u128), u128>,
}

pub struct Sampler<'a> {
    pub crosses_lanes: bool,
    is_listing: bool,
    module: &'a Module,
    /// The unknowns that go into addresses.
    addressing: FxHashSet<usize>,
    /// The offsets of the parameters that seem to be pointers.
    pointers: BTreeSet<u64>,
    constants: Vec<u128>,
}

impl<'a> Sampler<'a> {
    pub fn new(
        world: &World,
        setting: &Setting<'a>,
        roots: impl IntoIterator<Item = Term>,
        addresses: &[Term],
    ) -> Self {
        let cone = world.cone(roots);
        let numbers =
            world.cone(addresses.iter().copied()).into_iter().filter_map(|term| world.application(term));
        let addressing = FxHashSet::from_iter(numbers.map(|(number, _)| number));
        let is_addressing = |offset| {
            world.number_of(&Unknown::Parameter(offset)).is_some_and(|number| addressing.contains(&number))
        };
        let wide = setting.program.kernel().parameters.iter().filter(|parameter| parameter.size % 8 == 0);
        let pointers = wide
            .flat_map(|one| (one.offset..one.end()).step_by(8))
            .filter(|&at| is_addressing(at + 4))
            .collect();
        Sampler {
            crosses_lanes: cone
                .iter()
                .any(|&term| matches!(world.node(term), Node::Gather(..) | Node::Ballot(_))),
            is_listing: setting.mode == Mode::Listings,
            module: setting.program.module,
            constants: cone
                .iter()
                .filter_map(|&term| world.as_constant(term).filter(|&value| value > 1))
                .collect(),
            addressing,
            pointers,
        }
    }

    pub fn sample(&self, kind: Kind, seed: u64) -> Sample {
        let mut sample = Sample { kind, seed, lane: 0, fixed: FxHashMap::default() };
        let threads = self.shape(&sample)[0].iter().product::<u128>() as usize;
        let lanes = if matches!(kind, Kind::Wild { .. }) { LANES } else { threads.min(LANES) };
        sample.lane = if kind == Kind::Plain { 0 } else { fastrand::Rng::with_seed(seed).usize(..lanes) };
        sample
    }

    /// The sizes of the block and of the grid.
    fn shape(&self, sample: &Sample) -> [[u128; 3]; 2] {
        const BLOCKS: [[u128; 3]; 6] =
            [[32, 1, 1], [64, 1, 1], [256, 1, 1], [16, 16, 1], [8, 4, 2], [128, 1, 1]];
        const GRIDS: [[u128; 3]; 3] = [[1, 1, 1], [3, 1, 1], [2, 2, 1]];
        let turn = sample.seed as usize / 2;
        match sample.kind {
            Kind::Tame if sample.seed % 2 == 1 && !self.is_listing => [BLOCKS[turn % 6], GRIDS[turn / 6 % 3]],
            _ => [[if self.is_listing { LANES as u128 } else { 1 }, 1, 1], [1; 3]],
        }
    }

    /// Whether a replay has zero for it, and can have nothing else.
    pub fn is_hidden(&self, unknown: &Unknown, argument: u128) -> bool {
        match unknown {
            Unknown::Garbage(_)
            | Unknown::Noise { .. }
            | Unknown::Fused(_)
            | Unknown::Memory(Space::Local) => true,
            Unknown::Memory(Space::Shared) => !self.is_listing,
            Unknown::Memory(Space::Constant) => {
                !self.is_listing && !is_variable(self.module, 4 * argument as u64)
            }
            _ => false,
        }
    }

    /// Whether it says where a thread is or its buffers are, and is not data.
    pub fn is_placement(&self, unknown: &Unknown) -> bool {
        matches!(unknown, Unknown::Parameter(offset) if self.pointers.contains(&(offset & !7)))
            || matches!(unknown, Unknown::Input(_) | Unknown::Launched | Unknown::Lane)
    }

    /// All lanes have the same registers, unless some term can tell.
    pub fn key(&self, world: &World, number: usize, argument: u128) -> (usize, u128) {
        let is_shared = !self.crosses_lanes && matches!(world.unknown(number), Unknown::Register(_));
        (number, if is_shared { 0 } else { argument })
    }

    pub fn value(&self, world: &World, sample: &Sample, number: usize, argument: u128, width: u32) -> u128 {
        let (unknown, key) = (world.unknown(number), self.key(world, number, argument));
        let is_wild = matches!(sample.kind, Kind::Wild { .. });
        let is_quiet =
            matches!(unknown, Unknown::Noise { .. }) && sample.kind != Kind::Wild { is_noisy: true };
        if is_quiet || matches!(unknown, Unknown::Fused(_)) || !is_wild && self.is_hidden(unknown, argument) {
            return 0;
        }
        if let Some(&value) = sample.fixed.get(&key) {
            return value;
        }
        let random = &mut fastrand::Rng::with_seed(FxBuildHasher.hash_one((sample.seed, key)));
        let [block, grid] = self.shape(sample);
        let threads: u128 = block.iter().product();
        let turn = FxBuildHasher.hash_one(sample.seed) as u128 >> 8;
        let thread = turn % threads.div_ceil(LANES as u128) * LANES as u128 + argument;
        mask(width)
            & match *unknown {
                Unknown::Probe(_) | Unknown::Noise { .. } => random.u128(..),
                Unknown::InRound(_) => 1,
                Unknown::Launched => {
                    u128::from(thread < threads || is_wild && (sample.seed % 4 != 3 || random.bool()))
                }
                _ if is_wild => self.draw(sample, random, width),
                Unknown::Input(Input::Thread(axis)) => {
                    thread / block[..axis].iter().product::<u128>() % block[axis]
                }
                Unknown::Input(Input::BlockDim(axis)) => block[axis] - 1,
                Unknown::Input(Input::GridDim(axis)) => grid[axis] - 1,
                Unknown::Input(Input::Block(axis)) => random.u128(..grid[axis]),
                Unknown::Input(_) => DYNAMIC_SHARED_BYTES,
                Unknown::Parameter(offset) if self.pointers.contains(&(offset & !7)) => {
                    let are_aliased = sample.kind == Kind::Tame && sample.seed % 16 == 14;
                    let place =
                        if are_aliased { 0 } else { self.pointers.range(..offset & !7).count() as u128 };
                    (BUFFERS_AT + place * BUFFER_STEP) >> (8 * (offset % 8))
                }
                _ if sample.kind == Kind::Plain => 0,
                Unknown::Register(_) | Unknown::Carried(..) | Unknown::Memory(_)
                    if self.addressing.contains(&number)
                        && !turn.is_multiple_of(8)
                        && width > 1
                        && (self.is_listing || turn % 8 < 4) =>
                {
                    random.u128(..3) * [16, 16, 4, 0x1000][turn as usize / 8 % 4]
                }
                _ => self.draw(sample, random, width),
            }
    }

    /// Most samples keep to one style, so that their values meet each other.
    fn draw(&self, sample: &Sample, random: &mut fastrand::Rng, width: u32) -> u128 {
        match sample.seed / 2 % 12 {
            style @ ..STYLES => styled(random, style, width, &self.constants),
            STYLES => draw(
                &mut fastrand::Rng::with_seed(sample.seed << 2 | random.u64(..2)),
                width,
                &self.constants,
            ),
            _ => draw(random, width, &self.constants),
        }
    }
}

const STYLES: u64 = 7;

pub fn draw(random: &mut fastrand::Rng, width: u32, constants: &[u128]) -> u128 {
    let style = random.u64(..STYLES);
    styled(random, style, width, constants)
}

fn styled(random: &mut fastrand::Rng, style: u64, width: u32, constants: &[u128]) -> u128 {
    /// Zeros, subnormals, infinities and NaNs, as singles, as halves and as a double's upper word.
    const EDGES: [u32; 12] = [
        0,
        0,
        1,
        0x7f_ffff,
        0x80_0000,
        0x3f80_0000,
        0x7f7f_ffff,
        0x7f80_0000,
        0x7f80_0001,
        0x7ff0_0000,
        0x7ff1_7d03,
        0x7ff8_7ffa,
    ];
    let sign = random.u128(..2) << (width.min(32) - 1);
    mask(width)
        & match style {
            _ if width == 1 => random.u128(..),
            0 => random.u128(..),
            1 => corner(random, width),
            2 => (random.i64(-2..5)) as u128,
            3 => random.u128(..70),
            4 => u128::from(EDGES[random.usize(..EDGES.len())]) | sign,
            // A single or a double of moderate size.
            5 if width == FloatFormat::F32.width() => random.u128(0x3e00_0000..0x4200_0000) | sign,
            _ => {
                random.choice(constants).map_or(sign, |&value| value.wrapping_add(random.i64(-1..2) as u128))
            }
        }
}
