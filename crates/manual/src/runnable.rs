//! Finds an instance of a form that the spec can run, where the form's defaults cannot be.
//!
//! The search is first-choice hill climbing on the count of obstacles. Registers start at their
//! defaults, since a behaviour often needs an operand to be the wired one, and are numbered last.

use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{Behaviour, Effect, mask};
use sassure_lang::{Field, FieldKind, Role};

/// Pairs are made of no more than this many moves.
const MAX_PAIRED_MOVES: usize = 48;
/// A number is tried with the powers of two up to this one, which reach the sizes of matrices.
const MAX_POWER: u32 = 8;

/// What keeps an instruction from being run. An earlier count matters more.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Obstacles {
    broken_rules: usize,
    /// The gaps in the behaviour that every run meets.
    gaps: usize,
}

/// A new value for one field.
#[derive(Clone, Copy)]
struct Move {
    field: usize,
    value: u64,
}

/// An instruction like this one that has semantics, if the search finds any.
pub fn runnable(codec: &Codec, example: &Instruction) -> Option<Instruction> {
    let form = codec.form(example);
    if form
        .cases
        .iter()
        .all(|case| certain_gaps(&case.behaviour) > 0)
    {
        return None;
    }
    let is_register = |&index: &usize| matches!(form.fields[index].kind, FieldKind::Register(_));
    let registers: Vec<usize> = (0..form.fields.len()).filter(is_register).collect();
    let mut bare = example.clone();
    for &index in &registers {
        bare.fields[index] = form.fields[index].default;
    }
    let bare = climb(codec, bare)?;

    let shown = codec.dissect(example, 0).shown;
    let mut numbered = Vec::new();
    let mut best = bare.clone();
    for index in registers.into_iter().filter(|&index| shown[index]) {
        let is_chosen = |field| field == index || numbered.contains(&field);
        let candidate = codec.renumber(bare.clone(), is_chosen);
        if obstacles(codec, &candidate) == Obstacles::default() {
            numbered.push(index);
            best = candidate;
        }
    }
    Some(best)
}

/// Changes one field at a time, or two where one does not help.
fn climb(codec: &Codec, mut current: Instruction) -> Option<Instruction> {
    let mut moves = Vec::new();
    for (index, field) in codec.form(&current).fields.iter().enumerate() {
        for value in values_to_try(codec, field) {
            moves.push(Move {
                field: index,
                value,
            });
        }
    }
    // Modifiers are the likeliest cure, and the first moves are the ones that are paired.
    let fields = &codec.form(&current).fields;
    let is_modifier = |field: &Field| matches!(field.kind, FieldKind::Flag | FieldKind::Enum(_));
    moves.sort_by_key(|one| !is_modifier(&fields[one.field]));
    let paired = &moves[..moves.len().min(MAX_PAIRED_MOVES)];
    loop {
        let here = obstacles(codec, &current);
        if here == Obstacles::default() {
            return Some(current);
        }
        let singles = moves.iter().map(|&one| [one, one]);
        let pairs = paired.iter().enumerate().flat_map(|(index, &first)| {
            paired[index + 1..]
                .iter()
                .map(move |&second| [first, second])
        });
        let mut neighbours = singles.chain(pairs).map(|pair| moved(&current, pair));
        current = neighbours.find(|other| obstacles(codec, other) < here)?;
    }
}

fn values_to_try(codec: &Codec, field: &Field) -> Vec<u64> {
    match field.kind {
        _ if field.role == Role::Control => Vec::new(),
        FieldKind::Float(_) => Vec::new(),
        FieldKind::Flag => vec![field.default ^ 1],
        FieldKind::Register(_) => vec![0],
        FieldKind::Enum(id) => {
            let variants = codec.isa()[id].variants.iter();
            variants.map(|variant| variant.value).collect()
        }
        _ => {
            let powers = field.shift..field.width.min(MAX_POWER + 1);
            let mut values: Vec<u64> = powers.map(|power| 1 << power).collect();
            values.extend([0, (mask(field.width) & !mask(field.shift)) as u64]);
            values
        }
    }
}

fn moved(instruction: &Instruction, moves: [Move; 2]) -> Instruction {
    let mut changed = instruction.clone();
    for Move { field, value } in moves {
        changed.fields[field] = value;
    }
    changed
}

fn obstacles(codec: &Codec, instruction: &Instruction) -> Obstacles {
    let form = codec.form(instruction);
    let values = form.terms.evaluate_with(&instruction.fields);
    let rules = form.constraints.iter().chain(&form.legality);
    let broken_rules = rules.filter(|rule| values[rule.holds.index()] == 0).count();
    let gaps = if broken_rules > 0 {
        0
    } else {
        let behaviour = codec.specialise(instruction, None);
        behaviour.map_or(usize::MAX, |behaviour| certain_gaps(&behaviour))
    };
    Obstacles { broken_rules, gaps }
}

fn certain_gaps(behaviour: &Behaviour) -> usize {
    let is_certain_gap = |effect: &&Effect| {
        effect.action.gap().is_some() && behaviour.terms.as_constant(effect.when) == Some(1)
    };
    behaviour.effects.iter().filter(is_certain_gap).count()
}
