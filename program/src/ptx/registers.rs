//! Numbers a function's virtual registers in the spec's files, and notes which of them hold a value across a call.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use sassure_lang::{FileId, Isa};

/// Its number counts from the function's first register of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Register {
    pub file: FileId,
    pub number: u64,
}

/// A `.reg` variable, or one of a range.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Declared {
    /// Tells the function's declarations apart.
    pub id: usize,
    pub index: u64,
    pub bits: u32,
    pub lanes: u32,
}

pub struct Registers {
    /// By file, how many have been given out.
    pub counts: Vec<u64>,
    numbers: FxHashMap<Declared, u64>,
    mentions: BTreeMap<Register, Mentions>,
}

/// Lines of the function.
struct Mentions {
    first: usize,
    last: usize,
    starts_with_write: bool,
}

/// The narrowest file that holds so many bits, or else the widest.
pub fn file_for(isa: &Isa, bits: u32) -> Result<FileId, String> {
    let files = || (0..isa.files.len()).map(FileId).filter(|&file| isa[file].prefix.is_some());
    let fitting = files().filter(|&file| isa[file].width >= bits).min_by_key(|&file| isa[file].width);
    fitting
        .or(files().max_by_key(|&file| isa[file].width))
        .ok_or_else(|| format!("{} has no registers", isa.name))
}

impl Registers {
    pub fn new(isa: &Isa) -> Registers {
        Registers {
            counts: vec![0; isa.files.len()],
            numbers: FxHashMap::default(),
            mentions: BTreeMap::new(),
        }
    }

    /// The registers of one lane of a variable, which gets its numbers when it is first used.
    pub fn of(&mut self, isa: &Isa, declared: Declared, lane: u32) -> Result<Vec<Register>, String> {
        let file = file_for(isa, declared.bits)?;
        let each = u64::from(declared.bits.div_ceil(isa[file].width));
        let first = *self.numbers.entry(declared).or_insert_with(|| {
            let first = self.counts[file.0];
            self.counts[file.0] += each * u64::from(declared.lanes);
            first
        });
        Ok((0..each).map(|part| Register { file, number: first + u64::from(lane) * each + part }).collect())
    }

    /// A line's sources must be noted before its results.
    pub fn note(&mut self, register: Register, line: usize, is_overwritten: bool) {
        let first = Mentions { first: line, last: line, starts_with_write: is_overwritten };
        self.mentions.entry(register).or_insert(first).last = line;
    }

    /// All but those that are written and used up within one straight run of lines. Runs begin at `joins`.
    pub fn lasting(&self, joins: &BTreeSet<usize>) -> Vec<Register> {
        let lasts = |mentions: &Mentions| {
            !mentions.starts_with_write || joins.range(mentions.first + 1..mentions.last + 1).next().is_some()
        };
        self.mentions.iter().filter(|(_, mentions)| lasts(mentions)).map(|(register, _)| *register).collect()
    }
}
