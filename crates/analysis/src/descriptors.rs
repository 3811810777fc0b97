//! Which registers hold the driver's memory descriptor: copy propagation, as a forward analysis in
//! which paths meet by intersection.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use sassure_codec::Codec;

use crate::copies::{Copies, Origin};
use crate::routine::Routine;
use crate::usage::{Register, Usage};

/// Each register that is sure to hold a word of the descriptor, and which word.
type Holders = BTreeSet<(Register, usize)>;

impl Routine<'_> {
    /// For each of these instructions, the number of the first register of a group that is sure to
    /// hold the descriptor there. `None` if the spec does not say how one is loaded.
    pub(crate) fn descriptors(&self, users: &[usize]) -> Option<Vec<Option<u64>>> {
        let descriptor = Descriptor::new(self.machine.codec)?;
        let mut copies = FxHashMap::default();
        // A user that no path reaches has `None`.
        let mut found: FxHashMap<usize, Option<Holders>> =
            users.iter().map(|&index| (index, None)).collect();
        self.graph
            .forward_from(self.graph.live_roots(), intersect, |holders, index| {
                if let Some(known) = found.get_mut(&index) {
                    intersect(known.get_or_insert_with(|| holders.clone()), holders);
                }
                let usage = &self.ops[index].usage;
                if !usage.writes.is_empty() {
                    let copies = copies
                        .entry(index)
                        .or_insert_with(|| Copies::at(self.code, index).unwrap_or_default());
                    descriptor.follow_writes(holders, usage, copies);
                }
                if self.instruction(index).is_none() {
                    holders.clear();
                } else if self.graph.escapes[index] {
                    holders.retain(|&(register, _)| descriptor.outlives_call(register));
                }
            });
        let first_register = |index: &usize| descriptor.first_whole_group(found[index].as_ref()?);
        Some(users.iter().map(first_register).collect())
    }
}

/// What the spec says of the descriptor.
struct Descriptor {
    /// The file in which an access wants it.
    file: u16,
    /// Where each of its words comes from.
    words: Vec<Origin>,
    /// The first register of that file that a call preserves.
    first_preserved: Option<u64>,
}

impl Descriptor {
    fn new(codec: &Codec) -> Option<Descriptor> {
        let load = codec.role("load_descriptor").ok()?;
        let written = Copies::of(&codec.specialise(&load, None).ok()?).written;
        let isa = codec.isa();
        let preserved = isa
            .roles
            .get("first_preserved")
            .and_then(|name| isa.register_named(name));
        Some(Descriptor {
            file: written.first()?.register.file,
            words: written.iter().map(|word| word.origins[0]).collect(),
            first_preserved: preserved.map(|(_, number)| number),
        })
    }

    fn outlives_call(&self, register: Register) -> bool {
        let is_preserved = |first| u64::from(register.number) >= first;
        register.file != self.file || self.first_preserved.is_some_and(is_preserved)
    }

    fn follow_writes(&self, holders: &mut Holders, usage: &Usage, copies: &Copies) {
        let mut copied = Vec::new();
        for written in &copies.written {
            let register = written.register;
            for (nth, &word) in self.words.iter().enumerate() {
                let takes_word = written.origins.iter().all(|&origin| match origin {
                    Origin::Register(source) => holders.contains(&(source, nth)),
                    _ => origin == word,
                });
                // A lane that does not write keeps what it had.
                if takes_word && (usage.overwrites(register) || holders.contains(&(register, nth)))
                {
                    copied.push((register, nth));
                }
            }
        }
        holders.retain(|&(register, _)| !usage.is_written(register));
        holders.extend(copied);
    }

    /// The lowest aligned group of registers that holds all the words in order.
    fn first_whole_group(&self, holders: &Holders) -> Option<u64> {
        let size = self.words.len();
        let is_whole = |first: Register| {
            (0..size).all(|nth| {
                let number = first.number + nth as u16;
                holders.contains(&(Register { number, ..first }, nth))
            })
        };
        let first = holders
            .iter()
            .map(|&(register, _)| register)
            .filter(|register| register.file == self.file)
            .find(|&first| usize::from(first.number).is_multiple_of(size) && is_whole(first))?;
        Some(first.number.into())
    }
}

/// Gives true if anything was dropped.
fn intersect(known: &mut Holders, other: &Holders) -> bool {
    let before = known.len();
    known.retain(|holder| other.contains(holder));
    known.len() != before
}
