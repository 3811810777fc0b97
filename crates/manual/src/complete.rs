//! Completes a mnemonic with modifiers, such as `XMAD.PSL`, to the plainest instruction with them.
//!
//! The search is steepest-descent hill climbing from a typical instance of each form, on how far
//! the printed text is from the query.

use std::collections::BTreeSet;

use sassure_codec::{Codec, Instruction};
use sassure_lang::{Diagnostic, Field, FieldKind, FormId, did_you_mean};

use crate::examples::{is_sound, operand_fields, renumbered, typical, unremarkable};
use crate::mnemonic::{self, modifiers};
use crate::parts::parts;

const MAX_MODIFIERS: usize = 16;
/// Pairs are made of no more than this many moves.
const MAX_PAIRED_MOVES: usize = 64;

pub fn complete(codec: &Codec, stem: &str, query: &str) -> Result<Instruction, Diagnostic> {
    let isa = codec.isa();
    let search = Search {
        codec,
        stem,
        wanted: modifiers(query),
    };
    let has_stem = |&form: &FormId| {
        let mut spellings = isa[form].spellings.iter();
        spellings.any(|spelling| mnemonic::stem(&spelling.mnemonic).eq_ignore_ascii_case(stem))
    };
    let forms: Vec<FormId> = isa.form_ids().filter(has_stem).collect();
    let mut nearest = None;
    if search.wanted.len() <= MAX_MODIFIERS {
        let ends = forms.iter().map(|&form| search.best_of(form));
        nearest = ends.min_by_key(|end| {
            let distance = search.distance(end);
            // A form that can be run is worth some modifiers that were not asked for.
            let asked = Distance {
                extra: 0,
                ..distance
            };
            (asked, !codec.has_semantics(end), distance)
        });
    }
    match nearest {
        Some(found) if search.distance(&found).lacking == 0 => Ok(found),
        _ => Err(search.failure(&forms, nearest.as_ref())),
    }
}

struct Search<'a> {
    codec: &'a Codec,
    stem: &'a str,
    /// The query's modifiers, in its order.
    wanted: Vec<String>,
}

/// How far a text is from the query, in counts of modifiers. An earlier count matters more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    /// Those that the text lacks, and one more if it has another stem.
    lacking: usize,
    /// Those from the first that is lacking or out of order.
    unordered: usize,
    /// Those that only its operands have.
    in_operands: usize,
    /// Those of its mnemonic that were not asked for.
    extra: usize,
}

/// A new value for one field.
#[derive(Clone, Copy)]
struct Move {
    field: usize,
    value: u64,
}

impl Search<'_> {
    fn distance(&self, instruction: &Instruction) -> Distance {
        let text = self.codec.text(instruction, 0);
        let head = mnemonic::head(&text);
        let in_text = modifiers(&text);
        let in_head = modifiers(head);

        let mut remaining = in_text.iter();
        let in_order = self
            .wanted
            .iter()
            .take_while(|&wanted| remaining.any(|own| own == wanted));
        let unordered = self.wanted.len() - in_order.count();

        let mut unasked = in_text;
        let mut lacking = 0;
        for wanted in &self.wanted {
            if let Some(index) = unasked.iter().position(|own| own == wanted) {
                unasked.remove(index);
            } else {
                lacking += 1;
            }
        }
        let outside_head = self.wanted.iter().filter(|word| !in_head.contains(word));
        let has_other_stem = !mnemonic::stem(head).eq_ignore_ascii_case(self.stem);
        Distance {
            lacking: lacking + usize::from(has_other_stem),
            unordered,
            in_operands: outside_head.count().saturating_sub(lacking),
            extra: in_head.iter().filter(|own| unasked.contains(own)).count(),
        }
    }

    /// An alias may need values that no move tries, so the search can also start from those.
    fn best_of(&self, form: FormId) -> Instruction {
        let start = typical(self.codec, form);
        let plain = self.descend(start.clone());
        if self.distance(&plain).lacking == 0 {
            return plain;
        }
        let starts = [start.clone(), unremarkable(self.codec, start)];
        let spellings = &self.codec.isa()[form].spellings;
        for (start, spelling) in starts
            .iter()
            .flat_map(|start| spellings.iter().map(move |one| (start, one)))
        {
            let mut pinned = start.clone();
            for &(field, value) in &spelling.pins {
                pinned.fields[field] = value;
            }
            if is_sound(self.codec, &pinned) && self.distance(&pinned).lacking == 0 {
                return pinned;
            }
        }
        plain
    }

    /// Changes one field at a time, or two where one does not help, while the text gets nearer.
    fn descend(&self, mut current: Instruction) -> Instruction {
        let moves = self.moves(current.form);
        loop {
            let distance = self.distance(&current);
            let singles = moves.iter().map(|&one| self.moved(&current, &[one]));
            let mut nearer = self.nearest_below(distance, singles);
            if distance.lacking + distance.unordered == 0 && self.codec.has_semantics(&current) {
                nearer = nearer.filter(|plainer| self.codec.has_semantics(plainer));
            }
            if nearer.is_none() && distance.lacking + distance.unordered != 0 {
                let pairs = pairs(&moves, &current);
                let doubles = pairs.iter().map(|pair| self.moved(&current, pair));
                nearer = self.nearest_below(distance, doubles);
            }
            match nearer {
                Some(instruction) => current = instruction,
                None => return current,
            }
        }
    }

    fn nearest_below(
        &self,
        limit: Distance,
        candidates: impl Iterator<Item = Instruction>,
    ) -> Option<Instruction> {
        let sound = candidates.filter(|candidate| is_sound(self.codec, candidate));
        let nearest = sound.min_by_key(|candidate| self.distance(candidate))?;
        (self.distance(&nearest) < limit).then_some(nearest)
    }

    /// Each value of each modifier, and for the fields that aliases test, the usual special values.
    fn moves(&self, id: FormId) -> Vec<Move> {
        let isa = self.codec.isa();
        let form = &isa[id];
        let conditions = form.spellings.iter().map(|spelling| spelling.when);
        let tested: Vec<usize> = conditions
            .filter_map(|when| form.terms.variables(when))
            .flatten()
            .collect();
        let mut moves = Vec::new();
        for (index, field) in operand_fields(self.codec, id) {
            let values = match field.kind {
                FieldKind::Flag => vec![0, 1],
                FieldKind::Enum(id) => isa[id]
                    .variants
                    .iter()
                    .map(|variant| variant.value)
                    .collect(),
                _ if self.is_like_modifier(field) => (0..1 << field.width).collect(),
                _ if !tested.contains(&index) => Vec::new(),
                FieldKind::Register(_) => vec![field.default],
                _ => vec![4, 1, 0],
            };
            moves.extend(values.into_iter().map(|value| Move {
                field: index,
                value,
            }));
        }
        moves
    }

    fn moved(&self, instruction: &Instruction, moves: &[Move]) -> Instruction {
        let mut changed = instruction.clone();
        for &Move { field, value } in moves {
            changed.fields[field] = value;
        }
        // A modifier may widen a group of registers, so they are spaced out again.
        let mut spaced = renumbered(self.codec, changed.clone(), None);
        for (index, field) in self.codec.form(instruction).fields.iter().enumerate() {
            if self.is_like_modifier(field) {
                spaced.fields[index] = changed.fields[index];
            }
        }
        spaced
    }

    /// A register of a very small file may be spelled as a modifier, as in `.C1`.
    fn is_like_modifier(&self, field: &Field) -> bool {
        match field.kind {
            FieldKind::Register(file) => self.codec.isa()[file].number_width <= 2,
            _ => false,
        }
    }

    /// Why none of these forms has the wanted modifiers.
    fn failure(&self, forms: &[FormId], nearest: Option<&Instruction>) -> Diagnostic {
        let isa = self.codec.isa();
        let stem = self.stem;
        let mut known = BTreeSet::new();
        for &form in forms {
            for spelling in &isa[form].spellings {
                known.extend(modifiers(&spelling.mnemonic));
            }
            for part in parts(isa, &isa[form]) {
                known.extend(part.spellings().into_iter().flat_map(modifiers));
            }
        }
        let reached = match nearest {
            Some(nearest) => modifiers(&self.codec.text(nearest, 0)),
            None => Vec::new(),
        };
        let is_unknown = |&word: &&String| !known.contains(word) && !reached.contains(word);
        let Some(unknown) = self.wanted.iter().find(is_unknown) else {
            return Diagnostic::not_found(format!(
                "found no form of `{stem}` in {} that takes these modifiers together",
                isa.name
            ));
        };
        let known: Vec<&str> = known.iter().map(String::as_str).collect();
        let all = format!("it has {}", known.join(" "));
        let help = did_you_mean(unknown, known).unwrap_or(all);
        Diagnostic::not_found(format!("`{stem}` has no `{unknown}` in {}", isa.name)).help(help)
    }
}

/// The pairs of moves that change two different fields.
fn pairs(moves: &[Move], current: &Instruction) -> Vec<[Move; 2]> {
    let changes = moves
        .iter()
        .filter(|one| current.fields[one.field] != one.value);
    let changes: Vec<Move> = changes.copied().take(MAX_PAIRED_MOVES).collect();
    let mut pairs = Vec::new();
    for (index, &first) in changes.iter().enumerate() {
        for &second in &changes[index + 1..] {
            if second.field != first.field {
                pairs.push([first, second]);
            }
        }
    }
    pairs
}
