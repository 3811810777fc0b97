//! Parses each distinct line once, on all cores, if it means the same wherever it stands.

use std::cell::Cell;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use sassure_codec::{Codec, Guesser, Instruction, Symbol};
use sassure_lang::FormId;

use super::body::{Bodies, Body};
use super::foreign;
use super::syntax::{has_annotation, is_label_char};

const MIN_LINES_PER_TASK: usize = 256;

pub struct Placeless {
    pub word: u128,
    pub form: FormId,
    /// It is kept only if the line has no annotation, or the ISA no encoding.
    pub instruction: Option<Box<Instruction>>,
}

/// Gives what each of the distinct texts is, if it is placeless.
pub fn parse_placeless(codec: &Codec, bodies: &Bodies) -> Vec<Option<Placeless>> {
    let labels: FxHashSet<&str> = bodies.by_kernel.iter().flat_map(Body::labels).collect();
    let mut starts_label = [false; 256];
    for first in labels.iter().filter_map(|label| label.bytes().next()) {
        starts_label[usize::from(first)] = true;
    }
    // Every operand is looked up, and few start as any label does.
    let is_label = |name: &str| {
        let first = name.bytes().next();
        first.is_some_and(|first| starts_label[usize::from(first)]) && labels.contains(name)
    };

    let texts = &bodies.texts;
    // Each task has to learn the shapes of lines afresh, so a thread gets only one.
    let tasks = rayon::current_num_threads();
    (0..texts.len())
        .into_par_iter()
        .with_min_len(MIN_LINES_PER_TASK.max(texts.len() / tasks))
        .map_init(
            || Guesser::new(codec),
            |guesser, number| parse(codec, guesser, texts[number], is_label),
        )
        .collect()
}

fn parse(
    codec: &Codec,
    guesser: &mut Guesser,
    line: &str,
    is_label: impl Fn(&str) -> bool,
) -> Option<Placeless> {
    if let Some((form, word)) = guesser.read(line) {
        return Some(Placeless {
            word,
            form,
            instruction: None,
        });
    }
    // This only spares parsing a branch twice.
    if line.split(|c| !is_label_char(c)).any(&is_label) {
        return None;
    }
    let instruction = parse_if_placeless(codec, line, is_label)?;
    guesser.learn(line, &instruction);
    let is_needed = !has_annotation(line) || !codec.isa().is_encoded();
    Some(Placeless {
        word: word_of(codec, &instruction),
        form: instruction.form,
        instruction: is_needed.then(|| Box::new(instruction)),
    })
}

/// The line's instruction, if that does not depend on where the line or any label stands.
fn parse_if_placeless(
    codec: &Codec,
    line: &str,
    is_label: impl Fn(&str) -> bool,
) -> Option<Instruction> {
    if foreign::has_prefix(line) {
        return None;
    }
    let names_label = Cell::new(false);
    let symbols = |name: &str| {
        if !is_label(name) {
            return None;
        }
        names_label.set(true);
        Some(Symbol::Offset(0))
    };
    let instruction = codec.parse(line, 0, &symbols).ok()?.instruction;
    let has_target = codec.form(&instruction).target_field().is_some();
    (!names_label.get() && !has_target).then_some(instruction)
}

pub fn word_of(codec: &Codec, instruction: &Instruction) -> u128 {
    if codec.isa().is_encoded() {
        codec.encode(instruction)
    } else {
        0
    }
}
