//! A counterexample, as it is shown.

use std::collections::BTreeSet;
use std::fmt;

use sassure_lang::ir::Space;
use sassure_semantics::Mapping;

use super::record::{Record, Taken};
use super::setting::Setting;

pub struct Difference {
    pub place: Place,
    /// What each program has there.
    pub values: [String; 2],
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub lane: usize,
    /// For listings: each location's starting value, or its value in each lane.
    pub inputs: Vec<(String, Vec<u64>)>,
    /// For kernels.
    pub witness: Option<Witness>,
    /// What that thread does in each program.
    pub traces: [Vec<Step>; 2],
}

pub enum Place {
    Register(String),
    Word(Space, u64),
    Ending,
}

/// A launch.
pub struct Witness {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub arguments: Vec<Vec<u8>>,
    pub mappings: Vec<Mapping>,
    pub symbols: Vec<(String, Vec<u8>)>,
    /// Whether all its blocks were replayed, and so have the memory that they need.
    pub is_whole: bool,
}

pub struct Step {
    pub offset: u64,
    pub text: String,
    pub is_active: bool,
    /// Each place that it writes, with the value.
    pub changes: Vec<(String, u128)>,
    /// The wrong result comes from here: the other program has all that it reads, and not what it gives.
    pub is_first_difference: bool,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Place::Register(name) => f.write_str(name),
            Place::Word(Space::Constant, address) => {
                write!(f, "c[{:#x}][{:#x}]", address >> 32, *address as u32)
            }
            Place::Word(space, address) => write!(f, "{}[{address:#x}]", space.name()),
            Place::Ending => f.write_str("ending"),
        }
    }
}

pub fn traces(settings: &[Setting; 2], records: &[Record; 2], place: &Place) -> [Vec<Step>; 2] {
    [0, 1].map(|side| {
        let (setting, record) = (&settings[side], &records[side]);
        let (code, first) =
            (setting.program.code, first_difference(setting, record, &records[1 - side], place));
        let step = |(number, taken): (usize, &Taken)| {
            // The spec's own accounts would only be in the way of a kernel's reader.
            let shown = taken
                .written
                .iter()
                .filter(|((file, _), _)| !setting.is_source || setting.isa()[*file].prefix.is_some());
            let registers = shown
                .map(|&((file, number), value)| (setting.isa()[file].register_name(number), value.into()));
            let stores = taken.touches.iter().map(|&touch| &record.touches[touch]);
            let stores = stores.filter_map(|touch| {
                Some((Place::Word(touch.space, touch.address).to_string(), touch.stored?))
            });
            Step {
                offset: code.entries[taken.index].offset,
                text: code.text(taken.index),
                is_active: taken.is_active,
                changes: registers.chain(stores).collect(),
                is_first_difference: first == Some(number),
            }
        };
        record.steps.iter().enumerate().map(step).collect()
    })
}

/// Goes back from the last write to the place, through values that the other program never has.
fn first_difference(setting: &Setting, record: &Record, other: &Record, place: &Place) -> Option<usize> {
    let words = |value: u64| [value as u32, (value >> 32) as u32];
    let known = BTreeSet::from_iter(
        other.steps.iter().flat_map(|step| &step.written).flat_map(|&(_, value)| words(value)),
    );
    let writes = |step: &Taken| match place {
        Place::Register(name) => {
            step.written.iter().any(|(register, _)| setting.isa().register_named(name) == Some(*register))
        }
        Place::Word(space, address) => {
            step.touches.iter().map(|&touch| &record.touches[touch]).any(|touch| {
                touch.stored.is_some()
                    && touch.space == *space
                    && touch.bytes().any(|(at, _)| at & !3 == *address)
            })
        }
        Place::Ending => true,
    };
    let mut at = record.steps.iter().rposition(writes)?;
    loop {
        let strange = record.steps[at].read.iter().filter_map(|register| {
            let mut earlier = record.steps[..at].iter().enumerate().rev();
            let (writer, value) = earlier.find_map(|(number, step)| {
                Some((number, step.written.iter().find(|(own, _)| own == register)?.1))
            })?;
            (!known.contains(&words(value)[0]) || words(value)[1] != 0 && !known.contains(&words(value)[1]))
                .then_some(writer)
        });
        match strange.max() {
            Some(writer) => at = writer,
            None => return Some(at),
        }
    }
}
