//! Vectors that show each alias of a form, each value of each modifier, and each wired register.

use std::collections::BTreeSet;

use sassure_codec::{Codec, Instruction};
use sassure_lang::{FieldKind, FormId};

use super::{Kind, Vector, random};
use crate::values::Values;

/// Draws end after this many in a row that show nothing new, and some more for each thing shown.
const PATIENCE: usize = 24;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Feature {
    Spelling(usize),
    Value(usize, u64),
}

pub fn cover(codec: &Codec, id: FormId, values: &mut Values, most: usize) -> Vec<Vector> {
    let (form, mut seen, mut vectors, mut idle) = (&codec.isa()[id], BTreeSet::new(), Vec::new(), 0);
    while idle < PATIENCE + 4 * seen.len() && vectors.len() < most {
        idle += 1;
        let Some(mut vector) = random(codec, id, Kind::Encoding, values) else { continue };
        // Chance alone seldom meets an alias's condition.
        if let Some(spelling) = values.random.choice(&form.spellings) {
            spelling.pins.iter().for_each(|&(field, value)| vector.instruction.fields[field] = value);
        }
        let before = seen.len();
        if codec.is_defined(&vector.instruction) && codec.illegality(&vector.instruction).is_none() {
            seen.extend(features(codec, &vector.instruction));
        }
        if seen.len() > before {
            vectors.push(vector);
            idle = 0;
        }
    }
    vectors
}

fn features(codec: &Codec, instruction: &Instruction) -> impl Iterator<Item = Feature> {
    let (isa, fields) = (codec.isa(), codec.form(instruction).fields.iter().zip(&instruction.fields));
    let values = fields.enumerate().filter_map(move |(index, (field, &value))| match field.kind {
        FieldKind::Flag | FieldKind::Enum(_) => Some(Feature::Value(index, value)),
        FieldKind::Register(file) => {
            Some(Feature::Value(index, isa[file].wired_value(value).is_some().into()))
        }
        _ => None,
    });
    values.chain([Feature::Spelling(codec.dissect(instruction, 0).spelling)])
}
