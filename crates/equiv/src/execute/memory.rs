//! One thread's view of memory: a log of its stores, of a word or less each, over unknown contents.
//!
//! A load becomes a chain of selects over the stores before it, by the read-over-write axiom of the
//! theory of arrays.

use std::ops::Range;
use std::sync::Arc;

use sassure_lang::ir::{BinaryOp, Node, Space, Term, sign_extend};

use crate::setup::setting::{Constants, Setting};
use crate::terms::path::Path;
use crate::terms::rewrite;
use crate::terms::world::{Epoch, Unknown, WORD_INDEX_BITS, World};

/// An indexed read among more known constants than this gives an unknown.
const MAX_CONSTANTS_SEARCHED: usize = 2048;
/// A word of constant memory has its bank above this many bits of its index.
const BANK_SHIFT: u32 = 30;

#[derive(Clone)]
pub struct Memory {
    log: Vec<Entry>,
    constants: Arc<Constants>,
    /// The program's name, which tells its own unknowns from the other's.
    owner: &'static str,
    /// What the other words of bank 0 are.
    driver: Unknown,
}

/// A point of a run.
#[derive(Clone)]
pub struct Moment {
    pub path: Path,
    /// How long the log was.
    pub entries: usize,
}

#[derive(Clone)]
pub struct Entry {
    space: Space,
    pub path: Path,
    pub change: Change,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Store(Store),
    /// The whole space takes unknown contents.
    Havoc(Epoch),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Store {
    /// The instruction's.
    pub index: usize,
    pub piece: Piece,
    pub value: Term,
}

/// One, two or four bytes that are taken to be aligned.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece {
    pub location: Term,
    pub bytes: u32,
}

impl Memory {
    pub fn new(world: &mut World, setting: &Setting) -> Memory {
        Memory {
            log: Vec::new(),
            constants: Arc::new(setting.constants(world)),
            owner: setting.name,
            driver: setting.driver(),
        }
    }

    pub fn log_length(&self) -> usize {
        self.log.len()
    }

    pub fn now(&self, path: &Path) -> Moment {
        Moment {
            path: path.clone(),
            entries: self.log.len(),
        }
    }

    /// The spaces that these entries of the log change.
    pub fn changed(&self, entries: Range<usize>) -> impl Iterator<Item = Space> {
        self.log[entries].iter().map(|entry| entry.space)
    }

    pub fn since(&self, entries: usize) -> &[Entry] {
        &self.log[entries..]
    }

    pub fn has_changed(&self, space: Space) -> bool {
        self.log.iter().any(|entry| entry.space == space)
    }

    /// Gives the space unknown contents, which are the same for both programs at one epoch.
    pub fn havoc(&mut self, path: &Path, space: Space, epoch: Epoch) {
        self.push(path, space, Change::Havoc(epoch));
    }

    /// The location is taken to be aligned.
    pub fn load(
        &self,
        world: &mut World,
        moment: &Moment,
        space: Space,
        location: Term,
        bytes: u32,
    ) -> Term {
        let mut words = None;
        for piece in Piece::all(world, location, bytes) {
            let next = if space == Space::Constant {
                let word = piece.word(world);
                let word = self.constant(world, word);
                piece.within(world, word)
            } else {
                self.read(world, moment, space, piece)
            };
            words = Some(words.map_or(next, |lower| world.concat(next, lower)));
        }
        words.expect("an access has bytes")
    }

    /// The location is taken to be aligned.
    pub fn store(&mut self, world: &mut World, path: &Path, space: Space, whole: Store) {
        let pieces = Piece::all(world, whole.piece.location, whole.piece.bytes);
        for (nth, piece) in (0..).zip(pieces) {
            let value = rewrite::slice(world, whole.value, 32 * nth, 8 * piece.bytes);
            self.push(
                path,
                space,
                Change::Store(Store {
                    piece,
                    value,
                    ..whole
                }),
            );
        }
    }

    pub fn read(&self, world: &mut World, moment: &Moment, space: Space, piece: Piece) -> Term {
        let word = piece.word(world);
        let lane = world.lane;
        let word_in_lane = world.concat(lane, word);
        let unknown = |world: &mut World, epoch| {
            let whole = match (epoch, space) {
                (Some(epoch), _) => world.at(Unknown::Left(epoch, space), word_in_lane, 32),
                (None, Space::Local) => world.at(Unknown::Memory(space), word_in_lane, 32),
                (None, _) => world.at(Unknown::Memory(space), word, 32),
            };
            piece.within(world, whole)
        };

        let mut value = unknown(world, None);
        for (when, entry) in self.changes(world, moment, space) {
            value = match entry.change {
                Change::Havoc(epoch) => {
                    let left = unknown(world, Some(epoch));
                    world.select(when, left, value)
                }
                Change::Store(store) => store.over(world, when, piece, value),
            };
        }
        value
    }

    /// The bits of the piece that this thread has stored since the last havoc.
    pub fn written(&self, world: &mut World, moment: &Moment, space: Space, piece: Piece) -> Term {
        let none = world.constant(0, 8 * piece.bytes);
        let mut written = none;
        for (when, entry) in self.changes(world, moment, space) {
            written = match entry.change {
                Change::Havoc(_) => world.select(when, none, written),
                Change::Store(store) => {
                    let value = world.constant(u128::MAX, 8 * store.piece.bytes);
                    Store { value, ..store }.over(world, when, piece, written)
                }
            };
        }
        written
    }

    fn push(&mut self, path: &Path, space: Space, change: Change) {
        self.log.push(Entry {
            space,
            path: path.clone(),
            change,
        });
    }

    /// The changes from the last sure havoc on, in order, each after its condition.
    pub fn changes(&self, world: &mut World, moment: &Moment, space: Space) -> Vec<(Term, &Entry)> {
        let mut changes = Vec::new();
        let latest_first = self.log[..moment.entries].iter().rev();
        for entry in latest_first.filter(|entry| entry.space == space) {
            let when = entry.path.given(world, &moment.path);
            if !world.is_constant(when, false) {
                changes.push((when, entry));
            }
            if matches!(entry.change, Change::Havoc(_)) && world.is_constant(when, true) {
                break;
            }
        }
        changes.reverse();
        changes
    }

    fn constant(&self, world: &mut World, word: Term) -> Term {
        let bank = world.slice(word, BANK_SHIFT, 32);
        let is_first_bank = world.equals(bank, 0);
        let of_driver = world.at(self.driver.clone(), word, 32);
        let of_host = world.at(Unknown::Memory(Space::Constant), word, 32);
        let mut value = world.select(is_first_bank, of_driver, of_host);

        let known = |term| world.as_constant(term).map(|value| value as u64);
        let candidates = if let Some(index) = known(word) {
            self.constants.range(index..=index)
        } else if let Some(bank) = known(bank) {
            self.constants
                .range(bank << BANK_SHIFT..(bank + 1) << BANK_SHIFT)
        } else {
            self.constants.range(..)
        };
        if candidates.clone().count() > MAX_CONSTANTS_SEARCHED {
            let name = format!("constants of {}", self.owner);
            return world.at(Unknown::Uninitialised(name), word, 32);
        }
        for (&index, &constant) in candidates {
            let is_it = world.equals(word, index.into());
            value = world.select(is_it, constant, value);
        }
        value
    }
}

impl Store {
    /// A piece that held `old`, after this store is made where `when` holds.
    fn over(self, world: &mut World, when: Term, piece: Piece, old: Term) -> Term {
        if self.piece.bytes >= piece.bytes {
            let hits = self.piece.holds(world, piece);
            let hits = world.and(when, hits);
            let new = match world.distance(self.piece.location, piece.location) {
                _ if world.is_constant(hits, false) => return old,
                Some(offset) => world.slice(self.value, 8 * offset as u32, 8 * piece.bytes),
                None => piece.within(world, self.value),
            };
            return world.select(hits, new, old);
        }

        let bytes = self.piece.bytes;
        let mut parts = None;
        for offset in (0..piece.bytes).step_by(bytes as usize) {
            let location = rewrite::plus(world, piece.location, offset.into());
            let old = world.slice(old, 8 * offset, 8 * bytes);
            let next = self.over(world, when, Piece { location, bytes }, old);
            parts = Some(parts.map_or(next, |lower| world.concat(next, lower)));
        }
        parts.expect("a piece has bytes")
    }
}

impl Piece {
    /// The pieces of an access. An aligned one cannot wrap around, in any width.
    pub fn all(world: &mut World, location: Term, bytes: u32) -> Vec<Piece> {
        let piece = |offset: u32| Piece {
            location: rewrite::plus(world, location, offset.into()),
            bytes: bytes.min(4),
        };
        (0..bytes).step_by(4).map(piece).collect()
    }

    /// The index of the word that has it.
    pub fn word(self, world: &mut World) -> Term {
        let width = world.width(self.location);
        let index = rewrite::slice(world, self.location, 2, width - 2);
        world.resize(index, WORD_INDEX_BITS)
    }

    /// True if the two plainly have no byte in common.
    pub fn is_apart_from(self, world: &mut World, other: Piece) -> bool {
        let width = world.width(self.location);
        let distance = world.distance(self.location, other.location);
        distance.is_some_and(|distance| {
            let overlapping = 1 - i128::from(other.bytes)..self.bytes.into();
            !overlapping.contains(&sign_extend(distance, width))
        })
    }

    /// The condition that the other, which is no larger, lies in this one.
    fn holds(self, world: &mut World, other: Piece) -> Term {
        if let Some(offset) = world.distance(self.location, other.location) {
            return world.boolean(offset <= (self.bytes - other.bytes).into());
        }
        let size_bits = self.bytes.ilog2();
        let width = world.width(self.location) - size_bits;
        let [own, theirs] =
            [self, other].map(|piece| rewrite::slice(world, piece.location, size_bits, width));
        rewrite::binary(world, BinaryOp::Equal, own, theirs)
    }

    /// Its part of the value of an aligned piece that holds it. The low bits of its location choose.
    fn within(self, world: &mut World, mut value: Term) -> Term {
        while world.width(value) > 8 * self.bytes {
            let half_width = world.width(value) / 2;
            let is_upper = rewrite::slice(world, self.location, (half_width / 8).ilog2(), 1);
            let lower = world.slice(value, 0, half_width);
            let upper = world.slice(value, half_width, half_width);
            value = world.select(is_upper, upper, lower);
        }
        value
    }
}

/// How many bits a location of the space has.
pub fn location_bits(space: Space) -> u32 {
    match space {
        Space::Shared | Space::Local | Space::Tensor => 32,
        Space::Global | Space::Generic | Space::Constant => 64,
    }
}

/// A term as a sum with a constant.
pub struct Displaced {
    pub base: Term,
    pub offset: u128,
}

impl Displaced {
    pub fn of(world: &World, mut base: Term) -> Displaced {
        let mut offset = 0u128;
        while let Node::Binary(BinaryOp::Add, inner, addend) = world.node(base)
            && let Some(addend) = world.as_constant(addend)
        {
            base = inner;
            offset = offset.wrapping_add(addend);
        }
        Displaced { base, offset }
    }
}

/// An address without its extension by zeros.
pub fn without_zeros(world: &World, term: Term) -> Term {
    match world.node(term) {
        Node::Binary(BinaryOp::Concat, zeros, low)
            if world.is_constant(zeros, 0u8) && world.width(low) >= 16 =>
        {
            low
        }
        _ => term,
    }
}
